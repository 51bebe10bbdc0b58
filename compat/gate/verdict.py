"""The gate itself: one candidate against its baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from compat.gate.baselines import Baseline, with_roots_of
from compat.gate.candidate.process import Process
from compat.gate.candidate.recording import declared
from compat.gate.changes import RULES, BreakingChange, merge
from compat.gate.rules.codec import CodecCheck
from compat.gate.rules.schema import compare
from compat.gate.settings import Acceptance
from compat.gate.witnesses import corpus
from compat.gate.witnesses.evidence import prove
from compat.model.errors import CompatError
from compat.schemas.snapshot import Snapshot

Mode = Literal["backward", "forward", "full"]


@dataclass(frozen=True)
class Verdict:
    mode: Mode
    candidate: Snapshot
    baselines: list[Snapshot]
    findings: list[BreakingChange]
    stale: list[Acceptance]
    # Documents that went through the candidate's codec, and those of --corpus that did not.
    tried: int
    skipped: int
    new_fields_dropped: list[str]

    @property
    def breaking(self) -> list[BreakingChange]:
        return [finding for finding in self.findings if finding.accepted is None]

    @property
    def notes(self) -> list[str]:
        notes = [
            f"the acceptance of {each.rule} at {each.path} matches no finding and can be deleted"
            for each in self.stale
        ]
        notes += [f"the codec drops the new field {path}" for path in self.new_fields_dropped]
        if self.skipped:
            notes.append(f"skipped {self.skipped} of the corpus documents: no baseline reads them")
        if any(finding.rule.startswith("codec-") for finding in self.breaking):
            notes += sorted(
                {
                    f"the candidate ran with {name} {version}; the baseline was recorded with {old}"
                    for name, version in self.candidate.libraries.items()
                    for baseline in self.baselines
                    if (old := baseline.libraries.get(name, version)) != version
                }
            )
        return notes


def judge(
    process: Process,
    baselines: Sequence[Baseline],
    mode: Mode = "backward",
    corpora: Sequence[str] = (),
    acceptances: Sequence[Acceptance] = (),
) -> Verdict:
    candidate = declared(process)
    findings: list[BreakingChange] = []
    changes: dict[Snapshot, list[BreakingChange]] = {}
    for baseline in baselines:
        snapshot = with_roots_of(candidate, baseline.snapshot)
        changes[snapshot] = compare(snapshot, candidate)
        for finding in changes[snapshot]:
            if mode == "full" or finding.direction in (mode, "both"):
                finding.baselines = [snapshot.label]
                prove(finding, baseline.process if finding.direction == "forward" else process)
                findings.append(finding)

    check = CodecCheck(process, candidate, changes)
    tried, skipped = check.run(corpus.stored(corpora) if corpora else corpus.shipped(), changes)
    if corpora and not tried:
        raise CompatError("the corpus has no file that both the baseline and the candidate read")
    for snapshot in changes:
        tried += check.run(corpus.generated(snapshot), [snapshot])[0]

    findings = merge(findings) + list(check.findings.values())
    findings.sort(key=lambda finding: (RULES.index(finding.rule), finding.path))
    reasons = {(each.rule, each.path): each.reason for each in acceptances}
    for finding in findings:
        finding.accepted = reasons.get((finding.rule, finding.path))
        finding.location = next(filter(None, map(process.locations.get, finding.anchors)), None)
    found = {(finding.rule, finding.path) for finding in findings}
    stale = [each for each in acceptances if (each.rule, each.path) not in found]
    skipped, dropped = skipped if corpora else 0, check.new_fields_dropped()
    return Verdict(mode, candidate, list(changes), findings, stale, tried, skipped, dropped)
