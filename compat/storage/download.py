"""Downloads that arrive whole or fail."""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from urllib3.exceptions import HTTPError

from compat.errors import CompatError
from compat.storage.entries import CHUNK, Chunks, Listed, RefusedError, Transfer
from compat.storage.http import Headers, Response, after_fault, release, send

CHANGED = "the file changed while it was being read; try again"


class _BrokenOff(Exception):
    """The body ended early. The argument is the cause."""


class Download:
    """One file, streamed. After a break it goes on where it was, if the file is still the same.

    This class does what any web server allows. Each store's subclass says what the bytes must be
    (``expected``) and how to ask for the rest of them (``rest``).
    """

    def __init__(self, url: str, headers: Headers | None = None) -> None:
        self.url, self.headers = url, headers or {}
        self.is_gzipped = False
        self.etag = ""
        self.received = 0
        self._size: int | None = None
        self._crc = 0
        # The name, the running hash, and the value that it must reach.
        self._checksum: tuple[str, Any, str] | None = None

    def start(self) -> Transfer:
        """Wait for the first bytes, since the answer that brings them says how they are packed."""
        chunks = self._chunks()
        first = next(chunks, b"")

        def all_chunks() -> Chunks:
            with closing(chunks):
                yield first
                yield from chunks

        return Transfer(all_chunks(), self.is_gzipped)

    def expected(self, response: Response) -> Listed:
        """What is known of the bytes that this first response is about to bring."""
        return Listed()

    def rest(self) -> Headers:
        """The headers that ask for what has not come yet, or none to be sent it all again."""
        # A server that packs a file as it goes may not give the same bytes twice.
        if self.etag.startswith('"') and not self.is_gzipped:
            return {"Range": f"bytes={self.received}-", "If-Range": self.etag}
        return {}

    def _chunks(self) -> Chunks:
        retry, unconfirmed_end = None, None
        while True:
            try:
                with self._response() as response:
                    for chunk in self._new_chunks(response):
                        self._add(chunk)
                        retry = None
                        yield chunk
                if self._size is not None and self.received < self._size:
                    raise _BrokenOff("the answer was too short")
            except _BrokenOff as fault:
                cause = fault.args[0]
                if self._size is not None:
                    cause = f"only {self.received:,} of {self._size:,} bytes came"
                retry = after_fault(retry, cause)
                if self.received != self._size:
                    continue
            if self._size is not None or response.chunked or self.received == unconfirmed_end:
                return self._verify()
            # With no length, a lost connection looks like the end. A second request tells.
            unconfirmed_end = self.received

    @contextmanager
    def _response(self) -> Iterator[Response]:
        rest = self.rest() if self.received and self._size is not None else {}
        try:
            response = send(self.url, self.headers | rest)
        except (FileNotFoundError, RefusedError) as error:
            if self.received and getattr(error, "status", 404) in (404, 412, 416):
                raise CompatError(CHANGED) from None
            raise
        try:
            if response.status != 200 and not (rest and response.status == 206):
                raise CompatError(f"the server answered {response.status} in place of the file")
            if not self.received:
                self._begin(response)
            elif response.headers.get("ETag", "") != self.etag:
                raise CompatError(CHANGED)
            yield response
        finally:
            release(response)

    def _begin(self, response: Response) -> None:
        encoding = response.headers.get("Content-Encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise CompatError(f"the server sent it in the encoding {encoding}, which is not gzip")
        self.is_gzipped, self.etag = encoding != "identity", response.headers.get("ETag", "")
        expected = self.expected(response)
        self._size = response.length_remaining if expected.size is None else expected.size
        self._checksum = None
        if expected.crc32c:
            from google_crc32c import Checksum

            self._checksum = "CRC32C", Checksum(), expected.crc32c
        elif expected.md5:
            self._checksum = "MD5", hashlib.md5(usedforsecurity=False), expected.md5

    def _new_chunks(self, response: Response) -> Iterator[bytes]:
        """The body from the first byte that has not been received."""
        if response.status == 206:
            if not response.headers.get("Content-Range", "").startswith(f"bytes {self.received}-"):
                raise CompatError("the server sent another part of the file than was asked for")
        else:
            crc, left = 0, self.received
            while left:
                if not (chunk := _read(response, min(left, CHUNK))):
                    raise _BrokenOff("the connection was closed early")
                crc, left = zlib.crc32(chunk, crc), left - len(chunk)
            if crc != self._crc:
                raise CompatError(CHANGED)
        yield from iter(lambda: _read(response, CHUNK), b"")

    def _add(self, chunk: bytes) -> None:
        self.received += len(chunk)
        self._crc = zlib.crc32(chunk, self._crc)
        if self._checksum:
            self._checksum[1].update(chunk)

    def _verify(self) -> None:
        if self._size not in (None, self.received):
            raise CompatError(CHANGED)
        if self.is_gzipped and not self.received:
            raise CompatError("the server sent damaged gzip data: there is none")
        if self._checksum:
            name, running, value = self._checksum
            if base64.b64encode(running.digest()).decode() != value:
                reason = f"what arrived does not match the file's {name} checksum; try again"
                raise CompatError(reason)


def _read(response: Response, count: int) -> bytes:
    try:
        return bytes(response.read(count, decode_content=False))
    except (HTTPError, OSError) as error:
        raise _BrokenOff(error) from None


def googles_checksum(response: Response) -> Listed:
    """The hash that Cloud Storage sends with an object, also when it is asked as a web server."""
    hashes = dict(re.findall(r"(\w+)=([\w+/=]+)", response.headers.get("x-goog-hash", "")))
    sent_as = response.headers.get("Content-Encoding", "identity")
    # It is of the stored bytes, even if Google has unpacked them.
    if response.headers.get("x-goog-stored-content-encoding") != sent_as:
        return Listed()
    # An object that was composed of others has no MD5.
    return Listed(md5=hashes["md5"]) if "md5" in hashes else Listed(crc32c=hashes.get("crc32c", ""))


def is_page(response: Response, name: str) -> bool:
    """Whether a server has sent a sign-in page or its front page in place of the file ``name``."""
    is_html = response.headers.get("Content-Type", "").lower().startswith("text/html")
    return is_html and not name.lower().endswith((".html", ".htm"))


def page_error(response: Response) -> RefusedError:
    answer = f"{response.status} with an HTML page"
    reason = f"the server answered {answer}, perhaps to sign in, in place of the file"
    return RefusedError(reason, response.status, answer)
