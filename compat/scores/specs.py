"""A run spec for every run."""

from compat.model import AdapterSpec, RunSpec, ScenarioSpec
from compat.runs.folder import RunFolder
from compat.storage.locations import canonical, name_of


def spec_of(run: RunFolder) -> RunSpec:
    """For a run without ``run_spec.json``, its folder's name stands for the run and its task."""
    if "run_spec.json" in run.files:
        return run.spec
    name = name_of(canonical(run.path))
    return RunSpec(name, ScenarioSpec(name), run.adapter_spec or AdapterSpec(), [])


def groups_of(run: RunFolder) -> list[str]:
    return run.spec.groups if "run_spec.json" in run.files else []
