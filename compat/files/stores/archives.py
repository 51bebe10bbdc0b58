"""Zip and tar archives as folders."""

import io
import posixpath
from typing import Literal

from compat.files import locations
from compat.files.locations import Entry, archive_of, join, split_tail
from compat.files.stores.members import Contents, contents_of
from compat.files.stores.streams import as_file

_MOST_LINKS_IN_A_ROW = 40


def _inside(location: str) -> tuple[str, Contents, str]:
    found = archive_of(location) or archive_of(join(location, ""))
    assert found
    archive, path = found
    return archive, contents_of(archive), path


def _resolved(contents: Contents, path: str) -> str | None:
    """The member that a path leads to; None if a link leads out of the archive or in a circle."""
    pending, done, links = path.split("/")[::-1], "", 0
    while pending:
        name = pending.pop()
        if name == "..":
            if not done:
                return None
            done = posixpath.dirname(done)
        elif name not in ("", "."):
            member = contents.members.get(posixpath.join(done, name))
            if member is None or member.link is None:
                done = posixpath.join(done, name)
                continue
            links += 1
            if member.link.startswith("/") or links > _MOST_LINKS_IN_A_ROW:
                return None
            pending += member.link.split("/")[::-1]
    return done


def _entry(location: str, contents: Contents, path: str) -> Entry:
    folder, name = posixpath.split(path.rstrip("/"))
    own = contents.members.get(posixpath.join(_resolved(contents, folder) or "", name))
    is_link = own is not None and own.link is not None
    target = _resolved(contents, path)
    if target in contents.folders:
        return Entry(location, "folder", 0, contents.stamp, is_link)
    if target is not None and (member := contents.members.get(target)):
        kind: Literal["file", "other"] = "file" if member.read else "other"
        return Entry(location, kind, member.size, contents.stamp, is_link, member.modified)
    if is_link:
        return Entry(location, "other", 0, "", is_link)
    raise FileNotFoundError


def look_up(location: str) -> Entry:
    _, contents, path = _inside(location)
    return _entry(location, contents, path)


def list_folder(location: str) -> list[Entry]:
    _, contents, path = _inside(location)
    folder = _resolved(contents, path)
    if folder is None or folder not in contents.folders:
        raise FileNotFoundError
    return [
        _entry(join(location, name), contents, posixpath.join(folder, name))
        for name in contents.folders[folder]
    ]


def open_bytes(location: str) -> io.BufferedReader:
    _, contents, path = _inside(location)
    member = contents.members.get(_resolved(contents, path) or "")
    if member is None or member.read is None:
        raise FileNotFoundError
    return as_file(member.read())


def canonical(location: str) -> str:
    archive, contents, path = _inside(location)
    names = (_resolved(contents, path) or "").split("/")
    if location.endswith((f"::{archive}", f"::file://{archive}")):
        return f"{location[:3]}://{'/'.join(names)}{split_tail(location)[1]}"
    return join(locations.canonical(archive), *names).rstrip("/")
