"""When to try a request again, and when to give up on it or on its whole server.

urllib3 repeats a request a few times. That alone would cost seconds for each of thousands of files,
so a server that has done nothing but fail for a while is not asked again.
"""

import threading
import time
from collections import defaultdict
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

import urllib3
from urllib3 import exceptions

from compat.errors import CompatError
from compat.storage.threads import pause

PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
# A request, or a server, that has only failed for this long is given up.
SECONDS_OF_PATIENCE = 30.0
_LONGEST_PAUSE = 30
# Faults that are further apart than this are not one outage.
_SECONDS_BETWEEN_OUTAGES = 5
_SECONDS_A_SERVER_IS_GIVEN_UP = 120
_SECONDS_OF_A_QUICK_FAULT = 2

# A server may answer look-ups and fail every download, so each has a record of its own.
Purpose = Literal["look-up", "download"]


@dataclass
class _Health:
    """How a server has fared. The times are those of ``time.monotonic``."""

    last_success: float = -inf
    last_fault: float = -inf
    failing_since: float = -inf
    given_up_until: float = -inf
    cause: str = ""
    # Whether it is asked again although it was given up. One more fault ends that.
    is_on_trial: bool = False
    # A trial that stalls is the last, since each further one would take as long.
    gets_trials: bool = True


_servers: defaultdict[tuple[str, Purpose], _Health] = defaultdict(_Health)
_lock = threading.Lock()


def try_servers_again() -> None:
    """Give each server that was given up one more try, as the user has named another path.

    That may be a new call after the server is back, or only the next path of the same command.
    """
    with _lock:
        for server in _servers.values():
            server.is_on_trial = server.gets_trials


class Tries:
    """The tries at one look-up or download. Its methods raise ``CompatError`` to give up."""

    def __init__(self, location: str, purpose: Purpose) -> None:
        scheme, _, rest = location.partition("://")
        with _lock:
            self._server = _servers[f"{scheme}://{rest.partition('/')[0]}", purpose]
        self._since = time.monotonic()
        self._retry = RETRY
        self._has_failed = False

    def require_server(self) -> None:
        pause(0)
        if time.monotonic() < self._server.given_up_until and not self._server.is_on_trial:
            raise CompatError(f"gave up on the server, which keeps failing: {self._server.cause}")

    def succeeded(self) -> None:
        self._server.last_success = time.monotonic()
        if self._server.is_on_trial:
            self._server.given_up_until = -inf

    def advanced(self) -> None:
        """More of a download has come, so its next fault is a first one."""
        if self._has_failed:
            self.succeeded()
        self._since, self._retry, self._has_failed = time.monotonic(), RETRY, False

    def failed(self, cause: object) -> None:
        now, server = time.monotonic(), self._server
        self._has_failed = True
        with _lock:
            if self._since > server.last_fault + _SECONDS_BETWEEN_OUTAGES:
                server.failing_since = self._since
            server.last_fault = now
            if now < server.given_up_until:
                if server.is_on_trial:
                    server.gets_trials = now - self._since < _SECONDS_OF_A_QUICK_FAULT
                server.is_on_trial = False
            elif now - max(server.failing_since, server.last_success) >= SECONDS_OF_PATIENCE:
                server.cause = _root_cause(cause)
                server.given_up_until = now + _SECONDS_A_SERVER_IS_GIVEN_UP
                server.is_on_trial, server.gets_trials = False, True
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
        pause(min(asked or self.get_backoff_time(), _LONGEST_PAUSE))


# Waits 0, 0.5, 1, 2 and 4 seconds.
RETRY = Retry(5, status_forcelist=PASSING_STATUSES, backoff_factor=0.25, raise_on_status=False)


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
