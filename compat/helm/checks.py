"""The checks that stop a faulty run before its requests are paid for."""

import ast
import inspect
from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import Any

from compat.errors import CompatError, describe
from compat.helm import active_run, metrics
from compat.helm.activation import defined_names, helm_source
from compat.helm.active_run import ActiveRun
from compat.helm.adapters import ASK_FOR_LIKELIHOODS, import_module
from compat.helm.subclasses import check_parts
from compat.model.notes import did_you_mean
from compat.model.specs import is_class_name
from compat.values import check_data

_BASIC_METRIC = "helm.benchmark.metrics.basic_metrics.BasicGenerationMetric"


def checked(adapt: Any, run: ActiveRun) -> Any:
    """``adapt``, with every check that a run makes of its instances and its request states."""
    spec = run.spec.adapter_spec
    custom = is_class_name(spec.method)

    def adapt_and_check(instances: list[Any], parallelism: int) -> Any:
        _check_data(instances)
        states = _as_states(adapt(instances, parallelism), spec.method)
        if run.stored_answers is not None:
            states = [_answered(state, run.stored_answers) for state in states]
        run.calls.note_results(states)
        adapted = list(dict.fromkeys(state.instance for state in states))
        if custom:
            _check_data(adapted)
            _check_ids(states)
            _check_max_tokens(states, run.spec)
            _check_perturbations(instances, states, run)
        check_parts(adapted)
        for score_by in metrics.metrics_of_class(run.spec, metrics.ScoreBy):
            metrics.check_path(score_by.path, adapted)
        return states

    return adapt_and_check


def _answered(state: Any, answers: dict[str, Any]) -> Any:
    """The request state with the answer that the file has for its instance."""
    from helm.common.request import GeneratedOutput, RequestResult

    answer = answers[state.instance.id]
    output = GeneratedOutput(answer.text, logprob=0.0, tokens=[])
    result = RequestResult(success=True, embedding=[], completions=[output], cached=False)
    if answer.choice is None:
        return replace(state, result=result)
    # HELM scores the choice that `output_mapping` gives for the answer. The file may name a
    # choice in another way than by HELM's letter.
    mapping = (state.output_mapping or {}) | {answer.text.strip(): answer.choice}
    return replace(state, result=result, output_mapping=mapping)


def check_room(window: Any, spec: Any) -> None:
    """Refuse a ``max_tokens`` for which HELM would go on shortening the prompt for ever."""
    too_many = window and spec.max_tokens > window.max_request_length
    if too_many and not window.fits_within_context_window("", spec.max_tokens):
        raise CompatError(
            f"max_tokens={spec.max_tokens} leaves no room for a prompt in the "
            f"{window.max_request_length} tokens of {spec.model}; set a lower max_tokens"
        )


def _as_states(returned: Any, method: str) -> list[Any]:
    from helm.benchmark.adaptation.request_state import RequestState
    from helm.common.request import RequestResult

    states = list(returned) if hasattr(returned, "__iter__") else [returned]
    for state in states:
        if not isinstance(state, RequestState):
            raise CompatError(f"{method} returned {describe(state)}; return a list of RequestState")
        if not (state.result is None or isinstance(state.result, RequestResult)):
            raise CompatError(
                f"{method} gave {describe(state.result)} as a result; "
                "give a RequestResult, or None to have the request sent"
            )
    return states


def _check_max_tokens(states: list[Any], run_spec: Any) -> None:
    """Refuse requests for likelihoods that leave nothing, or the wrong tokens, to score."""
    spec = run_spec.adapter_spec
    if spec.behaves_like not in ASK_FOR_LIKELIHOODS:
        return
    reads_last_tokens = any(
        "BasicReferenceMetric" in metric.class_name for metric in run_spec.metric_specs
    )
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
    """Check ``data`` again, since a dict can be changed after the constructor has checked it."""
    for instance in instances:
        try:
            check_data(instance.data)
        except CompatError as error:
            raise CompatError(f"{error.reason} (instance {instance.id})", keys=error.keys) from None


def _check_ids(states: list[Any]) -> None:
    """Refuse a missing or shared id, on which metrics would fail after the model has answered."""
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


def _check_perturbations(instances: list[Any], states: list[Any], run: ActiveRun) -> None:
    """Refuse a perturbed copy with the same requests as its original, and so the same score."""
    if not any(instance.perturbation for instance in instances):
        return
    calls = run.calls.by_state(states)
    # The requests by instance id and perturbation, and those of all instances under the id None.
    requests: dict[Any, list[Any]] = defaultdict(list)
    for position, state in enumerate(states):
        for call_or_state in (*calls.get(position, ()), state):
            request = replace(call_or_state.request, random=None)
            if request.messages:  # A model reads them in place of the prompt.
                request = replace(request, prompt="")
            requests[state.instance.id, state.instance.perturbation].append(request)
            requests[None, state.instance.perturbation].append(request)
    # A call that names no instance may be the one that carries the perturbed text.
    other_texts = [active_run.prompt_text(call.request) for call in calls.get(None, ())]
    originals = {instance.id: instance for instance in instances if not instance.perturbation}
    for copy in instances:
        original = originals.get(copy.id)
        is_changed = original and _contents(copy.input) != _contents(original.input)
        if not is_changed or copy.split == "train":
            continue
        # If the adapter made instances of its own from this one, compare all the requests.
        key = copy.id if requests[copy.id, copy.perturbation] else None
        of_copy = requests[key, copy.perturbation]
        has_same_requests = of_copy and of_copy == requests[key, None]
        if has_same_requests and not any(copy.input.text in text for text in other_texts):
            raise CompatError(
                f"the perturbation {copy.perturbation.name} changed the input of instance "
                f"{copy.id}, but {run.spec.adapter_spec.method} makes the same requests for it, so "
                "robustness and fairness would be measured on the original. Perturbations do not "
                "change data: build the prompt from instance.input, or leave out data_augmentation"
            )


def _contents(part: Any) -> tuple[Any, ...]:
    """What an ``Input`` holds, whatever its class."""
    return part.text, part.messages, part.multimedia_content


def check_metrics(metric_specs: list[Any], *, import_helms: bool) -> None:
    """Refuse a metric that cannot be built, and an unknown name of a basic score.

    A user's metric is built. One of HELM's may load a model in its constructor, so it is only
    imported. Even that takes seconds, so without ``import_helms`` it is looked up in HELM's source.
    """
    for spec in metric_specs:
        module, _, name = spec.class_name.rpartition(".")
        if import_helms or not module.startswith("helm."):
            _check_metric_class(spec)
        elif name not in defined_names(helm_source(module)):
            raise CompatError(f"the metric {spec.class_name} is not in this version of HELM")
        if spec.class_name == _BASIC_METRIC:
            _check_score_names(spec.args.get("names", ()))


def _check_metric_class(spec: Any) -> None:
    module, _, name = spec.class_name.rpartition(".")
    try:
        cls = getattr(import_module(module), name)
        if not (inspect.isclass(cls) and hasattr(cls, "evaluate")):
            raise TypeError("make it a class that extends helm.benchmark.metrics.metric.Metric")
        inspect.signature(cls).bind(**spec.args)
        if not module.startswith("helm."):
            cls(**spec.args)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise CompatError(f"the metric {spec.class_name} cannot be built: {error}") from error


def _check_score_names(names: list[str]) -> None:
    known = _basic_score_names()
    for name in names:
        if known and name not in known:
            advice = did_you_mean(name, known) or f"; they are {', '.join(known)}"
            raise CompatError(f"HELM's basic metrics have no score {name!r}{advice}")


@cache
def _basic_score_names() -> list[str]:
    """The keys of the table of scores, which HELM keeps in a local variable of a function."""
    for statement in helm_source("helm.benchmark.metrics.evaluate_reference_metrics"):
        for node in ast.walk(statement):
            match node:
                case ast.AnnAssign(target=ast.Name("metric_fn_mapping"), value=ast.Dict(keys)):
                    return [str(key.value) for key in keys if isinstance(key, ast.Constant)]
    return []
