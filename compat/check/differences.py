"""Differences between two JSON values, found by deepdiff with an exact comparison."""

import json
import math
from fractions import Fraction
from itertools import chain
from typing import Any, Literal, NamedTuple

from compat.errors import describe
from compat.naming.values import excerpts
from compat.paths import Keys, json_path, walk
from compat.values import exact_text

Kind = Literal["added", "removed", "retyped", "changed"]

_KINDS: dict[str, Kind] = {
    "dictionary_item_added": "added",
    "dictionary_item_removed": "removed",
    "iterable_item_added": "added",
    "iterable_item_removed": "removed",
    "type_changes": "retyped",
    "values_changed": "changed",
}


class Difference(NamedTuple):
    """One place where two values differ. The side that has no value there is None."""

    kind: Kind
    keys: Keys
    before: Any
    after: Any
    # The run, instance and stat that it is in, where `diff` has matched those.
    about: str | None = None

    @property
    def path(self) -> str:
        return json_path(self.keys)

    @property
    def summary(self) -> str:
        """Both values in short. Of two long texts, it has the words that differ."""
        if self.kind in ("added", "removed"):
            return describe(self.after if self.kind == "added" else self.before)
        both = self.before, self.after
        if all(isinstance(side, str) for side in both):
            short = excerpts(set(both))
            return " -> ".join(json.dumps(short[text], ensure_ascii=False) for text in both)
        return " -> ".join(map(describe, both))

    def as_json(self) -> dict[str, Any]:
        values = {"before": self.before, "after": self.after}
        return {"kind": self.kind, "path": self.path, "about": self.about} | values


def differences(before: Any, after: Any, tolerance: float | None = None) -> list[Difference]:
    """What differs, in the order of the file. Lists are compared by position, keys in any order.

    ``1``, ``1.0`` and ``true`` differ, and NaN equals NaN. With a ``tolerance``, two numbers that
    are at most so far apart do not differ.

    >>> [(found.path, found.summary) for found in differences({"a": [1, 2]}, {"a": [1, 3]})]
    [('$.a[1]', '2 -> 3')]
    """
    if exact_text(before) == exact_text(after):
        return []
    # It imports pandas and numpy where it finds them, which a clean file need not wait for.
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    operators: list[Any] = [_ExactComparison(tolerance)]
    tree = DeepDiff(
        before,
        after,
        view="tree",
        custom_operators=operators,
        zip_ordered_iterables=True,
        threshold_to_diff_deeper=0,
        ignore_private_variables=False,
    )
    found = [
        Difference(
            _KINDS[report],
            tuple(level.path(output_format="list")),
            *(None if side is notpresent else side for side in (level.t1, level.t2)),
        )
        for report, levels in tree.items()
        for level in levels
    ]
    if len(found) < 2:
        return found
    # deepdiff sorts its findings by kind. Number the places, to restore the file's order.
    order: dict[Keys, int] = {}
    for keys, _ in chain(walk(before), walk(after)):
        order.setdefault(keys, len(order))
    return sorted(found, key=lambda one: [order[one.keys[:n]] for n in range(len(one.keys) + 1)])


class _ExactComparison:
    """deepdiff asks this about each pair of values before it looks at them itself.

    By itself it takes 0.0 for -0.0, its tolerance grows with the numbers, and it spends two
    seconds on a megabyte of equal values.
    """

    def __init__(self, tolerance: float | None) -> None:
        self._tolerance = tolerance

    def match(self, level: Any) -> bool:
        return True

    def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
        before, after = level.t1, level.t2
        if exact_text(before) == exact_text(after) or self._are_close(before, after):
            return True
        if type(before) is type(after) and isinstance(before, (float, str)):
            diff_instance.custom_report_result("values_changed", level)
            return True
        return False

    def _are_close(self, *numbers: Any) -> bool:
        if self._tolerance is None or not all(map(_is_finite_number, numbers)):
            return False
        # By their decimal spelling, so that 0.3 and 0.4 are 0.1 apart.
        one, other, tolerance = (Fraction(repr(number)) for number in (*numbers, self._tolerance))
        return abs(one - other) <= tolerance


def _is_finite_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))
