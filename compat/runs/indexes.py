"""The names of runs, suites and tables, from the index files that ``helm-summarize`` writes.

A name from a file never leads out of the ``benchmark_output`` that holds the file.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from compat.errors import CompatError, describe, in_file, mismatch
from compat.model import RunSpec
from compat.paths import Key
from compat.storage.json_stream import open_document, read_json

# The locations of a suite's or release's files, by name.
Files = Mapping[str, str]


def suite_names(files: Files) -> list[str]:
    """The suites that a release's summary names, in the order in which they were summarized."""
    names = []
    if "summary.json" in files:
        with in_file(files["summary.json"]):
            summary = _object(read_json(files["summary.json"]))
            suites = summary.get("suites") or [summary.get("suite")]
            if not isinstance(suites, list):
                raise mismatch("a list", suites).within("suites")
            names = [
                _plain(name, "suites", at) for at, name in enumerate(suites) if name is not None
            ]
    return names


def suites_by_run(
    files: Files, summarized: Callable[[], list[str]] | None = None
) -> dict[str, str] | None:
    """The suite of each run, by the name of its folder; None if there is no such index.

    ``summarized`` stands in for ``suite_names``, for a caller who keeps its result.
    """
    if "runs_to_run_suites.json" not in files:
        return None
    with in_file(files["runs_to_run_suites.json"]):
        stored = _object(read_json(files["runs_to_run_suites.json"]))
        suites = {folder_name(run, run): _plain(suite, run) for run, suite in stored.items()}
        summarized = summarized or partial(suite_names, files)
        if suites and (other_index := _contradicted_by(suites, files, summarized)):
            raise CompatError(f"not an index of runs: it has nothing in common with {other_index}")
        return suites


def _contradicted_by(
    suites: dict[str, str], files: Files, summarized: Callable[[], list[str]]
) -> str | None:
    """A server's ``{"message": "..."}`` has the shape of this index, so another has to agree."""
    # A damaged file gets a report of its own.
    with suppress(CompatError):
        if names := summarized():
            return "summary.json" if set(names).isdisjoint(suites.values()) else None
        if "run_specs.json" in files and (runs := set(_spec_names(files["run_specs.json"]))):
            return "run_specs.json" if runs.isdisjoint(suites) else None
    return None


def run_names(files: Files) -> list[str] | None:
    """The names of the folders of the runs; None if no index is among ``files``."""
    if (suites := suites_by_run(files)) is not None:
        return list(suites)
    if "run_specs.json" not in files:
        return None
    return list(dict.fromkeys(_spec_names(files["run_specs.json"])))


def _spec_names(location: str) -> Iterator[str]:
    with open_document(location, list[RunSpec]) as document:
        for part in document.parts():
            if not isinstance(part.value, list):
                raise mismatch("a list", part.value)
            for index, spec in enumerate(part.value, part.start or 0):
                yield folder_name(_object(spec, index).get("name"), index, "name")


def folder_name(run_name: object, *keys: Key) -> str:
    """HELM names a run's folder after the run, with ``_`` for each ``/``."""
    return _plain(run_name.replace("/", "_") if isinstance(run_name, str) else run_name, *keys)


def group_names(groups_metadata: str) -> list[str]:
    return [name for name in _object(read_json(groups_metadata)) if _is_plain(name)]


def linked_files(tables: str, folder: str) -> list[str]:
    """The names of the files in ``groups/FOLDER`` that the tables of one group link to."""
    try:
        targets = [link["href"] for table in read_json(tables) for link in table.get("links", ())]
        names = (target.partition(f"/groups/{folder}/")[2] for target in targets)
        return [name for name in names if _is_plain(name)]
    except (AttributeError, KeyError, TypeError):
        raise CompatError("not a list of tables", file=tables) from None


def _object(value: Any, *keys: Key) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise mismatch("an object", value).within(*keys)
    return value


def _is_plain(name: str) -> bool:
    return name not in ("", ".", "..") and set(name).isdisjoint("/\0" + os.sep)


def _plain(name: object, *keys: Key) -> str:
    if not (isinstance(name, str) and _is_plain(name)):
        reason = f"expected the name of a folder inside benchmark_output, found {describe(name)}"
        raise CompatError(reason, keys=keys)
    return name
