"""Validating documents with the jsonschema package."""

from functools import cache

from jsonschema import Draft202012Validator

from compat.schemas.json_schema import json_schema
from compat.schemas.model_snapshot import model_snapshot
from compat.schemas.releases import releases


@cache
def validator(file_name, release=None):
    snapshot = releases()[release] if release else model_snapshot()
    return Draft202012Validator(json_schema(file_name, snapshot))


def errors(document, file_name, release=None):
    return [each.json_path for each in validator(file_name, release).iter_errors(document)]


def without_repeats(value):
    """The validator is slow, so of the items of a list with the same shape one is tried."""
    if isinstance(value, dict):
        return {key: without_repeats(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_repeats, {shape_key(item): item for item in value}.values()))
    return value


def shape_key(value):
    """Equal for two values with the same keys and types, which a schema cannot tell apart."""
    if isinstance(value, dict):
        perturbation = value.get("name") if "robustness" in value else None
        return perturbation, *((key, shape_key(item)) for key, item in value.items())
    if isinstance(value, list):
        return frozenset(map(shape_key, value))
    return "NaN" if value != value else type(value)
