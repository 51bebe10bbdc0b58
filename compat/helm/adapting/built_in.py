"""Shows HELM's code that switches on ``method`` the built-in that a custom adapter behaves like."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import wraps
from typing import Any

from compat.helm.adapting.methods import with_behaves_like
from compat.summaries.variants import is_class_name


def _is_custom(holder: Any) -> bool:
    return is_class_name(holder.adapter_spec.method)


def _with_method(holder: Any, method: str) -> Any:
    return replace(holder, adapter_spec=replace(holder.adapter_spec, method=method))


def _as_built_in(holder: Any, request_states: Iterable[Any] = ()) -> Any:
    """Copy a run spec or scenario state. With nothing declared, the requests tell the method."""
    return _with_method(holder, holder.adapter_spec.behaves_like or _method_of(request_states))


def _method_of(request_states: Iterable[Any]) -> str:
    modes = {state.request_mode for state in request_states if state.reference_index is not None}
    if "calibration" in modes:
        return "multiple_choice_separate_calibrated"
    return "multiple_choice_separate_original" if modes else "generation"


def record_in_run_specs(construct: Any) -> Any:
    @wraps(construct)
    def construct_run_specs(*args: Any, **kwargs: Any) -> list[Any]:
        return [
            _stop_without_newlines(with_behaves_like(spec)) if _is_custom(spec) else spec
            for spec in construct(*args, **kwargs)
        ]

    return construct_run_specs


def _stop_without_newlines(run_spec: Any) -> Any:
    from helm.benchmark.model_metadata_registry import NO_NEWLINES_TAG, model_has_tag
    from helm.benchmark.run_expander import StopRunExpander

    spec = _as_built_in(run_spec).adapter_spec
    generates = spec.method in ("generation", "multiple_choice_joint")
    if generates and model_has_tag(spec.model, NO_NEWLINES_TAG):
        (run_spec,) = StopRunExpander("hash").expand(run_spec)
    return run_spec


def show_to_expander(expand: Any) -> Any:
    @wraps(expand)
    def expand_as_built_in(expander: Any, run_spec: Any) -> Any:
        if not _is_custom(run_spec):
            return expand(expander, run_spec)
        expanded = expand(expander, _as_built_in(with_behaves_like(run_spec)))
        return [_with_method(each, run_spec.adapter_spec.method) for each in expanded]

    return expand_as_built_in


class _MetricOfBuiltIn:
    def __init__(self, metric: Any) -> None:
        self._metric = metric

    def __str__(self) -> str:
        return str(self._metric)

    def evaluate(self, scenario_state: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_custom(scenario_state):
            scenario_state = _as_built_in(scenario_state, scenario_state.request_states)
        return self._metric.evaluate(scenario_state, *args, **kwargs)


def show_to_metric(create_metric: Any) -> Any:
    return lambda metric_spec: _MetricOfBuiltIn(create_metric(metric_spec))


def show_to_display(write_display: Any) -> Any:
    @wraps(write_display)
    def write_as_built_in(run_path: str, run_spec: Any, *args: Any, **kwargs: Any) -> Any:
        from helm.benchmark.presentation.run_display import _read_scenario_state

        if _is_custom(run_spec):
            state_file = os.path.join(run_path, "scenario_state.json")
            must_look = run_spec.adapter_spec.behaves_like is None and os.path.exists(state_file)
            states = _read_scenario_state(state_file).request_states if must_look else ()
            run_spec = _as_built_in(run_spec, states)
        return write_display(run_path, run_spec, *args, **kwargs)

    return write_as_built_in
