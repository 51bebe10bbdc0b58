"""JSON as a snapshot sees it: the class or type of each value, and the values that do not fit.

``TypedValue`` goes through a file value by value. ``gather`` is for large files: it takes all the
values of one path at once.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, reduce
from itertools import chain
from typing import Any, NamedTuple

from compat.model.shapes import members
from compat.paths import ABSENT, Key, Keys, value_at
from compat.schemas.snapshot import PERTURBATION, DeclaredField, Snapshot, Type, parse_type

_ANY = parse_type("Any")
_CONTAINER_KINDS: dict[type, tuple[str, ...]] = {
    dict: ("class", "dict"),
    list: ("list", "set", "tuple"),
}
_PLAIN_TYPES: dict[str, tuple[type, ...]] = {
    "None": (type(None),),
    "bool": (bool,),
    "float": (float, int),
    "int": (int,),
    "str": (str,),
}


class TypedValue:
    """A JSON value, or ``ABSENT``, with what a snapshot declares for its place."""

    def __init__(
        self,
        snapshot: Snapshot,
        type_: Type | None,
        value: Any,
        keys: Keys = (),
        fields: tuple[DeclaredField, ...] = (),
        field: DeclaredField | None = None,
    ) -> None:
        self.snapshot, self.value, self.keys = snapshot, value, keys
        # None at a place that the snapshot does not declare.
        self.type = type_
        # The fields on the way here, the innermost last, and the field of the last key.
        self.fields, self.field = fields, field
        # The member of the type that admits the value, and the value's class if it has one.
        self.member = member = _member_for(snapshot, type_, value) if type_ else None
        self.class_name = (
            snapshot.class_of(member.class_name, value) if member and member.kind == "class" else ""
        )

    @classmethod
    def of_file(cls, snapshot: Snapshot, file: str, document: Any) -> "TypedValue":
        return cls(snapshot, snapshot.files[file].type, document)

    @property
    def field_paths(self) -> list[str]:
        return [field.path for field in self.fields]

    @property
    def path(self) -> str:
        """The innermost field that holds it, as in ``Token.logprob``. It is empty at the top."""
        return self.fields[-1].path if self.fields else ""

    @property
    def class_fields(self) -> dict[str, DeclaredField]:
        return self.snapshot.classes[self.class_name]

    def child(self, key: Key) -> "TypedValue":
        field = type_ = None
        if self.class_name:
            field = self.class_fields.get(str(key))
            type_ = field.type if field else None
        elif self.member:
            type_ = _item_type(self.member, key)
        fields = (*self.fields, field) if field else self.fields
        value = value_at(self.value, (key,))
        return TypedValue(self.snapshot, type_, value, (*self.keys, key), fields, field)

    def at(self, keys: Keys) -> "TypedValue":
        return reduce(TypedValue.child, keys, self)

    def _children_to_visit(self) -> list["TypedValue"]:
        """The declared values in this object or list. A required key comes even if it is absent.

        Most values are a text or a number of just the declared type. Those are left out.
        """
        declared: list[tuple[Key, Type, Any]] = []
        if self.class_name:
            declared = [
                (key, field.type, self.value.get(key, ABSENT))
                for key, field in self.class_fields.items()
                if key in self.value or field.is_required
            ]
        elif self.member and self.member.parts:
            items = members(self.value)
            declared = [(key, _item_type(self.member, key), item) for key, item in items]
        return [
            self.child(key)
            for key, type_, value in declared
            if type(value) not in _PLAIN_TYPES.get(type_.kind, ())
        ]

    @cached_property
    def _descendants(self) -> list["TypedValue"]:
        """The values to visit at any depth. A container comes before what it holds."""
        found, pending = [], self._children_to_visit()[::-1]
        while pending:
            found.append(pending.pop())
            pending += reversed(found[-1]._children_to_visit())
        return found

    def objects(self) -> Iterator["TypedValue"]:
        """The values within it that stand for a class."""
        return (inner for inner in (self, *self._descendants) if inner.class_name)

    def misfits(self) -> list["TypedValue"]:
        """The values that are missing or of a wrong type. No reader refuses an unknown key."""
        visited = (self, *self._descendants)
        return [inner for inner in visited if not inner.member or inner.value is ABSENT]

    @property
    def converts_to_text(self) -> bool:
        """Whether cattrs reads it whatever it is, as it does with any value of a text field."""
        is_text = self.type and any(member.kind == "str" for member in self.type.members)
        return bool(is_text) and self.value is not ABSENT

    def unknown_keys(self) -> Iterator[Keys]:
        """The places of the values, other than null, that their object's class has no field for."""
        for found in self.objects():
            for key, value in found.value.items():
                if key not in found.class_fields and value is not None:
                    yield (*found.keys, key)

    def with_defaults(self) -> Any:
        """What a reader that follows the snapshot would hold: each absent key has its default."""
        if self.member and self.member.kind == "list":
            return [self.child(index).with_defaults() for index in range(len(self.value))]
        if not self.class_name:
            return self.value
        return {
            key: TypedValue(
                self.snapshot, field.type, self.value.get(key, field.when_absent)
            ).with_defaults()
            for key, field in self.class_fields.items()
        }


def _member_for(snapshot: Snapshot, type_: Type, value: Any) -> Type | None:
    """The member of a union that admits the value's JSON type, or the type itself if it does."""
    kinds = _CONTAINER_KINDS.get(type(value), ())
    if type_.kind in kinds or type_.kind == type(value).__name__:
        return type_
    fitting = [
        member
        for member in type_.members
        if member.kind in ("Any", "Python", *kinds) or (not kinds and member.admits_scalar(value))
    ]
    if len(fitting) > 1 and kinds:
        fitting.sort(key=lambda member: bool(TypedValue(snapshot, member, value).misfits()))
    return next(iter(fitting), None)


def _item_type(container: Type, key: Any) -> Type:
    if container.kind == "tuple":
        return container.parts[key] if key < len(container.parts) else _ANY
    return container.parts[-1] if container.parts else _ANY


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
        if not self.key_counts[key]:
            return []
        return [stored[key] for stored in self.objects if key in stored]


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
            yield from (MistypedAtPath(declared, keys, same) for same in _by_json_type(values))
        elif member.kind == "class":
            yield from _objects(snapshot, member.class_name, values, keys)
        elif member.kind == "tuple":
            for index, part in enumerate(member.parts):
                items = [value[index] for value in values if index < len(value)]
                yield from _gather(snapshot, part, items, (*keys, 0))
        elif member.parts:
            lists = map(dict.values, values) if member.kind == "dict" else values
            item = member.parts[-1]
            inner = (*keys, 0) if item.class_names else keys
            yield from _gather(snapshot, item, list(chain.from_iterable(lists)), inner)


@cache
def _plain_types(declared: Type) -> frozenset[type]:
    kinds = {member.kind for member in declared.members}
    return frozenset(cls for kind in kinds for cls in _PLAIN_TYPES.get(kind, ()))


def _by_json_type(values: list[Any]) -> list[list[Any]]:
    kinds = dict.fromkeys(map(type, values))
    if len(kinds) == 1:
        return [values]
    return [[value for value in values if type(value) is kind] for kind in kinds]


def _by_member(snapshot: Snapshot, union: Type, values: list[Any]) -> dict[Type | None, list[Any]]:
    # In most unions a value's JSON type decides its member, so one value of each type is tried.
    others = [member.kind for member in union.members if member.kind not in _PLAIN_TYPES]
    depends_on_value = len(others) > 1 or others in (["Enum"], ["Literal"])
    groups: dict[Type | None, list[Any]] = {}
    for same in ([value] for value in values) if depends_on_value else _by_json_type(values):
        groups.setdefault(_member_for(snapshot, union, same[0]), []).extend(same)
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
