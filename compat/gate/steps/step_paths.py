"""How a step names a place, and the new fields that a step can reach from there."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from compat.gate.witnesses.sites import Site, all_sites
from compat.paths import Keys
from compat.schemas.releases import newest
from compat.schemas.snapshot import Field, Snapshot
from compat.schemas.validation import follow


class Start(NamedTuple):
    cls: str
    # How many keys lead from the top of the file to its object.
    depth: int

    def to(self, keys: Keys) -> str:
        """The path from the start's object."""
        parts = ("[]" if isinstance(key, int) else f".{key}" for key in keys[self.depth :])
        return "".join(parts).removeprefix(".")

    def path(self, keys: Keys) -> str:
        return f"{self.cls}.{self.to(keys)}"


def start_of(site: Site, depth: int | None = None) -> Start:
    """The innermost class of the model around the site, at most ``depth`` keys down."""
    model, place = newest(), site.place
    document: Any = place.document({})
    start = Start(site.cls, len(place.keys))
    for length in range(len(place.keys[:depth]) + 1):
        declared = follow(model, model.files[place.file].type, document, place.keys[:length]).type
        for member in declared.members if declared else ():
            if member.kind == "class":
                start = Start(member.class_name, length)
    return start


def is_under_free_key(site: Site, snapshot: Snapshot) -> bool:
    """Whether the way from the start leads through a dict, whose keys no path can name."""
    place = site.place
    root, document = snapshot.files[place.file].type, place.document({})
    for depth in range(start_of(site).depth, len(place.keys)):
        declared = follow(snapshot, root, document, place.keys[:depth]).type
        if declared and any(member.kind == "dict" for member in declared.members):
            return True
    return False


class Successor(NamedTuple):
    keys: Keys
    field: Field
    # How many keys it shares with the lost field's object.
    shared: int


def successors(
    site: Site, read_as: str, baseline: Snapshot, candidate: Snapshot
) -> Iterator[Successor]:
    """The new fields of the site's class, and those that a `move` can reach from it."""
    here, file = site.place.keys, site.place.file
    for key, field in candidate.classes[read_as].items():
        if key not in baseline.classes[site.cls]:
            yield Successor((*here, key), field, len(here))
    old, new = (_plain_sites(each, file) for each in (baseline, candidate))
    if here not in new:
        # A key on the way was renamed, so we cannot tell what is near.
        return
    for there, cls in new.items():
        pairs = zip(here, there, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        crosses_list = any(isinstance(key, int) for key in here[shared:] + there[shared:])
        # `where` can pick a perturbation only if the step starts there.
        if there == here or crosses_list or (site.selector and shared < len(here)):
            continue
        before = baseline.classes.get(old.get(there, cls), {})
        for key, field in candidate.classes[cls].items():
            if key not in before:
                yield Successor((*there, key), field, shared)


def _plain_sites(snapshot: Snapshot, file: str) -> dict[Keys, str]:
    sites = (each for each in all_sites(snapshot) if each.place.file == file)
    return {each.place.keys: each.cls for each in sites if not (each.selector or each.subclass)}
