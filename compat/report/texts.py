"""Stores each text of a page once, as the numbers of its words. ``page/data/texts.js`` reads it.

A browser can only inflate, and deflate forgets a word after 32 KB. With one list of words for the
whole page, the texts take less room, and less time to compress.
"""

import struct
from collections import defaultdict
from itertools import count
from typing import Any

from compat.report.document import Pieces

_CHARACTERS_PER_PIECE = 1 << 19
_CHARACTERS_PER_WORD_LIST = 1 << 18
_END_OF_TEXT = 0


class _Pool:
    def __init__(self, name: str, pieces: Pieces) -> None:
        self._name, self._pieces = name, pieces
        self.numbers: dict[str, int] = {}
        self._words: dict[str, int] = defaultdict(count(_END_OF_TEXT + 1).__next__)
        self._pending: list[str] = []
        self._pending_size = 0
        self._starts: list[int] = []

    def add(self, text: str) -> int:
        number = self.numbers[text] = len(self.numbers)
        if not self._pending:
            self._starts.append(number)
        self._pending.append(text)
        self._pending_size += len(text)
        if self._pending_size >= _CHARACTERS_PER_PIECE:
            self._write_texts()
        return number

    def _write_texts(self) -> None:
        numbers: list[int] = []
        for text in self._pending:
            numbers += map(self._words.__getitem__, text.split(" "))
            numbers.append(_END_OF_TEXT)
        packed = struct.pack(f"<{len(numbers)}I", *numbers)
        # The higher bytes are mostly zero, and compress best on their own.
        planes = b"".join(packed[place::4] for place in range(4))
        self._pieces.add_bytes(f"{self._name}/{len(self._starts) - 1}", planes)
        self._pending, self._pending_size = [], 0

    def finish(self) -> dict[str, list[int]]:
        if self._pending:
            self._write_texts()
        words, starts, size = ["", *self._words], [0], 0
        for number, word in enumerate(words):
            if size > _CHARACTERS_PER_WORD_LIST:
                starts.append(number)
                size = 0
            size += len(word)
        for place, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
            self._pieces.add(f"{self._name}/words/{place}", words[start:end])
        return {"texts": self._starts, "words": starts}


class Texts:
    """Numbers texts. Those that lists and searches need are apart, so that they unpack quickly."""

    def __init__(self, pieces: Pieces) -> None:
        self._listed, self._other = _Pool("listed", pieces), _Pool("other", pieces)

    def listed(self, text: str) -> int:
        """The number of a text that a list shows or searches, counting from 0 upwards."""
        number = self._listed.numbers.get(text)
        return self._listed.add(text) if number is None else number

    def number(self, text: str) -> int:
        """The number of any text. One that is not listed counts from -1 downwards."""
        if (number := self._listed.numbers.get(text)) is not None:
            return number
        number = self._other.numbers.get(text)
        return ~(self._other.add(text) if number is None else number)

    def finish(self) -> dict[str, Any]:
        """Write what is left, and return where each piece starts."""
        return {"listed": self._listed.finish(), "other": self._other.finish()}
