"""What a candidate is compared with: HELM versions, snapshot files, folders and git commits."""

import gzip
import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from compat.errors import CompatError
from compat.gate import corpus, git
from compat.gate.process import Process, Source, start
from compat.gate.round_trips import RoundTrip, can_read, refused_classes
from compat.gate.witnesses import first_sites
from compat.paths import ABSENT, value_at
from compat.schemas.releases import release, release_groups, releases
from compat.schemas.snapshot import Snapshot, load_snapshot

# These change with every release, so they are kept apart from the snapshots, which seldom do.
SHIPPED_SPEC_CLASSES = files(__package__).joinpath("spec_classes.json.gz")


class Baseline(NamedTuple):
    """The code that wrote the stored runs."""

    snapshot: Snapshot
    # Its reader, if we have its source.
    process: Process | None = None

    @property
    def is_published(self) -> bool:
        """Whether it stands for published versions of HELM, and not for a fork's own code."""
        return self.process is None and self.snapshot.label.partition("-")[0] in releases()


def of_release(version: str) -> Snapshot:
    """The shipped snapshot, with the classes that its specs can name."""
    return _of_releases(release(version).label, [version])


def since(version: str) -> list[Baseline]:
    """One baseline for each group of releases with equal snapshots, the newest first."""
    versions = list(releases())
    later = versions[versions.index(release(version).label) :]
    return [Baseline(_of_releases(*group)) for group in release_groups(later).items()][::-1]


def is_git_ref(name: str) -> bool:
    """A baseline's name is tried as a HELM version, then as a path, and only then as a ref."""
    return name not in releases() and not Path(name).exists()


def default_source(source: Source, against: Sequence[str]) -> Source:
    """With a git ref and no --source, the candidate is the checkout that we are in."""
    refs = list(filter(is_git_ref, against))
    if source.folder or source.roots or not refs:
        return source
    _commit(refs[0], Path())
    has_helm = any(Path(folder, "helm").is_dir() for folder in (".", "src"))
    return replace(source, folder=Path() if has_helm else git.top_folder(Path()))


def resolve(name: str, like: Source, corpora: Sequence[str], processes: ExitStack) -> Baseline:
    """The baseline of that name. Its code is imported as ``like`` is, until ``processes`` ends."""
    if name in releases():
        return Baseline(of_release(name))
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
    return replace(source, default_requirements=tuple(f"{name}=={pin}" for name, pin in recorded))


def comparable(baseline: Snapshot, process: Process) -> Snapshot:
    """The baseline with the candidate's roots, and without the subclasses that it cannot load."""
    candidate, entries = process.snapshot, baseline.data["files"]
    if lacking := [name for name in entries if not _is_file(name) and name not in candidate.files]:
        reason = f"has the root {lacking[0]}; name the candidate's with --root MODULE:{lacking[0]}"
        raise CompatError(reason, file=baseline.label)
    subclasses = {
        base: [name for name in names if name.rpartition(".")[2] not in process.unloadable]
        for base, names in baseline.subclasses.items()
    }
    data = baseline.data | {"subclasses": subclasses}
    if not any(map(_is_file, candidate.files)):
        # A root that names one class is paired with the baseline's class of that name.
        roots = {
            name: entries.get(name, {"type": name, "reader": None})
            for name in candidate.files
            if name in entries or name in baseline.classes
        }
        if not roots:
            raise CompatError("has none of the candidate's root classes", file=baseline.label)
        data |= {"files": roots, "spec_classes": {}}
    return Snapshot(data, baseline.label)


def _is_file(name: str) -> bool:
    return name.endswith(".json")


def _commit(name: str, folder: Path) -> str:
    try:
        return git.find_commit(folder, name)
    except CompatError as error:
        first, *_, last = releases()
        raise CompatError(
            f"{name} is not a HELM version from {first} to {last}, a snapshot file, a folder or a "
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


def record(process: Process, own: Iterable[corpus.CorpusDocument] = ()) -> Snapshot:
    """The whole snapshot: what the code declares, and the losses that its codec has."""
    snapshot = process.snapshot
    losses: dict[str, dict[str, str]] = {file: {} for file in snapshot.files}
    for original in chain(corpus.shipped(), corpus.generated(snapshot), own):
        if can_read(snapshot, original.file, original.document):
            for loss in RoundTrip(original, process).losses(snapshot):
                if not loss.is_among(losses[original.file]):
                    losses[original.file][loss.recorded_as] = loss.harm
    files = {
        file: entry
        | ({"keeps_unknown_keys": True} if _keeps_unknown_keys(process, file) else {})
        | ({"losses": dict(sorted(losses[file].items()))} if losses[file] else {})
        for file, entry in snapshot.data["files"].items()
    }
    data = snapshot.data | {"files": files}
    untried = refused_classes(Snapshot(data, snapshot.label)) | process.unloadable.keys()
    if untried:
        data["untried"] = {name: process.digests[name] for name in sorted(untried)}
    if process.spec_classes:
        data["spec_classes"] = process.spec_classes
    return Snapshot(data, snapshot.label)


def _keeps_unknown_keys(process: Process, file: str) -> bool:
    if process.snapshot.files[file].reader is None:
        return False
    place = next(first_sites(process.snapshot, [file])).place_of("a key of a fork")
    written = process.run(file, place.document(1)).written.values()
    return bool(written) and all(value_at(again, place.keys) is not ABSENT for again in written)
