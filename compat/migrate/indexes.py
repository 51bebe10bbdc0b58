"""The index files of a suite or release in the destination, when it gets other runs than it had.

They are made from the runs in the destination, as ``helm-summarize`` makes them. The source's
``runs.json``, which has the scores of every run, is therefore never fetched.
"""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from compat.errors import CompatError
from compat.migrate.file import (
    Task,
    TaskResult,
    holds,
    is_foreign,
    prepare_folder,
    reporting_failure,
)
from compat.migrate.report import FileOutcome
from compat.model.file_types import TABLES_FOLDER
from compat.model.findings import Finding
from compat.runs.layout import Folder
from compat.runs.walk import release_in
from compat.storage.atomic import Draft
from compat.storage.entries import Entry
from compat.storage.file_names import RUNS_FOLDER, current_name
from compat.storage.json_stream import LongList, pieces, read_json
from compat.storage.locations import canonical, list_folder, look_up, require
from compat.storage.urls import is_url, join, name_of, parent_of

_LISTS_OF_RUNS = ("run_specs.json", "runs.json", "runs_to_run_suites.json")
# Their numbers, such as a mean win rate, depend on which runs there are.
TABLES = (TABLES_FOLDER, "groups.json", "costs.json")
_TRUE_OF_ANY_RUNS = ("schema.json", "groups_metadata.json", "summary.json")
_NEW_INDEX = Finding("index", "$", "written anew for the runs in the destination")


@dataclass(eq=False)
class Leaderboard:
    """The folder ``target`` of a suite or release, and the ``sources`` that are written to it."""

    target: str
    is_release: bool
    sources: list[Folder] = field(default_factory=list)
    # The suite and folder name of each of its runs in the destination, once the work is done.
    runs: list[tuple[str, str]] = field(default_factory=list)
    run_names: set[str] = field(default_factory=set)
    # Whether those are the runs of its one source, whose files are then all still true.
    is_unchanged: bool = False
    _suites: list[str] = field(default_factory=list)
    _summary: Any = None

    def add_source(self, folder: Folder | None) -> None:
        if folder and folder not in self.sources:
            known = {canonical(source.location) for source in self.sources}
            self.sources += [] if canonical(folder.location) in known else [folder]

    def find_runs(
        self,
        out: str,
        taken: Mapping[str, set[str]],
        deleted: set[tuple[str, str]],
        new_names: Mapping[str, str],
    ) -> bool:
        """Work out its runs, and say whether this migration concerns any of them.

        ``taken`` has the folder names of the runs to write, by suite. ``deleted`` has the suite and
        name of those that ``--delete`` removes, and ``new_names`` the folders that are renamed.
        """
        own_name = name_of(self.target)
        if self.is_release:
            listed = [run for source in self.sources for run in _runs_of_release(source)]
            suites = dict.fromkeys(suite for suite, _ in listed)
        else:
            names = (source.run_names or source.run_folders for source in self.sources)
            listed = [(own_name, name) for name in chain.from_iterable(names)]
            suites = {own_name: None}
        listed = [(suite, new_names.get(name, name)) for suite, name in listed]
        # An earlier migration may have put others there.
        there = {
            (suite, name)
            for suite in suites
            for name in (*taken.get(suite, ()), *_subfolders(join(out, RUNS_FOLDER, suite)))
        } - deleted
        self.runs = sorted(there.intersection(listed) if self.is_release else there)
        self.run_names = {name for _, name in self.runs}
        self.is_unchanged = len(self.sources) == 1 and set(listed) == set(self.runs)
        is_wanted = any(name in taken.get(suite, ()) for suite, name in self.runs)
        is_wanted |= any(suite in suites for suite, _ in deleted) and bool(look_up(self.target))
        if is_wanted and self.is_release:
            self._read_summary()
        return is_wanted

    def kept(self, source: Folder) -> set[str]:
        """The files of a source that are migrated like any other."""
        files = {entry.location for entry in source.entries if entry.kind == "file"}
        if self.is_unchanged:
            return files
        names = set(_TRUE_OF_ANY_RUNS) - self.rebuilt().keys() if source is self.sources[0] else ()
        return {location for location in files if current_name(location) in names}

    def stale(self, source: Folder) -> dict[str, str]:
        """The tables of a source that no longer match the runs, each with the note for it."""
        if self.is_unchanged:
            return {}
        note = f"left out: these tables and costs are of another set of runs. {self._advice()}"
        names = {entry.location: current_name(entry.location) for entry in source.entries}
        return {location: note for location, name in names.items() if name in TABLES}

    def stale_in_destination(self) -> dict[str, str]:
        """The same for tables that are in the destination already, which are left alone."""
        tables = [table for name in TABLES if look_up(table := join(self.target, name))]
        if not tables or self.has_current_index():
            return {}
        return dict.fromkeys(tables, f"these tables do not cover the added runs. {self._advice()}")

    def _advice(self) -> str:
        name = name_of(self.target)
        of_release = ["--release", name, "--suites", *self._suites]
        arguments = shlex.join(of_release if self.is_release else ["--suite", name])
        return (
            f"To rebuild them, run `helm-summarize {arguments}` with the destination as "
            "--output-path and the project's schema as --schema-path"
        )

    def rebuilt(self) -> dict[str, Entry]:
        """The names of the files to write anew, each with the file that it stands for."""
        names = (*_LISTS_OF_RUNS, "summary.json") if self.is_release else _LISTS_OF_RUNS
        found: dict[str, Entry] = {}
        for source in self.sources:
            for name, entry in source.run_files().items():
                if name in names:
                    found.setdefault(name, entry)
        return found

    def to_write(self) -> dict[str, Entry]:
        """As ``rebuilt``, with the index files that only the destination has so far."""
        return self._lists_in_destination() | self.rebuilt()

    def has_current_index(self) -> bool:
        """Whether the destination's index names these runs, as after ``helm-summarize`` there."""
        folder = Folder(self.target, (), list(self._lists_in_destination().values()))
        with suppress(CompatError):
            return set(folder.run_names or ()) == self.run_names
        return False

    def content(self, name: str) -> Any:
        """The JSON of one of the files ``to_write``. Call it once the runs are written."""
        if name == "summary.json":
            return self._summary
        if name == "run_specs.json":
            return LongList([spec] for _, _, spec in self._specs())
        if name == "runs.json":
            return LongList([run] for run in self._scored_runs())
        return {spec["name"]: suite for suite, _, spec in self._specs()}

    def _lists_in_destination(self) -> dict[str, Entry]:
        found = (look_up(join(self.target, name)) for name in _LISTS_OF_RUNS)
        return {entry.name: entry for entry in found if entry}

    def _read_summary(self) -> None:
        """Its suites keep the source's order, since of two suites with a run the later wins."""
        releases = filter(None, map(release_in, self.sources))
        order = dict.fromkeys(suite for release in releases for suite in release.suites)
        in_use = {suite for suite, _ in self.runs}
        self._suites = [suite for suite in order if suite in in_use]
        if file := self.rebuilt().get("summary.json"):
            self._summary = read_json(file.location)
            if self._summary.get("suites"):
                self._summary["suites"] = self._suites

    def _specs(self) -> Iterator[tuple[str, str, Any]]:
        """The suite, folder and spec of each run. One whose spec failed is not there to list."""
        for suite, name in self.runs:
            folder = join(parent_of(parent_of(self.target)), RUNS_FOLDER, suite, name)
            if look_up(file := join(folder, "run_spec.json")):
                yield suite, folder, read_json(file)

    def _scored_runs(self) -> Iterator[Any]:
        for suite, folder, spec in self._specs():
            if look_up(file := join(folder, "stats.json")):
                path = f"benchmark_output/{RUNS_FOLDER}/{suite}/{name_of(folder)}"
                yield {"run_path": path, "run_spec": spec, "stats": read_json(file)}


@reporting_failure
def write_index(task: Task, board: Leaderboard, has_current_index: bool) -> TaskResult:
    """Write one of the board's index files. One that we did not write stays if it is right."""
    written = FileOutcome(task.source, "migrated", (_NEW_INDEX,))
    if task.options.dry_run:
        return TaskResult(written)
    prepare_folder(parent_of(task.target), task.target_root)
    content = board.content(name_of(task.target))
    with Draft(task.target, like=task.source) as draft:
        draft.stream.writelines(piece.encode() for piece in pieces(content))
        is_theirs = is_foreign(task)
        if (is_theirs and has_current_index) or holds(task.target, draft.stream):
            return TaskResult(FileOutcome(task.source, "done"))
        if is_theirs:
            raise CompatError(
                f"{task.target} lists other runs and was not overwritten, since this command did "
                "not write it; run helm-summarize on the destination again"
            )
        draft.publish()
    return TaskResult(written, task.listed.stamp, require(task.target).stamp)


def _runs_of_release(folder: Folder) -> list[tuple[str, str]]:
    # This saves listing the suites again for each release of a project.
    if is_url(folder.location) and (suites := folder.suites_by_run):
        return [(suite, name) for name, suite in suites.items()]
    release = release_in(folder)
    return [
        (name_of(parent_of(entry.location)), entry.name) if entry else ("", name)
        for name, entry in (release.runs() if release else ())
    ]


def _subfolders(suite: str) -> Iterable[str]:
    return Folder(suite, (), list_folder(suite)).run_folders if look_up(suite) else ()
