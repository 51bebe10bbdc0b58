"""Makes an instance of each row of a file, with its references, ``data`` and stored answer.

This module imports HELM, and only ``scenarios`` imports it.
"""

import json
import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from helm.benchmark.scenarios.scenario import CORRECT_TAG, Input, Instance, Output, Reference

from compat.errors import CompatError, describe
from compat.model.notes import did_you_mean, some_of
from compat.paths import Keys, json_path, parse_path
from compat.storage.sheets import (
    AmbiguousNumberError,
    Sheet,
    SheetRow,
    WrittenFloat,
    decimal_mark,
    is_missing,
    parse_json,
    read_number,
    read_sheet,
)
from compat.values import MAX_DEPTH, TOO_DEEP, check_data

_SPLITS = {
    "train": "train",
    "test": "test",
    "valid": "valid",
    "validation": "valid",
    "val": "valid",
    "dev": "valid",
}
# `reference=references` names all the references of an export.
_ALL_REFERENCES = "references"


@dataclass(frozen=True)
class FileColumns:
    """What the run entry says of a file's columns. Each field is an arg of the scenario."""

    input: str
    reference: str | None = None
    id: str | None = None
    split: str | None = None
    choices: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    json: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    decimal: str | None = None
    # Whether the file is read as one that `helm-compat export` wrote.
    export: bool = False

    def named(self) -> Iterator[tuple[str, str]]:
        """Each key with each column that it names."""
        for key in ("input", "reference", "id", "split"):
            if (name := getattr(self, key)) is not None:
                yield key, name
        for key in ("choices", "numbers", "json", "text", "ignore"):
            yield from ((key, name) for name in getattr(self, key))


class StoredAnswer(NamedTuple):
    """An answer as the file has it.

    In multiple choice, ``choice`` is the text of the choice that it names, or empty if none.
    """

    text: str
    choice: str | None = None


def open_sheet(name: str, content: bytes, columns: FileColumns, answer: str | None = None) -> Sheet:
    wanted = [column for _, column in columns.named()]
    sheet = read_sheet(name, content, [*wanted, answer] if answer else wanted)
    if not sheet.rows:
        raise CompatError("the file has no rows")
    return sheet


def read_questions(
    sheet: Sheet, columns: FileColumns, answer: str | None
) -> tuple[list[Any], list[StoredAnswer]]:
    """An ``Instance`` for each row and, if ``answer`` names their column, the rows' answers.

    Raises ``CompatError``, with the row and the column, for anything that would be lost or guessed.
    """
    _check_names(columns, answer, sheet.columns)
    marks = {name: _decimal_mark_of(sheet, name, columns) or "." for name in columns.numbers}
    rows = [_converted(row, columns, marks) for row in sheet.rows]
    if columns.export and answer:
        _check_exported_answers(rows, answer)
    if answer and not any(answer in row.cells for row in rows):
        raise CompatError(
            f"the column {answer} is empty in every row, so there is nothing to score"
        )
    used = {columns.input, columns.reference, columns.id, columns.split, *columns.choices, answer}
    named_by = _how_choices_are_named(rows, columns) if columns.choices else None
    instances = []
    for row in rows:
        others = [column for column in row.cells if column not in used]
        data = _exported_data(row, others, columns) if columns.export else _data(row, others)
        has_sub_split = columns.export and "sub_split" in row.cells
        instance = Instance(
            Input(_text(row, columns.input)),
            [Reference(Output(text), tags) for text, tags in _references(row, columns, named_by)],
            split=_split(row, columns.split) if columns.split else "test",
            sub_split=_text(row, "sub_split") if has_sub_split else None,
            id=_text(row, columns.id) if columns.id else None,
            data=data or None,
        )
        instances.append(instance)
    if columns.id:
        _check_ids(rows, columns.id)
    if all(instance.split == "train" for instance in instances):
        raise CompatError("every row is in the split train; put some in test, or leave out split=")
    return instances, [_answer(row, answer, columns, named_by) for row in rows] if answer else []


def _check_ids(rows: list[SheetRow], column: str) -> None:
    first_with: dict[str, str] = {}
    for row in rows:
        instance_id = _text(row, column)
        if (first := first_with.setdefault(instance_id, row.place)) != row.place:
            raise CompatError(
                f"{first} and {row.place} have the same id, {describe(instance_id)}; "
                "make the ids differ, or leave out id= to have the rows numbered"
            )


def _check_names(columns: FileColumns, answer: str | None, present: list[str]) -> None:
    named = list(columns.named())
    if columns.export and "references[0].text" in present:
        present = [_ALL_REFERENCES, *present]
    for key, name in named if answer is None else [*named, ("answer", answer)]:
        if name == answer and key in ("ignore", "numbers", "json"):
            raise CompatError(f"the column {name} holds the answers; take it out of {key}=")
        if name not in present:
            by_case = {column.lower(): column for column in present}.get(name.lower())
            guess = f"; did you mean {by_case}?" if by_case else did_you_mean(name, present)
            listed = some_of(present, 50)
            raise CompatError(f"{key}={name} names no column; the columns are {listed}{guess}")
    treated = [*columns.numbers, *columns.text, *columns.ignore]
    for name in treated:
        if treated.count(name) > 1:
            raise CompatError(f"the column {name} is in more than one of numbers, text and ignore")


def _cell_error(row: SheetRow, column: str, reason: str) -> CompatError:
    return CompatError(f"{row.place}, column {column}: {reason}")


@contextmanager
def _in_cell(row: SheetRow, column: str) -> Iterator[None]:
    try:
        yield
    except CompatError as error:
        raise _cell_error(row, column, error.reason) from None


def _decimal_mark_of(sheet: Sheet, column: str, columns: FileColumns) -> str | None:
    """The mark that the entry gives, or else the only one that fits all the column's numbers."""
    cells = (row.cells.get(column) for row in sheet.rows)
    return columns.decimal or decimal_mark(cell for cell in cells if isinstance(cell, str))


def refuse_ambiguous_numbers(sheet: Sheet, columns: FileColumns) -> None:
    """Ask for ``decimal=`` where a number such as 1.000 could be one or a thousand.

    Only a new run entry is asked. A stored run without ``decimal`` read a point, and still does.
    """
    undecided = [name for name in columns.numbers if not _decimal_mark_of(sheet, name, columns)]
    for row, column in product(sheet.rows, undecided):
        if not isinstance(cell := row.cells.get(column), str):
            continue
        try:
            read_number(cell, delimiter=sheet.delimiter)
        except AmbiguousNumberError as error:
            advice = "say which mark starts the decimals, with decimal=point or decimal=comma"
            raise _cell_error(row, column, f"{error.reason}; {advice} in the run entry") from None


def _converted(row: SheetRow, columns: FileColumns, decimal_marks: dict[str, str]) -> SheetRow:
    """The row without its empty and ignored cells, and the others as the run entry asks."""
    cells = {}
    for column, value in row.cells.items():
        if column in columns.ignore or value is None or value == "":
            continue
        with _in_cell(row, column):
            if isinstance(value, str) and (column in columns.json or [column] == columns.choices):
                value = parse_json(value)
            if column in columns.numbers:
                value = _map_leaves(value, partial(_as_number, decimal_marks[column]))
            elif column in columns.text:
                value = _map_leaves(value, _as_text)
        if value is not None:
            cells[column] = value
    return SheetRow(row.place, cells)


def _map_leaves(value: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """Change each leaf, and drop null members: Parquet gives a column's objects the same keys."""
    if depth > MAX_DEPTH:
        raise CompatError(TOO_DEEP)
    if isinstance(value, dict):
        members = ((key, member) for key, member in value.items() if member is not None)
        return {key: _map_leaves(member, change, depth + 1) for key, member in members}
    if isinstance(value, (list, tuple)):
        return [_map_leaves(item, change, depth + 1) for item in value]
    return change(value)


def _as_number(decimal: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not value.strip():
        return None
    if (number := read_number(value, decimal)) is None:
        raise CompatError(
            f"{describe(value)} is not a number; write it as in -1234{decimal}5, empty the cell, "
            "set decimal=point or decimal=comma, or take the column out of numbers="
        )
    return number


def _as_text(value: Any) -> str:
    if isinstance(value, WrittenFloat):
        return value.text
    if value is None or isinstance(value, (bool, float)):
        return json.dumps(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def _data(row: SheetRow, columns: list[str]) -> dict[str, Any]:
    return {column: _data_value(row, column) for column in columns}


def _data_value(row: SheetRow, column: str) -> Any:
    with _in_cell(row, column):
        value = _map_leaves(row.cells[column], _plain)
        try:
            check_data({column: value})
        except CompatError as error:
            within = f" at {json_path(error.keys[2:]).lstrip('$.')}" if error.keys[2:] else ""
            raise CompatError(
                f"{error.reason.partition(';')[0]}{within}; add text={column} to the run entry "
                f"to keep such values as text, or ignore={column} to leave the column out"
            ) from None
    return value


def _plain(leaf: Any) -> Any:
    return float(leaf) if type(leaf) is WrittenFloat else leaf


def _texts(row: SheetRow, column: str) -> list[str]:
    """The text of a cell, or of each item if it holds a list."""
    value = row.cells.get(column)
    items = value if isinstance(value, list) else [value]
    for item in items or [None]:
        if is_missing(item) or not str(item).strip():
            raise _cell_error(row, column, "the cell is empty; fill it in, or remove the row")
        if isinstance(item, (dict, list)):
            raise _cell_error(row, column, f"expected text, found {describe(item)}")
    return [_as_text(item) for item in items]


def _text(row: SheetRow, column: str) -> str:
    if isinstance(row.cells.get(column), list):
        raise _cell_error(row, column, "expected text, found a list")
    return _texts(row, column)[0]


def _split(row: SheetRow, column: str) -> str:
    written = _text(row, column)
    if (split := _SPLITS.get(written.strip().lower())) is None:
        advice = "use train, valid or test, or leave out split= to keep the column as data"
        raise _cell_error(row, column, f"{describe(written)} is no split; {advice}")
    return split


def _references(
    row: SheetRow, columns: FileColumns, named_by: str | None
) -> list[tuple[str, list[str]]]:
    if columns.reference is None:
        return []
    if columns.export and columns.reference == _ALL_REFERENCES:
        return _exported_references(row)
    if columns.export and not _is_marked_correct(row, columns.reference):
        raise CompatError(
            f"{row.place}: {columns.reference} is a wrong answer in this row; "
            f"use reference={_ALL_REFERENCES}, which takes them all with their tags"
        )
    correct = _correct_answers(row, columns.reference)
    if named_by is None:
        return [(text, [CORRECT_TAG]) for text in correct]
    return [
        (choice.text, [CORRECT_TAG] if getattr(choice, named_by) in correct else [])
        for choice in _choices(row, columns.choices)
    ]


def _correct_answers(row: SheetRow, column: str) -> list[str]:
    # HELM strips an answer before it compares, so a reference with a space at an end never matches.
    return [text.strip() for text in _texts(row, column)]


def _answer(row: SheetRow, column: str, columns: FileColumns, named_by: str | None) -> StoredAnswer:
    """An empty cell is an empty answer. A choice may be named in any way that a reference may."""
    cell = row.cells.get(column)
    if isinstance(cell, (dict, list)):
        raise _cell_error(row, column, f"expected text, found {describe(cell)}")
    text = "" if is_missing(cell) else _as_text(cell)
    if columns.export and column == "completion" and _is_exported_multiple_choice(row):
        return StoredAnswer(text, _as_text(row.cells.get("mapped_output", "")).strip())
    if named_by is None:
        return StoredAnswer(text)
    # If "A" is the text of one choice and the letter of another, the references' way decides.
    for way, choice in product((named_by, *_Choice._fields), _choices(row, columns.choices)):
        if getattr(choice, way) == text.strip():
            return StoredAnswer(text, choice.text)
    return StoredAnswer(text, "")


def _how_choices_are_named(rows: list[SheetRow], columns: FileColumns) -> str:
    """How the references name the correct choices: by ``text``, ``column`` or ``letter``.

    One way must fit the whole file, or a choice whose text is "A" could pass for the letter.
    """
    assert columns.reference is not None
    answers = [_correct_answers(row, columns.reference) for row in rows]
    choices = [_choices(row, columns.choices) for row in rows]
    misses = []
    for named_by in _Choice._fields:
        names = [{getattr(choice, named_by) for choice in of_row} for of_row in choices]
        fits = [set(given) <= known for given, known in zip(answers, names, strict=True)]
        if all(fits):
            return named_by
        misses.append((fits.count(False), fits.index(False)))
    _, index = min(misses)
    raise CompatError(
        f"{rows[index].place}, column {columns.reference}: {describe(answers[index][0])} is none "
        "of the row's choices; in every row, give the correct choice's text, or its letter "
        "(A is the first), or the name of its column"
    )


class _Choice(NamedTuple):
    """A choice, by each way in which the reference's column may name it."""

    text: str
    column: str | None
    letter: str


def _choices(row: SheetRow, columns: list[str]) -> list[_Choice]:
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


def is_export(sheet: Sheet) -> bool:
    """Whether the file has the columns of ``helm-compat export``."""
    present = set(sheet.columns)
    return "references[0].text" in present or {"fingerprint", "instance_id"} <= present


def _is_exported_multiple_choice(row: SheetRow) -> bool:
    """Whether the completion is a label, which has a ``mapped_output`` if a choice has it."""
    method = str(row.cells.get("method"))
    return "mapped_output" in row.cells or method.startswith("multiple_choice")


def _exported_references(row: SheetRow) -> list[tuple[str, list[str]]]:
    references = [
        (_text(row, column).strip(), _exported_tags(row, column))
        for column in row.cells
        if re.fullmatch(r"references\[\d+\]\.text", column)
    ]
    if not any(CORRECT_TAG in tags for _, tags in references):
        raise CompatError(f"{row.place} has no correct reference; fill one in, or remove the row")
    return references


def _exported_tags(row: SheetRow, column: str) -> list[str]:
    """The tags of the reference whose text is in ``column``. Metrics such as BBQ's read them."""
    pattern = re.escape(column.removesuffix(".text")) + r"\.tags\[(\d{1,4})\]"
    matches = filter(None, (re.fullmatch(pattern, name) for name in row.cells))
    by_position = {int(match[1]): _as_text(row.cells[match[0]]) for match in matches}
    # An empty tag is an empty cell, and must keep its place.
    tags = [by_position.get(position, "") for position in range(max(by_position, default=-1) + 1)]
    # Whoever corrects an answer key edits `is_correct`, so that column decides.
    if not _is_marked_correct(row, column):
        return [tag for tag in tags if tag != CORRECT_TAG]
    return tags if CORRECT_TAG in tags else [CORRECT_TAG, *tags]


def _is_marked_correct(row: SheetRow, column: str) -> bool:
    """Whether the export does not say that the reference is wrong. A spreadsheet writes FALSE."""
    mark = row.cells.get(f"{column.removesuffix('.text')}.is_correct")
    return str(mark).lower() != "false"


def _exported_data(row: SheetRow, others: list[str], columns: FileColumns) -> dict[str, Any]:
    """The ``data`` that the exported instance had, and the other columns that the entry names."""
    named = {*columns.numbers, *columns.json, *columns.text}
    leaves = {}
    for column in others:
        keys = parse_path(column) or (column,)
        if len(keys) > 1 and keys[0] == "data":
            leaves[keys[1:]] = _data_value(row, column)
        elif column in named:
            leaves[column,] = _data_value(row, column)
    with _in_cell(row, "data"):
        return dict(_unflatten(leaves, depth=0)) if leaves else {}


def _unflatten(leaves: dict[Keys, Any], depth: int) -> Any:
    """The value that has these leaves, each at its keys."""
    if list(leaves) == [()]:
        return leaves[()]
    if () in leaves or depth > MAX_DEPTH:
        raise CompatError("its columns do not fit together as one object; remove some with ignore=")
    children: dict[Any, dict[Keys, Any]] = defaultdict(dict)
    for keys, leaf in leaves.items():
        children[keys[0]][keys[1:]] = leaf
    if depth and all(isinstance(key, int) for key in children):
        return [_unflatten(children[index], depth + 1) for index in sorted(children)]
    return {str(key): _unflatten(child, depth + 1) for key, child in children.items()}


def _check_exported_answers(rows: list[SheetRow], answer: str) -> None:
    """Refuse an export whose rows are not one run's answers to its own questions."""
    from compat.steps.lift import HIDDEN_TEXT

    for column in ("model", "run", "fingerprint"):
        if len({str(row.cells.get(column)) for row in rows}) > 1:
            raise CompatError(
                "this export holds several runs, whose answers would be scored as one; "
                "export the folder of one run"
            )
    for row in rows:
        if "perturbation" in row.cells:
            raise CompatError(
                f"{row.place} is a perturbed copy, which would be scored as an original; "
                "export the run with --where perturbation="
            )
        if "reference_index" in row.cells:
            raise CompatError(f"{row.place} is the likelihood of a reference, and has no answer")
        if HIDDEN_TEXT.fullmatch(str(row.cells.get(answer))):
            raise CompatError(
                f"{row.place} has HELM's placeholder {row.cells[answer]} in place of the answer; "
                "export a copy of the run that is neither redacted nor encrypted"
            )
