"""What a candidate is compared with: releases, snapshot files and source folders."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import dropwhile, groupby
from operator import is_not
from pathlib import Path
from typing import NamedTuple

from compat.gate.candidate.process import Process, Source, start
from compat.gate.candidate.recording import record
from compat.gate.witnesses import corpus
from compat.model.errors import CompatError
from compat.schemas.releases import releases
from compat.schemas.snapshot import Snapshot, load_snapshot


class Baseline(NamedTuple):
    snapshot: Snapshot
    # Its reader, where the source is at hand.
    process: Process | None = None


def release(version: str) -> Snapshot:
    if version not in releases():
        first, *_, last = releases()
        raise CompatError(f"{version} is not a release from {first} to {last}")
    return releases()[version]


def since(version: str) -> list[Baseline]:
    """One baseline for each group of releases with equal snapshots, the newest first."""
    later = dropwhile(partial(is_not, release(version)), releases().values())
    groups = []
    for data, same in groupby(later, lambda snapshot: snapshot.data):
        first, *others = (snapshot.label for snapshot in same)
        groups.append(Baseline(Snapshot(data, f"{first}-{others[-1]}" if others else first)))
    return groups[::-1]


def resolve(name: str, like: Source, corpora: Sequence[str], processes: ExitStack) -> Baseline:
    # A folder that is named after a release is written ./0.5.4.
    if name in releases():
        return Baseline(releases()[name])
    if Path(name).is_dir():
        process = processes.enter_context(start(replace(like, folder=Path(name))))
        return Baseline(record(process, corpus.stored(corpora)), process)
    if Path(name).exists():
        return Baseline(load_snapshot(Path(name)))
    first, *_, last = releases()
    raise CompatError(f"{name} is not a release from {first} to {last}, a snapshot or a folder")


def with_roots_of(candidate: Snapshot, baseline: Snapshot) -> Snapshot:
    """Pair a root that names one class with the baseline's class of that name."""
    files = baseline.data["files"]
    if lacking := [name for name in files if not _is_file(name) and name not in candidate.files]:
        reason = f"has the root {lacking[0]}; name the candidate's with --root MODULE:{lacking[0]}"
        raise CompatError(reason, file=baseline.label)
    if any(map(_is_file, candidate.files)):
        return baseline
    roots = {
        name: files.get(name, {"type": name, "reader": None})
        for name in candidate.files
        if name in files or name in baseline.classes
    }
    if not roots:
        raise CompatError("has none of the candidate's root classes", file=baseline.label)
    return Snapshot(baseline.data | {"files": roots}, baseline.label)


def _is_file(name: str) -> bool:
    return name.endswith(".json")
