"""Follow one stored value through the steps and the candidate's reader, to see where it arrives."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.gate.changes import Evidence, Witness
from compat.gate.process import Process
from compat.gate.witnesses.evidence import is_same_value, of_crash
from compat.gate.witnesses.samples import completed_for
from compat.gate.witnesses.variants import own_leaves, with_defaults, with_value
from compat.paths import Keys, json_path, value_at
from compat.schemas.snapshot import Snapshot
from compat.schemas.validation import Destination, fits, follow, misfits
from compat.steps.fork_steps import ForkSteps
from compat.values import identical


class DoesNotArrive(Exception):
    def __init__(self, evidence: Evidence, witness: Witness, *, by_step: bool = False) -> None:
        self.evidence, self.witness, self.by_step = evidence, witness, by_step


class Reading(NamedTuple):
    """One document at each stage after it was stored."""

    migrated: Any
    attributes: Any
    written: dict[str, str]


class Arrival(NamedTuple):
    witness: Witness
    # Where the value is in the candidate's objects. Empty if a step gives it up on purpose.
    leaves: dict[Keys, Any]
    # The candidate's fields on the way there.
    fields: set[str]
    by_step: bool


@dataclass
class Tracer:
    file: str
    baseline: Snapshot
    candidate: Snapshot
    steps: ForkSteps | None
    # None where the baseline's reader did not keep the value either. Then the types alone count.
    process: Process | None
    # The fields that other findings are about.
    other_findings: set[str]
    # Whether the steps have acted on any traced value.
    steps_acted: bool = False
    _migrated: dict[str, Any] = field(default_factory=dict)
    _readings: dict[str, Reading] = field(default_factory=dict)

    def migrate(self, document: Any, keys: Keys) -> Any:
        try:
            if (text := json.dumps(document)) not in self._migrated:
                self._migrated[text] = (
                    self.steps.apply(document, self.file) if self.steps else document
                )
            return self._migrated[text]
        except CompatError as error:
            evidence = Evidence("crash", f"the steps fail: {error}")
            raise DoesNotArrive(evidence, self.witness(document, keys), by_step=True) from None

    def read(self, document: Any, keys: Keys) -> Reading:
        if (text := json.dumps(document)) not in self._readings:
            self._readings[text] = self._read(document, keys)
        return self._readings[text]

    def trace(self, document: Any, keys: Keys, other_value: Any) -> Arrival:
        """Change the leaf at ``keys``. Whatever changes with it is where the leaf has gone."""
        documents = document, with_value(document, keys, other_value)
        first, second = (self.migrate(each, keys) for each in documents)
        stored, migrated = own_leaves(*documents), own_leaves(first, second)
        by_step = stored.keys() != migrated.keys() or not identical(
            [*stored.values()], [*migrated.values()]
        )
        self.steps_acted |= by_step
        witness = self.witness(document, keys)
        readings = [self.read(each, keys) for each in documents]
        if identical(first, second):
            # Whether the steps may give it up is for `proof.py` to say.
            return Arrival(witness, {}, set(), by_step)
        arrived = self._arrived(readings[0], readings[1], witness)
        self._arrived(readings[1], readings[0], self.witness(documents[1], keys))
        for writer, text in readings[0].written.items():
            if text == readings[1].written[writer]:
                detail = f"{json_path(keys)} is read, but {writer} does not write it back"
                raise DoesNotArrive(Evidence("dropped", detail), witness)
        places = (self.destination(readings[0].attributes, each) for each in arrived)
        return Arrival(witness, arrived, {f.path for at in places for f in at.fields}, by_step)

    def destination(self, document: Any, keys: Keys) -> Destination:
        return follow(self.candidate, self.candidate.files[self.file].type, document, keys)

    def witness(self, document: Any, keys: Keys) -> Witness:
        return Witness(self.file, document, keys, value_at(document, keys))

    def _read(self, document: Any, keys: Keys) -> Reading:
        migrated = self.migrate(document, keys)
        root = self.candidate.files[self.file].type
        if self.process is None:
            return Reading(migrated, with_defaults(self.candidate, root, migrated), {})
        outcome = self.process.run(self.file, migrated, "attributes")
        if outcome.crash:
            causes = {each.path for each in misfits(self.candidate, root, migrated)}
            if causes and causes <= self.other_findings:
                # The crash is theirs, so fill in what they lack.
                filled = completed_for(self.candidate, root, migrated)
                outcome = self.process.run(self.file, filled, "attributes")
        if outcome.crash:
            raise DoesNotArrive(of_crash(outcome.crash), self.witness(document, keys))
        written = dict(outcome.written)
        return Reading(migrated, json.loads(written.pop("attributes")), written)

    def _arrived(self, reading: Reading, other: Reading, witness: Witness) -> dict[Keys, Any]:
        """The reader must hold each leaf that the steps made of the value, exactly as it is."""
        held = {
            keys: leaf
            for keys, leaf in own_leaves(reading.attributes, other.attributes).items()
            if (declared := self.destination(reading.attributes, keys).type)
            and fits(self.candidate, declared, leaf)
        }
        arrived = {}
        for keys, leaf in own_leaves(reading.migrated, other.migrated).items():
            same = [place for place, value in held.items() if is_same_value(leaf, value)]
            if not same:
                raise DoesNotArrive(self._loss(witness, keys, leaf, held), witness)
            arrived[same[0]] = held.pop(same[0])
        return arrived

    def _loss(self, witness: Witness, keys: Keys, leaf: Any, held: dict[Keys, Any]) -> Evidence:
        path = json_path(witness.keys)
        if keys != witness.keys:
            path = f"the steps put {path} at {json_path(keys)}, where it"
        for place, value in held.items():
            if value is not None:
                change = f"from {describe(leaf)} to {describe(value)}"
                return Evidence("changed", f"{path} goes {change} in {json_path(place)}")
        return Evidence("dropped", f"{path} reaches no field of the candidate")
