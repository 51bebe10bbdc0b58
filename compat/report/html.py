"""The HTML file: the page's own code, a policy that forbids all requests, and the packed data."""

import hashlib
import html
import json
import posixpath
import re
import struct
import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from itertools import count
from string import Template
from typing import Any, BinaryIO

from compat.errors import in_file

_SOURCES = files("compat.report") / "page"
_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";$', re.MULTILINE)
# A comment that starts its line or gives a type, and the white space around line breaks.
_COMMENT = re.compile(r"^ *(//[^\n]*|/\*.*?\*/)|/\*\* @type .*?\*/ ", re.MULTILINE | re.DOTALL)
_LINE_BREAK = re.compile(r"(?<=[;,{}(\[])\s*\n\s*|(?<=\n)\s+")

_CHARACTERS_PER_PIECE = 1 << 19
_CHARACTERS_PER_WORD_LIST = 1 << 18
_END_OF_TEXT = 0


class Pieces:
    """Writes data into the page. As base64, no text in it can end its element."""

    def __init__(self, stream: BinaryIO, file: str) -> None:
        self._stream, self._file = stream, file

    def write(self, *parts: bytes) -> None:
        with in_file(self._file):
            self._stream.writelines(parts)

    def add(self, name: str, value: Any) -> None:
        """Add a JSON value, under the name by which ``page/data/pieces.js`` asks for it."""
        self.add_bytes(name, json.dumps(value, separators=(",", ":"), allow_nan=False).encode())

    def add_list(self, name: str, items: list[Any], size: int) -> None:
        """Add the items as the pieces ``NAME/0``, ``NAME/1`` and so on, with ``size`` in each."""
        for number, start in enumerate(range(0, len(items), size)):
            self.add(f"{name}/{number}", items[start : start + size])

    def add_bytes(self, name: str, content: bytes) -> None:
        start = f'<script type="application/octet-stream" id="piece/{name}">'.encode()
        self.write(start, b64encode(zlib.compress(content)), b"</script>\n")


class _TextPool:
    """Stores texts as the numbers of their words.

    A browser can only inflate, and deflate forgets a word after 32 KB. With one list of words for
    all texts, they take less room, and less time to compress.
    """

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
    """Stores each text of a page once, under a number. ``page/data/texts.js`` reads them.

    The texts that a search looks at are kept apart from the prompts, so that they unpack quickly.
    """

    def __init__(self, pieces: Pieces) -> None:
        self._searched, self._other = _TextPool("searched", pieces), _TextPool("other", pieces)

    def searched(self, text: str) -> int:
        """The number of a text that may be searched, counting from 0 upwards."""
        number = self._searched.numbers.get(text)
        return self._searched.add(text) if number is None else number

    def other(self, text: str) -> int:
        """The number of any text. One that is not searched counts from -1 downwards."""
        if (number := self._searched.numbers.get(text)) is not None:
            return number
        number = self._other.numbers.get(text)
        return ~(self._other.add(text) if number is None else number)

    def finish(self) -> dict[str, Any]:
        """Write what is left, and return where each piece starts."""
        return {"searched": self._searched.finish(), "other": self._other.finish()}


@contextmanager
def page_document(stream: BinaryIO, file: str, title: str) -> Iterator[Pieces]:
    """Write a page to the ``stream`` of ``file``, with the pieces that the block adds."""
    sheets = sorted((_SOURCES / "styles").iterdir(), key=lambda sheet: sheet.name)
    style = "".join(_compact(_source(f"styles/{sheet.name}")) for sheet in sheets)
    script = _preact() + "\n".join(_modules("main.js", set()))
    # An image in a `data:` address is part of the file, and no request.
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    before, _, after = _source("index.html").partition("$pieces")
    start = Template(before).substitute(
        policy=policy,
        title=html.escape(title),
        style=f"<style>{style}</style>",
        script=f'<script type="module">{script}</script>',
    )
    pieces = Pieces(stream, file)
    pieces.write(start.encode(errors="backslashreplace"))
    yield pieces
    pieces.write(after.encode())


def _source(path: str) -> str:
    return _SOURCES.joinpath(path).read_text(encoding="utf-8")


def _compact(code: str) -> str:
    """The code without its comments and layout, which are a third of it."""
    return _LINE_BREAK.sub("", _COMMENT.sub("", code))


def _hash(code: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _modules(path: str, seen: set[str]) -> Iterator[str]:
    """The code of a module after that of those which it imports. They all share one scope."""
    if path in seen or path.startswith("vendor/"):
        return
    seen.add(path)
    source = _source(path)
    for name in _IMPORT.findall(source):
        yield from _modules(posixpath.normpath(posixpath.join(posixpath.dirname(path), name)), seen)
    yield _compact(re.sub(r"(?m)^export ", "", _IMPORT.sub("", source)))


def _preact() -> str:
    """Preact with its licence, in a scope of its own. Its file ends with ``export{k as h,...}``."""
    code, _, exports = _source("vendor/preact.mjs").rpartition("export{")
    minified = {name: own for own, name in re.findall(r"([\w$]+) as (\w+)", exports)}
    result = f"return [{minified['h']}, {minified['render']}];"
    licence = _source("vendor/preact.LICENSE")
    return f"/* Preact. {licence}*/\nconst [h, render] = (() => {{{code}{result}}})();\n"
