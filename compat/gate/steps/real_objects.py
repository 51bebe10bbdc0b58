"""A sample of real objects of each class: from the shipped runs, and from a fork's own."""

import random
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from compat.errors import CompatError, ErrorHandler
from compat.gate.witnesses import corpus
from compat.model.file_types import FILE_TYPES
from compat.paths import leaves
from compat.schemas.objects import ObjectsAtPath, gather
from compat.schemas.snapshot import Snapshot
from compat.steps.fork_steps import ForkSteps
from compat.steps.fork_steps.kinds import Json
from compat.steps.fork_steps.near_values import is_name
from compat.steps.fork_steps.paths import without_indexes
from compat.storage import find_files
from compat.storage.documents import Part, stored_parts
from compat.storage.folders import current_name, type_of
from compat.values import exact_text

# What is read under each path. These keep the gate quick on an archive of any size.
_MOST_LISTED = 20_000
_MOST_FILES = 30
_MOST_CHARACTERS = 6_000_000
# What is kept of one class, from the shipped runs and again from the fork's.
_MOST_OBJECTS = 250
_MOST_KEPT_CHARACTERS = 400_000
_MOST_NAMES = 30

# The name of a file, and a part of it.
FilePart = tuple[str, Part]


def shipped_parts(baseline: Snapshot) -> Iterator[FilePart]:
    """The shipped runs, but for those of releases after the baseline."""
    for each in corpus.shipped():
        if each.release not in corpus.later_releases(baseline):
            yield each.file, Part(each.document, FILE_TYPES[each.file])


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
    parts: Iterable[FilePart], baseline: Snapshot, classes: Collection[str], steps: ForkSteps
) -> dict[str, list[Json]]:
    """Distinct objects of these classes, after HELM's own steps. Unusual ones come first."""
    found: dict[str, dict[str, Json]] = {cls: {} for cls in classes}
    upgrade = steps.yielding(steps.helms_steps)
    for file, part in parts:
        try:
            value = upgrade(part.value, part.hint, part.keys)
        except CompatError:
            # The fork's steps never see a file that HELM's refuse.
            continue
        for each in gather(baseline, file, value, part.keys):
            if isinstance(each, ObjectsAtPath) and each.class_name in found:
                found[each.class_name] |= {exact_text(node): node for node in each.objects}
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
        if isinstance(leaf, bool) or (is_name(leaf) and len(traits) < _MOST_NAMES):
            trait = leaf
        elif isinstance(leaf, str):
            trait = len(leaf).bit_length(), leaf.isascii()
        elif isinstance(leaf, (int, float)):
            trait = trait, leaf > 0, leaf < 0, len(str(leaf).partition(".")[0])
        is_new |= trait not in traits
        traits.add(trait)
    return is_new
