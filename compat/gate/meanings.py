"""What the gate can say about a change beyond its types: where values go, and which occur."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import partial
from itertools import combinations, takewhile
from typing import Any

from compat.errors import CompatError
from compat.gate import corpus
from compat.gate.findings import BreakingChange, Evidence, Witness
from compat.gate.process import Process
from compat.gate.round_trips import is_same_value, prove
from compat.gate.rules import is_text_to_choices
from compat.gate.trials import TrialSite
from compat.gate.units import units_in
from compat.gate.witnesses import DEEPEST, class_places, sample_field, sites_of, varied_objects
from compat.model.notes import Notes, counted, some_of
from compat.paths import Keys, json_path, leaves, value_at
from compat.schemas.objects import ObjectsAtPath, gather
from compat.schemas.snapshot import Field, Snapshot
from compat.schemas.validation import misfits
from compat.steps.fork import ForkSteps
from compat.steps.losses import changed_places, quoted
from compat.values import identical

_LOST_FIELD = ("field-removed", "field-renamed")
_MAY_BE_MOVED = (*_LOST_FIELD, "type-changed", "type-narrowed")
# HELM writes these in seconds, although the names do not say so.
_HELMS_UNITS = {
    "RequestResult.request_time": {"s"},
    "RequestResult.request_datetime": {"s"},
    "RequestResult.batch_request_time": {"s"},
}
_MOST_MISFITS = 1000


def resolve_codec_moves(
    changes: list[BreakingChange], baseline: Snapshot, candidate: Snapshot, process: Process
) -> None:
    """Pass each finding whose values the candidate's own codec reads into a new field."""
    filled: dict[str, Evidence] = {}
    backward = [change for change in changes if change.direction == "backward"]
    for change in backward:
        if change.rule in _MAY_BE_MOVED and change.evidence.effect != "crash":
            fields = _resolve_move(change, baseline, candidate, process)
            filled |= dict.fromkeys(fields, change.evidence)
    for change in backward:
        if (change.rule, change.evidence.effect) == ("required-field-added", "unchanged"):
            change.evidence = filled.get(change.path, change.evidence)


def _resolve_move(
    change: BreakingChange, baseline: Snapshot, candidate: Snapshot, process: Process
) -> list[str]:
    """Returns the candidate's fields that receive the value, if it arrives in every file."""
    moves, unmoved = [], []
    for subject, site in sites_of(change, baseline):
        if site.place.file not in candidate.files:
            continue
        at, place = TrialSite(site, baseline, candidate, process), site.field(baseline, subject.key)
        value = sample_field(baseline, baseline.classes[site.cls][subject.key], DEEPEST)
        witness = Witness(at.file, place.document(value), place.keys, value)
        stored = at.follow(at.baseline, witness.document, place.keys)
        if not at.has_reader or at.is_lost_anyway(stored):
            continue
        if target := _codecs_target(at, subject.key, [value, *subject.values]):
            moves.append((at, witness, target))
        else:
            unmoved.append(witness)
    if moves and unmoved:
        # Show a file whose reader does not move it.
        change.witnesses[:0] = unmoved
        prove(change, process)
    if unmoved or not moves:
        return []
    for at, witness, _ in moves:
        key = str(witness.keys[-1])
        if detail := at.changed_absence(key, partial(_attributes, at), is_read=True):
            change.evidence = Evidence("changed", detail)
            return []
    at, witness, target = moves[0]
    held = _attributes(at, witness.document)
    detail = f"{json_path(witness.keys)} = {quoted(witness.meant)} is read as {json_path(target)}"
    change.evidence = Evidence("moved", f"{detail} = {quoted(value_at(held, target))}")
    change.witnesses.insert(0, witness)
    change.arrivals = [(target, value_at(held, target))]
    return [field.path for field in at.follow(at.candidate, held, target).fields]


def _attributes(at: TrialSite, document: Any) -> Any:
    reading = at.read(document)
    return document if isinstance(reading, Evidence) else reading["attributes"]


def _codecs_target(at: TrialSite, key: str, plain: list[Any]) -> Keys | None:
    """The one place at which the reader holds each value of the key, and the writers write it."""
    place = at.site.field(at.baseline, key)
    varied = (node.get(key) for node in varied_objects(at.baseline, at.site.cls, [key], {}))
    readings: list[tuple[Any, dict[str, Any]]] = []
    changed: list[Keys] = []
    for value in (*plain, *(value for value in varied if value is not None)):
        reading = at.read(place.document(value))
        if isinstance(reading, Evidence):
            # A constructor may refuse made-up values.
            if value in plain:
                return None
            continue
        readings.append((value, reading))
        first, held = readings[0][1]["attributes"], reading["attributes"]
        if not identical(value, plain[0]):
            changed += [keys for keys, _, _ in changed_places(first, held)]
            if not changed:
                return None
    if not changed:
        return None
    columns = takewhile(lambda keys: len(set(keys)) == 1, zip(*changed, strict=False))
    target = tuple(keys[0] for keys in columns)
    for value, reading in readings:
        held = reading["attributes"]
        declared = at.follow(at.candidate, held, target).type
        if not declared or any(misfits(at.candidate, declared, value_at(held, target))):
            return None
        if not all(_holds(value_at(written, target), value) for written in reading.values()):
            return None
    # A reader that lets a value through as it is has not moved it.
    is_converted = any(
        value_at(reading["attributes"], place.keys) != value for value, reading in readings
    )
    return target if is_converted else None


def _holds(held: Any, value: Any) -> bool:
    """Whether each text, number and flag of ``value`` is within ``held``, in its order."""
    rest = (leaf for _, leaf in leaves(held))
    stored = (leaf for _, leaf in leaves(value) if leaf not in (None, [], {}))
    return all(any(is_same_value(leaf, other) for other in rest) for leaf in stored)


def check_new_names(findings: list[BreakingChange], notes: Notes) -> None:
    """Fail a step that keeps each value, but under a name that gives it another meaning."""
    carried = [
        finding
        for finding in findings
        if finding.is_resolved and finding.rule in _LOST_FIELD and _new_name(finding)
    ]
    for finding in carried:
        _check_unit(finding)
    _check_swaps(carried, notes)


def _new_name(finding: BreakingChange) -> str:
    """The new field that the value arrives in: one beside the lost field, or else its only one."""
    ways = [[key for key in keys if isinstance(key, str)] for keys, _ in finding.arrivals]
    beside = (name for name in finding.candidates if any(name in way for way in ways))
    return next(beside, ways[0][-1] if len(ways) == 1 else "")


def _check_unit(finding: BreakingChange) -> None:
    """A number cannot stay the same when its unit changes."""
    old_name, new_name = finding.path.rpartition(".")[2], _new_name(finding)
    old, new = _HELMS_UNITS.get(finding.path) or units_in(old_name), units_in(new_name)
    stored, (_, arrived) = finding.witnesses[0].meant, finding.arrivals[0]
    if old and new and old.isdisjoint(new) and type(stored) in (int, float) and stored == arrived:
        detail = f"{old_name} is in {min(old)} and {new_name} in {min(new)}"
        finding.evidence = Evidence("changed", f"{detail}, but {quoted(stored)} stays the same")
        finding.advice = f"use a `scale` step or, if the values are right, {_offer(finding)}"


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
            finding.advice = f"correct the two steps or, if they are right, {_offer(finding)}"


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old, new).ratio()


def advise_on_enums(
    findings: list[BreakingChange],
    baselines: Sequence[Snapshot],
    candidate: Snapshot,
    roots: Sequence[str],
    steps: ForkSteps | None,
) -> None:
    """For each string that has become an enum, say whether all values under ``roots`` fit."""
    enums = [
        finding
        for finding in findings
        if finding.rule == "type-narrowed" and finding.is_breaking
        if any(_has_become_enum(finding, baseline, candidate) for baseline in baselines)
    ]
    if not roots:
        for finding in enums:
            finding.advice = (
                f"give --runs PATH to see whether your stored values fit; if so, {_offer(finding)}"
            )
        return
    counts: Counter[str] = Counter()
    strays: dict[str, Counter[str]] = {finding.path: Counter() for finding in enums}
    unread: list[CompatError] = []
    for field, value in _stored_values({*strays}, candidate, roots, steps, unread) if enums else ():
        counts[field.path] += 1
        for misfit in misfits(candidate, field.type, value):
            text, seen = quoted(value_at(value, misfit.keys)), strays[field.path]
            seen[text if text in seen or len(seen) < _MOST_MISFITS else "others"] += 1
    for finding in enums:
        values = counted(counts[finding.path], "value")
        if stray := strays[finding.path]:
            finding.advice = (
                f"of {values} in your runs, {stray.total():,} do not fit: {some_of(stray)}; "
                "add them to the enum, or write a `map` step"
            )
        elif unread:
            files = counted(len(unread), "file")
            finding.advice = f"{values} in your runs fit, but {files} cannot be read: {unread[0]}"
        elif counts[finding.path]:
            finding.advice = (
                f"all {values} in your runs fit; if you have no others, {_offer(finding)}"
            )
        else:
            finding.advice = (
                f"your runs hold no value of it; if you have no others, {_offer(finding)}"
            )


def _has_become_enum(finding: BreakingChange, baseline: Snapshot, candidate: Snapshot) -> bool:
    for subject in finding.subjects:
        old = baseline.classes.get(subject.cls, {}).get(subject.key)
        new = candidate.classes[subject.read_as][subject.key]
        if old and is_text_to_choices(old.type, new.type):
            return True
    return False


def _stored_values(
    paths: set[str],
    candidate: Snapshot,
    roots: Sequence[str],
    steps: ForkSteps | None,
    unread: list[CompatError],
) -> Iterator[tuple[Field, Any]]:
    """Every value of these fields in the runs, after the steps. ``unread`` gets the errors."""
    names = [
        file
        for file in candidate.files
        for cls, *_ in class_places(candidate, file)
        if any(field.path in paths for field in candidate.classes[cls].values())
    ]
    for root in roots:
        parts = corpus.all_parts(root, names, unread.append)
        for file, part in corpus.migrated_parts(parts, steps, unread.append) if steps else parts:
            for found in gather(candidate, file, part.value, part.keys):
                if isinstance(found, ObjectsAtPath):
                    for key, field in candidate.classes[found.class_name].items():
                        values = found.values(key) if field.path in paths else ()
                        yield from ((field, value) for value in values if value is not None)


def _offer(finding: BreakingChange) -> str:
    return (
        "accept the finding under [[tool.helm-compat.gate.accept]] in pyproject.toml, with "
        f'rule = "{finding.rule}", path = "{finding.path}" and a reason'
    )
