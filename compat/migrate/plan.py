"""From a source tree to the list of things to do. Planning writes nothing."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compat.codec import load
from compat.errors import CompatError
from compat.migrate.destinations import Mirror
from compat.migrate.index_copies import copy_specs_ahead
from compat.migrate.leaderboards import Leaderboard
from compat.migrate.one_file import Task, older_copy_notes
from compat.migrate.recipe import Recipe
from compat.migrate.report import UNPARSED, FileOutcome
from compat.migrate.selection import NoMatchError, Selection
from compat.model import Instance
from compat.model.file_types import FILE_TYPES
from compat.model.findings import Finding
from compat.model.shapes import classes_within, shape_of
from compat.runs.filters import RunFilter
from compat.steps.class_names import moved_name
from compat.steps.dropping import DroppedField
from compat.steps.fork_steps import ForkSteps
from compat.steps.layouts import Layout
from compat.storage.atomic import TEMPORARY_SUFFIX
from compat.storage.folders import Folder, current_name, is_leaderboard_file, type_of
from compat.storage.locations import (
    Entry,
    NotStoredError,
    canonical,
    is_on_disk,
    join,
    list_folder,
    parent_of,
    require_writable,
)

_WITH_INSTANCES = {
    name for name, hint in FILE_TYPES.items() if Instance in classes_within(shape_of(hint))
}
_BEHIND_A_LINK = (
    "a symbolic link leads out of the tree, and --in-place changes nothing there; migrate the "
    "link's target by its own path, or use --out"
)


@dataclass(frozen=True)
class Options:
    dry_run: bool
    update_class_names: bool
    # By scenario class name; None unless data is to be lifted.
    layouts: dict[str, Layout] | None
    steps: ForkSteps | None
    to: str | None
    drops: tuple[DroppedField, ...] = ()
    refuses_losses: bool = False


class Link(NamedTuple):
    source: str
    target: str
    points_to: str


@dataclass
class Plan:
    """The tasks, links and folders of one migration. Get one from ``Plan.of``."""

    # None in place.
    out: str | None
    options: Options
    mirror: Mirror
    # False for a bucket, and for the folder that becomes an archive.
    holds_links: bool
    target_root: str = ""
    tasks: list[Task] = field(default_factory=list)
    # Index files to write once the runs are there.
    indexes: list[tuple[Task, Leaderboard]] = field(default_factory=list)
    # Each folder to write in, with the one that it mirrors.
    folders: dict[str, str | None] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    # Files that need no task, and notes for some that have one.
    settled: list[FileOutcome] = field(default_factory=list)
    notes: dict[str, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    runs: set[str] = field(default_factory=set)
    # In place: the size of the files that only a mirror would read.
    bytes_left_alone: int = 0

    @classmethod
    def of(
        cls,
        sources: list[Entry],
        out: str | None,
        options: Options,
        wanted: RunFilter,
        holds_links: bool,
    ) -> "Plan":
        """Raises ``CompatError`` if there is nothing to migrate, or it cannot all go to ``out``."""
        roots = [source.location for source in sources if source.kind == "folder"]
        files = [source for source in sources if source.kind != "folder"]
        selects = bool(wanted) or len(sources) > 1
        if files and selects:
            reason = "a filter or several paths take whole runs; give this file's folder instead"
            raise CompatError(reason, file=files[0].location)
        mirror = Selection(roots, out, wanted) if selects else Mirror([sources[0].location], out)
        plan = cls(out, options, mirror, holds_links)
        if files:
            plan._plan_single_file(files[0])
        else:
            plan._plan_tree()
        if not options.dry_run:
            require_writable(join(plan.target_root, ""))
        return plan

    def _plan_tree(self) -> None:
        self.mirror.survey()
        self.target_root = self.mirror.target_root
        self.folders[self.target_root] = None
        for error in self.mirror.errors:
            self._unlistable(error)
        if self.options.layouts is not None:
            copy_specs_ahead(folder for folder, _ in self.mirror.folders)
        for folder, target_folder in self.mirror.folders:
            self.folders[target_folder] = folder.location
            self._plan_folder(folder, target_folder)
            if folder.is_run:
                self.runs.add(folder.location)
        for run in self.mirror.out_of_reach:
            self._skip(run.location, _BEHIND_A_LINK)
        if isinstance(self.mirror, Selection):
            for location, reason in self.mirror.left_out.items():
                self._skip(location, reason)
            for board in self.mirror.to_rebuild:
                self._plan_indexes(board)

    def _plan_indexes(self, board: Leaderboard) -> None:
        for location, reason in board.stale_in_destination().items():
            self._skip(location, reason)
        for name, entry in board.to_write().items():
            target = join(board.target, name)
            task = Task(entry, target, self.target_root, Recipe(), self.options.dry_run)
            self.indexes.append((task, board))

    def _plan_folder(self, folder: Folder, target_folder: str) -> None:
        names = {entry.location: name for name, entry in folder.run_files().items()}
        layout = self._layout(folder) if _WITH_INSTANCES & {*names.values()} else None
        for read, note in folder.notes_on_newer_spellings():
            self.notes[read.location].append(note)
        for entry in folder.entries:
            if entry.location in self.mirror.passed_over:
                continue
            name = names.get(entry.location)
            if name and not is_leaderboard_file(entry.location):
                recipe = self._recipe(name, layout)
            else:
                is_json = name is not None or entry.name.endswith(".json")
                recipe = Recipe(unzip=is_json and not folder.holds_downloads)
            parsed_as = type_of(entry.location) if name and not recipe.hint else None
            self._add(entry, join(target_folder, name or entry.name), recipe, parsed_as)

    def _plan_single_file(self, entry: Entry) -> None:
        source, name = entry.location, current_name(entry.location)
        hint = type_of(source)
        folder = parent_of(source)
        if self.out and self.out.endswith(".json"):
            target = self.out
        else:
            target = join(self.out or folder, name)
        if self.out and canonical(target) == canonical(source):
            raise CompatError("the destination is the source; use --in-place for that")
        self.target_root = parent_of(target)
        self.folders[self.target_root] = None
        layout = None
        if name in _WITH_INSTANCES and self.options.layouts is not None:
            entries = [entry]
            # A signed URL opens one file only.
            with suppress(CompatError):
                entries = list_folder(folder)
            layout = self._layout(Folder(folder, (), entries))
        recipe = Recipe(unzip=True) if is_leaderboard_file(source) else self._recipe(name, layout)
        self._add(entry, target, recipe, None if recipe.hint else hint)

    def _layout(self, folder: Folder) -> Layout | None:
        """The layout of the folder's scenario. If that is not known, its files get a note."""
        layouts = self.options.layouts
        if layouts is None:
            return None
        files = folder.run_files()
        named_in: Any = files.get("run_spec.json") or files.get("scenario.json")
        with suppress(CompatError):
            content: Any = named_in and load(named_in.location)
            if content and content.scenario_spec:
                class_name = content.scenario_spec.class_name
                return layouts.get(class_name) or layouts.get(moved_name(class_name))
        note = "not lifted: no readable run_spec.json beside it names the scenario"
        for name in files.keys() & _WITH_INSTANCES:
            self.notes[files[name].location].append(Finding("lift-data", "$", note))
        return None

    def _recipe(self, name: str, layout: Layout | None) -> Recipe:
        layout = layout if name in _WITH_INSTANCES else None
        options = self.options
        return Recipe(
            FILE_TYPES[name],
            False,
            options.update_class_names,
            layout,
            options.steps,
            options.to,
            options.drops,
            options.refuses_losses,
        )

    def _add(self, entry: Entry, target: str, recipe: Recipe, parsed_as: Any = None) -> None:
        is_walked = not entry.is_link or entry.location in self.mirror.followed_links
        if entry.name.endswith(TEMPORARY_SUFFIX) or (entry.kind == "folder" and is_walked):
            return
        if self.options.drops and parsed_as:
            recipe, parsed_as = Recipe(parsed_as, drops=self.options.drops), None
        if self.options.drops and not (recipe.hint or self._is_inner_link(entry, target)):
            note = Finding(UNPARSED, "$", "left out, since --drop cannot look inside it")
            notes = (note, *older_copy_notes(target))
            self.settled.append(FileOutcome(entry.location, "skipped", notes=notes))
            return
        if entry.is_link and not self._read_through(entry, target, recipe):
            return
        if entry.kind != "file":
            self._skip(entry.location, "not a regular file, or not one that is safe to copy")
        elif self.out or recipe.hint or recipe.unzip:
            dry_run, root = self.options.dry_run, self.target_root
            task = Task(entry, target, root, recipe, dry_run, not self.out, parsed_as=parsed_as)
            self.tasks.append(task)
        else:
            self.bytes_left_alone += entry.size

    def _is_inner_link(self, entry: Entry, target: str) -> bool:
        is_to_folder = entry.is_link and entry.kind == "folder"
        return is_to_folder and bool(self.mirror.link_text(entry.location, target))

    def _read_through(self, link: Entry, target: str, recipe: Recipe) -> bool:
        """Deal with a symbolic link, or say that it is to be treated as the file it points to."""
        if recipe.hint and link.kind == "other":
            self._unlistable(CompatError("a symbolic link to nothing", file=link.location))
            self.notes[link.location] += older_copy_notes(target) if self.out else ()
            return False
        if self.out and link.kind == "file" and (recipe.hint or not self.holds_links):
            return True
        if link.kind == "other" and not is_on_disk(link.location):
            self._skip(link.location, "a symbolic link to something that is not in the archive")
            return False
        # A link within the tree must point into the mirror, and any other to where it did.
        into_mirror = self.mirror.link_text(link.location, target)
        if not self.out:
            if not into_mirror and (recipe.hint or link.kind == "folder"):
                self._skip(link.location, _BEHIND_A_LINK)
        elif not self.holds_links:
            self._skip(link.location, "a symbolic link, which the destination cannot hold")
        elif into_mirror or is_on_disk(link.location):
            if not into_mirror and link.kind == "folder":
                note = "a symbolic link that leaves the tree; it stays a link to the same folder"
                self.notes[link.location].append(Finding("link", "$", note))
            self.links.append(Link(link.location, target, into_mirror or canonical(link.location)))
        else:
            return True
        return False

    def _skip(self, location: str, reason: str) -> None:
        notes = (Finding("skipped", "$", reason),)
        self.settled.append(FileOutcome(location, "skipped", notes=notes))

    def _unlistable(self, error: CompatError) -> None:
        if isinstance(error, NotStoredError):
            self._skip(str(error.file), error.reason)
        else:
            self.settled.append(
                FileOutcome(str(error.file), "failed", error=Finding.from_error(error))
            )


def plans_in_place(sources: list[Entry], options: Options, wanted: RunFilter) -> list[Plan]:
    """A plan for each source that has a wanted run. A file under two of them is in the first."""
    plans, refusals = [], []
    planned: set[str] = set()
    for source in sources:
        try:
            plans.append(plan := Plan.of([source], None, options, wanted, holds_links=True))
        except NoMatchError as error:
            refusals.append(error)
            continue
        plan.tasks = [task for task in plan.tasks if task.source not in planned]
        plan.runs -= planned
        planned.update(plan.runs, (task.source for task in plan.tasks))
    if not plans:
        raise refusals[0]
    return plans
