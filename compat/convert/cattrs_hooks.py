"""The cattrs back end, which reads and writes."""

import dataclasses
from collections.abc import Callable
from functools import cache
from typing import Any

import cattrs

from compat.convert import generate, rules
from compat.convert.rules import Convert
from compat.model.errors import mismatch
from compat.model.perturbations import PerturbationDescription
from compat.model.record import Record
from compat.model.shapes import class_for, shape_of
from compat.model.values import copy_json


def register_cattrs_hooks(converter: cattrs.Converter) -> None:
    """Teach ``converter`` the model classes and their subclasses, from files of any era.

    Its handling of every other type stays as it is.
    """
    Hooks(converter, lambda hint: isinstance(hint, type) and issubclass(hint, Record))


class Hooks:
    """Hook factories for the dataclasses that ``applies`` picks, registered on ``converter``."""

    def __init__(self, converter: cattrs.Converter, applies: Callable[[Any], bool]) -> None:
        self._converter = converter
        self._builders: dict[type, Convert] = {}
        self._writers: dict[type, Convert] = {}
        converter.register_structure_hook_factory(applies, self._structure_hook)
        converter.register_unstructure_hook_factory(applies, self._unstructure_hook)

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

    def _builder(self, cls: type) -> Convert:
        if cls not in self._builders:
            # Stands in while the function is generated, for a class that contains itself.
            self._builders[cls] = lambda raw: self._builders[cls](raw)
            build = generate.structure_function(cls, self._nested_reader)
            if cls is PerturbationDescription:
                build = self._choosing_subclass(cls, build)
            self._builders[cls] = rules.reading_args_text(cls, build)
        return self._builders[cls]

    def _choosing_subclass(self, base: type, build_base: Convert) -> Convert:
        def build(raw: Any) -> Any:
            cls = class_for(base, raw)
            return (build_base if cls is base else self._builder(cls))(raw)

        return build

    def _unstructure_hook(self, declared: type) -> Convert:
        writers: dict[type, Convert] = {}

        # By the object's own class, or a subclass would lose its fields.
        def unstructure(made: Any) -> Any:
            write = writers.get(type(made))
            if write is None:
                if not isinstance(made, declared):
                    raise mismatch(f"a {declared.__name__}", made)
                write = writers[type(made)] = self._writer(type(made))
            return write(made)

        return unstructure

    def _writer(self, cls: type) -> Convert:
        if cls not in self._writers:
            write = generate.unstructure_function(
                cls, lambda hint: _registered_hook(self._converter, "unstructure", hint)
            )
            self._writers[cls] = rules.writing_args_text(cls, write)
        return self._writers[cls]


def _registered_hook(converter: Any, direction: str, hint: Any) -> Callable[..., Any]:
    # cattrs 22.2, HELM's pin, has no public way to ask.
    get = getattr(converter, f"get_{direction}_hook", None)
    hook: Callable[..., Any] = (get or getattr(converter, f"_{direction}_func").dispatch)(hint)
    return hook


_converter = cattrs.Converter(detailed_validation=False)
reader = cache(
    Hooks(_converter, lambda hint: isinstance(hint, type) and dataclasses.is_dataclass(hint)).reader
)


def unstructure(value: Any) -> Any:
    """The JSON of a dataclass, or of lists and dicts that hold dataclasses and JSON."""
    if isinstance(value, (list, dict)):
        return _containers[list if isinstance(value, list) else dict](value)
    if dataclasses.is_dataclass(value):
        return _converter.unstructure(value)
    return copy_json(value)


_containers = {list: rules.each_item(unstructure), dict: rules.each_value(unstructure)}
