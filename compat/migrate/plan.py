"""From the sources to the list of things to do. Planning writes nothing."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from compat.codec import load
from compat.errors import CompatError
from compat.migrate.destination import DestinationTree, Orphan
from compat.migrate.file import Task, failure, older_copy_notes
from compat.migrate.indexes import TABLES, Leaderboard
from compat.migrate.journal import Journal
from compat.migrate.options import Options
from compat.migrate.placement import Mirror, NoMatchError, Selection
from compat.migrate.report import UNPARSED, FileOutcome
from compat.migrate.restore import tasks_to_restore
from compat.model import Instance
from compat.model.file_types import FILE_TYPES
from compat.model.findings import Finding
from compat.model.shapes import classes_within, shape_of
from compat.runs.filters import RunFilter
from compat.runs.layout import Folder
from compat.runs.walk import NotStoredError, listed_folder
from compat.steps.class_names import moved_name
from compat.steps.lift import Layout
from compat.storage.entries import Entry
from compat.storage.file_names import current_name, type_of
from compat.storage.local import TEMPORARY_SUFFIX
from compat.storage.locations import canonical, has_listings, is_on_disk, require_writable
from compat.storage.urls import is_url, join, name_of, parent_of

_WITH_INSTANCES = {
    name for name, hint in FILE_TYPES.items() if Instance in classes_within(shape_of(hint))
}
_SUITES_BY_RUN = "runs_to_run_suites.json"
_BEHIND_A_LINK = (
    "a symbolic link leads out of the tree, and --in-place changes nothing there; migrate the "
    "link's target by its own path, or use --out"
)
_SHOWS_SETTINGS = (
    "left out, since tables show the runs' names and settings; run helm-summarize on the "
    "destination to rebuild them"
)


class Link(NamedTuple):
    source: str
    target: str
    points_to: str


class Plan:
    """The tasks, links and folders of one migration.

    Raises ``CompatError`` if there is nothing to migrate, or it cannot all be placed.
    """

    def __init__(self, sources: list[Entry], options: Options, wanted: RunFilter) -> None:
        self.options, self._out = options, options.out
        self.tasks: list[Task] = []
        # Index files to write once the runs are there.
        self.indexes: dict[Leaderboard, list[Task]] = {}
        # Each folder to write in, with the one that it mirrors.
        self.folders: dict[str, str | None] = {}
        self.links: list[Link] = []
        self.orphans: list[Orphan] = []
        # With ``--drop``: files of the destination that stay, and may hold what is dropped.
        self.older_copies: list[str] = []
        # Files that need no task, and notes for some that have one.
        self.settled: list[FileOutcome] = []
        self.notes: dict[str, list[Finding]] = defaultdict(list)
        self.runs: set[str] = set()
        # In place: the size of the files that only a mirror would read.
        self.bytes_left_alone = 0
        self._holds_links = not (options.archive or is_url(options.out or ""))

        roots = [source.location for source in sources]
        files = [source for source in sources if source.kind != "folder"]
        selects = bool(wanted) or len(sources) > 1
        if files and selects:
            reason = "a filter or several paths take whole runs; give this file's folder instead"
            raise CompatError(reason, file=files[0].location)
        self._mirror = Selection(roots, options, wanted) if selects else Mirror(roots, options)
        if not files:
            self._mirror.survey()
        self.target_root = (
            parent_of(self._target_of(files[0])) if files else self._mirror.target_root
        )
        self.folders[self.target_root] = None
        if not options.dry_run:
            require_writable(join(self.target_root, ""))
        self.journal = Journal(self.target_root, options)
        if files:
            self._plan_single_file(files[0])
        else:
            self._plan_tree(wanted if selects else None)

    def root_of(self, task: Task) -> str:
        """The given path that led to the task's source, in its canonical spelling."""
        return self._mirror.root_of.get(parent_of(task.source), "")

    def _plan_tree(self, wanted: RunFilter | None) -> None:
        mirror = self._mirror
        for folder, target in mirror.folders:
            self._plan_folder(folder, target)
        for run in mirror.out_of_reach:
            self._skip(run.location, _BEHIND_A_LINK)
        if self._out:
            destination = DestinationTree(self._out, mirror.roots, self.journal)
            # A run that could not be listed must not be taken for one that is gone.
            if all(map(_is_partial_copy, mirror.errors)):
                self.orphans = list(destination.orphans(self.folders, self._targets(), wanted))
            if isinstance(mirror, Selection):
                self._plan_leaderboards(mirror, self._out)
            if self.options.drops:
                replaced = self._targets().union(*(orphan.ours for orphan in self._deleted()))
                self.older_copies += destination.written_without(self.options.drop_names, replaced)
        reported = {outcome.file for outcome in self.settled if outcome.error}
        for error in mirror.errors:
            is_unclear = isinstance(error, NotStoredError) and not error.runs
            if is_unclear or _is_partial_copy(error):
                self._skip(str(error.file), error.reason)
            elif error.file not in reported:
                failed = FileOutcome(str(error.file), "failed", error=Finding.from_error(error))
                self.settled.append(failed)

    def _targets(self) -> set[str]:
        return {task.target for task in chain(self.tasks, *self.indexes.values())}

    def _deleted(self) -> list[Orphan]:
        return self.orphans if self.options.delete else []

    def _plan_leaderboards(self, selection: Selection, out: str) -> None:
        deleted = [orphan.location for orphan in self._deleted() if orphan.is_run and orphan.ours]
        for folder, target in selection.place_leaderboards(out, deleted):
            self._plan_folder(folder, target)
        for location, reason in selection.left_out.items():
            self._skip(location, reason)
        for board in selection.to_rebuild:
            for location, reason in board.stale_in_destination().items():
                self._skip(location, reason)
            self.indexes[board] = [
                Task(entry, join(board.target, name), self.target_root, self.options)
                for name, entry in board.to_write().items()
            ]

    def _plan_folder(self, folder: Folder, target_folder: str) -> None:
        self.folders[target_folder] = folder.location
        if folder.is_run:
            self.runs.add(folder.location)
        tasks = self._tasks_in(folder, target_folder)
        if self.options.restore:
            self.tasks += tasks_to_restore(tasks, folder, self.journal)
            return
        for task in tasks:
            name = name_of(task.target)
            is_table = task.hint and (folder.holds_tables or name in TABLES)
            if is_table and self._mirror.drops_settings:
                self._skip(task.source, _SHOWS_SETTINGS)
            elif name == _SUITES_BY_RUN and (error := _error_in_suites_by_run(folder)):
                self.settled.append(failure(task, error).outcome)
            else:
                self._add(task)

    def _tasks_in(self, folder: Folder, target_folder: str) -> Iterator[Task]:
        """A task for each entry of the folder, whatever is to become of it."""
        helms_files = {entry.location: entry for entry in folder.run_files().values()}
        spelled_as = {
            other.location: entry.name
            for entry in helms_files.values()
            for other in entry.other_spellings
        }
        layout = self._layout(folder)
        for entry in folder.entries:
            location = entry.location
            if location in self._mirror.excluded:
                continue
            if location in helms_files:
                target = join(target_folder, current_name(location))
                yield self._task(helms_files[location], target, layout)
            elif location not in spelled_as:
                unzip = entry.name.endswith(".json") and not folder.holds_downloads
                target = join(target_folder, entry.name)
                yield Task(entry, target, self.target_root, self.options, unzip=unzip)
            elif self._out:
                self._skip(location, f"left out, as another spelling of {spelled_as[location]}")

    def _target_of(self, file: Entry) -> str:
        if self._out and self._out.endswith(".json"):
            target = self._out
        else:
            target = join(self._out or parent_of(file.location), current_name(file.location))
        if self._out and canonical(target) == canonical(file.location):
            raise CompatError("the destination is the source; use --in-place for that")
        return target

    def _plan_single_file(self, file: Entry) -> None:
        name, location = current_name(file.location), parent_of(file.location)
        folder = Folder(location, (), [file])
        if self.options.layouts is not None or not self._out:
            # A signed URL opens one file only.
            with suppress(CompatError):
                folder = listed_folder(location)
        listed = folder.run_files().get(name)
        if listed and listed.location == file.location:
            file = listed
        task = self._task(file, self._target_of(file), self._layout(folder))
        if self.options.restore:
            self.tasks += tasks_to_restore([task], folder, self.journal)
        else:
            self._add(task)

    def _task(self, entry: Entry, target: str, layout: Layout | None) -> Task:
        """The task for one of HELM's files."""
        name = current_name(entry.location)
        return Task(
            entry,
            target,
            self.target_root,
            self.options,
            type_of(entry.location),
            layout=layout if name in _WITH_INSTANCES else None,
            new_names=self._mirror.new_names if name == _SUITES_BY_RUN else {},
        )

    def _layout(self, folder: Folder) -> Layout | None:
        """The layout of the folder's scenario. If that is not known, its files get a note."""
        layouts = self.options.layouts
        files = {} if layouts is None else folder.run_files()
        if layouts is None or _WITH_INSTANCES.isdisjoint(files):
            return None
        named_in = files.get("run_spec.json") or files.get("scenario.json")
        with suppress(CompatError):
            content: Any = named_in and load(named_in.location)
            if content and content.scenario_spec:
                class_name = content.scenario_spec.class_name
                return layouts.get(class_name) or layouts.get(moved_name(class_name))
        note = "not lifted: no readable run_spec.json beside it names the scenario"
        for name in files.keys() & _WITH_INSTANCES:
            self.notes[files[name].location].append(Finding("lift-data", "$", note))
        return None

    def _add(self, task: Task) -> None:
        entry = task.listed
        is_walked = not entry.is_link or entry.location in self._mirror.followed_links
        if entry.name.endswith(TEMPORARY_SUFFIX) or (entry.kind == "folder" and is_walked):
            return
        if self.options.drops and not (task.hint or self._is_inner_link(task)):
            self._skip(entry.location, "left out, since --drop cannot look inside it", UNPARSED)
        elif entry.is_link and not self._is_read_through(task):
            self._plan_link(task)
        elif entry.kind != "file":
            self._skip(entry.location, "not a regular file, or not one that is safe to copy")
        elif self._out or task.hint or task.unzip:
            self.tasks.append(task)
        else:
            self.bytes_left_alone += entry.size

    def _is_inner_link(self, task: Task) -> bool:
        is_to_folder = task.listed.is_link and task.listed.kind == "folder"
        return is_to_folder and bool(self._mirror.link_text(task.source, task.target))

    def _is_read_through(self, task: Task) -> bool:
        """Whether a symbolic link is to be treated as the file that it points to."""
        if not self._out or task.listed.kind != "file":
            return False
        can_be_a_link = is_on_disk(task.source) or self._mirror.link_text(task.source, task.target)
        return bool(task.hint) or not (self._holds_links and can_be_a_link)

    def _plan_link(self, task: Task) -> None:
        link = task.listed
        if task.hint and link.kind == "other":
            outcome = FileOutcome.failed(link.location, "a symbolic link to nothing")
            notes = older_copy_notes(task.target) if self._out else ()
            self.settled.append(replace(outcome, notes=notes))
            return
        if link.kind == "other" and not is_on_disk(link.location):
            self._skip(link.location, "a symbolic link to something that is not in the archive")
            return
        # A link within the tree must point into the mirror, and any other to where it did.
        into_mirror = self._mirror.link_text(link.location, task.target)
        if not self._out:
            if not into_mirror and (task.hint or link.kind == "folder"):
                self._skip(link.location, _BEHIND_A_LINK)
        elif self._holds_links and (into_mirror or is_on_disk(link.location)):
            if not into_mirror and link.kind == "folder":
                note = "a symbolic link that leaves the tree; it stays a link to the same folder"
                self.notes[link.location].append(Finding("link", "$", note))
            points_to = into_mirror or canonical(link.location)
            self.links.append(Link(link.location, task.target, points_to))
        else:
            self._skip(link.location, "a symbolic link, which the destination cannot hold")

    def _skip(self, location: str, reason: str, kind: str = "skipped") -> None:
        self.settled.append(FileOutcome.skipped(location, reason, kind))


def _is_partial_copy(error: CompatError) -> bool:
    """Whether it only says that a listing lacks runs of the index, as after a partial download.

    A web server has no listing but the index, so there such runs are missing.
    """
    return isinstance(error, NotStoredError) and bool(error.runs) and has_listings(str(error.file))


def _error_in_suites_by_run(folder: Folder) -> CompatError | None:
    """A server's error message has the shape of this index, so it is read with its neighbours."""
    try:
        _ = folder.suites_by_run
    except CompatError as error:
        return error if current_name(error.file or "") == _SUITES_BY_RUN else None
    return None


def plans_in_place(sources: list[Entry], options: Options, wanted: RunFilter) -> list[Plan]:
    """A plan for each source that has a wanted run. A file under two of them is in the first."""
    plans, refusals = [], []
    planned: set[str] = set()
    for source in sources:
        try:
            plans.append(plan := Plan([source], options, wanted))
        except NoMatchError as error:
            refusals.append(error)
            continue
        plan.tasks = [task for task in plan.tasks if task.source not in planned]
        plan.runs -= planned
        planned.update(plan.runs, (task.source for task in plan.tasks))
    if not plans:
        raise refusals[0]
    return plans
