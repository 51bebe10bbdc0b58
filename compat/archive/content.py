"""The new content of one file, streamed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from compat.convert.fast import validator
from compat.convert.rules import upgrade
from compat.files.decoding import GZIP_MAGIC, Advance, open_text
from compat.files.documents import Document, Part
from compat.files.locations import open_bytes
from compat.files.verbatim import VerbatimMember
from compat.files.writing import stream
from compat.migrations.class_names import CLASS_NAME_STEPS
from compat.migrations.driver import Migrator
from compat.migrations.layouts import Layout
from compat.migrations.lift import lift_step
from compat.migrations.steps import STEPS
from compat.model import Instance, ScenarioState
from compat.model.errors import in_file
from compat.model.findings import Finding
from compat.schemas.objects import objects_by_path

_CHUNK = 1 << 20


@dataclass(frozen=True)
class Recipe:
    """How one file is treated."""

    # None for a file that is not a run file.
    hint: Any = None
    # Whether such a file is JSON that HELM or its web pages read, and so must not stay gzipped.
    unzip: bool = False
    update_class_names: bool = False
    layout: Layout | None = None


class Content:
    """First ``survey`` the file; then ``chunks`` gives what it becomes."""

    def __init__(self, source: str, recipe: Recipe, advance: Advance | None) -> None:
        self._source, self._recipe, self._advance = source, recipe, advance
        self._packaging: list[str] = []
        self._edited = False
        optional = list(CLASS_NAME_STEPS) if recipe.update_class_names else []
        if recipe.layout:
            optional.append(lift_step(recipe.layout, self._instances))
        self._always, self._optional = Migrator(STEPS), Migrator(optional)

    def survey(self, *, whole: bool) -> bool:
        """Whether any step applies. Unless ``whole``, reading stops at the first that does."""
        if self._recipe.hint is None:
            if self._recipe.unzip:
                with in_file(self._source), open_bytes(self._source) as stored:
                    self._packaging = ["gzip"] * (stored.read(2) == GZIP_MAGIC)
            return bool(self._packaging)
        with open_text(self._source, self._advance) as text:
            self._packaging = text.packaging
            document = Document(text.scanner, self._recipe.hint)
            for part in document.parts():
                self._edited |= self._migrated(part) is not part.value
                # From 0.4.0 on, only the adapter spec ahead of the records needs a step.
                self._edited |= upgrade(document.shell, document.hint) is not document.shell
                if self._edited and not whole:
                    break
        return self._edited or bool(self._packaging)

    @property
    def is_copy(self) -> bool:
        return not (self._edited or self._packaging)

    def chunks(self) -> Iterator[bytes]:
        if self._edited:
            yield from (piece.encode() for piece in self._rewritten())
        elif self._packaging:
            with open_text(self._source, self._advance) as text:
                while piece := text.read(_CHUNK):
                    yield piece.encode()
        else:
            yield from stored_chunks(self._source, self._advance)

    def changes(self) -> tuple[Finding, ...]:
        decoded = [Finding("decode", "$", f"from {each}") for each in self._packaging]
        return (*decoded, *self._events(notes=False))

    def notes(self) -> tuple[Finding, ...]:
        return tuple(self._events(notes=True))

    def _events(self, *, notes: bool) -> list[Finding]:
        return [*self._always.findings(notes=notes), *self._optional.findings(notes=notes)]

    def _rewritten(self) -> Iterator[str]:
        self._always.forget()
        self._optional.forget()
        with open_text(self._source, self._advance) as text:
            document = Document(text.scanner, self._recipe.hint)
            results = VerbatimMember("result", followed_by="num_train_instances")
            if self._recipe.hint is ScenarioState:
                text.scanner.parse_stretch = results.parse

            def batches() -> Iterator[Part]:
                for part in document.batches():
                    yield part._replace(value=results.restore(self._migrated(part)))

            def shell(complete: bool) -> Any:
                if complete:
                    return self._migrated(Part(document.shell, document.hint))
                # The complete shell has these members too, and validates and counts them.
                head = upgrade(document.shell, document.hint)
                return Migrator(self._optional.steps)(head, document.hint)

            yield from stream(batches(), shell)

    def _migrated(self, part: Part) -> Any:
        with part.locating():
            value = self._always(part.value, part.hint, part.keys)
            # Refuses a broken file, and lets the optional steps trust the types.
            validator(part.hint)(value)
            return self._optional(value, part.hint, part.keys)

    def _instances(self) -> Iterator[dict[str, Any]]:
        with open_text(self._source) as text:
            for part in Document(text.scanner, self._recipe.hint).batches():
                for found in objects_by_path(part._replace(value=_checked(part))):
                    if found.cls is Instance:
                        yield from found.objects


def _checked(part: Part) -> Any:
    """The part's JSON in the current shape, once it is known to be readable."""
    with part.locating():
        value = upgrade(part.value, part.hint)
        validator(part.hint)(value)
    return value


def stored_chunks(location: str, advance: Advance | None = None) -> Iterator[bytes]:
    with in_file(location), open_bytes(location) as stored:
        while chunk := stored.read(_CHUNK):
            if advance:
                advance(len(chunk))
            yield chunk
