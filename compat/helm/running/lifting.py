"""Fills ``Instance.data`` during a run, with the step that ``migrate --lift-data`` uses."""

import copy
from collections import Counter
from functools import wraps
from typing import Any

from compat.errors import CompatError
from compat.helm import metrics
from compat.helm.active_run import ACTIVE_RUN


def layout_of(run_spec: Any) -> Any:
    """The layout that the run asks to lift data by, or None."""
    if not (asked := metrics.asked_of(run_spec, metrics.LiftData)):
        return None
    from compat.steps.helm_layouts import BUILT_IN_LAYOUTS
    from compat.steps.layouts import read_layouts

    file, scenario = asked[-1].layouts, run_spec.scenario_spec.class_name
    layouts = BUILT_IN_LAYOUTS | (read_layouts(file) if file else {})
    if scenario not in layouts:
        known = ", ".join(sorted(name.rpartition(".")[2] for name in layouts))
        raise CompatError(
            f"lift_data does not know where {scenario} keeps its metadata. It knows {known}. "
            "Remove lift_data, or describe the layout in a file and give lift_data=layouts.toml"
        )
    return layouts[scenario]


def lift_before_perturbing(preprocess: Any) -> Any:
    """This comes after the instance cache, which other runs share and so must not hold the data."""

    @wraps(preprocess)
    def lift_and_preprocess(preprocessor: Any, instances: list[Any], *a: Any, **k: Any) -> Any:
        run = ACTIVE_RUN.get()
        layout = layout_of(run.spec) if run else None
        return preprocess(
            preprocessor, _lifted(instances, layout) if layout else instances, *a, **k
        )

    return lift_and_preprocess


def _lifted(instances: list[Any], layout: Any) -> list[Any]:
    from helm.common.general import asdict_without_nones
    from helm.common.hierarchical_logger import hwarn

    from compat.steps.edits import Add, Note
    from compat.steps.lift import lift_step

    step = lift_step(layout, lambda: map(asdict_without_nones, instances))
    lifted, notes = [], Counter[str]()
    for instance in instances:
        for edit in step.edits(asdict_without_nones(instance)):
            if isinstance(edit, Add):
                # `replace` would call a subclass's constructor, which may take other arguments.
                instance = copy.copy(instance)
                object.__setattr__(instance, "data", edit.value)
            elif isinstance(edit, Note):
                notes[f"{'.'.join(map(str, edit.keys))}: {edit.text}"] += 1
        lifted.append(instance)
    for note, count in notes.items():
        hwarn(f"lift_data, in {count} of {len(instances)} instances: {note}")
    return lifted
