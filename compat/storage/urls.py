"""Locations as text: how a path or URL is spelt, joined and taken apart. Nothing here is read.

A location is a string: a local path, a URL, or either of them continued inside an archive, as in
``old.zip/runs/v1``. Build one from another only with ``join`` and ``parent_of``.

A location has ``***`` in place of a URL's password or signed query, and only a store calls
``revealed``. So no row, report, error or journal can hold a secret.
"""

import os
import re
import threading
from urllib.parse import quote, unquote

from compat.errors import CompatError, describe

_URL = re.compile(r"([a-z][\w+-]+::)*[a-z][\w+-]+://", re.IGNORECASE)
_WEB_URL = re.compile(r"https?://", re.IGNORECASE)
_CACHES = r"(?:(?:simplecache|filecache|blockcache|cached)::)"
# fsspec joins two URLs with `::`. Any other `::` is part of a name, as in `ft:gpt-4o:acme::AbC1`.
_NEXT_URL = re.compile(rf"::{_CACHES}*[a-z][\w+-]+://", re.IGNORECASE)
# The bucket and the web are read as streams, which fsspec's caches would cut short.
_UNUSED_CACHES = re.compile(rf"\A{_CACHES}+(?=(https?|gs|gcs)://)")
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.gz|tar\.bz2|tar\.xz)(?=/|\Z)", re.IGNORECASE)
ARCHIVE_URL = re.compile(r"(zip|tar)(://|(?=::))")

_MARK = "***"
_IS_MARK = re.compile(r"\*\*\*\d*")
_PARTS_OF_A_URL = re.compile(
    # In the URLs of these stores, what looks like a host is the start of a path.
    r"(?<![\w+-])(?!(?:file|local|memory|tar|zip):)(?P<scheme>[a-z][\w+-]+)://"
    # What follows a colon and is no port is a password, even with an unescaped slash in it.
    r"(?:(?P<user>[^/?]*|[^/?@:\[]*:(?!\d*[/?])[^@]*)@)?(?P<host>[^/?]*)"
    r"(?:(?P<path>[^?]*)\?(?P<query>.+))?",
    re.IGNORECASE | re.DOTALL,
)

# The text that each mark stands for, by host and by the part of the URL.
Secrets = dict[tuple[str, str, str], str]
known_secrets: Secrets = {}
_secrets_lock = threading.Lock()


def as_location(path: str | os.PathLike[str]) -> str:
    """The location that a user means. Raises ``CompatError`` if ``path`` is no path or URL.

    That of an archive ends in ``/``, as it is a folder.

    >>> as_location("https://me:secret@example.org/old.zip?signature=abc")
    'https://***@example.org/old.zip/?***'
    """
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text or "\0" in text:
        raise CompatError(f"expected a path or URL, found {describe(text)}")
    if is_url(text) or ARCHIVE_URL.match(text):
        text = hidden(text)
    if ARCHIVE_URL.match(text):
        return _from_archive_url(text)
    location = _UNUSED_CACHES.sub("", text).removeprefix("file://").removeprefix("local://")
    if has_archive_suffix(location) and (is_url(location) or os.path.isfile(location)):
        return join(location, "")
    return location


def has_archive_suffix(location: str) -> bool:
    path = split_tail(location)[0]
    return any(found.end() == len(path) for found in ARCHIVE_SUFFIX.finditer(path))


def _from_archive_url(url: str) -> str:
    """Turn fsspec's ``zip://runs/v1::old.zip`` into ``old.zip/runs/v1``."""
    head, tail = split_tail(url)
    cuts = [found.start() for found in re.finditer("::", url)]
    if not tail and not cuts:
        raise CompatError("the URL names no archive; write zip://FOLDER::ARCHIVE", file=url)
    if not tail or ":" not in head.partition("::")[0][3:]:
        # The archive is a local path. Either side may have a `::` in a name.
        cut = next((at for at in cuts if os.path.isfile(url[at + 2 :])), cuts[0 if tail else -1])
        head, tail = url[:cut], url[cut:]
    archive = as_location(tail[2:])
    names = [name for name in head[len("zip://") :].split("/") if name] or [""]
    if has_archive_suffix(tail[2:]):
        return join(archive, *names)
    whole = archive if is_url(archive) else f"file://{os.path.abspath(archive)}"
    return f"{url[:3]}://{'/'.join(names)}::{whole}"


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_web(location: str) -> bool:
    return _WEB_URL.match(location) is not None


def server_of(url: str) -> str:
    """The scheme with the host or bucket, such as ``s3://runs``."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.partition('/')[0]}"


def split_tail(location: str) -> tuple[str, str]:
    """The path, and what follows it: a web URL's query, or the next URL of an fsspec chain."""
    found = None
    if is_web(location):
        found = re.search(r"\?", location)
    elif start := _URL.match(location):
        found = _NEXT_URL.search(location, start.end())
    return (location[: found.start()], location[found.start() :]) if found else (location, "")


def join(location: str, *names: str) -> str:
    if not (names and is_url(location)):
        return os.path.join(location, *names)
    path, tail = split_tail(location)
    if is_web(location):
        names = tuple(quote(name, safe="/:,=@", errors="surrogatepass") for name in names)
    return "/".join([path.removesuffix("/"), *names]) + tail


def name_of(location: str) -> str:
    if "://" not in location:
        return os.path.basename(location.rstrip("/"))
    name = os.path.basename(split_tail(location)[0].rstrip("/"))
    return unquote(name) if is_web(location) else name


def parent_of(location: str) -> str:
    path, tail = split_tail(location)
    start = _URL.match(path)
    if start is None:
        return os.path.dirname(path.rstrip("/"))
    return start[0] + path[start.end() :].rstrip("/").rpartition("/")[0] + tail


def absolute(location: str) -> str:
    """The same place for a worker that has another working directory."""
    return location if is_url(location) else os.path.join(os.getcwd(), location)


def names_below(location: str, root: str) -> list[str] | None:
    """The way down from one canonical location to another; None if there is none."""
    (inner, inner_tail), (outer, outer_tail) = split_tail(location), split_tail(root)
    names, above = (path.replace(os.sep, "/").rstrip("/").split("/") for path in (inner, outer))
    is_below = inner_tail == outer_tail and names[: len(above)] == above
    return [name for name in names[len(above) :] if name] if is_below else None


def hidden(url: str) -> str:
    """The URL with a mark for each secret. A host's second password is ``***2``, and so on."""
    for host, part, found in _secret_parts(url):
        if not _IS_MARK.fullmatch(found[part]):
            url = _replaced(url, found, part, _mark_for(host, part, found[part]))
    return url


def revealed(location: str) -> str:
    """The URL to request. Raises ``CompatError`` for one that was copied from a report."""
    for host, part, found in _secret_parts(location):
        if _IS_MARK.fullmatch(found[part]):
            if (host, part, found[part]) not in known_secrets:
                raise CompatError(f"{_MARK} stands for a password or signature; give the whole URL")
            location = _replaced(location, found, part, known_secrets[host, part, found[part]])
    return location


def secrets_of(location: str) -> Secrets:
    """What another process must add to ``known_secrets`` before it can read the location."""
    keys = [(host, part, found[part]) for host, part, found in _secret_parts(location)]
    return {key: known_secrets[key] for key in keys if key in known_secrets}


def without_marks(location: str) -> str:
    """The place alone, which stays the same when its password changes."""
    return re.sub(r"(?<=://)\*\*\*\d*@|\?\*\*\*\d*\Z", "", location)


def _secret_parts(url: str) -> list[tuple[str, str, re.Match[str]]]:
    """From the last to the first, so that replacing one does not move the others."""
    parts = []
    for found in _PARTS_OF_A_URL.finditer(url):
        is_web = found["scheme"].lower() in ("http", "https")
        # On the web, a name alone may be a token. Azure has its container there.
        user = found["user"]
        if user and (is_web or ":" in user or _IS_MARK.fullmatch(user)):
            parts.append((found["host"], "user", found))
        if found["query"] and is_web:
            parts.append((found["host"], "query", found))
    return parts[::-1]


def _replaced(url: str, found: re.Match[str], part: str, text: str) -> str:
    return url[: found.start(part)] + text + url[found.end(part) :]


def _mark_for(host: str, part: str, secret: str) -> str:
    with _secrets_lock:
        mark, count = _MARK, 1
        while known_secrets.setdefault((host, part, mark), secret) != secret:
            count += 1
            mark = f"{_MARK}{count}"
        return mark
