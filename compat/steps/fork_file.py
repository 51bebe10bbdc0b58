"""Reading a steps file. All that can be wrong with it is found before any run is touched."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from compat.errors import CompatError, describe, in_file, mismatch
from compat.model import AdapterSpec, ObjectSpec
from compat.model.shapes import Free, Items, Nested, field_rules
from compat.paths import Key, Keys
from compat.schemas.releases import former_names, release
from compat.settings import read_versioned, validated
from compat.steps import kinds
from compat.steps.fork import ForkSteps
from compat.steps.kinds import DeclaredStep
from compat.steps.step_paths import (
    helms_values,
    owner_of,
    parse_keys,
    parse_step_path,
    path_text,
    shape_at,
)
from compat.steps.user_code import Function, UserCode
from compat.values import exact_text, identical

_DOTTED_NAME = r"\w+(\.\w+)*"
# A field, by the innermost class of the model that holds it and the keys from there.
_Field = tuple[type, Keys, str]
_Text = Annotated[str, Meta(min_length=1)]
_Texts = Annotated[list[str], Meta(min_length=2)]


class _File(Struct, forbid_unknown_fields=True):
    base: str | None = None
    snapshot: Annotated[str, Meta(pattern=r"^[^\0]+$")] | None = None
    step: Annotated[list[dict[str, Any]], Meta(max_length=1000)] = []


class _Table(Struct, forbid_unknown_fields=True, kw_only=True):
    """What any ``[[step]]`` may have. A subclass adds the keys of one kind."""

    where: dict[str, Any] = {}
    loses: str | None = None
    undo: str | None = None

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        raise NotImplementedError

    def _start(self, kind: str, text: str) -> tuple[str, type, Keys, dict[str, Any]]:
        """The arguments that every step begins with, from the path under its ``kind``."""
        with _at(kind):
            cls, keys = parse_step_path(text)
            if not keys or (keys[-1] == 0 and kind not in ("map", "wrap")):
                raise CompatError('expected a class and a key, such as "Token.text"')
        return kind, cls, keys, self.where


class _Rename(_Table):
    rename: str
    to: str

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        _, cls, keys, _ = start = self._start("rename", self.rename)
        return [kinds.MoveStep(*start, _target(cls, keys, keys[:-1], self.to))]


class _Move(_Table):
    move: str
    to: str

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        _, cls, keys, _ = start = self._start("move", self.move)
        return [kinds.MoveStep(*start, _target(cls, keys, (), self.to))]


class _Add(_Table):
    add: str
    value: Any

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        return [kinds.AddStep(*self._start("add", self.add), self.value)]


class _Wrap(_Table):
    wrap: str
    key: _Text | None = None
    in_list: bool = field(default=False, name="list")

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        _, cls, keys, _ = start = self._start("wrap", self.wrap)
        if self.in_list == bool(self.key):
            raise CompatError('expected `key = "NAME"` or `list = true`')
        if _looks_wrapped(cls, keys, self.key, base):
            raise CompatError("an old value would look wrapped already; use a function step")
        return [kinds.WrapStep(*start, self.key)]


class _Map(_Table):
    map: str
    values: dict[str, Any] | list[tuple[Any, Any]]

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        listed = self.values.items() if isinstance(self.values, dict) else self.values
        pairs = [(old, new) for old, new in listed if not identical(old, new)]
        uses = Counter(exact_text(value) for pair in pairs for value in pair)
        for old, _ in pairs:
            if uses[exact_text(old)] > 1:
                raise CompatError(
                    f"{describe(old)} stands twice, so a second migration would change it again; "
                    "map each old value once, straight to its last spelling",
                    keys=("values",),
                )
        return [kinds.MapStep(*self._start("map", self.map), pairs)]


class _Scale(_Table):
    scale: str
    by: int | float
    to: str | None = None

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        _, cls, keys, _ = start = self._start("scale", self.scale)
        if not self.by or (isinstance(self.by, float) and not math.isfinite(self.by)):
            raise mismatch("a factor other than 0, such as 1000", self.by).within("by")
        # By way of its text, 0.001 is exactly a thousandth.
        factor = Fraction(repr(self.by))
        return [kinds.ScaleStep(*start, _new_key(cls, keys, self.to), factor)]


class _Split(_Table):
    split: str
    separator: _Text
    to: str | _Texts | None = None

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        _, cls, keys, _ = start = self._start("split", self.split)
        if isinstance(self.to, list):
            parts = _keys_beside(keys, [_new_key(cls, keys, name) for name in self.to])
            return [kinds.SplitFieldsStep(*start, parts, self.separator)]
        return [kinds.SplitStep(*start, _new_key(cls, keys, self.to), self.separator)]


class _Join(_Table):
    join: str | _Texts
    separator: _Text
    to: str | None = None

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        if isinstance(self.join, str):
            _, cls, keys, _ = start = self._start("join", self.join)
            return [kinds.JoinStep(*start, _new_key(cls, keys, self.to), self.separator)]
        _, classes, paths, _ = zip(*(self._start("join", text) for text in self.join), strict=True)
        if self.to is None or len(set(classes)) > 1:
            raise CompatError("to join fields, name fields of one class, and a new key as `to`")
        target = _new_key(classes[0], paths[0], self.to)
        parts = _keys_beside(target, list(paths))
        return [kinds.JoinFieldsStep("join", classes[0], target, self.where, parts, self.separator)]


class _RenameClass(_Table):
    rename_class: str
    to: str

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        old = _matching(_DOTTED_NAME, "a dotted name", "rename_class", self.rename_class)
        new = _matching(_DOTTED_NAME, "a dotted name", "to", self.to)
        return [
            kinds.ClassNameStep("rename_class", cls, (key,), self.where, old, new)
            for cls, key in ((ObjectSpec, "class_name"), (AdapterSpec, "method"))
        ]


class _Remove(_Table):
    remove: str

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        return [kinds.RemoveStep(*self._start("remove", self.remove), loses=kinds.BY_REMOVE)]


class _Call(_Table):
    function: str
    on: str

    def steps(self, code: UserCode, base: str | None) -> list[DeclaredStep]:
        function = _function("function", self.function, code)
        name = _matching(r"\w+", "the name of a class", "on", self.on)
        with _at("on"):
            cls, _ = parse_step_path(name)
        return [kinds.FunctionStep("function", cls, (), self.where, function)]


_KINDS: dict[str, type[_Table]] = {
    "rename": _Rename,
    "move": _Move,
    "add": _Add,
    "wrap": _Wrap,
    "map": _Map,
    "scale": _Scale,
    "split": _Split,
    "join": _Join,
    "rename_class": _RenameClass,
    "remove": _Remove,
    "function": _Call,
}


def read_steps(path: str | os.PathLike[str]) -> ForkSteps:
    """Read a steps file. No function is imported yet.

    Raises ``CompatError`` with the file and the place in it, such as ``$.step[2].to``.
    """
    folder = Path(path).resolve().parent
    code, history = UserCode(folder), History()
    with in_file(path):
        settings = read_versioned(path)
        if isinstance(settings.get("step"), dict):
            raise CompatError("write each step as [[step]], in double brackets", keys=("step",))
        file = validated(settings, _File)
        with _at("base"):
            base = None if file.base is None else release(file.base).label
        for index, table in enumerate(file.step):
            with _at("step", index):
                for step in _steps_of(table, code, base):
                    history.append(replace(step, number=index + 1))
        if scale := history.scale_without_new_name():
            raise CompatError(
                "nothing in a file would tell which unit it is in, so a second migration would "
                'scale it again; give the field a new name, with `to = "new_key"`',
                keys=("step", scale.number - 1),
            )
    snapshot = folder / file.snapshot if file.snapshot else None
    return ForkSteps(Path(path), tuple(history.steps), base, snapshot)


def _steps_of(stored: dict[str, Any], code: UserCode, base: str | None) -> list[DeclaredStep]:
    named = [cls for kind, cls in _KINDS.items() if kind in stored]
    if len(named) != 1:
        raise CompatError(f"a step needs exactly one of {', '.join(_KINDS)}")
    table = validated(stored, named[0])
    if table.loses is not None:
        _matching(r"(?s)\s*\S.*", "the reason, as text", "loses", table.loses)
    undo = None if table.undo is None else _function("undo", table.undo, code)
    steps = table.steps(code, base)
    return [replace(step, loses=table.loses or step.loses, undo=undo) for step in steps]


@contextmanager
def _at(*keys: Key) -> Iterator[None]:
    try:
        yield
    except CompatError as error:
        raise error.within(*keys) from None


def _matching(pattern: str, expected: str, key: str, text: str) -> str:
    if not re.fullmatch(pattern, text):
        raise mismatch(expected, text).within(key)
    return text


def _function(key: str, name: str, code: UserCode) -> Function:
    return Function(_matching(rf"{_DOTTED_NAME}:\w+", '"module:function"', key, name), code)


def _new_key(cls: type, keys: Keys, name: str | None) -> Keys:
    """The path of a key beside the one at ``keys``. Without a name, that is ``keys`` itself."""
    return keys if name in (None, keys[-1]) else _target(cls, keys, keys[:-1], str(name))


def _target(cls: type, keys: Keys, start: Keys, text: str) -> Keys:
    with _at("to"):
        given = parse_keys(text)
        target = start + (given[1:] if len(given) > 1 and given[0] == cls.__name__ else given)
        if _through_lists(target) != _through_lists(keys):
            raise CompatError("a value cannot move into or out of a list; use a function step")
        if target[: len(keys)] == keys or keys[: len(target)] == target:
            raise CompatError("one path lies inside the other; use a wrap step or a function step")
    return target


def _through_lists(keys: Keys) -> Keys:
    """The path up to and including its last ``[]``."""
    return keys[: len(keys) - keys[::-1].index(0)] if 0 in keys else ()


def _keys_beside(whole: Keys, parts: list[Keys]) -> tuple[str, ...]:
    """The last keys of the paths that the text at ``whole`` is split over, or joined from."""
    if len({whole, *parts}) <= len(parts) or any(part[:-1] != whole[:-1] for part in parts):
        raise CompatError("the text and its parts must be different keys of one object")
    return tuple(str(part[-1]) for part in parts)


def _looks_wrapped(cls: type, keys: Keys, key: str | None, base: str | None) -> bool:
    """Whether HELM's own value there is a list, or else an object with that key."""
    shape = shape_at(cls, keys)
    if key is None:
        is_list = isinstance(shape, Items) and shape.container is list
        return is_list or (isinstance(shape, Free) and list in shape.containers)
    return (
        isinstance(shape, Nested)
        and key in field_rules(shape.cls)
        and (base is None or shape.cls.__name__ in former_names(release(base)))
    )


class History:
    """Collects the steps of a file in order, and refuses one that files could not tell apart."""

    def __init__(self) -> None:
        self.steps: list[DeclaredStep] = []
        # For each key that is gone, the step that took it away.
        self._gone: dict[_Field, DeclaredStep] = {}
        # For each key that a step has written, the steps that its field has been through.
        self._past: dict[_Field, list[DeclaredStep]] = {}

    def append(self, step: DeclaredStep) -> None:
        """Raises ``CompatError`` if the step gives an old name to another field."""
        sources, targets = (
            [_field(step, keys) for keys in paths] for paths in (step.sources, step.targets)
        )
        past = [earlier for source in sources for earlier in self._past.get(source, ())]
        if isinstance(step, kinds.MapStep):
            step = replace(step, known=_stored_values(step, past))
        is_filling = isinstance(step, kinds.AddStep)
        for target in targets:
            if target in self._gone and (is_filling or target not in sources):
                self._reuse_name(self._gone.pop(target), step, past)
                past = [] if is_filling else past
            self._past[target] = [*past, step]
        for source in sources:
            if source not in targets:
                self._gone[source] = step
        self.steps.append(step)

    def scale_without_new_name(self) -> DeclaredStep | None:
        """A ``scale`` whose result keeps the key, so that no file tells which unit it is in."""
        for step in self.steps:
            if isinstance(step, kinds.ScaleStep) and _field(step, step.keys) not in self._gone:
                return step
        return None

    def _reuse_name(
        self, taker: DeclaredStep, step: DeclaredStep, past: list[DeclaredStep]
    ) -> None:
        if isinstance(taker, kinds.RemoveStep) and isinstance(step, kinds.AddStep):
            # The field is back. A stored value stays, and only this step fills a gap.
            adds = [earlier for earlier in past if isinstance(earlier, kinds.AddStep)]
            self.steps = [kept for kept in self.steps if kept is not taker and kept not in adds]
            return
        since = past[past.index(taker) :] if taker in past else []
        is_same_field = bool(since) and not isinstance(step, kinds.AddStep)
        if not is_same_field or any(isinstance(one, kinds.ScaleStep) for one in (*since, step)):
            raise CompatError(
                f"files from before step {taker.number} hold another value under "
                f"{path_text(taker.cls, taker.keys)}, and nothing in a file tells the two apart; "
                "give the new field another name"
            )


def _field(step: DeclaredStep, keys: Keys) -> _Field:
    owner, own_keys = owner_of(step.cls, keys)
    return owner, own_keys, ascii(step.where)


def _stored_values(step: kinds.MapStep, past: list[DeclaredStep]) -> tuple[Any, ...]:
    """The values that HELM stores in the field, as the earlier steps have left them."""
    first = past[0] if past else step
    values = list(helms_values(first.cls, first.keys))
    for earlier in past:
        for old, new in earlier.pairs if isinstance(earlier, kinds.MapStep) else ():
            values = [value for value in values if not identical(value, old)] + [new]
    return tuple(values)
