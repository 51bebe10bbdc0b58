"""Fetching ahead: remote work on a bounded number of connections, with results in their order.

``in_order`` runs small requests side by side. ``fetched_ahead`` downloads the files of the next
items while the caller works on one, and ``open_bytes`` then finds each file already here.
"""

import io
import os
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from copy import copy
from functools import partial
from itertools import islice
from queue import SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary, finalize

from compat.storage import stores
from compat.storage.scratch import temporary_folder_error
from compat.storage.stores.entries import CHUNK, Chunks, Entry, Transfer
from compat.storage.urls import is_url

T = TypeVar("T")
Result = TypeVar("Result")

CONNECTIONS = 24
# One slow answer must not leave the other connections idle.
ITEMS_AHEAD = 4 * CONNECTIONS
# A larger copy moves to the temporary folder.
_LARGEST_IN_MEMORY = 256 << 10
# A larger file is streamed when it is opened. It keeps its connection busy, so waiting is no cost.
LARGEST_AHEAD = 64 << 20
BYTES_AHEAD = 256 << 20


class Job(Generic[Result]):
    """A call that one of the shared threads makes, or whoever needs its result first."""

    def __init__(self, call: Callable[[], Result]) -> None:
        self._call, self._context = call, copy_context()
        self._claim, self._done = threading.Lock(), threading.Event()
        self._error: BaseException | None = None
        _threads.add(self)

    def run(self) -> None:
        if self._claim.acquire(blocking=False):
            try:
                self._result = self._context.run(self._call)
            except BaseException as error:
                self._error = error
            self._done.set()

    def cancel(self) -> None:
        self._claim.acquire(blocking=False)

    def wait_for_a_thread(self) -> None:
        """One of the threads does not wait, as all of them might be waiting for one another."""
        if threading.current_thread().name == __name__:
            self.run()

    def result(self) -> Result:
        self.wait_for_a_thread()
        self._done.wait()
        if self._error:
            raise self._error
        return self._result


class _Threads:
    """Unlike those of ``ThreadPoolExecutor``, they do not hold up Ctrl-C for a silent server."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[Job[Any]] = SimpleQueue()
        self._not_started = threading.Semaphore(CONNECTIONS)

    def add(self, job: Job[Any]) -> None:
        self._jobs.put(job)
        if self._not_started.acquire(blocking=False):
            threading.Thread(target=self._work, name=__name__, daemon=True).start()

    def _work(self) -> None:
        while True:
            self._jobs.get().run()


_threads = _Threads()


def in_order(work: Callable[[T], Result], items: Iterable[T]) -> Iterator[Result]:
    """As ``map``, with several calls under way. For work that mostly waits for a server.

    >>> list(in_order(len, ["a", "bc"]))
    [1, 2]
    """
    jobs = (Job(partial(work, item)) for item in items)
    started: deque[Job[Result]] = deque()
    try:
        started += islice(jobs, ITEMS_AHEAD)
        while started:
            yield started.popleft().result()
            started += islice(jobs, 1)
    finally:
        for job in started:
            job.cancel()


class _Spool:
    """A download's bytes so far. Readers follow it as it grows."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._file = tempfile.SpooledTemporaryFile(_LARGEST_IN_MEMORY)  # noqa: SIM115
        self._changed = threading.Condition()
        self._size, self._has_ended, self._is_gzipped = 0, False, False
        self._error: BaseException | None = None

    def fill(self) -> None:
        location = self._entry.location
        try:
            chunks, self._is_gzipped = stores.remote_store(location).transfer(
                location, self._entry.listed
            )
            for chunk in chunks:
                self._append(chunk)
        except BaseException as error:
            self._error = error
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def _append(self, chunk: bytes) -> None:
        """After ``close`` this raises, which ends the download."""
        with self._changed:
            try:
                self._file.seek(self._size)
                self._file.write(chunk)
                self._file.flush()
            except OSError as error:
                raise temporary_folder_error(error) from None
            self._size += len(chunk)
            self._changed.notify_all()

    def read(self, position: int) -> tuple[bytes, bool]:
        with self._changed:
            self._changed.wait_for(lambda: self._size > position or self._has_ended)
            if self._error:
                # Each reader adds its own JSON path to the error.
                raise copy(self._error)
            self._file.seek(position)
            return self._file.read(min(CHUNK, self._size - position)), self._is_gzipped

    def close(self) -> None:
        with self._changed, suppress(OSError):
            self._file.close()


class Copy:
    """One download of a listed file, started in the background. It ends when nobody holds it."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self._spool = _Spool(entry)
        self._job = Job(self._spool.fill)
        finalize(self, self._spool.close)
        finalize(self, self._job.cancel)

    def transfer(self) -> Transfer:
        self._job.wait_for_a_thread()
        return Transfer(self._chunks(), self._spool.read(0)[1])

    def _chunks(self) -> Chunks:
        position = 0
        while chunk := self._spool.read(position)[0]:
            position += len(chunk)
            yield chunk


class Offer:
    """While this object lives, ``open_bytes`` reads a listed file from ``content``.

    With no content, the download is only held to the listing. ``once`` offers it to one reader.
    """

    def __init__(
        self, entry: Entry, content: Callable[[], Transfer] | None = None, *, once: bool = False
    ) -> None:
        self._entry, self._content, self._once = entry, content, once
        _offers[entry.location] = self

    def open_bytes(self) -> io.BufferedReader:
        content = self._content
        if self._once:
            self.withdraw()
        if content:
            return content().as_file()
        return stores.open_bytes(self._entry.location, self._entry.listed)

    def withdraw(self) -> None:
        self._content = None
        if _offers.get(self._entry.location) is self:
            _offers.pop(self._entry.location, None)


_offers: WeakValueDictionary[str, Offer] = WeakValueDictionary()
_find_copy: ContextVar[Callable[[str], str] | None] = ContextVar("find_copy", default=None)


@contextmanager
def reading_copies(find_copy: Callable[[str], str] | None) -> Iterator[None]:
    """Inside the block, ``open_bytes(location)`` reads the file at ``find_copy(location)``."""
    token = _find_copy.set(find_copy)
    try:
        yield
    finally:
        _find_copy.reset(token)


def open_bytes(location: str) -> io.BufferedReader:
    """Read a file once from its start. A transfer that is not whole is an error, not an end."""
    if find_copy := _find_copy.get():
        location = find_copy(location)
    offer = _offers.get(location)
    return offer.open_bytes() if offer else stores.open_bytes(location)


def is_offered(location: str) -> bool:
    return location in _offers


def is_remote(location: str) -> bool:
    """Whether reading it takes a request. A remote archive is read from one local copy."""
    return is_url(location) and stores.archive_of(location) is None


def fetched_ahead(
    items: Iterable[T], files_of: Callable[[T], Iterable[Entry]], *, rereads: bool = False
) -> Iterator[T]:
    """The items in their order, while the remote files of those to come are being downloaded.

    ``files_of`` gives the listed files that the caller will read for an item. Until it asks for
    the next item, it may open each any number of times at the cost of one download. For a file
    over 64 MB that holds only with ``rereads``, and it then takes its size in the temporary folder.
    A failed download raises ``CompatError`` where the file is read.
    """
    for item, files in _with_copies(items, files_of, LARGEST_AHEAD):
        with offered(files, rereads=rereads):
            yield item


class Fetched(NamedTuple):
    """A remote file of an item, and how to get its bytes if they have been asked for already."""

    entry: Entry
    content: Callable[[], Transfer] | None = None


@contextmanager
def offered(files: Iterable[Fetched], *, rereads: bool) -> Iterator[None]:
    """Inside the block, ``open_bytes`` knows these files."""
    offers = [
        Offer(entry, content or (Copy(entry).transfer if rereads else None))
        for entry, content in files
    ]
    try:
        yield
    finally:
        for offer in offers:
            offer.withdraw()


def fetched_for_workers(
    items: Iterable[T], files_of: Callable[[T], Iterable[Entry]]
) -> Iterator[tuple[T, list[Fetched]]]:
    """As ``fetched_ahead``, for another process to pass to ``offered``. Small files go along."""

    def portable(entry: Entry, content: Callable[[], Transfer] | None) -> Fetched:
        # The worker tries a failed download again, and reports it as its own.
        with suppress(Exception):
            if content and entry.listed and entry.listed.size is not None:
                chunks, is_gzipped = content()
                return Fetched(entry, partial(_transfer_of, b"".join(chunks), is_gzipped))
        return Fetched(entry)

    for item, files in _with_copies(items, files_of, 4 * _LARGEST_IN_MEMORY):
        yield item, [portable(*each) for each in files]


def _transfer_of(content: bytes, is_gzipped: bool) -> Transfer:
    return Transfer((each for each in [content]), is_gzipped)


def _with_copies(
    items: Iterable[T], files_of: Callable[[T], Iterable[Entry]], largest: int
) -> Iterator[tuple[T, list[Fetched]]]:
    ahead: deque[tuple[T, list[Fetched]]] = deque()
    count = size = 0
    # Neighbouring items may read the same file.
    copies: WeakValueDictionary[Entry, Copy] = WeakValueDictionary()

    def content_of(entry: Entry) -> Callable[[], Transfer]:
        found = copies[entry] = copies.get(entry) or Copy(entry)
        return found.transfer

    for item in items:
        files = [
            Fetched(entry, content_of(entry) if entry.size <= largest else None)
            for entry in files_of(item)
            if is_remote(entry.location)
        ]
        ahead.append((item, files))
        count += len(files) or 1
        size += sum(entry.size for entry, content in files if content)
        # Local items are not held back.
        while ahead and (count > ITEMS_AHEAD or size > BYTES_AHEAD or not ahead[0][1]):
            count -= len(ahead[0][1]) or 1
            size -= sum(entry.size for entry, content in ahead[0][1] if content)
            yield ahead.popleft()
    while ahead:
        yield ahead.popleft()


if hasattr(os, "register_at_fork"):
    # A forked child has none of the threads, so no download that is under way would end.
    os.register_at_fork(after_in_child=_threads.reset)
    os.register_at_fork(after_in_child=_offers.clear)
