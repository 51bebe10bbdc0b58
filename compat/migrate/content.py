"""The new content of one file, streamed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

from compat.errors import CompatError, in_file
from compat.migrate.pipeline import Pipeline
from compat.model import Table
from compat.model.findings import Finding
from compat.paths import Keys
from compat.steps.engine import ErrorAtPath
from compat.steps.losses import AccountEntry
from compat.storage.decoding import GZIP_MAGIC, Advance, open_text
from compat.storage.json_stream import (
    Document,
    LongList,
    Part,
    indented,
    open_document,
    pieces,
)
from compat.storage.locations import open_bytes

CHANGED_MEANWHILE = "it changed while it was being migrated; run the command again"
_CHUNK = 1 << 20
# In characters. It is less than a batch, so that surveying a long file still stops at its first.
_LONGEST_KEPT = 100_000


class LossError(ErrorAtPath):
    """A step would lose a value without saying so, in a file that is to be replaced."""

    def __init__(self, account: tuple[AccountEntry, ...], going_back: bool) -> None:
        self.account = account
        first = next(entry for entry in account if entry.is_undeclared_loss)
        advice = "use --out" if going_back else f"{first.advice}; or use --out"
        super().__init__(f"{first}. The file was left alone: {advice}", first.path)


@dataclass
class _WrongShellError(Exception):
    """What was written around the long list should have been ``shell``."""

    shell: Any


class NewContent:
    """First ``survey`` the file; then ``write`` what it becomes.

    ``unzip`` asks for a file that is none of HELM's to be unpacked if it is gzipped.
    """

    def __init__(
        self, pipeline: Pipeline, advance: Advance | None = None, *, unzip: bool = False
    ) -> None:
        self.pipeline, self._advance, self._unzip = pipeline, advance, unzip
        self._source, self._hint = pipeline.location, pipeline.hint
        self._packaging: Sequence[str] = []
        self._edited = False
        # The new parts of a short file, which then takes the steps only once.
        self._kept: list[Part] = []
        # Of a table with a column for each value of a dropped field: that field.
        self.named_after: str | None = None

    def survey(self, *, whole: bool) -> bool:
        """Whether any step applies. Unless ``whole``, a long file is read only until one does."""
        if self._hint is None:
            if self._unzip:
                with in_file(self._source), open_bytes(self._source) as stored:
                    self._packaging = ["gzip"] if stored.read(2) == GZIP_MAGIC else []
            return bool(self._packaging)
        # A dry run writes nothing, so it must look here for numbers that writing would round.
        rounded: list[CompatError] = []
        with open_document(self._source, self._hint, self._advance) as document:
            self._packaging = document.packaging
            for part in document.parts():
                new = self._migrated(part)
                if whole:
                    rounded = rounded or part.rounded_numbers()
                self._edited |= new is not part.value
                if document.scanner.characters_read <= _LONGEST_KEPT:
                    self._kept.append(part._replace(value=new))
                    continue
                self._kept.clear()
                # From 0.4.0 on, only the adapter spec ahead of the records needs a step.
                if part.start == 0 and not whole:
                    self._edited |= self._shell_needs_a_step(document)
                if self._edited and not whole:
                    break
            if self.pipeline.dropper and self._hint is Table:
                self.named_after = self.pipeline.dropper.named_after(document.shell)
        if self._edited and rounded:
            raise rounded[0]
        if whole:
            self._refuse_losses()
        return self._edited or bool(self._packaging)

    @property
    def is_copy(self) -> bool:
        return not (self._edited or self._packaging)

    def write(self, output: BinaryIO) -> None:
        """What surrounds a file's long list is known only once the list has been read.

        HELM writes little or nothing after it, so the first attempt takes what precedes it for
        all. If that proves wrong, the file is written again.
        """
        try:
            output.writelines(self._chunks())
        except _WrongShellError as wrong:
            output.seek(0)
            output.truncate()
            output.writelines(piece.encode() for piece in self._rewritten(wrong.shell))
        self._refuse_losses()

    def _chunks(self) -> Iterator[bytes]:
        if self._edited:
            text_pieces = self._from_kept() if self._kept else self._rewritten()
            yield from (piece.encode() for piece in text_pieces)
        elif self._packaging:
            with open_text(self._source, self._advance) as text:
                while piece := text.read(_CHUNK):
                    yield piece.encode()
        else:
            yield from stored_chunks(self._source, self._advance)

    def changes(self) -> tuple[Finding, ...]:
        decoded = [Finding("decode", "$", f"from {packaging}") for packaging in self._packaging]
        return (*decoded, *(self.pipeline.changes() if self._edited else ()))

    def _migrated(self, part: Part) -> Any:
        value = self.pipeline(part)
        if self.pipeline.dropper:
            # The search for copies is over, and the values must not pile up in memory.
            self.pipeline.dropper.take_dropped()
        return value

    def _refuse_losses(self) -> None:
        options, account = self.pipeline.options, self.pipeline.account()
        if options.in_place and any(entry.is_undeclared_loss for entry in account):
            raise LossError(account, going_back=bool(options.to))

    def _shell_needs_a_step(self, document: Document) -> bool:
        """Judged by what has been read so far, and with an account of its own."""
        shell = Part(copy(document.shell), document.hint)
        trial = self.pipeline.afresh()
        with suppress(CompatError):
            return trial(shell) is not shell.value
        return False

    def _from_kept(self) -> Iterator[str]:
        *batches, shell = map(_require_exact_numbers, self._kept)
        if not batches:
            return pieces(shell.value)
        keys, items = batches[0].keys, LongList(batch.value for batch in batches)
        _require_list_in_place(shell.value, keys)
        return pieces(shell.value | {keys[0]: items} if keys else items)

    def _rewritten(self, known_shell: Any = None) -> Iterator[str]:
        with open_document(self._source, self._hint, self._advance) as document:
            stored = map(_require_exact_numbers, document.batches())
            first = next(stored, None)
            shell = known_shell or self._expected_shell(document)
            self.pipeline.forget()
            if first is None:
                yield from pieces(self._migrated(_require_exact_numbers(document.shell_part())))
                return
            items = LongList(map(self._migrated, chain([first], stored)))
            yield from pieces(shell | {first.keys[0]: items} if first.keys else items)
            final = self._migrated(_require_exact_numbers(document.shell_part()))
        _require_list_in_place(final, first.keys)
        if indented(final) != indented(shell):
            raise CompatError(CHANGED_MEANWHILE) if known_shell else _WrongShellError(final)

    def _expected_shell(self, document: Document) -> Any:
        try:
            return self._migrated(Part(copy(document.shell), document.hint))
        except CompatError:
            return {}  # A key that it needs may still follow the list.


def _require_exact_numbers(part: Part) -> Part:
    """Refuse a part that is to be written again, if that would round one of its numbers."""
    if errors := part.rounded_numbers():
        raise errors[0]
    return part


def _require_list_in_place(shell: Any, keys: Keys) -> None:
    if keys and shell.get(keys[0]) != []:
        raise CompatError("a step may not move or replace this list", keys=keys)


def stored_chunks(location: str, advance: Advance | None = None) -> Iterator[bytes]:
    with in_file(location), open_bytes(location) as stored:
        while chunk := stored.read(_CHUNK):
            if advance:
                advance(len(chunk))
            yield chunk
