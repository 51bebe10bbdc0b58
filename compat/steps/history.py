"""A fork's steps as a history: files come from any point in it, and say nothing of which.

Most steps find no work in a file that is newer than they are, as its old key is gone. A step that
fills a gap or wraps a value would, once a later step has changed that field again. So one rule
holds: a step leaves an object alone if, taken back through the later steps, it does not need it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from compat.errors import CompatError
from compat.paths import ABSENT, Keys
from compat.steps import kinds
from compat.steps.engine import Migrator, NewPlace, Step, Test, may_hold
from compat.steps.kinds import DeclaredStep
from compat.steps.losses import changed_places
from compat.steps.step_paths import helms_values, owner_of, path_text
from compat.values import identical

# A field, by the innermost class of the model that holds it and the keys from there.
_Field = tuple[type, Keys, str]


class LaterSteps:
    """Tells which objects are newer than ``step``, by the later steps on what it writes."""

    def __init__(
        self, step: Step, later: Sequence[DeclaredStep], new_places: Sequence[NewPlace]
    ) -> None:
        migrator = partial(Migrator, new_places=new_places)
        inverses = [declared.inverse() for declared in reversed(later)]
        self._classes = (step.cls, *(declared.cls for declared in later))
        self._calls_function = step.name == "function"
        self._step = migrator([step])
        self._back = [migrator([back.as_step()], counting=False) for back in inverses if back]
        self._onwards = [migrator([declared.as_step()], counting=False) for declared in later]
        self._can_go_back = all(inverses)

    def test_for(self, cls: type) -> Test | None:
        """Says of an object of this class whether it is newer than the step."""
        return partial(self._is_newer, cls) if issubclass(cls, self._classes) else None

    def _is_newer(self, cls: type, node: Any) -> bool:
        # This shortcut would cost a function one more call.
        if not (self._calls_function or self._needs_step(cls, node)):
            return False
        earlier = node
        for back in self._back:
            # An inverse may refuse an object that is older than its step.
            with suppress(CompatError):
                earlier = back(earlier, cls)
        if earlier is not node and not self._needs_step(cls, earlier):
            return True
        with suppress(CompatError):
            return not self._can_go_back and self._is_gap_taken_away(cls, earlier)
        return False

    def _needs_step(self, cls: type, node: Any) -> bool:
        self._step.forget()
        try:
            self._step(node, cls)
        except CompatError:
            return True
        return self._step.has_acted

    def _is_gap_taken_away(self, cls: type, node: Any) -> bool:
        """For later steps without an inverse: whether they made the gap that the step would fill.

        They did if they take the value away again, and it comes to nothing or replaces another.
        """
        filled = self._step(node, cls)
        if filled is node or any(old is not ABSENT for _, old, _ in changed_places(node, filled)):
            return False
        with_value = self._through_later_steps(cls, filled)
        if not self._needs_step(cls, with_value):
            return False
        changes = list(changed_places(self._through_later_steps(cls, node), with_value))
        return not changes or any(old is not ABSENT for _, old, _ in changes)

    def _through_later_steps(self, cls: type, node: Any) -> Any:
        for migrate in self._onwards:
            node = migrate(node, cls)
        return node


def steps_on_result(step: DeclaredStep, later: Sequence[DeclaredStep]) -> list[DeclaredStep]:
    """The later steps that may make an object look as if it needed ``step`` again."""
    if isinstance(step, kinds.FunctionStep):
        return steps_on_keys(step.cls, None, later)
    if isinstance(step, (kinds.AddStep, kinds.WrapStep)):
        return steps_on_keys(owner_of(step.cls, step.keys)[0], step.named_keys, later)
    return []


def steps_on_keys(
    cls: type, keys: Iterable[str] | None, steps: Sequence[DeclaredStep]
) -> list[DeclaredStep]:
    """The steps that may change these keys of ``cls``, or what they become. None is any key."""
    followed = None if keys is None else set(keys)
    found: list[DeclaredStep] = []
    for step in steps:
        is_around = may_hold(step.cls, cls) or issubclass(cls, step.cls)
        if isinstance(step, kinds.AddStep) or not (is_around or may_hold(cls, step.cls)):
            continue
        if isinstance(step, kinds.FunctionStep):
            if is_around or found or followed is None:
                found.append(step)
                followed = None
        elif followed is None:
            found.append(step)
        elif followed & step.named_keys:
            found.append(step)
            followed |= step.named_keys
    return found


class History:
    """Collects the steps of a file in order, and refuses one that files could not tell apart."""

    def __init__(self) -> None:
        self.steps: list[DeclaredStep] = []
        # For each key that is gone, the step that took it away.
        self._gone: dict[_Field, DeclaredStep] = {}
        # For each key that a step has written, the steps that its field has been through.
        self._past: dict[_Field, list[DeclaredStep]] = {}

    def append(self, step: DeclaredStep) -> None:
        """Raises ``CompatError`` if the step gives an old name to another field."""
        sources, targets = (
            [_field(step, keys) for keys in paths] for paths in (step.sources, step.targets)
        )
        past = [earlier for source in sources for earlier in self._past.get(source, ())]
        if isinstance(step, kinds.MapStep):
            step = replace(step, known=_stored_values(step, past))
        is_filling = isinstance(step, kinds.AddStep)
        for target in targets:
            if target in self._gone and (is_filling or target not in sources):
                self._reuse_name(self._gone.pop(target), step, past)
                past = [] if is_filling else past
            self._past[target] = [*past, step]
        for source in sources:
            if source not in targets:
                self._gone[source] = step
        self.steps.append(step)

    def scale_without_new_name(self) -> DeclaredStep | None:
        """A ``scale`` whose result keeps the key, so that no file tells which unit it is in."""
        for step in self.steps:
            if isinstance(step, kinds.ScaleStep) and _field(step, step.keys) not in self._gone:
                return step
        return None

    def _reuse_name(
        self, taker: DeclaredStep, step: DeclaredStep, past: list[DeclaredStep]
    ) -> None:
        if isinstance(taker, kinds.RemoveStep) and isinstance(step, kinds.AddStep):
            # The field is back. A stored value stays, and only this step fills a gap.
            adds = [earlier for earlier in past if isinstance(earlier, kinds.AddStep)]
            self.steps = [kept for kept in self.steps if kept is not taker and kept not in adds]
            return
        since = past[past.index(taker) :] if taker in past else []
        is_same_field = bool(since) and not isinstance(step, kinds.AddStep)
        if not is_same_field or any(isinstance(one, kinds.ScaleStep) for one in (*since, step)):
            raise CompatError(
                f"files from before step {taker.number} hold another value under "
                f"{path_text(taker.cls, taker.keys)}, and nothing in a file tells the two apart; "
                "give the new field another name"
            )


def _field(step: DeclaredStep, keys: Keys) -> _Field:
    owner, own_keys = owner_of(step.cls, keys)
    return owner, own_keys, ascii(step.where)


def _stored_values(step: kinds.MapStep, past: list[DeclaredStep]) -> tuple[Any, ...]:
    """The values that HELM stores in the field, as the earlier steps have left them."""
    first = past[0] if past else step
    values = list(helms_values(first.cls, first.keys))
    for earlier in past:
        for old, new in earlier.pairs if isinstance(earlier, kinds.MapStep) else ():
            values = [value for value in values if not identical(value, old)] + [new]
    return tuple(values)
