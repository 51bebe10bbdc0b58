"""JSON to text in HELM's layout: the text of ``json.dumps(value, indent=2)``, ten times as fast."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ujson

from compat.files.documents import Part

# No string can match, since a string's line ends with a quote.
_SHORT_EXPONENT = re.compile(r"-(?<=e-)(?=\d,?$)", re.MULTILINE)


def indented(value: Any) -> str:
    text = ujson.dumps(value, indent=2, escape_forward_slashes=False)
    # The two places where ujson and json differ in spelling.
    text = _SHORT_EXPONENT.sub("-0", text)
    return text.replace("\x7f", "\\u007f") if "\x7f" in text else text


def stream(batches: Iterable[Part], shell: Callable[[bool], Any]) -> Iterator[str]:
    """The text of a document in pieces.

    ``shell(complete)`` gives the document with its long list empty. It is asked at the first
    batch for what precedes the list, and after the last for everything.
    """
    opening = None
    for batch in batches:
        depth = len(batch.keys)
        if opening is None:
            opening = f'\n  "{batch.keys[0]}": [' if depth else "["
            before, _, _ = indented(shell(False)).partition(opening)
            yield before + opening
        else:
            yield ","
        # Wrapping gives the items the indentation of their place in the file.
        yield indented([batch.value])[5:-6] if depth else indented(batch.value)[1:-2]
    text = indented(shell(True))
    yield text if opening is None else "\n" + "  " * depth + text.partition(opening)[2]
