"""Writing a table as CSV, JSON Lines or Parquet.

Where a type of file cannot hold a value as it is, the writer adds to ``notes`` what it did.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

from compat.tables.column_types import ColumnType
from compat.tables.selection import Row
from compat.values import finite_json

Columns = dict[str, ColumnType]

# Leading quotes count too, so that taking one quote off always gives the text back.
_LIKE_A_FORMULA = re.compile(r"'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
_UNENCODABLE = re.compile("[\ud800-\udfff]")
_BYTES_PER_ROW_GROUP = 32 << 20


def write_json_lines(rows: Iterable[Row], _: Columns, stream: BinaryIO, notes: set[str]) -> None:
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


def csv_cell(value: Any, notes: set[str]) -> Any:
    """The value in a form that a spreadsheet shows and does not run."""
    if not isinstance(value, str):
        return json.dumps(value) if isinstance(value, (bool, list, dict)) else value
    if _LIKE_A_FORMULA.match(value):
        notes.add("text that a spreadsheet would run as a formula starts with an added '")
        value = "'" + value
    if "\0" in value:
        notes.add("a NUL character is written as \\x00")
        value = value.replace("\0", "\\x00")
    return _encodable(value, notes)


def write_csv(rows: Iterable[Row], columns: Columns, stream: BinaryIO, notes: set[str]) -> None:
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    # Quoted, or a spreadsheet that splits at semicolons could find a formula inside a cell.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    places = {name: place for place, name in enumerate(columns)}
    for row in rows:
        cells = [None] * len(places)
        for name, value in row.items():
            cells[places[name]] = csv_cell(value, notes)
        writer.writerow(cells)
    text.detach()


def write_parquet(rows: Iterable[Row], columns: Columns, stream: BinaryIO, notes: set[str]) -> None:
    import pyarrow
    import pyarrow.parquet

    def as_text(value: Any) -> str | None:
        if isinstance(value, str):
            return _encodable(value, notes)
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


def _encodable(text: str, notes: set[str]) -> str:
    if text.isascii() or not _UNENCODABLE.search(text):
        return text
    notes.add("half a surrogate pair, which UTF-8 cannot hold, is written as in \\ud83d")
    return text.encode(errors="backslashreplace").decode()


WRITERS: dict[str, Callable[[Iterable[Row], Columns, BinaryIO, set[str]], None]] = {
    ".csv": write_csv,
    ".jsonl": write_json_lines,
    ".parquet": write_parquet,
}
