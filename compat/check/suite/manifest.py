"""The shipped cases. ``python -m scripts.cases`` writes them, and their manifest."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from compat.errors import CompatError

FOLDER = Path(__file__).with_name("cases")
TAGS = (
    "data",
    "args",
    "adapter",
    "legacy",
    "perturbations",
    "unknown-keys",
    "numbers",
    "text",
    "invalid",
)


@dataclass(frozen=True)
class ConformanceCase:
    """One document that a reader must write back whole or, if it is invalid, refuse."""

    id: str
    # The name that HELM gives such a file, as in "run_spec.json".
    file_name: str
    tags: tuple[str, ...]
    why: str
    path: Path
    # The document's other right form, where migration changes it.
    migrated_path: Path | None

    @property
    def is_valid(self) -> bool:
        return "invalid" not in self.tags

    @property
    def names(self) -> set[str]:
        """What the case can be chosen by."""
        return {self.id, self.file_name, *self.tags}

    @property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8")


@cache
def _manifest() -> Any:
    return json.loads((FOLDER / "manifest.json").read_bytes())


def suite_version() -> int:
    return int(_manifest()["version"])


@cache
def all_cases() -> tuple[ConformanceCase, ...]:
    return tuple(
        ConformanceCase(
            entry["id"],
            entry["file_name"],
            tuple(entry["tags"]),
            entry["why"],
            FOLDER / entry["document"],
            FOLDER / entry["migrated"] if "migrated" in entry else None,
        )
        for entry in _manifest()["cases"]
    )


def select(only: Collection[str] = (), skip: Collection[str] = ()) -> list[ConformanceCase]:
    """The cases that ``only`` names, or all, less those that ``skip`` names."""
    known = {name for case in all_cases() for name in case.names}
    for name in (*only, *skip):
        if name not in known:
            raise CompatError(
                f"no case has the tag, file name or id {name!r}. The tags are {', '.join(TAGS)}."
            )
    chosen = [
        case
        for case in all_cases()
        if (not only or not case.names.isdisjoint(only)) and case.names.isdisjoint(skip)
    ]
    if not chosen:
        raise CompatError("no case is left to run: every one that was chosen is also skipped")
    return chosen
