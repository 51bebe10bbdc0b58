"""Whether the tables that ``helm-summarize`` stored in a suite still hold."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jiter

from compat.errors import CompatError
from compat.model.leaderboards import Table
from compat.model.notes import Notes
from compat.runs.folder import RunFolder
from compat.scores.schema_files import schema_in
from compat.storage.decoding import open_text
from compat.storage.locations import (
    Entry,
    as_location,
    canonical,
    is_url,
    join,
    list_folder,
    look_up,
    parent_of,
)

# A column's scores, by the label of each row.
_Scores = list[tuple[Any, float]]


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
        cause = (
            "earlier releases of HELM did not count a tie as half a win"
            if {title for _, title in differing} == {"Mean win rate"}
            else "the runs, the schema or HELM's rules have changed since they were written"
        )
        for table, title in differing:
            sentence = f"numbers differ from the tables stored in the suite; perhaps {cause}"
            notes.add(sentence, f"{title} in {table} of groups/{file.name}")


def _read(location: str) -> Any:
    """``read_json`` would take longer than making the tables does."""
    with open_text(location) as text:
        return jiter.from_json("".join(iter(partial(text.read, 1 << 20), "")).encode())


def _stored_files(roots: object, runs: Sequence[RunFolder], schema_is_named: bool) -> list[Entry]:
    (root, *others) = roots if isinstance(roots, (list, tuple)) else [roots]
    if others or not isinstance(root, (str, os.PathLike)) or is_url(as_location(root)):
        return []
    places, suites = [as_location(root)], {parent_of(run.path) for run in runs}
    if len(suites) == 1 and canonical(runs[0].path) != canonical(places[0]):
        places += suites
    if schema_is_named and any(map(schema_in, places)):
        return []
    folders = (look_up(join(place, "groups")) for place in places)
    return next((list_folder(f.location) for f in folders if f and f.kind == "folder"), [])


def _differing_columns(tables: Sequence[Table], stored: Any) -> Iterator[tuple[str | None, str]]:
    waiting: dict[str | None, list[Any]] = {}
    for each in stored:
        waiting.setdefault(each.get("name"), []).append(each)
    for table in tables:
        if not waiting.get(table.name):
            continue
        old = waiting[table.name].pop(0)
        titles = [_title(cell["value"]) for cell in old["header"]]
        for place, header in enumerate(table.header[1:], 1):
            if (title := _title(str(header.value))) in titles:
                old_place = titles.index(title)
                # Two metrics can have one title. The next is then the next column.
                titles[old_place] = ""
                ours = [(row[0].value, row[place].value) for row in table.rows]
                theirs = [(row[0].get("value"), row[old_place].get("value")) for row in old["rows"]]
                if not _agree(_numbers(ours), _numbers(theirs)):
                    yield table.name, title


def _title(text: str) -> str:
    """Earlier releases put an arrow for the direction into the title."""
    return " ".join(text.replace("\u2191", "").replace("\u2193", "").split())


def _numbers(cells: list[tuple[Any, Any]]) -> _Scores:
    return [(label, x) for label, x in cells if isinstance(x, (int, float)) and math.isfinite(x)]


def _agree(ours: _Scores, theirs: _Scores) -> bool:
    """HELM labels most rows with a display name. Then the scores are compared in sorted order."""
    by_label = {label for label, _ in ours} == {label for label, _ in theirs}
    a, b = (sorted(side, key=lambda cell: cell if by_label else cell[1]) for side in (ours, theirs))
    return len(a) == len(b) and all(
        math.isclose(x, y, abs_tol=1e-9) for (_, x), (_, y) in zip(a, b, strict=True)
    )
