"""Runs, stats, instances and records as flat rows."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby, starmap
from typing import Any

from compat.model.errors import CompatError, CompatWarning, OnError, error_handler
from compat.runs.folder import RunFolder
from compat.runs.search import find_runs
from compat.runs.selection import Row
from compat.runs.table_request import Table, TableRequest

__all__ = ["Row", "Runs", "Table", "TableRequest", "each_run", "rows", "warn"]

PathOrRun = str | os.PathLike[str] | RunFolder
Runs = PathOrRun | Iterable[PathOrRun]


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
        has_whole_run = has_rows = False
        for run in found:
            try:
                for row in request.rows(run, warn):
                    has_rows = True
                    yield row
                has_whole_run = True
            except CompatError as error:
                report(error)
        if has_whole_run and not has_rows:
            warn(request.why_empty)

    return stream()


def each_run(runs: Runs, on_error: OnError) -> Iterator[RunFolder]:
    """The runs that the argument names. A wrong argument is refused before any run is read."""
    if isinstance(runs, (str, os.PathLike, RunFolder)):
        runs = [runs]
    if not isinstance(runs, Iterable) or isinstance(runs, (bytes, Mapping)):
        raise _wrong_argument(runs)

    def runs_in(is_run: bool, sources: Iterable[Any]) -> Iterable[RunFolder]:
        if is_run:
            return sources
        paths = list(sources)
        for path in paths:
            if not isinstance(path, (str, os.PathLike)):
                raise _wrong_argument(path)
        return find_runs(paths, on_error=on_error)

    stretches = groupby(runs, lambda source: isinstance(source, RunFolder))
    if isinstance(runs, Iterator):
        # Such as that of `find_runs`, which stays lazy.
        return chain.from_iterable(starmap(runs_in, stretches))
    listed = [runs_in(is_run, list(sources)) for is_run, sources in stretches]
    return chain.from_iterable(listed or [find_runs([])])


def warn(message: str) -> None:
    warnings.warn(message, CompatWarning, stacklevel=2)


def _wrong_argument(value: object) -> CompatError:
    return CompatError(
        "runs must be a path, a URL, a RunFolder or a list of those, "
        f"not a value of type {type(value).__name__}"
    )
