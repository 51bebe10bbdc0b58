"""Fetching ahead: remote work on one pool of threads, with results in their order.

``fetched_ahead`` downloads the files of the next items while the caller works on one, and
``open_bytes`` then finds each file already here. ``in_order`` runs small requests side by side.
"""

import io
import os
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from compat.errors import CompatError, in_file
from compat.storage import locations
from compat.storage.entries import CHUNK, Chunks, Entry, Transfer
from compat.storage.scratch import temporary_folder_error
from compat.storage.threads import CONNECTIONS, is_pool_thread, submit

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
Result = TypeVar("Result")
# Gives the listed files of an item.
FilesOf = Callable[[T], Iterable[Entry]]

# One slow answer must not leave the other connections idle.
ITEMS_AHEAD = 3 * CONNECTIONS
_BYTES_AHEAD = 256 << 20
# A larger file is streamed when it is opened. It keeps its connection busy, so waiting is no cost.
_LARGEST_AHEAD = 64 << 20
# A larger copy moves to the temporary folder.
_LARGEST_IN_MEMORY = 256 << 10
# A worker process downloads a larger file itself.
_LARGEST_FOR_A_WORKER = 1 << 20


def in_order(work: Callable[[T], Result], items: Iterable[T]) -> Iterator[Result]:
    """As ``map``, with several calls under way. For work that mostly waits for a server.

    >>> list(in_order(len, ["a", "bc"]))
    [1, 2]
    """
    calls = ((item, submit(work, item)) for item in items)
    started: deque[tuple[T, Future[Result]]] = deque()
    try:
        started += islice(calls, ITEMS_AHEAD)
        while started:
            item, future = started.popleft()
            # A pool thread makes a queued call itself: if all of them waited, none would be free.
            is_taken_back = is_pool_thread() and future.cancel()
            yield work(item) if is_taken_back else future.result()
            started += islice(calls, 1)
    finally:
        for _, future in started:
            future.cancel()


class RemoteFile:
    """A listed file that is downloaded once, by a pool thread or by whoever reads it first.

    What has arrived is kept, so it can be read again. Without ``is_kept``, each reading is a
    download of its own, unless ``start`` was called.
    """

    def __init__(self, entry: Entry, *, is_kept: bool) -> None:
        self.entry = entry
        self.is_started = False
        self._is_kept = is_kept
        self._is_wanted = True
        self._lock = threading.Lock()
        self._transfer: Transfer | None = None
        self._error: BaseException | None = None
        self._size = 0
        self._spool = tempfile.SpooledTemporaryFile(_LARGEST_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, _discard, self._spool)

    def start(self) -> None:
        """Download it in the background."""
        if not self.is_started:
            self.is_started = self._is_kept = True
            submit(self._fill)

    def stop(self) -> None:
        """End the background download. A reader can still go on with it."""
        self._is_wanted = False

    def open(self) -> io.BufferedReader:
        if not self._is_kept:
            return self._request().as_file()
        # The first answer says whether the bytes are gzipped.
        self._chunk_at(0)
        assert self._transfer
        return Transfer(self._chunks(), self._transfer.is_gzipped).as_file()

    def portable(self) -> "PortableFile":
        """Waits for the end of a download that was started."""
        if not self.is_started:
            return PortableFile(self.entry)
        try:
            with in_file(self.entry.location):
                content = b"".join(self._chunks())
        except CompatError as error:
            return PortableFile(self.entry, error=error)
        assert self._transfer
        return PortableFile(self.entry, content, self._transfer.is_gzipped)

    def _request(self) -> Transfer:
        store = locations.remote_store(self.entry.location)
        return store.transfer(self.entry.location, self.entry.listed)

    def _fill(self) -> None:
        chunks = self._chunks()
        # A server may not have told the size.
        while self._is_wanted and self._size <= _LARGEST_AHEAD and next(chunks, None):
            pass

    def _chunks(self) -> Chunks:
        position = 0
        while chunk := self._chunk_at(position):
            position += len(chunk)
            yield chunk

    def _chunk_at(self, position: int) -> bytes:
        """The next bytes from ``position`` on, or none at the end of the file."""
        with self._lock:
            if self._error:
                # Each reader adds its own JSON path to the error.
                raise copy(self._error)
            if position < self._size:
                self._spool.seek(position)
                return self._spool.read(CHUNK)
            try:
                self._transfer = self._transfer or self._request()
                chunk = next(filter(None, self._transfer.chunks), b"")
                self._append(chunk)
            except BaseException as error:
                self._error = copy(error)
                raise
            return chunk

    def _append(self, chunk: bytes) -> None:
        try:
            self._spool.seek(self._size)
            self._spool.write(chunk)
            self._spool.flush()
        except OSError as error:
            raise temporary_folder_error(error) from None
        self._size += len(chunk)


def _discard(spool: Any) -> None:
    # On a full disk, closing fails again to write what is buffered.
    with suppress(OSError):
        spool.close()


class _Upcoming(NamedTuple):
    """An item with the remote files that will be read for it, and by name those that may be."""

    item: Any
    needed: list[RemoteFile]
    optional: dict[str, RemoteFile]

    @property
    def is_local(self) -> bool:
        return not (self.needed or self.optional)

    def stop(self) -> None:
        for file in (*self.needed, *self.optional.values()):
            file.stop()


def _no_files(item: object) -> list[Entry]:
    return []


def fetched_ahead(
    items: Iterable[T],
    files_of: FilesOf[T],
    *,
    rereads: bool = False,
    may_read: FilesOf[T] | None = None,
) -> Iterator[T]:
    """The items in their order, while the remote files of those to come are being downloaded.

    ``files_of`` gives the listed files that the caller will read for an item. Until it asks for
    the next item, it may open each any number of times at the cost of one download. For a very
    large file that holds only with ``rereads``, and it then takes its size in the temporary folder.
    A failed download raises ``CompatError`` where the file is read.

    ``may_read`` is for a caller that does not know what it will read, such as a user's loop. Those
    of its files are fetched ahead whose names were read for both of the last two items.
    """
    read_before: set[str] = set()
    read_now: set[str] = set()

    def open_optional(file: RemoteFile) -> io.BufferedReader:
        read_now.add(file.entry.name)
        # A loop may rest on this item for long, so a later reader gets the file anew.
        locations.prefetched.pop(file.entry.location, None)
        return file.open()

    upcoming = _with_files(items, files_of, may_read or _no_files, rereads)
    window = _Window(upcoming, _is_worth_fetching)
    for item, needed, optional in window:
        openers = {file.entry.location: partial(open_optional, file) for file in optional.values()}
        with _opened_by({**openers, **{file.entry.location: file.open for file in needed}}):
            yield item
        if optional:
            window.fetch_optional(read_before & read_now)
            read_before, read_now = read_now, set()


def _is_worth_fetching(entry: Entry) -> bool:
    return entry.size <= _LARGEST_AHEAD


def _with_files(
    items: Iterable[T], files_of: FilesOf[T], may_read: FilesOf[T], rereads: bool
) -> Iterator[_Upcoming]:
    # Neighbouring items may read the same file.
    in_use = weakref.WeakValueDictionary[Entry, RemoteFile]()

    def remote_files(entries: Iterable[Entry]) -> list[RemoteFile]:
        return [
            in_use.setdefault(entry, RemoteFile(entry, is_kept=rereads))
            for entry in entries
            if locations.is_remote(entry.location)
        ]

    for item in items:
        optional = {file.entry.name: file for file in remote_files(may_read(item))}
        yield _Upcoming(item, remote_files(files_of(item)), optional)


class _Window:
    """Gives the items in their order, with as many later files on the way as the limits allow.

    ``is_fetched`` says which files are downloaded ahead at all.
    """

    def __init__(self, upcoming: Iterator[_Upcoming], is_fetched: Callable[[Entry], bool]) -> None:
        self._upcoming, self._is_fetched = upcoming, is_fetched
        # Each item whose downloads have started, with their number and size.
        self._started: deque[tuple[_Upcoming, int, int]] = deque()
        self._put_back: deque[_Upcoming] = deque()
        self._count = self._size = 0
        self._optional_names: set[str] = set()

    def __iter__(self) -> Iterator[_Upcoming]:
        try:
            while self._fill():
                current, count, size = self._started.popleft()
                self._count, self._size = self._count - count, self._size - size
                try:
                    yield current
                finally:
                    current.stop()
        finally:
            self._put_all_back()
            for left_over in self._put_back:
                left_over.stop()

    def fetch_optional(self, names: set[str]) -> None:
        """From now on, the optional files with these names are downloaded ahead too."""
        if names != self._optional_names:
            self._optional_names = names
            self._put_all_back()

    def _put_all_back(self) -> None:
        while self._started:
            self._put_back.appendleft(self._started.pop()[0])
        self._count = self._size = 0

    def _fill(self) -> bool:
        """Start downloads until a limit is reached, and say whether any item is left."""
        while self._count < ITEMS_AHEAD and self._size < _BYTES_AHEAD:
            # Local items are not held back.
            if self._started and self._started[0][0].is_local:
                break
            following = self._put_back.popleft() if self._put_back else next(self._upcoming, None)
            if following is None:
                break
            self._start(following)
        return bool(self._started)

    def _start(self, upcoming: _Upcoming) -> None:
        names = upcoming.optional.keys() & self._optional_names
        optional = [upcoming.optional[name] for name in names]
        files = [file for file in upcoming.needed + optional if self._is_fetched(file.entry)]
        for file in files:
            file.start()
        count, size = len(files) or 1, sum(file.entry.size for file in files)
        self._started.append((upcoming, count, size))
        self._count, self._size = self._count + count, self._size + size


@contextmanager
def _opened_by(openers: Mapping[str, Callable[[], io.BufferedReader]]) -> Iterator[None]:
    locations.prefetched.update(openers)
    try:
        yield
    finally:
        for location, opener in openers.items():
            # Another loop may have the same file at hand by now.
            if locations.prefetched.get(location) is opener:
                locations.prefetched.pop(location, None)


class PortableFile(NamedTuple):
    """A remote file for another process, with its bytes or its error if it has been fetched."""

    entry: Entry
    content: bytes | None = None
    is_gzipped: bool = False
    error: CompatError | None = None

    def open(self) -> io.BufferedReader:
        if self.error:
            raise copy(self.error)
        return Transfer((chunk for chunk in [self.content or b""]), self.is_gzipped).as_file()


def fetched_for_workers(
    items: Iterable[T], files_of: FilesOf[T]
) -> Iterator[tuple[T, list[PortableFile]]]:
    """As ``fetched_ahead``, for another process to pass to ``readable``. Small files go along."""

    def is_small(entry: Entry) -> bool:
        is_size_known = entry.listed is not None and entry.listed.size is not None
        return is_size_known and entry.size <= _LARGEST_FOR_A_WORKER

    upcoming = _with_files(items, files_of, _no_files, rereads=False)
    for item, needed, _ in _Window(upcoming, is_small):
        yield item, [file.portable() for file in needed]


def readable(files: Iterable[PortableFile], *, rereads: bool) -> AbstractContextManager[None]:
    """Inside the block, ``open_bytes`` reads these files as it would within ``fetched_ahead``."""
    openers = {}
    for file in files:
        is_fetched = file.content is not None or file.error is not None
        is_kept = rereads or _is_worth_fetching(file.entry)
        source = file if is_fetched else RemoteFile(file.entry, is_kept=is_kept)
        openers[file.entry.location] = source.open
    return _opened_by(openers)


if hasattr(os, "register_at_fork"):
    # A forked child has none of the threads, so no download that is under way would end.
    os.register_at_fork(after_in_child=locations.prefetched.clear)
