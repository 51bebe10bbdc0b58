"""The findings that a project accepts, from its pyproject.toml."""

from pathlib import Path
from typing import Any, NamedTuple

from compat.errors import CompatError, describe, in_file
from compat.gate.changes import NOT_TRIED, RULES
from compat.settings import SETTINGS_KEYS, read_settings

_VERSION = 1


class Acceptance(NamedTuple):
    rule: str
    path: str
    reason: str


def find_acceptances(files: list[Path]) -> list[Acceptance]:
    """From the first pyproject.toml that has any."""
    return next(filter(None, map(read_acceptances, files)), [])


def read_acceptances(file: Path) -> list[Acceptance]:
    with in_file(file):
        table = read_settings(file, "gate")
        try:
            return _acceptances(table)
        except CompatError as error:
            raise error.within(*SETTINGS_KEYS, "gate") from None


def _acceptances(table: dict[str, Any]) -> list[Acceptance]:
    if table.get("version", _VERSION) != _VERSION:
        raise CompatError("these settings need a later helm-compat", keys=("version",))
    if unknown := table.keys() - {"version", "accept"}:
        raise CompatError("unknown setting; expected accept or version", keys=(min(unknown),))
    entries = table.get("accept", [])
    if not isinstance(entries, list):
        raise CompatError("expected a list, as [[double brackets]] make", keys=("accept",))
    for index, entry in enumerate(entries):
        keys = ("accept", index)
        if not isinstance(entry, dict) or entry.keys() != set(Acceptance._fields):
            raise CompatError("expected exactly a rule, a path and a reason", keys=keys)
        for key, value in entry.items():
            if not isinstance(value, str) or not value.strip():
                raise CompatError("expected text that is not empty", keys=(*keys, key))
        if entry["rule"] not in (*RULES, NOT_TRIED):
            reason = f"{describe(entry['rule'])} is not one of {', '.join(RULES)}"
            raise CompatError(reason, keys=(*keys, "rule"))
    return [Acceptance(**entry) for entry in entries]
