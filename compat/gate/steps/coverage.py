"""Which findings are resolved: covered by the fork's steps, or moved by its own codec."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from compat.errors import describe
from compat.gate.changes import BreakingChange, Effect, Evidence, Subject
from compat.gate.process import Process
from compat.gate.steps.absence import check_absent, trace_supplied
from compat.gate.steps.tracing import Arrival, DoesNotArrive, Tracer
from compat.gate.steps.values import trace_field, trace_name
from compat.gate.witnesses.sites import Site, sites_of, views_at
from compat.paths import ABSENT, json_path
from compat.schemas.snapshot import Snapshot
from compat.steps.fork_steps import ForkSteps

_LOST_FIELD = ("field-removed", "field-renamed")
_NEW_TYPE = ("type-changed", "type-narrowed")
_ABSENT_KEY = ("required-field-added", "field-made-required", "default-changed")


@dataclass
class Coverage:
    process: Process
    baseline: Snapshot
    candidate: Snapshot
    steps: ForkSteps | None
    # Whether a step gives a reason for losing values of a finding's field.
    declares_loss: Callable[[BreakingChange], bool]
    # The candidate's fields that its codec fills from an old key, with the evidence.
    _filled_by_codec: dict[str, Evidence] = field(default_factory=dict)

    def resolve(self, findings: list[BreakingChange]) -> None:
        """Replace the evidence of each finding that the steps or the codec do something about."""
        backward = [each for each in findings if each.direction == "backward"]
        changed = {path for each in backward for path in each.explains}
        # Lost fields go first, because one of them may fill a new required field.
        for finding in sorted(backward, key=lambda each: each.rule in _ABSENT_KEY):
            if self.steps or finding.rule in _LOST_FIELD + _NEW_TYPE:
                self._resolve(finding, changed - finding.explains)
            if (finding.rule, finding.evidence.effect) == ("required-field-added", "unchanged"):
                finding.evidence = self._filled_by_codec.get(finding.path, finding.evidence)

    def _resolve(self, finding: BreakingChange, others: set[str]) -> None:
        arrivals: list[Arrival] = []
        failure, steps_acted = None, False
        for subject, site in sites_of(finding, self.baseline):
            if site.place.file not in self.candidate.files:
                continue
            tracer = self._tracer(site, subject.key, others)
            try:
                for arrival in self._trace(finding, tracer, site, subject):
                    arrivals.append(arrival)
            except DoesNotArrive as error:
                if error.evidence.effect == "dropped" and self.declares_loss(finding):
                    arrivals.append(Arrival(error.witness, {}, set(), by_step=True))
                    continue
                failure, steps_acted = error, error.by_step or tracer.steps_acted
                if tracer.process or steps_acted:
                    break
        else:
            # Where there was no reader to ask, trust a codec that moves the value elsewhere.
            if any(_has_moved(each) and not each.by_step for each in arrivals):
                failure = None
        carried = [each for each in arrivals if each.by_step] or list(filter(_has_moved, arrivals))
        carried.sort(key=lambda each: not each.leaves)
        # If nothing tries to carry the value, the finding's own witness is the simplest.
        if failure and (carried or steps_acted):
            finding.evidence = failure.evidence
            finding.witnesses.insert(0, failure.witness)
        elif carried:
            effect: Effect = "covered" if carried[0].by_step else "moved"
            finding.evidence = Evidence(effect, _describe(carried[0]))
            finding.witnesses.insert(0, carried[0].witness)
            keys = next(iter(carried[0].leaves), ())
            finding.new_name = next((each for each in finding.candidates if each in keys), "")
            if effect == "moved":
                paths = (path for each in arrivals for path in each.fields)
                self._filled_by_codec |= dict.fromkeys(paths, finding.evidence)

    def _tracer(self, site: Site, key: str, others: set[str]) -> Tracer:
        file, subclass = site.place.file, site.subclass
        baseline, candidate = views_at(site, self.baseline, self.candidate)
        fields = baseline.classes[site.cls]
        # A perturbation's name stands for all of its parameters.
        own = [fields[key]] if key in fields and key != "name" else list(fields.values())
        is_lost_anyway = any(each.path in baseline.files[file].losses for each in own)
        has_reader = candidate.files[file].reader and not subclass and not is_lost_anyway
        process = self.process if has_reader else None
        return Tracer(file, baseline, candidate, self.steps, process, others)

    def _trace(
        self, finding: BreakingChange, tracer: Tracer, site: Site, subject: Subject
    ) -> Iterator[Arrival]:
        if finding.rule in _ABSENT_KEY:
            yield from trace_supplied(tracer, site, subject.key, finding.explains)
        elif finding.rule == "adapter-method-removed":
            yield trace_name(tracer, site, subject, self.candidate.adapter_methods)
        elif finding.rule == "perturbation-removed":
            yield trace_name(tracer, site, subject, self.candidate.perturbations)
            for key, each in self.baseline.classes[site.cls].items():
                if each.path in finding.explains:
                    yield from trace_field(tracer, site, Subject(site.cls, key))
        else:
            arrivals = []
            for arrival in trace_field(tracer, site, subject):
                arrivals.append(arrival)
                yield arrival
            if finding.rule in _LOST_FIELD:
                check_absent(tracer, site, subject.key, arrivals)


def _has_moved(arrival: Arrival) -> bool:
    return bool(arrival.leaves) and arrival.witness.keys not in arrival.leaves


def _describe(arrival: Arrival) -> str:
    witness = arrival.witness
    path = json_path(witness.keys)
    if not arrival.leaves:
        return f"a step gives up the value of {path}"

    read = (f"{json_path(keys)} = {describe(leaf)}" for keys, leaf in arrival.leaves.items())
    if witness.meant is ABSENT:
        return f"a file without {path} is read with {' and '.join(read)}"
    return f"{path} = {describe(witness.meant)} is read as {' and '.join(read)}"
