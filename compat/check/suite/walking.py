"""Which class of the model each JSON object of a document stands for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from compat.model.file_types import FILE_TYPES
from compat.model.shapes import Items, Nested, Shape, class_for, field_rules, members, shape_of
from compat.paths import Keys


class TypedObject(NamedTuple):
    """A JSON object, its place in the document and its class."""

    keys: Keys
    cls: type
    value: dict[str, Any]


def typed_objects(document: Any, file_name: str) -> Iterator[TypedObject]:
    """Each parent comes before its children, and the caller may edit it in between."""
    return _within(document, shape_of(FILE_TYPES[file_name]), ())


def _within(value: Any, shape: Shape, keys: Keys) -> Iterator[TypedObject]:
    if isinstance(shape, Items) and isinstance(value, shape.container):
        for key, item in members(value):
            yield from _within(item, shape.item, (*keys, key))
    elif isinstance(shape, Nested) and isinstance(value, dict):
        cls = class_for(shape.cls, value)
        yield TypedObject(keys, cls, value)
        for name, rule in field_rules(cls).items():
            if isinstance(value.get(name), (dict, list)):
                yield from _within(value[name], rule.shape, (*keys, name))
