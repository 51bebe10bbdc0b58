"""The checks and conversions that the cattrs hooks and the dacite hooks are both built from."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from operator import length_hint
from typing import Any

from compat.migrations.driver import Migrator
from compat.migrations.steps import STEPS
from compat.model.errors import CompatError, mismatch
from compat.model.paths import ABSENT
from compat.model.record import Record
from compat.model.shapes import FieldRule, Free, Items, Leaf, Nested, Nullable, Shape, field_rules
from compat.model.specs import AdapterSpec
from compat.model.values import copy_json, parse_args_text

Convert = Callable[[Any], Any]
# Gives the conversion of a dataclass, or of a type that JSON lacks.
Delegate = Callable[[Any], Convert]

_CONTAINER_NAMES: dict[type, str] = {dict: "an object", list: "a list"}

upgrade = Migrator(STEPS, counting=False)


def conversion(shape: Shape, delegate: Delegate) -> Convert:
    """Check a value against ``shape`` and copy it, in either direction. Nothing is coerced."""
    if isinstance(shape, Leaf):
        return shape.check
    if isinstance(shape, Free):
        return lambda value: copy_json(expect(value, *shape.containers))
    if isinstance(shape, Nullable):
        inner = conversion(shape.shape, delegate)
        return lambda value: None if value is None else inner(value)
    if isinstance(shape, Items):
        item = conversion(shape.item, delegate)
        if shape.container is list:
            return each_item(item)
        return each_value(item, shape.item.types if isinstance(shape.item, Leaf) else ())
    return delegate(shape.cls if isinstance(shape, Nested) else shape.hint)


def field_conversion(rule: FieldRule, delegate: Delegate) -> Convert:
    """The conversion of one field, which takes ``ABSENT`` too and names the field in errors."""
    convert = conversion(rule.shape, delegate)
    name, optional, required = rule.name, rule.optional, rule.required

    def convert_field(value: Any) -> Any:
        if value is ABSENT:
            if required:
                raise CompatError("this key is missing", keys=(name,))
            return None if optional else rule.default()
        try:
            return None if optional and value is None else convert(value)
        except CompatError as error:
            raise error.within(name) from None

    return convert_field


def expect(value: Any, *containers: type) -> Any:
    if containers and not isinstance(value, containers):
        raise mismatch(" or ".join(_CONTAINER_NAMES[each] for each in containers), value)
    return value


def each_item(convert: Convert) -> Convert:
    def convert_list(items: Any) -> list[Any]:
        if type(items) is not list:
            expect(items, list)
        remaining = iter(items)
        try:
            return [convert(item) for item in remaining] if items else []
        except CompatError as error:
            raise error.within(len(items) - length_hint(remaining) - 1) from None

    return convert_list


def each_value(convert: Convert, plain_types: tuple[type, ...] = ()) -> Convert:
    def convert_dict(members: Any) -> dict[str, Any]:
        converted: dict[str, Any] = dict(
            members if type(members) is dict else expect(members, dict)
        )
        for key, value in members.items():
            if type(key) is not str and not isinstance(key, str):
                raise CompatError(f"the key {key!r} is not a string; use str(key)")
            if type(value) not in plain_types:
                try:
                    converted[key] = convert(value)
                except CompatError as error:
                    raise error.within(key) from None
        return converted

    return convert_dict


def unknown_fields(cls: type, raw: Mapping[str, Any]) -> dict[str, Any]:
    """The members of ``raw`` that ``cls`` does not declare."""
    known = field_rules(cls)
    unknown: dict[str, Any] = copy_json({k: v for k, v in raw.items() if k not in known})
    if unknown and not issubclass(cls, Record):
        reason = f"{cls.__name__} has no such field; derive it from compat.Record to keep the key"
        raise CompatError(reason, keys=(next(iter(unknown)),))
    return unknown


def add_unknown_fields(record: Record, raw: dict[str, Any]) -> None:
    cls: type = type(record)
    for key, value in copy_json(dict(record.unknown_fields)).items():
        if key in field_rules(cls):
            raise CompatError("unknown_fields repeats a declared field", keys=(key,))
        raw[key] = value


def reading_args_text(cls: type, build: Convert) -> Convert:
    """Let an adapter spec's ``args`` be JSON text, and remember that it was."""
    if not issubclass(cls, AdapterSpec):
        return build

    def build_spec(raw: Any) -> Any:
        text = expect(raw, dict).get("args")
        if not isinstance(text, str):
            return build(raw)
        return dataclasses.replace(build({**raw, "args": parse_args_text(text)}), args_text=text)

    return build_spec


def writing_args_text(cls: type, write: Convert) -> Convert:
    if not issubclass(cls, AdapterSpec):
        return write

    def write_spec(spec: AdapterSpec) -> Any:
        raw = write(spec)
        if type(spec) is cls and spec.args_text is not None and spec.args is not None:
            current = json.dumps(raw["args"])
            unchanged = current == json.dumps(parse_args_text(spec.args_text))
            raw["args"] = spec.args_text if unchanged else current
        return raw

    return write_spec
