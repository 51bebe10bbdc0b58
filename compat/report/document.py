"""The HTML file: the page's own code, a policy that forbids all requests, and the data."""

import hashlib
import html
import json
import posixpath
import re
import zlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from string import Template
from typing import Any, BinaryIO

_SOURCES = files("compat.report") / "page"
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function|const|class) (\w+))", re.MULTILINE)


class Pieces:
    """Writes data into the page. As base64, no text in it can end its element."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def add(self, name: str, value: Any) -> None:
        """Add a JSON value, under the name by which ``page/data/pieces.js`` asks for it."""
        self.add_bytes(name, json.dumps(value, separators=(",", ":"), allow_nan=False).encode())

    def add_bytes(self, name: str, content: bytes) -> None:
        start = f'<script type="application/octet-stream" id="piece/{name}">'.encode()
        self._stream.writelines((start, b64encode(zlib.compress(content)), b"</script>\n"))


@contextmanager
def page_document(stream: BinaryIO, title: str) -> Iterator[Pieces]:
    """Write a page to ``stream``, with the pieces that the block adds."""
    sheets = sorted((_SOURCES / "styles").iterdir(), key=lambda sheet: sheet.name)
    style, script = "".join(_source(f"styles/{each.name}") for each in sheets), _script("main.js")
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
    stream.write(start.encode(errors="backslashreplace"))
    yield Pieces(stream)
    stream.write(after.encode())


def _source(path: str) -> str:
    return _SOURCES.joinpath(path).read_text(encoding="utf-8")


def _hash(code: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _script(entry: str) -> str:
    """The modules as one script, each in a scope of its own and after those that it imports."""
    scopes: dict[str, str] = {}

    def add(path: str) -> str:
        def binding(found: re.Match[str]) -> str:
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(path), found[2]))
            return f"const {found[1]} = {add(imported)};"

        name = f'modules["{path}"]'
        if path not in scopes:
            source = _IMPORT.sub(binding, _source(path))
            exported = ", ".join(found[2] for found in _EXPORT.finditer(source))
            body = _EXPORT.sub(r"\1", source)
            scopes[path] = f"{name} = (() => {{\n{body}return {{ {exported} }};\n}})();\n"
        return name

    add(entry)
    return "\nconst modules = {};\n" + "".join(scopes.values())
