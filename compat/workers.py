"""Runs one function over many files: in this process, on local cores or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from compat.errors import CompatError
from compat.progress import Progress, current_progress
from compat.storage import secrets
from compat.storage.decoding import Advance
from compat.storage.fetching import Fetched, fetched_ahead, fetched_for_workers, is_remote, offered
from compat.storage.locations import Entry
from compat.storage.stores import unpacking

Task = TypeVar("Task")
Result = TypeVar("Result")
Work = Callable[[Task, Advance | None], Result]
# Makes the result of a task that could not be finished.
Failed = Callable[[Task, CompatError], Result]
# Gives the listed files that a task reads.
FilesOf = Callable[[Task], Iterable[Entry]]
# Yields the tasks that finish, and returns those whose worker died.
Attempt = Generator[tuple[Task, Result], None, list[tuple[Task, int]]]

# Below this, starting a process takes longer than the work that it saves.
_BYTES_WORTH_A_PROCESS = 8 << 20
# Remote files this small arrive about as fast as one process handles them. More would add memory.
_SMALL_DOWNLOAD = 32 << 10
_DASK_TASKS_IN_FLIGHT = 1000
_KILLS_ITS_WORKER = "each process that worked on it died, most likely for lack of memory"


@dataclass(frozen=True)
class Workers:
    # None is every core that this process may use, as far as there is work for it.
    jobs: int | None = 1
    scheduler: str | None = None
    progress: Progress = field(default_factory=current_progress)

    def __post_init__(self) -> None:
        if self.jobs is not None and (not isinstance(self.jobs, int) or self.jobs < 0):
            raise CompatError(f"jobs must be a number of processes or None, not {self.jobs!r}")

    def run(
        self,
        work: Work[Task, Result],
        tasks: Sequence[tuple[Task, int]],
        failed: Failed[Task, Result] | None = None,
        *,
        files: FilesOf[Task] = lambda task: (),
        rereads: bool = False,
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, as they finish. Tasks come with their size in bytes.

        ``failed`` gives the result of a task that keeps killing its worker. Without it, such a
        task ends the work with an error. The remote ones of each task's ``files`` are fetched
        ahead; see ``fetched_ahead``, also for ``rereads``.
        """
        total = sum(size for _, size in tasks)
        self.progress.start(total)
        advance = self.progress.advance
        jobs = self.jobs or _jobs_worth_starting(tasks, files)
        # A large file started last would leave the other workers idle.
        largest_first = sorted(tasks, key=lambda task: -task[1])
        elsewhere = partial(_with_files, work, rereads)
        if address := self.scheduler:
            return _outlasting_deaths(
                lambda some: _on_dask(elsewhere, some, files, address, advance),
                largest_first,
                failed,
            )
        if min(jobs, len(tasks)) > 1:
            return _outlasting_deaths(
                lambda some: _in_processes(elsewhere, some, files, jobs, advance),
                largest_first,
                failed,
            )
        fetched = fetched_ahead(tasks, lambda each: files(each[0]), rereads=rereads)
        return ((task, _metered(work, task, size, advance)) for task, size in fetched)


class _Parcel(NamedTuple):
    """A task with all that another process needs to read its files."""

    task: Any
    files: list[Fetched]
    secrets: secrets.Secrets


def _with_files(
    work: Work[Any, Result], rereads: bool, parcel: _Parcel, advance: Advance | None
) -> Result:
    secrets.known.update(parcel.secrets)
    with offered(parcel.files, rereads=rereads):
        return work(parcel.task, advance)


def _jobs_worth_starting(tasks: Sequence[tuple[Task, int]], files: FilesOf[Task]) -> int:
    def is_small_download(task: Task, size: int) -> bool:
        return size <= _SMALL_DOWNLOAD and any(is_remote(each.location) for each in files(task))

    sizes = [size for task, size in tasks if not is_small_download(task, size)]
    # One process takes the largest task however large it is, so only the rest calls for others.
    total = sum(sizes) - max(0, max(sizes, default=0) - _BYTES_WORTH_A_PROCESS)
    return min(usable_cores(), total // _BYTES_WORTH_A_PROCESS)


def usable_cores() -> int:
    """A job scheduler or ``taskset`` may allow fewer cores than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _outlasting_deaths(
    attempt: Callable[[Sequence[tuple[Task, int]]], Attempt[Task, Result]],
    tasks: Sequence[tuple[Task, int]],
    failed: Failed[Task, Result] | None,
) -> Iterator[tuple[Task, Result]]:
    # A worker's death takes other tasks with it. Only trying each alone shows the cause.
    for task, size in (yield from attempt(tasks)):
        if (yield from attempt([(task, size)])):
            if failed is None:
                raise CompatError("a worker process died twice, most likely for lack of memory")
            yield task, failed(task, CompatError(_KILLS_ITS_WORKER))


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


def _in_processes(
    work: Work[_Parcel, Result],
    tasks: Sequence[tuple[Task, int]],
    files: FilesOf[Task],
    jobs: int,
    advance: Advance,
) -> Attempt[Task, Result]:
    parcels = (
        (_Parcel(task, fetched, dict(secrets.known)), size)
        for (task, size), fetched in fetched_for_workers(tasks, lambda each: files(each[0]))
    )
    lost: list[tuple[Task, int]] = []
    while first := list(islice(parcels, jobs)):
        lost += yield from _in_one_pool(work, chain(first, parcels), len(first), advance)
    return lost


def _in_one_pool(
    work: Work[_Parcel, Result], waiting: Iterator[tuple[_Parcel, int]], jobs: int, advance: Advance
) -> Attempt[Any, Result]:
    """Take tasks from ``waiting`` until there are no more, or a death has broken the pool."""
    # Forking would copy the threads of the progress bar and of fsspec in mid-step.
    context = multiprocessing.get_context("spawn")
    bytes_done, stop = context.Value("q", 0), context.RawValue("b", 0)
    started = context.RawValue("b", 0)
    shared = bytes_done, stop, started, dict(unpacking.copies)
    reported = 0
    running: dict[futures.Future[Result], tuple[Any, int]] = {}
    # Taken from `waiting` and not yet in the pool, which may be broken by then.
    taken: list[tuple[_Parcel, int]] = []
    with futures.ProcessPoolExecutor(jobs, context, _start_worker, shared) as pool:
        try:
            while True:
                taken += islice(waiting, 4 * jobs - len(running))
                while taken:
                    parcel, size = taken[0]
                    future = pool.submit(_metered, work, parcel, size, _advance_shared)
                    running[future] = parcel.task, size
                    del taken[0]
                if not running:
                    break
                finished, _ = futures.wait(running, 0.2, futures.FIRST_COMPLETED)
                done = bytes_done.get_obj().value
                advance(done - reported)
                reported = done
                for future in finished:
                    result = future.result()
                    yield running.pop(future)[0], result
        except futures.BrokenExecutor:
            if not started.value:
                raise CompatError(
                    "the worker processes could not start; a script that asks for several jobs "
                    'needs `if __name__ == "__main__":` around its work'
                ) from None
        finally:
            stop.value = 1
            pool.shutdown(cancel_futures=True)
    for future in [each for each in running if not each.cancelled() and not each.exception()]:
        yield running.pop(future)[0], future.result()
    return [*running.values(), *((parcel.task, size) for parcel, size in taken)]


_shared: list[Any] = []


def _start_worker(bytes_done: Any, stop: Any, started: Any, archive_copies: dict[Any, str]) -> None:
    _shared[:] = bytes_done, stop
    unpacking.copies.update(archive_copies)
    # The parent hears Ctrl-C too, and stops the workers where they can tidy up.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    started.value = 1


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _advance_shared(count: int) -> None:
    bytes_done, stop = _shared
    if stop.value:
        raise KeyboardInterrupt
    with bytes_done.get_lock():
        bytes_done.value += count


def _on_dask(
    work: Work[_Parcel, Result],
    tasks: Sequence[tuple[Task, int]],
    files: FilesOf[Task],
    address: str,
    advance: Advance,
) -> Attempt[Task, Result]:
    try:
        import distributed
    except ImportError:
        raise CompatError("a scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CompatError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        waiting, lost = iter(tasks), list[tuple[Task, int]]()
        running: dict[Any, tuple[Task, int]] = {}
        finished = distributed.as_completed(loop=client.loop)
        while True:
            for task, size in islice(waiting, _DASK_TASKS_IN_FLIGHT - len(running)):
                listed = [Fetched(each) for each in files(task) if is_remote(each.location)]
                parcel = _Parcel(task, listed, dict(secrets.known))
                # Dask runs the task again if its worker dies, which all work here can bear.
                future = client.submit(partial(work, parcel), None, pure=False)
                running[future] = task, size
                finished.add(future)
            if not running:
                return lost
            future = next(finished)
            task, size = running.pop(future)
            try:
                result = future.result()
            except distributed.KilledWorker:
                lost.append((task, size))
                continue
            except Exception as error:
                raise CompatError(f"the Dask cluster failed: {error}") from error
            advance(size)
            yield task, result
