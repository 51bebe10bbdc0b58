"""What the runners check before a run, and what they write after it."""

import json
import re
from dataclasses import replace
from functools import wraps
from importlib.metadata import entry_points
from typing import Any

from compat.errors import CompatError
from compat.helm import activation, metrics
from compat.helm.active_run import ACTIVE_RUN, ActiveRun, Evaluation, running
from compat.helm.adapting import built_in, model_calls
from compat.helm.adapting.declared_args import declared_args
from compat.helm.adapting.methods import adapter_class, with_behaves_like
from compat.helm.entries.syntax import FROM_FILE
from compat.helm.objects import instance_cache
from compat.helm.objects.fields import check_finite_args
from compat.helm.running import lifting, run_names
from compat.labels.variants import Variant
from compat.model.specs import is_class_name


def find_more_functions(get_function: Any) -> Any:
    @wraps(get_function)
    def get_run_spec_function(name: str) -> Any:
        if (function := get_function(name)) is not None:
            return function
        if name == FROM_FILE:
            from compat.helm.scenarios import from_file

            return from_file
        for entry_point in entry_points(group="helm"):
            entry_point.load()
        return get_function(name)

    return get_run_spec_function


def checked_spec(run_spec: Any) -> Any:
    """Check the run's method, args and ``lift_data``, and fill in its ``behaves_like``."""
    check_finite_args(run_spec.adapter_spec.args)
    run_spec = with_behaves_like(run_spec)
    if is_class_name(run_spec.adapter_spec.method):
        declared_args(adapter_class(run_spec.adapter_spec.method), run_spec.adapter_spec.args)
    lifting.layout_of(run_spec)
    return run_spec


def _checked(runner: Any, run_spec: Any) -> Any:
    run_spec = checked_spec(run_spec)
    if not (runner.skip_instances or runner.cache_instances_only):
        run_path = runner._get_run_path(run_spec)
        run_names.refuse_overwriting(run_spec, run_path)
        skipped = runner.skip_completed_runs and runner._is_run_completed(run_path)
        if _tries_metrics(run_spec) and not skipped:
            from compat.helm.adapting.metric_trial import check_specs

            check_specs(run_spec, dry_run=runner.dry_run)
    return run_spec


def _tries_metrics(run_spec: Any) -> bool:
    """An ordinary run is left as HELM has it. ``adapter=`` may name a built-in method too."""
    return _needs_extension(run_spec) or bool(re.search("[:,]adapter=", run_spec.name))


def _try_metrics(run: ActiveRun, states: list[Any]) -> None:
    if _tries_metrics(run.spec) and not run.rests_on_placeholders:
        from compat.helm.adapting.metric_trial import try_metrics

        try_metrics(run.spec, states, dry_run=run.calls.answer is None)


def check_all_first(run_all: Any) -> Any:
    @wraps(run_all)
    def run_all_checked(runner: Any, run_specs: list[Any]) -> Any:
        run_specs = [_checked(runner, run_spec) for run_spec in run_specs]
        run_names.refuse_shared(run_specs)
        return run_all(runner, run_specs)

    return run_all_checked


def _needs_extension(run_spec: Any) -> bool:
    asked = (metrics.asked_of(run_spec, cls) for cls in (metrics.LiftData, metrics.ScoreBy))
    return Variant.of(run_spec).is_extended or any(asked) or _is_from_file(run_spec)


def _is_from_file(run_spec: Any) -> bool:
    return bool(run_spec.scenario_spec.class_name.startswith("compat.helm."))


def check_before_hand_off(run_all: Any) -> Any:
    @wraps(run_all)
    def hand_off(runner: Any, run_specs: list[Any]) -> Any:
        if any(map(_needs_extension, run_specs)) and not activation.hook_files():
            raise CompatError(
                "Slurm workers are new processes, which install() does not reach; "
                "run `helm-compat enable`"
            )
        return run_all(runner, run_specs)

    return check_all_first(hand_off)


def check_run_first(run_one: Any) -> Any:
    @wraps(run_one)
    def run_checked(runner: Any, run_spec: Any) -> Any:
        run_spec = _checked(runner, run_spec)
        answer = None if runner.dry_run else runner.executor.process
        calls = model_calls.ModelCalls(answer, runner.tokenizer_service)
        cache = runner.instances_path if runner.cache_instances else None
        services = (runner.tokenizer_service, runner.metric_service)
        with (
            model_calls.recording(calls, runner.executor, runner.annotator_executor, *services),
            running(ActiveRun(run_spec, calls, cache, _try_metrics)),
        ):
            if cache and _is_from_file(run_spec) and not _can_be_cached(run_spec.scenario_spec):
                return _run_without_cache(run_one, runner, run_spec)
            try:
                return run_one(runner, run_spec)
            except instance_cache.UnusableCacheError as error:
                _warn_of_unusable_cache(error, runner)
            return _run_without_cache(run_one, runner, run_spec)

    return run_checked


def _can_be_cached(scenario_spec: Any) -> bool:
    """HELM makes a folder's name of the args as they are, a path's ``..`` and all."""
    name = ",".join(f"{key}={value}" for key, value in scenario_spec.args.items())
    return ".." not in name and len(f"{FROM_FILE}:{name}".encode()) <= 255


def _warn_of_unusable_cache(reason: Exception, runner: Any) -> None:
    from helm.common.hierarchical_logger import hwarn

    hwarn(
        f"The scenario is loaded again and its cached instances are not used, because {reason}. "
        f"If the scenario has changed, delete its folder in {runner.instances_path}"
    )


def _run_without_cache(run_one: Any, runner: Any, run_spec: Any) -> Any:
    runner.cache_instances = False
    try:
        return run_one(runner, run_spec)
    finally:
        runner.cache_instances = True


class _ObservedMetric:
    """Shows a metric the built-in method, and keeps its result for ``score_by``."""

    def __init__(self, metric: Any) -> None:
        self._metric = metric

    def __str__(self) -> str:
        return str(self._metric)

    def evaluate(self, scenario_state: Any, *args: Any, **kwargs: Any) -> Any:
        def evaluate(state: Any) -> Any:
            return self._metric.evaluate(built_in.for_metrics(state), *args, **kwargs)

        if isinstance(self._metric, metrics.ScoreBy):
            return self._metric.evaluate(scenario_state)
        result = evaluate(scenario_state)
        if run := ACTIVE_RUN.get():
            run.record(Evaluation(scenario_state, result, evaluate))
        return result


def observe_metrics(create_metric: Any) -> Any:
    return lambda metric_spec: _ObservedMetric(create_metric(metric_spec))


def spell_args_as_text(raw_run_spec: dict[str, Any]) -> None:
    spec = raw_run_spec["adapter_spec"]
    if isinstance(spec.get("args"), dict):
        spec["args"] = json.dumps(spec["args"], ensure_ascii=False)


def adjust_written_json(to_dict: Any) -> Any:
    from helm.benchmark.adaptation.scenario_state import ScenarioState
    from helm.benchmark.run_spec import RunSpec
    from helm.benchmark.scenarios.scenario import Instance

    @wraps(to_dict)
    def asdict_without_nones(obj: Any) -> Any:
        raw = to_dict(obj)
        if isinstance(obj, RunSpec):
            spell_args_as_text(raw)
        elif isinstance(obj, ScenarioState) and (run := ACTIVE_RUN.get()) and run.calls.made:
            run.calls.store(obj.request_states, raw)
        elif isinstance(obj, Instance):  # A runner writes a lone instance only to the cache.
            instance_cache.add_outline(obj, raw)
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
