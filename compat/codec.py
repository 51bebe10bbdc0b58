"""Files and text to model objects and back."""

import dataclasses
import gc
import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Literal, TypeVar, overload

from compat.convert import fast
from compat.convert.rules import Convert, upgrade
from compat.files.atomic import atomic_write
from compat.files.decoding import open_text, scan
from compat.files.documents import Document, Part
from compat.files.locations import as_location
from compat.files.trees import type_of
from compat.files.writing import stream
from compat.model.errors import CompatError, in_file
from compat.model.file_types import LONG_LISTS

T = TypeVar("T")
Backend = Literal["cattrs", "dacite"]

# Pieces that stay in the processor's cache are written fastest.
_PIECE_SIZE = 128 << 10
_MOST_ITEMS = 64


def load(path: str | os.PathLike[str], backend: Backend = "cattrs") -> Any:
    """Read a run file of any era from a path or URL. The file's name gives its type."""
    location = as_location(path)
    with open_text(location) as text:
        return _assemble(Document(text.scanner, type_of(location)), backend)


@overload
def from_json(text: str | bytes, cls: type[T], backend: Backend = "cattrs") -> T: ...
@overload
def from_json(text: str | bytes, cls: Any, backend: Backend = "cattrs") -> Any: ...
def from_json(text: str | bytes, cls: Any, backend: Backend = "cattrs") -> Any:
    """Read JSON of any era as a ``cls``, such as ``RunSpec`` or ``list[Stat]``."""
    return _assemble(Document(scan(text), cls), backend)


def dump(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write in HELM's layout. The file is replaced whole, or on an error not at all."""
    location = as_location(path)
    with in_file(location), atomic_write(location) as stored, collector_paused():
        packed = location.endswith(".gz")
        with gzip.GzipFile("", "wb", 6, stored, 0) if packed else nullcontext(stored) as output:
            for piece in _pieces(obj):
                output.write(piece.encode())


def to_json(obj: Any) -> str:
    """The text that ``dump`` writes."""
    with collector_paused():
        return "".join(_pieces(obj))


def reader(hint: Any, backend: Backend) -> Convert:
    if backend == "cattrs":
        return fast.reader(hint)
    if backend == "dacite":
        from compat.convert import dacite_hooks

        return dacite_hooks.reader(hint)
    raise CompatError(f'the back end must be "cattrs" or "dacite", not {backend!r}')


def read_part(part: Part, backend: Backend = "cattrs") -> Any:
    with part.locating():
        return reader(part.hint, backend)(upgrade(part.value, part.hint))


@contextmanager
def collector_paused() -> Iterator[None]:
    """JSON has no cycles, yet the collector would spend half the time looking for them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _assemble(document: Document, backend: Backend) -> Any:
    items: list[Any] = []
    with collector_paused():
        for batch in document.batches():
            items += read_part(batch, backend)
        shell = read_part(Part(document.shell, document.hint), backend)
    if items and document.hint in LONG_LISTS:
        return dataclasses.replace(shell, **{LONG_LISTS[document.hint][0]: items})
    return items or shell


def _pieces(obj: Any) -> Iterator[str]:
    keys = LONG_LISTS.get(type(obj), ())[:1]
    items = getattr(obj, keys[0]) if keys else obj
    if isinstance(items, list):
        shell = dataclasses.replace(obj, **{keys[0]: []}) if keys else []
    else:
        items, shell = [], obj

    count = 1

    def batches() -> Iterator[Part]:
        start = 0
        while start < len(items):
            part = Part(items[start : start + count], None, keys, start)
            start += count
            with part.locating():
                yield part._replace(value=fast.unstructure(part.value))

    for piece in stream(batches(), lambda complete: fast.unstructure(shell)):
        yield piece
        if len(piece) > 1:
            count = max(1, min(2 * count, _MOST_ITEMS, count * _PIECE_SIZE // len(piece)))
