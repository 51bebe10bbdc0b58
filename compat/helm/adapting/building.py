"""Builds adapters, and checks what they take and return before HELM sends the requests."""

from functools import wraps
from typing import Any

from compat.helm.adapting import model_calls
from compat.helm.adapting.methods import adapter_class
from compat.model.errors import CompatError
from compat.model.values import check_data
from compat.summaries.variants import is_class_name


def build_by_class_name(get_built_in: Any) -> Any:
    @wraps(get_built_in)
    def get_adapter(adapter_spec: Any, tokenizer_service: Any) -> Any:
        custom = is_class_name(adapter_spec.method)
        build = adapter_class(adapter_spec.method) if custom else get_built_in
        adapter = build(adapter_spec, tokenizer_service)
        calls = model_calls.connect(adapter, tokenizer_service)
        if calls is not None:
            adapter.adapt = _checked(adapter.adapt, calls, custom)
        return adapter

    return staticmethod(get_adapter)


def _checked(adapt: Any, calls: model_calls.ModelCalls, custom: bool) -> Any:
    def checked(instances: list[Any], parallelism: int) -> Any:
        _check_data(instances)
        if not custom:
            return adapt(instances, parallelism)
        _warn_of_stale_cache(instances, calls.runner)
        states = [calls.without_placeholder(state) for state in adapt(instances, parallelism)]
        _check_data(list(dict.fromkeys(state.instance for state in states)))
        _check_ids(states)
        return states

    return checked


def _check_data(instances: list[Any]) -> None:
    """The constructor has checked data, but a dict can be changed afterwards."""
    for instance in instances:
        try:
            check_data(instance.data)
        except CompatError as error:
            raise CompatError(f"{error.reason} (instance {instance.id})", keys=error.keys) from None


def _check_ids(states: list[Any]) -> None:
    """Metrics group requests by instance object, and fail on these only after the model calls."""
    seen: dict[Any, Any] = {}
    for state in states:
        instance = state.instance
        if instance.id is None:
            raise CompatError("the adapter made an instance with no id; give each a unique id")
        key = (instance.id, instance.perturbation, state.train_trial_index)
        if seen.setdefault(key, instance) is not instance:
            raise CompatError(
                f"the adapter returned two Instance objects with the id {instance.id!r}; "
                "give each new instance a unique id, and use one object for all its requests"
            )


def _warn_of_stale_cache(instances: list[Any], runner: Any) -> None:
    from helm.common.hierarchical_logger import hwarn

    if runner.cache_instances and instances and all(each.data is None for each in instances):
        hwarn(
            "No instance has data. If the scenario sets it, the instance cache is older than "
            f"that: delete the scenario's folder in {runner.instances_path}"
        )
