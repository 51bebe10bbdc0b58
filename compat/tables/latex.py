"""A table in LaTeX that fits the page of an ``article``, and needs only the package booktabs.

Without graphicx a table cannot be scaled, so its width is estimated here. A wide table gets smaller
type, then folded names, then its intervals below the scores, and at last is continued in further
tables.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from compat.tables.grid import Grid, TextCell, split_to_fit
from compat.text import visible

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
_MATH = {chr(code): name for code, name in enumerate(_GREEK.split(), 0x3B1) if name != "omicron"}
_MATH |= {"≤": "le", "≥": "ge", "≠": "ne", "≈": "approx", "∞": "infty", "Δ": "Delta"}
_ESCAPES = (
    {sign: f"\\{sign}" for sign in "{}$&#_%"}
    # At the start of a row, these would be read as options of the line break before them.
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {'"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
    | {"\xa0": "~", "\u202f": r"\,", "\u2009": r"\,", "\u2212": "$-$"}
    | {sign: f"$\\{name}$" for sign, name in _MATH.items()}
    # These are not in LaTeX's default font encoding.
    | {sign: rf"{{\fontencoding{{T1}}\selectfont {sign}}}" for sign in "ĄąĘęĮįŲųÐðÞþĐđŊŋ«»‹›‚„"}  # noqa: RUF001
)
# What pdfLaTeX sets with no package: most Latin letters, and common punctuation.
_KNOWN = re.compile(
    "[ -~\xa1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014c-\u0165\u0168-\u017e"
    "\u01cd-\u01d4\u0218-\u021b\u2010-\u2015\u2018\u2019\u201c\u201d†‡•…‰€№™←↑→↓]"
)

# The widths of Computer Modern's characters in em, rounded up. Any other counts as 1.1.
_WIDTHS = {
    character: width
    for width, characters in {
        0.28: "il.,:;!'[]|",
        0.34: "fj -\xa0",
        0.40: "Irst()",
        0.45: "cez",
        0.50: "ago0123456789/$*{}\\^~`_",
        0.56: 'bdhknpquvxyJS?"',
        0.73: "wBCEFLPTZ",
        0.79: "ADGHKNOQRUVXY+=<>&@",
        0.84: "m#%",
    }.items()
    for character in characters
}
_BOLD_FACTOR = 1.16
# The text of an article, and the part of its height that is left beside a caption, in points.
_PAGE_WIDTH, _PAGE_HEIGHT = 343, 450
# The least width to which names are folded, in em.
_NARROWEST_NAME = 9.0
# The longest unbroken word of a caption, in em. TeX lets a longer one run into the margin, since it
# cannot stretch the line before it by more than this.
_LONGEST_IN_CAPTION = 12.0
# LaTeX fails if too many tables wait for a page.
_MOST_WAITING = 20
# The pieces into which a title may be folded.
_WHOLE, _WORD, _PART_OF_WORD = ".+", "[^ ]+", "[^ /_:=-]{1,20}[/_:=-]?"


class _Size(NamedTuple):
    """A size of type, with its em, the height of a line and the gap between columns, in points."""

    command: str
    em: float
    line: float
    gap: float

    def room(self, columns: int) -> float:
        """The em that are left for so many columns."""
        return (_PAGE_WIDTH - self.gap * (columns - 1)) / self.em


_NORMAL = _Size("", 10, 12, 12)
_SMALL = _Size(r"\small", 9.25, 11, 8)
_FOOTNOTE = _Size(r"\footnotesize", 8.5, 9.5, 6)
_SCRIPT = _Size(r"\scriptsize", 8, 8, 4)
_SIZES = _NORMAL, _SMALL, _FOOTNOTE, _SCRIPT


def _latex_text(text: object) -> str:
    """Text that LaTeX sets as it is. Only pdfLaTeX shows code points, for letters that it lacks."""
    parts = []
    for is_known, characters in groupby(unicodedata.normalize("NFC", visible(text)), _is_known):
        if is_known:
            escaped = "".join(_ESCAPES.get(character, character) for character in characters)
            parts.append(re.sub("-(?=-)", "-{}", escaped))
        else:
            part = "".join(characters)
            points = rf"\allowbreak{_code_points(part)}\allowbreak"
            parts.append(rf"\ifdefined\Umathcode{{}}{part}\else{points}\fi{{}}")
    return "".join(parts)


def _is_known(character: str) -> bool:
    return character in _ESCAPES or bool(_KNOWN.fullmatch(character))


def _code_points(text: str) -> str:
    return f"({' '.join(f'U+{ord(character):04X}' for character in text)})"


def _width(text: str) -> float:
    """How wide pdfLaTeX sets the text, in em."""
    return sum(map(_character_width, visible(text)))


@cache
def _character_width(character: str) -> float:
    if not _is_known(character):
        return _width(_code_points(character))
    return _WIDTHS.get(unicodedata.normalize("NFD", character)[0], 1.1)


def _cell_width(cell: TextCell) -> float:
    return _width(cell.text) * (_BOLD_FACTOR if cell.is_bold else 1) + _width(cell.after)


def _stacked_width(cell: TextCell) -> float:
    """The width with the interval or remark on a line of its own."""
    return max(_cell_width(cell._replace(after="")), _width(cell.after))


def latex_table(grid: Grid, caption: str) -> str:
    """One ``table`` environment, or several if the grid is too wide or too long for a page."""
    size, parts = _fitted(grid)
    tables: list[str] = []
    for widths in parts:
        heights = [_height(line, widths) * size.line for line in grid.lines]
        for rows in split_to_fit(heights, 1, _PAGE_HEIGHT - heights[0]):
            lines = [grid.lines[0], *(grid.lines[row] for row in rows)]
            text = (
                f"{caption.partition('. ')[0].removesuffix('.')} (continued)."
                if tables
                else caption
            )
            tables.append(_environment(grid._replace(lines=lines), widths, size, text))
            if len(tables) % _MOST_WAITING == 0:
                tables[-1] += "\n\\clearpage"
    return "\n\n".join(tables)


def _widths(grid: Grid, title_piece: str, cell_width: Callable[[TextCell], float]) -> list[float]:
    """The width of each column, if its title is folded into pieces that match the pattern."""
    widths = []
    for title, *cells in zip(*grid.lines, strict=True):
        pieces = map(_width, re.findall(title_piece, title.text))
        widths.append(max([1, *pieces, *map(cell_width, cells)]))
    return widths


def _fitted(grid: Grid) -> tuple[_Size, list[dict[int, float]]]:
    """The size of type, and for each table the width of each of its columns, by place."""
    count = len(grid.is_numeric)
    for size, title_piece in [(_NORMAL, _WHOLE), *((size, _WORD) for size in _SIZES)]:
        needed = _widths(grid, title_piece, _cell_width)
        if sum(needed) <= size.room(count):
            return size, [dict(enumerate(needed))]
    for cell_width in (_cell_width, _stacked_width):
        needed = _widths(grid, _PART_OF_WORD, cell_width)
        least = sum(
            width if is_numeric else min(width, _NARROWEST_NAME)
            for width, is_numeric in zip(needed, grid.is_numeric, strict=True)
        )
        if least <= _SCRIPT.room(count) or not grid.keys:
            return _SCRIPT, [_narrowed(dict(enumerate(needed)), grid, _SCRIPT)]
    size, keys = _SCRIPT, range(grid.keys)
    room = size.room(grid.keys) - min(sum(needed[: grid.keys]), size.room(grid.keys) / 2)
    ranges = split_to_fit([width + size.gap / size.em for width in needed], grid.keys, room)
    return size, [
        _narrowed({place: needed[place] for place in (*keys, *part)}, grid, size) for part in ranges
    ]


def _narrowed(widths: dict[int, float], grid: Grid, size: _Size) -> dict[int, float]:
    """Narrow the widest columns of text until the table fits, or all columns if that fails."""
    room = size.room(len(widths))
    texts = [place for place in widths if not grid.is_numeric[place]]
    numbers = sum(width for place, width in widths.items() if place not in texts)
    if numbers + sum(min(widths[place], _NARROWEST_NAME) for place in texts) > room:
        texts, numbers = list(widths), 0
    left, narrowed = room - numbers, dict(widths)
    for done, place in enumerate(sorted(texts, key=widths.__getitem__)):
        narrowed[place] = min(widths[place], left / (len(texts) - done))
        left -= narrowed[place]
    return narrowed


def _height(line: Sequence[TextCell], widths: dict[int, float]) -> int:
    """The lines of type that a row may take. Folding leaves part of each line empty."""
    shares = (_cell_width(line[place]) / max(width, 1) for place, width in widths.items())
    return max(1 if share <= 1 else math.ceil(1.5 * share) for share in shares)


def _environment(grid: Grid, widths: dict[int, float], size: _Size, caption: str) -> str:
    def row(line: Sequence[TextCell], anchor: str) -> str:
        cells = (
            _cell(line[place], width, grid.is_numeric[place], anchor)
            for place, width in widths.items()
        )
        return " & ".join(cells) + r" \\"

    head, *body = grid.lines
    alignment = "".join("r" if grid.is_numeric[place] else "l" for place in widths)
    lines = [r"\begin{table}[htbp]", r"\centering"]
    lines.append(rf"\caption[]{{{_foldable(caption, _LONGEST_IN_CAPTION)}}}\smallskip")
    if size.command:
        lines.append(rf"{size.command}\setlength{{\tabcolsep}}{{{size.gap / 2:g}pt}}")
    lines += rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", row(head, "b")
    lines += r"\midrule", *(row(line, "t") for line in body), r"\bottomrule"
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}"])


def _cell(cell: TextCell, width: float, is_numeric: bool, anchor: str) -> str:
    text = _foldable(cell.text, width)
    text, after = rf"\textbf{{{text}}}" if cell.is_bold else text, _foldable(cell.after, width)
    if _cell_width(cell) <= width:
        return text + after
    text += rf"\par{after}" if after else ""
    ragged = r"\raggedleft" if is_numeric else r"\raggedright"
    return rf"\parbox[{anchor}]{{{width + 0.005:.2f}em}}{{{ragged}\strut {text}\strut}}"


def _foldable(text: str, width: float) -> str:
    """The text, with places to break the line in each word that is wider than ``width``."""
    return r"\allowbreak{}".join(map(_latex_text, _pieces(text, width)))


def _pieces(text: str, width: float) -> Iterator[str]:
    start = 0
    # A line can already break at a space, after a single hyphen, and between code points.
    known = "".join(character if _is_known(character) else " " for character in text)
    for word in re.finditer("(?:--+|[^ -])+-?", known):
        if _width(word[0]) <= width:
            continue
        for part in re.finditer("[^/_:=.,]+.?|.", word[0]):
            places = range(part.start(), part.end()) if _width(part[0]) > width else [part.start()]
            for place in places:
                if (end := word.start() + place) > start:
                    yield text[start:end]
                    start = end
    yield text[start:]
