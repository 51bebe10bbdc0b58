"""What one step did to one object. The gate and ``migrate`` both judge a step by this rule."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, combinations, islice
from typing import Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.model.shapes import Free, Items, members
from compat.paths import ABSENT, Keys, grouped_path, value_at
from compat.steps.edits import Add, Edit, Move, Note, Remove, Replace, apply, edited
from compat.steps.fork_steps import kinds
from compat.steps.fork_steps.kinds import DeclaredStep, FunctionStep, Json
from compat.steps.fork_steps.matching import Arrivals, changed_places
from compat.steps.fork_steps.near_values import extremes, is_name, near, reordered, traded
from compat.steps.fork_steps.paths import helms_values, shape_at, without_indexes
from compat.values import exact_text

Kind = Literal["moved", "changed", "added", "dropped", "skipped"]
# Gives other values that are known to occur at a path without indexes.
Others = Callable[[Keys], Iterable[Any]]

COLLAPSED = "another value gives the same result"
DROPPED = "nothing in the result holds it"
REORDERED = "the order of the list is lost"
SHORTENED = "the list was shortened"
# Each trial is a call of the user's function.
_MOST_TRIALS = 100
_MOST_PATHS_TRIED = 50
_MOST_MERGED = 6
_LAST_BITS = 5e-16
UNTRIED = (
    f"a loss cannot be ruled out where over {_MOST_PATHS_TRIED} paths of one object change; "
    "give the step an `undo`"
)


class Effect(NamedTuple):
    """What became of the value at ``keys``, or of that many ``values`` in the same lists."""

    kind: Kind
    keys: Keys
    before: Any = ABSENT
    after: Any = ABSENT
    # Where the value is now, if not at ``keys``.
    target: Keys | None = None
    # Why the result no longer tells what was stored. Empty if it does.
    loss: str = ""
    # Another value at ``keys`` that gives the same result.
    twin: Any = ABSENT
    values: int = 1


def effects_of(
    step: DeclaredStep,
    node: Json,
    edits: Iterable[Edit] | None = None,
    others: Others = lambda keys: (),
) -> list[Effect]:
    """Say what ``step`` does to ``node``, an object of its class.

    A declarative step says so itself. A function's result is compared with ``node``, and for each
    value that did not arrive as it was, the function is called again on near values and on
    ``others``. Nothing is lost if the step's ``undo`` gives ``node`` back. ``edits`` saves running
    the step again. Raises ``CompatError`` if the step fails on ``node``.

    For a function that rounds ``{"time": 0.678}`` to ``{"seconds": 0.68}``, the one effect is
    "changed" at ``("time",)``, with the target ``("seconds",)``, a loss and a twin.
    """
    if step.where and not step.applies_to(node):
        return _skipped(step, node)
    edits = step.edits(node) if edits is None else edits
    if isinstance(step, FunctionStep):
        after = edited(node, edits)
        return [] if after is node else _Rewrite(step, node, after, others).effects()
    effects = [effect for edit in edits if (effect := _of_edit(step, node, edit))]
    if step.undo and effects and _is_undone(step, node, step.run(node)):
        return [effect._replace(loss="", twin=ABSENT) for effect in effects]
    return effects


def same_meaning(left: Any, right: Any) -> bool:
    """Whether a value has come back: null equals absent, and arithmetic may cost the last bit."""
    return all(_is_same_number(old, new) for _, old, new in changed_places(left, right))


def _is_same_number(left: Any, right: Any) -> bool:
    if {type(left), type(right)} not in ({float}, {int, float}):
        return False
    return bool(left == right) or (
        type(left) is type(right) and math.isclose(left, right, rel_tol=_LAST_BITS)
    )


def _is_undone(step: DeclaredStep, before: Json, after: Json) -> bool:
    with suppress(CompatError):
        return step.undo is not None and same_meaning(step.undo(after), before)
    return False


def _skipped(step: DeclaredStep, node: Json) -> list[Effect]:
    """The values that only the step's ``where`` keeps it from."""
    with suppress(CompatError):
        # A function is not called on objects that it was not written for.
        edits = () if isinstance(step, FunctionStep) else step.edits_anyway(node)
        effects = (_of_edit(step, node, edit) for edit in edits)
        return [Effect("skipped", each.keys, each.before) for each in effects if each]
    return []


def _of_edit(step: DeclaredStep, node: Json, edit: Edit) -> Effect | None:
    keys = edit.keys
    if isinstance(edit, Add):
        # A move adds only the objects on its way.
        return Effect("added", keys, ABSENT, edit.value) if type(step) is kinds.AddStep else None
    value = value_at(node, keys)
    if value is None or isinstance(edit, Note):
        return None
    if isinstance(edit, Move):
        return Effect("moved", keys, value, value, edit.target)
    if isinstance(edit, Remove):
        if isinstance(step, kinds.MoveStep):
            return None
        return Effect("dropped", keys, value, loss=DROPPED * isinstance(step, kinds.RemoveStep))
    if isinstance(step, kinds.WrapStep):
        inside = (*keys, 0 if step.key is None else step.key)
        if isinstance(step, kinds.UnwrapStep):
            return Effect("moved", inside, edit.value, edit.value, keys)
        return Effect("moved", keys, value, value, inside)
    twin = step.twins.get(exact_text(value), ABSENT) if isinstance(step, kinds.MapStep) else ABSENT
    return Effect("changed", keys, value, edit.value, None, COLLAPSED * (twin is not ABSENT), twin)


class _Rewrite:
    """One call of a function, and where each value went in it."""

    def __init__(self, step: FunctionStep, before: Json, after: Json, others: Others) -> None:
        self._step, self._before, self._after, self._others = step, before, after, others
        self._text = exact_text(after)
        self._is_undone = _is_undone(step, before, after)
        differences = list(changed_places(before, after))
        self._gone = {keys: old for keys, old, _ in differences if old is not ABSENT}
        self._arrivals = Arrivals({keys: new for keys, _, new in differences if new is not ABSENT})

    def effects(self) -> list[Effect]:
        traced = [each for keys, value in self._gone.items() for each in self._trace(keys, value)]
        fresh = self._arrivals.unclaimed()
        effects: list[Effect] = []
        found: Effect | None
        met: Counter[Kind] = Counter()
        for alike in _grouped(traced):
            first = alike[0]
            met[first.kind] += 1
            may_try = met[first.kind] <= _MOST_PATHS_TRIED
            if first.kind == "dropped":
                found = self._fate(alike, fresh, may_try)
            elif first.target and without_indexes(first.target) == without_indexes(first.keys):
                # The items that stay in a list are no news, unless their order changes.
                found = first._replace(target=None) if first.loss else None
            else:
                found = self._confirmed(first) if may_try else first
                if found.kind == "dropped":
                    fresh |= {each.target: each.after for each in alike if each.target}
            effects += [found._replace(values=len(alike))] if found else []
        if self._is_undone:
            effects = [each._replace(loss="", twin=ABSENT) for each in effects]
        elif not any(each.loss for each in effects):
            effects = self._with_merges(effects)
            effects += islice(self._lost_arrangements(traced), 1)
        made = {
            without_indexes(each.target or each.keys) for each in effects if each.kind == "changed"
        }
        added = (Effect("added", keys, ABSENT, value) for keys, value in fresh.items())
        return effects + [
            alike[0]._replace(values=len(alike))
            for alike in _grouped(added)
            if without_indexes(alike[0].keys) not in made
        ]

    def _trace(self, keys: Keys, value: Any) -> list[Effect]:
        """Find a value in the result, whole or in parts. What is not there is called dropped."""
        if target := self._arrivals.claim(keys, value):
            return [Effect("moved", keys, value, value, target)]
        if isinstance(value, list) and (target := self._arrivals.claim_reordered(value)):
            return [
                Effect("changed", keys, value, value_at(self._after, target), target, REORDERED)
            ]
        if isinstance(value, (dict, list)):
            parts = [
                effect
                for key, child in members(value)
                if child is not None
                for effect in self._trace((*keys, key), child)
            ]
            if any(each.kind != "dropped" for each in parts):
                return parts
        return [Effect("dropped", keys, value)]

    def _fate(self, alike: list[Effect], fresh: dict[Keys, Any], may_try: bool) -> Effect:
        """Whether values that are not in the result were converted, and if so without a loss."""
        keys, value = alike[0].keys, alike[0].before
        # That a key is absent can say that it was false or empty.
        if not fresh and not (value is False or value in ("", [], {})):
            return alike[0]._replace(loss=SHORTENED if isinstance(keys[-1], int) else DROPPED)
        if not may_try:
            return Effect("changed", keys, value, fresh.get(keys, ABSENT), loss=UNTRIED)
        picked = (alike[index] for index in extremes([each.before for each in alike]))
        fates = [self._try(each.keys, each.before, fresh) for each in picked]
        return next((each for each in fates if each.loss), fates[0])

    def _try(self, keys: Keys, value: Any, fresh: dict[Keys, Any]) -> Effect:
        twin, is_used = ABSENT, False
        target = keys if keys in fresh else None
        for other in islice(self._rivals(keys, value, fresh), _MOST_TRIALS):
            result = self._result_with(keys, other)
            if result is not None and exact_text(result) == self._text:
                twin = other if twin is ABSENT else twin
            else:
                is_used = True
                target = target or self._moved_by(result or self._after, fresh)
            if is_used and (twin is not ABSENT or (self._is_undone and target)):
                break
        loss = COLLAPSED * (twin is not ABSENT)
        if loss and not is_used:
            why = SHORTENED if isinstance(keys[-1], int) and keys not in fresh else DROPPED
            return Effect("dropped", keys, value, loss=why, twin=twin)
        target = target or next(iter(fresh), keys)
        after = fresh.get(target, ABSENT)
        return Effect("changed", keys, value, after, None if target == keys else target, loss, twin)

    def _rivals(self, keys: Keys, value: Any, fresh: dict[Keys, Any]) -> Iterator[Any]:
        """What else could have been stored here."""
        path = without_indexes(keys)
        results = list(islice((each for each in fresh.values() if type(each) is type(value)), 3))
        # A new name, or a text with something added, is what a migrated file holds.
        is_relabelled = isinstance(value, str) and (
            is_name(value) or any(value in each for each in results)
        )
        known = helms_values(self._step.cls, path)
        # A text that is joined from a list could have been its only item.
        joined = [[each] for each in fresh.values() if isinstance(each, str)]
        results += joined[:3] if isinstance(value, list) else []
        for other in chain(near(value), known, results, self._others(path)):
            is_migrated = is_relabelled and other in results and other not in known
            if other != value and exact_text(other) != exact_text(value) and not is_migrated:
                yield other

    def _moved_by(self, result: Json, fresh: dict[Keys, Any]) -> Keys | None:
        """The new place that depends on a value, as seen in the result for another one."""
        ways = (keys for keys, *_ in changed_places(self._after, result))
        return next((p for keys in ways for p in fresh if p[: len(keys)] == keys[: len(p)]), None)

    def _confirmed(self, move: Effect) -> Effect:
        """Equal values, such as two zeros, may have been mistaken for each other."""
        if isinstance(move.before, (dict, list)):
            return move
        for other in near(move.before):
            result = self._result_with(move.keys, other)
            if exact_text(result) != self._text:
                changes = changed_places(self._after, result or self._after)
                places = [keys for keys, *pair in changes if pair == [move.before, other]]
                return move._replace(target=places[0]) if places else move
        return Effect("dropped", move.keys, move.before, loss=DROPPED)

    def _with_merges(self, effects: list[Effect]) -> list[Effect]:
        """Two values may each count in the result, as in a sum, and yet not be told apart."""
        changed = [each for each in effects if each.kind == "changed"][:_MOST_MERGED]
        for first, second in combinations(changed, 2):
            for one, other in traded(first.before, second.before):
                node = edited(self._before, [Replace(first.keys, one), Replace(second.keys, other)])
                if exact_text(self._result_of(node)) == self._text:
                    why = f"it is merged with {grouped_path(second.keys)[2:]}"
                    return [e._replace(loss=why) if e is first else e for e in effects]
        return effects

    def _lost_arrangements(self, traced: list[Effect]) -> Iterator[Effect]:
        """A list or dict that was taken apart may have kept its values, but not order or keys."""
        ways = (each.keys[:depth] for each in traced for depth in range(1, len(each.keys) + 1))
        whole = {each.keys for each in traced if each.kind == "moved"}
        containers = {without_indexes(keys): keys for keys in ways if keys not in whole}
        for path, keys in islice(containers.items(), _MOST_PATHS_TRIED):
            value, shape = value_at(self._before, keys), shape_at(self._step.cls, path)
            others: Iterable[Any] = ()
            if isinstance(value, list):
                others, why = reordered(value), REORDERED
            elif value and isinstance(value, dict) and isinstance(shape, (Free, Items)):
                first = next(iter(value))
                others = [{f"{k}x" if k == first else k: v for k, v in value.items()}]
                why = "the keys of the object are lost"
            for other in others:
                if self._gives_the_same(keys, other):
                    yield Effect(
                        "changed", keys, value, value_at(self._after, keys), None, why, other
                    )

    def _gives_the_same(self, keys: Keys, other: Any) -> bool:
        return exact_text(self._result_with(keys, other)) == self._text

    def _result_with(self, keys: Keys, other: Any) -> Json | None:
        return self._result_of(apply(Replace(keys, other), self._before))

    def _result_of(self, node: Json) -> Json | None:
        """None if the function refuses the object, which then cannot be a twin."""
        with suppress(CompatError):
            result: Json = self._step.run(node)
            return result
        return None


def _grouped(effects: Iterable[Effect]) -> Iterable[list[Effect]]:
    groups: dict[Any, list[Effect]] = {}
    for each in effects:
        key = each.kind, without_indexes(each.keys), each.target and without_indexes(each.target)
        groups.setdefault(key, []).append(each)
    return groups.values()
