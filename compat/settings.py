"""The TOML that users write: ``[tool.helm-compat]`` in ``pyproject.toml``, steps and layouts.

Commands and functions both read it here, so that they give the same result in the same folder.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from compat.errors import CompatError, describe, in_file, mismatch
from compat.paths import Keys, leaves, parse_path
from compat.storage.toml import read_toml
from compat.values import copy_json

T = TypeVar("T")

SETTINGS_KEYS = ("tool", "helm-compat")
_FORMAT = 1
_WRONG_KEY = re.compile(
    r"Object (?:(?P<missing>missing required)|contains unknown) field `(?P<key>.*)`"
)
# Python refuses to print a number that is much longer.
_MOST_BITS = 4000


def project_files(source: Path | None = None) -> list[Path]:
    """The ``pyproject.toml`` files that apply: the working directory's, then that of ``source``."""
    folders = [Path()]
    if source is not None:
        folders += [source, source.parent] if source.name == "src" else [source]
    return [file for folder in folders if (file := folder / "pyproject.toml").is_file()]


def read_settings(file: Path, *keys: str) -> dict[str, Any]:
    """The table ``[tool.helm-compat]``, or the one at ``keys`` in it. It is empty if absent.

    Raises ``CompatError`` if the file is not TOML, or holds something else than a table there.
    """
    table, path = read_toml(file), (*SETTINGS_KEYS, *keys)
    with in_file(file):
        for depth, key in enumerate(path, 1):
            table = validated(table.get(key, {}), dict, path[:depth])
    return table


def project_steps_file(files: Iterable[Path]) -> Path | None:
    """The steps file that the first of these ``pyproject.toml`` files names, if one does."""
    for file in files:
        if (name := read_settings(file).get("steps")) is not None:
            with in_file(file):
                return file.parent / validated(name, str, (*SETTINGS_KEYS, "steps"))
    return None


def validated(value: Any, cls: type[T], keys: Keys = ()) -> T:
    """A TOML value as a ``cls``. Raises ``CompatError`` with the place, starting at ``keys``."""
    try:
        return msgspec.convert(value, cls)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).partition(" - at `$")
        inner = parse_path(place.rstrip("`").removeprefix(".").partition("[...]")[0]) or ()
        if named := _WRONG_KEY.fullmatch(reason):
            reason = "this key is missing" if named["missing"] else "unknown setting"
            inner = (*inner, named["key"])
        reason = reason[0].lower() + reason[1:].replace("object", "table")
        raise CompatError(reason, keys=(*keys, *inner)) from None


def read_versioned(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys of a steps or layout file apart from ``format``. Raises ``CompatError``."""
    stored = read_toml(path)
    with in_file(path):
        settings: dict[str, Any] = copy_json(stored)
        for keys, leaf in leaves(settings):
            if isinstance(leaf, int) and leaf.bit_length() > _MOST_BITS:
                raise CompatError("this number has over a thousand digits", keys=keys)
        if (number := settings.pop("format", None)) != _FORMAT:
            raise _wrong_format(number).within("format")
    return settings


def _wrong_format(number: Any) -> CompatError:
    if number is None:
        return CompatError(f"this key is missing; begin the file with `format = {_FORMAT}`")
    if type(number) is int and number > _FORMAT:
        return CompatError(
            f"expected `format = {_FORMAT}`; {describe(number)} needs a later helm-compat"
        )
    advice = ", without quotes" if isinstance(number, str) else ""
    return mismatch(f"the number {_FORMAT}{advice}", number)
