"""The new fields in which a lost field's value could be meant to go."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from compat.gate.witnesses.sites import Site, all_sites
from compat.model.paths import Keys
from compat.schemas.snapshot import Field, Snapshot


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
