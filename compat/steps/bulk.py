"""Runs a declarative step on all objects of a batch at once, several times as fast as one by one.

Objects with the same keys, and the same kind of value where the step looks, need the same edits.
So the step and the account see one object of each such group, and the others follow its example.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from operator import is_
from typing import Any, get_origin

from compat.errors import CompatError
from compat.model.shapes import field_rules
from compat.paths import ABSENT, Keys, value_at
from compat.steps import kinds
from compat.steps.engine import (
    Add,
    Edit,
    Json,
    Migrator,
    Move,
    NewPlace,
    Replace,
    Step,
    Walk,
    edited,
    in_helms_order,
)
from compat.steps.kinds import DeclaredStep

Many = Callable[[list[Any]], list[Any]]
# Gives the edits of an object that stands for so many, at a path of the file.
Edits = Callable[[Keys, Json, int], Iterable[Edit]]

_BY_VALUE = (kinds.MapStep, kinds.ClassNameStep)
_BY_TYPE = (kinds.MoveStep, kinds.AddStep, kinds.WrapStep, kinds.RemoveStep)


def can_run_in_bulk(step: DeclaredStep) -> bool:
    """Whether it is of a kind that gives many objects the same edits."""
    return type(step) in (*_BY_VALUE, *_BY_TYPE) and 0 not in step.keys and not step.undo


class BulkMigrator(Migrator):
    """Gives what a ``Migrator`` of the one ``step`` gives, and counts the same."""

    def __init__(
        self, declared: DeclaredStep, step: Step, edits: Edits, new_places: Sequence[NewPlace]
    ) -> None:
        super().__init__([step], new_places=new_places)
        self._declared, self._edits = declared, edits
        self._planned: list[tuple[Keys, type]] = []
        self._sites: dict[tuple[Any, Keys], list[tuple[Keys, type]] | None] = {}

    def __call__(self, value: Any, hint: Any, keys: Keys = ()) -> Any:
        if (hint, keys) not in self._sites:
            sites: list[tuple[Keys, type]] = []
            self._planned = sites
            super().__call__(None, hint, keys)
            # Where a step has wrapped objects of this class, one place lies within another.
            is_nested = any(a != b and a == b[: len(a)] for a, _ in sites for b, _ in sites)
            self._sites[hint, keys] = None if is_nested or get_origin(hint) is dict else sites
        if (known := self._sites[hint, keys]) is not None:
            # Going one by one finds the path of what is wrong.
            with suppress(CompatError):
                result = [value]
                for site, cls in known:
                    result = _along(site[len(keys) :], partial(self._run, site, cls), result)
                return result[0]
        return super().__call__(value, hint, keys)

    def _walk_record(
        self, cls: type, keys: Keys, steps: list[Step], children: list[tuple[str, Walk]]
    ) -> Walk:
        self._planned += [(keys, cls)] if steps else []
        return super()._walk_record(cls, keys, steps, children)

    def _run(self, site: Keys, cls: type, nodes: list[Json]) -> list[Json]:
        groups = list(zip(map(tuple, nodes), *self._traits(nodes), strict=True))
        examples = dict(zip(reversed(groups), reversed(nodes), strict=True))
        editors = {}
        for group, count in Counter(groups).items():
            edits = list(self._edits(site, examples[group], count))
            for edit in edits:
                self.count(self.steps[0].name, site, edit, count)
            if edits:
                editors[group] = self._editor(edits, examples[group], tuple(field_rules(cls)))
        if not editors:
            return nodes
        pairs = zip(map(editors.get, groups), nodes, strict=True)
        return [edit(node) if edit else node for edit, node in pairs]

    def _traits(self, nodes: list[Json]) -> Iterable[Iterable[Any]]:
        """All that the step looks at, each for every object."""
        step = self._declared
        yield from (map(repr, _values(nodes, (key,))) for key in step.where)
        target = step.target if isinstance(step, kinds.MoveStep) else ()
        for way in step.keys, target:
            yield from (map(type, _values(nodes, way[:depth])) for depth in range(1, len(way)))
        values = _values(nodes, step.keys)
        yield map(repr if isinstance(step, _BY_VALUE) else type, values)
        if isinstance(step, kinds.WrapStep):
            yield map(step.is_wrapped, values)
        if target and values.count(ABSENT) < len(values):
            held = _values(nodes, target)
            if held.count(ABSENT) < len(held):
                yield from (map(repr, values), map(repr, held))

    def _editor(
        self, edits: list[Edit], example: Json, order: tuple[str, ...]
    ) -> Callable[[Json], Json]:
        step, (edit, *others) = self._declared, edits
        edit_one: Callable[[Json], Json]
        if isinstance(step, kinds.WrapStep):
            edit_one = step.run
        elif others or len(edit.keys) > 1:
            edit_one = partial(edited, edits=edits)
        elif isinstance(edit, Move) and len(edit.target) == 1:
            edit_one = partial(_renamed, edit.keys[0], edit.target[0])
        elif isinstance(edit, (Add, Replace)):
            edit_one = partial(_with, edit.keys[0], edit.value)
        else:
            edit_one = partial(edited, edits=edits)
        result = edit_one(example)
        if list(result) == list(in_helms_order(result, order)):
            return edit_one
        return lambda node: in_helms_order(edit_one(node), order)


def _renamed(old: Any, new: Any, node: Json) -> Json:
    node = node.copy()
    node[new] = node.pop(old)
    return node


def _with(key: Any, value: Any, node: Json) -> Json:
    return {**node, key: value}


def _values(nodes: list[Json], keys: Keys) -> list[Any]:
    if len(keys) > 1:
        return [value_at(node, keys) for node in nodes]
    key = str(keys[0])
    return [node.get(key, ABSENT) for node in nodes]


def _along(way: Keys, run: Many, values: list[Any]) -> list[Any]:
    """Apply ``run`` to the objects at the end of a way. A list without a change is itself."""
    wanted = list if way[:1] == (0,) else dict
    fitting: list[Any] = [value for value in values if type(value) is wanted]
    if not fitting:
        return values
    if not way:
        new = run(fitting)
    elif wanted is list:
        items = list(chain.from_iterable(fitting))
        changed = _along(way[1:], run, items)
        new = fitting if changed is items else _regrouped(fitting, changed)
    else:
        key, children = way[0], _values(fitting, way[:1])
        changed = _along(way[1:], run, children)
        if changed is children:
            return values
        new = [
            node if before is after else {**node, key: after}
            for node, before, after in zip(fitting, children, changed, strict=True)
        ]
    if new is fitting:
        return values
    if len(new) == len(values):
        return new
    supply = iter(new)
    return [next(supply) if type(value) is wanted else value for value in values]


def _regrouped(lists: list[list[Any]], items: list[Any]) -> list[list[Any]]:
    supply = iter(items)
    pairs = ((old, list(islice(supply, len(old)))) for old in lists)
    return [old if all(map(is_, old, new)) else new for old, new in pairs]
