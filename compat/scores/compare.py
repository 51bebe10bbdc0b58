"""``compat.compare``: the paired difference in a metric between two runs or two sets of runs."""

import os
from collections import Counter
from collections.abc import Hashable
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from compat.errors import CompatError, ErrorHandler, OnError, describe, error_handler
from compat.model.notes import Notes
from compat.records.content import texts_of
from compat.records.states import states_of_instance
from compat.runs.filters import Patterns, RunFilter
from compat.runs.folder import RunFolder
from compat.runs.names import current_model
from compat.runs.search import Runs
from compat.scores import request_counts
from compat.scores.chosen_runs import ChosenRuns, Names, as_names, choose_runs
from compat.scores.comparison import Comparison, ScorePair, paired_difference
from compat.scores.instance_pairs import (
    CAUSES,
    RESPECTS,
    PairBy,
    cause,
    differing,
    pair_instances,
)
from compat.scores.instance_scores import InstanceScore
from compat.scores.plot import Order, Size, check_plot
from compat.scores.run_pairs import TaskRun, pair_runs, spec_differences
from compat.scores.scales import scale_of
from compat.scores.score_reader import ScoreReader
from compat.scores.slices import grouped
from compat.scores.specs import spec_of
from compat.scores.summarize import check_metric
from compat.tables.where import Conditions

Path = str | os.PathLike[str]

_NOTES_ON_PAIRS = {
    "input": "some pairs have different inputs, so their scores are not for the same question",
    "references": "the answer key differs between A and B, so their scores are not for one test",
}


def compare(
    a: Runs,
    b: Runs,
    metric: str,
    *,
    by: Names = None,
    where: Conditions = None,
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
    plot: Path | None = None,
    plot_title: str | None = None,
    plot_size: Size = None,
    plot_order: Order | None = None,
    on_error: OnError = "warn",
) -> Comparison:
    """B minus A in ``metric``, instance by instance, and why the scores that changed did so.

    ``a`` and ``b`` are two runs, or two sets of runs, which are paired by task. ``ignore_args``
    names scenario arguments that are no part of the task. The filters of ``find_runs`` apply to
    both sides, and ``a_model`` and ``b_model`` to one.

    Instances are paired by id, and must have the same text unless ``ignore_inputs`` is true.
    ``pair_by="input"`` pairs them by their input alone. ``where`` keeps only some, as in
    ``"split=test"``, and ``by`` names columns to slice by. The other options are ``summarize``'s.

    A run that cannot be read goes to ``on_error``. Raises ``CompatError`` if no instance has a
    partner, or if the metric is not a mean of the instances' scores.

    >>> runs = [f"fixtures/extended/record_questions-budget-{size}" for size in (60, 200)]
    >>> result = compare(*runs, "exact_match")
    >>> result.difference, [each["cause"] for each in result.changed]
    (0.5, ['prompt'])
    """
    report, notes, columns = error_handler(on_error), Notes(), as_names(by, "by")
    if pair_by not in get_args(PairBy):
        raise CompatError(f'instances are paired by "id" or "input", not {describe(pair_by)}')
    if pair_by == "input" and ignore_inputs:
        raise CompatError("--pair-by input and --ignore-inputs contradict each other; give one")
    if plot is not None:
        check_plot(plot, plot_size, plot_order)
    metric = check_metric(metric)
    reader = ScoreReader(
        metric,
        columns,
        lift_data,
        layouts,
        notes,
        report,
        where,
        contents=True,
        name_of=attrgetter("path"),
    )
    filters = {"suite": suite, "model": model, "scenario": scenario, "adapter": adapter}
    side_a = _side(a, a_model, schema, notes, report, group=group, **filters)
    side_b = _side(b, b_model, schema, notes, report, group=group, **filters)
    pairing = _Pairing(reader, pair_by, ignore_inputs)
    for pair in pair_runs(side_a.runs, side_b.runs, as_names(ignore_args, "ignore_args")):
        pairing.add(*pair)
    reader.finish()
    result = pairing.result(side_a if side_a.groups else side_b)
    if plot is not None:
        result.plot(plot, title=plot_title, size=plot_size, order=plot_order)
    return result


def _side(
    runs: Runs,
    own_model: Patterns,
    schema: Path | None,
    notes: Notes,
    report: ErrorHandler,
    **filters: Any,
) -> ChosenRuns:
    chosen = choose_runs(runs, schema, notes, report, **filters)
    kept = (
        list(filter(RunFilter(model=own_model).passes, chosen.runs)) if own_model else chosen.runs
    )
    if not kept:
        models = ", ".join(sorted({current_model(spec_of(r).adapter_spec) for r in chosen.runs}))
        wanted = " or ".join(as_names(own_model, "model"))
        raise CompatError(f"found no run of the model {wanted}. The runs are of {models}")
    return chosen._replace(runs=kept)


class _Example(NamedTuple):
    pair: ScorePair
    runs: tuple[RunFolder, RunFolder]
    has_changed: bool


class _Pairing:
    """Collects the pairs of each pair of runs, and keeps count of what has no partner."""

    def __init__(self, reader: ScoreReader, pair_by: PairBy, ignore_inputs: bool) -> None:
        self._reader, self._notes, self._metric = reader, reader.notes, reader.metric
        self._pair_by, self._ignore_inputs = pair_by, ignore_inputs
        self._pairs: list[ScorePair] = []
        self._runs: list[dict[str, Any]] = []
        self._changed: list[dict[str, Any]] = []
        self._differing = dict.fromkeys((*RESPECTS, "score"), 0)
        self._examples: dict[str, _Example] = {}
        self._scored: dict[str, set[Hashable]] = {"a": set(), "b": set()}
        self._paired: dict[str, set[Hashable]] = {"a": set(), "b": set()}

    def add(self, a: TaskRun | None, b: TaskRun | None) -> None:
        rows_a, rows_b = self._read("a", a), self._read("b", b)
        if a and b:
            self._pair(a, b, rows_a, rows_b)
        elif alone := a or b:
            side = "A" if a else "B"
            self._notes.add(f"runs of {side} without a partner are left out", alone.run.path)

    def result(self, side: ChosenRuns) -> Comparison:
        metric, notes, pairs, by = self._metric, self._notes, self._pairs, self._reader.by
        if not pairs:
            reasons = "".join(f". Note that {note}" for note in notes.as_list())
            raise CompatError(f"no instance has a score for {metric} in both A and B{reasons}")
        self._note_what_is_pooled()
        scores = (row.scores[metric] for pair in pairs for row in (pair.a, pair.b))
        scale = scale_of(metric, scores, side.groups.schema if side.groups else None, notes)
        slices = grouped((key, pair) for pair in pairs for key in self._slices(pair)) if by else []
        causes = Counter(each["cause"] for each in self._changed)
        examples = {name: self._example(name) for name, count in self._differing.items() if count}
        return Comparison(
            **vars(paired_difference(pairs, metric, scale)),
            metric=metric,
            unpaired={side: len(self._scored[side] - self._paired[side]) for side in "ab"},
            slices=[
                paired_difference(some, metric, scale, dict(zip(by, key, strict=True)))
                for key, some in slices
            ],
            runs=self._runs,
            changed=sorted(self._changed, key=lambda each: -abs(each["b"] - each["a"])),
            notes=notes.as_list(),
            differing=self._differing,
            examples=examples,
            causes={name: causes[name] for name in CAUSES},
            _scale=scale,
        )

    def _read(self, side: str, found: TaskRun | None) -> list[InstanceScore]:
        if found is None:
            return []
        rows, task = self._reader.read(found.run) or [], found.task
        self._scored[side] |= {row.cluster(task) for row in rows}
        return rows

    def _pair(
        self, a: TaskRun, b: TaskRun, rows_a: list[InstanceScore], rows_b: list[InstanceScore]
    ) -> None:
        task, task_b, runs = a.task, b.task, (a.run, b.run)
        model = current_model(a.spec.adapter_spec)
        found = pair_instances(rows_a, rows_b, self._pair_by, self._ignore_inputs)
        for row_a, row_b in found.pairs:
            self._add_pair(ScorePair(task, row_a, row_b), runs, model)
            self._paired["a"].add(row_a.cluster(task))
            self._paired["b"].add(row_b.cluster(task_b))
        for row_a, row_b in found.other_text:
            self._count("input", _Example(ScorePair(task, row_a, row_b), runs, False))
        if found.other_text:
            sentence = (
                "rows with the same id and different inputs are not paired; `--pair-by input` "
                "finds questions whose ids were shuffled, and --ignore-inputs pairs by id alone"
            )
            self._notes.add(sentence, f"{len(found.other_text):,} on {task}")
        for run, rows in zip(runs, (rows_a, rows_b), strict=True):
            if alone := len(rows) - len(found.pairs):
                self._notes.add("scores without a partner are left out", f"{alone:,} in {run.path}")
        if task != task_b:
            self._notes.add("the two runs are on different tasks", task, task_b)
        if found.pairs:
            adapter_only = not all("run_spec.json" in run.files for run in runs)
            differences = spec_differences(spec_of(a.run), spec_of(b.run), adapter_only)
            paths = {"a": a.run.path, "b": b.run.path}
            self._runs.append({"task": task, **paths, "differences": differences})

    def _add_pair(self, pair: ScorePair, runs: tuple[RunFolder, RunFolder], model: str) -> None:
        self._pairs.append(pair)
        before, after = pair.a.scores[self._metric], pair.b.scores[self._metric]
        for respect in differing(pair.a, pair.b):
            self._count(respect, _Example(pair, runs, before != after))
            if respect in _NOTES_ON_PAIRS:
                self._notes.add(_NOTES_ON_PAIRS[respect], f"{pair.a.instance_id} on {pair.task}")
        if before != after:
            self._count("score", _Example(pair, runs, True))
            scores = {"a": before, "b": after, "cause": cause(pair.a, pair.b)}
            self._changed.append({"task": pair.task, "model": model, **_place(pair), **scores})

    def _count(self, respect: str, example: _Example) -> None:
        """The example is the first pair whose score changed too, or else the first."""
        self._differing[respect] += 1
        if example.has_changed > self._examples.setdefault(respect, example).has_changed:
            self._examples[respect] = example

    def _example(self, respect: str) -> dict[str, Any]:
        """Only digests were kept of the texts, so the two runs are read again up to the example."""
        pair, runs, _ = self._examples[respect]
        sides = {
            side: row.scores[self._metric]
            if respect == "score"
            else texts_of(states_of_instance(run, row.number, row.requests), respect)
            for side, run, row in zip("ab", runs, (pair.a, pair.b), strict=True)
        }
        return {"task": pair.task, **_place(pair), **sides}

    def _slices(self, pair: ScorePair) -> list[tuple[Any, ...]]:
        """An older run may lack the ``data`` that the newer one has."""
        in_a, in_b = pair.a.values, pair.b.values
        for name in self._reader.by:
            if name in in_a and in_b.get(name, in_a[name]) != in_a[name]:
                self._notes.add("where A and B differ in a column, slices use A's value", name)
        return pair.a._replace(values=in_b | in_a).slices(self._reader.by)

    def _note_what_is_pooled(self) -> None:
        tasks = Counter(each["task"] for each in self._runs)
        if len(tasks) > 1 and not {"task", "run", "path"}.intersection(self._reader.by):
            self._notes.add(
                f"instances of {len(tasks):,} tasks are pooled, so a larger task counts for more; "
                "`--by task` separates them"
            )
        if max(tasks.values()) > 1:
            self._notes.add("several pairs of runs share a task; each of its instances counts once")
        sides = {"A": (each.a for each in self._pairs), "B": (each.b for each in self._pairs)}
        counts = ((side, request_counts.requests_of(rows)) for side, rows in sides.items())
        request_counts.by_model(counts, self._notes)


def _place(pair: ScorePair) -> dict[str, Any]:
    return {
        "instance_id": pair.a.instance_id,
        "instance_id_b": pair.b.instance_id,
        "id_occurrence": pair.a.id_occurrence,
        "train_trial_index": pair.a.trial,
        "perturbation": pair.a.perturbation,
    }
