"""Ways in which a reader can spoil a value. Each takes one value and gives what comes back."""

import html
import json
import math
import re
import struct
import unicodedata
from urllib.parse import unquote


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def _single_precision(number):
    return struct.unpack("f", struct.pack("f", number))[0] if abs(number) < 1e38 else number


def _finite(change):
    return lambda number: change(number) if math.isfinite(number) else number


def _sorted(items, **options):
    return sorted(items, key=lambda item: json.dumps(item, sort_keys=True), **options)


TEXT = {
    "trims the start": str.lstrip,
    "trims the end": str.rstrip,
    "collapses spaces": lambda text: re.sub(" +", " ", text),
    "normalizes line endings": lambda text: text.replace("\r\n", "\n"),
    "expands tabs": str.expandtabs,
    "lowers": str.lower,
    "composes": lambda text: unicodedata.normalize("NFC", text),
    "decomposes": lambda text: unicodedata.normalize("NFD", text),
    "folds ligatures": lambda text: text.replace("\ufb01", "fi"),
    "drops astral characters": lambda text: re.sub("[\U00010000-\U0010ffff]", "", text),
    "drops control characters": lambda text: re.sub("[\x00-\x08]", "", text),
    "drops a byte-order mark": lambda text: text.replace("\ufeff", ""),
    "unescapes HTML": html.unescape,
    "unquotes": unquote,
    "reads numbers": _parsed,
    "takes empty for null": lambda text: text or None,
}
FLOAT = {
    "rounds to 15 digits": _finite(lambda number: float(f"{number:.15g}")),
    "rounds to 20 places": _finite(lambda number: round(number, 20)),
    "uses single precision": _single_precision,
    "writes 2.0 as 2": _finite(lambda number: int(number) if number.is_integer() else number),
    "drops the sign": abs,
    "drops the sign of zero": lambda number: number + 0.0,
    "clamps to 1": _finite(lambda number: min(number, 1.0)),
    "takes 0.0 for null": lambda number: number or None,
    "takes NaN for null": lambda number: None if math.isnan(number) else number,
    "caps infinity": lambda number: min(number, 1e308),
    "caps negative infinity": lambda number: max(number, -1e308),
}
WHOLE = {
    "writes a float": float,
    "writes a string": str,
    "goes through a double": lambda number: int(float(number)),
    "wraps at 32 bits": lambda number: (number + 2**31) % 2**32 - 2**31,
    "takes 0 for null": lambda number: number or None,
}
BOOLEAN = {
    "writes a number": int,
    "is always true": lambda _: True,
    "is always false": lambda _: False,
}
LIST = {
    "sorts": _sorted,
    "sorts downwards": lambda items: _sorted(items, reverse=True),
    "reverses": lambda items: items[::-1],
    "drops repeats": lambda items: list({json.dumps(item): item for item in items}.values()),
    "keeps the first two": lambda items: items[:2],
    "takes empty for null": lambda items: items or None,
}
MAPPING = {
    "lowers keys": lambda mapping: {key.lower(): item for key, item in mapping.items()},
    "trims keys": lambda mapping: {key.strip(): item for key, item in mapping.items()},
    "drops falsy members": lambda mapping: {key: item for key, item in mapping.items() if item},
    "keeps the first member": lambda mapping: dict(list(mapping.items())[:1]),
    "takes empty for null": lambda mapping: mapping or None,
}
BY_TYPE = {str: TEXT, float: FLOAT, int: WHOLE, bool: BOOLEAN, list: LIST, dict: MAPPING}


def at_any_depth(kind, mutation):
    """Applies the mutation to each value of that type within a value."""

    def mutate(value):
        if type(value) is dict:
            value = {key: mutate(item) for key, item in value.items()}
        elif type(value) is list:
            value = [mutate(item) for item in value]
        return mutation(value) if type(value) is kind else value

    return mutate
