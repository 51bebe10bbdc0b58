"""Whether one type admits every JSON value of another, and a value to show it when not."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from compat.gate.witnesses.samples import Place, sample, sample_key, sample_object
from compat.schemas.snapshot import Snapshot
from compat.schemas.types import EVERY_JSON, Type, admits_scalar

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


Result = Counterexample | ClassPair


@dataclass(frozen=True)
class Sides:
    writer: Snapshot
    reader: Snapshot

    def reversed(self) -> "Sides":
        return Sides(self.reader, self.writer)

    def fits(self, written: Type, read: Type) -> bool:
        return not any(
            isinstance(each, Counterexample) for each in self.compare(written, read, Place(""))
        )

    def compare(self, written: Type, read: Type, place: Place) -> Iterator[Result]:
        if read.kind == "Any":
            return
        for member in (EVERY_JSON if written.kind == "Any" else written).members:
            if member.kind in _CONTAINERS:
                yield from self._best_match(member, read, place)
            elif member.kind != "Python" or member not in read.members:
                for value in self._scalars(member, read):
                    if not any(admits_scalar(each, value) for each in read.members):
                        yield Counterexample(place, value)

    def _scalars(self, written: Type, read: Type) -> tuple[Any, ...]:
        if written.kind in ("Enum", "Literal"):
            return written.values
        if written.kind == "bool":
            return (True, False)
        # The reader's choices may include the sample itself, so try one more value than they list.
        listed = sum(len(each.values) for each in read.members if each.kind in ("Enum", "Literal"))
        value = sample(self.writer, written)
        return (value, *(value * n for n in range(2, listed + 2) if value))[: listed + 1]

    def _best_match(self, written: Type, read: Type, place: Place) -> list[Result]:
        container = _CONTAINERS[written.kind]
        options = [each for each in read.members if _CONTAINERS.get(each.kind) is container]
        options.sort(key=lambda each: each != written)
        return min(
            (list(self._inside(written, each, place)) for each in options),
            key=lambda results: any(isinstance(each, Counterexample) for each in results),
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
