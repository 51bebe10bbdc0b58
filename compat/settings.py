"""A project's settings: ``[tool.helm-compat]`` in its ``pyproject.toml``.

Commands and functions both read them here, so that they give the same result in the same folder.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from compat.errors import CompatError
from compat.storage.toml import read_toml

SETTINGS_KEYS = ("tool", "helm-compat")


def project_files(source: Path | None = None) -> list[Path]:
    """The ``pyproject.toml`` files that apply: the working directory's, then that of ``source``."""
    folders = [Path()]
    if source is not None:
        folders += [source, source.parent] if source.name == "src" else [source]
    return [file for folder in folders if (file := folder / "pyproject.toml").is_file()]


def read_settings(file: Path, *keys: str) -> dict[str, Any]:
    """The table ``[tool.helm-compat]``, or the one at ``keys`` in it. It is empty if absent.

    Raises ``CompatError`` if the file is not TOML, or holds something else than a table there.
    """
    table, path = read_toml(file), (*SETTINGS_KEYS, *keys)
    for depth, key in enumerate(path, 1):
        table = table.get(key, {})
        if not isinstance(table, dict):
            raise CompatError("expected a table", file=str(file), keys=path[:depth])
    return table


def project_steps_file(files: Iterable[Path]) -> Path | None:
    """The steps file that the first of these ``pyproject.toml`` files names, if one does."""
    for file in files:
        if (name := read_settings(file).get("steps")) is not None:
            if not isinstance(name, str):
                keys = (*SETTINGS_KEYS, "steps")
                raise CompatError("expected a file's name", file=str(file), keys=keys)
            return file.parent / name
    return None
