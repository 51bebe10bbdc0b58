"""What every answer can do in a notebook."""

import html
import os
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

from compat.model.notes import counted
from compat.scores.plot import Chart, Order, Size, draw
from compat.tables.render import ResultTable
from compat.text import printable

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

_TABLES_SHOWN, _ROWS_SHOWN, _COLUMNS_SHOWN = 3, 60, 20


class Result(ABC):
    """An answer with tables and charts. A dataclass that extends it needs ``repr=False``."""

    notes: list[str]

    @abstractmethod
    def tables(self) -> list[ResultTable]:
        """The tables that the command prints."""

    @abstractmethod
    def charts(self) -> list[Chart]:
        """What ``plot`` draws."""

    def flat_table(self) -> ResultTable:
        """The answer as one table, for CSV and for a frame."""
        return self.tables()[0]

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
        """Draw the answer, and save it if given a ``path`` that ends with .png, .svg or .pdf.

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
