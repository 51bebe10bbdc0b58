"""Local files."""

import io
import os
import stat
from contextlib import suppress

from compat.files.locations import Entry


def look_up(location: str) -> Entry:
    is_link = os.path.islink(location)
    if is_link and not os.path.exists(location):
        return Entry(location, "other", 0, "", is_link)
    status = os.stat(location)
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"
    if stat.S_ISREG(status.st_mode):
        return Entry(location, "file", status.st_size, stamp, is_link, status.st_mtime)
    return Entry(location, "folder" if stat.S_ISDIR(status.st_mode) else "other", 0, stamp, is_link)


def list_folder(location: str) -> list[Entry]:
    entries = []
    for name in os.listdir(location or "."):
        # Another program may have deleted it since the listing.
        with suppress(FileNotFoundError):
            entries.append(look_up(os.path.join(location, name)))
    return entries


def open_bytes(location: str) -> io.BufferedReader:
    return open(location, "rb")


def canonical(location: str) -> str:
    return os.path.realpath(location)
