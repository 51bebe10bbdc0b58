"""The answer of ``compat.summarize``, and the tables and charts that show it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from compat.codec import collector_paused
from compat.convert.fast import unstructure
from compat.model.leaderboards import Cell, HeaderCell, Table
from compat.model.notes import counted
from compat.scores.gaps import instances_caption
from compat.scores.plot import Chart, Mark
from compat.scores.ranks import ModelPair, Rank, Ranking
from compat.scores.result import Result
from compat.scores.scales import Scale, best_first
from compat.scores.slices import Slice, grouped, slice_labels
from compat.tables.render import Heading, ResultTable

_MODEL = Heading("Model")
_INTERVAL = Heading("95% low", "number"), Heading("95% high", "number")
_NO_INTERVAL = None, None


@dataclass(frozen=True, repr=False)
class Summary(Result):
    """The tables of each group, and ``notes`` on what was left out or pooled.

    With a ``metric`` there is one group, named after it. ``slices``, ``ranks`` and ``pairs`` hold
    the rows of its tables as objects, if they were asked for. ``requests`` counts each model's
    requests that got no proper answer. In a notebook it shows as a table, and has
    ``to_frame()`` and ``plot()``.
    """

    groups: dict[str, list[Table]]
    notes: list[str]
    slices: list[Slice] = field(default_factory=list)
    ranks: list[Rank] = field(default_factory=list)
    pairs: list[ModelPair] = field(default_factory=list)
    requests: dict[str, dict[str, int]] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat summarize --format json`` prints."""
        with collector_paused():
            groups = {name: list(map(_table_json, each)) for name, each in self.groups.items()}
        requests = {"requests": self.requests} if self.requests else {}
        return {"groups": groups, **self._details(), **requests, "notes": self.notes}

    def _details(self) -> dict[str, Any]:
        return {"slices": list(map(asdict, self.slices))} if self.slices else {}

    def tables(self) -> list[ResultTable]:
        """Each leaderboard, with its best row first."""
        return [
            _scores_table(f"{name}: {table.title}", table, _best_first(table))
            for name, tables in self.groups.items()
            for table in tables
        ]

    def flat_table(self) -> ResultTable:
        """Leaderboards have many tables with different columns, so each cell gets a row."""
        names = "group", "table", "title", "model", "column"
        rows = [
            (group, table.name, table.title, model.value, header.value, cell.value)
            for group, tables in self.groups.items()
            for table in tables
            for model, *cells in table.rows
            for header, cell in zip(table.header[1:], cells, strict=True)
        ]
        return ResultTable("", [*map(Heading, names), Heading("value", "number")], rows)

    def charts(self) -> list[Chart]:
        """For each group, the first column with scores of its first table."""
        charts = []
        for name, (table, *_) in self.groups.items():
            for place, header in enumerate(table.header[1:], 1):
                scores = ((row[0].value, row[place].value) for row in _best_first(table, place))
                if marks := [Mark(str(m), "", score) for m, score in scores if score is not None]:
                    title = f"{name}: {header.value}"
                    charts.append(Chart(title, marks, "bars", _direction(table, place)))
                    break
        return charts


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


def _direction(table: Table, place: int) -> bool | None:
    # A mean score has no direction of its own, and shares that of the columns that it averages.
    is_mean = table.header[place].value == "Mean score"
    return table.header[-1 if is_mean else place].lower_is_better


def _best_first(table: Table, place: int = 1) -> list[list[Cell]]:
    """By one column of scores, if that column has a direction."""
    direction = _direction(table, place) if place < len(table.header) else None
    if direction is None:
        return table.rows
    return sorted(table.rows, key=lambda row: best_first(row[place].value, direction))


def _scores_table(title: str, table: Table, rows: list[list[Cell]]) -> ResultTable:
    columns = [_MODEL, *(Heading(str(cell.value), "score") for cell in table.header[1:])]
    values = [[cell.value for cell in row] for row in rows]
    return ResultTable(title, columns, values, table.description or "")


@dataclass(frozen=True, repr=False)
class MetricSummary(Summary):
    """A summary of one metric, whose tables and chart are made with it."""

    _tables: Sequence[ResultTable] = ()
    _charts: Sequence[Chart] = ()
    _json: dict[str, Any] = field(default_factory=dict)

    def _details(self) -> dict[str, Any]:
        return super()._details() | self._json

    def tables(self) -> list[ResultTable]:
        return list(self._tables)

    def flat_table(self) -> ResultTable:
        return self._tables[-1]

    def charts(self) -> list[Chart]:
        return list(self._charts)


def task_summary(metric: str, table: Table) -> Summary:
    shown = _scores_table(table.title, table, table.rows)
    marks = [
        Mark(task, model, score)
        for model, *scores in shown.rows
        for task, score in zip(shown.names[1:], scores, strict=True)
        if score is not None
    ]
    chart = _chart(table.title, marks, _direction(table, 1))
    return MetricSummary({metric: [table]}, [], _tables=[shown], _charts=[chart])


def _chart(title: str, marks: list[Mark], lower_is_better: bool | None) -> Chart:
    """With one task or slice, each model gets a line of its own, the best first."""
    if len({mark.category for mark in marks}) != 1:
        return Chart(title, marks, "bars", lower_is_better)
    lines = [mark._replace(category=mark.series, series="") for mark in marks]
    lines.sort(key=lambda mark: best_first(mark.value, lower_is_better))
    return Chart(title, lines, "bars", lower_is_better, axis=marks[0].category)


def slice_summary(metric: str, slices: list[Slice], scale: Scale, wide: bool) -> Summary:
    by = list(slices[0].by)
    columns = [_MODEL, *(Heading(name, "value") for name in by), Heading(metric, "score")]
    long = ResultTable(
        f"{metric} by {', '.join(by)}",
        [*columns, Heading("Instances", "count"), *_INTERVAL],
        [(s.model, *s.by.values(), s.mean, s.count, *(s.interval or _NO_INTERVAL)) for s in slices],
        scale.describe(),
    )
    labels = slice_labels(slices)
    marks = [Mark(n, s.model, s.mean, s.interval) for n, s in zip(labels, slices, strict=True)]
    table = _wide_table(long.title, slices, labels) if wide else long
    return MetricSummary(
        {metric: [_as_helm_table(metric, table)]},
        [],
        slices,
        _tables=[table],
        _charts=[_chart(f"{long.title}, with 95% intervals", marks, scale.lower_is_better)],
        _json=scale.as_json(),
    )


def _wide_table(title: str, slices: list[Slice], labels: list[str]) -> ResultTable:
    """A row for each model, and a column for each slice."""
    columns = grouped(
        (tuple(each.by.values()), (label, each)) for label, each in zip(labels, slices, strict=True)
    )
    means = [{each.model: each.mean for _, each in column} for _, column in columns]
    models = dict.fromkeys(each.model for each in slices)
    return ResultTable(
        title,
        [_MODEL, *(Heading(column[0][0], "score") for _, column in columns)],
        [(model, *(column.get(model) for column in means)) for model in models],
        instances_caption([each.count for each in slices]),
    )


def rank_summary(metric: str, ranking: Ranking, with_pairs: bool) -> Summary:
    scale, tasks = ranking.scale, len(ranking.instances)
    basis = f"{counted(sum(ranking.instances.values()), 'instance')} of {counted(tasks, 'task')}"
    rank_columns = Heading("Best rank", "count"), Heading("Worst rank", "count")
    tables = [
        ResultTable(
            f"{metric}: ranks on {basis}",
            [_MODEL, Heading(metric, "score"), *_INTERVAL, *rank_columns],
            [(r.model, r.score, *(r.interval or _NO_INTERVAL), *r.rank) for r in ranking.ranks],
            f"{scale.describe(tasks=tasks)} Ranks: paired tests at 5%, with Holm's correction.",
        )
    ]
    details = {"ranks": list(map(asdict, ranking.ranks)), "instances": ranking.instances}
    if with_pairs:
        tables.append(_pairs_table(metric, ranking))
        details["pairs"] = list(map(asdict, ranking.pairs))
    marks = [
        Mark(f"{each.model} ({_rank_text(*each.rank)})", "", each.score, each.interval)
        for each in ranking.ranks
    ]
    title = f"{metric}, with ranks and 95% intervals"
    return MetricSummary(
        {metric: list(map(_as_helm_table, (metric, "pairs"), tables))},
        [],
        ranks=ranking.ranks,
        pairs=ranking.pairs if with_pairs else [],
        _tables=tables,
        _charts=[Chart(title, marks, "points", scale.lower_is_better)],
        _json=details | scale.as_json(tasks=tasks),
    )


def _rank_text(best: int, worst: int) -> str:
    return f"rank {best}" if best == worst else f"rank {best} to {worst}"


def _pairs_table(metric: str, ranking: Ranking) -> ResultTable:
    changes = (Heading(name, "change") for name in ("Difference", "95% low", "95% high"))
    return ResultTable(
        f"{metric}: each model minus those below it",
        [_MODEL, Heading("Other"), *changes, Heading("p", "number"), Heading("Ahead")],
        [
            (
                *(each.model, each.other, each.difference, *(each.interval or _NO_INTERVAL)),
                *(each.p_value, "yes" if each.ahead else "no"),
            )
            for each in ranking.pairs
        ],
        f"{ranking.scale.describe(paired=True)} Only p allows for the number of pairs.",
    )


def _as_helm_table(name: str, table: ResultTable) -> Table:
    rows = [list(map(Cell, row)) for row in table.rows]
    header = list(map(HeaderCell, table.names))
    return Table(table.title, header, rows, name=name, description=table.caption)
