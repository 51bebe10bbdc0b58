"""A record of finished files, so that a second run does not read them again.

It lives in the user's cache folder, which keeps the tree an exact mirror. Losing it costs only
time: each file is then migrated again and found equal to what is there.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import platformdirs

from compat.archive.one_file import Result, Task
from compat.archive.report import FileOutcome
from compat.files.locations import canonical, look_up
from compat.model.findings import Finding


class Journal:
    def __init__(self, target_root: str) -> None:
        cache = os.environ.get("HELM_COMPAT_CACHE") or platformdirs.user_cache_dir("helm-compat")
        folder = Path(cache, "journals")
        self._path = folder / f"{_digest(canonical(target_root))}.jsonl"
        self._version = version("helm-compat")
        self._lines: dict[str, dict[str, Any]] = {}
        with suppress(OSError), self._path.open("rb") as lines:
            for line in lines:
                # A kill can tear a line.
                with suppress(ValueError):
                    entry = json.loads(line)
                    self._lines[entry["target"]] = entry

    def finished(self, task: Task, source_stamp: str) -> FileOutcome | None:
        entry = self._lines.get(_key(task))
        if not entry or entry["work"] != self._work(task, source_stamp):
            return None
        with suppress(ValueError):
            target = look_up(task.target)
            if target and target.stamp == entry["stamp"]:
                notes = tuple(Finding(**note) for note in entry["notes"])
                return FileOutcome(task.source, "done", notes=notes)
        return None

    def with_ownership(self, task: Task) -> Task:
        """Let the task replace what this source gave earlier, and nothing else."""
        entry = self._lines.get(_key(task))
        ours = entry and entry["source"] == canonical(task.source)
        return replace(task, own_stamp=entry["stamp"]) if entry and ours else task

    def record(self, task: Task, result: Result) -> None:
        if result.source_stamp is None:
            return
        entry = {
            "target": _key(task),
            "source": canonical(task.source),
            "work": self._work(task, result.source_stamp),
            "stamp": result.target_stamp,
            "notes": [note.as_json() for note in result.outcome.notes],
        }
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.open("a") as lines:
                lines.write("\n" + json.dumps(entry))

    def _work(self, task: Task, source_stamp: str) -> str:
        return _digest(repr((self._version, canonical(task.source), source_stamp, task.recipe)))


def _key(task: Task) -> str:
    return task.target.removeprefix(task.target_root).lstrip("/")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
