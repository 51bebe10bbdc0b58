"""Paths and URLs of every kind behind one set of functions.

A location is a string that ``as_location`` makes of what a user gives; see ``compat.storage.urls``.
The functions here choose the store for it, and raise ``CompatError``, with the location, if that
store fails. A store raises ``FileNotFoundError`` where nothing is stored.
"""

import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol
from urllib.parse import unquote

from compat.errors import CompatError, in_file
from compat.storage import local
from compat.storage.entries import NO_VERSION, Entry, Listed, Transfer, remote_folder
from compat.storage.urls import (
    ARCHIVE_SUFFIX,
    ARCHIVE_URL,
    is_url,
    is_web,
    join,
    name_of,
    names_below,
    split_tail,
    without_marks,
)

if TYPE_CHECKING:
    from compat.storage.archives import Archive

# A web server cannot say whether a URL is a folder, so one with any other ending counts as one.
_WEB_FILE_ENDINGS = (".json", ".gz", ".tex", ".yaml", ".yml")
# Each use of a member asks whether its archive has changed, which must not be a request each time.
_SECONDS_AN_ARCHIVE_IS_TRUSTED = 30
_remote_archives: dict[str, tuple[Entry | None, float]] = {}

# What opens each file that `compat.storage.fetching` has ready, by location.
prefetched: dict[str, Callable[[], io.BufferedReader]] = {}


class Store(Protocol):
    """What the modules ``local``, ``web``, ``gcs`` and ``filesystems`` provide."""

    def look_up(self, location: str) -> Entry: ...

    def list_folder(self, location: str) -> list[Entry]: ...

    def canonical(self, location: str) -> str: ...


class RemoteStore(Store, Protocol):
    def transfer(self, location: str, listed: Listed | None) -> Transfer: ...


def _store(location: str) -> Store:
    return remote_store(location) if is_url(location) else local


def remote_store(url: str) -> RemoteStore:
    """Stores are imported on first use: fsspec would double the time to read a small file."""
    if is_web(url):
        from compat.storage import web

        return web
    from compat.storage import filesystems, gcs

    return gcs if url.startswith(("gs://", "gcs://")) else filesystems


def look_up(location: str) -> Entry | None:
    """What is stored at ``location``, if anything."""
    # Each command starts by looking up its path, so it never works on an earlier archive.
    for archive, _ in _possible_archives(location) if _remote_archives else ():
        _remote_archives.pop(archive, None)
    if is_web(location) and not _names_a_web_file(location) and not archive_of(location):
        return remote_folder(location)
    return _look_up(location)


def _names_a_web_file(url: str) -> bool:
    path = split_tail(url)[0]
    name = "" if path.endswith("/") else name_of(url)
    return name.endswith(_WEB_FILE_ENDINGS) or ARCHIVE_SUFFIX.search(name) is not None


def _look_up(location: str) -> Entry | None:
    with in_file(location):
        try:
            if found := archive_of(location):
                archive, member = found
                return _opened(archive).entry(location, member)
            return _store(location).look_up(location)
        except (FileNotFoundError, NotADirectoryError):
            return None


def require(location: str) -> Entry:
    entry = look_up(location)
    if entry is None:
        raise CompatError("no such file or folder", file=location)
    return entry


def list_folder(location: str) -> list[Entry]:
    """The files and folders in a folder, by name. See ``has_listings``."""
    with in_file(location):
        # Without the slash, the path of an archive would mean the file.
        if found := archive_of(join(location, "")):
            archive, member = found
            entries = _opened(archive).list_folder(location, member)
        else:
            entries = _store(location).list_folder(location)
    return sorted(entries, key=lambda entry: entry.name)


def has_listings(location: str) -> bool:
    """A web server does not say what a folder holds, so its runs are known only by name."""
    return not is_web(location) or archive_of(join(location, "")) is not None


def open_bytes(location: str) -> io.BufferedReader:
    """Read a file once from its start. A transfer that is not whole is an error, not an end."""
    if find_copy := _find_copy.get():
        location = find_copy(location)
    open_prefetched = prefetched.get(location)
    return open_prefetched() if open_prefetched else _open_stored(location)


def _open_stored(location: str, listed: Listed | None = None) -> io.BufferedReader:
    if found := archive_of(location):
        archive, member = found
        return _opened(archive).open_bytes(member)
    if is_url(location):
        return remote_store(location).transfer(location, listed).as_file()
    return open(location, "rb")


_find_copy: ContextVar[Callable[[str], str] | None] = ContextVar("find_copy", default=None)


@contextmanager
def reading_copies(find_copy: Callable[[str], str] | None) -> Iterator[None]:
    """Inside the block, ``open_bytes(location)`` reads the file at ``find_copy(location)``."""
    token = _find_copy.set(find_copy)
    try:
        yield
    finally:
        _find_copy.reset(token)


def has_changed(entry: Entry) -> bool:
    """Whether the file is no longer the one that was looked up, as far as its store can tell."""
    now = look_up(entry.location)
    if now is None or now.size != entry.size:
        return True
    return now.stamp != entry.stamp and NO_VERSION not in entry.stamp


def canonical(location: str) -> str:
    """One spelling for each place, with links resolved."""
    with in_file(location):
        found = archive_of(location)
        if found is None:
            return _store(location).canonical(location)
        archive, member = found
        path = _opened(archive).resolved(member) or ""
        if location.endswith((f"::{archive}", f"::file://{archive}")):
            kind = location.partition(":")[0]
            return f"{kind}://{path}{without_marks(split_tail(location)[1])}"
        return join(canonical(archive), *path.split("/")).rstrip("/")


def is_within(location: str, root: str) -> bool:
    return names_below(canonical(location), canonical(root)) is not None


def is_on_disk(location: str) -> bool:
    """Whether the operating system's own functions work on it."""
    return not is_url(location) and archive_of(location) is None


def is_remote(location: str) -> bool:
    """Whether reading it takes a request. A remote archive is read from one local copy."""
    return is_url(location) and archive_of(location) is None


def require_writable(location: str) -> None:
    if is_web(location) or archive_of(location):
        kind = "an archive" if archive_of(location) else "a web server"
        reason = f"nothing can be written to {kind}; write to a folder or a bucket instead"
        raise CompatError(reason, file=location)


def make_folder(location: str, like: str | None = None) -> None:
    """A new folder is no more open to others than the local folder ``like``."""
    if not is_url(location):
        mode = os.stat(like).st_mode & 0o777 | 0o700 if like and os.path.isdir(like) else 0o777
        os.makedirs(location, mode, exist_ok=True)
    else:
        from compat.storage import filesystems

        filesystems.make_folder(location)


def remove(location: str) -> None:
    """Delete one file. A link is deleted itself, and not what it points to."""
    require_writable(location)
    with in_file(location):
        if is_url(location):
            from compat.storage import filesystems

            filesystems.remove(location)
        else:
            os.unlink(location)


def archive_of(location: str) -> tuple[str, str] | None:
    """The archive that ``location`` lies in, and the path inside it."""
    for archive, member in _possible_archives(location):
        if ARCHIVE_URL.match(location) or _archive_entry(archive):
            return archive, member
    return None


def _possible_archives(location: str) -> list[tuple[str, str]]:
    """Each start of the location that is named like an archive, the innermost first."""
    path, tail = split_tail(location)
    if tail and ARCHIVE_URL.match(path):
        return [(tail.removeprefix("::").removeprefix("file://"), path.partition("://")[2])]
    # A host may be named like an archive too.
    start = path.find("/", path.find("://") + len("://")) if is_web(location) else 0
    ends = [found.end() for found in ARCHIVE_SUFFIX.finditer(path, start) if path[found.end() :]]
    plain = unquote if is_web(location) else str
    return [(path[:end] + tail, plain(path[end:])) for end in reversed(ends)]


def _archive_entry(archive: str) -> Entry | None:
    """None if no file is there: a folder may be named like an archive."""
    entry, trusted_until = _remote_archives.get(archive, (None, 0.0))
    if time.monotonic() >= trusted_until:
        entry = _look_up(archive)
        if is_url(archive):
            _remote_archives[archive] = entry, time.monotonic() + _SECONDS_AN_ARCHIVE_IS_TRUSTED
    return entry if entry and entry.kind == "file" else None


def _opened(archive: str) -> "Archive":
    from compat.storage.archives import opened

    with in_file(archive):
        entry = _archive_entry(archive)
        if entry is None:
            raise FileNotFoundError
        # Where the store gives no version, only another size shows that the archive is another.
        key = canonical(archive), str(entry.size) if NO_VERSION in entry.stamp else entry.stamp
        return opened(key, entry.stamp, lambda: _open_stored(archive, entry.listed))
