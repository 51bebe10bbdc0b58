"""``--restore``: putting back the backups that ``--in-place`` keeps."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from compat.errors import CompatError
from compat.migrate.content import CHANGED_MEANWHILE
from compat.migrate.file import (
    Task,
    TaskResult,
    have_same_bytes,
    is_migration_of,
    move,
    reporting_failure,
)
from compat.migrate.journal import Journal
from compat.migrate.report import FileOutcome
from compat.runs.layout import Folder
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.file_names import current_name
from compat.storage.locations import has_changed, look_up, remove, require
from compat.storage.urls import name_of

_BACKUP = re.compile(r"\.orig(?:\.(\d+))?$")


def tasks_to_restore(tasks: Iterable[Task], folder: Folder, journal: Journal) -> Iterator[Task]:
    """Those of a folder's tasks whose file has a backup, each with its backups."""
    numbered = _backups_by_file(folder.entries)
    for task in tasks:
        backups, writes = numbered.get(name_of(task.target), []), journal.writes_in_place(task)
        # A file that got a new name has kept its old one as the backup. If a migration has only
        # read the file, both spellings are the user's.
        if writes is None or writes:
            backups = [*backups, *(other.location for other in task.listed.other_spellings)]
        is_ours = (task.hint or task.unzip) and not task.listed.is_link
        if backups and is_ours and task.source == task.target:
            yield replace(task, backups=tuple(backups), earlier_writes=writes or frozenset())


def _backups_by_file(entries: Iterable[Entry]) -> dict[str, list[str]]:
    """The backups among a folder's entries, newest first, by the name that HELM looks for."""
    found = [
        (int(suffix[1] or 0), entry.location)
        for entry in entries
        if entry.kind == "file" and not entry.is_link and (suffix := _BACKUP.search(entry.name))
    ]
    backups: dict[str, list[str]] = {}
    for _, location in sorted(found, reverse=True):
        backups.setdefault(current_name(_BACKUP.sub("", location)), []).append(location)
    return backups


@reporting_failure
def restore_file(task: Task, advance: Advance | None) -> TaskResult:
    """Undo each migration in place of the target, for as long as it is as one left it."""
    backups, is_restored = list(task.backups), False
    while (current := look_up(task.target)) and (backup := _made_from(task, current, backups)):
        is_restored = True
        if task.options.dry_run:
            break
        if has_changed(current):
            raise CompatError(CHANGED_MEANWHILE)
        _put_back(backup, task.target)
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
    return next((backup for backup in backups if is_migration_of(task, backup)), None)


def _put_back(backup: str, migrated: str) -> None:
    """Give a backup its old name, and remove the migrated file if that has another."""
    original = _BACKUP.sub("", backup)
    if original != backup:
        if original != migrated and look_up(original) and not have_same_bytes(original, backup):
            raise CompatError(f"not restored, since {original} has been made again meanwhile")
        move(backup, original)
    if original != migrated:
        remove(migrated)
