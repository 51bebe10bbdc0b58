"""The default back end: straight-line functions between a dataclass and its JSON object.

cattrs and dacite call a hook for every leaf. Here a leaf of the expected type costs one
comparison, and anything else goes to the field's full conversion. The generated source holds only
the names of dataclass fields, never anything from a file.
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache, lru_cache
from types import NoneType, SimpleNamespace
from typing import Any

from compat.convert import rules
from compat.convert.rules import Conversions, Convert
from compat.errors import CompatError
from compat.model.record import NO_FIELDS, Record
from compat.model.shapes import (
    FieldRule,
    Items,
    Leaf,
    Nested,
    field_rules,
    is_dataclass_type,
    shape_of,
)
from compat.paths import ABSENT
from compat.values import copy_json

Relax = Callable[[type, FieldRule], FieldRule]

_COPY = "    else: value = value.copy()"
_EXPECT_OBJECT = "if type(raw) is not dict: expect(raw, dict)"
_generating = threading.RLock()


@cache
def reader(hint: Any) -> Convert:
    """From JSON in the current shape to a ``hint``."""
    return _readers.of_shape(shape_of(hint))


@lru_cache
def validator(hint: Any, relax: Relax | None = None) -> Convert:
    """Raises what ``reader`` would, in half the time. ``relax`` may weaken each field's rule."""

    def generate(cls: type) -> Convert:
        return _class_validator(cls, validators, relax)

    validators = Conversions(_once_per_class(generate))
    return validators.of_shape(shape_of(hint))


@cache
def writer(hint: Any) -> Convert:
    return _writers.of_shape(shape_of(hint))


def unstructure(value: Any) -> Any:
    """The JSON of a dataclass, or of lists and dicts that hold dataclasses and JSON."""
    cls: type = type(value)
    return _writer_of_type(cls)(value)


@cache
def _writer_of_type(cls: type) -> Convert:
    if issubclass(cls, list):
        return rules.each_item(unstructure)
    if issubclass(cls, dict):
        return rules.each_value(unstructure)
    return _writers.of_class(cls) if is_dataclass_type(cls) else copy_json


def _class_reader(cls: type) -> Convert:
    own = _is_own(cls)
    assign = ("made.{} = value" if own else "made['{}'] = value").format
    lines = [_EXPECT_OBJECT, "made = Unfrozen()" if own else "made = {}"]
    for name, rule in field_rules(cls).items():
        lines += [_lookup(rule), *_conversion(rule), assign(name)]
    if own:
        unstored = {each.name for each in fields(cls)} - {*field_rules(cls), "unknown_fields"}
        lines += [f"made.{name} = None" for name in unstored]
        lines += [
            "made.unknown_fields = NO_FIELDS if is_known(raw) else unknown_fields(cls, raw)",
            "made.__class__ = cls",
            *_model_checks(cls),
            "return made",
        ]
        build = _define("raw", lines, cls, _readers, Unfrozen=_unfrozen(cls))
    else:
        lines.append("return construct(made, raw)")
        build = _define("raw", lines, cls, _readers, construct=rules.constructor(cls))
    return rules.class_reader(cls, build, _readers.of_class)


def _class_validator(cls: type, validators: Conversions, relax: Relax | None) -> Convert:
    checked = [relax(cls, rule) if relax else rule for rule in field_rules(cls).values()]
    has_checks = bool(_model_checks(cls))
    lines = [_EXPECT_OBJECT, "made = Values()" if has_checks else "made = None"]
    for rule in checked:
        lines += [_lookup(rule), *(line for line in _conversion(rule) if line != _COPY)]
        if has_checks:
            lines.append(f"made.{rule.name} = value")
    lines.append("if not is_known(raw): unknown_fields(cls, raw)")
    lines += ["cls.__post_init__(made)", "return made"] if has_checks else []
    validate = _define("raw", lines, cls, validators, checked, Values=SimpleNamespace)
    return rules.class_reader(cls, validate, validators.of_class)


def _class_writer(cls: type) -> Convert:
    lines = ["if type(made) is not cls: return writer_of(written_class(cls, made))(made)"]
    # A frozen object's dicts can still change, so the model's own checks run again.
    lines += [*_model_checks(cls), "raw = {}"]
    for name, rule in field_rules(cls).items():
        body = [*_conversion(rule._replace(optional=False)), f"raw['{name}'] = value"]
        if rule.optional:
            body = ["if value is not None:", *(f"    {line}" for line in body)]
        lines += [f"value = made.{name}", *body]
    if issubclass(cls, Record):
        lines.append("if made.unknown_fields is not NO_FIELDS: add_unknown_fields(made, raw)")
    write = _define("made", [*lines, "return raw"], cls, _writers, writer_of=_writers.of_class)
    return rules.class_writer(cls, write)


def _is_own(cls: type) -> bool:
    """A caller's class may do anything in its constructor, so that is called as usual."""
    return cls.__module__.startswith("compat.model.")


def _model_checks(cls: type) -> list[str]:
    return ["made.__post_init__()"] if _is_own(cls) and hasattr(cls, "__post_init__") else []


def _lookup(rule: FieldRule) -> str:
    return f"value = raw.get('{rule.name}'{'' if rule.optional else ', ABSENT'})"


def _conversion(rule: FieldRule) -> list[str]:
    """Lines that leave ``value`` converted. They save calls where a file has many values."""
    in_full = f"value = convert_{rule.name}(value)"
    unusual = _is_none_of("value", rule.plain_types)
    shape = rule.shape
    if isinstance(shape, Nested) and not rule.optional:
        return [
            f"if value is ABSENT: {in_full}",
            "else:",
            f"    try: value = nested_{rule.name}(value)",
            f"    except CompatError as error: raise error.within('{rule.name}') from None",
        ]
    if isinstance(shape, Items) and isinstance(shape.item, Leaf) and shape.container is not tuple:
        odd_item = _is_none_of("item", shape.item.types)
        if shape.container is dict:
            odd_item = f"{_is_none_of('value[item]', shape.item.types)} or type(item) is not str"
        return [
            f"if type(value) is {shape.container.__name__}:",
            "    for item in value:",
            f"        if {odd_item}:",
            f"            {in_full}; break",
            _COPY,
            f"elif {unusual}: {in_full}",
        ]
    return [f"if {unusual}: {in_full}"]


def _is_none_of(value: str, types: tuple[type, ...]) -> str:
    tests = [
        f"{value} is not None" if each is NoneType else f"type({value}) is not {each.__name__}"
        for each in types
    ]
    return " and ".join(tests) or "True"


def _unfrozen(cls: type) -> type:
    """A subclass to fill in and then turn into ``cls``: a frozen ``__init__`` is 5x as slow."""
    plain = {name: vars(object)[name] for name in ("__init__", "__setattr__", "__delattr__")}
    return type(cls.__name__, (cls,), {"__slots__": (), **plain})


def _define(
    argument: str,
    lines: list[str],
    cls: type,
    conversions: Conversions,
    checked: Iterable[FieldRule] = (),
    **names: Any,
) -> Convert:
    names |= {"cls": cls, "is_known": frozenset(field_rules(cls)).issuperset}
    names |= {"ABSENT": ABSENT, "CompatError": CompatError, "NO_FIELDS": NO_FIELDS}
    for helper in (
        rules.expect,
        rules.unknown_fields,
        rules.add_unknown_fields,
        rules.written_class,
    ):
        names[helper.__name__] = helper
    for rule in checked or field_rules(cls).values():
        names[f"convert_{rule.name}"] = conversions.of_field(rule)
        if isinstance(rule.shape, Nested):
            names[f"nested_{rule.name}"] = conversions.of_class(rule.shape.cls)
    source = "\n    ".join([f"def convert({argument}):", *lines])
    exec(compile(source, f"<compat function for {cls.__name__}>", "exec"), names)
    function: Convert = names["convert"]
    return function


def _once_per_class(generate: Callable[[type], Convert]) -> Callable[[Any], Convert]:
    made: dict[type, Convert] = {}

    def get(cls: Any) -> Convert:
        with _generating:
            if cls not in made:
                # Holds the place while the function is generated, for a class that contains itself.
                made[cls] = lambda value: get(cls)(value)
                try:
                    made[cls] = generate(cls) if is_dataclass_type(cls) else rules.unsupported(cls)
                except BaseException:
                    del made[cls]
                    raise
            return made[cls]

    return get


_readers = Conversions(_once_per_class(_class_reader))
_writers = Conversions(_once_per_class(_class_writer), writing=True)
