"""Made-up JSON of a given type, and the smallest file that holds it at a given place.

Every object that the gate makes up comes from here, and is the same in each run.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from compat.model.shapes import members
from compat.paths import ABSENT, Key, Keys, grouped_path, leaves, value_at
from compat.schemas.objects import TypedValue
from compat.schemas.releases import newest
from compat.schemas.snapshot import (
    COMPUTED,
    PERTURBATION,
    DeclaredField,
    Snapshot,
    Type,
    parse_type,
)
from compat.steps.engine import Json

# The keys to try with many values, each with further values that a step lists for it.
Focus = Mapping[str, list[Any]]

_SCALARS = {"Any": {"a": [1]}, "None": None, "bool": True, "float": 0.5, "int": 7, "str": "a"}
# How codecs usually write these classes.
_AS_TEXT = {
    "datetime.date": "2024-01-02",
    "datetime.datetime": "2024-01-02T03:04:05.678901+00:00",
    "datetime.time": "03:04:05.678901",
    "decimal.Decimal": "0.5",
    "uuid.UUID": "12345678-1234-5678-1234-567812345678",
}
# What HELM's constructors assert beyond the types.
_PICTURE = {"content_type": "image/png", "location": "https://example.org/a.png"}
_CAPTION = {"content_type": "text/plain", "text": "a"}
# Texts by the name of their field. A constructor or a step may rely on their usual form.
_USUAL = _PICTURE | {"request_mode": "original", "id": "id7"}
_USUAL |= {"model": "a/b", "model_deployment": "a/b"}
# Values that steps tend to get wrong. The first few of each kind serve for every field.
_AWKWARD: dict[str, list[Any]] = {
    # All are below 2**53, so that turning one into a float loses nothing.
    "int": [0, 1_700_000_039, -3, 2, 100, 4_097, 1_690_050_000, 10**12 + 39],
    "float": [0.0, 0.6803123456789012, -123.456789012345, 1.0, 1e-09 / 3, 1.5e09 + 0.25, 99_999.5],
    "str": [
        "",
        ' Zo\u00eb said:\n\t"A,  b; C/d|e" \\ \u65e5\u672c \U0001f642\r\n',
        "".join(f"Word {number}. " for number in range(600)),
        "a b",
        "a\nb\n",
        "a/b/c",
        "/a: ",
        "007",
        "Org/model-4.1_mini-0613",
        "org/model-4o-2024-05-13",
        "org/model-3-20240229",
        "2024-05-17",
        "null",
        "e\u0301 \ufb01\u00a0\u2028\x00",
    ],
    "Any": ["", 0, False, None, [], {"b": [1.5, None, ""], "a": {}}],
}
_FEW = 3
_LONG_LIST = 40
# Enough to reach the tokens of a request's result.
FULL_DEPTH = 4


class Subclass(NamedTuple):
    """An object of a subclass, which a reader of the whole file takes for its base class."""

    base: str
    name: str
    # How many keys lead to it.
    depth: int


class Witness(NamedTuple):
    """A file that shows a finding, and the value that its writer meant at ``keys``."""

    file: str
    document: Any
    keys: Keys = ()
    meant: Any = None
    # The reader's subclass that holds the value.
    subclass: Subclass | None = None
    # What HELM does with the object at `keys` after reading it, where reading alone succeeds.
    action: str | None = None


@dataclass(frozen=True)
class Place:
    """A path into a file, with the smallest object or list that is valid around each key."""

    file: str
    keys: Keys = ()
    containers: tuple[Any, ...] = ()
    # The subclass whose object is at this place or around it.
    subclass: Subclass | None = None

    def inside(self, container: Any, key: Key) -> "Place":
        return Place(self.file, (*self.keys, key), (*self.containers, container), self.subclass)

    def in_subclass(self, base: str, name: str) -> "Place":
        return replace(self, subclass=Subclass(base, name, len(self.keys)))

    def document(self, value: Any) -> Any:
        """The file with the value at this place, or with no key there if it is ``ABSENT``."""
        for container, key in zip(self.containers[::-1], self.keys[::-1], strict=True):
            outer = container.copy()
            outer[key] = value
            if value is ABSENT:
                del outer[key]
            value = outer
        return value

    def witness(self, value: Any, action: str | None = None) -> Witness:
        return Witness(self.file, self.document(value), self.keys, value, self.subclass, action)


class Start(NamedTuple):
    """The class of the model at which a step's path starts."""

    cls: str
    # How many keys lead from the top of the file to its object.
    depth: int

    def relative(self, keys: Keys) -> str:
        """The path from this object, as in ``charges[].usd``."""
        return grouped_path(keys[self.depth :]).removeprefix("$").removeprefix(".")

    def path(self, keys: Keys) -> str:
        return f"{self.cls}.{self.relative(keys)}"


class Site(NamedTuple):
    """A place at which an object of one of the snapshot's classes can stand."""

    snapshot: Snapshot
    cls: str
    place: Place
    # The keys that make the reader pick this class: a perturbation's name.
    selector: dict[str, str]

    @property
    def fields(self) -> dict[str, DeclaredField]:
        return self.snapshot.classes[self.cls]

    def document(self, node: Json) -> Any:
        """The smallest file with this object here."""
        return self.place.document(node | self.selector)

    def place_of(self, key: str) -> Place:
        """Where the key is, in the smallest file that the snapshot's code could write."""
        node = sample_object(self.snapshot, self.cls, around=key)
        return self.place.inside(node | self.selector, key)

    def start(self, depth: int | None = None) -> Start:
        """The innermost class of the model around this site, at most ``depth`` keys down."""
        keys, start = self.place.keys[:depth], Start(self.cls, len(self.place.keys))
        top = TypedValue.of_file(newest(), self.place.file, self.place.document({}))
        for length in range(len(keys) + 1):
            declared = top.at(keys[:length]).type
            for member in declared.members if declared else ():
                if member.kind == "class":
                    start = Start(member.class_name, length)
        return start


def first_sites(snapshot: Snapshot, files: Iterable[str] = ()) -> Iterator[Site]:
    """Each class at its shallowest place in these files, or in each. Subclasses are left out."""
    for file in files or snapshot.files:
        yield from _sites(snapshot, file, everywhere=False)


@lru_cache(maxsize=32)
def all_sites(snapshot: Snapshot) -> list[Site]:
    """Each class and subclass at every place, apart from those within an object of that class."""
    return [site for file in snapshot.files for site in _sites(snapshot, file, everywhere=True)]


def _sites(snapshot: Snapshot, file: str, *, everywhere: bool) -> Iterator[Site]:
    pending = deque([(snapshot.files[file].type, Place(file), frozenset[str]())])
    seen: set[str] = set()
    while pending:
        type_, place, enclosing = pending.popleft()
        if type_.kind != "class":
            pending += ((*part, enclosing) for part in _parts(snapshot, type_, place))
            continue
        if (name := type_.class_name) in (enclosing if everywhere else seen):
            continue
        seen.add(name)
        base, variants = Site(snapshot, name, place, {}), list[Site]()
        if name == PERTURBATION:
            named = snapshot.perturbations.items()
            variants += (
                Site(snapshot, cls, place, {"name": key})
                for key, cls in named
                if everywhere or cls != name
            )
        if everywhere and not place.subclass:
            subclasses = snapshot.subclasses.get(name, ())
            variants += (
                Site(snapshot, cls, place.in_subclass(name, cls), {}) for cls in subclasses
            )
        for site in (base, *variants):
            yield site
            for key, field in site.fields.items():
                is_inherited = site is not base and base.fields.get(key) == field
                if field.type.class_names and not is_inherited:
                    pending.append((field.type, site.place_of(key), enclosing | {name}))


def _parts(snapshot: Snapshot, type_: Type, place: Place) -> Iterator[tuple[Type, Place]]:
    if type_.kind == "union":
        yield from ((member, place) for member in type_.parts)
    elif type_.kind == "dict":
        yield type_.parts[1], place.inside({}, sample_key(snapshot, type_))
    else:
        for index, part in enumerate(type_.parts):
            yield part, place.inside(sample(snapshot, type_), index)


def sample(snapshot: Snapshot, type_: Type, depth: int = 1) -> Any:
    """A value whose containers and optional fields are filled for ``depth`` levels."""
    parts = type_.parts
    match type_.kind:
        case "union":
            return sample(snapshot, _simplest(snapshot, type_), depth)
        case "class":
            return sample_object(snapshot, type_.class_name, depth - 1)
        case "list" | "set":
            return [sample(snapshot, parts[0], depth)] if depth > 0 else []
        case "tuple":
            return [sample(snapshot, part, depth) for part in parts]
        case "dict" if depth > 0:
            return {sample_key(snapshot, type_): sample(snapshot, parts[1], depth)}
        case "dict":
            return {}
        case "Enum" | "Literal":
            return type_.values[0]
        case "Python":
            return _AS_TEXT.get(type_.class_name, "a")
    return _SCALARS.get(type_.kind, "a")


def _simplest(snapshot: Snapshot, union: Type) -> Type:
    """The first member, unless it must hold the same union again and so would never end."""
    for member in union.parts:
        fields = snapshot.classes[member.class_name].values() if member.kind == "class" else ()
        if not any(field.is_required and field.type == union for field in fields):
            return member
    return union.parts[0]


def sample_key(snapshot: Snapshot, mapping: Type) -> str:
    return str(sample(snapshot, mapping.parts[0]))


def sample_field(snapshot: Snapshot, field: DeclaredField, depth: int = 1) -> Any:
    value = sample(snapshot, field.type, depth)
    if value == "a":
        return _USUAL.get(field.name, value)
    # A dropped value that equals the default would come back unnoticed.
    return False if value is True and field.default is True else value


def sample_object(snapshot: Snapshot, name: str, depth: int = 0, around: str = "") -> Any:
    """Only the required fields at depth 0. ``around`` is a field that the caller will set."""
    fields = snapshot.classes[name]
    value = {
        key: sample_field(snapshot, field, depth)
        for key, field in fields.items()
        if field.is_required or depth > 0
    }
    if name == "MediaObject":
        value = {key: held for key, held in value.items() if key not in ("location", "text")}
        valid = _CAPTION if around == "text" else _PICTURE
        value |= {key: held for key, held in valid.items() if key in fields}
    return value


def full_object(snapshot: Snapshot, name: str, depth: int = 1) -> Any:
    """An object with every field filled, and with values that differ, so that a mix-up shows."""
    return _numbered(snapshot, parse_type(name), sample_object(snapshot, name, depth), first=2)


def completed(typed: TypedValue) -> Any:
    """The value, with a sample wherever its snapshot finds something missing or mistyped."""
    value = typed.value
    for misfit in typed.misfits():
        assert misfit.type
        if misfit.field and misfit.value is ABSENT:
            filler = sample_field(typed.snapshot, misfit.field, depth=0)
        else:
            filler = sample(typed.snapshot, misfit.type)
        value = with_value(value, misfit.keys, filler)
    return value


def is_unusual(value: Any) -> bool:
    """Whether a made-up value holds a null, or one of the awkward texts and numbers."""
    return any(
        leaf is None or leaf in _AWKWARD.get(type(leaf).__name__, ()) for _, leaf in leaves(value)
    )


def with_value(document: Any, keys: Keys, value: Any) -> Any:
    """A copy of the document with that value, or with no key there if it is ``ABSENT``."""
    outer = tuple(value_at(document, keys[:depth]) for depth in range(len(keys)))
    return Place("", keys, outer).document(value)


def _numbered(snapshot: Snapshot, type_: Type, value: Any, first: int) -> Any:
    """The sample with another text or number in each leaf."""
    typed = TypedValue(snapshot, type_, value)
    for number, (keys, leaf) in enumerate(leaves(value), first):
        declared = typed.at(keys).type
        if leaf in ("a", 7, 0.5) and declared and not declared.choices:
            value = with_value(value, keys, f"a{number}" if leaf == "a" else leaf + number)
    return value


def varied_objects(
    snapshot: Snapshot, name: str, keys: Iterable[str], focus: Focus, depth: int = 0
) -> Iterator[Json]:
    """The full object, with each of these keys in turn absent or set to one of many values.

    A key in ``focus`` gets far more of them, at any depth, and also those that are listed there.
    """
    full = full_object(snapshot, name)
    for key in keys:
        field = snapshot.classes[name][key]
        values = list(_values(snapshot, field.type, focus, depth, thorough=key in focus))
        values += [] if field.default in (ABSENT, COMPUTED) else [field.default]
        values += [] if field.is_required else [ABSENT]
        for listed in focus.get(key, ()):
            # A path may lead to the items of a list.
            forms = (TypedValue(snapshot, field.type, form) for form in (listed, [listed]))
            values += [form.value for form in forms if not form.misfits()][:1]
        yield from (with_value(full, (key,), value) for value in values)


def _values(
    snapshot: Snapshot, type_: Type, focus: Focus, depth: int, *, thorough: bool
) -> Iterator[Any]:
    """Values of each kind that the type admits. The first is a plain one."""
    for member in type_.members:
        plain = sample(snapshot, member)
        yield plain
        if member.kind in ("Enum", "Literal"):
            yield from member.values[1:]
        elif member.kind == "bool":
            yield not plain
        elif member.kind in _AWKWARD:
            yield from _AWKWARD[member.kind][: None if thorough else _FEW]
        elif member.kind == "class" and depth < FULL_DEPTH:
            name = member.class_name
            yield full_object(snapshot, name, FULL_DEPTH - depth if thorough else 1)
            inner = [key for key in snapshot.classes[name] if thorough and key in focus]
            yield from varied_objects(snapshot, name, inner, focus, depth + 1)
        elif member.kind == "tuple":
            for index, part in enumerate(member.parts):
                items = _values(snapshot, part, focus, depth + 1, thorough=thorough)
                yield from (with_value(plain, (index,), item) for item in items)
        elif member.parts and depth < FULL_DEPTH:
            items = _values(snapshot, member.parts[-1], focus, depth + 1, thorough=thorough)
            yield from _containers(snapshot, member, list(items), thorough=thorough)


def _containers(
    snapshot: Snapshot, type_: Type, items: list[Any], *, thorough: bool
) -> Iterator[Any]:
    """Lists or dicts: an empty one, one with several items, and if ``thorough`` one for each."""
    item_type = type_.parts[-1]
    plain = [
        _numbered(snapshot, item_type, sample(snapshot, item_type), number)
        for number in range(_LONG_LIST if thorough or item_type.kind != "class" else _FEW, 0, -1)
    ]
    # Neither way of sorting leaves these as they are.
    several = [plain[1], plain[0], plain[-1]]
    if type_.kind == "dict":
        first = sample_key(snapshot, type_)
        keys = [first, "B b", "A.b"] if type_.parts[0].kind == "str" else [first]
        yield from ({}, dict(zip(keys, several, strict=False)))
        yield from ({first: item} for item in items if thorough)
        return
    yield []
    yield from ([item] for item in items if thorough)
    if type_.kind == "list":
        yield from ([*several, several[0]], plain)


def shrink(document: Any, still_shows: Callable[[Any], bool]) -> Any:
    """Cut a document down to the least that still shows a fault.

    Outer values go first, since dropping one of them saves trying everything inside it.
    """
    pending: list[Keys] = [()]
    while pending:
        keys = pending.pop()
        value = value_at(document, keys)
        if not isinstance(value, (dict, list)):
            continue
        items = list(members(value))
        size = len(items)
        while size:
            start = 0
            while start < len(items):
                fewer = items[:start] + items[start + size :]
                if still_shows(_with_only(document, keys, fewer)):
                    items = fewer
                else:
                    start += size
            size //= 2
        document = _with_only(document, keys, items)
        pending += [(*keys, key) for key, _ in members(value_at(document, keys))]
    return document


def _with_only(document: Any, keys: Keys, kept: list[tuple[Any, Any]]) -> Any:
    """The document with only these members in the object or list at ``keys``."""
    is_object = isinstance(value_at(document, keys), dict)
    return with_value(document, keys, dict(kept) if is_object else [item for _, item in kept])
