"""Tables as pandas frames."""

from contextlib import closing
from typing import TYPE_CHECKING, Any

from compat.model.errors import CompatError, OnError
from compat.runs.spool import Spool
from compat.runs.tables import Runs, Table

if TYPE_CHECKING:
    import pandas

# Left to itself, pandas turns whole numbers into floats as soon as one is missing.
_DTYPES: dict[str, Any] = {"bool": "boolean", "int": "Int64", "float": "float64"}


def frame(
    runs: Runs, table: Table = "records", *, on_error: OnError = "warn"
) -> "pandas.DataFrame":
    """The table that ``rows`` streams, as a frame. A run that breaks midway leaves no rows."""
    try:
        import pandas
    except ImportError:
        raise CompatError("frames need pandas: pip install pandas") from None
    with closing(Spool(runs, table, on_error)) as spool:
        found = list(spool)
    return pandas.DataFrame(
        {
            name: pandas.Series([row.get(name) for row in found], dtype=_DTYPES.get(kind, object))
            for name, kind in spool.columns.items()
        }
    )
