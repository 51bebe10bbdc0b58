"""Names that let runs of different models and HELM versions be put side by side."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from compat.convert.fast import unstructure
from compat.model import AdapterSpec, RunSpec, ScenarioSpec
from compat.model.shapes import Items, Leaf, Nested, Shape, field_rules
from compat.naming.values import digest
from compat.steps.builtin import deployment_of
from compat.steps.class_names import CLASS_NAME_STEPS
from compat.steps.engine import Migrator

_HELM_SCENARIOS = "helm.benchmark.scenarios."
_FILE_SCENARIO = "compat.helm.scenarios.FileScenario"
_NEEDS_NO_QUOTES = re.compile(r'[^,="]+')

update_class_names = Migrator(CLASS_NAME_STEPS, counting=False)


def scenario_of(spec: RunSpec) -> str:
    """The run's name up to the ``:``."""
    return spec.name.partition(":")[0]


def task_of(spec: RunSpec) -> str:
    """The scenario with its arguments, such as ``mmlu:subject=philosophy``.

    It comes from ``scenario_spec`` alone, so it is the same for every model, adapter and version.
    """
    scenario = update_class_names(unstructure(spec.scenario_spec), ScenarioSpec)
    name = _short_name(scenario["class_name"]) or scenario_of(spec)
    arguments = [
        f"{_as_text(key)}={_as_text(value)}"
        for key, value in sorted(scenario["args"].items())
        if value is not None
    ]
    return f"{name}:{','.join(arguments)}" if arguments else name


def short_task_name(spec: RunSpec) -> str:
    """The task's name for people: the file of a ``from_file`` run, or a class without its module.

    Two tasks may share it. ``short_task_names`` keeps them apart.
    """
    class_name, path = spec.scenario_spec.class_name, spec.scenario_spec.args.get("path")
    if class_name == _FILE_SCENARIO and isinstance(path, str):
        return path.rpartition("/")[2]
    return task_of(spec).removeprefix(class_name.rpartition(".")[0] + ".")


def short_task_names(specs: Iterable[RunSpec]) -> dict[str, str]:
    """The short name of each task. Where several share one, each gets a digest of its task."""
    names = {task_of(spec): short_task_name(spec) for spec in specs}
    uses = Counter(names.values())
    return {
        task: name if uses[name] == 1 else f"{name} #{digest(task)}" for task, name in names.items()
    }


def current_model(spec: AdapterSpec) -> str:
    """The model's name from HELM 0.4.0 on: ``huggingface/gpt2`` is ``openai/gpt2``."""
    known = deployment_of(spec.model)
    if known and spec.model_deployment in ("", known.deployment):
        return known.model
    return spec.model


def fingerprint(spec: RunSpec) -> str:
    """A hash of a run's spec that is the same in every HELM version. Users store these."""
    # The name and groups only label a run, and the rest follows from `method` and `args`.
    adapter_spec = replace(spec.adapter_spec, behaves_like=None, args_text=None)
    if adapter_spec.model_deployment:
        adapter_spec = replace(adapter_spec, model=current_model(adapter_spec))
    recipe = replace(
        spec, name="", groups=[], adapter_spec=adapter_spec, annotators=spec.annotators or None
    )
    essentials = _essentials(update_class_names(unstructure(recipe), RunSpec), Nested(RunSpec))
    return hashlib.sha256(json.dumps(essentials, sort_keys=True).encode()).hexdigest()[:16]


def _essentials(value: Any, shape: Shape) -> Any:
    """Leave out the defaults, because each version adds more, and write 1.0 as 1."""
    if isinstance(shape, Items) and shape.container is list:
        return [_essentials(item, shape.item) for item in value]
    if isinstance(shape, Leaf) and type(value) is float and value.is_integer():
        return int(value)
    if not isinstance(shape, Nested):
        return value
    kept = dict(value)
    for name, rule in field_rules(shape.cls).items():
        if name in value and value[name] == unstructure(rule.default()):
            del kept[name]
        elif name in value:
            kept[name] = _essentials(value[name], rule.shape)
    return kept


def _short_name(class_name: str) -> str:
    """HELM's ``mmlu_scenario.MMLUScenario`` is ``mmlu``. Other classes keep their full names."""
    module, _, name = class_name.removeprefix(_HELM_SCENARIOS).rpartition(".")
    if not (class_name.startswith(_HELM_SCENARIOS) and module):
        return class_name
    module = module.removesuffix("_scenario")
    if name.lower() == module.rpartition(".")[2].replace("_", "") + "scenario":
        return module
    return f"{module}.{name}"


def _as_text(value: Any) -> str:
    if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
