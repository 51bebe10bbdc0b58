"""Migrating a file, a run or a tree."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

from rich.filesize import decimal

from compat.errors import CompatError
from compat.migrate.archive import archive_named, staging_folder, unpack
from compat.migrate.copies import Copies
from compat.migrate.job import Job
from compat.migrate.journal import Journal, index_copies
from compat.migrate.options import Options, steps_to_run
from compat.migrate.plan import Plan, plans_in_place
from compat.migrate.report import FileOutcome, MigrationReport
from compat.model.notes import counted
from compat.progress import current_progress
from compat.runs.filters import Patterns, RunFilter
from compat.runs.walk import require_root
from compat.schemas.releases import release
from compat.steps.drop import copies_message, fields_to_drop_too, parse_drops
from compat.steps.lift import BUILT_IN_LAYOUTS, read_layouts
from compat.storage.entries import Entry
from compat.storage.locations import archive_of, canonical, is_within, look_up, require_writable
from compat.storage.urls import absolute, as_location, is_url
from compat.values import one_or_many
from compat.workers import Workers

Path = str | os.PathLike[str]


def migrate(
    source: Path | Iterable[Path],
    out: Path | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    group: Patterns = None,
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
) -> MigrationReport:
    """Bring files to the shape that HELM 0.5.16 reads, as ``helm-compat migrate`` does.

    Args:
        source: The path or URL of a file, run, suite, release, tree or archive, or a list of them.
        out: A folder, a bucket's URL, or an archive such as ``runs.zip``. It mirrors a single
            source. With a filter or several sources, it becomes a ``benchmark_output``.
        in_place: Replace the files instead, and keep each old one as ``NAME.orig``.
        dry_run: Report what would change, and write nothing.
        suite, model, scenario, adapter, group: Take only these runs, as in ``find_runs``.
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
    wanted = RunFilter(suite=suite, model=model, scenario=scenario, adapter=adapter, group=group)
    workers = Workers(jobs, scheduler)
    given = [as_location(path) for path in one_or_many(source)]
    sources = _distinct_sources(given)

    with ExitStack() as stack:
        fetched = stack.enter_context(index_copies(None if dry_run else archive or options.out))
        journal = None
        if archive:
            _require_room_for(archive, sources, dry_run)
            staging = stack.enter_context(staging_folder(archive, dry_run))
            options = replace(options, out=staging)
            journal = _unpacked(archive, staging, options)
        with fetched.in_use():
            if options.out:
                plans = [Plan(sources, options, wanted, archive, journal)]
            else:
                plans = plans_in_place(sources, options, wanted)
        # A cluster's workers do not see this machine's copies.
        work = [Job(plan, workers, {} if scheduler else fetched.paths) for plan in plans]
        report = _sized_report(work, options)
        if dry_run or any(is_url(entry.location) for entry in sources):
            current_progress().announce(size_line(report))
        if options.drops:
            downloads = None if scheduler else stack.enter_context(tempfile.TemporaryDirectory())
            report = _with_copies(report, work[0].find_copies(downloads), allow_copies)
        elif in_place and not restore and options.steps and options.steps.may_be_unchecked:
            report = _with_unchecked(report, work)
        files = report.files if report.refusal else [file for job in work for file in job.run()]
    if archive and options.out:
        files = [_named_in_archive(file, options.out, archive) for file in files]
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


def _require_room_for(archive: str, sources: list[Entry], dry_run: bool) -> None:
    if not dry_run:
        require_writable(archive)
    for source in sources:
        container, _ = archive_of(source.location) or (source.location, "")
        if is_within(archive, container):
            raise CompatError("the destination and the source must not be inside one another")


def _unpacked(archive: str, folder: str, options: Options) -> Journal:
    """Put what the archive holds so far in ``folder``, and give the journal of those files."""
    journal = Journal(folder, options, archive)
    if journal.owns_archive():
        unpack(archive, folder)
    elif look_up(archive):
        raise CompatError(
            "it is already there, and nothing shows that this command wrote it as it is now; "
            "remove it, or give another name",
            file=archive,
        )
    journal.take_unpacked_files()
    return journal


def _sized_report(work: list[Job], options: Options) -> MigrationReport:
    """The number of runs and bytes, which the listings alone give."""
    size = sum(task.listed.size for job in work for task in job.pending)
    if not options.in_place:
        size += sum(job.plan.bytes_left_alone for job in work)
    runs = sum(len(job.plan.runs) for job in work)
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


def _with_unchecked(report: MigrationReport, work: list[Job]) -> MigrationReport:
    """In place, a function that changes values needs ``undo`` or ``loses``."""
    files = tuple(file for job in work for file in job.unchecked_files())
    refusal = "a step changes values that nothing checks, so nothing was written"
    return replace(report, files=files, refusal=refusal) if files else report


def _named_in_archive(outcome: FileOutcome, folder: str, archive: str) -> FileOutcome:
    """The hidden folder is gone, so what was said of it is said of the archive."""
    error = outcome.error
    if error:
        error = replace(error, message=error.message.replace(folder, archive))
    return replace(outcome, file=outcome.file.replace(folder, archive), error=error)


def _named_as_given(outcomes: Iterable[FileOutcome], given: list[str]) -> tuple[FileOutcome, ...]:
    """Files are named as their source was given, which may be relative."""
    full = tuple(location for location in given if location == absolute(location))
    added = absolute("") if len(full) < len(given) else ""
    named = [
        file if file.file.startswith(full) else replace(file, file=file.file.removeprefix(added))
        for file in outcomes
    ]
    return tuple(sorted(named, key=lambda outcome: outcome.file))
