"""Any store that fsspec has a file system for, such as S3 or a private Google bucket."""

import gzip
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, BinaryIO

import fsspec

from compat.errors import CompatError
from compat.storage.entries import CHUNK, Chunks, Entry, Listed, Transfer, remote_file
from compat.storage.http import PASSING_STATUSES, after_fault
from compat.storage.secrets import hidden, revealed, without_marks
from compat.storage.urls import join, name_of, split_tail

_BLOCK = 8 << 20
_PART = 16 << 20
# Hides a name's `::` from fsspec, which would split the URL there.
_DOUBLE_COLON = "\U0010fffd"
_PACKAGES = {"gcs": "gcsfs", "gs": "gcsfs", "s3": "s3fs", "s3a": "s3fs"}


@contextmanager
def remote(url: str) -> Iterator[tuple[Any, str]]:
    """The file system and path of a URL. Each store has errors of its own; they become ours."""
    try:
        filesystem, path = fsspec.core.url_to_fs(_masked(revealed(url)), use_listings_cache=False)
        yield filesystem, path.replace(_DOUBLE_COLON, "::")
    except (CompatError, OSError, MemoryError):
        raise
    except Exception as error:
        package = _PACKAGES.get(url.partition("://")[0])
        if package and isinstance(error, ImportError):
            reason = f"this needs one more package: pip install {package}"
            raise CompatError(reason, file=url) from error
        raise CompatError(hidden(str(error)) or type(error).__name__, file=url) from error


def _patiently(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Not every file system repeats a request after a passing fault."""
    retry = None
    while True:
        try:
            return call(*arguments, **options)
        except Exception as error:
            status = getattr(error, "code", None) or getattr(error, "status", None)
            if not (
                isinstance(error, (ConnectionError, TimeoutError)) or status in PASSING_STATUSES
            ):
                raise
            retry = after_fault(retry, str(error) or type(error).__name__)


def _masked(url: str) -> str:
    first, tail = split_tail(url)
    protocols, _, path = first.partition("://")
    return f"{protocols}://{path.replace('::', _DOUBLE_COLON)}{tail}"


def canonical(location: str) -> str:
    with remote(location) as (filesystem, path):
        tail = without_marks(split_tail(location)[1])
        return str(filesystem.unstrip_protocol(path)).rstrip("/") + tail


def look_up(location: str) -> Entry:
    with remote(location) as (filesystem, path):
        return entry_from(location, _patiently(filesystem.info, path))


def list_folder(location: str) -> list[Entry]:
    with remote(location) as (filesystem, path):
        return [
            entry_from(join(location, info["name"].rstrip("/").rpartition("/")[2]), info)
            for info in _patiently(filesystem.ls, path, detail=True)
            # Object stores list a folder's marker among its content.
            if info["name"].rstrip("/") != path.rstrip("/")
        ]


def files_below(location: str, name: str) -> list[Entry]:
    with remote(location) as (filesystem, path):
        return [
            entry_from(join(location, below.removeprefix(path.rstrip("/") + "/")), info)
            for below, info in _patiently(filesystem.find, path, detail=True).items()
            if below.endswith(f"/{name}")
        ]


def entry_from(url: str, info: dict[str, Any]) -> Entry:
    if info["type"] == "directory":
        return Entry(url, "folder", 0, "")
    version = _first(info, "ETag", "etag", "generation", "md5Hash", "mtime", "created")
    modified = _seconds(_first(info, "updated", "LastModified", "mtime", "created"))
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
    chunks = _chunks(location)
    # Makes the first request, so that a file that cannot be read fails here.
    next(chunks)
    return Transfer(chunks)


def _chunks(url: str) -> Chunks:
    with remote(url) as (filesystem, path):
        # S3's listing does not say which objects are gzipped.
        listed = entry_from(url, _patiently(filesystem.info, path)).listed or Listed()
        yield b""
        if listed.is_gzipped:
            yield from _transcoded_chunks(filesystem, path, listed.size or 0)
        else:
            yield from _ranges(filesystem, path, listed.size)


def _ranges(filesystem: Any, path: str, size: int | None) -> Chunks:
    """fsspec's caches would cut a file to its listed size, so each block is one request."""
    with _patiently(filesystem.open, path, "rb", block_size=_BLOCK, cache_type="none") as stream:
        received = 0
        while block := _patiently(stream.read, _BLOCK):
            if not received and size is not None and _is_unpacked(block, size, name_of(path)):
                yield from _transcoded_chunks(filesystem, path, size)
                return
            received += len(block)
            yield block
            # A store that ignores ranges would answer the next request with the same bytes.
            if len(block) < _BLOCK and size is not None:
                break
    if size is not None and received != size:
        raise CompatError(f"the store lists {size:,} bytes and sent {received:,}; try again")


def _is_unpacked(first_block: bytes, size: int, name: str) -> bool:
    """Whether a store has unpacked a gzipped object without saying so in its listing."""
    if len(first_block) >= min(size, _BLOCK):
        return len(first_block) > min(size, _BLOCK)
    # A tiny file is larger when gzipped. The header may hold the file's name.
    return size - len(gzip.compress(first_block)) in (0, len(name) + 1)


def _transcoded_chunks(filesystem: Any, path: str, size: int) -> Chunks:
    """The listed size of such an object is the compressed one, and ranges do not apply to it."""
    if type(filesystem).__module__.startswith("gcsfs."):
        with tempfile.TemporaryDirectory() as folder:
            # With `headers`, gcsfs streams one request to disk and does not ask for ranges.
            filesystem.get_file(path, os.path.join(folder, "whole"), headers={})
            with open(os.path.join(folder, "whole"), "rb") as stream:
                yield from iter(lambda: stream.read(CHUNK), b"")
    elif type(filesystem).cat_file is not fsspec.AbstractFileSystem.cat_file:
        yield _patiently(filesystem.cat_file, path)
    else:
        with _patiently(filesystem.open, path, "rb", cache_type="none") as stream:
            # Deflate packs at most 1,032 bytes into one. `read()` would stop at the listed size.
            buffered = isinstance(stream, fsspec.spec.AbstractBufferedFile)
            yield _patiently(stream.read, 1032 * size if buffered else -1)


def put_object(content: BinaryIO, url: str) -> None:
    # Ctrl-C reaches only the main thread, which can then wait for the request in flight.
    # Otherwise that request could start a multipart upload after the clean-up.
    with remote(url) as (filesystem, path), ThreadPoolExecutor(1) as sender:
        # Committing by hand keeps an interrupted upload from being completed on close.
        options = {"autocommit": False, "block_size": _PART}
        upload = sender.submit(filesystem.open, path, "wb", **options).result()
        try:
            while part := content.read(_PART):
                sender.submit(upload.write, part).result()
            sender.submit(upload.close).result()
            sender.submit(upload.commit).result()
        except BaseException:
            sender.submit(_discard, upload)
            raise


def _discard(upload: Any) -> None:
    try:
        upload.discard()
    finally:
        # s3fs leaves a discarded file open, and closing it would try to send the rest.
        upload.closed = True


def put_and_rename(content: BinaryIO, temporary_url: str, url: str) -> None:
    with remote(url) as (filesystem, path), remote(temporary_url) as (_, temporary):
        try:
            with filesystem.open(temporary, "wb") as upload:
                shutil.copyfileobj(content, upload)
            filesystem.mv(temporary, path)
        except BaseException:
            with suppress(Exception):
                filesystem.rm_file(temporary)
            raise
