"""Straight-line functions between a dataclass and its JSON object, for the cattrs hooks.

cattrs' own generator calls a hook for every leaf and has no place for unknown keys. Here a leaf
of the expected type costs one comparison, and anything else goes to the field's full conversion.
The source text holds only the names of dataclass fields, never anything from a file.
"""

from dataclasses import fields
from types import NoneType
from typing import Any

from compat.convert import rules
from compat.convert.rules import Convert, Delegate
from compat.model.errors import CompatError
from compat.model.paths import ABSENT
from compat.model.record import NO_FIELDS, Record
from compat.model.shapes import FieldRule, Items, Leaf, Nested, field_rules

_COPY = "    else: value = value.copy()"
_EXPECT_OBJECT = "if type(raw) is not dict: expect(raw, dict)"


def structure_function(cls: type, delegate: Delegate) -> Convert:
    own = _is_own(cls)
    assign = ("made.{} = {}" if own else "made['{}'] = {}").format
    lines = [_EXPECT_OBJECT, f"made = {'Unfrozen()' if own else {}}"]
    for name, rule in field_rules(cls).items():
        lines += [_lookup(rule), *_conversion(rule), assign(name, "value")]
    unknown = "NO_FIELDS if is_known(raw) else unknown_fields(cls, raw)"
    lines.append(assign("unknown_fields", unknown) if issubclass(cls, Record) else unknown)
    if own:
        others = {each.name for each in fields(cls)} - {*field_rules(cls), "unknown_fields"}
        lines += [assign(name, None) for name in others]
        lines += ["made.__class__ = cls", *["made.__post_init__()"] * hasattr(cls, "__post_init__")]
    lines.append("return made" if own else "return cls(**made)")
    return _define("raw", lines, cls, delegate, Unfrozen=own and _unfrozen(cls))


def validating_function(cls: type, delegate: Delegate) -> Convert:
    """Refuses what the structure function refuses, and builds nothing that it can do without."""
    if hasattr(cls, "__post_init__"):
        return structure_function(cls, delegate)
    lines = [_EXPECT_OBJECT]
    for rule in field_rules(cls).values():
        lines += [_lookup(rule), *(line for line in _conversion(rule) if line != _COPY)]
    return _define("raw", [*lines, "if not is_known(raw): unknown_fields(cls, raw)"], cls, delegate)


def unstructure_function(cls: type, delegate: Delegate, for_other_class: Convert) -> Convert:
    lines = ["if type(made) is not cls: return for_other_class(made)", "raw = {}"]
    # A frozen object's dicts can still change, so the model's own checks run again.
    lines += ["made.__post_init__()"] * (_is_own(cls) and hasattr(cls, "__post_init__"))
    for name, rule in field_rules(cls).items():
        body = [*_conversion(rule._replace(optional=False)), f"raw['{name}'] = value"]
        lines.append(f"value = made.{name}")
        lines += (
            ["if value is not None:", *(f"    {line}" for line in body)] if rule.optional else body
        )
    if issubclass(cls, Record):
        lines.append("if made.unknown_fields is not NO_FIELDS: add_unknown_fields(made, raw)")
    return _define("made", [*lines, "return raw"], cls, delegate, for_other_class=for_other_class)


def _is_own(cls: type) -> bool:
    """A caller's class may do anything in its constructor, so that is called as usual."""
    return cls.__module__.startswith("compat.model.")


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
    if isinstance(shape, Items) and isinstance(shape.item, Leaf):
        odd_item = _is_none_of(
            "item" if shape.container is list else "value[item]", shape.item.types
        )
        return [
            f"if type(value) is {shape.container.__name__}:",
            "    for item in value:",
            f"        if {odd_item}{' or type(item) is not str' * (shape.container is dict)}:",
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
    argument: str, lines: list[str], cls: type, delegate: Delegate, **names: Any
) -> Convert:
    names |= {
        "cls": cls,
        "CompatError": CompatError,
        "is_known": frozenset(field_rules(cls)).issuperset,
        "NO_FIELDS": NO_FIELDS,
        "ABSENT": ABSENT,
        "expect": rules.expect,
        "unknown_fields": rules.unknown_fields,
        "add_unknown_fields": rules.add_unknown_fields,
    }
    for name, rule in field_rules(cls).items():
        names[f"convert_{name}"] = rules.field_conversion(rule, delegate)
        if isinstance(rule.shape, Nested):
            names[f"nested_{name}"] = delegate(rule.shape.cls)
    source = "\n    ".join([f"def convert({argument}):", *lines])
    exec(compile(source, f"<compat hook for {cls.__name__}>", "exec"), names)
    function: Convert = names["convert"]
    return function
