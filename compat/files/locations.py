"""Local paths and fsspec URLs behind one set of functions.

fsspec is imported only for a URL, as it would double the time to read a small local file.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Literal, NamedTuple

from compat.model.errors import CompatError, in_file

_URL = re.compile(r"([a-z][\w+-]+::)*[a-z][\w+-]+://", re.IGNORECASE)
_REMOTE_BLOCK = 8 << 20
_NO_VERSION = ":unknown:"


class Entry(NamedTuple):
    location: str
    kind: Literal["file", "folder", "other"]
    size: int
    # Changes whenever the content does.
    stamp: str
    # A symbolic link; the other fields describe what it points to.
    is_link: bool = False

    @property
    def name(self) -> str:
        return name_of(self.location)


def as_location(path: str | os.PathLike[str]) -> str:
    return os.fspath(path).removeprefix("file://").removeprefix("local://")


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_object_store(url: str) -> bool:
    """These have neither folders nor a rename, and an upload appears whole or not at all."""
    return url.partition("://")[0] in {"abfs", "az", "gcs", "gs", "memory", "s3", "s3a"}


def join(location: str, *names: str) -> str:
    if names and is_url(location):
        return "/".join([location.removesuffix("/"), *names])
    return os.path.join(location, *names)


def name_of(location: str) -> str:
    return os.path.basename(location.rstrip("/"))


def parent_of(location: str) -> str:
    return os.path.dirname(location.rstrip("/"))


def absolute(location: str) -> str:
    """The same place for a worker that has another working directory."""
    return location if is_url(location) else os.path.join(os.getcwd(), location)


def canonical(location: str) -> str:
    """One spelling for each place, with links resolved."""
    if not is_url(location):
        return os.path.realpath(location)
    with remote(location) as (filesystem, path):
        return str(filesystem.unstrip_protocol(path)).rstrip("/")


def is_within(location: str, root: str) -> bool:
    inner, outer = (
        canonical(each).replace(os.sep, "/").rstrip("/") + "/" for each in (location, root)
    )
    return inner.startswith(outer)


@contextmanager
def remote(url: str) -> Iterator[tuple[Any, str]]:
    """The file system and path of a URL. Each store has errors of its own; they become ours."""
    import fsspec

    try:
        yield fsspec.url_to_fs(url, use_listings_cache=False)
    except (CompatError, OSError):
        raise
    except Exception as error:
        raise CompatError(str(error) or type(error).__name__, file=url) from error


@contextmanager
def open_bytes(location: str) -> Iterator[BinaryIO]:
    if is_url(location):
        with (
            remote(location) as (filesystem, path),
            filesystem.open(path, "rb", block_size=_REMOTE_BLOCK) as stream,
        ):
            yield stream
    else:
        with open(location, "rb") as stream:
            yield stream


def look_up(location: str) -> Entry | None:
    """What is stored at ``location``, if anything."""
    with in_file(location):
        try:
            if is_url(location):
                with remote(location) as (filesystem, path):
                    return _remote_entry(location, filesystem.info(path))
            return _local_entry(location)
        except (FileNotFoundError, NotADirectoryError):
            return None


def require(location: str) -> Entry:
    entry = look_up(location)
    if entry is None:
        raise CompatError("no such file or folder", file=location)
    return entry


def has_changed(entry: Entry) -> bool:
    """Whether the file is no longer the one that was looked up, as far as its store can tell."""
    now = look_up(entry.location)
    if now is None or now.size != entry.size:
        return True
    return now.stamp != entry.stamp and _NO_VERSION not in entry.stamp


def list_folder(location: str) -> list[Entry]:
    with in_file(location):
        if not is_url(location):
            found = (look_up(join(location, name)) for name in os.listdir(location))
            return sorted(filter(None, found))
        with remote(location) as (filesystem, path):
            return sorted(
                _remote_entry(join(location, name_of(info["name"])), info)
                for info in filesystem.ls(path, detail=True)
                # Object stores list a folder's marker among its content.
                if info["name"].rstrip("/") != path.rstrip("/")
            )


def make_folder(location: str, like: str | None = None) -> None:
    """A new folder is no more open to others than the local folder ``like``."""
    if not is_url(location):
        mode = os.stat(like).st_mode & 0o777 | 0o700 if like and not is_url(like) else 0o777
        os.makedirs(location, mode, exist_ok=True)
    elif not is_object_store(location):
        with remote(location) as (filesystem, path):
            filesystem.makedirs(path, exist_ok=True)


def _local_entry(path: str) -> Entry:
    is_link = os.path.islink(path)
    if is_link and not os.path.exists(path):
        return Entry(path, "other", 0, "", is_link)
    status = os.stat(path)
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"
    if os.path.isfile(path):
        return Entry(path, "file", status.st_size, stamp, is_link)
    return Entry(path, "folder" if os.path.isdir(path) else "other", 0, stamp, is_link)


def _remote_entry(url: str, info: dict[str, Any]) -> Entry:
    if info["type"] == "directory":
        return Entry(url, "folder", 0, "")
    version = next(filter(None, map(info.get, ("ETag", "etag", "mtime", "created"))), None)
    # Without a version nothing shows that a file is unchanged, so its stamp never matches.
    stamp = f"{info['size']}:{version}" if version else _NO_VERSION + os.urandom(8).hex()
    return Entry(url, "file", info["size"] or 0, stamp)
