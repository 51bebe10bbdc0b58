"""HELM's leaderboards as printed tables and charts, and beside those that HELM itself stored."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jiter

from compat.errors import CompatError
from compat.model.notes import Notes, counted
from compat.model.summaries import Cell, HeaderCell, Table
from compat.runs.run import RunFolder
from compat.scores.known_metrics import best_first, metric_facts
from compat.scores.leaderboard_cells import MEAN_SCORE, MEAN_WIN_RATE
from compat.scores.plot import Chart, Mark
from compat.scores.schema_files import schema_in
from compat.storage.decoding import open_text
from compat.storage.entries import Entry
from compat.storage.locations import canonical, list_folder, look_up
from compat.storage.urls import as_location, is_url, join, parent_of
from compat.tables.render import Heading, ResultTable, Style, mark_best

Leaderboards = Mapping[str, Sequence[Table]]
# A column's scores, by the label of each row.
_Scores = list[tuple[Any, float]]

_MEANINGS = {
    MEAN_WIN_RATE: "the share of the other models that a model beats, averaged over its scores",
    MEAN_SCORE: "the mean of a model's other scores",
}


def leaderboard_tables(groups: Leaderboards) -> list[ResultTable]:
    """Each table as it is printed: the best row first, and the best scores marked."""
    return [_printed(name, table) for name, tables in groups.items() for table in tables]


def flat_table(groups: Leaderboards, style: Style) -> ResultTable:
    """All the tables in one, with a row for each cell, since their columns differ."""
    if style.percent or style.transpose:
        raise CompatError(
            "as CSV or a frame, leaderboards are one list of all their cells, which can be neither "
            "turned nor put in percent. Choose one table with --group and --table"
        )
    names = "group", "table", "title", "model", "column"
    rows = [
        (group, table.name, table.title, model.value, header.value, cell.value)
        for group, tables in groups.items()
        for table in tables
        for model, *cells in table.rows
        for header, cell in zip(table.header[1:], cells, strict=True)
    ]
    columns = [*map(Heading, names), Heading("value", "number", is_share=False)]
    return ResultTable("", columns, rows, style=style)


def leaderboard_charts(groups: Leaderboards) -> list[Chart]:
    """For each group, the first column with scores of its first table."""
    charts = []
    for name, (table, *_) in groups.items():
        for place, header in enumerate(table.header[1:], 1):
            scores = ((row[0].value, row[place].value) for row in _best_first(table, place))
            marks = [Mark(str(model), "", score) for model, score in scores if score is not None]
            if marks:
                title = f"{name}: {_full_title(header)}"
                charts.append(Chart(title, marks, "bars", _direction(table, place)))
                break
    return charts


def _direction(table: Table, place: int) -> bool | None:
    # A mean score has no direction of its own, and shares that of the columns that it averages.
    is_mean = table.header[place].value == MEAN_SCORE
    return table.header[-1 if is_mean else place].lower_is_better


def _best_first(table: Table, place: int = 1) -> list[list[Cell]]:
    """The rows by one column of scores, if that column has a direction."""
    direction = _direction(table, place) if place < len(table.header) else None
    if direction is None:
        return table.rows
    return sorted(table.rows, key=lambda row: best_first(row[place].value, direction))


def _printed(group: str, table: Table) -> ResultTable:
    rows, headers = _best_first(table), table.header[1:]
    values = [[row[place].value for row in rows] for place in range(1, len(table.header))]
    is_share = [
        metric_facts(header.unknown_fields.get("stat", "")).is_share(column)
        for header, column in zip(headers, values, strict=True)
    ]
    of_stats = [share for header, share in zip(headers, is_share, strict=True) if header.metadata]
    headings = [Heading("Model")]
    columns: list[Sequence[Any]] = [[row[0].value for row in rows]]
    for place, title in enumerate(_titles(headers)):
        in_percent = all(of_stats) if title == MEAN_SCORE else is_share[place]
        headings.append(Heading(title, "score", is_share=in_percent))
        direction = _direction(table, place + 1)
        columns.append(values[place] if direction is None else mark_best(values[place], direction))
    cells = list(zip(*columns, strict=True))
    return ResultTable(
        f"{group}: {table.title}", headings, cells, _caption(table), table.name or ""
    )


def _part(header: HeaderCell, key: str) -> str:
    """A column's ``run_group``, ``metric`` or ``perturbation``. A column of means has none."""
    return str((header.metadata or {}).get(key, ""))


def _group(header: HeaderCell) -> str:
    return _part(header, "run_group")


def _metric(header: HeaderCell) -> str:
    """The metric with its perturbation. Some schemas start its name with that of the group."""
    metric = _part(header, "metric")
    metric = re.sub(rf"(?i)^{re.escape(_group(header))}[ :-]+(?=\w)", "", metric)
    perturbation = _part(header, "perturbation")
    return f"{metric} ({perturbation})" if perturbation else metric


def _names_group(header: HeaderCell) -> bool:
    """Whether the column is a group's in a table of several groups."""
    return str(header.value).startswith(f"{_group(header)} - {_part(header, 'metric')}")


def _full_title(header: HeaderCell) -> str:
    """The group and the metric, each once."""
    if not _names_group(header):
        return str(header.value).removeprefix(f"{_group(header)} - ")
    group, metric = _group(header), _metric(header)
    has_group = re.search(rf"(?i)(?<!\w){re.escape(group)}(?!\w)", metric)
    return metric if has_group else f"{group} - {metric}"


def _titles(headers: Sequence[HeaderCell]) -> list[str]:
    """Where each group has one column, its name is enough, and the caption has the metrics."""
    groups = [_group(header) for header in headers if header.metadata]
    if len(set(groups)) == len(groups) > 1:
        return [_group(header) if header.metadata else str(header.value) for header in headers]
    return list(map(_full_title, headers))


def _caption(table: Table) -> str:
    """The metrics, the instances and the meaning of the means, in sentences."""
    groups_by_metric: dict[str, dict[str, None]] = {}
    for header in table.header:
        if header.metadata:
            groups_by_metric.setdefault(_metric(header), {})[_group(header)] = None
    metrics_by_groups: dict[str, list[str]] = {}
    for metric, groups in groups_by_metric.items():
        metrics_by_groups.setdefault(_listed(list(groups)), []).append(metric)
    # The title of a table of one group also has its scenario's arguments.
    if groups_by_metric and not any(map(_names_group, table.header)):
        metrics_by_groups = {table.title: list(groups_by_metric)}
    subjects = [f"{_listed(metrics)} on {groups}" for groups, metrics in metrics_by_groups.items()]
    sentences = ["; ".join(subjects) or table.title]

    scored = [cell for row in table.rows for cell in row if cell.run_spec_names]
    counts = [cell.unknown_fields.get("instances", 0) for cell in scored if cell.value is not None]
    if counts and all(counts):
        fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
        sentences.append(f"Each score covers {fewest}{counted(max(counts), 'instance')}")
    means = (str(header.value) for header in table.header if not header.metadata)
    sentences += (f"{name} is {_MEANINGS[name]}" for name in means if name in _MEANINGS)
    caption = " ".join(f"{sentence}." for sentence in sentences)
    # A word starts with a capital, and a name such as exact_match stays as it is.
    return re.sub(r"^[a-z]+(?=[ ,])", lambda word: word[0].capitalize(), caption)


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def note_stored_differences(
    roots: object,
    runs: Sequence[RunFolder],
    groups: Leaderboards,
    notes: Notes,
    schema_is_named: bool,
) -> None:
    """Name the columns whose numbers are not those in ``groups/NAME.json``.

    That is looked for if ``roots`` is one local path, to a release or to just one suite.
    A schema that is named in place of the suite's own asks for other tables than those.
    """
    for file in _stored_files(roots, runs, schema_is_named):
        name = file.name.removesuffix(".gz").removesuffix(".json")
        if file.kind != "file" or name not in groups:
            continue
        try:
            differing = list(_differing_columns(groups[name], _read(file.location)))
        except (CompatError, AttributeError, LookupError, OverflowError, TypeError, ValueError):
            notes.add("stored tables that cannot be read are not compared", file.location)
            continue
        cause = (
            "earlier HELM versions did not count a tie as half a win"
            if {title for _, title in differing} == {MEAN_WIN_RATE}
            else "the runs, the schema or HELM's rules have changed since they were written"
        )
        for table, title in differing:
            sentence = f"numbers differ from the tables stored in the suite; perhaps {cause}"
            notes.add(sentence, f"{title} in {table} of groups/{file.name}")


def _read(location: str) -> Any:
    """``read_json`` would take longer than making the tables does."""
    with open_text(location) as text:
        return jiter.from_json("".join(iter(partial(text.read, 1 << 20), "")).encode())


def _stored_files(roots: object, runs: Sequence[RunFolder], schema_is_named: bool) -> list[Entry]:
    (root, *others) = roots if isinstance(roots, (list, tuple)) else [roots]
    if others or not isinstance(root, (str, os.PathLike)) or is_url(as_location(root)):
        return []
    places, suites = [as_location(root)], {parent_of(run.path) for run in runs}
    if len(suites) == 1 and canonical(runs[0].path) != canonical(places[0]):
        places += suites
    if schema_is_named and any(map(schema_in, places)):
        return []
    folders = (look_up(join(place, "groups")) for place in places)
    return next((list_folder(f.location) for f in folders if f and f.kind == "folder"), [])


def _differing_columns(tables: Sequence[Table], stored: Any) -> Iterator[tuple[str | None, str]]:
    waiting: dict[str | None, list[Any]] = {}
    for old in stored:
        waiting.setdefault(old.get("name"), []).append(old)
    for table in tables:
        if not waiting.get(table.name):
            continue
        old = waiting[table.name].pop(0)
        titles = [_title(cell["value"]) for cell in old["header"]]
        for place, header in enumerate(table.header[1:], 1):
            if (title := _title(str(header.value))) in titles:
                old_place = titles.index(title)
                # Two metrics can have one title. The next is then the next column.
                titles[old_place] = ""
                ours = [(row[0].value, row[place].value) for row in table.rows]
                theirs = [(row[0].get("value"), row[old_place].get("value")) for row in old["rows"]]
                if not _agree(_numbers(ours), _numbers(theirs)):
                    yield table.name, title


def _title(text: str) -> str:
    """Earlier HELM versions put an arrow for the direction into the title."""
    return " ".join(text.replace("\u2191", "").replace("\u2193", "").split())


def _numbers(cells: list[tuple[Any, Any]]) -> _Scores:
    return [(label, x) for label, x in cells if isinstance(x, (int, float)) and math.isfinite(x)]


def _agree(ours: _Scores, theirs: _Scores) -> bool:
    """HELM labels most rows with a display name. Then the scores are compared in sorted order."""
    by_label = {label for label, _ in ours} == {label for label, _ in theirs}
    a, b = (sorted(side, key=lambda cell: cell if by_label else cell[1]) for side in (ours, theirs))
    return len(a) == len(b) and all(
        math.isclose(x, y, abs_tol=1e-9) for (_, x), (_, y) in zip(a, b, strict=True)
    )
