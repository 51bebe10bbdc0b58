"""A run spec for every run, and what differs between two specs."""

from dataclasses import replace
from typing import Any

from compat.convert.fast import unstructure
from compat.files.locations import canonical, name_of
from compat.model import AdapterSpec, RunSpec, ScenarioSpec
from compat.model.paths import flatten
from compat.model.values import identical
from compat.runs.folder import RunFolder


def spec_of(run: RunFolder) -> RunSpec:
    """For a run without ``run_spec.json``, its folder's name stands for the run and its task."""
    if "run_spec.json" in run.files:
        return run.spec
    name = name_of(canonical(run.path))
    return RunSpec(name, ScenarioSpec(name), run.adapter_spec or AdapterSpec(), [])


def groups_of(run: RunFolder) -> list[str]:
    return run.spec.groups if "run_spec.json" in run.files else []


def spec_differences(a: RunFolder, b: RunFolder) -> list[dict[str, Any]]:
    """Each setting that differs, as ``{"path", "a", "b"}``. A side that lacks it has no key."""
    both_have_specs = all("run_spec.json" in run.files for run in (a, b))
    settings = {"a": _settings(a, both_have_specs), "b": _settings(b, both_have_specs)}
    found = []
    for path in settings["a"] | settings["b"]:
        values = {side: each[path] for side, each in settings.items() if path in each}
        if len(values) == 1 or not _same(path, values["a"], values["b"]):
            found.append({"path": path} | values)
    return found


def _settings(run: RunFolder, whole_spec: bool) -> dict[str, Any]:
    spec = spec_of(run)
    settings = unstructure(replace(spec, adapter_spec=replace(spec.adapter_spec, args_text=None)))
    # The name only repeats some of the settings.
    del settings["name"]
    return flatten(settings if whole_spec else {"adapter_spec": settings["adapter_spec"]})


def _same(path: str, a: Any, b: Any) -> bool:
    # A temperature is written as 0 or 0.0 depending on the release. In `args` the type counts.
    return identical(a, b) or (a == b and ".args" not in path)
