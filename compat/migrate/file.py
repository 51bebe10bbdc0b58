"""Writing one file so that it is whole, old or new, at every moment."""

import itertools
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, BinaryIO, Concatenate, NamedTuple, ParamSpec, TypeVar

from compat.codec import collector_paused
from compat.errors import CompatError, in_file
from compat.migrate.content import CHANGED_MEANWHILE, LossError, NewContent, stored_chunks
from compat.migrate.options import Options
from compat.migrate.pipeline import Pipeline
from compat.migrate.report import OLDER_COPY, FileOutcome, Status
from compat.model.findings import Finding
from compat.records.spellings import require_same_content
from compat.steps.drop import LEFT_OUT
from compat.steps.lift import Layout
from compat.storage.atomic import Draft, sync_folder
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.locations import (
    has_changed,
    is_on_disk,
    is_within,
    look_up,
    make_folder,
    open_bytes,
    remove,
    require,
)
from compat.storage.urls import is_url, name_of, parent_of

AnyTask = TypeVar("AnyTask", bound="Task")
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True, slots=True)
class Task:
    """One file to migrate. ``listed`` is the source as its folder's listing gave it."""

    listed: Entry
    target: str
    # No write may leave this folder.
    target_root: str
    options: Options
    # The type of one of HELM's JSON files; None for any other file.
    hint: Any = None
    # Whether another file is JSON, which HELM's web pages cannot read while it is gzipped.
    unzip: bool = False
    layout: Layout | None = None
    # The new names of runs that lose a dropped setting.
    new_names: Mapping[str, str] = field(default_factory=dict)
    # The stamp of what an earlier migration wrote at the target, which may be replaced.
    own_stamp: str | None = None
    # A local copy of the source, if it has been fetched already.
    copy: str | None = None
    # For ``restore``: the files that the target may have been made from, newest first, and the
    # stamps of each file that the journal saw written there and of its backup.
    backups: tuple[str, ...] = ()
    earlier_writes: frozenset[tuple[str, str]] = frozenset()

    @property
    def source(self) -> str:
        return self.listed.location

    def pipeline(self, location: str | None = None) -> Pipeline:
        """The steps for the source, or else for the file at ``location``."""
        return Pipeline(
            self.options,
            self.source,
            self.hint,
            read_from=location or self.copy,
            layout=self.layout,
            new_names=self.new_names,
        )

    def remote_files(self) -> list[Entry]:
        return [] if self.copy else [self.listed]


class TaskResult(NamedTuple):
    outcome: FileOutcome
    # As they are after the work.
    source_stamp: str | None = None
    target_stamp: str | None = None
    # In place: of the file that keeps what the target was made from.
    backup_stamp: str | None = None


def reporting_failure(
    work: Callable[Concatenate[AnyTask, Arguments], TaskResult],
) -> Callable[Concatenate[AnyTask, Arguments], TaskResult]:
    """Have the work on a task give a failed outcome in place of raising an error."""

    @wraps(work)
    def run(
        task: AnyTask, /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> TaskResult:
        try:
            return work(task, *arguments, **options)
        except CompatError as error:
            return failure(task, error)
        except OSError as error:
            reason = f"cannot write {task.target}: {error.strerror or error}"
            return failure(task, CompatError(reason))

    return run


def failure(task: Task, error: CompatError) -> TaskResult:
    notes = older_copy_notes(task.target) if task.options.out else ()
    account = error.account if isinstance(error, LossError) else ()
    return TaskResult(
        FileOutcome(task.source, "failed", (), notes, Finding.from_error(error), account)
    )


def older_copy_notes(target: str) -> tuple[Finding, ...]:
    """A source that has broken must not leave its earlier copy looking current."""
    with suppress(CompatError):
        if look_up(target):
            message = "the destination still holds an older copy, which may no longer match it"
            return (Finding(OLDER_COPY, "$", message),)
    return ()


def prepare_folder(folder: str, root: str, like: str | None = None) -> None:
    if not is_within(folder, root):
        raise CompatError(f"a symbolic link leads {folder} out of the destination")
    make_folder(folder, like)


def is_migration_of(task: Task, earlier: str) -> bool:
    """Whether the task's target holds exactly what its options make of the file ``earlier``."""
    with suppress(CompatError), tempfile.TemporaryFile() as stream:
        content = NewContent(task.pipeline(earlier), unzip=task.unzip)
        content.survey(whole=False)
        content.write(stream)
        return holds(task.target, stream)
    return False


@reporting_failure
@collector_paused()
def migrate_file(task: Task, advance: Advance | None) -> TaskResult:
    options = task.options
    # A download is verified against its listing, so it need not be looked up again.
    source = task.listed if is_url(task.source) else require(task.source)
    if options.drops and source.stamp != task.listed.stamp:
        # The search for copies has seen another version.
        raise CompatError(CHANGED_MEANWHILE)
    _require_one_content(task)
    content = NewContent(task.pipeline(), advance, unzip=task.unzip)
    is_renamed = name_of(task.source) != name_of(task.target)
    is_changed = content.survey(whole=options.dry_run) or is_renamed
    if content.named_after:
        return _left_out(task, content.named_after)
    target_stamp, backup = source.stamp, None
    if not options.dry_run and (is_changed or options.out):
        backup = _store(task, content, source)
        target_stamp = require(task.target).stamp
    status: Status = "unchanged" if content.pipeline.takes_steps else "copied"
    if is_changed:
        status = "migrated"
    changes = content.changes()
    if is_renamed:
        changes = (Finding("file-name", "$", f"written as {name_of(task.target)}"), *changes)
    notes, account = tuple(content.pipeline.notes()), content.pipeline.account()
    outcome = FileOutcome(task.source, status, changes, notes, None, account)
    source_stamp = target_stamp if task.source == task.target else source.stamp
    return TaskResult(outcome, source_stamp, target_stamp, backup and backup.stamp)


def _require_one_content(task: Task) -> None:
    """Refuse two spellings of the file that differ, such as stats.json and stats.json.gz."""
    try:
        require_same_content(task.listed)
    except CompatError:
        # A migration in place may have been killed before it could move the old spelling away.
        others = task.listed.other_spellings
        if task.options.out or not all(is_migration_of(task, other.location) for other in others):
            raise
        if not task.options.dry_run:
            for other in others:
                _move_to_backup(other.location)


def _left_out(task: Task, dropped_field: str) -> TaskResult:
    """The outcome for a table with a column for each value of a dropped field."""
    notes = older_copy_notes(task.target)
    if notes and not task.options.allow_copies:
        raise CompatError(f"{task.target} is an older copy, which shows {dropped_field}; remove it")
    change = Finding("drop", "$", LEFT_OUT + dropped_field)
    return TaskResult(FileOutcome(task.source, "skipped", (change,), notes))


def _store(task: Task, content: NewContent, source: Entry) -> Entry | None:
    """Publish the new content. In place, give the file that keeps the old."""
    prepare_folder(parent_of(task.target), task.target_root)
    with Draft(task.target, like=task.source) as draft:
        content.write(draft.stream)
        if task.source == task.target:
            backup = _replace_source(draft, source)
        else:
            # Other stores verify each transfer themselves, and may list a compressed size.
            has_exact_size = content.is_copy and is_on_disk(task.source)
            is_cut_off = has_exact_size and draft.stream.tell() != source.size
            if not is_url(task.source) and (is_cut_off or has_changed(source)):
                raise CompatError(CHANGED_MEANWHILE)
            _publish_unless_foreign(task, draft)
            backup = None if task.options.out else source
    if not task.options.out and (task.options.steps or task.options.to):
        # No reader could tell that the new file was made from these, so they must not stay.
        for spelling in (task.listed, *task.listed.other_spellings):
            if spelling.location != task.target:
                kept = _move_to_backup(spelling.location)
                backup = kept if spelling is task.listed else backup
    return backup


def _replace_source(draft: Draft, source: Entry) -> Entry | None:
    backup = _keep_as_backup(source)
    if backup:
        draft.publish()
    # A migration that runs beside this one may have written the same.
    elif not holds(source.location, draft.stream):
        raise CompatError(CHANGED_MEANWHILE)
    return backup


def _publish_unless_foreign(task: Task, draft: Draft) -> None:
    if not is_foreign(task):
        draft.publish()
    # An interrupted migration, or one that runs beside this one, may have written the same.
    elif not holds(task.target, draft.stream):
        raise CompatError(
            f"{task.target} already holds something else and was not overwritten. If it is only "
            "an older copy, remove it and run the command again"
        )


def is_foreign(task: Task) -> bool:
    """Whether the target holds something that the journal does not show to be ours."""
    existing = look_up(task.target)
    return existing is not None and (existing.stamp != task.own_stamp or existing.is_link)


def holds(location: str, stream: BinaryIO) -> bool:
    """Whether the file at ``location`` holds what has been written to ``stream``."""
    entry = look_up(location)
    if entry is None or entry.kind != "file" or entry.size != stream.seek(0, os.SEEK_END):
        return False
    stream.seek(0)
    return _is_content_of(location, stream)


def have_same_bytes(one: str, other: str) -> bool:
    with in_file(other), open_bytes(other) as stream:
        return _is_content_of(one, stream)


def _is_content_of(location: str, stream: BinaryIO) -> bool:
    chunks = stored_chunks(location)
    return all(chunk == stream.read(len(chunk)) for chunk in chunks) and not stream.read(1)


def _next_backup(location: str) -> str:
    """The first free one of NAME.orig, NAME.orig.1 and so on, unless the last holds the same."""
    last = None
    for generation in itertools.count():
        backup = f"{location}.orig.{generation}" if generation else f"{location}.orig"
        existing = look_up(backup)
        if existing is None:
            break
        last = existing
    # Sizes first: an earlier version nearly always differs in size, and may be gigabytes.
    if last and last.kind == "file" and not last.is_link and last.size == require(location).size:
        return last.location if have_same_bytes(last.location, location) else backup
    return backup


def _keep_as_backup(source: Entry) -> Entry | None:
    """Give the file a second name. None if it has been replaced since it was looked up."""
    location, backup = source.location, _next_backup(source.location)
    if require(location).stamp != source.stamp:
        return None
    if not is_url(location):
        # A hard link takes no space. Where there are none, a copy does as well.
        with suppress(OSError):
            os.link(location, backup)
            sync_folder(parent_of(backup))
    if not look_up(backup):
        with Draft(backup, like=location) as draft:
            draft.stream.writelines(stored_chunks(location))
            if require(location).stamp != source.stamp:
                return None
            draft.publish()
    return require(backup)


def _move_to_backup(location: str) -> Entry:
    move(location, backup := _next_backup(location))
    return require(backup)


def move(source: str, target: str) -> None:
    if is_url(source):
        with Draft(target, like=source) as draft:
            draft.stream.writelines(stored_chunks(source))
            draft.publish()
        remove(source)
    else:
        os.replace(source, target)
        sync_folder(parent_of(target))
