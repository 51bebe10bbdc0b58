"""Tries a run's metrics before its requests are paid for. A trial sends and downloads nothing.

A run is refused only for a failure that no answer of the model could have avoided:

- HELM's basic and classification metrics take any answer, so they score placeholder answers.
- Other metrics run until they first look at an answer, or use a service or the network.
- Those of HELM's that have a constructor may load a model in it, so they are only imported.
"""

import inspect
import re
import sys
import warnings
from contextlib import nullcontext
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from compat.errors import CompatError
from compat.helm import metrics
from compat.helm.adapting import built_in
from compat.helm.adapting.model_calls import result_with, state_of
from compat.helm.adapting.stand_in_services import (
    EstimatingTokenizer,
    OutOfBounds,
    captured_log,
    offline,
)
from compat.helm.mistakes import in_a_line
from compat.model.notes import did_you_mean, some_of

_GENERATION = "helm.benchmark.metrics.basic_metrics.BasicGenerationMetric"
_REFERENCES = "helm.benchmark.metrics.basic_metrics.BasicReferenceMetric"
_TAKE_ANY_ANSWER = re.compile(r"helm\.benchmark\.metrics\.(basic|classification)_metrics\.\w+")
# These scores of the basic metric run the answer as a program, or download a dictionary.
_UNTRIED_SCORE = re.compile(r"code_eval_acc|pass|chinese_.*")
# Only a model's own log probabilities and timings give these.
_NEEDS_A_MODEL = re.compile(r"(ece|platt|selective|inference|training|batch)_.*")


def check_specs(run_spec: Any, *, dry_run: bool) -> None:
    """Refuse a metric that cannot be imported, or that does not know a score that it is to give."""
    for spec in _metric_specs(run_spec, dry_run):
        _metric_class(spec, dry_run)
        if spec.class_name == _GENERATION:
            _check_score_names(run_spec, spec)


def try_metrics(run_spec: Any, states: list[Any], *, dry_run: bool) -> list[str]:
    """Refuse a run whose metrics must fail on these request states.

    Returns the classes of the metrics that could not be tried to their end.
    """
    results = {}
    for spec in _metric_specs(run_spec, dry_run):
        cls = _metric_class(spec, dry_run)
        if _TAKE_ANY_ANSWER.fullmatch(spec.class_name):
            results[spec] = _try_on_placeholders(cls, spec, run_spec, states)
        elif not spec.class_name.startswith("helm.") or cls.__init__ is object.__init__:
            results[spec] = _try_without_answers(cls, spec, run_spec, states, dry_run)
    specs = [spec for spec in run_spec.metric_specs if not _is_ours(spec)]
    untried = [spec.class_name for spec in specs if results.get(spec) is None]
    if states and not untried:
        _check_scores(run_spec, list(results.values()), states)
    return untried


def _is_ours(spec: Any) -> bool:
    return bool(spec.class_name.startswith(f"{metrics.__name__}."))


def _metric_specs(run_spec: Any, dry_run: bool) -> list[Any]:
    """Importing one of HELM's other metrics may download, as only a real run would anyway."""
    return [
        spec
        for spec in run_spec.metric_specs
        if not _is_ours(spec)
        if not (dry_run and spec.class_name.startswith("helm."))
        or _TAKE_ANY_ANSWER.fullmatch(spec.class_name)
    ]


def _metric_class(spec: Any, dry_run: bool) -> Any:
    from helm.benchmark.metrics import nltk_helper
    from helm.common.object_spec import get_class_by_name

    # HELM downloads nltk's data when its basic metrics are imported. A dry run needs none.
    if not dry_run and "helm.benchmark.metrics.evaluate_reference_metrics" in sys.modules:
        nltk_helper.install_nltk_resources()
    try:
        with patch("nltk.download") if dry_run else nullcontext():
            cls = get_class_by_name(spec.class_name)
        inspect.signature(cls).bind(**spec.args)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise CompatError(f"the metric {spec.class_name} cannot be built: {error}") from error
    return cls


def _check_score_names(run_spec: Any, spec: Any) -> None:
    from helm.benchmark.metrics import evaluate_reference_metrics as scores
    from helm.benchmark.scenarios.scenario import Input, Instance, Output, Reference
    from helm.common.request import Request

    instance = Instance(Input(), [Reference(Output("1"), ["correct"])])
    state = _answered(replace(state_of(Request()), instance=instance))
    for name in _with_tried_scores(spec)["names"]:
        try:
            with offline():
                scores.compute_reference_metrics([name], run_spec.adapter_spec, state, None)
        except NameError:
            known = getattr(scores, "_METRIC_METADATA_MAPPING", ())
            advice = did_you_mean(name, known) or "; try exact_match, f1_score or rouge_l"
            raise CompatError(f"HELM's basic metrics have no score {name!r}{advice}") from None
        except (Exception, OutOfBounds):  # The trial on the run's own instances will tell.
            continue


def _with_tried_scores(spec: Any) -> Any:
    if spec.class_name != _GENERATION:
        return spec.args
    return {"names": [name for name in spec.args["names"] if not _UNTRIED_SCORE.fullmatch(name)]}


def _answered(state: Any) -> Any:
    """The state with the answer that a good model would give."""
    if state.result is not None:
        return state
    right = [each.output.text for each in state.instance.references if each.is_correct]
    mapping = state.output_mapping or {}
    labels = [label for label, text in mapping.items() if text in right] or list(mapping)
    texts = [state.request.prompt] if state.request.echo_prompt else [*labels, *right]
    return replace(state, result=result_with(next(filter(None, texts), "answer"), state.request))


def _scenario_state(run_spec: Any, states: list[Any]) -> Any:
    from helm.benchmark.adaptation.scenario_state import ScenarioState

    return built_in.for_metrics(ScenarioState(run_spec.adapter_spec, states, run_spec.annotators))


def _try_on_placeholders(cls: Any, spec: Any, run_spec: Any, states: list[Any]) -> Any:
    from helm.benchmark.metrics.metric_service import MetricService

    answered = _scenario_state(run_spec, list(map(_answered, states)))
    try:
        with offline(), captured_log(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            metric = cls(**_with_tried_scores(spec))
            return metric.evaluate(answered, MetricService(EstimatingTokenizer()), "", 1)
    except OutOfBounds:
        return None
    except Exception as error:
        if type(error) is LookupError:  # From nltk, whose data a real run downloads.
            return None
        raise _refusal(cls, run_spec, error) from None


class _Unknown:
    """Stands for whatever only the real run has, and ends the trial when it is looked at."""

    def __init__(self, looks: list[None]) -> None:
        object.__setattr__(self, "looks", looks)

    def _look(self, *_: Any) -> Any:
        object.__getattribute__(self, "looks").append(None)
        raise OutOfBounds

    __getattribute__ = __getitem__ = __contains__ = __iter__ = __len__ = _look
    __fspath__ = __str__ = __repr__ = __add__ = __or__ = __ror__ = _look


def _try_without_answers(cls: Any, spec: Any, run_spec: Any, states: list[Any], dry: bool) -> Any:
    looks: list[None] = []
    unknown = _Unknown(looks)
    annotated = {"annotations": unknown} if run_spec.annotators else {}
    waiting = [replace(state, result=unknown, **annotated) for state in states]
    metric = None
    try:
        with offline(), captured_log():
            metric = cls(**spec.args)
            result = metric.evaluate(_scenario_state(run_spec, waiting), unknown, unknown, 1)
    except (OutOfBounds, OSError):  # A file may be one that the run is yet to write.
        return None
    except Exception as error:
        if looks or (dry and metric is None):  # A dry run needs no account, but a metric may.
            return None
        cause = None if spec.class_name.startswith("helm.") else error
        raise _refusal(cls, run_spec, error) from cause
    return None if looks else result


def _refusal(cls: Any, run_spec: Any, error: Exception) -> CompatError:
    spec = run_spec.adapter_spec
    return CompatError(
        f"the run is stopped before its requests, since its metric {cls.__name__} fails on those "
        f"of {spec.method} ({in_a_line(error)}); HELM scores either one request for each instance "
        "that has a correct reference, or one for each reference, so use an adapter that suits "
        "the scenario, or a run spec function with other metrics"
    )


def _check_scores(run_spec: Any, results: list[Any], states: list[Any]) -> None:
    """Every metric has been tried, so these are all the scores that the run will give."""
    basic = [
        spec for spec in run_spec.metric_specs if spec.class_name in (_GENERATION, _REFERENCES)
    ]
    if basic and not any(result.per_instance_stats for result in results):
        by_reference = states[0].reference_index is not None
        raise CompatError(
            f"no metric of the run would score the requests of {run_spec.adapter_spec.method}; "
            f"its metric_specs need {_REFERENCES if by_reference else _GENERATION}"
        )
    names = {stat.name.name for result in results for stat in result.aggregated_stats}
    for cut in metrics.asked_of(run_spec, metrics.ScoreBy):
        unsure = _NEEDS_A_MODEL.fullmatch(cut.metric) or _UNTRIED_SCORE.match(cut.metric)
        if cut.metric not in names and not unsure:
            guess = did_you_mean(cut.metric, names)
            raise CompatError(
                f"score_by.{cut.metric} names no metric of the run; "
                f"its metrics are {some_of(sorted(names), 40)}{guess}"
            )
