"""Reading and writing a file's JSON as parts that each fit in memory."""

import json
import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, get_args, get_origin

import ujson

from compat.errors import CompatError, describe
from compat.model.file_types import LONG_LISTS
from compat.paths import Keys, leaves
from compat.storage.decoding import Advance, open_text
from compat.storage.scanner import Scanner

# No string can match, since a string's line ends with a quote.
_SHORT_EXPONENT = re.compile(r"-(?<=e-)(?=\d,?$)", re.MULTILINE)
# In JSON without white space, a number follows one of these signs or starts the text.
_DECIMAL = re.compile(r"(?:^|[:,\[])(-?[0-9]+(?:\.[0-9]+(?:[eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+))")


class Part(NamedTuple):
    """A stretch of the file's long list or, where ``start`` is None, all the rest of the file."""

    value: Any
    hint: Any
    keys: Keys = ()
    start: int | None = None
    # The JSON text that the value was read from.
    text: str = ""

    def in_file(self, keys: Keys) -> Keys:
        """Turn a path within ``value`` into one within the file."""
        if self.start is None or not keys:
            return (*self.keys, *keys)
        return (*self.keys, self.start + int(keys[0]), *keys[1:])

    @contextmanager
    def locating(self) -> Iterator[None]:
        try:
            yield
        except CompatError as error:
            error.keys = self.in_file(error.keys)
            raise
        except RecursionError:
            raise CompatError("nested too deeply to convert", keys=self.keys) from None

    def rounded_numbers(self) -> list[CompatError]:
        """An error for each stored number that a float cannot hold, such as ``1e-400``.

        Writing the part again would change those numbers. They are in the order of the file.
        """
        if not (rounded := set(filter(_is_rounded, _respelt_decimals(self.text, self.value)))):
            return []
        stored = json.loads(self.text, parse_float=_DecimalText)
        return [
            CompatError(
                f"a 64-bit float cannot hold the number {describe(number)}, which would be written "
                f"as {describe(float(number))}; store it as a string to keep its digits",
                keys=self.in_file(keys),
            )
            for keys, number in leaves(stored)
            if isinstance(number, _DecimalText) and number in rounded
        ]


class _DecimalText(str):
    """A number with a fraction or an exponent, as the file spells it."""


def _respelt_decimals(text: str, value: Any) -> Iterable[str]:
    """The decimals of a JSON text, less those that encoding its ``value`` plainly gives back."""
    import msgspec

    with suppress(msgspec.MsgspecError, UnicodeEncodeError):
        stored, encoded = msgspec.json.format(text.encode(), indent=-1), msgspec.json.encode(value)
        if stored == encoded:
            return ()
        # Compare piece by piece, so that one escaped letter does not put all numbers in doubt.
        old, new = stored.split(b","), encoded.split(b",")
        if len(old) == len(new):
            differing = compress(old, map(operator.ne, old, new))
            return _DECIMAL.findall(b",".join(differing).decode())
    # msgspec refuses NaN and half a surrogate pair.
    decimals: list[str] = []
    json.loads(text, parse_float=decimals.append)
    return decimals


def _is_rounded(decimal: str) -> bool:
    number = float(decimal)
    if decimal == repr(number):
        return False
    if not number or math.isinf(number):
        return bool(decimal.lower().partition("e")[0].strip("-0."))
    from decimal import Decimal

    # C programs spell every float with 17 digits, so that 0.1 is 0.10000000000000001.
    return Decimal(decimal) not in (Decimal(repr(number)), Decimal(f"{number:.17g}"))


class Document:
    """One pass over a file that holds a ``hint``.

    ``shell`` is what has been read so far, with the long list left empty. ``packaging`` names
    what it takes to make the file plain UTF-8, such as ``"gzip"``.
    """

    def __init__(self, scanner: Scanner, hint: Any, packaging: Sequence[str] = ()) -> None:
        self.scanner = scanner
        self.packaging = packaging
        self.hint = hint
        self.shell: Any = None
        self._shell_text = "[]"

    def parts(self) -> Iterator[Part]:
        """Every batch, and then the shell."""
        yield from self.batches()
        yield self.shell_part()

    def shell_part(self) -> Part:
        """All but the long list. It is complete once the batches have been read."""
        return Part(self.shell, self.hint, text=self._shell_text)

    def whole(self) -> Any:
        batches = list(self.batches())
        items = [item for batch in batches for item in batch.value]
        if batches and batches[0].keys:
            return self.shell | {batches[0].keys[0]: items}
        return items or self.shell

    def batches(self) -> Iterator[Part]:
        first = self.scanner.peek()
        if not first:
            raise CompatError("the file is empty")
        if first == "[" and get_origin(self.hint) is list and get_args(self.hint):
            self.shell = []
            yield from self._list(self.hint, ())
        elif first == "{" and self.hint in LONG_LISTS:
            yield from self._object(*LONG_LISTS[self.hint])
        else:
            self.shell = self.scanner.value()
            self._shell_text = self.scanner.value_text
        self.scanner.finish()

    def _object(self, long_key: str, list_hint: Any) -> Iterator[Part]:
        self.shell, member_texts = {}, []
        for key in self.scanner.object_keys():
            if key in self.shell:
                raise CompatError(f"the key {describe(key)} appears twice in one object")
            try:
                if key == long_key and self.scanner.peek() == "[":
                    self.shell[key] = []
                    yield from self._list(list_hint, (key,))
                else:
                    self.shell[key] = self.scanner.value()
                    member_texts.append(f"{json.dumps(key)}:{self.scanner.value_text}")
            except CompatError as error:
                raise error.within(key) from None
        self._shell_text = "{" + ",".join(member_texts) + "}"

    def _list(self, hint: Any, keys: Keys) -> Iterator[Part]:
        start = 0
        for items in self.scanner.batches():
            yield Part(items, hint, keys, start, self.scanner.batch_text)
            start += len(items)


@contextmanager
def open_document(location: str, hint: Any, advance: Advance | None = None) -> Iterator[Document]:
    """Open the file at a path or URL as one that holds a ``hint``, such as ``list[Stat]``.

    An error that is raised inside the block names the file.
    """
    with open_text(location, advance) as text:
        yield Document(text.scanner, hint, text.packaging)


def stored_parts(location: str, hint: Any, advance: Advance | None = None) -> Iterator[Part]:
    """Stream a file's JSON as it is stored. ``compat.codec.read_items`` gives model objects."""
    with open_document(location, hint, advance) as document:
        yield from document.parts()


def read_json(location: str | os.PathLike[str]) -> Any:
    """The whole JSON of a small file, as it is stored."""
    (whole,) = stored_parts(os.fspath(location), Any)
    return whole.value


def indented(value: Any) -> str:
    """HELM's layout: the text of ``json.dumps(value, indent=2)``, ten times as fast."""
    text = ujson.dumps(value, indent=2, escape_forward_slashes=False)
    # The two places where ujson and json differ in spelling.
    text = _SHORT_EXPONENT.sub("-0", text)
    return text.replace("\x7f", "\\u007f") if "\x7f" in text else text


@dataclass(frozen=True)
class LongList:
    """A list that is written a batch of items at a time, and never held whole."""

    batches: Iterable[list[Any]]
    # Gives the text of a batch, in HELM's layout.
    indented: Callable[[Any], str] = indented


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
        yield items.indented([batch])[5:-6] if is_member else items.indented(batch)[1:-2]
        opener = ","
    yield "[]" if opener == "[" else "\n  ]" if is_member else "\n]"
