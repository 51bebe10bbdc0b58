"""Made-up JSON of a given type, and the smallest file that holds it at a given place.

Every object that the gate makes up comes from here, and is the same in each run.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from compat.gate.findings import BreakingChange, Subject
from compat.model.shapes import members
from compat.paths import ABSENT, Key, Keys, grouped_path, leaves, value_at
from compat.schemas.releases import newest
from compat.schemas.snapshot import COMPUTED, PERTURBATION, Field, Snapshot
from compat.schemas.types import Type, parse_type
from compat.schemas.validation import follow, member_for, misfits
from compat.steps.engine import Json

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
_VALID = _PICTURE | {"request_mode": "original"}
# A step may rely on the usual form of these.
_VALID |= {"id": "id7", "model": "a/b", "model_deployment": "a/b"}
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
DEEPEST = 4


@dataclass(frozen=True)
class Place:
    """A path into a file, with the least that must surround each step of it."""

    file: str
    keys: Keys = ()
    surroundings: tuple[Any, ...] = ()

    def inside(self, container: Any, key: Key) -> "Place":
        return Place(self.file, (*self.keys, key), (*self.surroundings, container))

    def document(self, value: Any) -> Any:
        for container, key in zip(self.surroundings[::-1], self.keys[::-1], strict=True):
            outer = container.copy()
            outer[key] = value
            if value is ABSENT:
                del outer[key]
            value = outer
        return value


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


def sample_field(snapshot: Snapshot, field: Field, depth: int = 1) -> Any:
    value = sample(snapshot, field.type, depth)
    if value == "a":
        return _VALID.get(field.name, value)
    # A dropped value that equals the default would come back unnoticed.
    return not field.default if value is True and field.default is True else value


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


def full_object(snapshot: Snapshot, name: str, depth: int = 1, first: int = 2) -> Any:
    """An object with every field filled, and with values that differ, so that a mix-up shows."""
    value = sample_object(snapshot, name, depth)
    return _numbered(snapshot, parse_type(name), value, first)


def varied_objects(
    snapshot: Snapshot, name: str, keys: Iterable[str], focus: Mapping[str, list[Any]]
) -> Iterator[Json]:
    """The full object, with each of these keys in turn absent or set to one of many values.

    A key in ``focus`` gets far more of them, at any depth, and also those that are listed there.
    """
    return _varied(snapshot, name, keys, focus, 0)


def is_unusual(value: Any) -> bool:
    """Whether a made-up value holds a null, or one of the awkward texts and numbers."""
    return any(
        leaf is None or leaf in _AWKWARD.get(type(leaf).__name__, ()) for _, leaf in leaves(value)
    )


def choices(type_: Type) -> list[Any]:
    """The values of the enums and literals in a type."""
    listed = (member for member in type_.members if member.kind in ("Enum", "Literal"))
    return [value for member in listed for value in member.values]


def with_value(document: Any, keys: Keys, value: Any) -> Any:
    """A copy of the document with that value, or with no key there if it is ``ABSENT``."""
    outer = tuple(value_at(document, keys[:depth]) for depth in range(len(keys)))
    return Place("", keys, outer).document(value)


def _numbered(snapshot: Snapshot, type_: Type, value: Any, first: int) -> Any:
    """The sample with another text or number in each leaf."""
    for number, (keys, leaf) in enumerate(leaves(value), first):
        declared = follow(snapshot, type_, value, keys).type
        if leaf in ("a", 7, 0.5) and declared and not choices(declared):
            value = with_value(value, keys, f"a{number}" if leaf == "a" else leaf + number)
    return value


def _varied(
    snapshot: Snapshot, name: str, keys: Iterable[str], focus: Mapping[str, list[Any]], depth: int
) -> Iterator[Json]:
    full = full_object(snapshot, name)
    for key in keys:
        field = snapshot.classes[name][key]
        values = list(_values(snapshot, field.type, focus, depth, thorough=key in focus))
        values += [] if field.default in (ABSENT, COMPUTED) else [field.default]
        values += [] if field.is_required else [ABSENT]
        for listed in focus.get(key, ()):
            # A path may lead to the items of a list.
            fitting = (
                value
                for value in (listed, [listed])
                if not any(misfits(snapshot, field.type, value))
            )
            values += islice(fitting, 1)
        yield from (with_value(full | {key: None}, (key,), value) for value in values)


def _values(
    snapshot: Snapshot, type_: Type, focus: Mapping[str, list[Any]], depth: int, *, thorough: bool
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
        elif member.kind == "class" and depth < DEEPEST:
            name = member.class_name
            yield full_object(snapshot, name, DEEPEST - depth if thorough else 1)
            inner = [key for key in snapshot.classes[name] if thorough and key in focus]
            yield from _varied(snapshot, name, inner, focus, depth + 1)
        elif member.kind == "tuple":
            for index, part in enumerate(member.parts):
                items = _values(snapshot, part, focus, depth + 1, thorough=thorough)
                yield from (with_value(plain, (index,), item) for item in items)
        elif member.parts and depth < DEEPEST:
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


def class_places(snapshot: Snapshot, file: str) -> Iterator[tuple[str, Place, dict[str, str]]]:
    """Each class of a file at its shallowest place, with the keys that select it there."""
    pending = deque([(snapshot.files[file].type, Place(file))])
    seen = set()
    while pending:
        type_, place = pending.popleft()
        if type_.kind != "class":
            pending.extend(parts_of(snapshot, type_, place))
        elif type_.class_name not in seen:
            seen.add(name := type_.class_name)
            variants: list[tuple[str, dict[str, str]]] = [(name, {})]
            if name == PERTURBATION:
                subclasses = snapshot.perturbations.items()
                variants += [(cls, {"name": key}) for key, cls in subclasses if cls != name]
            for cls, selector in variants:
                yield cls, place, selector
                for key, field in snapshot.classes[cls].items():
                    shell = sample_object(snapshot, cls, around=key) | selector
                    pending.append((field.type, place.inside(shell, key)))


def parts_of(snapshot: Snapshot, type_: Type, place: Place) -> Iterator[tuple[Type, Place]]:
    if type_.kind == "union":
        yield from ((member, place) for member in type_.parts)
    elif type_.kind == "dict":
        yield type_.parts[1], place.inside({}, sample_key(snapshot, type_))
    else:
        for index, part in enumerate(type_.parts):
            yield part, place.inside(sample(snapshot, type_), index)


def completed_for(snapshot: Snapshot, type_: Type, value: Any) -> Any:
    """The value, with a sample wherever the snapshot would find something missing or mistyped."""
    member = member_for(snapshot, type_, value)
    if member is None:
        return sample(snapshot, type_)
    if member.kind == "list":
        return [completed_for(snapshot, member.parts[0], item) for item in value]
    if member.kind != "class":
        return value
    name = snapshot.class_of(member.class_name, value)
    fields = snapshot.classes[name]
    kept = {
        key: completed_for(snapshot, fields[key].type, held) if key in fields else held
        for key, held in value.items()
    }
    needed = sample_object(snapshot, name)
    return kept | {
        key: needed[key] for key in fields if fields[key].is_required and key not in kept
    }


class Subclass(NamedTuple):
    """An object of a subclass, which a reader of the whole file takes for its base class."""

    base: str
    name: str
    # How many keys lead to it.
    depth: int


class Site(NamedTuple):
    """A place of a file at which an object of some class can stand."""

    cls: str
    place: Place
    # The keys that make the reader pick this class: a perturbation's name.
    selector: dict[str, str]
    # The subclass that this object is, or is a part of.
    subclass: Subclass | None = None

    def field(self, snapshot: Snapshot, key: str) -> Place:
        """Where the key is, in the smallest file that the snapshot's code could write."""
        shell: dict[str, Any] = sample_object(snapshot, self.cls, around=key)
        return self.place.inside(shell | self.selector, key)


@lru_cache(maxsize=32)
def all_sites(snapshot: Snapshot) -> list[Site]:
    return [
        site
        for name, file in snapshot.files.items()
        for site in _sites(snapshot, file.type, Place(name), (), None)
    ]


class Start(NamedTuple):
    """The class of the model at which a step's path starts."""

    cls: str
    # How many keys lead from the top of the file to its object.
    depth: int

    def to(self, keys: Keys) -> str:
        """The path from the start's object."""
        return grouped_path(keys[self.depth :])[1:].removeprefix(".")

    def path(self, keys: Keys) -> str:
        return f"{self.cls}.{self.to(keys)}"


def start_of(site: Site, depth: int | None = None) -> Start:
    """The innermost class of the model around the site, at most ``depth`` keys down."""
    model, place = newest(), site.place
    document: Any = place.document({})
    start = Start(site.cls, len(place.keys))
    for length in range(len(place.keys[:depth]) + 1):
        declared = follow(model, model.files[place.file].type, document, place.keys[:length]).type
        for member in declared.members if declared else ():
            if member.kind == "class":
                start = Start(member.class_name, length)
    return start


def sites_of(finding: BreakingChange, baseline: Snapshot) -> Iterator[tuple[Subject, Site]]:
    """All places of a finding's field, since a step may reach one of them and miss another."""
    for subject in finding.subjects:
        # What a perturbation inherits is tried on the base class.
        is_inherited = f"{PERTURBATION}.{subject.key}" in finding.explains
        for site in all_sites(baseline):
            if finding.rule == "perturbation-removed":
                is_match = site.selector == {"name": finding.path}
            else:
                is_match = site.cls == subject.cls and not (site.selector and is_inherited)
            if is_match:
                yield subject, site


def _sites(
    snapshot: Snapshot, type_: Type, place: Place, enclosing: tuple[str, ...], sub: Subclass | None
) -> Iterator[Site]:
    if type_.kind != "class":
        for part, inner in parts_of(snapshot, type_, place):
            yield from _sites(snapshot, part, inner, enclosing, sub)
        return
    name = type_.class_name
    if name in enclosing:
        return
    sites = [Site(name, place, {}, sub)]
    if name == PERTURBATION:
        sites += [
            Site(cls, place, {"name": key}, sub) for key, cls in snapshot.perturbations.items()
        ]
    if not sub:
        subclasses = snapshot.subclasses.get(name, ())
        sites += [Site(cls, place, {}, Subclass(name, cls, len(place.keys))) for cls in subclasses]
    for site in sites:
        yield site
        for key, field in snapshot.classes[site.cls].items():
            is_inherited = site is not sites[0] and snapshot.classes[name].get(key) == field
            if not is_inherited and any(part.kind == "class" for part in field.type.within()):
                inner = site.field(snapshot, key)
                yield from _sites(snapshot, field.type, inner, (*enclosing, name), site.subclass)


def counterpart(writer: Snapshot, reader: Snapshot, base: str, name: str) -> str:
    """The reader's class for one of the writer's subclasses, or else the base class.

    A file does not name the subclass, so one with the same fields will do under any name.
    """
    own = _own_fields(writer, base, name)
    options = reader.subclasses.get(base, [])
    if name in options and _own_fields(reader, base, name).keys() & own.keys():
        return name
    same = [other for other in options if _own_fields(reader, base, other) == own]
    if same or name in options:
        return same[0] if same else name
    shared = {
        other: len(_own_fields(reader, base, other).keys() & own.keys())
        for other in options
        if other not in writer.subclasses[base]
    }
    return max(filter(shared.get, shared), key=shared.__getitem__, default=base)


def views_at(site: Site, baseline: Snapshot, candidate: Snapshot) -> tuple[Snapshot, Snapshot]:
    """Both snapshots, with the site's subclass in place of its base class if it has one."""
    if site.subclass is None:
        return baseline, candidate
    base, name, _ = site.subclass
    if base in candidate.classes:
        candidate = _as_base(candidate, base, counterpart(baseline, candidate, base, name))
    return _as_base(baseline, base, name), candidate


def _as_base(snapshot: Snapshot, base: str, name: str) -> Snapshot:
    """The snapshot in which every object of the base class is of this subclass."""
    view = Snapshot(snapshot.data, snapshot.label)
    view.classes[base] = view.classes[name]
    return view


def without_subclasses(snapshot: Snapshot, names: Collection[str]) -> Snapshot:
    if not names or not snapshot.subclasses:
        return snapshot
    kept = {
        base: [name for name in subclasses if name.rpartition(".")[2] not in names]
        for base, subclasses in snapshot.subclasses.items()
    }
    return Snapshot(snapshot.data | {"subclasses": kept}, snapshot.label)


def _own_fields(snapshot: Snapshot, base: str, name: str) -> dict[str, tuple[Type, Any]]:
    inherited = snapshot.classes[base]
    fields = snapshot.classes[name].items()
    return {
        key: (field.type, field.default) for key, field in fields if inherited.get(key) != field
    }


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
