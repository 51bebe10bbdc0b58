"""The kinds of step, each with its inverse. A step is plain data, so a worker can be sent one."""

import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from compat.errors import CompatError, describe
from compat.paths import ABSENT, Keys, json_path, value_at
from compat.steps.edits import Add, Edit, Move, Note, Remove, Replace, edited
from compat.steps.fork_steps.paths import helms_values, path_text, places, shape_at
from compat.values import copy_json, exact_text, identical

Json = dict[str, Any]
S = TypeVar("S", bound="DeclaredStep")
# The reason for the loss of a `remove` step that gives none.
BY_REMOVE = "it is a `remove` step"


@dataclass(frozen=True)
class Function:
    """The user's function ``"module:name"``. It is imported when it is first called."""

    name: str
    # That of the steps file.
    folder: Path

    @property
    def imported(self) -> Callable[[Json], Any]:
        return _imported(self.name, self.folder)

    def __call__(self, node: Json) -> Json:
        function = self.imported
        try:
            result = copy_json(function(pickle.loads(pickle.dumps(node))))
        except (Exception, SystemExit) as error:
            raise CompatError(f"{self.name} failed: {type(error).__name__}: {error}") from error
        if not isinstance(result, dict):
            raise CompatError(f"{self.name} must return the object, not {describe(result)}")
        return result


@dataclass(frozen=True)
class DeclaredStep:
    """One ``[[step]]``. It applies to objects of ``cls`` that have the values of ``where``."""

    kind: str
    cls: type
    keys: Keys
    where: dict[str, Any]
    # Journals hold a digest of the repr, so these stay out of it.
    number: int = field(default=0, kw_only=True, repr=False)
    # Why the step may lose values.
    loses: str | None = field(default=None, kw_only=True, repr=False)
    undo: Function | None = field(default=None, kw_only=True, repr=False)

    @property
    def title(self) -> str:
        """As the steps file has it: ``rename RequestResult.request_time``."""
        return f"{self.kind} {path_text(self.cls, self.keys)}"

    @property
    def label(self) -> str:
        return f"step {self.number} ({self.title})"

    def run(self, node: Json) -> Any:
        """One object of ``cls`` after this step. The given one stays as it is."""
        return edited(node, self.edits(node))

    def inverse(self) -> "DeclaredStep | None":
        """The step that takes this one back, or None if there is none."""
        if self.undo:
            where = self._where_afterwards()
            undone = self.function if isinstance(self, FunctionStep) else None
            name, folder = self.undo.name, self.undo.folder
            return FunctionStep(
                "function", self.cls, (), where, name, folder, number=self.number, undo=undone
            )
        back = self._built_in_inverse()
        return back and replace(back, where=self._where_afterwards(), loses=None)

    def applies_to(self, node: Json) -> bool:
        return all(identical(node.get(key), value) for key, value in self.where.items())

    def edits(self, node: Json) -> Iterable[Edit]:
        return self.edits_anyway(node) if not self.where or self.applies_to(node) else ()

    def edits_anyway(self, node: Json) -> Iterable[Edit]:
        """What the step would do without its ``where``."""
        if 0 not in self.keys:
            return self.edits_at(node, self.keys, value_at(node, self.keys))
        return [
            edit
            for keys in places(node, self.keys)
            for edit in self.edits_at(node, keys, value_at(node, keys))
        ]

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        raise NotImplementedError

    def _built_in_inverse(self) -> "DeclaredStep | None":
        return None

    def _where_afterwards(self) -> Json:
        """The step may change the very values that choose its objects."""
        with suppress(CompatError):
            after = self.where and self.run(self.where)
            if not isinstance(self, (AddStep, FunctionStep)):
                return dict(after)
            return {key: after[key] for key in self.where if key in after}
        return self.where

    def _as(self, kind: type[S]) -> S:
        return kind(**{each.name: getattr(self, each.name) for each in fields(self)})


@dataclass(frozen=True)
class MoveStep(DeclaredStep):
    target: Keys

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        if value is ABSENT:
            return ()
        target = self.target
        if 0 in target:
            # Both paths go through the same lists.
            indexes = (key for key in keys if isinstance(key, int))
            target = tuple(next(indexes) if key == 0 else key for key in target)
        held = value_at(node, target)
        if value is None and held is not ABSENT:
            return [Remove(keys)]
        if held is not ABSENT and held is not None and not identical(held, value):
            place = json_path(target)[2:]
            reason = f"cannot move {describe(value)} to {place}, which holds {describe(held)}"
            raise CompatError(reason, keys=keys)
        edits: list[Edit] = []
        for depth in range(1, len(target)):
            parent = value_at(node, target[:depth])
            if parent in (ABSENT, None) and not shape_at(self.cls, self.target[:depth]):
                edits.append(Add(target[:depth], {}))
            elif not isinstance(parent, list if isinstance(target[depth], int) else dict):
                reason = f"cannot move it, as there is no object at {json_path(target[:depth])[2:]}"
                raise CompatError(reason, keys=keys)
        return [*edits, Move(keys, target)]

    def _built_in_inverse(self) -> DeclaredStep:
        return replace(self._as(MoveBackStep), keys=self.target, target=self.keys)


@dataclass(frozen=True)
class MoveBackStep(MoveStep):
    """It also takes away the objects that the move had made on its way, once they are empty."""

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        edits = list(super().edits_at(node, keys, value))
        for depth in reversed(range(1, len(keys)) if edits else ()):
            is_made = isinstance(keys[depth - 1], str) and not shape_at(self.cls, self.keys[:depth])
            if not is_made or value_at(edited(node, edits), keys[:depth]) != {}:
                break
            edits.append(Remove(keys[:depth]))
        return edits


@dataclass(frozen=True)
class AddStep(DeclaredStep):
    value: Any

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        is_due = value is ABSENT and isinstance(value_at(node, keys[:-1]), dict)
        return [Add(keys, self.value)] if is_due else ()

    def _built_in_inverse(self) -> DeclaredStep:
        return self._as(TakeBackStep)


@dataclass(frozen=True)
class TakeBackStep(DeclaredStep):
    """It removes what an ``add`` would bring back. Other values stay, and so do HELM's own keys."""

    value: Any

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        is_added = identical(value, self.value) and not shape_at(self.cls, self.keys)
        return [Remove(keys)] if is_added else ()


@dataclass(frozen=True)
class WrapStep(DeclaredStep):
    # None wraps in a list.
    key: str | None

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        if value is ABSENT or value is None or self.is_wrapped(value):
            return ()
        if self.key is None:
            return [Replace(keys, [value], "wrapped in a list")]
        return [Replace(keys, {self.key: value}, f"wrapped in an object, as {self.key}")]

    def is_wrapped(self, value: Any) -> bool:
        if self.key is None:
            return isinstance(value, list)
        return isinstance(value, dict) and self.key in value

    def _built_in_inverse(self) -> DeclaredStep:
        return self._as(UnwrapStep)


@dataclass(frozen=True)
class UnwrapStep(WrapStep):
    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        if not self.is_wrapped(value):
            return ()
        if len(value) != 1:
            reason = f"{self.label} cannot be taken back: this holds {len(value)} values, not one"
            raise CompatError(f"{reason}; give the step an `undo` function", keys=keys)
        return [Replace(keys, value[0 if self.key is None else self.key], "unwrapped")]


@dataclass(frozen=True)
class MapStep(DeclaredStep):
    pairs: list[tuple[Any, Any]]

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        return [Replace(keys, new) for old, new in self.pairs if identical(old, value)]

    @cached_property
    def twins(self) -> dict[str, Any]:
        """By the text of each old value, another value that ends as the same new one."""
        known = [(each, each) for each in helms_values(self.cls, self.keys)]
        return {
            exact_text(old): other
            for old, new in self.pairs
            for other, its_new in (*known, *self.pairs)
            if identical(new, its_new) and not identical(old, other)
        }

    def _built_in_inverse(self) -> DeclaredStep | None:
        pairs = [(new, old) for old, new in self.pairs]
        return None if self.twins else replace(self._as(MapBackStep), pairs=pairs)


@dataclass(frozen=True)
class MapBackStep(MapStep):
    @cached_property
    def twins(self) -> dict[str, Any]:
        """It leads to HELM's own values, which the fork no longer stores."""
        return {}


@dataclass(frozen=True)
class ClassNameStep(DeclaredStep):
    old: str
    new: str

    @property
    def title(self) -> str:
        return f"{self.kind} {self.old}"

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        name = f"{value}."
        # A package may move into a package of its own.
        is_renamed = name.startswith(f"{self.new}.") and self.new.startswith(f"{self.old}.")
        if isinstance(value, str) and name.startswith(f"{self.old}.") and not is_renamed:
            return [Replace(keys, self.new + value.removeprefix(self.old))]
        return ()

    def _built_in_inverse(self) -> DeclaredStep:
        return replace(self, old=self.new, new=self.old)


@dataclass(frozen=True)
class RemoveStep(DeclaredStep):
    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        return () if value is ABSENT else [Remove(keys)]


@dataclass(frozen=True)
class FunctionStep(DeclaredStep):
    name: str
    folder: Path

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def function(self) -> Function:
        return Function(self.name, self.folder)

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        result = self.function(node)
        if exact_text(result) == exact_text(node):
            return ()
        taken = sorted(node.keys() - result.keys())
        notes = (Note((key,), f"{self.name} took this key away") for key in taken)
        return [Replace((), result, f"rewritten by {self.name}"), *notes]


@cache
def _imported(name: str, folder: Path) -> Callable[[Json], Any]:
    module, _, attribute = name.partition(":")
    beside = [str(folder / "src"), str(folder)]
    sys.path[:0] = beside
    try:
        function: Callable[[Json], Any] = getattr(import_module(module), attribute)
    except (Exception, SystemExit) as error:
        raise CompatError(
            f"cannot import the step {name} ({type(error).__name__}: {error}); install its "
            "module, or put it beside the steps file"
        ) from error
    finally:
        for each in beside:
            sys.path.remove(each)
    return function
