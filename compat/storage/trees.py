"""Walking a tree for HELM's files."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from compat.errors import CompatError, ErrorHandler
from compat.model.notes import counted, some_of, warn
from compat.storage.fetching import ITEMS_AHEAD, Job, fetched_ahead, is_remote
from compat.storage.folders import Folder, current_name, type_of
from compat.storage.locations import (
    Entry,
    NotStoredError,
    as_location,
    canonical,
    is_url,
    is_within,
    listing_of,
    name_of,
    parent_of,
    require,
)
from compat.storage.releases import release_in
from compat.storage.stores.entries import Listing

__all__ = ["Folder", "current_name", "find_files", "nothing_found", "type_of", "walk"]

# Is given a folder and one of its subfolders, and says whether to go into that.
Enter = Callable[[Folder, Entry], bool]


def walk(
    root: str, on_error: ErrorHandler | None = None, enter: Enter | None = None
) -> Iterator[Folder]:
    """Each folder once, parents first, and for a release also its runs.

    A link is followed unless it stays within the tree, as ``runs/latest`` does. Runs that an index
    names and that are not there go to ``on_error`` at the end, as one ``NotStoredError``. Another
    sums up the files of which a web server does not say whether it has them.
    """
    walker = _Walker(root, on_error, enter)
    top = walker.filled(Folder(root, (), []), listing_of(root))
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
    walker.report_unclear(root)


def listed_folder(location: str) -> Folder:
    """One folder by itself, with a warning if a web server leaves open which files it has."""
    walker = _Walker(location, None, None)
    folder = walker.filled(Folder(location, (), []), listing_of(location))
    walker.report_unclear(location)
    return folder


class _Walker:
    """A folder waits for its listing as a ``Folder`` without entries."""

    def __init__(self, root: str, on_error: ErrorHandler | None, enter: Enter | None) -> None:
        self._is_remote = is_remote(root)
        self._on_error = on_error
        self._enter = enter or (lambda folder, entry: True)
        self._trees = [canonical(root)]
        self.absent: list[str] = []
        self._unclear: dict[str, str] = {}
        self._says_absent = False

    def filled(self, folder: Folder, listing: Listing) -> Folder:
        self._unclear |= listing.unclear
        self._says_absent |= listing.says_absent
        return folder._replace(entries=listing.entries)

    def report_unclear(self, root: str) -> None:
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
            (self._on_error or warn)(NotStoredError(reason, file=root))

    def report(self, error: CompatError) -> None:
        if self._on_error is None:
            raise error
        self._on_error(error)

    def below(self, folders: list[Folder]) -> Iterator[Folder]:
        pending = folders[::-1]
        ahead: dict[str, Job[Listing]] = {}
        try:
            while pending:
                # A remote listing is mostly waiting, so the next ones are asked for too.
                for each in reversed(pending[-ITEMS_AHEAD:] if self._is_remote else ()):
                    if each.location not in ahead:
                        ahead[each.location] = Job(
                            partial(listing_of, each.location, is_named=True)
                        )
                folder = pending.pop()
                job = ahead.pop(folder.location, None)
                try:
                    listing = job.result() if job else listing_of(folder.location)
                except NotStoredError:
                    self.absent.append(name_of(folder.location))
                except CompatError as error:
                    self.report(error)
                else:
                    folder = self.filled(folder, listing)
                    yield folder
                    pending += self.subfolders(folder)[::-1]
        finally:
            for job in ahead.values():
                job.cancel()

    def subfolders(self, folder: Folder) -> list[Folder]:
        entries = [entry for entry in folder.entries if entry.kind == "folder"]
        # Of two links to one suite, the one with the suite's own name is followed.
        links = sorted(
            (each for each in entries if each.is_link), key=lambda each: each.name == "latest"
        )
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


def with_files_ahead(folders: Iterable[Folder], names: Collection[str]) -> Iterator[Folder]:
    """The folders, for a caller who reads these files of each; see ``fetched_ahead``."""

    def files_of(folder: Folder) -> list[Entry]:
        files = folder.run_files() if is_url(folder.location) else {}
        return [files[name] for name in names if name in files]

    return fetched_ahead(folders, files_of)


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
