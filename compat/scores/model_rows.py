"""The rows of a table: which runs share one, and what it is called."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from compat.convert.fast import unstructure
from compat.labels.values import Label, differing_parts
from compat.labels.variants import divide_rows
from compat.model import AdapterSpec, RunSpec, ScenarioSpec
from compat.model.shapes import field_rules
from compat.runs.names import current_model, task_of

_ANY_MODEL = {"model": "", "model_deployment": ""}


class ModelRow(NamedTuple):
    model: str
    # Such as the method and args, where the model has several rows.
    label: Label


def row_key(spec: RunSpec, keys_shown: Sequence[str], per_scenario: bool) -> AdapterSpec:
    """The part of the adapter spec that a group's ``adapter_keys_shown`` tells rows apart by."""
    adapter, declared = spec.adapter_spec, field_rules(AdapterSpec)
    kept = {key: getattr(adapter, key) for key in keys_shown if key in declared}
    if per_scenario and "instructions" in kept:
        kept["instructions"] = _without_scenario(adapter.instructions, spec.scenario_spec)
    of_a_fork = {key: value for key, value in adapter.unknown_fields.items() if key in keys_shown}
    return AdapterSpec(**kept, unknown_fields=of_a_fork)


def _without_scenario(instructions: str, scenario: ScenarioSpec) -> str:
    """HELM does not tell rows apart by what these two scenarios put into the instructions."""
    subject = scenario.args.get("subject")
    if scenario.class_name.endswith(".MMLUScenario") and isinstance(subject, str):
        return instructions.replace(subject.replace("_", " "), "___")
    return (
        "(set by the scenario)" if scenario.class_name.endswith(".RAFTScenario") else instructions
    )


def model_rows(keys: Sequence[AdapterSpec], labels: Sequence[Label]) -> list[ModelRow]:
    """For a leaderboard: the model, and whatever else tells the row from the others."""
    models = [key.model or key.model_deployment or "(any model)" for key in keys]
    settings: list[dict[str, Any]] = [unstructure(key) | _ANY_MODEL for key in keys]
    unequal = [each for each in settings if each != settings[0]]
    differing = [
        name
        for name in dict.fromkeys(name for each in settings[:1] + unequal for name in each)
        if any(each.get(name) != settings[0].get(name) for each in unequal)
    ]
    hosts: dict[str, set[str]] = {}
    for model, key in zip(models, keys, strict=True):
        hosts.setdefault(model, set()).add(key.model_deployment)
    rows = []
    shown = differing_parts([{name: each.get(name) for name in differing} for each in settings])
    for model, key, own, label in zip(models, keys, shown, labels, strict=True):
        host = json.dumps(key.model_deployment, ensure_ascii=False)
        parts = ({"model_deployment": host} if len(hosts[model]) > 1 else {}) | dict(own)
        rows.append(ModelRow(model, tuple((parts | dict(label)).items())))
    return rows


def labelled(model: str, label: Iterable[tuple[str, str]]) -> str:
    text = ", ".join(f"{name}: {value}" for name, value in label)
    return f"{model} [{text}]" if text else model


class _Entry(NamedTuple):
    run_spec: RunSpec
    position: int


def rows_by_model(specs: Sequence[RunSpec], pool_tasks: bool) -> list[ModelRow]:
    """The row of each run in a table without a schema, where a model has one name in all eras."""
    by_model: dict[AdapterSpec, list[_Entry]] = {}
    tasks = list(map(task_of, specs))
    columns = ["every task" if pool_tasks else task for task in tasks]
    for position, spec in enumerate(specs):
        model = AdapterSpec(model=current_model(spec.adapter_spec) or "(unknown model)")
        placed = replace(
            spec, scenario_spec=ScenarioSpec(tasks[position]), groups=[columns[position]]
        )
        by_model.setdefault(model, []).append(_Entry(placed, position))
    rows: dict[int, ModelRow] = {}
    for key, label, entries in divide_rows(by_model, set(columns)):
        row = ModelRow(key.model, label)
        rows |= {entry.position: row for entry in entries}
    return [rows[position] for position in range(len(specs))]
