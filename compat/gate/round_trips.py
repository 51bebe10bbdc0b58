"""The rules of the codec: what a real reader and its writers lose of whole files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compat.check.differences import Difference, differences
from compat.errors import CompatError, describe
from compat.gate import corpus
from compat.gate.corpus import CorpusDocument
from compat.gate.findings import BreakingChange, Evidence
from compat.gate.process import Outcome, Process
from compat.gate.witnesses import Witness, shrink
from compat.paths import Keys, value_at
from compat.schemas.objects import TypedValue
from compat.schemas.snapshot import Snapshot
from compat.steps.fork import ForkSteps
from compat.values import exact_text, identical

# What a round trip can do to a field, the mildest first. "filled" gives an absent key a value
# other than its default. Snapshots store these words.
_HARMS = ("filled", "changed", "dropped", "crash")
_HARM_OF = {"added": "filled", "removed": "dropped", "changed": "changed", "retyped": "changed"}
# A snapshot stores the crash on a class's generated sample under this and the name of the class.
_GENERATED = "generated "
# The rule and message for each harm. "step" is a step that raises, which no snapshot records.
_RULES = {
    "filled": ("codec-changes-value", "is now changed by a round trip"),
    "changed": ("codec-changes-value", "is now changed by a round trip"),
    "dropped": ("codec-drops-value", "is now lost in a round trip"),
    "crash": ("codec-crashes", "can no longer be read and written back"),
    "step": ("step-fails", "is not carried safely by the steps"),
}


def evidence_of(difference: Difference, reader: str, writer: str) -> Evidence:
    """What that reader and writer did to a value."""
    route = f"in a round trip through {reader.rpartition('.')[2]} and {writer.rpartition('.')[2]}"
    if difference.kind == "removed":
        return Evidence("dropped", f"{difference.path} is lost {route}")
    before = "absent" if difference.kind == "added" else describe(difference.before)
    change = f"from {before} to {describe(difference.after)}"
    return Evidence("changed", f"{difference.path} goes {change} {route}")


def is_int_read_as_float(difference: Difference) -> bool:
    before, after = difference.before, difference.after
    return type(before) is int and identical(before, after, as_floats=True)


def refused_classes(snapshot: Snapshot) -> set[str]:
    """The classes on whose generated sample the snapshot's own reader was seen to raise."""
    recorded = (path for file in snapshot.files.values() for path in file.losses)
    return {path.removeprefix(_GENERATED) for path in recorded if path.startswith(_GENERATED)}


def can_read(snapshot: Snapshot, file: str, document: Any) -> bool:
    """Whether the snapshot has a reader for the file, and its types admit the document."""
    entry = snapshot.files.get(file)
    if entry is None or entry.reader is None:
        return False
    misfits = TypedValue.of_file(snapshot, file, document).misfits()
    return all(entry.reader != "dacite" and misfit.converts_to_text for misfit in misfits)


class Loss(NamedTuple):
    """Harm that a round trip does to a value, although a snapshot declares its field."""

    path: str
    harm: str
    evidence: Evidence
    keys: Keys = ()
    # The fields whose change would explain it.
    fields: Sequence[str] = ()
    # The class of the generated sample that crashed. A known crash on it excuses no other.
    sample_of: str | None = None

    @property
    def recorded_as(self) -> str:
        return _GENERATED + self.sample_of if self.sample_of else self.path

    @property
    def signature(self) -> tuple[str, str, str]:
        """What stays the same while its document shrinks: for a crash, the exception's class."""
        raised = self.evidence.detail.partition(":")[0] if self.evidence.effect == "crash" else ""
        return self.path, self.harm, raised

    def is_among(self, known: dict[str, str]) -> bool:
        """Whether the same or worse is known to happen at this path."""
        worst = known.get(self.recorded_as)
        return self.harm in _HARMS and worst in _HARMS[_HARMS.index(self.harm) :]


class RoundTrip:
    """One document through the steps and one codec, to be judged against any snapshots."""

    def __init__(
        self, original: CorpusDocument, process: Process, steps: ForkSteps | None = None
    ) -> None:
        self.original, self.file, self._reader = original, original.file, process.snapshot
        # The document as the reader gets it.
        self.document = original.document
        self._step_error: CompatError | None = None
        try:
            if steps and steps.base and not original.is_generated:
                self.document = steps.upgraded(self.document, self.file)
            if steps:
                self.document = steps.apply(self.document, self.file)
        except CompatError as error:
            self._step_error = error
        outcome = Outcome() if self._step_error else process.run(self.file, self.document)
        self.crash = outcome.crash
        writers: dict[str, str] = {}
        for writer, written in outcome.written.items():
            writers.setdefault(exact_text(written), writer)
        self._differences = [
            (writer, difference)
            for writer in writers.values()
            for difference in differences(self.document, outcome.written[writer])
        ]

    def is_admitted_by(self, baseline: Snapshot) -> bool:
        """Once a change is merged, the baseline itself needs the steps to read older files."""
        stored = self.original.document
        return can_read(baseline, self.file, stored) or (
            self.document is not stored and can_read(baseline, self.file, self.document)
        )

    def losses(self, baseline: Snapshot) -> Iterator[Loss]:
        """The harm to what the baseline declares. `StepCheck` judges what the steps wrote."""
        file, stored = self.file, self.original.document
        if error := self._step_error:
            path = TypedValue.of_file(baseline, file, stored).at(error.keys).path or file
            evidence = Evidence("crash", f"the steps fail: {error}")
            yield Loss(path, "step", evidence, error.keys, [path])
        old, new = (
            TypedValue.of_file(side, file, self.document) for side in (baseline, self._reader)
        )
        if crash := self.crash:
            path = crash.place or file
            fields = [path, *(misfit.path for misfit in new.misfits())]
            yield Loss(path, "crash", crash.evidence, (), fields, self.original.sample_of)
        for writer, difference in self._differences:
            keys = difference.keys
            promised, declared = old.at(keys), new.at(keys)
            if promised.type is None:
                is_loss = baseline.files[file].keeps_unknown_keys and difference.kind != "added"
            else:
                is_loss = not _is_harmless(difference, promised, declared)
            if is_loss and identical(value_at(stored, keys), promised.value):
                path = (promised.path or file) if promised.type else "unknown keys"
                evidence = evidence_of(difference, self._reader.files[file].reader or "", writer)
                # If the candidate has no place for it, any field on the way may be the cause.
                fields = promised.field_paths[-1:] if declared.type else promised.field_paths
                yield Loss(path, _HARM_OF[difference.kind], evidence, keys, fields)


def _is_harmless(difference: Difference, promised: TypedValue, declared: TypedValue) -> bool:
    """``promised`` is the value as the baseline sees it, and ``declared`` as the reader does."""
    if difference.kind == "added":
        if promised.field is None:
            return False
        default, after = promised.field.when_absent, difference.after
        # A default that is an object grows with its class, which the schema rules judge.
        return (
            after is None or isinstance(default, dict) or identical(after, default, as_floats=True)
        )
    if difference.kind == "removed" and difference.before is None and promised.field:
        return True
    if is_int_read_as_float(difference):
        members = declared.type.members if declared.type else ()
        return any(member.kind == "float" for member in members)
    # Nothing was promised for a value that is not of the declared type.
    return promised.member is None


@dataclass
class CodecCheck:
    """Finds the values that the candidate loses in a round trip and that a baseline kept."""

    process: Process
    # The schema findings against each baseline. A loss that one of them explains is not repeated.
    changes: dict[Snapshot, list[BreakingChange]]
    steps: ForkSteps | None = None
    findings: dict[tuple[str, str], BreakingChange] = field(default_factory=dict)
    # How many documents were tried, and how many of the user's are no evidence for any baseline.
    tried: int = 0
    skipped: int = 0
    # The error on each class's generated sample, and the classes that some document got through.
    _errors: dict[str, str] = field(default_factory=dict)
    _passed: set[str] = field(default_factory=set)

    def run(self, corpora: Sequence[str]) -> None:
        """Try the user's files or else the shipped ones, and then made-up ones."""
        self._try(corpus.stored(corpora) if corpora else corpus.shipped(), list(self.changes))
        if corpora and not self.tried:
            reason = "the corpus has no file that both the baseline and the candidate read"
            raise CompatError(reason)
        for baseline, found in self.changes.items():
            self._try(corpus.generated(baseline), [baseline])
            # Values that the codec moves can collide with others.
            if any(finding.evidence.effect == "moved" for finding in found):
                self._try(corpus.generated(baseline, nested=True), [baseline])

    def refused(self, baseline: Snapshot) -> dict[str, str]:
        """The classes whose sample both readers raise on and that no real file shows."""
        names = refused_classes(baseline) - self._passed
        return {name: error for name, error in self._errors.items() if name in names}

    def new_fields_dropped(self) -> list[str]:
        """New fields that the codec drops. No stored file has them, so they only get a warning."""
        candidate, dropped = self.process.snapshot, set()
        new = candidate.field_paths().difference(*(old.field_paths() for old in self.changes))
        for original in corpus.generated(candidate):
            fields = candidate.classes[original.sample_of or ""].values()
            # dacite never picks a subclass, so it drops the parameters of every perturbation.
            if candidate.files[original.file].reader in (None, "dacite"):
                continue
            if any(own.path in new for own in fields):
                losses = RoundTrip(original, self.process).losses(candidate)
                dropped |= {loss.path for loss in losses if loss.harm == "dropped"}
        return sorted((dropped & new) - {path for _, path in self.findings})

    def _try(self, documents: Iterable[CorpusDocument], baselines: list[Snapshot]) -> None:
        for original in documents:
            entry = self.process.snapshot.files.get(original.file)
            earlier = [
                old for old in baselines if original.release not in corpus.later_releases(old)
            ]
            if not (entry and entry.reader and earlier):
                continue
            round_trip = RoundTrip(original, self.process, self.steps)
            judges = [old for old in earlier if self._is_evidence(round_trip, old)]
            if judges:
                self.tried += 1
                self._note_classes(round_trip, judges)
            elif not (original.release or original.is_generated):
                self.skipped += 1
            for baseline in judges:
                for loss in round_trip.losses(baseline):
                    if self._is_new(loss, round_trip, baseline):
                        self._report(original, loss, baseline)

    def _is_evidence(self, round_trip: RoundTrip, baseline: Snapshot) -> bool:
        original, candidate = round_trip.original, self.process.snapshot
        return round_trip.is_admitted_by(baseline) and not (
            round_trip.crash and corpus.has_newer_keys(original, baseline, candidate)
        )

    def _note_classes(self, round_trip: RoundTrip, baselines: list[Snapshot]) -> None:
        original, crash = round_trip.original, round_trip.crash
        if original.sample_of and crash:
            self._errors[original.sample_of] = crash.evidence.detail
        elif original.sample_of:
            self._passed.add(original.sample_of)
        elif not (crash or original.is_generated):
            for baseline in filter(refused_classes, baselines):
                typed = TypedValue.of_file(baseline, original.file, original.document)
                self._passed |= {found.class_name for found in typed.objects()}

    def _is_new(self, loss: Loss, round_trip: RoundTrip, baseline: Snapshot) -> bool:
        """Whether the baseline lacks the loss, and no schema finding explains it."""
        original, fields = round_trip.original, set(loss.fields)
        causes = [change for change in self.changes[baseline] if change.direction != "forward"]
        if loss.evidence.effect == "crash":
            # A resolved finding explains why its old key is gone, but excuses no crash.
            causes = [change for change in causes if not change.is_resolved]
        if loss.harm == "crash":
            # A constructor may refuse the many made-up values of a nested document.
            if original.is_generated and not original.sample_of:
                return False
            typed = TypedValue.of_file(self.process.snapshot, original.file, round_trip.document)
            retyped = {change.path for change in causes if change.rule.startswith("type-")}
            filled = (found.child(key) for found in typed.objects() for key in found.value)
            fields |= retyped & {inner.field.path for inner in filled if inner.field}
        is_explained = any(fields & cause.explains for cause in causes)
        return not is_explained and not loss.is_among(baseline.files[original.file].losses)

    def _report(self, original: CorpusDocument, loss: Loss, baseline: Snapshot) -> None:
        rule, message = _RULES[loss.harm]
        if (rule, loss.path) not in self.findings:
            document, least = self._shrunk(original, loss, baseline)
            witnesses = [Witness(original.file, document, least.keys)]
            message = f"{message}, as in {original.origin}"
            self.findings[rule, loss.path] = BreakingChange(
                rule, loss.path, "both", message, witnesses, evidence=least.evidence
            )
        if baseline.label not in (labels := self.findings[rule, loss.path].baselines):
            labels.append(baseline.label)

    def _shrunk(self, original: CorpusDocument, loss: Loss, baseline: Snapshot) -> tuple[Any, Loss]:
        """The smallest part of the document that has the same loss, and the loss there."""

        def same_loss(document: Any) -> Loss | None:
            if not (self.steps or can_read(baseline, original.file, document)):
                return None
            round_trip = RoundTrip(original._replace(document=document), self.process, self.steps)
            losses = round_trip.losses(baseline) if round_trip.is_admitted_by(baseline) else ()
            return next((other for other in losses if other.signature == loss.signature), None)

        document = shrink(original.document, lambda smaller: same_loss(smaller) is not None)
        return document, same_loss(document) or loss
