"""What earlier migrations did, so that a second one does not read finished files again.

It lives in the user's cache folder, which keeps the destination an exact mirror. Without it each
file is migrated again and found equal to what is there, but none is replaced or deleted.
"""

import hashlib
import json
import os
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import msgspec
import platformdirs

from compat.errors import CompatError
from compat.migrate.content import stored_chunks
from compat.migrate.file import Task, TaskResult
from compat.migrate.options import Options
from compat.migrate.report import FileOutcome
from compat.model.findings import Finding
from compat.steps.builtin import STEPS
from compat.steps.losses import AccountEntry
from compat.storage.atomic import Draft
from compat.storage.entries import Entry
from compat.storage.file_names import is_known_name, type_of
from compat.storage.json_stream import stored_parts
from compat.storage.locations import canonical, is_remote, look_up, reading_copies, require
from compat.storage.urls import join, name_of, parent_of
from compat.version import __version__

# Journals with any other ending are of another format, and are deleted unread.
_ENDING = ".v2.jsonl"
# The target of the line about an archive itself.
_ARCHIVE = ""
# Another migration to the same place may still be using a copy that this one has no use for.
_SECONDS_KEPT_UNUSED = 24 * 60 * 60


class Line(msgspec.Struct, omit_defaults=True):
    """One finished file. ``target`` is its path within the destination."""

    target: str
    stamp: str
    source: str = ""
    # The path that the command was given, and that led to the source.
    root: str = ""
    # A digest of the source's stamp, the options and the steps.
    work: str = ""
    drop: tuple[str, ...] = ()
    notes: tuple[Finding, ...] = ()
    losses: tuple[AccountEntry, ...] = ()
    is_in_place: bool = False
    backup_stamp: str | None = None


class Journal:
    """What earlier migrations wrote in ``folder``, or in the archive that was unpacked to it."""

    def __init__(self, folder: str, options: Options) -> None:
        self._folder, self._options = folder, options
        self._path = _journal_of(options.archive or folder)
        self._steps = (
            [__version__, *(step.name for step in STEPS)],
            options.steps and options.steps.digest,
            (options.update_class_names, options.to, options.drop_names),
        )
        # Resolving a path takes a system call for each of its folders.
        self._canonical = cache(canonical)
        if not options.dry_run:
            _delete_other_formats(self._path.parent)
        self._lines = {line.target: line for line in _stored_lines(self._path)}
        if options.archive:
            # The unpacked files have new stamps.
            self._lines = {
                key: msgspec.structs.replace(line, stamp=unpacked.stamp)
                for key, line in self._lines.items()
                if key != _ARCHIVE and (unpacked := look_up(join(folder, key)))
            }

    def line(self, target: str) -> Line | None:
        return self._lines.get(self._key(target))

    def finished(self, task: Task) -> FileOutcome | None:
        """The outcome, if the task's target is what the same work gave earlier."""
        line = self.line(task.target)
        if line and line.work == self._work(task, task.listed.stamp):
            with suppress(CompatError):
                target = look_up(task.target)
                if target and target.stamp == line.stamp:
                    return FileOutcome(task.source, "done", notes=line.notes, account=line.losses)
        return None

    def with_ownership(self, task: Task, *, of_any_source: bool = False) -> Task:
        """Let the task replace what its source gave earlier, and nothing else."""
        line = self.line(task.target)
        # A source may have been gzipped or renamed since, so its folder is what counts.
        if line and (of_any_source or parent_of(line.source) == parent_of(self._source(task))):
            return replace(task, own_stamp=line.stamp)
        return task

    def writes_in_place(self, task: Task) -> frozenset[tuple[str, str]] | None:
        """The stamps of each file that was written at the target, and of its backup.

        It is empty if migrations have only read the file, and None if none is known to have.
        """
        writes = self._writes_by_file.get(self._source(task))
        return None if writes is None else frozenset(writes)

    @cached_property
    def _writes_by_file(self) -> dict[str, set[tuple[str, str]]]:
        """From every journal, since a run may be restored alone and migrated with its suite."""
        writes: dict[str, set[tuple[str, str]]] = {}
        for journal in self._path.parent.glob(f"*{_ENDING}"):
            for line in _stored_lines(journal):
                if line.is_in_place:
                    file = join(parent_of(line.source), name_of(line.target))
                    stamps = writes.setdefault(file, set())
                    if line.backup_stamp:
                        stamps.add((line.stamp, line.backup_stamp))
        return writes

    def record(self, task: Task, result: TaskResult, root: str) -> None:
        if result.source_stamp is None or result.target_stamp is None or self._options.dry_run:
            return
        line = Line(
            self._key(task.target),
            result.target_stamp,
            self._source(task),
            root,
            self._work(task, result.source_stamp),
            self._options.drop_names,
            result.outcome.notes,
            tuple(entry for entry in result.outcome.account if entry.is_undeclared_loss),
            self._options.in_place,
            result.backup_stamp,
        )
        if self._options.archive:
            # The line becomes true only when the archive is published.
            self._lines[line.target] = line
        else:
            self._write([line], "a")

    def record_archive(self, archive: str) -> None:
        self._write([*self._lines.values(), Line(_ARCHIVE, require(archive).stamp)], "w")

    def _write(self, lines: Iterable[Line], mode: str) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.open(mode) as stream:
                stream.writelines("\n" + json.dumps(msgspec.to_builtins(line)) for line in lines)

    def _key(self, target: str) -> str:
        return target.removeprefix(self._folder).lstrip("/")

    def _source(self, task: Task) -> str:
        """The task's source without a URL's secrets, and without links on the way to it."""
        return join(self._canonical(parent_of(task.source)), task.listed.name)

    def _work(self, task: Task, source_stamp: str) -> str:
        stamps = (source_stamp, *(other.stamp for other in task.listed.other_spellings))
        treatment = (task.hint is None, task.unzip, task.layout)
        return _digest(repr((self._steps, self._source(task), stamps, treatment)))


def is_own_archive(archive: Entry) -> bool:
    """Whether the archive is as a migration left it."""
    return Line(_ARCHIVE, archive.stamp) in _stored_lines(_journal_of(archive.location))


def _journal_of(destination: str) -> Path:
    return Path(_cache_folder(), "journals", _digest(canonical(destination)) + _ENDING)


class IndexCopies:
    """Copies of the remote files that planning reads, such as a release's index.

    The migration takes such a file from its copy, and a second migration does not fetch it.
    ``paths`` has the local copy of each file that was read within ``in_use``.
    """

    def __init__(self, folder: str) -> None:
        self.paths: dict[str, str] = {}
        self._folder = folder
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def in_use(self) -> AbstractContextManager[None]:
        return reading_copies(self._copy_of)

    def _copy_of(self, location: str) -> str:
        if not (is_remote(location) and is_known_name(location)):
            return location
        # Without a folder to keep it in, the file is only fetched once more.
        with self._locks[location], reading_copies(None), suppress(OSError):
            if location not in self.paths:
                self.paths[location] = self._fetch(location)
        return self.paths.get(location, location)

    def _fetch(self, location: str) -> str:
        path = os.path.join(self._folder, _digest(canonical(location) + require(location).stamp))
        if not os.path.exists(path):
            os.makedirs(self._folder, 0o700, exist_ok=True)
            with Draft(path, like="") as draft:
                draft.stream.writelines(stored_chunks(location))
                draft.stream.flush()
                try:
                    # A sign-in page must not be kept as if it were the file.
                    for _ in stored_parts(draft.path, type_of(location)):
                        pass
                except CompatError as error:
                    error.file = location
                    raise
                draft.publish()
        return path

    def remove_unused(self) -> None:
        used = set(self.paths.values())
        with suppress(OSError), os.scandir(self._folder) as copies:
            for copy in copies:
                is_old = time.time() - copy.stat().st_mtime > _SECONDS_KEPT_UNUSED
                if is_old and copy.path not in used:
                    os.unlink(copy.path)


@contextmanager
def index_copies(destination: str | None) -> Iterator[IndexCopies]:
    """The copies for a migration to ``destination``. With None, they last only for the block."""
    if destination is None:
        with tempfile.TemporaryDirectory() as folder:
            yield IndexCopies(folder)
        return
    copies = IndexCopies(os.path.join(_cache_folder(), "indexes", _digest(canonical(destination))))
    yield copies
    copies.remove_unused()


def _stored_lines(journal: Path) -> Iterator[Line]:
    with suppress(OSError), journal.open("rb") as lines:
        for text in lines:
            # A kill can tear a line. Its file is then migrated again.
            with suppress(ValueError, RecursionError, msgspec.ValidationError):
                yield msgspec.convert(json.loads(text), Line)


def _delete_other_formats(journals: Path) -> None:
    """The first journals held a URL's password, so they must not stay."""
    with suppress(OSError):
        for journal in journals.iterdir():
            if not journal.name.endswith(_ENDING):
                journal.unlink(missing_ok=True)


def _cache_folder() -> str:
    return os.environ.get("HELM_COMPAT_CACHE") or platformdirs.user_cache_dir("helm-compat")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
