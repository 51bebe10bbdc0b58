"""What a fork's step does to each value, and the one rule for whether it loses any.

A step is lossless if its inverse gives the stored object back, with the same types. Nothing else
counts as proof. ``migrate`` and the gate both judge by ``effects_of``.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.model.notes import counted
from compat.model.shapes import Free
from compat.paths import ABSENT, Keys, grouped_path, value_at
from compat.steps import kinds
from compat.steps.engine import Add, Edit, Json, Move, Remove, Replace, edited
from compat.steps.kinds import DeclaredStep
from compat.steps.step_paths import shape_at, without_indexes
from compat.values import exact_text, identical

Kind = Literal["moved", "changed", "added", "dropped", "skipped"]
Change = tuple[Keys, Any, Any]

DROPPED = "nothing in the result holds it"
MERGED = "another value gives the same result"
NOT_RECOVERABLE = "the original cannot be recovered"
UNCHECKED = "unchecked, since the step has neither `undo` nor `loses`"
# Keeps memory flat where ids serve as keys.
_MOST_PATHS = 200
_LONGEST_QUOTE = 80


class Effect(NamedTuple):
    """What became of the value at ``keys``."""

    kind: Kind
    keys: Keys
    before: Any = ABSENT
    after: Any = ABSENT
    # Where the value is now, if that is known and is not ``keys``.
    target: Keys | None = None
    # Why it counts as lost. Empty if it does not.
    loss: str = ""
    # Another value that a `map` gives the same result.
    merged_with: Any = ABSENT


class NotRestoredError(CompatError):
    """A step and its ``undo`` do not give the stored value back."""

    def __init__(self, step: DeclaredStep, keys: Keys, stored: Any, back: Any) -> None:
        super().__init__(
            f"{step.label} and its undo do not give this back: {quoted(stored)} returns as "
            f'{quoted(back)}; correct them, or add `loses = "the reason"` to the step',
            keys=keys,
        )
        self.stored, self.back = stored, back


def changed_places(
    before: Any,
    after: Any,
    keeps_null: Callable[[Keys], bool] = lambda keys: False,
    keys: Keys = (),
) -> Iterator[Change]:
    """The innermost places where two values differ. Null equals absent, unless ``keeps_null``."""
    are_containers = isinstance(before, (dict, list)) and type(before) is type(after)
    if exact_text(before) == exact_text(after) if are_containers else identical(before, after):
        return
    if are_containers and isinstance(before, dict):
        for key in before | after:
            old, new = before.get(key, ABSENT), after.get(key, ABSENT)
            if (old is None or new is None) and not keeps_null((*keys, key)):
                old, new = (ABSENT if value is None else value for value in (old, new))
            yield from changed_places(old, new, keeps_null, (*keys, key))
    elif are_containers and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from changed_places(old, new, keeps_null, (*keys, index))
    else:
        yield keys, before, after


def is_restored_number(stored: Any, back: Any) -> bool:
    """Whether two floats differ only by the last bit, which arithmetic may cost."""
    return type(stored) is type(back) is float and math.isclose(
        stored, back, rel_tol=kinds.LAST_BIT
    )


def quoted(value: Any) -> str:
    """A value as JSON. A long one is shown by both its ends, as two may differ at either."""
    text, half = "absent" if value is ABSENT else json.dumps(value), _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]}...{text[-half:]}"


def effects_of(step: DeclaredStep, node: Json, edits: Iterable[Edit]) -> list[Effect]:
    """Say what ``edits``, which ``step`` gave for ``node``, do to its values.

    Raises ``NotRestoredError`` if the step's ``undo`` does not give the object back, unless the
    step declares a loss.
    """
    if not edits:
        return _skipped(step, node)
    if not (step.undo or isinstance(step, kinds.FunctionStep)):
        return _of_edits(step, node, edits)
    after = edited(node, edits)
    changes = list(changed_places(node, after, partial(_is_free_form, step.cls)))
    only_adds = all(old is ABSENT for _, old, _ in changes)
    is_restored = _is_restored(step, node, after, only_adds)
    if not isinstance(step, kinds.FunctionStep):
        effects = _of_edits(step, node, edits)
        return [effect._replace(loss="") for effect in effects] if is_restored else effects
    loss = NOT_RECOVERABLE if step.loses else UNCHECKED
    return _of_function(changes, "" if is_restored else loss)


def _is_free_form(cls: type, keys: Keys) -> bool:
    """Whether the place is within a field such as ``extra_data``, where null is a value."""
    path = without_indexes(keys)
    return any(isinstance(shape_at(cls, path[:depth]), Free) for depth in range(len(path)))


def _is_restored(step: DeclaredStep, stored: Json, after: Json, only_adds: bool) -> bool:
    """Whether the inverse gives the object back. Raises if it does not and no loss is declared."""
    try:
        if step.undo:
            back = kinds.call_on(step.cls, step.undo, after)
        elif isinstance(step, kinds.UndoStep) and not only_adds:
            back = step.forward.run(after)
        else:
            return only_adds
    except CompatError:
        if step.loses:
            return False
        raise
    for keys, old, new in changed_places(stored, back, partial(_is_free_form, step.cls)):
        if not is_restored_number(old, new):
            if step.loses:
                return False
            raise NotRestoredError(step, keys, old, new)
    return True


def _of_function(changes: list[Change], loss: str) -> list[Effect]:
    gone = [keys for keys, _, new in changes if new is ABSENT]
    added = [(keys, new) for keys, old, new in changes if old is ABSENT]
    # Only one key that takes the place of one other is reported as such.
    target, arrived = added[0] if len(gone) == len(added) == 1 else (None, ABSENT)
    effects = []
    for keys, old, new in changes:
        if old is ABSENT:
            effects += [] if target else [Effect("added", keys, old, new)]
        elif new is ABSENT and target:
            kind: Kind = "moved" if identical(old, arrived) else "changed"
            effects.append(Effect(kind, keys, old, arrived, target, loss))
        else:
            kind = "dropped" if new is ABSENT and loss else "changed"
            effects.append(Effect(kind, keys, old, new, None, loss))
    return effects


def _skipped(step: DeclaredStep, node: Json) -> list[Effect]:
    """The values that only the step's ``where`` keeps it from."""
    if step.where and not isinstance(step, kinds.FunctionStep):
        with suppress(CompatError):
            effects = _of_edits(step, node, step.edits_anyway(node))
            return [Effect("skipped", effect.keys, effect.before) for effect in effects]
    return []


def _of_edits(step: DeclaredStep, node: Json, edits: Iterable[Edit]) -> list[Effect]:
    return [effect for edit in edits if (effect := _of_edit(step, node, edit))]


def _of_edit(step: DeclaredStep, node: Json, edit: Edit) -> Effect | None:
    keys, value = edit.keys, value_at(node, edit.keys)
    if isinstance(edit, Add):
        # A move adds only the objects on its way.
        return None if isinstance(step, kinds.MoveStep) else Effect("added", keys, after=edit.value)
    if value is None:
        return None
    match step, edit:
        case kinds.ConvertStep(), Replace():
            target = None if step.target == step.keys else step.target_of(keys)
            loss = NOT_RECOVERABLE if step.loses and not step.is_lossless(value) else ""
            return Effect("changed", keys, value, edit.value, target, loss)
        case kinds.ConvertStep(), _:
            return None
        case kinds.MoveStep(), Move():
            return Effect("moved", keys, value, value, edit.target)
        case kinds.SplitFieldsStep(), _:
            return Effect("changed", keys, value)
        case kinds.JoinFieldsStep(), _:
            loss = "" if step.is_lossless(value_at(node, keys[:-1])) else NOT_RECOVERABLE
            return Effect("changed", keys, value, loss=loss)
        case kinds.RemoveStep(), _:
            return Effect("dropped", keys, value, loss=DROPPED)
        case kinds.TakeBackStep(), Remove():
            return Effect("dropped", keys, value)
        case kinds.UnwrapStep(), Replace():
            return Effect("moved", step.inside(keys), edit.value, edit.value, keys)
        case kinds.WrapStep(), _:
            return Effect("moved", keys, value, value, step.inside(keys))
        case kinds.MapStep(), Replace() if exact_text(value) in step.merged:
            other = step.merged[exact_text(value)]
            return Effect("changed", keys, value, edit.value, None, MERGED, other)
        case _, Replace():
            return Effect("changed", keys, value, edit.value)
    return None


@dataclass(frozen=True)
class AccountEntry:
    """``count`` values at ``path`` that one step moved, changed, added, dropped or skipped.

    ``loss`` says why they count as lost, and is empty if they do not. ``declared`` is the reason
    that the steps file gives for that loss.
    """

    step: int
    name: str
    kind: Kind
    path: str
    to: str | None
    count: int
    example: str
    loss: str = ""
    declared: str | None = None

    @property
    def is_undeclared_loss(self) -> bool:
        """Unchecked values count as such a loss."""
        return bool(self.loss) and self.declared is None

    @property
    def is_unchecked(self) -> bool:
        return self.loss == UNCHECKED

    @property
    def advice(self) -> str:
        return advice_on(self.step, self.loss)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        verb = "changes" if self.is_unchecked else "loses" if self.loss else self.kind
        why = f": {self.loss}" if self.loss else ""
        example = f" ({self.example})" if self.example else ""
        return f"step {self.step} ({self.name}) {verb} {counted(self.count, 'value')}{why}{example}"


def advice_on(step: int, loss: str) -> str:
    """What to do about an undeclared loss."""
    declare = '`loses = "the reason"`'
    if loss == UNCHECKED:
        return f'add `undo = "module:function"` to step {step}, or {declare} if it may lose values'
    return f"correct step {step}, or add {declare} to it if the loss is meant"


def added_up(entries: Iterable[AccountEntry]) -> list[AccountEntry]:
    """Make one of the entries that differ only in their counts and examples."""
    found: dict[AccountEntry, AccountEntry] = {}
    for entry in entries:
        key = replace(entry, count=0, example="")
        first = found.get(key)
        found[key] = replace(first, count=first.count + entry.count) if first else entry
    return sorted(found.values(), key=lambda entry: entry.step)


class Account:
    """Adds up the effects of steps, by step and by JSON path without indexes."""

    def __init__(self) -> None:
        self._tallies: dict[tuple[int, type, Keys], _Tally] = {}

    def edits(self, step: DeclaredStep, site: Keys, node: Json, times: int) -> Iterable[Edit]:
        """Give and record the step's edits of ``node``, which stands for that many like it.

        ``site`` is its path in the file.
        """
        if (key := (step.number, step.cls, site)) not in self._tallies:
            self._tallies[key] = _Tally(step, site)
        tally, edits = self._tallies[key], step.edits(node)
        for effect in effects_of(step, node, edits):
            tally.add(effect, times)
        if isinstance(step, kinds.MapStep) and not step.undo:
            tally.taken_values.update(map(exact_text, step.new_values_in(node)))
        return edits

    def entries(self) -> list[AccountEntry]:
        return added_up(entry for tally in self._tallies.values() for entry in tally.entries())

    def forget(self) -> None:
        self._tallies.clear()


class _Tally:
    """One step's effects on the objects at one path."""

    def __init__(self, step: DeclaredStep, site: Keys) -> None:
        self._step, self._site, self._is_map = step, site, isinstance(step, kinds.MapStep)
        # The first effect of each group, and how many values the group has.
        self._examples: dict[Any, Effect] = {}
        self._counts: Counter[Any] = Counter()
        # For a `map`: the new values that the file holds already, as text.
        self.taken_values: set[str] = set()

    def add(self, effect: Effect, times: int) -> None:
        target = effect.target and without_indexes(effect.target)
        # Each value of a `map` is counted apart, since the file may hold its new value.
        value = exact_text(effect.after) if self._is_map and effect.kind == "changed" else None
        group = effect.kind, without_indexes(effect.keys), target, effect.loss, value
        is_full = len(self._examples) >= _MOST_PATHS and not self._is_map
        if is_full and group not in self._examples and (effect.keys or target):
            self.add(effect._replace(keys=(), target=None), times)
        else:
            self._examples.setdefault(group, effect)
            self._counts[group] += times

    def entries(self) -> Iterator[AccountEntry]:
        for group, effect in self._examples.items():
            if group[-1] in self.taken_values and not effect.loss:
                effect = effect._replace(loss=MERGED, merged_with=effect.after)
            yield AccountEntry(
                self._step.number,
                self._step.title,
                effect.kind,
                grouped_path((*self._site, *effect.keys)),
                grouped_path((*self._site, *effect.target)) if effect.target else None,
                self._counts[group],
                _example(effect),
                effect.loss,
                self._step.loses if effect.loss else None,
            )


def _example(effect: Effect) -> str:
    before, after = effect.before, effect.after
    if effect.kind != "changed" or after is ABSENT:
        shown = after if before is ABSENT else before
        return "" if shown is ABSENT else quoted(shown)
    example = f"{quoted(before)} became {quoted(after)}"
    if effect.merged_with is ABSENT:
        return example
    return f"{example}, as does {quoted(effect.merged_with)}"
