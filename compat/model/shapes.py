"""The model's annotations as rules: what each place in a file may hold.

The converters, the migration driver and the checks work from these and from nothing else.
"""

import dataclasses
import enum
import sys
import typing
from collections import abc
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union

from compat.errors import CompatError, mismatch
from compat.model.perturbations import DESCRIPTION_CLASSES, PerturbationDescription
from compat.model.record import MAY_BE_BLANK, NOT_IN_FILE
from compat.paths import Keys

TYPE_NAMES: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    dict: "an object",
    list: "a list",
    tuple: "a tuple",
}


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
        raise mismatch(" or ".join(TYPE_NAMES[cls] for cls in self.declared), value)


@dataclass(frozen=True, eq=False)
class Choice:
    """One of the values of a ``Literal``, or of the members of an ``Enum``."""

    options: tuple[Any, ...]


@dataclass(frozen=True)
class Items:
    """A list, a tuple of any length or a dict, whose items have one shape."""

    container: type
    item: "Shape"


@dataclass(frozen=True)
class FixedTuple:
    parts: tuple["Shape", ...]


@dataclass(frozen=True)
class Free:
    """Any JSON, in one of ``containers`` if there are any."""

    containers: tuple[type, ...] = ()


@dataclass(frozen=True)
class Nested:
    cls: type


@dataclass(frozen=True)
class Nullable:
    item: "Shape"


@dataclass(frozen=True)
class Foreign:
    """A type that JSON lacks, such as a date. Only a caller's own converter can deal with it."""

    hint: Any


Shape = Union[Leaf, Choice, Items, FixedTuple, Free, Nested, Nullable, Foreign]


class FieldRule(NamedTuple):
    name: str
    shape: Shape
    # Null and absent both mean None, and None is left out when writing.
    optional: bool
    declaration: dataclasses.Field[Any]

    @property
    def has_default(self) -> bool:
        declared = (self.declaration.default, self.declaration.default_factory)
        return any(default is not dataclasses.MISSING for default in declared)

    @property
    def required(self) -> bool:
        # helm-run leaves out every None, so a value that may be blank may also be absent.
        blank = isinstance(self.shape, Leaf) and self.shape.may_be_blank
        may_be_none = self.optional or blank or isinstance(self.shape, Nullable)
        return self.declaration.init and not (may_be_none or self.has_default)

    @property
    def plain_types(self) -> tuple[type, ...]:
        """A value of exactly one of these types needs no further look."""
        types = self.shape.types if isinstance(self.shape, Leaf) else ()
        return (*types, NoneType) if self.optional else types

    def default(self) -> Any:
        """What an absent key reads as."""
        if self.declaration.default_factory is not dataclasses.MISSING:
            return self.declaration.default_factory()
        return self.declaration.default if self.has_default else None


@cache
def field_rules(cls: type) -> dict[str, FieldRule]:
    """The keys of a dataclass's JSON object, in the order that they are written."""
    try:
        hints = type_hints(cls, include_extras=True)
    except NameError as error:
        reason = f"cannot read the annotations of {cls.__name__}: {error}; import it at run time"
        raise CompatError(reason) from None
    rules = {}
    for declaration in dataclasses.fields(cls):
        hint = hints[declaration.name]
        if NOT_IN_FILE in getattr(hint, "__metadata__", ()):
            continue
        rule = FieldRule(declaration.name, shape_of(hint), False, declaration)
        # With another default, leaving None out would bring that default back on reading.
        if isinstance(rule.shape, Nullable) and declaration.init and rule.default() is None:
            rule = rule._replace(shape=rule.shape.item, optional=True)
        rules[rule.name] = rule
    return rules


def shape_of(hint: Any) -> Shape:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        blank = MAY_BE_BLANK in arguments[1:]
        return Leaf(arguments[:1], may_be_blank=True) if blank else shape_of(arguments[0])
    if isinstance(hint, typing.NewType):
        return shape_of(hint.__supertype__)
    if origin in (Union, UnionType):
        return _union_shape(hint, arguments)
    if origin is Literal or isinstance(hint, enum.EnumMeta):
        return Choice(arguments or tuple(hint))
    if hint is Any:
        return Free()
    if hint in (str, bool, int, float):
        return Leaf((hint,))
    if origin is tuple:
        if arguments and arguments[-1] is not ...:
            return FixedTuple(tuple(map(shape_of, arguments)))
        return Items(tuple, shape_of(arguments[0] if arguments else Any))
    origin = {abc.Sequence: list, abc.Mapping: dict}.get(origin, origin)
    if origin is list or (origin is dict and arguments[:1] in ((), (str,))):
        item = shape_of(arguments[-1] if arguments else Any)
        return Free((origin,)) if item == Free() else Items(origin, item)
    return Nested(hint) if is_dataclass_type(hint) else Foreign(hint)


def _union_shape(hint: Any, members: tuple[Any, ...]) -> Shape:
    shapes: list[Any] = [shape_of(member) for member in members if member is not NoneType]
    shape: Shape
    if len(shapes) == 1:
        shape = shapes[0]
    elif all(isinstance(member, Leaf) for member in shapes):
        shape = Leaf(sum((leaf.declared for leaf in shapes), ()))
    elif all(isinstance(member, Free) for member in shapes):
        shape = Free(sum((free.containers for free in shapes), ()))
    else:
        shape = Foreign(hint)
    return Nullable(shape) if NoneType in members else shape


def is_dataclass_type(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def class_for(cls: type, raw: Any) -> type:
    """The class that a JSON object is read as, where ``cls`` is the declared one."""
    name = raw.get("name") if is_perturbation_base(cls) and isinstance(raw, dict) else None
    if not isinstance(name, str):
        return cls
    if cls is PerturbationDescription:
        return DESCRIPTION_CLASSES.get(name, cls)
    # In HELM and its forks, each perturbation class has a name and its own `Description` inside.
    subclass: type
    for subclass in cls.__subclasses__():
        outer = subclass.__qualname__.partition(".")[0]
        if (
            getattr(getattr(sys.modules.get(subclass.__module__), outer, None), "name", None)
            == name
        ):
            return subclass
    return cls


def is_perturbation_base(cls: type) -> bool:
    return cls.__name__ == PerturbationDescription.__name__


def nested_class(shape: Shape) -> type | None:
    """The dataclass inside any lists and dicts of ``shape``."""
    while isinstance(shape, (Items, Nullable)):
        shape = shape.item
    return shape.cls if isinstance(shape, Nested) else None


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


def members(container: Any) -> abc.Iterator[tuple[Any, Any]]:
    """The keys and values of a dict, or the indexes and items of a list."""
    return iter(container.items()) if isinstance(container, dict) else enumerate(container)


class TypedObject(NamedTuple):
    """A JSON object, its place in the document and its class."""

    keys: Keys
    cls: type
    value: dict[str, Any]


def objects_within(value: Any, shape: Shape, keys: Keys = ()) -> abc.Iterator[TypedObject]:
    """Each JSON object that stands for a class, parents first."""
    if isinstance(shape, Items) and isinstance(value, shape.container):
        for key, item in members(value):
            yield from objects_within(item, shape.item, (*keys, key))
    elif isinstance(shape, Nested) and isinstance(value, dict):
        cls = class_for(shape.cls, value)
        yield TypedObject(keys, cls, value)
        for name, rule in field_rules(cls).items():
            if isinstance(value.get(name), (dict, list)):
                yield from objects_within(value[name], rule.shape, (*keys, name))


def type_hints(cls: type, *, include_extras: bool = False) -> dict[str, Any]:
    """Raises ``NameError`` for a name that the class's module does not have."""
    # A class that is defined in a function can still name itself, and the classes inside it.
    own_names: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        own_names |= {
            name: member for name, member in vars(base).items() if isinstance(member, type)
        }
        own_names[base.__name__] = base
    hints = typing.get_type_hints(cls, localns=own_names, include_extras=include_extras)
    if sys.version_info < (3, 11):
        names: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            names |= getattr(sys.modules.get(base.__module__), "__dict__", {})
        hints = {key: _unquoted(hint, names | own_names) for key, hint in hints.items()}
    return hints


def _unquoted(hint: Any, names: dict[str, Any]) -> Any:
    """Python 3.10 leaves the name in ``list["Node"]`` as text."""
    if isinstance(hint, str):
        return eval(hint, names)
    origin: Any = typing.get_origin(hint)
    if origin in (None, Literal, Annotated):
        return hint
    arguments = tuple(_unquoted(argument, names) for argument in typing.get_args(hint))
    if arguments == typing.get_args(hint):
        return hint
    generic: Any = Union if origin is UnionType else origin
    return generic[arguments]
