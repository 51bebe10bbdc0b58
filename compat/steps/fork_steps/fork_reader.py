"""Judges what the steps wrote by the fork's own snapshot."""

from collections.abc import Iterable, Iterator
from typing import Any

from compat.errors import describe
from compat.model.findings import Finding
from compat.paths import Keys, grouped_path
from compat.schemas import predictions
from compat.schemas.objects import Gathered, MistypedAtPath, gather
from compat.schemas.snapshot import Snapshot
from compat.steps.driver import ErrorAtPath

_WARNINGS = {
    "drop": "kept in the file, but the fork's reader ignores it; no step carries this value",
    "change": "kept as it is, but the fork's reader reads it as another value",
}


def notes_of_fork(
    snapshot: Snapshot, file: str, before: Any, after: Any, keys: Keys
) -> Iterator[Finding]:
    """What the fork's reader will pass over in ``after``, which the steps made of ``before``.

    Raises ``CompatError`` where that reader would crash, or the steps have broken a type.
    """
    gathered = list(gather(snapshot, file, after, keys))
    if misfits := list(_misfits(snapshot, gathered)):
        # HELM does not enforce its types, so a stored file may have misfits of its own.
        stored = {each[:2] for each in _misfits(snapshot, gather(snapshot, file, before, keys))}
        for path, json_type, problem in misfits:
            if (path, json_type) not in stored:
                raise ErrorAtPath(f"after the steps, {problem}", path)
    for each in (each for found in gathered for each in predictions.predict(snapshot, file, found)):
        if predictions.is_sure_crash(each):
            raise ErrorAtPath(f"the fork cannot read this: {each.message}", each.path)
        if each.kind in _WARNINGS:
            yield Finding("fork-reader", each.path, _WARNINGS[each.kind], each.count)


def _misfits(snapshot: Snapshot, gathered: Iterable[Gathered]) -> Iterator[tuple[str, Any, str]]:
    """The path of each, the type of the value there if there is one, and what is wrong."""
    for found in gathered:
        if isinstance(found, MistypedAtPath):
            value = found.values[0]
            problem = f"this holds {describe(value)}, where the fork has {found.declared}"
            yield grouped_path(found.keys), type(value), problem
            continue
        for key, field in snapshot.classes[found.class_name].items():
            if field.is_required and found.lacking(key):
                problem = "this key is missing, and the fork needs it"
                yield grouped_path((*found.keys, key)), None, problem
