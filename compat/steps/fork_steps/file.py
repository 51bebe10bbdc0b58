"""Reading a steps file. All that can be wrong with it is found before any run is touched."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from compat.errors import CompatError, describe, in_file, mismatch
from compat.model import AdapterSpec, ObjectSpec
from compat.model.notes import did_you_mean
from compat.model.shapes import Free, Items, Nested, field_rules
from compat.paths import Keys
from compat.schemas.releases import former_names, release
from compat.steps.fork_steps import kinds
from compat.steps.fork_steps.kinds import DeclaredStep
from compat.steps.fork_steps.paths import parse_keys, parse_path, path_text, shape_at
from compat.steps.fork_steps.steps import ForkSteps
from compat.steps.user_files import read_versioned
from compat.values import exact_text, identical

_SETTINGS = ("base", "snapshot", "step")
_OF_ANY_STEP = ("where", "loses", "undo")
_MOST_STEPS = 1000
_DOTTED_NAME = r"\w+(\.\w+)*"
# Each kind of step, with the ways in which it can be completed.
_OPTIONS: dict[str, list[set[str]]] = {
    "rename": [{"to"}],
    "move": [{"to"}],
    "add": [{"value"}],
    "wrap": [{"key"}, {"list"}],
    "map": [{"values"}],
    "rename_class": [{"to"}],
    "remove": [set()],
    "function": [{"on"}],
}


def read_steps(path: str | os.PathLike[str]) -> ForkSteps:
    """Read a steps file. No function is imported yet.

    Raises ``CompatError`` with the file and the place in it, such as ``$.step[2].to``.
    """
    settings, folder = read_versioned(path), Path(path).resolve().parent
    with in_file(path):
        if unknown := sorted(settings.keys() - _SETTINGS):
            advice = did_you_mean(unknown[0], _SETTINGS) or "; each step is a [[step]] table"
            raise CompatError(f"unknown setting{advice}", keys=(unknown[0],))
        base = _parsed(settings, "base", _release) if "base" in settings else None
        snapshot = None
        if "snapshot" in settings:
            snapshot = folder / _parsed(settings, "snapshot", _matching(r"[^\0]+", "a file's name"))
        tables = settings.get("step", [])
        if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
            raise CompatError("write each step as [[step]], in double brackets", keys=("step",))
        if len(tables) > _MOST_STEPS:
            raise CompatError(f"there are more than {_MOST_STEPS:,} steps", keys=("step",))
        steps: list[DeclaredStep] = []
        for index, table in enumerate(tables):
            try:
                common = {"number": index + 1, **_promises(table, folder)}
                steps += [replace(each, **common) for each in _steps(table, folder, base)]
                _refuse_second_change(steps)
            except CompatError as error:
                raise error.within("step", index) from None
    return ForkSteps(Path(path), tuple(steps), base, snapshot)


def _parsed(table: dict[str, Any], key: str, parse: Callable[[Any], Any]) -> Any:
    try:
        return parse(table.get(key))
    except CompatError as error:
        raise error.within(key) from None


def _release(name: Any) -> str:
    return release(_matching(".*", 'a HELM release, such as "0.4.0"')(name)).label


def _promises(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """What a step says about the values that it changes: ``loses`` and ``undo``."""
    loses, undo = kinds.BY_REMOVE if "remove" in table else None, None
    if "loses" in table:
        loses = _parsed(table, "loses", _matching(r"(?s)\s*\S.*", "the reason, as text"))
    if "undo" in table:
        undo = kinds.Function(_parsed(table, "undo", _function_name), folder)
    return {"loses": loses, "undo": undo}


def _steps(table: dict[str, Any], folder: Path, base: str | None) -> list[DeclaredStep]:
    named = [kind for kind in _OPTIONS if kind in table]
    if len(named) != 1:
        raise CompatError(f"a step needs exactly one of {', '.join(_OPTIONS)}")
    kind, where = named[0], table.get("where", {})
    if table.keys() - {kind, *_OF_ANY_STEP} not in _OPTIONS[kind]:
        wanted = " or ".join(f"`{key}`" for keys in _OPTIONS[kind] for key in keys)
        raise CompatError(
            f"besides `{kind}`, this step takes {wanted or 'nothing'}; "
            "any step may also have `where`, `loses` and `undo`"
        )
    if not isinstance(where, dict):
        raise mismatch("a table", where).within("where")
    parsed = partial(_parsed, table)
    if kind == "rename_class":
        old, new = (parsed(key, _matching(_DOTTED_NAME, "a dotted name")) for key in (kind, "to"))
        holders = {ObjectSpec: "class_name", AdapterSpec: "method"}
        return [kinds.ClassNameStep(kind, c, (key,), where, old, new) for c, key in holders.items()]
    if kind == "function":
        name = parsed(kind, _function_name)
        cls, _ = parsed("on", lambda on: parse_path(_matching(r"\w+", "the name of a class")(on)))
        return [kinds.FunctionStep(kind, cls, (), where, name, folder)]
    cls, keys = parsed(kind, parse_path)
    if not keys or (keys[-1] == 0 and kind not in ("map", "wrap")):
        raise CompatError('expected a class and a key, such as "Token.text"', keys=(kind,))
    common = kind, cls, keys, where
    if kind == "add":
        return [kinds.AddStep(*common, table["value"])]
    if kind == "remove":
        return [kinds.RemoveStep(*common)]
    if kind == "map":
        return [kinds.MapStep(*common, parsed("values", _pairs))]
    if kind == "wrap":
        return [kinds.WrapStep(*common, _wrapper_key(table, cls, keys, base))]
    start = keys[:-1] if kind == "rename" else ()
    return [kinds.MoveStep(*common, parsed("to", lambda to: _target(keys, start, to, cls)))]


def _function_name(text: Any) -> str:
    return _matching(rf"{_DOTTED_NAME}:\w+", '"module:function"')(text)


def _matching(pattern: str, expected: str) -> Callable[[Any], str]:
    def check(text: Any) -> str:
        if not (isinstance(text, str) and re.fullmatch(pattern, text)):
            raise mismatch(expected, text)
        return text

    return check


def _target(keys: Keys, start: Keys, text: Any, cls: type) -> Keys:
    given = parse_keys(text)
    target = start + (given[1:] if len(given) > 1 and given[0] == cls.__name__ else given)
    if _through_lists(target) != _through_lists(keys):
        raise CompatError("a value cannot move into or out of a list; use a function step")
    if target[: len(keys)] == keys or keys[: len(target)] == target:
        raise CompatError("one path lies inside the other; use a wrap step or a function step")
    return target


def _through_lists(keys: Keys) -> Keys:
    return keys[: len(keys) - keys[::-1].index(0)] if 0 in keys else ()


def _pairs(values: Any) -> list[tuple[Any, Any]]:
    listed = [list(pair) for pair in values.items()] if isinstance(values, dict) else values
    if not (isinstance(listed, list) and all(type(p) is list and len(p) == 2 for p in listed)):
        raise mismatch("a table, or a list of [old, new] pairs", values)
    pairs = [(old, new) for old, new in listed if not identical(old, new)]
    uses = Counter(exact_text(each) for pair in pairs for each in pair)
    for old, _ in pairs:
        if uses[exact_text(old)] > 1:
            raise CompatError(
                f"{describe(old)} stands twice, so a second migration would change it again; "
                "map each old value once, straight to its last spelling"
            )
    return pairs


def _wrapper_key(table: dict[str, Any], cls: type, keys: Keys, base: str | None) -> str | None:
    key, shape = table.get("key"), shape_at(cls, keys)
    if not ((key and isinstance(key, str)) or table.get("list") is True):
        raise CompatError('expected `key = "NAME"` or `list = true`')
    if key is None:
        is_list = isinstance(shape, Items) and shape.container is list
        looks_wrapped = is_list or (isinstance(shape, Free) and list in shape.containers)
    else:
        looks_wrapped = (
            isinstance(shape, Nested)
            and key in field_rules(shape.cls)
            and (base is None or shape.cls.__name__ in former_names(release(base)))
        )
    if looks_wrapped:
        raise CompatError("an old value would look wrapped already; use a function step")
    return key


def _refuse_second_change(steps: list[DeclaredStep]) -> None:
    """Files carry no version, so a key's old meaning could not be told from its new one."""
    *earlier, last = steps
    filled = last.keys if isinstance(last, kinds.AddStep) else getattr(last, "target", None)
    for step in earlier:
        takes_away = isinstance(step, (kinds.MoveStep, kinds.RemoveStep))
        if takes_away and (step.cls, step.keys, step.where) == (last.cls, filled, last.where):
            raise CompatError(
                f"an earlier step would {step.kind} this key again in a second migration; "
                + _way_forward(step, last)
            )


def _way_forward(earlier: DeclaredStep, last: DeclaredStep) -> str:
    number, key = earlier.number, path_text(earlier.cls, earlier.keys)
    if isinstance(earlier, kinds.RemoveStep):
        return (
            f"to have {key} again, delete step {number} and keep this one; "
            "for a field with another meaning, choose another name"
        )
    if isinstance(last, kinds.MoveStep):
        return (
            f"to take the old name back, delete step {number} and keep this one: files that were "
            f"never migrated have {key} already; for another field, choose another name"
        )
    return f"give the new field another name, as files from before step {number} hold the old {key}"
