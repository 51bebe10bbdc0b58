"""Asks a reader to write back the cases. A reader is Python code or any program."""

import json
import multiprocessing
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from types import ModuleType
from typing import IO, Any, Literal, NamedTuple, get_args, get_origin

from compat.check.suite.manifest import ConformanceCase, all_cases
from compat.errors import CompatError
from compat.model.file_types import FILE_TYPES

# Takes a document's text and its file's name. Gives the document as text or as JSON values.
RoundTripFunction = Callable[[str, str], Any]

# HELM, with torch behind it, takes far longer to import than a case takes to read.
_LEAST_IMPORT_SECONDS = 120
_POLL_SECONDS = 0.01
_MOST_OUTPUT = 4 << 20
# A shell reports that its child died of SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL or SIGSEGV.
_CRASH_IN_A_SHELL = {128 + number for number in (4, 6, 7, 8, 9, 11)}


class Answer(NamedTuple):
    """What a reader did with a document. ``content`` is its output, or else the reason."""

    kind: Literal["written", "refused", "crashed", "hung"]
    content: str | bytes


def _hang(timeout: float) -> Answer:
    return Answer("hung", f"no answer within {timeout:g} s; --timeout allows more")


def _ending(status: int) -> str:
    """How a process ended, from its return code."""
    return f"killed by signal {-status}" if status < 0 else f"exit status {status}"


def ask_function(round_trip: RoundTripFunction, case: ConformanceCase) -> Answer:
    """Any exception counts as a refusal."""
    try:
        written = round_trip(case.text, case.file_name)
    except Exception as error:
        return Answer("refused", _error_line(error))
    try:
        return Answer(
            "written", written if isinstance(written, (str, bytes)) else json.dumps(written)
        )
    except (TypeError, ValueError, RecursionError) as error:
        return Answer("crashed", f"what it returned is neither text nor JSON values: {error}")


def _error_line(error: BaseException) -> str:
    # cattrs wraps the cause in a group for each level of the document.
    while inner := getattr(error, "exceptions", None):
        error = inner[0]
    return f"{type(error).__name__}: {' '.join(str(error).split())}".removesuffix(": ")


def load_codec(name: str, root: str | None = None) -> RoundTripFunction:
    """``name`` is a module or a ``.py`` file, perhaps followed by ``:FUNCTION``."""
    module_name, _, function = name.rpartition(":")
    if not (module_name and function.isidentifier()):
        module_name, function = name, ""
    module = _import(module_name)
    if function or hasattr(module, "round_trip"):
        round_trip: RoundTripFunction | None = getattr(module, function or "round_trip", None)
        if not callable(round_trip):
            raise CompatError(f"{module_name} has no function {function or 'round_trip'}")
        return round_trip
    if hasattr(module, "from_json") and hasattr(module, "to_json"):
        return with_types(module.from_json, module.to_json, _types_for(module, root))
    if hasattr(module, "loads") and hasattr(module, "dumps"):
        return lambda text, file_name: module.dumps(module.loads(text))
    raise CompatError(
        f"{module_name} is no reader. It needs round_trip(text, file_name), "
        "or from_json(text, cls) and to_json(obj), or loads(text) and dumps(obj)."
    )


def with_types(
    from_json: Callable[[str, Any], Any], to_json: Callable[[Any], Any], types: dict[str, Any]
) -> RoundTripFunction:
    """A round trip through a typed reader. ``types`` has its type for each file name."""

    def round_trip(text: str, file_name: str) -> Any:
        if file_name not in types:
            raise LookupError(f"the reader has no class for {file_name}")
        return to_json(from_json(text, types[file_name]))

    return round_trip


def helm_types() -> dict[str, Any]:
    """The installed HELM's type for each file that it has a class for."""
    from compat.schemas.probe.helm_layout import find_class
    from compat.schemas.releases import newest

    _import("helm")
    declared = newest().classes
    try:
        return _file_types(lambda cls: cls.__name__ in declared and find_class(cls.__name__))
    except Exception as error:
        raise CompatError(f"HELM's classes cannot be imported: {_error_line(error)}") from error


def _types_for(module: ModuleType, root: str | None) -> dict[str, Any]:
    """What ``from_json`` is given as ``cls``."""
    is_helms = getattr(module.from_json, "__module__", "").startswith("helm.")
    if root == "helm" or (root is None and is_helms):
        return helm_types()
    if root is None:
        return _file_types(lambda cls: getattr(module, cls.__name__, cls))
    classes = _import(root)
    if types := _file_types(lambda cls: getattr(classes, cls.__name__, None)):
        return types
    raise CompatError(f"{root} has none of the classes of HELM's run files, such as RunSpec")


def _file_types(counterpart: Callable[[type], Any]) -> dict[str, Any]:
    """The types of the suite's files, with another class in place of each of ours."""
    types = {}
    for file_name in dict.fromkeys(case.file_name for case in all_cases()):
        hint = FILE_TYPES[file_name]
        *key_type, cls = get_args(hint) or [hint]
        if other := counterpart(cls):
            container = get_origin(hint)
            types[file_name] = container[(*key_type, other)] if container else other
    return types


def _import(name: str) -> ModuleType:
    # As for `python reader.py` and `python -m reader`, the module may import its neighbours.
    folder, module = (
        (Path(name).parent, Path(name).stem) if name.endswith(".py") else (Path(), name)
    )
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        return import_module(module)
    except Exception as error:
        raise CompatError(f"{name} cannot be imported: {_error_line(error)}") from error


def ask_codec(
    name: str, root: str | None, cases: Sequence[ConformanceCase], timeout: float
) -> Iterator[Answer]:
    """The reader's answers, in the order of the cases.

    One child process holds it for all cases, and is replaced if it hangs or dies.
    """
    done = 0
    while done < len(cases):
        replies, theirs = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.Process(target=_serve, args=(name, root, cases[done:], theirs))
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
        return _hang(timeout)
    with suppress(EOFError, OSError):
        if replies.poll():
            return Answer(*replies.recv())
    worker.join(timeout)
    return Answer("crashed", f"its process ended: {_ending(worker.exitcode or 0)}")


def _serve(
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


def ask_command(
    command: str, cases: Sequence[ConformanceCase], timeout: float, jobs: int
) -> Iterator[Answer]:
    """The program's answers, in the order of the cases."""
    words = _words(command)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        program = _Program(words, Path(scratch), timeout)
        pool = ThreadPoolExecutor(jobs)
        try:
            yield from pool.map(program.ask, cases)
        finally:
            program.is_stopped = True
            pool.shutdown(cancel_futures=True)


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
    """Runs the command once for each case. Each thread has a folder of its own for that."""

    def __init__(self, words: list[str], scratch: Path, timeout: float) -> None:
        self._words = words
        self._scratch = scratch
        self._timeout = timeout
        # Once this is set, each thread ends the copy that it is waiting for.
        self.is_stopped = False

    def ask(self, case: ConformanceCase) -> Answer:
        folder = self._scratch / str(threading.get_ident())
        if not folder.exists():
            _link_current_folder(folder)
        document = Path(shutil.copyfile(case.path, folder / case.file_name))
        with document.open("rb") as stdin, TemporaryFile() as output, TemporaryFile() as errors:
            try:
                child = subprocess.Popen(
                    [*self._words, case.file_name],
                    cwd=folder,
                    stdin=stdin,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                )
            except OSError as error:
                raise CompatError(f"cannot be run: {error.strerror}", file=self._words[0]) from None
            try:
                answer = self._answer(child, output, errors)
            finally:
                _kill(child)
        document.unlink(missing_ok=True)
        return answer

    def _answer(
        self, child: "subprocess.Popen[bytes]", output: IO[bytes], errors: IO[bytes]
    ) -> Answer:
        deadline, status = time.monotonic() + self._timeout, None
        while status is None:
            if self.is_stopped or time.monotonic() > deadline:
                return _hang(self._timeout)
            with suppress(subprocess.TimeoutExpired):
                status = child.wait(_POLL_SECONDS)
            if max(os.fstat(file.fileno()).st_size for file in (output, errors)) > _MOST_OUTPUT:
                return Answer("crashed", f"it printed more than {_MOST_OUTPUT >> 20} MiB")
        output.seek(0)
        errors.seek(0)
        if status == 0:
            return Answer("written", output.read())
        last_lines = errors.read().decode(errors="replace").strip().splitlines()[-3:]
        reason = ": ".join(filter(None, [_ending(status), " ".join(map(str.strip, last_lines))]))
        return Answer("crashed" if status < 0 or status in _CRASH_IN_A_SHELL else "refused", reason)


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
    child.wait()
