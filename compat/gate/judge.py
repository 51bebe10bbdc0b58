"""The gate itself: one candidate against its baselines."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import combinations

from compat.errors import CompatError
from compat.gate.baselines import Baseline, with_roots_of
from compat.gate.changes import NOT_TRIED, RULES, BreakingChange, merge
from compat.gate.process import Process
from compat.gate.recording import declared
from compat.gate.round_trips import CodecCheck
from compat.gate.rules.class_paths import missing_classes
from compat.gate.rules.schema import compare
from compat.gate.settings import Acceptance
from compat.gate.steps.base_release import check_base
from compat.gate.steps.class_renames import check_class_renames
from compat.gate.steps.coverage import Coverage
from compat.gate.steps.proof import Proof
from compat.gate.untried import Untried, untried_classes
from compat.gate.verdict import GateReport, Mode
from compat.gate.witnesses import corpus
from compat.gate.witnesses.evidence import prove
from compat.gate.witnesses.sites import without_subclasses
from compat.model.notes import Notes
from compat.schemas.snapshot import Snapshot
from compat.steps.fork_steps import ForkSteps


def judge(
    process: Process,
    baselines: Sequence[Baseline],
    mode: Mode = "backward",
    corpora: Sequence[str] = (),
    acceptances: Sequence[Acceptance] = (),
    steps: ForkSteps | None = None,
    runs: Sequence[str] = (),
) -> GateReport:
    """Compare the declarations, prove the steps, and send the corpus through the codec.

    ``process`` holds the candidate. The other arguments are those of ``run_gate``, once read.
    """
    candidate, notes = declared(process), Notes()
    proof = Proof(steps, process, candidate, runs, corpora, notes) if steps else None
    findings: list[BreakingChange] = []
    changes: dict[Snapshot, list[BreakingChange]] = {}
    for baseline in baselines:
        snapshot = with_roots_of(candidate, baseline.snapshot)
        snapshot = without_subclasses(snapshot, process.unloadable)
        changes[snapshot] = compare(snapshot, candidate)
        own = [
            each for each in changes[snapshot] if mode == "full" or each.direction in (mode, "both")
        ]
        for finding in own:
            finding.baselines = [snapshot.label]
            prove(finding, baseline.process if finding.direction == "forward" else process)
        faults = proof.run(snapshot, own) if proof else []
        declares_loss = proof.declares_loss if proof else lambda finding: False
        Coverage(process, snapshot, candidate, steps, declares_loss).resolve(own)
        findings += own + (proof.report(faults, snapshot, changes[snapshot]) if proof else [])
    if steps:
        # An older baseline's runs are brought up to the newest one's shape.
        newest = min(changes, key=lambda each: len(corpus.later_releases(each)))
        findings += check_base(steps, newest, candidate, notes)

    check = CodecCheck(process, candidate, changes, steps)
    tried, skipped = check.run(corpus.stored(corpora) if corpora else corpus.shipped(), changes)
    if corpora and not tried:
        raise CompatError("the corpus has no file that both the baseline and the candidate read")
    for snapshot, found in changes.items():
        tried += check.run(corpus.generated(snapshot), [snapshot])[0]
        # Values that the codec moves can collide with others.
        if any(finding.evidence.effect == "moved" for finding in found):
            tried += check.run(corpus.crowded(snapshot), [snapshot], may_crash=True)[0]

    missing = missing_classes(list(changes), process)
    if proof and steps:
        missing, wrong = check_class_renames(list(changes), process, steps, missing, proof.tried)
        findings += wrong
    findings = merge([*findings, *check.findings.values()])
    findings.sort(key=lambda finding: (RULES.index(finding.rule), finding.path))
    _note_possible_swaps(findings, notes)
    reasons = {(each.rule, each.path): each.reason for each in acceptances}
    for finding in findings:
        finding.accepted = reasons.get((finding.rule, finding.path))
        finding.location = next(filter(None, map(process.locations.get, finding.anchors)), None)
    untried: dict[str, Untried] = {}
    for baseline, snapshot in zip(baselines, changes, strict=True):
        for each in untried_classes(baseline, candidate, process, check.refused(snapshot)):
            if each.changed or each.path not in untried:
                untried[each.path] = each._replace(accepted=reasons.get((NOT_TRIED, each.path)))
    paths = {(finding.rule, finding.path) for finding in findings}
    paths |= {(NOT_TRIED, name) for name in untried}
    return GateReport(
        mode=mode,
        candidate=candidate,
        baselines=list(changes),
        findings=findings,
        stale=[each for each in acceptances if (each.rule, each.path) not in paths],
        tried=tried,
        skipped=skipped if corpora else 0,
        new_fields_dropped=check.new_fields_dropped(),
        missing_classes=missing,
        untried=list(untried.values()),
        steps=list(proof.tried.values()) if proof else [],
        step_notes=notes.as_list(),
    )


def _note_possible_swaps(findings: list[BreakingChange], notes: Notes) -> None:
    """No value shows which of two new fields of one type an old one has become."""
    renamed = [each for each in findings if each.is_resolved and each.new_name in each.candidates]
    for one, other in combinations(renamed, 2):
        (owner, _, first), (other_owner, _, second) = (
            each.path.rpartition(".") for each in (one, other)
        )
        if owner == other_owner and other.new_name in one.candidates:
            taken = _likeness(first, one.new_name) + _likeness(second, other.new_name)
            swapped = _likeness(first, other.new_name) + _likeness(second, one.new_name)
            doubt = "they look swapped" if swapped > taken else "check that they are not swapped"
            notes.add(
                f"fields of {owner} have one type, so the gate cannot tell which became which, "
                f"and {doubt}",
                f"{first} is read as {one.new_name}",
                f"{second} is read as {other.new_name}",
            )


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old, new).ratio()
