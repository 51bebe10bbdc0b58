"""One small file through a fork's steps and the candidate's reader, and all that goes wrong."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.gate.findings import Evidence, EvidenceKind, LostValue
from compat.gate.process import Outcome, Process
from compat.gate.rules import matching_subclass
from compat.gate.witnesses import Site, completed, is_unusual, sample_field
from compat.model.file_types import FILE_TYPES
from compat.paths import ABSENT, Keys, grouped_path, json_path, leaves, value_at, walk
from compat.schemas.objects import TypedValue
from compat.schemas.snapshot import COMPUTED, PERTURBATION, Snapshot
from compat.steps import kinds
from compat.steps.engine import Edit, Json, edited
from compat.steps.fork import ForkSteps
from compat.steps.kinds import DeclaredStep
from compat.steps.losses import (
    MERGED,
    Effect,
    NotRestoredError,
    advice_on,
    changed_places,
    effects_of,
    is_restored_number,
    quoted,
)
from compat.steps.step_paths import places
from compat.values import identical

# What can go wrong, the most telling first:
#   unstable   one object gives two results
#   undo       an `undo` does not give the object back
#   loss       a step loses a value, or changes one unchecked
#   left       a value stays under a key that the candidate lacks
#   unread     the candidate does not read what the steps wrote
#   taken      a value leaves a field that the candidate still has
#   absent     a file without the key changes its meaning
#   refused    a step raises
#   repeated   a second run changes the file again
FaultKind = Literal[
    "unstable", "undo", "loss", "left", "unread", "taken", "absent", "refused", "repeated"
]
# A plain object has the required keys and one more. A varied one has all, with awkward values.
Origin = Literal["real", "plain", "varied"]


class StepFault(NamedTuple):
    """One thing that is wrong with the steps, as one file shows it."""

    trial: "Trial"
    kind: FaultKind
    # The field that it is about, as in `Token.logprob`.
    path: str
    evidence: Evidence
    keys: Keys = ()
    # A finding about one of these fields or names is not covered.
    fields: tuple[str, ...] = ()
    # The step that is to blame, where the file alone shows that.
    step: DeclaredStep | None = None
    lost: LostValue | None = None
    advice: str = ""


class StepInput(NamedTuple):
    """An object that a step was given, its place in the file, and what the step did to it."""

    step: DeclaredStep
    node: Json
    keys: Keys
    # The object afterwards. None if the step has raised.
    result: Any = None
    effects: Sequence[Effect] = ()
    # Why the step's `undo` does not give it back.
    undo_error: CompatError | None = None

    @property
    def is_changed(self) -> bool:
        return self.result is not self.node

    @property
    def changed_keys(self) -> list[Keys]:
        """The places within the object that the step has acted on, or that its `where` skips."""
        if self.undo_error:
            return [keys for keys, _, _ in changed_places(self.node, self.result)]
        return [effect.keys for effect in self.effects]


class StepRecorder:
    """Runs the steps on a file, and notes what each did. ``merged`` steps run unjudged."""

    def __init__(self, steps: ForkSteps, merged: int) -> None:
        self.steps, self.merged = steps, merged
        self._migrators = steps.migrators(self._record, in_bulk=False)
        self._inputs: list[StepInput] = []
        self._places: dict[int, Keys] = {}
        self._document: Any = None

    def run(self, document: Any, file: str, inputs: list[StepInput]) -> Any:
        """The migrated document. ``inputs`` is filled even if a step raises."""
        self._inputs = inputs
        for migrate in self._migrators:
            if document is not self._document:
                self._document, self._places = document, {}
            document = self.steps.through([migrate], document, FILE_TYPES[file])
        return document

    def _record(self, step: DeclaredStep, site: Keys, node: Json, times: int) -> Iterable[Edit]:
        if step.number <= self.merged:
            return step.edits(node)
        self._places = self._places or {id(value): keys for keys, value in walk(self._document)}
        given = StepInput(step, node, self._places.get(id(node), site))
        self._inputs.append(given)
        edits = step.edits(node)
        given = given._replace(result=edited(node, edits))
        try:
            self._inputs[-1] = given._replace(effects=effects_of(step, node, edits))
        except CompatError as error:
            self._inputs[-1] = given._replace(undo_error=error)
        return edits


class TrialSetup:
    """What the trials at one of the baseline's sites share: both snapshots, and the reader."""

    def __init__(self, site: Site, process: Process) -> None:
        self.site, self.file, self.process = site, site.place.file, process
        self.baseline, self.candidate = site.snapshot, process.snapshot
        if subclass := site.place.subclass:
            if subclass.base in self.candidate.classes:
                name = matching_subclass(
                    self.baseline, self.candidate, subclass.base, subclass.name
                )
                self.candidate = _with_subclass(self.candidate, subclass.base, name)
            self.baseline = _with_subclass(self.baseline, subclass.base, subclass.name)

    @property
    def has_reader(self) -> bool:
        """A reader of the whole file never picks a subclass."""
        return bool(self.candidate.files[self.file].reader) and not self.site.place.subclass

    def old(self, document: Any) -> TypedValue:
        """The file as the baseline declares it."""
        return TypedValue.of_file(self.baseline, self.file, document)

    def new(self, document: Any) -> TypedValue:
        """The file as the candidate declares it."""
        return TypedValue.of_file(self.candidate, self.file, document)

    def read(self, document: Any) -> Outcome:
        """What the reader holds, under "attributes", and what each writer makes of it."""
        outcome = self.process.run(self.file, document, "attributes")
        if outcome.crash and (filled := completed(self.new(document))) is not document:
            # Another finding explains this crash. Add its missing fields and retry.
            return self.process.run(self.file, filled, "attributes")
        return outcome

    def is_lost_anyway(self, typed: TypedValue) -> bool:
        """Whether the baseline's own reader loses a field on the way to the value."""
        losses = self.baseline.files[self.file].losses
        parameters = set(self.candidate.perturbations.values()) - {PERTURBATION}
        return any(field.path in losses or field.owner in parameters for field in typed.fields)

    def changed_absence(
        self, key: str, carry: Callable[[Any], Any], *, is_read: bool = False
    ) -> str | None:
        """How a file without the key changes its meaning, if it does.

        ``carry`` gives a file after the steps or, if ``is_read``, as the reader holds it.
        """
        old, place = self.site.fields.get(key), self.site.place_of(key)
        if old is None or old.is_required or old.default == COMPUTED:
            return None
        meant = old.when_absent
        stored = place.document(ABSENT)
        filled = place.document(sample_field(self.baseline, old) if meant is None else meant)
        carried = carry(stored)
        held = (self.new(document).with_defaults() for document in (carried, carry(filled)))
        for keys, now, other in changed_places(*held):
            if meant is None:
                # Where the key's values go, nothing may turn up that no step has put there.
                is_changed = now is not ABSENT and (is_read or value_at(carried, keys) is ABSENT)
            else:
                is_same = identical(now, other, as_floats=True) or is_restored_number(now, other)
                is_changed = not is_same
            if is_changed and now != COMPUTED:
                meaning = "nothing" if meant is None else quoted(meant)
                detail = f"a file without {json_path(place.keys)} meant {meaning}, "
                return detail + f"and is now read as {json_path(keys)} = {quoted(now)}"
        return None


def _with_subclass(snapshot: Snapshot, base: str, name: str) -> Snapshot:
    """The snapshot in which every object of the base class is of this subclass."""
    view = Snapshot(snapshot.data, snapshot.label)
    view.classes[base] = view.classes[name]
    return view


class Trial:
    """Runs the steps on one file when it is made. ``faults`` then judges the result."""

    def __init__(
        self, setup: TrialSetup, recorder: StepRecorder, stored: Any, origin: Origin
    ) -> None:
        self.setup, self.recorder, self.origin = setup, recorder, origin
        self.is_real = origin == "real"
        # No object may stand at two places, as each is found by its identity.
        self.stored = self.migrated = json.loads(json.dumps(stored))
        self.inputs: list[StepInput] = []
        self.error: CompatError | None = None
        self._old = setup.old(self.stored)
        self._misfits = self._old.misfits()
        # Whether the baseline reads the file, so that it can have been stored.
        self.is_evidence = all(misfit.converts_to_text for misfit in self._misfits)
        if self.is_evidence:
            try:
                self.migrated = recorder.run(self.stored, setup.file, self.inputs)
            except CompatError as error:
                self.error = error
                # A file that a merged step refuses says nothing about the new ones.
                self.is_evidence = bool(self.inputs) and self.inputs[-1].result is None
        self._new = setup.new(self.migrated)

    @property
    def is_unusual(self) -> bool:
        """Whether it has a made-up value that no run is known to hold."""
        return not self.is_real and is_unusual(value_at(self.stored, self.setup.site.place.keys))

    @cached_property
    def changes(self) -> list[tuple[Keys, Any, Any]]:
        return list(changed_places(self.stored, self.migrated))

    def _written_leaves(self) -> Iterator[tuple[Keys, Any]]:
        """The innermost values that the steps wrote, with their places."""
        for start, _, value in self.changes:
            yield from leaves(value, start) if value is not ABSENT else ()

    def touched_fields(self) -> Iterator[tuple[str, DeclaredStep | None]]:
        """The fields of either side, and the names, that the steps have acted on in this file.

        One of the baseline's comes with the step that did so.
        """
        for given in self.inputs:
            names = self._names(value_at(given.node, keys) for keys in given.changed_keys)
            yield from ((path, given.step) for path in (*self.fields_changed_by(given), *names))
        for start, _, value in self.changes:
            outer = max(len(self._new_fields(start)) - 1, 0)
            for keys, _ in leaves(value, start) if value is not ABSENT else ():
                yield from ((path, None) for path in self._new_fields(keys)[outer:])

    def fields_changed_by(self, given: StepInput) -> list[str]:
        """The baseline's fields that a step has acted on in one object."""
        paths = (self._old_fields((*given.keys, *keys), given.step) for keys in given.changed_keys)
        return [fields[-1] for fields in paths if fields]

    def arrivals(self, fields: set[str]) -> Iterator[tuple[Keys, Any]]:
        """The values that the steps wrote from or into one of these fields, with their places."""
        for keys, leaf in self._written_leaves():
            if not fields.isdisjoint([*self._old_fields(keys), *self._new_fields(keys)]):
                yield keys, leaf

    def faults(self) -> list[StepFault]:
        """All that is wrong with the steps in this file."""
        if self.error:
            step = self.inputs[-1].step
            detail = f"the steps fail at {step.label}: {self.error}"
            return [self.fault("refused", self.error.keys, "crash", detail, step)]
        found = [fault for given in self.inputs for fault in self._of_step(given)]
        found += [*self._unread_keys(), *self._unknown_names()]
        if self.changes:
            found += [*self._second_run(), *self._taken()]
        return found + (self._mistyped() or list(self._by_reader()))

    def fault(
        self,
        kind: FaultKind,
        keys: Keys,
        outcome: EvidenceKind,
        detail: str,
        step: DeclaredStep | None = None,
    ) -> StepFault:
        """A fault at ``keys`` of the file as ``step`` was given it, or else of the result."""
        sources = [_declared_fields(self._old.at(path)) for path in self._sources(keys, step)]
        new = (self._new_fields(keys) or [self._undeclared_field(keys)])[-1]
        path = new if kind == "unread" or not sources[0] else sources[0][-1]
        fields = (*(own[-1] for own in sources if own), new)
        return StepFault(self, kind, path, Evidence(outcome, detail), keys, fields, step)

    def _names(self, values: Iterable[Any]) -> list[str]:
        """Those of the values that are one of the baseline's adapter methods or perturbations."""
        known = self.setup.baseline.adapter_methods | self.setup.baseline.perturbations.keys()
        return [value for value in values if isinstance(value, str) and value in known]

    def _sources(self, keys: Keys, before: DeclaredStep | None = None) -> list[Keys]:
        """The stored places that a value has come from, by the steps ``before`` this one."""
        paths = [keys]
        for given in reversed(self.inputs):
            if before and given.step.number >= before.number:
                continue
            paths = [source for path in paths for source in _came_from(given, path)]
        return list(dict.fromkeys(paths))

    def _old_fields(self, keys: Keys, before: DeclaredStep | None = None) -> list[str]:
        """The baseline's fields on the way to a value, wherever the steps have put it."""
        return _declared_fields(self._old.at(self._sources(keys, before)[0]))

    def _new_fields(self, keys: Keys) -> list[str]:
        return _declared_fields(self._new.at(keys))

    def _undeclared_field(self, keys: Keys) -> str:
        """The name that a field at this place would have in the candidate."""
        owner = self._new.at(keys[:-1]).class_name
        return f"{owner}.{keys[-1]}" if keys and owner else grouped_path(keys)

    def _of_step(self, given: StepInput) -> Iterator[StepFault]:
        """The one rule: what the step's inverse does not give back is lost."""
        step, start, effects = given.step, given.keys, given.effects
        if error := given.undo_error:
            keys, detail = (*start, *error.keys), f"the undo of {step.label} fails: {error.reason}"
            lost = None
            if isinstance(error, NotRestoredError):
                lost = LostValue(step.number, keys, error.stored, keys, error.back)
                detail = f"through {step.label} and back through its undo, {lost}"
            fault = self.fault("undo", keys, "changed" if lost else "crash", detail, step)
            fields = (*fault.fields, *self.fields_changed_by(given))
            yield fault._replace(fields=fields, lost=lost, advice=advice_on(step.number, ""))
        if isinstance(step, kinds.MapStep) and not (self.is_real or step.undo):
            effects = [*effects, *self._merged_values(step, given)]
        for effect in effects:
            if effect.loss:
                keys = (*start, *effect.keys)
                target = (*start, *effect.target) if effect.target else keys
                lost = LostValue(
                    step.number, keys, effect.before, target, effect.after, effect.merged_with
                )
                outcome: EvidenceKind = "dropped" if effect.after is ABSENT else "changed"
                detail = f"at {step.label}, {lost}: {effect.loss}"
                fault = self.fault("loss", keys, outcome, detail, step)
                fields = (*fault.fields, *self._names([effect.before]))
                advice = advice_on(step.number, effect.loss)
                yield fault._replace(fields=fields, lost=lost, advice=advice)

    def _merged_values(self, step: kinds.MapStep, given: StepInput) -> Iterator[Effect]:
        """A stored value that is also a new value of the step, which its inverse would change."""
        for keys in places(given.node, step.keys) if step.applies_to(given.node) else ():
            stored = value_at(self.stored, self._sources((*given.keys, *keys), step)[0])
            for old, new in step.pairs:
                if identical(new, stored) and identical(new, value_at(given.node, keys)):
                    yield Effect("changed", keys, old, new, None, MERGED, new)

    def _second_run(self) -> Iterator[StepFault]:
        try:
            again = self.recorder.steps.apply(self.migrated, self.setup.file)
        except CompatError as error:
            detail = f"the steps fail when they run a second time: {error}"
            yield self.fault("repeated", error.keys, "crash", detail)
            return
        for keys, _, _ in changed_places(self.migrated, again):
            detail = f"running the steps a second time changes {json_path(keys)} again"
            yield self.fault("repeated", keys, "changed", detail)

    def _taken(self) -> Iterator[StepFault]:
        """Values that the steps take from a field that the candidate still has."""
        is_removed = any(
            isinstance(given.step, kinds.RemoveStep) and given.effects for given in self.inputs
        )
        for keys, _, after in self.changes:
            new = after is ABSENT and self.setup.new(self.stored).at(keys).field
            old = new and self._old.at(keys).field
            if new and old and (old.type == new.type or is_removed):
                detail = f"the steps take away {json_path(keys)}, which the candidate still reads"
                yield self.fault("taken", keys, "dropped", detail)

    def _unread_keys(self) -> Iterator[StepFault]:
        """Values that the steps leave, or put, where the candidate has no field."""
        is_in_subclass, candidate = self.setup.site.place.subclass, self.setup.process.snapshot
        has_taken = is_in_subclass and any(old is not ABSENT for _, old, _ in self.changes)
        subclasses = [candidate.classes[name] for name in chain(*candidate.subclasses.values())]
        for keys in self._new.unknown_keys():
            value, source = value_at(self.migrated, keys), self._sources(keys)[0]
            if source[-1:] == keys[-1:] and value_at(self.stored, source) is not ABSENT:
                # A key that the baseline does not know either is no concern of this change.
                if self._old_fields(keys):
                    detail = f"the steps leave {json_path(keys)} = {quoted(value)} where it is, "
                    yield self.fault("left", keys, "dropped", detail + "so it reaches no field")
            # In a real object, such a key may have moved along with what holds it.
            elif self.is_real and value_at(self.stored, keys[:-1]) is ABSENT:
                continue
            # A step adds the key of a subclass to every object of its base class.
            elif has_taken or not any(keys[-1] in fields for fields in subclasses):
                detail = f"after the steps, {json_path(keys)} = {quoted(value)} reaches no field"
                yield self.fault("unread", keys, "dropped", detail)

    def _unknown_names(self) -> Iterator[StepFault]:
        """An adapter method or a perturbation must end with a name that the candidate knows."""
        old, new = self.setup.baseline, self.setup.candidate
        for found in self._old.objects():
            cls = found.class_name
            key = "method" if cls == "AdapterSpec" else "name"
            name = found.value.get(key)
            if cls == "AdapterSpec" and str(name) in old.adapter_methods:
                known: Collection[str] = new.adapter_methods
            elif old.perturbations.get(str(name)) == cls:
                known = new.perturbations
            else:
                continue
            place = (*found.keys, key)
            if name in known and value_at(self.migrated, place) == name:
                continue
            ends = [leaf for keys, leaf in leaves(self.migrated) if place in self._sources(keys)]
            # A dotted name is a class of the user's.
            texts = (end for end in ends if isinstance(end, str))
            if ends and not any(text in known or "." in text for text in texts):
                detail = f"{json_path(place)} becomes {quoted(ends[0])}, "
                detail += "which the candidate does not know"
                yield self.fault("unread", place, "changed", detail)._replace(fields=(str(name),))

    def _mistyped(self) -> list[StepFault]:
        """Values that the candidate's types do not admit."""
        found = []
        for misfit in () if self._misfits else self._new.misfits():
            held = "is missing" if misfit.value is ABSENT else f"is {quoted(misfit.value)}"
            detail = (
                f"after the steps, {json_path(misfit.keys)} {held}, which {misfit.path} forbids"
            )
            # HELM seldom writes a null, so that alone is no reason to fail.
            kind: FaultKind = "refused" if misfit.value is None else "unread"
            found.append(self.fault(kind, misfit.keys, "crash", detail))
        return found

    def _by_reader(self) -> Iterator[StepFault]:
        """The real reader must hold what the steps put into a new field, and write it back."""
        setup = self.setup
        changed = self._written_leaves() if setup.has_reader else ()
        filled = (self._new.at(keys) for keys, leaf in changed if leaf not in (None, {}))
        written = [typed for typed in filled if typed.type and not setup.is_lost_anyway(typed)]
        if not written:
            return
        outcome = setup.read(self.migrated)
        # A constructor may refuse made-up values, whatever the steps do.
        crashed_before = "crash" in setup.baseline.files[setup.file].losses.values()
        if outcome.crash and self.origin != "varied" and not crashed_before:
            detail = f"after the steps, {outcome.crash.evidence.detail}"
            yield self.fault("unread", written[0].keys, "crash", detail)
        for writer, document in outcome.written.items():
            for typed in written:
                held = value_at(document, typed.keys)
                # A writer may leave out a value that is its field's default.
                meant = typed.fields[-1].default if held is ABSENT else held
                if not identical(typed.value, meant, as_floats=True):
                    who = "the reader" if writer == "attributes" else writer
                    detail = f"the steps give {json_path(typed.keys)} = {quoted(typed.value)}, "
                    detail += f"and {who} makes it {quoted(held)}"
                    yield self.fault("unread", typed.keys, "changed", detail)


def _declared_fields(typed: TypedValue) -> list[str]:
    """The fields on the way to a value, or none if its place is not declared."""
    return typed.field_paths if typed.type else []


def _came_from(given: StepInput, keys: Keys) -> list[Keys]:
    """The places before the step that the value at ``keys`` was made from."""
    depth = len(given.keys)
    if not given.effects or keys[:depth] != given.keys:
        return [keys]
    inner = keys[depth:]
    for effect in given.effects:
        if effect.target and inner[: len(effect.target)] == effect.target:
            rest = inner[len(effect.target) :] if effect.kind == "moved" else ()
            return [(*given.keys, *effect.keys, *rest)]
        if effect.kind == "added" and inner[: len(effect.keys)] == effect.keys:
            # Any value that the same step has changed may have gone into a new key.
            changed = (other for other in given.effects if other.kind != "added")
            return [(*given.keys, *other.keys) for other in changed] or [keys]
    return [keys]
