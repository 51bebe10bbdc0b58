"""Puts what a run entry asked for into the run's name.

The name is a folder, and HELM's page puts it in addresses and regular expressions without
escaping it, so only letters, digits and ``_.-`` are safe.
"""

import json
import re
from pathlib import PurePath
from typing import Any

from compat.helm.entries.syntax import Numeral, read_values
from compat.labels.excerpts import digest
from compat.values import exact_text

_SAFE = re.compile(r"[A-Za-z0-9_.-]{1,60}")
_LONGEST_HINT = 24
# File systems allow 255 bytes, and HELM may still add the entry's groups.
_LONGEST_NAME = 230


def value_name(value: Any, file: str | None = None) -> str:
    """The value itself where that is safe, and otherwise a hint of it and a digest."""
    text = value.replace("/", "_") if isinstance(value, str) else json.dumps(value)
    # The text "60" must not take the name of the number 60.
    if _SAFE.fullmatch(text) and type(_read_back(text)) is type(value):
        return text
    hint = re.sub(r"[^A-Za-z0-9]+", "_", PurePath(file).stem if file else text)
    return f"{hint.strip('_')[:_LONGEST_HINT]}-{digest(exact_text(value))}".lstrip("-")


def _read_back(text: str) -> Any:
    (value,) = read_values("", text)
    return value.value if isinstance(value, Numeral) else value


def key_name(key: str) -> str:
    return key if _SAFE.fullmatch(key) else value_name(key)


def extended_name(name: str, settings: list[str]) -> str:
    """Add ``key=value`` settings to a name, or as many as fit and a digest of them all."""
    start = name + ("," if ":" in name else ":")
    kept, mark = list(settings), list[str]()
    while kept and len((start + ",".join(kept + mark)).encode()) > _LONGEST_NAME:
        kept.pop()
        mark = [f"more={digest(','.join(settings))}"]
    return start + ",".join(kept + mark)
