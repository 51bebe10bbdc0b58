"""One small file through the steps and the candidate's reader, and all that goes wrong with it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.gate.changes import Effect as Outcome
from compat.gate.changes import Evidence, LostValue, quoted
from compat.gate.process import Process
from compat.gate.witnesses.evidence import is_same_value, of_crash
from compat.gate.witnesses.sites import Site, views_at
from compat.gate.witnesses.variants import with_defaults
from compat.model.file_types import FILE_TYPES
from compat.paths import ABSENT, Keys, grouped_path, json_path, leaves, value_at, walk
from compat.schemas.snapshot import PERTURBATION, Snapshot
from compat.schemas.validation import Destination, Misfit, follow, misfits, objects_in
from compat.steps.driver import Migrator
from compat.steps.edits import Edit, Step
from compat.steps.fork_steps import ForkSteps, kinds
from compat.steps.fork_steps.effects import Effect, effects_of, same_meaning
from compat.steps.fork_steps.kinds import DeclaredStep, Json
from compat.steps.fork_steps.matching import changed_places
from compat.steps.fork_steps.paths import without_indexes
from compat.values import exact_text

# The most telling first. Only the first three are losses that a step can declare.
Kind = Literal["loss", "left", "undo", "unread", "taken", "refused", "repeated"]


class Fault(NamedTuple):
    kind: Kind
    # The field that it is about, as in `Token.logprob`.
    path: str
    evidence: Evidence
    keys: Keys = ()
    # The steps that may be to blame.
    steps: tuple[DeclaredStep, ...] = ()
    # A finding about one of these fields is not covered.
    fields: tuple[str, ...] = ()
    lost: LostValue | None = None

    @property
    def signature(self) -> tuple[Any, ...]:
        """What stays the same while its file shrinks."""
        return self.kind, self.path, self.evidence.effect, *(each.number for each in self.steps)

    def is_part_of(self, other: "Fault") -> bool:
        """What a lost list or object holds is lost with it."""
        inner, outer = without_indexes(self.keys), without_indexes(other.keys)
        is_alike = self.kind == other.kind == "loss" and self.steps == other.steps
        return is_alike and inner[: len(outer)] == outer

    @property
    def declared_by(self) -> DeclaredStep | None:
        """The step whose ``loses`` allows for this."""
        for step in self.steps if self.kind in ("loss", "left", "undo", "taken") else ():
            # A bare `remove` is for a field that is gone.
            if step.loses and (self.kind == "loss" or step.loses != kinds.BY_REMOVE):
                return step
        return None


class Meeting(NamedTuple):
    """An object as a step was shown it, and its path with 0 for each index."""

    step: DeclaredStep
    node: Json
    keys: Keys


class Pipeline:
    """Runs the steps, and notes which objects each one meets."""

    def __init__(self, steps: ForkSteps) -> None:
        self.steps = steps
        self._meetings: list[Meeting] = []
        self._migrators = [
            Migrator([self._watched(each)], counting=False, new_places=steps.new_places)
            for each in steps.declared
        ]
        self._effects: dict[tuple[int, str], list[Effect]] = {}

    def _watched(self, step: DeclaredStep) -> Step:
        def edits(site: Keys, node: Json) -> Iterable[Edit]:
            self._meetings.append(Meeting(step, node, site))
            return step.edits(node)

        return Step(step.kind, step.cls, step.edits, edits_for=lambda site: partial(edits, site))

    def run(self, document: Any, file: str, meetings: list[Meeting]) -> list[Any]:
        """The document after each step. ``meetings`` is filled even if a step fails."""
        self._meetings, stages = meetings, []
        for migrate in self._migrators:
            stages.append(document := migrate(document, FILE_TYPES[file]))
        return stages

    def effects(self, step: DeclaredStep, node: Json) -> list[Effect]:
        if (key := (id(step), exact_text(node))) not in self._effects:
            self._effects[key] = effects_of(step, node)
        return self._effects[key]


@dataclass
class Judge:
    """What the trials at one site share."""

    pipeline: Pipeline
    site: Site
    baseline: Snapshot
    candidate: Snapshot
    process: Process
    # The steps that have acted on each of the baseline's fields. All judges share it.
    acted_on: dict[str, dict[int, DeclaredStep]]

    def __post_init__(self) -> None:
        self.file = self.site.place.file
        names = (name for names in self.candidate.subclasses.values() for name in names)
        self.subclass_keys = {key for name in names for key in self.candidate.classes[name]}
        self.baseline, self.candidate = views_at(self.site, self.baseline, self.candidate)
        self.old_types = {
            each.path: each.type for own in self.baseline.classes.values() for each in own.values()
        }

    def misfits(self, snapshot: Snapshot, document: Any) -> list[Misfit]:
        return list(misfits(snapshot, snapshot.files[self.file].type, document))

    def follow(self, snapshot: Snapshot, document: Any, keys: Keys) -> Destination:
        return follow(snapshot, snapshot.files[self.file].type, document, keys)


@dataclass
class Trial:
    """Runs on creation. ``faults`` then judges the result."""

    judge: Judge
    stored: Any
    is_real: bool
    meetings: list[Meeting] = field(default_factory=list)
    stages: list[Any] = field(default_factory=list)
    error: CompatError | None = None

    def __post_init__(self) -> None:
        # The baseline's fields that the values at a new path came from.
        self._origins: dict[Keys, tuple[str, ...]] = {}
        try:
            self.stages = self.judge.pipeline.run(self.stored, self.judge.file, self.meetings)
        except CompatError as error:
            self.error = error
        self.migrated = self.stages[-1] if self.stages else self.stored
        self._misfits = self.judge.misfits(self.judge.baseline, self.stored)
        meetings = self.meetings if self.is_evidence and not self.error else []
        # These come first, for all trials, since they tell which fields the steps act on.
        self._of_steps = [fault for meeting in meetings for fault in self._of_step(meeting)]

    @property
    def is_evidence(self) -> bool:
        """Whether the baseline reads it. Once a change is merged, that takes the steps too."""
        return all(each.kind == "not-text" for each in self._misfits) or (
            self.is_real and not self.judge.misfits(self.judge.baseline, self.migrated)
        )

    def faults(self) -> list[Fault]:
        if self.error:
            step = self.meetings[-1].step
            detail = f"the steps fail at {step.label}: {self.error}"
            return [self._fault("refused", self.error.keys, "crash", detail, step)]
        changes = list(changed_places(self.stored, self.migrated))
        found = [*self._of_steps, *self._unread_keys(changes)]
        if changes:
            found += [*self._second_run(), *self._taken(changes)]
        return found + (self._mistyped() or list(self._by_reader(changes)))

    def is_changed_at(self, meeting: Meeting) -> bool:
        if self.error:
            return meeting is self.meetings[-1]
        effects = self.judge.pipeline.effects(meeting.step, meeting.node)
        return any(each.kind != "skipped" for each in effects)

    def collisions_with(self, twin: "Trial", new_names: list[Any]) -> list[Fault]:
        """The loss of the first step after which two files of different meaning are the same."""
        judge = self.judge
        stages = zip(judge.pipeline.steps.declared, self.stages, twin.stages, strict=False)
        step = next((step for step, *both in stages if same_meaning(*both)), None)
        if step is None or isinstance(step, kinds.AddStep) or step.kind == "remove":
            return []
        root = judge.baseline.files[judge.file].type
        meant = (with_defaults(judge.baseline, root, each.stored) for each in (self, twin))
        differing = {keys for keys, *both in changed_places(*meant) if not same_meaning(*both)}
        for keys, own, other in changed_places(self.stored, twin.stored):
            if keys in differing and self._is_loss(keys, own, other, new_names):
                lost = LostValue(step.number, keys, own, twin=other)
                detail = f"{step.label} loses a value: the steps give the same file when "
                detail += f"{json_path(keys)} is {quoted(own)} and when it is {quoted(other)}"
                return [self._fault("loss", keys, "dropped", detail, step)._replace(lost=lost)]
        return []

    def _is_loss(self, keys: Keys, own: Any, other: Any, new_names: list[Any]) -> bool:
        both = own, other
        if ABSENT in both:
            # A step may fill in a key, but not take an empty value for an absent one.
            return not (other if own is ABSENT else own) and value_at(self.migrated, keys) is ABSENT
        # A step may give a value a new name, which only migrated files hold.
        results = [leaf for _, leaf in leaves(self.migrated)]
        return not any(
            each and each in new_names and each in results for each in both if isinstance(each, str)
        )

    def fields_at(self, keys: Keys) -> tuple[str, ...]:
        """The baseline's fields on the way to a value, wherever the steps have put it."""
        path = without_indexes(keys)
        for depth in range(len(path), 0, -1):
            if origin := self._origins.get(path[:depth]):
                return origin
        found = self.judge.follow(self.judge.baseline, self.stored, keys)
        return tuple(each.path for each in found.fields) if found.type else ()

    def _of_step(self, meeting: Meeting) -> Iterator[Fault]:
        step, node, start = meeting
        effects = self.judge.pipeline.effects(step, node)
        if any(each.loss for each in effects) or step.undo:
            start = next((keys for keys, value in walk(self.stored) if value is node), start)
        for effect in effects:
            keys = (*start, *effect.keys)
            fields = self.fields_at(keys)
            for path in fields[-1:]:
                self.judge.acted_on.setdefault(path, {})[step.number] = step
            target = (*start, *effect.target) if effect.target else keys
            if effect.loss:
                lost = LostValue(
                    step.number, keys, effect.before, target, effect.after, effect.twin
                )
                detail = f"{step.label} loses a value ({effect.loss}): {lost}"
                outcome: Outcome = "dropped" if effect.after is ABSENT else "changed"
                yield self._fault("loss", keys, outcome, detail, step)._replace(lost=lost)
            if fields and target != keys:
                self._origins[without_indexes(target)] = fields
        if step.undo:
            yield from self._there_and_back(step, node, start)

    def _there_and_back(self, step: DeclaredStep, node: Json, start: Keys) -> Iterator[Fault]:
        assert step.undo
        there = step.run(node)
        try:
            back = step.undo(there)
            # An object that has its new shape already goes back and there.
            back = step.run(back) if same_meaning(there, node) else back
        except CompatError as error:
            detail = f"the undo of {step.label} fails: {error}"
            yield self._fault("undo", start, "crash", detail, step)
            return
        for place, before, after in changed_places(node, back):
            keys = (*start, *place)
            own = self.judge.follow(self.judge.baseline, self.stored, keys).own
            if not same_meaning(own.default if own and before is ABSENT else before, after):
                lost = LostValue(step.number, keys, before, keys, after)
                detail = f"there and back through {step.label} and its undo, {lost}"
                yield self._fault("undo", keys, "changed", detail, step)._replace(lost=lost)

    def _second_run(self) -> Iterator[Fault]:
        try:
            again = self.judge.pipeline.steps.apply(self.migrated, self.judge.file)
        except CompatError as error:
            detail = f"the steps fail when they run a second time: {error}"
            yield self._fault("repeated", error.keys, "crash", detail)
            return
        for keys, *_ in changed_places(self.migrated, again):
            detail = f"running the steps a second time changes {json_path(keys)} again"
            yield self._fault("repeated", keys, "changed", detail)

    def _taken(self, changes: list[tuple[Keys, Any, Any]]) -> Iterator[Fault]:
        """Values that are taken out of a field which the candidate still has."""
        judge = self.judge
        for keys, _, after in changes:
            new = after is ABSENT and judge.follow(judge.candidate, self.stored, keys).own
            if new and (old := judge.follow(judge.baseline, self.stored, keys).own):
                steps = tuple(judge.acted_on.get(old.path, {}).values())
                if old.type == new.type or any(each.kind == "remove" for each in steps):
                    detail = (
                        f"the steps take away {json_path(keys)}, which the candidate still reads"
                    )
                    yield self._fault("taken", keys, "dropped", detail, *steps)

    def _unread_keys(self, changes: list[tuple[Keys, Any, Any]]) -> Iterator[Fault]:
        """Values that the steps leave, or put, where the candidate has no field."""
        judge = self.judge
        has_taken = judge.site.subclass and any(old is not ABSENT for _, old, _ in changes)
        for keys in undeclared_keys(judge.candidate, judge.file, self.migrated):
            value, before = (value_at(each, keys) for each in (self.migrated, self.stored))
            if before is not ABSENT:
                if (fields := self.fields_at(keys)) and fields[-1] in judge.acted_on:
                    steps = judge.acted_on[fields[-1]].values()
                    lost = LostValue(min(judge.acted_on[fields[-1]]), keys, value)
                    detail = f"the steps leave {json_path(keys)} = {quoted(value)} where it is"
                    detail += ", so it reaches no field of the candidate"
                    yield self._fault("left", keys, "dropped", detail, *steps)._replace(lost=lost)
            # A real object may have had an unknown key, which has only moved along with it.
            elif not self.is_real or isinstance(value_at(self.stored, keys[:-1]), dict):
                is_for_subclass = keys[-1] in judge.subclass_keys and not has_taken
                if not is_for_subclass:
                    detail = f"after the steps, {json_path(keys)} = {quoted(value)} is lost"
                    yield self._fault("unread", keys, "dropped", f"{detail}: it reaches no field")

    def _mistyped(self) -> list[Fault]:
        """Values that the new types do not admit. Without a step there, a finding says so."""
        found = []
        for each in (
            () if self._misfits else self.judge.misfits(self.judge.candidate, self.migrated)
        ):
            value = value_at(self.migrated, each.keys)
            held = "is missing" if value is ABSENT else f"is {quoted(value)}"
            detail = f"after the steps, {json_path(each.keys)} {held}, which {each.path} forbids"
            # HELM seldom writes a null, so that alone is no reason to fail.
            kind: Kind = "refused" if value is None else "unread"
            found.append(self._fault(kind, each.keys, "crash", detail))
        return found

    def _by_reader(self, changes: list[tuple[Keys, Any, Any]]) -> Iterator[Fault]:
        """The real reader must hold what the steps put into a new field, and write it back."""
        judge = self.judge
        if judge.site.subclass or not judge.candidate.files[judge.file].reader:
            return
        written = [
            (keys, leaf, destination.fields[-1])
            for start, _, value in changes
            for keys, leaf in leaves(value, start)
            if leaf not in (ABSENT, None, {})
            and (destination := judge.follow(judge.candidate, self.migrated, keys)).type
            and self._is_new(destination)
        ]
        if not written:
            return
        outcome = judge.process.run(judge.file, self.migrated, "attributes")
        if outcome.crash:
            # A constructor may refuse made-up values, whatever the steps do.
            if self.is_real and not judge.baseline.files[judge.file].losses:
                detail = f"after the steps, {of_crash(outcome.crash).detail}"
                yield self._fault("unread", written[0][0], "crash", detail)
            return
        for writer, text in outcome.written.items():
            document = json.loads(text)
            for keys, leaf, own in written:
                held = value_at(document, keys)
                if not is_same_value(leaf, held) and not (held is ABSENT and leaf == own.default):
                    who = "the reader" if writer == "attributes" else writer
                    detail = f"the steps give {json_path(keys)} = {quoted(leaf)}"
                    detail += f", and {who} makes it {quoted(held)}"
                    yield self._fault("unread", keys, "changed", detail)

    def _is_new(self, destination: Destination) -> bool:
        """The codec's rules judge the other fields, and those that readers are known to lose."""
        judge, own = self.judge, destination.fields[-1]
        losses = judge.baseline.files[judge.file].losses
        is_parameter = own.owner in set(judge.candidate.perturbations.values()) - {PERTURBATION}
        is_lost_anyway = own.path in losses or is_parameter
        return judge.old_types.get(own.path) != own.type and not is_lost_anyway

    def _fault(
        self, kind: Kind, keys: Keys, outcome: Outcome, detail: str, *steps: DeclaredStep
    ) -> Fault:
        judge, old = self.judge, self.fields_at(keys)
        parent = judge.follow(judge.candidate, self.migrated, keys[:-1]).type
        members = parent.members if parent and keys else ()
        classes = [
            judge.candidate.class_of(each.class_name, holder)
            for each in members
            if each.kind == "class"
            and isinstance(holder := value_at(self.migrated, keys[:-1]), dict)
        ]
        new = judge.follow(judge.candidate, self.migrated, keys)
        if new.type and new.fields:
            here = [new.fields[-1].path]
        else:
            here = [f"{cls}.{keys[-1]}" for cls in classes[:1]] or [grouped_path(keys)]
        is_about_new = kind == "unread" or not old
        path = here[0] if is_about_new else old[-1]
        fields = () if kind == "repeated" else (*old[-1:], *here)
        return Fault(kind, path, Evidence(outcome, detail), keys, steps, fields)


def undeclared_keys(snapshot: Snapshot, file: str, document: Any) -> Iterator[Keys]:
    """The places of the values, other than null, that their object's class has no field for."""
    root = snapshot.files[file].type
    for keys, cls, node in objects_in(snapshot, root, document):
        fields = snapshot.classes[cls]
        yield from ((*keys, key) for key in node if key not in fields and node[key] is not None)
