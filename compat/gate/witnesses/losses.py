"""What a codec loses from a document that a snapshot says it should keep."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from compat.conformance.differences import Difference, differences
from compat.gate.candidate.process import Outcome
from compat.gate.changes import Evidence
from compat.gate.witnesses import evidence
from compat.gate.witnesses.corpus import CorpusDocument
from compat.model.paths import Keys
from compat.schemas.fitting import Destination, fits, follow, misfits
from compat.schemas.snapshot import Snapshot
from compat.schemas.types import Type

UNKNOWN_KEYS = "unknown keys"


# What a round trip can do to a field, the mildest first. "filled" gives an absent key a value
# other than its default.
HARMS = ("filled", "changed", "dropped", "crash")
_HARM_OF = {"added": "filled", "removed": "dropped", "changed": "changed", "retyped": "changed"}


class Loss(NamedTuple):
    path: str
    harm: str
    evidence: Evidence
    keys: Keys = ()
    # The fields whose change would explain it: its own or, if it is no longer declared, any above.
    fields: tuple[str, ...] = ()

    # A constructor may refuse one generated document. That must excuse no other crash.
    sample_of: str | None = None

    @property
    def recorded_as(self) -> str:
        return f"generated {self.sample_of}" if self.sample_of else self.path

    def is_among(self, known: dict[str, str]) -> bool:
        """Whether the same or worse is known to happen at this path."""
        return known.get(self.recorded_as) in HARMS[HARMS.index(self.harm) :]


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

    def __init__(self, specimen: CorpusDocument, outcome: Outcome, actor: Snapshot) -> None:
        self.specimen = specimen
        self._crash = outcome.crash
        self._actor = actor
        self._differences: list[tuple[str, Difference]] = []
        writers = {text: writer for writer, text in reversed(outcome.written.items())}
        for text, writer in reversed(writers.items()):
            found = differences(specimen.document, json.loads(text))
            self._differences += [(writer, each) for each in found]

    def losses(self, promised: Snapshot) -> Iterator[Loss]:
        file, document = self.specimen.file, self.specimen.document
        entry = promised.files[file]
        if self._crash:
            path, shown = self._crash.place or file, evidence.of_crash(self._crash)
            yield Loss(path, "crash", shown, sample_of=self.specimen.fills)
        for writer, difference in self._differences:
            spot = follow(promised, entry.type, document, difference.keys)
            if spot.type is None:
                if not entry.keeps_unknown_keys or difference.kind == "added":
                    continue
            elif self._is_harmless(promised, spot, difference):
                continue
            paths = tuple(field.path for field in spot.fields)
            path = UNKNOWN_KEYS if spot.type is None else (file, *paths)[-1]
            if self._declared(difference.keys) is not None:
                paths = paths[-1:]
            reader = self._actor.files[file].reader or ""
            shown = evidence.of_difference(difference, reader, writer)
            yield Loss(path, _HARM_OF[difference.kind], shown, difference.keys, paths)

    def _declared(self, keys: Keys) -> Type | None:
        root = self._actor.files[self.specimen.file].type
        return follow(self._actor, root, self.specimen.document, keys).type

    def _is_harmless(self, promised: Snapshot, spot: Destination, difference: Difference) -> bool:
        assert spot.type
        before, after = difference.before, difference.after
        if difference.kind == "added":
            # A default that is an object grows with its class, which the schema rules judge.
            default = spot.own.when_absent if spot.own else None
            return spot.own is not None and (after in (None, default) or isinstance(default, dict))
        if difference.kind == "removed" and before is None and spot.own:
            return True
        if evidence.is_float_of_int(before, after):
            declared = self._declared(difference.keys)
            return bool(declared and any(each.kind == "float" for each in declared.members))
        # Nothing was promised for a value that is not of the declared type.
        return not fits(promised, spot.type, before)
