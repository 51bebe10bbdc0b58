"""The JSON objects of a file, gathered by their place so that they can be judged in bulk."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from compat.files.documents import Part
from compat.model.paths import Keys
from compat.model.perturbations import PerturbationDescription
from compat.model.shapes import Items, Nested, Shape, field_rules, nested_class, shape_of


class ObjectsAtPath(NamedTuple):
    """All the values that stand for a ``cls`` at one path, as stored."""

    cls: type
    keys: Keys
    objects: list[dict[str, Any]]
    # How many of the objects have each key.
    key_counts: Counter[str]
    # How many values are strings and not objects, as in 0.1.0.
    strings: int

    def lacking(self, key: str) -> int:
        return len(self.objects) - self.key_counts[key]

    def values(self, key: str) -> list[Any]:
        return [each[key] for each in self.objects if key in each] if self.key_counts[key] else []


def objects_by_path(part: Part) -> Iterator[ObjectsAtPath]:
    return _gather([part.value], shape_of(part.hint), part.keys)


def items_of(containers: list[Any]) -> list[Any]:
    return list(
        chain.from_iterable(
            each.values() if type(each) is dict else each
            for each in containers
            if type(each) in (dict, list)
        )
    )


def _gather(values: list[Any], shape: Shape, keys: Keys) -> Iterator[ObjectsAtPath]:
    if values and isinstance(shape, Items):
        yield from _gather(items_of(values), shape.item, (*keys, 0))
    if not (values and isinstance(shape, Nested)):
        return
    objects = [each for each in values if type(each) is dict]
    strings = sum(type(each) is str for each in values) if len(objects) < len(values) else 0
    groups: dict[Any, list[dict[str, Any]]] = {None: objects}
    if shape.cls is PerturbationDescription:
        # Its name decides which keys it has.
        groups = {}
        for each in objects:
            groups.setdefault(each["name"], []).append(each)
    for group in groups.values():
        found = ObjectsAtPath(shape.cls, keys, group, Counter(chain.from_iterable(group)), strings)
        yield found
        for name, rule in field_rules(shape.cls).items():
            if nested_class(rule.shape):
                yield from _gather(found.values(name), rule.shape, (*keys, name))
