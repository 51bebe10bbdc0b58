"""What a reader did with a case, and whether that is right."""

import dataclasses
import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from compat.check.differences import Difference, differences
from compat.check.suite.manifest import ConformanceCase
from compat.codec import to_json
from compat.errors import describe
from compat.model.file_types import FILE_TYPES
from compat.model.shapes import (
    FieldRule,
    TypedObject,
    field_rules,
    objects_within,
    shape_of,
)
from compat.paths import ABSENT, value_at
from compat.values import identical, unique_keys

_FAULT_KINDS = {"removed": "lost", "added": "invented"}


class Answer(NamedTuple):
    """What a reader did with a document. ``content`` is its output, or else the reason."""

    kind: Literal["written", "refused", "crashed", "hung"]
    content: str | bytes


def hang(timeout: float) -> Answer:
    return Answer("hung", f"no answer within {timeout:g} s; --timeout allows more")


def ending(status: int) -> str:
    """How a process ended, from its return code."""
    return f"killed by signal {-status}" if status < 0 else f"exit status {status}"


class Fault(NamedTuple):
    """One reason why a case fails. It has a JSON path if it concerns one value."""

    kind: str
    message: str
    path: str | None = None

    def __str__(self) -> str:
        return f"{' '.join(filter(None, [self.kind, self.path]))}: {self.message}"


def judge(case: ConformanceCase, answer: Answer) -> list[Fault]:
    """The case passes if there is no fault."""
    if answer.kind == "refused" and not case.is_valid:
        return []
    if answer.kind != "written":
        return [Fault(answer.kind, str(answer.content))]
    if not case.is_valid:
        return [Fault("accepted", "the document is invalid, and the reader did not refuse it")]
    if not answer.content.strip():
        return [Fault("unreadable", "the reader wrote nothing")]
    stored = json.loads(case.text)
    migrated = json.loads(case.migrated_path.read_bytes()) if case.migrated_path else None
    try:
        written = json.loads(answer.content, object_pairs_hook=unique_keys)
        return faults_of(written, case.file_name, stored, migrated)
    except (ValueError, RecursionError, OverflowError) as error:
        return [Fault("unreadable", f"the reader's output is not one JSON document: {error}")]


def faults_of(written: Any, file_name: str, stored: Any, migrated: Any = None) -> list[Fault]:
    """How ``written`` differs from the closer of the document's right forms."""
    forms = [stored] if migrated is None else [stored, migrated]
    return min((_compare(form, written, file_name, forms) for form in forms), key=len)


def _compare(expected: Any, written: Any, file_name: str, forms: list[Any]) -> list[Fault]:
    found = differences(expected, written)
    classes = (
        {typed.keys: typed.cls for typed in typed_objects(expected, file_name)} if found else {}
    )
    faults = []
    for difference in found:
        cls = classes.get(difference.keys[:-1]) if difference.keys else None
        rule = field_rules(cls).get(str(difference.keys[-1])) if cls else None
        if not (rule and _is_allowed(difference, rule, forms[0], forms[-1])):
            kind = _FAULT_KINDS.get(difference.kind, difference.kind)
            faults.append(Fault(kind, _summary(difference, forms[-1]), difference.path))
    return faults


def _is_allowed(difference: Difference, rule: FieldRule, stored: Any, migrated: Any) -> bool:
    """A declared field may come or go where its absence says the same as its value."""
    keys = difference.keys
    if difference.kind == "removed":
        if rule.optional:
            return difference.before is None
        # A reader may migrate in part, and leave out a key that only migration adds.
        parent = value_at(stored, keys[:-1])
        return rule.has_default and isinstance(parent, dict) and rule.name not in parent
    if difference.kind != "added":
        return False
    meant = value_at(migrated, keys)
    if meant is not ABSENT:
        # Today's default is wrong where the old release meant something else.
        return not (rule.required or rule.optional) and identical(meant, difference.after)
    return not rule.required and _is_default(difference.after, rule)


def _is_default(value: Any, rule: FieldRule) -> bool:
    default = rule.default()
    if dataclasses.is_dataclass(default):
        default = json.loads(to_json(default))
    # HELM declares the default of some float fields as a whole number.
    as_float = float in rule.plain_types and type(value) in (int, float) and value == default
    return as_float or identical(value, default)


def _summary(difference: Difference, migrated: Any) -> str:
    if difference.kind == "added" and (meant := value_at(migrated, difference.keys)) is not ABSENT:
        return f"{describe(difference.after)}, where the old file means {describe(meant)}"
    return difference.summary


def typed_objects(document: Any, file_name: str) -> Iterator[TypedObject]:
    """Each parent comes before its children, and the caller may edit it in between."""
    return objects_within(document, shape_of(FILE_TYPES[file_name]))
