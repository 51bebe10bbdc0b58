"""Runs steps over a file's JSON, visiting only the places that a step can concern.

A step only describes its edits. They are carried out here, where only `Replace` and `Remove`
can lose a value, and the same descriptions make up the report.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial, reduce
from itertools import repeat
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.model.findings import Finding, Findings
from compat.model.shapes import (
    FixedTuple,
    Items,
    Nested,
    Nullable,
    Shape,
    classes_within,
    field_rules,
    members,
    nested_class,
    shape_of,
)
from compat.paths import ABSENT, Key, Keys, grouped_path, json_path, value_at
from compat.values import identical

Json = dict[str, Any]
Walk = Callable[[Any], Any]
Test = Callable[[Any], bool]
# A step, a path, what happened there, and whether that is only a note.
Event = tuple[str, Keys, str, bool]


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
    # The keys that one of HELM's own steps looks at, and whether it fills in absent ones.
    keys: tuple[str, ...] = ()
    fills: bool = False


def edited(node: Any, edits: Iterable[Edit]) -> Any:
    """The node after the edits. The given one stays as it is."""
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


class ErrorAtPath(CompatError):
    """For values that are judged in bulk: ``[]`` in its path stands for every item of a list."""

    def __init__(self, reason: str, path: str) -> None:
        super().__init__(reason)
        self._path = path

    @property
    def path(self) -> str:
        return self._path


class NewPlace(NamedTuple):
    """Says that objects of ``cls`` may hold a ``shape`` at a path that the model lacks."""

    cls: type
    keys: Keys
    shape: Shape


class Migrator:
    """Migrates JSON and counts what it did. A value that needs no step is returned itself.

    ``skips`` gives, for a class, the test of which objects to leave alone with all they hold.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        *,
        counting: bool = True,
        new_places: Sequence[NewPlace] = (),
        skips: Callable[[type], Test | None] = lambda cls: None,
    ) -> None:
        self.steps = steps
        self._classes = tuple({step.cls: None for step in steps})
        self._new_places = tuple(new_places)
        self._counting = counting
        self._skips = skips
        self._walks: dict[tuple[Any, Keys], Walk | None] = {}
        self._events: Counter[Event] = Counter()

    def __call__(self, value: Any, hint: Any, keys: Keys = ()) -> Any:
        if (hint, keys) not in self._walks:
            self._walks[hint, keys] = self._plan(shape_of(hint), keys, ())
        walk = self._walks[hint, keys]
        return walk(value) if walk else value

    def findings(self, *, notes: bool) -> list[Finding]:
        """The notes or else the changes so far, each of the kind that its step is named."""
        found = Findings()
        for (step, keys, action, is_note), count in self._events.items():
            if is_note == notes:
                found.add(Finding(step, grouped_path(keys), action, count), group=action)
        return list(found.total())

    def count(self, step: str, keys: Keys, edit: Edit, times: int = 1) -> None:
        self._events[_event(step, keys, edit)] += times

    @property
    def has_acted(self) -> bool:
        """Whether it has counted a change or a note."""
        return bool(self._events)

    def forget(self) -> None:
        self._events.clear()

    def _plan(self, shape: Shape, keys: Keys, enclosing: tuple[type, ...]) -> Walk | None:
        if isinstance(shape, Nullable):
            return self._plan(shape.item, keys, enclosing)
        if isinstance(shape, Items):
            item = self._plan(shape.item, (*keys, 0), enclosing)
            return item and _walk_items(dict if shape.container is dict else list, repeat(item))
        if isinstance(shape, FixedTuple):
            parts = [self._plan(part, (*keys, 0), enclosing) for part in shape.parts]
            return _walk_items(list, parts)
        if not (isinstance(shape, Nested) and may_hold(shape.cls, self._classes)):
            return None
        if shape.cls in enclosing:
            # A class that contains itself is planned one level at a time, as deep as a file goes.
            return partial(self, hint=shape.cls, keys=keys)
        steps = [step for step in self.steps if issubclass(shape.cls, step.cls)]
        inside = (*enclosing, shape.cls)
        places = _places_within(shape.cls, self._classes, self._new_places)
        children = []
        for way, held in places.items():
            if walk := self._plan(held, (*keys, *way), inside):
                wrappers = {
                    other[-1] for other in places if (other[:-1], places[other]) == (way, held)
                }
                if wrappers:
                    # An object that a step has put around another is not of that one's class.
                    walk = _unless(partial(_has_any_key, wrappers), walk)
                children.append((str(way[0]), reduce(_walk_within, reversed(way[1:]), walk)))
        if not (steps or children):
            return None
        walk_record = self._walk_record(shape.cls, keys, steps, children)
        is_skipped = self._skips(shape.cls)
        return _unless(is_skipped, walk_record) if is_skipped else walk_record

    def _walk_record(
        self, cls: type, keys: Keys, steps: list[Step], children: list[tuple[str, Walk]]
    ) -> Walk:
        order = tuple(field_rules(cls))
        # Plain tuples unpack faster, and most objects need none of these.
        tests = [
            (step.name, step.edits_for(keys) if step.edits_for else step.edits, step.stored_as)
            for step in steps
        ]

        def walk(original: Any) -> Any:
            node = original
            for name, edits, stored_as in tests:
                if isinstance(node, stored_as):
                    for edit in edits(node):
                        if self._counting:
                            self.count(name, keys, edit)
                        if not isinstance(edit, Note):
                            node = apply(edit, node)
            if not isinstance(node, dict):
                return node
            if node is not original and len(node) > 1:
                node = in_helms_order(node, order)
            for name, walk_child in children:
                if (child := node.get(name)) is not None:
                    try:
                        migrated = walk_child(child)
                    except CompatError as error:
                        raise error.within(name) from None
                    if migrated is not child:
                        node = {**node, name: migrated}
            return node

        return walk


@lru_cache(4096)
def may_hold(cls: type, wanted: type | tuple[type, ...]) -> bool:
    """Whether an object of ``cls`` is, or can contain, one of a wanted class."""
    return any(issubclass(inner, wanted) for inner in classes_within(Nested(cls)))


@lru_cache(4096)
def _places_within(
    cls: type, wanted: tuple[type, ...], new_places: tuple[NewPlace, ...]
) -> dict[Keys, Shape]:
    """The paths in an object of ``cls`` that may lead to a wanted class, each with its shape."""
    places: dict[Keys, Shape] = {(name,): rule.shape for name, rule in field_rules(cls).items()}
    places |= {new.keys: new.shape for new in new_places if issubclass(cls, new.cls)}
    return {
        way: shape
        for way, shape in places.items()
        if isinstance(shape, FixedTuple)
        or ((inner := nested_class(shape)) and may_hold(inner, wanted))
    }


def in_helms_order(node: dict[str, Any], order: Iterable[str]) -> dict[str, Any]:
    """Unknown keys come last."""
    return {key: node[key] for key in order if key in node} | node


def _walk_items(container: type, walks: Iterable[Walk | None]) -> Walk:
    def walk(original: Any) -> Any:
        node: Any = original
        if isinstance(original, container):
            for (key, item), walk_item in zip(members(node), walks, strict=False):
                try:
                    migrated = walk_item(item) if walk_item else item
                except CompatError as error:
                    raise error.within(key) from None
                if migrated is not item:
                    node = container(node) if node is original else node
                    node[key] = migrated
        return node

    return walk


def _unless(is_skipped: Test, walk: Walk) -> Walk:
    return lambda node: node if is_skipped(node) else walk(node)


def _has_any_key(keys: set[Key], node: Any) -> bool:
    return isinstance(node, dict) and not keys.isdisjoint(node)


def _walk_within(walk: Walk, key: Key) -> Walk:
    if isinstance(key, int):
        return _walk_items(list, repeat(walk))

    def walk_member(node: Any) -> Any:
        child = value_at(node, (key,))
        try:
            migrated = child if child is ABSENT else walk(child)
        except CompatError as error:
            raise error.within(key) from None
        return node if migrated is child else {**node, key: migrated}

    return walk_member


def _event(step: str, keys: Keys, edit: Edit) -> Event:
    if isinstance(edit, Add):
        action = "added"
    elif isinstance(edit, Move):
        action = f"moved to {grouped_path(edit.target)[2:]}"
    elif isinstance(edit, Remove):
        action = "removed"
    elif isinstance(edit, Note):
        action = edit.text
    else:
        action = edit.action or f"replaced by {json.dumps(edit.value)}"
    return step, keys + edit.keys, action, isinstance(edit, Note)
