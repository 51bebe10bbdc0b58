"""A file's JSON as parts that each fit in memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args, get_origin

from compat.files.decoding import open_text
from compat.files.scanner import Scanner
from compat.model.errors import CompatError, describe
from compat.model.file_types import LONG_LISTS
from compat.model.paths import Keys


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

    ``shell`` is what has been read so far, with the long list left empty.
    """

    def __init__(self, scanner: Scanner, hint: Any) -> None:
        self._scanner = scanner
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
        first = self._scanner.peek()
        if not first:
            raise CompatError("the file is empty")
        if first == "[" and get_origin(self.hint) is list and get_args(self.hint):
            self.shell = []
            yield from self._list(self.hint, ())
        elif first == "{" and self.hint in LONG_LISTS:
            yield from self._object(*LONG_LISTS[self.hint])
        else:
            self.shell = self._scanner.value()
        self._scanner.finish()

    def _object(self, long_key: str, list_hint: Any) -> Iterator[Part]:
        self.shell = {}
        for key in self._scanner.object_keys():
            if key in self.shell:
                raise CompatError(f"the key {describe(key)} appears twice in one object")
            try:
                if key == long_key and self._scanner.peek() == "[":
                    self.shell[key] = []
                    yield from self._list(list_hint, (key,))
                else:
                    self.shell[key] = self._scanner.value()
            except CompatError as error:
                raise error.within(key) from None

    def _list(self, hint: Any, keys: Keys) -> Iterator[Part]:
        start = 0
        for items in self._scanner.batches():
            yield Part(items, hint, keys, start, self._scanner.batch_text)
            start += len(items)


def read_json(location: str | os.PathLike[str]) -> Any:
    """The whole JSON of a small file, as it is stored."""
    with open_text(os.fspath(location)) as text:
        (whole,) = Document(text.scanner, Any).parts()
        return whole.value
