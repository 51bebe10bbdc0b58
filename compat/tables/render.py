"""``ResultTable``: a table of results as text, Markdown, LaTeX, HTML, CSV or a frame."""

import html
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from compat.errors import CompatError, describe
from compat.model.notes import did_you_mean, some_of
from compat.naming.values import number_text, value_labels
from compat.records.metrics import same_mean
from compat.tables.grid import Grid, TextCell, terminal_table
from compat.text import markdown_text, printable, visible

if TYPE_CHECKING:
    import pandas

_NAME_KINDS = "text", "value"
_SCALED_KINDS = "score", "number", "change"
_MOST_DIGITS = 15


class Heading(NamedTuple):
    """A column's name, and how its cells are printed.

    ``text`` stands as it is, and a ``value`` is any JSON. A ``count`` is a whole number. A
    ``score`` or ``number`` has decimals, and a ``change`` also has a sign. A ``p`` has three
    decimals in every style. ``is_bound`` marks a column with one end of each row's interval.
    ``is_share`` is false for numbers that make no sense in percent, such as seconds.
    """

    name: str
    kind: Literal["text", "value", "count", "score", "number", "change", "p"] = "text"
    is_bound: bool = False
    is_share: bool = True


class Score(NamedTuple):
    """A cell that holds more than its number. ``remark`` is printed after it, in parentheses."""

    value: float | None
    interval: tuple[float, float] | None = None
    is_best: bool = False
    remark: str = ""


def _as_score(cell: Score | float | None) -> Score:
    return cell if isinstance(cell, Score) else Score(cell)


def mark_best(cells: Iterable[Score | float | None], lower_is_better: bool | None) -> list[Score]:
    """The cells, with the best one marked, or all that equal it. Higher wins unless told."""
    scores = list(map(_as_score, cells))
    values = [score.value for score in scores if score.value is not None]
    numbers = [value for value in values if not math.isnan(value)]
    if len(numbers) < 2:
        return scores
    best = min(numbers) if lower_is_better else max(numbers)
    return [
        score._replace(is_best=score.value is not None and same_mean(score.value, best))
        for score in scores
    ]


@dataclass(frozen=True)
class Style:
    """How a table is printed: what ``--digits``, ``--percent`` and the others ask for."""

    digits: int | None = None
    percent: bool = False
    transpose: bool = False
    intervals: bool = False

    def __post_init__(self) -> None:
        digits = self.digits
        if digits is not None and (type(digits) is not int or not 0 <= digits <= _MOST_DIGITS):
            raise CompatError(
                f"--digits takes a whole number from 0 to {_MOST_DIGITS}, not {describe(digits)}"
            )

    def number(self, value: float, sign: str = "", is_share: bool = True) -> str:
        """The text of a score. ``sign`` is ``"+"`` for a change.

        >>> Style(percent=True).number(0.125, "+"), Style(digits=1).number(0.375)
        ('+12.5', '0.4')
        """
        digits = self.digits
        if self.percent and is_share:
            value, digits = value * 100, 1 if digits is None else digits
        return number_text(value, sign) if digits is None else f"{value:{sign}.{digits}f}"


@dataclass(frozen=True)
class ResultTable:
    """Rows of values under headings, with None in a blank cell, and a caption to print below.

    ``name`` is what ``--table`` knows it by.

    >>> print(ResultTable("Quiz", [Heading("Model"), Heading("F1", "score")], [["a", 0.5]]).text())
    Quiz
    Model  F1
    a      0.500
    """

    title: str
    columns: Sequence[Heading]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    name: str = ""
    style: Style = Style()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def styled(self, style: Style) -> "ResultTable":
        return replace(self, style=style)

    def text(self, width: int | None = None) -> str:
        """For a terminal of that width, without the columns of scores that are all blank."""
        table = self._without_blank_columns()
        body = "No scores." if self._is_blank() else terminal_table(table._grid(), width)
        above, below = (
            terminal_table(Grid([[TextCell(line)]], 0, [False]), width)
            for line in (self.title, self._caption())
        )
        return "\n".join(filter(None, [above, body, below]))

    def markdown(self) -> str:
        def cell_text(cell: TextCell) -> str:
            text = markdown_text(cell.text)
            return (f"**{text}**" if cell.is_bold else text) + markdown_text(cell.after)

        head, *body = (list(map(cell_text, line)) for line in self._grid().lines)
        lines = (f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *body))
        title = self.title and f"## {markdown_text(self.title)}"
        return "\n\n".join(filter(None, [title, "\n".join(lines), markdown_text(self._caption())]))

    def latex(self) -> str:
        """A ``table`` environment that fits a page, or several. It needs the package booktabs.

        Columns of scores that are all blank are left out. A caption says all that the title does,
        so the title stands in only for a missing one.
        """
        from compat.tables.latex import latex_table

        if self._is_blank():
            return f"% {printable(self.title)}: no scores"
        table = self._without_blank_columns()
        if self.title and not self.caption:
            table = replace(table, caption=f"{self.title}.")
        return latex_table(table._grid(), table._caption())

    def html(self) -> str:
        """A table for a notebook."""

        def escaped(text: str) -> str:
            # Notebooks would set what stands between two dollar signs as a formula.
            return html.escape(visible(text)).replace("$", "<span>$</span>")

        def element(tag: str, cell: TextCell) -> str:
            text = f"<b>{escaped(cell.text)}</b>" if cell.is_bold else escaped(cell.text)
            return f"<{tag}>{text}{escaped(cell.after)}</{tag}>"

        def row(tag: str, line: Sequence[TextCell]) -> str:
            return f"<tr>{''.join(element(tag, cell) for cell in line)}</tr>"

        head, *body = self._without_blank_columns()._grid().lines
        caption = self._caption()
        return (
            f"<table><caption>{escaped(self.title)}</caption><thead>{row('th', head)}</thead>"
            f"<tbody>{''.join(row('td', line) for line in body)}</tbody></table>"
            + (caption and f"<p>{escaped(caption)}</p>")
        )

    def csv(self, notes: set[str] | None = None) -> str:
        """The values, unrounded unless the style has ``digits``."""
        from compat.storage.sheets import write_csv

        table, text = self._plain(), io.StringIO()
        write_csv(table.names, table.rows, text, set() if notes is None else notes, "\n")
        return text.getvalue()

    def to_frame(self) -> "pandas.DataFrame":
        """The values of ``csv``. Raises ``CompatError`` if pandas is not installed."""
        try:
            import pandas
        except ImportError:
            raise CompatError("frames need pandas: pip install pandas") from None
        table = self._plain()
        types: dict[str, Any] = {"text": object, "value": object, "count": "Int64"}
        series = {
            place: pandas.Series(table._cells(place), dtype=types.get(column.kind, float))
            for place, column in enumerate(table.columns)
        }
        return pandas.DataFrame(series).set_axis(table.names, axis="columns")

    def _repr_html_(self) -> str:
        return self.html()

    def _cells(self, place: int) -> list[Any]:
        return [row[place] for row in self.rows]

    def _count_of_name_columns(self) -> int:
        """How many columns at the start say whose numbers a row has. 0 if there are no numbers."""
        kinds = (column.kind for column in self.columns)
        return next((place for place, kind in enumerate(kinds) if kind not in _NAME_KINDS), 0)

    def _is_transposed(self) -> bool:
        """A table without numbers is a list, which is never transposed."""
        has_numbers = any(column.kind not in _NAME_KINDS for column in self.columns)
        return self.style.transpose and has_numbers

    def _with_columns(self, places: Sequence[int]) -> "ResultTable":
        rows = [[row[place] for place in places] for row in self.rows]
        return replace(self, columns=[self.columns[place] for place in places], rows=rows)

    def _without_blank_columns(self) -> "ResultTable":
        def is_blank(place: int) -> bool:
            scores = map(_as_score, self._cells(place))
            return all(score.value is None and not score.remark for score in scores)

        columns = enumerate(self.columns)
        return self._with_columns(
            [place for place, column in columns if column.kind != "score" or not is_blank(place)]
        )

    def _is_blank(self) -> bool:
        """Whether it has columns of scores, and not a number in any column."""
        kept = self._without_blank_columns().columns
        has_numbers = any(column.kind not in _NAME_KINDS for column in kept)
        return not has_numbers and len(kept) < len(self.columns)

    def _is_in_percent(self, column: Heading) -> bool:
        return self.style.percent and column.kind in _SCALED_KINDS and column.is_share

    def _is_all_in_percent(self) -> bool:
        scaled = [column for column in self.columns if column.kind in _SCALED_KINDS]
        return bool(scaled) and all(map(self._is_in_percent, scaled))

    def _has_intervals(self, place: int) -> bool:
        cells = self._cells(place) if self.style.intervals else ()
        return any(isinstance(cell, Score) and cell.interval for cell in cells)

    def _caption(self) -> str:
        unit = "Scores are in percent." if self._is_all_in_percent() else ""
        return " ".join(filter(None, [self.caption, unit]))

    def _grid(self) -> Grid:
        """The text of every cell, with the header as the first line."""
        places: Sequence[int] = range(len(self.columns))
        if any(map(self._has_intervals, places)):
            places = [place for place in places if not self.columns[place].is_bound]
        columns = [[self._title(self.columns[place]), *self._texts(place)] for place in places]
        keys = self._count_of_name_columns()
        if not self._is_transposed():
            is_numeric = [self.columns[place].kind not in _NAME_KINDS for place in places]
            return Grid(list(zip(*columns, strict=True)), keys, is_numeric)
        names = zip(*columns[:keys], strict=True)
        header = [TextCell(", ".join(cell.text for cell in parts)) for parts in names]
        header = header or [TextCell("Name"), *[TextCell("Value")] * len(self.rows)]
        return Grid([header, *columns[keys:]], 1, [False, *[True] * len(self.rows)])

    def _title(self, column: Heading) -> TextCell:
        needs_unit = self._is_in_percent(column) and not self._is_all_in_percent()
        return TextCell(f"{column.name} (%)" if needs_unit else column.name)

    def _texts(self, place: int) -> list[TextCell]:
        column, cells = self.columns[place], self._cells(place)
        if column.kind == "value":
            return list(map(TextCell, value_labels(cells)))
        if column.kind == "text":
            return [TextCell("-" if cell is None else str(cell)) for cell in cells]
        return [self._score_text(column, _as_score(cell)) for cell in cells]

    def _score_text(self, column: Heading, score: Score) -> TextCell:
        after = ""
        if self.style.intervals and score.interval:
            low, high = (self._number_text(column, end) for end in score.interval)
            after += f" [{low}, {high}]"
        if score.remark:
            after += f" ({score.remark})"
        return TextCell(self._number_text(column, score.value), score.is_best, after)

    def _number_text(self, column: Heading, value: float | None) -> str:
        if value is None or column.kind == "p":
            return number_text(value)
        if column.kind == "count":
            return f"{value:,}"
        return self.style.number(value, "+" if column.kind == "change" else "", column.is_share)

    def _plain(self) -> "ResultTable":
        """The table with a bare value in each cell, and its style applied to those values."""
        has_bounds = any(column.is_bound for column in self.columns)
        headings: list[Heading] = []
        columns: list[list[Any]] = []
        for place, column in enumerate(self.columns):
            headings.append(column)
            if column.kind in _NAME_KINDS:
                columns.append(self._cells(place))
                continue
            scores = list(map(_as_score, self._cells(place)))
            columns.append([self._number(column, score.value) for score in scores])
            if self._has_intervals(place) and not has_bounds:
                for end, word in enumerate(("low", "high")):
                    headings.append(column._replace(name=f"{column.name} 95% {word}"))
                    ends = (score.interval[end] if score.interval else None for score in scores)
                    columns.append([self._number(column, value) for value in ends])
        keys = self._count_of_name_columns()
        if not self._is_transposed():
            return ResultTable(self.title, headings, list(zip(*columns, strict=True)))
        corner, *names = (cell.text for cell in self._grid().lines[0])
        has_text = any(heading.kind in _NAME_KINDS for heading in headings[keys:])
        transposed = [Heading(name, "value" if has_text else "number") for name in names]
        rows = [[heading.name, *cells] for heading, cells in zip(headings, columns, strict=True)]
        return ResultTable(self.title, [Heading(corner), *transposed], rows[keys:])

    def _number(self, column: Heading, value: float | None) -> float | None:
        if value is None or column.kind not in _SCALED_KINDS:
            return value
        if self._is_in_percent(column):
            value = float(f"{value * 100:.15g}")  # 7.0, and not 7.000000000000001.
        return value if self.style.digits is None else round(value, self.style.digits)


def pick_table(tables: Sequence[ResultTable], name: str) -> list[ResultTable]:
    """The tables with this name, or else with this title. Raises ``CompatError`` if none has."""

    def has_title(table: ResultTable) -> bool:
        # A leaderboard's title starts with the name of its group.
        titles = table.name, table.title, table.title.partition(": ")[2]
        return name.casefold() in (title.casefold() for title in titles if title)

    found = [table for table in tables if table.name == name] or list(filter(has_title, tables))
    if not found:
        known = [table.name or table.title for table in tables]
        choices = some_of(known, 20) + did_you_mean(name, known)
        raise CompatError(f"there is no table {name!r}. The tables are {choices}")
    return found
