"""Walking a tree for HELM's files, on any store."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from compat.errors import CompatError, ErrorHandler, in_file
from compat.model.file_types import FILES_OF_A_SUITE
from compat.model.notes import counted, some_of, warn
from compat.runs import web
from compat.runs.layout import Folder, folder_name
from compat.runs.web import Listing
from compat.storage.entries import Entry, remote_folder
from compat.storage.fetching import in_order
from compat.storage.file_names import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.json_stream import read_json
from compat.storage.locations import (
    canonical,
    has_listings,
    is_on_disk,
    is_remote,
    is_within,
    list_folder,
    look_up,
    require,
)
from compat.storage.urls import as_location, is_url, join, name_of, parent_of
from compat.text import natural_order

# Is given a folder and one of its subfolders, and says whether to go into that.
Enter = Callable[[Folder, Entry], bool]


class NotStoredError(CompatError):
    """A walk went on without something: ``runs`` that an index names, or else files."""

    runs: tuple[str, ...] = ()

    @classmethod
    def of(cls, runs: Sequence[str], folder: str) -> "NotStoredError":
        names = some_of(runs, shown=1)
        error = cls(f"the index files name runs that are not there: {names}", file=folder)
        error.runs = tuple(runs)
        return error


def require_root(path: str | os.PathLike[str]) -> Entry:
    """The file or folder that a user names. Raises ``CompatError`` if it is not there."""
    location = as_location(path)
    if is_url(location):
        from compat.storage.retries import try_servers_again

        try_servers_again()
    entry = require(location)
    if entry.kind == "folder" and not has_listings(entry.location):
        web.require_folder(entry.location)
    return entry


def walk(
    root: str,
    on_error: ErrorHandler | None = None,
    enter: Enter | None = None,
    *,
    stats_only: bool = False,
) -> Iterator[Folder]:
    """Each folder once, parents first and ``v9`` before ``v10``; for a release also its runs.

    A link is followed unless it stays within the tree, as ``runs/latest`` does. Runs that an index
    names and that are not there go to ``on_error`` at the end, as one ``NotStoredError``. Another
    sums up the files of which a web server does not say whether it has them. With ``stats_only``,
    a web server is asked only for the spec and the stats of each run that an index names.
    """
    walker = _Walker(root, on_error, enter, stats_only)
    top = walker.filled(Folder(root, (), []), _listing(root))
    yield top
    yield from walker.below(walker.subfolders(top))
    try:
        runs = list(walker.runs_of_release(top))
    except CompatError as error:
        runs = []
        walker.report(error)
    yield from walker.below(runs)
    if walker.absent and on_error:
        on_error(NotStoredError.of(walker.absent, root))
    walker.report_unclear()


def listed_folder(location: str) -> Folder:
    """One folder by itself, with a warning if a web server leaves open which files it has."""
    walker = _Walker(location)
    folder = walker.filled(Folder(location, (), []), _listing(location))
    walker.report_unclear()
    return folder


def listed_runs(
    locations: Sequence[str], on_error: ErrorHandler, *, stats_only: bool = False
) -> Iterator[Folder]:
    """The folders of ``Release.copies_of``, listed side by side. Absent ones are left out."""
    if locations:
        walker = _Walker(locations[0], on_error, lambda folder, entry: False, stats_only)
        yield from walker.below([Folder(place, (name_of(place),), []) for place in locations])
        walker.report_unclear()


def _listing(location: str, is_indexed: bool = False, stats_only: bool = False) -> Listing:
    if has_listings(location):
        return Listing(list_folder(location))
    with in_file(location):
        return web.list_folder(location, is_indexed=is_indexed, stats_only=stats_only)


class _Walker:
    """A folder waits for its listing as a ``Folder`` without entries."""

    def __init__(
        self,
        root: str,
        on_error: ErrorHandler | None = None,
        enter: Enter | None = None,
        stats_only: bool = False,
    ) -> None:
        self._root, self._on_error, self._stats_only = root, on_error, stats_only
        self._enter = enter or (lambda folder, entry: True)
        self._trees = [canonical(root)]
        self.absent: list[str] = []
        self._unclear: dict[str, str] = {}
        self._says_absent = False

    def filled(self, folder: Folder, listing: Listing) -> Folder:
        self._unclear |= listing.unclear
        self._says_absent |= listing.says_absent
        for url in listing.missing:
            reason = "the index files show that it should be there, and the server answers 404"
            self.report(CompatError(reason, file=url))
        return replace(folder, entries=listing.entries, is_from_index=listing.is_from_index)

    def report_unclear(self) -> None:
        if self._says_absent:
            for url, answer in self._unclear.items():
                reason = f"the server answered {answer}, and 404 for the files that it lacks"
                self.report(CompatError(reason, file=url))
        elif self._unclear:
            reason = (
                f"the server answered {some_of(self._unclear.values())}, and never 404, for "
                f"{counted(len(self._unclear), 'file')} that no index lists. They count as absent: "
                f"{some_of(map(name_of, self._unclear), shown=20)}"
            )
            (self._on_error or warn)(NotStoredError(reason, file=self._root))

    def report(self, error: CompatError) -> None:
        if self._on_error is None:
            raise error
        self._on_error(error)

    def below(self, folders: list[Folder]) -> Iterator[Folder]:
        """These folders and all that they hold, depth first."""
        # A remote listing is mostly waiting, so those of the next folders are asked for too.
        map_over = in_order if is_remote(self._root) else map
        levels: list[Iterator[tuple[Folder, Listing | CompatError]]]
        levels = [map_over(self._with_listing, folders)]
        while levels:
            for folder, listing in levels[-1]:
                if isinstance(listing, CompatError):
                    self.report(listing)
                elif listing.is_absent:
                    self.absent.append(name_of(folder.location))
                else:
                    folder = self.filled(folder, listing)
                    yield folder
                    levels.append(map_over(self._with_listing, self.subfolders(folder)))
                    break
            else:
                levels.pop()

    def _with_listing(self, folder: Folder) -> tuple[Folder, Listing | CompatError]:
        try:
            return folder, _listing(folder.location, is_indexed=True, stats_only=self._stats_only)
        except CompatError as error:
            return folder, error

    def subfolders(self, folder: Folder) -> list[Folder]:
        entries = [entry for entry in folder.entries if entry.kind == "folder"]
        entries.sort(key=lambda entry: natural_order(entry.name))
        # Of two links to one suite, the one with the suite's own name is followed.
        links = [entry for entry in entries if entry.is_link]
        links.sort(key=lambda link: link.name == "latest")
        repeats = {link.location for link in links if not self._is_new_tree(link)}
        may_hold_tables = bool(entries) and (folder.may_be_suite or folder.holds_tables)
        return [
            Folder(
                entry.location,
                (*folder.names, entry.name),
                [],
                folder.release_suite,
                may_hold_tables,
            )
            for entry in entries
            if entry.location not in repeats and self._enter(folder, entry)
        ]

    def _is_new_tree(self, link: Entry) -> bool:
        target = canonical(link.location)
        if any(is_within(target, tree) or is_within(tree, target) for tree in self._trees):
            return False
        self._trees.append(target)
        return True

    def runs_of_release(self, top: Folder) -> Iterator[Folder]:
        release = release_in(top)
        for name, entry in release.runs() if release else ():
            if entry is None:
                self.absent.append(name)
            elif self._enter(top, entry):
                yield Folder(entry.location, (entry.name,), [], name_of(parent_of(entry.location)))


def find_files(
    root: str | os.PathLike[str], on_error: ErrorHandler | None = None
) -> Iterator[Entry]:
    """The run files of a tree or a run, or the one file that ``root`` names."""
    entry = require(as_location(root))
    if entry.kind != "folder":
        yield entry
        return
    for folder in walk(entry.location, on_error):
        yield from folder.run_files().values()


def nothing_found(root: str) -> CompatError:
    """The error for a folder in which a walk found no file of HELM's."""
    return CompatError(
        "no HELM run files found, such as run_spec.json or stats.json; give a benchmark_output "
        "folder, or a suite, release or run inside one",
        file=root,
    )


class Release:
    """A folder ``releases/NAME``. It holds no runs, but names runs that lie in ``runs/SUITE``.

    Get one from ``release_in``. ``output`` is the ``benchmark_output`` folder that holds it.
    """

    def __init__(self, folder: Folder, location: str) -> None:
        self.folder, self.name = folder, name_of(location)
        self.output = parent_of(parent_of(location))
        self._can_list = has_listings(join(self.output, RUNS_FOLDER))
        self._folders = cache(self._list_suite)
        self._renamed_folders = cache(self._folders_by_spec)

    @property
    def suite_of_each_run(self) -> dict[str, str]:
        """By the name of the run's folder. Empty for a release without that index."""
        return self.folder.suites_by_run or {}

    @cached_property
    def suites(self) -> dict[str, str]:
        """The location of each suite, in the order in which they were summarized."""
        names = [*self.folder.suite_names, *self.suite_of_each_run.values()]
        return {name: join(self.output, RUNS_FOLDER, name) for name in names}

    def runs(self) -> Iterator[tuple[str, Entry | None]]:
        """Each run's name and folder, if it is there. Of two suites with it, the later wins."""
        suite_of, names = self.suite_of_each_run, self.folder.run_names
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

    def _list_suite(self, suite: str) -> dict[str, Entry]:
        location = self.suites[suite]
        entries = _listing(location).entries if look_up(location) else []
        return Folder(location, (), entries).run_folders

    def _folders_by_spec(self, suite: str) -> dict[str, Entry]:
        """Folders by the name in their spec. Windows allows no ``:``, so downloads are renamed."""
        folders = {}
        for entry in self._folders(suite).values():
            if ":" not in entry.name:
                with suppress(CompatError):
                    folders[_name_in_spec(entry)] = entry
        return folders


def _name_in_spec(run: Entry) -> str:
    file = listed_folder(run.location).run_files().get("run_spec.json")
    spec = read_json(file.location) if file else None
    return folder_name(spec.get("name") if isinstance(spec, dict) else None)


def release_in(folder: Folder) -> Release | None:
    """The release that the folder is, if it is one."""
    if not folder.run_files().keys() & FILES_OF_A_SUITE.keys():
        return None
    location = folder.location
    # As with `.`, the path as it was given may not show where the folder lies.
    if name_of(parent_of(location)) != RELEASES_FOLDER and is_on_disk(location):
        location = canonical(location)
    return Release(folder, location) if name_of(parent_of(location)) == RELEASES_FOLDER else None
