"""Finds dropped texts where they still occur, as a patient's name may in a prompt."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from compat.paths import Keys, leaves, walk

MOST_TEXTS = 50_000
_MOST_WORDS = 20
_SHORTEST_TEXT, _SHORTEST_NUMBER = 3, 5
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\w")
_TO_BREAK_A_WORD = "\N{ZERO WIDTH SPACE}"


class DroppedTexts:
    """Up to 50,000 texts, each known by its first 20 words. Case and punctuation do not count.

    Texts of under 3 characters and numbers of under 5 are passed over: they occur everywhere.

    >>> texts = DroppedTexts()
    >>> texts.add({"name": "Ada Byron", "age": 36})
    >>> list(texts.occurrences({"prompt": "Is ADA BYRON 36?", "answer": "36"}))
    [('prompt',)]
    """

    def __init__(self, phrases: Iterable[str] = ()) -> None:
        self.phrases: set[str] = set()
        # By a phrase's first two words, or by its only one: the numbers of words to try there.
        self._lengths: dict[str, set[int]] = {}
        self._first_words: set[str] = set()
        self.extend(phrases)

    def add(self, dropped: Any) -> None:
        """Remember each text and number within a JSON value."""
        for _, leaf in () if self.is_full else leaves(dropped):
            if isinstance(leaf, str) or type(leaf) is int:
                text = str(leaf)
                shortest = _SHORTEST_NUMBER if text.lstrip("-").isdigit() else _SHORTEST_TEXT
                phrase = " ".join(_words(text[: 50 * _MOST_WORDS])[:_MOST_WORDS])
                self.extend([phrase] if len(phrase) >= shortest else ())

    @property
    def is_full(self) -> bool:
        return len(self.phrases) >= MOST_TEXTS

    def extend(self, phrases: Iterable[str]) -> None:
        for phrase in takewhile(lambda _: not self.is_full, phrases):
            words = phrase.split(" ")
            self.phrases.add(phrase)
            self._first_words.add(words[0])
            self._lengths.setdefault(" ".join(words[:2]), set()).add(len(words))

    def occurrences(self, value: Any) -> Iterator[Keys]:
        """The paths within a JSON value where one of the texts stands."""
        for keys, each in walk(value) if self.phrases else ():
            if keys[-1:] == ("tokens",) and isinstance(each, list):
                # Together, the tokens spell the answer.
                each = "".join(str(token.get("text")) for token in each if isinstance(token, dict))
            if (isinstance(each, str) or type(each) is int) and self.occur_in(str(each)):
                yield keys

    def occur_in(self, text: str) -> bool:
        words = _words(text)
        if self._first_words.isdisjoint(words):
            return False
        return any(
            " ".join(words[index : index + length]) in self.phrases
            for index, word in enumerate(words)
            if word in self._first_words
            for start in (word, " ".join(words[index : index + 2]))
            for length in self._lengths.get(start, ())
        )


def _words(text: str) -> list[str]:
    return _WORD.findall(text.replace(_TO_BREAK_A_WORD, "").casefold())
