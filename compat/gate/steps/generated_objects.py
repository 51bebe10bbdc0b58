"""Made-up objects of one class, in which each field takes many values."""

import dis
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice
from types import CodeType, FunctionType
from typing import Any

from compat.gate.witnesses.samples import sample, sample_field, sample_key, sample_object
from compat.paths import ABSENT
from compat.schemas.snapshot import Field, Snapshot
from compat.schemas.types import Type, admits_scalar
from compat.steps.fork_steps import kinds
from compat.steps.fork_steps.kinds import DeclaredStep, Json
from compat.values import exact_text

# The first few of each kind serve for the fields that no step names.
_SCALARS: dict[str, list[Any]] = {
    "None": [None],
    "bool": [True, False],
    # All are below 2**53, so that turning one into a float loses nothing.
    "int": [0, 1_700_000_039, -3, 1, 2, 100, 4_097, 10**12 + 39],
    "float": [0.0, 0.6803123456789012, -123.456789012345, 1, 1.0, 1e-09, 1.5e09 + 0.25, 99_999.5],
    "str": [
        "",
        ' Zo\u00eb said:\n\t"A,  b; C/d|e" \\ \u65e5\u672c \U0001f642\r\n',
        "".join(f"Word {number}. " for number in range(600)),
        "a b",
        "a\nb\n",
        "a/b/c",
        "007",
        "null",
        "e\u0301 \ufb01\u00a0\u2028\x00",
    ],
    "Any": ["a", 0, False, [], {"b": [1.5, None, ""], "a": {}}],
}
_FEW = 3
_LONG_LIST = 40
_MOST_CONSTANTS = 60
# A limit in a step is tried with a text or a list that is longer, up to these lengths.
_LONGEST_TEXT, _LONGEST_LIST = 1_000_000, 2_000
_DEEPEST = 4


def constants_of(steps: Iterable[DeclaredStep]) -> list[Any]:
    """The keys, texts and numbers that the steps mention. Their conditions turn on these."""
    found: list[Any] = []
    for step in steps:
        mentioned: list[Any] = [[key for key in step.keys if key != 0], step.where]
        if isinstance(step, kinds.MapStep):
            mentioned += [old for old, _ in step.pairs]
        elif isinstance(step, kinds.MoveStep):
            mentioned += [key for key in step.target if key != 0]
        found += _constants(mentioned, set())
        if isinstance(step, kinds.FunctionStep):
            found += islice(_distinct(_constants(step.function.imported, set())), _MOST_CONSTANTS)
    return list(_distinct(found))


def _constants(value: Any, seen: set[int], function: FunctionType | None = None) -> Iterator[Any]:
    """Follows a function into the globals and helpers of its own package."""
    inside: Iterable[Any] = ()
    if type(value) in (str, float) or (type(value) is int and abs(value) < 2**53):
        yield value
    elif id(value) in seen:
        return
    elif isinstance(value, (list, tuple, dict)):
        inside = [*value, *value.values()] if isinstance(value, dict) else value
    elif isinstance(value, (set, frozenset)):
        inside = sorted(value, key=repr)
    elif isinstance(value, slice):
        inside = value.start, value.stop
    elif isinstance(value, partial):
        inside = value.func, *value.args, *value.keywords.values()
    elif isinstance(value, FunctionType) and _package(value) == _package(function or value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        function, inside = value, [value.__code__, *cells, value.__defaults__, value.__kwdefaults__]
    elif isinstance(value, CodeType) and function:
        inside = [
            function.__globals__.get(each.argval) if each.opname == "LOAD_GLOBAL" else each.argval
            for each in dis.get_instructions(value)
            if each.opname in ("LOAD_CONST", "LOAD_GLOBAL", "LOAD_SMALL_INT")
        ]
    seen.add(id(value))
    for each in inside:
        yield from _constants(each, seen, function)


def _package(function: FunctionType) -> str:
    return str(function.__module__).partition(".")[0]


def _distinct(values: Iterable[Any]) -> Iterator[Any]:
    seen = set()
    for value in values:
        if (text := "" if value is ABSENT else exact_text(value)) not in seen:
            seen.add(text)
            yield value


@dataclass
class Generator:
    """Objects that the snapshot's code could have written. They are the same in each run."""

    snapshot: Snapshot
    constants: list[Any]
    # Values that real objects hold, by the path of their field.
    known: dict[str, list[Any]]

    def __post_init__(self) -> None:
        self._values: dict[tuple[str, int], list[Any]] = {}

    def one_at_a_time(self, cls: str, fixed: Json, keys: Iterable[str]) -> Iterator[Json]:
        """The least and the full object, and the full one with each value under each key."""
        full = self.full(cls) | fixed
        yield sample_object(self.snapshot, cls) | fixed
        yield full
        for key in keys:
            for value in self.values(self.snapshot.classes[cls][key]):
                yield _without_absent(full | {key: value})

    def in_pairs(self, cls: str, fixed: Json, keys: list[str], most: int) -> Iterator[Json]:
        """The full object with two of the keys set to values that a condition may turn on."""
        full, fields = self.full(cls) | fixed, self.snapshot.classes[cls]
        settings = [
            {key: value}
            for key in keys
            for value in self.values(fields[key])
            if self._is_at_constant(value)
        ]
        pairs = [
            one | other for one, other in combinations(settings, 2) if one.keys() != other.keys()
        ]
        return (full | each for each in random.Random(cls).sample(pairs, min(len(pairs), most)))

    def mixed(self, cls: str, fixed: Json, count: int) -> Iterator[Json]:
        """Objects in which many fields vary at once, for conditions that need several."""
        pick = random.Random(cls)
        return (self._mixed(cls, pick, 0) | fixed for _ in range(count))

    def full(self, cls: str) -> Json:
        """Its fields hold different values, so that two that meet in one place are noticed."""
        value: Json = sample_object(self.snapshot, cls, depth=1)
        fields = self.snapshot.classes[cls]
        return {key: self._numbered(fields[key], value[key], n) for n, key in enumerate(value)}

    def values(self, field: Field, depth: int = 0) -> list[Any]:
        """What the field is tried with: everything if a step names it, and else a few values."""
        if (field.path, depth) not in self._values:
            is_named = field.name in self.constants
            found = [*self._of_type(field.type, is_named, depth)]
            found += [] if field.is_required else [ABSENT]
            found += [] if field.default in (ABSENT, "<computed>") else [field.default]
            found += self.known.get(field.path, []) if is_named else []
            self._values[field.path, depth] = list(_distinct(found))
        return self._values[field.path, depth]

    def _numbered(self, field: Field, value: Any, number: int) -> Any:
        is_choice = any(each.kind in ("Enum", "Literal") for each in field.type.members)
        if is_choice or value not in ("a", 7, 0.5):
            return value
        return f"a{number}" if isinstance(value, str) else value + number

    def _of_type(self, type_: Type, is_named: bool, depth: int) -> Iterator[Any]:
        for member in type_.members:
            if member.kind in ("Enum", "Literal"):
                yield from member.values
            elif member.kind in _SCALARS:
                yield from _SCALARS[member.kind][: None if is_named else _FEW]
                yield from self._around_constants(member) if is_named else ()
            elif depth >= _DEEPEST or member.kind == "Python":
                yield sample(self.snapshot, member)
            elif member.kind == "class":
                yield from self._objects(member.class_name, is_named, depth)
            else:
                yield from self._containers(member, is_named, depth)

    def _around_constants(self, type_: Type) -> Iterator[Any]:
        for each in self.constants:
            if isinstance(each, str):
                found: list[Any] = [each, f"{each} a"]
            elif type_.kind == "str":
                is_length = type(each) is int and 0 < each < _LONGEST_TEXT
                found = ["b" * each + "a"] if is_length else []
            else:
                found = [each, each + 1, each - 1]
                found = list(map(float, found)) if type_.kind == "float" else found
            yield from (value for value in found if admits_scalar(type_, value))

    def _objects(self, cls: str, is_named: bool, depth: int) -> Iterator[Json]:
        yield sample_object(self.snapshot, cls)
        yield (full := self.full(cls))
        for key, field in self.snapshot.classes[cls].items() if is_named else ():
            if key in self.constants:
                yield from (_without_absent(full | {key: v}) for v in self.values(field, depth + 1))

    def _containers(self, type_: Type, is_named: bool, depth: int) -> Iterator[Any]:
        plain = sample(self.snapshot, type_)
        if type_.kind == "tuple":
            for index, part in enumerate(type_.parts):
                for value in self._of_type(part, is_named, depth + 1):
                    yield [*plain[:index], value, *plain[index + 1 :]]
            return
        items = list(_distinct(self._of_type(type_.parts[-1], is_named, depth + 1)))
        several = items[1::-1] + items[3:5]
        if type_.kind == "dict":
            first = sample_key(self.snapshot, type_)
            has_text_keys = type_.parts[0].kind == "str"
            keys = [first, "B b", "A", "", "a.b"] if has_text_keys else [first]
            yield from ({}, dict(zip(keys, several, strict=False)))
            if is_named:
                yield from ({first: item} for item in items)
                texts = (each for each in self.constants if isinstance(each, str))
                yield from ({key: several[0]} for key in texts if has_text_keys)
            return
        # Neither way of sorting leaves this list as it is, and a list repeats an item.
        yield from ([], several + several[:1] if type_.kind == "list" else several)
        if is_named:
            yield from ([item] for item in items)
            limits = (n + 1 for n in self.constants if type(n) is int and 0 < n < _LONGEST_LIST)
            for length in (_LONG_LIST, *limits) if type_.kind == "list" else ():
                yield [self._item(type_.parts[0], number) for number in range(length, 0, -1)]

    def _item(self, type_: Type, number: int) -> Any:
        """One of many small values that differ."""
        if type_.kind != "class":
            field = Field("", "", type_, ABSENT)
            return self._numbered(field, sample_field(self.snapshot, field), number)
        fields = self.snapshot.classes[type_.class_name]
        least = sample_object(self.snapshot, type_.class_name)
        return {key: self._numbered(fields[key], value, number) for key, value in least.items()}

    def _mixed(self, cls: str, pick: random.Random, depth: int) -> Json:
        value = self.full(cls)
        for key, field in self.snapshot.classes[cls].items():
            is_named, member = key in self.constants, field.type.members[0]
            if is_named and member.kind == "class" and depth < _DEEPEST and pick.random() < 0.7:
                value[key] = self._mixed(member.class_name, pick, depth + 1)
            elif pick.random() < (0.8 if is_named else 0.3):
                values = self.values(field, depth)
                mentioned = [each for each in values if self._is_at_constant(each)]
                value[key] = pick.choice(mentioned if mentioned and pick.random() < 0.6 else values)
        return _without_absent(value)

    def _is_at_constant(self, value: Any) -> bool:
        """Whether a condition may turn on it: a flag, a constant, or a size just past one."""
        size = len(value) if isinstance(value, (list, str)) else value
        is_past = type(size) in (int, float) and size > 1 and size - 1 in self.constants
        return is_past or isinstance(value, bool) or value in self.constants


def _without_absent(value: Json) -> Json:
    return {key: each for key, each in value.items() if each is not ABSENT}
