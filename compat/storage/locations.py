"""Paths and URLs of every kind behind one set of functions.

A location is a string that ``as_location`` makes of what a user gives; see ``compat.storage.urls``.
Each function here raises ``CompatError``, with the location, if its store fails.
"""

import os

from compat.errors import CompatError, in_file
from compat.storage import stores
from compat.storage.fetching import is_remote, open_bytes, reading_copies
from compat.storage.stores import archive_of
from compat.storage.stores.entries import NO_VERSION, Entry, Listing, NotStoredError
from compat.storage.urls import (
    absolute,
    as_location,
    is_object_store,
    is_url,
    is_web,
    join,
    name_of,
    names_below,
    parent_of,
)

__all__ = [
    "Entry",
    "NotStoredError",
    "absolute",
    "archive_of",
    "as_location",
    "canonical",
    "files_of_subfolders",
    "has_changed",
    "has_listings",
    "is_object_store",
    "is_on_disk",
    "is_url",
    "is_web",
    "is_within",
    "join",
    "list_folder",
    "listing_of",
    "look_up",
    "make_folder",
    "name_of",
    "names_below",
    "open_bytes",
    "parent_of",
    "reading_copies",
    "require",
    "require_writable",
]


def look_up(location: str) -> Entry | None:
    """What is stored at ``location``, if anything."""
    with in_file(location):
        try:
            stores.forget_archives(location)
            if is_web(location) and not archive_of(location):
                from compat.storage import web_folders

                return web_folders.look_up(location)
            return stores.look_up(location)
        except (FileNotFoundError, NotADirectoryError):
            return None


def require(location: str) -> Entry:
    entry = look_up(location)
    if entry is None:
        raise CompatError("no such file or folder", file=location)
    return entry


def list_folder(location: str) -> list[Entry]:
    """The files and folders in a folder, by name."""
    return listing_of(location).entries


def listing_of(location: str, is_named: bool = False) -> Listing:
    """As ``list_folder``, with what a web server left open. ``is_named``: an index names it."""
    with in_file(location):
        if has_listings(location):
            listing = Listing(stores.list_folder(location))
        else:
            from compat.storage import web_folders

            listing = web_folders.list_folder(location, is_named)
    listing.entries.sort(key=lambda entry: entry.name)
    return listing


def files_of_subfolders(location: str, name: str) -> dict[str, Entry]:
    """The file ``name`` of each subfolder that has one. A bucket tells that in one listing."""
    if is_remote(join(location, "")):
        with in_file(location):
            files = stores.remote_store(location).files_below(location, name)
        above = parent_of(join(location, name))
        files = [each for each in files if parent_of(parent_of(each.location)) == above]
    else:
        folders = list_folder(location) if look_up(join(location, "")) else []
        found = (look_up(join(each.location, name)) for each in folders if each.kind == "folder")
        files = [each for each in found if each]
    return {name_of(parent_of(each.location)): each for each in files}


def has_listings(location: str) -> bool:
    """A web server does not say what a folder holds, so its runs are known only by name."""
    return not is_web(location) or archive_of(join(location, "")) is not None


def has_changed(entry: Entry) -> bool:
    """Whether the file is no longer the one that was looked up, as far as its store can tell."""
    now = look_up(entry.location)
    if now is None or now.size != entry.size:
        return True
    return now.stamp != entry.stamp and NO_VERSION not in entry.stamp


def canonical(location: str) -> str:
    """One spelling for each place, with links resolved."""
    with in_file(location):
        return stores.canonical(location)


def is_within(location: str, root: str) -> bool:
    return names_below(canonical(location), canonical(root)) is not None


def is_on_disk(location: str) -> bool:
    """Whether the operating system's own functions work on it."""
    return not is_url(location) and archive_of(location) is None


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
    elif not is_object_store(location):
        from compat.storage.stores.filesystems import remote

        with remote(location) as (filesystem, path):
            filesystem.makedirs(path, exist_ok=True)
