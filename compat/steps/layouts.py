"""A layout says where a scenario keeps metadata among an instance's references and tags."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any, Protocol

from compat.errors import CompatError, describe, in_file
from compat.paths import Keys
from compat.steps.user_files import read_versioned

References = list[dict[str, Any]]

_PLACE = re.compile(r"references\[(-?\d{1,9})\]\.(?:output\.text|tags\[(-?\d{1,9})\])")


class UndecidableError(Exception):
    """The references do not fit the layout, or fit it in more than one way."""


class Layout(Protocol):
    @property
    def reads_text(self) -> bool:
        """Texts, unlike tags, can be rewritten by a perturbation."""

    def __call__(self, references: References) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ByPosition:
    """Each key of ``data`` has a fixed place among the references."""

    places: dict[str, Keys]
    count: int | None = None

    @classmethod
    def of(cls, count: int | None, places: dict[str, str]) -> "ByPosition":
        return cls({key: _parse_place(key, place) for key, place in places.items()}, count)

    @property
    def reads_text(self) -> bool:
        return any("output" in keys for keys in self.places.values())

    def __call__(self, references: References) -> dict[str, Any]:
        if self.count is not None and len(references) != self.count:
            raise UndecidableError(f"the layout has {self.count} references and this has not")
        try:
            return {key: reduce(getitem, keys, references) for key, keys in self.places.items()}  # type: ignore[arg-type]
        except LookupError:
            raise UndecidableError("a reference, text or tag of the layout is absent") from None


@dataclass(frozen=True)
class ByRule:
    # Its repr would differ in each process, and the journal compares layouts by theirs.
    rule: Callable[[References], dict[str, Any]] = field(repr=False)
    reads_text: bool

    def __call__(self, references: References) -> dict[str, Any]:
        return self.rule(references)


def _parse_place(key: str, place: Any) -> Keys:
    found = _PLACE.fullmatch(place) if isinstance(place, str) else None
    if not found:
        expected = "references[N].output.text or references[N].tags[N]"
        raise CompatError(f"expected {expected}, found {describe(place)}", keys=("data", key))
    reference, tag = found.groups()
    return (int(reference), "tags", int(tag)) if tag else (int(reference), "output", "text")


def read_layouts(path: str) -> dict[str, Layout]:
    """A user's layouts from a TOML file, by scenario class name. Raises ``CompatError``."""
    settings = read_versioned(path)
    with in_file(path):
        layouts: dict[str, Layout] = {}
        for scenario, table in settings.items():
            try:
                layouts[scenario] = _user_layout(table)
            except CompatError as error:
                raise error.within(scenario) from None
        return layouts


def _user_layout(table: Any) -> Layout:
    if not (
        isinstance(table, dict)
        and table.keys() <= {"references", "data"}
        and isinstance(table.get("data"), dict)
        and type(table.get("references", 0)) is int
    ):
        raise CompatError(
            "expected a table named by a class in quotes, with `data` and optionally `references`"
        )
    return ByPosition.of(table.get("references"), table["data"])
