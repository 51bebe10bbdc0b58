"""Text from users' files, written so that it stays text in a terminal, Markdown or LaTeX."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest

# An underscore inside a word, as in exact_match, is no emphasis.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_LATEX = str.maketrans(
    {each: f"\\{each}" for each in "{}$&#_%"}
    # At the start of a row, these would be read as options of the line break before them.
    | {each: f"{{{each}}}" for each in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {'"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
)
# The accents of western languages, which pdfLaTeX sets without a package.
_WESTERN_LETTER = re.compile("[A-Za-z][\u0300-\u0303\u0308\u030a\u0327]")
_GAP = 2
# A column's title is folded to this width before the table is split.
_FOLDED_TITLE = 16


def printable(text: object) -> str:
    """One line with no control character, and nothing that a CI runner takes for a command."""
    line = str(text)
    if not line.isprintable():
        line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    if line.lstrip().startswith("::"):
        line = line.replace("::", "\\x3a:", 1)
    return line.replace("##[", "#\\x23[")


def markdown_text(text: object) -> str:
    """Text that Markdown shows as it is, and not as a link, a tag, emphasis or a table's edge."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))


def latex_text(text: object) -> str:
    """Text that LaTeX sets as it is. Letters that pdfLaTeX lacks are code points there."""
    parts = []
    for is_known, group in groupby(printable(text), _pdflatex_knows):
        part = "".join(group)
        if is_known:
            parts.append(re.sub("-(?=-)", "-{}", part.translate(_LATEX)))
        else:
            points = " ".join(f"U+{ord(each):04X}" for each in part)
            parts.append(rf"\ifdefined\Umathcode{{}}{part}\else({points})\fi{{}}")
    return "".join(parts)


def _pdflatex_knows(letter: str) -> bool:
    parts = unicodedata.normalize("NFD", letter)
    return letter.isascii() or (letter <= "\xff" and bool(_WESTERN_LETTER.fullmatch(parts)))


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (headers, ["---"] * len(headers), *rows)
    return "\n".join(f"| {' | '.join(map(markdown_text, line))} |" for line in lines)


def text_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], width: int | None, keys: int = 0
) -> str:
    """Aligned columns. With a ``width``, long cells are folded to fit it.

    If the first ``keys`` columns name the rows, a table with too many columns is split into
    several, each of which starts with those.
    """
    from rich.cells import cell_len

    lines = [[printable(cell) for cell in row] for row in (headers, *rows)]
    columns = list(zip_longest(*lines, fillvalue=""))
    widths = [max(map(cell_len, column)) for column in columns]
    if width is None or sum(widths) + _GAP * (len(widths) - 1) <= width:
        padded = (
            (cell + " " * (room - cell_len(cell)) for cell, room in zip(line, widths, strict=False))
            for line in lines
        )
        return "\n".join((" " * _GAP).join(cells).rstrip() for cells in padded)
    if not 0 < keys < len(columns):
        return _folded(columns, [None] * len(columns), width)
    key_room = min(sum(widths[:keys]) + _GAP * keys, width * 3 // 5)
    needed = [
        max(min(cell_len(title), _FOLDED_TITLE), *map(cell_len, cells), 1)
        for title, *cells in columns
    ]
    return "\n\n".join(
        _folded(
            [*columns[:keys], *(columns[place] for place in block)],
            [*[None] * keys, *(min(needed[place], width - key_room) for place in block)],
            width,
        )
        for block in _blocks(needed, keys, width - key_room + _GAP)
    )


def _blocks(widths: Sequence[int], start: int, room: int) -> Iterator[range]:
    used = 0
    for place in range(start, len(widths)):
        if used and used + widths[place] + _GAP > room:
            yield range(start, place)
            start, used = place, 0
        used += widths[place] + _GAP
    yield range(start, len(widths))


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
