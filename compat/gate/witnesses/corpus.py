"""The documents that a codec is tried on."""

import gzip
import json
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any, NamedTuple

from compat.files import find_files
from compat.files.decoding import open_text
from compat.files.documents import Document
from compat.files.trees import current_name, type_of
from compat.gate.witnesses.samples import class_places, sample_object
from compat.gate.witnesses.variants import numbered
from compat.model.errors import CompatError
from compat.schemas.snapshot import Snapshot

SHIPPED = files(__package__).joinpath("corpus.json.gz")


class CorpusDocument(NamedTuple):
    file: str
    document: Any
    origin: str
    # For a generated document, the class whose fields it fills.
    fills: str | None = None

    @property
    def release(self) -> str | None:
        """The release that wrote a shipped document."""
        is_shipped = self.origin.startswith("fixtures/legacy/")
        return self.origin.split("/")[2] if is_shipped else None


def shipped() -> list[CorpusDocument]:
    """The distinct documents of fixtures/legacy."""
    return [CorpusDocument(*each) for each in json.loads(gzip.decompress(SHIPPED.read_bytes()))]


def generated(snapshot: Snapshot) -> Iterator[CorpusDocument]:
    """Every field of every class, so that a fork's own fields are tried too."""
    for file in snapshot.files:
        for cls, place, selector in class_places(snapshot, file):
            document = place.document(sample_object(snapshot, cls, depth=1) | selector)
            yield CorpusDocument(file, document, f"a generated {cls}", cls)


def crowded(snapshot: Snapshot) -> Iterator[CorpusDocument]:
    """Each class and those inside it, filled with values that all differ."""
    for file in snapshot.files:
        for cls, place, selector in class_places(snapshot, file):
            document = place.document(sample_object(snapshot, cls, depth=2) | selector)
            yield CorpusDocument(file, numbered(snapshot, file, document), f"a generated {cls}")


def stored(roots: Iterable[str]) -> Iterator[CorpusDocument]:
    """The run files under each root. A long list comes in batches that fit in memory."""
    for root in roots:
        locations = [entry.location for entry in find_files(root)]
        if not locations:
            raise CompatError("holds no run files", file=root)
        for location in locations:
            for document in _in_batches(location):
                yield CorpusDocument(current_name(location), document, location)


def _in_batches(location: str) -> Iterator[Any]:
    # Keys may follow the long list, so a first pass gathers them.
    with open_text(location) as text:
        whole = Document(text.scanner, type_of(location))
        batches = sum(1 for _ in whole.batches())
    if not batches:
        yield whole.shell
        return
    with open_text(location) as text:
        for part in Document(text.scanner, whole.hint).batches():
            yield whole.shell | {part.keys[0]: part.value} if part.keys else part.value
