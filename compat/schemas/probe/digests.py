"""Digests of source code. They tell whether a class has changed where no witness can."""

import ast
import copy
import hashlib
import sys
import typing
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from .hints import has_fields


def digest(nodes: Iterable[ast.AST | None]) -> str:
    """Comments, docstrings and layout do not count."""
    return hashlib.sha256("".join(map(_code, filter(None, nodes))).encode()).hexdigest()[:16]


def source_of_class(cls: type) -> Iterator[ast.AST | None]:
    """The class, its bases, and the project's own classes without fields that its fields hold."""
    package = cls.__module__.partition(".")[0]
    hints, held = list(typing.get_type_hints(cls).values()), []
    while hints:
        hint = hints.pop()
        hints += typing.get_args(hint)
        if isinstance(hint, type) and not has_fields(hint):
            held += [hint] if hint.__module__.partition(".")[0] == package else []
    for included in (*cls.__mro__, *held):
        if included.__module__.partition(".")[0] not in sys.stdlib_module_names:
            yield definition(module_file(included.__module__), included.__qualname__)


def module_file(name: str | None) -> str | None:
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    return file if file and file.endswith(".py") else None


def definition(file: str | None, qualified_name: str = "") -> Any:
    """The syntax tree of a file, or of a class in it. None if there is none."""
    node = _parse(file) if file else None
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
def _parse(file: str) -> ast.AST | None:
    try:
        return ast.parse(Path(file).read_bytes())
    except SyntaxError:
        return None


@cache
def _code(node: ast.AST) -> str:
    node = copy.deepcopy(node)
    for child in ast.walk(node):
        if isinstance(body := getattr(child, "body", None), list):
            body[:] = [line for line in body if not _is_text(line)]
    return ast.unparse(node)


def _is_text(line: ast.AST) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
