"""The cells of one leaderboard table, with the numbers that HELM 0.5.16 puts in them."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from statistics import mean
from typing import NamedTuple

from compat.model import AdapterSpec, RunSpec, ScenarioSpec, Stat
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.notes import Notes, counted, some_of
from compat.model.summaries import Cell, HeaderCell, Table
from compat.naming.runs import file_version
from compat.naming.values import Label, labelled
from compat.records.metrics import ANY, matches, sound_stats
from compat.runs.names import task_of
from compat.runs.run import RunFolder
from compat.scores.groups import Column, short_name

MEAN_SCORE, MEAN_WIN_RATE = "Mean score", "Mean win rate"
SIZE = "num_instances"
# Some adapters give only the exact match, and HELM shows that in place of the other.
STAND_INS = {"quasi_exact_match": "exact_match"}
# HELM hides metrics that need log probabilities for models whose hosts gave unreliable ones.
_UNRELIABLE_LOGPROBS = {
    "anthropic/stanford-online-all-v4-s3",
    *(
        f"{owner}/llama-{size}"
        for owner in ("meta", "together")
        for size in ("7b", "13b", "30b", "65b", "2-7b", "2-13b", "2-70b")
    ),
}
_NEED_LOGPROBS = {
    *(f"{name}@{depth}" for name in ("NDCG", "RR") for depth in (10, 20)),
    *(f"{scaling}ece_{bins}_bin" for scaling in ("", "platt_") for bins in (1, 10)),
    *("platt_coef", "platt_intercept", "selective_acc@10", "selective_cov_acc_area"),
}


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """A run's spec and stats. Each such object equals only itself."""

    run_spec: RunSpec
    stats_by_name: dict[str, list[Stat]]
    # Also of the stats that were not kept.
    stat_names: frozenset[str]
    # The number of instances of each split and sub-split, as far as it is known.
    sizes: dict[tuple[str | None, str | None], int]
    folder: RunFolder | None = None

    @classmethod
    def of(
        cls,
        spec: RunSpec,
        stats: Iterable[Stat],
        folder: RunFolder | None = None,
        other_names: Iterable[str] = (),
    ) -> "ScoredRun":
        by_name: dict[str, list[Stat]] = {}
        for stat in stats:
            by_name.setdefault(stat.name.name, []).append(stat)
        sizes = {
            (stat.name.split, stat.name.sub_split): round(stat.sum / stat.count)
            for stat in by_name.get(SIZE, ())
            if stat.name.perturbation is None and 0 < stat.count <= stat.sum < 1e15
        }
        return cls(spec, by_name, frozenset(other_names).union(by_name), sizes, folder)

    @cached_property
    def task(self) -> str:
        """The versions of one ``from_file`` sheet count as one task, as each has its own row."""
        version = file_version(self.run_spec)
        return version[0] if version else task_of(self.run_spec)

    def size(self, stats: Sequence[Stat]) -> int:
        """The number of instances behind some of the run's stats, or 0 if it is not known.

        A stat's own ``count`` is only the number of trials.
        """
        places = {(stat.name.split, stat.name.sub_split) for stat in stats}
        return sum(
            size
            for (split, sub_split), size in self.sizes.items()
            if (split, sub_split) in places or (split, None) in places
        )

    def stand_in(self, name: str) -> str:
        return name if name in self.stat_names else STAND_INS.get(name, name)

    def matching(self, matcher: MetricNameMatcher) -> list[Stat]:
        named = self.stats_by_name.get(matcher.name, ())
        found = [stat for stat in named if matches(matcher, stat.name)]
        if not found and matcher.name in STAND_INS:
            return self.matching(replace(matcher, name=STAND_INS[matcher.name]))
        return found


def pooled_mean(stats_by_run: Sequence[Sequence[Stat]]) -> float | None:
    """The sum of the sums over the sum of the counts. None if nothing was counted.

    The additions are in HELM's order, and not by ``sum``, which rounds otherwise from Python 3.12.
    The last bit matters, because it decides whether two models tie for a win rate.
    """
    total, count = 0.0, 0
    for stats in stats_by_run:
        of_run = 0.0
        for stat in stats:
            of_run += stat.sum
            count += stat.count
        total += of_run
    return total / count if count else None


class BoardRow(NamedTuple):
    """A row's model, and whatever else tells it from the other rows."""

    model: str
    label: Label


class Board(NamedTuple):
    """A table, and what lies behind its last cells, which follow the model and any means."""

    table: Table
    rows: list[BoardRow]
    columns: list[MetricNameMatcher]
    # For each row, the runs behind the cell of each of those columns.
    runs: list[list[list[ScoredRun]]]


class PlannedRow(NamedTuple):
    """A row's name, the part of the adapter spec that its runs share, and those runs."""

    name: BoardRow
    key: AdapterSpec
    runs: list[ScoredRun]
    # The groups in which the row has a run that the schema hides.
    hidden: Collection[str]


class TablePlan(NamedTuple):
    """What goes into a table."""

    name: str
    title: str
    rows: list[PlannedRow]
    columns: list[Column]
    # Whether the table spans several run groups, so that a header must name its own.
    names_groups: bool
    aggregations: Sequence[str] = ()


# The cells of one row, or one column. None where there is no score.
_Scores = Sequence[float | None]
# A cell, and the runs that gave it a score.
_Filled = tuple[Cell, list[ScoredRun]]


class _Blank(NamedTuple):
    """The reason for a blank cell: its kind, and what is particular to this cell."""

    kind: str
    detail: str = ""
    description: str = "No run has this stat"

    def cell(self, model: str, place: str, notes: Notes, runs: list[str] | None = None) -> Cell:
        """The cell in the row of ``model``. ``notes`` is told of it."""
        detail = f" [{self.detail}]" if self.detail else ""
        notes.add(f"cells are blank where {self.kind}", f"{model} in {place}{detail}")
        reason = {"reason": self.kind + detail}
        return Cell(None, description=self.description, run_spec_names=runs, unknown_fields=reason)


_NO_RUN = _Blank("the model has no run", description="No matching runs")
_HIDDEN_RUN = _NO_RUN._replace(
    kind="the run is hidden by the `visibility` of a group in the schema"
)
_NO_VALUES = _Blank("the stat counted no values", description="The stat has no values")
_UNRELIABLE = _Blank(
    "HELM hides the metric, as the model's log probabilities are unreliable",
    description="Hidden: unreliable log probabilities",
)


def filled_board(plan: TablePlan, notes: Notes) -> Board:
    """The table of a plan. ``notes`` is told of blank cells, and of what a cell pools."""
    names = [labelled(*row.name) for row in plan.rows]
    filled = [_row(plan, name, row, notes) for name, row in zip(names, plan.rows, strict=True)]
    header = [_header_cell(column, plan.names_groups) for column in plan.columns]
    cells = [[cell for cell, _ in row] for row in filled]
    aggregates = list(_aggregates(plan, [[cell.value for cell in row] for row in cells], notes))
    _note_unequal_rows(plan, dict(zip(names, filled, strict=True)), bool(aggregates), notes)
    table = Table(
        name=plan.name,
        title=plan.title,
        header=[HeaderCell("Model"), *(title for title, _ in aggregates), *header],
        rows=[
            [Cell(name), *(Cell(scores[index]) for _, scores in aggregates), *cells[index]]
            for index, name in enumerate(names)
        ],
    )
    matchers = [column.matcher for column in plan.columns]
    behind = [[runs for _, runs in row] for row in filled]
    return Board(table, [row.name for row in plan.rows], matchers, behind)


def _header_cell(column: Column, name_the_group: bool) -> HeaderCell:
    metadata = {"metric": short_name(column.metric), "run_group": short_name(column.group)}
    text = metadata["metric"]
    if column.perturbation:
        metadata["perturbation"] = short_name(column.perturbation)
        text += f" ({metadata['perturbation']})"
    return HeaderCell(
        f"{metadata['run_group']} - {text}" if name_the_group else text,
        lower_is_better=column.metric.lower_is_better,
        metadata=metadata,
        unknown_fields={"stat": column.matcher.name},
    )


def _row(plan: TablePlan, name: str, row: PlannedRow, notes: Notes) -> list[_Filled]:
    in_group: dict[str, list[ScoredRun]] = {}
    for run in row.runs:
        for group in dict.fromkeys(run.run_spec.groups):
            in_group.setdefault(group, []).append(run)
    # One blank serves all the columns of a group, since large leaderboards are mostly blank.
    without_runs: dict[str, _Filled] = {
        group: ((_HIDDEN_RUN if group in row.hidden else _NO_RUN).cell(name, group, notes), [])
        for group in dict.fromkeys(column.group.name for column in plan.columns)
        if group not in in_group
    }
    return [
        without_runs.get(column.group.name)
        or _cell(plan, column, name, row.key, in_group[column.group.name], notes)
        for column in plan.columns
    ]


def _cell(
    plan: TablePlan, column: Column, row: str, key: AdapterSpec, runs: list[ScoredRun], notes: Notes
) -> _Filled:
    matcher, group = column.matcher, column.group.name
    if "babi" in group and "task:" not in plan.name:
        # The run over all of bAbI's tasks already includes those of the single tasks.
        runs = [run for run in runs if "task=all" in run.run_spec.name]
    found = [(run, stats) for run in runs if (stats := _sound(run, matcher, notes))]
    if not found:
        blank = _why_no_stat(runs[0], matcher) if runs else _NO_RUN._replace(detail="on task=all")
        return blank.cell(row, group, notes), []
    names = list(dict.fromkeys(run.run_spec.name for run, _ in found))
    if matcher.name in _NEED_LOGPROBS and {key.model, key.model_deployment} & _UNRELIABLE_LOGPROBS:
        return _UNRELIABLE.cell(row, group, notes, names), []
    _note_what_is_pooled(found, column, notes)
    value = pooled_mean([stats for _, stats in found])
    if value is None:
        return _NO_VALUES._replace(detail=matcher.name).cell(row, group, notes, names), []
    sizes = [run.size(stats) for run, stats in found]
    sized_tasks = {(run.task, size) for (run, _), size in zip(found, sizes, strict=True) if size}
    if len(sized_tasks) > len(dict(sized_tasks)):
        sentence = "as in HELM, runs on one task count alike, whatever their numbers of instances"
        notes.add(sentence, f"{row} in {group}")
    count = {"instances": sum(sizes) if all(sizes) else None}
    return Cell(value, run_spec_names=names, unknown_fields=count), [run for run, _ in found]


def _why_no_stat(run: ScoredRun, matcher: MetricNameMatcher) -> _Blank:
    """The first part of ``matcher`` that no stat of the run has, with what the run has instead."""
    if run.stand_in(matcher.name) not in run.stat_names:
        return _Blank("the run has no such metric", with_nearest(matcher.name, run.stat_names))
    names = [stat.name for stat in run.stats_by_name.get(run.stand_in(matcher.name), ())]
    splits = {name.split for name in names}
    if names and matcher.split not in {ANY, *splits}:
        return _Blank("the run has no such split", _instead(matcher.split, splits))
    sub_splits = {name.sub_split for name in names if matcher.split in (ANY, name.split)}
    if names and matcher.sub_split not in {None, *sub_splits}:
        return _Blank("the run has no such sub-split", _instead(matcher.sub_split, sub_splits))
    wanted = matcher.perturbation_name
    detail = f"{matcher.name}@{wanted}.worst" if wanted else f"{matcher.name} without one"
    return _Blank("the run has no stat for the column's perturbation", detail)


@lru_cache(maxsize=1024)
def with_nearest(name: str, known: frozenset[str]) -> str:
    """Such as ``"quis (nearest: quiz)"``. It is cached, as many cells ask about the same names."""
    close = get_close_matches(name, sorted(known), n=1)
    return f"{name} (nearest: {close[0]})" if close else name


def _instead(wanted: str | None, found: Iterable[str | None]) -> str:
    return f"it has {some_of(sorted(name or 'none' for name in found))}, not {wanted}"


def _note_unequal_rows(
    plan: TablePlan, rows: Mapping[str, list[_Filled]], has_means: bool, notes: Notes
) -> None:
    for place, column in enumerate(plan.columns):
        filled = {name: row[place] for name, row in rows.items() if row[place][1]}
        tasks = {name: {run.task for run in runs} for name, (_, runs) in filled.items()}
        _note_unequal_tasks(tasks, column.group.name, notes)
        counts = {name: cell.unknown_fields["instances"] or 0 for name, (cell, _) in filled.items()}
        _note_unequal_counts(counts, column.group.name, notes)
    if has_means:
        places = {n: [i for i, (_, runs) in enumerate(row) if runs] for n, row in rows.items()}
        _note_unequal_tasks(
            {n: own for n, own in places.items() if own}, plan.title, notes, "column"
        )


def _note_unequal_counts(counts: Mapping[str, int], place: str, notes: Notes) -> None:
    """``counts`` has the number of instances behind each model's score in one column, or 0."""
    counts = {model: count for model, count in counts.items() if count}
    if len(set(counts.values())) > 1:
        fewest, most = (pick(counts, key=counts.__getitem__) for pick in (min, max))
        sizes = f"{fewest} has {counts[fewest]:,}, {most} has {counts[most]:,}"
        notes.add("scores rest on different numbers of instances", f"{place} ({sizes})")


def _note_unequal_tasks(
    tasks: Mapping[str, Collection[Hashable]], place: str, notes: Notes, noun: str = "task"
) -> None:
    """``tasks`` has what each model's score in one column is averaged over."""
    every = set[Hashable]().union(*tasks.values())
    if lacking := [f"{m} has {len(own)}" for m, own in tasks.items() if len(own) < len(every)]:
        subject = f"{place} (of {counted(len(every), noun)}, {some_of(lacking, 3)})"
        notes.add(f"scores are means over different {noun}s, and so not comparable", subject)


def _sound(run: ScoredRun, matcher: MetricNameMatcher, notes: Notes) -> list[Stat]:
    return sound_stats(run.matching(matcher), notes, run.run_spec.name, keep_nan=True)


def _note_what_is_pooled(
    found: list[tuple[ScoredRun, list[Stat]]], column: Column, notes: Notes
) -> None:
    methods: dict[ScenarioSpec, str] = {}
    for run, stats in found:
        spec = run.run_spec
        if stats[0].name.name != column.matcher.name:
            notes.add(
                "as in HELM, exact_match stands in for a missing quasi_exact_match", spec.name
            )
        if len(stats) > 1 and len({(s.name.split, s.name.perturbation) for s in stats}) > 1:
            sentence = "a column matches several splits or perturbations of one run and pools them"
            notes.add(sentence, f"{column.matcher.name} in {column.group.name}")
        method = spec.adapter_spec.method
        if len(found) > 1 and methods.setdefault(spec.scenario_spec, method) != method:
            sentence = (
                "as in HELM, runs of one scenario with different built-in methods are averaged. "
                "To separate them, add `method` to `adapter_keys_shown` for"
            )
            notes.add(sentence, column.group.name)


def _aggregates(
    plan: TablePlan, rows: list[_Scores], notes: Notes
) -> Iterator[tuple[HeaderCell, _Scores]]:
    directions = [column.metric.lower_is_better for column in plan.columns]
    for name in plan.aggregations:
        if name == "win_rate":
            if any(score is not None and math.isnan(score) for row in rows for score in row):
                sentence = "NaN cannot be ranked, so do not rely on the win rates of the tables"
                notes.add(sentence, plan.name)
            header = HeaderCell(MEAN_WIN_RATE, lower_is_better=False)
            yield header, _mean_win_rates(rows, directions)
        elif name != "mean":
            notes.add("aggregation strategies other than win_rate and mean are left out", name)
        elif len(set(directions)) > 1:
            notes.add(
                "columns differ in `lower_is_better`, so there is no mean score in", plan.name
            )
        elif directions:
            yield HeaderCell(MEAN_SCORE), _mean_scores(rows)


def _mean_win_rates(rows: Sequence[_Scores], lower_is_better: Sequence[bool | None]) -> _Scores:
    """The share of the other rows that a row beats, averaged over columns. A tie is half a win.

    A column counts if it has a direction and at least two scores.
    """
    rates: list[list[float]] = [[] for _ in rows]
    for direction, column in zip(lower_is_better, zip(*rows, strict=True), strict=True):
        counts = Counter(score for score in column if score is not None)
        others = counts.total() - 1
        if direction is None or others < 1:
            continue
        beaten, rate_of = 0, {}
        for value in sorted(counts, reverse=direction):
            rate_of[value] = (beaten + (counts[value] - 1) / 2) / others
            beaten += counts[value]
        for row_rates, score in zip(rates, column, strict=True):
            if score is not None:
                row_rates.append(rate_of[score])
    return [mean(row_rates) if row_rates else None for row_rates in rates]


def _mean_scores(rows: Sequence[_Scores]) -> _Scores:
    return [_mean([score for score in row if score is not None]) for row in rows]


def _mean(scores: Sequence[float]) -> float | None:
    # Not `sum`, whose rounding differs from HELM's additions from Python 3.12 on.
    total = 0.0
    for score in scores:
        total += score
    return total / len(scores) if scores else None
