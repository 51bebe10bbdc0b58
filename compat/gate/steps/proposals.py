"""The steps that would cover the findings. What is not certain is left to the maintainer."""

from compat.gate.changes import BreakingChange
from compat.gate.rules.class_paths import MissingClass
from compat.gate.steps.proposer import CHOOSE, FILL_IN, Proposer
from compat.gate.steps.steps_file import BLANK, Proposal
from compat.gate.witnesses.sites import sites_of
from compat.schemas.snapshot import Snapshot


def propose(
    findings: list[BreakingChange],
    baselines: list[Snapshot],
    candidate: Snapshot,
    missing: list[MissingClass],
) -> list[Proposal]:
    proposals: list[Proposal] = []
    moved_into: set[str] = set()
    # First the lost fields: a new required field needs no value if one of them moves into it.
    for finding in sorted(findings, key=lambda each: each.rule == "required-field-added"):
        if finding.direction == "forward" or finding.path in moved_into:
            continue
        about = f"{finding.rule}: {finding.path} {finding.message}."
        baseline = next(each for each in baselines if each.label == finding.baselines[0])
        own = [
            Proposer(
                about, baseline, candidate, site, subject.key, subject.read_as, moved_into
            ).proposal(finding)
            for subject, site in sites_of(finding, baseline)
        ]
        # A step acts wherever its class is, so it is certain only if it is at each place.
        if doubtful := next((each for each in own if not each.is_certain), None):
            options = {repr(step): step for each in own for step in each.options}.values()
            own = [doubtful._replace(options=sorted(options, key=lambda step: "remove" in step))]
        proposals += own or [
            Proposal(about, [], "No step can cover this. Change the code, or accept the finding.")
        ]
    for each in missing:
        steps = [{"rename_class": each.path, "to": new} for new in each.candidates or [BLANK]]
        question = CHOOSE if each.candidates else FILL_IN
        about = f"The class {each.path} {'has moved' if each.is_moved else 'is gone'}."
        proposals.append(Proposal(about, steps, None if each.is_moved else question))
    distinct = {repr(each.options or each): each for each in reversed(proposals)}
    # A value is added before it is wrapped, and an object's keys change before it is renamed.
    ordered = [each for each in proposals if distinct[repr(each.options or each)] is each]
    return sorted(ordered, key=lambda each: each.order)
