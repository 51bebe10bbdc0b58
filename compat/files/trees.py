"""Finding run files in a tree, and telling their types by name."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from compat.files.locations import (
    Entry,
    as_location,
    canonical,
    is_within,
    list_folder,
    name_of,
    parent_of,
    require,
)
from compat.model.errors import CompatError, ErrorHandler
from compat.model.file_types import FILE_TYPES, FORMER_NAMES

# HELM's downloads sit in the same tree as its runs, and a data set may use any of these names.
_MARKS_OF_A_RUN = {
    "display_predictions.json",
    "display_requests.json",
    "per_instance_stats.json",
    "run_spec.json",
    "scenario_state.json",
    "scenario_state_slim.json",
}
_DOWNLOADS = "scenarios"


class Folder(NamedTuple):
    location: str
    # The way down from the root of the walk.
    names: tuple[str, ...]
    entries: list[Entry]

    @property
    def holds_downloads(self) -> bool:
        return _DOWNLOADS in self.names

    @property
    def is_run(self) -> bool:
        return bool(self.run_files().keys() & _MARKS_OF_A_RUN)

    @property
    def _is_summarized(self) -> bool:
        is_release = name_of(parent_of(self.location)) == "releases"
        return is_release or any(entry.name.startswith("run_specs.json") for entry in self.entries)

    def run_files(self) -> dict[str, Entry]:
        """The files that hold a type of the model, by the name that HELM looks for."""
        # A link to nowhere counts, so that it is reported and not passed over.
        stored = {entry.name: entry for entry in self.entries if _may_be_file(entry)}
        found: dict[str, Entry] = {}
        # Of two spellings of one file, the one that HELM reads wins.
        for name in sorted(stored, key=lambda name: (name not in FILE_TYPES, name)):
            if (current := current_name(name)) in FILE_TYPES:
                found.setdefault(current, stored[name])
        if not found.keys() & _MARKS_OF_A_RUN:
            if self.holds_downloads:
                return {}
            # Many programs write a `metrics.json` or a `summary.json`.
            found = {
                name: entry
                for name, entry in found.items()
                if entry.name.startswith(name) and (name != "summary.json" or self._is_summarized)
            }
        return dict(sorted(found.items()))


def _may_be_file(entry: Entry) -> bool:
    return entry.kind == "file" or (entry.is_link and not entry.stamp)


def current_name(location: str) -> str:
    name = name_of(location).removesuffix(".gz")
    return FORMER_NAMES.get(name, name)


def type_of(location: str) -> Any:
    try:
        return FILE_TYPES[current_name(location)]
    except KeyError:
        reason = f"the name does not say what it holds; expected one of {', '.join(FILE_TYPES)}"
        raise CompatError(reason, file=location) from None


def walk(
    root: str, on_error: ErrorHandler | None = None, follow_links: bool = True
) -> Iterator[Folder]:
    """Each folder once, parents first. A link within the tree, like ``runs/latest``, is skipped."""
    walked = [canonical(root)]
    pending: list[tuple[str, tuple[str, ...]]] = [(root, ())]
    while pending:
        location, names = pending.pop()
        try:
            entries = list_folder(location)
        except CompatError as error:
            if on_error is None or not names:
                raise
            on_error(error)
            continue
        yield Folder(location, names, entries)
        for entry in reversed(entries):
            if entry.kind != "folder":
                continue
            if entry.is_link:
                target = canonical(entry.location)
                if not follow_links or any(
                    is_within(target, tree) or is_within(tree, target) for tree in walked
                ):
                    continue
                walked.append(target)
            pending.append((entry.location, (*names, entry.name)))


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
