"""Request states for a run that has lost its state, from what its other files hold.

What only the state holds, such as the tokens or whether a request succeeded, is None or empty.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import field
from typing import TYPE_CHECKING, Any, NamedTuple

from compat.codec import read_items, read_part
from compat.model import (
    DisplayPrediction,
    DisplayRequest,
    ErrorFlags,
    GeneratedOutput,
    Input,
    Instance,
    MultimediaObject,
    PerInstanceStats,
    Request,
    RequestResult,
    RequestState,
    Thinking,
    Token,
)
from compat.model.file_types import FILES_OF_A_RUN
from compat.model.record import Record, Text, record
from compat.model.states import Annotations, ModelCall
from compat.records.identity import JoinKey, join_key, may_repeat_a_request
from compat.records.run_files import RECORD_FILES, RunFiles
from compat.storage.decoding import Advance
from compat.storage.documents import Part
from compat.storage.scratch import Scratch

# A request state has no field for these, so they become its `unknown_fields`.
_ONLY_IN_A_PREDICTION = ("mapped_output", "truncated_predicted_text", "base64_images", "stats")

# These pass `isinstance` for the classes that they stand in for. A type checker must not think so.
if TYPE_CHECKING:
    _Output = Record
    _Result = Record
    _State = Record
else:
    _Output, _Result, _State = GeneratedOutput, RequestResult, RequestState


@record
class PartialOutput(_Output):
    """A completion as a display file has it: the text, with no tokens."""

    text: Text
    logprob: float | None = None
    tokens: list[Token] = field(default_factory=list)
    finish_reason: dict[str, Any] | None = None
    multimodal_content: MultimediaObject | None = None
    thinking: Thinking | None = None


@record
class PartialResult(_Result):
    """A result as a display file has it, which does not say whether the request succeeded."""

    success: bool | None = None
    embedding: list[float] = field(default_factory=list)
    completions: list[PartialOutput] = field(default_factory=list)
    cached: bool | None = None
    request_time: float | None = None
    error: str | None = None
    error_flags: ErrorFlags | None = None


@record
class PartialRequestState(_State):
    """A request state of a run without ``scenario_state.json``, rebuilt from its other files.

    It has the attributes of a ``RequestState``. Those that the files do not give are None, and
    ``to_json`` leaves them out.
    """

    instance: Instance
    reference_index: int | None = None
    request_mode: str | None = None
    train_trial_index: int | None = None
    output_mapping: dict[str, Text] | None = None
    request: Request | None = None
    result: PartialResult | None = None
    num_train_instances: int | None = None
    prompt_truncated: bool | None = None
    num_conditioning_tokens: int | None = None
    annotations: Annotations | None = None
    model_calls: list[ModelCall] | None = None


class _Found(NamedTuple):
    key: JoinKey
    instance_id: str | int
    # How many instances with this key came before.
    occurrence: int = 0
    prediction: int | None = None
    request: int | None = None
    split: str | None = None


def rebuilt_states(
    run: RunFiles, method: str | None, advance: Advance | None = None
) -> Iterator[PartialRequestState]:
    scratch = Scratch()

    def items(name: str) -> Iterator[tuple[Any, Any]]:
        if name in run.files:
            yield from read_items(run.location_of(name), FILES_OF_A_RUN[name], advance)

    def read(ticket: int | None, cls: type) -> Any:
        return None if ticket is None else read_part(Part(scratch[ticket], cls))

    instances: dict[tuple[str, Any], list[int]] = defaultdict(list)
    for instance, raw in items("instances.json"):
        instances[str(instance.id), instance.perturbation].append(scratch.append(raw))
    if "display_predictions.json" in run.files or "display_requests.json" in run.files:
        predictions = items("display_predictions.json")
        records = _displayed(predictions, items("display_requests.json"), method, scratch)
    else:
        name = next(name for name in RECORD_FILES if name in run.files)
        records = [] if name == "instances.json" else _scored(items(name), instances)

    last = {each.key: each.occurrence for each in sorted(records, key=lambda it: it.occurrence)}
    unused = dict(instances)
    for found in records:
        instance_key = found.key[0], found.key[2]
        unused.pop(instance_key, None)
        tickets = instances.get(instance_key, [])
        ticket: int | None
        if len(tickets) == last[found.key] + 1:
            ticket = tickets[found.occurrence]
        else:
            # Of the instances that share an id, helm-summarize keeps only the last.
            is_kept = len(tickets) == 1 and found.occurrence == last[found.key]
            ticket = tickets[0] if is_kept else None
        instance = read(ticket, Instance) or Instance(
            Input(None), [], found.split, id=found.instance_id, perturbation=found.key[2]
        )
        prediction = read(found.prediction, DisplayPrediction)
        yield _state(instance, found.key[1], prediction, read(found.request, Request))
    for tickets in unused.values():
        yield from (_state(read(each, Instance), None, None, None) for each in tickets)


def _displayed(
    predictions: Iterator[tuple[DisplayPrediction, Any]],
    requests: Iterator[tuple[DisplayRequest, Any]],
    method: str | None,
    scratch: Scratch,
) -> list[_Found]:
    """Pair the nth prediction of a key with its nth request."""
    waiting: dict[JoinKey, deque[tuple[Any, str | None, int]]] = defaultdict(deque)
    for each, raw in requests:
        ticket = scratch.append(raw["request"])
        waiting[join_key(each)].append((each.instance_id, each.request.random, ticket))
    seen: Counter[Any] = Counter()

    def occurrence(*kind_of_request: Any) -> int:
        seen[kind_of_request] += 1
        return 0 if may_repeat_a_request(method) else seen[kind_of_request] - 1

    records = []
    for prediction, raw in predictions:
        key = join_key(prediction)
        _, seed, request = waiting[key].popleft() if waiting.get(key) else (None, None, None)
        earlier = occurrence(key, prediction.reference_index, seed)
        records.append(_Found(key, prediction.instance_id, earlier, scratch.append(raw), request))
    records += [
        _Found(key, instance_id, occurrence(key, None, seed), request=ticket)
        for key, unanswered in waiting.items()
        for instance_id, seed, ticket in unanswered
    ]
    return records


def _scored(
    entries: Iterator[tuple[PerInstanceStats, Any]], instances: dict[tuple[str, Any], list[int]]
) -> list[_Found]:
    """Without display files, only the stats show which trials there were."""
    first: dict[JoinKey, _Found] = {}
    for entry, _ in entries:
        split = entry.stats[0].name.split if entry.stats else None
        first.setdefault(key := join_key(entry), _Found(key, entry.instance_id, split=split))
    return [
        found._replace(occurrence=occurrence)
        for key, found in first.items()
        # Where the instances are known, an entry for another id is no record of this run.
        for occurrence in range(len(instances.get((key[0], key[2]), ())) if instances else 1)
    ]


def _state(
    instance: Instance,
    trial: int | None,
    prediction: DisplayPrediction | None,
    request: Request | None,
) -> PartialRequestState:
    if prediction is None:
        return PartialRequestState(instance, train_trial_index=trial, request=request)
    thinking = None if prediction.thinking_text is None else Thinking(prediction.thinking_text)
    others = {name: getattr(prediction, name) for name in _ONLY_IN_A_PREDICTION}
    return PartialRequestState(
        instance,
        reference_index=prediction.reference_index,
        train_trial_index=trial,
        request=request,
        result=PartialResult(
            completions=[PartialOutput(prediction.predicted_text, thinking=thinking)]
        ),
        annotations=prediction.annotations,
        unknown_fields={name: value for name, value in others.items() if value is not None},
    )
