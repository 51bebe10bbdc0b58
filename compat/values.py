"""Free-form values: what ``data``, ``args`` and the other untyped fields may hold."""

import json
import math
import os
from collections.abc import Callable, Iterable
from typing import Any, cast

import ujson

from compat.errors import CompatError, describe, mismatch

MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


def copy_json(value: Any) -> Any:
    """Copy any JSON value, refusing whatever JSON would change or cannot hold."""
    return _copy(value, _check_json_leaf, 0)


def identical(left: Any, right: Any, *, as_floats: bool = False) -> bool:
    """Unlike ``==``, this tells 1 from 1.0 and True, and takes NaN to equal NaN.

    ``as_floats`` is for a field that is declared as a float, where HELM writes 1 or 1.0 alike.

    >>> identical([1], [1.0]), identical([1], [1.0], as_floats=True), identical(1, True)
    (False, True, False)
    """
    if left is right:
        return True
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(
            identical(child, right[key], as_floats=as_floats) for key, child in left.items()
        )
    if isinstance(left, (list, tuple)) and type(left) is type(right):
        return len(left) == len(right) and all(
            identical(*pair, as_floats=as_floats) for pair in zip(left, right, strict=True)
        )
    if isinstance(left, float) and isinstance(right, float):
        return left.hex() == right.hex()
    if isinstance(left, bool) != isinstance(right, bool):
        return False
    is_same_kind = as_floats or isinstance(left, float) == isinstance(right, float)
    return is_same_kind and bool(left == right)


def exact_text(value: Any) -> str:
    """Text that two JSON values share if they are ``identical``. It is quicker for large ones."""
    return ujson.dumps(value, sort_keys=True)


def finite_json(value: Any) -> Any:
    """Spell NaN and the infinities as strings, for output that any JSON parser must read."""
    if isinstance(value, dict):
        return {key: finite_json(child) for key, child in value.items()}
    if isinstance(value, (list, tuple)):
        return [finite_json(child) for child in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def one_or_many(given: object) -> list[Any]:
    """An argument that takes one name or path, or several, as a list."""
    is_many = isinstance(given, Iterable) and not isinstance(given, (str, bytes, os.PathLike))
    return list(cast(Iterable[Any], given)) if is_many else [given]


def check_data(value: Any) -> None:
    """Refuse all but nested dicts and lists of strings and finite numbers."""
    _check_field("data", value, _check_data_leaf)


def check_args(value: Any) -> None:
    """Refuse all but a dict of JSON values."""
    _check_field("args", value, _check_json_leaf)


def parse_args_text(text: str) -> dict[str, Any]:
    """Read ``args`` in its second spelling, JSON text."""
    try:
        args = json.loads(text, object_pairs_hook=unique_keys)
    except RecursionError:
        raise CompatError(TOO_DEEP, keys=("args",)) from None
    except ValueError as error:
        raise CompatError(f"the text is not usable as JSON: {error}", keys=("args",)) from None
    if not isinstance(args, dict):
        raise mismatch("an object or its JSON text", args).within("args")
    return args


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object. Parsers keep only the last of a repeated key, which loses a value."""
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise CompatError(f"the key {describe(key)} appears twice in one object")
            seen.add(key)
    return members


def _check_field(name: str, value: Any, check_leaf: Callable[[Any], None]) -> None:
    if value is None:
        return
    try:
        if not isinstance(value, dict):
            raise mismatch("an object", value)
        _copy(value, check_leaf, 0)
    except CompatError as error:
        raise error.within(name) from None


def _copy(value: Any, check_leaf: Callable[[Any], None], depth: int) -> Any:
    if not isinstance(value, (dict, list)):
        check_leaf(value)
        return value
    if depth >= MAX_DEPTH:
        raise CompatError(TOO_DEEP)
    is_dict = isinstance(value, dict)
    copied = {}
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        if is_dict and not isinstance(key, str):
            raise CompatError(f"the key {key!r} is not a string; use str(key)")
        try:
            copied[key] = child if type(child) is str else _copy(child, check_leaf, depth + 1)
        except CompatError as error:
            # A path of a hundred keys would bury the message.
            raise (error if error.reason == TOO_DEEP else error.within(key)) from None
    return copied if is_dict else list(copied.values())


def _check_json_leaf(value: Any) -> None:
    if value is not None and not isinstance(value, (str, int, float)):
        raise CompatError(f"JSON cannot hold {describe(value)}; {_hint(value)}")


def _check_data_leaf(value: Any) -> None:
    if isinstance(value, (str, int)) and not isinstance(value, bool):
        return
    if not (isinstance(value, float) and math.isfinite(value)):
        raise CompatError(
            f"data holds only strings and finite numbers, not {describe(value)}; {_hint(value)}"
        )


def _hint(value: Any) -> str:
    if isinstance(value, bool):
        return 'use 0 and 1, or "true" and "false"'
    if value is None or isinstance(value, float):
        return "leave the key out, or use a string"
    if isinstance(value, (tuple, set, frozenset)):
        return "use a list"
    return "convert it to a dict, a list, a string or a number"
