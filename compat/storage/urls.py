"""Locations as text: how a path or URL is spelt, joined and taken apart. Nothing here is read.

A location is a string: a local path, a URL, or either of them continued inside an archive, as in
``old.zip/runs/v1``. Build one from another only with ``join`` and ``parent_of``. It holds no
password or signature, so it may be shown anywhere.
"""

import os
import re
from urllib.parse import quote, unquote

from compat.errors import CompatError, describe
from compat.storage.secrets import hidden

_URL = re.compile(r"([a-z][\w+-]+::)*[a-z][\w+-]+://", re.IGNORECASE)
_WEB_URL = re.compile(r"https?://", re.IGNORECASE)
_CACHES = r"(?:(?:simplecache|filecache|blockcache|cached)::)"
# fsspec joins two URLs with `::`. Any other `::` is part of a name, as in `ft:gpt-4o:acme::AbC1`.
_NEXT_URL = re.compile(rf"::{_CACHES}*[a-z][\w+-]+://", re.IGNORECASE)
# The bucket and the web are read as streams, which fsspec's caches would cut short.
_UNUSED_CACHES = re.compile(rf"\A{_CACHES}+(?=(https?|gs|gcs)://)")
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.gz|tar\.bz2|tar\.xz)(?=/|\Z)", re.IGNORECASE)
ARCHIVE_URL = re.compile(r"(zip|tar)(://|(?=::))")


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
    if _has_archive_suffix(location) and (is_url(location) or os.path.isfile(location)):
        return join(location, "")
    return location


def _has_archive_suffix(location: str) -> bool:
    return any(
        found.end() == len(found.string)
        for found in ARCHIVE_SUFFIX.finditer(split_tail(location)[0])
    )


def _from_archive_url(url: str) -> str:
    """Turn fsspec's ``zip://runs/v1::old.zip`` into ``old.zip/runs/v1``."""
    head, tail = split_tail(url)
    cuts = [found.start() for found in re.finditer("::", url)]
    if not tail and not cuts:
        raise CompatError("the URL names no archive; write zip://FOLDER::ARCHIVE", file=url)
    if not tail or ":" not in head.partition("::")[0][3:]:
        cut = next((at for at in cuts if os.path.isfile(url[at + 2 :])), cuts[0 if tail else -1])
        head, tail = url[:cut], url[cut:]
    archive = as_location(tail[2:])
    names = [name for name in head[len("zip://") :].split("/") if name] or [""]
    if _has_archive_suffix(tail[2:]):
        return join(archive, *names)
    whole = archive if is_url(archive) else f"file://{os.path.abspath(archive)}"
    return f"{url[:3]}://{'/'.join(names)}::{whole}"


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_web(location: str) -> bool:
    return _WEB_URL.match(location) is not None


def is_object_store(url: str) -> bool:
    """These have neither folders nor a rename, and an upload appears whole or not at all."""
    return url.partition("://")[0] in {"abfs", "az", "gcs", "gs", "memory", "s3", "s3a"}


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
