"""The one HTTP client: urllib3, with pooled connections, retries and proxies."""

import base64
import json
import logging
import os
import re
import urllib.request
import warnings
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import unquote, urljoin

import urllib3
from urllib3 import exceptions
from urllib3.util import Url, make_headers, parse_url
from urllib3.util.ssl_ import create_urllib3_context

from compat.errors import CompatError
from compat.storage.entries import RefusedError
from compat.storage.secrets import revealed

TIMEOUT = 60
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_LONGEST_PAUSE = 30
_MOST_REDIRECTS = 10
_CONNECTIONS_KEPT = 32
# An answer that is not wanted is read to its end, which keeps its connection, if it is this short.
_SHORT_ANSWER = 16 << 10
_PROXY_VARIABLES = [
    spelt(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for spelt in (str, str.upper)
]
_HEADER = re.compile(r"[!-~]+:[\t -\xff]*")

Headers = dict[str, str]
# The class has another name and other annotations in urllib3 1.26.
Response = Any


class Retry(urllib3.Retry):
    def get_retry_after(self, response: Response) -> float | None:
        with suppress(exceptions.InvalidHeader, ValueError, OverflowError):
            return min(super().get_retry_after(response) or 0, _LONGEST_PAUSE)
        return None

    def increment(self, *arguments: Any, **options: Any) -> "Retry":
        for cause in getattr(options.get("error"), "args", ()):
            # As a ValueError, whether `ssl` or urllib3 itself has refused the certificate.
            if isinstance(options["error"], exceptions.SSLError) and isinstance(cause, ValueError):
                raise CompatError(f"the server's certificate is not trusted: {cause}")
        return super().increment(*arguments, **options)


# Waits 0, 0.5, 1, 2 and 4 seconds.
RETRY = Retry(5, status_forcelist=PASSING_STATUSES, backoff_factor=0.25, raise_on_status=False)

_is_requesting = ContextVar("is_requesting", default=False)


def _hide_queries(record: logging.LogRecord) -> bool:
    """urllib3 logs each URL with its signature. An application's own requests are left alone."""
    if _is_requesting.get():
        record.msg, record.args = re.sub(r"\?\S+", "?***", record.getMessage()), ()
        record.exc_info = None
    return True


# A logger's filter does not see the records of the loggers below it.
for _module in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_module}").addFilter(_hide_queries)


def after_fault(retry: Retry | None, cause: object) -> Retry:
    """Wait before a further try at what urllib3 cannot repeat itself, such as a broken body.

    ``retry`` is what the last call returned, or None at the first fault in a row. Raises
    ``CompatError`` when the tries are used up.
    """
    try:
        retry = (retry or RETRY).increment("GET", "")
    except exceptions.MaxRetryError:
        raise _gave_up(cause) from None
    retry.sleep()
    return retry


def _gave_up(cause: object) -> CompatError:
    # urllib3 wraps the cause, and its own text quotes the URL with its signature.
    while isinstance(cause, exceptions.HTTPError):
        inner = cause.__cause__ or getattr(cause, "reason", None) or cause.__context__
        cause = inner or (cause.args[-1] if cause.args else type(cause).__name__)
    return CompatError(f"gave up after {int(RETRY.total or 0) + 1} tries: {cause}")


def send(location: str, headers: Headers, method: str = "GET") -> Response:
    """The server's answer with its body unread. Give it to ``release`` when done.

    Redirects are followed, and only the URL's own server gets ``headers`` and the password.
    Raises ``FileNotFoundError``, ``RefusedError`` for another error status, or ``CompatError``.
    """
    if not all(_HEADER.fullmatch(f"{name}:{value}") for name, value in headers.items()):
        # The library's own error would quote the header, which may be a token.
        raise CompatError("a header in fsspec's configuration is not one line of text")
    first = url = _parsed(revealed(location).replace("#", "%23"))
    # With this, Google Cloud Storage sends a gzipped object as stored, with length and checksum.
    for_any = {"Accept-Encoding": "gzip", "User-Agent": "helm-compat"}
    for_any |= {name: headers[name] for name in ("Range", "If-Range") if name in headers}
    for_own = for_any | headers | _password(first)
    for _ in range(_MOST_REDIRECTS):
        response = _request(method, url, for_own if _is_same_server(first, url) else for_any)
        if response.status < 300:
            return response
        body = release(response)
        if not (target := response.get_redirect_location()):
            raise _refusal(response, body)
        url = _parsed(target, relative_to=url)
    raise CompatError(f"the server redirects more than {_MOST_REDIRECTS} times")


def release(response: Response) -> bytes:
    """Hand the connection back for the next request. Returns the start of what was unread."""
    rest = b""
    with suppress(exceptions.HTTPError, OSError):
        if not response.isclosed() and (response.length_remaining or 0) <= _SHORT_ANSWER:
            rest = response.read(_SHORT_ANSWER, decode_content=False)
    response.close()
    response.release_conn()
    return rest


def _parsed(text: str, relative_to: Url | None = None) -> Url:
    with suppress(ValueError):
        url = parse_url(urljoin(relative_to.url, text) if relative_to else text)
        if url.host and url.scheme in ("http", "https"):
            return url
    raise CompatError("redirected to no usable URL" if relative_to else "not a usable URL")


def _password(url: Url) -> Headers:
    if not url.auth:
        return {}
    user, _, password = map(unquote, url.auth.partition(":"))
    return {"Authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}


def _is_same_server(first: Url, url: Url) -> bool:
    """A step from http up to https stays on the server. The step down would expose a password."""
    usual = {"http": 80, "https": 443}
    ends = [(each.scheme, each.port or usual[str(each.scheme)]) for each in (first, url)]
    return first.host == url.host and (ends[0] == ends[1] or ends == [*usual.items()])


def _request(method: str, url: Url, headers: Headers) -> Response:
    token = _is_requesting.set(True)
    try:
        return _pool(_proxy_for(url), url.scheme == "https").urlopen(
            method,
            url._replace(auth=None, fragment=None).url,
            headers=headers,
            retries=RETRY,
            timeout=TIMEOUT,
            redirect=False,
            preload_content=False,
            decode_content=False,
            enforce_content_length=True,
        )
    except exceptions.HTTPError as error:
        raise _gave_up(error) from None
    finally:
        _is_requesting.reset(token)


def _proxy_for(url: Url) -> str | None:
    return _proxy(str(url.scheme), url.netloc or "", tuple(map(os.environ.get, _PROXY_VARIABLES)))


@cache
def _proxy(scheme: str, host: str, settings: object) -> str | None:
    """Kept until the ``settings`` change, since it would take a quarter of a request's work."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy if proxy and not urllib.request.proxy_bypass(host) else None


@cache
def _pool(proxy: str | None, is_secure: bool) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _CONNECTIONS_KEPT}
    if is_secure:
        # Otherwise each connection would load the certificates anew.
        options["ssl_context"] = create_urllib3_context()
        options["ssl_context"].load_default_certs()
    if proxy is None:
        return urllib3.PoolManager(**options)
    try:
        url = parse_url(proxy if "://" in proxy else f"http://{proxy}")
        if str(url.scheme).startswith("socks"):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", exceptions.DependencyWarning)
                from urllib3.contrib.socks import SOCKSProxyManager
            return SOCKSProxyManager(url.url, **options)
        headers = make_headers(proxy_basic_auth=unquote(url.auth)) if url.auth else None
        return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=headers, **options)
    except ImportError:
        raise CompatError("a SOCKS proxy needs one more package: pip install pysocks") from None
    except ValueError:
        raise CompatError("HTTP_PROXY, HTTPS_PROXY or ALL_PROXY holds no usable URL") from None


def _refusal(response: Response, body: bytes) -> Exception:
    answer = f"{response.status} {response.reason}"
    reason = f"the server answered {answer}"
    if response.status in (404, 410):
        return FileNotFoundError()
    if response.status in PASSING_STATUSES:
        return _gave_up(reason)
    if response.status in (401, 403):
        reason += "; it is not public, or the URL's signature is wrong or has expired"
    elif response.status == 400:
        # Cloud Storage explains this one. Its other errors may quote the request.
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            reason += f": {json.loads(body)['error']['message'][:200]}"
    return RefusedError(reason, response.status, answer)


if hasattr(os, "register_at_fork"):
    # A forked child would share each connection with its parent.
    os.register_at_fork(after_in_child=_pool.cache_clear)
