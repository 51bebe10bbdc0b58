"""The value of a named column for a record, which ``--by`` slices by and ``--where`` tests."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from compat.errors import CompatError, describe
from compat.model import AdapterSpec, RunSpec
from compat.paths import json_path, walk
from compat.runs.folder import RunFolder
from compat.tables import columns
from compat.tables.selection import Row, root_of, unknown_column
from compat.values import exact_text

# What a function takes for `where`: "split=test", a list of such texts, or {"split": "test"}.
Conditions = str | Iterable[str] | Mapping[str, Any] | None
# The values of each column that has any. A list gives one for each of its items.
Values = dict[str, tuple[Any, ...]]

_OF_THE_RUN = (*columns.RUN_ROOTS, "spec")
_QUOTED = r'"(?:\\.|[^"\\])*"'
_QUOTED_KEY_OR_INDEX = re.compile(rf"\[({_QUOTED})\]|\[\d+\]", re.DOTALL)
_CONDITION = re.compile(rf'((?:{_QUOTED}|[^="])+)=(.*)', re.DOTALL)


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
        self._owners: dict[str, list[str]] = {}
        self.roots = {root_of(each) for each in self._full_names.values()}

    def under(self, roots: Iterable[str]) -> list[str]:
        """The names that start with one of these words."""
        wanted = set(roots)
        return [name for name, full in self._full_names.items() if root_of(full) in wanted]

    def of_run(self, run: RunFolder) -> Values:
        if self.roots.isdisjoint(_OF_THE_RUN):
            return {}
        settings = _settings(run)
        whole = {name: settings.get(full) for name, full in self._full_names.items()}
        found = self.of_row(columns.run_columns(run))
        return found | {name: (value,) for name, value in whole.items() if value is not None}

    def of_row(self, row: Row) -> Values:
        found: dict[str, list[Any]] = {}
        for column, value in row.items():
            owners = self._owners.get(column)
            for name in self.owners(column) if owners is None else owners:
                if value is not None and not isinstance(value, (list, dict)):
                    found.setdefault(name, []).append(value)
        return {name: distinct(*each) for name, each in found.items()}

    def owners(self, column: str) -> list[str]:
        """The names that a column of a flat row gives a value to."""
        if column not in self._owners:
            general = _spelt(column, index="[]").removesuffix("[]")
            while general.endswith("[]"):
                general = general.removesuffix("[]")
            spellings = {column, general, re.sub(r"(\[\d+\])+$", "", column)}
            spellings |= {_spelt(each, quotes=False) for each in spellings}
            self._owners[column] = [
                name if full in spellings else general
                for name, full in self._full_names.items()
                if full in spellings or (full == f"{root_of(column)}.*")
            ]
        return self._owners[column]


def distinct(*values: Any) -> tuple[Any, ...]:
    """Each value once. ``7``, ``7.0`` and ``"7"`` are three."""
    return values if len(values) < 2 else tuple({exact_text(it): it for it in values}.values())


def _spelt(column: str, *, index: str | None = None, quotes: bool = True) -> str:
    """People write ``stats.pass@1`` for ``stats["pass@1"]``, and ``tags[]`` for any index."""

    def respelt(found: re.Match[str]) -> str:
        if found[1] is None:
            return index or found[0]
        return found[0] if quotes else f".{json.loads(found[1])}"

    return _QUOTED_KEY_OR_INDEX.sub(respelt, column)


def _full_name(name: str, roots: Sequence[str]) -> str:
    full, known = name.replace("[*]", "[]").removesuffix("[]"), (*_OF_THE_RUN, *roots)
    if root_of(name) not in known:
        adapter, spec = ([each.name for each in fields(cls)] for cls in (AdapterSpec, RunSpec))
        if root_of(name) not in (*adapter, *spec):
            advice = ". Settings will do too, such as temperature and scenario_spec.args.KEY"
            raise CompatError(unknown_column(name, known, adapter) + advice)
        full = f"spec.{full}" if root_of(name) in spec else f"spec.adapter_spec.{full}"
    return re.sub(r"^spec\.adapter_spec\.(?=args\b)", "", full)


def _settings(run: RunFolder) -> dict[str, Any]:
    """Every value in the spec by its column's name, lists and objects included."""
    spec = columns.stored_spec(run)
    adapter = spec.get("adapter_spec", {})
    # Releases write 0 or 0.0, which is one setting.
    with suppress(KeyError, OverflowError):
        adapter["temperature"] = float(adapter["temperature"])
    nested = {"spec": spec, "args": run.adapter_spec.args if run.adapter_spec else None}
    paths = {json_path(keys).removeprefix("$."): value for keys, value in walk(nested)}
    return {_spelt(path, quotes=False): value for path, value in paths.items()} | paths


@dataclass(frozen=True)
class Where:
    """Conditions on columns. A row must meet one of the values that are given for each column.

    A value is compared as text, and as a number with a number. An empty value, or None, asks for
    rows that have none. A list meets a value if one of its items does.

    >>> where = Where.of(["split=test", "perturbation="])
    >>> where.holds({"split": ("test",)}), where.holds({"split": ("valid",)})
    (True, False)
    """

    wanted: dict[str, list[str]]

    @classmethod
    def of(cls, conditions: Conditions) -> "Where":
        """Raises ``CompatError`` for anything that is not of the type ``Conditions``."""
        wanted: dict[str, list[str]] = {}
        if isinstance(conditions, Mapping):
            for name, given in conditions.items():
                listed = given if isinstance(given, (list, tuple, set)) else [given]
                if not isinstance(name, str) or not all(map(_is_plain, listed)):
                    raise _not_a_condition(given if isinstance(name, str) else name)
                wanted[name] = [_as_text(each) for each in listed]
        elif conditions is not None:
            is_many = isinstance(conditions, Iterable) and not isinstance(conditions, str)
            for text in conditions if is_many else [conditions]:
                found = _CONDITION.fullmatch(text) if isinstance(text, str) else None
                if found is None:
                    raise _not_a_condition(text)
                wanted.setdefault(found[1].strip(), []).append(found[2])
        return cls(wanted)

    def __bool__(self) -> bool:
        return bool(self.wanted)

    def __str__(self) -> str:
        return " and ".join(
            " or ".join(f"{name}={text}" for text in texts) for name, texts in self.wanted.items()
        )

    def holds(self, values: Values, names: Iterable[str] | None = None) -> bool:
        """Whether the conditions on these ``names`` hold, or else all of them."""
        return all(
            any(
                _equals(value, text)
                for value in values.get(name, (None,))
                for text in self.wanted[name]
            )
            for name in (self.wanted if names is None else names)
        )


def _is_plain(value: object) -> bool:
    if isinstance(value, int):
        return value.bit_length() < 10_000
    return value is None or isinstance(value, (str, float))


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _equals(value: Any, text: str) -> bool:
    if value is None or isinstance(value, str):
        return (value or "") == text
    if isinstance(value, bool):
        return _as_text(value) == text.lower()
    try:
        wanted = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return not isinstance(wanted, bool) and (value == wanted or _as_text(value) == text)


def _not_a_condition(given: object) -> CompatError:
    shown = describe(given) if _is_plain(given) else f"a value of type {type(given).__name__}"
    return CompatError(
        f"a condition is written COLUMN=VALUE, such as split=test, and not {shown}. "
        "For rows without a value, leave it empty, as in perturbation="
    )
