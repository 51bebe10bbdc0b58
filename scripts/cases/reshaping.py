"""Edits that change which keys and items a document has, in every class at once."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from compat.model import AdapterSpec, MediaObject
from compat.model.file_types import FILE_TYPES
from compat.model.shapes import (
    FieldRule,
    Free,
    Items,
    Leaf,
    Nested,
    Shape,
    field_rules,
    nested_class,
    shape_of,
)
from scripts.cases.drafts import Edit, typed_objects
from scripts.cases.fills import is_constrained

# Sorting by value or by length, reversing, and dropping repeats each change such a list.
RANKS = (2, 1, 3, 3)
UNSORTED = {
    "Words": ["bb", "a", "ccc", "ccc"],
    "Numbers": [2, 1, 3, 3],
    "Objects": [{"Id": 2}, {"Id": 1}, {"Id": 3}, {"Id": 3}],
    "Pairs": [["b", 2], ["a", 1]],
    "Single": ["only"],
}
_SPLITS = {1: "test", 2: "train", 3: "valid"}


def _each_field(change: Callable[[dict[str, Any], FieldRule], None]) -> Edit:
    def edit(document: Any, file_name: str) -> None:
        for _, cls, value in typed_objects(document, file_name):
            for rule in field_rules(cls).values():
                # Media needs its text or location, and a state its records.
                if rule.name in value and cls is not MediaObject and rule.name != "request_states":
                    change(value, rule)

    return edit


def _removing(is_unwanted: Callable[[FieldRule], bool]) -> Edit:
    return _each_field(lambda value, rule: value.pop(rule.name) if is_unwanted(rule) else None)


def without(*names: str) -> Edit:
    return _removing(lambda rule: rule.name in names)


def _is_plain(rule: FieldRule) -> bool:
    return nested_class(rule.shape) is None


def _is_innermost_list(rule: FieldRule) -> bool:
    cls = nested_class(rule.shape)
    inner = field_rules(cls).values() if cls else ()
    return isinstance(rule.shape, (Items, Free)) and not any(
        isinstance(field.shape, Items) for field in inner
    )


def _may_be_absent(rule: FieldRule) -> bool:
    return rule.optional or rule.has_default


without_optional = _removing(lambda rule: rule.optional and rule.name not in ("result", "id"))
absent_values = _removing(lambda rule: _may_be_absent(rule) and _is_plain(rule))
absent_lists = _removing(lambda rule: _may_be_absent(rule) and _is_innermost_list(rule))
absent_objects = _removing(_may_be_absent)


def _setting(applies: Callable[[FieldRule], bool], new: Callable[[FieldRule], Any]) -> Edit:
    return _each_field(
        lambda value, rule: value.update({rule.name: new(rule)}) if applies(rule) else None
    )


def _empty(rule: FieldRule) -> Any:
    return rule.shape.container() if isinstance(rule.shape, Items) else {}


null_values = _setting(lambda rule: rule.optional and _is_plain(rule), lambda rule: None)
null_objects = _setting(lambda rule: rule.optional, lambda rule: None)
empty_inner_lists = _setting(_is_innermost_list, _empty)
empty_outer_lists = _setting(lambda rule: isinstance(rule.shape, (Items, Free)), _empty)
default_values = _setting(
    lambda rule: rule.has_default and not rule.optional and _is_plain(rule), FieldRule.default
)


def unknown_keys(document: Any, file_name: str) -> None:
    for n, (_, _, value) in enumerate(typed_objects(document, file_name)):
        value |= {"fork_note": f"Note {n}", "forkExtra": {"A": [n, None]}, "_fork": None}


def unsorted_lists(document: Any, file_name: str) -> None:
    """Give each list four items. Only the first keeps its own long lists, to stay small."""
    shape = shape_of(FILE_TYPES[file_name])
    changed = _unsorted(document, shape, None, "")
    if isinstance(document, list):
        document[:] = changed
    else:
        document.update(changed)


def _unsorted(value: Any, shape: Shape, rank: int | None, name: str) -> Any:
    """``rank`` is that of the enclosing item. Every value within it sorts as the rank does."""
    if isinstance(shape, Items) and isinstance(value, list):
        if rank not in (None, RANKS[0]) or not value:
            return [_unsorted(item, shape.item, rank, name) for item in value[:1]]
        # A repeated request state would make the case a third larger.
        ranks = RANKS[:3] if name == "request_states" and rank is None else RANKS
        return [_unsorted(value[0], shape.item, rank, name) for rank in ranks]
    if isinstance(shape, Items) and isinstance(value, dict):
        return {key: _unsorted(item, shape.item, rank, name) for key, item in value.items()}
    if isinstance(shape, Nested) and isinstance(value, dict):
        return _unsorted_object(value, shape.cls, rank)
    if isinstance(shape, Free):
        return deepcopy(UNSORTED) if rank in (None, RANKS[0]) else {}
    if rank is None or not isinstance(shape, (Leaf, Nested)) or value is None:
        return value
    if name in ("split", "eval_splits"):
        return _SPLITS[rank]
    if name == "tags" and rank == 1:
        return "correct"
    if name in ("class_name", "location", "base64_images"):
        return value + " abc"[rank] * 4 * rank
    if isinstance(value, str):
        return " abc"[rank] * rank
    if isinstance(value, float):
        return round(value + rank / 1000, 3)
    return value if isinstance(value, bool) else value + rank


def _unsorted_object(value: dict[str, Any], cls: type, rank: int | None) -> dict[str, Any]:
    rules, result = field_rules(cls), {}
    for name, child in value.items():
        rule = rules.get(name)
        is_sortable = name in ("split", "eval_splits", "class_name", "location", "base64_images")
        if rule is None or (is_constrained(cls, name) and not is_sortable):
            result[name] = child
        elif rank in (None, RANKS[0]) or not rule.optional or _identifies(cls, rule):
            result[name] = _unsorted(child, rule.shape, rank, name)
    return result


def _identifies(cls: type, rule: FieldRule) -> bool:
    """Whether a reader might sort by this optional field."""
    return isinstance(rule.shape, Leaf) and cls is not AdapterSpec
