"""The codec's rules: values that the candidate loses in a round trip and the baseline kept."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from compat.errors import CompatError
from compat.gate.changes import BreakingChange, Evidence, Witness
from compat.gate.process import Outcome, Process
from compat.gate.witnesses.corpus import CorpusDocument, generated, has_newer_keys, later_releases
from compat.gate.witnesses.evidence import of_crash
from compat.gate.witnesses.losses import BY_STEP, Loss, RoundTrip, can_read, refused_classes
from compat.gate.witnesses.shrinking import shrink
from compat.paths import ABSENT, Keys, value_at
from compat.schemas.snapshot import Snapshot
from compat.schemas.validation import filled_fields, follow, misfits, objects_in
from compat.steps.fork_steps import ForkSteps
from compat.values import identical

_RULES = {
    "crash": ("codec-crashes", "can no longer be read and written back"),
    "dropped": ("codec-drops-value", "is now lost in a round trip"),
    "changed": ("codec-changes-value", "is now changed by a round trip"),
    BY_STEP: ("step-fails", "is not carried safely by the steps"),
}


class _MigratedRoundTrip(RoundTrip):
    """``original`` is the document after the steps. What they wrote is left to their proof."""

    def __init__(
        self, stored: CorpusDocument, process: Process, candidate: Snapshot, steps: ForkSteps
    ) -> None:
        self._stored = migrated = stored.document
        self._error: CompatError | None = None
        try:
            if steps.base and not stored.is_generated:
                migrated = steps.upgraded(migrated, stored.file)
            migrated = steps.apply(migrated, stored.file)
        except CompatError as error:
            self._error = error
        outcome = Outcome() if self._error else process.run(stored.file, migrated)
        super().__init__(stored._replace(document=migrated), outcome, candidate)

    def is_admitted_by(self, baseline: Snapshot) -> bool:
        # Once the change is merged, the baseline itself needs the steps to read older files.
        is_read = can_read(baseline, self.original.file, self._stored)
        return is_read or super().is_admitted_by(baseline)

    def losses(self, baseline: Snapshot) -> Iterator[Loss]:
        if error := self._error:
            file = self.original.file
            fields = follow(baseline, baseline.files[file].type, self._stored, error.keys).fields
            paths = tuple(each.path for each in fields[-1:])
            shown = Evidence("crash", f"the steps fail: {error}")
            yield Loss((*paths, file)[0], BY_STEP, shown, error.keys, paths)
        for loss in super().losses(baseline):
            if loss.harm == "crash" or not self._is_by_step(loss.keys):
                yield loss

    def _is_by_step(self, keys: Keys) -> bool:
        before, after = (value_at(each, keys) for each in (self._stored, self.original.document))
        return before is not after if ABSENT in (before, after) else not identical(before, after)


@dataclass
class CodecCheck:
    process: Process
    candidate: Snapshot
    # The schema findings against each baseline. A loss that one of them explains is not repeated.
    changes: dict[Snapshot, list[BreakingChange]]
    steps: ForkSteps | None = None
    findings: dict[tuple[str, str], BreakingChange] = field(default_factory=dict)
    # The error of each class's generated object, and the classes that some document got through.
    _errors: dict[str, str] = field(default_factory=dict)
    _passed: set[str] = field(default_factory=set)

    def run(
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
            earlier = [each for each in baselines if original.release not in later_releases(each)]
            round_trip = self._round_trip(original) if earlier else None
            judges = [each for each in earlier if self._is_evidence(original, round_trip, each)]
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
        new = candidate.field_paths().difference(*(each.field_paths() for each in self.changes))
        dropped = {
            loss.path
            for each in generated(candidate)
            # dacite never picks a subclass, so it drops the parameters of every perturbation.
            if candidate.files[each.file].reader != "dacite" and can_read(candidate, *each[:2])
            if any(field.path in new for field in candidate.classes[each.fills or ""].values())
            for loss in RoundTrip(each, self.process.run(*each[:2]), candidate).losses(candidate)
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
            for each in filter(refused_classes, baselines):
                found = objects_in(each, each.files[original.file].type, original.document)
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
        changes = [each for each in self.changes[baseline] if each.direction != "forward"]
        # A resolved finding explains why its old key is gone, but excuses no crash and no step.
        unresolved = [each for each in changes if not each.is_resolved]
        retyped = {each.path for each in unresolved if each.rule.startswith("type-")}
        for loss in round_trip.losses(baseline):
            fields = set(loss.fields)
            if loss.harm == "crash":
                root = self.candidate.files[file].type
                fields = {loss.path} | {m.path for m in misfits(self.candidate, root, document)}
                fields |= retyped.intersection(filled_fields(self.candidate, root, document))
            causes = unresolved if loss.harm in ("crash", BY_STEP) else changes
            is_explained = any(fields & each.explains for each in causes)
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
            return next((each for each in losses if _signature(each) == _signature(loss)), None)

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
