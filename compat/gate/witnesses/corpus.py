"""The documents that a codec is tried on, and which of them are too new to count."""

import gzip
import json
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from compat.errors import CompatError
from compat.gate.witnesses.samples import class_places, sample_object
from compat.gate.witnesses.variants import numbered
from compat.paths import walk
from compat.schemas.releases import releases
from compat.schemas.snapshot import Snapshot
from compat.schemas.validation import follow
from compat.storage import find_files
from compat.storage.documents import open_document, stored_parts
from compat.storage.trees import current_name, type_of

SHIPPED = files(__package__).joinpath("corpus.json.gz")


class CorpusDocument(NamedTuple):
    file: str
    document: Any
    origin: str
    # For a generated document, the class whose fields it fills.
    fills: str | None = None

    @property
    def is_generated(self) -> bool:
        return self.origin.startswith("a generated ")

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
    with open_document(location, type_of(location)) as whole:
        batches = sum(1 for _ in whole.batches())
    if not batches:
        yield whole.shell
        return
    for part in stored_parts(location, whole.hint):
        if part.start is not None:
            yield whole.shell | {part.keys[0]: part.value} if part.keys else part.value


def later_releases(baseline: Snapshot) -> list[str]:
    versions = list(releases())
    return versions[versions.index(release_like(baseline)) + 1 :]


@lru_cache(maxsize=32)
def release_like(baseline: Snapshot) -> str:
    """A fork or a commit counts as the last release whose additions it has in full."""
    versions = list(releases())
    last = baseline.label.rpartition("-")[2]
    if last not in releases() or releases()[last].data["classes"] != baseline.data["classes"]:
        last, has_all = versions[-1], False
        names, before = _names(baseline), set[str]()
        for version, snapshot in releases().items():
            if added := _names(snapshot) - before:
                has_all, before = added <= names, before | added
            if has_all:
                last = version
    return last


def has_newer_keys(original: CorpusDocument, baseline: Snapshot, candidate: Snapshot) -> bool:
    """Whether it has a field or a perturbation that only the candidate knows."""
    file, document = original[:2]
    new_perturbations = candidate.perturbations.keys() - baseline.perturbations.keys()
    for keys, value in walk(document):
        old, new = (
            follow(each, each.files[file].type, document, keys) for each in (baseline, candidate)
        )
        # A key that HELM once wrote and then gave up is older than the baseline.
        if old.type is None and new.own and new.own.path not in _retired_fields():
            return True
        if old.type and keys[-2:] == ("perturbation", "name") and str(value) in new_perturbations:
            return True
    return False


def _names(snapshot: Snapshot) -> set[str]:
    # The first snapshots have no subclasses, whatever their release.
    subclasses = tuple(f"{name}." for names in snapshot.subclasses.values() for name in names)
    paths = {path for path in snapshot.field_paths() if not path.startswith(subclasses)}
    return paths | snapshot.perturbations.keys() | snapshot.adapter_methods


@cache
def _retired_fields() -> set[str]:
    *older, newest = (snapshot.field_paths() for snapshot in releases().values())
    return set().union(*older) - newest
