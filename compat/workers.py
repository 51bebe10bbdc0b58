"""Runs one function over many files: in this process, on local cores or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from compat.files.decoding import Advance
from compat.model.errors import CompatError

Task = TypeVar("Task")
Result = TypeVar("Result")
Work = Callable[[Task, Advance | None], Result]

# Below this, starting a process takes longer than the work that it saves.
_BYTES_WORTH_A_PROCESS = 8 << 20
_DASK_TASKS_IN_FLIGHT = 1000


class Progress:
    """Is told of the work in bytes. This one keeps it to itself."""

    def start(self, total: int) -> None:
        pass

    def advance(self, count: int) -> None:
        pass


@dataclass(frozen=True)
class Workers:
    # None is every core, as far as there is work for it.
    jobs: int | None = 1
    scheduler: str | None = None
    progress: Progress = field(default_factory=Progress)

    def run(
        self, work: Work[Task, Result], tasks: Sequence[tuple[Task, int]]
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, as they finish. Tasks come with their size in bytes."""
        total = sum(size for _, size in tasks)
        self.progress.start(total)
        jobs = self.jobs or min(os.cpu_count() or 1, total // _BYTES_WORTH_A_PROCESS)
        # A large file started last would leave the other workers idle.
        largest_first = sorted(tasks, key=lambda task: -task[1])
        if self.scheduler:
            return _on_dask(work, largest_first, self.scheduler, self.progress.advance)
        if min(jobs, len(tasks)) > 1:
            return _in_processes(work, largest_first, jobs, self.progress.advance)
        return ((task, _metered(work, task, size, self.progress.advance)) for task, size in tasks)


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
    work: Work[Task, Result], tasks: Sequence[tuple[Task, int]], jobs: int, advance: Advance
) -> Iterator[tuple[Task, Result]]:
    # Forking would copy the threads of the progress bar and of fsspec in mid-step.
    context = multiprocessing.get_context("spawn")
    bytes_done, stop = context.Value("q", 0), context.RawValue("b", 0)
    waiting, reported = iter(tasks), 0
    running: dict[futures.Future[Result], Task] = {}
    with futures.ProcessPoolExecutor(jobs, context, _start_worker, (bytes_done, stop)) as pool:
        try:
            while True:
                for task, size in islice(waiting, 4 * jobs - len(running)):
                    running[pool.submit(_metered, work, task, size, _advance_shared)] = task
                if not running:
                    return
                finished, _ = futures.wait(running, 0.2, futures.FIRST_COMPLETED)
                done = bytes_done.get_obj().value
                advance(done - reported)
                reported = done
                for future in finished:
                    yield running.pop(future), future.result()
        except futures.BrokenExecutor:
            raise CompatError("a worker process died; run the command again") from None
        finally:
            stop.value = 1
            pool.shutdown(cancel_futures=True)


_shared: list[Any] = []


def _start_worker(bytes_done: Any, stop: Any) -> None:
    _shared[:] = bytes_done, stop
    # The parent hears Ctrl-C too, and stops the workers where they can tidy up.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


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
    work: Work[Task, Result], tasks: Sequence[tuple[Task, int]], address: str, advance: Advance
) -> Iterator[tuple[Task, Result]]:
    try:
        import distributed
    except ImportError:
        raise CompatError("a scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CompatError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        waiting = iter(tasks)
        running: dict[Any, tuple[Task, int]] = {}
        finished = distributed.as_completed(loop=client.loop)
        while True:
            for task, size in islice(waiting, _DASK_TASKS_IN_FLIGHT - len(running)):
                # Dask runs the task again if its worker dies, which all work here can bear.
                future = client.submit(work, task, None, pure=False)
                running[future] = task, size
                finished.add(future)
            if not running:
                return
            future = next(finished)
            task, size = running.pop(future)
            try:
                result = future.result()
            except Exception as error:
                raise CompatError(f"the Dask cluster failed: {error}") from error
            advance(size)
            yield task, result
