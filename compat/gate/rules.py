"""The rules that compare two snapshots. Classes are matched by their place in the files."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from compat.errors import describe
from compat.gate.findings import BreakingChange, Direction, Subject, merge
from compat.gate.witnesses import (
    FULL_DEPTH,
    Place,
    Witness,
    all_sites,
    completed,
    first_sites,
    sample,
    sample_field,
    sample_key,
    sample_object,
)
from compat.paths import ABSENT, value_at
from compat.schemas.objects import TypedValue
from compat.schemas.snapshot import PERTURBATION, DeclaredField, Snapshot, Type, parse_type
from compat.values import identical

_EVERY_JSON = parse_type("str | float | int | bool | list[Any] | dict[str, Any] | None")
_CONTAINERS = {"class": dict, "dict": dict, "list": list, "set": list, "tuple": list}


class Counterexample(NamedTuple):
    """A value that the writer may put at a place and that the reader does not admit."""

    place: Place
    value: Any


class ClassPair(NamedTuple):
    """The writer's and the reader's class at one place. Their names need not be the same."""

    place: Place
    written: str
    read: str
    # The keys that make the reader pick its class: a perturbation's name.
    selector: dict[str, str] | None = None


Result = Counterexample | ClassPair


def compare_snapshots(baseline: Snapshot, candidate: Snapshot) -> list[BreakingChange]:
    """The findings of both directions, without evidence."""
    findings: list[BreakingChange] = []
    for file, entry in baseline.files.items():
        if file in candidate.files:
            findings += _compare_file(Sides(baseline, candidate, "backward"), file)
            findings += _compare_file(Sides(candidate, baseline, "forward"), file)
        else:
            witness = Place(file).witness(sample(baseline, entry.type))
            message = f"has lost its class, {entry.type}"
            findings.append(BreakingChange("file-removed", file, "backward", message, [witness]))
    return merge([*findings, *_without_json_form(baseline, candidate)])


@dataclass(frozen=True)
class Sides:
    """Says whether the reader's type admits every value of the writer's, or finds one to show.

    Backward, the baseline writes and the candidate reads. Forward, they swap.
    """

    writer: Snapshot
    reader: Snapshot
    direction: Direction = "backward"

    def fits(self, written: Type, read: Type) -> bool:
        results = self.compare(written, read, Place(""))
        return not any(isinstance(result, Counterexample) for result in results)

    def compare(self, written: Type, read: Type, place: Place) -> Iterator[Result]:
        """The values that the reader refuses, and the classes to compare field by field."""
        if read.kind == "Any":
            return
        for member in (_EVERY_JSON if written.kind == "Any" else written).members:
            if member.kind in _CONTAINERS:
                yield from self._best_match(member, read, place)
            elif member.kind != "Python" or member not in read.members:
                for value in self._scalars(member, read):
                    if not any(option.admits_scalar(value) for option in read.members):
                        yield Counterexample(place, value)

    def _scalars(self, written: Type, read: Type) -> tuple[Any, ...]:
        if written.kind in ("Enum", "Literal"):
            return written.values
        if written.kind == "bool":
            return (True, False)
        # The reader's choices may include the sample itself, so try one more value than they list.
        value = sample(self.writer, written)
        return (value, *(value * times for times in range(2, len(read.choices) + 2) if value))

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
                    for member in field.type.non_null_members:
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


def _compare_file(sides: Sides, file: str) -> Iterator[BreakingChange]:
    """Compare each pair of classes in the file once, the outer ones first."""
    written, read = (side.files[file].type for side in (sides.writer, sides.reader))
    roots = sides.compare(written, read, Place(file))
    pending = deque(pair for pair in roots if isinstance(pair, ClassPair))
    seen: set[tuple[str, str]] = set()
    bases = sides.writer.subclasses.keys() & sides.reader.subclasses.keys()
    while pair := pending.popleft() if pending else _pair_by_name(sides, file, seen):
        if (pair.written, pair.read) in seen:
            continue
        seen.add((pair.written, pair.read))
        for result in _ClassComparison(sides, pair).results():
            if isinstance(result, ClassPair):
                pending.append(result)
            # What a subclass inherits is reported for its base.
            elif not (pair.place.subclass and result.path.rpartition(".")[0] in bases):
                yield result


def _pair_by_name(sides: Sides, file: str, seen: set[tuple[str, str]]) -> ClassPair | None:
    """A class under a renamed key has no partner at its place, so it is matched by its name."""
    if sides.direction == "forward":
        return None
    read = {site.cls for site in first_sites(sides.reader, [file])}
    read -= {written for written, _ in seen}
    for site in first_sites(sides.writer, [file]):
        if site.cls in read and not site.selector:
            return ClassPair(site.place, site.cls, site.cls)
    return None


class _ClassComparison:
    """The rules for one pair of classes."""

    def __init__(self, sides: Sides, pair: ClassPair) -> None:
        self.sides, self.pair, self.selector = sides, pair, pair.selector or {}
        self.writer, self.reader = sides.writer, sides.reader
        self.written, self.read = self.writer.classes[pair.written], self.reader.classes[pair.read]
        self.is_backward = sides.direction == "backward"

    def results(self) -> Iterator[BreakingChange | ClassPair]:
        """The findings of this class, and the pairs of classes within it or derived from it."""
        yield from self._lost_and_gained_fields()
        for key in filter(self.read.__contains__, self.written):
            yield from self._absence(self.written[key], self.read[key])
            yield from self._types(self.written[key], self.read[key])
        yield from self._unhashable_fields()
        base, place = self.pair.written, self.pair.place
        if base == self.pair.read and base in self.reader.subclasses:
            for name in self.writer.subclasses.get(base, ()):
                read_as = matching_subclass(self.writer, self.reader, base, name)
                yield ClassPair(place.in_subclass(base, read_as), name, read_as)
        if base == "AdapterSpec" and self.is_backward:
            yield from self._removed_methods()
        if base == PERTURBATION and not self.selector:
            yield from self._perturbations()

    def _place(self, key: str) -> Place:
        """Where the key is, in a file that is otherwise valid, so a witness shows one fault."""
        node = sample_object(self.writer, self.pair.written, around=key)
        node = completed(TypedValue(self.reader, parse_type(self.pair.read), node))
        return self.pair.place.inside(node | self.selector, key)

    def _with_key(self, field: DeclaredField) -> Witness:
        return self._place(field.name).witness(sample_field(self.writer, field))

    def _without_key(self, key: str) -> Witness:
        meant = self.written[key].when_absent if key in self.written else ABSENT
        return self._place(key).witness(ABSENT)._replace(meant=meant)

    def _old_and_new(self, written: Any, read: Any) -> tuple[Any, Any]:
        return (written, read) if self.is_backward else (read, written)

    def _finding(self, rule: str, key: str, message: str, *witnesses: Witness) -> BreakingChange:
        old, new = self._old_and_new(self.written.get(key), self.read.get(key))
        _, new_class = self._old_and_new(self.pair.written, self.pair.read)
        field = new or old
        stored = (value_at(witness.document, (*self.pair.place.keys, key)) for witness in witnesses)
        values = tuple(value for value in stored if value is not ABSENT)
        return BreakingChange(
            rule,
            field.path,
            self.sides.direction,
            message,
            list(witnesses),
            explains={side.path for side in (old, new) if side},
            anchors=(field.path, field.owner, new_class),
            subjects=[Subject(self.pair.written, key, values, self.pair.read)],
        )

    def _lost_and_gained_fields(self) -> Iterator[BreakingChange]:
        lost = [field for key, field in self.written.items() if key not in self.read]
        gained = [field for key, field in self.read.items() if key not in self.written]
        added = list(gained)
        for field in lost:
            # What a base class lost and gained is no concern of a field that its subclass declares.
            apart = {other.owner for other in lost} - {field.owner}
            candidates = [
                new.name for new in gained if has_same_type(field, new) and new.owner not in apart
            ]
            alike = [new for new in added if is_declared_alike(new, field)]
            if len(alike) == sum(is_declared_alike(other, field) for other in lost) == 1:
                added.remove(alike[0])
                yield self._renamed(field, alike[0], candidates)
            elif self.is_backward:
                names = " or ".join(candidates)
                message = f"was removed, or renamed to {names}" if names else "was removed"
                finding = self._finding("field-removed", field.name, message, self._with_key(field))
                finding.candidates = candidates
                yield finding
            else:
                message = "is unknown to the old reader"
                yield self._finding("field-added", field.name, message, self._with_key(field))
        for field in added:
            if field.is_required:
                rule, message = (
                    ("required-field-added", "is new and has no default")
                    if self.is_backward
                    else ("field-removed", "was removed, and the old reader requires it")
                )
                yield self._finding(rule, field.name, message, self._without_key(field.name))

    def _renamed(
        self, written: DeclaredField, read: DeclaredField, candidates: list[str]
    ) -> BreakingChange:
        old, new = self._old_and_new(written, read)
        node = dict(self._place(written.name).containers[-1])
        node.pop(read.name, None)
        value = sample_field(self.writer, written)
        witness = self.pair.place.inside(node, written.name).witness(value)
        others = [name for name in candidates if name != read.name and self.is_backward]
        message = f"became {new.name}" + (f", or perhaps {' or '.join(others)}" if others else "")
        finding = self._finding("field-renamed", old.name, message, witness)
        finding.candidates, finding.anchors = [new.name, *others], (new.path,)
        finding.explains.add(new.path)
        return finding

    def _absence(self, written: DeclaredField, read: DeclaredField) -> Iterator[BreakingChange]:
        # A stored file may predate any field with a default, but today's writers omit only None.
        may_be_absent = not written.is_required if self.is_backward else written.type.is_nullable
        if may_be_absent and read.is_required:
            rule, message = (
                ("field-made-required", "was optional and is now required")
                if self.is_backward
                else ("field-made-optional", "is now optional, and the old reader requires it")
            )
            yield self._finding(rule, read.name, message, self._without_key(read.name))
        elif may_be_absent and not identical(written.when_absent, read.when_absent, as_floats=True):
            old, new = self._old_and_new(written.when_absent, read.when_absent)
            message = f"had the default {describe(old)} and now has {describe(new)}"
            yield self._finding("default-changed", read.name, message, self._without_key(read.name))

    def _types(
        self, written: DeclaredField, read: DeclaredField
    ) -> Iterator[BreakingChange | ClassPair]:
        place, witnesses = self._place(written.name), []
        for result in self.sides.compare(written.type, read.type, place):
            if isinstance(result, ClassPair):
                yield result
            # None in the field itself is an absent key, which has rules of its own.
            elif result != Counterexample(place, None):
                witnesses.append(result.place.witness(result.value))
        if witnesses:
            rule = "type-narrowed" if self.is_backward else "type-widened"
            if not Sides(self.reader, self.writer).fits(read.type, written.type):
                rule = "type-changed"
            old, new = self._old_and_new(written.type, read.type)
            yield self._finding(rule, read.name, f"was {old} and is now {new}", *witnesses)

    def _unhashable_fields(self) -> Iterator[BreakingChange]:
        cls = self.pair.read
        if not self.is_backward or self.writer.unhashable(self.pair.written) != []:
            return
        for key in self.reader.unhashable(cls) or []:
            node = sample_object(self.reader, cls, FULL_DEPTH) | self.selector
            path, message, field = cls, "is no longer hashable", self.read.get(key)
            # A subclass that turns `eq` on hashes the fields of its base, which are not at fault.
            if field and cls not in self.reader.subclasses.get(field.owner, ()):
                node = self._place(key).containers[-1] | {key: node[key]}
                path, message = field.path, f"makes {field.owner} unhashable"
            witness = self.pair.place.witness(node, action="hash")
            yield BreakingChange("spec-unhashable", path, "both", message, [witness])

    def _removed_methods(self) -> Iterator[BreakingChange]:
        old, new = self.writer.adapter_methods, self.reader.adapter_methods
        for method in sorted(old - new):
            spec = self._place("method").containers[-1] | {"method": method}
            yield BreakingChange(
                "adapter-method-removed",
                method,
                "backward",
                "is no longer an adapter method, so its runs cannot be repeated",
                [self.pair.place.witness(spec, action="AdapterFactory")],
                anchors=("adapter_methods", f"{self.pair.read}.method"),
                subjects=[Subject(self.pair.written, "method", (method,))],
                candidates=sorted(new - old),
            )

    def _perturbations(self) -> Iterator[BreakingChange | ClassPair]:
        written, read, place = self.writer.perturbations, self.reader.perturbations, self.pair.place
        for name in sorted(read.keys() - written.keys()):
            added = ClassPair(place, PERTURBATION, read[name], {"name": name})
            yield from _ClassComparison(self.sides, added)._unhashable_fields()
        for name, cls in written.items():
            if name in read:
                yield ClassPair(place, cls, read[name], {"name": name})
                continue
            fields = self.writer.classes[cls].items()
            own = [field for key, field in fields if key not in self.written]
            node = sample_object(self.writer, cls) | {"name": name}
            node |= {field.name: sample_field(self.writer, field) for field in own}
            if self.is_backward:
                yield BreakingChange(
                    "perturbation-removed",
                    name,
                    "backward",
                    "is no longer a perturbation, so its runs cannot be repeated",
                    [place.witness(node)],
                    explains={field.path for field in own},
                    anchors=(self.pair.read,),
                    subjects=[Subject(cls, "name", (name,))],
                    candidates=sorted(read.keys() - written.keys()),
                )
            elif own:
                message = "is a perturbation whose parameters the old reader does not know"
                witnesses = [place.witness(node)]
                yield BreakingChange(
                    "perturbation-added", name, "forward", message, witnesses, anchors=(cls,)
                )


def _without_json_form(baseline: Snapshot, candidate: Snapshot) -> Iterator[BreakingChange]:
    # A class that the candidate lacks may be any of its classes under another name.
    before = {
        (cls if cls in candidate.classes else None, field.name, field.type.without_json_form())
        for cls, fields in baseline.classes.items()
        for field in fields.values()
    }
    for cls, fields in candidate.classes.items():
        for key, field in fields.items():
            part = field.type.without_json_form()
            if not part or (cls, key, part) in before or (None, key, part) in before:
                continue
            member = next(option for option in field.type.members if option.without_json_form())
            witnesses = [
                site.place_of(key).witness(sample(candidate, member))
                for site in all_sites(candidate)
                if site.cls == cls and site.place.file in baseline.files
                if not site.place.subclass or site.place.subclass.base in baseline.subclasses
            ]
            if witnesses:
                message = f"holds {part}, which JSON cannot carry"
                yield BreakingChange(
                    "type-not-json", field.path, "both", message, witnesses, {field.path}
                )


def is_declared_alike(one: DeclaredField, other: DeclaredField) -> bool:
    """Whether they have the same type and default."""
    return one.type == other.type and identical(one.default, other.default, as_floats=True)


def has_same_type(one: DeclaredField, other: DeclaredField) -> bool:
    """Whether they have one type, apart from None."""
    return set(one.type.non_null_members) == set(other.type.non_null_members)


def matching_subclass(writer: Snapshot, reader: Snapshot, base: str, name: str) -> str:
    """The reader's class for one of the writer's subclasses, or else the base class.

    A file does not name the subclass, so one with the same fields will do under any name.
    """
    own = _own_fields(writer, base, name)
    options = {other: _own_fields(reader, base, other) for other in reader.subclasses.get(base, ())}
    shared = {other: len(fields.keys() & own.keys()) for other, fields in options.items()}
    same = [other for other, fields in options.items() if fields == own]
    if shared.get(name) or (name in options and not same):
        return name
    new = (other for other in options if shared[other] and other not in writer.subclasses[base])
    return same[0] if same else max(new, key=shared.__getitem__, default=base)


def _own_fields(snapshot: Snapshot, base: str, name: str) -> dict[str, tuple[Type, Any]]:
    inherited, fields = snapshot.classes[base], snapshot.classes[name].items()
    return {key: (own.type, own.default) for key, own in fields if inherited.get(key) != own}
