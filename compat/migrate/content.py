"""The new content of one file, streamed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

from compat.errors import CompatError, in_file
from compat.migrate.recipe import Migration, Recipe
from compat.migrate.report import LOSS
from compat.model import RequestState, Table
from compat.model.findings import Finding
from compat.paths import Keys
from compat.steps.driver import ErrorAtPath
from compat.steps.dropping.leftovers import DroppedTexts
from compat.steps.fork_steps.account import Entry
from compat.storage.decoding import GZIP_MAGIC, Advance, open_text
from compat.storage.documents import Document, Part, open_document, stored_parts
from compat.storage.locations import open_bytes
from compat.storage.writing import LongList, indented, pieces

CHANGED_MEANWHILE = "it changed while it was being migrated; run the command again"
_CHUNK = 1 << 20
# In characters. It is less than a batch, so that surveying a long file still stops at its first.
_LONGEST_KEPT = 100_000


class LossError(ErrorAtPath):
    """A step would lose a value without saying so, in a file that is to be replaced."""

    def __init__(self, account: tuple[Entry, ...], going_back: bool) -> None:
        self.account = account
        first = next(each for each in account if each.is_undeclared_loss)
        declare = "" if going_back else f'add `loses = "the reason"` to step {first.step}, or '
        advice = f"The file was left alone. If the loss is meant, {declare}use --out"
        super().__init__(f"{first}. {advice}", first.path)


@dataclass
class _WrongShellError(Exception):
    """What was written around the long list should have been ``shell``."""

    shell: Any


class Content:
    """First ``survey`` the file; then ``write`` what it becomes.

    ``name`` is HELM's name for the file, since ``source`` may be a downloaded copy.
    """

    def __init__(self, source: str, recipe: Recipe, advance: Advance | None, name: str) -> None:
        self._source, self._recipe, self._advance, self._name = source, recipe, advance, name
        self._packaging: Sequence[str] = []
        self._edited = False
        # The new parts of a short file, which then takes the steps only once.
        self._kept: list[Part] = []
        # Of a table with a column for each value of a dropped field: that field.
        self.named_after: str | None = None
        self._migrated = Migration(recipe, name, self._instances)

    def survey(self, *, whole: bool) -> bool:
        """Whether any step applies. Unless ``whole``, a long file is read only until one does."""
        if self._recipe.hint is None:
            if self._recipe.unzip:
                with in_file(self._source), open_bytes(self._source) as stored:
                    self._packaging = ["gzip"] if stored.read(2) == GZIP_MAGIC else []
            return bool(self._packaging)
        with open_document(self._source, self._recipe.hint, self._advance) as document:
            self._packaging = document.packaging
            for part in document.parts():
                new = self._migrated(part)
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
            if self._migrated.dropper and self._recipe.hint is Table:
                self.named_after = self._migrated.dropper.named_after(document.shell)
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
        decoded = [Finding("decode", "$", f"from {each}") for each in self._packaging]
        return (*decoded, *(self._migrated.changes() if self._edited else ()))

    def notes(self) -> tuple[Finding, ...]:
        # As notes, losses are kept in the journal, so that a resumed migration names them too.
        losses = (each for each in self.account() if each.is_undeclared_loss)
        return (
            *(Finding(LOSS, e.path, e.as_warning(), e.count) for e in losses),
            *self._migrated.notes(),
        )

    def account(self) -> tuple[Entry, ...]:
        """What a fork's steps did to the file's values."""
        return tuple(self._migrated.account.entries())

    @property
    def dropped_texts(self) -> DroppedTexts:
        return self._migrated.dropped_texts

    def new_parts(self) -> Iterator[Part]:
        """The JSON that ``write`` would write."""
        for part in stored_parts(self._source, self._recipe.hint):
            yield part._replace(value=self._migrated(part))

    def _refuse_losses(self) -> None:
        if self._recipe.refuses_losses and any(each.is_undeclared_loss for each in self.account()):
            raise LossError(self.account(), going_back=bool(self._recipe.to))

    def _shell_needs_a_step(self, document: Document) -> bool:
        """Judged by what has been read so far, and with an account of its own."""
        shell = Part(copy(document.shell), document.hint)
        trial = Migration(self._recipe, self._name, self._instances)
        with suppress(CompatError):
            return trial(shell) is not shell.value
        return False

    def _from_kept(self) -> Iterator[str]:
        *batches, shell = self._kept
        if not batches:
            return pieces(shell.value)
        keys, items = batches[0].keys, LongList(each.value for each in batches)
        _require_list_in_place(shell.value, keys)
        return pieces(shell.value | {keys[0]: items} if keys else items)

    def _rewritten(self, known_shell: Any = None) -> Iterator[str]:
        with open_document(self._source, self._recipe.hint, self._advance) as document:
            stored = document.batches()
            first = next(stored, None)
            shell = known_shell or self._expected_shell(document)
            self._migrated.forget()
            if first is None:
                yield from pieces(self._migrated(Part(document.shell, document.hint)))
                return
            items = LongList(map(self._migrated, chain([first], stored)))
            yield from pieces(shell | {first.keys[0]: items} if first.keys else items)
            final = self._migrated(Part(document.shell, document.hint))
        _require_list_in_place(final, first.keys)
        if indented(final) != indented(shell):
            raise CompatError(CHANGED_MEANWHILE) if known_shell else _WrongShellError(final)

    def _expected_shell(self, document: Document) -> Any:
        try:
            return self._migrated(Part(copy(document.shell), document.hint))
        except CompatError:
            return {}  # A key that it needs may still follow the list.

    def _instances(self) -> Iterator[dict[str, Any]]:
        for part in stored_parts(self._source, self._recipe.hint):
            with part.locating():
                items = () if part.start is None else self._migrated.in_helms_shape(part)
            yield from (
                each["instance"] if part.hint == list[RequestState] else each for each in items
            )


def _require_list_in_place(shell: Any, keys: Keys) -> None:
    if keys and shell.get(keys[0]) != []:
        raise CompatError("a step may not move or replace this list", keys=keys)


def stored_chunks(location: str, advance: Advance | None = None) -> Iterator[bytes]:
    with in_file(location), open_bytes(location) as stored:
        while chunk := stored.read(_CHUNK):
            if advance:
                advance(len(chunk))
            yield chunk
