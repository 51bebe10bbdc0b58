"""The snapshots of the published HELM versions, which ship in the package."""

import gzip
import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from compat.errors import CompatError
from compat.schemas.snapshot import Snapshot, load_snapshot

SHIPPED = files(__package__).joinpath("releases.json.gz")
# The files that HELM writes with no dataclass behind them, so that no snapshot has them, and that
# only some releases write: the first and the last that does. None is the newest.
UNDECLARED_FILES = {
    "encryption_data.json": ("0.5.5", None),
    "per_instance_stats_slim.json": ("0.1.0", "0.1.0"),
    "reeval_trajectory.json": ("0.5.5", None),
    "runs_to_run_suites.json": ("0.2.4", None),
    "schema.json": ("0.4.0", None),
    "scenario_state_slim.json": ("0.1.0", "0.1.0"),
}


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


def release(version: str) -> Snapshot:
    if version not in releases():
        first, *_, last = releases()
        raise CompatError(f"{version} is not a HELM version; they go from {first} to {last}")
    return releases()[version]


def release_groups(versions: Iterable[str]) -> dict[str, list[str]]:
    """Successive releases with equal snapshots, by a label such as 0.5.0-0.5.4."""
    groups = (list(same) for _, same in groupby(versions, lambda version: releases()[version].data))
    return {"-".join(dict.fromkeys([group[0], group[-1]])): group for group in groups}


@cache
def former_names(old: Snapshot) -> dict[str, str]:
    """For each class of the newest release, the class that stands at its place in ``old``."""
    names: dict[str, str] = {}
    pending = [(newest().files[name].type, file.type) for name, file in old.files.items()]
    while pending:
        name, former = (next(iter(type_.class_names), None) for type_ in pending.pop())
        if name and former and name not in names:
            names[name], fields = former, newest().classes[name]
            shared = fields.keys() & old.classes[former].keys()
            pending += [(fields[key].type, old.classes[former][key].type) for key in shared]
    return names


def release_or_file(name: str) -> Snapshot:
    """The snapshot of a HELM version, or the one in the file of that name."""
    if name in releases():
        return releases()[name]
    if not Path(name).is_file():
        first, *_, last = releases()
        raise CompatError(f"{name} is not a HELM version ({first} to {last}) or a snapshot file")
    return load_snapshot(Path(name))
