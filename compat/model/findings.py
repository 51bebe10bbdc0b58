"""What a check or a migration has to say about one file."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from compat.errors import CompatError


@dataclass(frozen=True)
class Finding:
    """One fact about a JSON path. ``[]`` in the path stands for ``count`` items of a list."""

    kind: str
    path: str
    message: str
    count: int = 1

    @classmethod
    def from_error(cls, error: CompatError) -> "Finding":
        return cls("error", error.path, error.reason)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return self.message if self.path == "$" else f"{self.path}: {self.message}"


class Findings:
    """Adds up findings of one kind and path, keeping the first one's message."""

    # A file that uses ids as keys would otherwise have a finding for each.
    LIMIT = 1000

    def __init__(self) -> None:
        self._first: dict[tuple[str, str, str], Finding] = {}
        self._counts: dict[tuple[str, str, str], int] = {}

    def add(self, finding: Finding, group: str = "") -> None:
        key = (finding.kind, finding.path, group)
        if key not in self._first and len(self._first) >= self.LIMIT:
            finding = replace(finding, path="$", message="at further paths")
            key = (finding.kind, "$", "further")
        self._first.setdefault(key, finding)
        self._counts[key] = self._counts.get(key, 0) + finding.count

    def total(self) -> tuple[Finding, ...]:
        return tuple(replace(first, count=self._counts[key]) for key, first in self._first.items())
