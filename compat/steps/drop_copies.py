"""Finds dropped values that a record still holds, as a prompt may hold a patient's name."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from compat.model import Token
from compat.model.notes import counted
from compat.model.shapes import (
    Items,
    Leaf,
    Nested,
    Nullable,
    Shape,
    field_rules,
    members,
    shape_of,
)
from compat.paths import Keys, grouped_path

# In characters. A shorter value, such as the answer "B" or the age 36, occurs by chance.
_SHORTEST_VALUE = 3
# A long text is known by its first words, so that a truncated copy is found too.
_MOST_WORDS = 20
# Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean put no space after a name, so each of
# their characters counts as a word.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"\d+\.\d+|[^\W_{_UNSPACED}]+|[^\W_]")
_GROUPED_DIGITS = re.compile(r"\b\d{1,3}(?:,\d{3})+\b")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_TOKENS = Items(list, Nested(Token))


class Copy(NamedTuple):
    """A place that still holds a dropped value, and the name to give ``--drop`` for it."""

    keys: Keys
    field: str


def not_checked_message(count: int) -> str:
    return f"not checked for copies: {counted(count, 'dropped value')} too short to search for"


class DroppedValues:
    """The texts and numbers that were dropped from one record.

    A value is found as whole words, whatever the case and punctuation.

    >>> from compat import Request
    >>> dropped = DroppedValues(["Ada Byron", 4711, 36])
    >>> list(dropped.copies_in({"prompt": "Who is in bed 4711?"}, Request))
    [Copy(keys=('prompt',), field='Request.prompt')]
    >>> dropped.not_checked
    1
    """

    def __init__(self, leaves: Iterable[str | float] = ()) -> None:
        self.leaves = tuple(dict.fromkeys(leaves))

    def __or__(self, other: "DroppedValues") -> "DroppedValues":
        return DroppedValues((*self.leaves, *other.leaves))

    def __bool__(self) -> bool:
        return bool(self.leaves)

    @property
    def not_checked(self) -> int:
        """How many of the values are too short to search for."""
        return sum(len(" ".join(_first_words(leaf))) < _SHORTEST_VALUE for leaf in self.leaves)

    def occur_in(self, text: str) -> bool:
        if not self._phrases:
            return False
        return any(
            words[start : start + length] in self._phrases[word][length]
            for words in map(_words, {text, _unformatted(text)})
            for start, word in enumerate(words)
            for length in self._phrases.get(word, ())
        )

    def copies_in(self, value: Any, hint: Any) -> Iterator[Copy]:
        """The places in the JSON of a ``hint`` that hold one of the values."""
        if not self._phrases:
            return
        shape = shape_of(hint)
        # The path of a key that is itself a copy would show the value, so nothing below is named.
        found: set[Keys] = set()
        for keys, leaf in _searched(value, shape, ()):
            is_below_a_copy = any(keys[:depth] in found for depth in range(len(keys) + 1))
            if not is_below_a_copy and self.occur_in(str(leaf)):
                found.add(keys)
                yield Copy(keys, _field_name(shape, keys))

    @cached_property
    def _phrases(self) -> dict[str, dict[int, set[tuple[str, ...]]]]:
        """The words of each value, by their first word and then by their number."""
        phrases: dict[str, dict[int, set[tuple[str, ...]]]] = {}
        for words in map(_first_words, self.leaves):
            if len(" ".join(words)) >= _SHORTEST_VALUE:
                phrases.setdefault(words[0], {}).setdefault(len(words), set()).add(words)
        return phrases


def leaves_to_find(value: Any, shape: Shape | None) -> Iterator[str | float]:
    """The texts and numbers of a dropped value.

    Tokens are only the pieces of a text, and HELM's own numbers within an object, such as a
    log probability, say nothing private, so neither is looked for.
    """
    if shape == _TOKENS:
        return
    if isinstance(value, (dict, list)):
        for key, child in members(value):
            child_shape = _shape_of_member(shape, key)
            if not _is_helms_number(child, child_shape):
                yield from leaves_to_find(child, child_shape)
    elif value != "" and type(value) in (str, int, float):
        yield value


def _searched(value: Any, shape: Shape | None, keys: Keys) -> Iterator[tuple[Keys, str | float]]:
    """Each text, and each key and number that is not one of HELM's own, with its place."""
    if shape == _TOKENS and isinstance(value, list):
        # Together, the tokens spell the answer.
        yield keys, "".join(str(token.get("text")) for token in value if isinstance(token, dict))
    elif isinstance(value, (dict, list)):
        if isinstance(value, dict) and not isinstance(shape, Nested):
            yield from ((keys, key) for key in value)
        for key, child in members(value):
            yield from _searched(child, _shape_of_member(shape, key), (*keys, key))
    elif type(value) in (str, int, float) and not _is_helms_number(value, shape):
        yield keys, value


def _is_helms_number(value: Any, shape: Shape | None) -> bool:
    """An id may be a text or a number, and is the user's either way."""
    return not isinstance(value, str) and isinstance(shape, Leaf) and str not in shape.declared


def _shape_of_member(shape: Shape | None, key: str | int) -> Shape | None:
    member = None
    if isinstance(shape, Items):
        member = shape.item
    elif isinstance(shape, Nested) and (rule := field_rules(shape.cls).get(str(key))):
        member = rule.shape
    return member.item if isinstance(member, Nullable) else member


def _field_name(top: Shape, keys: Keys) -> str:
    """The path from the innermost of HELM's classes, such as ``Request.messages[].content``."""
    name, shape = grouped_path(keys), top
    for depth, key in enumerate(keys):
        if isinstance(shape, Nested):
            name = shape.cls.__name__ + grouped_path(keys[depth:])[1:]
        if (member := _shape_of_member(shape, key)) is None:
            break
        shape = member
    return name


def _unformatted(text: str) -> str:
    """A text without JSON's escapes and the commas in numbers, which a prompt's template adds."""
    text = _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
    return _GROUPED_DIGITS.sub(lambda number: number[0].replace(",", ""), text)


def _first_words(leaf: str | float) -> tuple[str, ...]:
    return _words(str(leaf))[:_MOST_WORDS]


def _words(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKC", text).replace("\N{ZERO WIDTH SPACE}", "").casefold()
    # Without its trailing zeros, 9.80 is the same word as 9.8, and 4711.0 as 4711.
    return tuple(
        word.rstrip("0").removesuffix(".") if "." in word else word for word in _WORD.findall(plain)
    )
