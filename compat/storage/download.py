"""Downloads that arrive whole or fail."""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from urllib3.exceptions import HTTPError, ReadTimeoutError

from compat.errors import CompatError
from compat.storage.entries import CHUNK, Chunks, Listed, RefusedError, Transfer
from compat.storage.http import Headers, Response, content_encodings, get, release
from compat.storage.retries import Tries

CHANGED = "the file changed while it was being read; try again"


class _BrokenOff(Exception):
    """The body ended early. The argument is the cause."""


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


class Download:
    """One file, streamed. After a break it goes on where it was, if the file is still the same.

    This class does what any web server allows. Each store's subclass says what the bytes must be
    (``expected``) and how to ask for the rest of them (``rest``).
    """

    def __init__(self, url: str, tries: Tries, headers: Headers | None = None) -> None:
        self.url, self._tries, self._headers = url, tries, headers or {}
        self.is_gzipped = False
        self.etag = ""
        self.received = 0
        self._size: int | None = None
        self._crc = 0
        self._checksum = Checksum(Listed())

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
        unconfirmed_end = None
        while True:
            try:
                with self._response() as response:
                    for chunk in self._new_chunks(response):
                        self._add(chunk)
                        self._tries.advanced()
                        yield chunk
                if self._size is not None and self.received < self._size:
                    raise _BrokenOff("the answer was too short")
            except _BrokenOff as fault:
                cause = fault.args[0]
                if self._size is not None and not isinstance(cause, ReadTimeoutError):
                    cause = f"only {self.received:,} of {self._size:,} bytes came"
                self._tries.wait_after(cause)
                if self.received != self._size:
                    continue
            if self._size is not None or response.chunked or self.received == unconfirmed_end:
                self._tries.succeeded()
                return self._verify()
            # With no length, a lost connection looks like the end. A second request tells.
            unconfirmed_end = self.received

    @contextmanager
    def _response(self) -> Iterator[Response]:
        rest = self.rest() if self.received and self._size is not None else {}
        try:
            response = get(self.url, self._headers | rest, self._tries)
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
        encodings = content_encodings(response.headers.get("Content-Encoding", ""))
        if encodings not in ([], ["gzip"]):
            encoding = ", ".join(encodings)
            raise CompatError(f"the server sent it in the encoding {encoding}, which is not gzip")
        self.is_gzipped, self.etag = bool(encodings), response.headers.get("ETag", "")
        expected = self.expected(response)
        self._size = response.length_remaining if expected.size is None else expected.size
        self._checksum = Checksum(expected)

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
        self._checksum.update(chunk)

    def _verify(self) -> None:
        if self._size not in (None, self.received):
            raise CompatError(CHANGED)
        if self.is_gzipped and not self.received:
            raise CompatError("the server sent damaged gzip data: there is none")
        self._checksum.verify()


def _read(response: Response, count: int) -> bytes:
    try:
        return bytes(response.read(count, decode_content=False))
    except (HTTPError, OSError) as error:
        raise _BrokenOff(error) from None


def is_gzipped(response: Response) -> bool:
    return content_encodings(response.headers.get("Content-Encoding", "")) == ["gzip"]


def googles_checksum(response: Response) -> Listed:
    """The hash that Cloud Storage sends with an object, also when it is asked as a web server."""
    hashes = dict(re.findall(r"(\w+)=([\w+/=]+)", response.headers.get("x-goog-hash", "")))
    sent_as = "gzip" if is_gzipped(response) else "identity"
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
