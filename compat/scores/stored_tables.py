"""Compares leaderboards with those that ``helm-summarize`` stored in the suite or release."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jiter

from compat.errors import CompatError
from compat.model.notes import Notes
from compat.model.summaries import Table
from compat.records.metrics import same_mean
from compat.runs.run import RunFolder
from compat.scores.schema import schema_in
from compat.storage.decoding import open_text
from compat.storage.entries import Entry
from compat.storage.locations import canonical, list_folder, look_up
from compat.storage.urls import as_location, is_url, join, parent_of
from compat.values import one_or_many

_NUMBERS_DIFFER = (
    "numbers differ from the tables stored in the suite; the runs or the schema may have changed, "
    "and earlier HELM versions did not count a tie as half a win"
)


def note_stored_differences(
    roots: object,
    runs: Sequence[RunFolder],
    groups: Mapping[str, Sequence[Table]],
    notes: Notes,
    schema_is_named: bool,
) -> None:
    """Name the columns whose numbers are not those in ``groups/NAME.json``.

    That is looked for if ``roots`` is one local path, to a release or to just one suite.
    A schema that is named in place of the suite's own asks for other tables than those.
    """
    for file in _stored_files(roots, runs, schema_is_named):
        name = file.name.removesuffix(".gz").removesuffix(".json")
        if file.kind != "file" or name not in groups:
            continue
        try:
            differing = list(_differing_columns(groups[name], _read(file.location)))
        except (CompatError, AttributeError, LookupError, OverflowError, TypeError, ValueError):
            notes.add("stored tables that cannot be read are not compared", file.location)
            continue
        for table, title in differing:
            notes.add(_NUMBERS_DIFFER, f"{title} in {table} of groups/{file.name}")


def _read(location: str) -> Any:
    """``read_json`` is several times slower, and would take longer than making the tables does."""
    with open_text(location) as text:
        return jiter.from_json("".join(iter(partial(text.read, 1 << 20), "")).encode())


def _stored_files(roots: object, runs: Sequence[RunFolder], schema_is_named: bool) -> list[Entry]:
    root, *others = one_or_many(roots)
    if others or not isinstance(root, (str, os.PathLike)) or is_url(as_location(root)):
        return []
    places, suites = [as_location(root)], {parent_of(run.path) for run in runs}
    if len(suites) == 1 and canonical(runs[0].path) != canonical(places[0]):
        places += suites
    if schema_is_named and any(map(schema_in, places)):
        return []
    folders = (look_up(join(place, "groups")) for place in places)
    found = next((folder for folder in folders if folder and folder.kind == "folder"), None)
    return list_folder(found.location) if found else []


def _differing_columns(tables: Sequence[Table], stored: Any) -> Iterator[tuple[str | None, str]]:
    unmatched: dict[str | None, list[Any]] = {}
    for old in stored:
        unmatched.setdefault(old.get("name"), []).append(old)
    for table in tables:
        if not unmatched.get(table.name):
            continue
        old = unmatched[table.name].pop(0)
        titles = [_without_arrows(cell["value"]) for cell in old["header"]]
        for place, header in enumerate(table.header[1:], 1):
            if (title := _without_arrows(str(header.value))) in titles:
                old_place = titles.index(title)
                # Two metrics can have one title. The next is then the next column.
                titles[old_place] = ""
                ours = [(row[0].value, row[place].value) for row in table.rows]
                theirs = [(row[0].get("value"), row[old_place].get("value")) for row in old["rows"]]
                if not _have_same_scores(ours, theirs):
                    yield table.name, title


def _without_arrows(text: str) -> str:
    """Earlier HELM versions put an arrow for the direction into the title."""
    return " ".join(text.replace("\u2191", "").replace("\u2193", "").split())


def _have_same_scores(*columns: list[tuple[Any, Any]]) -> bool:
    """Each of the two columns has the label and the value of each row."""
    ours, theirs = (
        [
            (label, value)
            for label, value in cells
            if isinstance(value, (int, float)) and math.isfinite(value)
        ]
        for cells in columns
    )
    # HELM labels most rows with a display name. Then the scores are compared in sorted order.
    by_label = {label for label, _ in ours} == {label for label, _ in theirs}
    a, b = (sorted(side, key=lambda cell: cell if by_label else cell[1]) for side in (ours, theirs))
    return len(a) == len(b) and all(same_mean(x, y) for (_, x), (_, y) in zip(a, b, strict=True))
