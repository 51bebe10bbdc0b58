"""The result of ``compat.summarize``, made from leaderboards, grids or rankings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from compat.codec import collector_paused
from compat.convert.fast import unstructure
from compat.model.notes import counted
from compat.model.summaries import Cell, HeaderCell, Table
from compat.scores.captions import methods_text
from compat.scores.intervals import Scale
from compat.scores.leaderboard_cells import Board
from compat.scores.leaderboard_views import all_cells, board_charts, printed_board
from compat.scores.metrics import best_first
from compat.scores.plot import Chart, Mark
from compat.scores.ranks import ModelPair, Rank, Ranking
from compat.scores.result import NO_INTERVAL, Result, bound_headings, side_by_side, with_short_tasks
from compat.scores.slices import GridColumn, ScoreGrid, Slice, without_only_task
from compat.scores.table import MeanScore, ScoreTable
from compat.tables.render import Heading, ResultTable, Score, Style, pick_table

_MODEL = Heading("Model")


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
    # HELM's leaderboards. They can be many, so their printed tables are made only when needed.
    _boards: Sequence[Board] = field(default=(), compare=False)
    _tables: Sequence[ResultTable] = ()
    _flat_table: ResultTable | None = None
    _charts: Sequence[Chart] = ()
    _details: dict[str, Any] = field(default_factory=dict)
    _style: Style = field(default_factory=Style)

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat summarize --format json`` prints."""
        with collector_paused():
            groups = {name: list(map(_table_json, own)) for name, own in self.groups.items()}
        report = {"groups": groups} | self._details
        for key, rows in ("slices", self.slices), ("ranks", self.ranks), ("pairs", self.pairs):
            if rows:
                report[key] = list(map(asdict, rows))
        if self.requests:
            report["requests"] = self.requests
        return report | {"notes": self.notes}

    def tables(self) -> list[ResultTable]:
        tables = [*self._tables, *map(printed_board, self._boards)]
        return [table.styled(self._style) for table in tables]

    def flat_table(self) -> ResultTable:
        if self._flat_table is None:
            return all_cells(self._boards, self._style)
        return self._flat_table.styled(self._style)

    def charts(self) -> list[Chart]:
        return [*self._charts, *board_charts(self._boards)]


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


def summary_of_boards(boards: list[Board], table: str | None) -> Summary:
    """``table`` keeps those with that name or title. Several groups can each have one."""
    flat_table = None
    if table is not None:
        printed = list(map(printed_board, boards))
        picked = pick_table(printed, table)
        boards = [board for board, shown in zip(boards, printed, strict=True) if shown in picked]
        flat_table = picked[0] if len(picked) == 1 else None
    groups: dict[str, list[Table]] = {}
    for board in boards:
        groups.setdefault(board.group, []).append(board.as_table())
    return Summary(groups, [], _boards=boards, _flat_table=flat_table)


class View(NamedTuple):
    """One metric's part of a summary.

    Each table is there in three forms: ``stored`` for JSON, ``printed``, and ``flat`` for CSV.
    """

    metric: str
    stored: list[Table]
    printed: list[ResultTable]
    flat: list[ResultTable]
    chart: Chart
    details: dict[str, Any]
    slices: Sequence[Slice] = ()
    ranks: Sequence[Rank] = ()
    pairs: Sequence[ModelPair] = ()


def summary_of_views(views: list[View], is_one_table: bool, table: str | None) -> Summary:
    """With ``is_one_table`` the metrics stand side by side. Their pairs stay in separate tables."""
    # Each view has a table of scores, and may have one of pairs. These are the ones to show.
    places = list(range(len(views[0].printed)))
    if table is not None and any(view.metric == table for view in views):
        views = [view for view in views if view.metric == table]
    elif table is not None:
        picked = pick_table([shown for view in views for shown in view.printed], table)
        views = [view for view in views if any(shown in picked for shown in view.printed)]
        places = [place for place in places if views[0].printed[place] in picked]
    printed: list[ResultTable] = []
    for place in places:
        tables = {view.metric: view.printed[place] for view in views}
        printed += [side_by_side(tables)] if is_one_table and place == 0 else tables.values()
    details = views[0].details
    if len(views) > 1:
        details = details | {"metrics": {view.metric: view.details for view in views}}
    return Summary(
        groups={view.metric: [view.stored[place] for place in places] for view in views},
        notes=[],
        slices=[row for view in views for row in view.slices],
        ranks=[row for view in views for row in view.ranks],
        pairs=[row for view in views for row in view.pairs],
        _tables=printed,
        _flat_table=side_by_side({view.metric: view.flat[places[-1]] for view in views}),
        _charts=[view.chart for view in views],
        _details=details,
    )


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
            metadata={"metric": grid.metric}
            | {name: value or "" for name, value in column.by.items()},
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
    return View(
        grid.metric, [stored], [printed], [flat], chart, _method_json(grid.scale, grid.cells)
    )


def _stored_cell(score: MeanScore, run_names: Sequence[str]) -> Cell:
    keys: dict[str, Any] = {"reason": score.reason} if score.reason else {}
    if score.n is not None:
        keys |= {"instances": score.n, "unscored": score.unscored, "failed": score.failed}
        keys["interval"] = score.interval and list(score.interval)
    names = [run_names[run] for run in score.runs] or None
    return Cell(score.value, run_spec_names=names, unknown_fields=keys)


def _score_fields(score: MeanScore) -> dict[str, Any]:
    """The fields that a ``Slice`` and a ``Rank`` share."""
    gaps = {"unscored": score.unscored, "failed": score.failed, "reason": score.reason}
    return {"count": score.n, "interval": score.interval, **gaps}


def slice_view(
    grid: ScoreGrid, task_names: dict[str, str], wide: bool, with_intervals: bool
) -> View:
    """A row for each model and slice, or with ``wide`` a column for each slice."""
    metric, by = grid.metric, list(grid.columns[0].by)
    title = f"{metric} by {', '.join(by)}"
    slices = [
        Slice(model, column.by, mean, metric=metric, **_score_fields(score))
        for model, column, score, mean in grid.scores()
    ]
    if wide:
        printed, flat = _wide_tables(grid, title, with_intervals)
    else:
        names = [_MODEL, *(Heading(name, "value") for name in by)]
        keys = [[found.model, *found.by.values()] for found in slices]
        scores = [score for _, _, score, _ in grid.scores()]
        flat = _long_table(title, names, keys, scores, metric, grid.scale, grid.caption)
        printed = with_short_tasks(flat, task_names)
    chart = _bar_chart(grid, f"{title}, with 95% intervals", with_intervals=True)
    details = _method_json(grid.scale, grid.cells)
    return View(metric, [_stored_table(flat)], [printed], [flat], chart, details, slices)


def rank_view(ranking: Ranking, with_pairs: bool) -> View:
    metric, scale, scores = ranking.metric, ranking.scale, ranking.scores
    ranks = [
        Rank(str(row), score.value, rank=score.rank, metric=metric, **_score_fields(score))
        for row, score in zip(ranking.rows, scores, strict=True)
        if score.value is not None and score.rank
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
    stored = list(map(_stored_table, tables))
    marks = [
        Mark(f"{rank.model} ({_rank_text(*rank.rank)})", "", rank.score, rank.interval)
        for rank in ranks
    ]
    chart = Chart(f"{metric}, with ranks and 95% intervals", marks, "points", scale.lower_is_better)
    details = {"instances": ranking.instances} | _method_json(scale, scores)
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
    counts: dict[str, list[int | None]] = (
        {"Instances": [score.n for score in scores]} if has_counts else {}
    )
    gaps = {
        "Unscored": [score.unscored for score in scores],
        "Failed": [score.failed for score in scores],
    }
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
    headings = [
        Heading(column.title, "score", is_share=grid.scale.is_share) for column in grid.columns
    ]
    remarks = [_remarks(column, grid) for column in grid.columns]
    columns: list[Sequence[Any]] = [list(map(str, grid.rows))]
    for column, own in zip(grid.columns, remarks, strict=True):
        cells = zip(column.cells, own, strict=True)
        columns.append(
            [Score(score.value, score.interval, score.is_best, text) for score, text in cells]
        )
    caption = grid.caption if with_intervals else grid.basis
    rows = list(zip(*columns, strict=True))
    printed = ResultTable(title, [_MODEL, *headings], rows, caption, grid.metric)
    for column, own in zip(grid.columns, remarks, strict=True):
        for name in ("n", "unscored", "failed") if any(own) else ():
            headings.append(Heading(f"{column.title} {name}", "count"))
            columns.append(
                [None if score.n is None else getattr(score, name) for score in column.cells]
            )
    rows = list(zip(*columns, strict=True))
    return _with_best_first(printed, grid), replace(printed, columns=[_MODEL, *headings], rows=rows)


def _with_best_first(table: ResultTable, grid: ScoreGrid) -> ResultTable:
    """The rows in the order of the mean or of the only column, if that has a direction."""
    direction = grid.scale.lower_is_better
    if direction is None or (grid.columns[-1].by and len(grid.columns) > 1):
        return table
    rows = sorted(table.rows, key=lambda row: best_first(row[-1].value, direction))
    return replace(table, rows=rows)


def _remarks(column: GridColumn, grid: ScoreGrid) -> list[str]:
    """The text beside each score that differs from the others in its size, gaps or source."""
    sizes = {score.n for score in column.cells if score.n}
    has_instances = any(score.n for score in grid.cells)

    def remark(score: MeanScore) -> str:
        if score.n is None:
            return "stats.json" if has_instances and score.value is not None else ""
        size = f"n = {score.n:,}" if len(sizes) > 1 or score.unscored else ""
        return ", ".join(filter(None, [size, score.remark]))

    return list(map(remark, column.cells))


def _method_json(scale: Scale, scores: Sequence[MeanScore]) -> dict[str, Any]:
    method = methods_text(score.method for score in scores)
    return {"interval_method": method or None, "scale": scale.as_json()}


def _stored_table(table: ResultTable) -> Table:
    """The table in HELM's format, for ``Summary.groups``."""

    def plain(cell: Any) -> Cell:
        return Cell(cell.value if isinstance(cell, Score) else cell)

    rows = [list(map(plain, row)) for row in table.rows]
    header = list(map(HeaderCell, table.names))
    return Table(table.title, header, rows, name=table.name, description=table.caption)


def _bar_chart(grid: ScoreGrid, title: str, with_intervals: bool) -> Chart:
    """With one column, each model gets a line of its own, the best first."""
    direction = grid.scale.lower_is_better
    marks = [
        Mark(column.title, model, value, score.interval if with_intervals else None)
        for model, column, score, value in grid.scores()
    ]
    if len(grid.columns) > 1:
        return Chart(title, marks, "bars", direction)
    lines = [mark._replace(category=mark.series, series="") for mark in marks]
    lines.sort(key=lambda mark: best_first(mark.value, direction))
    return Chart(title, lines, "bars", direction, axis=grid.columns[0].title)
