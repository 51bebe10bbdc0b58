"""Which fields keep a dataclass from being a dictionary key."""

import collections.abc
import dataclasses
import inspect
import typing
from typing import Any

from .hints import is_union, unwrap

WHOLE_CLASS = "__hash__"


def unhashable_fields(cls: type, enclosing: tuple[type, ...] = ()) -> list[str]:
    if cls.__hash__ is None:
        return [WHOLE_CLASS]
    code = getattr(inspect.unwrap(cls.__hash__), "__code__", None)
    # A hash that `dataclass` did not generate picks its own fields.
    if code is None or not code.co_filename.startswith("<") or cls in enclosing:
        return []
    hints = typing.get_type_hints(cls)
    return [
        field.name
        for field in dataclasses.fields(cls)
        if (field.compare if field.hash is None else field.hash)
        and not _is_hashable(hints[field.name], (*enclosing, cls))
    ]


def _is_hashable(hint: Any, enclosing: tuple[type, ...]) -> bool:
    hint = unwrap(hint)
    origin = typing.get_origin(hint) or hint
    if is_union(hint) or origin is tuple:
        return all(_is_hashable(each, enclosing) for each in typing.get_args(hint))
    if origin in (Any, collections.abc.Sequence):
        return False
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return not unhashable_fields(origin, enclosing)
    return not isinstance(origin, type) or origin.__hash__ is not None
