"""What the user asked of a migration."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from compat.errors import CompatError
from compat.progress import current_progress
from compat.schemas.releases import newest, release
from compat.settings import project_files, project_steps_file
from compat.steps.drop import DroppedField
from compat.steps.fork import ForkSteps
from compat.steps.fork_file import read_steps
from compat.steps.lift import Layout


@dataclass(frozen=True)
class Options:
    """One object for the whole migration. The plan, each task and the journal all read it."""

    # The folder to write in, or None in place.
    out: str | None = None
    # The archive that `out` is then packed into.
    archive: str | None = None
    in_place: bool = False
    dry_run: bool = False
    restore: bool = False
    delete: bool = False
    allow_copies: bool = False
    update_class_names: bool = False
    # By scenario class name; None unless data is to be lifted.
    layouts: dict[str, Layout] | None = None
    # With ``to``, these are the inverses, which lead back to stock HELM.
    steps: ForkSteps | None = None
    # The older HELM version to write for.
    to: str | None = None
    drops: tuple[DroppedField, ...] = ()

    def require_consistent(self) -> None:
        """Raise ``CompatError`` for options that contradict each other."""
        if self.restore and self.out:
            raise CompatError("--restore undoes --in-place, and takes no --out")
        is_placed = self.out or self.in_place or self.dry_run or self.restore
        if not is_placed or (self.out and self.in_place):
            raise CompatError("give either a destination (--out) or --in-place")
        if self.drops and not self.out:
            raise CompatError("--drop needs --out, so that the originals stay")
        if self.allow_copies and not self.drops:
            raise CompatError("--allow-copies needs --drop")
        if self.delete and not self.out:
            raise CompatError("--delete removes runs from a destination, so it needs --out")
        if self.to and self.update_class_names and release(self.to) is not newest():
            raise CompatError(
                f"--to writes for stock HELM {self.to}; leave out --update-class-names"
            )

    @property
    def drop_names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.drops)


def steps_to_run(
    file: str | os.PathLike[str] | Literal[False] | None,
    snapshot: str | os.PathLike[str] | None,
    to: str | None,
) -> ForkSteps | None:
    """The steps of ``file`` or, if that is None, the project's. With ``to``, their inverses."""
    steps = read_steps(file) if file else None
    if file is None:
        steps = _project_steps()
    if snapshot and (to or not steps):
        raise CompatError(
            "--against checks the result of a fork's steps; give --steps, and no --to"
        )
    if steps and to:
        return steps.inverse()
    return replace(steps, snapshot=Path(snapshot).resolve()) if steps and snapshot else steps


def _project_steps() -> ForkSteps | None:
    """The steps that ``./pyproject.toml`` names. It may be a stranger's, so no code is run."""
    file = project_steps_file(project_files())
    if file is None:
        return None
    steps = read_steps(file)
    if steps.functions:
        raise CompatError(
            f"pyproject.toml names the steps in {file}, which run Python functions. If you trust "
            f"them, pass --steps {file}; to go on without them, pass --no-steps"
        )
    current_progress().announce(f"Using the steps in {file}, as pyproject.toml says.")
    return steps
