"""What the destination holds that this migration does not write."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from compat.errors import CompatError
from compat.migrate.journal import Journal, Line
from compat.migrate.report import NOT_IN_SOURCE, FileOutcome
from compat.runs.filters import RunFilter
from compat.runs.layout import Folder
from compat.runs.run import RunFolder
from compat.runs.walk import walk
from compat.storage.entries import Entry
from compat.storage.local import TEMPORARY_SUFFIX
from compat.storage.locations import canonical, look_up, remove
from compat.storage.urls import is_url, join, names_below, parent_of

_GONE = "the source no longer has it; --delete removes it from the destination"
_NOT_OURS = (
    "the source does not have it, and nothing shows that it was copied from there as it is now; "
    "remove it yourself if it should go"
)


class Orphan(NamedTuple):
    """A run or a file of the destination that the source does not have."""

    location: str
    is_run: bool
    # Those of its files that a migration wrote, and that have not changed since.
    ours: list[str]
    has_other_files: bool = False


class DestinationTree:
    """The folder ``out`` as it is before the migration of ``roots``."""

    def __init__(self, out: str, roots: list[str], journal: Journal) -> None:
        self._journal = journal
        self._roots = {canonical(root): root for root in roots}
        self._folders: list[Folder] = []
        # If a folder cannot be listed, each file that is written to it reports the cause.
        with suppress(CompatError):
            if look_up(out):
                self._folders = list(walk(out, lambda error: None, _is_no_link))

    def orphans(
        self, folders: Collection[str], files: Collection[str], wanted: RunFilter | None
    ) -> Iterator[Orphan]:
        """What is none of the ``folders`` and ``files`` to write, though it came from ``roots``.

        ``wanted`` is None for a mirror. With a filter or several paths, only runs that pass count.
        """
        suites = {parent_of(folder) for folder in folders}
        for folder, entries in self._by_run():
            unwritten = [entry for entry in entries if entry.location not in files]
            if not unwritten or not (wanted is None or _passes(folder, wanted)):
                continue
            lines = {entry.location: line for entry in unwritten if (line := self._line(entry))}
            gone = [location for location, line in lines.items() if self._is_gone(line)]
            ours = [location for location in gone if _is_as_written(location, lines[location])]
            if folder.location in folders or not folder.is_run:
                yield from (Orphan(file, False, [file] if file in ours else []) for file in gone)
                continue
            suite = parent_of(folder.location)
            # A mirror of a suite names each other run, also one from the source's earlier path.
            is_extra = wanted is None and (suite in folders or not lines)
            if gone or is_extra or (not lines and suite in suites):
                yield Orphan(folder.location, True, ours, len(ours) < len(unwritten))

    def written_without(self, drop: Collection[str], replaced: Collection[str]) -> Iterator[str]:
        """The files that stay, and that may hold the fields to ``drop``."""
        for folder, entries in self._by_run():
            helms_files = folder.run_files().values()
            for entry in entries:
                if entry.location in replaced:
                    continue
                line = self._line(entry)
                if line and _is_as_written(entry.location, line):
                    may_hold_them = not set(drop) <= set(line.drop)
                else:
                    may_hold_them = bool(line) or folder.is_run or entry in helms_files
                if may_hold_them:
                    yield entry.location

    def _by_run(self) -> Iterable[tuple[Folder, list[Entry]]]:
        """Each folder with its files. Those in a run's subfolders count as the run's."""
        groups: dict[str, tuple[Folder, list[Entry]]] = {}
        run_of: dict[str, str] = {}
        for folder in self._folders:
            owner = run_of.get(parent_of(folder.location), folder.location)
            if owner != folder.location or folder.is_run:
                run_of[folder.location] = owner
            groups.setdefault(owner, (folder, []))[1].extend(_files_in(folder))
        return groups.values()

    def _line(self, entry: Entry) -> Line | None:
        return self._journal.line(entry.location)

    def _is_gone(self, line: Line) -> bool:
        """Whether the file came from one of the paths, and its store says that it is not there."""
        for real, root in self._roots.items():
            if line.root == real or names_below(line.source, real) is not None:
                with suppress(CompatError):
                    return look_up(_with_secrets(line.source, root)) is None
        return False


def _is_as_written(location: str, line: Line) -> bool:
    # Some stores give a file another stamp in a listing than when asked for it alone.
    found = look_up(location)
    return found is not None and found.stamp == line.stamp


def _with_secrets(source: str, root: str) -> str:
    """The journal holds no password, so the way to a source starts at the path that was given."""
    # A release's runs lie two folders above it.
    for top in (root, parent_of(parent_of(root))):
        if (names := names_below(source, canonical(top))) is not None:
            return join(top, *names)
    return source


def name_or_delete(
    orphan: Orphan, out: str, *, delete: bool, dry_run: bool
) -> Iterator[FileOutcome]:
    """Name an orphan or, with ``delete``, remove what a migration wrote of it."""
    if not (delete and orphan.ours):
        note = _GONE if orphan.ours else _NOT_OURS
        yield FileOutcome.skipped(orphan.location, note, NOT_IN_SOURCE)
        return
    for location in orphan.ours:
        try:
            if not dry_run:
                _remove(location, out)
        except CompatError as error:
            yield FileOutcome.failed(location, error.reason)
        else:
            yield FileOutcome(location, "deleted")
    if orphan.has_other_files:
        note = "the source no longer has it, but it holds files that this command did not write"
        yield FileOutcome.skipped(orphan.location, note, NOT_IN_SOURCE)


def _remove(location: str, out: str) -> None:
    """Remove a file, and each folder above it that this leaves empty."""
    remove(location)
    folder = parent_of(location)
    with suppress(OSError):
        while not is_url(folder) and names_below(folder, out):
            os.rmdir(folder)
            folder = parent_of(folder)


def _is_no_link(folder: Folder, entry: Entry) -> bool:
    return not entry.is_link


def _files_in(folder: Folder) -> list[Entry]:
    return [
        entry
        for entry in folder.entries
        if entry.kind == "file" and not (entry.is_link or entry.name.endswith(TEMPORARY_SUFFIX))
    ]


def _passes(folder: Folder, wanted: RunFilter) -> bool:
    with suppress(CompatError):
        return folder.is_run and (not wanted or wanted.passes(RunFolder(folder)))
    return False
