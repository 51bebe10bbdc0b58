"""Reads each run once, for its scores and its records."""

import json
import marshal
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from compat.codec import collector_paused
from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.paths import flatten
from compat.records.answers import AnswerMapper
from compat.records.decode import StateView, state_json
from compat.records.run_files import RECORD_FILES
from compat.report.sharing import Dropped, Json, RunDropper, SharedRun, show_settings
from compat.scores.reading import RunScores, read_run
from compat.steps.drop import DroppedField
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.scratch import Scratch
from compat.tables.query import Query
from compat.workers import Workers

# The text that lists an object's paths and which of them hold strings, and then the text of each
# leaf, or the parts that make it up.
FlatObject = list[str | tuple[str, ...]]
# An instance, and then each of its request states.
Record = list[FlatObject]

# Below this length, a text is not worth a number of its own.
SHORT_TEXT = 24

_RECORDS_PER_BLOCK = 100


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


def read_for_page(
    runs: Sequence[SharedRun],
    query: Query,
    fields: tuple[DroppedField, ...],
    cluster: str | None,
    workers: Workers,
) -> list[ReadRun]:
    """A damaged file is in the ``errors`` of its run's scores."""
    # A function of the user's may not be importable in another process.
    workers = Workers() if query.has_functions else workers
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
        if task.fields:
            dropper = RunDropper(task.run, task.fields, task.query, task.cluster)
            calls, read.dropped = dropper.drop(scores, kept, calls), dropper.dropped
        show_settings(task.run, task.query, scores)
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
