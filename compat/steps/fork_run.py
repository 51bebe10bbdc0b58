"""Takes one file through a fork's steps for ``migrate``, and checks the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, get_origin

from compat.errors import CompatError, describe
from compat.model import PerturbationDescription
from compat.model.findings import Finding, Findings
from compat.model.shapes import (
    FieldRule,
    Free,
    classes_within,
    field_rules,
    nested_class,
    shape_of,
)
from compat.paths import Keys, grouped_path
from compat.schemas.objects import Gathered, MistypedAtPath, gather
from compat.schemas.releases import former_names, newest, release
from compat.schemas.snapshot import Snapshot
from compat.steps import kinds
from compat.steps.downgrade import reader_notes
from compat.steps.engine import ErrorAtPath, Migrator
from compat.steps.fork import ForkSteps
from compat.steps.kinds import DeclaredStep
from compat.steps.losses import Account, AccountEntry, changed_places
from compat.steps.step_paths import field_at, shape_at
from compat.values import identical

Relax = Callable[[type, FieldRule], FieldRule]
# Makes the check of a type's JSON, given what may be asked of each field.
Validator = Callable[[Any, Relax | None], Callable[[Any], Any]]


class StepRun:
    """Takes the parts of one file through a fork's steps, or through their inverses.

    Each method that takes a ``value`` returns that very object if it needs no step. ``validator``
    makes the check of JSON against the model.
    """

    def __init__(self, steps: ForkSteps, file_name: str, validator: Validator) -> None:
        self._steps, self._file, self._validator = steps, file_name, validator
        self._account, self._reader_notes = Account(), Findings()
        self._helms, self._own = steps.helms_migrators(), steps.migrators(self._account.edits)
        self._second_pass = _second_pass(steps)
        snapshot = steps.loaded_snapshot
        self._snapshot = snapshot if snapshot and file_name in snapshot.files else None

    @property
    def has_snapshot(self) -> bool:
        """Whether the fork's snapshot, and not the model, judges the result."""
        return self._snapshot is not None

    def upgrade(self, value: Any, hint: Any, keys: Keys = ()) -> Any:
        """The value after HELM's own steps, up to the base."""
        return self._steps.through(self._helms, value, hint, keys)

    def __call__(self, value: Any, hint: Any, keys: Keys = ()) -> Any:
        """The value after the steps. Raises ``CompatError`` if a step or a check fails."""
        result = self._steps.through(self._own, value, hint, keys)
        if self._snapshot:
            for note in _judge_by_snapshot(self._snapshot, self._file, value, result, keys):
                self._reader_notes.add(note)
        elif result is not value and any(map(_may_break_types, self._steps.declared)):
            try:
                self.validate(result, hint)
            except CompatError as error:
                advice = "if that is right for your fork, give its snapshot with --against"
                reason = f"after the steps, {error.reason}; {advice}"
                raise CompatError(reason, keys=error.keys) from None
        if result is not value:
            self._require_idempotent(result, hint, keys)
        return result

    def validate(self, value: Any, hint: Any) -> None:
        """Refuse what fits neither HELM's classes nor what the steps may have made of them."""
        steps = self._steps
        if steps.forward:
            return
        try:
            self._validator(hint, _relaxed(steps, in_functions=False))(value)
        except CompatError as error:
            if self._is_older_than_functions(value, hint, error):
                raise
            # A function may have written this. Its `undo` shows what the object was before.
            for step in reversed(steps.declared):
                if back := step.inverse():
                    migrate = Migrator([back.as_step()], new_places=steps.new_places)
                    with suppress(CompatError):
                        value = steps.through([migrate], value, hint)
            self._validator(hint, _relaxed(steps, in_functions=True))(value)

    def account(self) -> list[AccountEntry]:
        """What the steps have done to the file's values so far."""
        return self._account.entries()

    def findings(self, *, notes: bool) -> list[Finding]:
        """The notes or else the changes so far, of HELM's steps and the fork's."""
        migrators = (*self._helms, *self._own)
        found = [finding for migrate in migrators for finding in migrate.findings(notes=notes)]
        return [*found, *self._reader_notes.total()] if notes else found

    def forget(self) -> None:
        self._account.forget()
        self._reader_notes = Findings()
        for migrate in (*self._helms, *self._own):
            migrate.forget()

    def _is_older_than_functions(self, value: Any, hint: Any, error: CompatError) -> bool:
        """Whether every function, if there is any, has yet to change the record with the error."""
        if get_origin(hint) is list and error.keys:
            value = [value[error.keys[0]]]
        migrators = self._steps.migrators()
        with suppress(CompatError):
            self._steps.through(migrators, value, hint)
        classes = classes_within(shape_of(hint))
        acted = [
            migrate.has_acted
            for step, migrate in zip(self._steps.declared, migrators, strict=True)
            if isinstance(step, kinds.FunctionStep)
            and any(issubclass(cls, step.cls) for cls in classes)
        ]
        return all(acted)

    def _require_idempotent(self, result: Any, hint: Any, keys: Keys) -> None:
        again = self._steps.through(self._second_pass, result, hint, keys)
        if again is not result and not identical(again, result):
            found = (migrate.findings(notes=False) for migrate in self._second_pass)
            first = next(filter(None, found))[0]
            place, _, _ = next(changed_places(result, again), ((), None, None))
            raise CompatError(
                f"a second migration would change the file again ({first.kind}: {first.message}). "
                "Files carry no version, so a step must leave alone what it has already changed; "
                "give the new form a new key",
                keys=place,
            )


def _second_pass(steps: ForkSteps) -> list[Migrator]:
    """What a second migration would run. It is empty if no step can find work in another's result.

    That holds if each step changes plain values only, under keys that no other step looks at.
    """
    helms = [] if steps.forward else steps.helms_steps
    keys = [key for step in steps.declared for key in {*step.where, *step.named_keys}]
    keys += {key for step in helms for key in step.keys}
    if len(keys) == len(set(keys)) and all(map(_changes_plain_values, steps.declared)):
        return []
    return [*(steps.helms_migrators() if helms else ()), *steps.migrators()]


def _changes_plain_values(step: DeclaredStep) -> bool:
    """False for a function, and for a step that writes class names or objects of the model."""
    shapes = (shape_at(step.cls, keys) for keys in (*step.sources, *step.targets))
    writes_objects = any(shape and nested_class(shape) for shape in shapes)
    return not (writes_objects or isinstance(step, kinds.ClassNameStep))


def _may_break_types(step: DeclaredStep) -> bool:
    """False for a step that writes only to a key of the fork's own, or to the field it names."""
    if isinstance(step, kinds.FunctionStep):
        return not step.undo
    is_filling = isinstance(step, kinds.AddStep) or step.targets != step.sources
    for owner, key in (field_at(step.cls, target) for target in step.targets):
        # A perturbation's keys depend on its name, and these two fields have rules of their own.
        if key in ("data", "args") or owner is PerturbationDescription:
            return True
        if is_filling and key in field_rules(owner):
            return True
    return False


@lru_cache
def _relaxed(steps: ForkSteps, *, in_functions: bool) -> Relax:
    """What can be asked of each field, in a file from before or after any of the steps.

    With ``in_functions``, nothing is asked within the class of a function without an ``undo``.
    """
    base = release(steps.base) if steps.base else None

    def relax(cls: type, rule: FieldRule) -> FieldRule:
        if base and _is_later_than(base, cls, rule):
            return rule._replace(optional=True, shape=Free())
        for step in steps.declared:
            if isinstance(step, kinds.FunctionStep):
                if in_functions and not step.undo and issubclass(cls, step.cls):
                    rule = rule._replace(optional=True, shape=Free())
                continue
            for owner, key in (field_at(step.cls, source) for source in step.sources):
                if key == rule.name and issubclass(cls, owner):
                    # A field can be retyped in place, or under another name that it later leaves.
                    keeps_type = isinstance(step, (kinds.AddStep, kinds.RemoveStep)) or (
                        step.targets != step.sources and not _is_refilled(step, steps.declared)
                    )
                    rule = rule._replace(optional=True, shape=rule.shape if keeps_type else Free())
        return rule

    return relax


def _is_refilled(step: DeclaredStep, steps: Sequence[DeclaredStep]) -> bool:
    fields = {field_at(step.cls, source) for source in step.sources}
    later = (other for other in steps if other.number > step.number)
    return any(field_at(other.cls, path) in fields for other in later for path in other.targets)


def _is_later_than(base: Snapshot, cls: type, rule: FieldRule) -> bool:
    """The fork never had HELM's field of that name, so it may have one of its own."""
    names = former_names(base)
    if cls.__name__ not in names:
        return False
    inner = getattr(nested_class(rule.shape), "__name__", None)
    is_new_key = rule.name not in base.classes[names[cls.__name__]]
    is_new_class = inner in newest().classes and inner not in names
    return rule.name in newest().classes[cls.__name__] and (is_new_key or is_new_class)


def _judge_by_snapshot(
    snapshot: Snapshot, file: str, before: Any, after: Any, keys: Keys
) -> Iterator[Finding]:
    """What the fork's reader will ignore or change in ``after``, the steps' result.

    Raises ``CompatError`` where that reader would crash, or the steps have broken a type.
    """
    gathered = list(gather(snapshot, file, after, keys))
    if misfits := dict(_misfits(snapshot, gathered)):
        # HELM does not enforce its types, so a stored file may have misfits of its own.
        stored = dict(_misfits(snapshot, gather(snapshot, file, before, keys)))
        for (path, json_type), problem in misfits.items():
            if (path, json_type) not in stored:
                raise ErrorAtPath(f"after the steps, {problem}", path)
    yield from reader_notes(snapshot, file, gathered, "the fork", "fork-reader")


def _misfits(
    snapshot: Snapshot, gathered: Iterable[Gathered]
) -> Iterator[tuple[tuple[str, type | None], str]]:
    """The path of each with the type of the value there, if there is one, and what is wrong."""
    for found in gathered:
        if isinstance(found, MistypedAtPath):
            value = found.values[0]
            problem = f"this holds {describe(value)}, where the fork has {found.declared}"
            yield (grouped_path(found.keys), type(value)), problem
            continue
        for key, field in snapshot.classes[found.class_name].items():
            if field.is_required and found.lacking(key):
                problem = "this key is missing, and the fork needs it"
                yield (grouped_path((*found.keys, key)), None), problem
