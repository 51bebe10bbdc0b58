"""The table of scores grouped by task, or by the values of some columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, TypeVar

from compat.errors import CompatError
from compat.model.notes import Notes, some_of
from compat.naming.values import RowName, value_labels
from compat.scores.captions import intervals_sentences, joined, scores_sentences
from compat.scores.intervals import Interval, Scale
from compat.scores.table import NO_INSTANCE, NOT_IN_FILES, MeanScore, RunPart, ScoreTable
from compat.tables.columns import RECORD_ROOTS, root_of
from compat.tables.render import mark_best
from compat.tables.selection import Columns
from compat.values import exact_text

T = TypeVar("T")
Key = tuple[Any, ...]


@dataclass(frozen=True)
class Slice:
    """One model's score on the instances that have the values in ``by``.

    ``count`` is the number of instances with a score, or None for a mean from ``stats.json``.
    ``unscored`` counts the others, and ``failed`` those with a failed request. ``reason`` says why
    there is no 95% ``interval``.
    """

    model: str
    by: dict[str, Any]
    mean: float
    count: int | None
    interval: Interval | None
    unscored: int = 0
    failed: int = 0
    reason: str = ""
    metric: str = ""


class GridColumn(NamedTuple):
    """The score of each row on the instances that have the values in ``by``."""

    title: str
    by: dict[str, Any]
    cells: list[MeanScore]


@dataclass(frozen=True)
class ScoreGrid:
    """One metric, for each row and column.

    ``basis`` says what the scores are, and ``methods`` how their intervals were made.
    """

    metric: str
    rows: list[RowName]
    columns: list[GridColumn]
    scale: Scale
    basis: str
    methods: str
    notes: list[str]

    @property
    def caption(self) -> str:
        return joined(self.basis, self.methods)

    @property
    def cells(self) -> list[MeanScore]:
        return [cell for column in self.columns for cell in column.cells]

    def scores(self) -> Iterator[tuple[str, GridColumn, MeanScore, float]]:
        """Each cell that has a value, row by row: its row's name, its column, itself, its value."""
        for place, row in enumerate(self.rows):
            for column in self.columns:
                if (value := column.cells[place].value) is not None:
                    yield str(row), column, column.cells[place], value


def by_task(table: ScoreTable, metric: str) -> ScoreGrid:
    """A column for each task and split, and for several tasks the mean over their main splits.

    Raises ``CompatError`` if no cell has a value.
    """
    notes = Notes()
    parts = table.parts(metric, notes=notes, every_split=True)
    rows = sorted({table.rows[part.run] for part in parts})
    columns = []
    keyed = (((table.tasks[part.run], part.split), part) for part in parts)
    for (task, split), own in group_by_values(keyed):
        of_row = {table.rows[part.run]: part for part in own}
        cells = [
            table.score(metric, [of_row[row]]) if row in of_row else _blank(table, parts, row, task)
            for row in rows
        ]
        columns.append(GridColumn(table.task_names[task], {"task": task, "split": split}, cells))
    shown = _with_values(metric, columns)
    shown_tasks = {column.by["task"] for column in shown}
    if len({column.by["split"] for column in shown}) > 1:
        shown = [
            column._replace(title=f"{column.title} ({column.by['split'] or 'no split'})")
            for column in shown
        ]
    # A task without any value has no column, so the note is all that names it.
    for column in shown + [column for column in columns if column.by["task"] not in shown_tasks]:
        for row, cell in zip(rows, column.cells, strict=True):
            if cell.value is None:
                notes.add(f"cells are blank where {cell.reason}", f"{row} in {column.title}")
    sentence = ""
    # There is no mean if a task has no main split, or is there in two versions.
    with suppress(CompatError):
        if mean := _mean_column(table, metric, rows):
            splits = " on their main splits" if len(shown) > len(shown_tasks) else ""
            if any(cell.value is not None for cell in mean.cells):
                sentence = f"Mean is a model's average over the tasks{splits}."
            shown.append(mean)
    return _grid(table, metric, rows, shown, notes, f"Mean {metric} by task", sentence)


def without_only_task(grid: ScoreGrid, task_names: Mapping[str, str]) -> ScoreGrid:
    """The grid with its only task in the caption, so that its columns can name the metric."""
    task, *others = {column.by.get("task") for column in grid.columns}
    if others or task is None:
        return grid
    has_splits = len(grid.columns) > 1
    columns = [
        column._replace(title=str(column.by["split"]) if has_splits else grid.metric)
        for column in grid.columns
    ]
    basis = joined(grid.basis, f"The task is {task_names[task]}.")
    return replace(grid, columns=columns, basis=basis)


def _blank(table: ScoreTable, parts: list[RunPart], row: RowName, task: str) -> MeanScore:
    """The cell of a row that has nothing on one split of the task."""
    runs = [run for run, own in enumerate(table.rows) if own == row and table.tasks[run] == task]
    if not runs:
        return MeanScore(reason="the model has no run")
    if splits := [part.split or "none" for part in parts if part.run in runs]:
        return MeanScore(reason=f"the run has no such split [it has {some_of(splits)}]", runs=runs)
    has_none = table.query.where and not table.runs[runs[0]].instances
    return MeanScore(reason=NO_INSTANCE if has_none else "the run has no such metric", runs=runs)


def _mean_column(table: ScoreTable, metric: str, rows: list[RowName]) -> GridColumn | None:
    """Means over different tasks cannot be compared, so a row that lacks a task has none."""
    of_row: dict[RowName, list[RunPart]] = defaultdict(list)
    for part in table.parts(metric):
        if part.has_score(metric):
            of_row[table.rows[part.run]].append(part)
    tasks = {row: {table.tasks[part.run] for part in of_row[row]} for row in rows}
    every_task = set[str]().union(*tasks.values())
    if len(every_task) < 2:
        return None
    cells = [
        table.score(metric, of_row[row])
        if tasks[row] == every_task
        else MeanScore(reason=f"the row has only {len(tasks[row])} of {len(every_task)} tasks")
        for row in rows
    ]
    return GridColumn("Mean", {}, cells)


def keeps_tasks_whole(by: Sequence[str]) -> bool:
    """Whether the columns only choose runs, splits or perturbations.

    In such a slice each task counts alike, as in the ranks. Any other slice may hold a single
    instance of one task and hundreds of another, so there each instance counts alike.
    """
    of_instances = Columns(by, RECORD_ROOTS).under(RECORD_ROOTS)
    return all(root_of(name) in ("split", "perturbation") for name in of_instances)


def by_columns(table: ScoreTable, metric: str, by: Sequence[str]) -> ScoreGrid:
    """A column for each combination of values.

    Raises ``CompatError`` for an unknown column, or if no cell has a value.
    """
    notes, is_by_task = Notes(), keeps_tasks_whole(by)
    parts = table.parts(metric, by, notes)
    for name in by:
        table.require_column(name)
    row_of = {part.run: _without_columns(table.rows[part.run], by) for part in parts}
    rows = sorted(set(row_of.values()))
    # A row whose runs cannot be sliced says why in each of its cells.
    blanks = {row: MeanScore(reason=NO_INSTANCE) for row in rows}
    pieces: list[tuple[Key, RunPart]] = []
    for whole in parts:
        lacks_file = not whole.reason and table.lacks_columns(whole.run, by)
        part = RunPart(whole.run, whole.split, reason=NOT_IN_FILES) if lacks_file else whole
        if found := _split_part(table, part, by):
            pieces += found
        else:
            blanks[row_of[part.run]] = MeanScore(reason=part.reason, runs=[part.run])
            subject = f"{table.runs[part.run].run.path} ({part.reason})"
            notes.add("runs that cannot be sliced are left out", subject)
    columns = []
    for key, own in group_by_values(pieces):
        of_row: dict[RowName, list[RunPart]] = defaultdict(list)
        for part in own:
            of_row[row_of[part.run]].append(part)
        cells = [
            table.score(metric, of_row[row], by_task=is_by_task) if row in of_row else blanks[row]
            for row in rows
        ]
        columns.append(GridColumn("", dict(zip(by, key, strict=True)), cells))
    if not columns:
        raise _no_values(metric, blanks.values())
    titles = slice_titles([column.by for column in columns], table.task_names)
    columns = [column._replace(title=title) for column, title in zip(columns, titles, strict=True)]
    for column in columns:
        for row, cell in zip(rows, column.cells, strict=True):
            if cell.n == 0:
                subject = f"{row} in {column.title} ({cell.remark})"
                notes.add("slices in which no instance has a score are left out", subject)
        tasks = {
            frozenset(table.tasks[run] for run in cell.instances or cell.runs)
            for cell in column.cells
            if cell.value is not None
        }
        if len(tasks) > 1:
            notes.add("scores rest on different tasks, and so cannot be compared, in", column.title)
    sentence = ""
    if any(len(cell.runs) > 1 for column in columns for cell in column.cells):
        sentence = "Each task counts alike." if is_by_task else "The tasks' instances are pooled."
    what = f"Mean {metric} by {', '.join(by)}"
    return _grid(table, metric, rows, _with_values(metric, columns), notes, what, sentence)


def _without_columns(row: RowName, by: Sequence[str]) -> RowName:
    """A setting that has a column of its own need not be in the row's label too."""
    names = {name.removeprefix("spec.").removeprefix("adapter_spec.") for name in by}
    return RowName(row.model, tuple(part for part in row.label if part[0] not in names))


def _split_part(table: ScoreTable, part: RunPart, by: Sequence[str]) -> list[tuple[Key, RunPart]]:
    """The part, divided by its values. A mean from ``stats.json`` cannot be divided."""
    own = {"task": (table.tasks[part.run],), "split": (part.split,)}
    if not part.reason:
        keyed = ((key, row) for row in part.instances for key in slice_keys(row.values | own, by))
        return [(key, part._replace(instances=rows)) for key, rows in group_by_values(keyed)]
    columns = Columns(by, RECORD_ROOTS)
    if part.stats_mean is None or set(columns.under(RECORD_ROOTS)) - {"split"}:
        return []
    of_run = columns.of_run(table.runs[part.run].run)
    return [(key, part) for key in slice_keys(of_run | own, by)]


def _with_values(metric: str, columns: list[GridColumn]) -> list[GridColumn]:
    kept = [column for column in columns if any(cell.value is not None for cell in column.cells)]
    if not kept:
        raise _no_values(metric, (cell for column in columns for cell in column.cells))
    return kept


def _no_values(metric: str, cells: Iterable[MeanScore]) -> CompatError:
    reasons = sorted({cell.reason for cell in cells if cell.runs})
    return CompatError(
        f"there is no {metric} for these instances ({'; '.join(reasons)}); "
        f"without --by and --where, --metric {metric} gives its value for each run"
    )


def _grid(
    table: ScoreTable,
    metric: str,
    rows: list[RowName],
    columns: list[GridColumn],
    notes: Notes,
    what: str,
    last_sentence: str = "",
) -> ScoreGrid:
    """The grid with its best scores marked, and a caption that begins with ``what``."""
    scale, cells = table.scale(metric), [cell for column in columns for cell in column.cells]
    # The caption gives the sizes of the slices, and not that of their mean.
    of_slices = [cell for column in columns if column.by for cell in column.cells]
    basis = joined(scores_sentences(table, metric, of_slices, what), last_sentence)
    methods = intervals_sentences(table, metric, cells)
    columns = [
        column._replace(cells=with_best(column.cells, scale.lower_is_better)) for column in columns
    ]
    return ScoreGrid(metric, rows, columns, scale, basis, methods, notes.as_list())


def with_best(cells: Sequence[MeanScore], lower_is_better: bool | None) -> list[MeanScore]:
    """The cells of one column, with ``is_best`` set."""
    marks = mark_best([cell.value for cell in cells], lower_is_better)
    return [replace(cell, is_best=mark.is_best) for cell, mark in zip(cells, marks, strict=True)]


def slice_keys(values: Mapping[str, tuple[Any, ...]], by: Sequence[str]) -> list[Key]:
    """The values of each slice that an instance counts under: several, if a column is a list."""
    return list(product(*(values.get(name) or (None,) for name in by)))


def slice_titles(slices: Sequence[Mapping[str, Any]], task_names: Mapping[str, str]) -> list[str]:
    """For each slice, its values as one text."""
    texts = (
        value_labels(task_names[by[name]] if name == "task" else by[name] for by in slices)
        for name in (slices[0] if slices else ())
    )
    return list(map(", ".join, zip(*texts, strict=True)))


def group_by_values(items: Iterable[tuple[Key, T]]) -> list[tuple[Key, list[T]]]:
    """The items of each distinct tuple of values, in the order of the values."""
    groups: dict[str, tuple[Key, list[T]]] = {}
    for values, item in items:
        groups.setdefault(exact_text(values), (values, []))[1].append(item)
    return sorted(groups.values(), key=lambda group: list(map(value_order, group[0])))


def value_order(value: Any) -> tuple[int, Any]:
    """Numbers come first, then texts, and then the instances without a value."""
    if isinstance(value, (int, float)) and value == value:
        return 0, value
    return (2, "") if value is None else (1, str(value))
