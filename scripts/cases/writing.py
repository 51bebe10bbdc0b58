"""From the recipes to the files of the cases and their manifest."""

import json
from collections.abc import Iterator
from typing import Any

from compat.check.suite.conform import faults_of
from compat.check.suite.manifest import TAGS
from compat.model import BUILT_IN_METHODS, AdapterSpec, Instance, PerturbationDescription
from compat.model.file_types import FILE_TYPES
from compat.model.shapes import field_rules
from compat.steps.builtin import STEPS
from compat.steps.engine import Migrator
from scripts.cases import invalid, legacy, particulars, perturbations, proposals, sweeps
from scripts.cases.drafts import Recipe, typed_objects

MANIFEST_FORMAT = 1
_WIDTH = 400


def files(version: int) -> dict[str, bytes]:
    """The content of each file, by its path within the folder of the cases."""
    modules = (sweeps, particulars, legacy, perturbations, proposals, invalid)
    recipes = [recipe for module in modules for recipe in module.recipes()]
    recipes.sort(key=lambda recipe: (TAGS.index(recipe.tags[0]), recipe.id))
    texts, entries = {}, []
    for recipe in recipes:
        file_name, document = recipe.draft.file_name, recipe.draft.document
        entry: dict[str, Any] = {"id": recipe.id, "file_name": file_name, "tags": ["invalid"]}
        entry |= {"why": recipe.why, "document": f"{recipe.id}.json"}
        texts[entry["document"]] = (recipe.spell or _laid_out)(document)
        if recipe.tags != ("invalid",):
            migrated = Migrator(STEPS)(document, FILE_TYPES[file_name])
            entry["tags"] = _tags(recipe, migrated)
            if faults_of(migrated, file_name, document):
                entry["migrated"] = f"{recipe.id}.migrated.json"
                texts[entry["migrated"]] = _laid_out(migrated)
        entries.append(entry | {"drawn_from": recipe.draft.source})
    manifest = {"helm_compat_cases": MANIFEST_FORMAT, "version": version, "cases": entries}
    texts["manifest.json"] = _laid_out(manifest)
    return {name: f"{text}\n".encode() for name, text in texts.items()}


def _tags(recipe: Recipe, migrated: Any) -> list[str]:
    """So that skipping a tag leaves out every case that needs what the tag is about."""
    found = {*recipe.tags, *_features(migrated, recipe.draft.file_name)}
    return [recipe.tags[0], *(tag for tag in TAGS if tag in found and tag != recipe.tags[0])]


def _features(document: Any, file_name: str) -> Iterator[str]:
    for _, cls, value in typed_objects(document, file_name):
        if value.keys() - field_rules(cls).keys():
            yield "unknown-keys"
        if issubclass(cls, PerturbationDescription):
            yield "perturbations"
        if cls is Instance and "data" in value:
            yield "data"
        if cls is AdapterSpec and "args" in value:
            yield "args"
        if cls is AdapterSpec and value.get("method", "") not in ("", *BUILT_IN_METHODS):
            yield "adapter"


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON in which whatever fits on a line stays on one, and so does a list of plain values."""
    line = json.dumps(value)
    inner = indent + " "
    if len(line) <= _WIDTH or not isinstance(value, (dict, list)):
        return line
    if isinstance(value, dict):
        members = [f"{inner}{json.dumps(k)}: {_laid_out(v, inner)}" for k, v in value.items()]
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if not any(isinstance(item, (dict, list)) for item in value):
        return line
    return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
