"""Makes ``--cache-instances`` give back what the scenario made, classes included.

An instance with a custom part is cached with an outline of its classes, under one more key that
stock HELM ignores. Reading looks those classes up among the loaded modules and imports nothing.
"""

import dataclasses
import enum
import sys
from functools import cache, partial, reduce
from types import SimpleNamespace
from typing import Any

from compat.helm.objects.descriptions import read_description
from compat.helm.objects.stand_ins import field_values
from compat.helm.objects.subclasses import (
    base_classes,
    is_custom,
    parts_of,
    unsaved_attributes,
    with_unknown_keys,
)

_KEY = "helm_compat_classes"
_FORMAT = 1


class UnusableCacheError(Exception):
    """The cache cannot give the instances back as they were, so the scenario must make them."""


def add_outline(instance: Any, raw: dict[str, Any]) -> None:
    if any(is_custom(part) for _, part in parts_of(instance)):
        raw[_KEY] = {"format": _FORMAT, "outline": _outline(instance)}


def _outline(value: Any) -> dict[str, Any]:
    """What JSON does not say of a value. It is empty for plain JSON."""
    cls = type(value)
    name = f"{cls.__module__}:{cls.__qualname__}"
    if dataclasses.is_dataclass(value):
        if unsaved_attributes(value):
            return {"unsaved": name}
        fields = list(value.__dataclass_fields__)
        return {"dataclass": name, "fields": fields} | _inner(field_values(value).items())
    if isinstance(value, enum.Enum):
        return {"enum": name}
    if cls in (list, tuple):
        return ({"tuple": True} if cls is tuple else {}) | _inner(enumerate(value))
    if cls is dict and all(type(key) is str for key in value):
        return _inner(value.items())
    return {"unsaved": name} if isinstance(value, (dict, list, tuple)) else {}


def _inner(children: Any) -> dict[str, Any]:
    inner = {str(key): outline for key, child in children if (outline := _outline(child))}
    return {"inner": inner} if inner else {}


def _rebuild(raw: Any, outline: dict[str, Any]) -> Any:
    if "unsaved" in outline:
        raise UnusableCacheError(f"JSON cannot hold all of a {outline['unsaved']} object")
    if "enum" in outline:
        return _loaded_class(outline["enum"], lambda cls: issubclass(cls, enum.Enum))(raw)
    inner = outline.get("inner", {})
    if isinstance(raw, list):
        items = [_rebuild(item, inner.get(str(index), {})) for index, item in enumerate(raw)]
        return tuple(items) if outline.get("tuple") else items
    if not (outline and isinstance(raw, dict)):
        return raw
    values = {key: _rebuild(value, inner.get(key, {})) for key, value in raw.items()}
    if "dataclass" not in outline:
        return values
    cls = _loaded_class(outline["dataclass"], dataclasses.is_dataclass)
    if not set(cls.__dataclass_fields__) == set(outline["fields"]) >= values.keys():
        raise UnusableCacheError(f"the fields of {outline['dataclass']} have changed")
    # A constructor may take other arguments than the fields. HELM writes no field that is None.
    obj = object.__new__(cls)
    for field in dataclasses.fields(cls):
        object.__setattr__(obj, field.name, values.get(field.name))
    return obj


def _loaded_class(name: str, is_of_its_kind: Any) -> Any:
    module, _, path = name.partition(":")
    cls = reduce(
        lambda owner, key: getattr(owner, "__dict__", {}).get(key),
        path.split("."),
        sys.modules.get(module),
    )
    if not (isinstance(cls, type) and is_of_its_kind(cls)):
        raise UnusableCacheError(f"the scenario's module does not define or import {name}")
    return cls


@cache
def _warn_of_lost_classes() -> None:
    from helm.common.hierarchical_logger import hwarn

    hwarn(
        "These cached instances were written without their subclasses, so they come back with "
        "their fields only. To get the classes, delete the scenario's folder in scenario_instances."
    )


def read_with_classes(dacite: Any) -> Any:
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription

    def without_outline(cls: Any, raw: dict[str, Any]) -> Any:
        # A hook must not meet its own class again, and parts hold only the classes before them.
        inner = base_classes()[: base_classes().index(cls)]
        hooks = {each: partial(without_outline, each) for each in inner}
        config = dacite.Config(type_hooks=hooks | {PerturbationDescription: read_description})
        return with_unknown_keys(dacite.from_dict(cls, raw, config), raw)

    def from_dict(cls: Any, raw: Any, *args: Any, **kwargs: Any) -> Any:
        if cls not in base_classes():
            return dacite.from_dict(cls, raw, *args, **kwargs)
        if (classes := raw.pop(_KEY, None)) is None:
            instance = without_outline(cls, raw)
            if any(is_custom(part) for _, part in parts_of(instance)):
                _warn_of_lost_classes()
            return instance
        if classes.get("format") != _FORMAT:
            raise UnusableCacheError("a later version of helm-compat wrote it")
        return _rebuild(raw, classes["outline"])

    return SimpleNamespace(**vars(dacite) | {"from_dict": from_dict})
