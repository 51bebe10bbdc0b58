"""What is done to the JSON of one file, and the account of it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from compat.convert import fast
from compat.convert.rules import upgrade
from compat.errors import CompatError
from compat.model.findings import Finding, Findings
from compat.progress import current_progress
from compat.settings import project_files, project_steps_file
from compat.steps.class_names import CLASS_NAME_STEPS
from compat.steps.downgrade import Downgrade
from compat.steps.driver import Migrator
from compat.steps.dropping import DroppedField, Dropper
from compat.steps.dropping.leftovers import DroppedTexts
from compat.steps.fork_steps import ForkSteps, read_steps
from compat.steps.fork_steps.account import Account
from compat.steps.fork_steps.fork_reader import notes_of_fork
from compat.steps.fork_steps.matching import changed_places
from compat.steps.layouts import Layout
from compat.steps.lift import lift_step
from compat.steps.steps import STEPS
from compat.storage.documents import Part
from compat.values import identical

_RETYPED = "; if that is right for your fork, give its snapshot with --against"


@dataclass(frozen=True, repr=False)
class Recipe:
    """How one file is treated."""

    # None for a file that is not a run file.
    hint: Any = None
    # Whether such a file is JSON that HELM or its web pages read, and so must not stay gzipped.
    unzip: bool = False
    update_class_names: bool = False
    layout: Layout | None = None
    # With ``to``, these are the inverses, which lead back to stock HELM.
    steps: ForkSteps | None = None
    # The older release to write for.
    to: str | None = None
    drops: tuple[DroppedField, ...] = ()
    # Whether the file fails if a step loses a value without declaring it.
    refuses_losses: bool = False

    def __repr__(self) -> str:
        """Stored journals know a recipe by this text, and its steps by their digest."""
        unnamed = ("steps", "refuses_losses", *(() if self.drops else ("drops",)))
        names = (each.name for each in fields(self) if each.name not in unnamed)
        return f"Recipe({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


def steps_to_run(
    file: str | os.PathLike[str] | Literal[False] | None,
    snapshot: str | os.PathLike[str] | None,
    to: str | None,
) -> ForkSteps | None:
    """The steps of ``file`` or, if that is None, the project's. With ``to``, their inverses.

    The project's steps are never taken back unless they are named.
    """
    if file is None and not to and (file := project_steps_file(project_files())):
        current_progress().announce(f"Using the steps in {file}, as pyproject.toml says.")
    if snapshot and (to or not file):
        raise CompatError(
            "--against checks the result of a fork's steps; give --steps, and no --to"
        )
    if not file:
        return None
    steps = read_steps(file)
    if to:
        return steps.inverse()
    return replace(steps, snapshot=Path(snapshot).resolve()) if snapshot else steps


class Migration:
    """Takes the parts of a file through its steps, and keeps the account.

    The order is: a fork's inverses; HELM's steps; the optional ones; ``--drop``; and then either
    a fork's steps or those down to an older release. ``instances`` reads the file once more.
    """

    def __init__(self, recipe: Recipe, file: str, instances: Callable[[], Iterable[Any]]) -> None:
        self.account, self.dropped_texts = Account(), DroppedTexts()
        self._file, self._steps = file, recipe.steps
        self._fork = None if recipe.to else recipe.steps
        self._snapshot = self._fork and self._fork.snapshot_of(file)
        downgrade = Downgrade(recipe.to) if recipe.to else None
        self._downgrade = downgrade if downgrade and downgrade.knows(file) else None
        optional = list(CLASS_NAME_STEPS) if recipe.update_class_names else []
        if recipe.layout:
            if self._fork and self._fork.base == "0.1.0":
                raise CompatError("data cannot be lifted in the shape of 0.1.0, the steps' base")
            optional.append(lift_step(recipe.layout, instances))
        own = recipe.steps.migrators(self.account) if recipe.steps else []
        self._back, self._forward = ([], own) if self._fork else (own, [])
        self._first, self._optional, self._down = Migrator(STEPS), Migrator(optional), []
        if self._fork:
            self._first = self._fork.yielding(self._fork.helms_steps)
            self._optional = self._fork.yielding(optional)
        elif self._downgrade:
            self._first = Migrator(self._downgrade.steps_up(STEPS))
            self._down = [Migrator(self._downgrade.steps_down())]
        self.dropper = self._dropper(recipe) if recipe.drops else None
        self._reader_notes = Findings()
        # A second pass is kept out of the account.
        self._second_pass = recipe.steps.migrators() if recipe.steps else []
        if self._fork and not self.dropper:  # HELM's steps would fill a dropped key again.
            self._second_pass = self._fork.second_pass()

    def __call__(self, part: Part) -> Any:
        """The part's new JSON, or the very same object if it needs no step."""
        with part.locating():
            value = _through(self._back, part, part.value)
            self._require_settled(part, value)
            value = _through([self._first], part, value)
            # The fork's snapshot knows better than the model, but the optional steps need that.
            if not self._snapshot or self._optional.steps:
                current = self.checked(part._replace(value=value))
                if (extended := _through([self._optional], part, current)) is not current:
                    value = extended
            value = self._without_drops(part, value)
            if self._fork:
                # A step may bring a dropped key back, or have moved it in an earlier migration.
                value = self._without_drops(part, self._carried(part, value))
            value = _through(self._down, part, value)
        if self._downgrade:
            self._note(self._downgrade.notes_on(self._file, value, part.keys))
        # A later step may have undone an earlier one.
        is_mixed = self._steps or self._down or self.dropper
        return part.value if is_mixed and identical(value, part.value) else value

    def checked(self, part: Part) -> Any:
        """Refuses a broken file, and lets the optional steps trust the types."""
        value = upgrade(part.value, part.hint) if self._downgrade else part.value
        fast.validator(part.hint, self._fork and self._fork.relaxed)(value)
        return value

    def in_helms_shape(self, part: Part) -> Any:
        """The part's JSON as the optional steps see it."""
        value = upgrade(
            _through(self._second_pass if self._back else [], part, part.value), part.hint
        )
        return self.checked(part._replace(value=value))

    def changes(self) -> list[Finding]:
        found = [each for migrate in self._migrators for each in migrate.findings(notes=False)]
        return found + (self.dropper.findings() if self.dropper else [])

    def notes(self) -> list[Finding]:
        found = [each for migrate in self._migrators for each in migrate.findings(notes=True)]
        return [*found, *self._reader_notes.total()]

    def forget(self) -> None:
        self._reader_notes = Findings()
        for each in (*self._migrators, self.account, self.dropper):
            if each:
                each.forget()

    @property
    def _migrators(self) -> list[Migrator]:
        return [*self._back, self._first, self._optional, *self._forward, *self._down]

    def _dropper(self, recipe: Recipe) -> Dropper:
        if not recipe.steps:
            return Dropper(recipe.drops, self.dropped_texts.add)
        moved = [
            field._replace(cls=cls, keys=keys)
            for field in recipe.drops
            for cls, keys in recipe.steps.whereabouts(field.cls, field.keys)
        ]
        return Dropper(moved, self.dropped_texts.add, recipe.steps.new_places)

    def _without_drops(self, part: Part, value: Any) -> Any:
        return self.dropper(value, part.hint, part.keys) if self.dropper else value

    def _carried(self, part: Part, before: Any) -> Any:
        """The value after the fork's steps, which must leave one that the next migration takes."""
        value = _through(self._forward, part, before)
        if self._snapshot:
            self._note(notes_of_fork(self._snapshot, self._file, before, value, part.keys))
        elif value is not before and self._fork and self._fork.may_break_types:
            try:
                self.checked(part._replace(value=value))
            except CompatError as error:
                reason = f"after the steps, {error.reason}{_RETYPED}"
                raise CompatError(reason, keys=error.keys) from None
        self._require_settled(part, value)
        return value

    def _note(self, notes: Iterable[Finding]) -> None:
        for note in notes:
            self._reader_notes.add(note)

    def _require_settled(self, part: Part, value: Any) -> None:
        if value is part.value:
            return
        again = _through(self._second_pass, part, value)
        if not identical(again, value):
            first = next(f for each in self._second_pass for f in each.findings(notes=False))
            keys, *_ = next(changed_places(value, again), ((),))
            raise CompatError(
                f"a second migration would change the file again ({first.kind}: {first.message}); "
                "make the steps leave alone what they have already changed. To change one field "
                "twice, write one step from each stored form straight to the last",
                keys=keys,
            )


def _through(migrators: Iterable[Migrator], part: Part, value: Any) -> Any:
    for migrate in migrators:
        value = migrate(value, part.hint, part.keys)
    return value
