"""Runs a fork's steps in their order, on files from any point of the fork's history.

A file does not say which steps it has had. Most steps find no work in a newer file, as the old key
is gone. A step that fills a gap or wraps a value would, once a later step has changed that field
again. So a step, HELM's own included, leaves an object alone if the object would not need it when
taken back through the later steps.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

from compat.errors import CompatError
from compat.model.file_types import FILE_TYPES
from compat.model.shapes import Shape
from compat.paths import ABSENT, Keys
from compat.schemas.snapshot import Snapshot, load_snapshot
from compat.steps import kinds
from compat.steps.builtin import STEPS
from compat.steps.bulk import BulkMigrator, can_run_in_bulk
from compat.steps.downgrade import Downgrade
from compat.steps.engine import Edit, Json, Migrator, NewPlace, Step, Test, may_hold
from compat.steps.kinds import DeclaredStep
from compat.steps.losses import changed_places
from compat.steps.step_paths import owner_of, paths_from, shape_at
from compat.steps.user_code import Function

# Gives a step's edits of an object, at a path of the file, that stands for so many like it.
Recorder = Callable[[DeclaredStep, Keys, Json, int], Iterable[Edit]]


def _unrecorded(step: DeclaredStep, site: Keys, node: Json, times: int) -> Iterable[Edit]:
    return step.edits(node)


@dataclass(frozen=True, eq=False)
class ForkSteps:
    """The steps of one file, which ``read_steps`` gives."""

    path: Path
    declared: tuple[DeclaredStep, ...]
    # The HELM version at which the fork began. The steps see its shape, or else the newest.
    base: str | None = None
    # The file with the fork's snapshot, which judges what the steps write.
    snapshot: Path | None = None
    # Of an inverse, the steps that it takes back.
    forward: "ForkSteps | None" = None

    @cached_property
    def functions(self) -> list[Function]:
        """Each ``function`` and ``undo`` of the steps. Asking imports nothing."""
        return [function for step in (self.forward or self).declared for function in step.functions]

    @property
    def may_be_unchecked(self) -> bool:
        """Whether a function has neither ``undo`` nor ``loses``."""
        plain = (step for step in self.declared if type(step) is kinds.FunctionStep)
        return any(not (step.undo or step.loses) for step in plain)

    @cached_property
    def digest(self) -> str:
        """Changes with the steps and with the code that they import. It imports the functions."""
        code = [function.digest for function in self.functions]
        snapshot = self.loaded_snapshot and self.loaded_snapshot.data
        return hashlib.sha256(
            ascii((self.declared, self.base, snapshot, code)).encode()
        ).hexdigest()

    @cached_property
    def loaded_snapshot(self) -> Snapshot | None:
        return load_snapshot(self.snapshot) if self.snapshot else None

    def migrate(self, value: Any, hint: Any, keys: Keys = ()) -> Any:
        """The JSON of a ``hint`` after HELM's own steps and then these. Nothing is checked."""
        return self.through([*self._helms_migrators, *self.own_migrators], value, hint, keys)

    def upgraded(self, document: Any, file_name: str) -> Any:
        """A whole document as the first step sees it: after HELM's own steps, up to the base."""
        return self.through(self._helms_migrators, document, FILE_TYPES[file_name])

    def apply(self, document: Any, file_name: str) -> Any:
        """A whole document, such as a ``"run_spec.json"``, after these steps alone."""
        return self.through(self.own_migrators, document, FILE_TYPES[file_name])

    def through(self, migrators: Iterable[Migrator], value: Any, hint: Any, keys: Keys = ()) -> Any:
        """The value after each migrator in turn, with the user's modules importable."""
        with self.importable():
            for migrate in migrators:
                value = migrate(value, hint, keys)
        return value

    def import_functions(self) -> None:
        """Raises ``CompatError`` if one cannot be imported."""
        for function in self.functions:
            function.load()

    def importable(self) -> AbstractContextManager[None]:
        """Within this, the functions can import the modules beside the steps file."""
        return self.functions[0].code.importable() if self.functions else nullcontext()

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

    def migrators(self, record: Recorder = _unrecorded, *, in_bulk: bool = True) -> list[Migrator]:
        """One for each step, since each must see all that the one before it has done."""
        migrators: list[Migrator] = []
        for index, declared in enumerate(self.declared):
            edits = partial(record, declared)
            step = declared.as_step()._replace(edits_for=partial(_edits_at, edits))
            later = [] if self.forward else _steps_on_result(declared, self.declared[index + 1 :])
            if in_bulk and not later and can_run_in_bulk(declared):
                migrators.append(BulkMigrator(declared, step, edits, self.new_places))
            else:
                migrators.append(self._migrator(step, later))
        return migrators

    @cached_property
    def helms_steps(self) -> Sequence[Step]:
        """HELM's own steps, as far as they lead to the base."""
        return Downgrade(self.base).steps_up(STEPS) if self.base else STEPS

    def helms_migrators(self) -> list[Migrator]:
        """HELM's own steps. They do not fill in a field that the fork has taken away."""

        def later(step: Step) -> list[DeclaredStep]:
            return _steps_on_keys(step.cls, step.keys, self.declared) if step.fills else []

        migrators = []
        for own, group in groupby(self.helms_steps, later):
            if own:
                migrators += [self._migrator(step, own) for step in group]
            else:
                migrators.append(Migrator(list(group), new_places=self.new_places))
        return migrators

    @cached_property
    def new_places(self) -> list[NewPlace]:
        """Where the steps put HELM's objects, so that steps on those classes still find them."""
        moved: dict[tuple[type, Keys], Shape] = {}
        for step in (self.forward or self).declared:
            shape = moved.get((step.cls, step.keys)) or shape_at(step.cls, step.keys)
            if shape and (targets := _value_targets(step)):
                moved[step.cls, targets[0]] = shape
        return [NewPlace(cls, keys, shape) for (cls, keys), shape in moved.items()]

    def paths_after_steps(self, cls: type, keys: Keys) -> list[tuple[type, Keys]]:
        """A path, and each that a step other than a function takes its value to."""
        found = [(cls, keys)]
        for step in self.declared:
            for start, way in list(found):
                for source in step.sources:
                    for rest in _below(start, way, step.cls, source):
                        # A text that is split or joined has nothing below it to follow.
                        is_whole = step.kind in ("split", "join")
                        found += [
                            (step.cls, target if is_whole else (*target, *rest))
                            for target in _value_targets(step)
                        ]
        return list(dict.fromkeys(found))

    @cached_property
    def own_migrators(self) -> list[Migrator]:
        """As ``migrators``, for callers that record nothing."""
        return self.migrators()

    @cached_property
    def _helms_migrators(self) -> list[Migrator]:
        return self.helms_migrators()

    def _migrator(self, step: Step, later: list[DeclaredStep]) -> Migrator:
        """It skips the objects that have had the step, as the ``later`` steps on its field show."""
        if not later:
            return Migrator([step], new_places=self.new_places)
        skips = _LaterSteps(step._replace(edits_for=None), later, self.new_places).test_for
        return Migrator([step], new_places=self.new_places, skips=skips)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """What has been cached holds closures, which cannot be sent to a worker."""
        return ForkSteps, tuple(getattr(self, member.name) for member in fields(self))


def _edits_at(
    edits: Callable[[Keys, Json, int], Iterable[Edit]], site: Keys
) -> Callable[[Json], Iterable[Edit]]:
    return lambda node: edits(site, node, 1)


def _value_targets(step: DeclaredStep) -> tuple[Keys, ...]:
    """The other places that the step takes a value to."""
    if isinstance(step, kinds.WrapStep):
        return (step.inside(step.keys),)
    return () if step.targets == step.sources else step.targets


def _below(cls: type, keys: Keys, step_cls: type, source: Keys) -> Iterator[Keys]:
    """Where two paths overlap, the keys by which the first goes on beyond the second."""
    pairs = [(rest, source) for rest in paths_from(step_cls, cls, keys)]
    pairs += [(keys, rest) for rest in paths_from(cls, step_cls, source)]
    for own, other in pairs:
        if own[: len(other)] == other[: len(own)]:
            yield own[len(other) :]


class _LaterSteps:
    """Tells which objects are newer than ``step``, by the later steps on what it writes."""

    def __init__(
        self, step: Step, later: Sequence[DeclaredStep], new_places: Sequence[NewPlace]
    ) -> None:
        migrator = partial(Migrator, new_places=new_places)
        inverses = [declared.inverse() for declared in reversed(later)]
        self._classes = (step.cls, *(declared.cls for declared in later))
        self._calls_function = step.name == "function"
        self._step = migrator([step])
        self._back = [migrator([back.as_step()], counting=False) for back in inverses if back]
        self._onwards = [migrator([declared.as_step()], counting=False) for declared in later]
        self._can_go_back = all(inverses)

    def test_for(self, cls: type) -> Test | None:
        """Says of an object of this class whether it is newer than the step."""
        return partial(self._is_newer, cls) if issubclass(cls, self._classes) else None

    def _is_newer(self, cls: type, node: Any) -> bool:
        # An object that needs no step needs no test. Asking a function would cost a call.
        if not (self._calls_function or self._needs_step(cls, node)):
            return False
        earlier = node
        for back in self._back:
            # An inverse may refuse an object that is older than its step.
            with suppress(CompatError):
                earlier = back(earlier, cls)
        if earlier is not node and not self._needs_step(cls, earlier):
            return True
        with suppress(CompatError):
            return not self._can_go_back and self._is_gap_taken_away(cls, earlier)
        return False

    def _needs_step(self, cls: type, node: Any) -> bool:
        self._step.forget()
        try:
            self._step(node, cls)
        except CompatError:
            return True
        return self._step.has_acted

    def _is_gap_taken_away(self, cls: type, node: Any) -> bool:
        """For later steps without an inverse: whether they made the gap that the step would fill.

        To find out, fill it and run them. They made it if the gap is then there again, and the
        value has either vanished or overwritten another.
        """
        filled = self._step(node, cls)
        if filled is node or any(old is not ABSENT for _, old, _ in changed_places(node, filled)):
            return False
        with_value = self._through_later_steps(cls, filled)
        if not self._needs_step(cls, with_value):
            return False
        changes = list(changed_places(self._through_later_steps(cls, node), with_value))
        return not changes or any(old is not ABSENT for _, old, _ in changes)

    def _through_later_steps(self, cls: type, node: Any) -> Any:
        for migrate in self._onwards:
            node = migrate(node, cls)
        return node


def _steps_on_result(step: DeclaredStep, later: Sequence[DeclaredStep]) -> list[DeclaredStep]:
    """The later steps that may make an object look as if it needed ``step`` again."""
    if isinstance(step, kinds.FunctionStep):
        return _steps_on_keys(step.cls, None, later)
    if isinstance(step, (kinds.AddStep, kinds.WrapStep)):
        return _steps_on_keys(owner_of(step.cls, step.keys)[0], step.named_keys, later)
    return []


def _steps_on_keys(
    cls: type, keys: Iterable[str] | None, steps: Sequence[DeclaredStep]
) -> list[DeclaredStep]:
    """The steps that may change these keys of ``cls``, or what they become. None is any key."""
    followed = None if keys is None else set(keys)
    found: list[DeclaredStep] = []
    for step in steps:
        is_around = may_hold(step.cls, cls) or issubclass(cls, step.cls)
        if isinstance(step, kinds.AddStep) or not (is_around or may_hold(cls, step.cls)):
            continue
        if isinstance(step, kinds.FunctionStep):
            if is_around or found or followed is None:
                found.append(step)
                followed = None
        elif followed is None:
            found.append(step)
        elif followed & step.named_keys:
            found.append(step)
            followed |= step.named_keys
    return found
