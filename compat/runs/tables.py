"""Runs, stats, instances and records as flat rows."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from compat.model.errors import CompatError, CompatWarning, OnError, error_handler
from compat.runs.folder import RunFolder, place_of
from compat.runs.search import find_runs
from compat.runs.selection import Row
from compat.runs.table_request import Table, TableRequest

__all__ = ["Row", "Runs", "Table", "TableRequest", "each_run", "rows", "warn"]

RunSource = str | os.PathLike[str] | RunFolder
Runs = RunSource | Iterable[RunSource]


def rows(
    runs: Runs,
    table: Table = "records",
    *,
    columns: Iterable[str] | None = None,
    lift_data: bool = False,
    layouts: str | os.PathLike[str] | None = None,
    on_error: OnError = "warn",
) -> Iterator[Row]:
    """Stream a table as plain dicts. ``runs`` is a path, a URL, a run, or a list of those.

    ``columns`` names the columns to keep, such as ``["instance_id", "data.*"]``. ``lift_data`` and
    ``layouts`` fill ``data`` as they do in ``migrate``. If a run's files are damaged partway, the
    rows before the damage come first, and then ``on_error`` gets the error.
    """
    request, report = TableRequest.of(table, columns, lift_data, layouts), error_handler(on_error)
    found = each_run(runs, on_error)

    def stream() -> Iterator[Row]:
        for run in found:
            try:
                yield from request.rows(run, warn)
            except CompatError as error:
                report(error)

    return stream()


def each_run(runs: Runs, on_error: OnError) -> Iterator[RunFolder]:
    """The runs that the argument names. A wrong argument is refused before any run is read."""
    if isinstance(runs, (str, os.PathLike, RunFolder)):
        runs = [runs]
    if not isinstance(runs, Iterable) or isinstance(runs, (bytes, Mapping)):
        raise _wrong_argument(runs)

    def runs_in(source: Any) -> Iterable[RunFolder]:
        if isinstance(source, RunFolder):
            return [source]
        if isinstance(source, (str, os.PathLike)):
            return find_runs(source, on_error=on_error)
        raise _wrong_argument(source)

    # An iterator, such as that of `find_runs`, stays lazy.
    sources = map(runs_in, runs) if isinstance(runs, Iterator) else list(map(runs_in, runs))
    return _distinct(sources)


def warn(message: str) -> None:
    warnings.warn(message, CompatWarning, stacklevel=2)


def _distinct(sources: Iterable[Iterable[RunFolder]]) -> Iterator[RunFolder]:
    """Paths that overlap, like a suite and one of its runs, would count a run twice."""
    seen = set()
    for source in sources:
        for run in source:
            if isinstance(source, list) or place_of(run) not in seen:
                seen.add(place_of(run))
                yield run


def _wrong_argument(value: object) -> CompatError:
    return CompatError(
        "runs must be a path, a URL, a RunFolder or a list of those, "
        f"not a value of type {type(value).__name__}"
    )
