"""The evidence for a finding: what the real reader and its writers do to the witness."""

from functools import partial
from typing import Any

from compat.check.differences import Difference, differences
from compat.gate.findings import BreakingChange, Evidence, Subject
from compat.gate.process import Process
from compat.gate.round_trips import evidence_of, is_int_read_as_float
from compat.gate.trials import TrialSetup
from compat.gate.witnesses import FULL_DEPTH, Witness, sample_field, varied_objects
from compat.paths import ABSENT, Keys, json_path, leaves, value_at, walk
from compat.schemas.snapshot import Snapshot
from compat.steps.engine import Json
from compat.steps.losses import quoted
from compat.values import exact_text, identical

# The effects of a witness, the most telling first.
_EFFECTS = ("crash", "dropped", "changed", "unchanged", "not-run")
_MAY_BE_MOVED = ("field-removed", "field-renamed", "type-changed", "type-narrowed")


def attach_evidence(finding: BreakingChange, process: Process | None) -> None:
    """Run the witnesses until one fails, and put that witness first."""
    tried = []
    for witness in finding.witnesses:
        evidence = _run(witness, process)
        tried.append((evidence, witness))
        if evidence.effect in ("crash", "dropped", "changed"):
            break
    finding.evidence, best = min(tried, key=lambda pair: _EFFECTS.index(pair[0].effect))
    finding.witnesses.sort(key=lambda witness: witness is not best)


def _run(witness: Witness, process: Process | None) -> Evidence:
    if process is None:
        return Evidence("not-run", "to run the old reader, give its source folder to --against")
    entry = process.snapshot.files.get(witness.file)
    if not (entry and entry.reader):
        return Evidence("not-run", f"this code has no reader for {witness.file}")
    if witness.action == "AdapterFactory" and "adapter_methods" not in process.locations:
        return Evidence("not-run", "this code has no AdapterFactory to try the method on")
    # A reader of the whole file never picks a subclass, so its object is read alone.
    cls, depth = (witness.subclass.name, witness.subclass.depth) if witness.subclass else (None, 0)
    part, keys = value_at(witness.document, witness.keys[:depth]), witness.keys[depth:]
    outcome = process.run(witness.file, part, witness.action, keys, cls)
    if outcome.crash:
        return outcome.crash.evidence
    for writer, written in outcome.written.items():
        if not witness.action and (difference := _difference(witness, value_at(written, keys))):
            return evidence_of(difference, entry.reader, writer)
    reader = entry.reader.rpartition(".")[2]
    return Evidence("unchanged", f"{reader} still reads {json_path(witness.keys)} correctly")


def _difference(witness: Witness, written: Any) -> Difference | None:
    """The first way in which the written value is not the one that the witness meant."""
    was_absent = value_at(witness.document, witness.keys) is ABSENT
    if witness.meant is ABSENT:
        return None
    if written is ABSENT and not was_absent:
        return Difference("removed", witness.keys, witness.meant, None)
    for found in differences(witness.meant, None if written is ABSENT else written):
        # Keys that the reader adds to a value that was there are only its defaults.
        if (was_absent or found.kind != "added") and not is_int_read_as_float(found):
            return found._replace(keys=(*witness.keys, *found.keys))
    return None


def resolve_codec_moves(
    changes: list[BreakingChange], baseline: Snapshot, process: Process
) -> None:
    """Pass each finding whose values the candidate's own codec reads into a new field."""
    filled: dict[str, Evidence] = {}
    backward = [change for change in changes if change.direction == "backward"]
    for change in backward:
        if change.rule in _MAY_BE_MOVED and change.evidence.effect != "crash":
            fields = _resolve_move(change, baseline, process)
            filled |= dict.fromkeys(fields, change.evidence)
    for change in backward:
        if (change.rule, change.evidence.effect) == ("required-field-added", "unchanged"):
            change.evidence = filled.get(change.path, change.evidence)


def _resolve_move(change: BreakingChange, baseline: Snapshot, process: Process) -> list[str]:
    """Returns the candidate's fields that receive the value, if it arrives in every file."""
    moves, unmoved = [], []
    for subject, site in change.sites(baseline, process.snapshot):
        setup = TrialSetup(site, process)
        value = sample_field(baseline, site.fields[subject.key], FULL_DEPTH)
        witness = site.place_of(subject.key).witness(value)
        if not setup.has_reader or setup.is_lost_anyway(
            setup.old(witness.document).at(witness.keys)
        ):
            continue
        if move := _find_move(setup, subject, value):
            moves.append((setup, *move))
        else:
            unmoved.append(witness)
    if moves and unmoved:
        # Show a file whose reader does not move it.
        change.witnesses[:0] = unmoved
        attach_evidence(change, process)
    if unmoved or not moves:
        return []
    for setup, witness, _ in moves:
        key = str(witness.keys[-1])
        if detail := setup.changed_absence(key, partial(_as_read, setup), is_read=True):
            change.evidence = Evidence("changed", detail)
            return []
    setup, witness, target = moves[0]
    arrived = setup.new(_as_read(setup, witness.document)).at(target)
    detail = f"{json_path(witness.keys)} = {quoted(witness.meant)} is read as {json_path(target)}"
    change.evidence = Evidence("moved", f"{detail} = {quoted(arrived.value)}")
    change.witnesses.insert(0, witness)
    change.arrivals = [(target, arrived.value)]
    return arrived.field_paths


def _as_read(setup: TrialSetup, document: Any) -> Any:
    return setup.read(document).written.get("attributes", document)


def _find_move(setup: TrialSetup, subject: Subject, full: Any) -> tuple[Witness, Keys] | None:
    """A witness and its new place, if one move accounts for every value that does not stay.

    A move puts the value at another place, and may wrap each of its leaves in the same way, as when
    ``list[str]`` becomes ``list[Input]``. ``full`` is a value with all of its fields filled.
    """
    site, place, plain = setup.site, setup.site.place_of(subject.key), [full, *subject.values]
    varied = varied_objects(site.snapshot, site.cls, [subject.key], {})
    values = (*plain, *(node.get(subject.key) for node in varied))
    moved = []
    for value in {exact_text(value): value for value in values if value is not None}.values():
        outcome = setup.read(place.document(value))
        # A constructor may refuse the awkward values.
        if outcome.crash and value in plain:
            return None
        if not (outcome.crash or _arrives(setup, value, outcome.written, place.keys, ())):
            moved.append((value, outcome.written))
    # One value alone may be in another field by chance.
    if len(moved) < 2:
        return None
    value, written = moved[0]
    first_leaf, _ = next(leaves(value))
    for keys, _ in walk(written["attributes"]):
        for start in range(len(keys), 0, -1):
            end = start + len(first_leaf)
            if keys[start:end] == first_leaf and all(
                _arrives(setup, *reading, keys[:start], keys[end:]) for reading in moved
            ):
                return place.witness(value), keys[:start]
    return None


def _arrives(setup: TrialSetup, stored: Any, written: Json, target: Keys, wrapping: Keys) -> bool:
    """Whether the reader and each writer have the value at ``target``, in a field of its type."""
    for document in written.values():
        for keys, leaf in leaves(stored, target):
            if isinstance(leaf, (dict, list)):
                # The reader fills an empty object with defaults.
                held = value_at(document, keys)
                is_held = isinstance(held, dict) if leaf == {} else held == []
            else:
                # A writer leaves out None.
                held = value_at(document, (*keys, *wrapping))
                is_held = leaf is None or identical(leaf, held, as_floats=True)
            if not is_held:
                return False
    return not setup.new(written["attributes"]).at(target).misfits()
