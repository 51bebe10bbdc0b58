"""How HELM lays out a ``benchmark_output``: which folders are runs, suites and releases."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

from compat.errors import CompatError
from compat.model.file_types import (
    FILE_TYPES,
    FILES_OF_A_RUN,
    FILES_OF_A_SUITE,
    LEADERBOARD_FILES,
    TABLES_FOLDER,
)
from compat.records.spellings import require_same_content
from compat.runs import indexes, web
from compat.storage.entries import Entry, remote_folder
from compat.storage.fetching import in_order
from compat.storage.file_names import (
    RELEASES_FOLDER,
    RUNS_FOLDER,
    current_name,
    is_json_name,
    table_type,
)
from compat.storage.json_stream import read_json
from compat.storage.locations import canonical, has_listings, is_on_disk, list_folder, look_up
from compat.storage.urls import absolute, join, name_of, parent_of

# Only HELM uses these names. Data sets and other programs may use any of the others.
_MARKS_OF_A_RUN = {
    "display_predictions.json",
    "display_requests.json",
    "per_instance_stats.json",
    "run_spec.json",
    "scenario_state.json",
    "scenario_state_slim.json",
}
_MARKS_OF_A_SUMMARY = {"groups_metadata.json", "run_specs.json", "runs_to_run_suites.json"}
_INDEXES_OF_RUNS = ("summary.json", "runs_to_run_suites.json", "run_specs.json")
DOWNLOADS_FOLDER = "scenarios"
# The folders of a suite that helm-summarize does not take for runs.
NOT_RUNS = ("eval_cache", TABLES_FOLDER)


class Folder(NamedTuple):
    """A folder and what it holds."""

    location: str
    # The way down from the root of the walk. A release's runs count as lying directly in it.
    names: tuple[str, ...]
    entries: list[Entry]
    # The suite that it lies in, if a release led to it.
    release_suite: str | None = None
    # False where the folder above shows that one named `groups` is not helm-summarize's.
    may_hold_tables: bool = True
    # A suite on a web server: only its index names its runs, so it may have others.
    is_from_index: bool = False

    @property
    def holds_downloads(self) -> bool:
        return DOWNLOADS_FOLDER in self.names

    @property
    def holds_tables(self) -> bool:
        return self.may_hold_tables and table_type(absolute(self.location)) is not None

    @property
    def is_run(self) -> bool:
        names = self.run_files().keys() & FILES_OF_A_RUN.keys()
        if names & _MARKS_OF_A_RUN:
            return True
        # A partial download may hold only a `stats.json`. Then its place has to show what it is.
        is_placed = ":" in name_of(self.location) or self._lies_in(RUNS_FOLDER, levels=2)
        return bool(names & {"stats.json", "instances.json"}) and (is_placed or len(names) > 1)

    @property
    def is_summarized(self) -> bool:
        names = {current_name(entry.location) for entry in self.entries}
        return bool(names & _MARKS_OF_A_SUMMARY) or self._lies_in(RELEASES_FOLDER)

    @property
    def may_be_suite(self) -> bool:
        return self.is_summarized or self._lies_in(RUNS_FOLDER)

    def _lies_in(self, name: str, levels: int = 1) -> bool:
        location = absolute(self.location)
        for _ in range(levels):
            location = parent_of(location)
        return name_of(location) == name

    def run_files(self) -> dict[str, Entry]:
        """The files that hold a type of the model, by the name that HELM looks for.

        Of two spellings of one file, this is the one that HELM reads. Its reader has to call
        ``compat.records.spellings.require_same_content``.
        """
        # A link to nowhere counts, so that it is reported and not passed over.
        stored = {entry.name: entry for entry in self.entries if _may_be_file(entry)}
        holds_tables = self.holds_tables
        spellings: dict[str, list[Entry]] = {}
        for name in sorted(stored, key=lambda name: (name not in FILE_TYPES, name)):
            current = current_name(name)
            if current in FILE_TYPES or (holds_tables and is_json_name(current)):
                spellings.setdefault(current, []).append(stored[name])
        is_marked = bool(spellings.keys() & _MARKS_OF_A_RUN)
        if self.holds_downloads and not is_marked:
            return {}
        files = {}
        for name, entries in sorted(spellings.items()):
            if not holds_tables:
                entries = [entry for entry in entries if self._is_helms(name, entry, is_marked)]
            if entries:
                first, *others = entries
                files[name] = first._replace(other_spellings=tuple(others)) if others else first
        return files

    def _is_helms(self, name: str, entry: Entry, in_run: bool) -> bool:
        """Many programs write a ``metrics.json``, a ``summary.json`` or a ``schema.json``."""
        if name in LEADERBOARD_FILES:
            return self.may_be_suite and not in_run
        if name == "summary.json":
            return in_run or self.is_summarized
        return in_run or entry.name.startswith(name)


def _may_be_file(entry: Entry) -> bool:
    # A link to nowhere has no stamp.
    return entry.kind == "file" or (entry.is_link and not entry.stamp)


class Release:
    """A folder ``releases/NAME``. It holds no runs, but names runs that lie in ``runs/SUITE``.

    Get one from ``release_in``. ``output`` is the ``benchmark_output`` folder that holds it.
    """

    def __init__(self, folder: Folder, location: str) -> None:
        self.name = name_of(location)
        self.output = parent_of(parent_of(location))
        self._folder = folder
        self._listed: dict[str, dict[str, Entry]] = {}
        self._renamed: dict[str, dict[str, Entry]] = {}

    @cached_property
    def _files(self) -> dict[str, str]:
        """The location of each index file that says which runs it has."""
        files = self._folder.run_files()
        names = [name for name in _INDEXES_OF_RUNS if name in files]
        for name in names:
            require_same_content(files[name])
        return {name: files[name].location for name in names}

    @cached_property
    def suites(self) -> dict[str, str]:
        """The location of each suite, in the order in which they were summarized."""
        names = [*self._summarized_suites, *self.suite_of_each_run.values()]
        return {name: join(self.output, RUNS_FOLDER, name) for name in names}

    @cached_property
    def suite_of_each_run(self) -> dict[str, str]:
        """By the name of the run's folder. Empty for a release without that index."""
        return indexes.suites_by_run(self._files, lambda: self._summarized_suites) or {}

    @cached_property
    def _summarized_suites(self) -> list[str]:
        return indexes.suite_names(self._files)

    def runs(self) -> Iterator[tuple[str, Entry | None]]:
        """Each run's name and folder, if it is there. Of two suites with it, the later wins."""
        suite_of = self.suite_of_each_run
        names = list(suite_of) or indexes.run_names(self._files)
        if names is None:
            names = [name for suite in self.suites for name in self._folders(suite)]
        for name in sorted(set(names)):
            suites = [suite_of[name]] if name in suite_of else list(self.suites)[::-1]
            found = (self._find(suite, name, is_indexed=len(suites) == 1) for suite in suites)
            yield name, next(filter(None, found), None)

    def copies_of(self, names: Iterable[str]) -> Iterator[Entry]:
        """The folders with these names in all of the suites, by suite and then by name."""

        def find(place: tuple[str, str]) -> Entry | None:
            suite, name = place
            return self._find(suite, name, is_indexed=self.suite_of_each_run.get(name) == suite)

        ordered = sorted(names)
        places = [(suite, name) for suite in self.suites for name in ordered]
        return filter(None, map(find, places) if self._can_list else in_order(find, places))

    def _find(self, suite: str, name: str, is_indexed: bool) -> Entry | None:
        """``is_indexed``: the index places the run in this suite, so no web server is asked."""
        if self._can_list:
            return self._folders(suite).get(name) or self._renamed_folders(suite).get(name)
        location = join(self.suites[suite], name)
        return remote_folder(location) if is_indexed or web.has_run(location) else None

    @cached_property
    def _can_list(self) -> bool:
        return has_listings(join(self.output, RUNS_FOLDER))

    def _folders(self, suite: str) -> dict[str, Entry]:
        if suite not in self._listed:
            location = self.suites[suite]
            if self._can_list:
                entries = list_folder(location) if look_up(location) else []
            else:
                entries = web.list_folder(location).entries
            self._listed[suite] = {
                entry.name: entry
                for entry in entries
                if entry.kind == "folder" and entry.name not in NOT_RUNS
            }
        return self._listed[suite]

    def _renamed_folders(self, suite: str) -> dict[str, Entry]:
        """Folders by the name in their spec. Windows allows no ``:``, so downloads are renamed."""
        if suite not in self._renamed:
            self._renamed[suite] = {}
            for entry in self._folders(suite).values():
                if ":" not in entry.name:
                    with suppress(CompatError):
                        self._renamed[suite][_name_in_spec(entry)] = entry
        return self._renamed[suite]


def _name_in_spec(run: Entry) -> str:
    file = Folder(run.location, (), list_folder(run.location)).run_files().get("run_spec.json")
    spec = read_json(file.location) if file else None
    return indexes.folder_name(spec.get("name") if isinstance(spec, dict) else None)


# By place and listing, so that all who hold one ``Folder`` share one reading of its index files.
# Each release holds its folder, so the id stays that of its listing.
_releases_in_use = WeakValueDictionary[tuple[str, int], Release]()


def release_in(folder: Folder) -> Release | None:
    """The release that the folder is, if it is one."""
    if not folder.run_files().keys() & FILES_OF_A_SUITE.keys():
        return None
    location = folder.location
    # As with `.`, the path as it was given may not show where the folder lies.
    if name_of(parent_of(location)) != RELEASES_FOLDER and is_on_disk(location):
        location = canonical(location)
    if name_of(parent_of(location)) != RELEASES_FOLDER:
        return None
    return _releases_in_use.setdefault((location, id(folder.entries)), Release(folder, location))
