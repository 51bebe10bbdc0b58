"""Pairs of documents that differ in one value. Where their results differ, that value arrived."""

from collections.abc import Iterator
from typing import Any

from compat.gate.witnesses.samples import Place, sample, sample_field
from compat.paths import ABSENT, Keys, leaves, value_at
from compat.schemas.snapshot import Field, Snapshot
from compat.schemas.types import Type
from compat.schemas.validation import follow, member_for
from compat.values import identical

# Enough to reach the tokens of a request's result.
_DEEP = 4


def own_leaves(document: Any, other: Any) -> dict[Keys, Any]:
    """The leaves of the document that the other does not have at the same place."""
    return {
        keys: leaf
        for keys, leaf in leaves(document)
        if (theirs := value_at(other, keys)) is ABSENT or not identical(leaf, theirs)
    }


def with_value(document: Any, keys: Keys, value: Any) -> Any:
    outer = tuple(value_at(document, keys[:depth]) for depth in range(len(keys)))
    return Place("", keys, outer).document(value)


def with_defaults(snapshot: Snapshot, type_: Type, value: Any) -> Any:
    """What a reader that follows the snapshot would hold: each absent key has its default."""
    member = member_for(snapshot, type_, value)
    if member and member.kind == "list":
        return [with_defaults(snapshot, member.parts[0], item) for item in value]
    if not member or member.kind != "class":
        return value
    return {
        key: with_defaults(snapshot, field.type, value.get(key, field.when_absent))
        for key, field in snapshot.classes[snapshot.class_of(member.class_name, value)].items()
    }


def trial_values(snapshot: Snapshot, field: Field) -> Iterator[Any]:
    """A full value for each kind that the field admits. A list has two items."""
    for member in field.type.members:
        if member.kind in ("list", "set"):
            yield [sample(snapshot, member.parts[0], _DEEP) for _ in range(2)]
        elif member.kind != "None":
            yield sample_field(snapshot, field._replace(type=member), _DEEP)


def other_values(type_: Type, value: Any) -> list[Any]:
    """What else a leaf could hold. The empty value comes last, for code that tests `if value`."""
    choices = [each for member in type_.members for each in _choices(member)]
    if any(identical(value, each) for each in choices):
        return [each for each in choices if not identical(value, each)]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, (int, float)):
        # So close to the sample that rounding makes them equal.
        return [value + 1, 0] if isinstance(value, int) else [value - 0.0625, 0.0]
    if isinstance(value, str):
        # HELM's constructor allows only two request modes.
        return ["calibration"] if value == "original" else [f"{value}1", ""]
    return [ABSENT] if value is None else []


def numbered(snapshot: Snapshot, file: str, document: Any) -> Any:
    """The document with a different value in each leaf, so that two that collide are noticed."""
    for number, (keys, leaf) in enumerate(leaves(document), 2):
        declared = follow(snapshot, snapshot.files[file].type, document, keys).type
        if leaf in ("a", 7, 0.5) and declared and not any(map(_choices, declared.members)):
            other = f"a{number}" if isinstance(leaf, str) else leaf + number
            document = with_value(document, keys, other)
    return document


def _choices(type_: Type) -> tuple[Any, ...]:
    return type_.values if type_.kind in ("Enum", "Literal") else ()
