"""Reads each run once, for its scores and its records, and leaves out what must not be shared."""

import json
import marshal
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from compat import model
from compat.codec import collector_paused, read_part
from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.paths import flatten, leaves
from compat.records.answers import AnswerMapper
from compat.records.decode import StateView, state_json
from compat.records.run_files import RECORD_FILES
from compat.runs.run import RunFolder
from compat.scores.reading import RunScores, read_run
from compat.steps.drop import DroppedField, Dropper, parse_drops
from compat.steps.drop_copies import DroppedValues
from compat.storage.decoding import Advance
from compat.storage.json_stream import Part
from compat.storage.locations import Entry, canonical, name_of, parent_of
from compat.storage.scratch import Scratch
from compat.tables.columns import root_of, stored_spec
from compat.tables.query import InstanceRow, Query
from compat.tables.selection import SETTING_ROOTS
from compat.values import exact_text
from compat.workers import Workers

T = TypeVar("T")
Json = dict[str, Any]
# The text that lists an object's paths and which of them hold strings, and then the text of each
# leaf, or the parts that make it up.
FlatObject = list[str | tuple[str, ...]]
# An instance, and then each of its request states.
Record = list[FlatObject]

# Below this length, a text is not worth a number of its own.
SHORT_TEXT = 24

_RECORDS_PER_BLOCK = 100
_SCORE_CLASSES = model.Stat, model.PerInstanceStats, model.SlimPerInstanceStats, model.MetricName
# The page's request states also have these keys of a display prediction.
_PREDICTION_KEYS = "mapped_output", "truncated_predicted_text"
_DATA = "data", "extra_data"
# The part of a note that names a flag, as in "; choose one with --where split=NAME".
_ADVICE = re.compile(r"; [^;:]*(?<![\w-])--[a-z](?:(?!: ).)*")


def fields_to_drop(names: Iterable[str]) -> tuple[DroppedField, ...]:
    """Raises ``CompatError`` for a wrong name, and for the scores, which a page is made of."""
    fields = parse_drops(names)
    for dropped in fields:
        if issubclass(dropped.cls, _SCORE_CLASSES) or dropped.keys[0] == "stats":
            raise CompatError(f"cannot drop {dropped.name}: a report cannot do without the scores")
        is_display = issubclass(dropped.cls, (model.DisplayPrediction, model.DisplayRequest))
        if is_display and dropped.keys[0] not in _PREDICTION_KEYS:
            raise CompatError(
                f"cannot drop {dropped.name}: a report reads display files as request states. "
                "Name the state's field, such as GeneratedOutput.text or Request.prompt"
            )
    return fields


@dataclass
class Dropped:
    """What ``drop`` took out: ``counts`` by name, and the ``values`` themselves.

    ``copies`` names the fields that still hold one, and ``not_checked`` counts those that were
    too short to search for.
    """

    counts: Counter[str] = field(default_factory=Counter)
    values: set[str | float] = field(default_factory=set)
    copies: set[str] = field(default_factory=set)
    not_checked: int = 0

    def add(self, other: "Dropped") -> None:
        self.counts += other.counts
        self.values |= other.values
        self.copies |= other.copies
        self.not_checked += other.not_checked

    def take(self, dropper: Dropper) -> DroppedValues:
        """Note the values that the dropper has taken out since the last call, and return them."""
        values = dropper.take_dropped()
        self.values.update(values.leaves)
        self.not_checked += values.not_checked
        return values

    def look_for(self, values: DroppedValues, kept: Any, hint: Any) -> None:
        self.copies.update(copy.field for copy in values.copies_in(kept, hint))


def without_dropped(value: T, dropper: Dropper) -> T:
    kept: T = read_part(Part(dropper(unstructure(value), type(value)), type(value)))
    return kept


class SharedRun(NamedTuple):
    """A run as it is ``stored``, and as it is ``shown``: without dropped settings or local folders.

    ``dropped`` has the values that its spec lost.
    """

    stored: RunFolder
    shown: RunFolder
    dropped: DroppedValues


def shared_runs(
    runs: Sequence[RunFolder], fields: Sequence[DroppedField], dropped: Dropped
) -> list[SharedRun]:
    """A run's path starts at its suite, or higher up if that tells suites of one name apart."""
    dropper, specs, lost = Dropper(fields), [], []
    for run in runs:
        specs.append(without_dropped(run.spec, dropper) if fields else run.spec)
        lost.append(dropped.take(dropper))
    dropped.counts += dropper.counts
    for part in ("scenario_spec", "adapter_spec") if fields else ():
        specs = _numbered_apart(part, [run.spec for run in runs], specs)
    suites = [re.split(r"[/\\]", parent_of(canonical(run.path))) for run in runs]
    levels = zip(*(suite[:-1] for suite in suites), strict=False)
    shared_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    shared, taken = [], Counter[str]()
    for run, spec, values, suite in zip(runs, specs, lost, suites, strict=True):
        name = name_of(canonical(run.path))
        if spec.name != run.spec.name or values.occur_in(name):
            name = spec.name
        path = "/".join([*suite[shared_depth:], name])
        taken[path] += 1
        shown = run.renamed(f"{path} ({taken[path]})" if taken[path] > 1 else path, spec)
        dropped.look_for(values, stored_spec(shown), model.RunSpec)
        shared.append(SharedRun(run, shown, values))
    return shared


def _numbered_apart(
    part: str, stored: Sequence[model.RunSpec], kept: Sequence[model.RunSpec]
) -> list[model.RunSpec]:
    """Number the scenarios or adapters that differed only in dropped ``args``.

    They would otherwise become one task or one row, and the scores would change.
    """
    variants: dict[str, dict[str, int]] = defaultdict(dict)
    texts = [
        [exact_text(getattr(spec, part).args) for spec in pair]
        for pair in zip(stored, kept, strict=True)
    ]
    for before, after in texts:
        variants[after].setdefault(before, len(variants[after]) + 1)
    numbered = list(kept)
    for index, (before, after) in enumerate(texts):
        if before != after and len(variants[after]) > 1:
            own = getattr(kept[index], part)
            args = {**(own.args or {}), "variant": variants[after][before]}
            numbered[index] = replace(kept[index], **{part: replace(own, args=args)})
    return numbered


@dataclass
class ReadRun:
    """What was read of a run. ``records`` gives the record of each of ``scores.instances``."""

    scores: RunScores
    stored_path: str
    ids: list[str | None] = field(default_factory=list)
    # The requests of `call_model` that belong to no instance, and the totals of all.
    calls: list[FlatObject] = field(default_factory=list)
    call_totals: list[Json] = field(default_factory=list)
    dropped: Dropped = field(default_factory=Dropped)
    # The records, marshalled a block at a time, and their size in bytes.
    blocks: list[bytes] = field(default_factory=list)
    size: int = 0

    def move_to(self, scratch: Scratch) -> None:
        """Keep the records in ``scratch``, since those of all runs may not fit in memory."""
        self._scratch, self._tickets = scratch, list(map(scratch.append, self.blocks))
        self.size, self.blocks = sum(map(len, self.blocks)), []

    def records(self) -> Iterator[Record]:
        for ticket in self._tickets:
            yield from marshal.loads(self._scratch[ticket])


class _Task(NamedTuple):
    number: int
    run: SharedRun
    query: Query
    fields: tuple[DroppedField, ...]
    cluster: str | None


def read_runs(
    runs: Sequence[SharedRun],
    query: Query,
    fields: tuple[DroppedField, ...],
    cluster: str | None,
    jobs: int | None,
) -> list[ReadRun]:
    """A damaged file is in the ``errors`` of its run's scores."""
    workers = Workers(jobs)
    # A function of the user's may not be importable in another process.
    workers = Workers(1) if query.has_functions else workers
    tasks = [
        (_Task(number, run, query, fields, cluster), run.stored.stored_size(RECORD_FILES))
        for number, run in enumerate(runs)
    ]
    scratch, found = Scratch(), {}
    for task, read in workers.run(_read, tasks, _failed, files=_remote_files):
        read.move_to(scratch)
        read.scores.run, read.scores.spec = task.run.shown, task.run.shown.spec
        found[task.number] = read
    return [found[number] for number in range(len(runs))]


def _remote_files(task: _Task) -> list[Entry]:
    return task.run.stored.remote_files(task.query.files(task.run.stored))


def _failed(task: _Task, error: CompatError) -> ReadRun:
    run = task.run.stored
    error.file = error.file or run.path
    return ReadRun(RunScores(run, run.spec, errors=[error]), run.path)


def _read(task: _Task, advance: Advance | None) -> ReadRun:
    run, warnings = task.run.stored, list[str]()
    mapper = AnswerMapper(run.spec.adapter_spec.output_mapping_pattern, warnings.append)
    states: dict[int, list[Json]] = defaultdict(list)

    def keep(number: int, state: StateView) -> None:
        stored = _without_tokens(state_json(state))
        if not run.has_state:
            # A state that is rebuilt from display files has its scores and images as well.
            stored.pop("stats", None)
            stored.pop("base64_images", None)
            if state.instance.input.text is None and not state.instance.references:
                # No file holds the instance, so these two only stand in for what is unknown.
                del stored["instance"]["input"], stored["instance"]["references"]
        if (mapped := mapper(state)) is not None:
            stored["mapped_output"] = mapped
        states[number].append(stored)

    # Reading leaves no cycles to collect, but a function of the user's may.
    with nullcontext() if task.query.has_functions else collector_paused():
        scores = read_run(run, task.query, keep, advance)
        for warning in warnings:
            scores.notes.add(warning)
        read, kept = ReadRun(scores, run.path), [states[row.number] for row in scores.instances]
        states.clear()
        calls, scores.calls = [_without_tokens(unstructure(call)) for call in scores.calls], []
        _show_settings(task, scores)
        if task.fields:
            calls = _drop_fields(task, scores, kept, calls, read.dropped)
        read.calls = list(map(_flat_object, calls))
        read.ids = [own[0].get("instance", {}).get("id") for own in kept]
        of_instances = (call for own in kept for call in own[0].get("model_calls") or ())
        read.call_totals = _call_totals([*calls, *of_instances])
        for start in range(0, len(kept), _RECORDS_PER_BLOCK):
            block = list(map(_record, kept[start : start + _RECORDS_PER_BLOCK]))
            read.blocks.append(marshal.dumps(block))
    return read


def _without_tokens(state: Json) -> Json:
    """Take the tokens out of a request state or a call. They are most of a run's size."""
    for exchange in (state, *(state.get("model_calls") or ())):
        for completion in (exchange.get("result") or {}).get("completions") or ():
            completion.pop("tokens", None)
    return state


def _show_settings(task: _Task, scores: RunScores) -> None:
    """Give the instances the settings of the run as it is shown."""
    stored, shown = (task.query.columns.of_run(run) for run in (task.run.stored, task.run.shown))
    if stored != shown:
        scores.instances = [
            row._replace(values={k: v for k, v in row.values.items() if k not in stored} | shown)
            for row in scores.instances
        ]


def _drop_fields(
    task: _Task, scores: RunScores, states: list[list[Json]], calls: list[Json], dropped: Dropped
) -> list[Json]:
    """Take the fields out of ``scores`` and ``states``, and return the run's calls without them."""
    dropper = Dropper(task.fields)
    by_id: dict[Hashable, list[int]] = defaultdict(list)
    for place, row in enumerate(scores.instances):
        by_id[row.question[0]].append(place)
    for places in by_id.values():
        for place in places:
            states[place] = [_state_without(state, dropper) for state in states[place]]
        values = dropped.take(dropper) | task.run.dropped
        for place in places:
            row = _row_without(task, scores.instances[place], states[place], values)
            named = {k: score for k, score in row.scores.items() if not dropper.named_after(k)}
            scores.instances[place] = row._replace(scores=named)
            for state in states[place]:
                of_state, of_prediction = _split_off(state, _PREDICTION_KEYS)
                dropped.look_for(values, of_state, model.RequestState)
                dropped.look_for(values, of_prediction, model.DisplayPrediction)
    for by_metric in (scores.stats, scores.disagreements):
        for name in list(filter(dropper.named_after, by_metric)):
            del by_metric[name]
    kept: Json = dropper({"model_calls": calls}, model.ScenarioState) if calls else {}
    dropped.look_for(dropped.take(dropper) | task.run.dropped, kept, model.ScenarioState)
    dropped.counts += dropper.counts
    return kept.get("model_calls") or []


def _split_off(state: Json, keys: Sequence[str]) -> tuple[Json, Json]:
    rest = {key: value for key, value in state.items() if key not in keys}
    return rest, {key: state[key] for key in keys if key in state}


def _state_without(state: Json, dropper: Dropper) -> Json:
    # In display files, the annotations may repeat an instance's data.
    rest, prediction = _split_off(state, (*_PREDICTION_KEYS, "annotations"))
    kept: Json = dropper(rest | dropper(prediction, model.DisplayPrediction), model.RequestState)
    return kept


def _row_without(
    task: _Task, row: InstanceRow, states: list[Json], dropped: DroppedValues
) -> InstanceRow:
    """The row without the column values that came from dropped fields.

    Those of the cluster's column stay, since the intervals need them. The page does not show them.
    """
    columns, left = task.query.columns, {leaf for _, leaf in leaves(states) if leaf}

    def is_lost(value: Any) -> bool:
        # A column such as `input` may join several texts.
        holds_one = isinstance(value, str) and dropped.occur_in(value)
        return value not in left and (holds_one or value in dropped.leaves)

    untouched = {*columns.under([*SETTING_ROOTS, "stats"]), task.cluster}
    values = {
        name: found
        for name, found in row.values.items()
        if name in untouched or not (root_of(name) in _DATA or any(map(is_lost, found)))
    }
    instance = states[0].get("instance", {})
    data = flatten({key: instance[key] for key in _DATA if instance.get(key)})
    return row._replace(values=columns.of_row(data) | values)


def _record(states: Sequence[Json]) -> Record:
    """The record of one instance, from the JSON of its request states, which it uses up."""
    instance = states[0].get("instance", {})
    question = (instance.get("input") or {}).get("text") or ""
    for state in states:
        state.pop("instance", None)
    return [_flat_object(instance), *(_flat_object(state, question) for state in states)]


def _flat_object(value: Json, question: str = "") -> FlatObject:
    """A prompt is cut at the ``question``, so that what precedes it is stored once."""
    flat = flatten(value)
    are_strings = tuple([type(leaf) is str for leaf in flat.values()])
    if len(question) >= SHORT_TEXT and question in (flat.get("request.prompt") or ""):
        flat["request.prompt"] = flat["request.prompt"].rpartition(question)
    found = list(zip(flat.values(), are_strings, strict=True))
    # Encode all other leaves in one call, which is several times as fast. None has a comma.
    others = json.dumps([leaf for leaf, is_string in found if not is_string])
    encoded = iter(others[1:-1].split(", "))
    texts = (leaf if is_string else next(encoded) for leaf, is_string in found)
    return [_shape_text(tuple(flat), are_strings), *texts]


@lru_cache(maxsize=1000)
def _shape_text(paths: tuple[str, ...], are_strings: tuple[bool, ...]) -> str:
    return json.dumps(list(zip(paths, are_strings, strict=True)), separators=(",", ":"))


def _call_totals(calls: list[Json]) -> list[Json]:
    """A total is unknown if the count of any of its requests is."""
    groups: dict[tuple[str, str], list[Json]] = defaultdict(list)
    for call in calls:
        groups[call["caller"], call["request"].get("model", "")].append(call)

    def total(some: list[Json], key: str) -> int | None:
        counts: list[Any] = [call.get(key) for call in some]
        return None if None in counts else sum(counts)

    return [
        {
            "caller": caller,
            "model": called,
            "requests": len(some),
            "cached": Counter(call.get("result", {}).get("cached") for call in some)[True],
            "promptTokens": total(some, "num_prompt_tokens"),
            "outputTokens": total(some, "num_output_tokens"),
        }
        for (caller, called), some in groups.items()
    ]


class NoteFilter:
    """Makes notes fit for those who have only the page: no flags, local paths or dropped values."""

    def __init__(self, runs: Sequence[SharedRun], where: str, dropped: Dropped | None) -> None:
        self._paths = {run.stored.path: run.shown.path for run in runs}
        longest_first = "|".join(map(re.escape, sorted(self._paths, key=len, reverse=True)))
        self._stored_path = re.compile(rf"(?<!\S)({longest_first})(?![\w.])")
        self._dropped = DroppedValues(dropped.values) if dropped else None
        # A condition may quote a dropped value.
        self._hidden = where if dropped else ""

    def __call__(self, notes: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._shared, notes))))

    def _shared(self, note: str) -> str:
        note = _ADVICE.sub("", note)
        note = self._stored_path.sub(lambda found: self._paths[found[0]], note)
        if self._hidden:
            note = note.replace(self._hidden, "chosen values")
        # A note's subjects follow its colon.
        sentence, _, subjects = note.partition(": ")
        return sentence if self._dropped and self._dropped.occur_in(subjects) else note
