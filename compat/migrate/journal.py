"""A record of finished files, so that a second run does not read them again.

It lives in the user's cache folder, which keeps the tree an exact mirror. Losing it costs only
time: each file is then migrated again and found equal to what is there.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import platformdirs

from compat.errors import CompatError
from compat.migrate.one_file import Result, Task
from compat.migrate.report import FileOutcome
from compat.model.findings import Finding
from compat.steps.fork_steps import ForkSteps
from compat.steps.steps import STEPS
from compat.storage.locations import canonical, look_up, require
from compat.storage.secrets import hidden, without_marks
from compat.version import __version__

# The target of the line for a destination that is an archive.
_ARCHIVE = ""


class _Line(msgspec.Struct):
    target: str
    source: str
    # A digest of the source's stamp, the options and the steps.
    work: str
    stamp: str
    notes: tuple[Finding, ...]


class Journal:
    """What earlier migrations wrote at ``destination``, which is a folder or an archive."""

    def __init__(self, destination: str, fork_steps: ForkSteps | None) -> None:
        self._destination = destination
        self._path = Path(cache_folder(), "journals", f"{digest(canonical(destination))}.jsonl")
        self._steps = [
            __version__,
            *(step.name for step in STEPS),
            fork_steps and fork_steps.digest,
        ]
        self._lines: dict[str, _Line] = {}
        with suppress(OSError), self._path.open("rb") as lines:
            for text in lines:
                # A kill can tear a line. Its file is then migrated again.
                with suppress(ValueError, RecursionError, msgspec.ValidationError):
                    line = msgspec.convert(json.loads(text), _Line)
                    self._lines[line.target] = line

    def finished(self, task: Task) -> FileOutcome | None:
        """The outcome, if the task's target is what the same work gave earlier."""
        line = self._lines.get(_key(task))
        if line and line.work == self._work(task, task.listed.stamp):
            with suppress(CompatError):
                target = look_up(task.target)
                if target and target.stamp == line.stamp:
                    return self.earlier_outcome(task)
        return None

    def earlier_outcome(self, task: Task) -> FileOutcome:
        line = self._lines.get(_key(task))
        return FileOutcome(task.source, "done", notes=line.notes if line else ())

    def with_ownership(self, task: Task, *, of_any_source: bool = False) -> Task:
        """Let the task replace what its source gave earlier, and nothing else."""
        line = self._lines.get(_key(task))
        if line and (of_any_source or _is_place_of(line.source, task.source)):
            return replace(task, own_stamp=line.stamp)
        return task

    def record(self, task: Task, result: Result) -> None:
        if result.source_stamp is not None and result.target_stamp is not None:
            work, notes = self._work(task, result.source_stamp), result.outcome.notes
            self._append(
                _Line(_key(task), canonical(task.source), work, result.target_stamp, notes)
            )

    def wrote_archive(self, tasks: Iterable[Task] | None = None) -> bool:
        """Whether the archive is as a migration left it, and came from ``tasks`` if given."""
        line, archive = self._lines.get(_ARCHIVE), look_up(self._destination)
        if not (line and archive and archive.stamp == line.stamp):
            return False
        return tasks is None or line.work == self._all_work(tasks)

    def record_archive(self, tasks: Iterable[Task] | None) -> None:
        """``tasks`` is None if a file is missing from the archive, which is then never finished."""
        work = self._all_work(tasks) if tasks else ""
        self._append(_Line(_ARCHIVE, "", work, require(self._destination).stamp, ()))

    def _append(self, line: _Line) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.open("a") as lines:
                lines.write("\n" + json.dumps(msgspec.to_builtins(line)))

    def _work(self, task: Task, source_stamp: str) -> str:
        work = (self._steps, canonical(task.source), source_stamp, task.recipe)
        return digest(repr((work, task.parsed_as) if task.parsed_as else work))

    def _all_work(self, tasks: Iterable[Task]) -> str:
        return digest(repr([(_key(task), self._work(task, task.listed.stamp)) for task in tasks]))


def cache_folder() -> str:
    return os.environ.get("HELM_COMPAT_CACHE") or platformdirs.user_cache_dir("helm-compat")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _key(task: Task) -> str:
    return task.target.removeprefix(task.target_root).lstrip("/")


def _is_place_of(recorded: str, source: str) -> bool:
    """Release 0.2.0 recorded a URL with its password."""
    return without_marks(hidden(recorded)) == canonical(source)
