"""The subclasses in which scenarios put fields of their own, such as a typed `Input`."""

import dataclasses
import typing
from collections.abc import Iterator
from importlib import import_module

from .crashes import describe_failure
from .declarations import Declaration, descendants

BASES = ("Input", "Instance", "Output", "Reference")


def import_subclasses(declared: list[Declaration]) -> dict[str, str]:
    """Returns the classes that cannot be loaded, with the reason. The gate goes on without them."""
    failures = {}
    for each in descendants(declared, BASES):
        try:
            if each.may_be_dataclass:
                cls = getattr(import_module(each.module), each.name, None)
                if dataclasses.is_dataclass(cls):
                    typing.get_type_hints(cls)
        except (Exception, SystemExit) as error:
            failures[each.name] = describe_failure(error)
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
