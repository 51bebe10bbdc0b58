"""The values that a codec loses from a document, although a snapshot declares their fields."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from compat.check.differences import Difference, differences
from compat.gate.changes import Evidence
from compat.gate.process import Outcome
from compat.gate.witnesses import evidence
from compat.gate.witnesses.corpus import CorpusDocument
from compat.paths import Keys
from compat.schemas.snapshot import Snapshot
from compat.schemas.types import Type
from compat.schemas.validation import Destination, fits, follow, misfits

UNKNOWN_KEYS = "unknown keys"
_GENERATED = "generated "


# What a round trip can do to a field, the mildest first. "filled" gives an absent key a value
# other than its default.
HARMS = ("filled", "changed", "dropped", "crash")
# A fault of the fork's steps, which no snapshot records.
BY_STEP = "step"
_HARM_OF = {"added": "filled", "removed": "dropped", "changed": "changed", "retyped": "changed"}


class Loss(NamedTuple):
    path: str
    harm: str
    evidence: Evidence
    keys: Keys = ()
    # The fields whose change would explain it: its own or, if it is no longer declared, any above.
    fields: tuple[str, ...] = ()

    # The class of the generated document that crashed. A known crash on it excuses no other.
    sample_of: str | None = None

    @property
    def recorded_as(self) -> str:
        return _GENERATED + self.sample_of if self.sample_of else self.path

    def is_among(self, known: dict[str, str]) -> bool:
        """Whether the same or worse is known to happen at this path."""
        return self.harm in HARMS and known.get(self.recorded_as) in HARMS[HARMS.index(self.harm) :]


def refused_classes(snapshot: Snapshot) -> set[str]:
    """The classes on whose generated object the snapshot's own reader was seen to raise."""
    recorded = (path for file in snapshot.files.values() for path in file.losses)
    return {path.removeprefix(_GENERATED) for path in recorded if path.startswith(_GENERATED)}


def can_read(snapshot: Snapshot, file: str, document: Any) -> bool:
    entry = snapshot.files.get(file)
    if entry is None or entry.reader is None:
        return False
    converts = entry.reader != "dacite"
    return all(
        converts and misfit.kind == "not-text" for misfit in misfits(snapshot, entry.type, document)
    )


class RoundTrip:
    """One document through one codec, to be judged against any number of snapshots."""

    def __init__(self, original: CorpusDocument, outcome: Outcome, reader: Snapshot) -> None:
        self.original = original
        self.crash = outcome.crash
        self._reader = reader
        self._differences: list[tuple[str, Difference]] = []
        writers = {text: writer for writer, text in reversed(outcome.written.items())}
        for text, writer in reversed(writers.items()):
            found = differences(original.document, json.loads(text))
            self._differences += [(writer, each) for each in found]

    def is_admitted_by(self, baseline: Snapshot) -> bool:
        return can_read(baseline, *self.original[:2])

    def losses(self, baseline: Snapshot) -> Iterator[Loss]:
        file, document = self.original.file, self.original.document
        entry = baseline.files[file]
        if self.crash:
            path, shown = self.crash.place or file, evidence.of_crash(self.crash)
            yield Loss(path, "crash", shown, sample_of=self.original.fills)
        for writer, difference in self._differences:
            destination = follow(baseline, entry.type, document, difference.keys)
            if destination.type is None:
                if not entry.keeps_unknown_keys or difference.kind == "added":
                    continue
            elif self._is_harmless(baseline, destination, difference):
                continue
            paths = tuple(field.path for field in destination.fields)
            path = UNKNOWN_KEYS if destination.type is None else (file, *paths)[-1]
            if self._declared(difference.keys) is not None:
                paths = paths[-1:]
            function = self._reader.files[file].reader or ""
            shown = evidence.of_difference(difference, function, writer)
            yield Loss(path, _HARM_OF[difference.kind], shown, difference.keys, paths)

    def _declared(self, keys: Keys) -> Type | None:
        root = self._reader.files[self.original.file].type
        return follow(self._reader, root, self.original.document, keys).type

    def _is_harmless(
        self, baseline: Snapshot, destination: Destination, difference: Difference
    ) -> bool:
        assert destination.type
        before, after = difference.before, difference.after
        if difference.kind == "added":
            # A default that is an object grows with its class, which the schema rules judge.
            default = destination.own.when_absent if destination.own else None
            return destination.own is not None and (
                after in (None, default) or isinstance(default, dict)
            )
        if difference.kind == "removed" and before is None and destination.own:
            return True
        if evidence.is_float_of_int(before, after):
            declared = self._declared(difference.keys)
            return bool(declared and any(each.kind == "float" for each in declared.members))
        # Nothing was promised for a value that is not of the declared type.
        return not fits(baseline, destination.type, before)
