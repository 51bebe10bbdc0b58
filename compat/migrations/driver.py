"""Runs steps over a file's JSON, visiting only the places that a step can concern."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from compat.migrations.edits import Add, Edit, Move, Note, Replace, Step, apply
from compat.model.errors import CompatError
from compat.model.findings import Finding
from compat.model.paths import Keys, grouped_path
from compat.model.shapes import Items, Nested, Nullable, Shape, field_rules, members, shape_of

Walk = Callable[[Any], Any]


class Event(NamedTuple):
    """One kind of edit at one place, in any item of the lists on the way."""

    step: str
    keys: Keys
    action: str
    is_note: bool = False


class Migrator:
    """Migrates JSON and counts what it did. A value that needs no step is returned itself."""

    def __init__(self, steps: Sequence[Step], *, counting: bool = True) -> None:
        self.steps = steps
        self._counting = counting
        self._walks: dict[tuple[Any, Keys], Walk | None] = {}
        self.events: Counter[Event] = Counter()

    def __call__(self, value: Any, hint: Any, keys: Keys = ()) -> Any:
        if (hint, keys) not in self._walks:
            self._walks[hint, keys] = self._plan(shape_of(hint), keys, ())
        walk = self._walks[hint, keys]
        return walk(value) if walk else value

    def findings(self, *, notes: bool) -> list[Finding]:
        """The notes or else the changes so far, each of the kind that its step is named."""
        return [
            Finding(event.step, grouped_path(event.keys), event.action, count)
            for event, count in self.events.items()
            if event.is_note == notes
        ]

    def _plan(self, shape: Shape, keys: Keys, enclosing: tuple[type, ...]) -> Walk | None:
        if isinstance(shape, Nullable):
            return self._plan(shape.shape, keys, enclosing)
        if isinstance(shape, Items):
            item = self._plan(shape.item, (*keys, 0), enclosing)
            return item and _walk_items(shape.container, item)
        if not isinstance(shape, Nested) or shape.cls in enclosing:
            return None
        steps = [step for step in self.steps if issubclass(shape.cls, step.cls)]
        children = [
            (name, walk)
            for name, rule in field_rules(shape.cls).items()
            if (walk := self._plan(rule.shape, (*keys, name), (*enclosing, shape.cls)))
        ]
        return self._walk_record(shape.cls, keys, steps, children) if steps or children else None

    def _walk_record(
        self, cls: type, keys: Keys, steps: list[Step], children: list[tuple[str, Walk]]
    ) -> Walk:
        order = dict.fromkeys(field_rules(cls))

        def walk(original: Any) -> Any:
            node = original
            for name, _, edits, stored_as in steps:
                if isinstance(node, stored_as):
                    for edit in edits(node):
                        if self._counting:
                            self.events[_event(name, keys, edit)] += 1
                        if not isinstance(edit, Note):
                            node = apply(edit, node)
            if not isinstance(node, dict):
                return node
            if node is not original:
                # HELM's key order, with unknown keys last.
                node = {key: node[key] for key in order if key in node} | node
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


def _walk_items(container: type, walk_item: Walk) -> Walk:
    def walk(original: Any) -> Any:
        node: Any = original
        if isinstance(original, container):
            for key, item in members(node):
                try:
                    migrated = walk_item(item)
                except CompatError as error:
                    raise error.within(key) from None
                if migrated is not item:
                    node = container(node) if node is original else node
                    node[key] = migrated
        return node

    return walk


def _event(step: str, keys: Keys, edit: Edit) -> Event:
    place = (*keys, *(0 if isinstance(key, int) else key for key in edit.keys))
    match edit:
        case Add():
            return Event(step, place, "added")
        case Move():
            return Event(step, place, f"moved to {'.'.join(map(str, edit.target))}")
        case Replace():
            return Event(step, place, f"replaced by {json.dumps(edit.value)}")
        case Note():
            return Event(step, place, edit.text, is_note=True)
