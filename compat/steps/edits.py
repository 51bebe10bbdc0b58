"""What a migration step may do.

A step only describes its edits. They are carried out here, where only `Replace` and `Remove`
can lose a value, and the same descriptions make up the report.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.paths import ABSENT, Keys, json_path, value_at
from compat.values import identical


class Add(NamedTuple):
    """Put ``value`` at a key that is absent or null, or into a list before an index."""

    keys: Keys
    value: Any


class Move(NamedTuple):
    """Take a value to a place that is empty or already holds the same value."""

    keys: Keys
    target: Keys


class Replace(NamedTuple):
    """Change a value. Only steps that the user asks for do this."""

    keys: Keys
    value: Any
    # For the report, where the new value would say too little or too much.
    action: str = ""


class Remove(NamedTuple):
    """Take a key away. Its value is lost, unless it is null or an empty object."""

    keys: Keys


class Note(NamedTuple):
    """Something that cannot be known, and so is left as it is."""

    keys: Keys
    text: str


Edit = Add | Move | Replace | Remove | Note


class Step(NamedTuple):
    """One format change: a pure function from the JSON of a ``cls`` to the edits it needs."""

    name: str
    cls: type
    edits: Callable[[Any], Iterable[Edit]]
    # The JSON type that the step looks at; a class was once stored as a string.
    stored_as: type = dict
    # Gives the function to use in place of ``edits`` for the objects at one path of a file.
    edits_for: Callable[[Keys], Callable[[Any], Iterable[Edit]]] | None = None


def edited(node: Any, edits: Iterable[Edit]) -> Any:
    for edit in edits:
        if not isinstance(edit, Note):
            node = apply(edit, node)
    return node


def apply(edit: Add | Move | Replace | Remove, node: Any) -> Any:
    """Return the edited node, leaving the given one as it was."""
    if isinstance(edit, Move):
        return _move(edit, node)
    if isinstance(edit, Remove):
        return _remove(node, edit.keys)
    if not edit.keys:
        return edit.value
    return _put(node, edit.keys, edit.value, overwrite=isinstance(edit, Replace))


def _move(move: Move, node: Any) -> Any:
    if not move.keys:
        return _put({}, move.target, node, overwrite=False)
    value, held = value_at(node, move.keys), value_at(node, move.target)
    if held not in (ABSENT, None, "") and not identical(held, value):
        reason = f"{describe(value)} contradicts {json_path(move.target)[2:]}, {describe(held)}"
        raise CompatError(reason, keys=move.keys)
    return _put(_remove(node, move.keys), move.target, value, overwrite=True)


def _put(node: Any, keys: Keys, value: Any, overwrite: bool) -> Any:
    key, copy = keys[0], node.copy()
    if len(keys) > 1:
        copy[key] = _put(node[key], keys[1:], value, overwrite)
    elif overwrite:
        copy[key] = value
    elif isinstance(key, int):
        copy.insert(key, value)
    elif node.get(key) is None:
        copy[key] = value
    else:
        raise CompatError("a migration step would overwrite this value", keys=keys)
    return copy


def _remove(node: Any, keys: Keys) -> Any:
    copy = node.copy()
    if len(keys) > 1:
        copy[keys[0]] = _remove(node[keys[0]], keys[1:])
    else:
        del copy[keys[0]]
    return copy
