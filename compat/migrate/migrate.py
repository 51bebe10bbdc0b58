"""Migrating a file, a run or a tree."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from rich.filesize import decimal

from compat.errors import CompatError, in_file
from compat.migrate.archive import (
    archive_named,
    named_in_archive,
    pack,
    unpacked_folder,
)
from compat.migrate.copies import Copies, find_copies, with_local_copies
from compat.migrate.destination import name_or_delete
from compat.migrate.file import (
    Task,
    failure,
    migrate_file,
    prepare_folder,
)
from compat.migrate.indexes import write_index
from compat.migrate.journal import index_copies
from compat.migrate.options import Options, steps_to_run
from compat.migrate.plan import Link, Plan, plans_in_place
from compat.migrate.report import OLDER_COPY, FileOutcome, MigrationReport
from compat.migrate.restore import restore_file
from compat.model.findings import Finding
from compat.model.notes import counted
from compat.progress import current_progress
from compat.runs.filters import Filters, RunFilter
from compat.runs.find import Path
from compat.runs.walk import require_root
from compat.schemas.releases import release
from compat.steps.drop import copies_message, fields_to_drop_too, parse_drops
from compat.steps.lift import BUILT_IN_LAYOUTS, read_layouts
from compat.storage.entries import Entry
from compat.storage.local import remove_abandoned_drafts
from compat.storage.locations import (
    canonical,
    make_folder,
)
from compat.storage.urls import absolute, as_location, is_url, name_of, parent_of
from compat.values import one_or_many
from compat.workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MAY_HOLD_DROPPED = "it was not written with this --drop, and may hold the dropped fields"


def migrate(
    source: Path | Iterable[Path],
    out: Path | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    lift_data: bool = False,
    layouts: Path | None = None,
    update_class_names: bool = False,
    steps: Path | Literal[False] | None = None,
    against: Path | None = None,
    to: str | None = None,
    drop: str | Iterable[str] | None = None,
    allow_copies: bool = False,
    delete: bool = False,
    restore: bool = False,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **filters: "Unpack[Filters]",
) -> MigrationReport:
    """Bring files to the shape that HELM 0.5.16 reads, as ``helm-compat migrate`` does.

    Args:
        source: The path or URL of a file, run, suite, release, tree or archive, or a list of them.
        out: A folder, a bucket's URL, or an archive such as ``runs.zip``. It mirrors a single
            source. With a filter or several sources, it becomes a ``benchmark_output``.
        in_place: Replace the files instead, and keep each old one as ``NAME.orig``.
        dry_run: Report what would change, and write nothing.
        lift_data: Copy metadata from references and tags into ``Instance.data``.
        layouts: A TOML file with your own scenarios' layouts. It implies ``lift_data``.
        update_class_names: Rewrite the names of classes that HELM has moved.
        steps: Your fork's steps file, whose functions are run. By default, the one that
            ``./pyproject.toml`` names, if it has no functions; False uses none.
        against: Your fork's schema snapshot, by which the steps' result is checked.
        to: Write for this HELM version. With a fork's steps, go back through them first.
        drop: Fields to leave out, such as ``"Instance.data"``. It needs ``out``.
        allow_copies: Write even if other fields still hold a dropped value.
        delete: Remove the runs that an earlier migration wrote to ``out`` and the source has lost.
        restore: Undo ``in_place`` for each file that is still as it was written.
        jobs: How many processes to use; None is every usable core.
        scheduler: The address of a Dask scheduler to run on.
        filters: ``suite``, ``model``, ``scenario``, ``adapter`` and ``group``, as in ``find_runs``.

    Returns:
        What was done to each file. One that cannot be migrated is in it as ``failed``.

    Raises:
        CompatError: Nothing could be migrated, as when no run matches or two would share a path.

    Example::

        report = migrate(["old/runs/v1", "old/runs/v2"], "shared.zip", model="openai/*")
        assert report.ok
    """
    known_layouts = BUILT_IN_LAYOUTS | (read_layouts(os.fspath(layouts)) if layouts else {})
    archive = archive_named(out) if out else None
    options = Options(
        out=None if out is None else absolute(as_location(out)),
        in_place=in_place,
        dry_run=dry_run,
        restore=restore,
        delete=delete,
        allow_copies=allow_copies,
        update_class_names=update_class_names,
        layouts=known_layouts if lift_data or layouts else None,
        steps=steps_to_run(steps, against, to),
        to=release(to).label if to else None,
        drops=parse_drops(drop or ()),
    )
    options.require_consistent()
    wanted = RunFilter(**filters)
    workers = Workers(jobs, scheduler)
    given = [as_location(path) for path in one_or_many(source)]
    sources = _distinct_sources(given)

    with ExitStack() as stack:
        fetched = stack.enter_context(index_copies(None if dry_run else archive or options.out))
        if archive:
            folder = stack.enter_context(unpacked_folder(archive, sources, dry_run))
            options = replace(options, out=folder, archive=archive)
        with fetched.in_use():
            if options.out:
                plans = [Plan(sources, options, wanted)]
            else:
                plans = plans_in_place(sources, options, wanted)
        # A cluster's workers do not see this machine's copies.
        local_copies = {} if scheduler else fetched.paths
        migrations = [_Migration(plan, workers, local_copies) for plan in plans]
        report = _sized_report(migrations, options)
        if dry_run or any(is_url(entry.location) for entry in sources):
            current_progress().announce(size_line(report))
        if options.drops:
            downloads = None if scheduler else stack.enter_context(tempfile.TemporaryDirectory())
            report = _with_copies(report, migrations[0].find_copies(downloads), allow_copies)
        elif in_place and not restore and options.steps and options.steps.may_be_unchecked:
            report = _with_unchecked(report, migrations)
        files = list(report.files)
        if not report.refusal:
            files = [file for migration in migrations for file in migration.run()]
    if archive and options.out:
        files = [named_in_archive(file, options.out, archive) for file in files]
    return replace(report, files=_named_as_given(files, given))


def size_line(report: MigrationReport) -> str:
    return f"{counted(report.runs, 'run')}, {decimal(report.bytes_to_read)} to read."


def _distinct_sources(given: list[str]) -> list[Entry]:
    if not given:
        raise CompatError("nothing to migrate, because the list of paths is empty")
    found: dict[str, Entry] = {}
    for location in given:
        entry = require_root(location)._replace(location=absolute(location))
        found.setdefault(canonical(entry.location), entry)
    return list(found.values())


def _sized_report(migrations: list["_Migration"], options: Options) -> MigrationReport:
    """The number of runs and bytes, which the listings alone give."""
    size = sum(task.listed.size for migration in migrations for task in migration.pending)
    if not options.in_place:
        size += sum(migration.plan.bytes_left_alone for migration in migrations)
    runs = sum(len(migration.plan.runs) for migration in migrations)
    return MigrationReport((), options.dry_run, runs, size, options.drop_names)


def _with_copies(report: MigrationReport, copies: Copies, are_allowed: bool) -> MigrationReport:
    fields = tuple(fields_to_drop_too(copies.fields))
    report = replace(report, copies=fields, not_checked=copies.not_checked)
    if are_allowed or not copies.notes:
        return report
    refusal = (
        "dropped values would still be in the destination, so nothing was written; rename or "
        "remove what is named above, or pass --allow-copies"
    )
    files = (
        FileOutcome(file, "failed", notes=notes, error=notes[0])
        for file, notes in copies.notes.items()
    )
    refusal = copies_message(copies.fields) if copies.fields else refusal
    return replace(report, files=tuple(files), refusal=refusal)


def _with_unchecked(report: MigrationReport, migrations: list["_Migration"]) -> MigrationReport:
    """In place, a function that changes values needs ``undo`` or ``loses``."""
    files = tuple(file for migration in migrations for file in migration.unchecked_files())
    refusal = "a step changes values that nothing checks, so nothing was written"
    return replace(report, files=files, refusal=refusal) if files else report


def _named_as_given(outcomes: Iterable[FileOutcome], given: list[str]) -> tuple[FileOutcome, ...]:
    """Files are named as their source was given, which may be relative."""
    full = tuple(location for location in given if location == absolute(location))
    added = absolute("") if len(full) < len(given) else ""
    named = [
        file if file.file.startswith(full) else replace(file, file=file.file.removeprefix(added))
        for file in outcomes
    ]
    return tuple(sorted(named, key=lambda outcome: outcome.file))


class _Migration:
    """Carries out what earlier migrations have left of a plan. Only ``run`` writes.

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
                if error.file not in (None, task.source):
                    broken = name_of(error.file or "")
                    error = CompatError(
                        f"not written, since {broken} could not be searched for copies"
                    )
                self._settled.append(failure(task, error).outcome)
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
        if (archive := self._options.archive) and is_changed and not self._options.dry_run:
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
        for board, tasks in self.plan.indexes.items():
            # Ask before any is written, since one new file would hide that the others are wrong.
            is_right = board.has_current_index()
            for task in tasks:
                task = self._journal.with_ownership(task, of_any_source=True)
                result = write_index(task, board, is_right)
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
