"""A file's JSON as parts that each fit in memory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args, get_origin

from compat.errors import CompatError, describe
from compat.model.file_types import LONG_LISTS
from compat.paths import Keys
from compat.storage.decoding import Advance, open_text
from compat.storage.scanner import Scanner


class Part(NamedTuple):
    """A stretch of the file's long list or, where ``start`` is None, all the rest of the file."""

    value: Any
    hint: Any
    keys: Keys = ()
    start: int | None = None
    # The stretch as it is stored, where the scanner has it at hand.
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

    def parts(self) -> Iterator[Part]:
        """Every batch, and then the shell."""
        yield from self.batches()
        yield Part(self.shell, self.hint)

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
        self.scanner.finish()

    def _object(self, long_key: str, list_hint: Any) -> Iterator[Part]:
        self.shell = {}
        for key in self.scanner.object_keys():
            if key in self.shell:
                raise CompatError(f"the key {describe(key)} appears twice in one object")
            try:
                if key == long_key and self.scanner.peek() == "[":
                    self.shell[key] = []
                    yield from self._list(list_hint, (key,))
                else:
                    self.shell[key] = self.scanner.value()
            except CompatError as error:
                raise error.within(key) from None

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
