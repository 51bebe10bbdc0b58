"""Checks ``args`` against the dataclass that an adapter declares as ``Args``, and builds it.

cattrs and dacite would both take ``true`` for a number, and neither names the choices.
"""

import collections.abc
import dataclasses
import enum
import json
import sys
import types
import typing
from contextlib import suppress
from typing import Any, Literal

from compat.errors import CompatError, describe
from compat.helm.messages import log_warning
from compat.model.notes import did_you_mean
from compat.model.shapes import type_hints
from compat.paths import Keys, json_path
from compat.values import identical

_SCALARS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    type(None): "null",
}
_LISTS = (list, tuple, collections.abc.Sequence)
_OBJECTS = (dict, collections.abc.Mapping)


class _WrongTypeError(Exception):
    """The value as a whole is not of the type, so another member of a union may take it."""


def declared_args(adapter_class: Any, args: dict[str, Any] | None) -> Any:
    """An object of the adapter's ``Args`` dataclass, or None if it declares none."""
    declared = getattr(adapter_class, "Args", None)
    if not (isinstance(declared, type) and dataclasses.is_dataclass(declared)):
        if isinstance(declared, type) and declared.__annotations__:
            log_warning(
                f"{declared.__qualname__} is not used to check args; put @dataclass above it"
            )
        return None
    try:
        return _read(declared, args or {}, ("args",))
    except CompatError as error:
        raise CompatError(f"{adapter_class.__name__} cannot run: {error.reason}") from None


def args_in_effect(adapter_class: Any, args: dict[str, Any] | None) -> dict[str, Any] | None:
    """Check ``args``, and add the default of each declared arg that they leave out."""
    if (read := declared_args(adapter_class, args)) is None:
        return args
    return _with_defaults(read, args or {}, ("args",)) or args


def _with_defaults(read: Any, given: Any, keys: Keys) -> Any:
    """``given``, completed wherever it was ``read`` as a dataclass."""
    if isinstance(given, list) and isinstance(read, (list, tuple)) and len(read) == len(given):
        return [_with_defaults(read[i], item, (*keys, i)) for i, item in enumerate(given)]
    if not isinstance(given, dict):
        return given
    members = read if isinstance(read, dict) else {}
    defaults = {}
    if dataclasses.is_dataclass(read):
        members = {field.name: getattr(read, field.name) for field in _settable(read)}
        left_out = (field for field in _settable(read) if field.name not in given)
        defaults = {field.name: _stored_default(field, keys) for field in left_out}
    completed = {key: _with_defaults(members.get(key), given[key], (*keys, key)) for key in given}
    return completed | defaults


def _settable(cls_or_object: Any) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(cls_or_object) if field.init]


def _has_default(field: dataclasses.Field[Any]) -> bool:
    missing = dataclasses.MISSING
    return field.default is not missing or field.default_factory is not missing


def _stored_default(field: dataclasses.Field[Any], keys: Keys) -> Any:
    factory = field.default_factory
    default = field.default if factory is dataclasses.MISSING else factory()
    try:
        return json.loads(json.dumps(default, default=_as_json, allow_nan=False))
    except (TypeError, ValueError):
        raise CompatError(
            f"the default of {_name((*keys, field.name))} is {default!r}, which the run's files "
            "cannot record; give it a default that JSON can hold, such as None"
        ) from None


def _is_stored_default(field: dataclasses.Field[Any], value: Any) -> bool:
    try:
        return _has_default(field) and identical(value, _stored_default(field, ()))
    except CompatError:
        return False


def _as_json(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    # For any other value than a dataclass, this raises the TypeError that `json` expects.
    return {field.name: getattr(value, field.name) for field in _settable(value)}


def declared_types(adapter_class: Any, keys: list[str]) -> list[Any]:
    """The types that ``Args`` allows for the arg at ``keys``. ``Any`` counts as none."""
    hints = [getattr(adapter_class, "Args", None) or Any]
    for key in keys:
        hints = [member for hint in hints for member in _members(_hint_within(hint, key))]
    return [hint for hint in hints if hint not in (Any, object)]


def fits_one_of(hints: list[Any], value: Any) -> bool:
    for hint in hints:
        with suppress(_WrongTypeError, CompatError):
            _read_as(hint, value, ())
            return True
    return False


def _hint_within(hint: Any, key: str) -> Any:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        with suppress(NameError):  # `declared_args` will report it.
            return type_hints(hint).get(key, Any)
    inner = typing.get_args(hint)
    return inner[1] if inner and typing.get_origin(hint) in _OBJECTS else Any


def _name(keys: Keys) -> str:
    return json_path(keys).removeprefix("$.")


def _read(hint: Any, value: Any, keys: Keys) -> Any:
    members = _members(hint)
    faults = []
    # `int` goes first, so that `float | int` leaves a whole number whole.
    for member in sorted(members, key=lambda hint: hint is not int):
        try:
            return _read_as(member, value, keys)
        except _WrongTypeError:
            continue
        except CompatError as error:
            faults.append(error)
    if faults:
        raise faults[0]
    expected = " or ".join(map(_expected, members))
    quoting = str in members and not isinstance(value, (dict, list))
    advice = f'; to give it as text, write it as "{json.dumps(value)}"' if quoting else ""
    raise CompatError(f"{_name(keys)} must be {expected}, but is {describe(value)}{advice}")


def _members(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def _choices(hint: Any) -> list[tuple[Any, Any]] | None:
    """For a ``Literal`` or an ``Enum``, each JSON value and what it stands for."""
    if typing.get_origin(hint) is Literal:
        return [(literal, literal) for literal in typing.get_args(hint)]
    if isinstance(hint, enum.EnumMeta):
        return [(member.value, member) for member in typing.cast(Any, hint)]
    return None


def _expected(hint: Any) -> str:
    if choices := _choices(hint):
        return "one of " + ", ".join(describe(written) for written, _ in choices)
    kind = typing.get_origin(hint) or hint
    if items := _fixed_items(hint):
        return f"a list of {len(items)} values"
    return _SCALARS.get(kind) or ("a list" if kind in _LISTS else "an object")


def _fixed_items(hint: Any) -> tuple[Any, ...]:
    items = typing.get_args(hint)
    return items if typing.get_origin(hint) is tuple and ... not in items else ()


def _read_as(hint: Any, value: Any, keys: Keys) -> Any:
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in (Any, object) or (hint in _SCALARS and type(value) is hint):
        return value
    if hint is float and type(value) is int and abs(value) <= sys.float_info.max:
        return float(value)
    if choices := _choices(hint):
        for written, meant in choices:
            if identical(written, value):
                return meant
    elif kind in _LISTS:
        if isinstance(value, list):
            items = _fixed_items(hint) or [inner[0] if inner else Any] * len(value)
            if len(items) == len(value):
                read = [_read(items[i], item, (*keys, i)) for i, item in enumerate(value)]
                return tuple(read) if kind is tuple else read
    elif kind in _OBJECTS:
        if isinstance(value, dict):
            item = inner[1] if inner else Any
            return {key: _read(item, member, (*keys, key)) for key, member in value.items()}
    elif dataclasses.is_dataclass(hint):
        if isinstance(value, dict):
            return _read_dataclass(hint, value, keys)
    elif hint not in _SCALARS:
        raise CompatError(
            f"{_name(keys)} is declared as {hint}, which args cannot hold; declare it as bool, "
            "int, float, str, a Literal, an Enum, a list, a tuple, a dict, a dataclass or Any"
        )
    raise _WrongTypeError


def _read_dataclass(cls: Any, given: dict[str, Any], keys: Keys) -> Any:
    fields = {field.name: field for field in _settable(cls)}
    try:
        hints = type_hints(cls)
    except NameError as error:
        raise CompatError(
            f"a type in {cls.__qualname__} is unknown ({error}); define it at the top of the module"
        ) from None
    for key in given:
        if key not in fields:
            choices = ", ".join(_name((*keys, name)) for name in fields) or "none"
            guess = did_you_mean(key, fields)
            raise CompatError(f"it has no {_name((*keys, key))}; the choices are {choices}{guess}")
    for name, field in fields.items():
        if name not in given and not _has_default(field):
            raise CompatError(f"it needs {_name((*keys, name))}=... in the run entry")
    # A stored default stands for the default itself, which JSON may not give back exactly.
    values = {
        key: _read(hints[key], value, (*keys, key))
        for key, value in given.items()
        if not _is_stored_default(fields[key], value)
    }
    try:
        return cls(**values)
    except (AssertionError, ValueError) as error:  # From the class's own `__post_init__`.
        raise CompatError(f"{cls.__qualname__} refuses {_name(keys)}: {error}") from None
