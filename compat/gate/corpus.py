"""The files that the gate tries: shipped runs, generated files, and a sample of a fork's runs."""

import gzip
import json
import random
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice
from typing import Any, NamedTuple

from compat.errors import CompatError, ErrorHandler
from compat.gate.witnesses import class_places, full_object, sample_object
from compat.model.file_types import FILE_TYPES
from compat.paths import leaves, walk
from compat.runs.walk import find_files
from compat.schemas.objects import ObjectsAtPath, gather
from compat.schemas.releases import releases
from compat.schemas.snapshot import Snapshot
from compat.schemas.validation import follow
from compat.steps.engine import Json
from compat.steps.fork import ForkSteps
from compat.steps.step_paths import without_indexes
from compat.storage.file_names import current_name, type_of
from compat.storage.json_stream import Part, open_document, stored_parts
from compat.values import exact_text

SHIPPED = files(__package__).joinpath("corpus.json.gz")
# What is read under each path. These keep the gate quick on an archive of any size.
_MOST_LISTED = 20_000
_MOST_FILES = 30
_MOST_CHARACTERS = 6_000_000
# What is kept of one class, from the shipped runs and again from the fork's.
_MOST_OBJECTS = 250
_MOST_KEPT_CHARACTERS = 400_000
_MOST_NAMES = 30
_LONGEST_NAME = 60

# The name of a file, and a part of it.
FilePart = tuple[str, Part]


class CorpusDocument(NamedTuple):
    """The JSON of one file. ``origin`` says where it is from, for the report."""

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
    return [CorpusDocument(*entry) for entry in json.loads(gzip.decompress(SHIPPED.read_bytes()))]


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
            document = place.document(full_object(snapshot, cls, depth=2) | selector)
            yield CorpusDocument(file, document, f"a generated {cls}")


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
            follow(snapshot, snapshot.files[file].type, document, keys)
            for snapshot in (baseline, candidate)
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


def shipped_parts(baseline: Snapshot, names: Collection[str]) -> Iterator[FilePart]:
    """The shipped files of these names, but for those of versions after the baseline."""
    for original in shipped():
        if original.file in names and original.release not in later_releases(baseline):
            yield original.file, Part(original.document, FILE_TYPES[original.file])


def all_parts(root: str, names: Collection[str], on_error: ErrorHandler) -> Iterator[FilePart]:
    """The whole of every file of these names under ``root``."""
    is_empty = True
    for entry in find_files(root, on_error):
        is_empty, name = False, current_name(entry.location)
        try:
            if name in names:
                yield from ((name, part) for part in stored_parts(entry.location, FILE_TYPES[name]))
        except CompatError as error:
            on_error(error)
    if is_empty:
        raise CompatError("holds no run files", file=root)


def migrated_parts(
    parts: Iterable[FilePart], steps: ForkSteps, on_error: ErrorHandler = lambda error: None
) -> Iterator[FilePart]:
    """The parts after HELM's own steps and these. One that they refuse is left out."""
    migrators = [*steps.helms_migrators(), *steps.migrators()]
    for file, part in parts:
        try:
            value = steps.through(migrators, part.value, part.hint, part.keys)
        except CompatError as error:
            on_error(error)
        else:
            yield file, part._replace(value=value)


def archive_parts(root: str, names: Collection[str], on_error: ErrorHandler) -> Iterator[FilePart]:
    """The beginnings of some files of these names, picked evenly from all under ``root``."""
    by_name: dict[str, list[str]] = {}
    for entry in islice(find_files(root, on_error), _MOST_LISTED):
        by_name.setdefault(current_name(entry.location), []).append(entry.location)
    if not by_name:
        raise CompatError("holds no run files", file=root)
    for name in sorted(by_name.keys() & names):
        locations = by_name[name]
        picked = random.Random(0).sample(locations, min(len(locations), _MOST_FILES))
        share = _MOST_CHARACTERS // len(picked)
        for location in picked:
            try:
                yield from ((name, part) for part in _first_parts(location, share))
            except CompatError as error:
                on_error(error)


def _first_parts(location: str, characters: int) -> Iterator[Part]:
    parts: Any = stored_parts(location, type_of(location))
    with closing(parts):
        for part in parts:
            yield part
            characters -= len(part.text or exact_text(part.value))
            if characters < 0:
                return


def sample_objects(
    parts: Iterable[FilePart], baseline: Snapshot, classes: Collection[str]
) -> dict[str, list[Json]]:
    """Distinct objects of these classes. Unusual ones come first."""
    found: dict[str, dict[str, Json]] = {cls: {} for cls in classes}
    for file, part in parts:
        for gathered in gather(baseline, file, part.value, part.keys):
            if isinstance(gathered, ObjectsAtPath) and gathered.class_name in found:
                found[gathered.class_name] |= {exact_text(node): node for node in gathered.objects}
    return {cls: list(_varied(objects)) for cls, objects in found.items()}


def _varied(objects: dict[str, Json]) -> Iterator[Json]:
    texts = list(objects)
    if len(texts) > _MOST_OBJECTS or sum(map(len, texts)) > _MOST_KEPT_CHARACTERS:
        random.Random(0).shuffle(texts)
        seen: dict[Any, set[Any]] = {}
        texts.sort(key=lambda text: not _shows_something_new(objects[text], seen))
    room = _MOST_KEPT_CHARACTERS
    for text in texts[:_MOST_OBJECTS]:
        if room > 0:
            room -= len(text)
            yield objects[text]


def _shows_something_new(node: Json, seen: dict[Any, set[Any]]) -> bool:
    """A new key, type, name or order of magnitude."""
    is_new = False
    for keys, leaf in leaves(node):
        traits = seen.setdefault(without_indexes(keys), set())
        trait: Any = type(leaf)
        is_name = isinstance(leaf, str) and len(leaf) <= _LONGEST_NAME and " " not in leaf
        if isinstance(leaf, bool) or (is_name and len(traits) < _MOST_NAMES):
            trait = leaf
        elif isinstance(leaf, str):
            trait = len(leaf).bit_length(), leaf.isascii()
        elif isinstance(leaf, (int, float)):
            trait = trait, leaf > 0, leaf < 0, len(str(leaf).partition(".")[0])
        is_new |= trait not in traits
        traits.add(trait)
    return is_new
