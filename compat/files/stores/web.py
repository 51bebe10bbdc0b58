"""A ``benchmark_output`` folder on a web server, which does not list its folders.

As on HELM's own page, index files name the runs, and each file is asked for by its name.
"""

import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote

import fsspec

from compat.files import indexes
from compat.files.locations import (
    ARCHIVE_SUFFIX,
    Entry,
    NotStoredError,
    join,
    name_of,
    parent_of,
    split_tail,
)
from compat.files.stores.downloads import Download
from compat.files.stores.requests import Headers, RefusedError, ask
from compat.files.stores.streams import remote_file
from compat.model.errors import CompatError
from compat.model.file_types import FILES_OF_A_RUN, FILES_OF_A_SUITE, TABLES_FOLDER

_NO_INDEX = (
    "no HELM files were found at this URL. A web server does not list its folders, so give the "
    "URL of one suite (.../runs/NAME), release (.../releases/NAME), run or file"
)
_REQUESTS_AT_ONCE = 4


def canonical(location: str) -> str:
    # A signature differs from one day to the next, and the place does not.
    return quote(unquote(split_tail(location)[0].rstrip("/")), safe="/:,=@[]")


def open_bytes(location: str) -> io.BufferedReader:
    return Download(location, _configured_headers()).open()


def look_up(location: str) -> Entry:
    name = name_of(location)
    if not split_tail(location)[0].endswith("/") and (
        name.endswith((".json", ".gz", ".tex")) or ARCHIVE_SUFFIX.search(name)
    ):
        return _file(location)
    marks = ("run_spec.json", *FILES_OF_A_SUITE, *FILES_OF_A_RUN)
    if name == TABLES_FOLDER or any(_file_if_any(join(location, mark)) for mark in marks):
        return Entry(location, "folder", 0, "")
    try:
        return _file(location)
    except FileNotFoundError:
        raise CompatError(_NO_INDEX) from None


def list_folder(location: str) -> list[Entry]:
    if name_of(location) == TABLES_FOLDER:
        return _tables(location)
    if name_of(parent_of(location)) == TABLES_FOLDER:
        return _linked_tables(location)
    entries = _files(location, FILES_OF_A_RUN) or _suite(location)
    if not entries:
        raise NotStoredError.of([name_of(location)], parent_of(location))
    return entries


def _suite(location: str) -> list[Entry]:
    entries = _files(location, FILES_OF_A_SUITE)
    files = {entry.name: entry.location for entry in entries}
    folders = [TABLES_FOLDER] if "groups_metadata.json" in files else []
    # A release's runs lie in its suites.
    if name_of(parent_of(location)) != indexes.RELEASES_FOLDER:
        folders += indexes.run_names(files) or ()
    return entries + [Entry(join(location, name), "folder", 0, "") for name in folders]


def _tables(location: str) -> list[Entry]:
    try:
        groups = indexes.group_names(join(parent_of(location), "groups_metadata.json"))
    except CompatError:
        # That file gets a report of its own.
        return []
    entries = _files(location, (f"{name}.json" for name in groups))
    folders = ("json", "latex") if entries else ()
    return entries + [Entry(join(location, name), "folder", 0, "") for name in folders]


def _linked_tables(location: str) -> list[Entry]:
    """The files of ``groups/json`` or ``groups/latex``, which the groups' tables link to."""
    names: list[str] = []
    for entry in _tables(parent_of(location)):
        if entry.kind == "file":
            with suppress(CompatError):
                names += indexes.linked_files(entry.location, name_of(location))
    return _files(location, names)


def _files(folder: str, names: Iterable[str]) -> list[Entry]:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        found = pool.map(_file_if_any, [join(folder, name) for name in dict.fromkeys(names)])
        return [entry for entry in found if entry]


def _file_if_any(url: str) -> Entry | None:
    try:
        return _file(url)
    except FileNotFoundError:
        return None
    except RefusedError as error:
        # A bucket that may not be listed answers 403 for a file that it does not have.
        if error.status == 403:
            return None
        raise


def _file(url: str) -> Entry:
    try:
        headers = ask(url, _configured_headers(), "HEAD")
    except RefusedError as error:
        # A signature is valid for one method only.
        if error.status not in (405, 501) and not split_tail(url)[1]:
            raise
        headers = ask(url, _configured_headers(), "GET")
    # Many sites answer with their front page for any address that they do not know.
    if headers.get_content_type() == "text/html":
        raise FileNotFoundError
    length, date, modified = headers.get("Content-Length", ""), headers["Last-Modified"], None
    with suppress(TypeError, ValueError):
        modified = parsedate_to_datetime(date).timestamp()
    return remote_file(
        url, int(length) if length.isdecimal() else 0, headers["ETag"] or date, modified
    )


def _configured_headers() -> Headers:
    """Headers that the user has put in fsspec's configuration, such as a token."""
    settings = fsspec.config.conf.get("http", {}) | fsspec.config.conf.get("https", {})
    return {**settings.get("client_kwargs", {}).get("headers", {}), **settings.get("headers", {})}
