"""Migrating a file, a run or a tree."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

from rich.filesize import decimal

from compat.errors import CompatError
from compat.migrate.index_copies import index_copies
from compat.migrate.job import Job
from compat.migrate.packing import archive_named, staging_folder
from compat.migrate.plan import Options, Plan, plans_in_place
from compat.migrate.recipe import steps_to_run
from compat.migrate.report import FileOutcome, MigrationReport
from compat.model.notes import counted
from compat.progress import current_progress
from compat.runs.filters import Patterns, RunFilter
from compat.schemas.releases import newest, release
from compat.steps.dropping import parse_drops
from compat.steps.helm_layouts import BUILT_IN_LAYOUTS
from compat.steps.layouts import read_layouts
from compat.storage.locations import (
    Entry,
    absolute,
    archive_of,
    as_location,
    canonical,
    is_url,
    is_within,
    require,
    require_writable,
)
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
        steps: Your fork's steps file. By default, the one that ``./pyproject.toml`` names;
            False uses none. Its function steps are code, which is run.
        against: Your fork's schema snapshot, by which the steps' result is checked.
        to: Write for this release of HELM. With ``steps``, go back through them first.
        drop: Fields to leave out, such as ``"Instance.data"``. It needs ``out``.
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
    if (out is not None and in_place) or not (out or in_place or dry_run):
        raise CompatError("give either a destination (--out) or --in-place")
    if (drops := parse_drops(drop or ())) and not out:
        raise CompatError("--drop needs --out, so that the originals stay")
    fork_steps = steps_to_run(steps, against, to)
    known_layouts = BUILT_IN_LAYOUTS | (read_layouts(os.fspath(layouts)) if layouts else {})
    if to and update_class_names and release(to) is not newest():
        raise CompatError(f"--to writes for stock HELM {to}; leave out --update-class-names")
    options = Options(
        dry_run,
        update_class_names,
        known_layouts if lift_data or layouts else None,
        fork_steps,
        release(to).label if to else None,
        drops,
        refuses_losses=in_place,
    )
    wanted = RunFilter(suite=suite, model=model, scenario=scenario, adapter=adapter, group=group)
    workers = Workers(jobs, scheduler)
    given = [as_location(path) for path in one_or_many(source)]
    sources = _distinct_sources(given)
    archive = archive_named(out) if out else None
    destination = archive or (absolute(as_location(out)) if out else None)

    with ExitStack() as stack:
        copies = stack.enter_context(index_copies(None if dry_run else destination))
        if archive:
            _require_room_for(archive, sources, dry_run)
            destination = stack.enter_context(staging_folder(archive, dry_run))
        with copies.in_use():
            if destination:
                holds_links = not (archive or is_url(destination))
                plans = [Plan.of(sources, destination, options, wanted, holds_links)]
            else:
                plans = plans_in_place(sources, options, wanted)
        # A cluster's workers do not see this machine's copies.
        work = [Job(plan, {} if scheduler else copies.paths, archive) for plan in plans]
        report = _sized_report(work, in_place, dry_run)
        if dry_run or any(is_url(each.location) for each in sources):
            current_progress().announce(size_line(report))
        outcomes = [outcome for job in work for outcome in job.run(workers)]
    return replace(
        report, files=_named_as_given(outcomes, given), drop=tuple(each.name for each in drops)
    )


def size_line(report: MigrationReport) -> str:
    return f"{counted(report.runs, 'run')}, {decimal(report.bytes_to_read)} to read."


def _distinct_sources(given: list[str]) -> list[Entry]:
    if not given:
        raise CompatError("nothing to migrate, because the list of paths is empty")
    found: dict[str, Entry] = {}
    for location in given:
        entry = require(location)._replace(location=absolute(location))
        found.setdefault(canonical(entry.location), entry)
    return list(found.values())


def _require_room_for(archive: str, sources: list[Entry], dry_run: bool) -> None:
    if not dry_run:
        require_writable(archive)
    for source in sources:
        container, _ = archive_of(source.location) or (source.location, "")
        if is_within(archive, container):
            raise CompatError("the destination and the source must not be inside one another")


def _sized_report(work: list[Job], in_place: bool, dry_run: bool) -> MigrationReport:
    """The number of runs and bytes, which the listings alone give."""
    size = sum(task.listed.size for job in work for task in job.pending)
    if not in_place:
        size += sum(job.plan.bytes_left_alone for job in work)
    return MigrationReport((), dry_run, sum(len(job.plan.runs) for job in work), size)


def _named_as_given(outcomes: list[FileOutcome], given: list[str]) -> tuple[FileOutcome, ...]:
    """Files are named as their source was given, which may be relative."""
    full = tuple(location for location in given if location == absolute(location))
    added = absolute("") if len(full) < len(given) else ""
    named = [
        each if each.file.startswith(full) else replace(each, file=each.file.removeprefix(added))
        for each in outcomes
    ]
    return tuple(sorted(named, key=lambda outcome: outcome.file))
