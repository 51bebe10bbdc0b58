"""Google Cloud Storage. A public bucket is read through its JSON API, with no account.

gcsfs would first search for credentials, and cuts a gzipped object to its compressed size. It
takes over only where a bucket needs an account.
"""

import importlib
import io
import json
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import fsspec

from compat.files.locations import Entry, join
from compat.files.stores import filesystems
from compat.files.stores.downloads import Download, Expected
from compat.files.stores.requests import RefusedError
from compat.model.errors import CompatError

T = TypeVar("T")

_GOOGLE = "https://storage.googleapis.com"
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
        pages = self._pages(maxResults="1")
        if any(page.get("items") or page.get("prefixes") for page in pages) or not self._key:
            return Entry(self._url, "folder", 0, "")
        raise FileNotFoundError

    def list_folder(self) -> list[Entry]:
        entries = []
        for page in self._pages():
            for prefix in page.get("prefixes", ()):
                if name := prefix.removeprefix(self._prefix).removesuffix("/"):
                    entries.append(Entry(join(self._url, name), "folder", 0, ""))
            for item in page.get("items", ()):
                # An object named like the folder is only its marker.
                if name := item["name"].removeprefix(self._prefix):
                    entries.append(_file_entry(join(self._url, name), item))
        # A prefix can come again on the next page.
        return list(dict.fromkeys(entries))

    def open_bytes(self) -> io.BufferedReader:
        url = f"{self._endpoint}/download/{self._object}?alt=media"
        return Download(url, {}, self._expected).open()

    def _expected(self) -> Expected:
        item = self._json(self._object)
        if item.get("contentEncoding") == "gzip":
            return Expected()
        return Expected(int(item["size"]), item.get("md5Hash"))

    @property
    def _prefix(self) -> str:
        return self._key.removesuffix("/") + "/" if self._key else ""

    def _pages(self, **query: str) -> Iterator[dict[str, Any]]:
        query |= {"delimiter": "/", "prefix": self._prefix}
        while True:
            page = self._json(f"{self._objects}?{urlencode(query, quote_via=quote)}")
            yield page
            token = page.get("nextPageToken")
            if not token:
                return
            if token == query.get("pageToken"):
                raise CompatError("the server repeats one page of the listing without end")
            query["pageToken"] = token

    def _json(self, path: str) -> dict[str, Any]:
        with Download(f"{self._endpoint}/{path}", {}).open() as stream:
            text = stream.read()
        try:
            answer: dict[str, Any] = json.loads(text)
        except ValueError:
            raise CompatError(f"{self._endpoint} does not answer as Cloud Storage does") from None
        return answer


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
        # A bucket whose readers pay for their requests answers 400.
        if error.status not in (400, 401, 403):
            raise
    try:
        result = with_account(url)
    except CompatError as error:
        error.reason = f"it is not public, and reading it with an account failed: {error.reason}"
        raise
    _private.add((endpoint, path.bucket))
    return result


def look_up(location: str) -> Entry:
    return _read(location, _PublicPath.look_up, filesystems.look_up)


def list_folder(location: str) -> list[Entry]:
    return _read(location, _PublicPath.list_folder, filesystems.list_folder)


def open_bytes(location: str) -> io.BufferedReader:
    return _read(location, _PublicPath.open_bytes, filesystems.open_bytes)


def canonical(location: str) -> str:
    return f"gs://{location.partition('://')[2].rstrip('/')}"
