"""The classes that a package declares, found in its text. Importing it all would be too slow."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

_CLASS = re.compile(r"^([ \t]*)class[ \t]+(\w+)[^\n(:]*\(([^)]*)\)", re.MULTILINE)
_ALIAS = re.compile(r"\b([A-Z]\w*) as (\w+)")
_NEXT_DEFINITION = re.compile(r"^(?:class|def) ", re.MULTILINE)
# The kinds of class that a stored spec names in `class_name`.
_NAMED_IN_SPECS = ("Scenario", "Metric", "MetricInterface", "Annotator", "Perturbation")


class Declaration(NamedTuple):
    module: str
    name: str
    bases: set[str]
    is_nested: bool
    is_abstract: bool
    # Whether its module uses dataclasses at all.
    may_be_dataclass: bool


def declarations(package: Path) -> list[Declaration]:
    found = []
    for file in sorted(package.rglob("*.py")):
        if file.name.startswith("test_") or not file.is_file():
            continue
        parts = (package.name, *file.relative_to(package).with_suffix("").parts)
        module = ".".join(parts).removesuffix(".__init__")
        text = file.read_text("utf-8-sig", errors="replace")
        aliases = {alias: name for name, alias in _ALIAS.findall(text)}
        for match in _CLASS.finditer(text):
            indent, name, bases = match.groups()
            end = _NEXT_DEFINITION.search(text, match.end())
            is_abstract = "abstractmethod\n" in text[match.end() : end.start() if end else None]
            names = {aliases.get(base, base) for base in re.findall(r"\w+", bases)}
            found.append(
                Declaration(module, name, names, bool(indent), is_abstract, "dataclass" in text)
            )
    return found


def descendants(declared: list[Declaration], bases: Collection[str]) -> list[Declaration]:
    names = set(bases)
    while more := {each.name for each in declared if each.bases & names} - names:
        names |= more
    return [each for each in declared if each.bases & names]


def spec_classes(declared: list[Declaration]) -> dict[str, list[str]]:
    """The scenarios, metrics, annotators and perturbations of each module."""
    modules: dict[str, list[str]] = {}
    for each in descendants(declared, _NAMED_IN_SPECS):
        if not (each.is_nested or each.is_abstract or each.name.startswith("_")):
            modules.setdefault(each.module, []).append(each.name)
    return {module: sorted(set(names)) for module, names in modules.items()}
