"""Which file of one tree ``diff`` compares with which of the other."""

from collections.abc import Iterator
from typing import NamedTuple

from compat.check.list_pairing import by_keys
from compat.check.survey import chosen_folders
from compat.errors import CompatError
from compat.progress import current_progress
from compat.runs.filters import RunFilter
from compat.runs.folder import RunFolder
from compat.storage.folders import Folder
from compat.storage.locations import Entry, name_of
from compat.storage.trees import nothing_found, with_files_ahead

# The way down from the root of a tree to a folder.
_Place = tuple[str, ...]


class FilePair(NamedTuple):
    """Two files, each with its name below its root. A side without the file has None."""

    name: str
    a: Entry | None
    b: Entry | None
    name_in_b: str


class _Tree:
    def __init__(self, root: str, wanted: RunFilter) -> None:
        self.files: dict[_Place, dict[str, Entry]] = {}
        self.runs: list[tuple[_Place, str]] = []
        for folder in with_files_ahead(chosen_folders(root, wanted), ["run_spec.json"]):
            if files := folder.run_files():
                self.files[folder.names] = files
                current_progress().found(len(files))
                if folder.is_run:
                    self.runs.append((folder.names, _run_name(folder)))
        if not self.files and not wanted:
            raise nothing_found(root)


def _run_name(folder: Folder) -> str:
    try:
        return RunFolder(folder).spec.name
    except CompatError:
        # The comparison of the spec itself says what is wrong with it.
        return name_of(folder.location)


def file_pairs(a: str, b: str, wanted: RunFilter) -> list[FilePair]:
    """Runs are partners by their names, and other folders by the runs in them or by their paths."""
    left, right = _Tree(a, wanted), _Tree(b, wanted)
    if not left.files and not right.files:
        raise CompatError(f"no matching run found: none has {wanted}", file=f"{a}, {b}")
    pairs = []
    for places in _folder_pairs(left, right):
        old, new = (
            {} if place is None else tree.files[place]
            for tree, place in zip((left, right), places, strict=True)
        )
        for name in old | new:
            in_a, in_b = ("/".join((*(place or ()), name)) for place in places)
            shown = in_a if name in old else in_b
            pairs.append(FilePair(shown, old.get(name), new.get(name), in_b))
    return sorted(pairs, key=lambda pair: pair.name)


def _folder_pairs(left: _Tree, right: _Tree) -> Iterator[tuple[_Place | None, _Place | None]]:
    suites: dict[_Place, _Place] = {}
    # A run's name may occur in several suites, and a folder may hold a renamed run.
    for pair in by_keys(
        left.runs,
        right.runs,
        tuple,
        lambda run: (run[0][-2:-1], run[1]),
        lambda run: run[1],
        lambda run: run[0],
    ):
        old, new = (item.value[0] if item else None for item in pair)
        if old and new:
            suites.setdefault(old[:-1], new[:-1])
        yield old, new

    olds, news = (tree.files.keys() - dict(tree.runs).keys() for tree in (left, right))
    unpaired = news - olds
    for old in sorted(olds):
        moved = (
            (*suites[old[:depth]], *old[depth:])
            for depth in range(len(old), -1, -1)
            if old[:depth] in suites
        )
        new = old if old in news else next((each for each in moved if each in unpaired), None)
        unpaired -= {new}
        yield old, new
    for new in unpaired:
        yield None, new
