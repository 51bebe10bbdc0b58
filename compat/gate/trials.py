"""One small file through a fork's steps and the candidate's reader, and all that goes wrong."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.gate.findings import Evidence, EvidenceKind, LostValue
from compat.gate.process import Process
from compat.gate.round_trips import is_same_value, of_crash
from compat.gate.witnesses import Site, completed_for, is_unusual, sample_field, views_at
from compat.model.file_types import FILE_TYPES
from compat.paths import ABSENT, Keys, grouped_path, json_path, leaves, value_at, walk
from compat.schemas.snapshot import COMPUTED, PERTURBATION, Snapshot
from compat.schemas.types import Type
from compat.schemas.validation import Destination, Misfit, follow, member_for, misfits, objects_in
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

    @property
    def signature(self) -> tuple[Any, ...]:
        """What stays the same while its file shrinks."""
        return self.kind, self.path, self.step and self.step.number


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


class Recording:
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


class TrialSite:
    """What the trials at one site share: both snapshots, the steps and the candidate's reader."""

    def __init__(
        self, site: Site, baseline: Snapshot, candidate: Snapshot, process: Process
    ) -> None:
        self.site, self.file, self.process = site, site.place.file, process
        subclasses = (name for names in candidate.subclasses.values() for name in names)
        self.subclass_keys = {key for name in subclasses for key in candidate.classes[name]}
        self.baseline, self.candidate = views_at(site, baseline, candidate)

    @property
    def has_reader(self) -> bool:
        """A reader of the whole file never picks a subclass."""
        return bool(self.candidate.files[self.file].reader) and not self.site.subclass

    def misfits(self, snapshot: Snapshot, document: Any) -> list[Misfit]:
        return list(misfits(snapshot, snapshot.files[self.file].type, document))

    def follow(self, snapshot: Snapshot, document: Any, keys: Keys) -> Destination:
        return follow(snapshot, snapshot.files[self.file].type, document, keys)

    def objects(self, snapshot: Snapshot, document: Any) -> Iterator[tuple[Keys, str, Json]]:
        return objects_in(snapshot, snapshot.files[self.file].type, document)

    def with_defaults(self, document: Any) -> Any:
        """What the candidate's classes would hold: each absent key has its default."""
        return with_defaults(self.candidate, self.candidate.files[self.file].type, document)

    def read(self, document: Any) -> dict[str, Any] | Evidence:
        """What the reader holds, under "attributes", and what each writer makes of it."""
        outcome = self.process.run(self.file, document, "attributes")
        if outcome.crash and self.misfits(self.candidate, document):
            # Another finding explains this crash. Add its missing fields and retry.
            filled = completed_for(self.candidate, self.candidate.files[self.file].type, document)
            outcome = self.process.run(self.file, filled, "attributes")
        if outcome.crash:
            return of_crash(outcome.crash)
        return {writer: json.loads(text) for writer, text in outcome.written.items()}

    def is_lost_anyway(self, destination: Destination) -> bool:
        """Whether the baseline's own reader loses a field on the way there."""
        losses = self.baseline.files[self.file].losses
        parameters = set(self.candidate.perturbations.values()) - {PERTURBATION}
        return any(own.path in losses or own.owner in parameters for own in destination.fields)

    def changed_absence(
        self, key: str, carry: Callable[[Any], Any], *, is_read: bool = False
    ) -> str | None:
        """How a file without the key changes its meaning, if it does.

        ``carry`` gives a file after the steps or, if ``is_read``, as the reader holds it.
        """
        old = self.baseline.classes[self.site.cls].get(key)
        place = self.site.field(self.baseline, key)
        if old is None or old.is_required or old.default == COMPUTED:
            return None
        meant = old.when_absent
        stored = place.document(ABSENT)
        filled = place.document(sample_field(self.baseline, old) if meant is None else meant)
        carried = carry(stored)
        held = (self.with_defaults(document) for document in (carried, carry(filled)))
        for keys, now, other in changed_places(*held):
            if meant is None:
                # Where the key's values go, nothing may turn up that no step has put there.
                is_changed = now is not ABSENT and (is_read or value_at(carried, keys) is ABSENT)
            else:
                is_changed = not (now == other or is_restored_number(now, other))
            if is_changed and now != COMPUTED:
                meaning = "nothing" if meant is None else quoted(meant)
                detail = f"a file without {json_path(place.keys)} meant {meaning}, "
                return detail + f"and is now read as {json_path(keys)} = {quoted(now)}"
        return None


class Trial:
    """Runs the steps on one file when it is made. ``faults`` then judges the result."""

    def __init__(self, at: TrialSite, recording: Recording, stored: Any, origin: Origin) -> None:
        self.at, self.recording, self.origin = at, recording, origin
        self.is_real = origin == "real"
        # No object may stand at two places, as each is found by its identity.
        self.stored = self.migrated = json.loads(json.dumps(stored))
        self.inputs: list[StepInput] = []
        self.error: CompatError | None = None
        self._misfits = at.misfits(at.baseline, stored)
        # Whether the baseline reads the file. Its reader turns any value into a text.
        self.is_evidence = all(misfit.kind == "not-text" for misfit in self._misfits)
        if self.is_evidence:
            try:
                self.migrated = recording.run(self.stored, at.file, self.inputs)
            except CompatError as error:
                self.error = error
                # A file that a merged step refuses says nothing about the new ones.
                self.is_evidence = bool(self.inputs) and self.inputs[-1].result is None

    @property
    def is_unusual(self) -> bool:
        """Whether it has a made-up value that no run is known to hold."""
        return not self.is_real and is_unusual(value_at(self.stored, self.at.site.place.keys))

    @cached_property
    def changes(self) -> list[tuple[Keys, Any, Any]]:
        return list(changed_places(self.stored, self.migrated))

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
        ways = (self._old_fields((*given.keys, *keys), given.step) for keys in given.changed_keys)
        return [way[-1] for way in ways if way]

    def arrivals(self, fields: set[str]) -> Iterator[tuple[Keys, Any]]:
        """The values that the steps wrote from or into one of these fields, with their places."""
        for start, _, value in self.changes:
            for keys, leaf in leaves(value, start) if value is not ABSENT else ():
                if not fields.isdisjoint([*self._old_fields(keys), *self._new_fields(keys)]):
                    yield keys, leaf

    def faults(self) -> list[StepFault]:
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
        old = self._old_fields(keys, step)
        sources = [
            self._fields_of(self.at.baseline, self.stored, path)
            for path in self._sources(keys, step)
        ]
        new = self._new_fields(keys)[-1:] or [self._undeclared_field(keys)]
        path = new[0] if kind == "unread" or not old else old[-1]
        fields = (*(own[-1] for own in sources if own), *new)
        return StepFault(kind, path, Evidence(outcome, detail), keys, fields, step)

    def _names(self, values: Iterable[Any]) -> list[str]:
        """Those of the values that are one of the baseline's adapter methods or perturbations."""
        known = self.at.baseline.adapter_methods | self.at.baseline.perturbations.keys()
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
        return self._fields_of(self.at.baseline, self.stored, self._sources(keys, before)[0])

    def _new_fields(self, keys: Keys) -> list[str]:
        return self._fields_of(self.at.candidate, self.migrated, keys)

    def _fields_of(self, snapshot: Snapshot, document: Any, keys: Keys) -> list[str]:
        destination = self.at.follow(snapshot, document, keys)
        return [own.path for own in destination.fields] if destination.type else []

    def _undeclared_field(self, keys: Keys) -> str:
        """The name that a field at this place would have in the candidate."""
        for place, name, _ in self.at.objects(self.at.candidate, self.migrated):
            if keys and place == keys[:-1]:
                return f"{name}.{keys[-1]}"
        return grouped_path(keys)

    def _of_step(self, given: StepInput) -> Iterator[StepFault]:
        """The one rule: what the step's inverse does not give back is lost."""
        step, _, start, _, effects, error = given
        if error:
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
            again = self.recording.steps.apply(self.migrated, self.at.file)
        except CompatError as error:
            detail = f"the steps fail when they run a second time: {error}"
            yield self.fault("repeated", error.keys, "crash", detail)
            return
        for keys, _, _ in changed_places(self.migrated, again):
            detail = f"running the steps a second time changes {json_path(keys)} again"
            yield self.fault("repeated", keys, "changed", detail)

    def _taken(self) -> Iterator[StepFault]:
        at = self.at
        is_removed = any(
            isinstance(given.step, kinds.RemoveStep) and given.effects for given in self.inputs
        )
        for keys, _, after in self.changes:
            new = after is ABSENT and at.follow(at.candidate, self.stored, keys).own
            old = new and at.follow(at.baseline, self.stored, keys).own
            if new and old and (old.type == new.type or is_removed):
                detail = f"the steps take away {json_path(keys)}, which the candidate still reads"
                yield self.fault("taken", keys, "dropped", detail)

    def _unread_keys(self) -> Iterator[StepFault]:
        """Values that the steps leave, or put, where the candidate has no field."""
        at = self.at
        has_taken = at.site.subclass and any(old is not ABSENT for _, old, _ in self.changes)
        for keys in undeclared_keys(at.candidate, at.file, self.migrated):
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
            elif has_taken or keys[-1] not in at.subclass_keys:
                detail = f"after the steps, {json_path(keys)} = {quoted(value)} reaches no field"
                yield self.fault("unread", keys, "dropped", detail)

    def _unknown_names(self) -> Iterator[StepFault]:
        """An adapter method or a perturbation must end with a name that the candidate knows."""
        old, new = self.at.baseline, self.at.candidate
        for keys, cls, node in self.at.objects(old, self.stored):
            key = "method" if cls == "AdapterSpec" else "name"
            name = node.get(key)
            if cls == "AdapterSpec" and str(name) in old.adapter_methods:
                known: Collection[str] = new.adapter_methods
            elif old.perturbations.get(str(name)) == cls:
                known = new.perturbations
            else:
                continue
            place = (*keys, key)
            if name in known and value_at(self.migrated, place) == name:
                continue
            ends = [leaf for way, leaf in leaves(self.migrated) if place in self._sources(way)]
            # A dotted name is a class of the user's.
            texts = (end for end in ends if isinstance(end, str))
            if ends and not any(text in known or "." in text for text in texts):
                detail = f"{json_path(place)} becomes {quoted(ends[0])}, "
                detail += "which the candidate does not know"
                yield self.fault("unread", place, "changed", detail)._replace(fields=(str(name),))

    def _mistyped(self) -> list[StepFault]:
        """Values that the candidate's types do not admit."""
        found = []
        for misfit in () if self._misfits else self.at.misfits(self.at.candidate, self.migrated):
            value = value_at(self.migrated, misfit.keys)
            held = "is missing" if value is ABSENT else f"is {quoted(value)}"
            detail = (
                f"after the steps, {json_path(misfit.keys)} {held}, which {misfit.path} forbids"
            )
            # HELM seldom writes a null, so that alone is no reason to fail.
            kind: FaultKind = "refused" if value is None else "unread"
            found.append(self.fault(kind, misfit.keys, "crash", detail))
        return found

    def _by_reader(self) -> Iterator[StepFault]:
        """The real reader must hold what the steps put into a new field, and write it back."""
        at = self.at
        written = [
            (keys, leaf, destination.fields[-1])
            for start, _, value in (self.changes if at.has_reader else ())
            for keys, leaf in leaves(value, start)
            if leaf not in (ABSENT, None, {})
            and (destination := at.follow(at.candidate, self.migrated, keys)).type
            and not at.is_lost_anyway(destination)
        ]
        if not written:
            return
        reading = at.read(self.migrated)
        if isinstance(reading, Evidence):
            # A constructor may refuse made-up values, whatever the steps do.
            crashed_before = "crash" in at.baseline.files[at.file].losses.values()
            if self.origin != "varied" and not crashed_before:
                detail = f"after the steps, {reading.detail}"
                yield self.fault("unread", written[0][0], "crash", detail)
            return
        for writer, document in reading.items():
            for keys, leaf, own in written:
                held = value_at(document, keys)
                if not is_same_value(leaf, held) and not (held is ABSENT and leaf == own.default):
                    who = "the reader" if writer == "attributes" else writer
                    detail = f"the steps give {json_path(keys)} = {quoted(leaf)}, "
                    detail += f"and {who} makes it {quoted(held)}"
                    yield self.fault("unread", keys, "changed", detail)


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


def undeclared_keys(snapshot: Snapshot, file: str, document: Any) -> Iterator[Keys]:
    """The places of the values, other than null, that their object's class has no field for."""
    for keys, cls, node in objects_in(snapshot, snapshot.files[file].type, document):
        fields = snapshot.classes[cls]
        yield from ((*keys, key) for key in node if key not in fields and node[key] is not None)


def with_defaults(snapshot: Snapshot, type_: Type, value: Any) -> Any:
    """What a reader that follows the snapshot would hold: each absent key has its default."""
    member = member_for(snapshot, type_, value)
    if member and member.kind == "list":
        return [with_defaults(snapshot, member.parts[0], item) for item in value]
    if not member or member.kind != "class":
        return value
    return {
        key: with_defaults(snapshot, own.type, value.get(key, own.when_absent))
        for key, own in snapshot.classes[snapshot.class_of(member.class_name, value)].items()
    }
