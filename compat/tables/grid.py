"""The cells of a table as text, and how they are fitted to the width of a terminal."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compat.text import printable

_GAP = 2
# A column's title is folded to this width before the table is split.
_FOLDED_TITLE = 16


class TextCell(NamedTuple):
    """What a cell shows. ``after`` follows the text, and is never bold."""

    text: str
    is_bold: bool = False
    after: str = ""


class Grid(NamedTuple):
    """The header and the rows of a table. Its first ``keys`` columns name the rows."""

    lines: Sequence[Sequence[TextCell]]
    keys: int
    is_numeric: Sequence[bool]


def split_to_fit(sizes: Sequence[float], start: int, room: float) -> Iterator[range]:
    """Divide the places from ``start`` on into ranges whose sizes add up to at most ``room``."""
    used = 0.0
    for place in range(start, len(sizes)):
        if used and used + sizes[place] > room:
            yield range(start, place)
            start, used = place, 0
        used += sizes[place]
    yield range(start, len(sizes))


def terminal_table(grid: Grid, width: int | None) -> str:
    """Aligned columns. With a ``width``, long cells are folded to fit it.

    A table with too many columns is split into several, each of which starts with the keys.
    """
    from rich.cells import cell_len

    lines = [[printable(cell.text + cell.after) for cell in line] for line in grid.lines]
    columns, keys = list(zip(*lines, strict=True)), grid.keys
    widths = [max(map(cell_len, column)) for column in columns]
    if width is None or sum(widths) + _GAP * (len(widths) - 1) <= width:
        padded = (
            (cell + " " * (room - cell_len(cell)) for cell, room in zip(line, widths, strict=True))
            for line in lines
        )
        return "\n".join((" " * _GAP).join(cells).rstrip() for cells in padded)
    if not keys:
        return _folded(columns, [None] * len(columns), width)
    room = width - min(sum(widths[:keys]) + _GAP * keys, width * 3 // 5)
    needed = [
        max(min(cell_len(title), _FOLDED_TITLE), *map(cell_len, cells), 1)
        for title, *cells in columns
    ]
    return "\n\n".join(
        _folded(
            [*columns[:keys], *(columns[place] for place in block)],
            [*[None] * keys, *(min(needed[place], room) for place in block)],
            width,
        )
        for block in split_to_fit([size + _GAP for size in needed], keys, room + _GAP)
    )


def _folded(columns: Sequence[Sequence[str]], widths: Sequence[int | None], width: int) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, padding=(0, _GAP, 0, 0))
    for column, room in zip(columns, widths, strict=True):
        table.add_column(Text(column[0]), overflow="fold", width=room)
    for row in list(zip(*columns, strict=True))[1:]:
        table.add_row(*map(Text, row))
    text = io.StringIO()
    Console(file=text, width=width, height=1, color_system=None, force_jupyter=False).print(table)
    # Folding can put what a CI runner takes for a command at the start of a line.
    return "\n".join(printable(line.rstrip()) for line in text.getvalue().splitlines())
