"""The columns of a leaderboard, with the numbers that HELM 0.5.16 puts in their cells."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from statistics import mean
from typing import NamedTuple

from compat.model import AdapterSpec, ScenarioSpec, Stat
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.notes import Notes, counted, some_of
from compat.model.summaries import Cell, HeaderCell, Table
from compat.naming.values import RowName
from compat.records.metrics import ANY, sound_stats
from compat.scores.schema import Column, short_name
from compat.scores.stats import RunStats

MEAN_SCORE, MEAN_WIN_RATE = "Mean score", "Mean win rate"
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


class BoardRow:
    """The runs of one row. ``key`` is the part of the adapter spec that they share.

    ``hidden`` names the groups in which the row has a run that the schema hides.
    """

    def __init__(
        self, name: RowName, key: AdapterSpec, runs: list[RunStats], hidden: Collection[str]
    ) -> None:
        self.name, self.text, self.key, self.hidden = name, str(name), key, hidden
        self.runs_by_group: dict[str, list[RunStats]] = {}
        for run in runs:
            for group in dict.fromkeys(run.run_spec.groups):
                self.runs_by_group.setdefault(group, []).append(run)
        # One blank serves all the columns of a group, since large leaderboards are mostly blank.
        self.blanks: dict[str, Cell] = {}


class BoardColumn(NamedTuple):
    """A column as HELM stores it, and the ``runs`` behind each cell. A mean has no ``source``."""

    header: HeaderCell
    cells: list[Cell]
    lower_is_better: bool | None
    source: Column | None = None
    runs: Sequence[list[RunStats]] = ()

    @property
    def values(self) -> list[float | None]:
        return [cell.value for cell in self.cells]


class Board(NamedTuple):
    """One table of a ``group``. If it ``spans_groups``, each header names its own."""

    group: str
    name: str
    title: str
    rows: list[RowName]
    columns: list[BoardColumn]
    spans_groups: bool

    def as_table(self) -> Table:
        """The table as it stands in HELM's ``groups/NAME.json``."""
        header = [HeaderCell("Model"), *(column.header for column in self.columns)]
        names = [Cell(str(row)) for row in self.rows]
        rows = zip(names, *(column.cells for column in self.columns), strict=True)
        return Table(self.title, header, list(map(list, rows)), name=self.name)


class _Blank(NamedTuple):
    """The reason for a blank cell: its kind, and what is particular to this cell."""

    kind: str
    detail: str = ""
    description: str = "No run has this stat"

    def cell(self, row: BoardRow, group: str, notes: Notes, runs: list[str] | None = None) -> Cell:
        """The blank cell itself. ``notes`` is told of it."""
        detail = f" [{self.detail}]" if self.detail else ""
        notes.add(f"cells are blank where {self.kind}", f"{row.text} in {group}{detail}")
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


def board_column(
    column: Column, rows: list[BoardRow], table: str, spans_groups: bool, notes: Notes
) -> BoardColumn:
    """A column of the named ``table``. ``notes`` is told of blanks, and of what a cell pools."""
    metadata = {"metric": short_name(column.metric), "run_group": column.group_title}
    if column.perturbation:
        metadata["perturbation"] = short_name(column.perturbation)
    header = HeaderCell(
        f"{column.group_title} - {column.helm_title}" if spans_groups else column.helm_title,
        lower_is_better=column.metric.lower_is_better,
        metadata=metadata,
        unknown_fields={"stat": column.matcher.name},
    )
    cells, behind, tasks, sizes = [], [], {}, {}
    for row in rows:
        cell, runs = _cell(column, row, table, notes)
        cells.append(cell)
        behind.append(runs)
        if runs:
            tasks[row.text] = {run.task for run in runs}
            if size := cell.unknown_fields["instances"]:
                sizes[row.text] = size
    _note_unequal(tasks, "task", column.group.name, notes)
    if len(set(sizes.values())) > 1:
        fewest, most = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
        counts = f"{fewest} has {sizes[fewest]:,}, {most} has {sizes[most]:,}"
        notes.add(
            "scores rest on different numbers of instances", f"{column.group.name} ({counts})"
        )
    return BoardColumn(header, cells, header.lower_is_better, column, behind)


def _cell(column: Column, row: BoardRow, table: str, notes: Notes) -> tuple[Cell, list[RunStats]]:
    """The cell, and the runs that gave it a score."""
    matcher, group = column.matcher, column.group.name
    if not (runs := row.runs_by_group.get(group)):
        if group not in row.blanks:
            blank = _HIDDEN_RUN if group in row.hidden else _NO_RUN
            row.blanks[group] = blank.cell(row, group, notes)
        return row.blanks[group], []
    if "babi" in group and "task:" not in table:
        # The run over all of bAbI's tasks already includes those of the single tasks.
        runs = [run for run in runs if "task=all" in run.run_spec.name]
    found = [
        (run, sound_stats(stats, notes, run.run_spec.name, keep_nan=True))
        for run in runs
        if (stats := run.matching(matcher))
    ]
    if not found:
        blank = _why_no_stat(runs[0], matcher) if runs else _NO_RUN._replace(detail="on task=all")
        return blank.cell(row, group, notes), []
    names = list(dict.fromkeys(run.run_spec.name for run, _ in found))
    models = {row.key.model, row.key.model_deployment}
    if matcher.name in _NEED_LOGPROBS and models & _UNRELIABLE_LOGPROBS:
        return _UNRELIABLE.cell(row, group, notes, names), []
    _note_what_is_pooled(found, column, notes)
    count = sum(stat.count for _, stats in found for stat in stats)
    if not count:
        return _NO_VALUES._replace(detail=matcher.name).cell(row, group, notes, names), []
    total = _plain_sum(_plain_sum(stat.sum for stat in stats) for _, stats in found)
    sizes = [run.size(stats) for run, stats in found]
    sized_tasks = {(run.task, size) for (run, _), size in zip(found, sizes, strict=True) if size}
    if len(sized_tasks) > len(dict(sized_tasks)):
        sentence = "as in HELM, runs on one task count alike, whatever their numbers of instances"
        notes.add(sentence, f"{row.text} in {group}")
    instances = {"instances": sum(sizes) if all(sizes) else None}
    cell = Cell(total / count, run_spec_names=names, unknown_fields=instances)
    return cell, [run for run, _ in found]


def _plain_sum(numbers: Iterable[float]) -> float:
    """Add one by one, as HELM does. ``sum`` rounds otherwise from Python 3.12 on.

    The last bit matters, because it decides whether two models tie for a win rate.
    """
    total = 0.0
    for number in numbers:
        total += number
    return total


def _why_no_stat(run: RunStats, matcher: MetricNameMatcher) -> _Blank:
    """The first part of ``matcher`` that no stat of the run has, with what the run has instead."""
    if run.stand_in(matcher.name) not in run.names:
        return _Blank("the run has no such metric", with_nearest(matcher.name, run.names))
    names = [stat.name for stat in run.by_name.get(run.stand_in(matcher.name), ())]
    splits = {name.split for name in names}
    if names and matcher.split not in {ANY, *splits}:
        return _Blank("the run has no such split", _instead(matcher.split, splits))
    sub_splits = {name.sub_split for name in names if matcher.split in (ANY, name.split)}
    if names and matcher.sub_split not in {None, *sub_splits}:
        return _Blank("the run has no such sub-split", _instead(matcher.sub_split, sub_splits))
    wanted = matcher.perturbation_name
    detail = f"{matcher.name}@{wanted}.worst" if wanted else f"{matcher.name} without one"
    return _Blank("the run has no stat for the column's split and perturbation", detail)


@lru_cache(maxsize=1024)
def with_nearest(name: str, known: frozenset[str]) -> str:
    """Such as ``"quis (nearest: quiz)"``. It is cached, as many cells ask about the same names."""
    close = get_close_matches(name, sorted(known), n=1)
    return f"{name} (nearest: {close[0]})" if close else name


def _instead(wanted: str | None, found: Iterable[str | None]) -> str:
    return f"it has {some_of(sorted(name or 'none' for name in found))}, not {wanted}"


def _note_what_is_pooled(
    found: list[tuple[RunStats, list[Stat]]], column: Column, notes: Notes
) -> None:
    methods: dict[ScenarioSpec, str] = {}
    for run, stats in found:
        spec = run.run_spec
        if stats[0].name.name != column.matcher.name:
            notes.add(
                "as in HELM, exact_match stands in for a missing quasi_exact_match", spec.name
            )
        if len({(stat.name.split, stat.name.perturbation) for stat in stats}) > 1:
            sentence = "a column matches several splits or perturbations of one run and pools them"
            notes.add(sentence, f"{column.matcher.name} in {column.group.name}")
        method = spec.adapter_spec.method
        if len(found) > 1 and methods.setdefault(spec.scenario_spec, method) != method:
            sentence = (
                "as in HELM, runs of one scenario with different built-in methods are averaged. "
                "To separate them, add `method` to `adapter_keys_shown` for"
            )
            notes.add(sentence, column.group.name)


def _note_unequal(
    parts: Mapping[str, Collection[Hashable]], noun: str, place: str, notes: Notes
) -> None:
    """``parts`` has the tasks or columns that each row's score is averaged over."""
    every = set[Hashable]().union(*parts.values())
    if lacking := [
        f"{row} has {len(own)}" for row, own in parts.items() if 0 < len(own) < len(every)
    ]:
        subject = f"{place} (of {counted(len(every), noun)}, {some_of(lacking, 3)})"
        notes.add(f"scores are means over different {noun}s, and so not comparable", subject)


def with_means(board: Board, strategies: Sequence[str], notes: Notes) -> Board:
    """The board with a first column for each of the schema's ``aggregation_strategies``."""
    columns = [column.values for column in board.columns]
    directions = [column.lower_is_better for column in board.columns]
    # Each row's scores, by the place of their column.
    rows = [
        {place: score for place, scores in enumerate(columns) if (score := scores[row]) is not None}
        for row in range(len(board.rows))
    ]
    means = []
    for strategy in strategies:
        if strategy == "win_rate":
            if any(math.isnan(score) for row in rows for score in row.values()):
                sentence = "NaN cannot be ranked, so do not rely on the win rates of the tables"
                notes.add(sentence, board.name)
            rates = _mean_win_rates(columns, directions, len(rows))
            header = HeaderCell(MEAN_WIN_RATE, lower_is_better=False)
            means.append(BoardColumn(header, list(map(Cell, rates)), False))
        elif strategy != "mean":
            notes.add("aggregation strategies other than win_rate and mean are left out", strategy)
        elif len(set(directions)) > 1:
            sentence = "columns differ in `lower_is_better`, so there is no mean score in"
            notes.add(sentence, board.name)
        elif directions:
            cells = [Cell(_plain_sum(row.values()) / len(row) if row else None) for row in rows]
            means.append(BoardColumn(HeaderCell(MEAN_SCORE), cells, directions[0]))
    if means:
        _note_unequal(
            dict(zip(map(str, board.rows), rows, strict=True)), "column", board.title, notes
        )
    return board._replace(columns=means + board.columns)


def _mean_win_rates(
    columns: list[list[float | None]], lower_is_better: list[bool | None], rows: int
) -> list[float | None]:
    """The share of the other rows that a row beats, averaged over columns. A tie is half a win.

    A column counts if it has a direction and at least two scores.
    """
    rates: list[list[float]] = [[] for _ in range(rows)]
    for direction, column in zip(lower_is_better, columns, strict=True):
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
