"""The cattrs back end, which reads and writes."""

import dataclasses
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cattrs

from compat.convert import generate, rules
from compat.convert.rules import Convert, Delegate
from compat.model.errors import mismatch
from compat.model.perturbations import PerturbationDescription
from compat.model.record import Record
from compat.model.shapes import class_for, shape_of
from compat.model.values import copy_json

_generating = threading.RLock()


def register_cattrs_hooks(converter: cattrs.Converter) -> None:
    """Teach ``converter`` the model classes and their subclasses, from files of any era.

    Its handling of every other type stays as it is.
    """
    Hooks(converter, lambda hint: isinstance(hint, type) and issubclass(hint, Record))


class Hooks:
    """Hook factories for the dataclasses that ``applies`` picks, registered on ``converter``."""

    def __init__(
        self,
        converter: cattrs.Converter,
        applies: Callable[[Any], bool],
        generator: Callable[[type, Delegate], Convert] = generate.structure_function,
    ) -> None:
        self._generator = generator
        self._converter = converter
        self._builder = _once_per_class(self._new_builder)
        self._writer = _once_per_class(self._new_writer)
        converter.register_structure_hook_factory(applies, self._structure_hook)
        converter.register_unstructure_hook_factory(applies, self._writer)

    def reader(self, hint: Any) -> Convert:
        """From JSON in the current shape to a ``hint``."""
        return rules.conversion(shape_of(hint), self._nested_reader)

    def _structure_hook(self, cls: type) -> Callable[[Any, Any], Any]:
        def structure(raw: Any, _: Any) -> Any:
            return self._builder(cls)(rules.upgrade(raw, cls))

        structure.owner = self  # type: ignore[attr-defined]
        return structure

    def _nested_reader(self, hint: Any) -> Convert:
        hook = _registered_hook(self._converter, "structure", hint)
        ours = getattr(hook, "owner", None) is self
        # The outermost of our hooks has already migrated everything inside it.
        return self._builder(hint) if ours else lambda raw: hook(raw, hint)

    def _new_builder(self, cls: type) -> Convert:
        build = self._generator(cls, self._nested_reader)
        if cls is PerturbationDescription:
            build = self._choosing_subclass(cls, build)
        return rules.reading_args_text(cls, build)

    def _choosing_subclass(self, base: type, build_base: Convert) -> Convert:
        def build(raw: Any) -> Any:
            cls = class_for(base, raw)
            return (build_base if cls is base else self._builder(cls))(raw)

        return build

    def _new_writer(self, cls: type) -> Convert:
        def for_other_class(made: Any) -> Any:
            # A subclass is written by its own function, or it would lose its fields.
            if not isinstance(made, cls):
                raise mismatch(f"an instance of {cls.__name__}", made)
            return self._writer(type(made))(made)

        nested = partial(_registered_hook, self._converter, "unstructure")
        write = generate.unstructure_function(cls, nested, for_other_class)
        return rules.writing_args_text(cls, write)


def _once_per_class(make: Callable[[type], Convert]) -> Callable[[type], Convert]:
    made: dict[type, Convert] = {}

    def get(cls: type) -> Convert:
        with _generating:
            if cls not in made:
                # Stands in while the function is generated, for a class that contains itself.
                made[cls] = lambda value: get(cls)(value)
                try:
                    made[cls] = make(cls)
                except BaseException:
                    del made[cls]
                    raise
            return made[cls]

    return get


def _registered_hook(converter: Any, direction: str, hint: Any) -> Callable[..., Any]:
    # cattrs 22.2, HELM's pin, has no public way to ask.
    get = getattr(converter, f"get_{direction}_hook", None)
    hook: Callable[..., Any] = (get or getattr(converter, f"_{direction}_func").dispatch)(hint)
    return hook


def _is_dataclass(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


_converter = cattrs.Converter(detailed_validation=False)
reader = cache(Hooks(_converter, _is_dataclass).reader)


@cache
def validator(hint: Any) -> Convert:
    """Raises what ``reader`` would, in half the time."""
    return Hooks(cattrs.Converter(), _is_dataclass, generate.validating_function).reader(hint)


def unstructure(value: Any) -> Any:
    """The JSON of a dataclass, or of lists and dicts that hold dataclasses and JSON."""
    cls: type = type(value)
    return _unstructurer(cls)(value)


@cache
def _unstructurer(cls: type) -> Convert:
    if issubclass(cls, list):
        return rules.each_item(unstructure)
    if issubclass(cls, dict):
        return rules.each_value(unstructure)
    return _registered_hook(_converter, "unstructure", cls) if _is_dataclass(cls) else copy_json
