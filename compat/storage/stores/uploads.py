"""Writing to a remote store so that a stopped upload leaves nothing behind."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO

from compat.storage.stores.filesystems import remote

_PART = 16 << 20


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
