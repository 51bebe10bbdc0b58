"""Carries one member of each record from input to output as the text it was read from.

Nearly all of a scenario state is its results, which hardly any step touches. Writing their
numbers anew would take a third of a migration's time.
"""

import os
from typing import Any, NamedTuple

from compat.files.scanner import parse_strictly

_INDENT = "\n      "


class _Json:
    def __init__(self, text: str) -> None:
        self._text = text

    def __json__(self) -> str:
        """ujson writes what this returns as it is."""
        return self._text


class _Member(NamedTuple):
    value: Any
    text: str


class VerbatimMember:
    """Give ``parse`` to the scanner, and pass each batch through ``restore`` before writing it."""

    def __init__(self, key: str, followed_by: str) -> None:
        self._key = key
        # A word is found ten times as fast as indentation is.
        self._next_key = f'"{followed_by}"'
        self._members: dict[int, _Member] = {}

    def parse(self, stretch: str) -> list[Any]:
        """Indentation only suggests where a member is; parsing it apart from the rest proves it."""
        self._members = {}
        opening, closing = f'{_INDENT}"{self._key}": {{', f"{_INDENT}}}"
        if "\r" in stretch or not stretch.isascii():
            return list(parse_strictly(stretch))
        nonce = os.urandom(8).hex()
        members: dict[str, _Member] = {}
        rest: list[str] = []
        position = 0
        while (start := stretch.find(opening, position)) >= 0:
            start += len(opening) - 1
            end = stretch.rindex(closing, start, stretch.index(self._next_key, start)) + len(
                closing
            )
            placeholder, text = f"{nonce}{start}", stretch[start:end]
            members[placeholder] = _Member(parse_strictly(text), text)
            rest += stretch[position:start], f'"{placeholder}"'
            position = end
        items: list[Any] = parse_strictly("".join(rest) + stretch[position:])
        found = {}
        for item in items:
            held = item.get(self._key) if isinstance(item, dict) else None
            if isinstance(held, str) and held in members:
                member = members.pop(held)
                item[self._key], found[id(member.value)] = member.value, member
        if members:
            raise ValueError("the indentation is misleading")
        self._members = found
        return items

    def restore(self, items: list[Any]) -> list[Any]:
        """Put the text back wherever the member is still the very object that was parsed."""
        return [
            {**item, self._key: _Json(member.text)}
            if (member := self._members.get(id(item.get(self._key))))
            else item
            for item in items
        ]
