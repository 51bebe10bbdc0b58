"""The backups that ``--in-place`` keeps: ``NAME.orig``, then ``NAME.orig.1`` and so on."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

from compat.errors import CompatError
from compat.migrate.content import stored_chunks
from compat.storage.atomic import Draft, sync_folder
from compat.storage.entries import Entry
from compat.storage.file_names import current_name
from compat.storage.locations import look_up, remove, require
from compat.storage.urls import is_url, parent_of

_BACKUP = re.compile(r"\.orig(?:\.(\d+))?$")


def next_backup(location: str) -> str:
    """The first free name. The last taken one serves again if it holds the same bytes."""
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


def keep_as_backup(source: Entry) -> Entry | None:
    """Give the file a second name. None if it has been replaced since it was looked up."""
    location, backup = source.location, next_backup(source.location)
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


def backups_by_file(entries: Iterable[Entry]) -> dict[str, list[str]]:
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


def put_back(backup: str, migrated: str) -> None:
    """Give a backup its old name, and remove the migrated file if that has another."""
    original = _BACKUP.sub("", backup)
    if original != backup:
        if original != migrated and look_up(original) and not have_same_bytes(original, backup):
            raise CompatError(f"not restored, since {original} has been made again meanwhile")
        move(backup, original)
    if original != migrated:
        remove(migrated)


def move(source: str, target: str) -> None:
    if is_url(source):
        with Draft(target, like=source) as draft:
            draft.stream.writelines(stored_chunks(source))
            draft.publish()
        remove(source)
    else:
        os.replace(source, target)
        sync_folder(parent_of(target))


def is_same_content(location: str, stream: BinaryIO) -> bool:
    """Whether the file at ``location`` holds what has been written to ``stream``."""
    entry = look_up(location)
    if entry is None or entry.kind != "file" or entry.size != stream.seek(0, os.SEEK_END):
        return False
    stream.seek(0)
    return all(chunk == stream.read(len(chunk)) for chunk in stored_chunks(location))


def have_same_bytes(one: str, other: str) -> bool:
    return _digest(one) == _digest(other)


def _digest(location: str) -> bytes:
    digest = hashlib.sha256()
    for chunk in stored_chunks(location):
        digest.update(chunk)
    return digest.digest()
