"""Makes a question of each row of a file: its input, its references and its ``data``."""

import json
import string
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.helm.entries.syntax import read_numeral
from compat.model.notes import did_you_mean, some_of
from compat.paths import json_path
from compat.storage.sheets import Row, WrittenFloat, parse_json, read_sheet
from compat.values import MAX_DEPTH, TOO_DEEP, check_data

_SPLITS = {"train": "train", "test": "test"} | dict.fromkeys(
    ("valid", "validation", "val", "dev"), "valid"
)


@dataclass(frozen=True)
class Columns:
    """What the run entry says of a file's columns. Each field is one of its keys."""

    input: str
    reference: str | None = None
    id: str | None = None
    split: str | None = None
    choices: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    json: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)

    def named(self) -> Iterator[tuple[str, str]]:
        """Each key with each column that it names."""
        for key, given in vars(self).items():
            names = [given] if isinstance(given, str) else given or []
            yield from ((key, name) for name in names)


class Question(NamedTuple):
    """One row. ``references`` are the possible answers, each with whether it is correct."""

    id: str | None
    split: str
    input: str
    references: list[tuple[str, bool]]
    data: dict[str, Any]


def read_questions(name: str, content: bytes, columns: Columns) -> tuple[list[Question], list[str]]:
    """The questions of a file, and notes on what it holds besides.

    Raises ``CompatError``, with the row and the column, for anything that would be lost or guessed.
    """
    sheet = read_sheet(name, content, [column for _, column in columns.named()])
    if not sheet.rows:
        raise CompatError("the file has no rows")
    _check_names(columns, sheet.columns)
    rows = [_converted(row, columns) for row in sheet.rows]
    used = {columns.input, columns.reference, columns.id, columns.split, *columns.choices}
    questions = [
        Question(
            _text(row, columns.id) if columns.id else None,
            _split(row, columns.split) if columns.split else "test",
            _text(row, columns.input),
            references,
            {key: _data(row, key) for key in row.cells if key not in used},
        )
        for row, references in zip(rows, _references(rows, columns), strict=True)
    ]
    first_with: dict[str, str] = {}
    for row, question in zip(rows, questions, strict=True):
        if question.id and (first := first_with.setdefault(question.id, row.place)) != row.place:
            raise CompatError(
                f"{first} and {row.place} have the same id, {describe(question.id)}; "
                "make the ids differ, or leave out id= to have the rows numbered"
            )
    if all(question.split == "train" for question in questions):
        raise CompatError("every row is in the split train; put some in test, or leave out split=")
    return questions, sheet.notes


def _check_names(columns: Columns, present: list[str]) -> None:
    for key, name in columns.named():
        if name not in present:
            by_case = {each.lower(): each for each in present}.get(name.lower())
            guess = f"; did you mean {by_case}?" if by_case else did_you_mean(name, present)
            listed = some_of(present, 50)
            raise CompatError(f"{key}={name} names no column; the columns are {listed}{guess}")
    treated = [*columns.numbers, *columns.text, *columns.ignore]
    for name in treated:
        if treated.count(name) > 1:
            raise CompatError(f"the column {name} is in more than one of numbers, text and ignore")


@contextmanager
def _in_cell(row: Row, column: str) -> Iterator[None]:
    try:
        yield
    except CompatError as error:
        raise CompatError(f"{row.place}, column {column}: {error.reason}") from None


def _converted(row: Row, columns: Columns) -> Row:
    """The row without its empty and ignored cells, and the others as the run entry asks."""
    cells = {}
    for column, value in row.cells.items():
        if column in columns.ignore or value is None or value == "":
            continue
        with _in_cell(row, column):
            if isinstance(value, str) and (column in columns.json or [column] == columns.choices):
                value = parse_json(value)
            if column in columns.numbers:
                value = _each_leaf(value, _number)
            elif column in columns.text:
                value = _each_leaf(value, _as_text)
        if value is not None:
            cells[column] = value
    return Row(row.place, cells)


def _each_leaf(value: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """Parquet gives every object of a column the same keys, so a null there is an absent key."""
    if depth > MAX_DEPTH:
        raise CompatError(TOO_DEEP)
    if isinstance(value, dict):
        return {k: _each_leaf(v, change, depth + 1) for k, v in value.items() if v is not None}
    if isinstance(value, (list, tuple)):
        return [_each_leaf(item, change, depth + 1) for item in value]
    return change(value)


def _number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not value.strip():
        return None
    if (numeral := read_numeral(value.strip().removeprefix("+"))) is None:
        raise CompatError(
            f"{describe(value)} is not a number; write it as in -1234.5, empty the cell, "
            "or take the column out of numbers="
        )
    return numeral.number


def _as_text(value: Any) -> str:
    if isinstance(value, WrittenFloat):
        return value.text
    if value is None or isinstance(value, (bool, float)):
        return json.dumps(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def _data(row: Row, column: str) -> Any:
    with _in_cell(row, column):
        value = _each_leaf(row.cells[column], lambda v: float(v) if type(v) is WrittenFloat else v)
        try:
            check_data({column: value})
        except CompatError as error:
            within = f" at {json_path(error.keys[2:]).lstrip('$.')}" if error.keys[2:] else ""
            raise CompatError(
                f"{error.reason.partition(';')[0]}{within}; add text={column} to the run entry "
                f"to keep such values as text, or ignore={column} to leave the column out"
            ) from None
    return value


def _texts(row: Row, column: str) -> list[str]:
    """The text of a cell, or of each item if it holds a list."""
    with _in_cell(row, column):
        value = row.cells.get(column)
        items = value if isinstance(value, list) else [value]
        for item in items or [None]:
            if item is None or item != item or not str(item).strip():
                raise CompatError("the cell is empty; fill it in, or remove the row")
            if isinstance(item, (dict, list)):
                raise CompatError(f"expected text, found {describe(item)}")
        return [_as_text(item) for item in items]


def _text(row: Row, column: str) -> str:
    if isinstance(row.cells.get(column), list):
        raise CompatError(f"{row.place}, column {column}: expected text, found a list")
    return _texts(row, column)[0]


def _split(row: Row, column: str) -> str:
    written = _text(row, column)
    if (split := _SPLITS.get(written.strip().lower())) is None:
        raise CompatError(
            f"{row.place}, column {column}: {describe(written)} is no split; "
            "use train, valid or test, or leave out split= to keep the column as data"
        )
    return split


def _references(rows: list[Row], columns: Columns) -> list[list[tuple[str, bool]]]:
    # HELM strips an answer before it compares, so a reference with a space at an end never matches.
    column = columns.reference
    answers = [[text.strip() for text in _texts(row, column)] if column else [] for row in rows]
    if not columns.choices:
        return [[(text, True) for text in each] for each in answers]
    choices = [_choices(row, columns.choices) for row in rows]
    # One reading must fit the whole file, or a choice whose text is "A" could pass for the letter.
    misses = []
    for reading in _Choice._fields:
        labels = [[getattr(choice, reading) for choice in each] for each in choices]
        fits = [set(given) <= set(known) for given, known in zip(answers, labels, strict=True)]
        if all(fits):
            return [
                [(choice.text, getattr(choice, reading) in given) for choice in each]
                for each, given in zip(choices, answers, strict=True)
            ]
        misses.append((fits.count(False), fits.index(False)))
    _, index = min(misses)
    raise CompatError(
        f"{rows[index].place}, column {column}: {describe(answers[index][0])} is none of the row's "
        "choices; in every row, give the correct choice's text, or its letter (A is the first), "
        "or the name of its column"
    )


class _Choice(NamedTuple):
    """A choice, by each way in which the reference's column may name it."""

    text: str
    column: str | None
    letter: str


def _choices(row: Row, columns: list[str]) -> list[_Choice]:
    filled = [column for column in columns if column in row.cells]
    texts = [(text.strip(), column) for column in filled for text in _texts(row, column)]
    if not 2 <= len(texts) <= len(string.ascii_uppercase):
        raise CompatError(
            f"{row.place} has {len(texts)} of the 2 to 26 choices that a question needs; "
            "choices= names a column of lists, or several columns, as in choices=a+b+c"
        )
    # The letter of a choice with a column of its own does not move up when an earlier one is empty.
    own_columns = len(texts) == len(filled)
    places = [columns.index(column) if own_columns else n for n, (_, column) in enumerate(texts)]
    return [
        _Choice(text, column if own_columns else None, chr(ord("A") + place))
        for (text, column), place in zip(texts, places, strict=True)
    ]
