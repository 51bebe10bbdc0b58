"""The runs behind tables that need only specs and stats, taken from ``runs.json`` where it holds.

That file gives a whole suite in one request, but only as it was when ``helm-summarize`` last ran.
So the listing decides which runs there are, and a run that has changed since is read by itself.
"""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from compat.codec import load
from compat.errors import CompatError, ErrorHandler
from compat.model import Stat
from compat.model.notes import Notes, counted
from compat.runs.filters import RunFilter
from compat.runs.folder import RunFolder
from compat.runs.search import Runs, each_run, runs_in_folders
from compat.runs.suite_file import ListedRun, runs_in_suite_file
from compat.storage.fetching import in_order, is_remote
from compat.storage.folders import NOT_RUNS, Folder
from compat.storage.locations import (
    Entry,
    as_location,
    canonical,
    files_of_subfolders,
    has_listings,
    is_within,
    join,
    list_folder,
    name_of,
    parent_of,
)
from compat.storage.releases import Release, release_in

# In a bucket a file's date is that of its upload, so "newer" is put to the test on a few runs.
_NEWER_RUNS_TRIED = 3


class TableRuns(NamedTuple):
    """Finds the runs under some paths for a table of their stats.

    ``every_copy`` takes a release's runs as HELM's leaderboards do: from each suite that has one,
    where ``find_runs`` gives only the latest. ``own_files`` leaves ``runs.json`` aside.
    """

    wanted: RunFilter
    every_copy: bool
    own_files: bool
    notes: Notes
    report: ErrorHandler

    def under(self, roots: Runs) -> list[RunFolder]:
        """Each run once. The notes say which came from a ``runs.json``."""
        given: list[Any] = list(roots) if isinstance(roots, (list, tuple)) else [roots]
        special = [self._of_suite_or_release(root) for root in given]
        if all(each is None for each in special):
            runs = list(each_run(roots, self.wanted, self.report))
        else:
            by_place = {
                (run.suite, canonical(run.path)): run
                for root, found in zip(given, special, strict=True)
                if found != []
                for run in each_run(found or [root], self.wanted, self.report)
            }
            runs = list(by_place.values())
        files = [run.file for run in runs if isinstance(run, ListedRun)]
        for file in dict.fromkeys(files):
            advice = "" if self.own_files else "; --own-files reads each run's own files instead"
            self.notes.add(f"read {counted(files.count(file), 'run')} from {file}{advice}")
        return runs

    def _of_suite_or_release(self, root: object) -> list[RunFolder] | None:
        """None leaves the path to the usual search, which also explains what is wrong with it."""
        if not isinstance(root, (str, os.PathLike)) or (self.own_files and not self.every_copy):
            return None
        try:
            location = as_location(root)
            folder = Folder(location, (), list_folder(location))
        except CompatError:
            return None
        release, file = release_in(folder), folder.run_files().get("runs.json")
        # Only a run's own scenario.json has the name that its scenario gives itself.
        if file and not (self.own_files or self.wanted.patterns("scenario")):
            try:
                return self._from_runs_file(file, folder, release)
            except CompatError as error:
                self.notes.add(f"the runs' own files are read, and not runs.json: {error}")
        return self._with_earlier_copies(location, release) if release and self.every_copy else None

    def _from_runs_file(
        self, file: Entry, folder: Folder, release: Release | None
    ) -> list[RunFolder] | None:
        listed = []
        for found in runs_in_suite_file(file.location, checks_stats=False):
            if isinstance(found, CompatError):
                raise found
            listed.append(found)
        places = self._in_release(listed, release) if release else _in_suite(listed, folder)
        if not places:
            return None
        changed = self._changed(places, file, folder if release is None else None)
        unlisted = [place for place, run in places.items() if run is None]
        own = runs_in_folders([*unlisted, *changed], self.report)
        for place, runs in own.items():
            why = "are newer than" if place in changed else "are not in"
            if any("stats.json" in run.files for run in runs):
                self.notes.add(f"runs that {why} runs.json are read from their own files", place)
        names = {name_of(place) for place in places}
        # A folder may have been renamed.
        specs = {
            run.spec.name for runs in own.values() for run in runs if "run_spec.json" in run.files
        }
        for run in listed:
            if name_of(run.path) not in names and run.spec.name not in specs:
                self.notes.add("runs that only runs.json still has are left out", run.spec.name)
        return [
            run
            for place, entry in places.items()
            for run in ([entry.at(place)] if entry and place not in own else own[place])
        ]

    def _in_release(self, listed: list[ListedRun], release: Release) -> dict[str, ListedRun | None]:
        """The folder of each run to use, with its entry in ``runs.json`` if it has one."""
        latest = release.suite_of_each_run
        places: dict[str, ListedRun | None] = {}
        for run in listed:
            name = name_of(run.path)
            suite = run.suite if run.suite in release.suites else latest.get(name)
            if suite is None:
                raise CompatError(f"the release's index has no suite for {name}", file=run.file)
            if name in latest or not latest:
                places[join(release.suites[suite], name)] = run
        for name, suite in latest.items():
            places.setdefault(join(release.suites[suite], name), None)
        if self.every_copy:
            return places
        last = {name_of(place): place for place in places}
        last |= {name: join(release.suites[suite], name) for name, suite in latest.items()}
        return {last[name]: places[last[name]] for name in sorted(last)}

    def _changed(
        self, places: dict[str, ListedRun | None], file: Entry, suite: Folder | None
    ) -> set[str]:
        """The runs for which ``runs.json`` may no longer speak. On the web none can tell."""
        if not has_listings(parent_of(file.location)):
            return set()
        suites = [suite.location] if suite else dict.fromkeys(map(parent_of, places))
        stats = {
            join(folder, name): entry
            for folder in suites
            for name, entry in files_of_subfolders(folder, "stats.json").items()
        }
        listed = {place: run for place, run in places.items() if run}
        newer = sorted(
            (place for place in listed if place in stats and _is_newer(stats[place], file)),
            key=lambda place: stats[place].modified or 0,
        )
        if is_remote(file.location) and len(newer) > _NEWER_RUNS_TRIED:
            tried = newer[-_NEWER_RUNS_TRIED:]
            if all(in_order(lambda place: _agrees(listed[place], stats[place]), tried)):
                self.notes.add(
                    f"{counted(len(newer), 'run')} were stored later than runs.json. The last "
                    f"{len(tried)} agree with it, and the others were not compared"
                )
                newer = []
        # A release keeps a run whose folder is gone. In a suite, the folder decides.
        there = {each.location for each in suite.entries} if suite else set()
        return {*newer, *((there & listed.keys()) - stats.keys())}

    def _with_earlier_copies(self, location: str, release: Release) -> list[RunFolder]:
        """In HELM's order. A run that was added to a suite after the release is not part of it."""
        latest = list(each_run(location, self.wanted, self.report))
        by_name = {name_of(run.path): run for run in latest}
        if any(isinstance(run, ListedRun) for run in latest):
            file = next(run.file for run in latest if isinstance(run, ListedRun))
            return list(each_run(file, self.wanted, self.report))
        if len(release.suites) < 2:
            return latest
        places = {entry.location: entry.name for entry in release.copies_of(by_name)}
        earlier = [place for place, name in places.items() if by_name[name].path != place]
        own = runs_in_folders(earlier, self.report)
        return [run for place, name in places.items() for run in own.get(place, [by_name[name]])]


def _in_suite(listed: list[ListedRun], suite: Folder) -> dict[str, ListedRun | None]:
    by_name = {name_of(run.path): run for run in listed}
    return {
        entry.location: by_name.get(entry.name)
        for entry in suite.entries
        if entry.kind == "folder" and entry.name not in NOT_RUNS
        if not (entry.is_link and is_within(entry.location, suite.location))
    }


def _is_newer(stats: Entry, runs_file: Entry) -> bool:
    return (stats.modified or 0) > (runs_file.modified or 0)


def _agrees(run: ListedRun, stats: Entry) -> bool:
    def sums(each: Iterable[Stat]) -> list[object]:
        return [(stat.name, stat.count, repr(stat.sum + 0.0)) for stat in each]

    try:
        return sums(run.load("stats.json")) == sums(load(stats.location, cls=list[Stat]))
    except (CompatError, OverflowError):
        return False
