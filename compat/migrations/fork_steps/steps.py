"""A fork's steps as a whole, and how HELM's own steps and rules give way to them."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from compat.migrations.driver import Migrator, NewPlace
from compat.migrations.edits import Add, Edit, Note, Step
from compat.migrations.fork_steps import kinds
from compat.migrations.fork_steps.kinds import DeclaredStep
from compat.migrations.fork_steps.paths import field_at, shape_at
from compat.migrations.steps import STEPS
from compat.model.file_types import FILE_TYPES
from compat.model.paths import ABSENT, Keys, value_at
from compat.model.shapes import FieldRule, Free, Shape


@dataclass(frozen=True, eq=False)
class ForkSteps:
    path: Path
    declared: tuple[DeclaredStep, ...]

    def apply(self, document: Any, file_name: str) -> Any:
        """Run these steps alone on a whole document."""
        for migrate in self._uncounted:
            document = migrate(document, FILE_TYPES[file_name])
        return document

    @cached_property
    def without_functions(self) -> "ForkSteps":
        kept = (step for step in self.declared if not isinstance(step, kinds.FunctionStep))
        return replace(self, declared=tuple(kept))

    def migrators(self, *, counting: bool = True) -> list[Migrator]:
        """One for each step, since each must see all that the one before it has done."""
        places = list(self._new_places())
        steps = (Step(each.kind.replace("_", "-"), each.cls, each.edits) for each in self.declared)
        return [Migrator([step], counting=counting, new_places=places) for step in steps]

    def after_helms(self) -> list[Migrator]:
        """HELM's own steps, and then these."""
        return [self.yielding(STEPS), *self.migrators()]

    @cached_property
    def digest(self) -> str:
        """Changes with the steps and with their functions' source. It imports the functions."""
        digest = hashlib.sha256(ascii(self.declared).encode())
        for step in self.declared:
            if isinstance(step, kinds.FunctionStep):
                module = sys.modules[step.function.__module__]
                with suppress(OSError, TypeError):  # A compiled module has no source.
                    digest.update(Path(inspect.getfile(module)).read_bytes())
        return digest.hexdigest()

    def yielding(self, steps: Sequence[Step]) -> Migrator:
        """HELM's steps, which must not bring back a key that one of these has taken away."""

        def yielded(step: Step) -> Step:
            def edits(node: Any) -> Iterator[Edit]:
                for edit in step.edits(node):
                    is_gap = isinstance(edit, (Add, Note))
                    if not (is_gap and self._was_taken(step.cls, edit.keys, node)):
                        yield edit

            return step._replace(edits=edits)

        return Migrator(list(map(yielded, steps)), new_places=list(self._new_places()))

    def relaxed(self, cls: type, rule: FieldRule) -> FieldRule:
        """What can be asked of a field in a file that may have been through these steps."""
        for step in self.declared:
            owner, name = field_at(step.cls, step.keys)
            # A step without a key is a function, which may change any field.
            if issubclass(cls, owner) and name in (None, rule.name):
                keeps_type = not isinstance(
                    step, (kinds.FunctionStep, kinds.MapStep, kinds.WrapStep)
                )
                rule = rule._replace(optional=True, shape=rule.shape if keeps_type else Free())
        return rule

    @cached_property
    def _uncounted(self) -> list[Migrator]:
        return self.migrators(counting=False)

    def _was_taken(self, cls: type, keys: Keys, node: Any) -> bool:
        for step in self.declared:
            if (step.cls, step.keys) == (cls, keys):
                if isinstance(step, kinds.RemoveStep):
                    return True
                if isinstance(step, kinds.MoveStep):
                    keys = step.target
                    if value_at(node, keys) is not ABSENT:
                        return True
        return False

    def _new_places(self) -> Iterator[NewPlace]:
        """Where the steps put HELM's objects, so that steps on those classes still find them."""
        moved: dict[tuple[type, Keys], Shape] = {}
        for step in self.declared:
            shape = moved.get((step.cls, step.keys)) or shape_at(step.cls, step.keys)
            if shape and isinstance(step, kinds.MoveStep):
                moved[step.cls, step.target] = shape
            elif shape and isinstance(step, kinds.WrapStep):
                moved[step.cls, (*step.keys, step.key or 0)] = shape
        return (NewPlace(cls, keys, shape) for (cls, keys), shape in moved.items())
