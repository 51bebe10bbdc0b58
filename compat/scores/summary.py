"""The answer of ``compat.summarize``, and how grids and rankings become its tables and charts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from compat.codec import collector_paused
from compat.convert.fast import unstructure
from compat.model.notes import counted
from compat.model.summaries import Cell, HeaderCell, Table
from compat.scores import leaderboard_views
from compat.scores.captions import methods_text
from compat.scores.intervals import Scale
from compat.scores.known_metrics import best_first
from compat.scores.plot import Chart, Mark
from compat.scores.ranks import ModelPair, Rank, Ranking
from compat.scores.result import Result
from compat.scores.slices import GridColumn, ScoreGrid, Slice, without_only_task
from compat.scores.table import MeanScore, ScoreTable
from compat.tables.render import Heading, ResultTable, Score, Style

_MODEL = Heading("Model")
NO_INTERVAL = None, None


@dataclass(frozen=True, repr=False)
class Summary(Result):
    """The tables of each group, and ``notes`` on what was left out.

    Without a leaderboard schema, each metric is a group. ``slices``, ``ranks`` and ``pairs`` hold
    the rows of the tables as objects, if they were asked for. ``requests`` counts each model's
    requests that got no proper answer. In a notebook it shows as a table, and has ``to_frame()``
    and ``plot()``.
    """

    groups: dict[str, list[Table]]
    notes: list[str]
    slices: list[Slice] = field(default_factory=list)
    ranks: list[Rank] = field(default_factory=list)
    pairs: list[ModelPair] = field(default_factory=list)
    requests: dict[str, dict[str, int]] = field(default_factory=dict)
    # These three are None for leaderboards, whose tables are made from `groups` when needed.
    _tables: list[ResultTable] | None = None
    _flat_table: ResultTable | None = None
    _charts: list[Chart] | None = None
    _details: dict[str, Any] = field(default_factory=dict)
    _style: Style = field(default_factory=Style)

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat summarize --format json`` prints."""
        with collector_paused():
            groups = {name: list(map(_table_json, own)) for name, own in self.groups.items()}
        rows: dict[str, Sequence[Any]] = {
            "slices": self.slices,
            "ranks": self.ranks,
            "pairs": self.pairs,
        }
        report = {"groups": groups} | self._details
        report |= {key: list(map(asdict, items)) for key, items in rows.items() if items}
        return (
            report | ({"requests": self.requests} if self.requests else {}) | {"notes": self.notes}
        )

    def tables(self) -> list[ResultTable]:
        tables = self._tables or leaderboard_views.leaderboard_tables(self.groups)
        return [table.styled(self._style) for table in tables]

    def flat_table(self) -> ResultTable:
        if self._flat_table is None:
            return leaderboard_views.flat_table(self.groups, self._style)
        return self._flat_table.styled(self._style)

    def charts(self) -> list[Chart]:
        return self._charts or leaderboard_views.leaderboard_charts(self.groups)


def _table_json(table: Table) -> dict[str, Any]:
    raw: dict[str, Any] = unstructure(replace(table, rows=[]))
    raw["rows"] = [list(map(_cell_json, row)) for row in table.rows]
    return raw


def _cell_json(cell: Cell) -> dict[str, Any]:
    """The fields that a summary sets. HELM leaves out an empty ``value``, and this keeps it."""
    raw = {"value": cell.value, "markdown": False, **cell.unknown_fields}
    if cell.description is not None:
        raw["description"] = cell.description
    if cell.run_spec_names is not None:
        raw["run_spec_names"] = list(cell.run_spec_names)
    return raw


class View(NamedTuple):
    """One metric's share of a summary. Each table is there as printed, and for CSV and frames."""

    metric: str
    stored: list[Table]
    printed: list[ResultTable]
    flat: list[ResultTable]
    chart: Chart
    details: dict[str, Any]
    slices: Sequence[Slice] = ()
    ranks: Sequence[Rank] = ()
    pairs: Sequence[ModelPair] = ()


def task_view(grid: ScoreGrid, table: ScoreTable, with_intervals: bool) -> View:
    """Models by tasks."""
    is_beside_others = len(table.query.metric_names) > 1 and len(set(table.tasks)) == 1
    shown = without_only_task(grid, table.task_names) if is_beside_others else grid
    printed, flat = _wide_tables(shown, grid.metric, with_intervals)
    run_names = [found.spec.name for found in table.runs]
    direction = grid.scale.lower_is_better
    header = [
        HeaderCell(
            column.title,
            lower_is_better=direction,
            metadata={"metric": grid.metric} | {k: v or "" for k, v in column.by.items()},
        )
        for column in grid.columns
    ]
    rows = [
        [Cell(str(row)), *(_stored_cell(column.cells[place], run_names) for column in grid.columns)]
        for place, row in enumerate(grid.rows)
    ]
    stored = Table(
        grid.metric,
        [HeaderCell("Model"), *header],
        rows,
        name=grid.metric,
        description=grid.caption,
    )
    chart = _bar_chart(grid, grid.metric, with_intervals)
    return View(grid.metric, [stored], [printed], [flat], chart, _details(grid.scale, _cells(grid)))


def _stored_cell(score: MeanScore, run_names: Sequence[str]) -> Cell:
    keys: dict[str, Any] = {"reason": score.reason} if score.reason else {}
    if score.n is not None:
        keys |= {"instances": score.n, "unscored": score.unscored, "failed": score.failed}
        keys["interval"] = score.interval and list(score.interval)
    names = [run_names[run] for run in score.runs] or None
    return Cell(score.value, run_spec_names=names, unknown_fields=keys)


def slice_view(
    grid: ScoreGrid, task_names: dict[str, str], wide: bool, with_intervals: bool
) -> View:
    """A row for each model and slice, or with ``wide`` a column for each slice."""
    metric, by = grid.metric, list(grid.columns[0].by)
    title = f"{metric} by {', '.join(by)}"
    cells = [
        (str(row), column.by, column.cells[place])
        for place, row in enumerate(grid.rows)
        for column in grid.columns
        if column.cells[place].value is not None
    ]
    if wide:
        printed, flat = _wide_tables(grid, title, with_intervals)
    else:
        names = [_MODEL, *(Heading(name, "value") for name in by)]
        keys = [[model, *values.values()] for model, values, _ in cells]
        scores = [score for *_, score in cells]
        flat = _long_table(title, names, keys, scores, metric, grid.scale, grid.caption)
        printed = with_short_tasks(flat, task_names)
    slices = [
        Slice(model, values, s.value, s.n, s.interval, s.unscored, s.failed, s.reason, metric)
        for model, values, s in cells
        if s.value is not None
    ]
    chart = _bar_chart(grid, f"{title}, with 95% intervals", with_intervals=True)
    details = _details(grid.scale, _cells(grid))
    return View(metric, [_stored_table(flat)], [printed], [flat], chart, details, slices)


def rank_view(ranking: Ranking, with_pairs: bool) -> View:
    metric, scale, scores = ranking.metric, ranking.scale, ranking.scores
    ranks = [
        Rank(str(row), s.value, s.interval, s.rank, s.n, s.unscored, s.failed, s.reason, metric)
        for row, s in zip(ranking.rows, scores, strict=True)
        if s.value is not None and s.rank
    ]
    tasks = counted(ranking.all_tasks, "task")
    if len(ranking.instances) < ranking.all_tasks:
        tasks = f"{len(ranking.instances):,} of {tasks}"
    names = [[rank.model] for rank in ranks]
    title, caption = f"{metric}: ranks on {tasks}. {ranking.verdict}", ranking.caption
    table = _long_table(title, [_MODEL], names, scores, metric, scale, caption, has_counts=False)
    table = replace(
        table,
        name="ranks",
        columns=[*table.columns, Heading("Best rank", "count"), Heading("Worst rank", "count")],
        rows=[[*row, *rank.rank] for row, rank in zip(table.rows, ranks, strict=True)],
    )
    tables = [table, _pairs_table(ranking)] if with_pairs else [table]
    stored = [_stored_table(table), *(_stored_table(pairs, "pairs") for pairs in tables[1:])]
    marks = [
        Mark(f"{rank.model} ({_rank_text(*rank.rank)})", "", rank.score, rank.interval)
        for rank in ranks
    ]
    chart = Chart(f"{metric}, with ranks and 95% intervals", marks, "points", scale.lower_is_better)
    details = {"instances": ranking.instances} | _details(scale, scores)
    details |= {"pairs": []} if with_pairs else {}
    pairs = ranking.pairs if with_pairs else []
    return View(metric, stored, tables, tables, chart, details, ranks=ranks, pairs=pairs)


def _rank_text(best: int, worst: int) -> str:
    return f"rank {best}" if best == worst else f"rank {best} to {worst}"


def _pairs_table(ranking: Ranking) -> ResultTable:
    difference = Heading("Difference", "change", is_share=ranking.scale.is_share)
    headings = [_MODEL, Heading("Other"), difference, *bound_headings(difference)]
    rows = [
        [
            pair.model,
            pair.other,
            Score(pair.difference, pair.interval),
            *(pair.interval or NO_INTERVAL),
            pair.p_value,
            "yes" if pair.ahead else "no",
        ]
        for pair in ranking.pairs
    ]
    title = f"{ranking.metric}: each model minus those below it"
    headings += Heading("p", "p"), Heading("Ahead")
    return ResultTable(title, headings, rows, ranking.pairs_caption, "pairs")


def bound_headings(of: Heading) -> list[Heading]:
    """The two columns for the ends of the intervals of a column."""
    bound = of._replace(kind="number" if of.kind == "score" else of.kind, is_bound=True)
    return [bound._replace(name=name) for name in ("95% low", "95% high")]


def with_short_tasks(table: ResultTable, task_names: dict[str, str]) -> ResultTable:
    """The table for people, in which a column of tasks has their short names."""
    rows = [
        [
            task_names.get(cell, cell) if name == "task" else cell
            for name, cell in zip(table.names, row, strict=True)
        ]
        for row in table.rows
    ]
    return replace(table, rows=rows)


def _long_table(
    title: str,
    names: list[Heading],
    keys: list[list[Any]],
    scores: list[MeanScore],
    metric: str,
    scale: Scale,
    caption: str,
    has_counts: bool = True,
) -> ResultTable:
    """A row for each score, after the ``keys`` that say whose it is, with counts and interval."""
    counts: dict[str, list[int | None]] = {"Instances": [s.n for s in scores]} if has_counts else {}
    gaps = {"Unscored": [s.unscored for s in scores], "Failed": [s.failed for s in scores]}
    counts |= {name: list(column) for name, column in gaps.items() if any(column)}
    heading = Heading(metric, "score", is_share=scale.is_share)
    headings = [*names, heading, *(Heading(name, "count") for name in counts)]
    rows = [
        [
            *key,
            Score(score.value, score.interval, score.is_best),
            *(column[place] for column in counts.values()),
            *(score.interval or NO_INTERVAL),
        ]
        for place, (key, score) in enumerate(zip(keys, scores, strict=True))
    ]
    return ResultTable(title, [*headings, *bound_headings(heading)], rows, caption, metric)


def _wide_tables(
    grid: ScoreGrid, title: str, with_intervals: bool
) -> tuple[ResultTable, ResultTable]:
    """A column for each of the grid's. Counts stand in the printed cells, or else in columns."""
    headings = [Heading(col.title, "score", is_share=grid.scale.is_share) for col in grid.columns]
    remarks = [_remarks(column, grid) for column in grid.columns]
    columns: list[Sequence[Any]] = [list(map(str, grid.rows))]
    for column, own in zip(grid.columns, remarks, strict=True):
        cells = zip(column.cells, own, strict=True)
        columns.append([Score(s.value, s.interval, s.is_best, text) for s, text in cells])
    caption = grid.caption if with_intervals else grid.basis
    rows = list(zip(*columns, strict=True))
    printed = ResultTable(title, [_MODEL, *headings], rows, caption, grid.metric)
    for column, own in zip(grid.columns, remarks, strict=True):
        for name in ("n", "unscored", "failed") if any(own) else ():
            headings.append(Heading(f"{column.title} {name}", "count"))
            columns.append([None if s.n is None else getattr(s, name) for s in column.cells])
    rows = list(zip(*columns, strict=True))
    return _best_first(printed, grid), replace(printed, columns=[_MODEL, *headings], rows=rows)


def _best_first(table: ResultTable, grid: ScoreGrid) -> ResultTable:
    """The rows in the order of the mean or of the only column, if that has a direction."""
    direction = grid.scale.lower_is_better
    if direction is None or (grid.columns[-1].by and len(grid.columns) > 1):
        return table
    rows = sorted(table.rows, key=lambda row: best_first(row[-1].value, direction))
    return replace(table, rows=rows)


def _remarks(column: GridColumn, grid: ScoreGrid) -> list[str]:
    """What stands beside each score: whatever sets it apart from a plain mean like the others."""
    sizes = {score.n for score in column.cells if score.n}
    has_instances = any(score.n for score in _cells(grid))

    def remark(score: MeanScore) -> str:
        if score.n is None:
            return "stats.json" if has_instances and score.value is not None else ""
        size = f"n = {score.n:,}" if len(sizes) > 1 or score.unscored else ""
        return ", ".join(filter(None, [size, score.remark]))

    return list(map(remark, column.cells))


def _cells(grid: ScoreGrid) -> list[MeanScore]:
    return [score for column in grid.columns for score in column.cells]


def _details(scale: Scale, scores: Sequence[MeanScore]) -> dict[str, Any]:
    method = methods_text(score.method for score in scores)
    return {"interval_method": method or None, "scale": scale.as_json()}


def _stored_table(table: ResultTable, name: str = "") -> Table:
    def plain(cell: Any) -> Cell:
        return Cell(cell.value if isinstance(cell, Score) else cell)

    rows = [list(map(plain, row)) for row in table.rows]
    header = list(map(HeaderCell, table.names))
    return Table(table.title, header, rows, name=name or table.name, description=table.caption)


def _bar_chart(grid: ScoreGrid, title: str, with_intervals: bool) -> Chart:
    """With one column, each model gets a line of its own, the best first."""
    direction = grid.scale.lower_is_better
    marks = [
        Mark(column.title, str(row), score.value, score.interval if with_intervals else None)
        for place, row in enumerate(grid.rows)
        for column in grid.columns
        if (score := column.cells[place]).value is not None
    ]
    if len(grid.columns) > 1:
        return Chart(title, marks, "bars", direction)
    lines = [mark._replace(category=mark.series, series="") for mark in marks]
    lines.sort(key=lambda mark: best_first(mark.value, direction))
    return Chart(title, lines, "bars", direction, axis=grid.columns[0].title)


def side_by_side(tables: dict[str, ResultTable]) -> ResultTable:
    """The tables of several metrics as one, joined on the columns that name their rows."""
    first, *others = tables.values()
    if not others:
        return first
    keys = next(n for n, column in enumerate(first.columns) if column.kind not in ("text", "value"))
    headings = list(first.columns[:keys])
    rows = {repr(row[:keys]): list(row[:keys]) for table in tables.values() for row in table.rows}
    for metric, table in tables.items():
        own = table.columns[keys:]
        headings += (c if c.name == metric else c._replace(name=f"{metric}: {c.name}") for c in own)
        cells = {repr(row[:keys]): row[keys:] for row in table.rows}
        for key, row in rows.items():
            row += cells.get(key, [None] * len(own))
    caption = _shared_caption({metric: table.caption for metric, table in tables.items()})
    # A title can name a leader, who need not be the same for every metric.
    titles = {table.title.replace(metric, ", ".join(tables), 1) for metric, table in tables.items()}
    title = titles.pop() if len(titles) == 1 else " ".join(table.title for table in tables.values())
    return ResultTable(title, headings, list(rows.values()), caption, first.name)


def _shared_caption(captions: dict[str, str]) -> str:
    """One caption if they differ only in the metric's name, and else each under that name."""
    names = " and ".join(captions)
    general = {text.replace(f" {metric}", f" {names}", 1) for metric, text in captions.items()}
    if len(general) == 1:
        return general.pop()
    return " ".join(f"{metric}: {text}" for metric, text in captions.items())
