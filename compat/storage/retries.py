"""When to try a request again, and when to give up on it or on its whole server.

urllib3 repeats a request a few times. That alone would cost seconds for each of thousands of files,
so a server that has done nothing but fail for a while is not asked again.
"""

import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

import urllib3
from urllib3 import exceptions

from compat.errors import CompatError
from compat.storage.urls import server_of

TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
# A request, or a server, that has only failed for this long is given up.
SECONDS_OF_PATIENCE = 30.0
_LONGEST_PAUSE = 30
# Faults that are further apart than this are not one outage.
_SECONDS_BETWEEN_OUTAGES = 5
_SECONDS_A_SERVER_IS_GIVEN_UP = 120

# A server may answer look-ups and fail every download, so each has a record of its own.
Purpose = Literal["look-up", "download"]


@dataclass
class _Outage:
    """A server's faults since its last success. The times are those of ``time.monotonic``."""

    start: float = -inf
    last_fault: float = -inf
    given_up_until: float = -inf
    cause: str = ""


_outages: defaultdict[tuple[str, Purpose], _Outage] = defaultdict(_Outage)


def try_servers_again() -> None:
    """Forget which servers were given up. The user has made a new call, and one may be back."""
    _outages.clear()


class Tries:
    """The tries at one look-up or download. Its methods raise ``CompatError`` to give up."""

    def __init__(self, location: str, purpose: Purpose) -> None:
        self._outage = _outages[server_of(location), purpose]
        self._since = time.monotonic()
        self._retry = RETRY
        self._has_failed = False

    def require_server(self) -> None:
        _pause(0)
        if time.monotonic() < self._outage.given_up_until:
            raise CompatError(f"gave up on the server, which keeps failing: {self._outage.cause}")

    def succeeded(self) -> None:
        self._outage.start = time.monotonic()

    def advanced(self) -> None:
        """More of a download has come, so its next fault is a first one."""
        if self._has_failed:
            self.succeeded()
        self._since, self._retry, self._has_failed = time.monotonic(), RETRY, False

    def failed(self, cause: object) -> None:
        now, outage = time.monotonic(), self._outage
        self._has_failed = True
        if self._since > outage.last_fault + _SECONDS_BETWEEN_OUTAGES:
            outage.start = max(outage.start, self._since)
        outage.last_fault = now
        if now - outage.start >= SECONDS_OF_PATIENCE:
            outage.cause = _root_cause(cause)
            outage.given_up_until = now + _SECONDS_A_SERVER_IS_GIVEN_UP
        if now - self._since >= SECONDS_OF_PATIENCE:
            raise CompatError(f"gave up after {now - self._since:.0f} s: {_root_cause(cause)}")
        self.require_server()

    def wait_after(self, cause: object) -> None:
        """Wait before a further try at what urllib3 cannot repeat itself, such as a broken body."""
        self.failed(cause)
        try:
            self._retry = self._retry.increment("GET", "")
        except exceptions.MaxRetryError:
            raise gave_up(cause) from None
        self._retry.sleep()


# Those of the request that this thread is sending.
current_tries: ContextVar[Tries | None] = ContextVar("current_tries", default=None)


class Retry(urllib3.Retry):
    """Tells ``current_tries`` of each fault, and limits what ``Retry-After`` can ask for."""

    def increment(self, *arguments: Any, **options: Any) -> "Retry":
        error, response = options.get("error"), options.get("response")
        for cause in error.args if isinstance(error, exceptions.SSLError) else ():
            # A refused certificate is a ValueError, whether `ssl` or urllib3 has refused it.
            if isinstance(cause, ValueError):
                raise CompatError(
                    f"the server's certificate is not trusted: {cause}. To trust another "
                    "authority, set REQUESTS_CA_BUNDLE to its certificate file"
                )
        if tries := current_tries.get():
            tries.failed(error or (response and answer_of(response)))
        return super().increment(*arguments, **options)

    def sleep(self, response: Any = None) -> None:
        asked = None
        with suppress(exceptions.InvalidHeader, ValueError, OverflowError):
            asked = response and self.get_retry_after(response)
        _pause(min(asked or self.get_backoff_time(), _LONGEST_PAUSE))


# Waits 0, 0.5, 1, 2 and 4 seconds.
RETRY = Retry(5, status_forcelist=TRANSIENT_STATUSES, backoff_factor=0.25, raise_on_status=False)


def answer_of(response: Any) -> str:
    return f"the server answered {response.status} {response.reason}"


def gave_up(cause: object) -> CompatError:
    return CompatError(f"gave up after {int(RETRY.total or 0) + 1} tries: {_root_cause(cause)}")


def _root_cause(cause: object) -> str:
    """urllib3 wraps the cause, and its own text quotes the URL with its signature."""
    while isinstance(cause, exceptions.HTTPError):
        inner = cause.__cause__ or getattr(cause, "reason", None) or cause.__context__
        cause = inner or (cause.args[-1] if cause.args else type(cause).__name__)
    return str(cause) or type(cause).__name__


# Python joins the background threads when it exits, so they must then stop waiting for servers.
background_threads: set[int] = set()
_is_exiting = threading.Event()
_awaited_sockets: set[socket.socket] = set()


def stop_background_waits() -> None:
    _is_exiting.set()
    for awaited in list(_awaited_sockets):
        # A tunnel through an HTTPS proxy cannot be shut down.
        with suppress(OSError, AttributeError):
            awaited.shutdown(socket.SHUT_RDWR)


def _pause(seconds: float) -> None:
    """Sleep. On a background thread, raise ``CompatError`` as soon as Python is exiting."""
    if threading.get_ident() not in background_threads:
        time.sleep(seconds)
    elif _is_exiting.wait(seconds):
        raise CompatError("the program is ending")


@contextmanager
def waiting_for(awaited: socket.socket) -> Iterator[None]:
    """On a background thread, have a read from this socket end as soon as Python is exiting."""
    try:
        if threading.get_ident() in background_threads:
            _awaited_sockets.add(awaited)
            _pause(0)
        yield
    finally:
        _awaited_sockets.discard(awaited)


if hasattr(os, "register_at_fork"):
    # A forked child must not shut down its parent's connections.
    os.register_at_fork(after_in_child=_awaited_sockets.clear)
