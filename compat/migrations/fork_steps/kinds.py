"""The kinds of step. Each is plain data, so that it can be sent to a worker."""

import copy
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from compat.migrations.edits import Add, Edit, Move, Note, Remove, Replace
from compat.migrations.fork_steps.paths import places, shape_at
from compat.model.errors import CompatError, describe
from compat.model.paths import ABSENT, Keys, json_path, value_at
from compat.model.values import copy_json, identical


@dataclass(frozen=True)
class DeclaredStep:
    """One ``[[step]]``. It applies to objects of ``cls`` that have the values of ``where``."""

    kind: str
    cls: type
    keys: Keys
    where: dict[str, Any]

    def edits(self, node: dict[str, Any]) -> Iterator[Edit]:
        if all(identical(node.get(key), value) for key, value in self.where.items()):
            for keys in places(node, self.keys):
                yield from self.edits_at(node, keys, value_at(node, keys))

    def edits_at(self, node: dict[str, Any], keys: Keys, value: Any) -> Iterator[Edit]:
        raise NotImplementedError


@dataclass(frozen=True)
class MoveStep(DeclaredStep):
    target: Keys

    def edits_at(self, node: dict[str, Any], keys: Keys, value: Any) -> Iterator[Edit]:
        if value is ABSENT:
            return
        # Both paths go through the same lists.
        indexes = (key for key in keys if isinstance(key, int))
        target = tuple(next(indexes) if key == 0 else key for key in self.target)
        held = value_at(node, target)
        if value is None and held is not ABSENT:
            yield Remove(keys)
            return
        if held is not ABSENT and held is not None and not identical(held, value):
            place = json_path(target)[2:]
            reason = f"cannot move {describe(value)} to {place}, which holds {describe(held)}"
            raise CompatError(reason, keys=keys)
        for depth in range(1, len(target)):
            parent = value_at(node, target[:depth])
            if parent in (ABSENT, None) and not shape_at(self.cls, self.target[:depth]):
                yield Add(target[:depth], {})
            elif not isinstance(parent, list if isinstance(target[depth], int) else dict):
                reason = f"cannot move it, as there is no object at {json_path(target[:depth])[2:]}"
                raise CompatError(reason, keys=keys)
        yield Move(keys, target)


@dataclass(frozen=True)
class AddStep(DeclaredStep):
    value: Any

    def edits_at(self, node: dict[str, Any], keys: Keys, value: Any) -> Iterator[Edit]:
        if value is ABSENT and isinstance(value_at(node, keys[:-1]), dict):
            yield Add(keys, self.value)


@dataclass(frozen=True)
class WrapStep(DeclaredStep):
    # None wraps in a list.
    key: str | None

    def edits_at(self, node: dict[str, Any], keys: Keys, value: Any) -> Iterator[Edit]:
        if value is ABSENT or value is None:
            return
        if self.key is None and not isinstance(value, list):
            yield Replace(keys, [value], "wrapped in a list")
        elif self.key is not None and not (isinstance(value, dict) and self.key in value):
            yield Replace(keys, {self.key: value}, f"wrapped in an object, as {self.key}")


@dataclass(frozen=True)
class MapStep(DeclaredStep):
    pairs: list[tuple[Any, Any]]

    def edits_at(self, node: dict[str, Any], keys: Keys, value: Any) -> Iterator[Edit]:
        yield from (Replace(keys, new) for old, new in self.pairs if identical(old, value))


@dataclass(frozen=True)
class ClassNameStep(DeclaredStep):
    old: str
    new: str

    def edits_at(self, node: dict[str, Any], keys: Keys, value: Any) -> Iterator[Edit]:
        name = f"{value}."
        # A package may move into a package of its own.
        is_renamed = name.startswith(f"{self.new}.") and self.new.startswith(f"{self.old}.")
        if isinstance(value, str) and name.startswith(f"{self.old}.") and not is_renamed:
            yield Replace(keys, self.new + value.removeprefix(self.old))


@dataclass(frozen=True)
class RemoveStep(DeclaredStep):
    def edits_at(self, node: dict[str, Any], keys: Keys, value: Any) -> Iterator[Edit]:
        if value is not ABSENT:
            yield Remove(keys)


@dataclass(frozen=True)
class FunctionStep(DeclaredStep):
    name: str
    folder: Path

    @property
    def function(self) -> Callable[[dict[str, Any]], Any]:
        return _imported(self.name, self.folder)

    def edits_at(self, node: dict[str, Any], keys: Keys, value: Any) -> Iterator[Edit]:
        function = self.function
        try:
            result = copy_json(function(copy.deepcopy(node)))
        except Exception as error:
            raise CompatError(f"{self.name} failed: {type(error).__name__}: {error}") from error
        if not isinstance(result, dict):
            raise CompatError(f"{self.name} must return the object, not {describe(result)}")
        if not identical(result, node):
            yield Replace((), result, f"rewritten by {self.name}")
            for key in sorted(node.keys() - result.keys()):
                yield Note((key,), f"{self.name} took this key away")


@cache
def _imported(name: str, folder: Path) -> Callable[[dict[str, Any]], Any]:
    module, _, attribute = name.partition(":")
    beside = [str(folder / "src"), str(folder)]
    sys.path[:0] = beside
    try:
        function: Callable[[dict[str, Any]], Any] = getattr(import_module(module), attribute)
    except Exception as error:
        raise CompatError(
            f"cannot import the step {name} ({type(error).__name__}: {error}); install its "
            "module, or put it beside the steps file"
        ) from error
    finally:
        for each in beside:
            sys.path.remove(each)
    return function
