"""The dacite back end. dacite walks the data and builds the objects; it does not write."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import dacite

from compat.convert import rules
from compat.convert.rules import Convert
from compat.model.errors import CompatError
from compat.model.file_types import FILE_TYPES
from compat.model.paths import Keys
from compat.model.record import NO_FIELDS, Record
from compat.model.shapes import (
    Leaf,
    class_for,
    classes_within,
    field_rules,
    members,
    nested_class,
    shape_of,
)

_MODEL_CLASSES = set().union(*(classes_within(shape_of(hint)) for hint in FILE_TYPES.values()))


def dacite_config() -> dacite.Config:
    """A configuration for ``dacite.from_dict`` that reads the model classes of any era.

    dacite calls no hook for the class that it is given, only for those inside it. So the
    configuration is strict: an unknown key at the top raises instead of vanishing.
    ``config.type_hooks[cls](raw)`` reads a model class with its hook, and keeps such keys.
    """
    classes = set(_MODEL_CLASSES)
    for cls in list(classes):
        classes.update(_subclasses(cls))
    hooks: dict[Any, Convert] = {cls: _migrating(cls) for cls in classes}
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
    return rules.conversion(shape_of(hint), _hook)


@cache
def _hook(declared: Any) -> Convert:
    if nested_class(shape_of(declared)) is None:
        raise CompatError(f"the dacite back end cannot read a {declared}")
    return lambda raw: _builder(class_for(declared, raw))(raw)


@cache
def _builder(cls: type) -> Convert:
    fields = field_rules(cls)
    checks = [
        (name, rules.field_conversion(rule, _left_to_dacite)) for name, rule in fields.items()
    ]
    inner = {each for rule in fields.values() if (each := nested_class(rule.shape))}
    # The rules have checked every leaf, and more strictly than dacite would.
    config = dacite.Config(type_hooks={each: _hook(each) for each in inner}, check_types=False)
    absent = rules.ABSENT

    def build(raw: Any) -> Any:
        rules.expect(raw, dict)
        values = {
            name: check(raw.get(name, absent))
            for name, check in checks
            if name in raw or not fields[name].has_default
        }
        unknown = NO_FIELDS if raw.keys() <= fields.keys() else rules.unknown_fields(cls, raw)
        try:
            made: Any = dacite.from_dict(cls, values, config)
        except CompatError as error:
            raise error.within(*_way_to(getattr(error, "node", None), raw)) from None
        if isinstance(made, Record):
            object.__setattr__(made, "unknown_fields", unknown)
        return made

    build_spec = rules.reading_args_text(cls, build)

    def build_and_mark(raw: Any) -> Any:
        try:
            return build_spec(raw)
        except CompatError as error:
            # dacite keeps no list indexes, so the enclosing hook looks for this object.
            error.node = raw  # type: ignore[attr-defined]
            raise

    return build_and_mark


def _left_to_dacite(hint: Any) -> Convert:
    if nested_class(shape_of(hint)) is None:
        return lambda raw: raw
    return lambda raw: rules.expect(raw, dict)


def _way_to(node: Any, container: Any) -> Keys:
    for key, child in members(container):
        if node is not None and child is node:
            return (key,)
    for key, child in members(container):
        if isinstance(child, (dict, list)) and (rest := _way_to(node, child)):
            return (key, *rest)
    return ()
