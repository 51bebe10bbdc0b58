"""Tries a fork's steps on many objects, real and made up, and says which findings they cover."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, get_args

from compat.errors import CompatError
from compat.gate import corpus
from compat.gate.baselines import Baseline
from compat.gate.findings import BreakingChange, Evidence, LostValue, StepTrials, Subject
from compat.gate.process import Process
from compat.gate.step_history import check_new_files, first_steps, merged_steps, sites_with_steps
from compat.gate.trials import FaultKind, Origin, StepFault, StepRecorder, Trial, TrialSetup
from compat.gate.witnesses import (
    FULL_DEPTH,
    Focus,
    Site,
    Witness,
    full_object,
    sample_field,
    sample_object,
    shrink,
    varied_objects,
)
from compat.model.notes import Notes
from compat.paths import ABSENT, json_path, value_at
from compat.steps import kinds
from compat.steps.engine import Json
from compat.steps.fork import ForkSteps
from compat.steps.fork_file import read_steps
from compat.steps.kinds import DeclaredStep
from compat.steps.losses import advice_on, changed_places, quoted
from compat.steps.step_paths import helms_values
from compat.steps.user_code import imported_afresh
from compat.values import exact_text

# The steps that have acted on each field, by their numbers.
_StepsByField = dict[str, dict[int, DeclaredStep]]
_MAX_ARRIVALS_SHOWN = 3


class StepCheck:
    """Tries the steps that one baseline does not have yet, against the findings ``changes``.

    ``tried`` counts the objects of each step, over all baselines. Warnings go to ``notes``.
    """

    def __init__(
        self,
        steps: ForkSteps,
        process: Process,
        baseline: Baseline,
        changes: list[BreakingChange],
        tried: dict[int, StepTrials],
        notes: Notes,
    ) -> None:
        self._process, self._baseline = process, baseline.snapshot
        self._tried, self._notes = tried, notes
        self._changes = [change for change in changes if change.direction != "forward"]
        self._merged = merged_steps(steps, baseline, process.source.project, self._changes)
        # Class paths are too few to sample: `check_class_renames` tries every one.
        kept = [step for step in steps.declared if not isinstance(step, kinds.ClassNameStep)]
        self._steps = replace(steps, declared=tuple(kept))
        self._new_steps = [step for step in kept if step.number > self._merged]
        self._recorder = StepRecorder(self._steps, self._merged)

    def run(self, runs: Sequence[str], corpora: Sequence[str]) -> list[BreakingChange]:
        """Give each finding that the steps act on its evidence. Returns the new findings.

        ``runs`` and ``corpora`` are paths or URLs of the fork's own runs.
        """
        for number, tried in self._tried.items():
            tried.is_merged &= number <= self._merged
        trials = [trial for trial in self._trials(runs, corpora) if trial.is_evidence]
        acted: _StepsByField = {}
        for trial in trials:
            self._count(trial)
            for path, step in trial.touched_fields():
                acted.setdefault(path, {}).update({step.number: step} if step else {})
        touched = [
            change for change in self._changes if change.subjects and _is_about(change, acted)
        ]
        faults = [fault for trial in trials for fault in trial.faults()]
        faults += _unstable_results(self._steps, trials)
        faults += (fault for change in touched for fault in self._changed_absences(change))
        failed: dict[tuple[str, str, str], BreakingChange] = {}
        for fault in self._failures(faults, acted):
            concerned = [change for change in self._changes if _is_about(change, fault.fields)]
            message = "is not carried safely by the steps"
            for change in concerned or [
                BreakingChange("step-fails", fault.path, "both", message, [])
            ]:
                # A codec that moves the value is judged without the steps.
                if change.identity not in failed and (
                    fault.step or change.evidence.effect != "moved"
                ):
                    failed[change.identity] = _with_fault(change, _shrunk(fault))
        for change in touched:
            if change.identity not in failed and change.direction == "backward":
                self._cover(change)
        found = [finding for finding in failed.values() if finding.rule == "step-fails"]
        found += check_new_files(self._steps, self._merged, self._process.snapshot)
        for finding in found:
            finding.baselines = [self._baseline.label]
        return found

    def _trials(self, runs: Sequence[str], corpora: Sequence[str]) -> Iterator[Trial]:
        baseline, focus = self._baseline, self._focus()
        sites = sites_with_steps(baseline, self._new_steps, self._process.snapshot)
        classes = {site.cls for site, _ in sites}
        real = self._real_objects(classes, runs, corpora)
        for site, steps in sites:
            setup = TrialSetup(site, self._process)
            own = [node for node in real[site.cls] if site.selector.items() <= node.items()]
            first = list(self._trials_of(setup, own, "real"))
            first += self._trials_of(setup, [full_object(baseline, site.cls, FULL_DEPTH)], "varied")
            yield from first
            # Only its effects show which keys a function is about.
            own_focus: Focus = {key: [] for trial in first for key in _keys_acted_on(trial)}
            own_focus = {**own_focus, **focus}
            yield from self._trials_of(setup, _plain_objects(site, own_focus), "plain")
            yield from self._trials_of(setup, _varied_objects(site, steps, own_focus), "varied")
        # A step that reaches a field by a path may miss some of its places.
        for change in self._changes:
            for subject, setup in self._sites_of(change):
                field, cls = setup.site.fields.get(subject.key), setup.site.cls
                values = [*subject.values, ABSENT]
                values += [sample_field(baseline, field)] if field else []
                yield from (self._trial_with(setup, subject.key, value) for value in values)
                if field and cls not in classes and subject.key in focus:
                    varied = varied_objects(baseline, cls, [subject.key], focus)
                    yield from self._trials_of(setup, varied, "varied")

    def _trials_of(
        self, setup: TrialSetup, objects: Iterable[Json], origin: Origin
    ) -> Iterator[Trial]:
        for node in {exact_text(node | setup.site.selector): node for node in objects}.values():
            yield Trial(setup, self._recorder, setup.site.document(node), origin)

    def _trial_with(self, setup: TrialSetup, key: str, value: Any) -> Trial:
        """The smallest file with this value."""
        return Trial(setup, self._recorder, setup.site.place_of(key).document(value), "plain")

    def _sites_of(self, change: BreakingChange) -> Iterator[tuple[Subject, TrialSetup]]:
        for subject, site in change.sites(self._baseline, self._process.snapshot):
            yield subject, TrialSetup(site, self._process)

    def _focus(self) -> Focus:
        """The keys that the new steps name, with the values that they and the findings list."""
        focus: dict[str, list[Any]] = {
            key: [] for step in self._new_steps for key in step.named_keys
        }
        for step in self._new_steps:
            for key, value in step.where.items():
                focus[key] = [*focus.get(key, ()), value, *helms_values(step.cls, (key,))]
            if isinstance(step, kinds.MapStep):
                key = next(key for key in reversed(step.keys) if isinstance(key, str))
                focus[key] += [old for old, _ in step.pairs]
        for change in self._changes:
            for subject in change.subjects:
                if subject.key in focus:
                    focus[subject.key] += subject.values
        if "method" in focus:
            focus["method"] += sorted(self._baseline.adapter_methods)
        return focus

    def _real_objects(
        self, classes: set[str], runs: Sequence[str], corpora: Sequence[str]
    ) -> dict[str, list[Json]]:
        """Objects of these classes from stored runs, brought up to the baseline."""

        def note(error: CompatError) -> None:
            self._notes.add("the steps were not tried on files that cannot be read", str(error))

        baseline, names = self._baseline, corpus.files_with(self._baseline, classes)
        base = self._steps.base or corpus.release_like(baseline)
        earlier = replace(first_steps(self._steps, self._merged), base=base)
        sampled = (
            part for root in (*runs, *corpora) for part in corpus.sampled_parts(root, names, note)
        )
        shipped, own = (
            corpus.sample_objects(corpus.migrated_parts(parts, earlier), baseline, classes)
            for parts in (corpus.shipped_parts(baseline, names), sampled)
        )
        wanted = [step.cls.__name__ for step in self._new_steps]
        if runs and (lacking := [cls for cls in wanted if cls in classes and not own[cls]]):
            self._notes.add("the sample of your runs has no object of these classes", *lacking)
        return {cls: shipped[cls] + own[cls] for cls in classes}

    def _count(self, trial: Trial) -> None:
        for given in trial.inputs:
            # What surrounds a real object is made up.
            is_real = trial.is_real and len(given.keys) >= len(trial.setup.site.place.keys)
            tried = self._tried[given.step.number]
            tried.add(given.node, is_real=is_real, is_changed=given.is_changed)

    def _changed_absences(self, change: BreakingChange) -> Iterator[StepFault]:
        """A stored file that lacks the key must keep its meaning too."""
        earlier = first_steps(self._steps, self._merged)
        for subject, setup in self._sites_of(change):
            place = setup.site.place_of(subject.key)
            # The trials report a step that fails.
            with suppress(CompatError):
                # A merged step may have said what such a file means.
                if (
                    value_at(earlier.apply(place.document(ABSENT), setup.file), place.keys)
                    is ABSENT
                ):
                    carry = partial(self._steps.apply, file_name=setup.file)
                    if detail := setup.changed_absence(subject.key, carry):
                        trial = self._trial_with(setup, subject.key, ABSENT)
                        fault = trial.fault("absent", place.keys, "changed", detail)
                        yield fault._replace(fields=(change.path,))

    def _failures(self, faults: list[StepFault], acted: _StepsByField) -> Iterator[StepFault]:
        """The plainest case of each fault that fails the gate, the most telling first."""
        alike: dict[Any, list[StepFault]] = defaultdict(list)
        for fault in faults:
            # Where no step acts, a finding's own witness shows what is wrong.
            if fault.step or fault.kind == "repeated" or not acted.keys().isdisjoint(fault.fields):
                alike[fault.kind, fault.path, fault.step and fault.step.number].append(fault)
        plainest = [min(cases, key=_plainness) for cases in alike.values()]
        plainest.sort(key=lambda fault: (get_args(FaultKind).index(fault.kind), len(fault.keys)))
        for fault in plainest:
            steps = [step for path in fault.fields for step in acted.get(path, {}).values()]
            if step := _declaring(fault, [fault.step] if fault.step else steps):
                self._tried[step.number].losses[fault.path] = None
            elif fault.kind == "refused" and fault.trial.is_unusual:
                detail = _shrunk(fault).evidence.detail
                self._notes.add(f"a file with an unusual value cannot be migrated: {detail}")
            elif fault.kind == "left" and steps:
                yield fault._replace(step=steps[0])
            else:
                yield fault

    def _cover(self, change: BreakingChange) -> None:
        """Mark it as covered, and show where the steps take the value of its first witness."""
        for subject, setup in islice(self._sites_of(change), 1):
            value = next(iter(subject.values), ABSENT)
            witness = setup.site.place_of(subject.key).witness(value)
            fields = {*change.explains, f"{subject.read_as or setup.site.cls}.{subject.key}"}
            trial = self._trial_with(setup, subject.key, value)
            arrivals = list(islice(trial.arrivals(fields), _MAX_ARRIVALS_SHOWN))
            read = " and ".join(f"{json_path(keys)} = {quoted(leaf)}" for keys, leaf in arrivals)
            path = json_path(witness.keys)
            if not arrivals:
                detail = f"the steps leave nothing at {path} that the candidate cannot read"
            elif value is ABSENT:
                detail = f"a file without {path} is read with {read}"
            else:
                detail = f"{path} = {quoted(value)} is read as {read}"
            change.evidence, change.arrivals = Evidence("covered", detail), arrivals
            change.witnesses.insert(0, witness)


def _is_about(change: BreakingChange, names: Iterable[str]) -> bool:
    """Whether one of the names is a field, adapter method or perturbation of the finding."""
    return not {change.path, *change.explains}.isdisjoint(names)


def _keys_acted_on(trial: Trial) -> Iterator[str]:
    for given in trial.inputs:
        for keys in given.changed_keys:
            yield from (key for key in keys if isinstance(key, str))


def _own_keys(site: Site) -> list[str]:
    """What a perturbation or a subclass inherits is tried on its base class."""
    is_derived = site.selector or site.place.subclass
    return [key for key, field in site.fields.items() if not is_derived or field.owner == site.cls]


def _plain_objects(site: Site, focus: Focus) -> Iterator[Json]:
    """The smallest object, and that with each key of the focus in turn."""
    yield sample_object(site.snapshot, site.cls)
    for key in filter(focus.__contains__, _own_keys(site)):
        value = sample_field(site.snapshot, site.fields[key])
        yield sample_object(site.snapshot, site.cls, around=key) | {key: value}


def _varied_objects(site: Site, steps: list[DeclaredStep], focus: Focus) -> Iterator[Json]:
    keys = _own_keys(site)
    named = [key for key in keys if key in focus]
    # Only a function can depend on a key that no step names.
    has_function = any(step.functions for step in steps)
    yield from varied_objects(site.snapshot, site.cls, keys if has_function else named, focus)
    for step in steps:
        if step.where and step.where.keys() <= set(keys) and not site.selector:
            varied = varied_objects(site.snapshot, site.cls, named, focus)
            yield from (node | step.where for node in varied)


def _unstable_results(steps: ForkSteps, trials: list[Trial]) -> Iterator[StepFault]:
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
        fresh = read_steps(steps.path)
        by_number = {step.number: step for step in fresh.declared}
        for given, trial in reversed(called):
            try:
                with fresh.importable():
                    again = by_number[given.step.number].run(given.node)
            except CompatError as error:
                again = str(error)
            for keys, first, second in changed_places(given.result, again):
                place = (*given.keys, *keys)
                detail = f"{given.step.label} gives two results for one object: "
                detail += f"{json_path(place)} is {quoted(first)}, and then {quoted(second)}"
                fault = trial.fault("unstable", place, "changed", detail, given.step)
                advice = f"make the function of step {given.step.number} depend on its object alone"
                fields = (*fault.fields, *trial.fields_changed_by(given))
                yield fault._replace(fields=fields, advice=advice)


def _declaring(fault: StepFault, steps: list[DeclaredStep]) -> DeclaredStep | None:
    """The step whose ``loses`` allows for the fault. A bare `remove` suits only a lost field."""
    for step in steps if fault.kind in ("loss", "left", "taken") else ():
        if step.loses and (fault.kind == "loss" or step.loses != kinds.BY_REMOVE):
            return step
    return None


def _plainness(fault: StepFault) -> tuple[bool, bool, int]:
    """A usual value tells more than an awkward one, and a real one more than a made-up one."""
    trial = fault.trial
    return trial.is_unusual, not trial.is_real, len(exact_text(trial.stored))


def _shrunk(fault: StepFault) -> StepFault:
    """The same fault in a file with as few keys and items as possible."""
    trial = fault.trial

    def in_document(document: Any) -> StepFault | None:
        smaller = Trial(trial.setup, trial.recorder, document, trial.origin)
        for other in smaller.faults() if smaller.is_evidence else ():
            if (other.kind, other.path) == (fault.kind, fault.path):
                return other._replace(step=fault.step)
        return None

    if fault.kind in ("unstable", "absent"):
        return fault
    least = shrink(trial.stored, lambda document: in_document(document) is not None)
    return in_document(least) or fault


def _with_fault(finding: BreakingChange, fault: StepFault) -> BreakingChange:
    finding.evidence, finding.lost, finding.advice = fault.evidence, fault.lost, fault.advice
    if fault.kind == "left" and fault.step:
        value = value_at(fault.trial.migrated, fault.keys)
        finding.lost = LostValue(fault.step.number, fault.keys, value)
        finding.advice = advice_on(fault.step.number, "")
    finding.witnesses.insert(0, Witness(fault.trial.setup.file, fault.trial.stored, fault.keys))
    return finding
