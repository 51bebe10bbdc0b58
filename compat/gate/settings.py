"""The findings that a project accepts, from its pyproject.toml."""

from pathlib import Path
from typing import Any, NamedTuple

from compat.files.toml import read_toml
from compat.gate.changes import RULES
from compat.model.errors import CompatError, describe, in_file

_TABLE = ("tool", "helm-compat", "gate")
_VERSION = 1


class Acceptance(NamedTuple):
    rule: str
    path: str
    reason: str


def project_folders(source: Path | None) -> list[Path]:
    """Where to look for a pyproject.toml: the working directory, and then the source."""
    if source is None:
        return [Path()]
    return [Path(), source, source.parent] if source.name == "src" else [Path(), source]


def find_acceptances(folders: list[Path]) -> list[Acceptance]:
    """From the first pyproject.toml that has any."""
    files = (each / "pyproject.toml" for each in folders)
    return next(filter(None, (read_acceptances(file) for file in files if file.is_file())), [])


def read_acceptances(file: Path) -> list[Acceptance]:
    with in_file(file):
        table = read_toml(file)
        for depth, key in enumerate(_TABLE, 1):
            table = table.get(key, {})
            if not isinstance(table, dict):
                raise CompatError("expected a table", keys=_TABLE[:depth])
        try:
            return _acceptances(table)
        except CompatError as error:
            raise error.within(*_TABLE) from None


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
        if entry["rule"] not in RULES:
            reason = f"{describe(entry['rule'])} is not one of {', '.join(RULES)}"
            raise CompatError(reason, keys=(*keys, "rule"))
    return [Acceptance(**entry) for entry in entries]
