"""What a summary and a comparison share: their methods, and the layout of their tables."""

import html
import os
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from compat.model.notes import counted
from compat.scores.plot import Chart, Order, Size, draw
from compat.tables.render import Heading, ResultTable
from compat.text import printable
from compat.values import exact_text

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

NO_INTERVAL = None, None
_TABLES_SHOWN, _ROWS_SHOWN, _COLUMNS_SHOWN = 3, 60, 20


class Result(ABC):
    """A result with tables and charts. A dataclass that extends it needs ``repr=False``."""

    notes: list[str]

    @abstractmethod
    def tables(self) -> list[ResultTable]:
        """The tables that the command prints."""

    @abstractmethod
    def charts(self) -> list[Chart]:
        """What ``plot`` draws."""

    @abstractmethod
    def flat_table(self) -> ResultTable:
        """The result as one table, for CSV and for a frame."""

    @abstractmethod
    def as_json(self) -> dict[str, Any]:
        """What ``--format json`` prints."""

    def to_frame(self) -> "pandas.DataFrame":
        """The table of ``--format csv`` as a frame. Raises ``CompatError`` without pandas."""
        return self.flat_table().to_frame()

    def to_markdown(self) -> str:
        """What ``--format markdown`` prints."""
        return "\n\n".join(table.markdown() for table in self.tables())

    def to_latex(self) -> str:
        """What ``--format latex`` prints."""
        return "\n\n".join(table.latex() for table in self.tables())

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        title: str | None = None,
        size: Size = None,
        order: Order | None = None,
    ) -> "Figure":
        """Draw the result, and save it if given a ``path`` that ends with .png, .svg or .pdf.

        ``size`` is the width and height in inches. ``order`` is ``"best"``, ``"name"`` or
        ``"table"``. Raises ``CompatError`` without matplotlib, or with no number to draw.
        """
        return draw(self.charts(), path, title=title, size=size, order=order)

    def __repr__(self) -> str:
        tables = self.tables()
        first = f" {printable(tables[0].title)}:" if tables else ""
        rows = counted(sum(len(table.rows) for table in tables), "row")
        sizes = f"{rows} in {counted(len(tables), 'table')}, {counted(len(self.notes), 'note')}"
        return f"<{type(self).__name__}{first} {sizes}>"

    def _repr_html_(self) -> str:
        tables = self.tables()
        parts = [_start_of(table).html() for table in tables[:_TABLES_SHOWN]]
        if len(tables) > _TABLES_SHOWN:
            parts.append(f"<p>and {len(tables) - _TABLES_SHOWN:,} more; see to_frame().</p>")
        notes = "".join(f"<li>{html.escape(printable(note))}</li>" for note in self.notes)
        return "".join(parts) + (f"<ul>{notes}</ul>" if notes else "")


def _start_of(table: ResultTable) -> ResultTable:
    if len(table.rows) <= _ROWS_SHOWN and len(table.columns) <= _COLUMNS_SHOWN:
        return table
    whole = f"{counted(len(table.rows), 'row')} and {counted(len(table.columns), 'column')}"
    return replace(
        table,
        columns=table.columns[:_COLUMNS_SHOWN],
        rows=[row[:_COLUMNS_SHOWN] for row in table.rows[:_ROWS_SHOWN]],
        caption=f"The start of {whole}; see to_frame(). {table.caption}",
    )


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


def side_by_side(tables: dict[str, ResultTable]) -> ResultTable:
    """The tables of several metrics as one, joined on the columns that name their rows."""
    first, *others = tables.values()
    if not others:
        return first
    keys = [column.kind in ("text", "value") for column in first.columns].index(False)
    headings = list(first.columns[:keys])
    rows = {
        exact_text(row[:keys]): list(row[:keys]) for table in tables.values() for row in table.rows
    }
    for metric, table in tables.items():
        own = table.columns[keys:]
        for column in own:
            name = metric if column.name == metric else f"{metric}: {column.name}"
            headings.append(column._replace(name=name))
        cells = {exact_text(row[:keys]): row[keys:] for row in table.rows}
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
