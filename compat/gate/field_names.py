"""Slips that only the names of fields show: two renames that are swapped, and a changed unit.

No value is lost by either, so no trial finds them. A name can fail a finding, and never pass one.
"""

import re
from difflib import SequenceMatcher
from itertools import combinations

from compat.gate.findings import BreakingChange, Evidence
from compat.model.notes import Notes
from compat.steps.losses import quoted
from compat.values import identical

# The units, each with the spellings that a field's name may have.
_SPELLINGS = (
    # Time
    "ns nanos nanoseconds, us usec micros microseconds",
    "ms msec msecs millis millisec millisecond milliseconds",
    "s sec secs second seconds, min mins minute minutes, h hr hrs hour hours, day days",
    # Information
    "bit bits, nats, byte bytes, kb kilobytes, mb megabytes, gb gigabytes, kib, mib, gib",
    # Shares and counts
    "pct percent percentage, fraction, thousands, millions",
    # Cost
    "usd dollar dollars, cent cents, eur euro euros, joules, wh, kwh, kg",
)
_UNITS = {
    word: unit.split()[0] for unit in ",".join(_SPELLINGS).split(",") for word in unit.split()
}
# HELM writes these in seconds, although the names do not say so.
_IN_SECONDS = (
    "RequestResult.request_time",
    "RequestResult.request_datetime",
    "RequestResult.batch_request_time",
)


def units_in(name: str) -> set[str]:
    """The units among the words of a name, each in its first spelling."""
    words = map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))
    return {_UNITS[word] for word in words if word in _UNITS}


def check_new_names(findings: list[BreakingChange], notes: Notes) -> None:
    """Fail a step that keeps each value, but under a name that gives it another meaning."""
    carried = [
        finding
        for finding in findings
        if finding.is_resolved and finding.rule in ("field-removed", "field-renamed")
        if _new_name(finding)
    ]
    for finding in carried:
        _check_unit(finding)
    _check_swaps(carried, notes)


def _new_name(finding: BreakingChange) -> str:
    """The new field that the value arrives in: one beside the lost field, or else its only one."""
    paths = [[key for key in keys if isinstance(key, str)] for keys, _ in finding.arrivals]
    beside = (name for name in finding.candidates if any(name in path for path in paths))
    return next(beside, paths[0][-1] if len(paths) == 1 else "")


def _check_unit(finding: BreakingChange) -> None:
    """A number cannot stay the same when its unit changes."""
    old_name, new_name = finding.path.rpartition(".")[2], _new_name(finding)
    old, new = {"s"} if finding.path in _IN_SECONDS else units_in(old_name), units_in(new_name)
    stored, (_, arrived) = finding.witnesses[0].meant, finding.arrivals[0]
    is_same_number = type(stored) in (int, float) and identical(stored, arrived, as_floats=True)
    if old and new and old.isdisjoint(new) and is_same_number:
        detail = f"{old_name} is in {min(old)} and {new_name} in {min(new)}"
        finding.evidence = Evidence("changed", f"{detail}, but {quoted(stored)} stays the same")
        finding.advice = f"use a `scale` step or, if the values are right, {finding.how_to_accept}"


def _could_be_swapped(one: BreakingChange, other: BreakingChange) -> bool:
    """Whether two fields of one class and type have become two fields of one object."""
    if one.path.rpartition(".")[0] != other.path.rpartition(".")[0]:
        return False
    if _new_name(one) in one.candidates:
        return _new_name(other) in one.candidates
    (keys, value), (other_keys, other_value) = one.arrivals[0], other.arrivals[0]
    return keys[:-1] == other_keys[:-1] and keys != other_keys and type(value) is type(other_value)


def _check_swaps(carried: list[BreakingChange], notes: Notes) -> None:
    """No value shows which of two new fields of one type an old one has become.

    Their names may show a slip. That fails the gate, since the values would change their meaning.
    """
    for one, other in combinations(carried, 2):
        if not _could_be_swapped(one, other):
            continue
        owner, _, first = one.path.rpartition(".")
        second = other.path.rpartition(".")[2]
        new_first, new_second = _new_name(one), _new_name(other)
        choices = [f"{first} is read as {new_first}", f"{second} is read as {new_second}"]
        taken = _likeness(first, new_first) + _likeness(second, new_second)
        if _likeness(first, new_second) + _likeness(second, new_first) <= taken:
            doubt = "so the gate cannot tell which became which; check that they are not swapped"
            notes.add(f"fields of {owner} have one type, {doubt}", *choices)
            continue
        for finding in (one, other):
            finding.evidence = Evidence("changed", f"{' and '.join(choices)}; they look swapped")
            finding.advice = f"correct the two steps or, if they are right, {finding.how_to_accept}"


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old, new).ratio()
