"""The requests that adapters and annotators make themselves, and their record in the run."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

from compat.errors import CompatError, describe
from compat.helm.adapting.tokens import TokenCounter

_ATTRIBUTE = "_helm_compat_calls"
_FORMAT = 1


def call_model(adapter: Any, request: Any, *, instance: Any = None) -> Any:
    """Send a HELM ``Request`` from an adapter or an annotator, and return its ``RequestResult``.

    The request goes through the run's cache, retries and error handling, and is stored in
    ``scenario_state.json`` with its result and token counts. In a dry run or a preview nothing is
    sent, and every completion is empty.

    ``adapter`` is the adapter or annotator that asks. ``instance`` is the instance, or the id of
    the one, that the request is for. ``generate_requests`` and ``annotate`` need not give it.

    Raises ``CompatError`` outside a run, and HELM's ``ExecutorError`` if the request fails::

        first = call_model(self, replace(state.request, prompt="Think aloud: ..."))
        thoughts = first.completions[0].text
    """
    from helm.common.request import Request

    subject = _SUBJECT.get()
    calls = calls_of(adapter) or (subject.calls if subject else None)
    if calls is None:
        raise CompatError(
            "call_model works only during adapt() or annotate(), for the adapter or annotator that "
            "HELM's runner built; in a test, use compat.helm.testing.adapt"
        )
    if not isinstance(request, Request):
        raise CompatError(f"call_model takes a HELM Request, not {describe(request)}")
    if instance is not None:
        subject = _Subject(calls, instance, subject.trial if subject else None)
    return calls.send(request, f"{type(adapter).__module__}.{type(adapter).__qualname__}", subject)


@dataclass
class _Subject:
    """The instance, or its id, and the trial that calls are being made for."""

    calls: "ModelCalls"
    instance: Any
    trial: int | None


_SUBJECT: ContextVar[_Subject | None] = ContextVar("subject", default=None)


@dataclass
class Call:
    """One use of ``call_model``. It holds copies, which the caller cannot change."""

    caller: str
    request: Any
    result: Any
    subject: _Subject | None


@dataclass
class ModelCalls:
    """The calls of one run. ``answer`` fills in a request state's result; a dry run has none."""

    answer: Callable[[Any], Any] | None
    tokenizer_service: Any
    made: list[Call] = field(default_factory=list)
    # Keyed by repr, since requests hold lists. A repeated request would be a cache hit.
    sent: dict[str, Any] = field(default_factory=dict)

    def send(self, request: Any, caller: str, subject: _Subject | None) -> Any:
        # A conversation's list of messages goes on growing after the call.
        state = state_of(copy.deepcopy(request))
        self.sent[repr(request)] = state
        result = self.answer(state).result if self.answer else result_with("", request)
        self.made.append(Call(caller, state.request, copy.deepcopy(result), subject))
        return result

    def has_answered(self, state: Any) -> bool:
        return state.result is not None and repr(state.request) in self.sent

    def hand_over(self, states: list[Any]) -> list[Any]:
        """Forget each call that the adapter returns as a request state, which will record it."""
        returned = Counter(repr((s.request, s.result)) for s in states if self.has_answered(s))
        if returned:
            made, self.made = self.made, []
            for call in made:
                returned[key := repr((call.request, call.result))] -= 1
                if returned[key] < 0:
                    self.made.append(call)
        # The empty result of a dry run is not the model's, so it must not reach the files.
        return states if self.answer else [replace(state, result=None) for state in states]

    def by_state(self, states: list[Any]) -> dict[int | None, list[Call]]:
        """The calls by the position of their instance's first state, or by None if it has none."""
        positions: dict[Any, int] = {}
        for position, state in enumerate(states):
            for key in _keys(state.instance):
                positions.setdefault((key, state.train_trial_index), position)
                positions.setdefault((key, None), position)
        found: dict[int | None, list[Call]] = {}
        for call in self.made:
            subject = call.subject
            keys = [(key, subject.trial) for key in _keys(subject.instance)] if subject else []
            place = next((positions[key] for key in keys if key in positions), None)
            found.setdefault(place, []).append(call)
        return found

    def store(self, states: list[Any], raw_scenario_state: dict[str, Any]) -> None:
        """Add the calls to the JSON of a scenario state, as ``compat.ModelCall`` describes them."""
        from helm.common.general import asdict_without_nones

        counter = TokenCounter(self.tokenizer_service)

        def stored(call: Call) -> dict[str, Any]:
            values = {
                "format": _FORMAT,
                "caller": call.caller,
                "request": asdict_without_nones(call.request),
                "num_prompt_tokens": counter.of_prompt(call.request),
            }
            if self.answer:
                values["num_output_tokens"] = counter.of_output(call.request, call.result)
                values["result"] = asdict_without_nones(call.result)
            return {key: value for key, value in values.items() if value is not None}

        raw_states = raw_scenario_state["request_states"]
        for position, calls in self.by_state(states).items():
            holder = raw_scenario_state if position is None else raw_states[position]
            holder["model_calls"] = [stored(call) for call in calls]


def _keys(instance: Any) -> list[Any]:
    """An instance is known by its object or, once an adapter has copied that, by its id."""
    if isinstance(instance, str):
        return [(instance, None)]
    return [id(instance), (instance.id, instance.perturbation)]


def state_of(request: Any) -> Any:
    """A request state for a request that has no instance of its own."""
    from helm.benchmark.adaptation.request_state import RequestState
    from helm.benchmark.scenarios.scenario import Input, Instance

    return RequestState(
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


def result_with(text: str, request: Any) -> Any:
    """A result that no model gave, with ``text`` as each completion."""
    from helm.common.request import GeneratedOutput, RequestResult, Token

    outputs = [
        GeneratedOutput(text, 0.0, [Token(text, 0.0)] if text else [])
        for _ in range(request.num_completions)
    ]
    return RequestResult(success=True, embedding=[], completions=outputs, cached=False)


@contextmanager
def recording(calls: ModelCalls, *holders: Any) -> Iterator[None]:
    """Hang a run's calls on objects that HELM hands to adapters, annotators and metrics."""
    earlier = calls_of(holders[0])
    for holder in holders:
        setattr(holder, _ATTRIBUTE, calls)
    try:
        yield
    finally:
        for holder in holders:
            setattr(holder, _ATTRIBUTE, earlier)


def calls_of(holder: Any) -> ModelCalls | None:
    return getattr(holder, _ATTRIBUTE, None)


def connect(adapter: Any, calls: ModelCalls) -> None:
    """Let the adapter call the model, and note which instance each of its calls is for."""
    setattr(adapter, _ATTRIBUTE, calls)
    if type(adapter).__module__.startswith("helm."):
        return
    # The class is changed and not the object, so that a copy of the adapter still runs as itself.
    owner: Any = next((c for c in type(adapter).__mro__ if "generate_requests" in vars(c)), object)
    generate = vars(owner).get("generate_requests")
    if inspect.isfunction(generate) and not hasattr(generate, _ATTRIBUTE):
        owner.generate_requests = _noting_instance(generate)


def _noting_instance(generate: Any) -> Any:
    from helm.benchmark.scenarios.scenario import Instance

    @wraps(generate)
    def generate_requests(adapter: Any, /, *args: Any, **kwargs: Any) -> Any:
        instance, trial, *_ = (*args, *kwargs.values(), None, None)
        calls = calls_of(adapter)
        if not (calls and isinstance(instance, Instance) and isinstance(trial, int)):
            return generate(adapter, *args, **kwargs)
        with _calling_for(_Subject(calls, instance, trial)) as subject:
            states = generate(adapter, *args, **kwargs)
        if isinstance(states, list) and states:
            subject.instance = getattr(states[0], "instance", instance)
        return states

    setattr(generate_requests, _ATTRIBUTE, None)
    return generate_requests


@contextmanager
def _calling_for(subject: _Subject) -> Iterator[_Subject]:
    token = _SUBJECT.set(subject)
    try:
        yield subject
    finally:
        _SUBJECT.reset(token)


def serve_annotators(process: Any) -> Any:
    @wraps(process)
    def annotate(executor: Any, annotators: Any, state: Any) -> Any:
        if (calls := calls_of(executor)) is None:
            return process(executor, annotators, state)
        with _calling_for(_Subject(calls, state.instance, state.train_trial_index)):
            return process(executor, annotators, state)

    return annotate


def send_once(process: Any) -> Any:
    @wraps(process)
    def process_unanswered(executor: Any, state: Any) -> Any:
        calls = calls_of(executor)
        return state if calls and calls.has_answered(state) else process(executor, state)

    return process_unanswered


def count_in_estimate(evaluate: Any) -> Any:
    @wraps(evaluate)
    def estimate(metric: Any, scenario_state: Any, metric_service: Any, *a: Any, **k: Any) -> Any:
        states = scenario_state.request_states
        calls = calls_of(metric_service)
        if not (calls and calls.sent):
            return evaluate(metric, scenario_state, metric_service, *a, **k)
        returned = {repr(state.request) for state in states}
        others = [state for key, state in calls.sent.items() if key not in returned]
        whole = replace(scenario_state, request_states=states + others)
        result = evaluate(metric, whole, metric_service, *a, **k)
        return replace(result, per_instance_stats=result.per_instance_stats[: len(states)])

    return estimate
