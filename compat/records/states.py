"""The request states of a run, one at a time, from whichever files it has.

A run that has lost its state gets states that are rebuilt from its other files. What only the
state holds, such as the tokens or whether a request succeeded, is then None or empty.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import field
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from compat.codec import read_part
from compat.errors import CompatError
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
from compat.model.record import Record, Text, record
from compat.model.states import Annotations, ModelCall
from compat.records.decode import (
    StateView,
    decode_request_states,
    decoded_items,
    instance_json,
    with_data,
)
from compat.records.identity import InstanceIndex, JoinKey, join_key, may_repeat_a_request
from compat.records.run_files import RECORD_FILES, STATE_FILES, RunFiles
from compat.steps.class_names import moved_name
from compat.steps.engine import Migrator, Replace, Step
from compat.steps.lift import Layout, lift_step
from compat.storage.decoding import Advance
from compat.storage.json_stream import Part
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


def states_of(
    run: RunFiles,
    *,
    tokens: bool = False,
    advance: Advance | None = None,
    calls: list[ModelCall] | None = None,
) -> Iterator[RequestState | PartialRequestState]:
    """The states as model objects, brought up to date. Token lists are empty without ``tokens``.

    After the last state, ``calls`` gets the requests of ``call_model`` that are of no instance.
    Those of an instance are in its first state's ``model_calls``.
    """
    name = _best_file(run)
    if name not in STATE_FILES:
        return _rebuilt_states(run, advance)
    return _stored_states(run, name, partial(_read, tokens, calls), advance)


def state_views(
    run: RunFiles, advance: Advance | None = None, calls: list[ModelCall] | None = None
) -> Iterator[StateView]:
    """As ``states_of``, but several times as fast, for code that needs only what a view has."""
    name = _best_file(run)
    if name not in STATE_FILES:
        return _rebuilt_states(run, advance)
    read = partial(_read, False, calls)
    return decoded_items(run.open(name, advance), decode_request_states, read)


class DataLifter:
    """Gives a run's states the ``data`` that ``migrate --lift-data`` would write."""

    def __init__(self, run: RunFiles, layout: Layout) -> None:
        def instances() -> Iterator[dict[str, Any]]:
            return (instance_json(state.instance) for state in state_views(run))

        self._lift = Migrator([lift_step(layout, instances)])

    @classmethod
    def of(cls, run: RunFiles, layouts: Mapping[str, Layout]) -> "DataLifter | None":
        """None if no layout is known for the run's scenario."""
        name = run.spec.scenario_spec.class_name
        layout = layouts.get(name) or layouts.get(moved_name(name))
        return None if layout is None else cls(run, layout)

    def __call__(self, state: StateView) -> StateView:
        return with_data(state, self._lift(instance_json(state.instance), Instance).get("data"))

    def warnings(self) -> list[str]:
        """What could not be lifted so far."""
        notes = self._lift.findings(notes=True)
        return [f"{note.path.removeprefix('$.')} is {note.message}" for note in notes]


def states_of_instance(run: RunFiles, number: int, count: int) -> list[StateView]:
    """The ``count`` states of the instance with that number. The rest of the run is not read."""
    instances = empty_index(run)
    own = (state for state in state_views(run) if instances.add(state) == number)
    return list(islice(own, count))


def empty_index(run: RunFiles) -> InstanceIndex:
    """An index for the run's states that knows how much those states leave out."""
    instances, name = InstanceIndex(_method(run)), _best_file(run)
    if name not in STATE_FILES:
        instances.has_every_request = False
        is_custom = (
            may_repeat_a_request(instances.method) and instances.method != "language_modeling"
        )
        instances.is_complete = name.startswith("display_") and not is_custom
    return instances


def _best_file(run: RunFiles) -> str:
    return run.first_of(RECORD_FILES) or STATE_FILES[0]


def _method(run: RunFiles) -> str | None:
    # A broken spec is reported where it is asked for. The records can do without it.
    with suppress(CompatError):
        return run.adapter_spec.method if run.adapter_spec else None
    return None


def _stored_states(
    run: RunFiles, name: str, read: Callable[[Part], Any], advance: Advance | None
) -> Iterator[RequestState]:
    with run.open(name, advance) as document:
        for part in document.parts():
            states = read(part)
            if part.start is not None:
                yield from states


def _empty_tokens(completion: dict[str, Any]) -> list[Replace]:
    return [Replace(("tokens",), [])] if isinstance(completion.get("tokens"), list) else []


_without_tokens = Migrator([Step("without-tokens", GeneratedOutput, _empty_tokens)], counting=False)


def _read(tokens: bool, calls: list[ModelCall] | None, part: Part) -> Any:
    read = read_part(
        part if tokens else part._replace(value=_without_tokens(part.value, part.hint))
    )
    if part.start is None and calls is not None:
        calls += read.model_calls or ()
    return read


class _DisplayedRequest(NamedTuple):
    """A request that the files show. ``prediction`` and ``request`` are keys in a ``Scratch``."""

    key: JoinKey
    instance_id: str | int
    # How many instances with this key came before.
    occurrence: int = 0
    prediction: int | None = None
    request: int | None = None
    split: str | None = None


def _rebuilt_states(run: RunFiles, advance: Advance | None) -> Iterator[PartialRequestState]:
    scratch = Scratch()

    def items(name: str) -> Iterator[tuple[Any, Any]]:
        if name in run.files:
            yield from run.items(name, advance)

    def read(place: int | None, cls: type) -> Any:
        return None if place is None else read_part(Part(scratch[place], cls))

    instances: dict[tuple[str, Any], list[int]] = defaultdict(list)
    for instance, raw in items("instances.json"):
        instances[str(instance.id), instance.perturbation].append(scratch.append(raw))
    if "display_predictions.json" in run.files or "display_requests.json" in run.files:
        predictions = items("display_predictions.json")
        records = _displayed(predictions, items("display_requests.json"), _method(run), scratch)
    else:
        name = _best_file(run)
        records = [] if name == "instances.json" else _scored(items(name), instances)

    last = dict(sorted(((found.key, found.occurrence) for found in records), key=itemgetter(1)))
    unused = dict(instances)
    for found in records:
        instance_key = found.key[0], found.key[2]
        unused.pop(instance_key, None)
        places = instances.get(instance_key, [])
        place: int | None
        if len(places) == last[found.key] + 1:
            place = places[found.occurrence]
        else:
            # Of the instances that share an id, helm-summarize keeps only the last.
            is_kept = len(places) == 1 and found.occurrence == last[found.key]
            place = places[0] if is_kept else None
        instance = read(place, Instance) or Instance(
            Input(None), [], found.split, id=found.instance_id, perturbation=found.key[2]
        )
        prediction = read(found.prediction, DisplayPrediction)
        yield _state(instance, found.key[1], prediction, read(found.request, Request))
    for places in unused.values():
        yield from (_state(read(place, Instance), None, None, None) for place in places)


def _displayed(
    predictions: Iterator[tuple[DisplayPrediction, Any]],
    requests: Iterator[tuple[DisplayRequest, Any]],
    method: str | None,
    scratch: Scratch,
) -> list[_DisplayedRequest]:
    """Pair the nth prediction of a key with its nth request."""
    waiting: dict[JoinKey, deque[tuple[Any, str | None, int]]] = defaultdict(deque)
    for shown, raw in requests:
        place = scratch.append(raw["request"])
        waiting[join_key(shown)].append((shown.instance_id, shown.request.random, place))
    seen: Counter[Any] = Counter()

    def occurrence(*kind_of_request: Any) -> int:
        seen[kind_of_request] += 1
        return 0 if may_repeat_a_request(method) else seen[kind_of_request] - 1

    records = []
    for prediction, raw in predictions:
        key = join_key(prediction)
        _, seed, request = waiting[key].popleft() if waiting.get(key) else (None, None, None)
        earlier = occurrence(key, prediction.reference_index, seed)
        records.append(
            _DisplayedRequest(key, prediction.instance_id, earlier, scratch.append(raw), request)
        )
    records += [
        _DisplayedRequest(key, instance_id, occurrence(key, None, seed), request=place)
        for key, unanswered in waiting.items()
        for instance_id, seed, place in unanswered
    ]
    return records


def _scored(
    entries: Iterator[tuple[PerInstanceStats, Any]], instances: dict[tuple[str, Any], list[int]]
) -> list[_DisplayedRequest]:
    """Without display files, only the stats show which trials there were."""
    first: dict[JoinKey, _DisplayedRequest] = {}
    for entry, _ in entries:
        split = entry.stats[0].name.split if entry.stats else None
        first.setdefault(
            key := join_key(entry), _DisplayedRequest(key, entry.instance_id, split=split)
        )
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
