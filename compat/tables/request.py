"""One run's part of a table."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from compat.errors import CompatError
from compat.records.run_files import RECORD_FILES
from compat.records.scores import SCORE_FILES
from compat.runs.folder import RunFolder
from compat.steps.helm_layouts import BUILT_IN_LAYOUTS
from compat.steps.layouts import Layout, read_layouts
from compat.storage.decoding import Advance
from compat.storage.scratch import Scratch
from compat.tables import columns
from compat.tables.reading import RunReading, run_meets
from compat.tables.selection import Row, Selection
from compat.tables.where import Columns, Conditions, Where

Table = Literal["runs", "stats", "instances", "records", "calls"]
Tell = Callable[[str], None]

# The first words of each table's columns, apart from those of the run.
TABLES = {
    "runs": ("spec",),
    "stats": columns.STAT_ROOTS,
    "instances": (*columns.INSTANCE_ROOTS, "stats"),
    "records": columns.RECORD_ROOTS,
    "calls": (*columns.IDENTITY_ROOTS, *columns.CALL_ROOTS),
}

_ROWS_PER_BLOCK = 32
_PLACEHOLDER = re.compile(r"\[(?:(encrypted_text)_\d+|redacted)\]")
_ENCRYPTED = (
    "some text is a placeholder such as [encrypted_text_0], which HELM put in place of the "
    "real text when it encrypted the run. encryption_data.json has the keys"
)
_REDACTED = "some text is the placeholder [redacted], which HELM puts in place of the real text"


def layouts_to_lift(lift_data: bool, layouts: object) -> Mapping[str, Layout] | None:
    """The layouts that the options ``lift_data`` and ``layouts`` ask for, or None for none."""
    if not isinstance(layouts, (str, os.PathLike, type(None))):
        raise CompatError(f"layouts must be the path of a TOML file, not {layouts!r}")
    known = BUILT_IN_LAYOUTS | (read_layouts(os.fspath(layouts)) if layouts else {})
    return known if lift_data or layouts else None


@dataclass(frozen=True)
class TableRequest:
    """Which table, columns and rows a caller wants. It can be sent to another process."""

    table: str
    selection: Selection
    where: Where
    # None where `data` is not to be lifted.
    layouts: Mapping[str, Layout] | None

    @classmethod
    def of(
        cls,
        table: str,
        names: Iterable[str] | None = None,
        lift_data: bool = False,
        layouts: str | os.PathLike[str] | None = None,
        where: Conditions = None,
    ) -> "TableRequest":
        """Raises ``CompatError`` for an option that is wrong whatever the runs hold."""
        if not isinstance(table, str) or table not in TABLES:
            raise CompatError(f"the table must be one of {', '.join(TABLES)}, not {table!r}")
        known, conditions = layouts_to_lift(lift_data, layouts), Where.of(where)
        selection = Selection(names, (*columns.RUN_ROOTS, *TABLES[table]))
        tested = Columns(conditions.wanted, _tested_roots(table))
        needs_data = "data" in selection.roots | tested.roots
        return cls(table, selection, conditions, known if needs_data else None)

    @property
    def why_empty(self) -> str:
        if self.where:
            return f"the table is empty, because no row has {self.where}"
        lacking = {"stats": "stats", "calls": "requests of call_model"}
        return (
            f"the table is empty, because the runs have no "
            f"{lacking.get(self.table, 'request states')}"
        )

    def files(self, run: RunFolder) -> list[str]:
        """The files that the run's rows come from, apart from its spec."""
        kinds: list[tuple[str, ...]] = []
        if self.table != "runs":
            kinds = [("stats.json",) if self.table == "stats" else RECORD_FILES]
        if self.table in ("instances", "records") and "stats" in self.selection.roots:
            kinds.append(SCORE_FILES)
        found = (next((name for name in names if name in run.files), None) for names in kinds)
        return list(filter(None, found))

    def rows(
        self, run: RunFolder, warn: Tell, note: Tell | None = None, advance: Advance | None = None
    ) -> Iterator[Row]:
        """``warn`` hears of values that are left out, and ``note`` of text that is a placeholder.

        Each message names its run or file, and is given once.
        """
        if not run_meets(run, self.where, _tested_roots(self.table)):
            return
        common = self.selection.of(columns.run_columns(run))
        if self.table == "runs":
            yield common | self.selection.of(columns.spec_columns(run))
        elif self.table == "stats":
            # Unlike `run.stats`, this lets go of them afterwards.
            stats = map(columns.stat_columns, run.load("stats.json"))
            yield from (common | row for row in self._chosen(stats))
        elif self.table == "calls":
            calls = _call_rows(RunReading(run, Where({}), None, warn, advance))
            yield from (common | row for row in self._chosen(calls))
        else:
            reading = RunReading(run, self.where, self.layouts, warn, advance)
            rows = self._unscored_rows(reading, lambda text: (note or warn)(f"{run.path}: {text}"))
            if reading.has_scores and ("stats" in self.selection.roots or reading.tests_scores):
                yield from self._scored_rows(reading, rows, common)
            elif reading.meets({}):
                yield from (common | row for _, row in rows)

    def _chosen(self, rows: Iterable[Row]) -> Iterator[Row]:
        tested = Columns(self.where.wanted, TABLES[self.table])
        names = tested.under(TABLES[self.table])
        for row in rows:
            if not names or self.where.holds(tested.of_row(row), names):
                yield self.selection.of(row)

    def _unscored_rows(self, reading: RunReading, note: Tell) -> Iterator[tuple[int, Row]]:
        """Each row with the number of its instance in the index."""
        row_of = reading.row_maker(self.selection.roots)
        given, noted, chosen = set[int](), set[str](), self.selection.of
        for number, state, meets in reading.states():
            if meets and number not in given:
                if self.table == "instances":
                    given.add(number)
                row = chosen(row_of(number, state))
                for value in row.values():
                    if type(value) is str and "[" in value:
                        _note_placeholders(value, noted, note)
                yield number, row

    def _scored_rows(
        self, reading: RunReading, rows: Iterator[tuple[int, Row]], common: Row
    ) -> Iterator[Row]:
        # Whose a score is can depend on the last record, so the rows wait until that is read.
        scratch, tickets, block, broken = Scratch(), [], [], None
        try:
            for row in rows:
                block.append(row)
                if len(block) == _ROWS_PER_BLOCK:
                    tickets.append(scratch.append(block))
                    block = []
        except CompatError as error:
            if not reading.instances.keys:
                raise
            broken = error
            reading.instances.cut_off()
        tickets.append(scratch.append(block))
        named = columns.metrics_named(self.selection.names or ())
        scores = reading.scores(self.selection.wants, named)
        tests_scores = reading.tests_scores
        for ticket in tickets:
            for number, unscored in scratch[ticket]:
                stats = scores.of(number)
                if not tests_scores:
                    yield {**common, **unscored, **stats}
                elif reading.meets(stats):
                    yield {**common, **unscored, **self.selection.of(stats)}
        reading.report(scores)
        if broken:
            raise broken


def _note_placeholders(text: str, noted: set[str], note: Tell) -> None:
    for is_encrypted in sorted(set(_PLACEHOLDER.findall(text)) - noted):
        noted.add(is_encrypted)
        note(_ENCRYPTED if is_encrypted else _REDACTED)


def _tested_roots(table: str) -> tuple[str, ...]:
    """An instance meets a condition on its requests if one of them does."""
    return TABLES["records" if table == "instances" else table]


def _call_rows(reading: RunReading) -> Iterator[Row]:
    row_of = reading.row_maker(set(columns.IDENTITY_ROOTS))
    for number, state, _ in reading.states():
        for call in state.model_calls or ():
            yield row_of(number, state) | columns.call_columns(call)
    for call in reading.calls:
        yield dict.fromkeys(columns.IDENTITY_ROOTS) | columns.call_columns(call)
