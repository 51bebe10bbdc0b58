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
    field_rules,
    is_dataclass_type,
    nested_class,
    shape_of,
)
from compat.model.specs import AdapterSpec
from compat.paths import ABSENT
from compat.values import copy_json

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
    return _writers.of_shape(shape_of(hint))


def encodable(items: list[Any], hint: Any = None) -> list[Any]:
    """As ``writer`` or, without a hint, ``unstructure``, but only fit for ``spelling.text_of``."""
    convert = _encoders.of_shape(shape_of(hint)) if hint else rules.each_item(_encodable_item)
    converted: list[Any] = convert(items)
    return converted


def _encodable_item(item: Any) -> Any:
    cls: type = type(item)
    return _encoder_of_type(cls)(item)


@cache
def _encoder_of_type(cls: type) -> Convert:
    from compat.convert.spelling import spelt

    if is_dataclass_type(cls):
        return _encoders.of_class(cls)
    return lambda value: spelt(unstructure(value))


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
    field_list = list(field_rules(cls).values())
    if not _is_own(cls):
        lines = ["made = {}", *_reading(field_list, "made['{}']"), "return construct(made, raw)"]
        build = _define("raw", lines, cls, _readers, construct=rules.constructor(cls))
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
        build = _define("raw", lines, cls, _readers, Unfrozen=_unfrozen(cls))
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


def _class_writer(cls: type) -> Convert:
    lines = ["if type(made) is not cls: return writer_of(written_class(cls, made))(made)"]
    # A frozen object's dicts can still change, so the model's own checks run again.
    lines += [*_model_checks(cls), "raw = {}"]
    for name, rule in field_rules(cls).items():
        body = [*_converting(rule._replace(optional=False)), f"raw['{name}'] = value"]
        if rule.optional:
            body = ["if value is not None:", *_indented(body)]
        lines += [f"value = made.{name}", *body]
    if issubclass(cls, Record):
        lines.append("if made.unknown_fields is not NO_FIELDS: add_unknown_fields(made, raw)")
    write = _define("made", [*lines, "return raw"], cls, _writers, writer_of=_writers.of_class)
    return rules.class_writer(cls, write)


def _class_encoder(cls: type) -> Convert:
    """Fills a struct, which is quicker to make and to encode than a dict."""
    import msgspec

    from compat.convert.spelling import SPELT_ALIKE, spelt

    write, field_list = _writers.of_class(cls), list(field_rules(cls).values())
    if not _is_own(cls) or issubclass(cls, AdapterSpec):
        return lambda made: spelt(write(made))
    lines = [
        "if type(made) is not cls or made.unknown_fields is not NO_FIELDS:",
        "    return spelt(write(made))",
        *_model_checks(cls),
    ]
    for rule in field_list:
        name = rule.name
        if isinstance(rule.shape, Leaf):
            tests = [
                f"type(value) is {leaf.__name__} and {SPELT_ALIKE.get(leaf, True)}"
                for leaf in rule.shape.types
            ]
            body = [f"if not ({' or '.join(tests)}): value = spelt(field_{name}(value))"]
        else:
            body = _converting(rule._replace(optional=False), copies=False)
            body += [] if nested_class(rule.shape) else ["if value: value = spelt(value)"]
        if rule.optional:
            body = ["if value is not None:", *_indented(body)]
        lines += [f"value = made.{name}", *body, f"{name}_value = value"]
    lines.append(f"return Struct({', '.join(f'{rule.name}_value' for rule in field_list)})")
    # A struct leaves out the fields that have their default.
    members = [(rule.name, Any, None if rule.optional else ABSENT) for rule in field_list]
    struct = msgspec.defstruct(cls.__name__, members, omit_defaults=True, gc=False)
    return _define("made", lines, cls, _encoders, Struct=struct, spelt=spelt, write=write)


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


def _converting(rule: FieldRule, *, copies: bool = True) -> list[str]:
    """Lines that convert ``value``. Leaves, and lists and dicts of them, usually need no call."""
    name, shape = rule.name, rule.shape
    in_full = f"value = field_{name}(value)"
    is_unusual = _is_none_of("value", rule.plain_types)
    if isinstance(shape, Leaf):
        return [f"if {is_unusual}: {in_full}"]
    if isinstance(shape, Items) and isinstance(shape.item, Leaf) and shape.container is not tuple:
        is_odd = _is_none_of("item", shape.item.types)
        if shape.container is dict:
            is_odd = f"{_is_none_of('value[item]', shape.item.types)} or type(item) is not str"
        return [
            f"if type(value) is {shape.container.__name__}:",
            "    for item in value:",
            f"        if {is_odd}:",
            f"            {in_full}; break",
            *(["    else: value = value.copy()"] if copies else []),
            f"elif {is_unusual}: {in_full}",
        ]
    lines = [
        f"try: value = shape_{name}(value)",
        f"except CompatError as error: raise error.within('{name}') from None",
    ]
    return ["if value is not None:", *_indented(lines)] if rule.optional else lines


def _is_none_of(value: str, types: tuple[type, ...]) -> str:
    tests = [
        f"{value} is not None" if cls is NoneType else f"type({value}) is not {cls.__name__}"
        for cls in types
    ]
    return " and ".join(tests) or "True"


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
    checked: Iterable[FieldRule] = (),
    **names: Any,
) -> Convert:
    """Compile ``lines`` as a function of ``argument``, with the names that they use."""
    names |= {"cls": cls, "ABSENT": ABSENT, "CompatError": CompatError, "NO_FIELDS": NO_FIELDS}
    for helper in (
        rules.expect,
        rules.unknown_fields,
        rules.add_unknown_fields,
        rules.written_class,
    ):
        names[helper.__name__] = helper
    for rule in checked or field_rules(cls).values():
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
_writers = Conversions(_once_per_class(_class_writer), writing=True)
_encoders = Conversions(_once_per_class(_class_encoder), writing=True)
