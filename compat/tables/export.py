"""``compat.export``: a table of many runs as one file."""

import io
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from compat.errors import CompatError, OnError, error_handler, in_file
from compat.runs.filters import Filters, RunFilter
from compat.runs.find import Runs, required_runs
from compat.storage.atomic import replacement
from compat.storage.local import remove_abandoned_drafts
from compat.storage.scratch import Scratch
from compat.storage.urls import as_location, parent_of
from compat.tables.columns import Row
from compat.tables.csv_writer import encodable, write_csv
from compat.tables.frames import ColumnType, column_type, kinds_of
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import Metrics
from compat.tables.rows import Block, Table, TableQuery, gather
from compat.tables.where import Conditions
from compat.values import finite_json
from compat.workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Unpack

_ColumnTypes = dict[str, ColumnType]

_BYTES_PER_ROW_GROUP = 32 << 20
# Parquet's writer needs memory for every column of every row, even where it is empty.
MOST_PARQUET_COLUMNS = 4000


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


def export(
    runs: Runs,
    out: str | os.PathLike[str],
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
    location, workers = as_location(out), Workers(jobs, scheduler)
    suffix, report = os.path.splitext(location)[1].lower(), error_handler(on_error)
    if suffix not in _WRITERS:
        raise CompatError(f"the name must end with one of {', '.join(_WRITERS)}", file=location)
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise CompatError("Parquet needs pyarrow: pip install pyarrow")
    found = required_runs(runs, RunFilter(**filters), report, needs_records=wanted.needs_records)
    spool = _Spool(_check_parquet_width if suffix == ".parquet" else lambda count: None)
    changes: set[str] = set()
    with in_file(location), replacement(location) as draft:
        # An export that was killed could not remove its own draft.
        with suppress(OSError):
            remove_abandoned_drafts(parent_of(draft.location))
        remarks = gather(found, wanted, workers, spool, report)
        kinds = spool.kinds()
        names, missing = wanted.selection.final_columns(kinds)
        read = [found[index] for index in sorted(spool.runs)]
        wanted.finish(remarks, read, bool(spool.row_count), missing)
        if read:
            types = {name: column_type(kinds.get(name, ())) for name in names}
            _WRITERS[suffix](spool, types, draft.stream, changes)
            draft.publish()
    notes = sorted(changes) + remarks.notes
    return ExportReport(location, len(read), spool.row_count, names, notes, remarks.warnings)


def _check_parquet_width(count: int) -> None:
    if count > MOST_PARQUET_COLUMNS:
        raise CompatError(
            f"the table has more than {MOST_PARQUET_COLUMNS:,} columns, the limit for Parquet. "
            "Choose some with --columns, or write JSON Lines (.jsonl), which has no limit"
        )


class _SpooledRun(NamedTuple):
    blocks: list[int]
    kinds: dict[str, set[str]]


class _Spool:
    """The rows of whole runs, set aside so that all columns are known before any is written.

    ``check_width`` is told the number of columns as it grows, and may raise an error.
    """

    in_memory = False

    def __init__(self, check_width: Callable[[int], None]) -> None:
        self._check_width = check_width
        self._scratch = Scratch()
        self.runs: dict[int, _SpooledRun] = {}
        self._names: set[str] = set()
        self.row_count = 0

    def add(self, index: int, blocks: Iterable[Block]) -> None:
        run, count, new_names = _SpooledRun([], {}), 0, 0
        for block in blocks:
            count += len(block.own)
            run.blocks.append(self._scratch.append(tuple(block)))
            for column, found in block.columns().items():
                if column not in run.kinds and column not in self._names:
                    new_names += 1
                run.kinds.setdefault(column, set()).update(kinds_of(found))
            self._check_width(len(self._names) + new_names)
        self.runs[index] = run
        self._names.update(run.kinds)
        self.row_count += count

    def kinds(self) -> dict[str, set[str]]:
        """The kinds of value in each column, with the columns as they were first seen."""
        merged: dict[str, set[str]] = {}
        for index in sorted(self.runs):
            for column, kinds in self.runs[index].kinds.items():
                merged.setdefault(column, set()).update(kinds)
        return merged

    def __iter__(self) -> Iterator[Row]:
        for index in sorted(self.runs):
            for place in self.runs[index].blocks:
                yield from Block(*self._scratch[place]).rows()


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
    """The writer remembers every column of every group, so wide tables need large groups."""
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
