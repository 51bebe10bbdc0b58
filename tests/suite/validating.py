"""Validating documents with the jsonschema package."""

import textwrap
from functools import cache

import pytest
from jsonschema import Draft202012Validator

import compat
from tests.support import ROOT, read

CASES = ROOT / "compat/check/suite/cases"


def conformance_cases():
    """The entries of the shipped manifest, by their ids."""
    return {case["id"]: case for case in read(CASES / "manifest.json")["cases"]}


@cache
def file_names():
    """Every file that helm-compat has a type for, as the error for any other lists them."""
    with pytest.raises(compat.CompatError) as caught:
        compat.schema(json_schema="none")
    return str(caught.value).partition(" It has ")[2].removesuffix(".").split(", ")


def fork_schema(folder, *annotations):
    """The schema of a class Fork.Row that has a field of each of these types: f0, f1 and so on."""
    head = "from __future__ import annotations\nimport dataclasses, datetime, math, typing"
    row = "@dataclasses.dataclass\nclass Row:\n"
    row += "".join(f"    f{number}: {hint} = math.inf\n" for number, hint in enumerate(annotations))
    (folder / "rows.py").write_text(f"{head}\nclass Fork:\n{textwrap.indent(row, '    ')}")
    return compat.schema(source=folder, root="rows:Fork.Row", json_schema="Fork.Row")


@cache
def validator(file_name, release=None):
    return Draft202012Validator(compat.schema(release=release, json_schema=file_name))


def errors(document, file_name, release=None):
    return [error.json_path for error in validator(file_name, release).iter_errors(document)]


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
