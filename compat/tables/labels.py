"""The user's own labels: a sheet or a frame whose rows are joined onto instances."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any, TypeAlias

from compat.errors import CompatError, describe, in_file
from compat.model.notes import counted, did_you_mean, some_of
from compat.paths import flatten
from compat.storage.locations import open_bytes
from compat.storage.sheets import (
    AmbiguousNumberError,
    Sheet,
    SheetRow,
    decimal_mark,
    is_missing,
    read_number,
    read_sheet,
)
from compat.storage.urls import as_location
from compat.tables.columns import RECORD_ROOTS, root_of
from compat.values import identical

if TYPE_CHECKING:
    import pandas

LabelSource: TypeAlias = "str | os.PathLike[str] | pandas.DataFrame"
_Key = tuple[str, ...]

# A row must agree with an instance in each of these columns that the sheet has.
_KEYS = (
    *("instance_id", "run", "model", "task"),
    *("suite", "perturbation", "train_trial_index", "id_occurrence"),
)
# A record's column that holds another name for the same thing.
_OTHER_NAMES = {"model": "current_model", "task": "short_task"}
# `export` writes a row for each request. These columns tell the requests of one instance apart.
_REQUEST_KEYS = re.compile(r"reference_index|request_mode|perturbation\..*")
# How R, spreadsheets and people write a missing number.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "-"}
_BOOLEANS = {"true": True, "false": False}
# A cell with a leading zero, such as a postcode, is no number.
_LEADING_ZERO = re.compile(r"\s*0\d")


@dataclass
class LabelTally:
    """Which rows of the labels matched in some runs, and which instances had none."""

    # The tasks of the instances that each row of labels matched.
    tasks: dict[_Key, set[str]] = field(default_factory=dict)
    # The ids of the instances without a row, by run.
    unlabelled: dict[str, set[str]] = field(default_factory=dict)
    # The key of one of those, to show when nothing matches.
    example: _Key = ()


class Labels:
    """The rows of a sheet, by the instance that each is about.

    ``columns`` are the ``labels.NAME`` that it gives. ``keys`` are the columns that it matches on,
    and ``needs`` all those of a record that ``match`` reads.
    """

    def __init__(self, sheet: Sheet, source: str | None) -> None:
        sheet = _renamed(sheet)
        if "instance_id" not in sheet.columns:
            raise CompatError(
                "labels need a column named instance_id; the columns are "
                + some_of(sheet.columns, 20)
                + did_you_mean("instance_id", sheet.columns)
            )
        # Without `run`, a column named suite is the user's own.
        self.keys = [
            key
            for key in _KEYS
            if key in sheet.columns and (key != "suite" or "run" in sheet.columns)
        ]
        other_names = (_OTHER_NAMES[key] for key in self.keys if key in _OTHER_NAMES)
        self.needs = list(dict.fromkeys([*self.keys, "run", "task", *other_names]))
        names = [name for name in sheet.columns if name not in self.keys]
        if not names or not sheet.rows:
            raise CompatError(f"there are no labels, only {some_of(sheet.columns, 20)}")
        self._source, self._notes = source, list(sheet.notes)
        self._why_text: dict[str, str] = {}
        if sheet.delimiter:
            for name in names:
                self._convert(sheet, name)

        self._rows: dict[_Key, list[SheetRow]] = {}
        for row in sheet.rows:
            key = tuple(_key_text(row.cells.get(name)) for name in self.keys)
            self._rows.setdefault(key, []).append(row)
        self._values = {
            key: flatten({"labels": merged}) if (merged := _merged(key[0], rows, names)) else {}
            for key, rows in self._rows.items()
            if key[0]  # A row without an id matches nothing.
        }
        # A column that is still empty is known too. One of lists or objects is known by its paths.
        empty = {
            name: None
            for name in names
            if all(is_missing(row.cells.get(name)) for row in sheet.rows)
        }
        paths = dict.fromkeys(path for values in self._values.values() for path in values)
        self.columns = [*paths, *(flatten({"labels": empty}) if empty else ())]

    def _convert(self, sheet: Sheet, name: str) -> None:
        """Read a CSV column as booleans or as numbers, if all its filled cells are such."""
        texts = [row.cells.get(name, "").strip() for row in sheet.rows]
        places: dict[str, str] = {}
        for row, text in zip(sheet.rows, texts, strict=True):
            if text.lower() not in _MISSING:
                places.setdefault(text, row.place)
        values: dict[str, Any] = {text: text or None for text in texts}
        try:
            values = _typed_values(places, sheet.delimiter) or values
        except CompatError as error:
            (column,) = flatten({"labels": {name: None}})
            self._why_text[column] = error.reason
            if isinstance(error, AmbiguousNumberError):
                self._notes.append(f"the column {name} is read as text, since {error.reason}")
        for row, text in zip(sheet.rows, texts, strict=True):
            row.cells[name] = values.get(text)

    def require_numbers(self, columns: Iterable[str]) -> None:
        """Raise ``CompatError``, with the cell at fault, if one of these was read as text."""
        for column in columns:
            if cause := self._why_text.get(column):
                raise CompatError(f"{column} cannot be a metric, since {cause}", file=self._source)

    def match(self, record: Mapping[str, Any], tally: LabelTally) -> dict[str, Any]:
        """The labels of a record, by column. ``tally`` counts what matched and what did not."""
        own = tuple(_key_text(record.get(name)) for name in self.keys)
        key = own if own in self._values else self._by_other_names(record, own)
        if key is None:
            tally.unlabelled.setdefault(str(record.get("run")), set()).add(own[0])
            tally.example = tally.example or own
            return {}
        tally.tasks.setdefault(key, set()).add(str(record.get("task")))
        return self._values[key]

    def _by_other_names(self, record: Mapping[str, Any], own: _Key) -> _Key | None:
        """The key of a row that gives the task its short name, or the model its current one."""
        choices = []
        for name, text in zip(self.keys, own, strict=True):
            other = record.get(_OTHER_NAMES[name]) if name in _OTHER_NAMES else None
            choices.append([text, other] if other else [text])
        return next((key for key in product(*choices) if key in self._values), None)

    def check(self, tallies: Iterable[LabelTally]) -> list[str]:
        """Notes on what did not match. Raises ``CompatError`` if a row is unclear or none fits."""
        tasks: dict[_Key, set[str]] = {}
        example: _Key = ()
        unlabelled = 0
        for tally in tallies:
            for key, names in tally.tasks.items():
                tasks.setdefault(key, set()).update(names)
            unlabelled += sum(map(len, tally.unlabelled.values()))
            example = example or tally.example
        for key, names in tasks.items():
            if len(names) > 1:
                raise CompatError(
                    f"{self._rows[key][0].place} labels {key[0]}, but several tasks have that id: "
                    f"{some_of(sorted(names))}. Add a column named task or run to the labels, "
                    "or choose one task with --scenario",
                    file=self._source,
                )
        if example and not tasks:
            key, (row, *_) = next(iter(self._rows.items()))
            raise CompatError(
                f"no row of the labels matches an instance: {row.place} has {self._text(key)}, "
                f"and the first instance has {self._text(example)}",
                file=self._source,
            )
        notes = [f"labels: {note}" for note in self._notes]
        unused = [row.place for key, rows in self._rows.items() if key not in tasks for row in rows]
        if unused:
            notes.append(
                f"labels: {counted(len(unused), 'row')} matched nothing: {some_of(unused)}"
            )
        if unlabelled:
            notes.append(f"labels: {counted(unlabelled, 'instance')} had no row")
        return notes

    def _text(self, key: _Key) -> str:
        return ", ".join(f"{name} {text!r}" for name, text in zip(self.keys, key, strict=True))


def read_labels(source: LabelSource) -> Labels:
    """Read a CSV, TSV, JSON Lines or Parquet file, or a pandas frame."""
    if not isinstance(source, (str, os.PathLike)):
        return Labels(_sheet_of_frame(source), None)
    location = as_location(source)
    with in_file(location):
        with open_bytes(location) as file:
            content = file.read()
        return Labels(read_sheet(location, content, ["instance_id"]), location)


def _sheet_of_frame(frame: Any) -> Sheet:
    if not hasattr(frame, "to_dict") or not hasattr(frame, "columns"):
        raise CompatError(f"`labels` must be a path or a pandas frame, not {describe(frame)}")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        raise CompatError("two columns of the labels have one name; give each a name of its own")
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    rows = [SheetRow(f"row {number}", cells) for number, cells in enumerate(records, 1)]
    return Sheet(list(frame.columns), rows, [])


def _renamed(sheet: Sheet) -> Sheet:
    """Read ``Instance ID`` as ``instance_id``, and an exported ``labels.x`` as ``x``."""
    names: dict[str, str] = {}
    for name in sheet.columns:
        key = name.lower().replace(" ", "_")
        plain = key if key in _KEYS else name.removeprefix("labels.")
        if plain not in sheet.columns and plain not in names.values():
            names[name] = plain
    if not names:
        return sheet
    rows = [
        SheetRow(row.place, {names.get(name, name): value for name, value in row.cells.items()})
        for row in sheet.rows
    ]
    return sheet._replace(columns=[names.get(name, name) for name in sheet.columns], rows=rows)


def _typed_values(places: Mapping[str, str], delimiter: str | None) -> dict[str, Any]:
    """The boolean or number that each text of a column spells. ``places`` says where each is.

    Raises ``CompatError`` unless they are all booleans or all numbers.
    """
    if all(text.lower() in _BOOLEANS for text in places):
        return {text: _BOOLEANS[text.lower()] for text in places}
    mark, numbers = decimal_mark(places), {}
    for text, place in places.items():
        try:
            number = None if _LEADING_ZERO.match(text) else read_number(text, mark, delimiter)
        except AmbiguousNumberError as error:
            raise AmbiguousNumberError(
                f"{error.reason}; save its numbers without thousands separators or trailing zeros"
            ) from None
        if number is None:
            raise CompatError(
                f"{place} has {describe(text)}. Write a plain number in each cell, or true or "
                "false in each, or leave the cell empty; to slice by the column, use --by"
            )
        numbers[text] = number
    if any(isinstance(number, float) for number in numbers.values()):
        # Otherwise 2 and 2.0 would be two slices.
        return {text: float(number) for text, number in numbers.items()}
    return numbers


def _key_text(value: Any) -> str:
    """A key as text, since a CSV file has no types and pandas makes floats of whole numbers."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()


def _merged(instance_id: str, rows: Sequence[SheetRow], names: Sequence[str]) -> dict[str, Any]:
    """The labels in the rows of one instance. An empty cell disagrees with nothing."""
    request_keys = [name for name in names if len(rows) > 1 and _REQUEST_KEYS.fullmatch(name)]
    requests = {tuple(repr(row.cells.get(name)) for name in request_keys) for row in rows}
    labels = {}
    for name in names:
        filled = [row for row in rows if not is_missing(row.cells.get(name))]
        if not filled:
            continue
        value = _as_json(filled[0].cells[name])
        for row in filled[1:]:
            if identical(other := _as_json(row.cells[name]), value, as_floats=True):
                continue
            # Different requests have different prompts and completions, and those are no labels.
            if len(requests) > 1 and root_of(name) in RECORD_ROOTS:
                break
            raise CompatError(
                f"{filled[0].place} and {row.place} both label {instance_id}, and disagree on "
                f"{name}: {describe(value)} and {describe(other)}. Correct one, or add a column "
                "named run, model or task that tells them apart"
            )
        else:
            labels[name] = value
    return labels


def _as_json(value: Any) -> Any:
    """Parquet files and frames also hold arrays, decimals and dates."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _as_json(child) for key, child in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_as_json, value))
    if value is None or isinstance(value, (str, int)):
        return value
    return float(value) if hasattr(value, "__float__") else str(value)
