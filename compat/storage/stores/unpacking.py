"""A copy of an archive in which any member can be reached at once.

Reaching a member of a compressed tar takes unpacking all that precedes it, so reading each member
that way would take quadratic time. Such an archive, and a remote one, is copied once to the
temporary folder. The processes of one command share that copy.
"""

import bz2
import errno
import gzip
import io
import lzma
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

from compat.storage.scratch import temporary_folder_error
from compat.storage.stores.disk import lock, remove_abandoned_drafts, temporary_name
from compat.storage.stores.entries import CHUNK

_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}

# The path of each copy, by the archive's place and version. Worker processes are given this.
copies: dict[tuple[str, str], str] = {}


def seekable_copy(key: tuple[str, str], open_stored: Callable[[], io.BufferedReader]) -> BinaryIO:
    """The archive as a plain zip or tar file on disk, which may be the archive itself."""
    with suppress(KeyError, OSError):
        return open(copies[key], "rb")
    with ExitStack() as closing, ExitStack() as deleting:
        stored = closing.enter_context(open_stored())
        head = stored.peek(8)
        unpack = next((each for magic, each in _UNPACKERS.items() if head.startswith(magic)), None)
        if unpack is None and stored.seekable():
            closing.pop_all()
            return stored
        remove_abandoned_drafts(tempfile.gettempdir())
        path = temporary_name(tempfile.gettempdir())
        deleting.callback(_remove, path)
        try:
            descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
            draft = deleting.enter_context(open(descriptor, "wb", buffering=0))
            lock(draft)
            with open(path, "wb") as content:
                shutil.copyfileobj(unpack(stored) if unpack else stored, content, CHUNK)
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            raise temporary_folder_error(error) if is_full else error from None
        copy = open(path, "rb")  # noqa: SIM115
        copies[key] = path
        # It is deleted when it is no longer used, or when this process ends.
        weakref.finalize(copy, _delete, deleting.pop_all(), os.getpid())
        return copy


def _delete(draft: ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        draft.close()


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
