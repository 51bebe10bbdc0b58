"""A whole table, read in this process, in several or on a Dask cluster."""

import marshal
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol

from compat.codec import collector_paused
from compat.errors import CompatError, ErrorHandler
from compat.records.run_files import stored_size
from compat.runs.folder import RunFolder, remote_files
from compat.storage.decoding import Advance
from compat.tables.request import TableRequest
from compat.tables.selection import Row
from compat.workers import Workers

# The index of a run among all the runs, the run, and what to read of it.
_Task = tuple[int, RunFolder, TableRequest]

_ROWS_PER_BLOCK = 64
# A worker holds the rows of a run until it hands them over, which this process need not do.
_LARGEST_RUN_FOR_A_WORKER_BY_DEFAULT = 256 << 20


class Sink(Protocol):
    def add(self, index: int, blocks: Iterable[list[Row]]) -> None:
        """Take the rows of the run with that index, or none of them if ``blocks`` raises."""


@dataclass
class Outcome:
    """What reading one run, or all, gave beside the rows. ``export`` keeps the two lists apart."""

    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: CompatError | None = None


def workers_for(jobs: object, scheduler: str | None) -> Workers:
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise CompatError(f"jobs must be a whole number from 1 up, or None, not {jobs!r}")
    return Workers(jobs, scheduler)


def gather(
    runs: Iterable[RunFolder],
    request: TableRequest,
    workers: Workers,
    sink: Sink,
    on_error: ErrorHandler,
) -> Outcome:
    """Give every readable run to ``sink``. Notes and errors come in the order of the runs."""
    tasks = []
    for index, run in enumerate(runs):
        size = sum(stored_size(run, [name]) for name in request.files(run))
        tasks.append(((index, run, request), size))
        workers.progress.found(len(run.files))
    has_large_run = any(size > _LARGEST_RUN_FOR_A_WORKER_BY_DEFAULT for _, size in tasks)
    is_alone = workers.jobs == 1 or len(tasks) < 2 or (workers.jobs is None and has_large_run)
    if is_alone and not workers.scheduler:
        workers.progress.start(sum(size for _, size in tasks))
        outcomes: Iterable[Outcome] = (
            _read(run, request, index, sink, workers.progress.advance)
            for (index, run, _), _ in tasks
        )
    else:
        by_index = {}
        finished = workers.run(
            _pack_run,
            tasks,
            _failed,
            files=lambda task: remote_files(task[1], request.files(task[1])),
        )
        for (index, _, _), (outcome, packed) in finished:
            if not outcome.error:
                sink.add(index, (marshal.loads(zlib.decompress(block)) for block in packed))
            by_index[index] = outcome
        outcomes = [by_index[index] for index in sorted(by_index)]
    whole = Outcome()
    for outcome in outcomes:
        if outcome.error:
            on_error(outcome.error)
        else:
            whole.warnings += outcome.warnings
            whole.notes += outcome.notes
    return whole


def _read(
    run: RunFolder, request: TableRequest, index: int, sink: Sink, advance: Advance | None
) -> Outcome:
    outcome = Outcome()
    rows = request.rows(run, outcome.warnings.append, outcome.notes.append, advance)

    def blocks() -> Iterator[list[Row]]:
        try:
            while block := list(islice(rows, _ROWS_PER_BLOCK)):
                yield block
        except CompatError as error:
            outcome.error = error
            raise

    try:
        with collector_paused():
            sink.add(index, blocks())
    except CompatError as error:
        # An error of the sink's own ends the whole work.
        if error is not outcome.error:
            raise
    return outcome


class _Packer:
    def __init__(self) -> None:
        self.packed: list[bytes] = []

    def add(self, index: int, blocks: Iterable[list[Row]]) -> None:
        self.packed = [zlib.compress(marshal.dumps(block), 1) for block in blocks]


def _failed(task: _Task, error: CompatError) -> tuple[Outcome, list[bytes]]:
    error.file = task[1].path
    return Outcome(error=error), []


def _pack_run(task: _Task, advance: Advance | None) -> tuple[Outcome, list[bytes]]:
    index, run, request = task
    packer = _Packer()
    return _read(run, request, index, packer, advance), packer.packed
