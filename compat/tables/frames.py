"""``compat.rows`` and ``compat.frame``: a table as a stream of dicts, or as a pandas frame."""

import os
from collections.abc import Iterable, Iterator, Sequence
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from compat.codec import collector_paused
from compat.errors import CompatError, OnError, error_handler
from compat.model.notes import warn
from compat.runs.filters import Filters, RunFilter
from compat.runs.find import Runs, search_runs
from compat.runs.run import RunFolder
from compat.storage.fetching import fetched_ahead
from compat.tables.columns import Row
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import MetricError, Metrics
from compat.tables.rows import Block, Table, TableQuery, TableRemarks, gather
from compat.tables.where import Conditions
from compat.workers import Workers

if TYPE_CHECKING:
    import pandas
    from typing_extensions import Unpack

ColumnType = Literal["bool", "int", "float", "text", "mixed"]

_EXACT_IN_A_FLOAT = 2**53
_COLUMN_TYPES: dict[frozenset[str], ColumnType] = {
    frozenset(): "text",
    frozenset({"str"}): "text",
    frozenset({"bool"}): "bool",
    frozenset({"int"}): "int",
    frozenset({"long"}): "int",
    frozenset({"int", "long"}): "int",
    frozenset({"float"}): "float",
    frozenset({"float", "int"}): "float",
}
# Left to itself, pandas turns whole numbers into floats as soon as one is missing.
_DTYPES: dict[str, Any] = {"bool": "boolean", "int": "Int64", "float": "float64"}


def rows(
    runs: Runs,
    table: Table = "records",
    *,
    columns: Iterable[str] | None = None,
    where: Conditions = None,
    metric: Metrics = None,
    labels: "LabelSource | None" = None,
    lift_data: bool = True,
    layouts: str | os.PathLike[str] | None = None,
    on_error: OnError = "warn",
    **filters: "Unpack[Filters]",
) -> Iterator[Row]:
    """Stream a table as plain dicts. ``runs`` is a path, a URL, a run, or a list of those.

    ``columns`` names the columns to keep, such as ``["instance_id", "data.*"]``, and ``where`` the
    rows, as in ``"split=test"``. ``metric`` adds the column ``stats.NAME`` of a function that
    scores a record, and ``labels`` the columns ``labels.NAME`` of a sheet or frame. The filters
    are those of ``find_runs``. ``lift_data`` and ``layouts`` fill ``data`` as in ``migrate``.

    If a run's files are damaged partway, the rows before the damage come first, and then
    ``on_error`` gets the error. Raises ``CompatError`` for a column that the table cannot have.

    >>> list(rows("fixtures/legacy/0.5.16", "runs", columns=["method"], scenario="qa"))
    [{'method': 'generation'}]
    """
    wanted = TableQuery.of(
        table,
        columns,
        where,
        metric=metric,
        labels=labels,
        lift_data=lift_data,
        layouts=layouts,
        runs=runs,
    )
    report = error_handler(on_error)
    found = search_runs(runs, RunFilter(**filters), report, needs_records=wanted.needs_records)

    def stream() -> Iterator[Row]:
        whole, whole_runs, has_rows = TableRemarks(), list[RunFolder](), False
        for run in fetched_ahead(found, lambda run: run.remote_files(wanted.files(run))):
            remarks = TableRemarks(tallies=whole.tallies)
            try:
                for block in wanted.blocks(run, remarks):
                    has_rows = True
                    yield from block.rows()
                whole_runs.append(run)
            except MetricError:
                raise
            except CompatError as error:
                report(error)
            _warn_of(remarks)
        wanted.finish(whole, whole_runs, has_rows)
        _warn_of(whole)

    return stream()


def frame(
    runs: Runs,
    table: Table = "records",
    *,
    columns: Iterable[str] | None = None,
    where: Conditions = None,
    metric: Metrics = None,
    labels: "LabelSource | None" = None,
    lift_data: bool = True,
    layouts: str | os.PathLike[str] | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    on_error: OnError = "warn",
    **filters: "Unpack[Filters]",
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
    wanted = TableQuery.of(
        table,
        columns,
        where,
        metric=metric,
        labels=labels,
        lift_data=lift_data,
        layouts=layouts,
        runs=runs,
    )
    workers, report, sink = Workers(jobs, scheduler), error_handler(on_error), _ColumnLists()
    found = list(
        search_runs(runs, RunFilter(**filters), report, needs_records=wanted.needs_records)
    )
    with collector_paused():
        remarks = gather(found, wanted, workers, sink, report)
        parts = [sink.runs[index] for index in sorted(sink.runs)]
        names, missing = wanted.selection.final_columns(
            dict.fromkeys(name for part in parts for name in part.columns)
        )
        series = {}
        for name in names:
            values: list[Any] = []
            for part in parts:
                values += part.columns.pop(name) if name in part.columns else [None] * part.length
            dtype = _DTYPES.get(column_type(kinds_of(values)), object)
            series[name] = pandas.Series(values, dtype=dtype)
    has_rows = any(part.length for part in parts)
    wanted.finish(remarks, [found[index] for index in sorted(sink.runs)], has_rows, missing)
    _warn_of(remarks)
    return pandas.DataFrame(series)


def _warn_of(remarks: TableRemarks) -> None:
    for message in (*remarks.warnings, *remarks.notes):
        warn(message)


def kinds_of(values: Sequence[Any]) -> set[str]:
    """The types of the values, with ``long`` and ``huge`` for large whole numbers."""
    types = set(map(type, values))
    kinds = {kind.__name__ for kind in types - {NoneType}}
    if int in types:
        largest = max([abs(value) for value in values if type(value) is int])
        if largest > _EXACT_IN_A_FLOAT:
            kinds.add("long" if largest < 2**63 else "huge")
    return kinds


def column_type(kinds: Iterable[str]) -> ColumnType:
    """The narrowest type that holds every value of these kinds exactly."""
    return _COLUMN_TYPES.get(frozenset(kinds), "mixed")


class _RunColumns(NamedTuple):
    length: int
    columns: dict[str, list[Any]]


class _ColumnLists:
    """Collects the values of each run by column."""

    in_memory = True

    def __init__(self) -> None:
        self.runs: dict[int, _RunColumns] = {}

    def add(self, index: int, blocks: Iterable[Block]) -> None:
        length = 0
        columns: dict[str, list[Any]] = {}
        for block in blocks:
            added = block.columns()
            for name in added:
                if name not in columns:
                    columns[name] = [None] * length
            for name, values in columns.items():
                values += added.get(name) or [None] * len(block.own)
            length += len(block.own)
        self.runs[index] = _RunColumns(length, columns)
