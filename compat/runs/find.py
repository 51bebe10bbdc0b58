"""Finding and opening runs.

A run's own files are the truth. A suite's ``runs.json`` is read only when it is the path given, or
for the runs whose folders are not there.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby, islice, starmap
from typing import TYPE_CHECKING, Any

from compat.errors import CompatError, ErrorHandler, OnError, error_handler
from compat.model.notes import some_of, warn
from compat.runs.filters import Filters, FolderFilter, RunFilter
from compat.runs.layout import Folder, folder_name
from compat.runs.run import ListedRun, RunFolder, read_runs_file
from compat.runs.walk import (
    NotStoredError,
    Release,
    listed_folder,
    listed_runs,
    nothing_found,
    release_in,
    require_root,
    walk,
)
from compat.storage.entries import Entry
from compat.storage.fetching import fetched_ahead
from compat.storage.file_names import current_name
from compat.storage.locations import archive_of, canonical
from compat.storage.urls import as_location, is_web, name_of, parent_of
from compat.values import one_or_many

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | os.PathLike[str]
# What the functions that read runs take.
Runs = Path | RunFolder | Iterable[Path | RunFolder]
# Errors come among the runs, so that they keep their place when files are fetched ahead.
_RunOrError = RunFolder | CompatError

_RUNS_IN_FOLDERS = (
    "The runs of a suite are its subfolders, and those of releases/NAME lie in runs/SUITE beside "
    "releases/"
)
_RUNS_ON_THE_WEB = (
    "A web server does not list its folders, so the suite needs the run_specs.json that "
    "helm-summarize writes. Without it, give the URL of each run"
)
OTHERS_MAY_EXIST = (
    "a web server does not list its folders, so these are the runs that the suite's index names. "
    "Others may exist, if they were added after helm-summarize last ran"
)


def open_run(path: Path) -> RunFolder:
    """The run in the folder at a path or URL, or in an archive that holds one run.

    Only the folder is listed; each file is read when it is asked for. Raises ``CompatError`` if
    the path is no run.

    >>> open_run("fixtures/legacy/0.1.0/runs/v1/qa").adapter_spec.method
    'generation'
    """
    location = as_location(path)
    if require_root(path).kind != "folder":
        raise CompatError("a run is a folder, and this is a file", file=location)
    folder = listed_folder(location)
    if folder.is_run:
        return RunFolder(folder)
    holds_runs = archive_of(location) or release_in(folder)
    inner = list(
        islice((below for below in walk(location) if below.is_run), 2 if holds_runs else 0)
    )
    if len(inner) == 1:
        return RunFolder(inner[0])
    hint = f"; give the folder of one run, such as {inner[0].location}" if inner else ""
    raise CompatError(f"not a run: there is no run_spec.json in it{hint}", file=location)


def find_runs(
    root: Path | Iterable[Path], *, on_error: OnError = "warn", **filters: "Unpack[Filters]"
) -> Iterator[RunFolder]:
    """Every run at or under one or several paths or URLs, each run once.

    The filters are ``suite``, ``model``, ``scenario``, ``adapter`` and ``group``. Each is a name,
    a glob pattern, or a list of them. Only each run's spec is read. If that is broken,
    ``on_error`` decides: warn and go on, raise, or call a function with the error. Where nothing
    is found, a ``CompatWarning`` says why. A path that does not exist raises ``CompatError`` at
    once.

    >>> [run.spec.groups for run in find_runs("fixtures/extended", scenario="two_*")]
    [['two_turns']]
    """
    search = _Search(RunFilter(**filters), error_handler(on_error), warn)
    return search.runs([_root(path) for path in one_or_many(root)])


def search_runs(
    runs: Runs,
    wanted: RunFilter,
    report: ErrorHandler,
    on_empty: ErrorHandler = warn,
    *,
    every_copy: bool = False,
    stats_only: bool = False,
    needs_records: bool = False,
) -> Iterator[RunFolder]:
    """Stream the runs that a ``runs`` argument names and that pass the filter.

    ``report`` gets the error of each run that cannot be read, and ``on_empty`` the reason why a
    path gave no run. A wrong argument raises ``CompatError`` before any run is read.

    Of a run that several suites of a release have, only the last counts. With ``every_copy`` all
    do, suite by suite, as in HELM's leaderboards. With ``stats_only``, the runs on a web server
    show only their spec and stats, which saves a request for each other file. With
    ``needs_records``, a ``runs.json``, which has none, adds no run to those of a suite's folders.
    """
    if isinstance(runs, (str, os.PathLike, RunFolder)):
        runs = [runs]
    if not isinstance(runs, Iterable) or isinstance(runs, (bytes, Mapping)):
        raise _wrong_argument(runs)

    def runs_in(are_runs: bool, sources: Iterable[Any]) -> Iterable[RunFolder]:
        search = _Search(wanted, report, on_empty, every_copy, stats_only, needs_records)
        return filter(search.passes, sources) if are_runs else search.runs([*map(_root, sources)])

    stretches = groupby(runs, lambda source: isinstance(source, RunFolder))
    if isinstance(runs, Iterator):
        # Such as that of `find_runs`, which stays lazy.
        return chain.from_iterable(starmap(runs_in, stretches))
    listed = [runs_in(are_runs, list(sources)) for are_runs, sources in stretches]
    return chain.from_iterable(listed or [runs_in(False, [])])


def required_runs(
    runs: Runs, wanted: RunFilter, report: ErrorHandler, **needs: bool
) -> list[RunFolder]:
    """As ``search_runs``, for work that needs a run: raises ``CompatError`` if there is none.

    The list is empty only if there were runs and all of them went to ``report``.
    """
    errors: list[CompatError] = []
    why_empty: list[CompatError] = []
    found = list(search_runs(runs, wanted, errors.append, why_empty.append, **needs))
    if not found and not errors:
        raise why_empty[0] if why_empty else CompatError("no matching run found")
    for error in errors:
        report(error)
    for reason in why_empty:
        warn(reason)
    return found


def chosen_folders(
    root: str, wanted: RunFilter, on_error: ErrorHandler | None = None
) -> Iterator[Folder]:
    """Every folder of a tree or, with a filter, only those of the runs that pass it."""
    if not wanted:
        yield from walk(root, on_error)
        return
    folder_filter = FolderFilter(wanted)
    runs = (folder for folder in walk(root, on_error, folder_filter.enter) if folder.is_run)
    for run in fetched_ahead(runs, folder_filter.files_to_read):
        try:
            is_chosen = folder_filter.passes(run)
        except CompatError:
            # It may be a wanted run, and reading it reports the damage.
            is_chosen = True
        if is_chosen:
            yield run


def _wrong_argument(value: object) -> CompatError:
    return CompatError(
        "runs must be a path, a URL, a RunFolder or a list of those, "
        f"not a value of type {type(value).__name__}"
    )


def _root(path: object) -> Entry:
    if not isinstance(path, (str, os.PathLike)):
        raise _wrong_argument(path)
    root = require_root(path)
    if root.kind != "folder" and current_name(root.location) != "runs.json":
        reason = "expected a folder, an archive or a runs.json; for one run, give its folder"
        raise CompatError(reason, file=root.location)
    return root


@dataclass
class _Search:
    """Applies the filter to the runs of some paths. The fields are those of ``search_runs``."""

    wanted: RunFilter
    report: ErrorHandler
    on_empty: ErrorHandler
    every_copy: bool = False
    stats_only: bool = False
    needs_records: bool = False
    _refused: int = 0

    def runs(self, roots: list[Entry]) -> Iterator[RunFolder]:
        given: set[tuple[str, str]] = set()
        for root in roots:
            tree = _RunsUnderPath(root, self)
            for run in self._passing(tree):
                if (place := (run.suite, canonical(run.path))) not in given:
                    given.add(place)
                    yield run
            self._refused += len(tree.folder_filter.refused)
            if reason := tree.why_empty():
                self.on_empty(reason)
        if not roots:
            self.on_empty(CompatError("no run found, because the list of paths is empty"))
        elif self._refused and not given:
            cause = f"no matching run found: of {self._refused:,}, none has {self.wanted}"
            self.on_empty(CompatError(cause, file=", ".join(root.location for root in roots)))

    def passes(self, found: _RunOrError) -> bool:
        """Even an empty filter reads the spec, so that a broken one is reported here."""
        try:
            if isinstance(found, CompatError):
                raise found
            passes = self.wanted.passes(found)
        except CompatError as error:
            self.report(error)
            return False
        self._refused += not passes
        return passes

    def _passing(self, tree: "_RunsUnderPath") -> Iterable[RunFolder]:
        def passing(stream: Iterator[_RunOrError]) -> Iterator[RunFolder]:
            for found in fetched_ahead(stream, self._files_to_read, may_read=_remote_files):
                passes = self.passes(found)
                if isinstance(found, RunFolder):
                    tree.add_name_in_spec(found)
                    if passes:
                        yield found

        # The second stream needs the specs of the first, so it is not fetched ahead with it.
        runs = chain(passing(tree.stored_runs()), passing(tree.runs_without_folders()))
        return tree.in_order_of_suites(runs) if self.every_copy else runs

    def _files_to_read(self, found: _RunOrError) -> list[Entry]:
        return found.remote_files(self.wanted.files_read) if isinstance(found, RunFolder) else []


def _remote_files(found: _RunOrError) -> list[Entry]:
    """All that the caller's loop may read of a run."""
    return found.remote_files(found.files) if isinstance(found, RunFolder) else []


class _RunsUnderPath:
    """The runs at or under one path: those with folders, and then those of ``runs.json``."""

    def __init__(self, root: Entry, search: _Search) -> None:
        self._root, self._search = root, search
        self.folder_filter = FolderFilter(search.wanted)
        self._errors: list[CompatError] = []
        self._has_runs = False
        self._other_files: set[str] = set()
        # The release that the root is, if it is one.
        self._release: Release | None = None
        # The suites and releases that have a `runs.json`.
        self._summarized: list[Folder] = []
        # The folder names of the runs that are there, by the location of their suite.
        self._present: dict[str, set[str]] = defaultdict(set)
        # The runs that an index names and the walk did not find.
        self._absent: list[str] = []

    def stored_runs(self) -> Iterator[_RunOrError]:
        if self._root.kind != "folder":
            yield from self._listed(self._root)
            return
        for folder in self._folders():
            yield from self._errors
            self._errors.clear()
            if folder.is_run:
                self._has_runs = True
                self._present[parent_of(folder.location)].add(name_of(folder.location))
                yield RunFolder(folder)
            elif not folder.holds_tables:
                self._add_other(folder)
        yield from self._errors

    def add_name_in_spec(self, run: RunFolder) -> None:
        """A folder may have been renamed, and ``runs.json`` knows it by the name in its spec."""
        if self._summarized and not isinstance(run, ListedRun):
            with suppress(CompatError):
                self._present[parent_of(run.path)].add(folder_name(run.spec.name))

    def runs_without_folders(self) -> Iterator[_RunOrError]:
        for location in self.folder_filter.refused:
            self._present[parent_of(location)].add(name_of(location))
        releases = [folder for folder in self._summarized if release_in(folder)]
        for suite in self._summarized:
            if suite not in releases:
                yield from self._missing_from_suite(suite)
        # A release repeats the runs of its suites, so it is read only for what they did not give.
        for release in releases:
            fills_gaps = release.location == self._root.location and not self._search.needs_records
            if not self._found_any or (self._absent and fills_gaps):
                yield from self._missing_from_release(release)
        if self._absent and self._found_any:
            yield NotStoredError.of(self._absent, self._root.location)

    def in_order_of_suites(self, runs: Iterable[RunFolder]) -> list[RunFolder]:
        """A release's runs in the order in which helm-summarize reads them."""
        listed = list(runs)
        if self._release and listed:
            order = {suite: place for place, suite in enumerate(self._release.suites)}
            listed.sort(key=lambda run: (order.get(run.suite, 0), name_of(run.path)))
        return listed

    def why_empty(self) -> CompatError | None:
        """After both streams have ended: the reason why they gave no run, if so."""
        location = self._root.location
        if self._found_any:
            return None
        if self._absent:
            return NotStoredError.of(self._absent, location)
        if self._root.kind != "folder":
            return CompatError("no run found in it", file=location)
        if not self._other_files:
            return nothing_found(location)
        found = ", ".join(sorted(self._other_files)[:5])
        advice = _RUNS_ON_THE_WEB if is_web(location) else _RUNS_IN_FOLDERS
        return CompatError(f"no run found, only {found}. {advice}", file=location)

    @property
    def _found_any(self) -> bool:
        return self._has_runs or bool(self.folder_filter.refused)

    def _folders(self) -> Iterator[Folder]:
        search = self._search
        yield from walk(
            self._root.location,
            self._handle,
            self.folder_filter.enter,
            stats_only=search.stats_only,
        )
        release = self._release
        if search.every_copy and self._has_runs and release and len(release.suites) > 1:
            names = {name for names in self._present.values() for name in names}
            earlier = [
                copy.location
                for copy in release.copies_of(names)
                if copy.name not in self._present[parent_of(copy.location)]
            ]
            yield from listed_runs(earlier, self._handle, stats_only=search.stats_only)

    def _add_other(self, folder: Folder) -> None:
        files = folder.run_files()
        self._other_files |= files.keys()
        if "runs.json" in files:
            self._summarized.append(folder)
        if not folder.names:
            self._release = release_in(folder)
        if folder.is_from_index:
            warn(f"{folder.location}: {OTHERS_MAY_EXIST}")

    def _missing_from_suite(self, suite: Folder) -> Iterator[_RunOrError]:
        runs_file = suite.run_files()["runs.json"]
        present = self._present[parent_of(runs_file.location)]
        if not present:
            yield from self._listed(runs_file)
            return
        if self._search.needs_records:
            return
        # The smaller index usually shows that no run is missing.
        with suppress(CompatError):
            named = self._absent if suite.is_from_index else suite.run_names
            if named is not None and present.issuperset(named):
                return
        missing = []
        for found in self._listed(runs_file):
            if isinstance(found, CompatError):
                warn(found)
            elif name_of(found.path) not in present:
                missing.append(found)
        if missing:
            names = some_of(run.spec.name for run in missing)
            warn(f"{runs_file.location} stands in for runs whose folders are not there: {names}")
        yield from missing

    def _missing_from_release(self, release: Folder) -> Iterator[_RunOrError]:
        absent, runs = set(self._absent) if self._found_any else None, {}
        for found in self._listed(release.run_files()["runs.json"]):
            if isinstance(found, CompatError):
                yield found
            elif absent is None or name_of(found.path) in absent:
                # Of two suites that have a run, the later wins.
                runs[name_of(found.path), found.suite if self._search.every_copy else None] = found
        yield from runs.values()

    def _listed(self, runs_file: Entry) -> Iterator[ListedRun | CompatError]:
        names = set()
        for found in read_runs_file(runs_file):
            if isinstance(found, ListedRun):
                self._has_runs = True
                names.add(name_of(found.path))
            yield found
        self._absent = [name for name in self._absent if name not in names]

    def _handle(self, error: CompatError) -> None:
        if isinstance(error, NotStoredError) and error.runs:
            self._absent = list(error.runs)
        elif isinstance(error, NotStoredError):
            warn(error)
        else:
            self._errors.append(error)
