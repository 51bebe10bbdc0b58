"""HTTP requests, and the faults after which they are worth repeating."""

import base64
import http.client
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import cache
from typing import TypeVar
from urllib.parse import quote, unquote, urlsplit

from compat.model.errors import CompatError

# Seconds to wait before each further try.
PAUSES = (0.2, 0.5, 1.0, 2.0, 4.0)
TIMEOUT = 60
_LONGEST_PAUSE = 30
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)

T = TypeVar("T")
Response = http.client.HTTPResponse
Headers = dict[str, str]


class RefusedError(CompatError):
    """The server answered with an error status that trying again will not change."""

    status = 0


class PassingFault(Exception):
    def __init__(self, cause: object, retry_after: str = "") -> None:
        super().__init__(str(cause) or type(cause).__name__)
        self.pause = min(int(retry_after), _LONGEST_PAUSE) if retry_after.isdecimal() else 0


class Tries:
    """Counts the faults since the last success."""

    def __init__(self) -> None:
        self._pauses = iter(PAUSES)

    def wait_after(self, fault: PassingFault) -> None:
        pause = next(self._pauses, None)
        if pause is None:
            raise CompatError(f"gave up after {len(PAUSES) + 1} tries: {fault}") from None
        time.sleep(max(pause, fault.pause))


def retried(attempt: Callable[[], T]) -> T:
    tries = Tries()
    while True:
        try:
            return attempt()
        except PassingFault as fault:
            tries.wait_after(fault)


def ask(url: str, headers: Headers, method: str) -> http.client.HTTPMessage:
    """The headers of the server's answer. Its body is not read."""
    with retried(lambda: send(url, headers, method)) as response:
        return response.headers


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def send(url: str, headers: Headers, method: str = "GET") -> Response:
    # With this, Google Cloud Storage sends a gzipped object as stored, with length and checksum.
    headers = {"Accept-Encoding": "gzip", "User-Agent": "helm-compat"} | headers
    # Spaces and a bare % are escaped; what is escaped already must stay so for a signature.
    url = quote(re.sub(r"%(?![0-9a-fA-F]{2})", "%25", url), safe="%/:=&?~+!$,;'@()*[]")
    opener = urllib.request.OpenerDirector()
    try:
        user, at, _ = urlsplit(url).netloc.rpartition("@")
        request = urllib.request.Request(url.replace(user + at, "", 1), method=method)
        # A redirect may lead to another host, which must not get the password or a token.
        if user:
            headers["Authorization"] = f"Basic {base64.b64encode(unquote(user).encode()).decode()}"
        for name, value in headers.items():
            is_secret = name.lower() in ("authorization", "cookie")
            (request.add_unredirected_header if is_secret else request.add_header)(name, value)
        for handler in _handlers():
            opener.add_handler(handler)
        response: Response = opener.open(request, timeout=TIMEOUT)
        return response
    except urllib.error.HTTPError as error:
        error.close()
        raise _fault_of(error) from None
    except (ValueError, http.client.InvalidURL) as error:
        raise CompatError(f"not a usable URL: {error}") from None
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise CompatError(f"the server's certificate is not trusted: {cause}") from None
        raise PassingFault(cause) from None


def _handlers() -> list[urllib.request.BaseHandler]:
    """urllib's defaults, less those that would follow a redirect to FTP."""
    return [
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(context=_tls()),
        urllib.request.HTTPRedirectHandler(),
        urllib.request.HTTPErrorProcessor(),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.UnknownHandler(),
    ]


def _fault_of(error: urllib.error.HTTPError) -> Exception:
    answer = f"the server answered {error.code} {error.reason}"
    if error.code in (404, 410):
        return FileNotFoundError()
    if error.code in PASSING_STATUSES:
        return PassingFault(answer, error.headers.get("Retry-After", ""))
    hint = "; it is not public, or the URL's signature is wrong or has expired"
    refused = RefusedError(answer + hint if error.code in (401, 403) else answer)
    refused.status = error.code
    return refused
