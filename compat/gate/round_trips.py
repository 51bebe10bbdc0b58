"""What a real reader and its writers do to a file: the evidence, and the rules of the codec."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compat.check.differences import Difference, differences
from compat.errors import CompatError, describe
from compat.gate.corpus import (
    CorpusDocument,
    crowded,
    generated,
    has_newer_keys,
    later_releases,
    shipped,
    stored,
)
from compat.gate.findings import BreakingChange, Evidence, Witness
from compat.gate.process import Crash, Outcome, Process
from compat.gate.witnesses import shrink
from compat.paths import ABSENT, Keys, json_path, value_at
from compat.schemas.snapshot import Snapshot
from compat.schemas.types import Type
from compat.schemas.validation import Destination, filled_fields, fits, follow, misfits, objects_in
from compat.steps.fork import ForkSteps
from compat.values import identical

_LONGEST_ERROR = 300
_PREFERENCE = ("crash", "dropped", "changed", "unchanged", "not-run")
UNKNOWN_KEYS = "unknown keys"
_GENERATED = "generated "


# What a round trip can do to a field, the mildest first. "filled" gives an absent key a value
# other than its default.
HARMS = ("filled", "changed", "dropped", "crash")
# A fault of the fork's steps, which no snapshot records.
BY_STEP = "step"
_HARM_OF = {"added": "filled", "removed": "dropped", "changed": "changed", "retyped": "changed"}
_RULES = {
    "crash": ("codec-crashes", "can no longer be read and written back"),
    "dropped": ("codec-drops-value", "is now lost in a round trip"),
    "changed": ("codec-changes-value", "is now changed by a round trip"),
    BY_STEP: ("step-fails", "is not carried safely by the steps"),
}


def is_float_of_int(before: Any, after: Any) -> bool:
    return type(before) is int and type(after) is float and before == after


def is_same_value(stored: Any, read: Any) -> bool:
    if stored is ABSENT or read is ABSENT:
        return stored is read
    return identical(stored, read) or is_float_of_int(stored, read)


def _short(function: str) -> str:
    return function.rpartition(".")[2]


def of_crash(crash: Crash) -> Evidence:
    error = crash.error.partition("\n")[0][:_LONGEST_ERROR]
    return Evidence("crash", f"{_short(crash.step)} raises {error}")


def of_difference(difference: Difference, reader: str, writer: str) -> Evidence:
    route = f"in a round trip through {_short(reader)} and {_short(writer)}"
    if difference.kind == "removed":
        return Evidence("dropped", f"{difference.path} is lost {route}")
    before = "absent" if difference.kind == "added" else describe(difference.before)
    change = f"from {before} to {describe(difference.after)}"
    return Evidence("changed", f"{difference.path} goes {change} {route}")


def prove(finding: BreakingChange, process: Process | None) -> None:
    """Attach the evidence of the first witness that fails, and put that witness first."""
    tried = []
    for witness in finding.witnesses:
        tried.append((_run(witness, process), witness))
        if tried[-1][0].effect in ("crash", "dropped", "changed"):
            break
    finding.evidence, best = min(tried, key=lambda pair: _PREFERENCE.index(pair[0].effect))
    finding.witnesses.sort(key=lambda witness: witness is not best)


def _run(witness: Witness, process: Process | None) -> Evidence:
    if process is None:
        return Evidence("not-run", "to run the old reader, give its source folder to --against")
    reader = process.schema["files"].get(witness.file, {}).get("reader")
    if reader is None:
        return Evidence("not-run", f"this code has no reader for {witness.file}")
    is_helm = bool(process.schema["libraries"])
    if witness.action == "AdapterFactory" and not (
        is_helm and "adapter_methods" in process.locations
    ):
        return Evidence("not-run", "this code has no AdapterFactory to try the method on")
    # A reader of the whole file never picks a subclass, so its object is read alone.
    cls, start = witness.subclass or (None, ())
    part = witness._replace(
        document=value_at(witness.document, start), keys=witness.keys[len(start) :]
    )
    outcome = process.run(part.file, part.document, part.action, part.keys, cls)
    if outcome.crash:
        return of_crash(outcome.crash)
    for writer, text in outcome.written.items():
        if not witness.action and (difference := _difference(part, json.loads(text))):
            difference = difference._replace(keys=(*start, *difference.keys))
            return of_difference(difference, reader, writer)
    return Evidence(
        "unchanged", f"{_short(reader)} still reads {json_path(witness.keys)} correctly"
    )


def _difference(witness: Witness, written: Any) -> Difference | None:
    was_absent = value_at(witness.document, witness.keys) is ABSENT
    meant, got = witness.meant, value_at(written, witness.keys)
    if meant is ABSENT:
        return None
    if got is ABSENT and not was_absent:
        return Difference("removed", witness.keys, meant, None)
    for found in differences(meant, None if got is ABSENT else got):
        # Keys that the reader adds to a value that was there are only its defaults.
        if (was_absent or found.kind != "added") and not is_float_of_int(found.before, found.after):
            return found._replace(keys=(*witness.keys, *found.keys))
    return None


class Loss(NamedTuple):
    """Harm that a round trip does to a value, although a snapshot declares its field."""

    path: str
    harm: str
    evidence: Evidence
    keys: Keys = ()
    # The fields whose change would explain it: its own or, if it is no longer declared, any above.
    fields: tuple[str, ...] = ()

    # The class of the generated document that crashed. A known crash on it excuses no other.
    sample_of: str | None = None

    @property
    def recorded_as(self) -> str:
        return _GENERATED + self.sample_of if self.sample_of else self.path

    def is_among(self, known: dict[str, str]) -> bool:
        """Whether the same or worse is known to happen at this path."""
        return self.harm in HARMS and known.get(self.recorded_as) in HARMS[HARMS.index(self.harm) :]


def refused_classes(snapshot: Snapshot) -> set[str]:
    """The classes on whose generated object the snapshot's own reader was seen to raise."""
    recorded = (path for file in snapshot.files.values() for path in file.losses)
    return {path.removeprefix(_GENERATED) for path in recorded if path.startswith(_GENERATED)}


def can_read(snapshot: Snapshot, file: str, document: Any) -> bool:
    entry = snapshot.files.get(file)
    if entry is None or entry.reader is None:
        return False
    converts = entry.reader != "dacite"
    return all(
        converts and misfit.kind == "not-text" for misfit in misfits(snapshot, entry.type, document)
    )


class RoundTrip:
    """One document through one codec, to be judged against any number of snapshots."""

    def __init__(self, original: CorpusDocument, outcome: Outcome, reader: Snapshot) -> None:
        self.original = original
        self.crash = outcome.crash
        self._reader = reader
        self._differences: list[tuple[str, Difference]] = []
        writers = {text: writer for writer, text in reversed(outcome.written.items())}
        for text, writer in reversed(writers.items()):
            found = differences(original.document, json.loads(text))
            self._differences += [(writer, difference) for difference in found]

    def is_admitted_by(self, baseline: Snapshot) -> bool:
        return can_read(baseline, *self.original[:2])

    def losses(self, baseline: Snapshot) -> Iterator[Loss]:
        file, document = self.original.file, self.original.document
        entry = baseline.files[file]
        if self.crash:
            path, shown = self.crash.place or file, of_crash(self.crash)
            yield Loss(path, "crash", shown, sample_of=self.original.fills)
        for writer, difference in self._differences:
            destination = follow(baseline, entry.type, document, difference.keys)
            if destination.type is None:
                if not entry.keeps_unknown_keys or difference.kind == "added":
                    continue
            elif self._is_harmless(baseline, destination, difference):
                continue
            paths = tuple(field.path for field in destination.fields)
            path = UNKNOWN_KEYS if destination.type is None else (file, *paths)[-1]
            if self._declared(difference.keys) is not None:
                paths = paths[-1:]
            function = self._reader.files[file].reader or ""
            shown = of_difference(difference, function, writer)
            yield Loss(path, _HARM_OF[difference.kind], shown, difference.keys, paths)

    def _declared(self, keys: Keys) -> Type | None:
        root = self._reader.files[self.original.file].type
        return follow(self._reader, root, self.original.document, keys).type

    def _is_harmless(
        self, baseline: Snapshot, destination: Destination, difference: Difference
    ) -> bool:
        assert destination.type
        before, after = difference.before, difference.after
        if difference.kind == "added":
            # A default that is an object grows with its class, which the schema rules judge.
            default = destination.own.when_absent if destination.own else None
            return destination.own is not None and (
                after in (None, default) or isinstance(default, dict)
            )
        if difference.kind == "removed" and before is None and destination.own:
            return True
        if is_float_of_int(before, after):
            declared = self._declared(difference.keys)
            return bool(declared and any(member.kind == "float" for member in declared.members))
        # Nothing was promised for a value that is not of the declared type.
        return not fits(baseline, destination.type, before)


class _MigratedRoundTrip(RoundTrip):
    """``original`` is the document after the steps. What they wrote is judged by `step_check`."""

    def __init__(
        self, original: CorpusDocument, process: Process, candidate: Snapshot, steps: ForkSteps
    ) -> None:
        self._stored = migrated = original.document
        self._error: CompatError | None = None
        try:
            if steps.base and not original.is_generated:
                migrated = steps.upgraded(migrated, original.file)
            migrated = steps.apply(migrated, original.file)
        except CompatError as error:
            self._error = error
        outcome = Outcome() if self._error else process.run(original.file, migrated)
        super().__init__(original._replace(document=migrated), outcome, candidate)

    def is_admitted_by(self, baseline: Snapshot) -> bool:
        # Once the change is merged, the baseline itself needs the steps to read older files.
        is_read = can_read(baseline, self.original.file, self._stored)
        return is_read or super().is_admitted_by(baseline)

    def losses(self, baseline: Snapshot) -> Iterator[Loss]:
        if error := self._error:
            file = self.original.file
            fields = follow(baseline, baseline.files[file].type, self._stored, error.keys).fields
            paths = tuple(innermost.path for innermost in fields[-1:])
            shown = Evidence("crash", f"the steps fail: {error}")
            yield Loss((*paths, file)[0], BY_STEP, shown, error.keys, paths)
        for loss in super().losses(baseline):
            if loss.harm == "crash" or not self._is_by_step(loss.keys):
                yield loss

    def _is_by_step(self, keys: Keys) -> bool:
        before, after = (
            value_at(document, keys) for document in (self._stored, self.original.document)
        )
        return before is not after if ABSENT in (before, after) else not identical(before, after)


@dataclass
class CodecCheck:
    """The codec's rules: values that the candidate loses in a round trip and the baseline kept."""

    process: Process
    candidate: Snapshot
    # The schema findings against each baseline. A loss that one of them explains is not repeated.
    changes: dict[Snapshot, list[BreakingChange]]
    steps: ForkSteps | None = None
    findings: dict[tuple[str, str], BreakingChange] = field(default_factory=dict)
    # The error of each class's generated object, and the classes that some document got through.
    _errors: dict[str, str] = field(default_factory=dict)
    _passed: set[str] = field(default_factory=set)

    def run_corpus(self, corpora: Sequence[str]) -> tuple[int, int]:
        """Try the user's files or else the shipped ones, and then made-up ones.

        Returns how many documents were tried, and how many of the user's were left out.
        """
        tried, skipped = self._run(stored(corpora) if corpora else shipped(), self.changes)
        if corpora and not tried:
            raise CompatError(
                "the corpus has no file that both the baseline and the candidate read"
            )
        for baseline, found in self.changes.items():
            tried += self._run(generated(baseline), [baseline])[0]
            # Values that the codec moves can collide with others.
            if any(finding.evidence.effect == "moved" for finding in found):
                tried += self._run(crowded(baseline), [baseline], may_crash=True)[0]
        return tried, skipped if corpora else 0

    def _run(
        self,
        documents: Iterable[CorpusDocument],
        baselines: Iterable[Snapshot],
        *,
        may_crash: bool = False,
    ) -> tuple[int, int]:
        """Returns how many documents were tried, and how many are no evidence for any baseline."""
        tried = skipped = 0
        for original in documents:
            entry = self.candidate.files.get(original.file)
            if not entry or not entry.reader:
                continue
            earlier = [old for old in baselines if original.release not in later_releases(old)]
            round_trip = self._round_trip(original) if earlier else None
            judges = [old for old in earlier if self._is_evidence(original, round_trip, old)]
            if not round_trip or not judges:
                skipped += 1
                continue
            tried += 1
            self._note_classes(original, round_trip, judges)
            for baseline in judges:
                for loss in self._new_losses(round_trip, baseline):
                    if not (may_crash and loss.harm == "crash"):
                        self._report(original, loss, baseline)
        return tried, skipped

    def refused(self, baseline: Snapshot) -> dict[str, str]:
        """The classes whose witness both readers raise on and that no real file shows."""
        names = refused_classes(baseline) - self._passed
        return {name: error for name, error in self._errors.items() if name in names}

    def new_fields_dropped(self) -> list[str]:
        """New fields that the codec drops. No stored file has them, so they only get a warning."""
        candidate = self.candidate
        new = candidate.field_paths().difference(
            *(baseline.field_paths() for baseline in self.changes)
        )
        dropped = {
            loss.path
            for original in generated(candidate)
            # dacite never picks a subclass, so it drops the parameters of every perturbation.
            if candidate.files[original.file].reader != "dacite"
            and can_read(candidate, *original[:2])
            if any(field.path in new for field in candidate.classes[original.fills or ""].values())
            for loss in RoundTrip(original, self.process.run(*original[:2]), candidate).losses(
                candidate
            )
            if loss.harm == "dropped" and loss.path in new
        }
        return sorted(dropped - {path for _, path in self.findings})

    def _note_classes(
        self, original: CorpusDocument, round_trip: RoundTrip, baselines: list[Snapshot]
    ) -> None:
        if original.fills and round_trip.crash:
            self._errors[original.fills] = of_crash(round_trip.crash).detail
        elif original.fills:
            self._passed.add(original.fills)
        elif not (round_trip.crash or original.is_generated):
            for baseline in filter(refused_classes, baselines):
                found = objects_in(baseline, baseline.files[original.file].type, original.document)
                self._passed |= {name for _, name, _ in found}

    def _round_trip(self, original: CorpusDocument) -> RoundTrip:
        if self.steps:
            return _MigratedRoundTrip(original, self.process, self.candidate, self.steps)
        return RoundTrip(original, self.process.run(*original[:2]), self.candidate)

    def _is_evidence(
        self, original: CorpusDocument, round_trip: RoundTrip | None, baseline: Snapshot
    ) -> bool:
        if not (round_trip and round_trip.is_admitted_by(baseline)):
            return False
        return not (round_trip.crash and has_newer_keys(original, baseline, self.candidate))

    def _new_losses(self, round_trip: RoundTrip, baseline: Snapshot) -> Iterator[Loss]:
        file, document = round_trip.original[:2]
        changes = [change for change in self.changes[baseline] if change.direction != "forward"]
        # A resolved finding explains why its old key is gone, but excuses no crash and no step.
        unresolved = [change for change in changes if not change.is_resolved]
        retyped = {change.path for change in unresolved if change.rule.startswith("type-")}
        for loss in round_trip.losses(baseline):
            fields = set(loss.fields)
            if loss.harm == "crash":
                root = self.candidate.files[file].type
                fields = {loss.path} | {
                    misfit.path for misfit in misfits(self.candidate, root, document)
                }
                fields |= retyped.intersection(filled_fields(self.candidate, root, document))
            causes = unresolved if loss.harm in ("crash", BY_STEP) else changes
            is_explained = any(fields & cause.explains for cause in causes)
            if not is_explained and not loss.is_among(baseline.files[file].losses):
                yield loss

    def _report(self, original: CorpusDocument, loss: Loss, baseline: Snapshot) -> None:
        key = _kind(loss), loss.path
        if key not in self.findings:
            self.findings[key] = self._finding(original, loss, baseline)
        if baseline.label not in self.findings[key].baselines:
            self.findings[key].baselines.append(baseline.label)

    def _finding(self, original: CorpusDocument, loss: Loss, baseline: Snapshot) -> BreakingChange:
        def same_loss(document: Any) -> Loss | None:
            if not (self.steps or can_read(baseline, original.file, document)):
                return None
            round_trip = self._round_trip(original._replace(document=document))
            losses = round_trip.losses(baseline) if round_trip.is_admitted_by(baseline) else ()
            return next((other for other in losses if _signature(other) == _signature(loss)), None)

        document = shrink(original.document, lambda smaller: same_loss(smaller) is not None)
        shown = same_loss(document) or loss
        rule, message = _RULES[_kind(loss)]
        witnesses = [Witness(original.file, document, shown.keys, None)]
        anchors = (loss.path, loss.path.rpartition(".")[0])
        finding = BreakingChange(
            rule, loss.path, "both", f"{message}, as in {original.origin}", witnesses
        )
        finding.anchors, finding.evidence = anchors, shown.evidence
        return finding


def _kind(loss: Loss) -> str:
    return BY_STEP if loss.harm == BY_STEP else loss.evidence.effect


def _signature(loss: Loss) -> tuple[str, str, str]:
    """What must stay the same while a document shrinks: for a crash, the exception's class too."""
    raised = loss.evidence.detail.partition(":")[0] if loss.evidence.effect == "crash" else ""
    return loss.path, loss.harm, raised
