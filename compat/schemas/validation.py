"""How a JSON document fits a snapshot: which field each value is in, and what does not fit."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from compat.model.shapes import members
from compat.paths import Keys, value_at
from compat.schemas.snapshot import Field, Snapshot
from compat.schemas.types import ANY, Type, admits_scalar

_KINDS: dict[type, tuple[str, ...]] = {dict: ("class", "dict"), list: ("list", "set", "tuple")}


class Misfit(NamedTuple):
    # A reader that converts turns anything into the text that a field declares.
    kind: Literal["missing", "mistyped", "not-text"]
    # The innermost field that holds it, and its place in the value.
    path: str
    keys: Keys


class Destination(NamedTuple):
    """Where a path of keys ends."""

    # The fields on the way, the innermost last.
    fields: list[Field]
    # The last key's field; None for an item or for a key that no class declares.
    own: Field | None
    # None once the path has left what the snapshot declares.
    type: Type | None


def member_for(snapshot: Snapshot, type_: Type, value: Any) -> Type | None:
    """The member of a union that admits the value's JSON type, or the type itself if it does."""
    kinds = _KINDS.get(type(value))
    if kinds and type_.kind in kinds:
        return type_
    fitting = [
        member
        for member in type_.members
        if member.kind in ("Any", "Python", *(kinds or ()))
        or (not kinds and admits_scalar(member, value))
    ]
    if len(fitting) > 1 and kinds:
        fitting.sort(key=lambda member: any(misfits(snapshot, member, value)))
    return next(iter(fitting), None)


def _item_type(container: Type, key: Any) -> Type:
    if container.kind == "tuple":
        return container.parts[key] if key < len(container.parts) else ANY
    return container.parts[-1] if container.parts else ANY


def misfits(
    snapshot: Snapshot, type_: Type, value: Any, path: str = "", keys: Keys = ()
) -> Iterator[Misfit]:
    """What the type does not admit in the value. No reader refuses an unknown key."""
    member = member_for(snapshot, type_, value)
    if member is None:
        is_text = any(member.kind == "str" for member in type_.members)
        yield Misfit("not-text" if is_text else "mistyped", path, keys)
    elif member.kind == "class":
        for key, field in snapshot.classes[snapshot.class_of(member.class_name, value)].items():
            if key in value:
                yield from misfits(snapshot, field.type, value[key], field.path, (*keys, key))
            elif field.is_required:
                yield Misfit("missing", field.path, (*keys, key))
    elif member.parts:
        for key, item in members(value):
            yield from misfits(snapshot, _item_type(member, key), item, path, (*keys, key))


def objects_in(
    snapshot: Snapshot, type_: Type, value: Any, keys: Keys = ()
) -> Iterator[tuple[Keys, str, dict[str, Any]]]:
    """Each object within the value that stands for a class, with its place and that class."""
    member = member_for(snapshot, type_, value) if isinstance(value, (dict, list)) else None
    if member and member.kind == "class":
        name = snapshot.class_of(member.class_name, value)
        yield keys, name, value
        for key, field in snapshot.classes[name].items():
            yield from objects_in(snapshot, field.type, value.get(key), (*keys, key))
    elif member and member.parts:
        for key, item in members(value):
            yield from objects_in(snapshot, _item_type(member, key), item, (*keys, key))


def filled_fields(snapshot: Snapshot, type_: Type, value: Any) -> Iterator[str]:
    for _, name, node in objects_in(snapshot, type_, value):
        yield from (field.path for key, field in snapshot.classes[name].items() if key in node)


def follow(snapshot: Snapshot, type_: Type, value: Any, keys: Keys) -> Destination:
    fields: list[Field] = []
    own = None
    for key in keys:
        member = member_for(snapshot, type_, value)
        own = None
        if member and member.kind == "class":
            own = snapshot.classes[snapshot.class_of(member.class_name, value)].get(str(key))
            fields += [own] if own else []
        if member is None or (member.kind == "class" and own is None):
            return Destination(fields, None, None)
        type_ = own.type if own else _item_type(member, key)
        value = value_at(value, (key,))
    return Destination(fields, own, type_)


def fits(snapshot: Snapshot, type_: Type, value: Any) -> bool:
    return member_for(snapshot, type_, value) is not None
