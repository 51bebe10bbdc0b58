"""Prints what stock HELM's own readers do with each file named on the command line."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import List  # noqa: UP035

import dacite
from helm.benchmark.adaptation.scenario_state import ScenarioState
from helm.benchmark.metrics.metric import PerInstanceStats
from helm.benchmark.metrics.statistic import Stat
from helm.benchmark.presentation.run_display import DisplayPrediction, DisplayRequest
from helm.benchmark.presentation.summarize import Run
from helm.benchmark.run_spec import RunSpec
from helm.benchmark.scenarios.scenario import Instance
from helm.common.codec import from_json

OBJECTS = {"run_spec.json": RunSpec, "scenario_state.json": ScenarioState}
LISTS = {
    "display_predictions.json": DisplayPrediction,
    "display_requests.json": DisplayRequest,
    "instances.json": Instance,
    "per_instance_stats.json": PerInstanceStats,
    "run_specs.json": RunSpec,
    "runs.json": Run,
    "stats.json": Stat,
}


def read_as_helm(name, text):
    if name == "input_instances.json":
        return [dacite.from_dict(Instance, raw) for raw in json.loads(text)]
    return from_json(text, OBJECTS.get(name) or List[LISTS[name]])  # noqa: UP006


def dropped(raw, kept, path="$"):
    if dataclasses.is_dataclass(kept):
        for key, value in raw.items():
            if key in kept.__dataclass_fields__:
                yield from dropped(value, getattr(kept, key), f"{path}.{key}")
            else:
                yield f"{path}.{key}"
    elif isinstance(kept, list) and isinstance(raw, list):
        for pair in zip(raw, kept, strict=True):
            yield from dropped(*pair, f"{path}[]")


def outcome(file):
    text = file.read_text(encoding="utf-8")
    try:
        kept = read_as_helm(file.name, text)
    except Exception:
        return "crash"
    return sorted(set(dropped(json.loads(text), kept)))


if __name__ == "__main__":
    assert "data" not in Instance.__dataclass_fields__, "this HELM is not stock"
    readable = {*OBJECTS, *LISTS, "input_instances.json"}
    files = [name for name in sys.argv[1:] if Path(name).name in readable]
    print(json.dumps({name: outcome(Path(name)) for name in files}))
