"""Zip and tar archives as folders. An archive's table is read once and kept for its files."""

import bz2
import gzip
import io
import lzma
import math
import os
import posixpath
import re
import shutil
import stat
import tarfile
import tempfile
import threading
import time
import weakref
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import Any, BinaryIO, Literal, NamedTuple
from urllib.parse import quote

from compat.errors import CompatError
from compat.model.file_types import FILE_TYPES, FORMER_NAMES
from compat.storage.entries import CHUNK, Chunks, Entry, Transfer
from compat.storage.local import remove_abandoned_drafts, temporary_file
from compat.storage.scratch import is_disk_full, temporary_folder_error
from compat.storage.urls import join

_ARCHIVES_KEPT_OPEN = 8
_LARGEST_TAR_RECORD = 1 << 20
_LONGEST_LINK = 4096
_MOST_LINKS_IN_A_ROW = 40
_ZIP_ENCRYPTED, _ZIP_NAME_IS_UTF8 = 0x1, 0x800
_ZIP_MADE_ON_UNIX = 3
_ZIP_MEMBER, _ZIP_TABLE_ENTRY, _ZIP_END = b"PK\x03\x04", b"PK\x01\x02", b"PK\x05\x06"
_ZIP_HEADER_SIZE = 30
_PAX_RECORD = re.compile(rb"([1-9]\d{0,18}) [^=\0]+=")
_JOINED = (
    "the archive has data that its table leaves out: a header is damaged, or two {} files were "
    "joined. Get the archive again, or {}"
)
_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}

# The path of each copy, by the archive's place and version. Worker processes are given this.
unpacked_copies: dict[tuple[str, str], str] = {}


class Member(NamedTuple):
    size: int
    modified: float | None = None
    # None for anything but a regular file with a safe name.
    read: Callable[[], Chunks] | None = None
    # Where a symbolic link points.
    link: str | None = None


class Archive:
    """``members`` has all but folders by their paths; ``folders`` has the names in each folder."""

    def __init__(self, stream: BinaryIO, stamp: str) -> None:
        self.stamp = stamp
        self.members: dict[str, Member] = {}
        self.folders: dict[str, set[str]] = {"": set()}
        self._stream = stream
        self._lock = threading.Lock()

    def entry(self, location: str, path: str) -> Entry:
        """Describe the member at ``path`` under the name ``location``."""
        folder, name = posixpath.split(path.rstrip("/"))
        own = self.members.get(posixpath.join(self.resolved(folder) or "", name))
        is_link = own is not None and own.link is not None
        target = self.resolved(path)
        if target in self.folders:
            return Entry(location, "folder", 0, self.stamp, is_link)
        if target is not None and (member := self.members.get(target)):
            kind: Literal["file", "other"] = "file" if member.read else "other"
            return Entry(location, kind, member.size, self.stamp, is_link, member.modified)
        if is_link:
            return Entry(location, "other", 0, "", is_link)
        raise FileNotFoundError

    def list_folder(self, location: str, path: str) -> list[Entry]:
        folder = self.resolved(path)
        if folder is None or folder not in self.folders:
            raise FileNotFoundError
        return [
            self.entry(join(location, name), posixpath.join(folder, name))
            for name in self.folders[folder]
        ]

    def open_bytes(self, path: str) -> io.BufferedReader:
        member = self.members.get(self.resolved(path) or "")
        if member is None or member.read is None:
            raise FileNotFoundError
        return Transfer(member.read()).as_file()

    def resolved(self, path: str) -> str | None:
        """Where a path leads; None if a link leads out of the archive or in a circle."""
        pending, done, links = path.split("/")[::-1], "", 0
        while pending:
            name = pending.pop()
            if name == "..":
                if not done:
                    return None
                done = posixpath.dirname(done)
            elif name not in ("", "."):
                member = self.members.get(posixpath.join(done, name))
                if member is None or member.link is None:
                    done = posixpath.join(done, name)
                    continue
                links += 1
                if member.link.startswith("/") or links > _MOST_LINKS_IN_A_ROW:
                    return None
                pending += member.link.split("/")[::-1]
        return done

    def read_table(self) -> None:
        is_zip = self._stream.read(4) in (_ZIP_MEMBER, _ZIP_END)
        self._stream.seek(0)
        for name, member in self._zip_members() if is_zip else self._tar_members():
            self._add(name, member)
        # A link that other members pass through is how an archive would write elsewhere.
        for path in self.folders.keys() & self.members.keys():
            self._set_aside(path, self.members.pop(path))

    def _add(self, name: str, member: Member | None) -> None:
        path = _path_of(name)
        if ".." in re.split(r"[/\\]", path) or "\0" in path:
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
        infos = archive.infolist()
        # zipfile reads the last table in the file, and takes all that precedes it for a program.
        if min((info.header_offset for info in infos), default=archive.start_dir):
            raise CompatError(_JOINED.format("zip", "unpack each by itself"))
        if _overlap(infos, archive.start_dir) or not all(map(self._agrees_with_header, infos)):
            raise zipfile.BadZipFile("its table does not match its members")
        names = [_zip_name(info) for info in infos]
        has_windows_paths = any(map(_is_windows_path, names))
        for info, name in zip(infos, names, strict=True):
            is_from_windows = has_windows_paths or info.create_system != _ZIP_MADE_ON_UNIX
            # Some Windows programs separate with backslashes. A run's name may hold one too.
            if _is_windows_path(name) or (is_from_windows and "/" not in name):
                name = name.replace("\\", "/")
            member = None
            if stat.S_ISLNK(info.external_attr >> 16) and info.file_size <= _LONGEST_LINK:
                member = Member(0, link=os.fsdecode(archive.read(info)))
            elif not name.endswith("/"):
                modified = time.mktime((*info.date_time, 0, 0, -1))
                member = Member(info.file_size, modified, partial(_zip_chunks, archive, info))
            yield name, member

    def _agrees_with_header(self, info: zipfile.ZipInfo) -> bool:
        """The table has no checksum, so damage to it would rename or hide members in silence."""
        if _ZIP_TABLE_ENTRY in info.comment:
            return False
        self._stream.seek(info.header_offset)
        header = self._stream.read(_ZIP_HEADER_SIZE)
        name = self._stream.read(int.from_bytes(header[26:28], "little"))
        encoding = "utf-8" if info.flag_bits & _ZIP_NAME_IS_UTF8 else "cp437"
        # A member whose header is lost fails by itself.
        return not header.startswith(_ZIP_MEMBER) or name == info.orig_filename.encode(encoding)

    def _tar_members(self) -> Iterator[tuple[str, Member | None]]:
        archive = tarfile.TarFile(fileobj=self._stream)
        weakref.finalize(archive, self._stream.close)
        for info in archive:
            if "\0" in info.name or not self._has_whole_extensions(info):
                raise tarfile.ReadError("a member's name cannot be read")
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
            yield info.name.replace("\\", "/") if _is_windows_path(info.name) else info.name, member
        # tarfile takes a cut-off, damaged or zeroed header for the end of the archive.
        self._stream.seek(archive.offset)
        if self._stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it ends before its last member")
        if any(chunk.strip(b"\0") for chunk in iter(lambda: self._stream.read(CHUNK), b"")):
            raise CompatError(_JOINED.format("tar", "unpack it with `tar --ignore-zeros -xf`"))
        size = self._stream.tell()
        if not _is_tar_padding(archive.offset, size):
            raise CompatError(
                f"the archive is damaged: its last {size - archive.offset:,} bytes are zeros, as "
                "after a download that stopped. Get it again or, if it is whole, unpack it first"
            )

    def _has_whole_extensions(self, info: tarfile.TarInfo) -> bool:
        """A long or non-ASCII name precedes its header, with no checksum.

        Where it is damaged, tarfile goes on with a shortened name, or with none.
        """
        at = info.offset
        while at + tarfile.BLOCKSIZE < info.offset_data:
            self._stream.seek(at)
            block = self._stream.read(tarfile.BLOCKSIZE)
            header = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
            if header.type == tarfile.XHDTYPE:
                is_whole = _are_pax_records(self._stream.read(header.size))
            elif header.type in (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK):
                is_whole = b"\0" not in self._stream.read(header.size)[:-1]
            else:
                break
            if not is_whole:
                return False
            at += tarfile.BLOCKSIZE + header.size + -header.size % tarfile.BLOCKSIZE
        return True


def _is_tar_padding(start: int, size: int) -> bool:
    """Whether the zeros from ``start`` on are no more than tar writes after the last member.

    That is two blocks, and then up to the end of a record. A record has 10 kB unless ``-b`` chose
    another size, which is a power of two.
    """
    record = tarfile.RECORDSIZE
    if size % record:
        record = max(record, math.gcd(size, _LARGEST_TAR_RECORD))
    return size - start < 2 * tarfile.BLOCKSIZE + record


def _are_pax_records(content: bytes) -> bool:
    at = 0
    while record := _PAX_RECORD.match(content, at):
        at += int(record[1])
        if content[at - 1 : at] != b"\n":
            return False
    return at == len(content)


def _overlap(infos: list[zipfile.ZipInfo], table_start: int) -> bool:
    """Whether the table puts a member where it cannot be, so that no header confirms its name."""
    spans = sorted((info.header_offset, _ZIP_HEADER_SIZE + info.compress_size) for info in infos)
    pairs = pairwise([*spans, (table_start, 0)])
    return any(start + size > next_start for (start, size), (next_start, _) in pairs)


def _path_of(name: str) -> str:
    """As tar does, drop a leading slash."""
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def _is_windows_path(name: str) -> bool:
    _, backslash, file = name.removesuffix(".gz").rpartition("\\")
    return bool(backslash) and (file in FILE_TYPES or file in FORMER_NAMES)


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so, and zipfile then reads code page 437."""
    if not info.flag_bits & _ZIP_NAME_IS_UTF8:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


def _zip_chunks(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Chunks:
    if info.flag_bits & _ZIP_ENCRYPTED:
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


_open: OrderedDict[tuple[str, str], Archive] = OrderedDict()
_opening = threading.RLock()


def opened(
    key: tuple[str, str], stamp: str, open_stored: Callable[[], io.BufferedReader]
) -> Archive:
    """The archive whose place and version are ``key``. Raises ``CompatError`` if it is damaged."""
    with _opening:
        if key not in _open:
            with _damage_explained(), ExitStack() as on_failure:
                archive = Archive(on_failure.enter_context(_seekable_copy(key, open_stored)), stamp)
                archive.read_table()
                on_failure.pop_all()
            _open[key] = archive
        _open.move_to_end(key)
        if len(_open) > _ARCHIVES_KEPT_OPEN:
            _open.popitem(last=False)
        return _open[key]


def _seekable_copy(key: tuple[str, str], open_stored: Callable[[], io.BufferedReader]) -> BinaryIO:
    """The archive as a plain zip or tar file on disk, which may be the archive itself.

    Reaching a member of a compressed tar takes unpacking all that precedes it. So such an archive,
    and a remote one, is copied once to the temporary folder, for all processes of one command.
    """
    with suppress(KeyError, OSError):
        return open(unpacked_copies[key], "rb")
    with ExitStack() as closing, ExitStack() as deleting:
        stored = closing.enter_context(open_stored())
        head = stored.peek(8)
        unpack = next((_UNPACKERS[magic] for magic in _UNPACKERS if head.startswith(magic)), None)
        if unpack is None and stored.seekable():
            closing.pop_all()
            return stored
        remove_abandoned_drafts(tempfile.gettempdir())
        try:
            # Only its owner may read it.
            content = deleting.enter_context(temporary_file(tempfile.gettempdir(), 0o600))
            shutil.copyfileobj(unpack(stored) if unpack else stored, content, CHUNK)
            content.flush()
        except OSError as error:
            raise temporary_folder_error(error) if is_disk_full(error) else error from None
        copy = open(content.name, "rb")  # noqa: SIM115
        unpacked_copies[key] = content.name
        # It is deleted when it is no longer used, or when this process ends.
        weakref.finalize(copy, deleting.pop_all().close)
        return copy


if hasattr(os, "register_at_fork"):
    # A forked child would share each file's position with its parent.
    os.register_at_fork(after_in_child=_open.clear)
