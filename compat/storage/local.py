"""Local files, and temporary ones that a later process deletes if their own is killed."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO

from compat.storage.entries import Entry
from compat.storage.urls import is_url, join

TEMPORARY_SUFFIX = ".helm-compat-tmp"


def look_up(location: str) -> Entry:
    is_link = os.path.islink(location)
    if is_link and not os.path.exists(location):
        return Entry(location, "other", 0, "", is_link)
    status = os.stat(location)
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"
    if stat.S_ISREG(status.st_mode):
        return Entry(location, "file", status.st_size, stamp, is_link, status.st_mtime)
    return Entry(location, "folder" if stat.S_ISDIR(status.st_mode) else "other", 0, stamp, is_link)


def list_folder(location: str) -> list[Entry]:
    entries = []
    for name in os.listdir(location or "."):
        # Another program may have deleted it since the listing.
        with suppress(FileNotFoundError):
            entries.append(look_up(os.path.join(location, name)))
    return entries


def canonical(location: str) -> str:
    return os.path.realpath(location)


def temporary_name(folder: str) -> str:
    return join(folder, f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")


@contextmanager
def temporary_file(folder: str, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file in ``folder``, whose path is its ``name``. It is deleted when the block ends.

    Until then, a lock on it keeps ``remove_abandoned_drafts`` away.
    """
    while True:
        path, stream = temporary_name(folder), None
        try:
            stream = open(path, "xb+", opener=partial(os.open, mode=mode))  # noqa: SIM115
            try:
                # Another process may have taken it for abandoned before it was locked.
                is_ours = _try_to_lock(stream.fileno()) and os.path.exists(path)
            except OSError:
                # The file system has no locks, and then nothing is removed as abandoned.
                is_ours = True
            if is_ours:
                yield stream
                return
        finally:
            # On a full disk, closing fails again to write what is buffered.
            with suppress(OSError):
                if stream:
                    stream.close()
            _remove(path)


def remove_abandoned_drafts(folder: str) -> None:
    """Delete the temporary files that killed processes left. A live one holds its file's lock."""
    names = () if is_url(folder) else os.listdir(folder or ".")
    for path in (join(folder, name) for name in names if name.endswith(TEMPORARY_SUFFIX)):
        if sys.platform == "win32":
            _remove(path)
            continue
        # NFS locks only a file that is open for writing.
        with suppress(OSError), open(path, "rb+", buffering=0) as stream:
            if _try_to_lock(stream.fileno()):
                _remove(path)


def _try_to_lock(descriptor: int) -> bool:
    """The lock lasts until the file is closed. Windows needs none: it deletes no open file."""
    import filelock

    return sys.platform == "win32" or filelock.lock_descriptor(descriptor, blocking=False)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait until no other process is in such a block for the local file ``path``."""
    import filelock

    folder, name = os.path.split(path)
    with filelock.FileLock(join(folder, f".{name}.lock{TEMPORARY_SUFFIX}")) as lock:
        try:
            yield
        finally:
            _remove(lock.lock_file)


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
