"""``compat.rows``, ``frame`` and ``export``: a table as dicts, as a pandas frame or as a file."""

import io
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from importlib.util import find_spec
from types import NoneType
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple

from compat.codec import collector_paused
from compat.errors import CompatError, OnError, in_file
from compat.model.notes import warn
from compat.runs.filters import Filters
from compat.runs.find import Runs, required_runs, search_runs
from compat.storage.atomic import replacement
from compat.storage.local import remove_abandoned_drafts
from compat.storage.scratch import Scratch
from compat.storage.sheets import encodable, write_csv
from compat.storage.urls import as_location, parent_of
from compat.tables.columns import Row
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import Metrics
from compat.tables.rows import Block, TableName, TableReader
from compat.tables.where import Conditions
from compat.values import finite_json
from compat.workers import Workers

if TYPE_CHECKING:
    import pandas
    from typing_extensions import Unpack

_ColumnType = Literal["bool", "int", "float", "text", "mixed"]
_ColumnTypes = dict[str, _ColumnType]

_EXACT_IN_A_FLOAT = 2**53
# The narrowest type that holds every value of these kinds exactly. Any other set is "mixed".
_COLUMN_TYPES: dict[frozenset[str], _ColumnType] = {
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
_BYTES_PER_ROW_GROUP = 32 << 20
# Parquet's writer needs memory for every column of every row, even where it is empty.
_MOST_PARQUET_COLUMNS = 4000


class TableOptions(Filters, total=False):
    """The keywords that ``rows``, ``frame`` and ``export`` share. ``rows`` describes them."""

    where: Conditions
    metric: Metrics
    labels: "LabelSource | None"
    lift_data: bool
    layouts: str | os.PathLike[str] | None
    on_error: OnError


@dataclass(frozen=True)
class ExportReport:
    """What ``export`` wrote to ``file``. If no run could be read, there is no file.

    ``notes`` tell of values that the file does not hold as they are, and of text that is a
    placeholder. ``warnings`` tell of values that are left out.
    """

    file: str
    runs: int
    rows: int
    columns: list[str]
    notes: list[str]
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat export --format json`` prints, apart from the errors."""
        return asdict(self)


def rows(
    runs: Runs,
    table: TableName = "records",
    *,
    columns: Iterable[str] | None = None,
    **options: "Unpack[TableOptions]",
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
    reader = TableReader(runs, table, columns, **options)
    found = search_runs(
        runs, reader.run_filter, reader.on_error, needs_records=reader.needs_records
    )
    return reader.stream(found, warn)


def frame(
    runs: Runs,
    table: TableName = "records",
    *,
    columns: Iterable[str] | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **options: "Unpack[TableOptions]",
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
    reader, workers = TableReader(runs, table, columns, **options), Workers(jobs, scheduler)
    found = list(
        search_runs(runs, reader.run_filter, reader.on_error, needs_records=reader.needs_records)
    )
    series = {}
    with collector_paused():
        parts = reader.gather(found, workers, _by_column, in_memory=True)
        present = dict.fromkeys(name for _, part in parts for name in part)
        for name in reader.final_columns(present, any(length for length, _ in parts)):
            values: list[Any] = []
            for length, part in parts:
                values += part.pop(name) if name in part else [None] * length
            dtype = _DTYPES.get(_column_type(_kinds_of(values)), object)
            series[name] = pandas.Series(values, dtype=dtype)
    for message in (*reader.warnings, *reader.notes):
        warn(message)
    return pandas.DataFrame(series)


def export(
    runs: Runs,
    out: str | os.PathLike[str],
    table: TableName = "records",
    *,
    columns: Iterable[str] | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **options: "Unpack[TableOptions]",
) -> ExportReport:
    """Write the table that ``frame`` gives to ``out``: a .csv, .jsonl or .parquet file.

    The table need not fit in memory, and the file is replaced whole or not at all. A damaged run
    goes to ``on_error`` and gives no rows. Raises ``CompatError`` if there is no run, or if the
    file cannot be written.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export("fixtures/legacy/0.5.16", f"{folder}/mc.csv", "instances", scenario="mc").rows
    2
    """
    reader, workers = TableReader(runs, table, columns, **options), Workers(jobs, scheduler)
    location = as_location(out)
    suffix = os.path.splitext(location)[1].lower()
    if suffix not in _WRITERS:
        raise CompatError(f"the name must end with one of {', '.join(_WRITERS)}", file=location)
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise CompatError("Parquet needs pyarrow: pip install pyarrow")
    found = required_runs(
        runs, reader.run_filter, reader.on_error, needs_records=reader.needs_records
    )
    scratch, changes = Scratch(), set[str]()
    parquet_columns = set[str]() if suffix == ".parquet" else None
    with in_file(location), replacement(location) as draft:
        # An export that was killed could not remove its own draft.
        with suppress(OSError):
            remove_abandoned_drafts(parent_of(draft.location))
        parts = reader.gather(found, workers, partial(_set_aside, scratch, parquet_columns))
        count, kinds = sum(part.length for part in parts), defaultdict[str, set[str]](set)
        for part in parts:
            for name, of_run in part.kinds.items():
                kinds[name] |= of_run
        names = reader.final_columns(kinds, count > 0)
        if parts:
            blocks = (Block(*scratch[key]) for part in parts for key in part.keys)
            all_rows = (row for block in blocks for row in block.rows())
            types = {name: _column_type(kinds[name]) for name in names}
            _WRITERS[suffix](all_rows, types, draft.stream, changes)
            draft.publish()
    notes = sorted(changes) + reader.notes
    return ExportReport(location, len(parts), count, names, notes, reader.warnings)


def _by_column(blocks: Iterable[Block]) -> tuple[int, dict[str, list[Any]]]:
    """The number of rows, and the values of each column."""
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
    return length, columns


class _WaitingRows(NamedTuple):
    """A run's rows: how many, their blocks' keys in a ``Scratch``, and each column's kinds."""

    length: int
    keys: list[int]
    kinds: dict[str, set[str]]


def _set_aside(
    scratch: Scratch, parquet_columns: set[str] | None, blocks: Iterable[Block]
) -> _WaitingRows:
    """Buffer the rows: a file can be written only once all columns are known.

    ``parquet_columns`` gathers those of all runs, so that too many are refused at once.
    """
    length, keys, kinds = 0, [], defaultdict[str, set[str]](set)
    for block in blocks:
        length += len(block.own)
        keys.append(scratch.append(tuple(block)))
        for name, values in block.columns().items():
            kinds[name] |= _kinds_of(values)
        if parquet_columns is not None:
            parquet_columns.update(kinds)
            if len(parquet_columns) > _MOST_PARQUET_COLUMNS:
                raise CompatError(
                    f"the table has more than {_MOST_PARQUET_COLUMNS:,} columns, the limit for "
                    "Parquet. Choose some with --columns, or write JSON Lines (.jsonl), which has "
                    "no limit"
                )
    return _WaitingRows(length, keys, kinds)


def _kinds_of(values: Sequence[Any]) -> set[str]:
    """The types of the values, with ``long`` and ``huge`` for large whole numbers."""
    types = set(map(type, values))
    kinds = {kind.__name__ for kind in types - {NoneType}}
    if int in types:
        largest = max([abs(value) for value in values if type(value) is int])
        if largest > _EXACT_IN_A_FLOAT:
            kinds.add("long" if largest < 2**63 else "huge")
    return kinds


def _column_type(kinds: set[str]) -> _ColumnType:
    return _COLUMN_TYPES.get(frozenset(kinds), "mixed")


def _write_json_lines(
    rows: Iterable[Row], _: _ColumnTypes, stream: BinaryIO, notes: set[str]
) -> None:
    encode = json.JSONEncoder(allow_nan=False).encode
    for row in rows:
        try:
            line = encode(row)
        except ValueError:
            notes.add(
                "JSON has no NaN or infinity, so they are written as the strings "
                '"NaN", "Infinity" and "-Infinity"'
            )
            line = encode(finite_json(row))
        stream.write(line.encode() + b"\n")


def _write_csv(
    rows: Iterable[Row], columns: _ColumnTypes, stream: BinaryIO, notes: set[str]
) -> None:
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    write_csv(list(columns), (list(map(row.get, columns)) for row in rows), text, notes)
    text.detach()


def _write_parquet(
    rows: Iterable[Row], columns: _ColumnTypes, stream: BinaryIO, notes: set[str]
) -> None:
    import pyarrow
    import pyarrow.parquet

    def as_text(value: Any) -> str | None:
        if isinstance(value, str):
            return encodable(value, notes)
        return None if value is None else json.dumps(value)

    types = {"bool": pyarrow.bool_(), "int": pyarrow.int64(), "float": pyarrow.float64()}
    schema = pyarrow.schema(
        [(name, types.get(kind, pyarrow.string())) for name, kind in columns.items()]
    )
    notes.update(
        f"{name} has values of several types, so it is written as text"
        for name in columns
        if columns[name] == "mixed"
    )

    def array(name: str, cells: list[tuple[int, Any]], length: int) -> Any:
        values: list[Any] = [None] * length
        for place, value in cells:
            values[place] = value if columns[name] in types else as_text(value)
        return pyarrow.array(values, types.get(columns[name], pyarrow.string()))

    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for group in _row_groups(rows, len(columns)):
            cells: dict[str, list[tuple[int, Any]]] = {name: [] for name in columns}
            for place, row in enumerate(group):
                for name, value in row.items():
                    cells[name].append((place, value))
            arrays = [array(name, found, len(group)) for name, found in cells.items()]
            writer.write_table(pyarrow.table(arrays, schema=schema))


def _row_groups(rows: Iterable[Row], width: int) -> Iterator[list[Row]]:
    """Groups of about one size in memory. Small ones cost more, since each adds metadata."""
    group: list[Row] = []
    size = 0
    for row in rows:
        group.append(row)
        text = sum(len(value) for value in row.values() if isinstance(value, str))
        size += 4 * width + 200 * len(row) + 2 * text
        if size >= _BYTES_PER_ROW_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group


# Where a type of file cannot hold a value as it is, its writer adds to the notes what it did.
_WRITERS: dict[str, Callable[[Iterable[Row], _ColumnTypes, BinaryIO, set[str]], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
