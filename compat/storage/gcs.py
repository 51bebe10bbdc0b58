"""Google Cloud Storage. A public bucket is read through its JSON API, with no account.

gcsfs would first search for credentials, and cuts a gzipped object to its compressed size. It
takes over only where a bucket needs an account.
"""

import importlib
import json
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import fsspec

from compat.errors import CompatError, describe
from compat.storage import filesystems
from compat.storage.entries import Entry, Listed, RefusedError, Transfer, remote_folder
from compat.storage.retries import Tries
from compat.storage.urls import join
from compat.storage.web import STORED_ENCODING, Download, page_error

T = TypeVar("T")

_GOOGLE = "https://storage.googleapis.com"
_NOT_CLOUD_STORAGE = "the server does not answer as Cloud Storage does"
_READERS_PAY = (
    "this bucket bills its readers (requester pays). To accept that, install gcsfs and set "
    "FSSPEC_GS_REQUESTER_PAYS to the id of the Google Cloud project that is to pay"
)
_PARTS_OF_A_PAGE: dict[str, Any] = {
    "items": list,
    "prefixes": list,
    "nextPageToken": (str, type(None)),
}
# A page may be empty while more are to come, but not this many in a row.
_MOST_PAGES_WITHOUT_NEW_NAMES = 300
# Endpoints and buckets that have needed an account.
_private: set[tuple[str, str]] = set()


class _PublicPath:
    """An object, or the prefix that stands for a folder."""

    def __init__(self, url: str, endpoint: str) -> None:
        self._url, self._endpoint = url, endpoint
        self.bucket, _, self._key = url.partition("://")[2].partition("/")
        self._objects = f"storage/v1/b/{quote(self.bucket, safe='')}/o"
        self._object = f"{self._objects}/{quote(self._key, safe='')}"

    def look_up(self) -> Entry:
        if self._key and not self._key.endswith("/"):
            try:
                return _file_entry(self._url, self._json(self._object))
            except FileNotFoundError:
                pass
        pages = self._pages(delimiter="/", maxResults="1")
        if any(page.get("items") or page.get("prefixes") for page in pages) or not self._key:
            return remote_folder(self._url)
        raise FileNotFoundError

    def list_folder(self) -> list[Entry]:
        entries = []
        for page in self._pages(delimiter="/"):
            for prefix in page.get("prefixes", ()):
                if name := prefix.removeprefix(self._prefix).removesuffix("/"):
                    entries.append(remote_folder(join(self._url, name)))
            for item in page.get("items", ()):
                # An object named like the folder is only its marker.
                if name := item["name"].removeprefix(self._prefix):
                    entries.append(_file_entry(join(self._url, name), item))
        # A prefix can come again on the next page.
        return list(dict.fromkeys(entries))

    def transfer(self, listed: Listed | None) -> Transfer:
        url = f"{self._endpoint}/download/{self._object}?alt=media"
        if listed and listed.version:
            url += f"&generation={quote(listed.version, safe='')}"
        download = Download(url, Tries(self._url, "download"), listed)
        try:
            started = download.start()
        except FileNotFoundError:
            if listed is None:
                raise
            raise CompatError("it was replaced or deleted after it was listed; try again") from None
        # An object may have been uploaded as HTML, but then Google has its headers on it.
        if STORED_ENCODING in download.first_response.headers:
            return started
        if error := page_error(download.first_response, self._url):
            raise error
        # A proxy has dropped those headers, so only a look-up gives the size and the checksum.
        if listed is None and not started.is_gzipped and (listed := self.look_up().listed):
            started.chunks.close()
            return self.transfer(listed)
        return started

    @property
    def _prefix(self) -> str:
        return self._key.removesuffix("/") + "/" if self._key else ""

    def _pages(self, **query: str) -> Iterator[dict[str, Any]]:
        query["prefix"] = self._prefix
        tokens: set[str] = set()
        names: set[str] = set()
        idle_pages = 0
        while True:
            page = self._json(f"{self._objects}?{urlencode(query, quote_via=quote)}")
            if not _is_page_of_listing(page):
                raise CompatError(_NOT_CLOUD_STORAGE)
            yield page
            if not (token := page.get("nextPageToken")):
                return
            listed = {*page.get("prefixes", ()), *(item["name"] for item in page.get("items", ()))}
            idle_pages = idle_pages + 1 if listed <= names else 0
            if token in tokens or idle_pages > _MOST_PAGES_WITHOUT_NEW_NAMES:
                raise CompatError("the server repeats pages of the listing without end")
            tokens.add(token)
            names |= listed
            query["pageToken"] = token

    def _json(self, path: str) -> dict[str, Any]:
        download = Download(f"{self._endpoint}/{path}", Tries(self._url, "look-up"))
        with download.start().as_file() as stream:
            text = stream.read()
        try:
            answer = json.loads(text)
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise CompatError(_NOT_CLOUD_STORAGE)
        if "error" in answer:
            error = answer["error"]
            message = error.get("message") if isinstance(error, dict) else error
            raise CompatError(f"the server answered 200 with an error: {describe(message)}")
        return answer


def _is_page_of_listing(page: dict[str, Any]) -> bool:
    """Any other object, such as a proxy's message, would pass for an empty last page."""
    has_right_types = all(
        isinstance(page[key], kind) for key, kind in _PARTS_OF_A_PAGE.items() if key in page
    )
    # Google always gives the kind. Emulators may not.
    has_only_parts = bool(page) and page.keys() <= _PARTS_OF_A_PAGE.keys()
    return has_right_types and (page.get("kind") == "storage#objects" or has_only_parts)


def _file_entry(url: str, item: dict[str, Any]) -> Entry:
    return filesystems.entry_from(url, item | {"type": "file"})


def _public_endpoint(protocol: str) -> str | None:
    """Where to ask without an account; None if the user has set up fsspec to do otherwise."""
    registered = fsspec.registry.get(protocol)
    known = importlib.import_module("fsspec.registry").known_implementations[protocol]["class"]
    if not (registered.__module__ if registered else known).startswith("gcsfs."):
        return None
    settings = fsspec.config.conf.get("gs", {}) | fsspec.config.conf.get("gcs", {})
    if settings.get("token") not in (None, "anon") or settings.get("requester_pays"):
        return None
    host: str = settings.get("endpoint_url") or os.environ.get("STORAGE_EMULATOR_HOST", "")
    if host in ("", "default"):
        return _GOOGLE
    return (host if "://" in host else f"http://{host}").rstrip("/")


def _read(url: str, public: Callable[[_PublicPath], T], with_account: Callable[[str], T]) -> T:
    endpoint = _public_endpoint(url.partition("://")[0])
    if endpoint is None:
        return with_account(url)
    path = _PublicPath(url, endpoint)
    if (endpoint, path.bucket) in _private:
        return with_account(url)
    try:
        return public(path)
    except RefusedError as error:
        if error.status == 400 and "requester pays" in error.reason.lower():
            raise CompatError(_READERS_PAY) from None
        if error.status not in (401, 403):
            raise
        cause = f"it is not public ({error.answer})"
    except (AttributeError, KeyError, TypeError):
        raise CompatError(_NOT_CLOUD_STORAGE) from None
    try:
        result = with_account(url)
    except CompatError as error:
        error.reason = f"{cause}, and reading it with an account failed: {error.reason}"
        raise
    _private.add((endpoint, path.bucket))
    return result


def look_up(location: str) -> Entry:
    return _read(location, _PublicPath.look_up, filesystems.look_up)


def list_folder(location: str) -> list[Entry]:
    return _read(location, _PublicPath.list_folder, filesystems.list_folder)


def transfer(location: str, listed: Listed | None) -> Transfer:
    return _read(
        location, lambda path: path.transfer(listed), lambda url: filesystems.transfer(url, listed)
    )


def canonical(location: str) -> str:
    return f"gs://{location.partition('://')[2].rstrip('/')}"
