"""The sheets that users exchange with us: CSV, TSV, JSON Lines and Parquet in, and CSV out."""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TextIO

from compat.errors import CompatError, describe
from compat.model.notes import counted
from compat.storage.decoding import TextFile
from compat.values import TOO_DEEP, unique_keys

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_THE_HEADER = 20
# Leading quotes count too, so that taking one quote off always gives the text back.
_FORMULA_START = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_PLAIN_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
# A file with one of these columns was written by `export`, which puts a ' before a formula.
_EXPORTED_COLUMNS = {"instance_id", "completion"}
# A number by its decimal mark. The other mark, a space or an apostrophe may group thousands.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?P<whole>\d*|[1-9]\d{{0,2}}(?:[{other} '\xa0\u202f]\d{{3}})+)"
        rf"(?P<rest>(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?)",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_LONGEST_NUMBER = 300
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')


class SheetRow(NamedTuple):
    """A row's cells by column, and its place in the file, such as ``"line 3"``."""

    place: str
    cells: dict[str, Any]


class Sheet(NamedTuple):
    """What a file holds. ``notes`` say what of it is not in ``rows``.

    ``delimiter`` is None for JSON and Parquet, whose cells have types of their own.
    """

    columns: list[str]
    rows: list[SheetRow]
    notes: list[str]
    delimiter: str | None = None


class WrittenFloat(float):
    """A number of a JSON file that knows how it was written, so an answer ``3.10`` stays that."""

    text: str

    def __new__(cls, text: str) -> "WrittenFloat":
        number = super().__new__(cls, text)
        number.text = text
        return number


class AmbiguousNumberError(CompatError):
    """A number such as 1.000, which is one or a thousand."""


def is_missing(cell: Any) -> bool:
    """Whether a cell holds nothing. pandas writes NaN for that."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _is_like_a_formula(text: str) -> bool:
    """Whether a spreadsheet would run the text, or would after losing its leading quotes."""
    return bool(_FORMULA_START.match(text)) and not _PLAIN_NUMBER.fullmatch(text)


def read_number(
    text: str, decimal: str | None = None, delimiter: str | None = None
) -> int | float | None:
    """The finite number that a cell spells, or None. ``decimal`` is ``"."`` or ``","``.

    Without it, a number that either mark could have written raises ``AmbiguousNumberError``.
    Only a file that is not comma-separated can have ``1.000`` for a thousand.

    >>> read_number("0,5"), read_number("1.000", ","), read_number("1.000", None, ",")
    (0.5, 1000, 1.0)
    """
    if decimal:
        return _number_with_mark(text, decimal)
    with_point, with_comma = _number_with_mark(text, "."), _number_with_mark(text, ",")
    if with_point is None or with_comma is None or with_point == with_comma:
        return with_comma if with_point is None else with_point
    if "," not in text and delimiter in (None, ","):
        return with_point
    raise AmbiguousNumberError(f"{describe(text)} may be {with_point:g} or {with_comma:g}")


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark of a column: the only one with which all its numbers can be read."""
    readings = [
        {mark for mark in ".," if _number_with_mark(text, mark) is not None} for text in set(texts)
    ]
    marks = {".", ","}.intersection(*filter(None, readings))
    return marks.pop() if len(marks) == 1 else None


def _number_with_mark(text: str, decimal: str) -> int | float | None:
    text = text.strip().replace("\u2212", "-")
    found = _NUMBERS[decimal].fullmatch(text) if len(text) <= _LONGEST_NUMBER else None
    if found is None:
        return None
    whole = ("-" if text.startswith("-") else "") + re.sub(r"\D", "", found["whole"])
    try:
        number = float(whole + found["rest"].replace(",", ".")) if found["rest"] else int(whole)
    except ValueError:
        return None  # It has no digits.
    return number if abs(number) < math.inf else None


def read_sheet(name: str, content: bytes, wanted: list[str]) -> Sheet:
    """Read a file by the ending of its ``name``. The ``wanted`` columns show where a header is."""
    ending = name.lower().removesuffix(".gz").rpartition(".")[2]
    if ending in ("parquet", "pq"):
        return _parquet(content)
    if ending not in ("csv", "tsv", "txt", "jsonl", "ndjson", "json") or content[:4] == b"PK\3\4":
        raise CompatError(
            "expected a file that ends with .csv, .tsv, .jsonl, .json or .parquet; "
            "from a spreadsheet, save the sheet as CSV UTF-8"
        )
    read = TextFile(io.BufferedReader(io.BytesIO(content))).read
    text = "".join(iter(partial(read, 1 << 20), ""))
    lines = io.StringIO(text, newline="").readlines()
    if not text.strip():
        raise CompatError("the file is empty")
    return _json(lines) if "json" in ending else _csv(lines, wanted)


def parse_json(text: str) -> Any:
    """Raises ``CompatError`` for anything but JSON in which no key is repeated."""
    try:
        return json.loads(text, object_pairs_hook=unique_keys, parse_float=WrittenFloat)
    except RecursionError:
        raise CompatError(TOO_DEEP) from None
    except ValueError as error:
        raise CompatError(f"not valid JSON ({error})") from None


def _json(lines: list[str]) -> Sheet:
    if next(line for line in lines if line.strip()).lstrip().startswith("["):
        items = enumerate(parse_json("".join(lines)), 1)
        rows = [SheetRow(f"item {number}", item) for number, item in items]
    else:
        rows = [_json_line(n, line) for n, line in enumerate(lines, 1) if line.strip()]
    for place, cells in rows:
        if not isinstance(cells, dict):
            raise CompatError(f"{place} is {describe(cells)}; each row must be a JSON object")
    return Sheet(list(dict.fromkeys(key for row in rows for key in row.cells)), rows, [])


def _json_line(number: int, line: str) -> SheetRow:
    try:
        return SheetRow(f"line {number}", parse_json(line.strip()))
    except CompatError as error:
        reason = error.reason.replace("line 1 ", "")
        raise CompatError(f"line {number}: {reason}; write one whole object on each line") from None


def _parquet(content: bytes) -> Sheet:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise CompatError("Parquet files need pyarrow: pip install pyarrow") from None
    try:
        table = pyarrow.parquet.ParquetFile(io.BytesIO(content)).read()
        cells = table.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise CompatError(f"not a readable Parquet file: {error}") from None
    _refuse_repeated(table.column_names)
    return Sheet(
        table.column_names, [SheetRow(f"row {n}", row) for n, row in enumerate(cells, 1)], []
    )


def _csv(lines: list[str], wanted: list[str]) -> Sheet:
    limit = csv.field_size_limit(2**31 - 1)  # A cell may hold a whole document.
    try:
        start, delimiter = _find_header(lines, wanted)
        (_, header), *records = _all_records(lines, start, delimiter)
    finally:
        csv.field_size_limit(limit)
    columns = [
        _with_plain_line_breaks(name).strip() or f"column_{number}"
        for number, name in enumerate(header, 1)
    ]
    _refuse_repeated(columns)
    named = max(number for number, name in enumerate(header, 1) if name.strip())
    is_exported = not _EXPORTED_COLUMNS.isdisjoint(columns)
    rows = []
    for line, cells in records:
        if len(cells) < named or any(cells[len(columns) :]):
            raise CompatError(
                f"line {line} has {counted(len(cells), 'cell')}, but the header has {named}; "
                f"put double quotes around a cell that has a {delimiter!r} or a line break"
            )
        if cells == header:
            raise CompatError(f"line {line} repeats the header; remove that line")
        texts = map(_without_added_quote if is_exported else _with_plain_line_breaks, cells)
        rows.append(SheetRow(f"line {line}", dict(zip(columns, texts, strict=False))))
    titled = any(line.strip(f"{_DELIMITERS} \r\n") for line in lines[:start])
    notes = [f"the header is on line {start + 1}, and what is above it is not read"]
    return Sheet(columns, rows, notes if titled else [], delimiter)


def _with_plain_line_breaks(text: str) -> str:
    """So that a sheet gives the same text whichever system saved it."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _without_added_quote(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_like_a_formula(text[1:]) else text


def _find_header(lines: list[str], wanted: list[str]) -> tuple[int, str]:
    """The line and the delimiter that give most of the wanted columns, or else most columns."""

    def fit(place: tuple[int, str]) -> tuple[int, int, int]:
        try:
            _, cells = next(_records(lines, *place), (0, []))
        except CompatError:
            return -1, 0, 0
        found = len({cell.strip() for cell in cells} & set(wanted))
        return found, -place[0] if found or len(cells) > 1 else -len(lines), len(cells)

    filled = (n for n, line in enumerate(lines) if line.strip().strip(f'{_DELIMITERS}" '))
    places = [(n, d) for n in islice(filled, _MOST_LINES_ABOVE_THE_HEADER) for d in _DELIMITERS]
    best = max(places, key=fit, default=None)
    if best is None or next(_records(lines, *best), None) is None:
        raise CompatError("the file has no header")
    return best


def _all_records(lines: list[str], start: int, delimiter: str) -> list[tuple[int, list[str]]]:
    """A spreadsheet quotes the cells of a TSV as in CSV. Most other programs never quote.

    So quotes are text in a TSV that has a whole row on every line, unless a spreadsheet could have
    written each of those lines.
    """
    if delimiter == "\t":
        plain = list(_records(lines, start, delimiter, csv.QUOTE_NONE))
        width = len(plain[0][1])
        has_whole_rows = all(len(cells) >= width and not any(cells[width:]) for _, cells in plain)
        quoted = (cell for _, cells in plain for cell in cells if cell.startswith('"'))
        if has_whole_rows and not all(map(_QUOTED_CELL.fullmatch, quoted)):
            return plain
    return list(_records(lines, start, delimiter))


def _records(
    lines: list[str], start: int, delimiter: str, quoting: Any = csv.QUOTE_MINIMAL
) -> Iterator[tuple[int, list[str]]]:
    """The rows from a line on that are not blank, each with the number of its first line."""
    # A file that was typed with a space after each delimiter has them in its header too.
    spaced = lines[start].count(f"{delimiter} ") == lines[start].count(delimiter) > 0
    rest = islice(lines, start, None)
    reader = csv.reader(
        rest, delimiter=delimiter, quoting=quoting, skipinitialspace=spaced, strict=True
    )
    line = start + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise CompatError(
            f"line {line} is not valid CSV ({error}); check its double quotes, and write one "
            'inside a quoted cell as ""'
        ) from None


def _refuse_repeated(columns: list[str]) -> None:
    for name, count in Counter(columns).items():
        if count > 1:
            raise CompatError(f"{count} columns are named {name!r}; give each a name of its own")


def write_csv(
    names: Sequence[str],
    rows: Iterable[Sequence[Any]],
    stream: TextIO,
    notes: set[str],
    line_end: str = "\r\n",
) -> None:
    """Write CSV in which a spreadsheet runs nothing. ``notes`` is told of any changed value."""
    # Text is quoted, or a spreadsheet that splits at semicolons could find a formula in a cell.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator=line_end)
    writer.writerow([csv_cell(name, notes) for name in names])
    writer.writerows([csv_cell(value, notes) for value in row] for row in rows)


def csv_cell(value: Any, notes: set[str]) -> Any:
    """The value in a form that a spreadsheet shows and does not run."""
    if not isinstance(value, str):
        return json.dumps(value) if isinstance(value, (bool, list, dict)) else value
    if _is_like_a_formula(value):
        notes.add("text that a spreadsheet would run as a formula starts with an added '")
        value = "'" + value
    if "\0" in value:
        notes.add("a NUL character is written as \\x00")
        value = value.replace("\0", "\\x00")
    return encodable(value, notes)


def encodable(text: str, notes: set[str]) -> str:
    """The text, with an escape for each character that UTF-8 cannot hold."""
    if text.isascii():
        return text
    escaped = text.encode(errors="backslashreplace").decode()
    if escaped != text:
        notes.add("half a surrogate pair, which UTF-8 cannot hold, is written as in \\ud83d")
    return escaped
