"""The runs that one path holds: as folders, or failing that as entries of a ``runs.json``."""

from collections.abc import Iterator

from compat.errors import CompatError
from compat.model.notes import warn
from compat.runs.folder import RunFolder
from compat.runs.preselection import Preselection
from compat.runs.suite_file import runs_in_suite_file
from compat.storage.folders import Folder
from compat.storage.locations import Entry, NotStoredError, is_web, name_of
from compat.storage.releases import release_in
from compat.storage.trees import nothing_found, walk

_RUNS_IN_FOLDERS = (
    "The runs of a suite are its subfolders, and those of releases/NAME lie in runs/SUITE beside "
    "releases/"
)
_RUNS_ON_THE_WEB = (
    "A web server does not list its folders, so the suite needs the run_specs.json that "
    "helm-summarize writes. Without it, give the URL of each run"
)


# Errors come among the runs, so that they keep their place when runs are read ahead.
Found = RunFolder | CompatError


class RunSource:
    def __init__(self, root: Entry, preselection: Preselection) -> None:
        self.preselection = preselection
        self._root = root
        self._errors: list[CompatError] = []
        self._has_runs = False
        self._other_files: set[str] = set()
        # Folders with a `runs.json` and no run in them so far, by their way down from the root.
        self._bare: dict[tuple[str, ...], Folder] = {}
        self._absent: NotStoredError | None = None

    def runs_and_errors(self) -> Iterator[Found]:
        is_folder = self._root.kind == "folder"
        for found in self._in_tree() if is_folder else runs_in_suite_file(self._root.location):
            yield from self._errors
            self._errors.clear()
            self._has_runs |= isinstance(found, RunFolder)
            yield found
        yield from self._errors

    def why_empty(self) -> CompatError | None:
        """Once ``runs_and_errors`` has ended: the reason why there was none, if so."""
        location = self._root.location
        if self._has_runs or self.preselection.refused:
            return None
        if self._absent:
            return self._absent
        if self._root.kind != "folder":
            return CompatError("no run found in it", file=location)
        if not self._other_files:
            return nothing_found(location)
        found = ", ".join(sorted(self._other_files)[:5])
        advice = _RUNS_ON_THE_WEB if is_web(location) else _RUNS_IN_FOLDERS
        return CompatError(f"no run found, only {found}. {advice}", file=location)

    def _in_tree(self) -> Iterator[Found]:
        release_file = None
        for folder in walk(self._root.location, self._handle, self._enter):
            files = folder.run_files()
            if folder.is_run:
                self._bare.pop(folder.names[:-1], None)
                yield RunFolder(folder)
            elif not folder.holds_tables:
                self._other_files |= files.keys()
                if "runs.json" in files and not folder.names and release_in(folder):
                    release_file = files["runs.json"].location
                elif "runs.json" in files:
                    self._bare[folder.names] = folder
        # A release repeats the runs of its suites, so it comes last, and only if they gave none.
        for folder in sorted(self._bare.values(), key=lambda each: release_in(each) is not None):
            if not (release_in(folder) and (self._has_runs or self.preselection.refused)):
                self._absent = None
                yield from runs_in_suite_file(folder.run_files()["runs.json"].location)
        if self._absent and release_file:
            yield from self._in_place_of_absent(self._absent, release_file)
        if self._absent and (self._has_runs or self.preselection.refused):
            yield self._absent

    def _in_place_of_absent(self, absent: NotStoredError, runs_file: str) -> list[RunFolder]:
        # Of two suites that have a run, the later wins.
        listed = {}
        for found in runs_in_suite_file(runs_file):
            if isinstance(found, CompatError):
                self._errors.append(found)
            else:
                listed[name_of(found.path)] = found
        still_absent = [name for name in absent.runs if name not in listed]
        self._absent = (
            NotStoredError.of(still_absent, self._root.location) if still_absent else None
        )
        return [listed[name] for name in absent.runs if name in listed]

    def _enter(self, folder: Folder, entry: Entry) -> bool:
        before = self.preselection.refused
        enters = self.preselection.enter(folder, entry)
        if self.preselection.refused > before:
            self._bare.pop(folder.names, None)
        return enters

    def _handle(self, error: CompatError) -> None:
        if isinstance(error, NotStoredError) and error.runs:
            self._absent = error
        elif isinstance(error, NotStoredError):
            warn(error)
        else:
            self._errors.append(error)
