"""The table of an archive's members, read once and kept for the files that follow."""

import gzip
import lzma
import os
import posixpath
import stat
import tarfile
import threading
import time
import weakref
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

from compat.files.locations import NO_VERSION, canonical, require
from compat.files.stores.streams import CHUNK, Chunks
from compat.files.stores.unpacking import seekable_copy
from compat.model.errors import CompatError, in_file

_ARCHIVES_KEPT_OPEN = 8
_LONGEST_LINK = 4096


class Member(NamedTuple):
    size: int
    modified: float | None = None
    # None for anything but a regular file with a safe name.
    read: Callable[[], Chunks] | None = None
    # Where a symbolic link points.
    link: str | None = None


class Contents:
    """``members`` has all but folders by their paths; ``folders`` has the names in each folder."""

    def __init__(self, stream: BinaryIO, stamp: str) -> None:
        self.stamp = stamp
        self.members: dict[str, Member] = {}
        self.folders: dict[str, set[str]] = {"": set()}
        self._stream = stream
        self._lock = threading.Lock()

    def read_table(self) -> None:
        is_zip = self._stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        self._stream.seek(0)
        for name, member in self._zip_members() if is_zip else self._tar_members():
            self._add(name, member)
        # A link that other members pass through is how an archive would write elsewhere.
        for path in self.folders.keys() & self.members.keys():
            self._set_aside(path, self.members.pop(path))

    def _add(self, name: str, member: Member | None) -> None:
        path = _path_of(name)
        if ".." in path.split("/") or "\0" in path:
            self._set_aside(name, member)
            return
        if member is None:
            self.folders.setdefault(path, set())
        elif path:
            self.members[path] = member
        while path:
            path, child = posixpath.split(path)
            self.folders.setdefault(path, set()).add(child)

    def _set_aside(self, name: str, member: Member | None) -> None:
        """List a member that cannot be read at the top, so that a migration reports it."""
        if member is not None:
            self._add(f"unsafe member {quote(name, safe='', errors='replace')}", Member(0))

    def _zip_members(self) -> Iterator[tuple[str, Member | None]]:
        archive = zipfile.ZipFile(self._stream)
        # A member that is being read keeps the file open, even after this table is dropped.
        weakref.finalize(archive, self._stream.close)
        for info in archive.infolist():
            name, member = info.filename, None
            if stat.S_ISLNK(info.external_attr >> 16) and info.file_size <= _LONGEST_LINK:
                member = Member(0, link=os.fsdecode(archive.read(info)))
            elif not name.endswith(("/", "\\")):
                modified = time.mktime((*info.date_time, 0, 0, -1))
                member = Member(info.file_size, modified, partial(_zip_chunks, archive, info))
            yield name, member

    def _tar_members(self) -> Iterator[tuple[str, Member | None]]:
        archive = tarfile.TarFile(fileobj=self._stream)
        weakref.finalize(archive, self._stream.close)
        for info in archive:
            member: Member | None = Member(0)
            if info.isdir():
                member = None
            elif info.issym():
                member = Member(0, link=info.linkname)
            elif info.islnk():
                member = self.members.get(_path_of(info.linkname), member)
            elif info.isfile():
                read = partial(_tar_chunks, archive, info, self._lock)
                member = Member(info.size, info.mtime, read)
            yield info.name, member
        # tarfile takes a cut-off or damaged header for the end of the archive.
        self._stream.seek(archive.offset)
        if self._stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it ends before its last member")


def _path_of(name: str) -> str:
    """As tar does, drop a leading slash. Some Windows programs separate with backslashes."""
    return "/".join(each for each in name.replace("\\", "/").split("/") if each not in ("", "."))


def _zip_chunks(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Chunks:
    if info.flag_bits & 1:
        raise CompatError("it is protected by a password; unpack the archive first")
    with _damage_explained(), archive.open(info) as stream:
        yield from iter(lambda: stream.read(CHUNK), b"")


def _tar_chunks(archive: tarfile.TarFile, info: tarfile.TarInfo, lock: threading.Lock) -> Chunks:
    stream = archive.extractfile(info)
    assert stream
    while True:
        # All members move the position of one file.
        with lock, _damage_explained():
            chunk = stream.read(CHUNK)
        if not chunk:
            return
        yield chunk


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise CompatError(f"Python cannot unpack it ({error}); unpack it by hand") from None
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        gzip.BadGzipFile,
        UnicodeError,
    ) as error:
        raise CompatError(f"the archive is damaged, cut off, or no zip or tar: {error}") from None


_open: OrderedDict[tuple[str, str], Contents] = OrderedDict()
_opening = threading.RLock()


def contents_of(archive: str) -> Contents:
    entry = require(archive)
    # Where the store gives no version, only another size shows that the archive is another.
    key = canonical(archive), str(entry.size) if NO_VERSION in entry.stamp else entry.stamp
    with _opening, in_file(archive):
        if key not in _open:
            with _damage_explained(), ExitStack() as on_failure:
                contents = Contents(
                    on_failure.enter_context(seekable_copy(archive, key)), entry.stamp
                )
                contents.read_table()
                on_failure.pop_all()
            _open[key] = contents
        _open.move_to_end(key)
        if len(_open) > _ARCHIVES_KEPT_OPEN:
            _open.popitem(last=False)
        return _open[key]


if hasattr(os, "register_at_fork"):
    # A forked child would share each file's position with its parent.
    os.register_at_fork(after_in_child=_open.clear)
