"""Dataclasses as the `classes` of a snapshot, with the place of each in the source."""

import collections.abc
import dataclasses
import enum
import inspect
import re
import sys
import types
import typing
from collections.abc import Iterable, Iterator
from typing import Any

from .isolation import is_stand_in
from .source import annotated_lines, definition, module_file

_SCALARS = {str: "str", int: "int", float: "float", bool: "bool", types.NoneType: "None"}
_LISTS = (list, collections.abc.Sequence, collections.abc.MutableSequence)
_WRAPPERS = ("Annotated", "Final", "NotRequired", "Required")


class Catalogue:
    """Describes each class that it is asked to name, and every class that its fields hold."""

    def __init__(self, not_in_file: str) -> None:
        self._not_in_file = not_in_file
        self._names: dict[type, str] = {}
        self.by_name: dict[str, type] = {}
        self.classes: dict[str, dict[str, Any]] = {}
        self.locations: dict[str, tuple[str, int]] = {}

    def name(self, cls: type) -> str:
        if cls not in self._names:
            name = cls.__qualname__.rpartition("<locals>.")[2]
            name = f"{cls.__module__}.{name}" if name in self.classes else name
            self._names[cls], self.by_name[name] = name, cls
            self.classes[name] = entry = {}
            entry.update(self._describe(cls))
            self.locations.update(_locate(cls, name))
        return self._names[cls]

    def spell(self, hint: Any, aliases: tuple[Any, ...] = ()) -> str:
        """An annotation in one spelling, so that `List[str]` and `list[str]` compare equal."""
        hint = _unwrap(hint)
        # A recursive alias is followed once, and holds anything below that.
        if hint in (Any, object, *aliases) or isinstance(hint, (str, typing.ForwardRef)):
            return "Any"
        if type(hint).__name__ == "TypeAliasType":
            return self.spell(hint.__value__, (*aliases, hint))
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        if origin is typing.Literal:
            return _choice("Literal", arguments)
        inner = [
            "..." if argument is ... else self.spell(argument, aliases) for argument in arguments
        ]
        if _is_union(hint):
            members = sorted(set(inner), key=lambda member: (member == "None", member))
            return "Any" if "Any" in members else " | ".join(members)
        if has_fields(origin):
            return self.name(origin)
        if hint is None or (isinstance(origin, type) and origin in _SCALARS):
            return _SCALARS.get(origin, "None")
        if isinstance(origin, type) and not is_stand_in(origin):
            if issubclass(origin, enum.Enum):
                # json writes a member that is also a string or a number as just that.
                kind = "Literal" if issubclass(origin, (str, int)) else "Enum"
                return _choice(kind, [member.value for member in origin])
            if origin in _LISTS:
                return f"list[{inner[0] if inner else 'Any'}]"
            if issubclass(origin, tuple):
                return f"tuple[{', '.join(inner or ['Any', '...'])}]"
            if issubclass(origin, collections.abc.Set):
                return f"set[{inner[0] if inner else 'Any'}]"
            if issubclass(origin, collections.abc.Mapping):
                key, value = [*inner, "Any", "Any"][:2]
                return f"dict[{'str' if key == 'Any' else key}, {value}]"
        return _foreign(origin)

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
                name: {"type": self.spell(hint), **absent.get(name, {})}
                for name, hint in hints.items()
            }
        return {
            field.name: {"type": self.spell(hints[field.name]), **_default(field)}
            for field in dataclasses.fields(cls)
            if self._not_in_file not in getattr(hints[field.name], "__metadata__", ())
        }


def has_fields(hint: Any) -> bool:
    return isinstance(hint, type) and (dataclasses.is_dataclass(hint) or typing.is_typeddict(hint))


def _unwrap(hint: Any) -> Any:
    """The type behind `Annotated`, `NewType`, a type variable and the like."""
    if getattr(typing.get_origin(hint), "_name", None) in _WRAPPERS or (
        typing.get_origin(hint) is typing.Annotated
    ):
        return _unwrap(typing.get_args(hint)[0])
    if isinstance(hint, typing.NewType):
        return _unwrap(hint.__supertype__)
    if isinstance(hint, typing.TypeVar):
        return _unwrap(hint.__bound__ or Any)
    return hint


def _is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def _choice(kind: str, values: Iterable[Any]) -> str:
    plain = [value.value if isinstance(value, enum.Enum) else value for value in values]
    if not plain or not all(type(value) in _SCALARS for value in plain):
        return _foreign(enum.Enum)
    return f"{kind}[{', '.join(sorted(map(repr, plain)))}]"


def _foreign(origin: Any) -> str:
    # Only the package, since Python versions keep a class in different private modules.
    package = str(getattr(origin, "__module__", "")).partition(".")[0]
    name = f"{package}.{getattr(origin, '__qualname__', origin)}".removeprefix("builtins.")
    return f"Python[{name!r}]"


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


def source_of_class(cls: type) -> Iterator[Any]:
    """The class, its bases, and the project's own classes without fields that its fields hold."""
    package = cls.__module__.partition(".")[0]
    hints, held = list(typing.get_type_hints(cls).values()), []
    while hints:
        hint = hints.pop()
        hints += typing.get_args(hint)
        if isinstance(hint, type) and not has_fields(hint):
            held += [hint] if hint.__module__.partition(".")[0] == package else []
    for included in (*cls.__mro__, *held):
        if included.__module__.partition(".")[0] not in sys.stdlib_module_names:
            yield definition(module_file(included.__module__), included.__qualname__)


def subclasses_with_fields(base: type) -> list[type]:
    """The imported subclasses of a dataclass whose fields are not just those of the base."""
    inherited = dataclasses.fields(base)
    found = {cls for cls in _subclasses(base) if dataclasses.fields(cls) != inherited}
    return sorted(found, key=lambda cls: (cls.__module__, cls.__qualname__))


def _subclasses(base: type) -> Iterator[type]:
    cls: type
    for cls in base.__subclasses__():
        # `dataclass(slots=True)` replaces a class, and the first one may still be listed.
        module = vars(sys.modules.get(cls.__module__, object))
        if module.get(cls.__name__, cls) is cls and "<locals>" not in cls.__qualname__:
            yield cls
        yield from _subclasses(cls)


def unhashable_fields(cls: type, enclosing: tuple[type, ...] = ()) -> list[str]:
    """The fields that make the class's hash raise, or `__hash__` if it has none."""
    if cls.__hash__ is None:
        return ["__hash__"]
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
    hint = _unwrap(hint)
    origin = typing.get_origin(hint) or hint
    if _is_union(hint) or origin is tuple:
        return all(_is_hashable(argument, enclosing) for argument in typing.get_args(hint))
    if origin in (Any, collections.abc.Sequence):
        return False
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return not unhashable_fields(origin, enclosing)
    return not isinstance(origin, type) or origin.__hash__ is not None
