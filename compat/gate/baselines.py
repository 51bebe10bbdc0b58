"""What a candidate is compared with: releases, snapshot files, source folders and git commits."""

import gzip
import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from compat.errors import CompatError
from compat.gate import git
from compat.gate.process import Process, Source, start
from compat.gate.recording import record
from compat.gate.witnesses import corpus
from compat.schemas import releases as shipped
from compat.schemas.releases import release_groups, releases
from compat.schemas.snapshot import Snapshot, load_snapshot

# These change with every release, so they are kept apart from the snapshots, which seldom do.
SHIPPED_SPEC_CLASSES = files(__package__).joinpath("spec_classes.json.gz")


class Baseline(NamedTuple):
    snapshot: Snapshot
    # Its reader, if we have its source.
    process: Process | None = None


def release(version: str) -> Snapshot:
    """The shipped snapshot, with the classes that its specs can name."""
    return _of_releases(shipped.release(version).label, [version])


def since(version: str) -> list[Baseline]:
    """One baseline for each group of releases with equal snapshots, the newest first."""
    versions = list(releases())
    later = versions[versions.index(release(version).label) :]
    return [Baseline(_of_releases(*group)) for group in release_groups(later).items()][::-1]


def default_source(source: Source, against: Sequence[str]) -> Source:
    """With a git ref and no --source, the candidate is the checkout that we are in."""
    refs = [name for name in against if name not in releases() and not Path(name).exists()]
    if source.folder or source.roots or not refs:
        return source
    _commit(refs[0], Path())
    has_helm = any(Path(each, "helm").is_dir() for each in (".", "src"))
    return replace(source, folder=Path() if has_helm else git.top_folder(Path()))


def resolve(name: str, like: Source, corpora: Sequence[str], processes: ExitStack) -> Baseline:
    # A folder that is named after a release is written ./0.5.4.
    if name in releases():
        return Baseline(release(name))
    folder = Path(name)
    if folder.exists() and not folder.is_dir():
        return Baseline(load_snapshot(folder))
    if not folder.exists():
        commit = _commit(name, like.project)
        folder = processes.enter_context(git.checked_out(like.project, commit))
    source = replace(like, folder=folder, name=name, default_requirements=(*like.requirements(),))
    process = processes.enter_context(start(source))
    return Baseline(record(process, corpus.stored(corpora)), process)


def with_libraries_of(baselines: Sequence[Baseline], source: Source) -> Source:
    """Code that declares no cattrs or dacite runs with those that a baseline recorded."""
    recorded = (item for baseline in baselines for item in baseline.snapshot.libraries.items())
    return replace(source, default_requirements=tuple(f"{a}=={b}" for a, b in recorded))


def with_roots_of(candidate: Snapshot, baseline: Snapshot) -> Snapshot:
    """Pair a root that names one class with the baseline's class of that name."""
    entries = baseline.data["files"]
    if lacking := [name for name in entries if not _is_file(name) and name not in candidate.files]:
        reason = f"has the root {lacking[0]}; name the candidate's with --root MODULE:{lacking[0]}"
        raise CompatError(reason, file=baseline.label)
    if any(map(_is_file, candidate.files)):
        return baseline
    roots = {
        name: entries.get(name, {"type": name, "reader": None})
        for name in candidate.files
        if name in entries or name in baseline.classes
    }
    if not roots:
        raise CompatError("has none of the candidate's root classes", file=baseline.label)
    return Snapshot(baseline.data | {"files": roots, "spec_classes": {}}, baseline.label)


def _is_file(name: str) -> bool:
    return name.endswith(".json")


def _commit(name: str, folder: Path) -> str:
    try:
        return git.find_commit(folder, name)
    except CompatError as error:
        first, *_, last = releases()
        raise CompatError(
            f"{name} is not a HELM release from {first} to {last}, a snapshot file, a folder or a "
            f"git ref ({error}). In a fresh or shallow clone, fetch the branch first and write "
            "origin/BRANCH."
        ) from None


def _of_releases(label: str, versions: list[str]) -> Snapshot:
    modules: dict[str, list[str]] = {}
    for version in versions:
        for module, names in _spec_classes()[version].items():
            modules[module] = sorted({*names, *modules.get(module, ())})
    return Snapshot(releases()[versions[0]].data | {"spec_classes": modules}, label)


@cache
def _spec_classes() -> dict[str, dict[str, list[str]]]:
    return dict(json.loads(gzip.decompress(SHIPPED_SPEC_CLASSES.read_bytes())))
