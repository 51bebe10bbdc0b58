"""A reader that is a program, run once for each case."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO

from compat.check.suite.judging import Answer, ending, hang
from compat.check.suite.manifest import ConformanceCase
from compat.errors import CompatError
from compat.model.file_types import FILE_TYPES

_PIECE = 1 << 16
_MOST_OUTPUT = 4 << 20
# A shell reports that its child died of SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL or SIGSEGV.
_CRASH_IN_A_SHELL = {128 + number for number in (4, 6, 7, 8, 9, 11)}


def ask_command(
    command: str, cases: Sequence[ConformanceCase], timeout: float, jobs: int
) -> Iterator[Answer]:
    """The program's answers, in the order of the cases."""
    words = _words(command)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        program = _Program(words, Path(scratch), timeout)
        pool = ThreadPoolExecutor(jobs)
        try:
            yield from pool.map(program.ask, cases)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            program.stop()
            pool.shutdown()


def _words(command: str) -> list[str]:
    try:
        words = list(map(os.path.expanduser, shlex.split(command.replace(os.sep, "/"))))
    except ValueError as error:
        raise CompatError(f"the command cannot be split into words: {error}") from None
    if not words:
        raise CompatError("the command is empty")
    program = shutil.which(words[0])
    if program is None:
        raise CompatError(
            f"the program {words[0]!r} was not found, or is not executable. "
            "The command runs without a shell; for variables or pipes, put it in a script."
        )
    # These lead out of the current folder, so its stand-in has no link for them.
    arguments = [os.path.abspath(word) if word.startswith("../") else word for word in words[1:]]
    return [os.path.abspath(program), *arguments]


class _Program:
    def __init__(self, words: list[str], scratch: Path, timeout: float) -> None:
        self._words = words
        self._scratch = scratch
        self._timeout = timeout
        self._running: set[subprocess.Popen[bytes]] = set()

    def ask(self, case: ConformanceCase) -> Answer:
        folder = self._scratch / str(threading.get_ident())
        if not folder.exists():
            _link_current_folder(folder)
        document = Path(shutil.copyfile(case.path, folder / case.file_name))
        try:
            with document.open("rb") as stdin:
                child = subprocess.Popen(
                    [*self._words, case.file_name],
                    cwd=folder,
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
        except OSError as error:
            raise CompatError(f"cannot be run: {error.strerror}", file=self._words[0]) from None
        self._running.add(child)
        try:
            return self._await(child)
        finally:
            _kill(child)
            child.wait()
            self._running.discard(child)
            document.unlink(missing_ok=True)

    def stop(self) -> None:
        for child in list(self._running):
            _kill(child)

    def _await(self, child: "subprocess.Popen[bytes]") -> Answer:
        deadline = time.monotonic() + self._timeout
        output, errors = _Tail(child.stdout, _MOST_OUTPUT), _Tail(child.stderr, 2 * _PIECE)
        try:
            output.join(self._timeout)
            status = child.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            return hang(self._timeout)
        if status == 0 and output.is_cut:
            return Answer("crashed", f"it printed more than {_MOST_OUTPUT >> 20} MiB")
        if status == 0:
            return Answer("written", output.content())
        errors.join(max(0, deadline - time.monotonic()))
        last_lines = errors.content().decode(errors="replace").strip().splitlines()[-3:]
        reason = ": ".join(filter(None, [ending(status), " ".join(map(str.strip, last_lines))]))
        return Answer("crashed" if status < 0 or status in _CRASH_IN_A_SHELL else "refused", reason)


class _Tail(threading.Thread):
    """Reads a pipe and keeps only its end, so that endless output cannot fill the memory."""

    def __init__(self, pipe: IO[bytes] | None, size: int) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self._pieces: deque[bytes] = deque(maxlen=size // _PIECE)
        self.is_cut = False
        self.start()

    def run(self) -> None:
        assert self._pipe
        with self._pipe:
            while piece := self._pipe.read(_PIECE):
                self.is_cut = len(self._pieces) == self._pieces.maxlen
                self._pieces.append(piece)

    def content(self) -> bytes:
        return b"".join(self._pieces.copy())


def _link_current_folder(folder: Path) -> None:
    """Make a stand-in for the current folder, into which documents can be put.

    Programs such as ``cat`` and ``jq`` open their last argument, so it must exist. The links let
    ``python reader.py`` and ``npm run`` find their own files.
    """
    folder.mkdir()
    for entry in Path.cwd().iterdir():
        if entry.name not in FILE_TYPES:
            # Windows allows links only in its developer mode.
            with suppress(OSError):
                (folder / entry.name).symlink_to(entry)


def _kill(child: "subprocess.Popen[bytes]") -> None:
    """End the program, and whatever it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
