"""Runs one function over many files: in this process, on local cores or on a Dask cluster."""

import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from compat.errors import CompatError
from compat.progress import Progress, current_progress
from compat.storage.decoding import Advance
from compat.storage.fetching import (
    FilesOf,
    PortableFile,
    fetched_ahead,
    fetched_for_workers,
    readable,
)
from compat.storage.locations import is_remote
from compat.storage.urls import Secrets, known_secrets

if TYPE_CHECKING:
    from concurrent.futures import Future

Task = TypeVar("Task")
Result = TypeVar("Result")
Work = Callable[[Task, Advance | None], Result]
# Makes the result of a task that could not be finished.
Failed = Callable[[Task, CompatError], Result]

# Below this, starting a process takes longer than the work that it saves.
_BYTES_WORTH_A_PROCESS = 8 << 20
# Remote files this small arrive about as fast as one process handles them. More would add memory.
_SMALL_DOWNLOAD = 32 << 10
_TASKS_IN_FLIGHT_PER_PROCESS = 4
_TASKS_IN_FLIGHT_ON_DASK = 1000
_SECONDS_BETWEEN_PROGRESS = 0.2
_KILLS_ITS_WORKER = "each process that worked on it died, most likely for lack of memory"


@dataclass(frozen=True)
class Workers:
    """``jobs`` local processes, or the Dask cluster of the ``scheduler`` at that address."""

    # None is every core that this process may use, as far as there is work for it.
    jobs: int | None = 1
    scheduler: str | None = None
    progress: Progress = field(default_factory=current_progress)

    def __post_init__(self) -> None:
        if self.jobs is not None and (type(self.jobs) is not int or self.jobs < 1):
            raise CompatError(f"jobs must be a whole number from 1 up, or None, not {self.jobs!r}")

    def run(
        self,
        work: Work[Task, Result],
        tasks: Sequence[tuple[Task, int]],
        failed: Failed[Task, Result] | None = None,
        *,
        files: FilesOf[Task] = lambda task: (),
        rereads: bool = False,
        here: Work[Task, Result] | None = None,
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, as they finish. Tasks come with their size in bytes.

        ``failed`` gives the result of a task that keeps killing its worker. Without it, such a
        task ends the work with an error. The remote ones of each task's ``files`` are fetched
        ahead; see ``fetched_ahead``, also for ``rereads``. If no other process is used, the tasks
        run in their order, and ``here`` is called in place of ``work``.
        """
        self.progress.start(sum(size for _, size in tasks))
        processes = min(self.jobs or _jobs_worth_starting(tasks, files), len(tasks))
        if not self.scheduler and processes <= 1:
            fetched = fetched_ahead(tasks, lambda sized: files(sized[0]), rereads=rereads)
            advance = self.progress.advance
            return ((task, _metered(here or work, task, size, advance)) for task, size in fetched)
        # A large file started last would leave the other workers idle.
        largest_first = sorted(tasks, key=lambda sized: -sized[1])
        jobs = (
            _Job(work, task, size, portable_files, rereads, dict(known_secrets))
            for (task, size), portable_files in self._with_files(largest_first, files)
        )
        return self._retrying_after_crashes(jobs, processes, failed)

    def _with_files(
        self, tasks: Sequence[tuple[Task, int]], files: FilesOf[Task]
    ) -> Iterator[tuple[tuple[Task, int], list[PortableFile]]]:
        """Each Dask worker downloads for itself, since this machine may be far from the store."""
        if not self.scheduler:
            yield from fetched_for_workers(tasks, lambda sized: files(sized[0]))
            return
        for task, size in tasks:
            remote = [entry for entry in files(task) if is_remote(entry.location)]
            yield (task, size), [PortableFile(entry) for entry in remote]

    def _retrying_after_crashes(
        self, jobs: Iterator["_Job"], processes: int, failed: Failed[Task, Result] | None
    ) -> Iterator[tuple[Task, Result]]:
        lost: list[_Job] = []
        # A crash breaks a pool of processes, so the remaining jobs need a new one.
        while first_jobs := list(islice(jobs, max(processes, 1))):
            lost += yield from self._in_one_pool(chain(first_jobs, jobs), len(first_jobs))
        # A crash takes other jobs with it. Only trying each alone shows which was the cause.
        for job in lost:
            if (yield from self._in_one_pool(iter([job]), 1)):
                if failed is None:
                    raise CompatError("a worker process died twice, most likely for lack of memory")
                yield job.task, failed(job.task, CompatError(_KILLS_ITS_WORKER))

    def _in_one_pool(
        self, jobs: Iterator["_Job"], processes: int
    ) -> Generator[tuple[Any, Any], None, list["_Job"]]:
        """Yields results until the jobs end or the pool breaks. Returns the jobs that were lost."""
        from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait

        running: dict[Future[Any], _Job] = {}
        lost: list[_Job] = []
        is_broken, reported = False, 0
        with _dask_pool(self.scheduler) if self.scheduler else _process_pool(processes) as pool:
            while True:
                for job in islice(jobs, 0 if is_broken else pool.capacity - len(running)):
                    try:
                        running[pool.submit(job)] = job
                    except BrokenExecutor:
                        is_broken = True
                        lost.append(job)
                        break
                if not running:
                    return lost
                finished, _ = wait(running, _SECONDS_BETWEEN_PROGRESS, FIRST_COMPLETED)
                bytes_done = pool.bytes_done()
                self.progress.advance(bytes_done - reported)
                reported = bytes_done
                for future in finished:
                    job = running.pop(future)
                    if pool.has_crashed(future):
                        lost.append(job)
                    else:
                        yield job.task, future.result()


def _jobs_worth_starting(tasks: Sequence[tuple[Task, int]], files: FilesOf[Task]) -> int:
    def is_small_download(task: Task, size: int) -> bool:
        return size <= _SMALL_DOWNLOAD and any(is_remote(entry.location) for entry in files(task))

    sizes = [size for task, size in tasks if not is_small_download(task, size)]
    # One process takes the largest task however large it is, so only the rest calls for others.
    total = sum(sizes) - max(0, max(sizes, default=0) - _BYTES_WORTH_A_PROCESS)
    return min(_usable_cores(), total // _BYTES_WORTH_A_PROCESS)


def _usable_cores() -> int:
    """A job scheduler or ``taskset`` may allow fewer cores than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _metered(work: Work[Task, Result], task: Task, size: int, advance: Advance) -> Result:
    """Report exactly ``size`` bytes, whether the work reads its file twice or not at all."""
    left = size

    def capped(count: int) -> None:
        nonlocal left
        count = min(count, left)
        left -= count
        advance(count)

    result = work(task, capped)
    advance(left)
    return result


@dataclass
class _Job:
    """A task with all that another process needs to do it."""

    work: Work[Any, Any]
    task: Any
    size: int
    files: list[PortableFile]
    rereads: bool
    secrets: Secrets

    def run(self, advance: Advance = lambda count: None) -> Any:
        known_secrets.update(self.secrets)
        with readable(self.files, rereads=self.rereads):
            return _metered(self.work, self.task, self.size, advance)


class _Pool(NamedTuple):
    """What differs between local processes and a cluster."""

    submit: Callable[[_Job], "Future[Any]"]
    # How many jobs may be submitted and not finished.
    capacity: int
    bytes_done: Callable[[], int]
    # Whether the worker of a finished job died. It raises if the pool is of no use at all.
    has_crashed: Callable[["Future[Any]"], bool]


@contextmanager
def _process_pool(processes: int) -> Iterator[_Pool]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    from compat.storage.archives import unpacked_copies

    # Forking would copy the threads of the progress bar and of fsspec in mid-step.
    context = multiprocessing.get_context("spawn")
    shared = _SharedState(context.Value("q", 0), context.RawValue("b"), context.RawValue("b"))

    def has_crashed(future: "Future[Any]") -> bool:
        is_broken = isinstance(future.exception(), BrokenExecutor)
        if is_broken and not shared.has_started.value:
            raise CompatError(
                "the worker processes could not start; a script that asks for several jobs "
                'needs `if __name__ == "__main__":` around its work'
            )
        return is_broken

    pool = ProcessPoolExecutor(processes, context, _start_worker, (shared, dict(unpacked_copies)))
    try:
        yield _Pool(
            lambda job: pool.submit(job.run, _advance_shared),
            _TASKS_IN_FLIGHT_PER_PROCESS * processes,
            # Without the lock, which a killed worker may still hold.
            lambda: shared.bytes_done.get_obj().value,
            has_crashed,
        )
    finally:
        shared.must_stop.value = True
        pool.shutdown(cancel_futures=True)


class _SharedState(NamedTuple):
    """Values in memory that the parent shares with its worker processes."""

    bytes_done: Any
    has_started: Any
    must_stop: Any


# Set in each worker process.
_shared: _SharedState


def _start_worker(shared: _SharedState, parents_copies: dict[tuple[str, str], str]) -> None:
    from compat.storage.archives import unpacked_copies

    global _shared
    _shared = shared
    unpacked_copies.update(parents_copies)
    # The parent hears Ctrl-C too, and stops the workers where they can tidy up.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    shared.has_started.value = True


def _exit_with_parent() -> None:
    import multiprocessing

    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _advance_shared(count: int) -> None:
    if _shared.must_stop.value:
        raise KeyboardInterrupt
    with _shared.bytes_done.get_lock():
        _shared.bytes_done.value += count


@contextmanager
def _dask_pool(address: str) -> Iterator[_Pool]:
    try:
        import distributed
    except ImportError:
        raise CompatError("a scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CompatError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    executor = client.get_executor(pure=False)
    bytes_done = 0

    def count_as_done(size: int, future: object) -> None:
        nonlocal bytes_done
        bytes_done += size

    def submit(job: _Job) -> "Future[Any]":
        # Dask runs the job again if its worker dies, which all work here can bear.
        future: Future[Any] = executor.submit(partial(_Job.run, job))
        future.add_done_callback(partial(count_as_done, job.size))
        return future

    def has_crashed(future: "Future[Any]") -> bool:
        error = "it cancelled the work" if future.cancelled() else future.exception()
        if error and not isinstance(error, distributed.KilledWorker):
            raise CompatError(f"the Dask cluster failed: {error}")
        return bool(error)

    with client:
        yield _Pool(submit, _TASKS_IN_FLIGHT_ON_DASK, lambda: bytes_done, has_crashed)
