"""The runs that pass a filter, from several paths, placed in one new ``benchmark_output``."""

from collections import defaultdict
from collections.abc import Iterator

from compat.errors import CompatError
from compat.migrate.destinations import Mirror
from compat.migrate.index_copies import copy_specs_ahead
from compat.migrate.leaderboards import Leaderboard
from compat.migrate.one_file import have_same_bytes
from compat.migrate.prefilter import Prefilter
from compat.model.file_types import TABLES_FOLDER
from compat.runs.filters import RunFilter
from compat.runs.folder import RunFolder
from compat.storage.folders import DOWNLOADS_FOLDER, NOT_RUNS, Folder, current_name
from compat.storage.indexes import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import Entry, canonical, join, name_of, parent_of
from compat.storage.releases import release_in
from compat.storage.trees import walk

# A folder's place in a walk: the suite, if a release led to it, and the way down.
_Place = tuple[str | None, tuple[str, ...]]

_NOT_TAKEN = "left out: a filter or several paths take only runs and their index files"
# What helm-summarize calls a suite that is given no name.
_UNNAMED_SUITE = "default"


class NoMatchError(CompatError):
    """The filter refused every run."""


class Selection(Mirror):
    """Each chosen run goes to ``runs/SUITE``, and each release with one to ``releases/NAME``.

    In place, the chosen runs stay where they are and nothing else is touched.
    """

    def __init__(self, roots: list[str], out: str | None, wanted: RunFilter) -> None:
        super().__init__(roots, out)
        self._wanted = wanted
        self._prefilter = Prefilter(wanted)
        self._refused: set[str] = set()
        # Whether the folder that the walk has reached is a run.
        self._is_in_run = False
        self._runs: dict[str, Folder] = {}
        self._leaderboards: dict[str, Leaderboard] = {}
        # Those whose index files must be written anew.
        self.to_rebuild: list[Leaderboard] = []
        # Why each of these files and folders is not in the destination.
        self.left_out: dict[str, str] = {}

    def survey(self) -> None:
        super().survey()
        self._require_a_run()
        if self._out:
            self._place_leaderboards(self._out)

    def _require_a_run(self) -> None:
        if self._runs or self.out_of_reach:
            return
        if self._refused:
            reason = f"no matching run found: of {len(self._refused):,}, none has {self._wanted}"
            raise NoMatchError(reason, file=", ".join(self._roots))
        reason = "no run's folder found; a filter or several paths take only whole runs"
        raise self.errors[0] if self.errors else CompatError(reason, file=", ".join(self._roots))

    def _reached(self, folder: Folder) -> None:
        super()._reached(folder)
        self._is_in_run = folder.is_run
        self._prefilter.note(folder)

    def _enter(self, folder: Folder, entry: Entry) -> bool:
        if not super()._enter(folder, entry):
            return False
        if entry.name in (*NOT_RUNS, DOWNLOADS_FOLDER):
            holds_suites = any(each.name == RUNS_FOLDER for each in folder.entries)
            return self._is_in_run or not (folder.may_be_suite or holds_suites)
        if self._is_in_run or self._prefilter.enter(folder, entry):
            return True
        self._refused.add(entry.location)
        return False

    def _require_files(self, root: str, found: list[Folder]) -> None:
        if not any(entry.location in self._refused for each in found for entry in each.entries):
            super()._require_files(root, found)

    def _starts_a_tree(self, folder: Folder) -> bool:
        return folder.is_run

    def _placed(self, found: list[Folder]) -> Iterator[tuple[Folder, str]]:
        if not self._out:
            found = [folder for folder, _ in super()._placed(found)]
        copy_specs_ahead(filter(self._is_in_doubt, found))
        # The target of each folder in a run; None if that run is not taken.
        targets: dict[_Place, str | None] = {}
        others: dict[_Place, Folder] = {}
        for folder in found:
            place, above = _place(folder), (folder.release_suite, folder.names[:-1])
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
            self._sort_others(found, others, self._out)

    def _is_in_doubt(self, run: Folder) -> bool:
        return bool(self._wanted) and run.location not in self._prefilter.accepted

    def _place_run(self, run: Folder, parent: Folder | None) -> str | None:
        try:
            if self._is_in_doubt(run) and not self._wanted.passes(RunFolder(run)):
                self._refused.add(run.location)
                return None
        except CompatError as error:
            self.errors.append(error)
            return None
        target = run.location
        if self._out:
            suite = join(self._out, RUNS_FOLDER, _suite_of(run))
            self._leaderboard(suite).add_source(parent)
            target = join(suite, run.names[-1] if run.names else name_of(canonical(run.location)))
        first = self._runs.setdefault(target, run)
        if first is not run and not _are_one_run(first, run):
            raise CompatError(
                f"two different runs would both be written to {_tail_of(target)}: "
                f"{first.location} and {run.location}; leave one out with a filter, or give each "
                "path an --out of its own"
            )
        return target if first is run else None

    def _leaderboard(self, target: str, is_release: bool = False) -> Leaderboard:
        return self._leaderboards.setdefault(target, Leaderboard(target, is_release))

    def _sort_others(self, found: list[Folder], others: dict[_Place, Folder], out: str) -> None:
        """Find the releases among the folders that are no runs, and name what else is left out."""
        releases = set()
        for folder in others.values():
            if release := release_in(folder):
                releases.add(folder.location)
                target = join(out, RELEASES_FOLDER, release.name)
                self._leaderboard(target, is_release=True).add_source(folder)
        known = self._refused | releases | {each.location for each in found if each.is_run}
        known |= {str(error.file) for error in self.errors}
        # Children come first, so that each folder on the way to a run becomes known.
        for folder in reversed(others.values()):
            if any(entry.location in known for entry in folder.entries):
                known.add(folder.location)
        for folder in others.values():
            if folder.location in known and not (folder.may_be_suite or self._is_suite(folder)):
                unknown = (each.location for each in folder.entries if each.location not in known)
                self.left_out |= dict.fromkeys(unknown, _NOT_TAKEN)

    def _is_suite(self, folder: Folder) -> bool:
        return any(folder in each.sources for each in self._leaderboards.values())

    def _place_leaderboards(self, out: str) -> None:
        taken: dict[str, set[str]] = defaultdict(set)
        for target in self._runs:
            taken[name_of(parent_of(target))].add(name_of(target))
        runs = {folder.location for folder, _ in self.folders} | self._refused
        for board in self._leaderboards.values():
            try:
                if not board.find_runs(taken, out):
                    continue
            except CompatError as error:
                self.errors.append(error)
                continue
            if not board.is_unchanged:
                self.to_rebuild.append(board)
            for folder in board.sources:
                self._place_files(board, folder, runs)

    def _place_files(self, board: Leaderboard, folder: Folder, runs: set[str]) -> None:
        self.folders.append((folder, board.target))
        self.left_out |= board.stale(folder)
        kept, rebuilt = board.kept(folder), board.rebuilt()
        for entry in folder.entries:
            if entry.location in kept:
                continue
            self.passed_over.add(entry.location)
            if entry.location in runs or entry.location in self.left_out:
                continue
            if entry.name == TABLES_FOLDER and entry.kind == "folder":
                for tables in walk(entry.location, self.errors.append):
                    self.folders.append((tables, join(board.target, TABLES_FOLDER, *tables.names)))
            elif current_name(entry.location) not in rebuilt and entry.name not in board.run_names:
                self.left_out[entry.location] = _NOT_TAKEN


def _place(folder: Folder) -> _Place:
    return folder.release_suite, folder.names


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
    return [each.name for each in first.entries] == [each.name for each in second.entries] and all(
        one.kind == other.kind == "file" and have_same_bytes(one.location, other.location)
        for one, other in zip(first.entries, second.entries, strict=True)
    )
