"""What the runners check before a run, and what they write after it."""

import json
from dataclasses import replace
from functools import wraps
from importlib.metadata import entry_points
from typing import Any

from compat.helm import activation
from compat.helm.adapting import model_calls
from compat.helm.adapting.methods import with_behaves_like
from compat.helm.objects.fields import check_finite_args
from compat.helm.running import run_names
from compat.model.errors import CompatError
from compat.summaries.variants import Variant


def load_entry_points(get_function: Any) -> Any:
    @wraps(get_function)
    def get_run_spec_function(name: str) -> Any:
        if (function := get_function(name)) is not None:
            return function
        for entry_point in entry_points(group="helm"):
            entry_point.load()
        return get_function(name)

    return get_run_spec_function


def _checked(runner: Any, run_spec: Any) -> Any:
    check_finite_args(run_spec.adapter_spec.args)
    run_spec = with_behaves_like(run_spec)
    if not (runner.skip_instances or runner.cache_instances_only):
        run_names.refuse_overwriting(run_spec, runner._get_run_path(run_spec))
    return run_spec


def check_all_first(run_all: Any) -> Any:
    @wraps(run_all)
    def run_all_checked(runner: Any, run_specs: list[Any]) -> Any:
        run_specs = [_checked(runner, run_spec) for run_spec in run_specs]
        run_names.refuse_shared(run_specs)
        return run_all(runner, run_specs)

    return run_all_checked


def check_before_hand_off(run_all: Any) -> Any:
    @wraps(run_all)
    def hand_off(runner: Any, run_specs: list[Any]) -> Any:
        if any(Variant.of(spec).is_extended for spec in run_specs) and not activation.hook_files():
            raise CompatError(
                "Slurm workers are new processes, which install() does not reach; "
                "run `helm-compat enable`"
            )
        return run_all(runner, run_specs)

    return check_all_first(hand_off)


def check_run_first(run_one: Any) -> Any:
    @wraps(run_one)
    def run_checked(runner: Any, run_spec: Any) -> Any:
        with model_calls.recording(runner):
            return run_one(runner, _checked(runner, run_spec))

    return run_checked


def spell_args_as_text(raw_run_spec: dict[str, Any]) -> None:
    spec = raw_run_spec["adapter_spec"]
    if isinstance(spec.get("args"), dict):
        spec["args"] = json.dumps(spec["args"], ensure_ascii=False)


def write_args_as_text(to_dict: Any) -> Any:
    from helm.benchmark.run_spec import RunSpec

    @wraps(to_dict)
    def asdict_without_nones(obj: Any) -> Any:
        raw = to_dict(obj)
        if isinstance(obj, RunSpec):
            spell_args_as_text(raw)
        return raw

    return asdict_without_nones


def keep_adapter_annotations(execute: Any) -> Any:
    @wraps(execute)
    def annotate(executor: Any, scenario_state: Any) -> Any:
        annotated = execute(executor, scenario_state)
        if not any(state.annotations for state in scenario_state.request_states):
            return annotated
        states = [
            replace(after, annotations=before.annotations | (after.annotations or {}))
            if before.annotations
            else after
            for before, after in zip(
                scenario_state.request_states, annotated.request_states, strict=True
            )
        ]
        return replace(annotated, request_states=states)

    return annotate
