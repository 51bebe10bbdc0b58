"""``compat.rows`` and ``compat.frame``: a table as a stream of dicts, or as a pandas frame."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

from compat.errors import CompatError, OnError, error_handler
from compat.model.notes import warn
from compat.runs.filters import Patterns, RunFilter
from compat.runs.search import Runs, each_run
from compat.tables.column_types import column_type, kinds_of
from compat.tables.gather import gather, workers_for
from compat.tables.request import Table, TableRequest
from compat.tables.selection import Row
from compat.tables.where import Conditions

if TYPE_CHECKING:
    import pandas

# Left to itself, pandas turns whole numbers into floats as soon as one is missing.
_DTYPES: dict[str, Any] = {"bool": "boolean", "int": "Int64", "float": "float64"}


def rows(
    runs: Runs,
    table: Table = "records",
    *,
    columns: Iterable[str] | None = None,
    where: Conditions = None,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    group: Patterns = None,
    lift_data: bool = False,
    layouts: str | os.PathLike[str] | None = None,
    on_error: OnError = "warn",
) -> Iterator[Row]:
    """Stream a table as plain dicts. ``runs`` is a path, a URL, a run, or a list of those.

    ``columns`` names the columns to keep, such as ``["instance_id", "data.*"]``, and ``where`` the
    rows, as in ``"split=test"``. The filters are those of ``find_runs``. ``lift_data`` and
    ``layouts`` fill ``data`` as they do in ``migrate``.

    If a run's files are damaged partway, the rows before the damage come first, and then
    ``on_error`` gets the error. Raises ``CompatError`` for a column that the table cannot have.

    >>> list(rows("fixtures/legacy/0.5.16", "runs", columns=["method"], scenario="qa"))
    [{'method': 'generation'}]
    """
    request = TableRequest.of(table, columns, lift_data, layouts, where)
    wanted = RunFilter(suite=suite, model=model, scenario=scenario, adapter=adapter, group=group)
    report = error_handler(on_error)
    found = each_run(runs, wanted, report)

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


def frame(
    runs: Runs,
    table: Table = "records",
    *,
    columns: Iterable[str] | None = None,
    where: Conditions = None,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    group: Patterns = None,
    lift_data: bool = False,
    layouts: str | os.PathLike[str] | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    on_error: OnError = "warn",
) -> "pandas.DataFrame":
    """The table that ``rows`` streams, as a frame. A run with a damaged file gives no rows.

    ``jobs`` is the number of processes that read runs, or None for one on each core. A script
    that uses more than one needs the usual ``if __name__ == "__main__":`` guard. ``scheduler`` is
    the address of a Dask cluster to read them on. Raises ``CompatError`` without pandas.

    >>> frame("fixtures/legacy/0.5.16", "instances", columns=["instance_id"], scenario="mc").shape
    (2, 1)
    """
    try:
        import pandas
    except ImportError:
        raise CompatError("frames need pandas: pip install pandas") from None
    request = TableRequest.of(table, columns, lift_data, layouts, where)
    wanted = RunFilter(suite=suite, model=model, scenario=scenario, adapter=adapter, group=group)
    workers, report, sink = workers_for(jobs, scheduler), error_handler(on_error), _ColumnLists()
    told = gather(each_run(runs, wanted, report), request, workers, sink, report)
    parts = [sink.runs[index] for index in sorted(sink.runs)]
    found = dict.fromkeys(name for part in parts for name in part.columns)
    names, missing = request.selection.final_columns(found)
    if not any(part.length for part in parts):
        missing = [request.why_empty] if parts else []
    for message in (*told.warnings, *told.notes, *missing):
        warn(message)
    series = {}
    for name in names:
        values: list[Any] = []
        for part in parts:
            values += part.columns.pop(name) if name in part.columns else [None] * part.length
        dtype = _DTYPES.get(column_type(kinds_of(values)), object)
        series[name] = pandas.Series(values, dtype=dtype)
    return pandas.DataFrame(series)


class _RunColumns(NamedTuple):
    length: int
    columns: dict[str, list[Any]]


class _ColumnLists:
    """Turns rows into columns as they come, while they are still in the processor's cache."""

    def __init__(self) -> None:
        self.runs: dict[int, _RunColumns] = {}

    def add(self, index: int, blocks: Iterable[list[Row]]) -> None:
        length = 0
        columns: dict[str, list[Any]] = {}
        for block in blocks:
            for name in dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, block)))):
                if name not in columns:
                    columns[name] = [None] * length
            for name, values in columns.items():
                values += map(dict.get, block, repeat(name))
            length += len(block)
        self.runs[index] = _RunColumns(length, columns)
