"""The dacite back end. dacite walks from each object to those inside it; it does not write."""

from collections.abc import Callable, Iterator
from dataclasses import make_dataclass
from functools import cache
from typing import Any, get_type_hints

import dacite

from compat.convert import rules
from compat.convert.rules import Convert
from compat.model.errors import CompatError
from compat.model.paths import ABSENT, Keys
from compat.model.perturbations import PerturbationDescription
from compat.model.record import Record
from compat.model.shapes import (
    Leaf,
    class_for,
    field_rules,
    is_plain,
    members,
    nested_class,
    shape_of,
)


def dacite_config() -> dacite.Config:
    """A configuration for ``dacite.from_dict`` that reads the model classes of any era.

    dacite calls no hook for the class that it is given, only for those inside it. So the
    configuration is strict: an unknown key at the top raises instead of vanishing.
    ``config.type_hooks[cls](raw)`` reads a model class with its hook, and keeps such keys.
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
    return rules.conversion(shape_of(hint), _hook)


@cache
def _hook(declared: Any) -> Convert:
    if nested_class(shape_of(declared)) is None:
        raise CompatError(f"the dacite back end cannot read a {declared}")
    if declared is PerturbationDescription:
        return lambda raw: _builder(class_for(declared, raw))(raw)
    return _builder(declared)


@cache
def _builder(cls: type) -> Convert:
    fields = field_rules(cls)
    checks = [
        (name, rule.plain_types, rules.field_conversion(rule, _left_to_dacite))
        for name, rule in fields.items()
    ]
    nested = {name for name, rule in fields.items() if not is_plain(rule.shape)}
    build_nested = cache(lambda: _nested_builder(cls, nested))
    is_known, absent = frozenset(fields).issuperset, ABSENT

    def build(raw: Any) -> Any:
        if type(raw) is not dict:
            rules.expect(raw, dict)
        values, inner = {}, {}
        for name, plain_types, check in checks:
            value = raw.get(name, absent)
            values[name] = checked = value if type(value) in plain_types else check(value)
            if name in nested and value is not absent and checked is not None:
                inner[name] = checked
        if inner:
            values |= build_nested()(inner, raw)
        if not is_known(raw):
            values["unknown_fields"] = rules.unknown_fields(cls, raw)
        return cls(**values)

    return _marking(rules.reading_args_text(cls, build))


def _marking(build: Convert) -> Convert:
    """dacite keeps no list indexes, so the enclosing hook has to look for the failed object."""

    def marked(raw: Any) -> Any:
        try:
            return build(raw)
        except CompatError as error:
            error.node = raw  # type: ignore[attr-defined]
            raise

    return marked


def _nested_builder(cls: type, names: set[str]) -> Callable[[Any, Any], dict[str, Any]]:
    """dacite gets only the fields that hold objects; the rules have dealt with the leaves."""
    hints, fields = get_type_hints(cls), field_rules(cls)
    holder = make_dataclass(cls.__name__, [(name, hints[name], None) for name in sorted(names)])
    inner = filter(None, (nested_class(fields[name].shape) for name in names))
    foreign = any(nested_class(fields[name].shape) is None for name in names)
    config = dacite.Config({each: _hook(each) for each in inner}, check_types=foreign)

    def build(values: dict[str, Any], raw: Any) -> dict[str, Any]:
        try:
            made: Any = dacite.from_dict(holder, values, config)
        except CompatError as error:
            raise error.within(*_way_to(getattr(error, "node", None), raw)) from None
        except dacite.DaciteError as error:
            raise CompatError(str(error)) from None
        return {name: getattr(made, name) for name in values}

    return build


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
