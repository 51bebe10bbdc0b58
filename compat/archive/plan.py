"""From a source tree to the list of things to do. Planning writes nothing."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compat.archive.content import Recipe
from compat.archive.one_file import Task
from compat.archive.report import FileOutcome
from compat.codec import load
from compat.files.atomic import TEMPORARY_SUFFIX
from compat.files.locations import (
    Entry,
    canonical,
    is_url,
    is_within,
    join,
    list_folder,
    look_up,
    parent_of,
)
from compat.files.trees import Folder, current_name, type_of, walk
from compat.migrations.class_names import moved_name
from compat.migrations.layouts import Layout
from compat.model import Instance
from compat.model.errors import CompatError
from compat.model.file_types import FILE_TYPES
from compat.model.findings import Finding
from compat.model.shapes import classes_within, shape_of

_WITH_INSTANCES = {
    name for name, hint in FILE_TYPES.items() if Instance in classes_within(shape_of(hint))
}


@dataclass(frozen=True)
class Options:
    dry_run: bool
    update_class_names: bool
    # By scenario class name; None unless data is to be lifted.
    layouts: dict[str, Layout] | None


class Link(NamedTuple):
    source: str
    target: str
    points_to: str


@dataclass
class Plan:
    source: Entry
    # None in place.
    out: str | None
    options: Options
    target_root: str = ""
    tasks: list[tuple[Task, Entry]] = field(default_factory=list)
    # Each folder to write in, with the one that it mirrors.
    folders: dict[str, str | None] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    # Files that need no task, and notes for some that have one.
    settled: list[FileOutcome] = field(default_factory=list)
    notes: dict[str, Finding] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Entry, out: str | None, options: Options) -> "Plan":
        plan = cls(source, out, options)
        if source.kind == "folder":
            plan._plan_tree()
        else:
            plan._plan_single_file()
        return plan

    def _plan_tree(self) -> None:
        root = self.source.location
        if self.out and (is_within(self.out, root) or is_within(root, self.out)):
            raise CompatError("the destination and the source must not be inside one another")
        if self.out and (existing := look_up(self.out)) and existing.kind != "folder":
            raise CompatError("the destination of a folder must be a folder", file=self.out)
        self.target_root = self.out or root
        any_run_file = False
        for folder in walk(root, self._unlistable, follow_links=False):
            target_folder = join(self.target_root, *folder.names)
            self.folders[target_folder] = folder.location
            names = {entry.location: name for name, entry in folder.run_files().items()}
            any_run_file |= bool(names)
            layout = self._layout(folder) if _WITH_INSTANCES & {*names.values()} else None
            for entry in folder.entries:
                name = names.get(entry.location)
                unzip = entry.name.endswith(".json") and not folder.holds_downloads
                recipe = self._recipe(name, layout) if name else Recipe(unzip=unzip)
                self._add(entry, join(target_folder, name or entry.name), recipe)
        if not any_run_file:
            raise CompatError("no HELM run files found", file=root)

    def _plan_single_file(self) -> None:
        source, name = self.source.location, current_name(self.source.location)
        type_of(source)
        folder = parent_of(source)
        if self.out and self.out.endswith(".json"):
            target = self.out
        else:
            target = join(self.out or folder, name)
        if self.out and canonical(target) == canonical(source):
            raise CompatError("the destination is the source; use --in-place for that")
        self.target_root = parent_of(target)
        self.folders[self.target_root] = None
        siblings = Folder(folder, (), list_folder(folder)) if name in _WITH_INSTANCES else None
        recipe = self._recipe(name, siblings and self._layout(siblings))
        self._add(self.source, target, recipe)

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
            self.notes[files[name].location] = Finding("lift-data", "$", note)
        return None

    def _recipe(self, name: str, layout: Layout | None) -> Recipe:
        layout = layout if name in _WITH_INSTANCES else None
        return Recipe(FILE_TYPES[name], False, self.options.update_class_names, layout)

    def _add(self, entry: Entry, target: str, recipe: Recipe) -> None:
        if entry.name.endswith(TEMPORARY_SUFFIX) or (entry.kind == "folder" and not entry.is_link):
            return
        if entry.is_link and not self._read_through(entry, target, recipe):
            return
        if entry.kind != "file":
            self._skip(entry, "not a regular file")
        elif self.out or recipe.hint or recipe.unzip:
            task = Task(
                entry.location, target, self.target_root, recipe, self.options.dry_run, not self.out
            )
            self.tasks.append((task, entry))

    def _read_through(self, link: Entry, target: str, recipe: Recipe) -> bool:
        """Deal with a symbolic link, or say that it is to be treated as the file it points to."""
        real = canonical(link.location)
        inside = self.source.kind == "folder" and is_within(real, self.source.location)
        if recipe.hint and link.kind == "other":
            self._unlistable(CompatError("a symbolic link to nothing", file=link.location))
            return False
        if not self.out:
            if not inside and (recipe.hint or link.kind == "folder"):
                self._skip(link, "a symbolic link that leaves the tree; nothing behind it changes")
            return False
        if link.kind == "file" and (recipe.hint or is_url(self.out)):
            return True
        if is_url(self.out):
            self._skip(link, "a symbolic link, which the destination cannot hold")
            return False
        if not inside and link.kind == "folder":
            note = "a symbolic link that leaves the tree; nothing behind it is migrated"
            self.notes[link.location] = Finding("link", "$", note)
        # A link within the tree must point into the mirror, and any other to where it did.
        points_to = os.path.relpath(real, canonical(parent_of(link.location))) if inside else real
        self.links.append(Link(link.location, target, points_to))
        return False

    def _skip(self, entry: Entry, reason: str) -> None:
        self.settled.append(
            FileOutcome(entry.location, "skipped", notes=(Finding("skipped", "$", reason),))
        )

    def _unlistable(self, error: CompatError) -> None:
        self.settled.append(FileOutcome(str(error.file), "failed", error=Finding.from_error(error)))
