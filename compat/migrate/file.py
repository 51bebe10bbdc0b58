"""Writing one file so that it is whole, old or new, at every moment."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compat.codec import collector_paused
from compat.errors import CompatError
from compat.migrate.backups import is_same_content, keep_as_backup, move, next_backup, put_back
from compat.migrate.content import CHANGED_MEANWHILE, LossError, NewContent
from compat.migrate.options import Options
from compat.migrate.pipeline import Pipeline
from compat.migrate.report import OLDER_COPY, FileOutcome, Status
from compat.model.findings import Finding
from compat.records.spellings import require_same_content
from compat.steps.drop import LEFT_OUT
from compat.steps.lift import Layout
from compat.storage.atomic import Draft
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.json_stream import pieces
from compat.storage.locations import (
    has_changed,
    is_on_disk,
    is_within,
    look_up,
    make_folder,
    require,
)
from compat.storage.urls import is_url, name_of, parent_of

_NEW_INDEX = Finding("index", "$", "written anew for the runs in the destination")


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


def migrate_file(task: Task, advance: Advance | None = None) -> TaskResult:
    """Carry out the task. What goes wrong is in the result."""
    with collector_paused():
        return _reporting_failure(task, lambda: _migrate_file(task, advance))


def write_index(task: Task, content: Callable[[], Any], is_listed_rightly: bool) -> TaskResult:
    """Write ``content()`` in place of the task's source.

    An index that something else wrote, such as ``helm-summarize``, stays if it is right.
    """
    return _reporting_failure(task, lambda: _write_index(task, content, is_listed_rightly))


def _reporting_failure(task: Task, work: Callable[[], TaskResult]) -> TaskResult:
    try:
        return work()
    except CompatError as error:
        return failure(task, error)
    except OSError as error:
        return failure(task, CompatError(f"cannot write {task.target}: {error.strerror or error}"))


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


def _is_migration_of(task: Task, earlier: str) -> bool:
    """Whether the task's target holds exactly what its options make of the file ``earlier``."""
    with suppress(CompatError), tempfile.TemporaryFile() as stream:
        content = NewContent(task.pipeline(earlier), unzip=task.unzip)
        content.survey(whole=False)
        content.write(stream)
        return is_same_content(task.target, stream)
    return False


def _migrate_file(task: Task, advance: Advance | None) -> TaskResult:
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
        if task.options.out or not all(_is_migration_of(task, other.location) for other in others):
            raise
        if not task.options.dry_run:
            for other in others:
                move(other.location, next_backup(other.location))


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
                move(spelling.location, kept := next_backup(spelling.location))
                backup = require(kept) if spelling is task.listed else backup
    return backup


def _replace_source(draft: Draft, source: Entry) -> Entry | None:
    backup = keep_as_backup(source)
    if backup:
        draft.publish()
    # A migration that runs beside this one may have written the same.
    elif not is_same_content(source.location, draft.stream):
        raise CompatError(CHANGED_MEANWHILE)
    return backup


def _publish_unless_foreign(task: Task, draft: Draft) -> None:
    if not _is_foreign(task):
        draft.publish()
    # An interrupted migration, or one that runs beside this one, may have written the same.
    elif not is_same_content(task.target, draft.stream):
        raise CompatError(
            f"{task.target} already holds something else and was not overwritten. If it is only "
            "an older copy, remove it and run the command again"
        )


def _is_foreign(task: Task) -> bool:
    """Whether the target holds something that the journal does not show to be ours."""
    existing = look_up(task.target)
    return existing is not None and (existing.stamp != task.own_stamp or existing.is_link)


def _write_index(task: Task, content: Callable[[], Any], is_listed_rightly: bool) -> TaskResult:
    written = FileOutcome(task.source, "migrated", (_NEW_INDEX,))
    if task.options.dry_run:
        return TaskResult(written)
    prepare_folder(parent_of(task.target), task.target_root)
    with Draft(task.target, like=task.source) as draft:
        draft.stream.writelines(piece.encode() for piece in pieces(content()))
        is_foreign = _is_foreign(task)
        if (is_foreign and is_listed_rightly) or is_same_content(task.target, draft.stream):
            return TaskResult(FileOutcome(task.source, "done"))
        if is_foreign:
            raise CompatError(
                f"{task.target} lists other runs and was not overwritten, since this command did "
                "not write it; run helm-summarize on the destination again"
            )
        draft.publish()
    return TaskResult(written, task.listed.stamp, require(task.target).stamp)


def restore_file(task: Task, advance: Advance | None = None) -> TaskResult:
    """Undo each migration in place of the target, for as long as it is as one left it."""
    return _reporting_failure(task, lambda: _restore_file(task))


def _restore_file(task: Task) -> TaskResult:
    backups, is_restored = list(task.backups), False
    while (current := look_up(task.target)) and (backup := _made_from(task, current, backups)):
        is_restored = True
        if task.options.dry_run:
            break
        if has_changed(current):
            raise CompatError(CHANGED_MEANWHILE)
        put_back(backup, task.target)
        backups.remove(backup)
    if not is_restored:
        raise CompatError(
            "not restored: it has changed since it was migrated, or was migrated with options "
            "that are not given here. Its backup is left beside it"
        )
    return TaskResult(FileOutcome(task.source, "restored"))


def _made_from(task: Task, current: Entry, backups: list[str]) -> str | None:
    """The backup from which ``current`` was migrated, by the journal or else by doing it again."""
    for backup in backups:
        if (current.stamp, require(backup).stamp) in task.earlier_writes:
            return backup
    return next((backup for backup in backups if _is_migration_of(task, backup)), None)
