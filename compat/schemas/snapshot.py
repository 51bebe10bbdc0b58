"""A schema snapshot: the stored form, and what the rules ask of it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from compat.errors import CompatError, in_file
from compat.paths import ABSENT
from compat.schemas.types import Type, parse_type
from compat.storage.json_stream import read_json

FORMAT_KEY = "helm_compat_schema"
FORMAT = 1
# The class whose `name` field picks a subclass.
PERTURBATION = "PerturbationDescription"
# A default that differs each time, such as a clock or a random id.
COMPUTED = "<computed>"


class Field(NamedTuple):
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


class File(NamedTuple):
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
        self.libraries = _texts(data["libraries"])
        self.perturbations = _texts(data["perturbations"])
        self.adapter_methods = set(_texts(dict(enumerate(data["adapter_methods"]))).values())
        # The subclasses of Input, Instance, Output and Reference that have fields of their own.
        # A class that is missing here was not searched for any, as in the first snapshots.
        self.subclasses = _lists(data.get("subclasses", {}))
        # The scenarios, metrics, annotators and perturbations of each module.
        self.spec_classes = _lists(data.get("spec_classes", {}))
        # For each class that no witness got through, a digest that tells whether its code changes.
        self.untried = _texts(data.get("untried", {}))
        self.classes = {name: self._fields(name) for name in data["classes"]}
        self.files = {
            name: File(
                parse_type(entry["type"]),
                entry["reader"],
                _texts(entry.get("losses", {})),
                entry.get("keeps_unknown_keys", False),
            )
            for name, entry in data["files"].items()
        }

    def _fields(self, name: str) -> dict[str, Field]:
        entry = self.data["classes"][name]
        return (self._fields(entry["extends"]) if "extends" in entry else {}) | {
            key: Field(
                key, f"{name}.{key}", parse_type(field["type"]), field.get("default", ABSENT)
            )
            for key, field in entry["fields"].items()
        }

    def unhashable(self, name: str) -> list[str] | None:
        """The fields that keep a hashed class from hashing; None if nothing hashes the class."""
        fields: list[str] | None = self.data["classes"][name].get("unhashable")
        return fields

    def class_of(self, declared: str, value: dict[str, Any]) -> str:
        name = value.get("name")
        if declared == PERTURBATION and isinstance(name, str):
            return self.perturbations.get(name, declared)
        return declared

    def field_paths(self) -> set[str]:
        return {field.path for fields in self.classes.values() for field in fields.values()}

    def undefined_classes(self) -> set[str]:
        types = [field.type for fields in self.classes.values() for field in fields.values()]
        types += [file.type for file in self.files.values()]
        used = {
            part.class_name
            for declared in types
            for part in declared.within()
            if part.kind == "class"
        }
        used |= {name for base, names in self.subclasses.items() for name in (base, *names)}
        return (used | set(self.perturbations.values())) - self.classes.keys()

    def endless_classes(self) -> set[str]:
        """Those that no finite file can hold, since each object of them requires another."""

        def is_finite(type_: Type) -> bool:
            if type_.kind == "class":
                return type_.class_name not in endless
            if type_.kind == "union":
                return any(map(is_finite, type_.parts))
            return type_.kind != "tuple" or all(map(is_finite, type_.parts))

        endless = set(self.classes)
        while finite := {
            name
            for name in endless
            if all(
                is_finite(field.type) for field in self.classes[name].values() if field.is_required
            )
        }:
            endless -= finite
        return endless

    def to_text(self) -> str:
        """Indented JSON with each field on one line, so that a diff of two snapshots reads well."""
        return _layout(self.data, 0) + "\n"


def _texts(table: dict[Any, Any]) -> dict[Any, str]:
    for key, text in table.items():
        if not isinstance(text, str):
            raise TypeError(f"the value for {key} is not text")
    return dict(table)


def _lists(table: dict[str, Any]) -> dict[str, list[str]]:
    for key, names in table.items():
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise TypeError(f"{key} is not a list of class names")
    return table


def _layout(value: Any, depth: int) -> str:
    if not value or not isinstance(value, dict) or depth == 4:
        return json.dumps(value)
    indent = "  " * depth
    lines = (f"{indent}  {json.dumps(k)}: {_layout(v, depth + 1)}" for k, v in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def load_snapshot(path: Path) -> Snapshot:
    """Read a file that ``helm-compat schema`` wrote. Raises ``CompatError`` if it is damaged."""
    data = read_json(path)
    with in_file(path):
        version = data.get(FORMAT_KEY) if isinstance(data, dict) else None
        if type(version) is not int:
            raise CompatError("not a schema snapshot; `helm-compat schema` writes one")
        if version > FORMAT:
            raise CompatError(f"snapshot format {version} needs a later helm-compat")
        try:
            snapshot = Snapshot(data, str(path))
            _lists({name: snapshot.unhashable(name) or [] for name in snapshot.classes})
        except KeyError as error:
            raise CompatError(f"the snapshot is damaged: it lacks {error}") from None
        except (AttributeError, IndexError, RecursionError, TypeError, ValueError) as error:
            raise CompatError(f"the snapshot is damaged: {error}") from None
        if undefined := snapshot.undefined_classes():
            raise CompatError(f"the snapshot is damaged: it lacks the class {min(undefined)}")
        if endless := snapshot.endless_classes():
            raise CompatError(f"the snapshot is damaged: {min(endless)} must hold itself")
    return snapshot
