"""Straight-line functions between a dataclass and its JSON object, for the cattrs hooks.

cattrs' own generator calls a hook for every leaf and has no place for unknown keys. Here a leaf
of the expected type costs one comparison, and anything else goes to the field's full conversion.
The source text holds only the names of dataclass fields, never anything from a file.
"""

from typing import Any

from compat.convert import rules
from compat.convert.rules import Convert, Delegate
from compat.model.record import NO_FIELDS, Record
from compat.model.shapes import FieldRule, Leaf, field_rules


def structure_function(cls: type, delegate: Delegate) -> Convert:
    own = cls.__module__.startswith("compat.model.")
    lines = [
        "if type(raw) is not dict: expect(raw, dict)",
        "made = Unfrozen()" if own else "made = {}",
    ]
    target = "made.{}" if own else "made['{}']"
    for name, rule in field_rules(cls).items():
        lookup = f"raw.get('{name}')" if rule.optional else f"raw.get('{name}', ABSENT)"
        lines += [f"value = {lookup}", f"{target.format(name)} = {_converted(rule)}"]
    unknown = "NO_FIELDS if is_known(raw) else unknown_fields(cls, raw)"
    lines.append(
        f"{target.format('unknown_fields')} = {unknown}" if issubclass(cls, Record) else unknown
    )
    if own:
        hidden = cls.__dataclass_fields__.keys() - field_rules(cls).keys() - {"unknown_fields"}  # type: ignore[attr-defined]
        lines += [f"made.{name} = None" for name in hidden]
        lines.append("made.__class__ = cls")
        lines += ["made.__post_init__()"] * hasattr(cls, "__post_init__")
    lines.append("return made" if own else "return cls(**made)")
    return _define(
        "raw",
        lines,
        cls,
        delegate,
        Unfrozen=own and _unfrozen(cls),
        is_known=frozenset(field_rules(cls)).issuperset,
        NO_FIELDS=NO_FIELDS,
    )


def unstructure_function(cls: type, delegate: Delegate) -> Convert:
    lines = ["raw = {}"]
    for name, rule in field_rules(cls).items():
        condition = "if value is not None: " if rule.optional else ""
        converted = _converted(rule._replace(optional=False))
        lines += [f"value = made.{name}", f"{condition}raw['{name}'] = {converted}"]
    if issubclass(cls, Record):
        lines.append("if made.unknown_fields: add_unknown_fields(made, raw)")
    return _define("made", [*lines, "return raw"], cls, delegate)


def _converted(rule: FieldRule) -> str:
    plain_types = rule.shape.types if isinstance(rule.shape, Leaf) else ()
    passes = [f"type(value) is {each.__name__}" for each in plain_types]
    passes += ["value is None"] * rule.optional
    full = f"convert_{rule.name}(value)"
    return f"value if {' or '.join(passes)} else {full}" if passes else full


def _unfrozen(cls: type) -> type:
    """A subclass to fill in and then turn into ``cls``: a frozen ``__init__`` is 5x as slow."""
    plain = {name: vars(object)[name] for name in ("__init__", "__setattr__", "__delattr__")}
    return type(cls.__name__, (cls,), {"__slots__": (), **plain})


def _define(
    argument: str, lines: list[str], cls: type, delegate: Delegate, **names: Any
) -> Convert:
    names |= {
        "cls": cls,
        "ABSENT": rules.ABSENT,
        "expect": rules.expect,
        "unknown_fields": rules.unknown_fields,
        "add_unknown_fields": rules.add_unknown_fields,
    }
    for name, rule in field_rules(cls).items():
        names[f"convert_{name}"] = rules.field_conversion(rule, delegate)
    source = "\n    ".join([f"def convert({argument}):", *lines])
    exec(compile(source, f"<compat hook for {cls.__name__}>", "exec"), names)
    function: Convert = names["convert"]
    return function
