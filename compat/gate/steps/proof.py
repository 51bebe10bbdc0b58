"""The steps on many objects, real and generated: what they lose, and what was tried."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from compat import model
from compat.errors import CompatError
from compat.gate.changes import BreakingChange, Witness
from compat.gate.process import Process
from compat.gate.steps import real_objects
from compat.gate.steps.generated_objects import Generator, constants_of
from compat.gate.steps.smallest import Found, simplest
from compat.gate.steps.step_paths import start_of
from compat.gate.steps.trial import Fault, Judge, Pipeline, Trial
from compat.gate.witnesses.corpus import release_like
from compat.gate.witnesses.samples import class_places
from compat.gate.witnesses.sites import Site, all_sites, sites_of
from compat.model.notes import Notes, counted, some_of
from compat.schemas.snapshot import Snapshot
from compat.steps.fork_steps import ForkSteps, kinds
from compat.steps.fork_steps.kinds import DeclaredStep, Json
from compat.steps.fork_steps.near_values import is_name
from compat.steps.fork_steps.paths import helms_values
from compat.values import exact_text

# How many objects have two fields, and how many have more, varied at once.
# Only a function has conditions on several.
_MIXED, _MIXED_FOR_FUNCTION = 20, 100
_MOST_KNOWN_VALUES = 12


@dataclass
class StepTrials:
    """What one step was tried on. Each set holds the hashes of distinct objects."""

    step: DeclaredStep
    objects: set[int] = field(default_factory=set)
    real: set[int] = field(default_factory=set)
    changed: set[int] = field(default_factory=set)
    # The fields at which it was seen to lose values, as it declares.
    losses: dict[str, None] = field(default_factory=dict)

    def add(self, value: Any, *, is_real: bool, is_changed: bool) -> None:
        key = hash(exact_text(value))
        self.objects.add(key)
        if is_real:
            self.real.add(key)
        if is_changed:
            self.changed.add(key)

    def __str__(self) -> str:
        if not self.changed:
            seen = counted(len(self.objects), "object")
            why = f"it changed none of {seen}" if self.objects else "no object reached it"
            return f"{self.step.label}: not tried, since {why}"
        return (
            f"{self.step.label}: tried on {counted(len(self.objects), 'object')}, "
            f"{len(self.real):,} of them real; it changed {len(self.changed):,}"
        )

    @property
    def declared_loss(self) -> str:
        reason = "" if self.step.loses == kinds.BY_REMOVE else f": {self.step.loses}"
        return f"{self.step.label} loses values of {some_of(self.losses)}, as declared{reason}"

    def as_json(self) -> dict[str, Any]:
        return {
            "step": self.step.number,
            "name": self.step.title,
            "tried": bool(self.changed),
            "objects": len(self.objects),
            "real": len(self.real),
            "changed": len(self.changed),
            "loses": self.step.loses,
            "declared_losses": list(self.losses),
        }


class Proof:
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
        self.tried = {step.number: StepTrials(step) for step in steps.declared}
        # The steps that have acted on each field of a baseline.
        self.acted_on: dict[str, dict[int, DeclaredStep]] = {}
        # Class paths are too few to sample: `check_class_renames` tries every one.
        kept = (step for step in steps.declared if not isinstance(step, kinds.ClassNameStep))
        self._steps = replace(steps, declared=tuple(kept))
        self._pipeline = Pipeline(self._steps)
        self._process, self._candidate = process, candidate
        self._runs, self._corpora, self._notes = runs, corpora, notes

    def run(self, baseline: Snapshot, changes: list[BreakingChange]) -> list[Found]:
        """The smallest file that was seen to show each fault. ``report`` takes them."""
        sites = self._sites(baseline)
        real = self._real_objects(baseline, {site.cls for site, _ in sites})
        known = _known_values(baseline, real)
        trials: list[Trial] = []
        for site, steps in sites:
            judge = self._judge(site, baseline)
            siblings = sum(each.place == site.place for each, _ in sites)
            generated = _generated(
                Generator(baseline, constants_of(steps), known), site, steps, siblings
            )
            own = [each for each in real[site.cls] if site.selector.items() <= each.items()]
            trials += _trials(judge, own, is_real=True) + _trials(judge, generated, is_real=False)
        trials += self._at_other_places(baseline, changes, [site for site, _ in sites])
        for trial in trials:
            self._count(trial)
        constants = constants_of(self._steps.declared)
        new_names = [c for c in constants if not any(c in values for values in known.values())]
        return simplest(trials, new_names)

    def report(
        self, found: list[Found], baseline: Snapshot, changes: list[BreakingChange]
    ) -> list[BreakingChange]:
        """Take "covered" away from the findings that a fault concerns. Returns the new findings."""
        new: dict[str, BreakingChange] = {}
        backward = [each for each in changes if each.direction != "forward"]
        shown: set[int] = set()
        reported: list[Fault] = []
        for each in found:
            fault = each.fault
            concerned = [one for one in backward if one.explains.intersection(fault.fields)]
            # The codec's own move is judged without the steps.
            if any(one.evidence.effect == "moved" for one in concerned) and not fault.steps:
                continue
            if step := fault.declared_by:
                self.tried[step.number].losses[fault.path] = None
            elif each.is_by_unusual_value:
                if all(one.is_resolved for one in concerned):
                    detail = each.shrunk().fault.evidence.detail
                    self._notes.add(f"a file with an unusual value cannot be migrated: {detail}")
            elif not concerned:
                if fault.path in new or any(map(fault.is_part_of, reported)):
                    continue
                reported.append(fault)
                message = "is not carried safely by the steps"
                finding = BreakingChange("step-fails", fault.path, "both", message, [])
                finding.anchors = (fault.path, fault.path.rpartition(".")[0])
                finding.baselines = [baseline.label]
                new[fault.path] = _shown_by(each, finding)
            else:
                # Where no step acts, the finding's own witness is the simplest.
                for one in concerned:
                    if id(one) not in shown and (one.is_resolved or fault.lost):
                        shown.add(id(_shown_by(each, one)))
        return list(new.values())

    def declares_loss(self, finding: BreakingChange) -> bool:
        """Whether a step that acts on the finding's field gives a reason for losing values."""
        steps = (step for path in finding.explains for step in self.acted_on.get(path, {}).values())
        return any(step.loses not in (None, kinds.BY_REMOVE) for step in steps)

    def _judge(self, site: Site, baseline: Snapshot) -> Judge:
        return Judge(self._pipeline, site, baseline, self._candidate, self._process, self.acted_on)

    def _sites(self, baseline: Snapshot) -> list[tuple[Site, list[DeclaredStep]]]:
        """One place for each class that a step is on, with those steps."""
        files = self._candidate.files
        sites = [each for each in all_sites(baseline) if each.place.file in files]
        sites.sort(key=lambda each: (not files[each.place.file].reader, len(each.place.keys)))
        chosen: dict[tuple[Any, ...], tuple[Site, list[DeclaredStep]]] = {}
        for site in sites:
            start = start_of(site)
            names = [site.cls, start.cls] if start.depth == len(site.place.keys) else [site.cls]
            classes = [getattr(model, name, object) for name in names]
            steps = [
                step
                for step in self._steps.declared
                if any(issubclass(cls, step.cls) for cls in classes)
            ]
            if steps:
                chosen.setdefault((site.cls, *site.selector.values()), (site, steps))
        return list(chosen.values())

    def _at_other_places(
        self, baseline: Snapshot, changes: list[BreakingChange], tried: list[Site]
    ) -> Iterator[Trial]:
        """A changed field of a class that steps reach by a path, which may miss some places."""
        classes = {site.cls for site in tried}
        for finding in (each for each in changes if each.direction == "backward"):
            for subject, site in sites_of(finding, baseline):
                is_stored = subject.key in baseline.classes[site.cls]
                if (
                    is_stored
                    and site.cls not in classes
                    and site.place.file in self._candidate.files
                ):
                    generator = Generator(baseline, [], {})
                    objects = generator.one_at_a_time(site.cls, site.selector, [subject.key])
                    yield from _trials(self._judge(site, baseline), objects, is_real=False)

    def _real_objects(self, baseline: Snapshot, classes: set[str]) -> dict[str, list[Json]]:
        def note(error: CompatError) -> None:
            self._notes.add("the steps were not tried on files that cannot be read", str(error))

        names = [
            file
            for file in baseline.files
            if any(cls in classes for cls, *_ in class_places(baseline, file))
        ]
        steps = replace(self._steps, base=self._steps.base or release_like(baseline))
        own = (
            real_objects.archive_parts(root, names, note) for root in (*self._runs, *self._corpora)
        )
        shipped = (each for each in real_objects.shipped_parts(baseline) if each[0] in names)
        samples = [
            real_objects.sample_objects(parts, baseline, classes, steps)
            for parts in (shipped, chain.from_iterable(own))
        ]
        lacking = [each.cls.__name__ for each in self._steps.declared]
        lacking = [cls for cls in lacking if cls in classes and not samples[1][cls]]
        if self._runs and lacking:
            self._notes.add("the sample of your runs has no object of these classes", *lacking)
        return {cls: samples[0][cls] + samples[1][cls] for cls in classes}

    def _count(self, trial: Trial) -> None:
        for meeting in trial.meetings:
            # What surrounds a real object is made up.
            is_real = trial.is_real and len(meeting.keys) >= len(trial.judge.site.place.keys)
            tried = self.tried[meeting.step.number]
            tried.add(meeting.node, is_real=is_real, is_changed=trial.is_changed_at(meeting))


def _shown_by(found: Found, finding: BreakingChange) -> BreakingChange:
    fault, trial, *_ = found.shrunk()
    finding.evidence, finding.lost = fault.evidence, fault.lost
    finding.witnesses.insert(0, Witness(trial.judge.file, trial.stored, fault.keys, None))
    return finding


def _generated(
    generator: Generator, site: Site, steps: list[DeclaredStep], siblings: int
) -> Iterator[Json]:
    """``siblings`` counts the perturbations or subclasses at the site, which share the work."""
    fields = generator.snapshot.classes[site.cls]
    keys = [key for key in fields if key not in site.selector]
    named = [key for key in keys if key in generator.constants]
    if site.selector or site.subclass:
        keys = [key for key in keys if fields[key].owner == site.cls]
    yield from generator.one_at_a_time(site.cls, site.selector, keys)
    for step in steps:
        if step.where and step.where.keys() <= fields.keys() and not site.selector:
            yield from generator.one_at_a_time(site.cls, step.where, named)
    has_function = any(isinstance(step, kinds.FunctionStep) for step in steps)
    count = _MIXED_FOR_FUNCTION if has_function else _MIXED
    yield from generator.in_pairs(site.cls, site.selector, named, count // siblings)
    yield from generator.mixed(site.cls, site.selector, count // siblings)


def _trials(judge: Judge, objects: Any, *, is_real: bool) -> list[Trial]:
    distinct = {exact_text(each): each for each in objects}.values()
    trials = (Trial(judge, judge.site.place.document(each), is_real) for each in distinct)
    return [each for each in trials if each.is_evidence]


def _known_values(baseline: Snapshot, real: dict[str, list[Json]]) -> dict[str, list[Any]]:
    """The names that each field is known to hold, the most common first."""
    known: dict[str, list[Any]] = {}
    for cls, fields in baseline.classes.items():
        for key, each in fields.items():
            seen = Counter(node[key] for node in real.get(cls, ()) if is_name(node.get(key)))
            names = [name for name, _ in seen.most_common(_MOST_KNOWN_VALUES)]
            if each.path == "AdapterSpec.method":
                names += sorted(baseline.adapter_methods)
            elif isinstance(ours := getattr(model, cls, None), type):
                names += helms_values(ours, (key,))
            known.setdefault(each.path, []).extend(names)
    return known
