"""The rules that compare two snapshots. Classes are matched by their place in the files."""

import json
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from compat.errors import describe
from compat.gate.findings import BreakingChange, Subject, Witness, merge
from compat.gate.witnesses import (
    Place,
    all_sites,
    class_places,
    completed_for,
    counterpart,
    sample,
    sample_field,
    sample_key,
    sample_object,
)
from compat.paths import ABSENT, Keys, value_at
from compat.schemas.snapshot import PERTURBATION, Field, Snapshot
from compat.schemas.types import EVERY_JSON, Type, admits_scalar, parse_type
from compat.values import exact_text, identical

_CONTAINERS = {"class": dict, "dict": dict, "list": list, "set": list, "tuple": list}
# Enough to reach a list inside a class inside a class.
_DEEP = 4


class Counterexample(NamedTuple):
    """A value that the writer may put at a place and that the reader does not admit."""

    place: Place
    value: Any


class ClassPair(NamedTuple):
    """The writer's and the reader's class at one place. Their names need not be the same."""

    place: Place
    written: str
    read: str


Result = Counterexample | ClassPair
# Pairs to compare, each with its selector and with the subclass that it is a part of.
_Pending = deque[tuple[ClassPair, dict[str, str], tuple[str, Keys] | None]]


@dataclass(frozen=True)
class Sides:
    """Says whether the reader's type admits every value of the writer's, or finds one to show."""

    writer: Snapshot
    reader: Snapshot

    def reversed(self) -> "Sides":
        return Sides(self.reader, self.writer)

    def fits(self, written: Type, read: Type) -> bool:
        return not any(
            isinstance(result, Counterexample) for result in self.compare(written, read, Place(""))
        )

    def compare(self, written: Type, read: Type, place: Place) -> Iterator[Result]:
        if read.kind == "Any":
            return
        for member in (EVERY_JSON if written.kind == "Any" else written).members:
            if member.kind in _CONTAINERS:
                yield from self._best_match(member, read, place)
            elif member.kind != "Python" or member not in read.members:
                for value in self._scalars(member, read):
                    if not any(admits_scalar(option, value) for option in read.members):
                        yield Counterexample(place, value)

    def _scalars(self, written: Type, read: Type) -> tuple[Any, ...]:
        if written.kind in ("Enum", "Literal"):
            return written.values
        if written.kind == "bool":
            return (True, False)
        # The reader's choices may include the sample itself, so try one more value than they list.
        listed = sum(
            len(option.values) for option in read.members if option.kind in ("Enum", "Literal")
        )
        value = sample(self.writer, written)
        return (value, *(value * n for n in range(2, listed + 2) if value))[: listed + 1]

    def _best_match(self, written: Type, read: Type, place: Place) -> list[Result]:
        container = _CONTAINERS[written.kind]
        options = [option for option in read.members if _CONTAINERS.get(option.kind) is container]
        options.sort(key=lambda option: option != written)
        return min(
            (list(self._inside(written, option, place)) for option in options),
            key=lambda results: any(isinstance(result, Counterexample) for result in results),
            default=[Counterexample(place, sample(self.writer, written))],
        )

    def _inside(self, written: Type, read: Type, place: Place) -> Iterator[Result]:
        whole = sample(self.writer, written)
        match written.kind, read.kind:
            case "class", "class":
                yield ClassPair(place, written.class_name, read.class_name)
            case "class", _:
                for key, field in self.writer.classes[written.class_name].items():
                    shell = sample_object(self.writer, written.class_name, around=key)
                    for member in field.type.members:
                        if member.kind != "None":
                            yield from self.compare(member, read.parts[1], place.inside(shell, key))
            case "dict", "dict":
                for result in self.compare(written.parts[0], read.parts[0], place):
                    if isinstance(result, Counterexample) and read.parts[0].kind != "str":
                        yield Counterexample(place, {str(result.value): next(iter(whole.values()))})
                inner = place.inside({}, sample_key(self.writer, written))
                yield from self.compare(written.parts[1], read.parts[1], inner)
            case "dict", _:
                yield Counterexample(place, whole)
            case _, "tuple" if written.kind != "tuple" or len(written.parts) != len(read.parts):
                yield Counterexample(place, whole if len(whole) != len(read.parts) else [])
            case _:
                for index, part in enumerate(written.parts):
                    other = read.parts[index if read.kind == "tuple" else 0]
                    yield from self.compare(part, other, place.inside(whole, index))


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
        _, new_class = self.old_and_new(self.pair.written, self.pair.read)
        anchors = (path, path.rpartition(".")[0], new_class)
        direction: Any = "backward" if self.is_backward else "forward"
        explains = {field.path for field in (old, new) if field}
        finding = BreakingChange(rule, path, direction, message, list(witnesses), explains, anchors)
        stored = (value_at(witness.document, (*self.pair.place.keys, key)) for witness in witnesses)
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
        apart = {other.owner for other in lost} - {field.owner}
        candidates = [
            other.name
            for other in all_gained
            if may_be_same(field, other) and other.owner not in apart
        ]
        alike_gained, alike_lost = (
            [other for other in fields if is_declared_alike(other, field)]
            for fields in (gained, lost)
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


def is_declared_alike(one: Field, other: Field) -> bool:
    """Whether they have the same type and default."""
    return (one.type, one.default) == (other.type, other.default)


def is_text_to_choices(old: Type, new: Type) -> bool:
    """Whether a string has become an enum or a literal, also within a list or a dict."""
    old_kinds, new_kinds = ({part.kind for part in type_.within()} for type_ in (old, new))
    return "str" in old_kinds and new_kinds - old_kinds == {"Literal"}


def may_be_same(lost: Field, gained: Field) -> bool:
    """Whether they have one type, apart from None."""
    old, new = (
        {member for member in field.type.members if member.kind != "None"}
        for field in (lost, gained)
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
    shell = {key: held for key, held in place.surroundings[-1].items() if key != read.name}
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
    return identical(*(json.loads(exact_text(value), parse_int=float) for value in (left, right)))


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


def compare(baseline: Snapshot, candidate: Snapshot) -> list[BreakingChange]:
    """The findings of both directions, without evidence."""
    findings = []
    for file, entry in baseline.files.items():
        if file not in candidate.files:
            document = sample(baseline, entry.type)
            witnesses = [Witness(file, document, (), document)]
            message = f"has lost its class, {entry.type}"
            findings.append(BreakingChange("file-removed", file, "backward", message, witnesses))
            continue
        findings += _walk(Sides(baseline, candidate), file, is_backward=True)
        findings += _walk(Sides(candidate, baseline), file, is_backward=False)
    return merge([*findings, *_without_json_form(baseline, candidate)])


def _walk(sides: Sides, file: str, is_backward: bool) -> Iterator[BreakingChange]:
    written, read = (side.files[file].type for side in (sides.writer, sides.reader))
    roots = sides.compare(written, read, Place(file))
    pending: _Pending = deque((pair, {}, None) for pair in roots if isinstance(pair, ClassPair))
    seen: set[tuple[str, str]] = set()
    followed = sides.writer.subclasses.keys() & sides.reader.subclasses.keys()
    while pending or (is_backward and _add_namesake(sides, file, seen, pending)):
        pair, selector, subclass = pending.popleft()
        if (pair.written, pair.read) in seen:
            continue
        seen.add((pair.written, pair.read))
        comparison = ClassComparison(sides, is_backward, pair, selector)
        for result in chain(compare_fields(comparison), _unhashable(comparison)):
            if isinstance(result, ClassPair):
                pending.append((result, {}, subclass))
            # What a subclass inherits is reported for its base.
            elif not (subclass and result.path.rpartition(".")[0] in followed):
                yield _within(subclass, result)
        if pair.written == pair.read and pair.read in followed:
            for name in sides.writer.subclasses[pair.written]:
                read_as = counterpart(sides.writer, sides.reader, pair.written, name)
                subclass = (read_as, pair.place.keys)
                pending.append((ClassPair(pair.place, name, read_as), {}, subclass))
        if is_backward and pair.written == "AdapterSpec":
            yield from _removed_methods(comparison)
        if pair.written == PERTURBATION and not selector:
            for name, cls in sides.reader.perturbations.items():
                if name not in sides.writer.perturbations:
                    added = pair._replace(read=cls)
                    yield from _unhashable(
                        ClassComparison(sides, is_backward, added, {"name": name})
                    )
            for name, cls in sides.writer.perturbations.items():
                if name in sides.reader.perturbations:
                    variant = ClassPair(pair.place, cls, sides.reader.perturbations[name])
                    pending.append((variant, {"name": name}, subclass))
                else:
                    yield from _unknown_perturbation(comparison, name)


def _add_namesake(sides: Sides, file: str, seen: set[tuple[str, str]], pending: _Pending) -> bool:
    """A class under a renamed key has no partner at its place, so it is matched by its name."""
    compared = {written for written, _ in seen}
    read = {cls for cls, *_ in class_places(sides.reader, file)} - compared
    for cls, place, selector in class_places(sides.writer, file):
        if cls in read and not selector:
            pending.append((ClassPair(place, cls, cls), {}, None))
            return True
    return False


def _within(subclass: tuple[str, Keys] | None, finding: BreakingChange) -> BreakingChange:
    finding.witnesses = [witness._replace(subclass=subclass) for witness in finding.witnesses]
    return finding


def _unknown_perturbation(comparison: ClassComparison, name: str) -> Iterator[BreakingChange]:
    writer, reader, place = comparison.sides.writer, comparison.sides.reader, comparison.pair.place
    cls = writer.perturbations[name]
    own = [field for key, field in writer.classes[cls].items() if key not in comparison.written]
    value = sample_object(writer, cls) | {"name": name}
    value |= {field.name: sample_field(writer, field) for field in own}
    witnesses = [Witness(place.file, place.document(value), place.keys, value)]
    explains = {field.path for field in own}
    if comparison.is_backward:
        message = "is no longer a perturbation, so its runs cannot be repeated"
        anchors = (comparison.pair.read,)
        finding = BreakingChange(
            "perturbation-removed", name, "backward", message, witnesses, explains, anchors
        )
        finding.subjects = [Subject(cls, "name", (name,))]
        finding.candidates = sorted(reader.perturbations.keys() - writer.perturbations.keys())
        yield finding
    elif own:
        message = "is a perturbation whose parameters the old reader does not know"
        yield BreakingChange(
            "perturbation-added", name, "forward", message, witnesses, set(), (cls,)
        )


def _removed_methods(comparison: ClassComparison) -> Iterator[BreakingChange]:
    sides = comparison.sides
    for method in sorted(sides.writer.adapter_methods - sides.reader.adapter_methods):
        witness = comparison.witness("method", method)
        witness = Witness(witness.file, witness.document, witness.keys[:-1], None, "AdapterFactory")
        message = "is no longer an adapter method, so its runs cannot be repeated"
        anchors = ("adapter_methods", f"{comparison.pair.read}.method")
        finding = BreakingChange(
            "adapter-method-removed", method, "backward", message, [witness], set(), anchors
        )
        finding.subjects = [Subject(comparison.pair.written, "method", (method,))]
        finding.candidates = sorted(sides.reader.adapter_methods - sides.writer.adapter_methods)
        yield finding


def _unhashable(comparison: ClassComparison) -> Iterator[BreakingChange]:
    baseline, candidate, pair = comparison.sides.writer, comparison.sides.reader, comparison.pair
    if not comparison.is_backward or baseline.unhashable(pair.written) != []:
        return
    for key in candidate.unhashable(pair.read) or []:
        value = sample_object(candidate, pair.read, _DEEP) | comparison.selector
        path, message = pair.read, "is no longer hashable"
        field = comparison.read.get(key)
        # A subclass that turns `eq` on hashes the fields of its base, which are not at fault.
        if field and pair.read not in candidate.subclasses.get(field.owner, ()):
            value = comparison.place(key).surroundings[-1] | {key: value[key]}
            path, message = field.path, f"makes {field.owner} unhashable"
        witness = Witness(
            pair.place.file, pair.place.document(value), pair.place.keys, None, "hash"
        )
        yield BreakingChange("spec-unhashable", path, "both", message, [witness], set(), (path,))


def _without_json_form(baseline: Snapshot, candidate: Snapshot) -> Iterator[BreakingChange]:
    # A class that the candidate lacks may be any of its classes under another name.
    before = {
        (cls if cls in candidate.classes else None, field.name, field.type.without_json_form())
        for cls, fields in baseline.classes.items()
        for field in fields.values()
    }
    new = {
        cls: [
            field
            for key, field in fields.items()
            if (part := field.type.without_json_form())
            and not {(cls, key, part), (None, key, part)} & before
        ]
        for cls, fields in candidate.classes.items()
    }
    for site in all_sites(candidate) if any(new.values()) else ():
        subclass = site.subclass
        is_followed = subclass is None or subclass.base in baseline.subclasses
        for field in new[site.cls] if is_followed and site.place.file in baseline.files else ():
            member = next(option for option in field.type.members if option.without_json_form())
            value, place = sample(candidate, member), site.field(candidate, field.name)
            witnesses = [Witness(place.file, place.document(value), place.keys, value)]
            message = f"holds {field.type.without_json_form()}, which JSON cannot carry"
            paths = (field.path,)
            finding = BreakingChange(
                "type-not-json", field.path, "both", message, witnesses, {*paths}, paths
            )
            yield _within(subclass and (subclass.name, place.keys[: subclass.depth]), finding)
