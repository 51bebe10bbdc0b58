"""The conditions of ``--where``."""

import json
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.tables.selection import Values

# What a function takes for `where`: "split=test", a list of such texts, or {"split": "test"}.
Conditions = str | Iterable[str] | Mapping[str, Any] | None

# The column ends at the first operator that is not inside quotes.
_CONDITION = re.compile(r'((?:"(?:\\.|[^"\\])*"|[^"])+?)(!=|!~|<=|>=|[=~<>])(.*)', re.DOTALL)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Condition(NamedTuple):
    column: str
    operator: str
    text: str

    def holds(self, values: Iterable[Any]) -> bool:
        """Whether one of a column's values meets it, or for ``!=`` and ``!~``, none matches."""
        if order := _ORDERS.get(self.operator):
            return any(_is_in_order(value, order, self.text) for value in values)
        matches = _equals if self.operator.endswith("=") else _fits_glob
        return any(matches(value, self.text) for value in values) != self.is_negative

    @property
    def is_negative(self) -> bool:
        return self.operator.startswith("!")

    @property
    def is_alternative(self) -> bool:
        return self.operator in ("=", "~")

    def __str__(self) -> str:
        return "".join(self)


@dataclass(frozen=True)
class Where:
    """Conditions on columns. All must hold, but ``=`` and ``~`` on one column are alternatives.

    A value is compared as text, and as a number with a number. An empty value, or None, asks for
    rows that have none.

    >>> where = Where.of(["split=test", "split=valid", "data.level>=3"])
    >>> [where.holds({"split": ("test",), "data.level": (level,)}) for level in (2, 10)]
    [False, True]
    """

    # By column. A column with no condition is one that was given an empty list of values.
    conditions: dict[str, list[Condition]]

    @classmethod
    def of(cls, given: "Conditions | Where") -> "Where":
        """Raises ``CompatError`` for anything that is not of the type ``Conditions``."""
        if isinstance(given, Where):
            return given
        by_column: dict[str, list[Condition]] = {}
        if isinstance(given, Mapping):
            for name, wanted in given.items():
                values = wanted if isinstance(wanted, (list, tuple, set)) else [wanted]
                if not isinstance(name, str) or not all(map(_is_plain, values)):
                    raise _not_a_condition(wanted if isinstance(name, str) else name)
                by_column[name] = [Condition(name, "=", _as_text(value)) for value in values]
        elif given is not None:
            is_many = isinstance(given, Iterable) and not isinstance(given, str)
            for condition in map(_parsed, given if is_many else [given]):
                by_column.setdefault(condition.column, []).append(condition)
        return cls(by_column)

    @cached_property
    def names(self) -> list[str]:
        """The columns that are tested."""
        return list(self.conditions)

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def __str__(self) -> str:
        return " and ".join(
            " or ".join(map(str, clause)) for name in self.names for clause in self._clauses[name]
        )

    def holds(self, values: Values, names: Iterable[str] | None = None) -> bool:
        """Whether the conditions on these ``names`` hold, or else all of them."""
        return all(
            any(condition.holds(values.get(name, (None,))) for condition in clause)
            for name in (self.names if names is None else names)
            for clause in self._clauses[name]
        )

    @cached_property
    def _clauses(self) -> dict[str, list[list[Condition]]]:
        """For each column, lists of conditions. One of each list must hold."""
        clauses = {}
        for name, conditions in self.conditions.items():
            alternatives = [condition for condition in conditions if condition.is_alternative]
            others = [[condition] for condition in conditions if not condition.is_alternative]
            clauses[name] = [alternatives, *others] if alternatives or not others else others
        return clauses


def _parsed(text: object) -> Condition:
    found = _CONDITION.fullmatch(text) if isinstance(text, str) else None
    if found is None or (found[2] in _ORDERS and not found[3].strip()):
        raise _not_a_condition(text)
    column, sign, value = found.groups()
    # In `split != test`, the spaces set off the operator. In `completion= Yes`, one is the value's.
    is_spaced = column[-1].isspace() or sign in _ORDERS
    return Condition(column.strip(), sign, value.strip() if is_spaced else value)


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


def _fits_glob(value: Any, pattern: str) -> bool:
    return value is not None and fnmatchcase(_as_text(value), pattern)


def _is_in_order(value: Any, order: Callable[[Any, Any], bool], text: str) -> bool:
    """A number is compared with numbers, also those stored as text. Other text goes by letter."""
    limit = _parse_number(text)
    if limit is None:
        return isinstance(value, str) and order(value, text)
    if isinstance(value, str):
        value = _parse_number(value)
    return isinstance(value, (int, float)) and order(value, limit)


def _parse_number(text: str) -> float | None:
    if not _NUMBER.fullmatch(text):
        return None
    # A whole number may have more digits than a float holds.
    try:
        return int(text)
    except ValueError:
        return float(text)


def _not_a_condition(given: object) -> CompatError:
    shown = describe(given) if _is_plain(given) else f"a value of type {type(given).__name__}"
    return CompatError(
        f"a condition is written COLUMN=VALUE, such as split=test, and not {shown}. "
        "The other operators are !=, <, <=, >, >=, and ~ and !~ with a glob pattern. "
        "For rows without a value, leave it empty, as in perturbation="
    )
