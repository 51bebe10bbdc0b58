"""The one pool of threads for remote work, and waits that end when the program does."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from compat.errors import CompatError

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor
    from socket import socket

Result = TypeVar("Result")

CONNECTIONS = 32

_this_thread = threading.local()
# Python waits for the pool's threads when it exits, so they must then stop waiting for servers.
_is_exiting = threading.Event()
_awaited_sockets: set["socket"] = set()


@cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    # `atexit` comes after the wait for threads. This is the hook that the pool itself uses.
    threading._register_atexit(_wake_pool_threads)  # type: ignore[attr-defined]
    return ThreadPoolExecutor(CONNECTIONS, "helm-compat", _mark_pool_thread)


def _mark_pool_thread() -> None:
    _this_thread.is_in_pool = True


def is_pool_thread() -> bool:
    return hasattr(_this_thread, "is_in_pool")


def _wake_pool_threads() -> None:
    from socket import SHUT_RDWR

    _is_exiting.set()
    for awaited in list(_awaited_sockets):
        # A tunnel through an HTTPS proxy cannot be shut down.
        with suppress(OSError, AttributeError):
            awaited.shutdown(SHUT_RDWR)


def pause(seconds: float) -> None:
    """Sleep. On a pool thread, raise ``CompatError`` as soon as Python is exiting."""
    if not is_pool_thread():
        time.sleep(seconds)
    elif _is_exiting.wait(seconds):
        raise CompatError("the program is ending")


@contextmanager
def waiting_for(awaited: "socket") -> Iterator[None]:
    """On a pool thread, have a read from this socket end as soon as Python is exiting."""
    try:
        if is_pool_thread():
            _awaited_sockets.add(awaited)
            pause(0)
        yield
    finally:
        _awaited_sockets.discard(awaited)


def submit(work: Callable[..., Result], *arguments: Any) -> "Future[Result]":
    return _pool().submit(copy_context().run, work, *arguments)


if hasattr(os, "register_at_fork"):
    # A forked child has none of the threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_awaited_sockets.clear)
