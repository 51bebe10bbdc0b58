"""Files and text to model objects and back."""

import dataclasses
import gc
import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any, Literal, TypeVar, overload

from compat.convert import fast
from compat.convert.rules import Convert, upgrade
from compat.errors import CompatError, in_file
from compat.model import RunGroupMetadata, Schema
from compat.model.file_types import LONG_LISTS, FileContent
from compat.model.shapes import field_rules
from compat.paths import Keys
from compat.storage.atomic import atomic_write
from compat.storage.decoding import Advance, scan
from compat.storage.file_names import is_known_name, type_of
from compat.storage.json_stream import Document, LongList, Part, open_document, pieces
from compat.storage.urls import as_location

T = TypeVar("T")
AnyPath = str | os.PathLike[str]
Backend = Literal["fast", "cattrs", "dacite"]

# Imported when they are asked for, as cattrs takes longer to import than a small file to read.
_BACKENDS = {"fast": "fast", "cattrs": "cattrs_hooks", "dacite": "dacite_hooks"}
# Pieces that stay in the processor's cache are written fastest.
_PIECE_SIZE = 128 << 10
_MOST_ITEMS = 64
_COPY_AGAIN = "it may be a server's error message, so fetch the file again"


@overload
def load(
    path: AnyPath, backend: Backend = "fast", *, steps: AnyPath | None = None
) -> FileContent: ...
@overload
def load(
    path: AnyPath, backend: Backend = "fast", *, cls: type[T], steps: AnyPath | None = None
) -> T: ...
def load(
    path: AnyPath, backend: Backend = "fast", *, cls: Any = None, steps: AnyPath | None = None
) -> Any:
    """Read a run file of any era from a path or URL, as its name says or as a ``cls``.

    ``backend`` chooses the converter; all three give equal objects. ``steps`` is a fork's steps
    file, which carries older files to the fork's ``cls``. Raises ``CompatError``, with the file and
    the JSON path, if the file is absent, damaged or holds a value of the wrong type.

    >>> load("fixtures/legacy/0.1.0/runs/v1/qa/run_spec.json").adapter_spec.method
    'generation'
    """
    location = as_location(path)
    hint = cls if cls and not is_known_name(location) else type_of(location)
    if steps is None and cls in (None, hint):
        with open_document(location, hint) as document:
            return _assemble(document, backend)
    fork_steps = None
    if steps is not None:
        from compat.steps.fork_file import read_steps

        fork_steps = read_steps(steps)
    with open_document(location, hint) as document, collector_paused():
        value = document.whole()
        with Part(value, hint).locating():
            if fork_steps:
                # Steps name HELM's classes, and only a file's name says which of them it holds.
                value = fork_steps.migrate(value, type_of(location))
            else:
                # The second pass is for what a subclass of the model adds.
                value = upgrade(upgrade(value, hint), cls)
            return reader(cls or hint, backend)(value)


@overload
def from_json(text: str | bytes, cls: type[T], backend: Backend = "fast") -> T: ...
@overload
def from_json(text: str | bytes, cls: Any, backend: Backend = "fast") -> Any: ...
def from_json(text: str | bytes, cls: Any, backend: Backend = "fast") -> Any:
    """Read JSON of any era as a ``cls``, such as ``RunSpec`` or ``list[Stat]``.

    It takes the place of ``helm.common.codec.from_json``. Keys that ``cls`` does not declare are
    kept in ``unknown_fields``. Raises ``CompatError`` with the JSON path of a wrong value.

    >>> from compat import Input
    >>> from_json('{"text": "Why?", "page": 7}', Input)
    Input(text='Why?', unknown_fields={'page': 7})
    """
    return _assemble(Document(scan(text), cls), backend)


def dump(obj: Any, path: AnyPath) -> None:
    """Write a model object, or a list of them, to a path or URL in HELM's layout.

    A name that ends with ``.gz`` is gzipped. The file is replaced whole, or not at all: a value
    that JSON cannot hold, or a full disk, raises ``CompatError`` and leaves the old file.

    Example::

        compat.dump(compat.load("old/run_spec.json"), "new/run_spec.json")
    """
    location = as_location(path)
    with in_file(location), atomic_write(location) as stored, collector_paused():
        packed = location.endswith(".gz")
        with gzip.GzipFile("", "wb", 6, stored, 0) if packed else nullcontext(stored) as output:
            for piece in _pieces(obj):
                output.write(piece.encode())


def to_json(obj: Any) -> str:
    """A model object, or a list of them, as the JSON text that HELM would write.

    Raises ``CompatError`` with the JSON path of a value that has the wrong type.

    >>> from compat import Input
    >>> print(to_json(Input("Why?")))
    {
      "text": "Why?"
    }
    """
    with collector_paused():
        return "".join(_pieces(obj))


def reader(hint: Any, backend: Backend) -> Convert:
    """The back end's function from JSON in today's shape to a ``hint``."""
    if backend not in _BACKENDS:
        raise CompatError(f'the back end must be "fast", "cattrs" or "dacite", not {backend!r}')
    convert: Convert = import_module(f"compat.convert.{_BACKENDS[backend]}").reader(hint)
    return convert


def read_part(part: Part, backend: Backend = "fast") -> Any:
    """Bring a part of a file up to date, and convert it to model objects."""
    with part.locating():
        return reader(part.hint, backend)(upgrade(part.value, part.hint))


def require_index_shape(part: Part) -> None:
    """Refuse an index file that holds something else, such as a server's error message.

    All keys of these two classes have defaults, so their types alone would admit any object.
    """
    if not isinstance(part.value, dict):
        return
    if part.hint is Schema and part.value.keys().isdisjoint(field_rules(Schema)):
        raise CompatError(f"this is no leaderboard schema: it has no run_groups; {_COPY_AGAIN}")
    if part.hint == dict[str, RunGroupMetadata]:
        known = field_rules(RunGroupMetadata)
        for name, group in part.value.items():
            if isinstance(group, dict) and group and group.keys().isdisjoint(known):
                raise CompatError(f"this describes no run group; {_COPY_AGAIN}", keys=(name,))


def read_items(
    location: str, hint: Any, advance: Advance | None = None
) -> Iterator[tuple[Any, Any]]:
    """Stream the long list of a file of any era: each item, with the JSON that it was read from.

    ``hint`` is what the file holds, such as ``list[Stat]`` or ``ScenarioState``. Raises
    ``CompatError`` with the file and JSON path when it gets to damage.
    """
    with open_document(location, hint, advance) as document:
        for part in document.parts():
            read = read_part(part)
            if part.start is not None:
                yield from zip(read, part.value, strict=True)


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
    """The text of an object. Its long list is written in batches of about one piece's size."""
    count = 1

    def long_list(items: list[Any], hint: Any, keys: Keys) -> LongList:
        from compat.convert.spelling import text_of

        return LongList(batches(items, hint, keys), text_of)

    def batches(items: list[Any], hint: Any, keys: Keys) -> Iterator[list[Any]]:
        start = 0
        while start < len(items):
            batch = Part(items[start : start + count], None, keys, start)
            start += count
            with batch.locating():
                encodable = (fast.encoder(hint) if hint else fast.encodable)(batch.value)
            yield encodable

    key, items_hint = LONG_LISTS.get(type(obj), ("", None))
    with Part(obj, None).locating():
        if isinstance(obj, list):
            document = long_list(obj, None, ())
        elif isinstance(items := getattr(obj, key, None), list):
            shell = fast.unstructure(dataclasses.replace(obj, **{key: []}))
            document = shell | {key: long_list(items, items_hint, (key,))}
        else:
            document = fast.unstructure(obj)
    for piece in pieces(document):
        yield piece
        if len(piece) > 1:
            count = max(1, min(2 * count, _MOST_ITEMS, count * _PIECE_SIZE // len(piece)))
