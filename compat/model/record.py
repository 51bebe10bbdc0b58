"""What all model classes share: unknown keys, equality and hashing."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeVar

from compat.values import identical

T = TypeVar("T")

# Marks for `Annotated`, read by `compat.model.shapes`.
MAY_BE_BLANK = "HELM can write null here, and NaN in place of text"
NOT_IN_FILE = "not a key of the JSON object"

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    Text = str | None
    Score = float | None

    @dataclass_transform(frozen_default=True, field_specifiers=(field,))
    def record(cls: type[T]) -> type[T]: ...
else:
    # HELM does not enforce its types: an empty data-set cell or a refusal becomes NaN or None.
    # Unlike in an `Optional` field, such a None is written as null.
    Text = Annotated[str, MAY_BE_BLANK]
    Score = Annotated[float, MAY_BE_BLANK]
    record = dataclass(frozen=True, slots=True, eq=False, repr=False)


class _NoFields(dict[str, Any]):
    """One empty mapping for all records, since a file can hold millions of them."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("records are frozen; use dataclasses.replace(record, unknown_fields=...)")

    __setitem__ = __ior__ = setdefault = update = _refuse


NO_FIELDS: Mapping[str, Any] = _NoFields()


@record
class Record:
    """The base of every model class: a frozen JSON object of a run file.

    Keys that its class does not declare are in ``unknown_fields``. They are written back, count in
    equality, and survive ``dataclasses.replace``, copying and pickling.
    """

    unknown_fields: Annotated[Mapping[str, Any], NOT_IN_FILE] = field(
        default_factory=lambda: NO_FIELDS, hash=False, kw_only=True
    )

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        values = _compared_values(self.__class__)
        for left, right in zip(values(self), values(other), strict=True):
            if left is not right and not _equal(left, right):
                return False
        return True

    def __hash__(self) -> int:
        return hash(tuple(map(_hashable, _compared_values(self.__class__)(self))))

    def __repr__(self) -> str:
        # `unknown_fields` is declared first and reads best last.
        unknown, *declared = ((member.name, getattr(self, member.name)) for member in fields(self))
        shown = [pair for pair in declared if pair[1] is not None]
        if self.unknown_fields:
            shown.append(unknown)
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in shown)})"


def _getter(cls: type) -> Callable[[object], tuple[Any, ...]]:
    return attrgetter("__class__", *(member.name for member in fields(cls) if member.compare))


_compared_values: Callable[[type], Callable[[object], tuple[Any, ...]]] = cache(_getter)


def _equal(left: Any, right: Any) -> bool:
    """A declared number may be 1 or 1.0. Inside a dict, where any JSON goes, those differ."""
    if isinstance(left, dict):
        return identical(left, right)
    if isinstance(left, (list, tuple)) and type(left) is type(right):
        return len(left) == len(right) and all(map(_equal, left, right))
    return bool(left == right or (left != left and right != right))


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(child)) for key, child in value.items())
    if isinstance(value, (list, tuple)):
        return tuple(map(_hashable, value))
    return "NaN" if isinstance(value, float) and value != value else value
