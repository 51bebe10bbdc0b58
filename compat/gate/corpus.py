"""The files that the gate tries: shipped runs, generated files, and a sample of a fork's runs."""

import gzip
import json
import math
import random
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice
from typing import Any, NamedTuple

from compat.errors import CompatError, ErrorHandler
from compat.gate.witnesses import first_sites, full_object, sample_object
from compat.model.file_types import FILE_TYPES
from compat.paths import leaves, walk
from compat.runs.walk import find_files
from compat.schemas.objects import ObjectsAtPath, TypedValue, gather
from compat.schemas.releases import newest, releases
from compat.schemas.snapshot import Snapshot
from compat.steps.engine import Json
from compat.steps.fork import ForkSteps
from compat.steps.step_paths import without_indexes
from compat.storage.file_names import current_name, type_of
from compat.storage.json_stream import Part, open_document, stored_parts
from compat.values import exact_text, identical

SHIPPED = files(__package__).joinpath("corpus.json.gz")
# What is read under each path. These keep the gate quick on an archive of any size.
_MAX_LISTED = 20_000
_MAX_FILES = 30
_MAX_CHARACTERS = 6_000_000
# What is kept of one class, from the shipped runs and again from the fork's.
_MAX_OBJECTS = 250
_MAX_KEPT_CHARACTERS = 400_000
_MAX_NAMES = 30
_MAX_NAME_LENGTH = 60

# The name of a file, and a part of it.
FilePart = tuple[str, Part]


class CorpusDocument(NamedTuple):
    """The JSON of one file. ``origin`` says where it is from, for the report."""

    file: str
    document: Any
    origin: str
    # The release that wrote a shipped document.
    release: str | None = None
    is_generated: bool = False
    # The class of which it is the plain generated sample.
    sample_of: str | None = None


def shipped() -> list[CorpusDocument]:
    """The distinct documents of fixtures/legacy/RELEASE."""
    entries = json.loads(gzip.decompress(SHIPPED.read_bytes()))
    return [
        CorpusDocument(file, document, origin, release=origin.split("/")[2])
        for file, document, origin in entries
    ]


def shipped_until(baseline: Snapshot) -> list[CorpusDocument]:
    """The shipped documents, apart from those of releases after the baseline."""
    later = later_releases(baseline)
    return [original for original in shipped() if original.release not in later]


def generated(snapshot: Snapshot, *, nested: bool = False) -> Iterator[CorpusDocument]:
    """A file for each class with every field filled, so that a fork's own fields are tried too.

    With ``nested``, the objects within it are filled as well, and all their values differ.
    """
    for site in first_sites(snapshot):
        cls, file = site.cls, site.place.file
        node = full_object(snapshot, cls, 2) if nested else sample_object(snapshot, cls, 1)
        origin, sample_of = f"a generated {cls}", None if nested else cls
        yield CorpusDocument(file, site.document(node), origin, None, True, sample_of)


def stored(roots: Iterable[str]) -> Iterator[CorpusDocument]:
    """The run files under each root. A long list comes in batches that fit in memory."""
    for root in roots:
        for location in _run_files(root):
            for document in _in_batches(location):
                yield CorpusDocument(current_name(location), document, location)


def _run_files(
    root: str, on_error: ErrorHandler | None = None, limit: int | None = None
) -> list[str]:
    locations = [entry.location for entry in islice(find_files(root, on_error), limit)]
    if not locations:
        raise CompatError("holds no run files", file=root)
    return locations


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
    """The releases whose files are no evidence against the baseline."""
    versions = list(releases())
    return versions[versions.index(release_like(baseline)) + 1 :]


@lru_cache(maxsize=32)
def release_like(baseline: Snapshot) -> str:
    """A fork or a commit counts as the last release whose additions it has in full."""
    last = baseline.label.rpartition("-")[2]
    if last in releases() and identical(releases()[last].data["classes"], baseline.data["classes"]):
        return last
    last, has_all, names, before = newest().label, False, _declared_names(baseline), set[str]()
    for version, snapshot in releases().items():
        if added := _declared_names(snapshot) - before:
            has_all, before = added <= names, before | added
        if has_all:
            last = version
    return last


def has_newer_keys(original: CorpusDocument, baseline: Snapshot, candidate: Snapshot) -> bool:
    """Whether it has a field or a perturbation that only the candidate knows."""
    new_perturbations = candidate.perturbations.keys() - baseline.perturbations.keys()
    old, new = (
        TypedValue.of_file(snapshot, original.file, original.document)
        for snapshot in (baseline, candidate)
    )
    for keys, value in walk(original.document):
        if old.at(keys).type is None:
            # A key that HELM once wrote and then gave up is older than the baseline.
            if (field := new.at(keys).field) and field.path not in _retired_fields():
                return True
        elif keys[-2:] == ("perturbation", "name") and str(value) in new_perturbations:
            return True
    return False


def _declared_names(snapshot: Snapshot) -> set[str]:
    # The first snapshots have no subclasses, whatever their release.
    subclasses = tuple(f"{name}." for names in snapshot.subclasses.values() for name in names)
    paths = {path for path in snapshot.field_paths() if not path.startswith(subclasses)}
    return paths | snapshot.perturbations.keys() | snapshot.adapter_methods


@cache
def _retired_fields() -> set[str]:
    ever = {path for snapshot in releases().values() for path in snapshot.field_paths()}
    return ever - newest().field_paths()


def files_with(snapshot: Snapshot, classes: Collection[str]) -> set[str]:
    """The names of the files that can hold an object of one of these classes."""
    return {site.place.file for site in first_sites(snapshot) if site.cls in classes}


def shipped_parts(baseline: Snapshot, names: Collection[str]) -> Iterator[FilePart]:
    """The shipped files of these names, up to the baseline's release."""
    for original in shipped_until(baseline):
        if original.file in names:
            yield original.file, Part(original.document, FILE_TYPES[original.file])


def all_parts(root: str, names: Collection[str], on_error: ErrorHandler) -> Iterator[FilePart]:
    """The whole of every file of these names under ``root``."""
    for location in _run_files(root, on_error):
        if current_name(location) in names:
            yield from _first_parts(location, math.inf, on_error)


def sampled_parts(root: str, names: Collection[str], on_error: ErrorHandler) -> Iterator[FilePart]:
    """The beginnings of some files of these names, picked evenly from all under ``root``."""
    listed = _run_files(root, on_error, _MAX_LISTED)
    for name in sorted(names):
        locations = [location for location in listed if current_name(location) == name]
        picked = random.Random(0).sample(locations, min(len(locations), _MAX_FILES))
        for location in picked:
            yield from _first_parts(location, _MAX_CHARACTERS / len(picked), on_error)


def _first_parts(location: str, characters: float, on_error: ErrorHandler) -> Iterator[FilePart]:
    parts: Any = stored_parts(location, type_of(location))
    try:
        with closing(parts):
            for part in parts:
                yield current_name(location), part
                characters -= len(part.text or exact_text(part.value))
                if characters < 0:
                    return
    except CompatError as error:
        on_error(error)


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


def objects_in(parts: Iterable[FilePart], snapshot: Snapshot) -> Iterator[ObjectsAtPath]:
    """The objects in these parts that stand for a class of the snapshot."""
    for file, part in parts:
        for found in gather(snapshot, file, part.value, part.keys):
            if isinstance(found, ObjectsAtPath):
                yield found


def sample_objects(
    parts: Iterable[FilePart], baseline: Snapshot, classes: Collection[str]
) -> dict[str, list[Json]]:
    """Distinct objects of these classes. Unusual ones come first."""
    found: dict[str, dict[str, Json]] = {cls: {} for cls in classes}
    for same in objects_in(parts, baseline):
        if same.class_name in found:
            found[same.class_name] |= {exact_text(node): node for node in same.objects}
    return {cls: list(_kept_objects(objects)) for cls, objects in found.items()}


def _kept_objects(objects: dict[str, Json]) -> Iterator[Json]:
    texts = list(objects)
    if len(texts) > _MAX_OBJECTS or sum(map(len, texts)) > _MAX_KEPT_CHARACTERS:
        random.Random(0).shuffle(texts)
        seen: dict[Any, set[Any]] = {}
        texts.sort(key=lambda text: not _shows_something_new(objects[text], seen))
    room = _MAX_KEPT_CHARACTERS
    for text in texts[:_MAX_OBJECTS]:
        if room > 0:
            room -= len(text)
            yield objects[text]


def _shows_something_new(node: Json, seen: dict[Any, set[Any]]) -> bool:
    """A new key, type, name or order of magnitude."""
    is_new = False
    for keys, leaf in leaves(node):
        traits = seen.setdefault(without_indexes(keys), set())
        trait: Any = type(leaf)
        is_name = isinstance(leaf, str) and len(leaf) <= _MAX_NAME_LENGTH and " " not in leaf
        if isinstance(leaf, bool) or (is_name and len(traits) < _MAX_NAMES):
            trait = leaf
        elif isinstance(leaf, str):
            trait = len(leaf).bit_length(), leaf.isascii()
        elif isinstance(leaf, (int, float)):
            trait = trait, leaf > 0, leaf < 0, len(str(leaf).partition(".")[0])
        is_new |= trait not in traits
        traits.add(trait)
    return is_new
