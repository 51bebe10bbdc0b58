"""HELM's leaderboards as printed tables and charts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from compat.errors import CompatError
from compat.scores.captions import count_range, listed
from compat.scores.leaderboard_cells import MEAN_SCORE, MEAN_WIN_RATE, Board, BoardColumn
from compat.scores.metrics import best_first, metric_facts
from compat.scores.plot import Chart, Mark
from compat.tables.render import Heading, ResultTable, Style, mark_best

_MEANINGS = {
    MEAN_WIN_RATE: "the share of the other models that a model beats, averaged over its scores",
    MEAN_SCORE: "the mean of a model's other scores",
}


def printed_board(board: Board) -> ResultTable:
    """The table with the best row first, and the best scores marked."""
    groups = [column.source.group_title for column in board.columns if column.source]
    # Where each group has one column, its name is enough, and the caption has the metrics.
    has_one_each = len(set(groups)) == len(groups) > 1
    headings, columns = [Heading("Model")], list[Sequence[Any]]()
    for column in board.columns:
        source, direction = column.source, column.lower_is_better
        title = source.group_title if source and has_one_each else column_title(board, column)
        is_share = all(map(_is_share, board.columns if title == MEAN_SCORE else [column]))
        headings.append(Heading(title, "score", is_share=is_share))
        columns.append(column.values if direction is None else mark_best(column.values, direction))
    rows = list(zip(map(str, board.rows), *columns, strict=True))
    if board.columns:
        rows = [rows[place] for place in _row_order(board.columns[0])]
    return ResultTable(f"{board.group}: {board.title}", headings, rows, _caption(board), board.name)


def all_cells(boards: Sequence[Board], style: Style) -> ResultTable:
    """All the tables in one, with a row for each cell, since their columns differ."""
    if style.percent or style.transpose:
        raise CompatError(
            "as CSV or a frame, leaderboards are one list of all their cells, which can be neither "
            "turned nor put in percent. Choose one table with --group and --table"
        )
    names = "group", "table", "title", "model", "column"
    rows = [
        (board.group, board.name, board.title, row, column.header.value, column.cells[place].value)
        for board in boards
        for place, row in enumerate(map(str, board.rows))
        for column in board.columns
    ]
    columns = [*map(Heading, names), Heading("value", "number", is_share=False)]
    return ResultTable("", columns, rows, style=style)


def board_charts(boards: Sequence[Board]) -> list[Chart]:
    """For each group, the first column with scores of its first table."""
    charts, first_boards = [], dict[str, Board]()
    for board in boards:
        first_boards.setdefault(board.group, board)
    for board in first_boards.values():
        for column in board.columns:
            scores = (
                (board.rows[place], column.cells[place].value) for place in _row_order(column)
            )
            if marks := [Mark(str(row), "", score) for row, score in scores if score is not None]:
                title = f"{board.group}: {column_title(board, column)}"
                charts.append(Chart(title, marks, "bars", column.lower_is_better))
                break
    return charts


def _row_order(column: BoardColumn) -> Sequence[int]:
    """The places of the rows, the best first if the column has a direction."""
    values, direction = column.values, column.lower_is_better
    places = range(len(values))
    if direction is None:
        return places
    return sorted(places, key=lambda place: best_first(values[place], direction))


def _is_share(column: BoardColumn) -> bool:
    """Whether ``--percent`` applies: the range, or else every score, is within -1 to 1."""
    known = column.source and metric_facts(column.source.matcher.name).range
    return not any(value is not None and abs(value) > 1 for value in known or column.values)


def column_title(board: Board, column: BoardColumn) -> str:
    """The group and the metric, each once."""
    if column.source is None:
        return str(column.header.value)
    group, metric = column.source.group_title, column.source.metric_title
    if not board.spans_groups:
        return column.source.helm_title.removeprefix(f"{group} - ")
    has_group = re.search(rf"(?i)(?<!\w){re.escape(group)}(?!\w)", metric)
    return metric if has_group else f"{group} - {metric}"


def _caption(board: Board) -> str:
    """The metrics, the instances and the meaning of the means, in sentences."""
    groups_by_metric: dict[str, dict[str, None]] = defaultdict(dict)
    for source in filter(None, (column.source for column in board.columns)):
        # The title of a table of one group also has its scenario's arguments.
        group = source.group_title if board.spans_groups else board.title
        groups_by_metric[source.metric_title][group] = None
    metrics_by_groups = defaultdict(list)
    for metric, groups in groups_by_metric.items():
        metrics_by_groups[listed(list(groups))].append(metric)
    subjects = [f"{listed(metrics)} on {groups}" for groups, metrics in metrics_by_groups.items()]
    sentences = ["; ".join(subjects) or board.title]

    cells = (cell for column in board.columns if column.source for cell in column.cells)
    counts = [cell.unknown_fields["instances"] for cell in cells if cell.value is not None]
    if counts and all(counts):
        sentences.append(f"Each score covers {count_range(counts)}")
    means = (str(column.header.value) for column in board.columns if not column.source)
    sentences += (f"{name} is {_MEANINGS[name]}" for name in means)
    caption = " ".join(f"{sentence}." for sentence in sentences)
    # A word starts with a capital, and a name such as exact_match stays as it is.
    return re.sub(r"^[a-z]+(?=[ ,])", lambda word: word[0].capitalize(), caption)
