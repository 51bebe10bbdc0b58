"""Scenarios, metrics, annotators and perturbations that a stored spec names, and that are gone."""

from contextlib import suppress
from typing import NamedTuple

from compat.errors import CompatError
from compat.gate.findings import BreakingChange, Evidence, StepTrials
from compat.gate.process import Process
from compat.gate.witnesses import Site, all_sites
from compat.paths import value_at
from compat.schemas.snapshot import Snapshot
from compat.steps.fork import ForkSteps
from compat.steps.kinds import ClassNameStep

_FILE = "run_spec.json"


class MissingClass(NamedTuple):
    """A class that stored specs can name, and that the candidate lacks."""

    path: str
    # The classes that it may have become.
    candidates: list[str]
    # Whether just one class of the same name is new, in another module.
    is_moved: bool

    @property
    def outcome(self) -> str:
        """What is true of all classes of its kind."""
        if self.is_moved:
            return "have moved; --write-steps writes the steps that stored specs need"
        if self.candidates:
            return "are gone, and may have new names; --write-steps lists the choices"
        return "were removed, so stored specs that name them cannot be run again"

    @property
    def message(self) -> str:
        if self.is_moved:
            what, step = f"moved to {self.candidates[0]}", self.candidates[0]
        elif self.candidates:
            what, step = f"is gone and may now be {' or '.join(self.candidates)}", "..."
        else:
            return f"{self.path} was removed, so stored specs that name it cannot be run again"
        return (
            f"{self.path} {what}; stored specs that name it need the step "
            f'rename_class = "{self.path}", to = "{step}"'
        )


def missing_classes(baselines: list[Snapshot], process: Process) -> list[MissingClass]:
    """The classes of the baselines that the candidate lacks, each with its likely new names."""
    missing: dict[str, MissingClass] = {}
    now = class_paths(process.spec_classes)
    for baseline in baselines:
        before = class_paths(baseline.spec_classes)
        gone = [path for path in sorted(before) if not process.has_class(path)]
        new = sorted(now - before)
        for path in gone:
            module, _, name = path.rpartition(".")
            moved = [other for other in new if other.endswith(f".{name}")]
            renamed = [other for other in new if other.rpartition(".")[0] == module]
            same_name = [other for other in sorted(now) if other.endswith(f".{name}")]
            is_moved = len(moved) == 1 == sum(other.endswith(f".{name}") for other in gone)
            missing.setdefault(path, MissingClass(path, moved or renamed + same_name, is_moved))
    return list(missing.values())


def class_paths(modules: dict[str, list[str]]) -> set[str]:
    """The dotted names of a snapshot's ``spec_classes``."""
    return {f"{module}.{name}" for module, names in modules.items() for name in names}


def check_class_renames(
    baselines: list[Snapshot],
    process: Process,
    steps: ForkSteps,
    missing: list[MissingClass],
    tried: dict[int, StepTrials],
) -> tuple[list[MissingClass], list[BreakingChange]]:
    """The missing classes that no step renames, and a finding for each wrong rename.

    Every class path of the baselines is tried, and counted in ``tried``.
    """
    renamed = set()
    renames = [step for step in steps.declared if isinstance(step, ClassNameStep)]
    findings: dict[str, BreakingChange] = {}
    for baseline in baselines:
        sites = [
            site
            for site in all_sites(baseline)
            if site.place.file == _FILE and "class_name" in site.fields
        ]
        for path in sorted(class_paths(baseline.spec_classes)) if sites else ():
            place = _site_for(path, sites).place_of("class_name")
            new = path
            # The round trips report a step that fails.
            with suppress(CompatError):
                new = value_at(steps.apply(place.document(path), _FILE), place.keys)
            for step in renames:
                is_changed = bool(step.edits_at({}, step.keys, path))
                tried[step.number].add(path, is_real=True, is_changed=is_changed)
            if not isinstance(new, str) or new == path:
                continue
            renamed.add(path)
            # A class outside HELM is in a package that the gate does not look at.
            if new.startswith("helm.") and not process.has_class(new):
                witness = place.witness(path)
                message = "is renamed by the steps to a class that does not exist"
                finding = BreakingChange("step-fails", path, "backward", message, [witness])
                finding.evidence = Evidence("changed", f"the candidate has no {new}")
                findings.setdefault(path, finding).baselines.append(baseline.label)
    return [lost for lost in missing if lost.path not in renamed], list(findings.values())


def _site_for(path: str, sites: list[Site]) -> Site:
    """A metric goes into a MetricSpec, and so on, in case a step is limited to one kind of spec."""
    return next((site for site in sites if site.cls.removesuffix("Spec") in path), sites[0])
