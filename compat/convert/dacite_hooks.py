"""The dacite back end. dacite walks from each object to those inside it; it does not write."""

from collections.abc import Iterator
from dataclasses import make_dataclass
from functools import cache
from typing import Any

import dacite

from compat.convert import rules
from compat.convert.rules import Conversions, Convert
from compat.errors import CompatError
from compat.model.record import Record
from compat.model.shapes import (
    Items,
    Leaf,
    Nested,
    Shape,
    field_rules,
    is_dataclass_type,
    nested_class,
    shape_of,
)
from compat.paths import ABSENT


def dacite_config() -> dacite.Config:
    """A configuration for ``dacite.from_dict`` that reads the model classes of any era.

    dacite calls no hook for the class that it is given, only for those inside it. So the
    configuration is strict: an unknown key at the top raises instead of vanishing.
    ``config.type_hooks[cls](raw)`` reads a model class with its hook, and keeps such keys.

    >>> from compat import Reference
    >>> dacite.from_dict(Reference, {"output": "Paris", "tags": []}, dacite_config()).output.text
    'Paris'
    """
    hooks: dict[Any, Convert] = {cls: _migrating(cls) for cls in _subclasses(Record)}
    # dacite alone takes True for a number.
    hooks |= {number: Leaf((number,)).check for number in (int, float)}
    return dacite.Config(type_hooks=hooks, strict=True)


def _subclasses(cls: type) -> Iterator[type]:
    subclass: type
    for subclass in cls.__subclasses__():
        if "__dataclass_fields__" in vars(subclass):
            yield subclass
            yield from _subclasses(subclass)


def _migrating(cls: type) -> Convert:
    return lambda raw: _hook(cls)(rules.upgrade(raw, cls))


@cache
def reader(hint: Any) -> Convert:
    """From JSON in the current shape to a ``hint``."""
    return _readers.of_shape(shape_of(hint))


@cache
def _hook(cls: Any) -> Convert:
    if not is_dataclass_type(cls):
        return rules.unsupported(cls)
    fields, construct = field_rules(cls), rules.constructor(cls)
    # dacite gets the fields that hold objects. It would coerce or refuse some of the others.
    nested = {name: hint for name, rule in fields.items() if (hint := _dacite_type(rule.shape))}
    holder = make_dataclass(cls.__name__, [(name, nested[name], None) for name in nested])
    inner = filter(None, (nested_class(fields[name].shape) for name in nested))
    config = dacite.Config({held: _readers.of_class(held) for held in inner}, check_types=False)
    checks = [
        (name, rule.plain_types, (_containers if name in nested else _readers).of_field(rule))
        for name, rule in fields.items()
    ]

    def build(raw: Any) -> Any:
        if type(raw) is not dict:
            rules.expect(raw, dict)
        values = {}
        try:
            for name, plain_types, check in checks:
                value = raw.get(name, ABSENT)
                values[name] = value if type(value) in plain_types else check(value)
            if nested and (stored := {key: raw[key] for key in nested if raw.get(key) is not None}):
                made: Any = dacite.from_dict(holder, stored, config)
                values |= {name: getattr(made, name) for name in stored}
        except CompatError:
            # dacite keeps no list indexes, so the fields are read in order to find the first fault.
            for name, rule in fields.items():
                _readers.of_field(rule)(raw.get(name, ABSENT))
            raise
        return construct(values, raw)

    return rules.class_reader(cls, build, _hook)


def _dacite_type(shape: Shape) -> Any:
    """The annotation of objects in lists and dicts, in a spelling that dacite 1.6 understands."""
    if isinstance(shape, Items) and shape.container is not tuple:
        item = _dacite_type(shape.item)
        return item and (list[item] if shape.container is list else dict[str, item])  # type: ignore[valid-type]
    return shape.cls if isinstance(shape, Nested) else None


# A hook is looked up when it is first needed, as a class may contain itself.
_readers: Conversions = Conversions(lambda cls: lambda raw: _hook(cls)(raw))
_containers = Conversions(lambda cls: lambda raw: rules.expect(raw, dict))
