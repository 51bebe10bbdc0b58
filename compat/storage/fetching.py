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
from contextvars import copy_context
from copy import copy
from functools import cache, partial
from itertools import count, islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from compat.errors import CompatError, in_file
from compat.storage import locations
from compat.storage.entries import CHUNK, CONNECTIONS, Chunks, Entry, Transfer
from compat.storage.scratch import temporary_folder_error

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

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


@cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    from compat.storage.retries import background_threads, stop_background_waits

    # `atexit` comes after the wait for threads. This is the hook that the pool itself uses.
    threading._register_atexit(stop_background_waits)  # type: ignore[attr-defined]
    return ThreadPoolExecutor(
        CONNECTIONS, "helm-compat", lambda: background_threads.add(threading.get_ident())
    )


def _submit(work: Callable[..., Result], *arguments: Any) -> "Future[Result]":
    return _pool().submit(copy_context().run, work, *arguments)


def in_order(work: Callable[[T], Result], items: Iterable[T]) -> Iterator[Result]:
    """As ``map``, with several calls under way. For work that mostly waits for a server.

    >>> list(in_order(len, ["a", "bc"]))
    [1, 2]
    """
    calls = ((item, _submit(work, item)) for item in items)
    started: deque[tuple[T, Future[Result]]] = deque()
    try:
        started += islice(calls, ITEMS_AHEAD)
        while started:
            item, future = started.popleft()
            # Run a call that is still queued here, so that nested use cannot deadlock the pool.
            yield work(item) if future.cancel() else future.result()
            started += islice(calls, 1)
    finally:
        for _, future in started:
            future.cancel()


class RemoteFile:
    """A listed file that is downloaded once, by a pool thread or by whoever reads it first.

    What has arrived is kept, so it can be read again. Without ``is_kept``, each reading is a
    download of its own, unless ``start`` was called. Without ``is_needed``, it may never be read.
    """

    def __init__(self, entry: Entry, *, is_kept: bool, is_needed: bool = True) -> None:
        self.entry, self.name, self.is_needed = entry, entry.name, is_needed
        self.is_started = False
        self._is_kept = is_kept
        self._is_running = True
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
            _submit(self._fill)

    def stop(self) -> None:
        """End the background download. A reader can still go on with it."""
        self._is_running = False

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
        while self._is_running and self._size <= _LARGEST_AHEAD and next(chunks, None):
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
    # The names of the optional files that were read for the last item, for this one, and for both.
    read_before: set[str] = set()
    read_now: set[str] = set()
    expected: set[str] = set()

    def is_fetched(file: RemoteFile) -> bool:
        return file.entry.size <= _LARGEST_AHEAD and (file.is_needed or file.name in expected)

    def open_optional(file: RemoteFile) -> io.BufferedReader:
        read_now.add(file.name)
        # A loop may rest on this item for long, so a later reader gets the file anew.
        locations.prefetched.pop(file.entry.location, None)
        return file.open()

    for item, files in _ahead(_with_files(items, files_of, may_read, rereads), is_fetched):
        openers = {
            file.entry.location: file.open if file.is_needed else partial(open_optional, file)
            for file in files
        }
        with _opened_by(openers):
            yield item
        if not all(file.is_needed for file in files):
            expected, read_before, read_now = read_before & read_now, read_now, set()


def _with_files(
    items: Iterable[T], files_of: FilesOf[T], may_read: FilesOf[T] | None, rereads: bool
) -> Iterator[tuple[T, list[RemoteFile]]]:
    # Neighbouring items may read the same file.
    in_use = weakref.WeakValueDictionary[Entry, RemoteFile]()
    for item in items:
        needed = list(files_of(item))
        entries = {
            entry.location: entry for entry in (*(may_read(item) if may_read else ()), *needed)
        }
        files = [
            in_use.setdefault(entry, RemoteFile(entry, is_kept=rereads, is_needed=entry in needed))
            for entry in entries.values()
            if locations.is_remote(entry.location)
        ]
        yield item, files


def _ahead(
    upcoming: Iterator[tuple[T, list[RemoteFile]]], is_fetched: Callable[[RemoteFile], bool]
) -> Iterator[tuple[T, list[RemoteFile]]]:
    """Give each item, after starting as many of the next downloads as the limits allow."""
    window: deque[tuple[T, list[RemoteFile]]] = deque()

    def start_downloads() -> None:
        downloads = size = 0
        for position in count():
            if position == len(window):
                window.extend(islice(upcoming, 1))
            # A local item is given at once.
            if position == len(window) or not window[0][1]:
                return
            files = list(filter(is_fetched, window[position][1]))
            for file in files:
                file.start()
            downloads += len(files) or 1
            size += sum(file.entry.size for file in files)
            if downloads >= ITEMS_AHEAD or size >= _BYTES_AHEAD:
                return

    try:
        start_downloads()
        while window:
            yield window[0]
            for file in window.popleft()[1]:
                file.stop()
            start_downloads()
    finally:
        for _, files in window:
            for file in files:
                file.stop()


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

    def is_small(file: RemoteFile) -> bool:
        listed = file.entry.listed
        return bool(listed and listed.size is not None and listed.size <= _LARGEST_FOR_A_WORKER)

    for item, files in _ahead(_with_files(items, files_of, None, rereads=False), is_small):
        yield item, [file.portable() for file in files]


def readable(files: Iterable[PortableFile], *, rereads: bool) -> AbstractContextManager[None]:
    """Inside the block, ``open_bytes`` reads these files as it would within ``fetched_ahead``."""
    openers = {}
    for file in files:
        is_fetched = file.content is not None or file.error is not None
        is_kept = rereads or file.entry.size <= _LARGEST_AHEAD
        source = file if is_fetched else RemoteFile(file.entry, is_kept=is_kept)
        openers[file.entry.location] = source.open
    return _opened_by(openers)


if hasattr(os, "register_at_fork"):
    # A forked child has none of the threads, so no download that is under way would end.
    os.register_at_fork(after_in_child=locations.prefetched.clear)
    os.register_at_fork(after_in_child=_pool.cache_clear)
