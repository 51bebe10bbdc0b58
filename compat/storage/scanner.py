"""A JSON parser that holds only a window of the text, and says where a file goes wrong."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import jiter

from compat.errors import CompatError, describe
from compat.values import TOO_DEEP, unique_keys

# Limits on one item of a file's long list, and on all the rest of the file. They bound the memory
# that any file can take.
MAX_CHARACTERS = 256 << 20
# Values and keys. One takes about 60 bytes of memory, for as few as two characters of text.
MAX_VALUES = 4_000_000

# In characters.
_PIECE = 128 << 10
_BATCH = 128 << 10
_SURELY_WITHIN_LIMITS = 1 << 20
_LONGEST_SEARCH = 16 << 20
# Longer than any token that can be mistaken for a complete one, or for an error, when cut.
_MARGIN = 32

_SPACE = re.compile(r"[ \t\r\n]*")
_INDENT = re.compile(r"\n[ \t]*\Z")
_CUT_TOKEN = re.compile(r"-?[\w.+-]*|\\?u?[0-9a-fA-F]{0,4}(\\u?[0-9a-fA-F]{0,4})?")
_decode = json.JSONDecoder(object_pairs_hook=unique_keys).raw_decode


def parse_strictly(text: str) -> Any:
    return jiter.from_json(text.encode(), catch_duplicate_keys=True, cache_mode="keys")


class TextSize:
    """Measures JSON text without parsing it. The text must start outside a string."""

    def __init__(self) -> None:
        self.characters = self.values = 0
        self._in_string = False
        self._open_escape = ""

    def add(self, text: str) -> None:
        self.characters += len(text)
        for start in range(0, len(text), _PIECE):
            piece = (self._open_escape + text[start : start + _PIECE]).replace("\\\\", "")
            self._open_escape = "\\" if piece.endswith("\\") else ""
            # With the escaped quotes gone, every quote starts or ends a string.
            stretches = piece.replace('\\"', "").split('"')
            outside = "".join(stretches[1 if self._in_string else 0 :: 2])
            self.values += sum(map(outside.count, ",:[{"))
            self._in_string ^= len(stretches) % 2 == 0

    @property
    def is_too_large(self) -> bool:
        return self.characters > MAX_CHARACTERS or self.values > MAX_VALUES

    def require_within_limits(self) -> None:
        if self.values > MAX_VALUES:
            raise CompatError(f"this holds more than the limit of {MAX_VALUES:,} values")
        if self.characters > MAX_CHARACTERS:
            raise CompatError(f"this is larger than the limit of {MAX_CHARACTERS >> 20} MiB")


class Scanner:
    """Reads values one after another from ``read``, which returns "" at the end."""

    def __init__(self, read: Callable[[int], str], encoding: str = "utf-8", offset: int = 0):
        self.parse_stretch: Callable[[str], list[Any]] = parse_strictly
        # The text of the latest batch, as a JSON list, and that of the latest value.
        self.batch_text = self.value_text = ""
        self._read = read
        self._encoding = encoding
        self._text = ""
        self._position = 0
        self._bytes_dropped = offset
        self._characters_dropped = 0
        self._ended = False
        self._closers_expected = True
        # What has been read of the document apart from its long list.
        self._shell = TextSize()

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._position)
            assert space
            self._position = space.end()
            if self._position < len(self._text) or self._ended:
                return self._text[self._position : self._position + 1]
            self._fill(_BATCH)

    def take(self, expected: str) -> str:
        """Consume one of the ``expected`` characters."""
        found = self.peek()
        if not found:
            raise self._cut_off()
        if found not in expected:
            raise self._invalid(f"expected {' or '.join(map(repr, expected))}", self._position)
        self._position += 1
        return found

    def finish(self) -> None:
        if self.peek():
            raise self._invalid("more text after the end of the value", self._position)

    def value(self) -> Any:
        """The next value, which counts towards the limits of all that surrounds the long list."""
        value, self.value_text = self._value_and_text()
        self._shell.add(self.value_text)
        self._shell.values += 1
        self._shell.require_within_limits()
        return value

    def _value_and_text(self) -> tuple[Any, str]:
        self.peek()
        window: TextSize | None = None
        while True:
            try:
                value, end = _decode(self._text, self._position)
                if self._ended or end < len(self._text) - _MARGIN:
                    start, self._position = self._position, end
                    return value, self._text[start:end]
            except json.JSONDecodeError as error:
                self._raise_unless_incomplete(error)
            except RecursionError:
                raise CompatError(TOO_DEEP) from None
            except CompatError:
                raise
            except ValueError:
                raise CompatError("a whole number has too many digits to read") from None
            # The value goes on past the window, so it is at least that large.
            if window:
                window.require_within_limits()
            window = self._fill(2 * (len(self._text) - self._position) + _BATCH)

    def object_keys(self) -> Iterator[str]:
        """Walk an object. After each key, the caller reads its value."""
        self.take("{")
        more = self.peek() != "}" or not self.take("}")
        while more:
            if self.peek() != '"':
                self.take('"')
            key = self.value()
            self.take(":")
            yield key
            more = self.take(",}") == ","

    @property
    def characters_read(self) -> int:
        return self._characters_dropped + self._position

    def batches(self) -> Iterator[list[Any]]:
        """Walk a list, a few items at a time."""
        self.take("[")
        more = self.peek() != "]" or not self.take("]")
        count = 0
        while more:
            items = self._indented_objects()
            more = self.take(",]") == "," if items else self._items_one_by_one(items, count)
            count += len(items)
            yield items

    def _indented_objects(self) -> list[Any]:
        """Parse a stretch of an indented list in one go, three times as fast as `json` does.

        Indentation only suggests where an item ends; parsing proves it. Whatever jiter refuses,
        half a surrogate pair included, is left for `json` to read or to explain.
        """
        opens = self.peek() == "{"
        indent = _INDENT.search(self._text, max(self._position - _MARGIN, 0), self._position)
        if not (opens and indent and self._closers_expected):
            return []
        closer = indent[0] + "}"
        size = _BATCH
        while True:
            self._fill(size)
            end = self._text.rfind(closer, self._position, self._position + size)
            if end >= 0:
                break
            if size >= min(_LONGEST_SEARCH, len(self._text) - self._position + 1):
                # As with one item on each line. Searching again for every batch would be slow.
                self._closers_expected = False
                return []
            size *= 2
        end += len(closer)
        text = f"[{self._text[self._position : end]}]"
        try:
            items = self.parse_stretch(text)
        except ValueError:
            return []
        self._position, self.batch_text = end, text
        return items

    def _items_one_by_one(self, items: list[Any], first_index: int) -> bool:
        """Fill ``items`` with about a batch, and say whether the list goes on."""
        stop = self.characters_read + _BATCH
        texts, more = [], True
        while more and self.characters_read < stop:
            try:
                item, text = self._value_and_text()
            except CompatError as error:
                raise error.within(first_index + len(items)) from None
            items.append(item)
            texts.append(text)
            more = self.take(",]") == ","
        self.batch_text = f"[{','.join(texts)}]"
        return more

    def _fill(self, wanted: int) -> TextSize | None:
        """Hold at least ``wanted`` unread characters, or all that are left.

        A long window is measured as it grows, and stops just past the limits.
        """
        if self._ended or len(self._text) - self._position >= wanted:
            return None
        self._bytes_dropped = self._byte_offset(self._position)
        self._characters_dropped += self._position
        chunks = [self._text[self._position :]]
        held = len(chunks[0])
        size = TextSize() if wanted > _SURELY_WITHIN_LIMITS else None
        if size:
            size.add(chunks[0])
        while held < wanted and not (self._ended or (size and size.is_too_large)):
            chunks.append(self._read(_BATCH))
            held += len(chunks[-1])
            self._ended = not chunks[-1]
            if size:
                size.add(chunks[-1])
        self._text, self._position = "".join(chunks), 0
        return size

    def _byte_offset(self, position: int) -> int:
        if self._encoding == "utf-8" and self._text.isascii():
            return self._bytes_dropped + position
        passed = self._text[:position].encode(self._encoding, "surrogatepass")
        return self._bytes_dropped + len(passed)

    def _raise_unless_incomplete(self, error: json.JSONDecodeError) -> None:
        open_string = error.msg.startswith("Unterminated string")
        near_end = open_string or error.pos >= len(self._text) - _MARGIN
        if near_end and not self._ended:
            return
        started = self._bytes_dropped or self._text[: error.pos].strip()
        if open_string or (near_end and started and _CUT_TOKEN.fullmatch(self._text, error.pos)):
            raise self._cut_off() from None
        raise self._invalid(error.msg.removesuffix(" at").lower(), error.pos) from None

    def _cut_off(self) -> CompatError:
        return CompatError(f"the file is cut off at byte {self._byte_offset(len(self._text))}")

    def _invalid(self, cause: str, position: int) -> CompatError:
        found = describe(self._text[position : position + 20])
        return CompatError(f"not JSON at byte {self._byte_offset(position)}: {cause}, at {found}")
