"""Keeps a URL's password and signed query out of everything but the request itself.

``hidden`` puts ``***`` in their place when a user's URL comes in, and only a store calls
``revealed``. So no row, report, error or journal can hold them.
"""

import re
import threading

from compat.errors import CompatError

_MARK = "***"
_IS_MARK = re.compile(r"\*\*\*\d*")
_PARTS = re.compile(
    # In the URLs of these stores, what looks like a host is the start of a path.
    r"(?<![\w+-])(?!(?:file|local|memory|tar|zip):)(?P<scheme>[a-z][\w+-]+)://"
    # What follows a colon and is no port is a password, even with an unescaped slash in it.
    r"(?:(?P<user>[^/?]*|[^/?@:\[]*:(?!\d*[/?])[^@]*)@)?(?P<host>[^/?]*)"
    r"(?:(?P<path>[^?]*)\?(?P<query>.+))?",
    re.IGNORECASE | re.DOTALL,
)

# The text that each mark stands for, by host and by the part of the URL.
Secrets = dict[tuple[str, str, str], str]
known: Secrets = {}
_lock = threading.Lock()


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
            if (host, part, found[part]) not in known:
                raise CompatError(f"{_MARK} stands for a password or signature; give the whole URL")
            location = _replaced(location, found, part, known[host, part, found[part]])
    return location


def secrets_of(location: str) -> Secrets:
    """What another process must add to ``known`` before it can read the location."""
    keys = [(host, part, found[part]) for host, part, found in _secret_parts(location)]
    return {key: known[key] for key in keys if key in known}


def without_marks(location: str) -> str:
    """The place alone, which stays the same when its password changes."""
    return re.sub(r"(?<=://)\*\*\*\d*@|\?\*\*\*\d*\Z", "", location)


def _secret_parts(url: str) -> list[tuple[str, str, re.Match[str]]]:
    """From the last to the first, so that replacing one does not move the others."""
    parts = []
    for found in _PARTS.finditer(url):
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
    with _lock:
        mark, count = _MARK, 1
        while known.setdefault((host, part, mark), secret) != secret:
            count += 1
            mark = f"{_MARK}{count}"
        return mark
