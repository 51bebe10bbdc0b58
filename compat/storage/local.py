"""Local files, and temporary ones that a later process deletes if their own is killed."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from compat.storage.entries import Entry
from compat.storage.urls import is_url, join

TEMPORARY_SUFFIX = ".helm-compat-tmp"
_LOCK_SUFFIX = f".lock{TEMPORARY_SUFFIX}"
_TRIES_FOR_A_LOCK = 3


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
def temporary_path(folder: str) -> Iterator[str]:
    """A free path in ``folder``. The file that the block makes there is deleted when it ends.

    Until then, a lock beside it keeps ``remove_abandoned_drafts`` away.
    """
    # A sweep can take a new lock first. Some file systems have no locks, and then nothing sweeps.
    for tries_left in reversed(range(_TRIES_FOR_A_LOCK)):
        path = temporary_name(folder)
        with _lock_for(path, timeout=0) as is_locked:
            if is_locked or not tries_left:
                try:
                    yield path
                finally:
                    _remove(path)
                return


def remove_abandoned_drafts(folder: str) -> None:
    """Delete the temporary files that killed processes left. A live one holds its file's lock."""
    names = () if is_url(folder) else os.listdir(folder or ".")
    drafts = {name.replace(_LOCK_SUFFIX, TEMPORARY_SUFFIX) for name in names}
    for path in (join(folder, name) for name in drafts if name.endswith(TEMPORARY_SUFFIX)):
        with suppress(OSError), _lock_for(path, timeout=0) as is_locked:
            if is_locked:
                _remove(path)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait until no other process is in such a block for the local file ``path``."""
    folder, name = os.path.split(path)
    with _lock_for(join(folder, f".{name}{TEMPORARY_SUFFIX}"), timeout=-1):
        yield


@contextmanager
def _lock_for(temporary: str, timeout: float) -> Iterator[bool]:
    """Try to hold the lock file of a temporary path, and say whether that worked.

    ``timeout`` is 0 to try once, or -1 to wait.
    """
    import filelock

    path = temporary.removesuffix(TEMPORARY_SUFFIX) + _LOCK_SUFFIX
    lock = filelock.FileLock(path, timeout, thread_local=False)
    is_new = not os.path.lexists(path)
    try:
        # filelock would make a missing folder, and its older versions empty what a link leads to.
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666))
        # Its Timeout is an OSError. The other is for a file system without locks.
        with suppress(OSError, NotImplementedError):
            lock.acquire()
        yield lock.is_locked and os.path.exists(path)
    finally:
        # Without the lock, the file goes only if this try has just made it.
        if lock.is_locked or (is_new and not timeout):
            _remove(path)
        lock.release()


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
