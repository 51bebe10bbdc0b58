"""Builds adapters, and checks what they take and return before HELM sends the requests."""

from functools import wraps
from typing import Any

from compat.errors import CompatError, describe
from compat.helm import metrics
from compat.helm.active_run import ACTIVE_RUN, ActiveRun
from compat.helm.adapting import model_calls
from compat.helm.adapting.declared_args import declared_args
from compat.helm.adapting.methods import ASK_FOR_LIKELIHOODS, adapter_class
from compat.helm.objects.subclasses import check_parts, is_custom, parts_of
from compat.model.specs import is_class_name
from compat.values import check_data


def build_by_class_name(get_built_in: Any) -> Any:
    @wraps(get_built_in)
    def get_adapter(adapter_spec: Any, tokenizer_service: Any) -> Any:
        # An adapter may build others to help it, but only the first one's requests are the run's.
        run = ACTIVE_RUN.get()
        is_the_runs = run is not None and not run.has_adapter
        if run:
            run.has_adapter = True
        if is_class_name(adapter_spec.method):
            adapter = build(adapter_class(adapter_spec.method), adapter_spec, tokenizer_service)
        else:
            adapter = get_built_in(adapter_spec, tokenizer_service)
        if (calls := model_calls.calls_of(tokenizer_service)) is not None:
            model_calls.connect(adapter, calls)
        if run and is_the_runs:
            if run.spec.scenario_spec.class_name.startswith("compat."):
                _check_room(getattr(adapter, "window_service", None), adapter_spec)
            adapter.adapt = checked(adapter.adapt, run)
        return adapter

    return staticmethod(get_adapter)


def build(cls: Any, adapter_spec: Any, tokenizer_service: Any) -> Any:
    """An adapter of the class, with ``args`` as an attribute if it declares them."""
    if (args := declared_args(cls, adapter_spec.args)) is None:
        return cls(adapter_spec, tokenizer_service)
    # Set first, so that the adapter's own `__init__` can read them.
    adapter = cls.__new__(cls)
    adapter.args = args
    adapter.__init__(adapter_spec, tokenizer_service)
    return adapter


def checked(adapt: Any, run: ActiveRun) -> Any:
    """``adapt``, with every check that a run makes of its instances and its request states."""
    spec = run.spec.adapter_spec
    custom = is_class_name(spec.method)

    def adapt_and_check(instances: list[Any], parallelism: int) -> Any:
        _check_data(instances)
        if custom:
            _warn_of_stale_cache(instances, run)
        states = _as_states(adapt(instances, parallelism), spec.method)
        adapted = list(dict.fromkeys(state.instance for state in states))
        if custom:
            states = run.calls.hand_over(states)
            _check_data(adapted)
            _check_ids(states)
            _check_max_tokens(states, run.spec)
        check_parts(adapted)
        for cut in metrics.asked_of(run.spec, metrics.ScoreBy):
            metrics.check_path(cut.path, adapted)
        # What an adapter makes of a dry run's empty answers says nothing of a real run.
        run.rests_on_placeholders = bool(
            run.calls.sent and not run.calls.answer and not set(adapted) <= set(instances)
        )
        run.before_requests(run, states)
        return states

    return adapt_and_check


def _check_room(window: Any, spec: Any) -> None:
    """``from_file`` takes any ``max_tokens``, and HELM would shorten the prompt for ever."""
    too_many = window and spec.max_tokens > window.max_request_length
    if too_many and not window.fits_within_context_window("", spec.max_tokens):
        raise CompatError(
            f"max_tokens={spec.max_tokens} leaves no room for a prompt in the "
            f"{window.max_request_length} tokens of {spec.model}; set a lower max_tokens"
        )


def _as_states(returned: Any, method: str) -> list[Any]:
    from helm.benchmark.adaptation.request_state import RequestState

    states = list(returned) if hasattr(returned, "__iter__") else [returned]
    for state in states:
        if not isinstance(state, RequestState):
            raise CompatError(f"{method} returned {describe(state)}; return a list of RequestState")
    return states


def _check_max_tokens(states: list[Any], run_spec: Any) -> None:
    """An adapter may have copied into its requests a setting that was meant for another kind."""
    spec = run_spec.adapter_spec
    if spec.behaves_like not in ASK_FOR_LIKELIHOODS:
        return
    reads_last_tokens = any("BasicReferenceMetric" in m.class_name for m in run_spec.metric_specs)
    for request in (state.request for state in states):
        if request.max_tokens == 0 and not (request.echo_prompt or request.embedding):
            raise CompatError(
                f"{spec.method} asks for max_tokens=0 without echo_prompt, so the model would "
                'return nothing; give the class behaves_like = "generation" if it asks for '
                "replies, or set echo_prompt=True in its requests if it asks for likelihoods"
            )
        if request.max_tokens and request.echo_prompt and reads_last_tokens:
            raise CompatError(
                f"{spec.method} asks for likelihoods with max_tokens={request.max_tokens}, so HELM "
                "would score the model's reply and not the reference; give its requests "
                "max_tokens=0"
            )


def _check_data(instances: list[Any]) -> None:
    """The constructor has checked data, but a dict can be changed afterwards."""
    for instance in instances:
        try:
            check_data(instance.data)
        except CompatError as error:
            raise CompatError(f"{error.reason} (instance {instance.id})", keys=error.keys) from None


def _check_ids(states: list[Any]) -> None:
    """Metrics would fail on a missing or shared id, but only after the model was called."""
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


def _has_subclass(instances: list[Any]) -> bool:
    return any(is_custom(part) for _, part in parts_of(instances[0]))


def _warn_of_stale_cache(instances: list[Any], run: ActiveRun) -> None:
    from helm.common.hierarchical_logger import hwarn

    if run.instance_cache is None:
        return
    own_scenario = not run.spec.scenario_spec.class_name.startswith(("helm.", "compat."))
    none_has_data = instances and all(each.data is None for each in instances)
    if own_scenario and none_has_data and not _has_subclass(instances):
        hwarn(
            "No instance has data. If the scenario sets data, the cached instances are out of "
            f"date: delete the scenario's folder in {run.instance_cache}"
        )
