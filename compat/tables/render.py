"""The one kind of table that every answer is printed from."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.labels.values import number_text, value_labels
from compat.text import latex_text, markdown_table, markdown_text, printable, text_table

if TYPE_CHECKING:
    import pandas

_NAMES = "text", "value"


class Heading(NamedTuple):
    """A column's name, and how its cells are printed.

    ``text`` stands as it is, and a ``value`` is any JSON. A ``count`` is a whole number. A
    ``score`` or ``number`` has three decimals, and a ``change`` also has a sign.
    """

    name: str
    kind: Literal["text", "value", "count", "score", "number", "change"] = "text"


@dataclass(frozen=True)
class ResultTable:
    """Rows of plain values under headings, with None in a blank cell, and a line to print below.

    >>> print(ResultTable("Quiz", [Heading("Model"), Heading("F1", "score")], [["a", 0.5]]).text())
    Quiz
    Model  F1
    a      0.500
    """

    title: str
    columns: Sequence[Heading]
    rows: Sequence[Sequence[Any]]
    caption: str = ""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def text(self, width: int | None = None) -> str:
        """For a terminal of that width, without the columns of scores that are all blank."""
        table = self._without_blank_columns()
        kinds = [column.kind for column in table.columns]
        keys = next((place for place, kind in enumerate(kinds) if kind not in _NAMES), 0)
        is_blank = not keys and len(table.columns) < len(self.columns)
        body = "No scores." if is_blank else text_table(table.names, table._cells(), width, keys)
        above, below = (text_table([line], [], width) for line in (self.title, self.caption))
        return "\n".join(filter(None, [above, body, below]))

    def markdown(self) -> str:
        title = self.title and f"## {markdown_text(self.title)}"
        parts = title, markdown_table(self.names, self._cells()), markdown_text(self.caption)
        return "\n\n".join(filter(None, parts))

    def latex(self) -> str:
        """A ``table`` environment, which needs the package booktabs."""
        alignment = "".join("l" if column.kind in _NAMES else "r" for column in self.columns)
        head, *body = (
            " & ".join(map(latex_text, row)) + r" \\" for row in (self.names, *self._cells())
        )
        caption = latex_text(". ".join(filter(None, [self.title, self.caption])))
        lines = [r"\begin{table}[htbp]", r"\centering", rf"\caption[]{{{caption}}}"]
        lines += rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}"])

    def html(self) -> str:
        """A table for a notebook."""

        def element(tag: str, text: str) -> str:
            # Notebooks would set what stands between two dollar signs as a formula.
            return f"<{tag}>{html.escape(printable(text)).replace('$', '<span>$</span>')}</{tag}>"

        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(element(tag, cell) for cell in cells)}</tr>"

        table = self._without_blank_columns()
        body = "".join(line("td", row) for row in table._cells())
        return (
            f"<table>{element('caption', self.title)}<thead>{line('th', table.names)}</thead>"
            f"<tbody>{body}</tbody></table>{element('p', self.caption) if self.caption else ''}"
        )

    def to_frame(self) -> "pandas.DataFrame":
        """The values as they are. Raises ``CompatError`` if pandas is not installed."""
        try:
            import pandas
        except ImportError:
            raise CompatError("frames need pandas: pip install pandas") from None
        types: dict[str, Any] = {"text": object, "value": object, "count": "Int64"}
        series = {
            place: pandas.Series([row[place] for row in self.rows], dtype=types.get(kind, float))
            for place, (_, kind) in enumerate(self.columns)
        }
        return pandas.DataFrame(series).set_axis(self.names, axis="columns")

    def _without_blank_columns(self) -> "ResultTable":
        kept = [
            place
            for place, column in enumerate(self.columns)
            if column.kind != "score" or any(row[place] is not None for row in self.rows)
        ]
        rows = [[row[place] for place in kept] for row in self.rows]
        return replace(self, columns=[self.columns[place] for place in kept], rows=rows)

    def _cells(self) -> list[tuple[str, ...]]:
        columns = (
            _texts(column.kind, [row[place] for row in self.rows])
            for place, column in enumerate(self.columns)
        )
        return list(zip(*columns, strict=True))


def _texts(kind: str, values: list[Any]) -> list[str]:
    if kind == "value":
        return value_labels(values)
    if kind in ("text", "count"):
        return ["-" if v is None else f"{v:,}" if kind == "count" else str(v) for v in values]
    return [number_text(value, "+" if kind == "change" else "") for value in values]
