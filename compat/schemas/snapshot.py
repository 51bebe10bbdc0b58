"""A schema snapshot: the files, classes and types that one version of the code declares."""

import ast
import dataclasses
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from compat.errors import CompatError, in_file
from compat.paths import ABSENT
from compat.storage.json_stream import read_json
from compat.values import identical

FORMAT_KEY = "helm_compat_schema"
FORMAT = 1
# The class whose `name` field picks a subclass.
PERTURBATION = "PerturbationDescription"
# A default that differs each time, such as a clock or a random id.
COMPUTED = "<computed>"

_PLAIN = ("Any", "None", "bool", "float", "int", "str")
# The kinds that hold values rather than types.
_CHOICES = ("Enum", "Literal", "Python")
_ARITY = {"dict": 2, "list": 1, "set": 1}
_MAX_DEPTH = 40


@dataclasses.dataclass(frozen=True)
class Type:
    """``kind`` is "class", "union", "tuple" (of fixed length) or the name in the spelling."""

    kind: str
    parts: tuple["Type", ...] = ()
    values: tuple[Any, ...] = ()
    text: str = dataclasses.field(default="", compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def class_name(self) -> str:
        return str(self.values[0])

    @property
    def members(self) -> tuple["Type", ...]:
        return self.parts if self.kind == "union" else (self,)

    @property
    def is_nullable(self) -> bool:
        return any(member.kind == "None" for member in self.members)

    @property
    def non_null_members(self) -> list["Type"]:
        return [member for member in self.members if member.kind != "None"]

    @property
    def choices(self) -> list[Any]:
        """The values of the enums and literals among its members."""
        listed = (member for member in self.members if member.kind in ("Enum", "Literal"))
        return [value for member in listed for value in member.values]

    def admits_scalar(self, value: Any) -> bool:
        """For a type that is no union."""
        if self.kind in ("Enum", "Literal"):
            return any(identical(option, value) for option in self.values)
        name = "None" if value is None else type(value).__name__
        return self.kind in ("Any", name) or (self.kind, name) == ("float", "int")

    def within(self) -> Iterator["Type"]:
        """This type, and each that is nested in it."""
        yield self
        for part in self.parts:
            yield from part.within()

    @property
    def class_names(self) -> list[str]:
        return [part.class_name for part in self.within() if part.kind == "class"]

    def without_json_form(self) -> "Type | None":
        """The first part that JSON cannot carry."""
        for part in self.within():
            has_odd_keys = part.kind == "dict" and not all(map(_is_text_key, part.parts[0].members))
            if has_odd_keys or part.kind in ("Enum", "Python", "set"):
                return part
        return None


def _is_text_key(key: Type) -> bool:
    is_choice = key.kind == "Literal" and all(isinstance(value, str) for value in key.values)
    return is_choice or key.kind == "str"


@cache
def parse_type(text: str) -> Type:
    """Read a spelling such as ``"list[Stat] | None"``. Raises ``ValueError`` if it is no type."""
    try:
        return _parse(ast.parse(text, mode="eval").body, 0)
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"{str(text)[:60]!r} is not a type") from None


def _parse(node: ast.expr, depth: int) -> Type:
    text = ast.unparse(node)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        members = _parse(node.left, depth).members + _parse(node.right, depth).members
        return Type("union", members, text=text)
    if text in _PLAIN:
        return Type(text, text=text)
    if isinstance(node, (ast.Name, ast.Attribute)):
        return Type("class", values=(text,), text=text)
    if not isinstance(node, ast.Subscript) or depth >= _MAX_DEPTH:
        raise ValueError(text)
    kind = ast.unparse(node.value)
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if kind in _CHOICES and items:
        values = tuple(map(ast.literal_eval, items))
        if all(value is None or isinstance(value, (str, int, float)) for value in values):
            return Type(kind, values=values, text=text)
    # In a file, a tuple of any length is a list.
    if kind == "tuple" and len(items) == 2 and ast.unparse(items[1]) == "...":
        return Type("list", (_parse(items[0], depth + 1),), text=text)
    if (kind == "tuple" and items) or _ARITY.get(kind) == len(items):
        return Type(kind, tuple(_parse(item, depth + 1) for item in items), text=text)
    raise ValueError(text)


class DeclaredField(NamedTuple):
    """A field of a snapshot's class."""

    name: str
    # With the class that declares it, as in `Token.logprob`.
    path: str
    type: Type
    default: Any

    @property
    def owner(self) -> str:
        return self.path.rpartition(".")[0]

    @property
    def is_required(self) -> bool:
        return self.default is ABSENT and not self.type.is_nullable

    @property
    def when_absent(self) -> Any:
        return None if self.default is ABSENT else self.default


class DeclaredFile(NamedTuple):
    """A run file of a snapshot."""

    type: Type
    # None where nothing reads the file back into its class.
    reader: str | None
    # What the reader and writers were seen to do wrong: the worst harm to each field or class.
    losses: dict[str, str]
    keeps_unknown_keys: bool


class Snapshot:
    """What one version of the code reads: its files, and the fields of their classes.

    ``data`` is the stored form, and ``label`` what reports call it.
    """

    def __init__(self, data: dict[str, Any], label: str) -> None:
        self.data = data
        self.label = label
        self.libraries: dict[str, str] = data["libraries"]
        self.perturbations: dict[str, str] = data["perturbations"]
        self.adapter_methods: set[str] = set(data["adapter_methods"])
        # The subclasses of Input, Instance, Output and Reference that have fields of their own.
        # A class that is missing here was not searched for any, as in the first snapshots.
        self.subclasses: dict[str, list[str]] = data.get("subclasses", {})
        # The scenarios, metrics, annotators and perturbations of each module.
        self.spec_classes: dict[str, list[str]] = data.get("spec_classes", {})
        # For each class that no witness got through, a digest that tells whether its code changes.
        self.untried: dict[str, str] = data.get("untried", {})
        self.classes = {name: self._fields(name) for name in data["classes"]}
        self.files = {
            name: DeclaredFile(
                parse_type(entry["type"]),
                entry["reader"],
                entry.get("losses", {}),
                entry.get("keeps_unknown_keys", False),
            )
            for name, entry in data["files"].items()
        }

    def _fields(self, name: str) -> dict[str, DeclaredField]:
        entry = self.data["classes"][name]
        return (self._fields(entry["extends"]) if "extends" in entry else {}) | {
            key: DeclaredField(
                key, f"{name}.{key}", parse_type(field["type"]), field.get("default", ABSENT)
            )
            for key, field in entry["fields"].items()
        }

    def unhashable(self, name: str) -> list[str] | None:
        """The fields that keep a hashed class from hashing; None if nothing hashes the class."""
        fields: list[str] | None = self.data["classes"][name].get("unhashable")
        return fields

    def class_of(self, declared: str, value: dict[str, Any]) -> str:
        """The class of an object at a place where ``declared`` is expected."""
        name = value.get("name")
        if declared == PERTURBATION and isinstance(name, str):
            return self.perturbations.get(name, declared)
        return declared

    def field_paths(self) -> set[str]:
        return {field.path for fields in self.classes.values() for field in fields.values()}

    def to_text(self) -> str:
        """Indented JSON with each field on one line, so that a diff of two snapshots reads well."""
        return _layout(self.data, 0) + "\n"


def _layout(value: Any, depth: int) -> str:
    if not value or not isinstance(value, dict) or depth == 4:
        return json.dumps(value)
    indent = "  " * depth
    lines = (f"{indent}  {json.dumps(key)}: {_layout(value[key], depth + 1)}" for key in value)
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


class _StoredClass(TypedDict, total=False):
    unhashable: list[str]


class _StoredFile(TypedDict, total=False):
    reader: str | None
    losses: dict[str, str]


class _Stored(TypedDict, total=False):
    """The types within a snapshot file that building a ``Snapshot`` does not check."""

    libraries: dict[str, str]
    files: dict[str, _StoredFile]
    classes: dict[str, _StoredClass]
    perturbations: dict[str, str]
    adapter_methods: list[str]
    subclasses: dict[str, list[str]]
    spec_classes: dict[str, list[str]]
    untried: dict[str, str]


def load_snapshot(path: Path) -> Snapshot:
    """Read a file that ``helm-compat schema`` wrote. Raises ``CompatError`` if it is damaged."""
    import msgspec

    data = read_json(path)
    with in_file(path):
        version = data.get(FORMAT_KEY) if isinstance(data, dict) else None
        if type(version) is not int:
            raise CompatError("not a schema snapshot; `helm-compat schema` writes one")
        if version > FORMAT:
            raise CompatError(f"snapshot format {version} needs a later helm-compat")
        try:
            msgspec.convert(data, _Stored)
            snapshot = Snapshot(data, str(path))
            _check_classes(snapshot)
        except KeyError as error:
            raise CompatError(f"the snapshot is damaged: it lacks {error}") from None
        except (
            AttributeError,
            RecursionError,
            TypeError,
            ValueError,
            msgspec.MsgspecError,
        ) as error:
            raise CompatError(f"the snapshot is damaged: {error}") from None
    return snapshot


def _check_classes(snapshot: Snapshot) -> None:
    """Raises ``ValueError`` for a class that is not defined, or that no finite file can hold."""
    types = [field.type for fields in snapshot.classes.values() for field in fields.values()]
    types += [file.type for file in snapshot.files.values()]
    used = {name for declared in types for name in declared.class_names}
    used.update(snapshot.perturbations.values(), snapshot.subclasses, *snapshot.subclasses.values())
    if undefined := used - snapshot.classes.keys():
        raise ValueError(f"it lacks the class {min(undefined)}")

    def is_finite(type_: Type) -> bool:
        if type_.kind == "class":
            return type_.class_name not in endless
        if type_.kind == "union":
            return any(map(is_finite, type_.parts))
        return type_.kind != "tuple" or all(map(is_finite, type_.parts))

    def has_finite_object(name: str) -> bool:
        fields = snapshot.classes[name].values()
        return all(is_finite(field.type) for field in fields if field.is_required)

    endless = set(snapshot.classes)
    while finite := set(filter(has_finite_object, endless)):
        endless -= finite
    if endless:
        raise ValueError(f"{min(endless)} must hold itself")
