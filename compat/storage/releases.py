"""A release, ``releases/NAME``, holds no runs. It names runs that lie in ``runs/SUITE``."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from compat.errors import CompatError
from compat.model.file_types import FILES_OF_A_SUITE
from compat.storage import indexes
from compat.storage.documents import read_json
from compat.storage.fetching import in_order
from compat.storage.folders import NOT_RUNS, Folder
from compat.storage.indexes import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import (
    Entry,
    canonical,
    has_listings,
    is_on_disk,
    join,
    list_folder,
    look_up,
    name_of,
    parent_of,
)
from compat.storage.stores.entries import RefusedError


class Release:
    """Get one from ``release_in``. ``output`` is the ``benchmark_output`` folder that holds it."""

    def __init__(self, folder: Folder, location: str) -> None:
        self.name = name_of(location)
        self.output = parent_of(parent_of(location))
        self._files = {name: entry.location for name, entry in folder.run_files().items()}
        self._listed: dict[str, dict[str, Entry]] = {}
        self._renamed: dict[str, dict[str, Entry]] = {}

    @cached_property
    def suites(self) -> dict[str, str]:
        """The location of each suite, in the order in which they were summarized."""
        names = [*indexes.suite_names(self._files), *self.suite_of_each_run.values()]
        return {name: join(self.output, RUNS_FOLDER, name) for name in names}

    @cached_property
    def suite_of_each_run(self) -> dict[str, str]:
        """By the name of the run's folder. Empty for a release without that index."""
        return indexes.suites_by_run(self._files) or {}

    def runs(self) -> Iterator[tuple[str, Entry | None]]:
        """Each run's name and folder, if it is there. Of two suites with it, the later wins."""
        suite_of = self.suite_of_each_run
        names = list(suite_of) or indexes.run_names(self._files)
        if names is None:
            names = [name for suite in self.suites for name in self._folders(suite)]
        for name in sorted(set(names)):
            suites = [suite_of[name]] if name in suite_of else list(self.suites)[::-1]
            found = (self._find(suite, name, is_only=len(suites) == 1) for suite in suites)
            yield name, next(filter(None, found), None)

    def copies_of(self, names: Iterable[str]) -> Iterator[Entry]:
        """The folders with these names in all of the suites, by suite and then by name."""
        ordered = sorted(names)
        places = [(suite, name) for suite in self.suites for name in ordered]
        each = map if self._can_list else in_order
        return filter(None, each(lambda place: self._find(place[0], place[1]), places))

    def _find(self, suite: str, name: str, is_only: bool = False) -> Entry | None:
        if self._can_list:
            return self._folders(suite).get(name) or self._renamed_folders(suite).get(name)
        location = join(self.suites[suite], name)
        # helm-summarize takes no run that lacks this file.
        with suppress(RefusedError):
            if is_only or look_up(join(location, "run_spec.json")):
                return Entry(location, "folder", 0, "")
        return None

    @cached_property
    def _can_list(self) -> bool:
        return has_listings(join(self.output, RUNS_FOLDER))

    def _folders(self, suite: str) -> dict[str, Entry]:
        if suite not in self._listed:
            location = self.suites[suite]
            is_there = not self._can_list or look_up(location)
            self._listed[suite] = {
                entry.name: entry
                for entry in (list_folder(location) if is_there else ())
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


def release_in(folder: Folder) -> Release | None:
    if not folder.run_files().keys() & FILES_OF_A_SUITE.keys():
        return None
    location = folder.location
    # As with `.`, the path as it was given may not show where the folder lies.
    if name_of(parent_of(location)) != RELEASES_FOLDER and is_on_disk(location):
        location = canonical(location)
    return Release(folder, location) if name_of(parent_of(location)) == RELEASES_FOLDER else None
