"""What a migration did, file by file."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from compat.model.findings import Finding
from compat.steps.drop import LEFT_OUT
from compat.steps.losses import AccountEntry, added_up

Status = Literal[
    "migrated", "unchanged", "copied", "done", "skipped", "deleted", "restored", "failed"
]
# The kinds of note that the command prints apart from the others.
# A dropped value that its record still holds.
COPY = "leftover"
# A file of the destination that this migration could not bring up to date.
OLDER_COPY = "stale"
# A file that ``drop`` leaves out, since it cannot tell what the file holds.
UNPARSED = "unparsed"
# A run or file of the destination that the source does not have.
NOT_IN_SOURCE = "not-in-source"


@dataclass(frozen=True)
class FileOutcome:
    """A change's ``kind`` is the name of its step. A failed file was left alone."""

    file: str
    status: Status
    changes: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    error: Finding | None = None
    # What a fork's steps did to its values, or would have done to those of a failed file.
    account: tuple[AccountEntry, ...] = ()

    @classmethod
    def skipped(cls, file: str, reason: str, kind: str = "skipped") -> "FileOutcome":
        return cls(file, "skipped", notes=(Finding(kind, "$", reason),))

    @classmethod
    def failed(cls, file: str, reason: str) -> "FileOutcome":
        return cls(file, "failed", error=Finding("error", "$", reason))

    def as_json(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "status": self.status,
            "changes": [change.as_json() for change in self.changes],
            "notes": [note.as_json() for note in self.notes],
            "error": self.error and self.error.as_json(),
            "account": [entry.as_json() for entry in self.account],
        }


@dataclass(frozen=True)
class MigrationReport:
    """What ``migrate`` did to each file. ``ok`` says that the command would exit with 0."""

    files: tuple[FileOutcome, ...]
    dry_run: bool
    # How many runs were chosen, and the stored size of the files that were not done earlier.
    runs: int = 0
    bytes_to_read: int = 0
    # The names that were given to ``drop``.
    drop: tuple[str, ...] = ()
    # The other fields that hold a dropped value, and how many values were too short to look for.
    copies: tuple[str, ...] = ()
    not_checked: int = 0
    # Why nothing at all was written. ``files`` then has only those that stood in the way.
    refusal: str | None = None

    @property
    def ok(self) -> bool:
        """False if a file failed, or a step lost values without declaring it."""
        return all(file.error is None for file in self.files) and not self.losses

    @property
    def counts(self) -> Counter[str]:
        """How many files have each status."""
        return Counter(file.status for file in self.files)

    @property
    def account(self) -> list[AccountEntry]:
        """What a fork's steps did in all files, by step and by JSON path without indexes."""
        return added_up(entry for file in self.files for entry in file.account)

    @property
    def losses(self) -> list[AccountEntry]:
        """The entries of ``account`` for values that a step loses, or may lose, undeclared."""
        return [entry for entry in self.account if entry.is_undeclared_loss]

    @property
    def dropped(self) -> dict[str, int]:
        """For each name that was given to ``drop``, how many values and copies were left out."""
        counts = dict.fromkeys(self.drop, 0)
        for change in (change for file in self.files for change in file.changes):
            if (name := change.message.removeprefix(LEFT_OUT)) in counts:
                counts[name] += change.count
        return counts

    def as_json(self) -> dict[str, Any]:
        return self.head_json() | {"files": [file.as_json() for file in self.files]}

    def head_json(self) -> dict[str, Any]:
        """All of ``as_json`` but the long list of files."""
        return {
            "losses": [entry.as_json() for entry in self.losses],
            "account": [entry.as_json() for entry in self.account],
            "dropped": self.dropped,
            "copies": list(self.copies),
            "not_checked": self.not_checked,
            "refusal": self.refusal,
            "dry_run": self.dry_run,
            "runs": self.runs,
            "bytes_to_read": self.bytes_to_read,
            "summary": {"files": len(self.files), **dict(sorted(self.counts.items()))},
        }
