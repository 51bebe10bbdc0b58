"""``compat.compare``: the paired difference in a metric between two runs or two sets of runs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from compat.codec import AnyPath, collector_paused
from compat.errors import CompatError, OnError, describe, error_handler
from compat.model.notes import Notes, counted
from compat.naming.values import value_excerpts
from compat.records.content import texts_of
from compat.records.states import states_of_instance
from compat.runs.filters import Filters, Patterns, RunFilter
from compat.runs.find import Runs
from compat.runs.run import RunFolder
from compat.scores.captions import joined, methods_text
from compat.scores.differences import (
    MeanDifference,
    RunPair,
    difference_of,
    scored_questions,
    slice_differences,
)
from compat.scores.intervals import Interval, Scale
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
from compat.scores.plot import Chart, Mark, Order, Size, check_plot
from compat.scores.reading import Names, as_names, choose_runs, read_runs
from compat.scores.result import NO_INTERVAL, Result, bound_headings, side_by_side, with_short_tasks
from compat.scores.rows import latest_runs
from compat.scores.slices import slice_titles
from compat.scores.table import NO_INSTANCE_SCORES, ScoreTable, gaps_text
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import Metrics
from compat.tables.query import Query
from compat.tables.render import Heading, ResultTable, Score, Style, pick_table
from compat.tables.where import Conditions
from compat.workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Unpack


_ALL = "(all)"


@dataclass(frozen=True)
class PairedDifference:
    """The mean of B minus A over ``pairs`` instances, with the means of the two sides.

    ``interval`` is the paired 95% interval, or None where the scores allow none. ``by`` holds the
    values of the columns that make the slice, and is empty for all instances.
    """

    pairs: int
    difference: float
    interval: Interval | None
    mean_a: float
    mean_b: float
    by: dict[str, Any]


@dataclass(frozen=True, repr=False)
class Comparison(Result, PairedDifference):
    """The difference over all instances, and what lies behind it.

    For side ``"a"`` and side ``"b"``, ``unpaired`` counts the instances that have a score and no
    partner, ``unscored`` those without a score, and ``failed`` those with a failed request.
    ``runs`` lists each pair of runs with the settings that differ. ``changed`` lists the scores
    that differ, largest change first, each with its ``cause``, and ``causes`` counts them.
    ``differing`` counts the pairs that differ in their input, references, prompt, completion and
    score, and ``examples`` has one of each. ``reason`` says why there is no interval. If several
    metrics were asked for, this is the first, and ``others`` has the rest.

    In a notebook it shows as a table, and has ``to_frame()`` and ``plot()``.
    """

    metric: str
    unpaired: dict[str, int]
    unscored: dict[str, int]
    failed: dict[str, int]
    slices: list[PairedDifference]
    runs: list[dict[str, Any]]
    changed: list[dict[str, Any]]
    differing: dict[str, int]
    examples: dict[str, dict[str, Any]]
    causes: dict[str, int]
    interval_method: str | None
    reason: str
    caption: str
    notes: list[str]
    _scale: Scale
    _task_names: dict[str, str]
    others: list["Comparison"] = field(default_factory=list)
    _style: Style = field(default_factory=Style)
    # The name of the only table to show.
    _table: str | None = None

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat compare --format json`` prints."""
        names = (
            key.name for key in fields(self) if key.name != "by" and not key.name.startswith("_")
        )
        return {name: getattr(self, name) for name in names} | {
            "slices": list(map(asdict, self.slices)),
            "others": [other.as_json() for other in self.others],
            "scale": self._scale.as_json(),
        }

    def tables(self) -> list[ResultTable]:
        """The difference with its slices, and the causes if any score changed."""
        return self._tables(for_people=True)

    def flat_table(self) -> ResultTable:
        return self._tables(for_people=False)[0]

    def _tables(self, for_people: bool) -> list[ResultTable]:
        results = [self, *self.others]
        tables = [side_by_side({one.metric: one.difference_table(for_people) for one in results})]
        tables += (result.causes_table() for result in results if result.changed)
        picked = tables if self._table is None else pick_table(tables, self._table)
        return [table.styled(self._style) for table in picked]

    def charts(self) -> list[Chart]:
        """The difference in each slice and over all, with its interval."""
        labels = slice_titles([part.by for part in self.slices], self._task_names)
        marks = [
            Mark(label, "", part.difference, part.interval)
            for label, part in zip([*labels, _ALL], (*self.slices, self), strict=True)
        ]
        title = f"{self.metric}: B minus A, with 95% intervals"
        chart = Chart(title, marks, "changes", self._scale.lower_is_better)
        return [chart, *(chart for other in self.others for chart in other.charts())]

    def headline(self) -> list[str]:
        """The first lines of the text report: both means, their difference, and what was paired."""

        def text(value: float, sign: str = "") -> str:
            return self._style.number(value, sign, self._scale.is_share)

        def side(name: str, mean: float) -> str:
            remark = self._remark(name)
            return f"{name.upper()} {text(mean)}" + (f" ({remark})" if remark else "")

        ends = " to ".join(text(end, "+") for end in self.interval or ())
        paired = f"{counted(self.pairs, 'instance')} in {counted(len(self.runs), 'pair')} of runs"
        alone = f"{self.unpaired['a']:,} of A and {self.unpaired['b']:,} of B"
        return [
            f"{self.metric}: {side('a', self.mean_a)}, {side('b', self.mean_b)}",
            f"B - A: {text(self.difference, '+')} (95% interval: {ends or 'none'})",
            *([f"Paired {paired}; {alone} have no partner."] if self.pairs else []),
            self.caption,
        ]

    def _remark(self, side: str) -> str:
        """Such as ``"30 failed"``, for side ``"a"`` or ``"b"``."""
        return gaps_text(self.unscored[side], self.failed[side])

    def difference_table(self, for_people: bool = True) -> ResultTable:
        """A row for each slice, and last one for all instances."""
        by, is_share = list(self.slices[0].by) if self.slices else [], self._scale.is_share
        change = Heading("B - A", "change", is_share=is_share)
        headings = [*(Heading(name, "value") for name in by), Heading("Pairs", "count")]
        headings += (Heading(side, "number", is_share=is_share) for side in "AB")
        rows = [
            [
                *(part.by.get(name, _ALL) for name in by),
                part.pairs,
                Score(part.mean_a, remark=self._remark("a") if part is self else ""),
                Score(part.mean_b, remark=self._remark("b") if part is self else ""),
                Score(part.difference, part.interval),
                *(part.interval or NO_INTERVAL),
            ]
            for part in (*self.slices, self)
        ]
        headings += change, *bound_headings(change)
        title = f"{self.metric}: B minus A"
        table = ResultTable(title, headings, rows, self.caption, "difference", self._style)
        return with_short_tasks(table, self._task_names) if for_people else table

    def causes_table(self) -> ResultTable:
        """The changed scores by their first cause."""
        rose = Counter(change["cause"] for change in self.changed if change["b"] > change["a"])
        counts = (Heading(name, "count") for name in ("Scores", "Higher in B", "Lower in B"))
        rows = [
            (CAUSES[cause], count, rose[cause], count - rose[cause])
            for cause, count in self.causes.items()
            if count
        ]
        caption = f"The {self.metric} scores that changed, by the first thing that differs."
        headings = [Heading("First cause"), *counts]
        return ResultTable("Why scores changed", headings, rows, caption, "causes")

    def differing_table(self) -> ResultTable:
        """How many pairs differ in each part, with the differing words of an example."""
        rows = [
            (part, self.differing[part], example["instance_id"], *_differing_texts(example))
            for part, example in self.examples.items()
        ]
        headings = Heading("Differs in"), Heading("Pairs", "count"), Heading("Example", "value")
        return ResultTable("", [*headings, Heading("A"), Heading("B")], rows)

    def settings_table(self) -> ResultTable:
        """The settings that differ, the most common first."""
        counts = Counter(
            (setting["path"], *_differing_texts(setting))
            for pair in self.runs
            for setting in pair["differences"]
        )
        headings = [*map(Heading, ("Setting", "A", "B")), Heading("Pairs of runs", "count")]
        return ResultTable("", headings, [(*texts, count) for texts, count in counts.most_common()])

    def changed_table(self) -> ResultTable:
        """Each score that changed, in the columns that say something about some row."""

        def varies(key: str) -> bool:
            return len({change[key] for change in self.changed}) > 1

        details = ("id_occurrence", "train_trial_index", "perturbation")
        keys = [*filter(varies, ("task", "model")), "instance_id"]
        keys += (key for key in details if any(change[key] for change in self.changed))
        headings = [Heading(key, "value") for key in keys]
        headings += (Heading(side, "number", is_share=self._scale.is_share) for side in "AB")
        rows = [[change[key] for key in (*keys, "a", "b")] for change in self.changed]
        if varies("cause"):
            headings.append(Heading("Cause"))
            for row, change in zip(rows, self.changed, strict=True):
                row.append(CAUSES[change["cause"]])
        table = ResultTable("", headings, rows, style=replace(self._style, transpose=False))
        return with_short_tasks(table, self._task_names)


def _differing_texts(sides: dict[str, Any]) -> list[str]:
    """The values under ``a`` and ``b``, and of two long texts the parts that differ."""
    objects = [{"value": sides[side]} if side in sides else {} for side in "ab"]
    return value_excerpts(objects, "value", "(absent)")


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
    schema: AnyPath | None = None,
    lift_data: bool = True,
    layouts: AnyPath | None = None,
    table: str | None = None,
    digits: int | None = None,
    percent: bool = False,
    transpose: bool = False,
    intervals: bool = False,
    plot: AnyPath | None = None,
    plot_title: str | None = None,
    plot_size: Size = None,
    plot_order: Order | None = None,
    jobs: int | None = 1,
    on_error: OnError = "warn",
    **filters: "Unpack[Filters]",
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
    side_a, side_b = (choose_runs(side, schema, filters, notes, report) for side in (a, b))
    runs_a = latest_runs(_of_side("A", side_a.runs, a_model, query), notes)
    runs_b = latest_runs(_of_side("B", side_b.runs, b_model, query), notes)
    specs, partners = pair_runs(runs_a, runs_b, as_names(ignore_args, "ignore_args"))
    read = read_runs([*runs_a, *runs_b], query, workers, report)
    with collector_paused():
        on_tasks = [replace(found, spec=spec) for found, spec in zip(read, specs, strict=True)]
        groups, all_runs = side_a.groups or side_b.groups, side_a.runs + side_b.runs
        scores = ScoreTable(on_tasks, query, groups, notes, cluster=cluster, all_runs=all_runs)
        run_pairs = [
            (i, j, pair_instances(read[i].instances, read[j].instances, pair_by, ignore_inputs))
            for i, j in partners
        ]
        settings = {i: spec_differences(read[i], read[j]) for i, j in partners}
        paired = {index for pair in partners for index in pair}
        alone = {
            "a": [index for index in range(len(runs_a)) if index not in paired],
            "b": [index for index in range(len(runs_a), len(read)) if index not in paired],
        }
        sides = _Sides(scores, run_pairs, alone, settings)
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
    pairs: list[RunPair]
    # The indices of the runs of side "a" and "b" that have no partner.
    alone: dict[str, list[int]]
    # The settings that differ, by the index of A's run.
    settings: dict[int, list[dict[str, Any]]]


def _comparison(sides: _Sides, metric: str, by: list[str]) -> Comparison:
    table, notes = sides.table, sides.table.notes
    parts = table.parts(metric, by, notes)
    # Without a main split, the total is that of the slices.
    with suppress(CompatError):
        parts = table.parts(metric)
    total = difference_of(table, metric, sides.pairs, parts)
    _note_what_is_left_out(sides, total)
    if total.estimate.reason == NO_INSTANCE_SCORES and not any(
        metric in found.instance_metrics() for found in table.runs
    ):
        raise CompatError(
            f"there are no per-instance scores for {metric}, so the runs cannot be paired; "
            f"`helm-compat summarize --metric {metric}` gives its value for each run"
        )
    if by and total.difference is not None and not total.size:
        raise CompatError(f"{metric} cannot be sliced ({total.estimate.reason}); leave out --by")
    if total.difference is None:
        why = "".join(f". Note that {note}" for note in notes.as_list())
        raise CompatError(f"no instance has a score for {metric} in both A and B{why}")
    slices = slice_differences(table, metric, sides.pairs, by) if by else []
    other_methods = {found.estimate.method for _, found in slices} - {total.estimate.method, ""}
    of_slices = f"Some slices use {methods_text(other_methods)}." if other_methods else ""
    unpaired = dict(total.unpaired)
    for side, runs in sides.alone.items():
        unpaired[side] += len(
            scored_questions(table, metric, [part for part in parts if part.run in runs])
        )
    changed, differing, examples = _what_differs(sides, metric, total)
    causes = Counter(change["cause"] for change in changed)
    return Comparison(
        **vars(_paired_difference(total, {})),
        metric=metric,
        unpaired=unpaired,
        unscored={"a": total.a.unscored, "b": total.b.unscored},
        failed={"a": total.a.failed, "b": total.b.failed},
        slices=[
            _paired_difference(found, dict(zip(by, key, strict=True))) for key, found in slices
        ],
        runs=[
            {
                "task": table.tasks[a],
                "a": table.runs[a].run.path,
                "b": table.runs[b].run.path,
                "differences": sides.settings[a],
            }
            for a, b, _ in sides.pairs
            if a in total.pairs or not total.size
        ],
        changed=sorted(changed, key=lambda change: -abs(change["b"] - change["a"])),
        differing=differing,
        examples=examples,
        causes={name: causes[name] for name in CAUSES},
        interval_method=methods_text([total.estimate.method, *other_methods]) or None,
        reason=total.estimate.reason,
        caption=joined(total.caption, of_slices),
        notes=[],
        _scale=table.scale(metric),
        _task_names=table.task_names,
    )


def _paired_difference(found: MeanDifference, by: dict[str, Any]) -> PairedDifference:
    difference, a, b = found.difference, found.a.value, found.b.value
    assert difference is not None
    assert a is not None
    assert b is not None
    return PairedDifference(found.size, difference, found.estimate.interval, a, b, by)


def _note_what_is_left_out(sides: _Sides, total: MeanDifference) -> None:
    table, notes = sides.table, sides.table.notes
    for note in (*total.warnings, *total.notes):
        notes.add(note)
    for side, runs in sides.alone.items():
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
    found: dict[str, list[_Example]] = {part: [] for part in (*PARTS, "score")}
    for run_a, run_b, paired in sides.pairs:
        whose = {"task": table.tasks[run_a], "model": table.runs[run_a].run.model}
        for pair in total.pairs.get(run_a, ()):
            before, after = pair[0].scores[metric], pair[1].scores[metric]
            parts = differing_parts(*pair)
            if before != after:
                parts.append("score")
                scores = {"a": before, "b": after, "cause": cause(*pair)}
                changed.append(whose | _instance_json(pair) | scores)
            for part in parts:
                found[part].append(_Example(before != after, (run_a, run_b), pair))
        found["input"] += (_Example(False, (run_a, run_b), pair) for pair in paired.other_input)
    examples = {
        part: _example_json(table, metric, part, max(own, key=lambda example: example.has_changed))
        for part, own in found.items()
        if own
    }
    return changed, {part: len(own) for part, own in found.items()}, examples


def _example_json(table: ScoreTable, metric: str, part: str, example: _Example) -> dict[str, Any]:
    """Only digests were kept of the texts, so the two runs are read again up to the example."""
    sides = {
        side: row.scores[metric]
        if part == "score"
        else texts_of(states_of_instance(table.runs[run].run, row.number, row.requests), part)
        for side, run, row in zip("ab", example.runs, example.pair, strict=True)
    }
    return {"task": table.tasks[example.runs[0]]} | _instance_json(example.pair) | sides


def _instance_json(pair: Pair) -> dict[str, Any]:
    a, b = pair
    return {
        "instance_id": a.instance_id,
        "instance_id_b": b.instance_id,
        "id_occurrence": a.id_occurrence,
        "train_trial_index": a.trial,
        "perturbation": a.perturbation,
    }
