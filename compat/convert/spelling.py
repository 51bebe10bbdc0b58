"""Lets msgspec write the very text that Python's ``json`` would, which is quicker than ujson.

msgspec leaves characters beyond ASCII unescaped, writes NaN as null, and has its own spelling for
very small and very large floats. Such values are handed to it as finished text.
"""

import json
from json.encoder import encode_basestring_ascii
from math import isfinite
from typing import Any

import msgspec

from compat.storage.json_stream import indented

# For each type, the source of a test that msgspec spells ``value`` as ``json`` does.
SPELT_ALIKE = {
    str: "value.isascii()",
    float: "(1e-4 <= value < 1e16 or value == 0.0 or -1e16 < value <= -1e-4)",
}


def spelt(value: Any) -> Any:
    """A JSON value, with finished text in place of all that msgspec might spell its own way."""
    cls = type(value)
    if cls is str:
        return value if value.isascii() else msgspec.Raw(encode_basestring_ascii(value))
    if cls is float and isfinite(value):
        return value if 1e-4 <= abs(value) < 1e16 else msgspec.Raw(repr(value))
    if cls is list:
        return [spelt(item) for item in value]
    if cls is dict and "".join(value).isascii():
        return {key: spelt(child) for key, child in value.items()}
    return value if value is None or cls in (int, bool) else msgspec.Raw(json.dumps(value))


def text_of(value: Any) -> str:
    """HELM's layout for a value that is already ``spelt``."""
    compact = msgspec.json.encode(value).replace(b"\x7f", b"\\u007f")
    try:
        return msgspec.json.format(compact, indent=2).decode()
    except msgspec.DecodeError:
        # It refuses NaN and half a surrogate pair.
        return indented(json.loads(compact))
