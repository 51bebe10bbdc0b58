"""Which type a file holds, as its name and its folder say."""

from typing import Any

from compat.errors import CompatError
from compat.model.file_types import (
    FILE_TYPES,
    FILES_OF_A_RUN,
    FORMER_NAMES,
    LEADERBOARD_FILES,
    TABLE_TYPES,
    TABLES_FOLDER,
)
from compat.storage.urls import absolute, name_of, parent_of

RUNS_FOLDER = "runs"
RELEASES_FOLDER = "releases"


def current_name(location: str) -> str:
    """The name that HELM looks for: ``stats.json`` for ``stats.json.gz`` or ``metrics.json``."""
    name = name_of(location).removesuffix(".gz")
    return FORMER_NAMES.get(name, name)


def is_json_name(name: str) -> bool:
    # macOS puts a `._NAME` beside each file in an archive.
    return name.endswith(".json") and not name.startswith(".")


def table_type(folder: str) -> Any:
    """What the files in a ``groups`` or ``groups/json`` folder hold; None for another folder."""
    name, name_above = name_of(folder), name_of(parent_of(folder))
    # A suite may itself be named `groups`.
    if name_above in (RUNS_FOLDER, RELEASES_FOLDER):
        return None
    return TABLE_TYPES.get((name,)) or TABLE_TYPES.get((name_above, name))


def _type_by_name(location: str) -> Any:
    name = current_name(location)
    if name not in FILES_OF_A_RUN and is_json_name(name):
        folder = parent_of(location if name in FILE_TYPES else absolute(location))
        return table_type(folder) or FILE_TYPES.get(name)
    return FILE_TYPES.get(name)


def is_known_name(location: str) -> bool:
    return _type_by_name(location) is not None


def type_of(location: str) -> Any:
    hint = _type_by_name(location)
    if hint is None:
        known = ", ".join([*FILE_TYPES, f"{TABLES_FOLDER}/NAME.json"])
        reason = f"the name does not say what it holds; expected one of {known}"
        raise CompatError(reason, file=location)
    return hint


def is_leaderboard_file(location: str) -> bool:
    hint = type_of(location)
    return hint in LEADERBOARD_FILES.values() or hint in TABLE_TYPES.values()
