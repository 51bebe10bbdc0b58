"""The snapshots of the published HELM releases, which ship in the package."""

import gzip
import json
from functools import cache
from importlib.resources import files

from compat.schemas.snapshot import Snapshot

SHIPPED = files(__package__).joinpath("releases.json.gz")


@cache
def releases() -> dict[str, Snapshot]:
    """By version, the oldest first. Releases with equal snapshots are stored once."""
    return {
        version: Snapshot(group["snapshot"], version)
        for group in json.loads(gzip.decompress(SHIPPED.read_bytes()))
        for version in group["versions"]
    }


def newest() -> Snapshot:
    return next(reversed(releases().values()))
