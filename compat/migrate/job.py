"""Carrying out a plan: deletions, the files, then index files and links, then the archive."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from compat.errors import CompatError, in_file
from compat.migrate.archive import pack
from compat.migrate.copies import Copies, find_copies, with_local_copies
from compat.migrate.destination import name_or_delete
from compat.migrate.file import (
    Task,
    failure,
    migrate_file,
    prepare_folder,
    restore_file,
    write_index,
)
from compat.migrate.plan import Link, Plan
from compat.migrate.report import OLDER_COPY, FileOutcome
from compat.model.findings import Finding
from compat.storage.local import remove_abandoned_drafts
from compat.storage.locations import make_folder
from compat.storage.urls import name_of, parent_of
from compat.workers import Workers

_MAY_HOLD_DROPPED = "it was not written with this --drop, and may hold the dropped fields"


class Job:
    """What is left of a plan after earlier migrations. Nothing is written before ``run``.

    ``fetched`` has the local copy of each source that planning has downloaded.
    """

    def __init__(self, plan: Plan, workers: Workers, fetched: Mapping[str, str]) -> None:
        self.plan, self._workers = plan, workers
        self._options, self._journal = plan.options, plan.journal
        self._settled = list(plan.settled)
        self.pending: list[Task] = []
        # With drops, each file is read again, so that the counts and the search are whole.
        resumes = not (self._options.drops or self._options.restore)
        for task in plan.tasks:
            if resumes and (outcome := self._journal.finished(task)):
                self._settled.append(outcome)
            else:
                task = self._journal.with_ownership(task)
                self.pending.append(replace(task, copy=fetched.get(task.source)))

    def find_copies(self, downloads: str | None) -> Copies:
        """Search for the dropped values. Remote files are kept in ``downloads``, if given."""
        if downloads:
            self.pending = with_local_copies(self.pending, downloads)
        copies = find_copies(self.pending, self._workers)
        for location in self.plan.older_copies:
            copies.notes[location] = (Finding(OLDER_COPY, "$", _MAY_HOLD_DROPPED),)
        sources = {task.source for task in self.pending}
        for location, notes in copies.notes.items():
            self.plan.notes[location] += notes
            if location not in sources:
                self._settled.append(FileOutcome(location, "skipped"))
        for task in self.pending:
            if error := copies.errors.get(task.source):
                self._settled.append(_not_searched(task, error))
        self.pending = [task for task in self.pending if task.source not in copies.errors]
        return copies

    def unchecked_files(self) -> list[FileOutcome]:
        """Try the steps on every file, and give those with values that no check can vouch for."""
        trial = replace(self._options, dry_run=True)
        sized = [(replace(task, options=trial), task.listed.size) for task in self.pending]
        results = self._workers.run(migrate_file, sized, failure, files=Task.remote_files)
        outcomes = (result.outcome for _, result in results)
        return [file for file in outcomes if any(entry.is_unchecked for entry in file.account)]

    def run(self) -> list[FileOutcome]:
        outcomes = [*self._settled, *self._write()]
        is_changed = any(file.status not in ("done", "skipped", "failed") for file in outcomes)
        if (archive := self.plan.archive) and is_changed and not self._options.dry_run:
            outcomes += self._pack(archive)
        notes = self.plan.notes
        return [
            replace(file, notes=(*notes[file.file], *file.notes)) if file.file in notes else file
            for file in outcomes
        ]

    def _write(self) -> Iterator[FileOutcome]:
        plan, dry_run = self.plan, self._options.dry_run
        if not dry_run:
            with in_file(plan.target_root):
                make_folder(plan.target_root, like=plan.folders[plan.target_root])
            self._prepare_folders()
        # Deleting comes first, while the files are still as planning found them.
        for orphan in plan.orphans:
            yield from name_or_delete(
                orphan, plan.target_root, delete=self._options.delete, dry_run=dry_run
            )
        outcomes = list(self._write_files())
        yield from outcomes
        yield from self._write_indexes()
        for link in plan.links:
            yield FileOutcome(link.source, "copied") if dry_run else self._make_link(link)
        may_have_died = self._workers.scheduler or any(file.error for file in outcomes)
        if may_have_died and not dry_run:
            # A worker that died on the way has left its draft.
            self._prepare_folders()

    def _write_files(self) -> Iterator[FileOutcome]:
        work = restore_file if self._options.restore else migrate_file
        sized = [(task, task.listed.size) for task in self.pending]
        results = self._workers.run(work, sized, failure, files=Task.remote_files, rereads=True)
        # Thousands of files have the same changes, and share one copy of them.
        seen_changes: dict[tuple[Finding, ...], tuple[Finding, ...]] = {}
        for task, result in results:
            self._journal.record(task, result, self.plan.root_of(task))
            # In place, a file that is no run file and is not gzipped has nothing to report.
            if self._options.out or result.outcome.status != "copied":
                changes = result.outcome.changes
                yield replace(result.outcome, changes=seen_changes.setdefault(changes, changes))

    def _write_indexes(self) -> Iterator[FileOutcome]:
        # Judged before any is written, since one new file would speak for the others.
        are_right = [board.is_listed_rightly() for _, board in self.plan.indexes]
        for (task, board), is_right in zip(self.plan.indexes, are_right, strict=True):
            task = self._journal.with_ownership(task, of_any_source=True)
            result = write_index(task, partial(board.content, name_of(task.target)), is_right)
            self._journal.record(task, result, self.plan.root_of(task))
            yield result.outcome

    def _prepare_folders(self) -> None:
        for folder, mirrored in self.plan.folders.items():
            # Each file that belongs in such a folder reports the cause.
            with suppress(CompatError, OSError):
                prepare_folder(folder, self.plan.target_root, like=mirrored)
                remove_abandoned_drafts(folder)

    def _make_link(self, link: Link) -> FileOutcome:
        try:
            with in_file(link.target):
                prepare_folder(parent_of(link.target), self.plan.target_root)
                os.symlink(link.points_to, link.target)
        except CompatError as error:
            if os.path.islink(link.target) and os.readlink(link.target) == link.points_to:
                return FileOutcome(link.source, "done")
            advice = "; remove it and run the command again" if os.path.lexists(link.target) else ""
            return FileOutcome.failed(link.source, f"{error}{advice}")
        return FileOutcome(link.source, "copied")

    def _pack(self, archive: str) -> Iterator[FileOutcome]:
        try:
            pack(self.plan.target_root, archive)
            self._journal.record_archive(archive)
        except CompatError as error:
            yield FileOutcome.failed(archive, error.reason)


def _not_searched(task: Task, error: CompatError) -> FileOutcome:
    """The outcome for each file of a folder in which ``error`` stopped the search for copies."""
    if error.file in (None, task.source):
        return failure(task, error).outcome
    reason = f"not written, since {name_of(error.file or '')} could not be searched for copies"
    return failure(task, CompatError(reason)).outcome
