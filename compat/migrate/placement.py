"""Which folders a migration covers, and where each of them goes.

A ``Mirror`` copies one path as it is laid out. A ``Selection`` builds a new ``benchmark_output``
from the runs that pass a filter, or from several paths.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from compat.errors import CompatError
from compat.migrate.file import have_same_bytes
from compat.migrate.indexes import Leaderboard
from compat.migrate.options import Options
from compat.migrate.pipeline import Pipeline
from compat.model import RunSpec
from compat.model.file_types import TABLES_FOLDER
from compat.progress import current_progress
from compat.runs.filters import FolderFilter, RunFilter
from compat.runs.layout import DOWNLOADS_FOLDER, Folder, folder_name
from compat.runs.run import RunFolder
from compat.runs.walk import Release, nothing_found, release_in, walk
from compat.storage.entries import Entry
from compat.storage.fetching import in_order
from compat.storage.file_names import RELEASES_FOLDER, RUNS_FOLDER, current_name
from compat.storage.json_stream import stored_parts
from compat.storage.locations import (
    archive_of,
    canonical,
    is_remote,
    is_within,
    look_up,
    open_bytes,
)
from compat.storage.urls import join, name_of, names_below, parent_of

# A folder's place in a walk: the suite, if a release led to it, and the way down.
_Place = tuple[str | None, tuple[str, ...]]

NESTED = "the destination and the source must not be inside one another"
_NOT_TAKEN = "left out: a filter or several paths take only runs and their index files"
# What helm-summarize calls a suite that is given no name.
_UNNAMED_SUITE = "default"


class NoMatchError(CompatError):
    """The filter refused every run."""


class Mirror:
    """The folders under one path, each at the same place under ``options.out``, or in place.

    Call ``survey`` first. No write may leave ``target_root``.
    """

    def __init__(self, roots: list[str], options: Options) -> None:
        self.roots, self._options, self._out = roots, options, options.out
        self.target_root = options.out or roots[0]
        # Each folder with the one that it is written to.
        self.folders: list[tuple[Folder, str]] = []
        # The canonical spelling of the given path that led to each folder.
        self.root_of: dict[str, str] = {}
        # Links to folders outside the tree that become real folders in the destination.
        self.followed_links: set[str] = set()
        # In place: runs of a release that a link puts outside its benchmark_output.
        self.out_of_reach: list[Folder] = []
        # Files in those folders that are not to be migrated.
        self.excluded: set[str] = set()
        # What could not be listed or read.
        self.errors: list[CompatError] = []
        # Whether ``--drop`` takes anything from a spec, and the runs' names that it shortens.
        self.drops_settings = False
        self.new_names: dict[str, str] = {}
        # Each run by its target, and each real folder whose content is mirrored with its target.
        self._runs: dict[str, Folder] = {}
        self._trees: dict[str, str] = {}

    def survey(self) -> None:
        """List the sources. Raises ``CompatError`` if they cannot be written to ``out``."""
        if self._out and (existing := look_up(self._out)) and existing.kind != "folder":
            raise CompatError("the destination of a folder must be a folder", file=self._out)
        for root in self.roots:
            self._refuse_overlap(root)
            found = self._listed(root)
            locations = (folder.location for folder in found)
            self.root_of = dict.fromkeys(locations, canonical(root)) | self.root_of
            links = {link.location for folder in found for link in folder.entries if link.is_link}
            for folder, target in self._placed(_without_links_to_data(found, links)):
                self._take(folder, target, is_link=folder.location in links)

    def link_text(self, link: str, target: str) -> str | None:
        """What a copy of the link at ``target`` must hold, if it leads to something mirrored."""
        real = canonical(link)
        # A run that gets a new name is a tree of its own, and comes after the one that holds it.
        for tree, tree_target in reversed(self._trees.items()):
            if (names := names_below(real, tree)) is not None:
                return os.path.relpath(join(tree_target, *names), parent_of(target))
        return None

    def _listed(self, root: str) -> list[Folder]:
        found = []
        try:
            for folder in walk(root, self.errors.append, self._enter):
                current_progress().found(len(folder.entries))
                found.append(folder)
        except CompatError as error:
            if not is_remote(root):
                raise
            # The server has the folder, so its bad listing is a failure like that of any file.
            self.errors.append(error)
            return []
        self._require_files(root, found)
        return found

    def _require_files(self, root: str, found: list[Folder]) -> None:
        if not any(folder.run_files() for folder in found):
            raise nothing_found(root)

    def _enter(self, folder: Folder, entry: Entry) -> bool:
        """In place, what lies behind a link is not this tree's to change."""
        return not entry.is_link or (
            self._out is not None and entry.name != DOWNLOADS_FOLDER and not folder.holds_downloads
        )

    def _placed(self, found: list[Folder]) -> Iterator[tuple[Folder, str]]:
        """Each folder to migrate, with its target."""
        if not self._out:
            yield from ((folder, folder.location) for folder in self._within_reach(found))
            return
        self._fetch_specs(found)
        # A release and its runs keep their places, so that the destination is a benchmark_output.
        release = _release_of(found)
        top = join(self._out, RELEASES_FOLDER, release.name) if release else self._out
        targets: dict[_Place, str] = {}
        for folder in found:
            suite, names = folder.release_suite, folder.names
            if not names:
                target = top
            elif suite and len(names) == 1:
                target = join(self._out, RUNS_FOLDER, suite, *names)
            else:
                target = join(targets[_place_above(folder)], names[-1])
            if self._options.drops and folder.is_run:
                new_name = self._new_name(folder)
                target = join(parent_of(target), new_name) if new_name and names else target
                self._claim(target, folder)
            targets[suite, names] = target
            yield folder, target

    def _within_reach(self, found: list[Folder]) -> list[Folder]:
        """In place, a release's runs are migrated as far as they lie in its benchmark_output."""
        if release := _release_of(found):
            self.target_root = release.output
        reached = []
        for folder in found:
            if not folder.release_suite or is_within(folder.location, self.target_root):
                reached.append(folder)
            elif len(folder.names) == 1:
                self.out_of_reach.append(folder)
        return reached

    def _fetch_specs(self, folders: Iterable[Folder]) -> None:
        if self._options.drops or self._options.layouts is not None:
            specs = (folder.run_files().get("run_spec.json") for folder in folders)
            _fetch_in_parallel(spec for spec in specs if spec)

    def _new_name(self, run: Folder) -> str | None:
        """The name of a run's folder without the settings that are dropped, if it has any."""
        spec = run.run_files().get("run_spec.json") if self._options.drops else None
        # The search for copies reports a spec that is broken.
        with suppress(CompatError):
            for part in stored_parts(spec.location, RunSpec) if spec else ():
                pipeline = Pipeline(self._options, "run_spec.json", RunSpec)
                new_name = pipeline(part).get("name")
                self.drops_settings |= bool(pipeline.dropper and +pipeline.dropper.counts)
                if new_name and new_name != part.value.get("name"):
                    self.new_names[part.value.get("name")] = new_name
                    return folder_name(new_name)
        return None

    def _claim(self, target: str, run: Folder) -> bool:
        """Give a run its target. False if the same run has it already."""
        first = self._runs.setdefault(target, run)
        if first is not run and not _are_one_run(first, run):
            cause = "without the dropped settings in their names, " if self.new_names else ""
            raise CompatError(
                f"{cause}two different runs would both be written to {_tail_of(target)}: "
                f"{first.location} and {run.location}; leave one out, or give each "
                "path an --out of its own"
            )
        return first is run

    def _take(self, folder: Folder, target: str, is_link: bool) -> None:
        self.folders.append((folder, target))
        if is_link:
            self.followed_links.add(folder.location)
        if is_link or target in self._runs or self._is_top_of_tree(folder):
            self._refuse_overlap(folder.location)
            self._trees[canonical(folder.location)] = target

    def _is_top_of_tree(self, folder: Folder) -> bool:
        return len(folder.names) == (1 if folder.release_suite else 0)

    def _refuse_overlap(self, tree: str) -> None:
        if self._out is None or archive_of(join(tree, "")):
            return
        if is_within(self._out, tree) or is_within(tree, self._out):
            raise CompatError(NESTED)


class Selection(Mirror):
    """Each chosen run goes to ``runs/SUITE``, and each release with one to ``releases/NAME``.

    In place, the chosen runs stay where they are and nothing else is touched.
    """

    def __init__(self, roots: list[str], options: Options, wanted: RunFilter) -> None:
        super().__init__(roots, options)
        self._wanted, self._filter = wanted, FolderFilter(wanted)
        self._leaderboards: dict[str, Leaderboard] = {}
        # Those whose index files must be written anew.
        self.to_rebuild: list[Leaderboard] = []
        # Why each of these files and folders is not in the destination.
        self.left_out: dict[str, str] = {}

    def survey(self) -> None:
        super().survey()
        if self._runs or self.out_of_reach:
            return
        if refused := self._filter.refused:
            reason = f"no matching run found: of {len(refused):,}, none has {self._wanted}"
            raise NoMatchError(reason, file=", ".join(self.roots))
        reason = "no run's folder found; a filter or several paths take only whole runs"
        raise self.errors[0] if self.errors else CompatError(reason, file=", ".join(self.roots))

    def _enter(self, folder: Folder, entry: Entry) -> bool:
        return super()._enter(folder, entry) and (
            folder.is_run or (folder.may_lead_to_runs(entry) and self._filter.enter(folder, entry))
        )

    def _require_files(self, root: str, found: list[Folder]) -> None:
        entries = (entry for folder in found for entry in folder.entries)
        if self._filter.refused.isdisjoint(entry.location for entry in entries):
            super()._require_files(root, found)

    def _is_top_of_tree(self, folder: Folder) -> bool:
        """Only runs are mirrored whole."""
        return False

    def _placed(self, found: list[Folder]) -> Iterator[tuple[Folder, str]]:
        if not self._out:
            found = self._within_reach(found)
        _fetch_in_parallel(file for folder in found for file in self._filter.files_to_read(folder))
        self._fetch_specs(found)
        # The target of each folder in a run; None if that run is not taken.
        targets: dict[_Place, str | None] = {}
        others: dict[_Place, Folder] = {}
        for folder in found:
            place, above = (folder.release_suite, folder.names), _place_above(folder)
            if above in targets:
                parent = targets[above]
                targets[place] = parent and join(parent, folder.names[-1])
            elif folder.is_run:
                targets[place] = self._place_run(folder, others.get(above))
            else:
                others[place] = folder
            if target := targets.get(place):
                yield folder, target
        if self._out:
            self._place_other_folders(found, others, self._out)

    def _place_run(self, run: Folder, parent: Folder | None) -> str | None:
        try:
            if not self._filter.passes(run):
                return None
        except CompatError as error:
            self.errors.append(error)
            return None
        target = run.location
        if self._out:
            suite = join(self._out, RUNS_FOLDER, _suite_of(run))
            self._leaderboard(suite).add_source(parent)
            name = run.names[-1] if run.names else name_of(canonical(run.location))
            target = join(suite, self._new_name(run) or name)
        return target if self._claim(target, run) else None

    def _leaderboard(self, target: str, is_release: bool = False) -> Leaderboard:
        return self._leaderboards.setdefault(target, Leaderboard(target, is_release))

    def _place_other_folders(
        self, found: list[Folder], others: dict[_Place, Folder], out: str
    ) -> None:
        """Find the releases among the folders that are no runs, and name what else is left out."""
        releases = set()
        for folder in others.values():
            if release := release_in(folder):
                releases.add(folder.location)
                target = join(out, RELEASES_FOLDER, release.name)
                self._leaderboard(target, is_release=True).add_source(folder)
        known = self._filter.refused | releases | {run.location for run in found if run.is_run}
        known |= {str(error.file) for error in self.errors}
        # Children come first, so that each folder on the way to a run becomes known.
        for folder in reversed(others.values()):
            if any(entry.location in known for entry in folder.entries):
                known.add(folder.location)
        for folder in others.values():
            if folder.location in known and not (folder.may_be_suite or self._is_suite(folder)):
                unknown = {entry.location for entry in folder.entries} - known
                self.left_out |= dict.fromkeys(unknown, _NOT_TAKEN)

    def _is_suite(self, folder: Folder) -> bool:
        return any(folder in board.sources for board in self._leaderboards.values())

    def place_leaderboards(self, out: str, deleted_runs: Iterable[str]) -> list[tuple[Folder, str]]:
        """The folders of index files and tables to migrate, each with its target.

        ``deleted_runs`` are to leave the destination.
        """
        deleted = {(name_of(parent_of(run)), name_of(run)) for run in deleted_runs}
        for suite, _ in sorted(deleted):
            self._leaderboard(join(out, RUNS_FOLDER, suite))
        renamed = {folder_name(old): folder_name(new) for old, new in self.new_names.items()}
        taken: dict[str, set[str]] = defaultdict(set)
        for target in self._runs:
            taken[name_of(parent_of(target))].add(name_of(target))
        runs = {folder.location for folder, _ in self.folders} | self._filter.refused
        folders: list[tuple[Folder, str]] = []
        for board in self._leaderboards.values():
            try:
                if not board.find_runs(out, taken, deleted, renamed):
                    continue
            except CompatError as error:
                self.errors.append(error)
                continue
            if not board.is_unchanged:
                self.to_rebuild.append(board)
            for folder in board.sources:
                folders += self._place_files(board, folder, runs)
        return folders

    def _place_files(
        self, board: Leaderboard, folder: Folder, runs: set[str]
    ) -> Iterator[tuple[Folder, str]]:
        yield folder, board.target
        self.left_out |= board.stale(folder)
        kept, rebuilt = board.kept(folder), board.rebuilt()
        for entry in folder.entries:
            if entry.location in kept:
                continue
            self.excluded.add(entry.location)
            if entry.location in runs or entry.location in self.left_out:
                continue
            if entry.name == TABLES_FOLDER and entry.kind == "folder":
                for tables in walk(entry.location, self.errors.append):
                    yield tables, join(board.target, TABLES_FOLDER, *tables.names)
            elif current_name(entry.location) not in rebuilt and entry.name not in board.run_names:
                self.left_out[entry.location] = _NOT_TAKEN


def _place_above(folder: Folder) -> _Place:
    return folder.release_suite, folder.names[:-1]


def _release_of(found: list[Folder]) -> Release | None:
    """The release at the root of a walk, if it has led to any run."""
    return release_in(found[0]) if any(folder.release_suite for folder in found) else None


def _fetch_in_parallel(files: Iterable[Entry]) -> None:
    """Planning keeps a copy of each remote file that it reads, so this fetches them in advance."""

    def read(location: str) -> None:
        # Reading it again reports the cause.
        with suppress(CompatError, OSError), open_bytes(location):
            pass

    for _ in in_order(read, (file.location for file in files if is_remote(file.location))):
        pass


def _without_links_to_data(found: list[Folder], links: set[str]) -> list[Folder]:
    """A link with no run behind it may lead to gigabytes of data sets, and stays a link."""

    def is_behind(folder: Folder, link: Folder) -> bool:
        return folder.names[: len(link.names)] == link.names

    followed = [folder for folder in found if folder.location in links]
    with_files = [folder for folder in found if followed and folder.run_files()]
    left = [link for link in followed if not any(is_behind(run, link) for run in with_files)]
    return [folder for folder in found if not any(is_behind(folder, link) for link in left)]


def _suite_of(run: Folder) -> str:
    """The name in the path comes first, since an index knows a linked suite by it."""
    if len(run.names) > 1:
        return run.names[-2]
    return run.release_suite or RunFolder(run).suite or _UNNAMED_SUITE


def _tail_of(target: str) -> str:
    return f"{RUNS_FOLDER}/{name_of(parent_of(target))}/{name_of(target)}"


def _are_one_run(first: Folder, second: Folder) -> bool:
    """Whether two folders are one, as for two releases with the same suite, or equal copies."""
    if canonical(first.location) == canonical(second.location):
        return True
    names = [[entry.name for entry in run.entries] for run in (first, second)]
    return names[0] == names[1] and all(
        one.kind == other.kind == "file" and have_same_bytes(one.location, other.location)
        for one, other in zip(first.entries, second.entries, strict=True)
    )
