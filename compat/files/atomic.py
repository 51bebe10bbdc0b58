"""Writes that leave the old file or the new one, whenever they are stopped."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from compat.files.locations import as_location, is_url, join, parent_of, remote

TEMPORARY_SUFFIX = ".helm-compat-tmp"

# An upload to these appears whole or not at all, and they have no rename.
_OBJECT_STORES = {"abfs", "az", "gcs", "gs", "memory", "s3"}


class Draft:
    """New content for ``location``, under a temporary name until it is published."""

    def __init__(self, location: str) -> None:
        self.location = location
        folder = tempfile.gettempdir() if is_url(location) else parent_of(location)
        while True:
            self.path = _temporary_name(folder)
            self.stream: BinaryIO = open(self.path, "xb+")  # noqa: SIM115
            # `remove_if_abandoned` may have come between creating and locking.
            if _lock(self.stream) and os.path.exists(self.path):
                break
            self.stream.close()
        if is_url(location) and sys.platform != "win32":
            # Nothing sweeps the system's folder, so the draft vanishes with the process.
            os.unlink(self.path)

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *details: object) -> None:
        # On a full disk, closing fails again to write what is buffered.
        with suppress(OSError):
            self.stream.close()
        with suppress(FileNotFoundError):
            os.unlink(self.path)

    def publish(self, mode_from: str | None = None) -> None:
        self.stream.flush()
        if is_url(self.location):
            self._upload()
            return
        if mode_from and os.path.isfile(mode_from):
            shutil.copymode(mode_from, self.path)
        os.fsync(self.stream.fileno())
        if sys.platform == "win32":
            self.stream.close()
        os.replace(self.path, self.location)
        sync_folder(parent_of(self.location))

    def _upload(self) -> None:
        self.stream.seek(0)
        with remote(self.location) as (filesystem, path):
            direct = self.location.partition("://")[0] in _OBJECT_STORES
            if direct:
                # Committing by hand keeps an interrupted upload from being completed on close.
                with filesystem.open(path, "wb", autocommit=False, block_size=16 << 20) as upload:
                    try:
                        shutil.copyfileobj(self.stream, upload)
                    except BaseException:
                        upload.discard()
                        raise
                upload.commit()
            else:
                temporary = _temporary_name(parent_of(path))
                with filesystem.open(temporary, "wb") as upload:
                    shutil.copyfileobj(self.stream, upload)
                filesystem.mv(temporary, path)


@contextmanager
def atomic_write(location: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a stream whose bytes replace ``location`` if the block ends without an error."""
    target = as_location(location)
    with Draft(target if is_url(target) else os.path.realpath(target)) as draft:
        yield draft.stream
        draft.publish(mode_from=draft.location)


def remove_if_abandoned(path: str) -> None:
    """Delete a draft that a killed process left. A live writer holds its lock."""
    with suppress(OSError):
        with open(path, "rb") as stream:
            if sys.platform != "win32" and _lock(stream):
                os.unlink(path)
        if sys.platform == "win32":
            os.unlink(path)  # Refused while a writer has it open.


def sync_folder(path: str) -> None:
    # Windows and some network file systems cannot; there a rename is as durable as it gets.
    with suppress(OSError):
        descriptor = os.open(path or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _temporary_name(folder: str) -> str:
    return join(folder, f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")


def _lock(stream: BinaryIO) -> bool:
    """Lock until the stream closes or the process dies; False if another process holds it."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error is a file system without locks, which must stay writable.
            return not isinstance(error, BlockingIOError)
    return True
