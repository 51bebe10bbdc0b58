"""Model calls that an adapter makes during ``adapt()``."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

from compat.model.errors import CompatError

_ATTRIBUTE = "_helm_compat_calls"


def call_model(adapter: Any, request: Any) -> Any:
    """Send a HELM ``Request`` from inside ``adapter.adapt()`` and return its ``RequestResult``.

    It goes through the run's cache, retries and error handling. Under ``--dry-run`` nothing is
    sent: the request joins the estimate and every completion is empty.
    """
    calls = _calls_of(adapter)
    if calls is None:
        raise CompatError(
            "call_model works only during adapt(), for the adapter that HELM's runner built"
        )
    return calls.send(request)


@dataclass
class ModelCalls:
    """The calls of one run."""

    runner: Any
    # Keyed by repr, since requests hold lists. A repeated request would be a cache hit.
    sent: dict[str, Any] = field(default_factory=dict)

    def send(self, request: Any) -> Any:
        from helm.benchmark.adaptation.request_state import RequestState
        from helm.benchmark.scenarios.scenario import Input, Instance
        from helm.common.request import GeneratedOutput, RequestResult

        state = RequestState(
            instance=Instance(Input(), []),
            reference_index=None,
            request_mode=None,
            train_trial_index=0,
            output_mapping=None,
            request=request,
            result=None,
            num_train_instances=0,
            prompt_truncated=False,
        )
        self.sent[repr(request)] = state
        if self.runner.dry_run:
            empty = [GeneratedOutput("", 0, []) for _ in range(request.num_completions)]
            return RequestResult(success=True, embedding=[], completions=empty, cached=False)
        return self.runner.executor.process(state).result

    def has_answered(self, state: Any) -> bool:
        return state.result is not None and repr(state.request) in self.sent

    def without_placeholder(self, state: Any) -> Any:
        """The empty result of a dry run is not the model's, so it must not reach the files."""
        return replace(state, result=None) if self.runner.dry_run else state


@contextmanager
def recording(runner: Any) -> Iterator[None]:
    """Hang one run's calls on the objects that HELM hands to adapters and metrics."""
    holders = (runner.tokenizer_service, runner.metric_service, runner.executor)
    earlier = _calls_of(runner.executor)
    calls = earlier or ModelCalls(runner)
    for holder in holders:
        setattr(holder, _ATTRIBUTE, calls)
    try:
        yield
    finally:
        for holder in holders:
            setattr(holder, _ATTRIBUTE, earlier)


def connect(adapter: Any, tokenizer_service: Any) -> ModelCalls | None:
    calls = _calls_of(tokenizer_service)
    setattr(adapter, _ATTRIBUTE, calls)
    return calls


def _calls_of(holder: Any) -> ModelCalls | None:
    return getattr(holder, _ATTRIBUTE, None)


def send_once(process: Any) -> Any:
    @wraps(process)
    def process_unanswered(executor: Any, state: Any) -> Any:
        calls = _calls_of(executor)
        return state if calls and calls.has_answered(state) else process(executor, state)

    return process_unanswered


def count_in_estimate(evaluate: Any) -> Any:
    @wraps(evaluate)
    def estimate(metric: Any, scenario_state: Any, metric_service: Any, *a: Any, **k: Any) -> Any:
        states = scenario_state.request_states
        calls = _calls_of(metric_service)
        if not (calls and calls.sent):
            return evaluate(metric, scenario_state, metric_service, *a, **k)
        returned = {repr(state.request) for state in states}
        others = [state for key, state in calls.sent.items() if key not in returned]
        whole = replace(scenario_state, request_states=states + others)
        result = evaluate(metric, whole, metric_service, *a, **k)
        return replace(result, per_instance_stats=result.per_instance_stats[: len(states)])

    return estimate
