"""Small JSON values of a given type, and the smallest file that holds one at a given place."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from compat.paths import ABSENT, Key, Keys
from compat.schemas.snapshot import PERTURBATION, Field, Snapshot
from compat.schemas.types import Type
from compat.schemas.validation import member_for

_SCALARS = {"Any": {"a": [1]}, "None": None, "bool": True, "float": 0.5, "int": 7, "str": "a"}
# How codecs usually write these classes.
_AS_TEXT = {
    "datetime.date": "2024-01-02",
    "datetime.datetime": "2024-01-02T03:04:05.678901+00:00",
    "datetime.time": "03:04:05.678901",
    "decimal.Decimal": "0.5",
    "uuid.UUID": "12345678-1234-5678-1234-567812345678",
}
# What HELM's constructors assert beyond the types.
_PICTURE = {"content_type": "image/png", "location": "https://example.org/a.png"}
_CAPTION = {"content_type": "text/plain", "text": "a"}
_VALID = _PICTURE | {"request_mode": "original"}
# A step may rely on the usual form of these.
_VALID |= {"id": "id7", "model": "a/b", "model_deployment": "a/b"}


@dataclass(frozen=True)
class Place:
    """A path into a file, with the least that must surround each step of it."""

    file: str
    keys: Keys = ()
    surroundings: tuple[Any, ...] = ()

    def inside(self, container: Any, key: Key) -> "Place":
        return Place(self.file, (*self.keys, key), (*self.surroundings, container))

    def document(self, value: Any) -> Any:
        for container, key in zip(self.surroundings[::-1], self.keys[::-1], strict=True):
            outer = container.copy()
            outer[key] = value
            if value is ABSENT:
                del outer[key]
            value = outer
        return value


def sample(snapshot: Snapshot, type_: Type, depth: int = 1) -> Any:
    """A value whose containers and optional fields are filled for ``depth`` levels."""
    parts = type_.parts
    match type_.kind:
        case "union":
            return sample(snapshot, _simplest(snapshot, type_), depth)
        case "class":
            return sample_object(snapshot, type_.class_name, depth - 1)
        case "list" | "set":
            return [sample(snapshot, parts[0], depth)] if depth > 0 else []
        case "tuple":
            return [sample(snapshot, part, depth) for part in parts]
        case "dict" if depth > 0:
            return {sample_key(snapshot, type_): sample(snapshot, parts[1], depth)}
        case "dict":
            return {}
        case "Enum" | "Literal":
            return type_.values[0]
        case "Python":
            return _AS_TEXT.get(type_.class_name, "a")
    return _SCALARS.get(type_.kind, "a")


def _simplest(snapshot: Snapshot, union: Type) -> Type:
    """The first member, unless it must hold the same union again and so would never end."""
    for member in union.parts:
        fields = snapshot.classes[member.class_name].values() if member.kind == "class" else ()
        if not any(field.is_required and field.type == union for field in fields):
            return member
    return union.parts[0]


def sample_key(snapshot: Snapshot, mapping: Type) -> str:
    return str(sample(snapshot, mapping.parts[0]))


def sample_field(snapshot: Snapshot, field: Field, depth: int = 1) -> Any:
    value = sample(snapshot, field.type, depth)
    if value == "a":
        return _VALID.get(field.name, value)
    # A dropped value that equals the default would come back unnoticed.
    return not field.default if value is True and field.default is True else value


def sample_object(snapshot: Snapshot, name: str, depth: int = 0, around: str = "") -> Any:
    """Only the required fields at depth 0. ``around`` is a field that the caller will set."""
    fields = snapshot.classes[name]
    value = {
        key: sample_field(snapshot, field, depth)
        for key, field in fields.items()
        if field.is_required or depth > 0
    }
    if name == "MediaObject":
        value = {key: each for key, each in value.items() if key not in ("location", "text")}
        valid = _CAPTION if around == "text" else _PICTURE
        value |= {key: each for key, each in valid.items() if key in fields}
    return value


def class_places(snapshot: Snapshot, file: str) -> Iterator[tuple[str, Place, dict[str, str]]]:
    """Each class of a file at its shallowest place, with the keys that select it there."""
    pending = deque([(snapshot.files[file].type, Place(file))])
    seen = set()
    while pending:
        type_, place = pending.popleft()
        if type_.kind != "class":
            pending.extend(parts_of(snapshot, type_, place))
        elif type_.class_name not in seen:
            seen.add(name := type_.class_name)
            variants: list[tuple[str, dict[str, str]]] = [(name, {})]
            if name == PERTURBATION:
                subclasses = snapshot.perturbations.items()
                variants += [(cls, {"name": key}) for key, cls in subclasses if cls != name]
            for cls, selector in variants:
                yield cls, place, selector
                for key, field in snapshot.classes[cls].items():
                    shell = sample_object(snapshot, cls, around=key) | selector
                    pending.append((field.type, place.inside(shell, key)))


def parts_of(snapshot: Snapshot, type_: Type, place: Place) -> Iterator[tuple[Type, Place]]:
    if type_.kind == "union":
        yield from ((member, place) for member in type_.parts)
    elif type_.kind == "dict":
        yield type_.parts[1], place.inside({}, sample_key(snapshot, type_))
    else:
        for index, part in enumerate(type_.parts):
            yield part, place.inside(sample(snapshot, type_), index)


def completed_for(snapshot: Snapshot, type_: Type, value: Any) -> Any:
    """The value, with a sample wherever the snapshot would find something missing or mistyped."""
    member = member_for(snapshot, type_, value)
    if member is None:
        return sample(snapshot, type_)
    if member.kind == "list":
        return [completed_for(snapshot, member.parts[0], item) for item in value]
    if member.kind != "class":
        return value
    name = snapshot.class_of(member.class_name, value)
    fields = snapshot.classes[name]
    kept = {
        key: completed_for(snapshot, fields[key].type, each) if key in fields else each
        for key, each in value.items()
    }
    needed = sample_object(snapshot, name)
    return kept | {
        key: needed[key] for key in fields if fields[key].is_required and key not in kept
    }
