"""A copy of an archive in which any member can be reached at once.

Reaching a member of a compressed tar takes unpacking all that precedes it, so reading each member
that way would take quadratic time. Such an archive, and a remote one, is copied once to the
temporary folder. The processes of one command share that copy.
"""

import bz2
import errno
import gzip
import lzma
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

from compat.files.atomic import Draft, remove_abandoned_drafts
from compat.files.locations import is_on_disk, open_bytes
from compat.files.stores.streams import CHUNK
from compat.model.errors import CompatError

_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}

# The path of each copy, by the archive's place and version. Worker processes are given this.
copies: dict[tuple[str, str], str] = {}


def seekable_copy(archive: str, key: tuple[str, str]) -> BinaryIO:
    """The archive as a plain zip or tar file on disk, which may be the archive itself."""
    with suppress(KeyError, OSError):
        return open(copies[key], "rb")
    with open_bytes(archive) as stored:
        head = stored.peek(8)
        unpack = next((each for magic, each in _UNPACKERS.items() if head.startswith(magic)), None)
        if unpack is None and is_on_disk(archive):
            return open(archive, "rb")
        folder = tempfile.gettempdir()
        remove_abandoned_drafts(folder)
        with ExitStack() as stack:
            draft = stack.enter_context(Draft(os.path.join(folder, "archive"), like=""))
            os.chmod(draft.path, 0o600)
            try:
                shutil.copyfileobj(unpack(stored) if unpack else stored, draft.stream, CHUNK)
                draft.stream.flush()
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                reason = f"no room to unpack it in {folder}; set TMPDIR to a larger folder"
                raise CompatError(reason) from None
            copy = open(draft.path, "rb")  # noqa: SIM115
            copies[key] = draft.path
            # The draft is deleted when the copy is no longer used, or when this process ends.
            weakref.finalize(copy, _delete, stack.pop_all(), os.getpid())
            return copy


def _delete(draft: ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        draft.close()
