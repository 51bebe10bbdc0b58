"""Migrating one file so that it is whole, old or new, at every moment."""

import hashlib
import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from compat.codec import collector_paused
from compat.errors import CompatError
from compat.migrate.content import CHANGED_MEANWHILE, Content, LossError, stored_chunks
from compat.migrate.recipe import Recipe
from compat.migrate.report import FileOutcome, Status
from compat.model.findings import Finding
from compat.steps.dropping.dropper import LEFT_OUT
from compat.storage.atomic import Draft, sync_folder
from compat.storage.decoding import Advance
from compat.storage.documents import stored_parts
from compat.storage.folders import current_name
from compat.storage.locations import (
    Entry,
    has_changed,
    is_on_disk,
    is_url,
    is_within,
    look_up,
    make_folder,
    name_of,
    parent_of,
    require,
)
from compat.storage.writing import pieces

BACKUP_SUFFIX = ".orig"
_NEW_INDEX = Finding("index", "$", "written anew for the runs in the destination")


@dataclass(frozen=True, slots=True)
class Task:
    """One file to migrate. ``listed`` is the source as its folder's listing gave it."""

    listed: Entry
    target: str
    # No write may leave this folder.
    target_root: str
    recipe: Recipe
    dry_run: bool = False
    in_place: bool = False
    # The stamp of what an earlier migration wrote at the target, which may be replaced.
    own_stamp: str | None = None
    # The type of a file that takes no steps, yet must be whole JSON to be published.
    parsed_as: Any = None
    # A local copy of the source, if planning has fetched it already.
    copy: str | None = None

    @property
    def source(self) -> str:
        return self.listed.location

    @property
    def is_download(self) -> bool:
        """A download is verified against its listing, so it need not be looked up again."""
        return is_url(self.source)


class Result(NamedTuple):
    outcome: FileOutcome
    # As they are after the work.
    source_stamp: str | None = None
    target_stamp: str | None = None
    # What ``drop`` took out of the file, to be looked for in the others.
    dropped_phrases: tuple[str, ...] = ()


def migrate_file(task: Task, advance: Advance | None = None) -> Result:
    """Carry out the task. What goes wrong is in the result."""
    with collector_paused():
        return _reporting_failure(task, lambda: _migrate_file(task, advance))


def write_index(task: Task, content: Callable[[], Any], is_listed_rightly: bool) -> Result:
    """Write ``content()`` in place of the task's source.

    An index that something else wrote, such as ``helm-summarize``, stays if it is right.
    """
    return _reporting_failure(task, lambda: _write_index(task, content, is_listed_rightly))


def _reporting_failure(task: Task, work: Callable[[], Result]) -> Result:
    try:
        return work()
    except CompatError as error:
        return failure(task, error)
    except OSError as error:
        return failure(task, CompatError(f"cannot write {task.target}: {error.strerror or error}"))


def failure(task: Task, error: CompatError) -> Result:
    notes = () if task.in_place else older_copy_notes(task.target)
    account = error.account if isinstance(error, LossError) else ()
    return Result(FileOutcome(task.source, "failed", (), notes, Finding.from_error(error), account))


def older_copy_notes(target: str) -> tuple[Finding, ...]:
    """A source that has broken must not leave its earlier copy looking current."""
    with suppress(CompatError):
        if look_up(target):
            message = "the destination still holds an older copy, which may no longer match it"
            return (Finding("stale", "$", message),)
    return ()


def _migrate_file(task: Task, advance: Advance | None) -> Result:
    source = task.listed if task.is_download else require(task.source)
    stamp = source.stamp
    content = Content(task.copy or task.source, task.recipe, advance, current_name(task.source))
    renamed = name_of(task.source) != name_of(task.target)
    changed = content.survey(whole=task.dry_run) or renamed
    if content.named_after:
        gone = Finding("drop", "$", LEFT_OUT + content.named_after)
        return Result(FileOutcome(task.source, "skipped", (gone,), older_copy_notes(task.target)))
    if task.parsed_as and (changed or not task.in_place):
        require_json(task.copy or task.source, task.parsed_as)
    target_stamp = stamp
    if not task.dry_run and (changed or not task.in_place):
        _store(task, content, source)
        target_stamp = require(task.target).stamp
    status: Status = "migrated" if changed else "unchanged" if task.recipe.hint else "copied"
    changes = content.changes()
    if renamed:
        changes = (Finding("file-name", "$", f"written as {name_of(task.target)}"), *changes)
    outcome = FileOutcome(task.source, status, changes, content.notes(), None, content.account())
    source_stamp = target_stamp if task.source == task.target else stamp
    return Result(outcome, source_stamp, target_stamp, tuple(sorted(content.dropped_texts.phrases)))


def require_json(location: str, hint: Any) -> None:
    """Raise ``CompatError`` unless the file is whole JSON. ``hint`` lets it be read in parts."""
    for _ in stored_parts(location, hint):
        pass


def _write_index(task: Task, content: Callable[[], Any], is_listed_rightly: bool) -> Result:
    written = FileOutcome(task.source, "migrated", (_NEW_INDEX,))
    if task.dry_run:
        return Result(written)
    prepare_folder(parent_of(task.target), task.target_root)
    with Draft(task.target, like=task.source) as draft:
        draft.stream.writelines(piece.encode() for piece in pieces(content()))
        existing = look_up(task.target)
        is_foreign = existing and (existing.stamp != task.own_stamp or existing.is_link)
        if _holds(task.target, draft) or (is_foreign and is_listed_rightly):
            return Result(FileOutcome(task.source, "done"))
        if is_foreign:
            raise CompatError(
                f"{task.target} lists other runs and was not overwritten, since this command did "
                "not write it; run helm-summarize on the destination again"
            )
        draft.publish()
    return Result(written, task.listed.stamp, require(task.target).stamp)


def prepare_folder(folder: str, root: str, like: str | None = None) -> None:
    if not is_within(folder, root):
        raise CompatError(f"a symbolic link leads {folder} out of the destination")
    make_folder(folder, like)


def _store(task: Task, content: Content, source: Entry) -> None:
    prepare_folder(parent_of(task.target), task.target_root)
    with Draft(task.target, like=task.source) as draft:
        content.write(draft.stream)
        replaces_source = task.source == task.target
        # Other stores verify each transfer themselves, and may list a compressed size.
        has_exact_size = content.is_copy and is_on_disk(task.source)
        is_cut_off = has_exact_size and draft.stream.tell() != source.size
        if not (replaces_source or task.is_download) and (is_cut_off or has_changed(source)):
            raise CompatError(CHANGED_MEANWHILE)
        existing = look_up(task.target)
        may_replace = source.stamp if replaces_source else task.own_stamp
        free = existing is None or (existing.stamp == may_replace and not existing.is_link)
        if free and (not replaces_source or _keep_original(task.source, source.stamp)):
            draft.publish()
        # An interrupted migration, or one running beside this one, may have written the same.
        elif not _holds(task.target, draft):
            raise CompatError(
                CHANGED_MEANWHILE
                if replaces_source
                else f"{task.target} already holds something else and was not overwritten"
            )


def _holds(location: str, draft: Draft) -> bool:
    entry = look_up(location)
    if entry is None or entry.kind != "file" or entry.size != draft.stream.seek(0, os.SEEK_END):
        return False
    draft.stream.seek(0)
    return all(chunk == draft.stream.read(len(chunk)) for chunk in stored_chunks(location))


def _keep_original(source: str, stamp: str) -> bool:
    """Keep the file under the first free backup name; False if it has been replaced meanwhile."""
    for generation in itertools.count():
        backup = source + BACKUP_SUFFIX + (f".{generation}" if generation else "")
        existing = look_up(backup)
        if existing is None:
            break
        if _is_copy(existing, source):
            return require(source).stamp == stamp
    if require(source).stamp != stamp:
        return False
    if not is_url(source):
        # A second name takes no space. Where there are no hard links, a copy does as well.
        with suppress(OSError):
            os.link(source, backup)
            sync_folder(parent_of(backup))
            return True
    with Draft(backup, like=source) as draft:
        draft.stream.writelines(stored_chunks(source))
        if require(source).stamp != stamp:
            return False
        draft.publish()
    return True


def _is_copy(backup: Entry, source: str) -> bool:
    # Sizes first: an earlier version nearly always differs in size, and may be gigabytes.
    alike = backup.kind == "file" and not backup.is_link and backup.size == require(source).size
    return alike and have_same_bytes(backup.location, source)


def have_same_bytes(one: str, other: str) -> bool:
    return _digest(one) == _digest(other)


def _digest(location: str) -> bytes:
    digest = hashlib.sha256()
    for chunk in stored_chunks(location):
        digest.update(chunk)
    return digest.digest()
