"""JSON to text in HELM's layout: the text of ``json.dumps(value, indent=2)``, ten times as fast."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import ujson

# No string can match, since a string's line ends with a quote.
_SHORT_EXPONENT = re.compile(r"-(?<=e-)(?=\d,?$)", re.MULTILINE)


@dataclass(frozen=True)
class LongList:
    """A list that is written a batch of items at a time, and never held whole."""

    batches: Iterable[list[Any]]


def indented(value: Any) -> str:
    text = ujson.dumps(value, indent=2, escape_forward_slashes=False)
    # The two places where ujson and json differ in spelling.
    text = _SHORT_EXPONENT.sub("-0", text)
    return text.replace("\x7f", "\\u007f") if "\x7f" in text else text


def pieces(document: Any) -> Iterator[str]:
    """The text of a document. The document, or members of it, may be a ``LongList``."""
    if isinstance(document, LongList):
        yield from _list_pieces(document, is_member=False)
    elif isinstance(document, dict) and document:
        for index, (key, value) in enumerate(document.items()):
            yield "," if index else "{"
            if isinstance(value, LongList):
                yield f"\n  {indented(key)}: "
                yield from _list_pieces(value, is_member=True)
            else:
                yield indented({key: value})[1:-2]
        yield "\n}"
    else:
        yield indented(document)


def _list_pieces(items: LongList, is_member: bool) -> Iterator[str]:
    opener = "["
    for batch in filter(None, items.batches):
        yield opener
        # Wrapping gives the items the indentation of their place in the file.
        yield indented([batch])[5:-6] if is_member else indented(batch)[1:-2]
        opener = ","
    yield "[]" if opener == "[" else "\n  ]" if is_member else "\n]"
