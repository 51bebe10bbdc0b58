"""Two spellings of one file in a folder, such as ``stats.json`` and ``stats.json.gz``.

A migration in place leaves the old one beside its result, and a later sync may replace that old one
with a newer run. No date can tell which is meant, so the two have to hold the same.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from compat.convert import fast
from compat.convert.rules import upgrade
from compat.errors import CompatError, in_file
from compat.steps.class_names import CLASS_NAME_STEPS
from compat.steps.engine import Migrator
from compat.storage.entries import Entry
from compat.storage.file_names import type_of
from compat.storage.json_stream import Part, stored_parts
from compat.values import identical

_NO_MORE_VALUES = object()


def require_same_content(entry: Entry) -> None:
    """Raise ``CompatError`` if another spelling of this file holds something else.

    A difference that ``migrate`` makes by itself, with ``--update-class-names`` or with
    ``--lift-data`` does not count.
    """
    for other in entry.other_spellings:
        try:
            is_same = _hold_the_same(entry, other)
        except CompatError as error:
            if error.file != other.location:
                raise
            raise CompatError(
                f"{other.name} beside it is the same file under another name, and cannot be read "
                f"({error.reason}); fetch that file again, or remove it",
                file=entry.location,
            ) from None
        if not is_same:
            raise CompatError(
                f"{other.name} beside it is the same file under another name, and the two differ; "
                "remove or move away the one that is out of date",
                file=entry.location,
            )


# The entries have their files' stamps, so a changed file is compared anew.
@lru_cache(maxsize=256)
def _hold_the_same(entry: Entry, other: Entry) -> bool:
    def are_identical(migrate: Callable[[Part], Any]) -> bool:
        values = _values(entry, migrate), _values(other, migrate)
        pairs = zip_longest(*values, fillvalue=_NO_MORE_VALUES)
        return all(identical(_without_lifted_data(new, old), old) for new, old in pairs)

    return are_identical(_upgraded) or are_identical(_with_current_class_names)


def _values(entry: Entry, migrate: Callable[[Part], Any]) -> Iterator[Any]:
    """Each item of the file's long list, and then the rest of the file."""
    for part in stored_parts(entry.location, type_of(entry.location)):
        with in_file(entry.location), part.locating():
            value = migrate(part)
        yield from [value] if part.start is None else value


def _upgraded(part: Part) -> Any:
    return upgrade(part.value, part.hint)


def _with_current_class_names(part: Part) -> Any:
    value = _upgraded(part)
    try:
        fast.validator(part.hint)(value)
    except CompatError:
        # These steps rely on the types, so `migrate` has not taken them either.
        return value
    return Migrator(CLASS_NAME_STEPS)(value, part.hint, part.keys)


def _without_lifted_data(new: Any, old: Any) -> Any:
    """An instance or request state ``new``, without the ``data`` that ``old`` lacks."""
    if not (isinstance(new, dict) and isinstance(old, dict)):
        return new
    if "instance" in new and "instance" in old:
        return new | {"instance": _without_lifted_data(new["instance"], old["instance"])}
    if "references" in old and old.get("data") is None:
        if "data" in old:
            return new | {"data": None}
        return {key: value for key, value in new.items() if key != "data"}
    return new
