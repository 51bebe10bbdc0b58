"""The kinds of step that a fork can declare, each with its inverse.

A step is plain data, so that it can be sent to a worker.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from compat.errors import CompatError, describe, mismatch
from compat.model.file_types import LONG_LISTS
from compat.model.shapes import Leaf
from compat.paths import ABSENT, Keys, json_path, value_at
from compat.steps.engine import Add, Edit, Json, Move, Note, Remove, Replace, Step, edited
from compat.steps.step_paths import path_text, places, shape_at
from compat.steps.user_code import Function
from compat.values import exact_text, identical

S = TypeVar("S", bound="DeclaredStep")
# The reason for the loss of a `remove` step that gives none.
BY_REMOVE = "it is a `remove` step"
# The relative error that a multiplication and a division can leave in a float.
LAST_BIT = 5e-16


@dataclass(frozen=True)
class DeclaredStep:
    """One ``[[step]]``. It applies to objects of ``cls`` that have the values of ``where``."""

    kind: str
    cls: type
    keys: Keys
    where: dict[str, Any]
    number: int = field(default=0, kw_only=True)
    # Why the step may lose values.
    loses: str | None = field(default=None, kw_only=True)
    undo: Function | None = field(default=None, kw_only=True)

    @property
    def title(self) -> str:
        """As the steps file has it: ``rename RequestResult.request_time``."""
        return f"{self.kind} {path_text(self.cls, self.keys)}"

    @property
    def label(self) -> str:
        return f"step {self.number} ({self.title})"

    @property
    def sources(self) -> tuple[Keys, ...]:
        """The paths that it reads."""
        return (self.keys,)

    @property
    def targets(self) -> tuple[Keys, ...]:
        """The paths that it writes."""
        return (self.keys,)

    @property
    def named_keys(self) -> set[str]:
        paths = (*self.sources, *self.targets)
        return {key for path in paths for key in path if isinstance(key, str)}

    @property
    def functions(self) -> list[Function]:
        return [self.undo] if self.undo else []

    def as_step(self) -> Step:
        return Step(self.kind.replace("_", "-"), self.cls, self.edits)

    def run(self, node: Json) -> Any:
        """One object of ``cls`` after this step. The given one stays as it is."""
        return edited(node, self.edits(node))

    def inverse(self) -> "DeclaredStep | None":
        """The step that takes this one back, or None if there is none."""
        if self.undo:
            return UndoStep("function", self.cls, (), {}, self.undo, self, number=self.number)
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
        """The edits for the value at one of the places that the step's path stands for."""
        raise NotImplementedError

    def _built_in_inverse(self) -> "DeclaredStep | None":
        return None

    def _where_afterwards(self) -> Json:
        """The step may change the very values that choose its objects."""
        with suppress(CompatError):
            return dict(self.where and self.run(self.where))
        return self.where

    def _as(self, kind: type[S]) -> S:
        return kind(**{member.name: getattr(self, member.name) for member in fields(self)})


@dataclass(frozen=True)
class MoveStep(DeclaredStep):
    """``rename`` and ``move``."""

    target: Keys

    @property
    def targets(self) -> tuple[Keys, ...]:
        return (self.target,)

    def target_of(self, keys: Keys) -> Keys:
        """Where the value at one place goes. Both paths go through the same lists."""
        indexes = (key for key in keys if isinstance(key, int))
        return tuple(next(indexes) if key == 0 else key for key in self.target)

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        if value is ABSENT:
            return ()
        target = self.target_of(keys)
        if value is None and value_at(node, target) is not ABSENT:
            return [Remove(keys)]
        _require_empty(node, keys, target, value)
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
    """The inverse of a move. It also removes the objects that the move made, if empty."""

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        edits = list(super().edits_at(node, keys, value))
        for depth in reversed(range(1, len(keys)) if edits else ()):
            is_made = isinstance(keys[depth - 1], str) and not shape_at(self.cls, self.keys[:depth])
            if not is_made or value_at(edited(node, edits), keys[:depth]) != {}:
                break
            edits.append(Remove(keys[:depth]))
        return edits


@dataclass(frozen=True)
class ConvertStep(MoveStep):
    """Gives a value another form, and another key unless ``target`` is its own."""

    # The JSON types of the old form. Under an unchanged key, nothing else tells it from the new.
    old_types: ClassVar[tuple[type, ...]]
    # The old form in words.
    expected: ClassVar[str]

    def convert(self, value: Any) -> Any:
        """The new form of a value of one of the ``old_types``."""
        raise NotImplementedError

    def is_lossless(self, value: Any) -> bool:
        """Whether the inverse gives the value back."""
        return True

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        stays, is_old = self.target == self.keys, type(value) in self.old_types
        if value is ABSENT or value is None or (stays and not is_old):
            return () if stays else super().edits_at(node, keys, value)
        try:
            if not is_old:
                raise mismatch(self.expected, value)
            new = self.convert(value)
            if not (self.loses or self.is_lossless(value)):
                raise _cannot_be_undone(self, new)
        except CompatError as error:
            raise error.within(*keys) from None
        change = Replace(keys, new, f"converted by {self.kind}")
        return [change] if stays else [change, *super().edits_at(node, keys, new)]


@dataclass(frozen=True)
class ScaleStep(ConvertStep):
    """Multiplies a number."""

    factor: Fraction
    old_types, expected = (int, float), "a number to scale"

    def convert(self, value: Any) -> Any:
        times, divisor = self.factor.as_integer_ratio()
        if isinstance(value, int) and value * times % divisor == 0:
            return value * times // divisor
        try:
            new = value * times / divisor
        except OverflowError:
            raise CompatError("this number is too large to scale") from None
        # Going back, a field that HELM declares as an int gets its type again.
        is_whole = math.isfinite(new) and math.isclose(new, round(new), rel_tol=LAST_BIT)
        return round(new) if is_whole and self._leads_to_int else new

    def is_lossless(self, value: Any) -> bool:
        times, divisor = self.factor.as_integer_ratio()
        new = self.convert(value)
        if isinstance(value, float):
            return math.isnan(value) or math.isclose(new * divisor / times, value, rel_tol=LAST_BIT)
        return isinstance(new, int) or round(Fraction(new) / self.factor) == value

    @cached_property
    def _leads_to_int(self) -> bool:
        return self.target != self.keys and shape_at(self.cls, self.target) == Leaf((int,))

    def _built_in_inverse(self) -> DeclaredStep:
        return replace(self, keys=self.target, target=self.keys, factor=1 / self.factor)


@dataclass(frozen=True)
class SplitStep(ConvertStep):
    """Turns a text into a list."""

    separator: str
    # The list for an empty text.
    empty: tuple[str, ...] = ("",)
    old_types, expected = (str,), "a text to split"

    def convert(self, value: Any) -> Any:
        return value.split(self.separator) if value else list(self.empty)

    def _built_in_inverse(self) -> DeclaredStep:
        return replace(self._as(JoinStep), kind="join", keys=self.target, target=self.keys)


@dataclass(frozen=True)
class JoinStep(ConvertStep):
    """Turns a list into a text."""

    separator: str
    # The list that an empty text stands for.
    empty: tuple[str, ...] = ()
    old_types, expected = (list,), "a list of texts to join"

    def convert(self, value: Any) -> Any:
        if not all(isinstance(item, str) for item in value):
            raise mismatch(self.expected, value)
        return self.separator.join(value)

    def is_lossless(self, value: Any) -> bool:
        text = self.convert(value)
        return identical(text.split(self.separator) if text else list(self.empty), value)

    def _built_in_inverse(self) -> DeclaredStep:
        return replace(self._as(SplitStep), kind="split", keys=self.target, target=self.keys)


@dataclass(frozen=True)
class SplitFieldsStep(DeclaredStep):
    """Splits a text over the keys ``parts`` beside it. The last of them takes the rest."""

    parts: tuple[str, ...]
    separator: str

    @property
    def targets(self) -> tuple[Keys, ...]:
        return tuple((*self.keys[:-1], part) for part in self.parts)

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        if value is ABSENT:
            return ()
        if not isinstance(value, str | None):
            raise mismatch("a text to split", value).within(*keys)
        texts = [] if value is None else value.split(self.separator, len(self.parts) - 1)
        edits: list[Edit] = [Remove(keys)]
        for index, part in enumerate(self.parts if texts else ()):
            _require_empty(node, keys, (*keys[:-1], part), ABSENT)
            edits += [Add((*keys[:-1], part), text) for text in texts[index : index + 1]]
        return edits

    def _built_in_inverse(self) -> DeclaredStep:
        return replace(self._as(JoinFieldsStep), kind="join")


@dataclass(frozen=True)
class JoinFieldsStep(DeclaredStep):
    """Joins the texts under the keys ``parts`` into one at ``keys``, beside them."""

    parts: tuple[str, ...]
    separator: str

    @property
    def sources(self) -> tuple[Keys, ...]:
        return tuple((*self.keys[:-1], part) for part in self.parts)

    def is_lossless(self, holder: Json) -> bool:
        """Whether splitting gives the texts back, each under its key."""
        texts = self._texts(holder)
        back = self.separator.join(texts.values()).split(self.separator, len(self.parts) - 1)
        return identical(dict(zip(self.parts, back, strict=False)), texts)

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        holder = value_at(node, keys[:-1])
        if not isinstance(holder, dict):
            return ()
        edits: list[Edit] = [Remove((*keys[:-1], part)) for part in self.parts if part in holder]
        if texts := self._texts(holder):
            for part, text in texts.items():
                if not isinstance(text, str):
                    raise mismatch("a text to join", text).within(*keys[:-1], part)
            first, joined = (*keys[:-1], next(iter(texts))), self.separator.join(texts.values())
            _require_empty(node, first, keys, ABSENT)
            if not (self.loses or self.is_lossless(holder)):
                raise _cannot_be_undone(self, joined).within(*first)
            edits.append(Add(keys, joined))
        return edits

    def _texts(self, holder: Json) -> Json:
        return {part: holder[part] for part in self.parts if holder.get(part) is not None}

    def _built_in_inverse(self) -> DeclaredStep:
        return replace(self._as(SplitFieldsStep), kind="split")


@dataclass(frozen=True)
class AddStep(DeclaredStep):
    """Sets a key where it is absent."""

    value: Any

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        is_due = value is ABSENT and isinstance(value_at(node, keys[:-1]), dict)
        return [Add(keys, self.value)] if is_due else ()

    def _built_in_inverse(self) -> DeclaredStep:
        return self._as(TakeBackStep)

    def _where_afterwards(self) -> Json:
        return self.where


@dataclass(frozen=True)
class TakeBackStep(DeclaredStep):
    """The inverse of ``add``. Other values than the added one stay, and so do HELM's own keys."""

    value: Any

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        is_added = identical(value, self.value) and not shape_at(self.cls, self.keys)
        return [Remove(keys)] if is_added else ()


@dataclass(frozen=True)
class WrapStep(DeclaredStep):
    """Puts a value into an object or a list."""

    # None wraps in a list.
    key: str | None

    def inside(self, keys: Keys) -> Keys:
        """The path of the value within the wrapper at ``keys``."""
        return (*keys, 0 if self.key is None else self.key)

    def is_wrapped(self, value: Any) -> bool:
        if self.key is None:
            return isinstance(value, list)
        return isinstance(value, dict) and self.key in value

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        if value is ABSENT or value is None or self.is_wrapped(value):
            return ()
        if self.key is None:
            return [Replace(keys, [value], "wrapped in a list")]
        return [Replace(keys, {self.key: value}, f"wrapped in an object, as {self.key}")]

    def _built_in_inverse(self) -> DeclaredStep:
        return self._as(UnwrapStep)


@dataclass(frozen=True)
class UnwrapStep(WrapStep):
    """The inverse of ``wrap``."""

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        if not self.is_wrapped(value):
            return ()
        if len(value) != 1:
            reason = f"{self.label} cannot be taken back: this holds {len(value)} values, not one"
            raise CompatError(f"{reason}; give the step an `undo` function", keys=keys)
        return [Replace(keys, value_at(node, self.inside(keys)), "unwrapped")]


@dataclass(frozen=True)
class MapStep(DeclaredStep):
    """Replaces the first value of each of the ``pairs`` by the second."""

    pairs: list[tuple[Any, Any]]
    # The values that are known to be stored there when the step runs.
    known: tuple[Any, ...] = ()

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        return [Replace(keys, new) for old, new in self.pairs if identical(old, value)]

    def new_values_in(self, node: Json) -> list[Any]:
        """The new values that the object holds already, and that old ones would merge with."""
        found = places(node, self.keys) if self.applies_to(node) else ()
        stored = [value_at(node, keys) for keys in found]
        return [new for _, new in self.pairs if any(identical(new, value) for value in stored)]

    @cached_property
    def merged(self) -> dict[str, Any]:
        """By the text of an old value, another that ends the same: a listed or a known one."""
        unchanged = [(value, value) for value in self.known]
        return {
            exact_text(old): other
            for old, new in self.pairs
            for other, its_new in (*unchanged, *self.pairs)
            if identical(new, its_new) and not identical(old, other)
        }

    def _built_in_inverse(self) -> DeclaredStep | None:
        pairs = [(new, old) for old, new in self.pairs]
        return None if self.merged else replace(self, pairs=pairs, known=())


@dataclass(frozen=True)
class ClassNameStep(DeclaredStep):
    """Rewrites a dotted name that is ``old``, or lies within it."""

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
    """Deletes a key."""

    @property
    def targets(self) -> tuple[Keys, ...]:
        return ()

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        return () if value is ABSENT else [Remove(keys)]


@dataclass(frozen=True)
class FunctionStep(DeclaredStep):
    """Replaces the whole object by what the user's function returns."""

    function: Function

    @property
    def title(self) -> str:
        return f"{self.kind} {self.function.name}"

    @property
    def functions(self) -> list[Function]:
        return [self.function, *super().functions]

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        result = call_on(self.cls, self.function, node)
        if exact_text(result) == exact_text(node):
            return ()
        name = self.function.name
        taken = sorted(node.keys() - result.keys())
        notes = (Note((key,), f"{name} took this key away") for key in taken)
        return [Replace((), result, f"rewritten by {name}"), *notes]


@dataclass(frozen=True)
class UndoStep(FunctionStep):
    """Calls the ``undo`` of ``forward``, which in turn must give each object back."""

    forward: DeclaredStep

    def edits_at(self, node: Json, keys: Keys, value: Any) -> Iterable[Edit]:
        if self.forward.applies_to(node):
            return super().edits_at(node, keys, value)
        # The step may have changed the very values of its `where`. Then the undo brings them back.
        with suppress(CompatError):
            edits = super().edits_at(node, keys, value)
            if self.forward.applies_to(edited(node, edits)):
                return edits
        return ()


def call_on(cls: type, function: Function, node: Json) -> Json:
    """Call it on an object of ``cls``. It sees a file's long list empty, as that is streamed."""
    key = LONG_LISTS[cls][0] if cls in LONG_LISTS else None
    if key is None or key not in node:
        return function(node)
    result = function(node | {key: []})
    if result.get(key) != []:
        raise CompatError("a step may not move or replace this list", keys=(key,))
    return result | {key: node[key]}


def _require_empty(node: Json, keys: Keys, target: Keys, allowed: Any) -> None:
    """Refuse to take the value at ``keys`` to a place that holds anything but ``allowed``."""
    held = value_at(node, target)
    if held is not ABSENT and held is not None and not identical(held, allowed):
        value, place = describe(value_at(node, keys)), json_path(target)[2:]
        reason = f"cannot move {value} to {place}, which holds {describe(held)}"
        raise CompatError(reason, keys=keys)


def _cannot_be_undone(step: DeclaredStep, new: Any) -> CompatError:
    return CompatError(
        f"{step.label} would give {describe(new)}, from which this cannot be recovered; "
        'change the step, or add `loses = "the reason"` to it'
    )
