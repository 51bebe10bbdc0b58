"""What a steps file and a layout file have in common: TOML that begins with its format."""

import os
from typing import Any

from compat.errors import CompatError, describe, in_file, mismatch
from compat.paths import leaves
from compat.storage.toml import read_toml
from compat.values import copy_json

FORMAT = 1
# Python refuses to print a number that is much longer.
_MOST_BITS = 4000


def read_versioned(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's other keys, with values that JSON can hold. Raises ``CompatError``."""
    stored = read_toml(path)
    with in_file(path):
        settings: dict[str, Any] = copy_json(stored)
        for keys, leaf in leaves(settings):
            if isinstance(leaf, int) and leaf.bit_length() > _MOST_BITS:
                raise CompatError("this number has over a thousand digits", keys=keys)
        if (number := settings.pop("format", None)) != FORMAT:
            raise _wrong_format(number).within("format")
    return settings


def _wrong_format(number: Any) -> CompatError:
    if number is None:
        return CompatError(f"this key is missing; begin the file with `format = {FORMAT}`")
    if type(number) is int and number > FORMAT:
        return CompatError(
            f"expected `format = {FORMAT}`; {describe(number)} needs a later helm-compat"
        )
    return mismatch(f"the number {FORMAT}" + ", without quotes" * isinstance(number, str), number)
