"""Tries a fork's steps on many objects, real and made up, and says which findings they cover."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, get_args

from compat.errors import CompatError
from compat.gate import corpus
from compat.gate.baselines import Baseline
from compat.gate.findings import BreakingChange, Evidence, LostValue, StepTrials, Subject, Witness
from compat.gate.process import Process
from compat.gate.step_history import check_new_files, first_steps, merged_steps, sites_with_steps
from compat.gate.trials import FaultKind, Origin, Recording, StepFault, Trial, TrialSite
from compat.gate.witnesses import (
    DEEPEST,
    Site,
    class_places,
    full_object,
    sample_field,
    sample_object,
    shrink,
    sites_of,
    varied_objects,
)
from compat.model.notes import Notes
from compat.paths import ABSENT, json_path, value_at
from compat.schemas.snapshot import Snapshot
from compat.steps import kinds
from compat.steps.engine import Json
from compat.steps.fork import ForkSteps
from compat.steps.fork_file import read_steps
from compat.steps.kinds import DeclaredStep
from compat.steps.losses import advice_on, changed_places, quoted
from compat.steps.step_paths import helms_values
from compat.steps.user_code import imported_afresh
from compat.values import exact_text

# A fault, and the trial that shows it.
Shown = tuple[StepFault, Trial]
# The keys to try with many values, each with those that a step lists for it.
Focus = dict[str, list[Any]]
_MOST_ARRIVALS_SHOWN = 3


class StepCheck:
    """Tries the steps against one baseline after another, and adds up what they were tried on.

    ``runs`` and ``corpora`` are paths or URLs of the fork's own runs. Warnings go to ``notes``.
    """

    def __init__(
        self,
        steps: ForkSteps,
        process: Process,
        candidate: Snapshot,
        runs: Sequence[str],
        corpora: Sequence[str],
        notes: Notes,
    ) -> None:
        # A function that cannot be imported is a bad setting, and no finding.
        steps.import_functions()
        self._all_steps = steps
        self.tried = {step.number: StepTrials(step) for step in steps.declared}
        # Class paths are too few to sample: `check_class_renames` tries every one.
        kept = (step for step in steps.declared if not isinstance(step, kinds.ClassNameStep))
        self._steps = replace(steps, declared=tuple(kept))
        self._process, self._candidate = process, candidate
        self._runs, self._corpora, self._notes = runs, corpora, notes

    def judge(self, against: Baseline, changes: list[BreakingChange]) -> list[BreakingChange]:
        """Give each of ``changes`` that the steps act on its evidence. Returns the new findings.

        The steps that the baseline has already are not judged again.
        """
        baseline = against.snapshot
        changes = [change for change in changes if change.direction != "forward"]
        merged = merged_steps(self._all_steps, against, self._process.source.project, changes)
        for number, tried in self.tried.items():
            tried.is_merged &= number <= merged
        recording = Recording(self._steps, merged)
        trials = [
            trial for trial in self._trials(baseline, recording, changes) if trial.is_evidence
        ]
        # The steps that have acted on each field.
        acted: dict[str, dict[int, DeclaredStep]] = defaultdict(dict)
        for trial in trials:
            self._count(trial)
            for path, step in trial.touched_fields():
                acted[path] |= {step.number: step} if step else {}
        touched = [change for change in changes if change.subjects and _names(change) & {*acted}]
        faults = [(fault, trial) for trial in trials for fault in trial.faults()]
        faults += _unstable_results(recording, trials)
        faults += (
            shown for change in touched for shown in self._absence(change, baseline, recording)
        )
        failed: dict[str, BreakingChange] = {}
        for fault, trial in self._undeclared(faults, dict(acted)):
            concerned = [change for change in changes if _names(change) & {*fault.fields}]
            for change in concerned or [_step_fails(fault)]:
                name = ascii(change.identity)
                # A codec that moves the value is judged without the steps.
                if name not in failed and (fault.step or change.evidence.effect != "moved"):
                    failed[name] = _with_fault(change, *_shrunk(fault, trial))
        for change in touched:
            if ascii(change.identity) not in failed and change.direction == "backward":
                self._cover(change, baseline, recording)
        found = [finding for finding in failed.values() if finding.rule == "step-fails"]
        found += check_new_files(self._steps, merged, self._candidate)
        for finding in found:
            finding.baselines = [baseline.label]
        return found

    def _trials(
        self, baseline: Snapshot, recording: Recording, changes: list[BreakingChange]
    ) -> Iterator[Trial]:
        new_steps = [step for step in self._steps.declared if step.number > recording.merged]
        sites = sites_with_steps(baseline, new_steps, self._candidate)
        real = self._real_objects(baseline, recording.merged, new_steps, sites)
        focus = _focus(baseline, new_steps, changes)
        for site, steps in sites:
            at = self._at(site, baseline)
            own = [node for node in real[site.cls] if site.selector.items() <= node.items()]
            first = list(_trials_of(at, recording, own, "real"))
            deep = full_object(baseline, site.cls, DEEPEST) | site.selector
            first += _trials_of(at, recording, [deep], "varied")
            yield from first
            # Only its effects show which keys a function is about.
            own_focus: Focus = {key: [] for trial in first for key in _keys_acted_on(trial)}
            own_focus |= focus
            yield from _trials_of(at, recording, _plain(baseline, site, own_focus), "plain")
            varied = _varied(baseline, site, steps, own_focus)
            yield from _trials_of(at, recording, varied, "varied")
        # A step that reaches a field by a path may miss some of its places.
        classes = {site.cls for site, _ in sites}
        for change in changes:
            for subject, site in self._sites_of(change, baseline):
                at, place = self._at(site, baseline), site.field(baseline, subject.key)
                field = baseline.classes[site.cls].get(subject.key)
                values = [*subject.values, ABSENT]
                values += [sample_field(baseline, field)] if field else []
                yield from (
                    Trial(at, recording, place.document(value), "plain") for value in values
                )
                if field and site.cls not in classes and subject.key in focus:
                    varied = varied_objects(baseline, site.cls, [subject.key], focus)
                    yield from _trials_of(at, recording, varied, "varied")

    def _at(self, site: Site, baseline: Snapshot) -> TrialSite:
        return TrialSite(site, baseline, self._candidate, self._process)

    def _sites_of(self, change: BreakingChange, baseline: Snapshot) -> list[tuple[Subject, Site]]:
        found = sites_of(change, baseline)
        return [
            (subject, site) for subject, site in found if site.place.file in self._candidate.files
        ]

    def _real_objects(
        self,
        baseline: Snapshot,
        merged: int,
        steps: list[DeclaredStep],
        sites: list[tuple[Site, list[DeclaredStep]]],
    ) -> dict[str, list[Json]]:
        """Objects of the sites' classes from stored runs, brought up to the baseline."""

        def note(error: CompatError) -> None:
            self._notes.add("the steps were not tried on files that cannot be read", str(error))

        classes = {site.cls for site, _ in sites}
        names = [
            file
            for file in baseline.files
            if any(cls in classes for cls, *_ in class_places(baseline, file))
        ]
        base = self._steps.base or corpus.release_like(baseline)
        earlier = replace(first_steps(self._steps, merged), base=base)
        archives = (
            corpus.archive_parts(root, names, note) for root in (*self._runs, *self._corpora)
        )
        shipped, own = (
            corpus.sample_objects(corpus.migrated_parts(parts, earlier), baseline, classes)
            for parts in (corpus.shipped_parts(baseline, names), chain.from_iterable(archives))
        )
        wanted = [step.cls.__name__ for step in steps]
        if self._runs and (lacking := [cls for cls in wanted if cls in classes and not own[cls]]):
            self._notes.add("the sample of your runs has no object of these classes", *lacking)
        return {cls: shipped[cls] + own[cls] for cls in classes}

    def _count(self, trial: Trial) -> None:
        for given in trial.inputs:
            # What surrounds a real object is made up.
            is_real = trial.is_real and len(given.keys) >= len(trial.at.site.place.keys)
            self.tried[given.step.number].add(
                given.node, is_real=is_real, is_changed=given.is_changed
            )

    def _absence(
        self, change: BreakingChange, baseline: Snapshot, recording: Recording
    ) -> Iterator[Shown]:
        """A stored file that lacks the key must keep its meaning too."""
        earlier = first_steps(self._steps, recording.merged)
        for subject, site in self._sites_of(change, baseline):
            at, place = self._at(site, baseline), site.field(baseline, subject.key)
            # The trials report a step that fails.
            with suppress(CompatError):
                # A merged step may have said what such a file means.
                if value_at(earlier.apply(place.document(ABSENT), at.file), place.keys) is ABSENT:
                    carry = partial(self._steps.apply, file_name=at.file)
                    if detail := at.changed_absence(subject.key, carry):
                        trial = Trial(at, recording, place.document(ABSENT), "plain")
                        fault = trial.fault("absent", place.keys, "changed", detail)
                        yield fault._replace(fields=(change.path,)), trial

    def _undeclared(
        self, faults: list[Shown], acted: dict[str, dict[int, DeclaredStep]]
    ) -> Iterator[Shown]:
        """The plainest case of each fault that fails the gate, the most telling first."""
        alike: dict[Any, list[Shown]] = defaultdict(list)
        for fault, trial in faults:
            # Where no step acts, a finding's own witness shows what is wrong.
            if fault.step or fault.kind == "repeated" or not acted.keys().isdisjoint(fault.fields):
                alike[fault.signature].append((fault, trial))
        plainest = [min(cases, key=_plainness) for cases in alike.values()]
        plainest.sort(
            key=lambda shown: (get_args(FaultKind).index(shown[0].kind), len(shown[0].keys))
        )
        for fault, trial in plainest:
            steps = [step for path in fault.fields for step in acted.get(path, {}).values()]
            if step := _declaring(fault, [fault.step] if fault.step else steps):
                self.tried[step.number].losses[fault.path] = None
            elif fault.kind == "refused" and trial.is_unusual:
                detail = _shrunk(fault, trial)[0].evidence.detail
                self._notes.add(f"a file with an unusual value cannot be migrated: {detail}")
            elif fault.kind == "left" and steps:
                yield fault._replace(step=steps[0]), trial
            else:
                yield fault, trial

    def _cover(self, change: BreakingChange, baseline: Snapshot, recording: Recording) -> None:
        """Mark it as covered, and show where the steps take the value of its first witness."""
        for subject, site in self._sites_of(change, baseline)[:1]:
            place, value = site.field(baseline, subject.key), next(iter(subject.values), ABSENT)
            trial = Trial(self._at(site, baseline), recording, place.document(value), "plain")
            fields = {*change.explains, f"{subject.read_as or site.cls}.{subject.key}"}
            arrivals = list(trial.arrivals(fields))[:_MOST_ARRIVALS_SHOWN]
            read = " and ".join(f"{json_path(keys)} = {quoted(leaf)}" for keys, leaf in arrivals)
            path = json_path(place.keys)
            if not arrivals:
                detail = f"the steps leave nothing at {path} that the candidate cannot read"
            elif value is ABSENT:
                detail = f"a file without {path} is read with {read}"
            else:
                detail = f"{path} = {quoted(value)} is read as {read}"
            change.evidence = Evidence("covered", detail)
            change.witnesses.insert(0, Witness(place.file, trial.stored, place.keys, value))
            change.arrivals = arrivals


def _names(change: BreakingChange) -> set[str]:
    """The fields that a finding is about, and the name of its adapter method or perturbation."""
    return {change.path, *change.explains}


def _focus(baseline: Snapshot, steps: list[DeclaredStep], changes: list[BreakingChange]) -> Focus:
    focus: Focus = defaultdict(list)
    for step in steps:
        for key in step.named_keys:
            focus[key] += []
        for key, value in step.where.items():
            focus[key].append(value)
        if isinstance(step, kinds.MapStep):
            key = next(key for key in reversed(step.keys) if isinstance(key, str))
            focus[key] += [old for old, _ in step.pairs]
        for key in step.where:
            focus[key] += helms_values(step.cls, (key,))
    for change in changes:
        for subject in change.subjects:
            if subject.key in focus:
                focus[subject.key] += subject.values
    if "method" in focus:
        focus["method"] += sorted(baseline.adapter_methods)
    return dict(focus)


def _keys_acted_on(trial: Trial) -> Iterator[str]:
    for given in trial.inputs:
        for keys in given.changed_keys:
            yield from (key for key in keys if isinstance(key, str))


def _own_keys(baseline: Snapshot, site: Site) -> list[str]:
    """What a perturbation or a subclass inherits is tried on its base class."""
    fields = baseline.classes[site.cls].items()
    is_special = site.selector or site.subclass
    return [key for key, field in fields if not is_special or field.owner == site.cls]


def _plain(baseline: Snapshot, site: Site, focus: Focus) -> Iterator[Json]:
    yield sample_object(baseline, site.cls)
    for key in filter(focus.__contains__, _own_keys(baseline, site)):
        value = sample_field(baseline, baseline.classes[site.cls][key])
        yield sample_object(baseline, site.cls, around=key) | {key: value}


def _varied(
    baseline: Snapshot, site: Site, steps: list[DeclaredStep], focus: Focus
) -> Iterator[Json]:
    """Only a function can depend on a key that no step names."""
    keys = _own_keys(baseline, site)
    named = [key for key in keys if key in focus]
    has_function = any(step.functions for step in steps)
    yield from varied_objects(baseline, site.cls, keys if has_function else named, focus)
    for step in steps:
        if step.where and step.where.keys() <= set(keys) and not site.selector:
            varied = varied_objects(baseline, site.cls, named, focus)
            yield from (node | step.where for node in varied)


def _trials_of(
    at: TrialSite, recording: Recording, objects: Iterable[Json], origin: Origin
) -> Iterator[Trial]:
    selected = (node | at.site.selector for node in objects)
    for node in {exact_text(node): node for node in selected}.values():
        yield Trial(at, recording, at.site.place.document(node), origin)


def _unstable_results(recording: Recording, trials: list[Trial]) -> Iterator[Shown]:
    """Give each function its objects again: imported anew, and in the opposite order."""
    called = [
        (given, trial)
        for trial in trials
        for given in trial.inputs
        if isinstance(given.step, kinds.FunctionStep) and given.result is not None
    ]
    if not called:
        return
    with imported_afresh():
        fresh = read_steps(recording.steps.path)
        steps = {step.number: step for step in fresh.declared}
        for given, trial in reversed(called):
            try:
                with fresh.importable():
                    again = steps[given.step.number].run(given.node)
            except CompatError as error:
                again = str(error)
            for keys, first, second in changed_places(given.result, again):
                place = (*given.keys, *keys)
                detail = f"{given.step.label} gives two results for one object: "
                detail += f"{json_path(place)} is {quoted(first)}, and then {quoted(second)}"
                fault = trial.fault("unstable", place, "changed", detail, given.step)
                advice = f"make the function of step {given.step.number} depend on its object alone"
                yield (
                    fault._replace(
                        fields=(*fault.fields, *trial.fields_changed_by(given)), advice=advice
                    ),
                    trial,
                )


def _declaring(fault: StepFault, steps: list[DeclaredStep]) -> DeclaredStep | None:
    """The step whose ``loses`` allows for the fault. A bare `remove` suits only a lost field."""
    for step in steps if fault.kind in ("loss", "left", "taken") else ():
        if step.loses and (fault.kind == "loss" or step.loses != kinds.BY_REMOVE):
            return step
    return None


def _plainness(shown: Shown) -> tuple[bool, bool, int]:
    """A usual value tells more than an awkward one, and a real one more than a made-up one."""
    _, trial = shown
    return trial.is_unusual, not trial.is_real, len(exact_text(trial.stored))


def _shrunk(fault: StepFault, trial: Trial) -> Shown:
    """The same fault in a file with as few keys and items as possible."""

    def in_document(document: Any) -> Shown | None:
        smaller = Trial(trial.at, trial.recording, document, trial.origin)
        for other in smaller.faults() if smaller.is_evidence else ():
            if (other.kind, other.path) == (fault.kind, fault.path):
                return other._replace(step=fault.step), smaller
        return None

    if fault.kind in ("unstable", "absent"):
        return fault, trial
    least = shrink(trial.stored, lambda document: in_document(document) is not None)
    return in_document(least) or (fault, trial)


def _step_fails(fault: StepFault) -> BreakingChange:
    message = "is not carried safely by the steps"
    finding = BreakingChange("step-fails", fault.path, "both", message, [])
    finding.anchors = (fault.path, fault.path.rpartition(".")[0])
    return finding


def _with_fault(finding: BreakingChange, fault: StepFault, trial: Trial) -> BreakingChange:
    finding.evidence, finding.lost, finding.advice = fault.evidence, fault.lost, fault.advice
    if fault.kind == "left" and fault.step:
        finding.lost = LostValue(
            fault.step.number, fault.keys, value_at(trial.migrated, fault.keys)
        )
        finding.advice = advice_on(fault.step.number, "")
    finding.witnesses.insert(0, Witness(trial.at.file, trial.stored, fault.keys, None))
    return finding
