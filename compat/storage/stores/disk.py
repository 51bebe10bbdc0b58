"""Local files, and temporary ones that a later process deletes if their own is killed."""

import os
import stat
import sys
from contextlib import suppress
from typing import BinaryIO

from compat.storage.stores.entries import Entry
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


def remove_abandoned_drafts(folder: str) -> None:
    """Delete the drafts that killed processes left. A live writer holds the lock of its own."""
    for name in () if is_url(folder) else os.listdir(folder):
        if name.endswith(TEMPORARY_SUFFIX):
            with suppress(OSError):
                if sys.platform == "win32":
                    os.unlink(join(folder, name))  # Refused while a writer has it open.
                else:
                    with open(join(folder, name), "rb") as stream:
                        if lock(stream):
                            os.unlink(join(folder, name))


def temporary_name(folder: str) -> str:
    return join(folder, f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")


def lock(stream: BinaryIO) -> bool:
    """Lock until the stream closes or the process dies; False if another process holds it."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error is a file system without locks, which must stay writable.
            return not isinstance(error, BlockingIOError)
    return True
