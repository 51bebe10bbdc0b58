"""The shipped cases, and the file in which a reader's author lists those that it fails.

``python -m scripts.cases`` writes the cases and their manifest.
"""

import json
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from compat.errors import CompatError, describe, in_file
from compat.storage.atomic import atomic_write
from compat.values import one_or_many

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
# Of a file of known failures.
_FORMAT = 1
_HEADER = "# helm-compat known failures, format "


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

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "file_name": self.file_name,
            "tags": list(self.tags),
            "why": self.why,
            "document": str(self.path),
        }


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


def select(only: str | Iterable[str] = (), skip: str | Iterable[str] = ()) -> list[ConformanceCase]:
    """The cases that ``only`` names, or all, less those that ``skip`` names."""
    only, skip = one_or_many(only), one_or_many(skip)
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


def read_known_failures(path: str | os.PathLike[str]) -> frozenset[str]:
    """One id on each line. What follows a ``#`` is a comment."""
    with in_file(path):
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise CompatError("not UTF-8 text; save it as UTF-8") from None
        header = re.match(rf"{_HEADER}(\d{{1,9}})", text)
        if header and int(header[1]) > _FORMAT:
            raise CompatError(f"format {header[1]} needs a later helm-compat")
        ids = {case.id for case in all_cases()}
        listed = [_id_on(line) for line in text.split("\n")]
        for number, name in enumerate(listed, 1):
            if name and name not in ids:
                raise CompatError(
                    f"line {number}: no case has the id {describe(name)}; "
                    "`helm-compat conform --list` prints the ids"
                )
    return frozenset(filter(None, listed))


def write_known_failures(
    path: Path, cases: Collection[ConformanceCase], failed: Collection[str]
) -> None:
    """Make the file list the ids that ``failed``, of the ``cases`` that were run.

    The file keeps its comments, and the ids of cases that were not run.
    """
    with in_file(path):
        listed = read_known_failures(path) if path.exists() else frozenset()
        old = path.read_text(encoding="utf-8-sig") if path.exists() else f"{_HEADER}{_FORMAT}"
        passed = {case.id for case in cases}.difference(failed)
        lines = [line for line in old.splitlines() if _id_on(line) not in passed]
        lines += [case.id for case in cases if case.id in failed and case.id not in listed]
        with atomic_write(str(path)) as stored:
            stored.write("".join(f"{line}\n" for line in lines).encode())


def _id_on(line: str) -> str:
    return line.partition("#")[0].strip()
