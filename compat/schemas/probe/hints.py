"""Type annotations in one spelling, so that `List[str]` and `list[str]` compare equal."""

import collections.abc
import dataclasses
import enum
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

from .stand_ins import is_stand_in

_SCALARS = {str: "str", int: "int", float: "float", bool: "bool", types.NoneType: "None"}
_LISTS = (list, collections.abc.Sequence, collections.abc.MutableSequence)
_WRAPPERS = ("Annotated", "Final", "NotRequired", "Required")

# Registers a class with fields and returns its name in the snapshot.
NameClass = Callable[[type], str]


def has_fields(hint: Any) -> bool:
    return isinstance(hint, type) and (dataclasses.is_dataclass(hint) or typing.is_typeddict(hint))


def unwrap(hint: Any) -> Any:
    """The type behind `Annotated`, `NewType`, a type variable and the like."""
    if getattr(typing.get_origin(hint), "_name", None) in _WRAPPERS or (
        typing.get_origin(hint) is typing.Annotated
    ):
        return unwrap(typing.get_args(hint)[0])
    if isinstance(hint, typing.NewType):
        return unwrap(hint.__supertype__)
    if isinstance(hint, typing.TypeVar):
        return unwrap(hint.__bound__ or Any)
    return hint


def is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def spell(hint: Any, name_class: NameClass, aliases: tuple[Any, ...] = ()) -> str:
    hint = unwrap(hint)
    # A recursive alias is followed once, and holds anything below that.
    if hint in (Any, object, *aliases) or isinstance(hint, (str, typing.ForwardRef)):
        return "Any"
    if type(hint).__name__ == "TypeAliasType":
        return spell(hint.__value__, name_class, (*aliases, hint))
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Literal:
        return _choice("Literal", arguments)
    inner = [
        "..." if argument is ... else spell(argument, name_class, aliases) for argument in arguments
    ]
    if is_union(hint):
        members = sorted(set(inner), key=lambda member: (member == "None", member))
        return "Any" if "Any" in members else " | ".join(members)
    if has_fields(origin):
        return name_class(origin)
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
