"""Subclasses made from the keys of a file, since reading a file must not import the real one."""

import dataclasses
import keyword
from functools import cache
from typing import Any


def is_field_name(key: str) -> bool:
    return key.isidentifier() and not keyword.iskeyword(key) and not key.startswith("__")


def stand_in(base: Any, values: dict[str, Any]) -> Any:
    """An object of a subclass of ``base`` that has a field for each of ``values``."""
    extra = tuple(key for key in values if key not in base.__dataclass_fields__)
    return _subclass(base, _FieldNames(extra))(**values)


class _FieldNames(tuple[str, ...]):
    """Names in their file's order. Order does not count, so two files give equal objects."""

    def __hash__(self) -> int:
        return hash(frozenset(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and set(self) == set(other)


@cache
def _subclass(base: Any, extra: _FieldNames) -> Any:
    return dataclasses.make_dataclass(
        f"Extended{base.__name__}",
        # The values may be lists, and HELM uses some of these objects as dictionary keys.
        [(key, Any, dataclasses.field(default=None, hash=False, kw_only=True)) for key in extra],
        bases=(base,),
        frozen=True,
        eq=base.__dataclass_params__.eq,
        namespace={"__reduce__": lambda self: (stand_in, (base, field_values(self)))},
    )


def field_values(obj: Any) -> dict[str, Any]:
    return {field.name: getattr(obj, field.name) for field in dataclasses.fields(obj)}
