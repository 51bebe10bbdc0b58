"""The snapshot of our own model, with every file that it has a type for."""

import dataclasses
from functools import cache
from typing import Any

from compat.model import BUILT_IN_METHODS
from compat.model.file_types import FILE_TYPES
from compat.model.perturbations import DESCRIPTION_CLASSES
from compat.model.shapes import (
    FieldRule,
    Free,
    Items,
    Leaf,
    Nested,
    Nullable,
    Shape,
    classes_within,
    field_rules,
    shape_of,
)
from compat.schemas.snapshot import Snapshot


@cache
def model_snapshot() -> Snapshot:
    shapes = {name: shape_of(hint) for name, hint in FILE_TYPES.items()}
    classes = {cls for shape in shapes.values() for cls in classes_within(shape)}
    data = {
        "libraries": {},
        "files": {name: {"type": _spelt(shape), "reader": None} for name, shape in shapes.items()},
        "perturbations": {name: cls.__name__ for name, cls in DESCRIPTION_CLASSES.items()},
        "adapter_methods": BUILT_IN_METHODS,
        "classes": {
            cls.__name__: {"fields": {name: _entry(r) for name, r in field_rules(cls).items()}}
            for cls in classes
        },
    }
    return Snapshot(data, "helm-compat's current format")


def _entry(rule: FieldRule) -> dict[str, Any]:
    entry: dict[str, Any] = {"type": _spelt(Nullable(rule.shape) if rule.optional else rule.shape)}
    if rule.has_default:
        # A default object has its class's own defaults.
        entry["default"] = {} if dataclasses.is_dataclass(rule.default()) else rule.default()
    return entry


def _spelt(shape: Shape) -> str:
    if isinstance(shape, Leaf):
        return " | ".join(cls.__name__ for cls in shape.declared)
    if isinstance(shape, Items):
        return f"{'list[' if shape.container is list else 'dict[str, '}{_spelt(shape.item)}]"
    if isinstance(shape, Nested):
        return shape.cls.__name__
    if isinstance(shape, Nullable):
        return f"{_spelt(shape.item)} | None"
    containers = shape.containers if isinstance(shape, Free) else ()
    return " | ".join(_spelt(Items(container, Free())) for container in containers) or "Any"
