"""What the steps do to the class paths in stored specs."""

from contextlib import suppress

from compat.errors import CompatError
from compat.gate.changes import BreakingChange, Evidence, Witness
from compat.gate.process import Process
from compat.gate.rules.class_paths import MissingClass, can_import, class_paths
from compat.gate.steps.proof import StepTrials
from compat.gate.witnesses.sites import Site, all_sites
from compat.paths import value_at
from compat.schemas.snapshot import Snapshot
from compat.steps.fork_steps import ForkSteps

_FILE = "run_spec.json"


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
    renames = [
        each
        for each in steps.declared
        if each.kind == "rename_class" and each.keys == ("class_name",)
    ]
    findings: dict[str, BreakingChange] = {}
    for baseline in baselines:
        sites = [
            site
            for site in all_sites(baseline)
            if site.place.file == _FILE and "class_name" in baseline.classes[site.cls]
        ]
        for path in sorted(class_paths(baseline.spec_classes)) if sites else ():
            place = _site_for(path, sites).field(baseline, "class_name")
            document = place.document(path)
            new = path
            # The round trips report a step that fails.
            with suppress(CompatError):
                new = value_at(steps.apply(document, _FILE), place.keys)
            for step in renames:
                tried[step.number].add(
                    path, is_real=True, is_changed=bool(step.edits_anyway({"class_name": path}))
                )
            if not isinstance(new, str) or new == path:
                continue
            renamed.add(path)
            # A class outside HELM is in a package that the gate does not look at.
            if new.startswith("helm.") and not can_import(process, new):
                witness = Witness(_FILE, document, place.keys, path)
                message = "is renamed by the steps to a class that does not exist"
                finding = BreakingChange("step-fails", path, "backward", message, [witness])
                finding.evidence = Evidence("changed", f"the candidate has no {new}")
                findings.setdefault(path, finding).baselines.append(baseline.label)
    return [each for each in missing if each.path not in renamed], list(findings.values())


def _site_for(path: str, sites: list[Site]) -> Site:
    """A metric goes into a MetricSpec, and so on, in case a step is limited to one kind of spec."""
    return next((each for each in sites if each.cls.removesuffix("Spec") in path), sites[0])
