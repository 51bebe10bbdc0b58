"""The rules that compare the fields of the writer's and the reader's class at one place."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from compat.errors import describe
from compat.gate.changes import BreakingChange, Subject, Witness
from compat.gate.rules.subtyping import ClassPair, Counterexample, Sides
from compat.gate.witnesses.samples import Place, completed_for, sample_field, sample_object
from compat.paths import ABSENT, value_at
from compat.schemas.snapshot import Field
from compat.schemas.types import parse_type
from compat.values import exact_text, identical


@dataclass(frozen=True)
class ClassComparison:
    """Backward, the baseline writes and the candidate reads. Forward, they swap."""

    sides: Sides
    is_backward: bool
    pair: ClassPair
    # The keys that make the reader pick this class.
    selector: dict[str, str]

    @property
    def written(self) -> dict[str, Field]:
        return self.sides.writer.classes[self.pair.written]

    @property
    def read(self) -> dict[str, Field]:
        return self.sides.reader.classes[self.pair.read]

    def place(self, key: str) -> Place:
        """Where the key is, in a file that is otherwise valid, so a witness shows one fault."""
        shell = sample_object(self.sides.writer, self.pair.written, around=key)
        shell = completed_for(self.sides.reader, parse_type(self.pair.read), shell)
        return self.pair.place.inside(shell | self.selector, key)

    def witness(self, key: str, value: Any = ABSENT) -> Witness:
        place = self.place(key)
        meant = self.written[key].when_absent if value is ABSENT and key in self.written else value
        return Witness(place.file, place.document(value), place.keys, meant)

    def filled(self, field: Field) -> Witness:
        return self.witness(field.name, sample_field(self.sides.writer, field))

    def old_and_new(self, written: Any, read: Any) -> tuple[Any, Any]:
        return (written, read) if self.is_backward else (read, written)

    def finding(self, rule: str, key: str, message: str, *witnesses: Witness) -> BreakingChange:
        old, new = self.old_and_new(self.written.get(key), self.read.get(key))
        path = (new or old).path
        anchors = (path, path.rpartition(".")[0], self.old_and_new(*self.pair[1:])[1])
        direction: Any = "backward" if self.is_backward else "forward"
        explains = {field.path for field in (old, new) if field}
        finding = BreakingChange(rule, path, direction, message, list(witnesses), explains, anchors)
        stored = (value_at(each.document, (*self.pair.place.keys, key)) for each in witnesses)
        values = tuple(value for value in stored if value is not ABSENT)
        finding.subjects = [Subject(self.pair.written, key, values, self.pair.read)]
        return finding


def compare_fields(comparison: ClassComparison) -> Iterator[BreakingChange | ClassPair]:
    """The findings of this class, and the pairs of classes that its fields hold."""
    lost = [field for key, field in comparison.written.items() if key not in comparison.read]
    gained = [field for key, field in comparison.read.items() if key not in comparison.written]
    all_gained = list(gained)
    for field in lost:
        # What a base class lost and gained is no concern of a field that its subclass declares.
        apart = {each.owner for each in lost} - {field.owner}
        candidates = [
            each.name for each in all_gained if may_be_same(field, each) and each.owner not in apart
        ]
        alike_gained, alike_lost = (
            [each for each in fields if each[2:] == field[2:]] for fields in (gained, lost)
        )
        if len(alike_gained) == len(alike_lost) == 1:
            gained.remove(alike_gained[0])
            yield _renamed(comparison, field, alike_gained[0], candidates)
        elif comparison.is_backward:
            message = "was removed" + _renamed_to(", or renamed to", candidates)
            witness = comparison.filled(field)
            finding = comparison.finding("field-removed", field.name, message, witness)
            finding.candidates = candidates
            yield finding
        else:
            message = "is unknown to the old reader"
            yield comparison.finding("field-added", field.name, message, comparison.filled(field))
    for field in gained:
        if field.is_required:
            rule, message = (
                ("required-field-added", "is new and has no default")
                if comparison.is_backward
                else ("field-removed", "was removed, and the old reader requires it")
            )
            yield comparison.finding(rule, field.name, message, comparison.witness(field.name))
    for key in comparison.written:
        if key in comparison.read:
            yield from _compare_absence(comparison, comparison.written[key], comparison.read[key])
            yield from _compare_types(comparison, comparison.written[key], comparison.read[key])


def may_be_same(lost: Field, gained: Field) -> bool:
    """Whether they have one type, apart from None."""
    old, new = (
        {each for each in field.type.members if each.kind != "None"} for field in (lost, gained)
    )
    return old == new


def _renamed_to(words: str, names: list[str]) -> str:
    return f"{words} {' or '.join(names)}" if names else ""


def _renamed(
    comparison: ClassComparison, written: Field, read: Field, candidates: list[str]
) -> BreakingChange:
    old, new = comparison.old_and_new(written, read)
    place = comparison.place(written.name)
    value = sample_field(comparison.sides.writer, written)
    shell = {key: each for key, each in place.surroundings[-1].items() if key != read.name}
    document = comparison.pair.place.document(shell | {written.name: value})
    witness = Witness(place.file, document, place.keys, value)
    others = [name for name in candidates if name != read.name] if comparison.is_backward else []
    message = f"became {new.name}" + _renamed_to(", or perhaps", others)
    finding = comparison.finding("field-renamed", old.name, message, witness)
    finding.candidates = [new.name, *others]
    finding.anchors = (new.path,)
    finding.explains.add(new.path)
    return finding


def _compare_absence(
    comparison: ClassComparison, written: Field, read: Field
) -> Iterator[BreakingChange]:
    # A stored file may predate any field with a default, but today's writers omit only None.
    may_be_absent = not written.is_required if comparison.is_backward else written.type.is_nullable
    if not may_be_absent:
        return
    if read.is_required:
        rule, message = (
            ("field-made-required", "was optional and is now required")
            if comparison.is_backward
            else ("field-made-optional", "is now optional, and the old reader requires it")
        )
        yield comparison.finding(rule, read.name, message, comparison.witness(read.name))
    elif not _same_default(written.when_absent, read.when_absent):
        old, new = comparison.old_and_new(written.when_absent, read.when_absent)
        message = f"had the default {describe(old)} and now has {describe(new)}"
        yield comparison.finding(
            "default-changed", read.name, message, comparison.witness(read.name)
        )


def _same_default(left: Any, right: Any) -> bool:
    # Numbers are read as floats, because `x: float = 1` and `x: float = 1.0` mean the same.
    return identical(*(json.loads(exact_text(each), parse_int=float) for each in (left, right)))


def _compare_types(
    comparison: ClassComparison, written: Field, read: Field
) -> Iterator[BreakingChange | ClassPair]:
    sides, place = comparison.sides, comparison.place(written.name)
    witnesses = []
    for result in sides.compare(written.type, read.type, place):
        if isinstance(result, ClassPair):
            yield result
        # None in the field itself is an absent key, which has rules of its own.
        elif result != Counterexample(place, None):
            document = result.place.document(result.value)
            witnesses.append(Witness(place.file, document, result.place.keys, result.value))
    if witnesses:
        rule = "type-narrowed" if comparison.is_backward else "type-widened"
        if not sides.reversed().fits(read.type, written.type):
            rule = "type-changed"
        old, new = comparison.old_and_new(written.type, read.type)
        yield comparison.finding(rule, read.name, f"was {old} and is now {new}", *witnesses)
