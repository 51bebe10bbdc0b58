"""What the source text of a package says about its classes. Importing it all would be too slow."""

import ast
import copy
import hashlib
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

_CLASS = re.compile(r"^([ \t]*)class[ \t]+(\w+)[^\n(:]*(?:\(([^)]*)\)|:)", re.MULTILINE)
_ALIAS = re.compile(r"\b([A-Z]\w*) as (\w+)")
_NEXT_DEFINITION = re.compile(r"^(?:class|def) ", re.MULTILINE)
# The kinds of class that a stored spec names in `class_name`.
_NAMED_IN_SPECS = ("Scenario", "Metric", "MetricInterface", "Annotator", "Perturbation")
# The classes that scenarios extend with fields of their own.
BASES = ("Input", "Instance", "Output", "Reference")


class Declaration(NamedTuple):
    """One `class` statement."""

    file: str
    module: str
    name: str
    bases: frozenset[str]
    is_nested: bool
    is_abstract: bool
    # Whether its module uses dataclasses at all.
    may_be_dataclass: bool


def declarations(package: Path) -> list[Declaration]:
    """Every class of a package, apart from those of its tests."""
    found: list[Declaration] = []
    for file in sorted(package.rglob("*.py")):
        if not file.name.startswith("test_") and file.is_file():
            parts = (package.name, *file.relative_to(package).with_suffix("").parts)
            module = ".".join(parts).removesuffix(".__init__")
            text = file.read_text("utf-8-sig", errors="replace")
            found += declarations_in(text, str(file), module)
    return found


def declarations_in(text: str, file: str = "", module: str = "") -> Iterator[Declaration]:
    aliases = {alias: name for name, alias in _ALIAS.findall(text)}
    for match in _CLASS.finditer(text):
        indent, name, arguments = match.groups("")
        end = _NEXT_DEFINITION.search(text, match.end())
        is_abstract = "abstractmethod\n" in text[match.end() : end.start() if end else None]
        bases = frozenset(aliases.get(base, base) for base in re.findall(r"\w+", arguments))
        yield Declaration(file, module, name, bases, bool(indent), is_abstract, "dataclass" in text)


def descendants(declared: list[Declaration], bases: Collection[str]) -> list[Declaration]:
    names = set(bases)
    while more := {subclass.name for subclass in declared if subclass.bases & names} - names:
        names |= more
    return [subclass for subclass in declared if subclass.bases & names]


def spec_classes(declared: list[Declaration]) -> dict[str, list[str]]:
    """The scenarios, metrics, annotators and perturbations of each module."""
    modules: dict[str, list[str]] = {}
    for cls in descendants(declared, _NAMED_IN_SPECS):
        if not (cls.is_nested or cls.is_abstract or cls.name.startswith("_")):
            modules.setdefault(cls.module, []).append(cls.name)
    return {module: sorted(set(names)) for module, names in modules.items()}


def has_name(package: Path, path: str, seen: tuple[str, ...] = ()) -> bool:
    """Whether a module of the package defines a dotted name, or imports it from one that does.

    Nothing is imported: the name comes from a file, and its module may need an optional library.
    """
    module, _, name = path.rpartition(".")
    top, *parts = module.split(".")
    if top != package.name or not all(map(str.isidentifier, parts)) or path in seen:
        return False
    stem = package.joinpath(*parts)
    for file in (stem / "__init__.py", stem.with_suffix(".py")):
        if file.is_file():
            parent = module if file.name == "__init__.py" else module.rpartition(".")[0]
            return any(
                origin is None or has_name(package, origin, (*seen, path))
                for origin in _origins(file, parent, name)
            )
    return False


def _origins(file: Path, parent: str, name: str) -> Iterator[str | None]:
    """Where in its own package the file imports the name from. None if it gets it otherwise.

    ``parent`` is the module that its relative imports start from.
    """
    tree = _syntax_tree(str(file))
    for node in ast.walk(tree) if tree else ():
        is_assigned = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        defined = getattr(node, "id" if is_assigned else "name", None)
        if defined == name and not isinstance(node, ast.alias):
            yield None
        elif isinstance(node, ast.ImportFrom):
            start = parent.rsplit(".", node.level - 1)[:1] if node.level else []
            module = ".".join(filter(None, [*start, node.module]))
            is_own = module.partition(".")[0] == parent.partition(".")[0]
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    yield f"{module}.{alias.name}" if is_own else None
                elif alias.name == "*" and is_own:
                    yield f"{module}.{name}"


def digest(nodes: Iterable[ast.AST | None]) -> str:
    """Tells whether code has changed. Comments, docstrings and layout do not count."""
    return hashlib.sha256("".join(map(_code, filter(None, nodes))).encode()).hexdigest()[:16]


def module_file(name: str | None) -> str | None:
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    return file if file and file.endswith(".py") else None


def definition(file: str | None, qualified_name: str = "") -> Any:
    """The syntax tree of a file, or of a class in it. None if there is none."""
    node = _syntax_tree(file) if file else None
    for part in filter(None, qualified_name.split(".")):
        named = [
            child for child in getattr(node, "body", ()) if getattr(child, "name", None) == part
        ]
        node = named[-1] if named else None
    return node


def annotated_lines(node: Any) -> dict[str, int]:
    """The line of each field that the source of a class declares."""
    fields = (child for child in getattr(node, "body", ()) if isinstance(child, ast.AnnAssign))
    return {
        ast.unparse(field.target): field.lineno
        for field in fields
        if "ClassVar" not in ast.unparse(field.annotation)
    }


@cache
def _syntax_tree(file: str) -> ast.AST | None:
    try:
        return ast.parse(Path(file).read_bytes())
    except SyntaxError:
        return None


@cache
def _code(node: ast.AST) -> str:
    node = copy.deepcopy(node)
    for child in ast.walk(node):
        if isinstance(body := getattr(child, "body", None), list):
            body[:] = [line for line in body if not _is_docstring(line)]
    return ast.unparse(node)


def _is_docstring(line: ast.AST) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
