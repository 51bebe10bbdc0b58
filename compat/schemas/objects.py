"""The values of a file, gathered by their path so that a snapshot can judge them in bulk."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from compat.paths import Keys
from compat.schemas.snapshot import PERTURBATION, Snapshot
from compat.schemas.types import Type
from compat.schemas.validation import member_for

_PLAIN_TYPES: dict[str, tuple[type, ...]] = {
    "None": (type(None),),
    "bool": (bool,),
    "float": (float, int),
    "int": (int,),
    "str": (str,),
}


class ObjectsAtPath(NamedTuple):
    """The objects that stand for one class of the snapshot at one path."""

    class_name: str
    keys: Keys
    objects: list[dict[str, Any]]
    # How many of the objects have each key.
    key_counts: Counter[str]

    def lacking(self, key: str) -> int:
        return len(self.objects) - self.key_counts[key]

    def values(self, key: str) -> list[Any]:
        return (
            [stored[key] for stored in self.objects if key in stored]
            if self.key_counts[key]
            else []
        )


class MistypedAtPath(NamedTuple):
    """Values of one JSON type that the type declared for their path does not admit."""

    declared: Type
    keys: Keys
    values: list[Any]


Gathered = ObjectsAtPath | MistypedAtPath


def gather(snapshot: Snapshot, file: str, value: Any, keys: Keys = ()) -> Iterator[Gathered]:
    """``value`` is a whole file or, with ``keys``, a stretch of the list in one of its members."""
    if file not in snapshot.files:
        return
    declared = snapshot.files[file].type
    for key in keys:
        field = snapshot.classes[declared.class_name].get(str(key))
        if field is None:
            return
        declared = field.type
    yield from _gather(snapshot, declared, [value], keys)


def _gather(snapshot: Snapshot, declared: Type, found: list[Any], keys: Keys) -> Iterator[Gathered]:
    if declared.kind == "Any" or _plain_types(declared).issuperset(map(type, found)):
        return
    for member, values in _by_member(snapshot, declared, found).items():
        if member is None:
            for kind in dict.fromkeys(map(type, values)):
                yield MistypedAtPath(declared, keys, [v for v in values if type(v) is kind])
        elif member.kind == "class":
            yield from _objects(snapshot, member.class_name, values, keys)
        elif member.kind == "tuple":
            for index, part in enumerate(member.parts):
                items = [value[index] for value in values if index < len(value)]
                yield from _gather(snapshot, part, items, (*keys, 0))
        elif member.parts:
            lists = map(dict.values, values) if member.kind == "dict" else values
            item = member.parts[-1]
            has_objects = any(part.kind == "class" for part in item.within())
            inner = (*keys, 0) if has_objects else keys
            yield from _gather(snapshot, item, list(chain.from_iterable(lists)), inner)


@cache
def _plain_types(declared: Type) -> frozenset[type]:
    kinds = {member.kind for member in declared.members}
    return frozenset(cls for kind in kinds for cls in _PLAIN_TYPES.get(kind, ()))


def _by_member(snapshot: Snapshot, union: Type, values: list[Any]) -> dict[Type | None, list[Any]]:
    # Nearly always a value's JSON type settles it, and one value speaks for all of that type.
    kinds = dict.fromkeys(map(type, values))
    others = [member.kind for member in union.members if member.kind not in _PLAIN_TYPES]
    if len(others) > 1 or others in (["Enum"], ["Literal"]):
        alike = [[value] for value in values]
    else:
        alike = (
            [[v for v in values if type(v) is k] for k in kinds] if len(kinds) != 1 else [values]
        )
    groups: dict[Type | None, list[Any]] = {}
    for same in alike:
        groups.setdefault(member_for(snapshot, union, same[0]), []).extend(same)
    return groups


def _objects(snapshot: Snapshot, name: str, objects: list[Any], keys: Keys) -> Iterator[Gathered]:
    by_class = {name: objects}
    if name == PERTURBATION:
        by_class = {}
        for stored in objects:
            by_class.setdefault(snapshot.class_of(name, stored), []).append(stored)
    for class_name, same in by_class.items():
        found = ObjectsAtPath(class_name, keys, same, Counter(chain.from_iterable(same)))
        yield found
        for key, field in snapshot.classes[class_name].items():
            if found.key_counts[key]:
                yield from _gather(snapshot, field.type, found.values(key), (*keys, key))
