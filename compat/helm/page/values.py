"""Turns values into the text that HELM's page shows for them."""

import json
import re
from typing import Any

# Scripts from Thai onward break between characters without help.
_UNBROKEN = re.compile(r"[^\s\u0e00-\U0010ffff]{60}(?=\S)")


def shown(value: Any) -> str:
    """Text as it is, unless it could be taken for another value, as ``"0"`` could for ``0``."""
    if isinstance(value, str) and value and value == value.strip() and not _reads_as_json(value):
        return value
    return json.dumps(value, ensure_ascii=False)


def _reads_as_json(text: str) -> bool:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    # A list or an object with members is shown leaf by leaf, so its text is like no leaf.
    return not (value and isinstance(value, (dict, list)))


def listed(leaves: dict[str, Any]) -> dict[str, str]:
    """Each leaf as text, since JavaScript would round a large integer and show 1.0 as 1."""
    # The page takes an object with a key named "constructor" for a leaf.
    return {
        '["constructor"]' if path == "constructor" else _wrapped(path): _wrapped(shown(leaf))
        for path, leaf in leaves.items()
    }


def _wrapped(text: str) -> str:
    """The page breaks lines only at spaces, and grows as wide as its longest word."""
    return _UNBROKEN.sub("\\g<0>\n", text)
