"""Writing CSV in which a spreadsheet runs nothing, for ``export`` and for ``--format csv``."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from compat.storage.sheets import is_like_a_formula


def write_csv(
    names: Sequence[str],
    rows: Iterable[Sequence[Any]],
    stream: TextIO,
    notes: set[str],
    line_end: str = "\r\n",
) -> None:
    """Write a header and the rows. ``notes`` is told of any value that had to be changed."""
    # Text is quoted, or a spreadsheet that splits at semicolons could find a formula in a cell.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator=line_end)
    writer.writerow([csv_cell(name, notes) for name in names])
    writer.writerows([csv_cell(value, notes) for value in row] for row in rows)


def csv_cell(value: Any, notes: set[str]) -> Any:
    """The value in a form that a spreadsheet shows and does not run."""
    if not isinstance(value, str):
        return json.dumps(value) if isinstance(value, (bool, list, dict)) else value
    if is_like_a_formula(value):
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
