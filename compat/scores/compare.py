"""``compat.compare``: the paired difference in a metric between two runs or two sets of runs."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from compat.codec import collector_paused
from compat.errors import CompatError, OnError, describe, error_handler
from compat.model.notes import Notes
from compat.records.content import texts_of
from compat.records.states import states_of_instance
from compat.runs.filters import Patterns, RunFilter
from compat.runs.find import Runs
from compat.runs.run import RunFolder
from compat.scores.captions import joined, methods_text
from compat.scores.comparison import Comparison, PairedDifference
from compat.scores.differences import (
    MeanDifference,
    RunPair,
    difference_of,
    scored_questions,
    slice_differences,
)
from compat.scores.pairing import (
    CAUSES,
    PARTS,
    Pair,
    PairBy,
    cause,
    differing_parts,
    pair_instances,
    pair_runs,
    spec_differences,
)
from compat.scores.plot import Order, Size, check_plot
from compat.scores.reading import Names, as_names, choose_runs, read_runs
from compat.scores.rows import latest_runs
from compat.scores.table import NO_INSTANCE_SCORES, RunPart, ScoreTable
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import Metrics
from compat.tables.query import Query
from compat.tables.render import Style
from compat.tables.where import Conditions
from compat.workers import Workers

Path = str | os.PathLike[str]


def compare(
    a: Runs,
    b: Runs,
    metric: Metrics,
    *,
    by: Names = None,
    where: Conditions = None,
    labels: "LabelSource | None" = None,
    cluster: str | None = None,
    pair_by: PairBy = "id",
    ignore_inputs: bool = False,
    ignore_args: Names = None,
    a_model: Patterns = None,
    b_model: Patterns = None,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    group: Patterns = None,
    schema: Path | None = None,
    lift_data: bool = True,
    layouts: Path | None = None,
    table: str | None = None,
    digits: int | None = None,
    percent: bool = False,
    transpose: bool = False,
    intervals: bool = False,
    plot: Path | None = None,
    plot_title: str | None = None,
    plot_size: Size = None,
    plot_order: Order | None = None,
    jobs: int | None = 1,
    on_error: OnError = "warn",
) -> Comparison:
    """B minus A in ``metric``, instance by instance, and why the scores that changed did so.

    ``a`` and ``b`` are two runs, or two sets of runs, which are paired by task. ``ignore_args``
    names scenario arguments that are no part of the task. The filters of ``find_runs`` apply to
    both sides, and ``a_model`` and ``b_model`` to one.

    Instances are paired by id, and must have the same input unless ``ignore_inputs`` is true.
    ``pair_by="input"`` pairs them by their input alone. ``where`` keeps only some, as in
    ``"split=test"``, and ``by`` names columns to slice by. The other options are ``summarize``'s.

    A run that cannot be read goes to ``on_error``. Raises ``CompatError`` if no instance has a
    partner.

    >>> runs = [f"fixtures/extended/record_questions-budget-{size}" for size in (60, 200)]
    >>> result = compare(*runs, "exact_match")
    >>> result.difference, [change["cause"] for change in result.changed]
    (0.5, ['prompt'])
    """
    report, notes, columns = error_handler(on_error), Notes(), as_names(by, "by")
    style, workers = Style(digits, percent, transpose, intervals), Workers(jobs)
    if pair_by not in get_args(PairBy):
        raise CompatError(f'instances are paired by "id" or "input", not {describe(pair_by)}')
    if pair_by == "input" and ignore_inputs:
        raise CompatError("--pair-by input and --ignore-inputs contradict each other; give one")
    if plot is not None:
        check_plot(plot, plot_size, plot_order)
    a = list(a) if isinstance(a, Iterator) else a
    query = Query.of(
        metric,
        [*columns, *as_names(cluster, "cluster")],
        where,
        labels=labels,
        lift_data=lift_data,
        layouts=layouts,
        contents=True,
        runs=a,
    )
    if not query.metric_names:
        raise CompatError("say which metric to compare, with --metric NAME")
    filters: dict[str, Any] = {"suite": suite, "model": model, "scenario": scenario}
    side_a, side_b = (
        choose_runs(side, schema, notes, report, adapter=adapter, group=group, **filters)
        for side in (a, b)
    )
    runs_a = latest_runs(_of_side("A", side_a.runs, a_model, query), notes)
    runs_b = latest_runs(_of_side("B", side_b.runs, b_model, query), notes)
    specs, partners = pair_runs(runs_a, runs_b, as_names(ignore_args, "ignore_args"))
    read = read_runs([*runs_a, *runs_b], query, workers, report)
    with collector_paused():
        on_tasks = [replace(found, spec=spec) for found, spec in zip(read, specs, strict=True)]
        groups = side_a.groups or side_b.groups
        scores = ScoreTable(on_tasks, query, groups, notes, cluster=cluster)
        run_pairs = [
            (i, j, pair_instances(read[i].instances, read[j].instances, pair_by, ignore_inputs))
            for i, j in partners
        ]
        settings = {i: spec_differences(read[i], read[j]) for i, j in partners}
        sides = _Sides(scores, len(runs_a), run_pairs, settings)
        results = [_comparison(sides, name, columns) for name in query.metric_names]
    first, *others = (replace(one, notes=notes.as_list(), _style=style) for one in results)
    result = replace(first, others=others, _table=table)
    if table is not None:
        result.tables()  # Refuses an unknown name.
    if plot is not None:
        result.plot(plot, title=plot_title, size=plot_size, order=plot_order)
    return result


def _of_side(side: str, runs: list[RunFolder], model: Patterns, query: Query) -> list[RunFolder]:
    """The runs of the side's own model that meet the conditions on settings."""
    of_model = list(filter(RunFilter(model=model).passes, runs)) if model else runs
    if not of_model:
        models = ", ".join(sorted({run.model for run in runs}))
        wanted = " or ".join(as_names(model, "model"))
        raise CompatError(f"found no run of the model {wanted}. The runs are of {models}")
    if kept := list(filter(query.passes_run, of_model)):
        return kept
    raise CompatError(f"in {side}, {query.why_no_instances(of_model)}")


class _Sides(NamedTuple):
    """The runs of A and then of B in one table, and how they are paired."""

    table: ScoreTable
    runs_of_a: int
    pairs: list[RunPair]
    # The settings that differ, by the index of A's run.
    settings: dict[int, list[dict[str, Any]]]


def _comparison(sides: _Sides, metric: str, by: list[str]) -> Comparison:
    table, notes = sides.table, sides.table.notes
    sliced = table.parts(metric, notes, by)
    try:
        parts = table.parts(metric, Notes())
    except CompatError:
        parts = sliced  # There is no main split, so the total is that of the slices.
    total = difference_of(table, metric, sides.pairs, parts)
    _note_what_is_left_out(sides, total)
    if total.reason == NO_INSTANCE_SCORES and not any(
        metric in found.instance_metrics() for found in table.runs
    ):
        raise CompatError(
            f"there are no per-instance scores for {metric}, so the runs cannot be paired; "
            f"`helm-compat summarize --metric {metric}` gives its value for each run"
        )
    if by and total.difference is not None and not total.pairs:
        raise CompatError(f"{metric} cannot be sliced ({total.reason}); leave out --by")
    if total.difference is None:
        why = "".join(f". Note that {note}" for note in notes.as_list())
        raise CompatError(f"no instance has a score for {metric} in both A and B{why}")
    slices = slice_differences(table, metric, sides.pairs, by, notes) if by else []
    changed, differing, examples = _what_differs(sides, metric, total)
    causes = Counter(change["cause"] for change in changed)
    return Comparison(
        **vars(_public(total)),
        metric=metric,
        unpaired=_unpaired(sides, metric, parts, total),
        unscored=total.unscored,
        failed=total.failed,
        slices=list(map(_public, slices)),
        runs=[
            {
                "task": table.tasks[a],
                "a": table.runs[a].run.path,
                "b": table.runs[b].run.path,
                "differences": sides.settings[a],
            }
            for a, b, _ in sides.pairs
            if a in total.rows_by_run or not total.pairs
        ],
        changed=sorted(changed, key=lambda change: -abs(change["b"] - change["a"])),
        differing=differing,
        examples=examples,
        causes={name: causes[name] for name in CAUSES},
        interval_method=methods_text(part.method for part in (total, *slices)) or None,
        reason=total.reason,
        caption=joined(total.caption, _slices_sentence(total, slices)),
        notes=[],
        _scale=table.scale(metric),
        _task_names=table.task_names,
    )


def _public(found: MeanDifference) -> PairedDifference:
    assert found.difference is not None
    assert found.mean_a is not None
    assert found.mean_b is not None
    means = found.mean_a, found.mean_b
    return PairedDifference(found.pairs, found.difference, found.interval, *means, found.by)


def _slices_sentence(total: MeanDifference, slices: list[MeanDifference]) -> str:
    others = methods_text({part.method for part in slices} - {total.method})
    return f"Some slices use {others}." if others else ""


def _without_partner(sides: _Sides) -> dict[str, list[int]]:
    paired = {index for a, b, _ in sides.pairs for index in (a, b)}
    alone = [index for index in sides.table.counted if index not in paired]
    return {
        "a": [index for index in alone if index < sides.runs_of_a],
        "b": [index for index in alone if index >= sides.runs_of_a],
    }


def _unpaired(
    sides: _Sides, metric: str, parts: list[RunPart], total: MeanDifference
) -> dict[str, int]:
    """The instances of the runs that have no partner count too."""
    counts = dict(total.unpaired)
    for side, runs in _without_partner(sides).items():
        alone = [part for part in parts if part.run in runs]
        counts[side] += len(scored_questions(sides.table, metric, alone))
    return counts


def _note_what_is_left_out(sides: _Sides, total: MeanDifference) -> None:
    table, notes = sides.table, sides.table.notes
    for note in (*total.warnings, *total.notes):
        notes.add(note)
    for side, runs in _without_partner(sides).items():
        for index in runs:
            path = table.runs[index].run.path
            notes.add(f"runs of {side.upper()} without a partner are left out", path)
    for side, count in total.unpaired.items():
        if count:
            notes.add("instances without a partner are left out", f"{count:,} of {side.upper()}")
    for a, b, paired in sides.pairs:
        if paired.other_input:
            sentence = (
                "rows with the same id and different inputs are not paired; `--pair-by input` "
                "finds questions whose ids were shuffled, and --ignore-inputs pairs by id alone"
            )
            notes.add(sentence, f"{len(paired.other_input):,} on {table.tasks[a]}")
        if table.tasks[a] != table.tasks[b]:
            notes.add("the two runs are on different tasks", table.tasks[a], table.tasks[b])
    if len({table.tasks[a] for a, _, _ in sides.pairs}) < len(sides.pairs):
        notes.add("several pairs of runs share a task; each of its instances counts once")


class _Example(NamedTuple):
    has_changed: bool
    runs: tuple[int, int]
    pair: Pair


def _what_differs(
    sides: _Sides, metric: str, total: MeanDifference
) -> tuple[list[dict[str, Any]], dict[str, int], dict[str, dict[str, Any]]]:
    """The scores that changed, how many pairs differ in each part, and an example of each.

    The example is the first pair whose score changed too, or else the first.
    """
    table, changed = sides.table, []
    counts, examples = dict.fromkeys((*PARTS, "score"), 0), dict[str, _Example]()

    def count(part: str, has_changed: bool, runs: tuple[int, int], pair: Pair) -> None:
        counts[part] += 1
        if part not in examples or (has_changed and not examples[part].has_changed):
            examples[part] = _Example(has_changed, runs, pair)

    for run_a, run_b, paired in sides.pairs:
        runs, whose = (run_a, run_b), {"task": table.tasks[run_a]}
        whose["model"] = table.runs[run_a].run.model
        for pair in total.rows_by_run.get(run_a, ()):
            before, after = pair[0].scores[metric], pair[1].scores[metric]
            for part in differing_parts(*pair):
                count(part, before != after, runs, pair)
            if before != after:
                count("score", True, runs, pair)
                scores = {"a": before, "b": after, "cause": cause(*pair)}
                changed.append(whose | _place(pair) | scores)
        for pair in paired.other_input:
            count("input", False, runs, pair)
    shown = {part: _example(table, metric, part, examples[part]) for part in counts if counts[part]}
    return changed, counts, shown


def _example(table: ScoreTable, metric: str, part: str, example: _Example) -> dict[str, Any]:
    """Only digests were kept of the texts, so the two runs are read again up to the example."""
    sides = {
        side: row.scores[metric]
        if part == "score"
        else texts_of(states_of_instance(table.runs[run].run, row.number, row.requests), part)
        for side, run, row in zip("ab", example.runs, example.pair, strict=True)
    }
    return {"task": table.tasks[example.runs[0]]} | _place(example.pair) | sides


def _place(pair: Pair) -> dict[str, Any]:
    a, b = pair
    return {
        "instance_id": a.instance_id,
        "instance_id_b": b.instance_id,
        "id_occurrence": a.id_occurrence,
        "train_trial_index": a.trial,
        "perturbation": a.perturbation,
    }
