"""Reads each run once, for both its scores and the records that the page shows."""

import marshal
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from compat.codec import collector_paused
from compat.convert.fast import unstructure
from compat.errors import CompatError, ErrorHandler
from compat.model import RunSpec
from compat.model.notes import Notes
from compat.records.answers import AnswerMapper
from compat.records.metrics import metric_label
from compat.records.run_files import RECORD_FILES, stored_size
from compat.records.scores import SCORE_FILES
from compat.records.struct_decoding import state_json
from compat.records.views import StateView
from compat.report.omissions import Omissions
from compat.report.records import FlatObject, Record, flat_object, record_of, without_tokens
from compat.runs.folder import RunFolder, remote_files
from compat.runs.names import task_of
from compat.scores.instance_scores import InstanceScore, ScoreQuery
from compat.scores.model_rows import rows_by_model
from compat.scores.run_pairs import shared_specs
from compat.scores.run_scores import ScoredRun, scored_runs
from compat.scores.specs import spec_of
from compat.steps.dropping import DroppedField
from compat.storage.decoding import Advance
from compat.storage.locations import Entry
from compat.storage.scratch import Scratch
from compat.workers import Workers

Json = dict[str, Any]

_RECORDS_PER_BLOCK = 100


@dataclass
class Contents:
    """What reading a run's instances gave. It can be sent between processes."""

    instances: list[InstanceScore] = field(default_factory=list)
    # Those for which any of them has a score.
    metrics: list[str] = field(default_factory=list)
    # The records of these instances, marshalled a block at a time.
    blocks: list[bytes] = field(default_factory=list)
    # The requests of `call_model` that belong to no instance, and the totals of all.
    calls: list[FlatObject] = field(default_factory=list)
    call_totals: list[Json] = field(default_factory=list)
    not_means: dict[str, str] = field(default_factory=dict)
    # How many values each name of `drop` took out, and the texts among them.
    dropped: Counter[str] = field(default_factory=Counter)
    dropped_texts: set[str] = field(default_factory=set)
    notes: Notes = field(default_factory=Notes)
    error: CompatError | None = None


class ReadRun:
    """One run of a page. ``number`` is its place among them, and ``stats`` its ``stats.json``."""

    def __init__(self, number: int, folder: RunFolder, spec: RunSpec, task: str) -> None:
        self.number, self.folder, self.spec, self.task = number, folder, spec, task
        self.stats: ScoredRun | None = None
        self.contents = Contents()
        self.text_size = 0
        self._scratch, self._tickets = Scratch(), list[int]()

    @property
    def instances(self) -> list[InstanceScore]:
        return self.contents.instances

    @cached_property
    def metrics_in_stats(self) -> dict[str, None]:
        by_name = self.stats.stats_by_name if self.stats else {}
        return dict.fromkeys(metric_label(stat.name) for each in by_name.values() for stat in each)

    def keep(self, contents: Contents, scratch: Scratch) -> None:
        """Take what was read. The records wait in ``scratch``, since all may not fit in memory."""
        self._scratch, self._tickets = scratch, list(map(scratch.append, contents.blocks))
        self.text_size = sum(map(len, contents.blocks))
        self.contents, contents.blocks = contents, []

    def records(self) -> Iterator[Record]:
        """The record of each of ``instances``."""
        for ticket in self._tickets:
            yield from map(Record._make, marshal.loads(self._scratch[ticket]))


def runs_with_stats(
    folders: Sequence[RunFolder], omissions: Omissions | None, report: ErrorHandler
) -> list[ReadRun]:
    """The runs with their specs and their ``stats.json``, and as yet without instances."""
    kept = list(map(omissions.of_run, folders)) if omissions else folders
    specs = list(map(spec_of, kept))
    tasks = map(task_of, shared_specs(specs, rows_by_model(specs, pool_tasks=False)))
    runs = [ReadRun(n, *each) for n, each in enumerate(zip(kept, specs, tasks, strict=True))]
    by_folder = {run.folder: run for run in runs}
    for scored in scored_runs(kept, Notes(), report):
        assert scored.folder
        run = by_folder[scored.folder]
        stats = (stat for each in scored.stats_by_name.values() for stat in each)
        if omissions:
            stats = (stat for stat in stats if not omissions.named_after(stat.name.name))
        run.stats = ScoredRun.of(run.spec, stats, run.folder)
    return runs


class _Task(NamedTuple):
    number: int
    folder: RunFolder
    query: ScoreQuery
    drop: tuple[DroppedField, ...]


def read_instances(
    runs: Sequence[ReadRun],
    query: ScoreQuery,
    drop: tuple[DroppedField, ...],
    workers: Workers,
    report: ErrorHandler,
) -> None:
    """Fill in each run's ``contents``. A run whose instances cannot be read keeps its stats."""
    tasks = [
        (
            _Task(run.number, run.folder, query, drop),
            stored_size(run.folder, RECORD_FILES) + stored_size(run.folder, SCORE_FILES),
        )
        for run in runs
        if run.folder.has_records
    ]

    scratch = Scratch()
    for task, contents in workers.run(_read, tasks, _failed, files=_remote_files):
        runs[task.number].keep(contents, scratch)
    for run in runs:
        if run.contents.error:
            report(run.contents.error)
        elif run.stats and not run.stats.sizes and not query.where:
            questions = {(each.split, each.question) for each in run.instances}
            run.stats.sizes.update(Counter((split, None) for split, _ in questions))


def _remote_files(task: _Task) -> list[Entry]:
    run = task.folder
    best = (next((n for n in names if n in run.files), "") for names in (RECORD_FILES, SCORE_FILES))
    return remote_files(run, set(best))


def _failed(task: _Task, error: CompatError) -> Contents:
    error.file = error.file or task.folder.path
    return Contents(error=error)


def _read(task: _Task, advance: Advance | None) -> Contents:
    try:
        with collector_paused():
            return _contents(task, advance)
    except CompatError as error:
        return _failed(task, error)


def _contents(task: _Task, advance: Advance | None) -> Contents:
    found, adapter = Contents(), task.folder.adapter_spec
    mapper = AnswerMapper(adapter.output_mapping_pattern if adapter else None, found.notes.add)
    states: dict[int, list[Json]] = {}

    def keep(number: int, state: StateView) -> None:
        stored = without_tokens(state_json(state))
        # A state that is rebuilt from display files has its scores and generated images as well.
        if not state.request or not state.result or state.result.success is None:
            stored.pop("stats", None)
            stored.pop("base64_images", None)
        if (mapped := mapper(state)) is not None:
            stored["mapped_output"] = mapped
        states.setdefault(number, []).append(stored)

    scores = task.query.read(task.folder, keep, advance)
    found.notes.extend(scores.notes)
    omissions = Omissions(task.drop)
    calls = omissions.of_calls([without_tokens(unstructure(call)) for call in scores.calls])
    found.calls = [flat_object(call) for call in calls]
    for start in range(0, len(scores.instances), _RECORDS_PER_BLOCK):
        records = []
        for instance in scores.instances[start : start + _RECORDS_PER_BLOCK]:
            own = states.pop(instance.number)
            if task.drop:
                instance, own = omissions.of_instance(instance, own, task.query.by)
            found.instances.append(instance)
            calls += own[0].get("model_calls") or ()
            records.append(tuple(record_of(own)))
        found.blocks.append(marshal.dumps(records))
    found.metrics = list(dict.fromkeys(chain.from_iterable(it.scores for it in found.instances)))
    found.not_means = {k: v for k, v in scores.not_means.items() if not omissions.named_after(k)}
    found.call_totals = _call_totals(calls)
    found.dropped, found.dropped_texts = omissions.counts, omissions.texts.phrases
    return found


def _call_totals(calls: list[Json]) -> list[Json]:
    """A total is unknown if the count of any of its requests is."""
    groups: dict[tuple[str, str], list[Json]] = {}
    for call in calls:
        groups.setdefault((call["caller"], call["request"].get("model", "")), []).append(call)

    def total(some: list[Json], key: str) -> int | None:
        counts: list[Any] = [call.get(key) for call in some]
        return None if None in counts else sum(counts)

    return [
        {
            "caller": caller,
            "model": model,
            "requests": len(some),
            "cached": Counter(call.get("result", {}).get("cached") for call in some)[True],
            "promptTokens": total(some, "num_prompt_tokens"),
            "outputTokens": total(some, "num_output_tokens"),
        }
        for (caller, model), some in groups.items()
    ]
