"""A destination that is a zip or tar archive.

The archive is unpacked into a hidden folder, which is migrated to like any other and then packed.
"""

import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

from compat.errors import CompatError, in_file
from compat.migrate.content import stored_chunks
from compat.migrate.journal import is_own_archive
from compat.migrate.placement import NESTED
from compat.migrate.report import FileOutcome
from compat.storage.atomic import Draft
from compat.storage.entries import Entry
from compat.storage.local import TEMPORARY_SUFFIX, locked, remove_abandoned_drafts
from compat.storage.locations import archive_of, is_within, list_folder, look_up, require_writable
from compat.storage.urls import (
    absolute,
    as_location,
    has_archive_suffix,
    is_url,
    join,
    split_tail,
)

# The default of zip and of the gzip command. Python's 9 takes three times as long for JSON.
_GZIP_LEVEL = 6
_TAR_OPTIONS: dict[str, dict[str, Any]] = {
    ".tar": {"mode": "w"},
    ".tgz": {"mode": "w:gz", "compresslevel": _GZIP_LEVEL},
    ".gz": {"mode": "w:gz", "compresslevel": _GZIP_LEVEL},
    ".bz2": {"mode": "w:bz2"},
    ".xz": {"mode": "w:xz"},
}


def archive_named(out: str | os.PathLike[str]) -> str | None:
    """The archive that ``out`` names. None if it is a folder, or ends in ``/`` to become one."""
    path, tail = split_tail(absolute(as_location(out)))
    path = path.removesuffix("/")
    if not has_archive_suffix(path) or split_tail(os.fspath(out))[0].endswith("/"):
        return None
    existing = look_up(path + tail)
    return None if existing and existing.kind == "folder" else path + tail


@contextmanager
def unpacked_folder(archive: str, sources: list[Entry], dry_run: bool) -> Iterator[str]:
    """A private folder with what the archive holds so far. It is gone after the block."""
    if not dry_run:
        require_writable(archive)
    for source in sources:
        container, _ = archive_of(source.location) or (source.location, "")
        if is_within(archive, container):
            raise CompatError(NESTED)
    with _empty_folder(archive, dry_run) as folder:
        if existing := look_up(archive):
            if not is_own_archive(existing):
                raise CompatError(
                    "it is already there, and nothing shows that this command wrote it as it is "
                    "now; remove it, or give another name",
                    file=archive,
                )
            _unpack(archive, folder)
        yield folder


@contextmanager
def _empty_folder(archive: str, dry_run: bool) -> Iterator[str]:
    """It lies beside the archive, since the temporary folder is often too small for a suite."""
    if dry_run or is_url(archive):
        with tempfile.TemporaryDirectory() as folder:
            yield folder
        return
    parent, name = os.path.split(archive)
    folder = os.path.join(parent, f".{name}{TEMPORARY_SUFFIX}")
    with ExitStack() as stack:
        with in_file(archive):
            os.makedirs(parent, exist_ok=True)
            # Of two migrations at once, the later one would discard the runs of the other.
            stack.enter_context(locked(archive))
            # A migration that was killed has left these.
            remove_abandoned_drafts(parent)
            shutil.rmtree(folder, ignore_errors=True)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            os.mkdir(folder, 0o700)
        yield folder


def _unpack(archive: str, folder: str) -> None:
    """Copy what an archive, or a folder within one, holds to an empty folder."""
    for entry in list_folder(join(archive, "")):
        target = os.path.join(folder, entry.name)
        with in_file(target):
            if entry.kind == "folder":
                os.mkdir(target)
                _unpack(entry.location, target)
            else:
                with open(target, "wb") as stream:
                    stream.writelines(stored_chunks(entry.location))


def pack(folder: str, archive: str) -> None:
    """Replace ``archive`` with one that holds what ``folder`` holds, whole or not at all."""
    suffix = os.path.splitext(split_tail(archive)[0])[1].lower()
    with in_file(archive), Draft(archive, like=archive) as draft:
        if suffix == ".zip":
            _write_zip(folder, draft.stream)
        else:
            with tarfile.open(archive, fileobj=draft.stream, **_TAR_OPTIONS[suffix]) as tar:
                for name in sorted(os.listdir(folder)):
                    tar.add(os.path.join(folder, name), name, filter=_without_owner)
        draft.publish()


def _write_zip(folder: str, stream: BinaryIO) -> None:
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
        for parent, folders, files in os.walk(folder):
            folders.sort()
            for name in sorted([*folders, *files]):
                path = os.path.join(parent, name)
                try:
                    zipped.write(path, member := os.path.relpath(path, folder))
                except UnicodeEncodeError:
                    reason = f"a zip cannot hold the name {member!a}; write a .tar.gz instead"
                    raise CompatError(reason) from None


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """An archive is for sharing, so it does not tell who made it."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def named_in_archive(outcome: FileOutcome, folder: str, archive: str) -> FileOutcome:
    """The hidden folder is gone, so what was said of it is said of the archive."""
    error = outcome.error
    if error:
        error = replace(error, message=error.message.replace(folder, archive))
    return replace(outcome, file=outcome.file.replace(folder, archive), error=error)
