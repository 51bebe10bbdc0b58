"""What the stores share: a file made of chunks, and the entry of a remote file."""

import io
import os
from collections.abc import Callable, Generator
from typing import Any

from compat.files.locations import NO_VERSION, Entry

CHUNK = 1 << 18
Chunks = Generator[bytes, None, None]


class ChunkFile(io.RawIOBase):
    """Reads from a generator. ``transferred`` tells how many stored bytes that has taken."""

    def __init__(self, chunks: Chunks, transferred: Callable[[], int] | None = None) -> None:
        self._chunks = chunks
        self._unread = memoryview(b"")
        self._position = 0
        self.transferred = transferred or self.tell

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(next(filter(None, self._chunks), b""))
        count = min(len(buffer), len(self._unread))
        buffer[:count] = self._unread[:count]
        self._unread = self._unread[count:]
        self._position += count
        return count

    def close(self) -> None:
        self._chunks.close()
        super().close()


def as_file(chunks: Chunks, transferred: Callable[[], int] | None = None) -> io.BufferedReader:
    return io.BufferedReader(ChunkFile(chunks, transferred))


def stored_position(stream: io.BufferedReader) -> int:
    """How far reading has come, on the scale of the file's listed size."""
    return stream.raw.transferred() if isinstance(stream.raw, ChunkFile) else stream.tell()


def remote_file(url: str, size: int, version: object, modified: float | None) -> Entry:
    # Without a version nothing shows that a file is unchanged, so its stamp never matches.
    stamp = f"{size}:{version}" if version else NO_VERSION + os.urandom(8).hex()
    return Entry(url, "file", size, stamp, modified=modified)
