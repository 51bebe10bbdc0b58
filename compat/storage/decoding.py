"""Stored bytes to text: gzip, byte-order marks and UTF-16."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from compat.errors import CompatError, in_file
from compat.storage.entries import stored_position
from compat.storage.locations import open_bytes
from compat.storage.scanner import Scanner

GZIP_MAGIC = b"\x1f\x8b"
# For an encoding with a byte-order mark, one that takes as many bytes for a text and adds no mark.
_WITHOUT_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_PIECE = 1 << 19

# Told how many stored bytes have just been read.
Advance = Callable[[int], None]


class TextFile:
    """The text of a stored file, read in pieces."""

    def __init__(self, stored: io.BufferedReader, advance: Advance | None = None) -> None:
        self._stored = stored
        self._advance = advance
        self._reported = 0
        gzipped = stored.peek(2).startswith(GZIP_MAGIC)
        self._bytes: Any = gzip.GzipFile(fileobj=stored) if gzipped else stored
        self._offset = 0
        self._head = self._read_bytes(4)
        self._encoding = json.detect_encoding(self._head)
        self._decoder = codecs.getincrementaldecoder(self._encoding)()
        # What it takes to make this the plain UTF-8 that HELM reads.
        self.packaging = ["gzip"] if gzipped else []
        if self._encoding != "utf-8":
            self.packaging.append(self._encoding)

    @property
    def scanner(self) -> Scanner:
        """A new scanner for the text. Keeping it here would be a cycle that holds its buffer."""
        byte_order_mark = "".encode(self._encoding)
        unmarked = _WITHOUT_MARK.get(self._encoding, self._encoding)
        return Scanner(self.read, unmarked, offset=len(byte_order_mark))

    def read(self, size: int) -> str:
        while True:
            chunk, self._head = self._head + self._read_bytes(size), b""
            try:
                text = self._decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                if not chunk:
                    raise CompatError(f"the file is cut off at byte {self._offset}") from None
                place = self._offset - len(error.object) + error.start
                raise CompatError(
                    f"not {error.encoding.upper()} text at byte {place}; save the file as UTF-8"
                ) from None
            if text or not chunk:
                return text

    def _read_bytes(self, size: int) -> bytes:
        try:
            chunk: bytes = self._bytes.read(size)
        except EOFError:
            raise CompatError(f"the gzip file is cut off at byte {self._stored.tell()}") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise CompatError(f"the gzip data is damaged: {error}") from None
        self._offset += len(chunk)
        if self._advance:
            position = stored_position(self._stored)
            self._advance(position - self._reported)
            self._reported = position
        return chunk


@contextmanager
def open_text(location: str, advance: Advance | None = None) -> Iterator[TextFile]:
    """Open a path or URL. Errors raised inside the block name the file."""
    with in_file(location), open_bytes(location) as stored:
        try:
            yield TextFile(stored, advance)
        except MemoryError:
            raise CompatError("there is not enough memory to read it") from None


def scan(text: str | bytes) -> Scanner:
    """A scanner for JSON that is already in memory."""
    if not isinstance(text, str):
        return TextFile(io.BufferedReader(io.BytesIO(text))).scanner
    start = 1 if text.startswith("\ufeff") else 0
    pieces = (text[at : at + _PIECE] for at in range(start, len(text), _PIECE))
    return Scanner(lambda size: next(pieces, ""))
