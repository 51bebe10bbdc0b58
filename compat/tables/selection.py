"""The columns that a caller asked for."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from compat.errors import CompatError, describe
from compat.model.notes import did_you_mean
from compat.paths import flatten

Row = dict[str, Any]

# These are columns themselves, so they do not stand for the columns nested under them.
_ALSO_A_COLUMN = {"finish_reason", "input", "perturbation"}


class Selection:
    """Names of columns. ``*`` stands for any text, and ``data`` or ``data.*`` for all of ``data``.

    ``roots`` are the first words of the columns that the table can have.
    """

    def __init__(self, names: Iterable[str] | str | None, roots: Sequence[str]) -> None:
        self.names = None if names is None else _checked(names)
        self._patterns = [_Pattern(name) for name in self.names or ()]
        self._places: dict[str, int | None] = {}
        self.roots = set(roots)
        if self.names is not None:
            self.roots = {root for name in self.names for root in _roots_of(name, roots)}

    def place(self, column: str) -> int | None:
        """The index of the first name that selects the column, or None if none does."""
        if column not in self._places:
            found = (i for i, pattern in enumerate(self._patterns) if pattern.fits(column))
            self._places[column] = next(found, None)
        return self._places[column]

    def wants(self, column: str) -> bool:
        return self.names is None or self.place(column) is not None

    def of(self, row: Row) -> Row:
        if self.names is None:
            return row
        places = self._places
        if not row.keys() <= places.keys():
            places = {column: self.place(column) for column in row}
        return {column: value for column, value in row.items() if places[column] is not None}

    def final_columns(self, found: Iterable[str]) -> tuple[list[str], list[str]]:
        """The table's columns as they were asked for, and a warning for each name with none.

        Such a name is still a column, an empty one, unless it is a pattern.
        """
        columns = list(found)
        named = zip(self.names or (), self._patterns, strict=True)
        missing = [name for name, pattern in named if not any(map(pattern.fits, columns))]
        columns += [name for name in missing if "*" not in name]
        columns.sort(key=lambda column: self.place(column) or 0)
        return columns, [f"no row has the column {name}" for name in missing]


def split_names(text: str) -> list[str]:
    """The names in a list such as ``run, data["a,b"]``, where a quoted comma ends none."""
    return [name.strip() for name in re.findall(r'(?:"(?:\\.|[^"\\])*"|[^,])+', text)]


def root_of(name: str) -> str:
    """The first word of a column's name."""
    return re.split(r"[.\[]", name, maxsplit=1)[0]


def unknown_column(name: str, roots: Sequence[str], others: Iterable[str] = ()) -> str:
    hint = did_you_mean(root_of(name).partition("*")[0], [*roots, *others])
    return (
        f"this table has no column {describe(name)}{hint + ' Its' if hint else '; its'} "
        f"columns start with {', '.join(roots)}"
    )


def _checked(names: Any) -> list[str]:
    if isinstance(names, str):
        return [names]
    listed = list(names) if isinstance(names, Iterable) else []
    if not listed or not all(isinstance(name, str) for name in listed):
        raise CompatError(
            'columns must be a list of one or more names, such as ["instance_id", "data.*"]'
        )
    return list(dict.fromkeys(listed))


class _Pattern:
    """Not a regular expression, which would try every way to share a name among its stars."""

    def __init__(self, name: str) -> None:
        endings = ["", ".*", "[*"]
        if name.endswith(".*"):
            name, endings = name.removesuffix(".*"), endings[1:]
        elif name in _ALSO_A_COLUMN:
            endings = endings[:1]
        spellings = [name]
        root, _, key = name.partition(".")
        if root == "stats" and key:
            # People write stats.exact_match@5, whose column is stats["exact_match@5"].
            spellings += flatten({root: {key: None}})
        self._pieces = [(each + ending).split("*") for each in spellings for ending in endings]

    def fits(self, column: str) -> bool:
        return any(_has_in_order(column, pieces) for pieces in self._pieces)


def _has_in_order(text: str, pieces: list[str]) -> bool:
    """Whether the text is these pieces, with anything between them."""
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    place, end = len(first), len(text) - len(last)
    if place > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        place = text.find(piece, place, end)
        if place < 0:
            return False
        place += len(piece)
    return True


def _roots_of(name: str, roots: Sequence[str]) -> list[str]:
    start, star, _ = root_of(name).partition("*")
    found = [root for root in roots if (root.startswith(start) if star else root == start)]
    if not found:
        raise CompatError(unknown_column(name, roots))
    return found
