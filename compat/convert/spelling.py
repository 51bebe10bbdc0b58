"""Lets msgspec write the very text that Python's ``json`` would, which is quicker than ujson.

msgspec leaves characters beyond ASCII unescaped, writes NaN as null, and has its own spelling for
very small and very large floats. Such values are handed to it as finished text.
"""

import json
import math
from json.encoder import encode_basestring_ascii
from typing import Any

import msgspec

from compat.storage.json_stream import indented

# Python spells a float without an exponent from the first size up to the second.
_SMALL, _LARGE = 1e-4, 1e16
# For each type, the source of a test that ``{0}`` needs no finished text.
SPELT_ALIKE = {
    str: "{0}.isascii()",
    float: f"({_SMALL} <= {{0}} < {_LARGE} or {{0}} == 0.0 or -{_LARGE} < {{0}} <= -{_SMALL})",
}


def spelt(value: Any) -> Any:
    """A JSON value, with finished text in place of all that msgspec might spell its own way."""
    cls = type(value)
    if cls is str:
        return value if value.isascii() else msgspec.Raw(encode_basestring_ascii(value))
    if cls is float and math.isfinite(value):
        return value if _SMALL <= abs(value) < _LARGE else msgspec.Raw(repr(value))
    if cls is list:
        return [spelt(item) for item in value]
    if cls is dict:
        return with_spelt_keys({key: spelt(child) for key, child in value.items()})
    return value if value is None or cls in (int, bool) else msgspec.Raw(json.dumps(value))


def with_spelt_keys(members: dict[str, Any]) -> Any:
    """As ``spelt``, for an object whose values already are."""
    if all(type(key) is str and key.isascii() for key in members):
        return members
    return msgspec.Raw(json.dumps({key: json_of(child) for key, child in members.items()}))


def json_of(value: Any) -> Any:
    """The plain JSON value of one that is ``spelt``."""
    return msgspec.to_builtins(value, enc_hook=_parse_finished_text)


def _parse_finished_text(text: msgspec.Raw) -> Any:
    return json.loads(bytes(text))


def text_of(value: Any) -> str:
    """HELM's layout for a value that is ``spelt``."""
    compact = msgspec.json.encode(value).replace(b"\x7f", b"\\u007f")
    try:
        return msgspec.json.format(compact, indent=2).decode()
    except msgspec.DecodeError:
        # It refuses NaN and half a surrogate pair.
        return indented(json.loads(compact))
