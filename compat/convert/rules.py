"""The checks and conversions that all three back ends are built from. Nothing is coerced."""

import dataclasses
import enum
import json
from collections.abc import Callable, Mapping
from functools import partial
from operator import length_hint
from typing import Any

from compat.errors import CompatError, describe, mismatch
from compat.model import shapes
from compat.model.record import Record
from compat.model.shapes import TYPE_NAMES, FieldRule, Shape, class_for, field_rules
from compat.model.specs import AdapterSpec
from compat.paths import ABSENT
from compat.steps.builtin import STEPS
from compat.steps.engine import Migrator
from compat.values import copy_json, identical, parse_args_text

Convert = Callable[[Any], Any]
MISSING_KEY = "this key is missing"

upgrade = Migrator(STEPS, counting=False)


@dataclasses.dataclass(frozen=True)
class Conversions:
    """Makes the functions that check and copy a value, from JSON or to it."""

    # The back end's function for a dataclass, or for a type that JSON lacks.
    of_class: Callable[[Any], Convert]
    writing: bool = False

    def of_shape(self, shape: Shape) -> Convert:
        match shape:
            case shapes.Leaf():
                return shape.check
            case shapes.Choice(options):
                return partial(_choose, options, self.writing)
            case shapes.Free(containers):
                return lambda value: copy_json(expect(value, *containers))
            case shapes.Nullable(item):
                convert = self.of_shape(item)
                return lambda value: None if value is None else convert(value)
            case shapes.Items(container, item) if container is dict:
                return each_value(self.of_shape(item))
            case shapes.Items(container, item):
                convert = self.of_list(item)
                return convert if container is list else self._of_tuple(convert)
            case shapes.FixedTuple(parts):
                return self._of_tuple(partial(_each_part, list(map(self.of_shape, parts))))
        return self.of_class(shape.cls if isinstance(shape, shapes.Nested) else shape.hint)

    def of_list(self, item: Shape) -> Convert:
        return each_item(self.of_shape(item))

    def of_field(self, rule: FieldRule) -> Convert:
        """Takes ``ABSENT`` too, and names the field in errors."""
        convert = self.of_shape(rule.shape)
        name, optional, required = rule.name, rule.optional, rule.required

        def convert_field(value: Any) -> Any:
            if value is ABSENT:
                if required:
                    raise CompatError(MISSING_KEY, keys=(name,))
                return rule.default() if rule.declaration.init else ABSENT
            try:
                return None if optional and value is None else convert(value)
            except CompatError as error:
                raise error.within(name) from None

        return convert_field

    def _of_tuple(self, convert_list: Convert) -> Convert:
        if self.writing:
            return lambda made: convert_list(list(expect(made, tuple)))
        return lambda raw: tuple(convert_list(raw))


def expect(value: Any, *containers: type) -> Any:
    if containers and not isinstance(value, containers):
        raise mismatch(" or ".join(TYPE_NAMES[container] for container in containers), value)
    return value


def unsupported(hint: Any) -> Convert:
    def refuse(value: Any) -> Any:
        raise CompatError(
            f"JSON has no form for the type {getattr(hint, '__name__', hint)}; declare the field "
            "as text, or give your own cattrs converter a hook and call register_cattrs_hooks"
        )

    return refuse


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


def each_value(convert: Convert) -> Convert:
    def convert_dict(members: Any) -> dict[str, Any]:
        converted = {}
        for key, value in expect(members, dict).items():
            if not isinstance(key, str):
                raise CompatError(f"the key {key!r} is not a string; use str(key)")
            try:
                converted[key] = convert(value)
            except CompatError as error:
                raise error.within(key) from None
        return converted

    return convert_dict


def _each_part(converts: list[Convert], items: Any) -> list[Any]:
    if len(expect(items, list)) != len(converts):
        raise CompatError(f"expected {len(converts)} items, found {len(items)}")
    return list(each_item(lambda pair: pair[0](pair[1]))(list(zip(converts, items, strict=True))))


def _choose(options: tuple[Any, ...], writing: bool, value: Any) -> Any:
    stored = [option.value if isinstance(option, enum.Enum) else option for option in options]
    given, results = (options, stored) if writing else (stored, options)
    for candidate, result in zip(given, results, strict=True):
        if identical(candidate, value):
            return copy_json(result) if writing else result
    raise mismatch(f"one of {', '.join(map(describe, stored))}", value)


def constructor(cls: type) -> Callable[[dict[str, Any], dict[str, Any]], Any]:
    """Builds a ``cls`` from its converted fields and the JSON object that they came from."""
    rules = field_rules(cls)
    is_known = frozenset(rules).issuperset
    set_later = [name for name, rule in rules.items() if not rule.declaration.init]

    def construct(values: dict[str, Any], raw: dict[str, Any]) -> Any:
        if not is_known(raw):
            values["unknown_fields"] = unknown_fields(cls, raw)
        if not set_later:
            return cls(**values)
        made = cls(**{name: value for name, value in values.items() if name not in set_later})
        # What the file holds outranks what the constructor works out.
        for name in raw.keys() & set_later:
            object.__setattr__(made, name, values[name])
        return made

    return construct


def unknown_fields(cls: type, raw: Mapping[str, Any]) -> dict[str, Any]:
    """The members of ``raw`` that ``cls`` does not declare."""
    known = field_rules(cls)
    unknown = {key: value for key, value in raw.items() if key not in known}
    if not issubclass(cls, Record):
        reason = (
            f"{cls.__name__} has no such field; add one, derive the class from compat.Record to "
            "keep such keys, or rename or remove the key with a step"
        )
        raise CompatError(reason, keys=(next(iter(unknown)),))
    return dict(each_value(copy_json)(unknown))


def add_unknown_fields(record: Record, raw: dict[str, Any]) -> None:
    cls: type = type(record)
    for key, value in each_value(copy_json)(dict(record.unknown_fields)).items():
        if key in field_rules(cls):
            raise CompatError("unknown_fields repeats a declared field", keys=(key,))
        raw[key] = value


def class_reader(cls: type, build: Convert, reader_of: Callable[[type], Convert]) -> Convert:
    """Add to ``build`` what perturbations and adapter specs need beyond their fields."""

    def read_perturbation(raw: Any) -> Any:
        chosen = class_for(cls, raw)
        return (build if chosen is cls else reader_of(chosen))(raw)

    def read_adapter_spec(raw: Any) -> Any:
        text = expect(raw, dict).get("args")
        if not isinstance(text, str):
            return build(raw)
        spec = build({**raw, "args": parse_args_text(text)})
        object.__setattr__(spec, "args_text", text)
        return spec

    if shapes.is_perturbation_base(cls):
        return read_perturbation
    return read_adapter_spec if issubclass(cls, AdapterSpec) else build


def class_writer(cls: type, write: Convert) -> Convert:
    """Add to ``write`` that ``args`` which was read as JSON text is written as text again."""

    def write_adapter_spec(spec: AdapterSpec) -> Any:
        raw = write(spec)
        if type(spec) is cls and spec.args_text is not None and spec.args is not None:
            current = json.dumps(raw["args"])
            unchanged = current == json.dumps(parse_args_text(spec.args_text))
            raw["args"] = spec.args_text if unchanged else current
        return raw

    return write_adapter_spec if issubclass(cls, AdapterSpec) else write


def written_class(declared: type, made: Any) -> type:
    """A subclass is written by its own function, or it would lose its fields."""
    if not isinstance(made, declared):
        raise mismatch(f"an instance of {declared.__name__}", made)
    return type(made)
