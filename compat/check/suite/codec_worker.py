"""One process that holds a Python reader for all cases. It is replaced if it hangs or dies."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from compat.check.suite.codecs import ask_function, load_codec
from compat.check.suite.judging import Answer, ending, hang
from compat.check.suite.manifest import ConformanceCase
from compat.errors import CompatError

# HELM, with torch behind it, takes far longer to import than a case takes to read.
_LEAST_IMPORT_SECONDS = 120


def ask_codec(
    name: str, root: str | None, cases: Sequence[ConformanceCase], timeout: float
) -> Iterator[Answer]:
    """The reader's answers, in the order of the cases."""
    done = 0
    while done < len(cases):
        replies, theirs = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.Process(target=serve, args=(name, root, cases[done:], theirs))
        worker.start()
        theirs.close()
        try:
            loading = _reply(worker, replies, max(timeout, _LEAST_IMPORT_SECONDS))
            if loading.kind == "refused":
                raise CompatError(str(loading.content))
            if loading.kind != "written":
                raise CompatError(f"{name} cannot be imported: {loading.content!s}")
            while done < len(cases):
                answer = _reply(worker, replies, timeout)
                done += 1
                yield answer
                if answer.kind in ("crashed", "hung"):
                    break
        finally:
            worker.kill()
            worker.join()
            replies.close()


def _reply(worker: multiprocessing.Process, replies: Connection, timeout: float) -> Answer:
    if not wait([replies, worker.sentinel], timeout):
        return hang(timeout)
    with suppress(EOFError, OSError):
        if replies.poll():
            return Answer(*replies.recv())
    worker.join(timeout)
    return Answer("crashed", f"its process ended: {ending(worker.exitcode or 0)}")


def serve(
    name: str, root: str | None, cases: Sequence[ConformanceCase], replies: Connection
) -> None:
    """Reply once when the reader is loaded, and then once for each case."""
    # The command answers Ctrl-C, and then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What the reader prints must not end up in the report.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    try:
        round_trip = load_codec(name, root)
    except Exception as error:
        replies.send(Answer("refused", str(error)))
        return
    replies.send(Answer("written", ""))
    for case in cases:
        replies.send(ask_function(round_trip, case))
