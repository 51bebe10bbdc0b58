"""``compat.export``: a table of many runs as one file."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

from compat.errors import CompatError, OnError, error_handler, in_file
from compat.runs.filters import Patterns, RunFilter
from compat.runs.search import Runs, required_runs
from compat.storage.atomic import remove_abandoned_drafts, replacement
from compat.storage.locations import as_location, parent_of
from compat.storage.scratch import Scratch
from compat.tables.column_types import column_type, kinds_of
from compat.tables.gather import gather, workers_for
from compat.tables.request import Table, TableRequest
from compat.tables.selection import Row
from compat.tables.where import Conditions
from compat.tables.writers import WRITERS

# Parquet's writer needs memory for every column of every row, even where it is empty.
MOST_PARQUET_COLUMNS = 4000


@dataclass(frozen=True)
class ExportReport:
    """What ``export`` wrote to ``file``. If no run could be read, there is no file.

    ``notes`` tell of values that the file does not hold as they are, and of text that is a
    placeholder. ``warnings`` tell of values that are left out.
    """

    file: str
    runs: int
    rows: int
    columns: list[str]
    notes: list[str]
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat export --format json`` prints, apart from the errors."""
        return asdict(self)


def export(
    runs: Runs,
    out: str | os.PathLike[str],
    table: Table = "records",
    *,
    columns: Iterable[str] | None = None,
    where: Conditions = None,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    group: Patterns = None,
    lift_data: bool = False,
    layouts: str | os.PathLike[str] | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    on_error: OnError = "warn",
) -> ExportReport:
    """Write the table that ``frame`` gives to ``out``: a .csv, .jsonl or .parquet file.

    The table need not fit in memory, and the file is replaced whole or not at all. A damaged run
    goes to ``on_error`` and gives no rows. Raises ``CompatError`` if there is no run, or if the
    file cannot be written.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export("fixtures/legacy/0.5.16", f"{folder}/mc.csv", "instances", scenario="mc").rows
    2
    """
    request = TableRequest.of(table, columns, lift_data, layouts, where)
    location, workers = as_location(out), workers_for(jobs, scheduler)
    suffix, report = os.path.splitext(location)[1].lower(), error_handler(on_error)
    if suffix not in WRITERS:
        raise CompatError(f"the name must end with one of {', '.join(WRITERS)}", file=location)
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise CompatError("Parquet needs pyarrow: pip install pyarrow")
    wanted = RunFilter(suite=suite, model=model, scenario=scenario, adapter=adapter, group=group)
    found = required_runs(runs, wanted, report)
    spool = _Spool(_check_parquet_width if suffix == ".parquet" else lambda count: None)
    changes: set[str] = set()
    with in_file(location), replacement(location) as draft:
        # An export that was killed could not remove its own draft.
        with suppress(OSError):
            remove_abandoned_drafts(parent_of(draft.location))
        told = gather(found, request, workers, spool, report)
        kinds = spool.kinds()
        names, missing = request.selection.final_columns(kinds)
        if spool.run_count:
            types = {name: column_type(kinds.get(name, ())) for name in names}
            WRITERS[suffix](spool, types, draft.stream, changes)
            draft.publish()
    if not spool.row_count:
        missing = [request.why_empty] if spool.run_count else []
    notes, warnings = sorted(changes) + told.notes, told.warnings + missing
    return ExportReport(location, spool.run_count, spool.row_count, names, notes, warnings)


def _check_parquet_width(count: int) -> None:
    if count > MOST_PARQUET_COLUMNS:
        raise CompatError(
            f"the table has more than {MOST_PARQUET_COLUMNS:,} columns, the limit for Parquet. "
            "Choose some with --columns, or write JSON Lines (.jsonl), which has no limit"
        )


class _SpooledRun(NamedTuple):
    blocks: list[int]
    kinds: dict[str, set[str]]


class _Spool:
    """The rows of whole runs, set aside so that all columns are known before any is written.

    ``check_width`` is told the number of columns as it grows, and may raise an error.
    """

    def __init__(self, check_width: Callable[[int], None]) -> None:
        self._check_width = check_width
        self._scratch = Scratch()
        self._runs: dict[int, _SpooledRun] = {}
        self._names: set[str] = set()
        self.row_count = 0

    def add(self, index: int, blocks: Iterable[list[Row]]) -> None:
        run, count, new_names = _SpooledRun([], {}), 0, 0
        for block in blocks:
            count += len(block)
            run.blocks.append(self._scratch.append(block))
            values: dict[str, list[Any]] = defaultdict(list)
            for row in block:
                for column, value in row.items():
                    values[column].append(value)
            for column, found in values.items():
                if column not in run.kinds and column not in self._names:
                    new_names += 1
                run.kinds.setdefault(column, set()).update(kinds_of(found))
            self._check_width(len(self._names) + new_names)
        self._runs[index] = run
        self._names.update(run.kinds)
        self.row_count += count

    @property
    def run_count(self) -> int:
        return len(self._runs)

    def kinds(self) -> dict[str, set[str]]:
        """The kinds of value in each column, with the columns as they were first seen."""
        merged: dict[str, set[str]] = {}
        for index in sorted(self._runs):
            for column, kinds in self._runs[index].kinds.items():
                merged.setdefault(column, set()).update(kinds)
        return merged

    def __iter__(self) -> Iterator[Row]:
        for index in sorted(self._runs):
            for ticket in self._runs[index].blocks:
                yield from self._scratch[ticket]
