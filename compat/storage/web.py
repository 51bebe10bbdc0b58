"""Files on a web server. ``compat.storage.web_folders`` finds out what its folders hold."""

from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote

import fsspec

from compat.storage.download import Download, googles_checksum, is_page, page_error
from compat.storage.entries import Chunks, Entry, Listed, RefusedError, Transfer, remote_file
from compat.storage.http import Headers, Response, release, send
from compat.storage.secrets import without_marks
from compat.storage.urls import name_of, split_tail


class _WebDownload(Download):
    def __init__(self, url: str, listed: Listed | None) -> None:
        super().__init__(url, _configured_headers())
        self._listed = listed or Listed()
        self.page: RefusedError | None = None

    def expected(self, response: Response) -> Listed:
        self.page = page_error(response) if is_page(response, name_of(self.url)) else None
        listed = self._listed
        is_as_listed = self.etag == listed.version and not (self.is_gzipped or listed.is_gzipped)
        size = listed.size if is_as_listed and not self.page else None
        return googles_checksum(response)._replace(size=size)


def transfer(location: str, listed: Listed | None) -> Transfer:
    download = _WebDownload(location, listed)
    started = download.start()
    return Transfer(_unless_page(started, download.page)) if download.page else started


def _unless_page(started: Transfer, error: RefusedError) -> Chunks:
    """Some servers call every file HTML, so the text decides."""
    with started.as_file() as stream:
        if not stream.peek().lstrip().startswith((b"[", b"{", b"\\", b"\x1f\x8b", b"PK")):
            raise error
        yield from iter(stream.read1, b"")


def look_up(location: str) -> Entry:
    """Raises ``RefusedError`` also if the server has only an HTML page for it."""
    try:
        response = send(location, _configured_headers(), "HEAD")
    except RefusedError as error:
        # A signature is valid for one method only.
        if error.status not in (405, 501) and not split_tail(location)[1]:
            raise
        response = send(location, _configured_headers())
    release(response)
    if is_page(response, name_of(location)):
        raise page_error(response)
    headers, modified = response.headers, None
    length, date = headers.get("Content-Length", ""), headers.get("Last-Modified")
    with suppress(TypeError, ValueError):
        modified = parsedate_to_datetime(date).timestamp()
    # Some servers give 0 for any body that they do not send.
    size = int(length) or None if length.isdecimal() and len(length) < 20 else None
    listed = Listed(size, "gzip" in headers.get("Content-Encoding", ""), headers.get("ETag", ""))
    return remote_file(location, listed.version or date, modified, listed)


def canonical(location: str) -> str:
    # A signature differs from one day to the next, and the place does not.
    return quote(unquote(split_tail(without_marks(location))[0].rstrip("/")), safe="/:,=@[]")


def _configured_headers() -> Headers:
    """Headers that the user has put in fsspec's configuration, such as a token."""
    settings = fsspec.config.conf.get("http", {}) | fsspec.config.conf.get("https", {})
    return {**settings.get("client_kwargs", {}).get("headers", {}), **settings.get("headers", {})}


def list_folder(location: str) -> list[Entry]:  # MOVED: to raise
    from compat.runs import web

    return web.list_folder(location).entries
