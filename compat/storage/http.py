"""The one HTTP client. requests follows redirects and handles proxies, certificates and retries.

This module adds what it lacks: configured headers stay with their server, no log or error quotes a
secret, and an answer that only trickles in counts as a fault.
"""

import http.client
import io
import json
import logging
import os
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3.util.ssl_ import create_urllib3_context

from compat.errors import CompatError
from compat.storage import retries
from compat.storage.entries import CONNECTIONS, RefusedError
from compat.storage.retries import (
    TRANSIENT_STATUSES,
    Tries,
    answer_of,
    current_tries,
    gave_up,
    waiting_for,
)
from compat.storage.urls import revealed, split_tail

# An answer has stalled if it brings fewer bytes than this in so many seconds of waiting.
_FEWEST_BYTES = 1000
SECONDS_TO_STALL = 25.0
_SECONDS_TO_CONNECT = 10
_MOST_REDIRECTS = 10
# An answer that is not wanted is read to its end, which keeps its connection, if it is this short.
_SHORT_ANSWER = 16 << 10
_ABSENT_STATUSES = (404, 410)
_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXY_VARIABLES = [
    spelt(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for spelt in (str, str.upper)
]
# With this encoding, Google Cloud Storage sends a gzipped object as stored, with its checksum.
_HEADERS_FOR_ANY_SERVER = {"Accept-Encoding": "gzip", "User-Agent": "helm-compat"}
_RANGE_HEADERS = ("Range", "If-Range")
_HEADER = re.compile(r"[!-9;-~]+:([!-\xff][\t -\xff]*)?")

Headers = dict[str, str]
# urllib3's response, whose body can be read as it was sent. Its class has another name in 1.26.
Response = Any

# Of the request that this thread is sending: the headers that only its own server may get.
_private_headers: ContextVar[tuple[str, ...]] = ContextVar("private_headers", default=())


def get(location: str, headers: Headers, tries: Tries) -> Response:
    """The server's answer with its body unread. Give it to ``release`` when done.

    Only the URL's own server gets ``headers`` and the password. Raises ``FileNotFoundError``,
    ``RefusedError`` for another error status, or ``CompatError``.
    """
    return _unless_refused(_send("GET", location, headers, tries).raw, tries)


def head(location: str, headers: Headers) -> Response:
    """As ``get``, for the headers alone."""
    tries = Tries(location, "look-up")
    answer = _send("HEAD", location, headers, tries)
    status = answer.status_code
    # A signature is valid for one method only, and a redirect may have led to one.
    may_be_signed = answer.history or (split_tail(location)[1] and status not in _ABSENT_STATUSES)
    is_refused = status >= 400 and status not in TRANSIENT_STATUSES
    if is_refused and (may_be_signed or status in (405, 501)):
        release(answer.raw)
        answer = _send("GET", location, headers, tries)
    response = _unless_refused(answer.raw, tries)
    release(response)
    tries.succeeded()
    return response


def release(response: Response) -> bytes:
    """Hand the connection back for the next request. Returns the start of what was unread."""
    rest = b""
    with suppress(urllib3.exceptions.HTTPError, OSError):
        if not response.isclosed() and (response.length_remaining or 0) <= _SHORT_ANSWER:
            rest = response.read(_SHORT_ANSWER, decode_content=False)
    response.close()
    response.release_conn()
    return bytes(rest)


def _send(method: str, location: str, headers: Headers, tries: Tries) -> requests.Response:
    tries.require_server()
    request = _prepared(method, revealed(location).replace("#", "%23"), headers)
    private = ("Authorization", *(name for name in headers if name not in _RANGE_HEADERS))
    tokens = current_tries.set(tries), _private_headers.set(private)
    # The errors of requests quote the URL with its signature, so none is passed on.
    try:
        timeout = _SECONDS_TO_CONNECT, SECONDS_TO_STALL
        return _session().send(request, stream=True, timeout=timeout, proxies={})
    except requests.TooManyRedirects:
        raise CompatError(f"the server redirects more than {_MOST_REDIRECTS} times") from None
    except CompatError:
        raise
    except ValueError:
        raise CompatError("it is no usable URL, or redirects to none") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise gave_up(error.args[0] if isinstance(error, OSError) else error) from None
    finally:
        current_tries.reset(tokens[0])
        _private_headers.reset(tokens[1])


def _prepared(method: str, url: str, headers: Headers) -> requests.PreparedRequest:
    if not all(_HEADER.fullmatch(f"{name}:{value}") for name, value in headers.items()):
        # The library's own error would quote the header, which may be a token.
        raise CompatError("a header in fsspec's configuration is not one line of text")
    request = requests.PreparedRequest()
    try:
        parts = urlsplit(url)
        account, _, host = parts.netloc.rpartition("@")
        user, _, password = map(unquote_to_bytes, account.partition(":"))
        request.prepare_url(parts._replace(netloc=host).geturl(), params=None)
    except ValueError:
        raise CompatError("not a usable URL") from None
    request.prepare_method(method)
    request.prepare_headers(_HEADERS_FOR_ANY_SERVER | headers)
    request.prepare_cookies({})
    if account:
        request.prepare_auth(HTTPBasicAuth(user, password))
    return request


def _unless_refused(response: Response, tries: Tries) -> Response:
    if response.status < 300:
        return response
    body, reason = release(response), answer_of(response)
    if response.status in TRANSIENT_STATUSES:
        raise gave_up(reason)
    tries.succeeded()
    if response.status in _ABSENT_STATUSES:
        raise FileNotFoundError
    if response.status in (401, 403):
        reason += "; it is not public, or the URL's signature is wrong or has expired"
    elif response.status == 400:
        # Cloud Storage explains this one. Its other errors may quote the request.
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            reason += f": {json.loads(body)['error']['message'][:200]}"
    raise RefusedError(reason, response.status, f"{response.status} {response.reason}")


@cache
def _session() -> requests.Session:
    session = _Session()
    # The adapter reads the environment itself. requests would also put ~/.netrc before the URL.
    session.trust_env = False
    session.max_redirects = _MOST_REDIRECTS
    # A cookie lasts for one chain of redirects, and no request depends on an earlier one.
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=()))
    # One more connection is for the thread that uses the results.
    adapter = _Adapter(pool_maxsize=CONNECTIONS + 1, max_retries=retries.RETRY)
    for scheme in ("http://", "https://"):
        session.mount(scheme, adapter)
    return session


class _Session(requests.Session):
    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """On a redirect, requests guards only ``Authorization``. A token may be in any header."""
        before = response.request
        leaves_server = self.should_strip_auth(before.url, prepared_request.url)  # type: ignore[no-untyped-call]
        for name in _private_headers.get():
            if leaves_server:
                prepared_request.headers.pop(name, None)
            elif name in before.headers:
                prepared_request.headers[name] = before.headers[name]


class _Adapter(HTTPAdapter):
    def send(self, request: Any, *arguments: Any, **options: Any) -> requests.Response:
        """Choose the proxy for each URL of a chain of redirects by itself."""
        url = urlsplit(request.url)
        settings = tuple(map(os.environ.get, _PROXY_VARIABLES))
        options["proxies"] = _proxies(f"{url.scheme}://{url.netloc}", settings)
        try:
            response = super().send(request, *arguments, **options)
        except requests.exceptions.InvalidSchema:
            raise CompatError("a SOCKS proxy needs one more package: pip install pysocks") from None
        except (requests.exceptions.InvalidURL, urllib3.exceptions.LocationValueError):
            if not requests.utils.select_proxy(request.url, options["proxies"]):
                raise
            raise CompatError("HTTP_PROXY, HTTPS_PROXY or ALL_PROXY holds no usable URL") from None
        # Before urllib3 2, a body that breaks off would look whole.
        response.raw.enforce_content_length = True
        return response

    def cert_verify(self, conn: Any, url: str, verify: object, cert: object) -> None:
        """Prepare the pool of connections ``conn``. requests would load certificates for each."""
        conn.ConnectionCls = _noticing_stalls(type(conn).ConnectionCls)
        if conn.scheme == "https":
            paths = tuple(filter(None, map(os.environ.get, _CERTIFICATE_VARIABLES)))
            conn.cert_reqs, conn.conn_kw["ssl_context"] = "CERT_REQUIRED", _trusting(paths)


@cache
def _proxies(server: str, settings: object) -> Mapping[str, str]:
    """Kept until the ``settings`` change, since it would take half of a request's work."""
    return requests.utils.get_environ_proxies(server)


@cache
def _trusting(paths: tuple[str, ...]) -> ssl.SSLContext:
    """Trusts the certificates in these files or folders, or else the system's and requests'."""
    context: ssl.SSLContext = create_urllib3_context()
    if not paths:
        context.load_default_certs()
    for path in paths or [requests.utils.DEFAULT_CA_BUNDLE_PATH]:
        try:
            context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
        except OSError as error:
            raise CompatError(f"cannot read the certificates in {path}: {error.strerror}") from None
    return context


@cache
def _noticing_stalls(connection_class: type) -> type:
    return type(connection_class.__name__, (connection_class,), {"response_class": _TimedResponse})


class _TimedResponse(http.client.HTTPResponse):
    def __init__(self, sock: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp = io.BufferedReader(_TimedReader(sock, self.fp.detach()))


class _TimedReader(io.RawIOBase):
    """Times out when too little comes. A socket's own timeout starts anew with each byte."""

    def __init__(self, sock: Any, stream: Any) -> None:
        self._socket, self._stream = sock, stream
        self._received, self._waited = 0, 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._received >= _FEWEST_BYTES:
            self._received, self._waited = 0, 0.0
        started = time.monotonic()
        if self._waited < SECONDS_TO_STALL:
            self._socket.settimeout(SECONDS_TO_STALL - self._waited)
            with suppress(TimeoutError), waiting_for(self._socket):
                count: int = self._stream.readinto(buffer)
                self._received += count
                self._waited += time.monotonic() - started
                return count
        self._waited = SECONDS_TO_STALL
        raise TimeoutError(
            f"the server is too slow: it sent {self._received:,} bytes in {SECONDS_TO_STALL:g} s"
        )

    def close(self) -> None:
        self._stream.close()
        super().close()


def _hide_queries(record: logging.LogRecord) -> bool:
    """urllib3 logs each URL with its signature. An application's own requests are left alone."""
    if current_tries.get():
        record.msg, record.args = re.sub(r"\?\S+", "?***", record.getMessage()), ()
        record.exc_info = None
    return True


# A logger's filter does not see the records of the loggers below it.
for _module in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_module}").addFilter(_hide_queries)

if hasattr(os, "register_at_fork"):
    # A forked child would share each connection with its parent.
    os.register_at_fork(after_in_child=_session.cache_clear)
