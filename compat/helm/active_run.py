"""The state of the run in progress, above all the requests that it makes with ``call_model``.

HELM does not hand the run to the code that the extension patches, so that code finds it here.
"""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.helm.messages import log_warning

_ATTRIBUTE = "_helm_compat_calls"
_CALL_FORMAT = 1


class Evaluation(NamedTuple):
    """What one metric made of a scenario state, and a way to have it score another."""

    scenario_state: Any
    result: Any
    evaluate: Callable[[Any], Any]


@dataclass
class ActiveRun:
    """A run between the start and the end of ``Runner.run_one``."""

    spec: Any
    calls: "ModelCalls"
    has_adapter: bool = False
    # The answers that `from_file` read from its file, by instance id.
    stored_answers: dict[str, Any] | None = None
    evaluations: list[Evaluation] = field(default_factory=list)
    # What `score_by` could not do. The model has answered by then, so the run is written first.
    refusals: list[str] = field(default_factory=list)

    def record(self, evaluation: Evaluation) -> None:
        # The REEval runner scores many scenario states, and only the latest is of use.
        state = evaluation.scenario_state
        earlier = [kept for kept in self.evaluations if kept.scenario_state is state]
        self.evaluations = [*earlier, evaluation]


ACTIVE_RUN: ContextVar[ActiveRun | None] = ContextVar("active_run", default=None)


@contextmanager
def running(run: ActiveRun, *services: Any) -> Iterator[None]:
    """Make ``run`` the active run.

    HELM's threads do not inherit context variables, so the run's calls are also attached to the
    ``services`` that HELM hands to adapters, annotators and metrics.
    """
    earlier = calls_of(services[0])
    for service in services:
        setattr(service, _ATTRIBUTE, run.calls)
    token = ACTIVE_RUN.set(run)
    try:
        yield
    finally:
        ACTIVE_RUN.reset(token)
        for service in services:
            setattr(service, _ATTRIBUTE, earlier)


def calls_of(holder: Any) -> "ModelCalls | None":
    return getattr(holder, _ATTRIBUTE, None)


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

    context = _CALL_CONTEXT.get()
    calls = calls_of(adapter) or (context.calls if context else None)
    if calls is None:
        raise CompatError(
            "call_model works only during adapt() or annotate(), for the adapter or annotator that "
            "HELM's runner built; in a test, use compat.helm.testing.adapt"
        )
    if not isinstance(request, Request):
        raise CompatError(f"call_model takes a HELM Request, not {describe(request)}")
    if instance is not None:
        context = _CallContext(calls, instance, context.trial if context else None)
    return calls.send(request, f"{type(adapter).__module__}.{type(adapter).__qualname__}", context)


@dataclass
class _CallContext:
    """The instance, or its id, and the trial that calls are being made for."""

    calls: "ModelCalls"
    instance: Any
    trial: int | None


_CALL_CONTEXT: ContextVar[_CallContext | None] = ContextVar("call_context", default=None)


@dataclass
class RecordedCall:
    """One use of ``call_model``. It holds copies, which the caller cannot change."""

    caller: str
    request: Any
    result: Any
    context: _CallContext | None


@dataclass
class ModelCalls:
    """The calls of one run. ``answer`` fills in a request state's result; a dry run has none."""

    answer: Callable[[Any], Any] | None
    tokenizer_service: Any
    made: list[RecordedCall] = field(default_factory=list)
    # The distinct requests, by repr since they hold lists. A repeated one would be a cache hit.
    sent: dict[str, Any] = field(default_factory=dict)
    # The positions of the request states whose result is the adapter's own, and no model's.
    never_sent: set[int] = field(default_factory=set)

    @property
    def gave_empty_answers(self) -> bool:
        return bool(self.sent) and self.answer is None

    def send(self, request: Any, caller: str, context: _CallContext | None) -> Any:
        # Copy the request, because a conversation's list of messages grows after the call.
        state = _state_of(copy.deepcopy(request))
        self.sent[repr(request)] = state
        result = self.answer(state).result if self.answer else result_with("", request)
        self.made.append(RecordedCall(caller, state.request, copy.deepcopy(result), context))
        return result

    def note_results(self, states: list[Any]) -> None:
        """Note which results the adapter made itself, and did not get from ``call_model``.

        A call that the adapter returns as a request state is dropped, since the state records it.
        """
        exchanges = {
            position: _exchange(state)
            for position, state in enumerate(states)
            if state.result is not None
        }
        if not exchanges:
            return
        of_calls = [_exchange(call) for call in self.made]
        known = set(of_calls)
        self.never_sent = {position for position in exchanges if exchanges[position] not in known}
        returned, kept = Counter(exchanges.values()), []
        for call, exchange in zip(self.made, of_calls, strict=True):
            if returned[exchange]:
                returned[exchange] -= 1
            else:
                kept.append(call)
        self.made = kept

    def by_state(self, states: list[Any]) -> dict[int | None, list[RecordedCall]]:
        """The calls by the position of their instance's first state, or by None if it has none."""
        positions: dict[Any, int] = {}
        for position, state in enumerate(states):
            for key in _instance_keys(state.instance):
                positions.setdefault((key, state.train_trial_index), position)
                positions.setdefault((key, None), position)
        found: dict[int | None, list[RecordedCall]] = {}
        for call in self.made:
            place = None
            if context := call.context:
                keys = [(key, context.trial) for key in _instance_keys(context.instance)]
                place = next((positions[key] for key in keys if key in positions), None)
            found.setdefault(place, []).append(call)
        return found

    def store(self, states: list[Any], raw_scenario_state: dict[str, Any]) -> None:
        """Add the calls to the JSON of a scenario state, as ``compat.ModelCall`` describes them."""
        from helm.common.general import asdict_without_nones

        counter = TokenCounter(self.tokenizer_service)

        def stored(call: RecordedCall) -> dict[str, Any]:
            values = {
                "format": _CALL_FORMAT,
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


def _exchange(state_or_call: Any) -> str:
    """A request and its result, as text that can be compared and hashed."""
    return repr((state_or_call.request, state_or_call.result))


def _instance_keys(instance: Any) -> list[Any]:
    """An instance is known by its object or, once an adapter has copied that, by its id."""
    if isinstance(instance, str):
        return [(instance, None)]
    return [id(instance), (instance.id, instance.perturbation)]


def _state_of(request: Any) -> Any:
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


def connect(adapter: Any, calls: ModelCalls) -> None:
    """Let the adapter call the model, and note which instance each of its calls is for."""
    setattr(adapter, _ATTRIBUTE, calls)
    if type(adapter).__module__.startswith("helm."):
        return
    # The class is changed and not the object, so that a copy of the adapter still runs as itself.
    owners = (cls for cls in type(adapter).__mro__ if "generate_requests" in vars(cls))
    owner: Any = next(owners, object)
    generate = vars(owner).get("generate_requests")
    if inspect.isfunction(generate) and not hasattr(generate, _ATTRIBUTE):
        owner.generate_requests = _noting_instance(generate)


def _noting_instance(generate: Any) -> Any:
    from helm.benchmark.scenarios.scenario import Instance

    @wraps(generate)
    def generate_requests(adapter: Any, /, *args: Any, **kwargs: Any) -> Any:
        # HELM's adapters take the instance and the trial first. One's own may take fewer.
        instance, trial, *_ = (*args, *kwargs.values(), None, None)
        calls = calls_of(adapter)
        if not (calls and isinstance(instance, Instance) and isinstance(trial, int)):
            return generate(adapter, *args, **kwargs)
        with _calling_for(_CallContext(calls, instance, trial)) as context:
            states = generate(adapter, *args, **kwargs)
        if isinstance(states, list) and states:
            context.instance = getattr(states[0], "instance", instance)
        return states

    setattr(generate_requests, _ATTRIBUTE, None)
    return generate_requests


@contextmanager
def _calling_for(context: _CallContext) -> Iterator[_CallContext]:
    token = _CALL_CONTEXT.set(context)
    try:
        yield context
    finally:
        _CALL_CONTEXT.reset(token)


def connect_annotators(process: Any, executor: Any, annotators: Any, state: Any) -> Any:
    if (calls := calls_of(executor)) is None:
        return process(executor, annotators, state)
    with _calling_for(_CallContext(calls, state.instance, state.train_trial_index)):
        return process(executor, annotators, state)


def keep_results(process: Any, executor: Any, state: Any) -> Any:
    is_answered = state.result is not None and calls_of(executor) is not None
    return state if is_answered else process(executor, state)


def ask_again_in_trials(add_trials: Any, adapter: Any, states: list[Any]) -> Any:
    """Drop the model's answer from the copies that ``num_trials`` makes of a request state."""
    with_trials, calls = add_trials(adapter, states), calls_of(adapter)
    if not (calls and calls.made and len(with_trials) > len(states)):
        return with_trials
    of_model = {_exchange(call) for call in calls.made}
    for position in range(len(states), len(with_trials)):
        if _exchange(states[position % len(states)]) in of_model:
            with_trials[position] = replace(with_trials[position], result=None)
    return with_trials


def answer_chats(make_request: Any, client: Any, request: Any) -> Any:
    """Have ``simple/model1`` read a chat's messages, or the text beside media, as its prompt."""
    return make_request(client, replace(request, prompt=prompt_text(request)))


def estimate(
    evaluate: Any, metric: Any, scenario_state: Any, service: Any, *args: Any, **kwargs: Any
) -> Any:
    """Have a dry run count the calls to the model, and no request that is never sent."""
    calls = calls_of(service)
    if not (calls and (calls.sent or calls.never_sent)):
        return evaluate(metric, scenario_state, service, *args, **kwargs)
    numbered = enumerate(scenario_state.request_states)
    states = [state for position, state in numbered if position not in calls.never_sent]
    returned = {repr(state.request) for state in states}
    others = [state for key, state in calls.sent.items() if key not in returned]
    whole = replace(scenario_state, request_states=states + others)
    result = evaluate(metric, whole, service, *args, **kwargs)
    return replace(result, per_instance_stats=result.per_instance_stats[: len(states)])


def prompt_text(request: Any) -> str:
    """The text that a request sends, whether as a prompt, as messages or beside media."""
    if request.messages:
        return "\n".join(str(message.get("content", "")) for message in request.messages)
    return str(request.multimodal_prompt.text if request.multimodal_prompt else request.prompt)


class TokenCounter:
    """Counts with the tokenizer of each request's model. A count that cannot be had is None."""

    def __init__(self, tokenizer_service: Any) -> None:
        self._service = tokenizer_service
        self._unusable: set[str] = set()

    def of_prompt(self, request: Any) -> int | None:
        return self._count(prompt_text(request), request.model_deployment)

    def of_output(self, request: Any, result: Any) -> int | None:
        """The tokens that the model listed, as HELM counts them, or else those of its text."""
        echoed = self.of_prompt(request) if request.echo_prompt else 0
        total = 0
        for output in result.completions:
            count = len(output.tokens) or self._count(output.text or "", request.model_deployment)
            if count is None or echoed is None:
                return None
            total += max(count - echoed, 0)
        return total

    def _count(self, text: str, deployment: str) -> int | None:
        from helm.benchmark.window_services.window_service_factory import WindowServiceFactory

        if not text:
            return 0
        if deployment in self._unusable:
            return None
        try:
            window = WindowServiceFactory.get_window_service(deployment, self._service)
            # For a model without a tokenizer, HELM counts every text as one token.
            counts = type(window).__name__ != "NoTokenizerWindowService"
            return window.get_num_tokens(text) if counts else None
        except Exception as error:  # The requests are paid for, so the run must still be written.
            self._unusable.add(deployment)
            log_warning(f"The tokens of the requests to {deployment} are not counted: {error!r}")
            return None
