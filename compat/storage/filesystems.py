"""Any store that fsspec has a file system for, such as S3 or a private Google bucket."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from math import inf
from threading import Thread
from time import monotonic
from typing import Any, BinaryIO, TypeVar

import fsspec

from compat.errors import CompatError
from compat.storage.entries import (
    CHUNK,
    Checksum,
    Chunks,
    Entry,
    Listed,
    Transfer,
    remote_file,
    remote_folder,
)
from compat.storage.local import temporary_name
from compat.storage.retries import TRANSIENT_STATUSES, Purpose, Tries
from compat.storage.urls import (
    hidden,
    join,
    parent_of,
    revealed,
    server_of,
    split_tail,
    without_marks,
)

T = TypeVar("T")

# A request may take this long, and as much more as its bytes need on the slowest link.
SECONDS_FOR_A_REQUEST = 60.0
_SLOWEST_BYTES_PER_SECOND = 2000
_BLOCK = 8 << 20
_UPLOAD_PART = 16 << 20
# Deflate packs at most this many bytes into one.
_LARGEST_GZIP_RATIO = 1032
# Hides a name's `::` from fsspec, which would split the URL there.
_DOUBLE_COLON = "\U0010fffd"
_PACKAGES = {"gcs": "gcsfs", "gs": "gcsfs", "s3": "s3fs", "s3a": "s3fs"}
# The S3 buckets for which no credentials were found, and which are read as public ones.
_anonymous_buckets: set[str] = set()


@contextmanager
def _filesystem(url: str) -> Iterator[tuple[Any, str]]:
    """The file system and path of a URL. Each store has errors of its own; they become ours."""
    options = {"anon": True} if server_of(url) in _anonymous_buckets else {}
    try:
        filesystem, path = fsspec.core.url_to_fs(
            _masked(revealed(url)), use_listings_cache=False, **options
        )
        yield filesystem, path.replace(_DOUBLE_COLON, "::")
    except PermissionError as error:
        if not options:
            raise
        reason = f"no AWS credentials were found, and without them the bucket answers: {error}"
        raise CompatError(reason, file=url) from error
    except (CompatError, OSError, MemoryError):
        raise
    except Exception as error:
        package = _PACKAGES.get(url.partition("://")[0])
        if package and isinstance(error, ImportError):
            reason = f"this needs one more package: pip install {package}"
            raise CompatError(reason, file=url) from error
        raise CompatError(hidden(str(error)) or type(error).__name__, file=url) from error


def _ask(url: str, request: Callable[[Any, str], T], size: float = 0) -> T:
    """The result of ``request(filesystem, path)``. s3fs asks without an account only if told to."""
    try:
        with _filesystem(url) as (filesystem, path):
            return _with_retries(url, "look-up", partial(request, filesystem, path), size)
    except CompatError as error:
        lacks_account = type(error.__cause__).__name__ == "NoCredentialsError"
        if not lacks_account or server_of(url) in _anonymous_buckets:
            raise
    _anonymous_buckets.add(server_of(url))
    return _ask(url, request, size)


def _with_retries(url: str, purpose: Purpose, request: Callable[[], T], size: float = 0) -> T:
    """The result of a request for ``size`` bytes. Not every file system repeats one that fails."""
    tries = Tries(url, purpose)
    while True:
        tries.require_server()
        try:
            result = _in_time(request, size, tries)
        except Exception as error:
            if not _is_transient(error):
                raise
            tries.wait_after(hidden(str(error)) or type(error).__name__)
        else:
            tries.succeeded()
            return result


def _in_time(request: Callable[[], T], size: float, tries: Tries) -> T:
    """Stop waiting once the time is up, or the server is given up.

    s3fs and gcsfs repeat a request for minutes, and wait without end for an answer that drips.
    Nothing can interrupt them, so the request runs on a thread that may be left behind.
    """
    answer: Future[T] = Future()

    def send() -> None:
        try:
            answer.set_result(request())
        except BaseException as error:
            answer.set_exception(error)

    seconds, started = SECONDS_FOR_A_REQUEST + size / _SLOWEST_BYTES_PER_SECOND, monotonic()
    Thread(target=send, daemon=True).start()
    while not wait([answer], timeout=0.2).done:
        tries.require_server()
        if monotonic() - started > seconds:
            raise TimeoutError("the store has not answered in full; it is too slow or too busy")
    return answer.result()


def _is_transient(error: Exception) -> bool:
    status = getattr(error, "code", None) or getattr(error, "status", None)
    # s3fs reports a 503 as a busy device.
    is_busy = isinstance(error, OSError) and error.errno == errno.EBUSY
    return (
        is_busy
        or status in TRANSIENT_STATUSES
        or isinstance(error, (ConnectionError, TimeoutError))
    )


def _masked(url: str) -> str:
    first, tail = split_tail(url)
    protocols, _, path = first.partition("://")
    return f"{protocols}://{path.replace('::', _DOUBLE_COLON)}{tail}"


def canonical(location: str) -> str:
    with _filesystem(location) as (filesystem, path):
        tail = without_marks(split_tail(location)[1])
        return str(filesystem.unstrip_protocol(path)).rstrip("/") + tail


def look_up(location: str) -> Entry:
    return entry_from(location, _ask(location, lambda store, path: store.info(path)))


def list_folder(location: str) -> list[Entry]:
    def list_entries(filesystem: Any, path: str) -> list[Entry]:
        return [
            entry_from(join(location, info["name"].rstrip("/").rpartition("/")[2]), info)
            for info in filesystem.ls(path, detail=True)
            # Object stores list a folder's marker among its content.
            if info["name"].rstrip("/") != path.rstrip("/")
        ]

    # A folder may have any number of files, so its listing has no time limit.
    return _ask(location, list_entries, size=inf)


def entry_from(url: str, info: dict[str, Any]) -> Entry:
    if info["type"] == "directory":
        return remote_folder(url)
    modified = _seconds(_first(info, "updated", "LastModified", "mtime", "created"))
    # In seconds, since a store may spell one time differently in a listing and in a look-up.
    version = _first(info, "ETag", "etag", "generation", "md5Hash") or modified
    listed = Listed(
        None if info["size"] is None else int(info["size"]),
        _first(info, "contentEncoding", "ContentEncoding", "content_encoding") == "gzip",
        *(str(info.get(key) or "") for key in ("generation", "crc32c", "md5Hash")),
    )
    return remote_file(url, version, modified, listed)


def _first(info: dict[str, Any], *keys: str) -> Any:
    return next(filter(None, map(info.get, keys)), None)


def _seconds(time: object) -> float | None:
    if isinstance(time, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(time.replace("Z", "+00:00"))
    if isinstance(time, datetime):
        return time.timestamp()
    return time if isinstance(time, (int, float)) else None


def transfer(location: str, listed: Listed | None) -> Transfer:
    # A listing may not say which objects are gzipped, so the store is asked for this one.
    return Transfer(_chunks(location, look_up(location).listed or Listed()))


def _chunks(url: str, listed: Listed) -> Chunks:
    with _filesystem(url) as (filesystem, path):
        read = _unpacked_by_store if listed.is_gzipped else _in_ranges
        yield from read(url, filesystem, path, listed)


def _opened(url: str, filesystem: Any, path: str, size: float) -> Any:
    request = partial(filesystem.open, path, "rb", block_size=_BLOCK, cache_type="none")
    # Some file systems fetch the whole file when it is opened.
    return _with_retries(url, "look-up", request, size)


def _in_ranges(url: str, filesystem: Any, path: str, listed: Listed) -> Chunks:
    """fsspec's caches would cut a file to its listed size, so each block is one request."""
    received, checksum = 0, Checksum(listed)
    size = inf if listed.size is None else listed.size
    with _opened(url, filesystem, path, size) as stream:
        read_block = partial(stream.read, _BLOCK)
        while block := _with_retries(url, "download", read_block, min(size, _BLOCK)):
            received += len(block)
            checksum.update(block)
            yield block
            # A store that ignores ranges would answer the next request with the same bytes.
            if listed.size is not None and (len(block) < _BLOCK or received >= listed.size):
                break
    if listed.size not in (None, received):
        raise CompatError(f"the store lists {listed.size:,} bytes and sent {received:,}; try again")
    checksum.verify()


def _unpacked_by_store(url: str, filesystem: Any, path: str, listed: Listed) -> Chunks:
    """The listed size of a gzipped object is the compressed one, and ranges do not apply to it."""
    size = inf if listed.size is None else listed.size
    with_retries = partial(_with_retries, url, "download", size=size)
    if type(filesystem).__module__.startswith("gcsfs."):
        with tempfile.TemporaryDirectory() as folder:
            whole = os.path.join(folder, "whole")
            # With `headers`, gcsfs streams one request to disk and does not ask for ranges.
            with_retries(lambda: filesystem.get_file(path, whole, headers={}))
            with open(whole, "rb") as stream:
                yield from iter(lambda: stream.read(CHUNK), b"")
    else:
        with _opened(url, filesystem, path, size) as stream:
            # fsspec's own `read()` would stop at the listed size.
            is_fsspecs = isinstance(stream, fsspec.spec.AbstractBufferedFile)
            count = _LARGEST_GZIP_RATIO * (listed.size or 0) if is_fsspecs else -1
            yield with_retries(lambda: stream.read(count))


def make_folder(url: str) -> None:
    if not _is_object_store(url):
        with _filesystem(url) as (filesystem, path):
            filesystem.makedirs(path, exist_ok=True)


def remove(url: str) -> None:
    with _filesystem(url) as (filesystem, path):
        # Unlike `rm`, this takes no `*` or `[` in a run's name for a pattern.
        filesystem.rm_file(path)


def upload(content: BinaryIO, url: str) -> None:
    """Store the rest of ``content`` at the URL, whole or not at all."""
    (_put_object if _is_object_store(url) else _put_and_rename)(content, url)


def _is_object_store(url: str) -> bool:
    """These have neither folders nor a rename, and an upload appears whole or not at all."""
    return url.partition("://")[0] in {"abfs", "az", "gcs", "gs", "memory", "s3", "s3a"}


def _put_object(content: BinaryIO, url: str) -> None:
    # Ctrl-C reaches only the main thread, which can then wait for the request in flight.
    # Otherwise that request could start a multipart upload after the clean-up.
    with _filesystem(url) as (filesystem, path), ThreadPoolExecutor(1) as sender:
        # Committing by hand keeps an interrupted upload from being completed on close.
        options = {"autocommit": False, "block_size": _UPLOAD_PART}
        stream = sender.submit(filesystem.open, path, "wb", **options).result()
        try:
            while part := content.read(_UPLOAD_PART):
                sender.submit(stream.write, part).result()
            sender.submit(stream.close).result()
            sender.submit(stream.commit).result()
        except BaseException:
            sender.submit(_discard, stream)
            raise


def _discard(stream: Any) -> None:
    try:
        stream.discard()
    finally:
        # s3fs leaves a discarded file open, and closing it would try to send the rest.
        stream.closed = True


def _put_and_rename(content: BinaryIO, url: str) -> None:
    temporary_url = temporary_name(parent_of(url))
    with _filesystem(url) as (filesystem, path), _filesystem(temporary_url) as (_, temporary):
        try:
            with filesystem.open(temporary, "wb") as stream:
                shutil.copyfileobj(content, stream)
            filesystem.mv(temporary, path)
        except BaseException:
            with suppress(Exception):
                filesystem.rm_file(temporary)
            raise
