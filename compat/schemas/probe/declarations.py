"""The classes that a package declares, found in its text. Importing it all would be too slow.

Only subclasses with fields of their own, such as a scenario's typed `Input`, are imported.
"""

import dataclasses
import re
import typing
from collections.abc import Collection, Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from .crashes import describe_failure

_CLASS = re.compile(r"^([ \t]*)class[ \t]+(\w+)[^\n(:]*\(([^)]*)\)", re.MULTILINE)
_ALIAS = re.compile(r"\b([A-Z]\w*) as (\w+)")
_NEXT_DEFINITION = re.compile(r"^(?:class|def) ", re.MULTILINE)
# The kinds of class that a stored spec names in `class_name`.
_NAMED_IN_SPECS = ("Scenario", "Metric", "MetricInterface", "Annotator", "Perturbation")
BASES = ("Input", "Instance", "Output", "Reference")


class Declaration(NamedTuple):
    file: str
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
                Declaration(
                    str(file), module, name, names, bool(indent), is_abstract, "dataclass" in text
                )
            )
    return found


def descendants(declared: list[Declaration], bases: Collection[str]) -> list[Declaration]:
    names = set(bases)
    while more := {subclass.name for subclass in declared if subclass.bases & names} - names:
        names |= more
    return [subclass for subclass in declared if subclass.bases & names]


def spec_classes(declared: list[Declaration]) -> dict[str, list[str]]:
    """The scenarios, metrics, annotators and perturbations of each module."""
    modules: dict[str, list[str]] = {}
    for declaration in descendants(declared, _NAMED_IN_SPECS):
        if not (
            declaration.is_nested or declaration.is_abstract or declaration.name.startswith("_")
        ):
            modules.setdefault(declaration.module, []).append(declaration.name)
    return {module: sorted(set(names)) for module, names in modules.items()}


def import_subclasses(declared: list[Declaration]) -> dict[str, str]:
    """Returns the classes that cannot be loaded, with the reason. The gate goes on without them."""
    failures = {}
    for declaration in descendants(declared, BASES):
        try:
            if declaration.may_be_dataclass:
                cls = getattr(import_module(declaration.module), declaration.name, None)
                if dataclasses.is_dataclass(cls):
                    typing.get_type_hints(cls)
        except (Exception, SystemExit) as error:
            failures[declaration.name] = describe_failure(error)
    return failures


def with_own_fields(base: type) -> list[type]:
    inherited = dataclasses.fields(base)
    found = {cls for cls in _subclasses(base) if dataclasses.fields(cls) != inherited}
    return sorted(found, key=lambda cls: (cls.__module__, cls.__qualname__))


def _subclasses(base: type) -> Iterator[type]:
    cls: type
    for cls in base.__subclasses__():
        # `dataclass(slots=True)` replaces a class, and the first one may linger.
        module = vars(import_module(cls.__module__))
        if module.get(cls.__name__, cls) is cls and "<locals>" not in cls.__qualname__:
            yield cls
        yield from _subclasses(cls)
