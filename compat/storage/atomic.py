"""Writes that leave the old file or the new one, whenever they are stopped."""

import io
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from compat.errors import CompatError
from compat.storage.local import (
    temporary_file,
)
from compat.storage.locations import require_writable
from compat.storage.scratch import is_disk_full, temporary_folder_error
from compat.storage.urls import as_location, is_url, parent_of


class Draft:
    """New content for ``location``, under a temporary name until it is published.

    It gets the owner and permissions of the file ``like``, and is writable by that owner. The
    draft of a URL lies in the temporary folder, which the error names if it fills up.
    """

    def __init__(self, location: str, like: str) -> None:
        self.location = location
        self._like = like
        self.path = ""
        self.stream: BinaryIO = io.BytesIO()
        self._is_uploading = False

    def __enter__(self) -> "Draft":
        with ExitStack() as clean_up:
            if is_url(self.location):
                # It has no name, so it vanishes with the process.
                self.stream = clean_up.enter_context(tempfile.TemporaryFile())
            else:
                self.stream = clean_up.enter_context(temporary_file(parent_of(self.location)))
                self.path = self.stream.name
                _copy_permissions(self._like, self.path)
            self._clean_up = clean_up.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # On a full disk, closing fails again to write what is buffered.
        with suppress(OSError):
            self._clean_up.close()
        if is_disk_full(error) and is_url(self.location) and not self._is_uploading:
            raise temporary_folder_error(error) from None

    def publish(self) -> None:
        self.stream.flush()
        if is_url(self.location):
            self._upload()
            return
        os.fsync(self.stream.fileno())
        if sys.platform == "win32":
            self.stream.close()
        os.replace(self.path, self.location)
        sync_folder(parent_of(self.location))

    def _upload(self) -> None:
        from compat.storage import filesystems

        self._is_uploading = True
        self.stream.seek(0)
        filesystems.upload(self.stream, self.location)


def _copy_permissions(source: str, target: str) -> None:
    # Not every user may give a file away, and not every file system has permissions.
    with suppress(OSError):
        status = os.stat(source)
        os.chmod(target, stat.S_IMODE(status.st_mode) & 0o777 | stat.S_IWUSR)
        if sys.platform != "win32":
            os.chown(target, status.st_uid, status.st_gid)


def replacement(location: str | os.PathLike[str]) -> Draft:
    """A draft for a file that the user names, which may be a link to the one that is meant."""
    target = as_location(location)
    require_writable(target)
    if is_url(target):
        return Draft(target, like=target)
    if os.path.exists(target) and not os.path.isfile(target):
        raise CompatError("not a regular file, so it cannot be replaced", file=target)
    return Draft(os.path.realpath(target), like=target)


@contextmanager
def atomic_write(location: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a stream whose bytes replace ``location`` if the block ends without an error.

    ``location`` is a path or a bucket's URL. Raises ``CompatError`` for one that takes no writes,
    such as a web URL, and ``OSError`` if the disk refuses::

        with atomic_write("stats.json") as stream:
            stream.write(b"[]")
    """
    with replacement(location) as draft:
        yield draft.stream
        draft.publish()


def sync_folder(path: str) -> None:
    # Windows and some network file systems cannot; there a rename is as durable as it gets.
    with suppress(OSError):
        descriptor = os.open(path or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
