"""The codec's rules: values that the candidate loses in a round trip and the baseline kept."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from compat.gate.candidate.process import Process
from compat.gate.changes import BreakingChange, Witness
from compat.gate.witnesses.corpus import CorpusDocument, generated
from compat.gate.witnesses.losses import Loss, RoundTrip, can_read
from compat.gate.witnesses.shrinking import shrink
from compat.schemas.fitting import filled_fields, misfits
from compat.schemas.snapshot import Snapshot

_RULES = {
    "crash": ("codec-crashes", "can no longer be read and written back"),
    "dropped": ("codec-drops-value", "is now lost in a round trip"),
    "changed": ("codec-changes-value", "is now changed by a round trip"),
}


@dataclass
class CodecCheck:
    process: Process
    candidate: Snapshot
    # The schema findings against each baseline. A loss that one of them explains is not repeated.
    changes: dict[Snapshot, list[BreakingChange]]
    findings: dict[tuple[str, str], BreakingChange] = field(default_factory=dict)

    def run(
        self, documents: Iterable[CorpusDocument], baselines: Iterable[Snapshot]
    ) -> tuple[int, int]:
        """Returns how many documents were tried, and how many no baseline can read."""
        tried = skipped = 0
        for original in documents:
            entry = self.candidate.files.get(original.file)
            if not entry or not entry.reader:
                continue
            readers = [each for each in baselines if can_read(each, *original[:2])]
            if not readers:
                skipped += 1
                continue
            tried += 1
            round_trip = self._round_trip(original)
            for baseline in readers:
                for loss in self._new_losses(round_trip, baseline):
                    self._report(original, loss, baseline)
        return tried, skipped

    def new_fields_dropped(self) -> list[str]:
        """New fields that the codec drops. No stored file has them, so they only get a warning."""
        new = self.candidate.field_paths().difference(
            *(each.field_paths() for each in self.changes)
        )
        dropped = {
            loss.path
            for original in generated(self.candidate)
            # dacite never picks a subclass, so it drops the parameters of every perturbation.
            if self.candidate.files[original.file].reader != "dacite"
            if can_read(self.candidate, *original[:2])
            if any(
                each.path in new for each in self.candidate.classes[original.fills or ""].values()
            )
            for loss in self._round_trip(original).losses(self.candidate)
            if loss.harm == "dropped" and loss.path in new
        }
        return sorted(dropped - {path for _, path in self.findings})

    def _round_trip(self, original: CorpusDocument) -> RoundTrip:
        return RoundTrip(original, self.process.run(*original[:2]), self.candidate)

    def _new_losses(self, round_trip: RoundTrip, baseline: Snapshot) -> Iterator[Loss]:
        file, document = round_trip.original[:2]
        changes = [each for each in self.changes[baseline] if each.direction != "forward"]
        explained = {path for each in changes for path in each.explains}
        retyped = {each.path for each in changes if each.rule.startswith("type-")}
        for loss in round_trip.losses(baseline):
            fields = set(loss.fields)
            if loss.harm == "crash":
                root = self.candidate.files[file].type
                fields = {loss.path} | {m.path for m in misfits(self.candidate, root, document)}
                fields |= retyped.intersection(filled_fields(self.candidate, root, document))
            if not loss.is_among(baseline.files[file].losses) and not fields & explained:
                yield loss

    def _report(self, original: CorpusDocument, loss: Loss, baseline: Snapshot) -> None:
        key = loss.evidence.effect, loss.path
        if key not in self.findings:
            self.findings[key] = self._finding(original, loss, baseline)
        if baseline.label not in self.findings[key].baselines:
            self.findings[key].baselines.append(baseline.label)

    def _finding(self, original: CorpusDocument, loss: Loss, baseline: Snapshot) -> BreakingChange:
        def same_loss(document: Any) -> Loss | None:
            if not can_read(baseline, original.file, document):
                return None
            losses = self._round_trip(original._replace(document=document)).losses(baseline)
            return next((each for each in losses if _signature(each) == _signature(loss)), None)

        document = shrink(original.document, lambda smaller: same_loss(smaller) is not None)
        shown = same_loss(document) or loss
        rule, message = _RULES[loss.evidence.effect]
        witnesses = [Witness(original.file, document, shown.keys, None)]
        anchors = (loss.path, loss.path.rpartition(".")[0])
        finding = BreakingChange(
            rule, loss.path, "both", f"{message}, as in {original.origin}", witnesses
        )
        finding.anchors, finding.evidence = anchors, shown.evidence
        return finding


def _signature(loss: Loss) -> tuple[str, str, str]:
    """What must stay the same while a document shrinks: for a crash, the exception's class too."""
    raised = loss.evidence.detail.partition(":")[0] if loss.harm == "crash" else ""
    return loss.path, loss.harm, raised
