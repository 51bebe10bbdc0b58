"""The rules that need no change of any dataclass: what the candidate's codec newly loses."""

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
# Its reader drops the parameters of every perturbation, in every release.
_READ_BY_DACITE = "input_instances.json"


@dataclass
class CodecCheck:
    process: Process
    candidate: Snapshot
    # For each baseline, the changes of schema, whose losses need no second finding.
    changes: dict[Snapshot, list[BreakingChange]]
    findings: dict[tuple[str, str], BreakingChange] = field(default_factory=dict)

    def run(
        self, specimens: Iterable[CorpusDocument], baselines: Iterable[Snapshot]
    ) -> tuple[int, int]:
        """Returns how many documents were tried, and how many no baseline can read."""
        tried = skipped = 0
        for specimen in specimens:
            entry = self.candidate.files.get(specimen.file)
            if not entry or not entry.reader:
                continue
            readers = [each for each in baselines if can_read(each, *specimen[:2])]
            if not readers:
                skipped += 1
                continue
            tried += 1
            trip = self._round_trip(specimen)
            for baseline in readers:
                for loss in self._new_losses(trip, baseline):
                    self._report(specimen, loss, baseline)
        return tried, skipped

    def new_fields_dropped(self) -> list[str]:
        """No stored file has these yet, so they break nothing, but tomorrow's files lose them."""
        new = self.candidate.field_paths().difference(
            *(each.field_paths() for each in self.changes)
        )
        dropped = {
            loss.path
            for specimen in generated(self.candidate)
            if specimen.file != _READ_BY_DACITE and can_read(self.candidate, *specimen[:2])
            if any(
                each.path in new for each in self.candidate.classes[specimen.fills or ""].values()
            )
            for loss in self._round_trip(specimen).losses(self.candidate)
            if loss.harm == "dropped" and loss.path in new
        }
        return sorted(dropped - {path for _, path in self.findings})

    def _round_trip(self, specimen: CorpusDocument) -> RoundTrip:
        return RoundTrip(specimen, self.process.run(*specimen[:2]), self.candidate)

    def _new_losses(self, trip: RoundTrip, baseline: Snapshot) -> Iterator[Loss]:
        file, document = trip.specimen[:2]
        changes = [each for each in self.changes[baseline] if each.direction != "forward"]
        explained = {path for each in changes for path in each.explains}
        retyped = {each.path for each in changes if each.rule.startswith("type-")}
        for loss in trip.losses(baseline):
            fields = set(loss.fields)
            if loss.harm == "crash":
                root = self.candidate.files[file].type
                fields = {
                    loss.path,
                    *(each.path for each in misfits(self.candidate, root, document)),
                }
                fields |= retyped.intersection(filled_fields(self.candidate, root, document))
            if not loss.is_among(baseline.files[file].losses) and not fields & explained:
                yield loss

    def _report(self, specimen: CorpusDocument, loss: Loss, baseline: Snapshot) -> None:
        key = loss.evidence.effect, loss.path
        if key not in self.findings:
            self.findings[key] = self._finding(specimen, loss, baseline)
        if baseline.label not in self.findings[key].baselines:
            self.findings[key].baselines.append(baseline.label)

    def _finding(self, specimen: CorpusDocument, loss: Loss, baseline: Snapshot) -> BreakingChange:
        def same_loss(document: Any) -> Loss | None:
            if not can_read(baseline, specimen.file, document):
                return None
            losses = self._round_trip(specimen._replace(document=document)).losses(baseline)
            return next((each for each in losses if _signature(each) == _signature(loss)), None)

        document = shrink(specimen.document, lambda smaller: same_loss(smaller) is not None)
        shown = same_loss(document) or loss
        rule, message = _RULES[loss.evidence.effect]
        witnesses = [Witness(specimen.file, document, shown.keys, None)]
        anchors = (loss.path, loss.path.rpartition(".")[0])
        finding = BreakingChange(
            rule, loss.path, "both", f"{message}, as in {specimen.origin}", witnesses
        )
        finding.anchors, finding.evidence = anchors, shown.evidence
        return finding


def _signature(loss: Loss) -> tuple[str, str, str]:
    """What must stay the same while a document shrinks: for a crash, the exception's class too."""
    raised = loss.evidence.detail.partition(":")[0] if loss.harm == "crash" else ""
    return loss.path, loss.harm, raised
