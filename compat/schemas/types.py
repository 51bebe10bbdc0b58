"""The types of a snapshot, parsed from their Python spelling."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from typing import Any

_PLAIN = ("Any", "None", "bool", "float", "int", "str")
# The kinds that hold values rather than types.
_CHOICES = ("Enum", "Literal", "Python")
_ARITY = {"dict": 2, "list": 1, "set": 1}
_DEEPEST = 40


@dataclass(frozen=True)
class Type:
    """``kind`` is "class", "union", "tuple" (of fixed length) or the name in the spelling."""

    kind: str
    parts: tuple["Type", ...] = ()
    values: tuple[Any, ...] = ()
    text: str = field(default="", compare=False)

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

    def within(self) -> Iterator["Type"]:
        yield self
        for part in self.parts:
            yield from part.within()

    def without_json_form(self) -> "Type | None":
        """The first part that JSON cannot carry."""
        for part in self.within():
            has_odd_keys = part.kind == "dict" and not all(map(_is_text, part.parts[0].members))
            if has_odd_keys or part.kind in ("Enum", "Python", "set"):
                return part
        return None


def admits_scalar(type_: Type, value: Any) -> bool:
    if type_.kind in ("Enum", "Literal"):
        return any(type(option) is type(value) and option == value for option in type_.values)
    name = "None" if value is None else type(value).__name__
    return type_.kind in ("Any", name) or (type_.kind, name) == ("float", "int")


def _is_text(key: Type) -> bool:
    is_choice = key.kind == "Literal" and all(isinstance(value, str) for value in key.values)
    return is_choice or key.kind == "str"


@cache
def parse_type(text: str) -> Type:
    """Read a spelling such as ``"list[Stat] | None"``. Raises ``ValueError`` if it is no type."""
    try:
        if (
            max(
                accumulate((character == "[") - (character == "]") for character in text), default=0
            )
            > _DEEPEST
        ):
            raise ValueError(text)
        return _parse(ast.parse(text, mode="eval").body)
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"{str(text)[:60]!r} is not a type") from None


def _parse(node: ast.expr) -> Type:
    text = ast.unparse(node)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return Type("union", _parse(node.left).members + _parse(node.right).members, text=text)
    if text in _PLAIN:
        return Type(text, text=text)
    if isinstance(node, (ast.Name, ast.Attribute)):
        return Type("class", values=(text,), text=text)
    if not isinstance(node, ast.Subscript):
        raise ValueError(text)
    kind = ast.unparse(node.value)
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if kind in _CHOICES and items:
        values = tuple(map(ast.literal_eval, items))
        if all(value is None or isinstance(value, (str, int, float)) for value in values):
            return Type(kind, values=values, text=text)
    # In a file, a tuple of any length is a list.
    if kind == "tuple" and len(items) == 2 and ast.unparse(items[1]) == "...":
        return Type("list", (_parse(items[0]),), text=text)
    if (kind == "tuple" and items) or _ARITY.get(kind) == len(items):
        return Type(kind, tuple(map(_parse, items)), text=text)
    raise ValueError(text)


ANY = parse_type("Any")
EVERY_JSON = parse_type("str | float | int | bool | list[Any] | dict[str, Any] | None")
