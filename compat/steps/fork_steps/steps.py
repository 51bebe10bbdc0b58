"""A fork's steps as a whole, and how HELM's own steps and rules give way to them."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import permutations
from pathlib import Path
from typing import Any

from compat.errors import CompatError
from compat.model.file_types import FILE_TYPES
from compat.model.shapes import FieldRule, Nested, Shape
from compat.paths import ABSENT, Keys, value_at
from compat.schemas.snapshot import Snapshot, load_snapshot
from compat.steps.downgrade import Downgrade
from compat.steps.driver import Migrator, NewPlace
from compat.steps.edits import Add, Edit, Note, Step
from compat.steps.fork_steps import kinds
from compat.steps.fork_steps.account import Account
from compat.steps.fork_steps.bulk import BulkMigrator, can_run_in_bulk
from compat.steps.fork_steps.kinds import DeclaredStep
from compat.steps.fork_steps.named_fields import NamedFields, are_independent, may_disturb
from compat.steps.fork_steps.paths import shape_at
from compat.steps.steps import STEPS


@dataclass(frozen=True, eq=False)
class ForkSteps:
    """The steps of one file, which ``read_steps`` gives."""

    path: Path
    declared: tuple[DeclaredStep, ...]
    # The release that the fork left HELM at. The steps see its shape, or else the newest.
    base: str | None = None
    # The file with the fork's schema snapshot, which judges what the steps write.
    snapshot: Path | None = None
    # Of an inverse, the steps that it takes back.
    forward: "ForkSteps | None" = None

    def apply(self, document: Any, file_name: str, account: Account | None = None) -> Any:
        """Run these steps alone on a whole document, which stays as it is.

        ``file_name`` says what it holds, as in ``"run_spec.json"``. ``account`` is told what the
        steps did. Raises ``CompatError`` with the JSON path where a step fails.
        """
        for migrate in self.migrators(account, in_bulk=False) if account else self._unaccounted:
            document = migrate(document, FILE_TYPES[file_name])
        return document

    def upgraded(self, document: Any, file_name: str) -> Any:
        """A document as the first step sees it: after HELM's own steps, up to the base."""
        return self._helms(document, FILE_TYPES[file_name])

    def inverse(self) -> "ForkSteps":
        """The steps that lead back. Raises ``CompatError`` that names each step without one."""
        pairs = [(step, step.inverse()) for step in self.declared]
        if lacking := [step.label for step, back in pairs if back is None]:
            raise CompatError(
                f"cannot go back through {', '.join(lacking)}: a function, a `remove` and a `map` "
                'that merges values have no inverse until you add `undo = "module:function"`',
                file=str(self.path),
            )
        back = tuple(back for _, back in reversed(pairs) if back)
        return ForkSteps(self.path, back, self.base, None, self)

    def migrators(self, account: Account | None = None, *, in_bulk: bool = True) -> list[Migrator]:
        """One for each step, since each must see all that the one before it has done."""
        return [self._migrator(step, account, in_bulk) for step in self.declared]

    def second_pass(self) -> list[Migrator]:
        """What a second migration could do to the result of these steps."""
        helms, own = self._unsettling
        return [self.yielding(helms), *(self._migrator(step, None, True) for step in own)]

    @cached_property
    def helms_steps(self) -> Sequence[Step]:
        """HELM's own steps, as far as they lead to the base."""
        return Downgrade(self.base).steps_up(STEPS) if self.base else STEPS

    @property
    def may_break_types(self) -> bool:
        """Whether a file that fits ``relaxed`` may no longer do so after the steps."""
        return self._named_fields.may_break_types

    def after_helms(self) -> list[Migrator]:
        """HELM's own steps, and then these."""
        return [self.yielding(self.helms_steps), *self.migrators()]

    @cached_property
    def digest(self) -> str:
        """Changes with the steps and with their functions' source. It imports the functions."""
        digest = hashlib.sha256(ascii(self.declared).encode())
        for step in self.declared:
            own = step.function if isinstance(step, kinds.FunctionStep) else None
            for function in filter(None, [own, step.undo]):
                with suppress(OSError, TypeError):  # A compiled module has no source.
                    digest.update(Path(inspect.getfile(_module_of(function))).read_bytes())
            # A file without these keys keeps the digest that journals have stored for it.
            if step.undo or (step.loses and not isinstance(step, kinds.RemoveStep)):
                digest.update(ascii((step.number, step.undo, step.loses)).encode())
        if self.base or self.snapshot:
            digest.update(ascii((self.base, self._snapshot and self._snapshot.data)).encode())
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

        touched = {each.cls for each in self.declared}
        steps = [yielded(step) if step.cls in touched else step for step in steps]
        return Migrator(steps, new_places=self.new_places)

    def relaxed(self, cls: type, rule: FieldRule) -> FieldRule:
        """What can be asked of a field in a file that may have been through these steps."""
        return self._named_fields.relaxed(cls, rule)

    def snapshot_of(self, file_name: str) -> Snapshot | None:
        """The fork's snapshot, if one is given and it describes that file."""
        return self._snapshot if self._snapshot and file_name in self._snapshot.files else None

    def whereabouts(self, cls: type, keys: Keys) -> list[tuple[type, Keys]]:
        """A path, and each that a ``rename``, ``move`` or ``wrap`` takes its value to."""
        found = [(cls, keys)]
        for step in self.declared:
            if isinstance(step, (kinds.MoveStep, kinds.WrapStep)):
                target = getattr(step, "target", None) or (*step.keys, getattr(step, "key", 0) or 0)
                for start, way in list(found):
                    found += _moved(start, way, step, target)
        return found

    @cached_property
    def _snapshot(self) -> Snapshot | None:
        return load_snapshot(self.snapshot) if self.snapshot else None

    @cached_property
    def _named_fields(self) -> NamedFields:
        return NamedFields(self.declared, self.base)

    @cached_property
    def _unsettling(self) -> tuple[list[Step], Sequence[DeclaredStep]]:
        """The steps, HELM's and these, that may find work in what these have written."""
        helms = [step for step in self.helms_steps if may_disturb(self.declared, step)]
        return helms, () if are_independent(self.declared) and not helms else self.declared

    @cached_property
    def _unaccounted(self) -> list[Migrator]:
        return self.migrators(in_bulk=False)

    @cached_property
    def _helms(self) -> Migrator:
        return self.yielding(self.helms_steps)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """What has been cached holds closures, which cannot be sent to a worker."""
        return ForkSteps, tuple(getattr(self, each.name) for each in fields(self))

    def _migrator(self, declared: DeclaredStep, account: Account | None, in_bulk: bool) -> Migrator:
        def edits(site: Keys, node: Any, times: int = 1) -> Iterable[Edit]:
            return declared.edits(node)

        recorded: Callable[..., Iterable[Edit]] = edits
        if account:
            takes = self._named_fields.taken.get(declared.number, ())
            recorded = partial(account.edits, declared, takes)
        name = declared.kind.replace("_", "-")
        step = Step(
            name, declared.cls, declared.edits, edits_for=lambda site: partial(recorded, site)
        )
        if in_bulk and can_run_in_bulk(declared):
            return BulkMigrator(declared, step, recorded, self.new_places)
        return Migrator([step], new_places=self.new_places)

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

    @cached_property
    def new_places(self) -> list[NewPlace]:
        """Where the steps put HELM's objects, so that steps on those classes still find them."""
        moved: dict[tuple[type, Keys], Shape] = {}
        for step in (self.forward or self).declared:
            shape = moved.get((step.cls, step.keys)) or shape_at(step.cls, step.keys)
            if shape and isinstance(step, kinds.MoveStep):
                moved[step.cls, step.target] = shape
            elif shape and isinstance(step, kinds.WrapStep):
                moved[step.cls, (*step.keys, step.key or 0)] = shape
        return [NewPlace(cls, keys, shape) for (cls, keys), shape in moved.items()]


def _moved(cls: type, keys: Keys, step: DeclaredStep, target: Keys) -> Iterator[tuple[type, Keys]]:
    """Where the value at a path is, once the step has taken its own path to ``target``."""
    for (outer, way), (inner, rest) in permutations([(cls, keys), (step.cls, step.keys)]):
        for depth in range(len(way)):
            shape = shape_at(outer, way[:depth])
            if not (isinstance(shape, Nested) and issubclass(shape.cls, inner)):
                continue
            # Both paths, as seen from the same object.
            own, steps = (
                (way[depth:], rest) if outer is cls and way is keys else (rest, way[depth:])
            )
            if own[: len(steps)] == steps[: len(own)]:
                yield step.cls, (*target, *own[len(steps) :])


def _module_of(function: kinds.Function) -> Any:
    return sys.modules.get(getattr(function.imported, "__module__", ""))
