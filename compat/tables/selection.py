"""The columns that a user names: to keep in a table, or to slice, filter and score by."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from compat.convert.fast import unstructure
from compat.errors import CompatError, describe
from compat.model import AdapterSpec, RunSpec
from compat.paths import Keys, flatten, grouped_path, json_path, parse_path, walk
from compat.runs.run import RunFolder
from compat.tables.columns import RUN_ROOTS, Row, root_of, run_columns, stored_spec
from compat.values import exact_text

# The values of each column that has any. A list gives one for each of its items.
Values = dict[str, tuple[Any, ...]]

SETTING_ROOTS = (*RUN_ROOTS, "spec")
_ADAPTER_SETTINGS = [field.name for field in fields(AdapterSpec)]
_SPEC_SETTINGS = [field.name for field in fields(RunSpec)]
# Each of these names selects only its own column, and not those nested under it.
_ALSO_A_COLUMN = {"completion", "finish_reason", "input", "perturbation"}


class UnknownColumnError(CompatError):
    """No table or run has the column ``name``. The message offers the nearest of ``known``."""

    def __init__(self, name: str, known: Iterable[str] = ()) -> None:
        self.name, self.known = name, list(known)
        super().__init__(f"there is no column {describe(name)}{nearest_column(name, self.known)}")


def nearest_column(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown column. It also looks at the last word of each.

    >>> nearest_column("level", ["model", "data.level"])
    '; did you mean data.level?'
    """
    columns = [column for column in known if column != name]
    # The user's own columns come first.
    columns.sort(key=lambda column: root_of(column) not in ("data", "extra_data", "labels"))
    if inner := [column for column in columns if column.startswith((f"{name}.", f"{name}["))]:
        return f"; did you mean {inner[0]}?"
    by_last_word = {_last_word(column): column for column in reversed(columns)}
    if _last_word(name) in by_last_word:
        return f"; did you mean {by_last_word[_last_word(name)]}?"
    candidates = by_last_word if name == root_of(name) else {column: column for column in columns}
    close = get_close_matches(name, list(candidates), n=1, cutoff=0.7)
    advice = "; the header of `helm-compat export` shows the columns that there are"
    return f"; did you mean {candidates[close[0]]}?" if close else advice


def _last_word(column: str) -> str:
    return column.removesuffix("[]").rpartition(".")[2]


class ColumnSelection:
    """Names of columns. ``*`` stands for any text, and ``data`` or ``data.*`` for all of ``data``.

    ``names`` is None for every column. ``roots`` are the first words of the columns that the table
    can have, and ``also`` are the columns of metrics, which are expected whatever ``names`` is.
    """

    def __init__(
        self, names: Iterable[str] | str | None, roots: Sequence[str], also: Sequence[str] = ()
    ) -> None:
        self.names = None if names is None else _checked(names)
        expected = dict.fromkeys([*(self.names or ()), *also])
        self._patterns = {name: _pattern(name) for name in expected}
        self._places: dict[str, int | None] = {}
        # The first words of the columns that `names` select, and of all that are selected.
        self.named_roots = set(roots)
        if self.names is not None:
            self.named_roots = {root for name in self.names for root in _roots_of(name, roots)}
        self.roots = self.named_roots | set(map(root_of, also)).intersection(roots)

    def _place(self, column: str) -> int | None:
        """The index of the first name that selects the column, or None if none does."""
        if column not in self._places:
            numbered = enumerate(self._patterns.values())
            found = (place for place, pattern in numbered if pattern.match(column))
            self._places[column] = next(found, None)
        return self._places[column]

    def wants(self, column: str) -> bool:
        return self.names is None or self._place(column) is not None

    def of(self, row: Row) -> Row:
        if self.names is None:
            return row
        places = self._places
        if not row.keys() <= places.keys():
            places = {column: self._place(column) for column in row}
        return {column: value for column, value in row.items() if places[column] is not None}

    def final_columns(self, found: Iterable[str]) -> tuple[list[str], list[str]]:
        """The table's columns as they were asked for, and the names that select none.

        Such a name is still a column, an empty one, unless it is a pattern.
        """
        columns = list(found)
        named = self._patterns.items()
        missing = [name for name, pattern in named if not any(map(pattern.match, columns))]
        columns += [name for name in missing if "*" not in name]
        if self.names is not None:
            columns.sort(key=lambda column: self._place(column) or 0)
        return columns, missing


def _checked(names: Any) -> list[str]:
    if isinstance(names, str):
        return [names]
    listed = list(names) if isinstance(names, Iterable) else []
    if not listed or not all(isinstance(name, str) for name in listed):
        raise CompatError(
            'columns must be a list of one or more names, such as ["instance_id", "data.*"]'
        )
    return list(dict.fromkeys(listed))


def _pattern(name: str) -> re.Pattern[str]:
    """What matches the columns that a name selects."""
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
    # Only `*` is special. Unlike a plain `.*`, fnmatch's form of it does not backtrack.
    globs = (re.sub(r"[?\[]", r"[\g<0>]", start + end) for start in spellings for end in endings)
    return re.compile("|".join(map(fnmatch.translate, globs)))


def _roots_of(name: str, roots: Sequence[str]) -> list[str]:
    start, star, _ = root_of(name).partition("*")
    found = [root for root in roots if (root.startswith(start) if star else root == start)]
    if not found:
        raise UnknownColumnError(name, roots)
    return found


class Columns:
    """Columns that a user names: those of a table with these ``roots``, and the run's settings.

    A setting may be written ``temperature``, ``adapter_spec.temperature`` or
    ``spec.adapter_spec.temperature``, and has one value even if that is a list. Any other list,
    such as ``data.tags`` or ``data.authors[].name``, gives each of its items. ``data.*`` gives
    every key of ``data`` under its own name. Raises ``CompatError`` for an unknown name.

    >>> Columns(["data.tags"], ["data"]).of_row({"data.tags[0]": "easy", "data.tags[1]": "new"})
    {'data.tags': ('easy', 'new')}
    """

    def __init__(self, names: Iterable[str], roots: Sequence[str]) -> None:
        self._full_names = {name: _full_name(name, roots) for name in names}
        self.names = list(self._full_names)
        self._owners: dict[str, list[str]] = {}
        self.roots = {root_of(full) for full in self._full_names.values()}

    def under(self, roots: Iterable[str]) -> list[str]:
        """The names that start with one of these words."""
        wanted = set(roots)
        return [name for name, full in self._full_names.items() if root_of(full) in wanted]

    def of_run(self, run: RunFolder) -> Values:
        if self.roots.isdisjoint(SETTING_ROOTS):
            return {}
        settings = _settings(run)
        whole = {name: settings.get(full) for name, full in self._full_names.items()}
        found = self.of_row(run_columns(run))
        return found | {name: (value,) for name, value in whole.items() if value is not None}

    def of_row(self, row: Row) -> Values:
        found: dict[str, list[Any]] = {}
        for column, value in row.items():
            owners = self._owners.get(column)
            for name in self.owners(column) if owners is None else owners:
                if value is not None and not isinstance(value, (list, dict)):
                    found.setdefault(name, []).append(value)
        return {name: distinct(*values) for name, values in found.items()}

    def owners(self, column: str) -> list[str]:
        """The names that a column of a flat row gives a value to."""
        if column not in self._owners:
            keys, general = _keys_of_list(column), general_name(column)
            spellings = {column, general, *_spellings(keys), _unquoted(keys, any_index=True)}
            spellings |= _spellings(parse_path(column) or keys)
            self._owners[column] = [
                name if full in spellings else general
                for name, full in self._full_names.items()
                if full in spellings or (full == f"{root_of(column)}.*")
            ]
        return self._owners[column]


def distinct(*values: Any) -> tuple[Any, ...]:
    """Each value once. ``7``, ``7.0`` and ``"7"`` are three."""
    if len(values) < 2:
        return values
    return tuple({exact_text(value): value for value in values}.values())


def general_name(column: str) -> str:
    """The name that stands for a column and its siblings in a list: ``data.authors[].name``."""
    return grouped_path(_keys_of_list(column)).removeprefix("$.")


def _keys_of_list(column: str) -> Keys:
    """A column's keys without the indexes at their end, since a list's name gives its items."""
    keys = parse_path(column) or (column,)
    while isinstance(keys[-1], int):
        keys = keys[:-1]
    return keys


def _spellings(keys: Keys) -> set[str]:
    return {json_path(keys).removeprefix("$."), _unquoted(keys)}


def _unquoted(keys: Keys, *, any_index: bool = False) -> str:
    """People write ``stats.pass@1`` for ``stats["pass@1"]``, and ``tags[]`` for any index."""
    parts = (f".{key}" if isinstance(key, str) else f"[{'' if any_index else key}]" for key in keys)
    return "".join(parts).removeprefix(".")


def _full_name(name: str, roots: Sequence[str]) -> str:
    full, root = name.replace("[*]", "[]").removesuffix("[]"), root_of(name)
    if root not in (*SETTING_ROOTS, *roots):
        if root not in (*_ADAPTER_SETTINGS, *_SPEC_SETTINGS):
            raise UnknownColumnError(name, (*SETTING_ROOTS, *roots, *_ADAPTER_SETTINGS))
        full = f"spec.{full}" if root in _SPEC_SETTINGS else f"spec.adapter_spec.{full}"
    return re.sub(r"^spec\.adapter_spec\.(?=args\b)", "", full)


def _settings(run: RunFolder) -> dict[str, Any]:
    """Every value in the spec by its column's name, lists and objects included."""
    spec = {"scenario_spec": unstructure(run.spec.scenario_spec)} | stored_spec(run)
    adapter = spec.get("adapter_spec", {})
    # HELM versions write 0 or 0.0, which is one setting.
    with suppress(KeyError, OverflowError):
        adapter["temperature"] = float(adapter["temperature"])
    values = list(walk({"spec": spec, "args": run.spec.adapter_spec.args}))
    exact = {json_path(keys).removeprefix("$."): value for keys, value in values}
    return {_unquoted(keys): value for keys, value in values} | exact
