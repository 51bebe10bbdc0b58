"""What the extension tells the user: warnings in HELM's log, and errors without a traceback.

A mistake in a run entry gets one line. An error in the user's own code keeps its traceback.
"""

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace, TracebackType
from typing import Any
from unittest.mock import patch

from compat.errors import CompatError

_LIBRARY_PACKAGES = {"", "compat", "helm", *sys.stdlib_module_names}
_HELM_RUN = "helm.benchmark.run"
# The messages of the runs that failed. HELM goes on, and its final error only names the runs.
_FAILURES: list[str] = []


def log_warning(text: str) -> None:
    from helm.common.hierarchical_logger import hwarn

    hwarn(text)


@contextmanager
def captured_log() -> Iterator[list[str]]:
    """Hold back HELM's log and progress bars, and give its warnings."""
    warnings: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage().strip().removeprefix("WARNING: "))
        return False

    logger = logging.getLogger("helm")
    with (
        patch.object(logger, "filters", [keep]),
        patch("helm.common.general.tqdm", lambda items, **_: items),
    ):
        yield warnings


def is_in_users_code(error: BaseException, start: TracebackType | None = None) -> bool:
    """Whether the error or its cause passed through code that is not HELM's, ours or Python's."""
    modules = map(_module, _entries(start or error.__traceback__))
    return (
        isinstance(error, SyntaxError)
        or any(name.partition(".")[0] not in _LIBRARY_PACKAGES for name in modules)
        or (error.__cause__ is not None and is_in_users_code(error.__cause__))
    )


def one_line(error: BaseException) -> str:
    """An error as one line. A bare assertion has no message, so it gives its line of code."""
    if str(error):
        return f"{type(error).__name__}: {error}"[:400]
    return f"{type(error).__name__} at `{traceback.extract_tb(error.__traceback__)[-1].line}`"


def _entries(entry: TracebackType | None) -> list[TracebackType]:
    entries = []
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _module(entry: TracebackType) -> str:
    """The name of a frame's module, also where ``python -m`` runs that as ``__main__``."""
    names = entry.tb_frame.f_globals
    return str(getattr(names.get("__spec__"), "name", None) or names.get("__name__", ""))


def shorten_tracebacks(traceback_module: Any) -> Any:
    """Have ``helm-run`` give a mistake as its message, in its log and when it stops."""

    def format_exc() -> str:
        error = sys.exc_info()[1]
        if not isinstance(error, CompatError) or is_in_users_code(error):
            return traceback.format_exc()
        _FAILURES.append(str(error))
        return str(error)

    _hook_into_exit()
    return SimpleNamespace(**vars(traceback_module) | {"format_exc": format_exc})


@cache
def _hook_into_exit() -> None:
    earlier = sys.excepthook

    def report(kind: Any, error: BaseException, start: TracebackType | None) -> None:
        if messages := _messages(error):
            print(*(f"helm-run: {message}" for message in messages), sep="\n", file=sys.stderr)
        else:
            earlier(kind, error, start)

    sys.excepthook = report


def _messages(error: BaseException) -> list[str]:
    """What to say in place of the traceback of an error that ends ``helm-run``, if anything."""
    entries = _entries(error.__traceback__)
    in_helm_run = [entry for entry in entries if _module(entry) == _HELM_RUN]
    mains = [entry for entry in in_helm_run if entry.tb_frame.f_code.co_name == "main"]
    if not mains or is_in_users_code(error, mains[0]):
        return []
    if type(error).__name__ == "RunnerError" and _FAILURES:
        return [*dict.fromkeys(_FAILURES), str(error)]
    # HELM checks its flags against the run entries with plain exceptions.
    about_flags = type(error) is Exception and _module(entries[-1]) == _HELM_RUN
    return [str(error)] if isinstance(error, CompatError) or about_flags else []
