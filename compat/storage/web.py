"""Files on a web server. A download arrives whole or fails."""

import re
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote

import fsspec
from urllib3.exceptions import HTTPError, ReadTimeoutError

from compat.errors import CompatError
from compat.storage.entries import (
    CHUNK,
    Checksum,
    Chunks,
    Entry,
    Listed,
    RefusedError,
    Transfer,
    remote_file,
)
from compat.storage.http import Headers, Response, get, head, release
from compat.storage.retries import Tries
from compat.storage.urls import name_of, split_tail, without_marks

# Cloud Storage sends this header with each object, also when it is asked as a web server.
STORED_ENCODING = "x-goog-stored-content-encoding"
_CHANGED = "the file changed while it was being read; try again"
# Some servers give 0 for any body that they do not send, so that is no length.
_LENGTH = re.compile(r"[1-9][0-9]{0,18}")


def look_up(location: str) -> Entry:
    """Raises ``RefusedError`` also if the server has only an HTML page for it."""
    response = head(location, _configured_headers())
    if error := page_error(response, location):
        raise error
    headers, modified = response.headers, None
    length, date = headers.get("Content-Length", ""), headers.get("Last-Modified")
    with suppress(TypeError, ValueError):
        modified = parsedate_to_datetime(date).timestamp()
    size = int(length) if _LENGTH.fullmatch(length) else None
    listed = Listed(size, _encodings(response) == ["gzip"], headers.get("ETag", ""))
    return remote_file(location, listed.version or date, modified, listed)


def list_folder(location: str) -> list[Entry]:
    raise CompatError("a web server does not list its folders")


def canonical(location: str) -> str:
    # A signature differs from one day to the next, and the place does not.
    return quote(unquote(split_tail(without_marks(location))[0].rstrip("/")), safe="/:,=@[]")


def transfer(location: str, listed: Listed | None) -> Transfer:
    download = Download(location, Tries(location, "download"), listed, _configured_headers())
    started = download.start()
    error = page_error(download.first_response, location)
    if error and not name_of(location).endswith(".json"):
        raise error
    return Transfer(_if_json(started, error)) if error else started


def _if_json(started: Transfer, error: RefusedError) -> Chunks:
    """Some servers call every file HTML. What starts as JSON is left for its parser to judge."""
    with started.as_file() as stream:
        if not stream.peek().lstrip().startswith((b"[", b"{")):
            raise error
        yield from iter(stream.read1, b"")


def page_error(response: Response, location: str) -> RefusedError | None:
    """The error if the server has sent a sign-in page or its front page in place of the file."""
    is_html = response.headers.get("Content-Type", "").lower().startswith("text/html")
    if not is_html or name_of(location).lower().endswith((".html", ".htm")):
        return None
    answer = f"{response.status} with an HTML page"
    reason = f"the server answered {answer}, perhaps to sign in, in place of the file"
    return RefusedError(reason, response.status, answer)


def _configured_headers() -> Headers:
    """Headers that the user has put in fsspec's configuration, such as a token."""
    settings = fsspec.config.conf.get("http", {}) | fsspec.config.conf.get("https", {})
    headers = {
        **settings.get("client_kwargs", {}).get("headers", {}),
        **settings.get("headers", {}),
    }
    return {name: str(value).strip(" ") for name, value in headers.items()}


class _BrokenOff(Exception):
    """The body ended early. The argument is the cause."""


class Download:
    """One file, streamed. After a break it goes on where it was, if the file is still the same."""

    def __init__(
        self, url: str, tries: Tries, listed: Listed | None = None, headers: Headers | None = None
    ) -> None:
        self._url, self._tries, self._headers = url, tries, headers or {}
        self._listed = listed or Listed()
        self.first_response: Response = None
        self._is_gzipped = self._takes_ranges = False
        self._etag = ""
        self._size: int | None = None
        self._received = self._crc = 0
        self._checksum = Checksum(Listed())

    def start(self) -> Transfer:
        """Wait for the first bytes, since the answer that brings them says how they are packed."""
        chunks = self._chunks()
        first = next(chunks, b"")

        def all_chunks() -> Chunks:
            with closing(chunks):
                yield first
                yield from chunks

        return Transfer(all_chunks(), self._is_gzipped)

    def _chunks(self) -> Chunks:
        unconfirmed_end = None
        while True:
            try:
                with self._response() as response:
                    for chunk in self._new_chunks(response):
                        self._received += len(chunk)
                        self._crc = zlib.crc32(chunk, self._crc)
                        self._checksum.update(chunk)
                        self._tries.advanced()
                        yield chunk
                if self._size is not None and self._received < self._size:
                    raise _BrokenOff("the answer was too short")
            except _BrokenOff as fault:
                cause = fault.args[0]
                if self._size is not None and not isinstance(cause, ReadTimeoutError):
                    cause = f"only {self._received:,} of {self._size:,} bytes came"
                self._tries.wait_after(cause)
                if self._received != self._size:
                    continue
            if self._size is not None or response.chunked or self._received == unconfirmed_end:
                self._tries.succeeded()
                return self._verify()
            # With no length, a lost connection looks like the end. A second request tells.
            unconfirmed_end = self._received

    @contextmanager
    def _response(self) -> Iterator[Response]:
        rest = {}
        if self._received and self._takes_ranges:
            rest = {"Range": f"bytes={self._received}-"}
            # Cloud Storage's ETags lack the quotes that this header needs.
            rest |= {"If-Range": self._etag} if self._etag.startswith('"') else {}
        try:
            response = get(self._url, self._headers | rest, self._tries)
        except (FileNotFoundError, RefusedError) as error:
            if self._received and getattr(error, "status", 404) in (404, 412, 416):
                raise CompatError(_CHANGED) from None
            raise
        try:
            if response.status != 200 and not (rest and response.status == 206):
                raise CompatError(f"the server answered {response.status} in place of the file")
            if not self._received:
                self._begin(response)
            elif response.headers.get("ETag", "") != self._etag:
                raise CompatError(_CHANGED)
            yield response
        finally:
            release(response)

    def _begin(self, response: Response) -> None:
        """Take from the first response what the bytes must be, and how to ask for their rest."""
        encodings = _encodings(response)
        if encodings not in ([], ["gzip"]):
            encoding = ", ".join(encodings)
            raise CompatError(f"the server sent it in the encoding {encoding}, which is not gzip")
        self.first_response = response
        self._is_gzipped, self._etag = bool(encodings), response.headers.get("ETag", "")
        # A server that packs or unpacks a file as it goes does not send the stored bytes.
        stored_as = response.headers.get(STORED_ENCODING, "identity")
        is_as_stored = self._is_gzipped == (stored_as == "gzip")
        expected = _googles_checksum(response) if is_as_stored else Listed()
        if self._is_as_listed():
            expected = (
                self._listed
                if self._listed.has_checksum
                else expected._replace(size=self._listed.size)
            )
        self._size = response.length_remaining if expected.size is None else expected.size
        self._checksum = Checksum(expected)
        has_strong_etag = self._etag != "" and not self._etag.startswith("W/")
        self._takes_ranges = is_as_stored and has_strong_etag and self._size is not None

    def _is_as_listed(self) -> bool:
        """Whether the listing describes these bytes. Without a checksum, its ETag must show it."""
        listed = self._listed
        is_same_version = self._etag == listed.version and not self._is_gzipped
        return listed.is_gzipped == self._is_gzipped and (listed.has_checksum or is_same_version)

    def _new_chunks(self, response: Response) -> Iterator[bytes]:
        """The body from the first byte that has not been received."""
        if response.status == 206:
            if not response.headers.get("Content-Range", "").startswith(f"bytes {self._received}-"):
                raise CompatError("the server sent another part of the file than was asked for")
        else:
            crc, left = 0, self._received
            while left:
                if not (chunk := _read(response, min(left, CHUNK))):
                    raise _BrokenOff("the connection was closed early")
                crc, left = zlib.crc32(chunk, crc), left - len(chunk)
            if crc != self._crc:
                raise CompatError(_CHANGED)
        yield from iter(lambda: _read(response, CHUNK), b"")

    def _verify(self) -> None:
        if self._size not in (None, self._received):
            raise CompatError(_CHANGED)
        if self._is_gzipped and not self._received:
            raise CompatError("the server sent damaged gzip data: there is none")
        self._checksum.verify()


def _read(response: Response, count: int) -> bytes:
    try:
        return bytes(response.read(count, decode_content=False))
    except (HTTPError, OSError) as error:
        raise _BrokenOff(error) from None


def _encodings(response: Response) -> list[str]:
    """What the body is packed with. S3 may keep ``aws-chunked``, which was about the upload."""
    header = response.headers.get("Content-Encoding", "")
    names = (name.strip().removeprefix("x-") for name in header.lower().split(","))
    return [name for name in names if name not in ("", "identity", "aws-chunked")]


def _googles_checksum(response: Response) -> Listed:
    """The hash of the stored bytes, if the server is Cloud Storage."""
    if STORED_ENCODING not in response.headers:
        return Listed()
    hashes = dict(re.findall(r"(\w+)=([\w+/=]+)", response.headers.get("x-goog-hash", "")))
    # An object that was composed of others has no MD5.
    return Listed(md5=hashes["md5"]) if "md5" in hashes else Listed(crc32c=hashes.get("crc32c", ""))
