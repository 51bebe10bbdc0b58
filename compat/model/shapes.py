"""The model's annotations as rules: what each place in a file may hold.

Both converters, the migration driver and the checks work from these and from nothing else.
"""

import dataclasses
import types
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple, Union

from compat.model.errors import mismatch
from compat.model.perturbations import DESCRIPTION_CLASSES, PerturbationDescription
from compat.model.record import MAY_BE_BLANK, NOT_IN_FILE

_SCALARS = {str: "a string", bool: "true or false", int: "a whole number", float: "a number"}


@dataclass(frozen=True)
class Leaf:
    """A string, number or boolean. A whole number passes as a float and stays whole."""

    declared: tuple[type, ...]
    may_be_blank: bool = False

    @property
    def types(self) -> tuple[type, ...]:
        return (*self.declared, int) if float in self.declared else self.declared

    def check(self, value: Any) -> Any:
        if isinstance(value, self.types) and (bool in self.declared or type(value) is not bool):
            return value
        if self.may_be_blank and (value is None or (isinstance(value, float) and value != value)):
            return value
        raise mismatch(" or ".join(_SCALARS[each] for each in self.declared), value)


@dataclass(frozen=True)
class Items:
    """A list, or an object with keys of its own choosing, whose items have one shape."""

    container: type
    item: "Shape"


@dataclass(frozen=True)
class Free:
    """Any JSON, in one of ``containers`` if there are any."""

    containers: tuple[type, ...] = ()


@dataclass(frozen=True)
class Nested:
    cls: type


@dataclass(frozen=True)
class Nullable:
    shape: "Shape"


@dataclass(frozen=True)
class Foreign:
    """A type in a caller's subclass that JSON lacks. The caller's converter deals with it."""

    hint: Any


Shape = Union[Leaf, Items, Free, Nested, Nullable, Foreign]


class FieldRule(NamedTuple):
    name: str
    shape: Shape
    # Null and absent both mean None, and None is left out when writing.
    optional: bool
    declaration: dataclasses.Field[Any]

    @property
    def has_default(self) -> bool:
        declared = (self.declaration.default, self.declaration.default_factory)
        return any(each is not dataclasses.MISSING for each in declared)

    @property
    def required(self) -> bool:
        # helm-run leaves out every None, so a value that may be blank may also be absent.
        blank = isinstance(self.shape, Leaf) and self.shape.may_be_blank
        return not (self.optional or blank or self.has_default)

    @property
    def plain_types(self) -> tuple[type, ...]:
        """A value of exactly one of these types needs no further look."""
        types_ = self.shape.types if isinstance(self.shape, Leaf) else ()
        return (*types_, types.NoneType) if self.optional else types_

    def default(self) -> Any:
        """What an absent key reads as."""
        if self.declaration.default_factory is not dataclasses.MISSING:
            return self.declaration.default_factory()
        return self.declaration.default if self.has_default else None


@cache
def field_rules(cls: type) -> dict[str, FieldRule]:
    """The keys of a dataclass's JSON object, in the order that they are written."""
    hints = typing.get_type_hints(cls, include_extras=True)
    rules = {}
    for declaration in dataclasses.fields(cls):
        hint = hints[declaration.name]
        if NOT_IN_FILE in getattr(hint, "__metadata__", ()):
            continue
        rule = FieldRule(declaration.name, shape_of(hint), False, declaration)
        # With another default, leaving None out would bring that default back on reading.
        if isinstance(rule.shape, Nullable) and rule.default() is None:
            rule = rule._replace(shape=rule.shape.shape, optional=True)
        rules[rule.name] = rule
    return rules


@cache
def shape_of(hint: Any) -> Shape:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        blank = MAY_BE_BLANK in arguments[1:]
        return Leaf(arguments[:1], may_be_blank=True) if blank else shape_of(arguments[0])
    if origin in (Union, types.UnionType):
        return _union_shape(hint, arguments)
    if hint is Any:
        return Free()
    if hint in _SCALARS:
        return Leaf((hint,))
    if origin is list or (origin is dict and arguments[:1] in ((), (str,))):
        item = shape_of(arguments[-1] if arguments else Any)
        return Free((origin,)) if item == Free() else Items(origin, item)
    return (
        Nested(hint) if isinstance(hint, type) and dataclasses.is_dataclass(hint) else Foreign(hint)
    )


def _union_shape(hint: Any, members: tuple[Any, ...]) -> Shape:
    shapes = [shape_of(member) for member in members if member is not types.NoneType]
    shape: Shape
    if len(shapes) == 1:
        shape = shapes[0]
    elif leaves := _all_of(Leaf, shapes):
        shape = Leaf(sum((leaf.declared for leaf in leaves), ()))
    elif free := _all_of(Free, shapes):
        shape = Free(sum((each.containers for each in free), ()))
    else:
        return Foreign(hint)
    return Nullable(shape) if types.NoneType in members else shape


def _all_of(kind: type, shapes: list[Shape]) -> list[Any]:
    return shapes if all(isinstance(shape, kind) for shape in shapes) else []


def class_for(cls: type, raw: Any) -> type:
    """The class that a JSON object is read as, where ``cls`` is the declared one."""
    if cls is PerturbationDescription and isinstance(raw, dict):
        name = raw.get("name")
        return DESCRIPTION_CLASSES.get(name, cls) if isinstance(name, str) else cls
    return cls


def innermost(shape: Shape) -> Shape:
    while isinstance(shape, (Items, Nullable)):
        shape = shape.item if isinstance(shape, Items) else shape.shape
    return shape


def nested_class(shape: Shape) -> type | None:
    """The dataclass inside any lists and dicts of ``shape``."""
    inner = innermost(shape)
    return inner.cls if isinstance(inner, Nested) else None


def is_plain(shape: Shape) -> bool:
    """Whether the value is the same in an object as in JSON."""
    return isinstance(innermost(shape), (Leaf, Free))


def classes_within(shape: Shape) -> set[type]:
    """Every dataclass that a value of ``shape`` can hold, at any depth."""
    found: set[type] = set()
    pending = [nested_class(shape)]
    while pending:
        cls = pending.pop()
        if cls is not None and cls not in found:
            found.add(cls)
            pending.extend(nested_class(rule.shape) for rule in field_rules(cls).values())
            if cls is PerturbationDescription:
                pending.extend(DESCRIPTION_CLASSES.values())
    return found


def members(container: Any) -> Iterator[tuple[Any, Any]]:
    """The keys and values of a dict, or the indexes and items of a list."""
    return iter(container.items()) if isinstance(container, dict) else enumerate(container)
