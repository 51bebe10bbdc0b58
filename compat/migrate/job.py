"""Carrying out a plan: the files, then the index files and links, then the archive if any."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from compat.errors import CompatError, in_file
from compat.migrate.journal import Journal
from compat.migrate.leftovers import LeftoverSearch
from compat.migrate.one_file import Task, failure, migrate_file, prepare_folder, write_index
from compat.migrate.packing import pack
from compat.migrate.plan import Link, Plan
from compat.migrate.report import FileOutcome
from compat.model.findings import Finding
from compat.storage.atomic import remove_abandoned_drafts
from compat.storage.locations import Entry, look_up, make_folder, name_of, parent_of
from compat.workers import Workers


class Job:
    """What is left of a plan after earlier migrations. Nothing is written before ``run``.

    ``copies`` has the local copy of each source that is fetched already. With ``archive``, the
    plan's destination is the folder that is packed into it.
    """

    def __init__(self, plan: Plan, copies: Mapping[str, str], archive: str | None) -> None:
        self.plan, self._archive = plan, archive
        self._journal = journal = Journal(archive or plan.target_root, plan.options.steps)
        self._all_tasks = [*plan.tasks, *(task for task, _ in plan.indexes)]
        self._done: list[FileOutcome] = []
        self.pending: list[Task] = []
        # With drops, each file is read again, so that the counts and warnings are whole.
        resumes = not plan.options.drops
        self._is_packed = resumes and bool(archive) and journal.wrote_archive(self._all_tasks)
        if archive and look_up(archive) and not journal.wrote_archive():
            raise CompatError(
                "it is already there, and nothing is written to an archive that this command did "
                "not make; remove it, or give another name",
                file=archive,
            )
        for task in () if self._is_packed else plan.tasks:
            if resumes and (outcome := journal.finished(task)):
                self._done.append(outcome)
            else:
                task = journal.with_ownership(task)
                self.pending.append(replace(task, copy=copies.get(task.source)))

    def run(self, workers: Workers) -> list[FileOutcome]:
        outcomes = list(self.plan.settled)
        if self._is_packed:
            outcomes += map(self._journal.earlier_outcome, self._all_tasks)
        else:
            outcomes += [*self._done, *self._write(workers)]
            if self._archive and not self.plan.options.dry_run:
                outcomes += self._pack(self._archive, not any(each.error for each in outcomes))
        notes = self.plan.notes
        return [
            replace(each, notes=(*notes[each.file], *each.notes)) if each.file in notes else each
            for each in outcomes
        ]

    def _write(self, workers: Workers) -> Iterator[FileOutcome]:
        plan, dry_run = self.plan, self.plan.options.dry_run
        if not dry_run:
            with in_file(plan.target_root):
                make_folder(plan.target_root, like=plan.folders[plan.target_root])
            _tidy_folders(plan)
        may_have_drafts = workers.scheduler is not None
        sized = [(task, task.listed.size) for task in self.pending]
        results = workers.run(migrate_file, sized, failure, files=_to_fetch, rereads=True)
        leftovers = LeftoverSearch()
        # Thousands of files have the same changes, and share one copy of them.
        seen_changes: dict[tuple[Finding, ...], tuple[Finding, ...]] = {}
        for task, result in results:
            leftovers.add(task, result)
            may_have_drafts |= result.outcome.status == "failed"
            if not dry_run:
                self._journal.record(task, result)
            # In place, a file that is no run file and is not gzipped has nothing to report.
            if plan.out or result.outcome.status != "copied" or plan.notes.get(task.source):
                changes = result.outcome.changes
                yield replace(result.outcome, changes=seen_changes.setdefault(changes, changes))
        for source, note in leftovers.notes():
            plan.notes[source].append(note)
        yield from self._write_indexes()
        for link in plan.links:
            if dry_run:
                yield FileOutcome(link.source, "copied")
            else:
                yield _make_link(link, plan.target_root)
        if may_have_drafts and not dry_run:
            # A worker that died on the way has left its draft.
            _tidy_folders(plan)

    def _write_indexes(self) -> Iterator[FileOutcome]:
        # Judged before any is written, since one new file would speak for the others.
        are_right = [board.is_listed_rightly() for _, board in self.plan.indexes]
        for (task, board), is_right in zip(self.plan.indexes, are_right, strict=True):
            task = self._journal.with_ownership(task, of_any_source=True)
            result = write_index(task, partial(board.content, name_of(task.target)), is_right)
            self._journal.record(task, result)
            yield result.outcome

    def _pack(self, archive: str, is_whole: bool) -> Iterator[FileOutcome]:
        try:
            if not is_whole and look_up(archive):
                raise CompatError("left as it was, since the new one would lack the failed files")
            pack(self.plan.target_root, archive)
            self._journal.record_archive(self._all_tasks if is_whole else None)
        except CompatError as error:
            yield FileOutcome(archive, "failed", error=Finding.from_error(error))


def _to_fetch(task: Task) -> list[Entry]:
    return [] if task.copy else [task.listed]


def _tidy_folders(plan: Plan) -> None:
    for folder, mirrored in plan.folders.items():
        # Each file that belongs in such a folder reports the cause.
        with suppress(CompatError, OSError):
            prepare_folder(folder, plan.target_root, like=mirrored)
            remove_abandoned_drafts(folder)


def _make_link(link: Link, target_root: str) -> FileOutcome:
    try:
        with in_file(link.target):
            prepare_folder(parent_of(link.target), target_root)
            try:
                os.symlink(link.points_to, link.target)
            except FileExistsError:
                if not os.path.islink(link.target) or os.readlink(link.target) != link.points_to:
                    raise CompatError("already holds something else") from None
                return FileOutcome(link.source, "done")
    except CompatError as error:
        return FileOutcome(link.source, "failed", error=Finding("error", "$", str(error)))
    return FileOutcome(link.source, "copied")
