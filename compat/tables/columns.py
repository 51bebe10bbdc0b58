"""What each column holds. Columns come in groups, and only the wanted groups are computed."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from compat.convert.fast import unstructure
from compat.model import PerturbationDescription, Stat
from compat.paths import flatten, parse_path
from compat.records.answers import AnswerMapper
from compat.records.content import input_text, text_among
from compat.records.decode import CallView, CompletionView, MediaView, StateView
from compat.records.metrics import Metric
from compat.runs.names import scenario_of
from compat.runs.run import RunFolder

Row = dict[str, Any]

RUN_ROOTS = (
    *("suite", "run", "path", "fingerprint", "scenario", "model", "model_deployment", "method"),
    *("task", "current_model", "groups", "args"),
)
_NUMBERS = ("count", "sum", "sum_squared", "min", "max", "mean", "variance", "stddev")
STAT_ROOTS = ("name", "split", "sub_split", "perturbation", *_NUMBERS)


def root_of(name: str) -> str:
    """The first word of a column's name."""
    return re.split(r"[.\[]", name, maxsplit=1)[0]


def run_columns(run: RunFolder) -> Row:
    spec, adapter = run.spec, run.spec.adapter_spec
    # Without a stored adapter spec, an empty text means that the value is not known.
    unknown = None if run.adapter_spec is None else ""
    return {
        "suite": run.suite,
        "run": spec.name,
        "path": run.path,
        "fingerprint": run.fingerprint if run.has_spec else None,
        "scenario": scenario_of(spec),
        "model": adapter.model or unknown,
        "model_deployment": adapter.model_deployment or unknown,
        "method": adapter.method or unknown,
        "task": run.task,
        "current_model": run.model or unknown,
    } | _flattened(groups=spec.groups, args=adapter.args)


def stored_spec(run: RunFolder) -> dict[str, Any]:
    """The spec's JSON. Without ``run_spec.json``, only the adapter spec that the state holds."""
    if run.has_spec:
        spec: dict[str, Any] = unstructure(run.spec)
        return spec
    return {"adapter_spec": unstructure(run.adapter_spec)} if run.adapter_spec else {}


def spec_columns(run: RunFolder) -> Row:
    spec = stored_spec(run)
    spec.pop("name", None)
    spec.get("adapter_spec", {}).pop("args", None)
    return _flattened(spec=spec)


@lru_cache(maxsize=4096)
def stat_column(metric: str) -> str:
    """The column of a metric's per-instance scores, such as ``stats["pass@1"]``."""
    (column,) = flatten({"stats": {metric: None}})
    return column


@lru_cache(maxsize=4096)
def metric_of(column: str) -> str:
    """The reverse of ``stat_column``. It also takes the spelling ``stats.pass@1``."""
    if column.startswith("stats[") and (keys := parse_path(column)):
        return str(keys[1])
    return column.removeprefix("stats.")


def metrics_named(names: Iterable[str]) -> list[Metric]:
    """The metrics of a perturbation that these names of columns ask for."""
    metrics = (Metric.named(metric_of(name)) for name in names if root_of(name) == "stats")
    return [metric for metric in metrics if metric.perturbation]


def call_columns(call: CallView) -> Row:
    """A request that an adapter or a judge made through ``call_model``."""
    request, result = call.request, call.result
    return {
        "caller": call.caller,
        "called_model": request.model,
        "prompt": text_among(request.prompt, request.multimodal_prompt),
        "completion": _completion_text(result.completions[0])
        if result and result.completions
        else None,
        "success": result and result.success,
        "error": result and result.error,
        "cached": result and result.cached,
        "num_prompt_tokens": call.num_prompt_tokens,
        "num_output_tokens": call.num_output_tokens,
    } | _flattened(messages=request.messages)


def stat_columns(stat: Stat) -> Row:
    name = stat.name
    return (
        {"name": name.name, "split": name.split, "sub_split": name.sub_split}
        | _perturbation_columns(name.perturbation)
        | {number: getattr(stat, number) for number in _NUMBERS}
    )


Adder = Callable[[Row, StateView], None]


class _ColumnGroup(NamedTuple):
    """Columns of a request state, named by their first words, and what adds them to a row."""

    roots: tuple[str, ...]
    add: Adder


def _add_identity(row: Row, state: StateView) -> None:
    row["instance_id"] = state.instance.id
    row["train_trial_index"] = state.train_trial_index
    row["split"] = state.instance.split
    row["sub_split"] = state.instance.sub_split


def _add_perturbation(row: Row, state: StateView) -> None:
    row |= _perturbation_columns(state.instance.perturbation)


def _add_input(row: Row, state: StateView) -> None:
    question = state.instance.input
    row["input"] = input_text(question)
    if question.messages or question.unknown_fields:
        messages = {"messages": question.messages} if question.messages else {}
        row |= _flattened(input=messages | dict(question.unknown_fields))
    if question.multimedia_content:
        row |= _media_columns("input.multimedia_content", question.multimedia_content)


def _add_references(row: Row, state: StateView) -> None:
    for index, reference in enumerate(state.instance.references):
        output, tags = reference.output, reference.tags
        text, is_correct, tag_names = _reference_names(index, len(tags))
        row[text] = output.text
        row[is_correct] = reference.is_correct
        for name, tag in zip(tag_names, tags, strict=True) if tags else ():
            row[name] = tag
        if (media := output.multimedia_content) is not None:
            row[text] = text_among(output.text, media)
            row |= _media_columns(f"references[{index}].multimedia_content", media)


def _add_data(row: Row, state: StateView) -> None:
    instance = state.instance
    if instance.data or instance.extra_data:
        row |= _flattened(data=instance.data, extra_data=instance.extra_data)


def _add_request(row: Row, state: StateView) -> None:
    request = state.request
    row["reference_index"] = state.reference_index
    row["request_mode"] = state.request_mode
    row["prompt"] = text_among(request.prompt, request.multimodal_prompt) if request else None
    if request and request.messages:
        row |= _flattened(messages=request.messages)


def _add_result(row: Row, state: StateView) -> None:
    result = state.result
    completions = result.completions if result else ()
    first, others = completions[0] if completions else None, completions[1:]
    reason = dict((first and first.finish_reason) or {})
    row["completion"] = first and _completion_text(first)
    row["logprob"] = first and first.logprob
    row["thinking"] = first and first.thinking and first.thinking.text
    row["finish_reason"] = reason.pop("reason") if type(reason.get("reason")) is str else None
    row["success"] = result and result.success
    row["error"] = result and result.error
    if result and (others or reason or result.error_flags):
        flags = {name: getattr(result.error_flags, name, None) for name in _ERROR_FLAGS}
        row |= _flattened(
            other_completions=list(map(_completion_text, others)),
            finish_reason=reason,
            error_flags={name: value for name, value in flags.items() if value is not None},
        )
    for index, completion in enumerate(completions):
        if completion.multimodal_content:
            name = f"other_completions[{index - 1}]" if index else "completion"
            row |= _media_columns(f"{name}.multimodal_content", completion.multimodal_content)


def _add_annotations(row: Row, state: StateView) -> None:
    if state.annotations:
        row |= _flattened(annotations=state.annotations)


def _add_calls(row: Row, state: StateView) -> None:
    if state.model_calls:
        for index, call in enumerate(state.model_calls):
            for name, value in call_columns(call).items():
                row[f"model_calls[{index}].{name}"] = value


def adders(run: RunFolder, roots: set[str], warn: Callable[[str], None]) -> list[Adder]:
    """What fills the columns of the run's records that start with these words."""
    found = [group.add for group in _GROUPS if not roots.isdisjoint(group.roots)]
    if "mapped_output" in roots:
        mapper = AnswerMapper(run.spec.adapter_spec.output_mapping_pattern, warn)
        found.append(lambda row, state: row.update(mapped_output=mapper(state)))
    return found


_ERROR_FLAGS = ("is_retriable", "is_fatal")
_RESULT_ROOTS = (
    *("completion", "logprob", "thinking", "finish_reason", "success", "error"),
    *("other_completions", "error_flags"),
)
_INSTANCE_GROUPS = (
    _ColumnGroup(("instance_id", "train_trial_index", "split", "sub_split"), _add_identity),
    _ColumnGroup(("perturbation",), _add_perturbation),
    _ColumnGroup(("input",), _add_input),
    _ColumnGroup(("references",), _add_references),
    _ColumnGroup(("data", "extra_data"), _add_data),
)
_GROUPS = (
    *_INSTANCE_GROUPS,
    _ColumnGroup(("reference_index", "request_mode", "prompt", "messages"), _add_request),
    _ColumnGroup(_RESULT_ROOTS, _add_result),
    _ColumnGroup(("annotations",), _add_annotations),
    _ColumnGroup(("model_calls",), _add_calls),
)
IDENTITY_ROOTS = (*_GROUPS[0].roots, "perturbation", "id_occurrence")
INSTANCE_ROOTS = (
    *(root for group in _INSTANCE_GROUPS for root in group.roots),
    *("id_occurrence", "labels", "stats"),
)
RECORD_ROOTS = (
    *(root for group in _GROUPS for root in group.roots),
    *("mapped_output", "id_occurrence", "labels", "stats"),
)
CALL_ROOTS = (
    *("caller", "called_model", "prompt", "messages", "completion", "success", "error", "cached"),
    *("num_prompt_tokens", "num_output_tokens"),
)


def _perturbation_columns(perturbation: PerturbationDescription | None) -> Row:
    if perturbation is None:
        return {"perturbation": None}
    parameters = unstructure(perturbation)
    return {"perturbation": parameters.pop("name")} | _flattened(perturbation=parameters)


def _completion_text(completion: CompletionView) -> str | None:
    return text_among(completion.text, completion.multimodal_content)


def _media_columns(start: str, media: MediaView) -> Row:
    return {
        f"{start}.media_objects[{index}].{name}": value
        for index, medium in enumerate(media.media_objects)
        for name in ("content_type", "text", "location")
        if (value := getattr(medium, name)) is not None
    }


@lru_cache(maxsize=4096)
def _reference_names(index: int, tag_count: int) -> tuple[str, str, list[str]]:
    start = f"references[{index}]"
    return f"{start}.text", f"{start}.is_correct", [f"{start}.tags[{i}]" for i in range(tag_count)]


def _flattened(**values: Any) -> Row:
    return flatten({name: value for name, value in values.items() if value})
