"""What a store says of a file, and how it hands over the bytes."""

import base64
import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Generator
from typing import Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.storage.urls import name_of

CHUNK = 1 << 18
# How many requests to a server may be under way in the background.
CONNECTIONS = 32
# Starts the stamp of a file whose store gives no sign of whether it has changed.
NO_VERSION = ":unknown:"

Chunks = Generator[bytes, None, None]


class Listed(NamedTuple):
    """What a listing says of a remote file's stored bytes. A download is held to it."""

    size: int | None = None
    is_gzipped: bool = False
    # A bucket's generation, or a web server's ETag.
    version: str = ""
    # Each in Base64, as Google gives them.
    crc32c: str = ""
    md5: str = ""

    @property
    def has_checksum(self) -> bool:
        return bool(self.crc32c or self.md5)


class Checksum:
    """The hash of the bytes so far, if ``expected`` says what it must come to."""

    def __init__(self, expected: Listed) -> None:
        self._name, self._expected = "MD5", expected.md5
        self._running: Any = hashlib.md5(usedforsecurity=False)
        if expected.crc32c:
            import google_crc32c

            self._name, self._expected = "CRC32C", expected.crc32c
            self._running = google_crc32c.Checksum()

    def update(self, chunk: bytes) -> None:
        if self._expected:
            self._running.update(chunk)

    def verify(self) -> None:
        if self._expected and base64.b64encode(self._running.digest()).decode() != self._expected:
            reason = f"what arrived does not match the file's {self._name} checksum; try again"
            raise CompatError(reason)


class Entry(NamedTuple):
    """A file or folder, as its store describes it."""

    location: str
    kind: Literal["file", "folder", "other"]
    # As stored. A server may keep a file compressed, or not tell, so reading can give more.
    size: int
    # Changes whenever the content does.
    stamp: str
    # A symbolic link; the other fields describe what it points to.
    is_link: bool = False
    # Seconds since 1970, if the store tells.
    modified: float | None = None
    listed: Listed | None = None
    # The files beside it that stand for the same one, as `stats.json.gz` does for `stats.json`.
    other_spellings: tuple["Entry", ...] = ()

    @property
    def name(self) -> str:
        return name_of(self.location)


def remote_folder(url: str) -> Entry:
    return Entry(url, "folder", 0, "")


def remote_file(url: str, version: object, modified: float | None, listed: Listed | None) -> Entry:
    size = (listed and listed.size) or 0
    # Without a version nothing shows that a file is unchanged, so its stamp never matches.
    stamp = f"{size}:{version}" if version else NO_VERSION + os.urandom(8).hex()
    return Entry(url, "file", size, stamp, modified=modified, listed=listed)


class RefusedError(CompatError):
    """The server did not give the file, and trying again will not change that."""

    def __init__(self, reason: str, status: int = 0, answer: str = "") -> None:
        super().__init__(reason)
        # `answer` is what the server said, in few words, such as "403 Forbidden".
        self.status, self.answer = status, answer


class Transfer(NamedTuple):
    """A file's bytes as they arrive. ``is_gzipped`` means that the store has packed them."""

    chunks: Chunks
    is_gzipped: bool = False

    def as_file(self) -> io.BufferedReader:
        stored = _ChunkFile(self.chunks)
        plain = _ChunkFile(_unpacked(stored), stored) if self.is_gzipped else stored
        return io.BufferedReader(plain)


class _ChunkFile(io.RawIOBase):
    """Reads from a generator, which may be unpacking the file ``stored``."""

    def __init__(self, chunks: Chunks, stored: "_ChunkFile | None" = None) -> None:
        self._chunks = chunks
        self._unread = memoryview(b"")
        self._position = 0
        self.stored = stored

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
        if self.stored:
            self.stored.close()
        super().close()


def _unpacked(stored: _ChunkFile) -> Chunks:
    with gzip.GzipFile(fileobj=io.BufferedReader(stored)) as plain:
        try:
            yield from iter(lambda: plain.read(CHUNK), b"")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise CompatError(f"the server sent damaged gzip data: {error}") from None


def stored_position(stream: io.BufferedReader) -> int:
    """How far reading has come, on the scale of the file's listed size."""
    return (getattr(stream.raw, "stored", None) or stream).tell()
