"""Downloads that arrive whole or fail."""

import base64
import gzip
import hashlib
import http.client
import io
import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from compat.files.stores.requests import Headers, PassingFault, Response, Tries, send
from compat.files.stores.streams import CHUNK, Chunks, as_file
from compat.model.errors import CompatError


class Expected(NamedTuple):
    """What is known of the bytes on the wire, before any gzip encoding is undone."""

    size: int | None = None
    # In Base64, as Google gives it.
    md5: str | None = None


class Download:
    """One file, streamed. After a break it goes on where it was, if the file is still the same.

    ``listed`` is asked for the length and checksum if the response carries no checksum.
    """

    def __init__(
        self, url: str, headers: Headers, listed: Callable[[], Expected] | None = None
    ) -> None:
        self._url, self._headers, self._listed = url, headers, listed
        self._received = 0
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._crc = 0
        self._expected = Expected()
        self._is_gzipped = False
        self._etag = ""

    def open(self) -> io.BufferedReader:
        chunks = self._chunks()
        # Makes the request, so that a missing file fails here.
        next(chunks)
        return as_file(
            self._unpacked(chunks) if self._is_gzipped else chunks, lambda: self._received
        )

    def _unpacked(self, chunks: Chunks) -> Chunks:
        with as_file(chunks) as packed, gzip.GzipFile(fileobj=packed) as plain:
            try:
                yield from iter(lambda: plain.read(CHUNK), b"")
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise CompatError(f"the server sent damaged gzip data: {error}") from None

    def _chunks(self) -> Chunks:
        tries, unconfirmed_end = Tries(), None
        while True:
            try:
                with self._resume() as response:
                    yield b""
                    for chunk in _body(response):
                        self._add(chunk)
                        tries = Tries()
                        yield chunk
                    has_clear_end = response.chunked
            except PassingFault as fault:
                tries.wait_after(fault)
                continue
            size = self._expected.size
            if size is not None and self._received < size:
                tries.wait_after(PassingFault(f"only {self._received:,} of {size:,} bytes came"))
            elif size is not None or has_clear_end or self._received == unconfirmed_end:
                return self._verify()
            else:
                # With no length, a lost connection looks like the end. A second request tells.
                unconfirmed_end = self._received

    def _resume(self) -> Response:
        """A response whose next byte is the first one that has not been received."""
        headers = dict(self._headers)
        takes_ranges = self._etag.startswith('"') and not self._is_gzipped
        if self._received and takes_ranges and self._expected.size is not None:
            headers |= {"Range": f"bytes={self._received}-", "If-Range": self._etag}
        response = send(self._url, headers)
        try:
            if not self._received:
                self._start(response.headers)
            elif not self._continues(response):
                raise CompatError("the file changed while it was being read; try again")
        except BaseException:
            response.close()
            raise
        return response

    def _start(self, headers: http.client.HTTPMessage) -> None:
        encoding = headers.get("Content-Encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise CompatError(f"the server sent it in the encoding {encoding}, which is not gzip")
        self._is_gzipped, self._etag = encoding != "identity", headers.get("ETag", "")
        stored_as = headers.get("x-goog-stored-content-encoding")
        md5 = re.search(r"md5=([\w+/=]+)", ",".join(headers.get_all("x-goog-hash", [])))
        self._expected = Expected()
        # Gzip has a checksum of its own. Google's is of the stored bytes, even if it unpacks them.
        if not self._is_gzipped and stored_as in (None, "identity"):
            if md5 and stored_as:
                self._expected = Expected(md5=md5[1])
            elif self._listed:
                self._expected = self._listed()
        if (length := headers.get("Content-Length", "")).isdecimal():
            size = max(int(length), self._expected.size or 0)
            self._expected = self._expected._replace(size=size)

    def _continues(self, response: Response) -> bool:
        if response.headers.get("ETag", "") != self._etag:
            return False
        if response.status == 206:
            return response.headers.get("Content-Range", "").startswith(f"bytes {self._received}-")
        crc, left = 0, self._received
        while left:
            chunk = _read(response, min(left, CHUNK))
            if not chunk:
                raise PassingFault("the connection was closed early")
            crc, left = zlib.crc32(chunk, crc), left - len(chunk)
        return crc == self._crc

    def _add(self, chunk: bytes) -> None:
        self._received += len(chunk)
        self._crc = zlib.crc32(chunk, self._crc)
        if self._expected.md5:
            self._md5.update(chunk)

    def _verify(self) -> None:
        size, md5 = self._expected
        if size not in (None, self._received):
            raise CompatError("the file changed while it was being read; try again")
        if md5 not in (None, base64.b64encode(self._md5.digest()).decode()):
            raise CompatError("what arrived does not match the file's MD5 checksum; try again")


def _body(response: Response) -> Iterator[bytes]:
    return iter(lambda: _read(response, CHUNK), b"")


def _read(response: Response, count: int) -> bytes:
    try:
        return response.read(count)
    except (OSError, http.client.HTTPException) as error:
        raise PassingFault(error) from None
