"""A JSON Schema (draft 2020-12) of one run file, from a snapshot.

HELM enforces none of its types, so a schema is wider wherever HELM really writes something else.
"""

import dataclasses
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from compat import model
from compat.errors import CompatError
from compat.model import shapes
from compat.model.file_types import FILE_TYPES, FORMER_NAMES
from compat.model.perturbations import DESCRIPTION_CLASSES
from compat.paths import ABSENT
from compat.schemas.releases import UNDECLARED_FILES, newest, releases
from compat.schemas.snapshot import COMPUTED, PERTURBATION, DeclaredField, Snapshot, Type
from compat.storage.toml import read_toml
from compat.values import finite_json, identical

Schema = dict[str, Any]

DRAFT = "https://json-schema.org/draft/2020-12/schema"
_JSON_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_JSON_TYPES |= {"None": "null"}
# No number is both above and below 0, but NaN fails no comparison that a validator makes.
_NAN = {
    "description": "NaN, which HELM writes for an empty cell of a data set. No other number fits.",
    "type": "number",
    "allOf": [{"exclusiveMinimum": 0}, {"exclusiveMaximum": 0}],
}
_JSON_OBJECT_AS_TEXT = {
    "type": "string",
    "pattern": r"^\s*\{",
    "contentMediaType": "application/json",
    "contentSchema": {"type": "object"},
}
_DATA_VALUE = {
    "description": "A string, a finite number, or a list or an object of these.",
    "anyOf": [
        {"type": "string"},
        {"type": "number"},
        {"type": "array", "items": {"$ref": "#/$defs/DataValue"}},
        {"type": "object", "additionalProperties": {"$ref": "#/$defs/DataValue"}},
    ],
}
_FORMER_CLASS_NAMES = {"Sequence": "GeneratedOutput"}


def json_schema(file_name: str, snapshot: Snapshot) -> Schema:
    """The schema of a file as the snapshot's code writes it."""
    label = f"HELM {snapshot.label}" if snapshot.label in releases() else snapshot.label
    source, name = _describing(snapshot, FORMER_NAMES.get(file_name, file_name))
    if name not in source.files:
        names = ", ".join(sorted(snapshot.files))
        raise CompatError(f"{label} has no file named {file_name!r}. It has {names}.")
    builder = _Builder(source)
    root = builder.of_type(source.files[name].type)
    title = {"$schema": DRAFT, "title": file_name, "description": f"{file_name} in {label}."}
    return title | root | {"$defs": dict(sorted(builder.definitions.items()))}


@cache
def _descriptions() -> dict[str, dict[str, str]]:
    return read_toml(Path(__file__).with_name("descriptions.toml"))


class _Builder:
    """Builds the schema of a type, and collects the definition of each class within it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.definitions: dict[str, Schema] = {}

    def of_type(self, type_: Type, blank: bool = False) -> Schema:
        """With ``blank``, a text or a number within the type may also be null, and a text NaN."""
        options = [option for member in type_.members for option in self._options(member, blank)]
        if {} in options:
            return {}
        plain = list(
            dict.fromkeys(option["type"] for option in options if option.keys() == {"type"})
        )
        options = [option for option in options if option.keys() != {"type"}]
        return _either([*options, *_of_json_types(plain)])

    def _options(self, type_: Type, blank: bool) -> Iterator[Schema]:
        kind = type_.kind
        parts = [self.of_type(part, blank) for part in type_.parts]
        if kind in _JSON_TYPES:
            yield {"type": _JSON_TYPES[kind]}
            if blank:
                yield {"type": "null"}
            if blank and kind == "str":
                yield self._define("NaN", _NAN)
        elif kind == "class":
            yield self._of_class(type_.class_name)
        elif kind in ("Enum", "Literal"):
            yield {"enum": list(type_.values)}
        elif kind in ("list", "set"):
            yield {"type": "array", "items": parts[0]}
        elif kind == "tuple":
            yield {"type": "array", "prefixItems": parts, "items": False, "minItems": len(parts)}
        elif kind == "dict":
            yield {"type": "object", "additionalProperties": parts[1] or True}
        else:
            # Any, or a Python class whose JSON is up to the fork's writer.
            yield {}

    def _define(self, name: str, definition: Schema) -> Schema:
        self.definitions.setdefault(name, definition)
        return {"$ref": f"#/$defs/{quote(name)}"}

    def _of_class(self, cls: str) -> Schema:
        # Code generators take a dot for a module.
        name = cls.replace(".", "_")
        is_new = name not in self.definitions
        # It is defined before it is filled, since a class may hold itself.
        reference = self._define(name, {})
        if is_new:
            self.definitions[name] |= self._of_fields(cls, self._snapshot.classes[cls])
            if cls == PERTURBATION and (parameters := list(self._parameters())):
                self.definitions[name]["allOf"] = parameters
        return reference

    def _of_fields(self, cls: str, fields: dict[str, DeclaredField]) -> Schema:
        required = [name for name, field in fields.items() if self._is_required(field)]
        return _described(cls, "_") | {
            "type": "object",
            "properties": {name: self._of_field(field) for name, field in fields.items()},
            **({"required": required} if required else {}),
            # Forks and later releases add keys, and HELM's own readers let them pass.
            "additionalProperties": True,
        }

    def _parameters(self) -> Iterator[Schema]:
        """The name of a perturbation decides which further keys it has."""
        shared = self._snapshot.classes[PERTURBATION]
        names: dict[str, list[str]] = {}
        for name, cls in self._snapshot.perturbations.items():
            names.setdefault(cls, []).append(name)
        for cls, same in names.items():
            fields = self._snapshot.classes[cls]
            own = {key: field for key, field in fields.items() if key not in shared}
            if own:
                condition = {"properties": {"name": {"enum": same}}, "required": ["name"]}
                yield {"if": condition, "then": self._of_fields(cls, own)}

    def _is_required(self, field: DeclaredField) -> bool:
        # helm-run leaves out every None, so a value that may be null may also be absent.
        return field.is_required and not (_may_be_blank(field) and not field.type.parts)

    def _of_field(self, field: DeclaredField) -> Schema:
        is_ours = self._snapshot is model_snapshot()
        if is_ours and field.path == "Instance.data":
            values = self._define("DataValue", _DATA_VALUE)
            schema: Schema = {"type": ["object", "null"], "additionalProperties": values}
        elif is_ours and field.path == "AdapterSpec.args":
            schema = _either([_JSON_OBJECT_AS_TEXT, *_of_json_types(["object", "null"])])
        elif _may_be_numeric_id(self._snapshot, field):
            null = ["null"] if field.type.is_nullable else []
            schema = _either(_of_json_types(["string", "integer", *null]))
        else:
            schema = self.of_type(field.type, _may_be_blank(field))
        if field.path == "AdapterSpec.method" and self._snapshot.adapter_methods:
            schema |= {"examples": sorted(self._snapshot.adapter_methods)}
        default = field.default
        # Strict JSON has no NaN.
        if default not in (ABSENT, None, COMPUTED) and identical(default, finite_json(default)):
            schema |= {"default": default}
        return _described(field.owner, field.name) | schema


def _of_json_types(names: list[str]) -> list[Schema]:
    """ajv's strict mode allows a list of types only for one type with null."""
    if len(names) == 2 and "null" in names:
        return [{"type": names}]
    return [{"type": name} for name in names]


def _either(options: list[Schema]) -> Schema:
    return options[0] if len(options) == 1 else {"anyOf": options}


def _described(cls: str, key: str) -> Schema:
    """The key ``_`` stands for the class itself."""
    tables = _descriptions()
    table = tables.get(cls, {})
    if cls.endswith("Description") and cls != PERTURBATION:
        table = tables["parameters"]
    text = table.get(key) or tables.get(table.get("_like", ""), {}).get(key)
    return {"description": text} if text else {}


def _describing(snapshot: Snapshot, file_name: str) -> tuple[Snapshot, str]:
    """The snapshot and the entry in it that give the file's type.

    Where HELM has no class for a file that it writes, ours stands in.
    """
    has_a_class = file_name in snapshot.files or file_name in newest().files
    if has_a_class or file_name not in FILE_TYPES or not _writes(snapshot.label, file_name):
        return snapshot, file_name
    if FILE_TYPES[file_name] is model.ScenarioState:
        return snapshot, "scenario_state.json"
    return model_snapshot(), file_name


def _may_be_blank(field: DeclaredField) -> bool:
    """Whether an empty cell of a data set, or a provider's null, can reach this field."""
    # 0.1.0 holds the texts of inputs and outputs in their place.
    if field.path in ("Instance.input", "Instance.contrast_inputs", "Reference.output"):
        return any(part.kind == "str" for part in field.type.within())
    cls = getattr(model, _FORMER_CLASS_NAMES.get(field.owner, field.owner), None)
    rule = shapes.field_rules(cls).get(field.name) if isinstance(cls, type) else None
    shape = rule.shape if rule else None
    while isinstance(shape, shapes.Items):
        shape = shape.item
    return isinstance(shape, shapes.Leaf) and shape.may_be_blank


def _may_be_numeric_id(snapshot: Snapshot, field: DeclaredField) -> bool:
    """From 0.5.0, which brought num_trials, a scenario's own ids are kept. RULER's are numbers."""
    is_id = field.path == "Instance.id" or field.name == "instance_id"
    is_text = [member.kind for member in field.type.non_null_members] == ["str"]
    return is_id and is_text and "num_trials" in snapshot.classes.get("AdapterSpec", {})


def _writes(label: str, file_name: str) -> bool:
    """A fork is taken to write every such file."""
    versions = list(releases())
    if label not in versions or file_name not in UNDECLARED_FILES:
        return True
    first, last = UNDECLARED_FILES[file_name]
    return versions.index(first) <= versions.index(label) <= versions.index(last or versions[-1])


@cache
def model_snapshot() -> Snapshot:
    """The snapshot of our own model, with every file that it has a type for."""
    files = {name: shapes.shape_of(hint) for name, hint in FILE_TYPES.items()}
    classes = {cls for shape in files.values() for cls in shapes.classes_within(shape)}
    data = {
        "libraries": {},
        "files": {name: {"type": _spelt(shape), "reader": None} for name, shape in files.items()},
        "perturbations": {name: cls.__name__ for name, cls in DESCRIPTION_CLASSES.items()},
        "adapter_methods": model.BUILT_IN_METHODS,
        "classes": {cls.__name__: {"fields": dict(_model_fields(cls))} for cls in classes},
    }
    return Snapshot(data, "helm-compat's current format")


def _model_fields(cls: type) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, rule in shapes.field_rules(cls).items():
        entry: dict[str, Any] = {"type": _spelt(rule.shape) + (" | None" if rule.optional else "")}
        if rule.has_default:
            # A default object has its class's own defaults.
            entry["default"] = {} if dataclasses.is_dataclass(rule.default()) else rule.default()
        yield name, entry


def _spelt(shape: shapes.Shape) -> str:
    if isinstance(shape, shapes.Leaf):
        return " | ".join(cls.__name__ for cls in shape.declared)
    if isinstance(shape, shapes.Items):
        return f"{'list[' if shape.container is list else 'dict[str, '}{_spelt(shape.item)}]"
    if isinstance(shape, shapes.Nested):
        return shape.cls.__name__
    if isinstance(shape, shapes.Nullable):
        return f"{_spelt(shape.item)} | None"
    containers = shape.containers if isinstance(shape, shapes.Free) else ()
    return (
        " | ".join(_spelt(shapes.Items(container, shapes.Free())) for container in containers)
        or "Any"
    )
