"""Tables as pandas frames."""

import os
from collections.abc import Iterable
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

from compat.codec import collector_paused
from compat.model.errors import CompatError, OnError, error_handler
from compat.runs.column_types import column_type, final_columns, kinds_of
from compat.runs.gather import RowLists, gather
from compat.runs.tables import Runs, Table, TableRequest, each_run, warn
from compat.workers import Workers

if TYPE_CHECKING:
    import pandas

# Left to itself, pandas turns whole numbers into floats as soon as one is missing.
_DTYPES: dict[str, Any] = {"bool": "boolean", "int": "Int64", "float": "float64"}


def frame(
    runs: Runs,
    table: Table = "records",
    *,
    columns: Iterable[str] | None = None,
    lift_data: bool = False,
    layouts: str | os.PathLike[str] | None = None,
    jobs: int | None = 1,
    on_error: OnError = "warn",
) -> "pandas.DataFrame":
    """The table that ``rows`` streams, as a frame. A run with a damaged file gives no rows.

    ``jobs`` is the number of processes that read runs, or None for one on each core. A script
    that uses more than one needs the usual ``if __name__ == "__main__":`` guard.
    """
    try:
        import pandas
    except ImportError:
        raise CompatError("frames need pandas: pip install pandas") from None
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise CompatError(f"jobs must be a whole number from 1 up, or None, not {jobs!r}")
    request, report = TableRequest.of(table, columns, lift_data, layouts), error_handler(on_error)
    sink = RowLists()
    remarks = gather(each_run(runs, on_error), request, Workers(jobs), sink, report)
    found = sink.rows()
    # Rows with the same keys are many, and looking at one of them is enough.
    shapes = dict.fromkeys(map(tuple, found))
    names, missing = final_columns(dict.fromkeys(chain.from_iterable(shapes)), request.selection)
    for message in (*remarks.warnings, *remarks.notes, *(missing if found else ())):
        warn(message)
    series = {}
    with collector_paused():
        for name in names:
            values = list(map(dict.get, found, repeat(name)))
            dtype = _DTYPES.get(column_type(kinds_of(values)), object)
            series[name] = pandas.Series(values, dtype=dtype)
    return pandas.DataFrame(series)
