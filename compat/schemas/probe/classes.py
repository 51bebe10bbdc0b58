"""Dataclasses as the `classes` of a snapshot, with the place of each in the source."""

import collections.abc
import dataclasses
import enum
import inspect
import re
import typing
from typing import Any

from .digests import annotated_lines, definition, module_file
from .hints import has_fields, is_union, spell, unwrap

WHOLE_CLASS = "__hash__"


class Catalogue:
    """Describes each class that it is asked to name, and every class that its fields hold."""

    def __init__(self, not_in_file: str) -> None:
        self._not_in_file = not_in_file
        self.names: dict[type, str] = {}
        self.classes: dict[str, dict[str, Any]] = {}
        self.locations: dict[str, tuple[str, int]] = {}

    def name(self, cls: type) -> str:
        if cls not in self.names:
            name = cls.__qualname__.rpartition("<locals>.")[2]
            name = f"{cls.__module__}.{name}" if name in self.classes else name
            self.names[cls] = name
            self.classes[name] = entry = {}
            entry.update(self._describe(cls))
            self.locations.update(_locate(cls, name))
        return self.names[cls]

    def _describe(self, cls: type) -> dict[str, Any]:
        base = next(filter(dataclasses.is_dataclass, cls.__mro__[1:]), None)
        inherited = self._fields(base) if base else {}
        own = {
            name: field for name, field in self._fields(cls).items() if inherited.get(name) != field
        }
        return ({"extends": self.name(base)} if base and inherited else {}) | {"fields": own}

    def _fields(self, cls: Any) -> dict[str, dict[str, Any]]:
        hints = typing.get_type_hints(cls, include_extras=True)
        if typing.is_typeddict(cls):
            absent = {name: {"default": None} for name in cls.__optional_keys__}
            return {
                name: {"type": spell(hint, self.name), **absent.get(name, {})}
                for name, hint in hints.items()
            }
        return {
            field.name: {"type": spell(hints[field.name], self.name), **_default(field)}
            for field in dataclasses.fields(cls)
            if self._not_in_file not in getattr(hints[field.name], "__metadata__", ())
        }


def _default(field: dataclasses.Field[Any]) -> dict[str, Any]:
    if field.default is not dataclasses.MISSING:
        return {"default": _as_json(field.default)}
    if field.default_factory is dataclasses.MISSING:
        return {}
    first, second = (_as_json(field.default_factory()) for _ in range(2))
    # A clock or a random id would give another snapshot each time.
    return {"default": first if first == second else "<computed>"}


def _as_json(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return _as_json(value.value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [_as_json(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted(map(_as_json, value), key=repr)
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if has_fields(type(value)):
        # The class's own defaults are compared where the class is.
        pairs = (
            (field, _as_json(getattr(value, field.name))) for field in dataclasses.fields(value)
        )
        return {field.name: item for field, item in pairs if _default(field) != {"default": item}}
    return re.sub(r" at 0x\w+", "", str(value))


def _locate(cls: type, name: str) -> dict[str, tuple[str, int]]:
    if not (file := module_file(cls.__module__)):
        return {}
    node = definition(file, cls.__qualname__)
    fields = {f"{name}.{key}": (file, line) for key, line in annotated_lines(node).items()}
    return {name: (file, node.lineno if node else 1)} | fields


def locate_function(function: Any) -> tuple[str, int]:
    code = inspect.unwrap(function).__code__
    return code.co_filename, code.co_firstlineno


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
        return all(_is_hashable(argument, enclosing) for argument in typing.get_args(hint))
    if origin in (Any, collections.abc.Sequence):
        return False
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return not unhashable_fields(origin, enclosing)
    return not isinstance(origin, type) or origin.__hash__ is not None
