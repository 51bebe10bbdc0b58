"""Cut a document down to the least that still shows a fault."""

from collections.abc import Callable
from typing import Any

from compat.gate.witnesses.samples import Place
from compat.model.shapes import members
from compat.paths import Keys, value_at


def shrink(document: Any, still_shows: Callable[[Any], bool]) -> Any:
    """Outer values first, since dropping one of them saves trying everything inside it."""
    pending: list[Keys] = [()]
    while pending:
        keys = pending.pop()
        place = Place("", keys, tuple(value_at(document, keys[:n]) for n in range(len(keys))))
        value = value_at(document, keys)
        if not isinstance(value, (dict, list)):
            continue
        items = list(members(value))

        def rebuilt(kept: list[Any], place: Place = place, value: Any = value) -> Any:
            is_dict = isinstance(value, dict)
            return place.document(dict(kept) if is_dict else [item for _, item in kept])

        size = len(items)
        while size:
            start = 0
            while start < len(items):
                fewer = items[:start] + items[start + size :]
                if still_shows(rebuilt(fewer)):
                    items = fewer
                else:
                    start += size
            size //= 2
        document = rebuilt(items)
        pending += [(*keys, key) for key, _ in members(value_at(document, keys))]
    return document
