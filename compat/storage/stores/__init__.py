"""One module for each kind of storage, and the choice among them for a location.

These functions know nothing of HELM, and raise ``FileNotFoundError`` where nothing is stored.
Other packages use ``compat.storage.locations``.
"""

import io
import time
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast
from urllib.parse import unquote

from compat.errors import in_file
from compat.storage.secrets import without_marks
from compat.storage.stores import disk
from compat.storage.stores.entries import NO_VERSION, Entry, Listed, Transfer
from compat.storage.urls import ARCHIVE_SUFFIX, ARCHIVE_URL, is_url, is_web, join, split_tail

if TYPE_CHECKING:
    from compat.storage.stores.archives import Archive

# Each use of a member asks whether its archive has changed, which must not be a request each time.
_SECONDS_TRUSTED = 30
_remote_archives: dict[str, tuple[Entry | None, float]] = {}


class RemoteStore(Protocol):
    """What ``buckets`` and ``filesystems`` provide. ``web`` has no listings."""

    def look_up(self, location: str) -> Entry: ...

    def list_folder(self, location: str) -> list[Entry]: ...

    def files_below(self, location: str, name: str) -> list[Entry]:
        """Every file of that name at any depth, in as few requests as the store allows."""

    def transfer(self, location: str, listed: Listed | None) -> Transfer: ...

    def canonical(self, location: str) -> str: ...


def remote_store(url: str) -> RemoteStore:
    """Stores are imported on first use: fsspec would double the time to read a small file."""
    is_bucket = url.startswith(("gs://", "gcs://"))
    name = "web" if is_web(url) else "buckets" if is_bucket else "filesystems"
    return cast(RemoteStore, import_module(f"compat.storage.stores.{name}"))


def forget_archives(location: str) -> None:
    """Each command starts by looking up its path, so it never works on an earlier archive."""
    for archive, _ in _possible_archives(location) if _remote_archives else ():
        _remote_archives.pop(archive, None)


def look_up(location: str) -> Entry:
    if found := archive_of(location):
        return _opened(found[0]).entry(location, found[1])
    return (remote_store(location) if is_url(location) else disk).look_up(location)


def list_folder(location: str) -> list[Entry]:
    # Without the slash, the path of an archive would mean the file.
    if found := archive_of(join(location, "")):
        return _opened(found[0]).list_folder(location, found[1])
    return (remote_store(location) if is_url(location) else disk).list_folder(location)


def open_bytes(location: str, listed: Listed | None = None) -> io.BufferedReader:
    if found := archive_of(location):
        return _opened(found[0]).open_bytes(found[1])
    if is_url(location):
        return remote_store(location).transfer(location, listed).as_file()
    return open(location, "rb")


def canonical(location: str) -> str:
    found = archive_of(location)
    if found is None:
        return (remote_store(location) if is_url(location) else disk).canonical(location)
    archive, path = found
    names = (_opened(archive).resolved(path) or "").split("/")
    if location.endswith((f"::{archive}", f"::file://{archive}")):
        return f"{location[:3]}://{'/'.join(names)}{without_marks(split_tail(location)[1])}"
    return join(canonical(archive), *names).rstrip("/")


def archive_of(location: str) -> tuple[str, str] | None:
    """The archive that ``location`` lies in, and the path inside it."""
    for archive, member in _possible_archives(location):
        if ARCHIVE_URL.match(location) or _archive_entry(archive):
            return archive, member
    return None


def _possible_archives(location: str) -> list[tuple[str, str]]:
    """A folder may be named like an archive, so each is only a guess. The innermost is first."""
    path, tail = split_tail(location)
    if tail and ARCHIVE_URL.match(path):
        return [(tail[2:].removeprefix("file://"), path[len("zip://") :])]
    # A host may be named like an archive too.
    start = path.find("/", path.find("://") + 3) if is_web(location) else 0
    ends = [found.end() for found in ARCHIVE_SUFFIX.finditer(path, start) if path[found.end() :]]
    plain = unquote if is_web(location) else str
    return [(path[:end] + tail, plain(path[end:])) for end in reversed(ends)]


def _archive_entry(archive: str) -> Entry | None:
    entry, until = _remote_archives.get(archive, (None, 0.0))
    if time.monotonic() >= until:
        with in_file(archive):
            try:
                entry = look_up(archive)
            except (FileNotFoundError, NotADirectoryError):
                entry = None
        if is_url(archive):
            _remote_archives[archive] = entry, time.monotonic() + _SECONDS_TRUSTED
    return entry if entry and entry.kind == "file" else None


def _opened(archive: str) -> "Archive":
    from compat.storage.stores.archives import opened

    with in_file(archive):
        entry = _archive_entry(archive)
        if entry is None:
            raise FileNotFoundError
        # Where the store gives no version, only another size shows that the archive is another.
        key = canonical(archive), str(entry.size) if NO_VERSION in entry.stamp else entry.stamp
        return opened(key, entry.stamp, lambda: open_bytes(archive, entry.listed))
