"""A class's annotations as types, alike on every supported Python."""

import sys
import typing
from types import UnionType
from typing import Annotated, Any, Literal, Union


def type_hints(cls: type, *, include_extras: bool = False) -> dict[str, Any]:
    """Raises ``NameError`` for a name that the class's module does not have."""
    # A class that is defined in a function can still name itself, and the classes inside it.
    own_names: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        own_names |= {name: each for name, each in vars(base).items() if isinstance(each, type)}
        own_names[base.__name__] = base
    hints = typing.get_type_hints(cls, localns=own_names, include_extras=include_extras)
    if sys.version_info < (3, 11):
        names: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            names |= getattr(sys.modules.get(base.__module__), "__dict__", {})
        hints = {key: _unquoted(hint, names | own_names) for key, hint in hints.items()}
    return hints


def _unquoted(hint: Any, names: dict[str, Any]) -> Any:
    """Python 3.10 leaves the name in ``list["Node"]`` as text."""
    if isinstance(hint, str):
        return eval(hint, names)
    origin: Any = typing.get_origin(hint)
    if origin in (None, Literal, Annotated):
        return hint
    arguments = tuple(_unquoted(each, names) for each in typing.get_args(hint))
    if arguments == typing.get_args(hint):
        return hint
    generic: Any = Union if origin is UnionType else origin
    return generic[arguments]
