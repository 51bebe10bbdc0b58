"""What changes in HELM's runners, from the checks before a run to the files after it."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any

from compat.errors import CompatError
from compat.helm import activation, active_run, adapters, checks, metrics, subclasses
from compat.helm.active_run import ACTIVE_RUN, ActiveRun, Evaluation, ModelCalls, running
from compat.helm.declared_args import args_in_effect
from compat.helm.entry_syntax import FROM_FILE, answer_column, is_from_file
from compat.helm.fields import check_finite_args
from compat.helm.messages import log_warning
from compat.model.specs import is_class_name
from compat.naming.runs import Variant
from compat.values import exact_text, parse_args_text

NAME_ADVICE = "put what differs in RunSpec.name"


def checked_spec(run_spec: Any) -> Any:
    """Check the run's method, args and ``lift_data``, and fill in what the run's files record.

    That is ``behaves_like``, and the default of each declared arg that was not given.
    """
    check_finite_args(run_spec.adapter_spec.args)
    run_spec = adapters.with_behaves_like(run_spec)
    spec = run_spec.adapter_spec
    if is_class_name(spec.method):
        args = args_in_effect(adapters.adapter_class(spec.method), spec.args)
        run_spec = replace(run_spec, adapter_spec=replace(spec, args=args))
    if answer_column(run_spec) is not None:
        from compat.helm.scenarios import register_deployment

        register_deployment(spec)
    metrics.layout_of(run_spec)
    return run_spec


def _checked(runner: Any, run_spec: Any) -> Any:
    run_spec = checked_spec(run_spec)
    if not (runner.skip_instances or runner.cache_instances_only):
        _refuse_overwriting(run_spec, runner._get_run_path(run_spec))
    return run_spec


def _check_metrics(runner: Any, run_spec: Any) -> None:
    # An ordinary run is left as HELM has it. `adapter=` may name a built-in method too.
    if not (_needs_extension(run_spec) or re.search("[:,]adapter=", run_spec.name)):
        return
    is_done = runner._is_run_completed(runner._get_run_path(run_spec))
    is_skipped = runner.skip_completed_runs and is_done
    if not (is_skipped or runner.skip_instances or runner.cache_instances_only):
        checks.check_metrics(run_spec.metric_specs, import_helms=not runner.dry_run)


def check_all_first(run_all: Any, runner: Any, run_specs: list[Any]) -> Any:
    run_specs = [_checked(runner, run_spec) for run_spec in run_specs]
    refuse_shared(run_specs)
    for run_spec in run_specs:
        _check_metrics(runner, run_spec)
    return run_all(runner, run_specs)


def _needs_extension(run_spec: Any) -> bool:
    ours = (metrics.metrics_of_class(run_spec, cls) for cls in (metrics.LiftData, metrics.ScoreBy))
    return Variant.of(run_spec).is_extended or any(ours) or is_from_file(run_spec)


def check_before_slurm(run_all: Any, runner: Any, run_specs: list[Any]) -> Any:
    if any(map(_needs_extension, run_specs)) and not activation.hook_files():
        raise CompatError(
            "Slurm workers are new processes, which install() does not reach; "
            "run `helm-compat enable`"
        )
    return check_all_first(run_all, runner, run_specs)


def check_run_first(run_one: Any, runner: Any, run_spec: Any) -> None:
    run_spec = _checked(runner, run_spec)
    answer = None if runner.dry_run else runner.executor.process
    run = ActiveRun(run_spec, ModelCalls(answer, runner.tokenizer_service))
    executors = (runner.executor, runner.annotator_executor)
    with running(run, *executors, runner.tokenizer_service, runner.metric_service):
        if runner.cache_instances and not _can_be_cached(run_spec):
            _run_without_cache(run_one, runner, run_spec)
        else:
            _run_with_usable_cache(run_one, runner, run_spec)
    if run.refusals:
        raise CompatError(
            f"the run is written to {runner._get_run_path(run_spec)}, but lacks scores by "
            f"category: {'; '.join(dict.fromkeys(run.refusals))}"
        )


def _can_be_cached(run_spec: Any) -> bool:
    if not is_from_file(run_spec):
        return True
    # HELM names the cache's folder with the args as they are, even a path that has `..`.
    name = ",".join(f"{key}={value}" for key, value in run_spec.scenario_spec.args.items())
    is_safe_name = ".." not in name and len(f"{FROM_FILE}:{name}".encode()) <= 255
    # Stored answers are read with the instances, and the cache does not hold them.
    return is_safe_name and answer_column(run_spec) is None


def _run_with_usable_cache(run_one: Any, runner: Any, run_spec: Any) -> None:
    try:
        run_one(runner, run_spec)
    except subclasses.UnusableCacheError as reason:
        log_warning(
            f"The scenario is loaded again and its cached instances are not used, because {reason}."
            f" If the scenario has changed, delete its folder in {runner.instances_path}"
        )
        _run_without_cache(run_one, runner, run_spec)


def _run_without_cache(run_one: Any, runner: Any, run_spec: Any) -> None:
    runner.cache_instances = False
    try:
        run_one(runner, run_spec)
    finally:
        runner.cache_instances = True


def build_adapters(get_built_in: Any) -> Any:
    """Have HELM's factory build custom adapters too, and put the checks around the run's own."""

    @wraps(get_built_in)
    def get_adapter(spec: Any, tokenizer_service: Any) -> Any:
        # An adapter may build others to help it, but only the first one's requests are the run's.
        run = ACTIVE_RUN.get()
        is_first = run is not None and not run.has_adapter
        if run:
            run.has_adapter = True
        if is_class_name(spec.method):
            adapter = adapters.build(adapters.adapter_class(spec.method), spec, tokenizer_service)
        else:
            adapter = get_built_in(spec, tokenizer_service)
        if (calls := active_run.calls_of(tokenizer_service)) is not None:
            active_run.connect(adapter, calls)
        if run and is_first:
            if is_from_file(run.spec) and answer_column(run.spec) is None:
                checks.check_room(getattr(adapter, "window_service", None), spec)
            adapter.adapt = partial(_adapt_for_run, checks.checked(adapter.adapt, run), run.calls)
        return adapter

    return staticmethod(get_adapter)


def _adapt_for_run(adapt: Any, calls: ModelCalls, instances: list[Any], parallelism: int) -> Any:
    """Drop the results that rest on a dry run's empty answers, so that no file holds them."""
    states = adapt(instances, parallelism)
    return [replace(state, result=None) for state in states] if calls.gave_empty_answers else states


class _ObservedMetric:
    """Shows a metric the built-in method, and keeps its result for ``score_by``."""

    def __init__(self, metric: Any) -> None:
        self._metric = metric

    def __str__(self) -> str:
        return str(self._metric)

    def evaluate(self, scenario_state: Any, *args: Any, **kwargs: Any) -> Any:
        def evaluate(state: Any) -> Any:
            return self._metric.evaluate(adapters.for_metrics(state), *args, **kwargs)

        if isinstance(self._metric, metrics.ScoreBy):
            return self._metric.evaluate(scenario_state)
        result = evaluate(scenario_state)
        if run := ACTIVE_RUN.get():
            run.record(Evaluation(scenario_state, result, evaluate))
        return result


def observe_metrics(create_metric: Any, metric_spec: Any) -> Any:
    return _ObservedMetric(create_metric(metric_spec))


def spell_args_as_text(raw_run_spec: dict[str, Any]) -> None:
    """Turn ``args`` into JSON text, since an object there blanks HELM's run page."""
    spec = raw_run_spec["adapter_spec"]
    if isinstance(spec.get("args"), dict):
        spec["args"] = json.dumps(spec["args"], ensure_ascii=False)


def adjust_written_json(to_dict: Any, obj: Any) -> Any:
    from helm.benchmark.adaptation.scenario_state import ScenarioState
    from helm.benchmark.run_spec import RunSpec
    from helm.benchmark.scenarios.scenario import Instance

    raw = to_dict(obj)
    if isinstance(obj, RunSpec):
        spell_args_as_text(raw)
    elif isinstance(obj, ScenarioState) and (run := ACTIVE_RUN.get()) and run.calls.made:
        run.calls.store(obj.request_states, raw)
    elif isinstance(obj, Instance):  # A runner writes a lone instance only to the cache.
        subclasses.add_outline(obj, raw)
    return raw


def keep_adapter_annotations(execute: Any, executor: Any, scenario_state: Any) -> Any:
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


def refuse_shared(run_specs: list[Any]) -> None:
    """Refuse runs that are about to be written to one folder."""
    first_of_name: dict[str, Any] = {}
    for run_spec in run_specs:
        first = first_of_name.setdefault(run_spec.name, run_spec)
        one, other = Variant.of(first), Variant.of(run_spec)
        if one != other or (one.is_extended and first != run_spec):
            difference = (
                f"one has {one}, the other {other}" if one != other else "their specs differ"
            )
            raise CompatError(
                f"two runs named {run_spec.name!r} would overwrite each other: {difference}; "
                + NAME_ADVICE
            )


def _refuse_overwriting(run_spec: Any, run_path: str) -> None:
    """Refuse to replace, or to skip as completed, an earlier run with another method or args."""
    try:
        spec = json.loads(Path(run_path, "run_spec.json").read_bytes())["adapter_spec"]
        method, args = spec["method"], spec.get("args")
        args = parse_args_text(args) if isinstance(args, str) else args
    except (OSError, ValueError, KeyError):
        return  # No run, or the remains of an interrupted one, which HELM starts again.
    now = Variant.of(run_spec)
    if method == now.method and is_class_name(method):
        # The earlier run lacks an arg that was declared since, and helm-compat 0.3 stored no
        # defaults. Neither makes it another run.
        with suppress(CompatError):
            args = args_in_effect(adapters.adapter_class(method), args)
    earlier = Variant(method, exact_text(args))
    if are_different_runs(earlier, now):
        raise CompatError(
            f"holds a run with {earlier}, which one with {now} would overwrite; to keep both, "
            f"give what differs as args.KEY=VALUE, {NAME_ADVICE}, or use another --suite; "
            "to replace it, delete that folder",
            file=run_path,
        )


def are_different_runs(one: Variant, other: Variant) -> bool:
    """Whether two runs of one name must both be kept. HELM replaces an ordinary run, as ever."""
    return one != other and (one.is_extended or other.is_extended)
