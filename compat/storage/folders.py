"""Which of a folder's files are HELM's, and which type each holds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from compat.errors import CompatError
from compat.model.file_types import (
    FILE_TYPES,
    FILES_OF_A_RUN,
    FORMER_NAMES,
    LEADERBOARD_FILES,
    TABLE_TYPES,
    TABLES_FOLDER,
)
from compat.model.findings import Finding
from compat.storage.indexes import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import Entry, absolute, name_of, parent_of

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

    @property
    def holds_downloads(self) -> bool:
        return DOWNLOADS_FOLDER in self.names

    @property
    def holds_tables(self) -> bool:
        return self.may_hold_tables and _table_type(absolute(self.location)) is not None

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
        """The files that hold a type of the model, by the name that HELM looks for."""
        # A link to nowhere counts, so that it is reported and not passed over.
        stored = {entry.name: entry for entry in self.entries if _may_be_file(entry)}
        holds_tables = self.holds_tables
        found: dict[str, Entry] = {}
        # Of two spellings of one file, the one that HELM reads wins.
        for name in sorted(stored, key=lambda name: (name not in FILE_TYPES, name)):
            current = current_name(name)
            if current in FILE_TYPES or (holds_tables and _is_json(current)):
                found.setdefault(current, stored[name])
        is_marked = bool(found.keys() & _MARKS_OF_A_RUN)
        if self.holds_downloads and not is_marked:
            return {}
        return {
            name: entry
            for name, entry in sorted(found.items())
            if holds_tables or self._is_helms(name, entry, in_run=is_marked)
        }

    def _is_helms(self, name: str, entry: Entry, in_run: bool) -> bool:
        """Many programs write a ``metrics.json``, a ``summary.json`` or a ``schema.json``."""
        if name in LEADERBOARD_FILES:
            return self.may_be_suite and not in_run
        if name == "summary.json":
            return in_run or self.is_summarized
        return in_run or entry.name.startswith(name)

    def notes_on_newer_spellings(self) -> Iterator[tuple[Entry, Finding]]:
        """Each file that is read in place of a newer one, such as a ``stats.json.gz``."""
        files = self.run_files()
        for other in self.entries:
            read = files.get(current_name(other.location))
            if read is None or read == other or other.kind != "file":
                continue
            if read.modified is None or (other.modified or 0) > read.modified:
                age = "perhaps newer" if read.modified is None else "newer"
                message = (
                    f"{other.name} beside it is {age} and was not read; "
                    f"to use that file, move {read.name} away"
                )
                yield read, Finding("passed-over", "$", message)


def _may_be_file(entry: Entry) -> bool:
    return entry.kind == "file" or (entry.is_link and not entry.stamp)


def _is_json(name: str) -> bool:
    # macOS puts a `._NAME` beside each file in an archive.
    return name.endswith(".json") and not name.startswith(".")


def _table_type(folder: str) -> Any:
    above = parent_of(folder)
    own, both = (name_of(folder),), (name_of(above), name_of(folder))
    # A suite may itself be named `groups`.
    if both[0] in (RUNS_FOLDER, RELEASES_FOLDER):
        return None
    return TABLE_TYPES.get(own) or TABLE_TYPES.get(both)


def current_name(location: str) -> str:
    name = name_of(location).removesuffix(".gz")
    return FORMER_NAMES.get(name, name)


def _type_by_name(location: str) -> Any:
    name = current_name(location)
    if name not in FILES_OF_A_RUN and _is_json(name):
        folder = parent_of(location if name in FILE_TYPES else absolute(location))
        return _table_type(folder) or FILE_TYPES.get(name)
    return FILE_TYPES.get(name)


def is_known_name(location: str) -> bool:
    return _type_by_name(location) is not None


def type_of(location: str) -> Any:
    hint = _type_by_name(location)
    if hint is None:
        known = ", ".join([*FILE_TYPES, f"{TABLES_FOLDER}/NAME.json"])
        reason = f"the name does not say what it holds; expected one of {known}"
        raise CompatError(reason, file=location)
    return hint


def is_leaderboard_file(location: str) -> bool:
    hint = type_of(location)
    return hint in LEADERBOARD_FILES.values() or hint in TABLE_TYPES.values()
