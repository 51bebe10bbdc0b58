"""Which folders a migration covers, and where each of them goes."""

import os
from collections.abc import Iterator

from compat.errors import CompatError
from compat.progress import current_progress
from compat.storage.folders import DOWNLOADS_FOLDER, Folder
from compat.storage.indexes import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import (
    Entry,
    archive_of,
    canonical,
    is_within,
    join,
    look_up,
    names_below,
    parent_of,
)
from compat.storage.releases import release_in
from compat.storage.trees import nothing_found, walk


class Mirror:
    """The folders under one path, each at the same place under ``out``, which is None in place.

    Call ``survey`` first. No write may leave ``target_root``.
    """

    def __init__(self, roots: list[str], out: str | None) -> None:
        self._roots, self._out = roots, out
        self.target_root = out or roots[0]
        # Each folder with the one that it is written to.
        self.folders: list[tuple[Folder, str]] = []
        # Links to folders outside the tree that become real folders in the destination.
        self.followed_links: set[str] = set()
        # In place: runs of a release that a link puts outside its benchmark_output.
        self.out_of_reach: list[Folder] = []
        # Files in those folders that are not to be migrated.
        self.passed_over: set[str] = set()
        # What could not be listed or read.
        self.errors: list[CompatError] = []
        # Each real folder whose content is mirrored, with its target.
        self._trees: dict[str, str] = {}

    def survey(self) -> None:
        """List the sources. Raises ``CompatError`` if they cannot be written to ``out``."""
        if self._out and (existing := look_up(self._out)) and existing.kind != "folder":
            raise CompatError("the destination of a folder must be a folder", file=self._out)
        for root in self._roots:
            self._refuse_overlap(root)
            found = []
            for folder in walk(root, self.errors.append, self._enter):
                self._reached(folder)
                found.append(folder)
            self._require_files(root, found)
            links = {entry.location for each in found for entry in each.entries if entry.is_link}
            for folder, target in self._placed(_without_links_to_data(found, links)):
                self._take(folder, target, is_link=folder.location in links)

    def _require_files(self, root: str, found: list[Folder]) -> None:
        if not any(folder.run_files() for folder in found):
            raise nothing_found(root)

    def _reached(self, folder: Folder) -> None:
        """Called for each folder before the walk asks about its subfolders."""
        current_progress().found(len(folder.entries))

    def _enter(self, folder: Folder, entry: Entry) -> bool:
        """In place, what lies behind a link is not this tree's to change."""
        return not entry.is_link or (
            self._out is not None and entry.name != DOWNLOADS_FOLDER and not folder.holds_downloads
        )

    def _placed(self, found: list[Folder]) -> Iterator[tuple[Folder, str]]:
        # A release and its runs keep their places, so that the destination is a benchmark_output.
        release = release_in(found[0]) if any(each.release_suite for each in found) else None
        top = (RELEASES_FOLDER, release.name) if release else ()
        if release and not self._out:
            self.target_root = release.output
        for folder in found:
            above = (RUNS_FOLDER, folder.release_suite) if folder.release_suite else top
            if self._out:
                yield folder, join(self._out, *above, *folder.names)
            elif not folder.release_suite or is_within(folder.location, self.target_root):
                yield folder, folder.location
            elif len(folder.names) == 1:
                self.out_of_reach.append(folder)

    def _take(self, folder: Folder, target: str, is_link: bool) -> None:
        self.folders.append((folder, target))
        if is_link:
            self.followed_links.add(folder.location)
        if is_link or self._starts_a_tree(folder):
            self._refuse_overlap(folder.location)
            self._trees[canonical(folder.location)] = target

    def _starts_a_tree(self, folder: Folder) -> bool:
        return len(folder.names) == (1 if folder.release_suite else 0)

    def _refuse_overlap(self, tree: str) -> None:
        if self._out is None or archive_of(join(tree, "")):
            return
        if is_within(self._out, tree) or is_within(tree, self._out):
            raise CompatError("the destination and the source must not be inside one another")

    def link_text(self, link: str, target: str) -> str | None:
        """What a copy of the link at ``target`` must hold, if it leads to something mirrored."""
        real = canonical(link)
        for tree, tree_target in self._trees.items():
            if (names := names_below(real, tree)) is not None:
                return os.path.relpath(join(tree_target, *names), parent_of(target))
        return None


def _without_links_to_data(found: list[Folder], links: set[str]) -> list[Folder]:
    """A link with no run behind it may lead to gigabytes of data sets, and stays a link."""
    followed = [each.names for each in found if each.location in links]
    with_files = [each.names for each in found if followed and each.run_files()]
    left = [link for link in followed if not any(each[: len(link)] == link for each in with_files)]
    return [each for each in found if not any(each.names[: len(link)] == link for link in left)]
