"""The default back end: straight-line functions between a dataclass and its JSON object.

cattrs and dacite call a hook for every leaf. Here a leaf of the expected type costs one
comparison, and anything else goes to the field's full conversion. The generated source holds only
the names of dataclass fields, never anything from a file.
"""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import cache, lru_cache
from importlib import import_module
from types import MappingProxyType, NoneType, SimpleNamespace
from typing import Any

from compat.convert import rules
from compat.convert.rules import Conversions, Convert
from compat.errors import CompatError
from compat.model.record import NO_FIELDS, Record
from compat.model.shapes import (
    Choice,
    FieldRule,
    Free,
    Items,
    Leaf,
    Shape,
    field_rules,
    is_dataclass_type,
    shape_of,
)
from compat.model.specs import AdapterSpec
from compat.paths import ABSENT

Relax = Callable[[type, FieldRule], FieldRule]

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
    """From a ``hint`` to its JSON."""
    encode, json_of = encoder(hint), _spelling().json_of
    return lambda made: json_of(encode(made))


def unstructure(value: Any) -> Any:
    """The JSON of a dataclass, or of lists and dicts that hold dataclasses and JSON."""
    return _spelling().json_of(encodable(value))


@cache
def encoder(hint: Any) -> Convert:
    """From a ``hint`` to a checked value that is spelt, as ``spelling`` calls it."""
    return _encoders.of_shape(shape_of(hint))


def encodable(value: Any) -> Any:
    """As ``encoder``, where only the value itself says what type it has."""
    cls: type = type(value)
    return _encoder_of_type(cls)(value)


@cache
def _encoder_of_type(cls: type) -> Convert:
    if issubclass(cls, list):
        return rules.each_item(encodable)
    if issubclass(cls, dict):
        return _chained(rules.each_value(encodable), _spelling().with_spelt_keys)
    return _encoders.of_class(cls) if is_dataclass_type(cls) else encoder(Any)


@cache
def _spelling() -> Any:
    """Imported when something is first written, as msgspec would slow down reading a small file."""
    return import_module("compat.convert.spelling")


class _Encoders(Conversions):
    def of_shape(self, shape: Shape) -> Convert:
        convert = super().of_shape(shape)
        if isinstance(shape, (Leaf, Choice, Free)):
            return _chained(convert, _spelling().spelt)
        if isinstance(shape, Items) and shape.container is dict:
            return _chained(convert, _spelling().with_spelt_keys)
        return convert


def _chained(first: Convert, second: Convert) -> Convert:
    return lambda value: second(first(value))


def _class_reader(cls: type) -> Convert:
    field_list = list(field_rules(cls).values())
    if not _is_own(cls):
        lines = ["made = {}", *_reading(field_list, "made['{}']"), "return construct(made, raw)"]
        build = _define("raw", lines, cls, _readers, field_list, construct=rules.constructor(cls))
    else:
        unstored = {field.name for field in fields(cls)} - {*field_rules(cls), "unknown_fields"}
        lines = [
            "made = Unfrozen()",
            *_reading(field_list, "made.{}"),
            *(f"made.{name} = None" for name in unstored),
            "made.unknown_fields = NO_FIELDS if len(raw) == known else unknown_fields(cls, raw)",
            "made.__class__ = cls",
            *_model_checks(cls),
            "return made",
        ]
        build = _define("raw", lines, cls, _readers, field_list, Unfrozen=_unfrozen(cls))
    return rules.class_reader(cls, build, _readers.of_class)


def _class_validator(cls: type, validators: Conversions, relax: Relax | None) -> Convert:
    field_list = [relax(cls, rule) if relax else rule for rule in field_rules(cls).values()]
    # Only the model's own checks need the values.
    has_checks = bool(_model_checks(cls))
    lines = [
        "made = Values()" if has_checks else "made = None",
        *_reading(field_list, "made.{}" if has_checks else "value", copies=False),
        "if len(raw) != known: unknown_fields(cls, raw)",
        *(["cls.__post_init__(made)", "return made"] if has_checks else []),
    ]
    validate = _define("raw", lines, cls, validators, field_list, Values=SimpleNamespace)
    return rules.class_reader(cls, validate, validators.of_class)


def _class_encoder(cls: type) -> Convert:
    """Fills a struct, which is quicker to make and to encode than a dict."""
    from msgspec import defstruct

    spelling, field_list = _spelling(), list(field_rules(cls).values())
    lines = ["if type(made) is not cls: return encoder_of(written_class(cls, made))(made)"]
    # A frozen object's dicts can still change, so the model's own checks run again.
    lines += _model_checks(cls)
    for rule in field_list:
        body = _converting(rule._replace(optional=False), tests=spelling.SPELT_ALIKE)
        if rule.optional:
            body = ["if value is not None:", *_indented(body)]
        lines += [f"value = made.{rule.name}", *body, f"checked_{rule.name} = value"]
    lines.append(f"struct = Struct({', '.join(f'checked_{rule.name}' for rule in field_list)})")
    if issubclass(cls, Record):
        lines.append("if made.unknown_fields is not NO_FIELDS: return with_unknown(made, struct)")

    def with_unknown(made: Record, struct: Any) -> Any:
        raw = spelling.json_of(struct)
        rules.add_unknown_fields(made, raw)
        return spelling.spelt(raw)

    # A struct leaves out the fields that have their default, and no value is ABSENT.
    members = [(rule.name, Any, None if rule.optional else ABSENT) for rule in field_list]
    struct = defstruct(cls.__name__, members, omit_defaults=True, gc=False)
    names = {"Struct": struct, "with_unknown": with_unknown, "encoder_of": _encoders.of_class}
    encode = _define("made", [*lines, "return struct"], cls, _encoders, field_list, **names)
    # A struct can neither write `args` as text, nor escape the letters of a field's name.
    if issubclass(cls, AdapterSpec) or not all(rule.name.isascii() for rule in field_list):
        return _chained(rules.class_writer(cls, _chained(encode, spelling.json_of)), spelling.spelt)
    return encode


def _is_own(cls: type) -> bool:
    """A caller's class may do anything in its constructor, so that is called as usual."""
    return cls.__module__.startswith("compat.model.")


def _model_checks(cls: type) -> list[str]:
    return ["made.__post_init__()"] if _is_own(cls) and hasattr(cls, "__post_init__") else []


def _reading(field_list: list[FieldRule], target: str, *, copies: bool = True) -> list[str]:
    """Lines that convert each field of ``raw`` into ``target``, such as ``"made.{}"``.

    They count the keys that they find in ``known``, which shows whether ``raw`` has any others.
    """
    lines = [
        "if type(raw) is not dict: raw = dict(expect(raw, dict))",
        f"known = {sum(not rule.optional for rule in field_list)}",
    ]
    for rule in field_list:
        name, converting = rule.name, _indented(_converting(rule, copies=copies))
        if rule.optional:
            lines += [f"if '{name}' in raw:", f"    value = raw['{name}']; known += 1", *converting]
            lines.append("else: value = None")
        else:
            lines.append(f"try: value = raw['{name}']")
            lines.append(f"except KeyError: value = field_{name}(ABSENT); known -= 1")
            lines += ["else:", *converting]
        if target != "value":
            lines.append(f"{target.format(name)} = value")
    return lines


def _converting(
    rule: FieldRule, *, copies: bool = False, tests: Mapping[type, str] = MappingProxyType({})
) -> list[str]:
    """Lines that convert ``value``. Leaves, and lists and dicts of them, usually need no call.

    For some types, ``tests`` has the source of a further test that a leaf ``{0}`` must pass.
    """
    name, shape = rule.name, rule.shape
    in_full = f"value = field_{name}(value)"

    def is_plain(variable: str, types: Iterable[type]) -> str:
        options = [
            f"{variable} is None"
            if cls is NoneType
            else f"type({variable}) is {cls.__name__} and {tests.get(cls, 'True').format(variable)}"
            for cls in types
        ]
        return f"({' or '.join(options) or False})"

    if isinstance(shape, Leaf):
        return [f"if not {is_plain('value', rule.plain_types)}: {in_full}"]
    if isinstance(shape, Items) and isinstance(shape.item, Leaf) and shape.container is not tuple:
        loop, test = "for item in value:", is_plain("item", shape.item.types)
        if shape.container is dict:
            loop, test = "for key in value:", f"{is_plain('key', [str])} and {test}"
        return [
            f"if type(value) is {shape.container.__name__}:",
            f"    {loop}",
            *(["        item = value[key]"] if shape.container is dict else []),
            f"        if not ({test}):",
            f"            {in_full}; break",
            *(["    else: value = value.copy()"] if copies else []),
            f"elif not {is_plain('value', rule.plain_types)}: {in_full}",
        ]
    lines = [
        f"try: value = shape_{name}(value)",
        f"except CompatError as error: raise error.within('{name}') from None",
    ]
    return ["if value is not None:", *_indented(lines)] if rule.optional else lines


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _unfrozen(cls: type) -> type:
    """A subclass to fill in and then turn into ``cls``: a frozen ``__init__`` is 5x as slow."""
    plain = {name: vars(object)[name] for name in ("__init__", "__setattr__", "__delattr__")}
    return type(cls.__name__, (cls,), {"__slots__": (), **plain})


def _define(
    argument: str,
    lines: list[str],
    cls: type,
    conversions: Conversions,
    field_list: list[FieldRule],
    **names: Any,
) -> Convert:
    """Compile ``lines`` as a function of ``argument``, with the names that they use."""
    names |= {"cls": cls, "ABSENT": ABSENT, "CompatError": CompatError, "NO_FIELDS": NO_FIELDS}
    for helper in (rules.expect, rules.unknown_fields, rules.written_class):
        names[helper.__name__] = helper
    for rule in field_list:
        names[f"field_{rule.name}"] = conversions.of_field(rule)
        names[f"shape_{rule.name}"] = conversions.of_shape(rule.shape)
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
_encoders = _Encoders(_once_per_class(_class_encoder), writing=True)
