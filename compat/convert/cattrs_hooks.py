"""Hook factories on ``cattrs.gen``, for a caller's converter and for the cattrs back end.

cattrs coerces: it reads null as "None". A hook on ``str`` would stop that for the caller's own
classes too. So cattrs generates its functions from a twin of each class, whose fields have types
that only these hooks know. Nothing is kept here, so hooks that are registered later count.
"""

import re
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, make_dataclass
from functools import cache, partial
from typing import Any

import cattrs
from cattrs import errors
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

from compat.convert import rules
from compat.convert.rules import MISSING_KEY, Conversions, Convert
from compat.errors import CompatError
from compat.model.record import Record
from compat.model.shapes import FieldRule, Leaf, Shape, field_rules, is_dataclass_type, shape_of
from compat.paths import Keys
from compat.values import identical

# The wording is the same in every version of cattrs.
_NOTE = re.compile(r"@ (?:attribute (.*)|index (\d+))$", re.DOTALL)


class InvalidRecordError(errors.ClassValidationError, CompatError):
    """All that is wrong with one object. ``path`` and ``reason`` are those of the first fault."""

    def __init__(self, message: str, faults: Any, cls: type) -> None:
        first = first_fault(self) or CompatError(message)
        self.reason, self.file, self.keys = first.reason, None, first.keys

    def __str__(self) -> str:
        return CompatError.__str__(self)


def first_fault(error: Any) -> CompatError | None:
    """The first error of nested groups with its whole path, unless it is the caller's own."""
    keys: Keys = ()
    while isinstance(error, errors.BaseValidationError):
        error = error.exceptions[0]
        if place := _NOTE.search(getattr(error, "__notes__", [""])[-1]):
            keys += (int(place[2]) if place[2] else place[1],)
        if isinstance(error, CompatError):
            return CompatError(error.reason, keys=(*keys, *error.keys))
    if isinstance(error, KeyError) and error.args == keys[-1:]:
        return CompatError(MISSING_KEY, keys=keys)
    return None


def with_cattrs_path(error: CompatError, cls: type) -> Exception:
    """Spell the error's own path in cattrs' groups and notes, for ``cattrs.transform_error``."""
    # cattrs 22.2 has neither these notes nor that function.
    if not error.keys or not hasattr(errors, "AttributeValidationNote"):
        return error
    fault: Any = CompatError(error.reason)
    for key in reversed(error.keys):
        if isinstance(key, int):
            fault.__notes__ = [errors.IterableValidationNote(f"@ index {key}", key, None)]
            fault = errors.IterableValidationError(error.reason, [fault], list)
        else:
            fault.__notes__ = [errors.AttributeValidationNote(f"@ attribute {key}", key, None)]
            fault = InvalidRecordError(error.reason, [fault], cls)
    return fault  # type: ignore[no-any-return]


StructureHook = Callable[[Any, Any], Any]


def register_cattrs_hooks(converter: cattrs.Converter) -> None:
    """Teach ``converter`` the model classes and their subclasses, from files of any era.

    Its options and its other hooks apply to them. It treats every other type as before. A
    wrong value raises an error that is both cattrs' own kind and a ``CompatError``.

    >>> from compat import Reference
    >>> converter = cattrs.Converter()
    >>> register_cattrs_hooks(converter)
    >>> converter.structure({"output": "Paris", "tags": []}, Reference).output.text
    'Paris'
    """
    _register(converter, lambda hint: issubclass(hint, Record), migrating=True)


@cache
def reader(hint: Any) -> Convert:
    """From JSON in the current shape to a ``hint``."""
    convert = Conversions(partial(_nested_reader, _own_converter())).of_shape(shape_of(hint))

    def read(raw: Any) -> Any:
        try:
            return convert(raw)
        except InvalidRecordError as error:
            raise CompatError(error.reason, keys=error.keys) from None
        except cattrs.ClassValidationError as error:
            raise _innermost(error) from None

    return read


@cache
def writer(hint: Any) -> Convert:
    """For what ``reader`` has read."""
    return _writers(_own_converter()).of_shape(shape_of(hint))


@cache
def _own_converter() -> cattrs.Converter:
    converter = cattrs.Converter()
    _register(converter, is_dataclass_type, migrating=False)
    return converter


def _innermost(error: Any) -> BaseException:
    """What a caller's constructor raised, as the other back ends raise it."""
    return _innermost(error.exceptions[0]) if hasattr(error, "exceptions") else error


@dataclass(frozen=True, repr=False)
class _Checked:
    """The type of a twin's field, or of an item of its lists."""

    shape: Shape
    rule: FieldRule | None = None

    def __repr__(self) -> str:
        # `cattrs.transform_error` says that this was expected.
        if isinstance(self.shape, Leaf):
            return " | ".join(cls.__name__ for cls in self.shape.declared)
        kind = getattr(self.shape, "container", None) or getattr(self.shape, "cls", None)
        return kind.__name__ if kind else "what the field declares"


def _register(converter: Any, applies: Callable[[Any], bool], migrating: bool) -> None:
    # Before cattrs 24.1 a factory is not told its converter, so a copy needs hooks of its own.
    is_old = not hasattr(converter, "get_structure_hook")
    if is_old and migrating:
        converter.__class__ = _registering_on_copies(converter.__class__)

    def bound(factory: Callable[[Any, Any], Any]) -> Any:
        return (lambda hint: factory(hint, converter)) if is_old else factory

    def structure_hook(cls: type, current: Any) -> StructureHook:
        return _structure_hook(cls, current, migrating)

    def is_checked(hint: Any) -> bool:
        return isinstance(hint, _Checked)

    converter.register_structure_hook_factory(applies, bound(structure_hook))
    converter.register_unstructure_hook_factory(applies, bound(_unstructure_hook))
    converter.register_structure_hook_factory(is_checked, bound(_structure_value))
    converter.register_unstructure_hook_factory(is_checked, bound(_unstructure_value))


@cache
def _registering_on_copies(base: Any) -> Any:
    def copy(self: Any, *args: Any, **options: Any) -> Any:
        copied = base.copy(self, *args, **options)
        copied.__class__ = base
        register_cattrs_hooks(copied)
        return copied

    return type(base.__name__, (base,), {"__slots__": (), "copy": copy})


@cache
def _twin(cls: type) -> type:
    """A dataclass with the keys of ``cls``. Calling it just gives back its arguments."""
    declarations = [
        (name, _Checked(rule.shape, rule), field(default=MISSING if rule.required else None))
        for name, rule in field_rules(cls).items()
    ]
    namespace = {"__new__": lambda twin, /, **values: values}
    return make_dataclass(cls.__name__, declarations, namespace=namespace, init=False, kw_only=True)


def _structure_hook(cls: type, converter: Any, migrating: bool) -> StructureHook:
    twin, construct = _twin(cls), rules.constructor(cls)
    generated: Any = make_dict_structure_fn(
        twin,
        converter,
        _cattrs_forbid_extra_keys=getattr(converter, "forbid_extra_keys", False),
        _cattrs_detailed_validation=True,
    )
    may_be_absent = (rule for rule in field_rules(cls).values() if not rule.required)
    nones = {rule.name: None for rule in may_be_absent if not rule.has_default}

    def build(raw: Any) -> Any:
        if type(raw) is not dict:
            rules.expect(raw, dict)
        values = generated(raw, twin)
        return construct(nones | values if nones else values, raw)

    read = rules.class_reader(cls, build, cache(partial(_nested_reader, converter)))

    def structure(raw: Any, _: Any) -> Any:
        try:
            return read(rules.upgrade(raw, cls) if migrating else raw)
        except cattrs.ClassValidationError as group:
            fault = first_fault(group)
            if not converter.detailed_validation:
                raise fault or _innermost(group) from None
            kind = InvalidRecordError if fault else cattrs.ClassValidationError
            raise kind(group.message, group.exceptions, cls) from None
        except CompatError as error:
            raise _located(error, converter, cls) from None

    return structure


def _located(error: CompatError, converter: Any, cls: type) -> Exception:
    is_plain = not isinstance(error, InvalidRecordError)
    return with_cattrs_path(error, cls) if is_plain and converter.detailed_validation else error


@dataclass(frozen=True)
class _Readers(Conversions):
    converter: Any = None

    def of_list(self, item: Shape) -> Convert:
        """cattrs' own hook reports every bad item, but would take text for a list of letters."""
        if not self.converter.detailed_validation:
            return super().of_list(item)
        hint: Any = list[_Checked(item)]  # type: ignore[misc]
        convert = _hook_of(self.converter, "structure", hint, hint)
        return lambda raw: convert(rules.expect(raw, list))


def _structure_value(hint: _Checked, converter: Any) -> StructureHook:
    readers = _Readers(partial(_nested_reader, converter), converter=converter)
    convert = readers.of_shape(hint.shape)
    plain_types = hint.rule.plain_types if hint.rule else ()

    def structure(raw: Any, _: Any) -> Any:
        try:
            return raw if type(raw) in plain_types else convert(raw)
        except CompatError as error:
            raise _located(error, converter, dict) from None

    return structure


def _nested_reader(converter: Any, hint: Any) -> Convert:
    if converter is _own_converter() and not is_dataclass_type(hint):
        return rules.unsupported(hint)
    return _hook_of(converter, "structure", hint, hint)


def _unstructure_hook(cls: type, converter: Any) -> Convert:
    generated: Convert = make_dict_unstructure_fn(_twin(cls), converter)
    optional = [name for name, rule in field_rules(cls).items() if rule.optional]
    omits_defaults = getattr(converter, "omit_if_default", False)

    def unstructure(made: Any) -> Any:
        if type(made) is not cls:
            return converter.unstructure(made, rules.written_class(cls, made))
        raw = generated(made)
        for name in optional:
            if raw[name] is None:
                del raw[name]
        if isinstance(made, Record) and made.unknown_fields:
            rules.add_unknown_fields(made, raw)
        return _without_defaults(made, raw) if omits_defaults else raw

    return rules.class_writer(cls, unstructure)


def _without_defaults(made: Any, raw: dict[str, Any]) -> dict[str, Any]:
    """cattrs would also omit 1.0 for 1, and keys whose absence marks a file of an older era."""
    cls: type = type(made)
    defaults = {
        name
        for name, rule in field_rules(cls).items()
        if rule.has_default and identical(getattr(made, name), rule.default())
    }
    reread = rules.upgrade({key: raw[key] for key in raw if key not in defaults}, cls)
    return {
        key: value
        for key, value in raw.items()
        if key not in defaults or not identical(reread.get(key, value), value)
    }


def _unstructure_value(hint: _Checked, converter: Any) -> Convert:
    assert hint.rule
    convert, plain_types = _writers(converter).of_field(hint.rule), hint.rule.plain_types
    return lambda value: value if type(value) in plain_types else convert(value)


def _writers(converter: Any) -> Conversions:
    return Conversions(partial(_hook_of, converter, "unstructure"), writing=True)


def _hook_of(converter: Any, direction: str, hint: Any, *arguments: Any) -> Convert:
    """Calls the converter's hook. It is looked up at first use, as a class may contain itself."""
    hook = None

    def convert(value: Any) -> Any:
        nonlocal hook
        if hook is None:
            # cattrs 22.2, HELM's pin, has no public way to ask.
            get = getattr(converter, f"get_{direction}_hook", None)
            hook = (get or getattr(converter, f"_{direction}_func").dispatch)(hint)
        return hook(value, *arguments)

    return convert
