"""JSON paths: how errors, reports and tables name a value."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

Key = str | int
Keys = tuple[Key, ...]

_PLAIN_KEY = re.compile(r"[^\W\d][\w-]*")
_QUOTED_KEY = r'"(?:[^"\\]|\\.)*"'
_SEGMENT = re.compile(rf"\.([^.\[\]\s]+)|\[(-?\d{{1,9}}|{_QUOTED_KEY}|)\]")
# Finds a path, as `flatten` writes it, within a longer text. `parse_path` then gives its keys.
PATH_PATTERN = rf"(?:[\w-]+|\[{_QUOTED_KEY}\])(?:\.[\w-]+|\[(?:\d+|{_QUOTED_KEY})\])*"


class _Absent:
    def __repr__(self) -> str:
        return "absent"

    def __reduce__(self) -> str:
        return "ABSENT"


# What a path holds where a document has no such key. None would be JSON's null.
ABSENT: Any = _Absent()


def value_at(document: Any, keys: Keys) -> Any:
    """The value at those keys, or ``ABSENT``."""
    for key in keys:
        try:
            document = ABSENT if isinstance(document, str) else document[key]
        except (IndexError, KeyError, TypeError):
            return ABSENT
    return document


def walk(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every value within a JSON value, with its keys. A container comes before what it holds."""
    yield keys, value
    if isinstance(value, (dict, list)):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(child, (*keys, key))


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """The values of ``walk`` that hold no others. An empty list or dict is one of them."""
    for place, held in walk(value, keys):
        if not (held and isinstance(held, (dict, list))):
            yield place, held


@lru_cache(maxsize=4096, typed=True)
def _segment(key: Key) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    if _PLAIN_KEY.fullmatch(key):
        return f".{key}"
    return f"[{json.dumps(key, ensure_ascii=not key.isprintable())}]"


def json_path(keys: Iterable[Key]) -> str:
    """Name one place in a file: ``$.request_states[3].instance``."""
    return "$" + "".join(map(_segment, keys))


def grouped_path(keys: Iterable[Key]) -> str:
    """Name a place in every item of its lists: ``$.request_states[].instance``."""
    return "$" + "".join("[]" if isinstance(key, int) else _segment(key) for key in keys)


def parse_path(text: str, *, grouped: bool = False) -> Keys | None:
    """The keys of a path such as ``data.visits[0]["a.b"]``, or None if the text is no path.

    A ``grouped`` path has ``[]`` in place of each index, which is given as the key 0.

    >>> parse_path('data.visits[2]["a.b"]'), parse_path("charges[].usd", grouped=True)
    (('data', 'visits', 2, 'a.b'), ('charges', 0, 'usd'))
    """
    text = text if text.startswith("[") else f".{text}"
    keys: list[Key] = []
    position = 0
    while segment := _SEGMENT.match(text, position):
        name, bracketed = segment.groups()
        if name:
            keys.append(name)
        elif bracketed.startswith('"'):
            try:
                keys.append(json.loads(bracketed))
            except ValueError:
                return None
        elif grouped == (bracketed == ""):
            keys.append(int(bracketed or 0))
        else:
            return None
        position = segment.end()
    return tuple(keys) if position == len(text) else None


def flatten(data: Mapping[str, Any] | None) -> dict[str, Any]:
    """List the leaves of nested data by JSON path: ``{"nested.a[1].b": 2}``.

    A key that is not a plain word is quoted, as in ``["a.b"]``, so no two leaves share a path.
    An empty list or dict counts as a leaf.

    >>> flatten({"visits": [{"pulse": 64}], "a.b": []})
    {'visits[0].pulse': 64, '["a.b"]': []}
    """
    flat: dict[str, Any] = {}
    for key, value in (data or {}).items():
        _add_leaves(flat, _segment(key).removeprefix("."), value)
    return flat


def _add_leaves(flat: dict[str, Any], path: str, value: Any) -> None:
    if value and isinstance(value, (dict, list)):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            _add_leaves(flat, path + _segment(key), child)
    else:
        flat[path] = value
