"""Errors that are both what cattrs raises and a ``CompatError``, so that either can be caught."""

import re
from typing import Any

from cattrs import errors

from compat.convert.rules import MISSING_KEY
from compat.errors import CompatError
from compat.paths import Keys

# The wording is the same in every version of cattrs.
_NOTE = re.compile(r"@ (?:attribute (.*)|index (\d+))$", re.DOTALL)


class InvalidRecordError(errors.ClassValidationError, CompatError):
    """All that is wrong with one object. ``path`` and ``reason`` are those of the first fault."""

    def __init__(self, message: str, faults: Any, cls: type) -> None:
        first = first_fault(self) or CompatError(message)
        self.reason, self.file, self.keys = first.reason, None, first.keys

    def __str__(self) -> str:
        return CompatError.__str__(self)


def first_fault(error: Any) -> CompatError | None:
    """The first error of nested groups with its whole path, unless it is the caller's own."""
    keys: Keys = ()
    while isinstance(error, errors.BaseValidationError):
        error = error.exceptions[0]
        if place := _NOTE.search(getattr(error, "__notes__", [""])[-1]):
            keys += (int(place[2]) if place[2] else place[1],)
        if isinstance(error, CompatError):
            return CompatError(error.reason, keys=(*keys, *error.keys))
    if isinstance(error, KeyError) and error.args == keys[-1:]:
        return CompatError(MISSING_KEY, keys=keys)
    return None


def with_cattrs_path(error: CompatError, cls: type) -> Exception:
    """Spell the error's own path in cattrs' groups and notes, for ``cattrs.transform_error``."""
    # cattrs 22.2 has neither these notes nor that function.
    if not error.keys or not hasattr(errors, "AttributeValidationNote"):
        return error
    fault: Any = CompatError(error.reason)
    for key in reversed(error.keys):
        if isinstance(key, int):
            fault.__notes__ = [errors.IterableValidationNote(f"@ index {key}", key, None)]
            fault = errors.IterableValidationError(error.reason, [fault], list)
        else:
            fault.__notes__ = [errors.AttributeValidationNote(f"@ attribute {key}", key, None)]
            fault = InvalidRecordError(error.reason, [fault], cls)
    return fault  # type: ignore[no-any-return]
