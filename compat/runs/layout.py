"""How HELM lays out a ``benchmark_output``: which folders are runs and suites, and what they hold.

A name from an index file never leads out of the ``benchmark_output`` that holds the file.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from compat.codec import read_items
from compat.errors import CompatError, describe, in_file, mismatch
from compat.model import RunSpec
from compat.model.file_types import FILE_TYPES, FILES_OF_A_RUN, LEADERBOARD_FILES, TABLES_FOLDER
from compat.paths import Key
from compat.records.spellings import require_same_content
from compat.storage.entries import Entry
from compat.storage.file_names import (
    RELEASES_FOLDER,
    RUNS_FOLDER,
    current_name,
    is_json_name,
    table_type,
)
from compat.storage.json_stream import read_json, stored_parts
from compat.storage.urls import absolute, name_of, parent_of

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
DOWNLOADS_FOLDER = "scenarios"
# The folders of a suite that helm-summarize does not take for runs.
NOT_RUNS = ("eval_cache", TABLES_FOLDER)


@dataclass(frozen=True, eq=False)
class Folder:
    """A folder and what it holds. Reading an index file raises ``CompatError`` if it is damaged."""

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

    @cached_property
    def is_run(self) -> bool:
        names = self.run_files().keys() & FILES_OF_A_RUN.keys()
        if names & _MARKS_OF_A_RUN:
            return True
        # A partial download may hold only a `stats.json`. Then its place has to show what it is.
        is_placed = ":" in name_of(self.location) or self._lies_in(RUNS_FOLDER, levels=2)
        return bool(names & {"stats.json", "instances.json"}) and (is_placed or len(names) > 1)

    @cached_property
    def is_summarized(self) -> bool:
        names = {current_name(entry.location) for entry in self.entries}
        return bool(names & _MARKS_OF_A_SUMMARY) or self._lies_in(RELEASES_FOLDER)

    @property
    def may_be_suite(self) -> bool:
        return self.is_summarized or self._lies_in(RUNS_FOLDER)

    @property
    def run_folders(self) -> dict[str, Entry]:
        """The subfolders that helm-summarize would take for runs, by name."""
        folders = (entry for entry in self.entries if entry.kind == "folder")
        return {entry.name: entry for entry in folders if entry.name not in NOT_RUNS}

    def may_lead_to_runs(self, subfolder: Entry) -> bool:
        """False for HELM's downloads beside ``runs``, and for a suite's tables and cache."""
        if subfolder.name == DOWNLOADS_FOLDER:
            return not any(entry.name == RUNS_FOLDER for entry in self.entries)
        return not (subfolder.name in NOT_RUNS and self.may_be_suite)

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
        return self._run_files

    @cached_property
    def _run_files(self) -> dict[str, Entry]:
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

    def _index(self, name: str) -> str | None:
        """The location of the index file of that name, if the folder has it."""
        entry = self.run_files().get(name)
        if entry:
            require_same_content(entry)
        return entry.location if entry else None

    @cached_property
    def suite_names(self) -> list[str]:
        """The suites that its summary names, in the order in which they were summarized."""
        if not (file := self._index("summary.json")):
            return []
        with in_file(file):
            summary = _object(read_json(file))
            suites = summary.get("suites") or [summary.get("suite")]
            if not isinstance(suites, list):
                raise mismatch("a list", suites).within("suites")
            return [
                _checked_name(name, "suites", at)
                for at, name in enumerate(suites)
                if name is not None
            ]

    @cached_property
    def suites_by_run(self) -> dict[str, str] | None:
        """The suite of each run, by the name of its folder; None if there is no such index."""
        if not (file := self._index("runs_to_run_suites.json")):
            return None
        with in_file(file):
            stored = _object(read_json(file))
            suites = {
                folder_name(run, run): _checked_name(suite, run) for run, suite in stored.items()
            }
            if suites and (other := self._index_that_contradicts(suites)):
                raise CompatError(f"not an index of runs: it has nothing in common with {other}")
            return suites

    def _index_that_contradicts(self, suites: dict[str, str]) -> str | None:
        """A server's ``{"message": "..."}`` has the shape of this index, so another must agree."""
        # A damaged file gets a report of its own.
        with suppress(CompatError):
            if self.suite_names:
                return "summary.json" if set(self.suite_names).isdisjoint(suites.values()) else None
            if (file := self._index("run_specs.json")) and (runs := set(_spec_names(file))):
                return "run_specs.json" if runs.isdisjoint(suites) else None
        return None

    @cached_property
    def run_names(self) -> list[str] | None:
        """The names of the folders of the runs that its index lists; None if it has no index."""
        if self.suites_by_run is not None:
            return list(self.suites_by_run)
        file = self._index("run_specs.json")
        return list(dict.fromkeys(_spec_names(file))) if file else None

    def read_specs(self) -> dict[str, RunSpec]:
        """The specs in its ``run_specs.json``, by the name of each run's folder."""
        file = self._index("run_specs.json")
        specs = (spec for spec, _ in read_items(file, list[RunSpec])) if file else ()
        return {folder_name(spec.name): spec for spec in specs}


def _may_be_file(entry: Entry) -> bool:
    # A link to nowhere has no stamp.
    return entry.kind == "file" or (entry.is_link and not entry.stamp)


def _spec_names(location: str) -> Iterator[str]:
    """The names alone, so that a spec with a wrong value does not hide the runs."""
    with in_file(location):
        for part in stored_parts(location, list[RunSpec]):
            if not isinstance(part.value, list):
                raise mismatch("a list", part.value)
            for index, spec in enumerate(part.value, part.start or 0):
                yield folder_name(_object(spec, index).get("name"), index, "name")


def folder_name(run_name: object, *keys: Key) -> str:
    """HELM names a run's folder after the run, with ``_`` for each ``/``."""
    return _checked_name(
        run_name.replace("/", "_") if isinstance(run_name, str) else run_name, *keys
    )


def group_names(groups_metadata: str) -> list[str]:
    return [name for name in _object(read_json(groups_metadata)) if _is_one_name(name)]


def linked_files(tables: str, folder: str) -> list[str]:
    """The names of the files in ``groups/FOLDER`` that the tables of one group link to."""
    try:
        targets = [link["href"] for table in read_json(tables) for link in table.get("links", ())]
        names = (target.partition(f"/groups/{folder}/")[2] for target in targets)
        return [name for name in names if _is_one_name(name)]
    except (AttributeError, KeyError, TypeError):
        raise CompatError("not a list of tables", file=tables) from None


def _object(value: Any, *keys: Key) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise mismatch("an object", value).within(*keys)
    return value


def _is_one_name(name: str) -> bool:
    return name not in ("", ".", "..") and set(name).isdisjoint("/\0" + os.sep)


def _checked_name(name: object, *keys: Key) -> str:
    if not (isinstance(name, str) and _is_one_name(name)):
        reason = f"expected the name of a folder inside benchmark_output, found {describe(name)}"
        raise CompatError(reason, keys=keys)
    return name
