"""Where two JSON values differ, and where a value that left one place turns up again."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from compat.model.shapes import members
from compat.paths import ABSENT, Keys, walk
from compat.values import exact_text


def changed_places(before: Any, after: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any, Any]]:
    """The innermost places where two values differ. Null is given as ``ABSENT``."""
    before, after = (ABSENT if each is None else each for each in (before, after))
    if before is ABSENT or after is ABSENT:
        if before is not after:
            yield keys, before, after
    elif before is after or exact_text(before) == exact_text(after):
        return
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from changed_places(before.get(key), after.get(key), (*keys, key))
    elif _have_one_length(before, after) and not _have_same_items(before, after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from changed_places(*pair, (*keys, index))
    else:
        yield keys, before, after


def _have_one_length(left: Any, right: Any) -> bool:
    return isinstance(left, list) and isinstance(right, list) and len(left) == len(right)


def _have_same_items(left: list[Any], right: list[Any]) -> bool:
    return sorted(map(exact_text, left)) == sorted(map(exact_text, right))


class Arrivals:
    """The values that are new in a result. Each can be claimed by one value that has gone."""

    def __init__(self, new: dict[Keys, Any]) -> None:
        self._new = new
        self._claimed: set[Keys] = set()
        self._above_claimed: set[Keys] = set()

    def claim(self, keys: Keys, value: Any) -> Keys | None:
        """A place that now holds this very value, best one under the same key."""
        places = self._by_text.get(exact_text(value), {})
        free = list(islice(filter(self._is_free, places), 8))
        if not free:
            return None
        place = next((each for each in free if each[-1] == keys[-1]), free[0])
        del places[place]
        return self._take(place)

    def claim_reordered(self, items: list[Any]) -> Keys | None:
        for place, value in self._lists:
            is_rival = _have_one_length(items, value) and self._is_free(place)
            if is_rival and _have_same_items(items, value):
                return self._take(place)
        return None

    def unclaimed(self) -> dict[Keys, Any]:
        found, pending = {}, list(reversed(self._new.items()))
        while pending:
            keys, value = pending.pop()
            if keys in self._above_claimed:
                pending += reversed([((*keys, key), child) for key, child in members(value)])
            elif keys not in self._claimed and value is not None:
                found[keys] = value
        return found

    @cached_property
    def _all(self) -> list[tuple[Keys, Any]]:
        return [each for keys, value in self._new.items() for each in walk(value, keys)]

    @cached_property
    def _lists(self) -> list[tuple[Keys, Any]]:
        return [each for each in self._all if isinstance(each[1], list)]

    @cached_property
    def _by_text(self) -> dict[str, dict[Keys, None]]:
        places: dict[str, dict[Keys, None]] = {}
        for keys, value in self._all:
            places.setdefault(exact_text(value), {})[keys] = None
        return places

    def _is_free(self, place: Keys) -> bool:
        ways = (place[: depth + 1] for depth in range(len(place)))
        return place not in self._above_claimed and self._claimed.isdisjoint(ways)

    def _take(self, place: Keys) -> Keys:
        self._claimed.add(place)
        self._above_claimed.update(place[:depth] for depth in range(len(place)))
        return place
