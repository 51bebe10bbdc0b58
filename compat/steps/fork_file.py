"""Reads a steps file, and refuses a wrong one before any run is touched."""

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

from msgspec import Meta, Struct, defstruct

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


# The keys of each kind of step, as (name, type) or (name, type, default). The first names the kind.
_KEYS: list[list[Any]] = [
    [("rename", str), ("to", str)],
    [("move", str), ("to", str)],
    [("add", str), ("value", Any)],
    [("wrap", str), ("key", _Text | None, None), ("list", bool, False)],
    [("map", str), ("values", dict[str, Any] | list[tuple[Any, Any]])],
    [("scale", str), ("by", int | float), ("to", str | None, None)],
    [("split", str), ("separator", _Text), ("to", str | _Texts | None, None)],
    [("join", str | _Texts), ("separator", _Text), ("to", str | None, None)],
    [("rename_class", str), ("to", str)],
    [("remove", str)],
    [("function", str), ("on", str)],
]
_SHARED_KEYS: list[Any] = [
    ("where", dict[str, Any], {}),
    ("loses", str | None, None),
    ("undo", str | None, None),
]
_TABLES = {
    keys[0][0]: defstruct("Step", [*keys, *_SHARED_KEYS], forbid_unknown_fields=True)
    for keys in _KEYS
}


def read_steps(path: str | os.PathLike[str]) -> ForkSteps:
    """Read a steps file. No function is imported yet.

    Raises ``CompatError`` with the file and the place in it, such as ``$.step[2].to``.
    """
    folder = Path(path).resolve().parent
    code, history = UserCode(folder), _History()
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
    """The steps of one ``[[step]]``: two for ``rename_class``, and else one."""
    named = [kind for kind in _TABLES if kind in stored]
    if len(named) != 1:
        raise CompatError(f"a step needs exactly one of {', '.join(_TABLES)}")
    kind = named[0]
    table: Any = validated(stored, _TABLES[kind])
    if table.loses is not None:
        _matching(r"(?s)\s*\S.*", "the reason, as text", "loses", table.loses)
    undo = None if table.undo is None else _function("undo", table.undo, code)
    steps: list[DeclaredStep]
    if kind == "rename_class":
        old, new = (_matching(_DOTTED_NAME, "a dotted name", k, stored[k]) for k in (kind, "to"))
        steps = [
            kinds.ClassNameStep(kind, cls, (key,), table.where, old, new)
            for cls, key in ((ObjectSpec, "class_name"), (AdapterSpec, "method"))
        ]
    elif kind == "function":
        function = _function(kind, table.function, code)
        name = _matching(r"\w+", "the name of a class", "on", table.on)
        with _at("on"):
            steps = [kinds.FunctionStep(kind, *parse_step_path(name), table.where, function)]
    elif isinstance(stored[kind], list):
        steps = [_join_of_fields(table)]
    else:
        steps = [_step_on_field(kind, table, base)]
    return [replace(step, loses=table.loses or step.loses, undo=undo) for step in steps]


def _step_on_field(kind: str, table: Any, base: str | None) -> DeclaredStep:
    cls, keys = _field_path(kind, getattr(table, kind))
    start = kind, cls, keys, table.where
    match kind:
        case "rename":
            return kinds.MoveStep(*start, _target(cls, keys, keys[:-1], table.to))
        case "move":
            return kinds.MoveStep(*start, _target(cls, keys, (), table.to))
        case "add":
            return kinds.AddStep(*start, table.value)
        case "wrap":
            if table.list == bool(table.key):
                raise CompatError('expected `key = "NAME"` or `list = true`')
            if _looks_wrapped(cls, keys, table.key, base):
                raise CompatError("an old value would look wrapped already; use a function step")
            return kinds.WrapStep(*start, table.key)
        case "map":
            return kinds.MapStep(*start, _pairs(table.values))
        case "scale":
            if not 0 < abs(table.by) < math.inf:
                raise mismatch("a factor other than 0, such as 1000", table.by).within("by")
            # By way of its text, 0.001 is exactly a thousandth.
            return kinds.ScaleStep(*start, _new_key(cls, keys, table.to), Fraction(repr(table.by)))
        case "split" if isinstance(table.to, list):
            parts = _keys_beside(keys, [_new_key(cls, keys, name) for name in table.to])
            return kinds.SplitFieldsStep(*start, parts, table.separator)
        case "split":
            return kinds.SplitStep(*start, _new_key(cls, keys, table.to), table.separator)
        case "join":
            return kinds.JoinStep(*start, _new_key(cls, keys, table.to), table.separator)
    return kinds.RemoveStep(*start, loses=kinds.BY_REMOVE)


def _join_of_fields(table: Any) -> DeclaredStep:
    classes, paths = zip(*(_field_path("join", text) for text in table.join), strict=True)
    if table.to is None or len(set(classes)) > 1:
        raise CompatError("to join fields, name fields of one class, and a new key as `to`")
    target = _new_key(classes[0], paths[0], table.to)
    parts = _keys_beside(target, list(paths))
    return kinds.JoinFieldsStep("join", classes[0], target, table.where, parts, table.separator)


def _field_path(kind: str, text: str) -> tuple[type, Keys]:
    with _at(kind):
        cls, keys = parse_step_path(text)
        if not keys or (keys[-1] == 0 and kind not in ("map", "wrap")):
            raise CompatError('expected a class and a key, such as "Token.text"')
    return cls, keys


def _pairs(values: dict[str, Any] | list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """The old and new values of a ``map``, less those that stay."""
    listed = values.items() if isinstance(values, dict) else values
    pairs = [(old, new) for old, new in listed if not identical(old, new)]
    uses = Counter(exact_text(value) for pair in pairs for value in pair)
    for old, _ in pairs:
        if uses[exact_text(old)] > 1:
            raise CompatError(
                f"{describe(old)} stands twice, so a second migration would change it again; "
                "map each old value once, straight to its last spelling",
                keys=("values",),
            )
    return pairs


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


class _History:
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
        self, remover: DeclaredStep, step: DeclaredStep, past: list[DeclaredStep]
    ) -> None:
        if isinstance(remover, kinds.RemoveStep) and isinstance(step, kinds.AddStep):
            # The field is back. A stored value stays, and only this step fills a gap.
            adds = [earlier for earlier in past if isinstance(earlier, kinds.AddStep)]
            self.steps = [kept for kept in self.steps if kept is not remover and kept not in adds]
            return
        since = past[past.index(remover) :] if remover in past else []
        is_same_field = bool(since) and not isinstance(step, kinds.AddStep)
        if not is_same_field or any(isinstance(one, kinds.ScaleStep) for one in (*since, step)):
            raise CompatError(
                f"files from before step {remover.number} hold another value under "
                f"{path_text(remover.cls, remover.keys)}, and nothing in a file tells the two "
                "apart; give the new field another name"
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
