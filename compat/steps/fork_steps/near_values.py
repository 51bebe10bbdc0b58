"""Values that differ a little from a stored one.

If a function gives the same result for one of them, the result no longer says which was stored.
"""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from compat.values import exact_text, identical

# Finer than any rounding that is written on purpose, and coarser than that of arithmetic.
_NUDGE = 1e-12
_MOST_MEMBERS = 12
_NAME = re.compile(r"[\w./:@+-]{1,100}")


def near(value: Any) -> Iterator[Any]:
    """Values of the same type. The first is far enough to show any use that is made of it."""
    return (each for each in _near(value) if each != value)


def reordered(items: list[Any]) -> Iterator[list[Any]]:
    """The list with its first item swapped for the next that differs, if there is one."""
    for index, item in enumerate(items):
        if not identical(item, items[0]):
            yield [item, *items[1:index], items[0], *items[index + 1 :]]
            return


def traded(left: Any, right: Any) -> Iterator[tuple[Any, Any]]:
    """Pairs in which one value has what the other has lost."""
    if type(left) is type(right) and left != right:
        yield right, left
    if {type(left), type(right)} <= {int, float} and max(abs(left), abs(right)) < 2**40:
        yield left + 1, right - 1
    elif type(left) is type(right) and isinstance(left, (str, list)) and right:
        yield left + right[:1], right[1:]


def extremes(values: list[Any]) -> list[int]:
    """The indexes of the first, last, least and greatest: where cuts and limits show."""
    sizes = [each if isinstance(each, (int, float)) else len(exact_text(each)) for each in values]
    indexes = range(len(values))
    ends = (pick(indexes, key=sizes.__getitem__) for pick in (min, max))
    return list(dict.fromkeys([0, indexes[-1], *ends])) if values else []


def is_name(value: Any) -> bool:
    """Whether this looks like one of a few fixed values, such as a split, and not like prose."""
    return isinstance(value, str) and bool(_NAME.fullmatch(value))


def _near(value: Any) -> Iterator[Any]:
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from (2 * value + 1, value + 1, value - 1, -value)
    elif isinstance(value, float) and math.isfinite(value):
        nudge = max(abs(value), 1) * _NUDGE
        yield from (2 * value + 1, value + nudge, value - nudge, -value)
    elif isinstance(value, float):
        yield 0.0
    elif isinstance(value, str):
        yield from (f"x{value}", f"{value}x", f"{value} ", f" {value}", f"{value}\u00e9")
        yield re.sub(r"[A-Za-z]", lambda letter: letter[0].swapcase(), value, count=1)
    elif isinstance(value, list):
        yield value[:-1] if value else ["x"]
        yield from reordered(value)
        for index in extremes(value):
            yield from ([*value[:index], each, *value[index + 1 :]] for each in near(value[index]))
    elif isinstance(value, dict):
        for key, child in islice(value.items(), _MOST_MEMBERS):
            yield from (value | {key: each} for each in near(child))
