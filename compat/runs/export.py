"""Tables as CSV, JSON Lines or Parquet files."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, BinaryIO

from compat.files.atomic import replacement
from compat.model.errors import CompatError, ErrorHandler, in_file
from compat.model.values import finite_json
from compat.runs.folder import RunFolder
from compat.runs.spool import Spool
from compat.runs.tables import Row

# Leading quotes count too, so that taking one quote off always gives the text back.
_LIKE_A_FORMULA = re.compile(r"'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
_UNENCODABLE = re.compile("[\ud800-\udfff]")
_BYTES_PER_ROW_GROUP = 16 << 20


@dataclass(frozen=True)
class Exported:
    runs: int
    rows: int
    columns: list[str]
    # Where the file's type cannot hold a value as it is.
    notes: list[str]


def export(runs: Iterable[RunFolder], table: str, out: str, on_error: ErrorHandler) -> Exported:
    """Write the table to ``out``, whose suffix gives the file's type. No runs, no file."""
    write = _WRITERS.get(os.path.splitext(out)[1].lower())
    if write is None:
        raise CompatError(f"the name must end with one of {', '.join(_WRITERS)}", file=out)
    if write is _write_parquet and not find_spec("pyarrow"):
        raise CompatError("Parquet needs pyarrow: pip install pyarrow")
    notes: set[str] = set()
    with (
        in_file(out),
        replacement(out) as draft,
        closing(Spool(runs, table, on_error)) as spool,
    ):
        if spool.run_count:
            write(spool, draft.stream, notes)
            draft.publish()
    return Exported(spool.run_count, spool.row_count, list(spool.columns), sorted(notes))


def _write_json_lines(spool: Spool, stream: BinaryIO, notes: set[str]) -> None:
    for row in spool:
        try:
            line = json.dumps(row, allow_nan=False)
        except ValueError:
            notes.add('NaN and the infinities are the strings "NaN", "Infinity" and "-Infinity"')
            line = json.dumps(finite_json(row))
        stream.write(line.encode() + b"\n")


def _write_csv(spool: Spool, stream: BinaryIO, notes: set[str]) -> None:
    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return json.dumps(value) if isinstance(value, (bool, list, dict)) else value
        if _LIKE_A_FORMULA.match(value):
            notes.add("text that a spreadsheet would run as a formula starts with an added '")
            value = "'" + value
        if "\0" in value:
            notes.add("a NUL character is written as \\x00")
            value = value.replace("\0", "\\x00")
        return _encodable(value, notes)

    text = io.TextIOWrapper(stream, "utf-8", newline="")
    # Quoted, or a spreadsheet that splits at semicolons could find a formula inside a cell.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    columns = list(spool.columns)
    writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in spool)
    text.detach()


def _write_parquet(spool: Spool, stream: BinaryIO, notes: set[str]) -> None:
    import pyarrow
    import pyarrow.parquet

    def as_text(value: Any) -> str | None:
        if isinstance(value, str):
            return _encodable(value, notes)
        return None if value is None else json.dumps(value)

    columns = spool.columns
    types = {"bool": pyarrow.bool_(), "int": pyarrow.int64(), "float": pyarrow.float64()}
    schema = pyarrow.schema(
        [(name, types.get(kind, pyarrow.string())) for name, kind in columns.items()]
    )
    notes.update(
        f"{name} has values of several types and is text"
        for name in columns
        if columns[name] == "mixed"
    )
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for group in _row_groups(spool, len(columns)):
            values = {
                name: [row.get(name) if kind in types else as_text(row.get(name)) for row in group]
                for name, kind in columns.items()
            }
            writer.write_table(pyarrow.table(values, schema=schema))


def _row_groups(rows: Iterable[Row], width: int) -> Iterator[list[Row]]:
    group: list[Row] = []
    size = 0
    for row in rows:
        group.append(row)
        size += 100 * width + sum(len(value) for value in row.values() if isinstance(value, str))
        if size >= _BYTES_PER_ROW_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group


def _encodable(text: str, notes: set[str]) -> str:
    if text.isascii() or not _UNENCODABLE.search(text):
        return text
    notes.add("half a surrogate pair, which UTF-8 cannot hold, is written like \\ud83d")
    return text.encode(errors="backslashreplace").decode()


_WRITERS: dict[str, Callable[[Spool, BinaryIO, set[str]], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
