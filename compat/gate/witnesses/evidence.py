"""Run a finding's witnesses through a real reader, and say what happened."""

import json
from typing import Any

from compat.check.differences import Difference, differences
from compat.errors import describe
from compat.gate.changes import BreakingChange, Evidence, Witness
from compat.gate.process import Crash, Process
from compat.paths import ABSENT, json_path, value_at
from compat.values import identical

_LONGEST_ERROR = 300
_PREFERENCE = ("crash", "dropped", "changed", "unchanged", "not-run")


def is_float_of_int(before: Any, after: Any) -> bool:
    return type(before) is int and type(after) is float and before == after


def is_same_value(stored: Any, read: Any) -> bool:
    if stored is ABSENT or read is ABSENT:
        return stored is read
    return identical(stored, read) or is_float_of_int(stored, read)


def _short(function: str) -> str:
    return function.rpartition(".")[2]


def of_crash(crash: Crash) -> Evidence:
    error = crash.error.partition("\n")[0][:_LONGEST_ERROR]
    return Evidence("crash", f"{_short(crash.step)} raises {error}")


def of_difference(difference: Difference, reader: str, writer: str) -> Evidence:
    route = f"in a round trip through {_short(reader)} and {_short(writer)}"
    if difference.kind == "removed":
        return Evidence("dropped", f"{difference.path} is lost {route}")
    before = "absent" if difference.kind == "added" else describe(difference.before)
    change = f"from {before} to {describe(difference.after)}"
    return Evidence("changed", f"{difference.path} goes {change} {route}")


def prove(finding: BreakingChange, process: Process | None) -> None:
    """Attach the evidence of the first witness that fails, and put that witness first."""
    tried = []
    for witness in finding.witnesses:
        tried.append((_run(witness, process), witness))
        if tried[-1][0].effect in ("crash", "dropped", "changed"):
            break
    finding.evidence, best = min(tried, key=lambda pair: _PREFERENCE.index(pair[0].effect))
    finding.witnesses.sort(key=lambda witness: witness is not best)


def _run(witness: Witness, process: Process | None) -> Evidence:
    if process is None:
        return Evidence("not-run", "to run the old reader, give its source folder to --against")
    reader = process.schema["files"].get(witness.file, {}).get("reader")
    if reader is None:
        return Evidence("not-run", f"this code has no reader for {witness.file}")
    is_helm = bool(process.schema["libraries"])
    if witness.action == "AdapterFactory" and not (
        is_helm and "adapter_methods" in process.locations
    ):
        return Evidence("not-run", "this code has no AdapterFactory to try the method on")
    # A reader of the whole file never picks a subclass, so its object is read alone.
    cls, start = witness.subclass or (None, ())
    part = witness._replace(
        document=value_at(witness.document, start), keys=witness.keys[len(start) :]
    )
    outcome = process.run(part.file, part.document, part.action, part.keys, cls)
    if outcome.crash:
        return of_crash(outcome.crash)
    for writer, text in outcome.written.items():
        if not witness.action and (difference := _difference(part, json.loads(text))):
            difference = difference._replace(keys=(*start, *difference.keys))
            return of_difference(difference, reader, writer)
    return Evidence(
        "unchanged", f"{_short(reader)} still reads {json_path(witness.keys)} correctly"
    )


def _difference(witness: Witness, written: Any) -> Difference | None:
    was_absent = value_at(witness.document, witness.keys) is ABSENT
    meant, got = witness.meant, value_at(written, witness.keys)
    if meant is ABSENT:
        return None
    if got is ABSENT and not was_absent:
        return Difference("removed", witness.keys, meant, None)
    for each in differences(meant, None if got is ABSENT else got):
        # Keys that the reader adds to a value that was there are only its defaults.
        if (was_absent or each.kind != "added") and not is_float_of_int(each.before, each.after):
            return each._replace(keys=(*witness.keys, *each.keys))
    return None
