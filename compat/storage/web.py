"""Files on a web server. ``compat.runs.web`` finds out what its folders hold."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote

import fsspec

from compat.errors import CompatError
from compat.storage.download import Download, googles_checksum, is_gzipped, is_page, page_error
from compat.storage.entries import Chunks, Entry, Listed, RefusedError, Transfer, remote_file
from compat.storage.http import Headers, Response, head
from compat.storage.retries import Tries
from compat.storage.secrets import without_marks
from compat.storage.urls import name_of, split_tail

# Some servers give 0 for any body that they do not send, so that is no length.
_LENGTH = re.compile(r"[1-9][0-9]{0,18}")


class _WebDownload(Download):
    def __init__(self, url: str, listed: Listed | None) -> None:
        super().__init__(url, Tries(url, "download"), _configured_headers())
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
    if download.page and not name_of(location).endswith(".json"):
        raise download.page
    return Transfer(_unless_page(started, download.page)) if download.page else started


def _unless_page(started: Transfer, error: RefusedError) -> Chunks:
    """Some servers call every file HTML. What starts as JSON is left for its parser to judge."""
    with started.as_file() as stream:
        if not stream.peek().lstrip().startswith((b"[", b"{")):
            raise error
        yield from iter(stream.read1, b"")


def look_up(location: str) -> Entry:
    """Raises ``RefusedError`` also if the server has only an HTML page for it."""
    response = head(location, _configured_headers())
    if is_page(response, name_of(location)):
        raise page_error(response)
    headers, modified = response.headers, None
    length, date = headers.get("Content-Length", ""), headers.get("Last-Modified")
    with suppress(TypeError, ValueError):
        modified = parsedate_to_datetime(date).timestamp()
    size = int(length) if _LENGTH.fullmatch(length) else None
    listed = Listed(size, is_gzipped(response), headers.get("ETag", ""))
    return remote_file(location, listed.version or date, modified, listed)


def list_folder(location: str) -> list[Entry]:
    raise CompatError("a web server does not list its folders")


def canonical(location: str) -> str:
    # A signature differs from one day to the next, and the place does not.
    return quote(unquote(split_tail(without_marks(location))[0].rstrip("/")), safe="/:,=@[]")


def _configured_headers() -> Headers:
    """Headers that the user has put in fsspec's configuration, such as a token."""
    settings = fsspec.config.conf.get("http", {}) | fsspec.config.conf.get("https", {})
    headers = {
        **settings.get("client_kwargs", {}).get("headers", {}),
        **settings.get("headers", {}),
    }
    return {name: str(value).strip(" ") for name, value in headers.items()}
