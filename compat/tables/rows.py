"""The rows of a table: of one run, and of many, read by one process or several."""

import marshal
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, Literal, NamedTuple, TypeVar

from compat.codec import collector_paused
from compat.errors import CompatError, OnError, error_handler
from compat.runs.filters import Patterns, RunFilter
from compat.runs.find import Runs
from compat.runs.run import RunFolder
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.fetching import fetched_ahead
from compat.storage.scratch import Scratch
from compat.tables.columns import (
    CALL_ROOTS,
    IDENTITY_ROOTS,
    INSTANCE_ROOTS,
    RECORD_ROOTS,
    RUN_ROOTS,
    STAT_ROOTS,
    Row,
    call_columns,
    metrics_named,
    root_of,
    run_columns,
    spec_columns,
    stat_column,
    stat_columns,
)
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import MetricError, Metrics
from compat.tables.query import Query, RunPass, Tally
from compat.tables.selection import ColumnSelection, UnknownColumnError, nearest_column
from compat.tables.where import Conditions
from compat.workers import Workers

T = TypeVar("T")
TableName = Literal["runs", "stats", "instances", "records", "calls"]

# The first words of each table's columns, apart from those of the run.
TABLES = {
    "runs": ("spec",),
    "stats": STAT_ROOTS,
    "instances": INSTANCE_ROOTS,
    "records": RECORD_ROOTS,
    "calls": (*IDENTITY_ROOTS, *CALL_ROOTS),
}

_ROWS_ARE = {"stats": "stats", "calls": "requests of call_model"}
_ROWS_PER_BLOCK = 64
# A worker holds all the rows of a run in memory, so larger runs are read in this process.
_LARGEST_RUN_FOR_A_WORKER_BY_DEFAULT = 256 << 20
_PLACEHOLDER = re.compile(r"\[(?:(encrypted_text)_\d+|redacted)\]")
_ENCRYPTED = (
    "some text is a placeholder such as [encrypted_text_0], which HELM put in place of the "
    "real text when it encrypted the run. encryption_data.json has the keys"
)
_REDACTED = "some text is the placeholder [redacted], which HELM puts in place of the real text"


class Block(NamedTuple):
    """Some rows of one run. Each is ``common``, one of ``own``, and one of ``stats`` if any."""

    common: Row
    own: list[Row]
    stats: list[Row]

    def rows(self) -> Iterator[Row]:
        pairs = zip(self.own, self.stats or repeat({}), strict=False)
        return ({**self.common, **own, **stats} for own, stats in pairs)

    def columns(self) -> dict[str, Sequence[Any]]:
        """The values of each column, with None where a row lacks it."""
        common = {name: [value] * len(self.own) for name, value in self.common.items()}
        return {**common, **_columns_of(self.own), **_columns_of(self.stats)}


def _columns_of(rows: list[Row]) -> dict[str, Sequence[Any]]:
    layouts = dict.fromkeys(map(tuple, rows))
    if len(layouts) == 1:
        return dict(zip(rows[0], zip(*map(dict.values, rows), strict=True), strict=True))
    names = dict.fromkeys(chain.from_iterable(layouts))
    return {name: list(map(dict.get, rows, repeat(name))) for name in names}


@dataclass
class _Remarks:
    """What reading one run gave beside its rows. Each message names its run or file."""

    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # None if the run does not meet the conditions on settings.
    tally: Tally | None = None
    error: CompatError | None = None


@dataclass(frozen=True)
class _RunRows:
    """Makes the rows of one run. It can be sent to another process."""

    table: str
    selection: ColumnSelection
    query: Query

    def files(self, run: RunFolder) -> list[str]:
        """The files that the run's rows come from, apart from its spec."""
        if self.table in ("runs", "stats"):
            return [] if self.table == "runs" else ["stats.json"]
        return self.query.files(run, with_stats=self._reads_stats)

    def remote_files(self, run: RunFolder) -> list[Entry]:
        return run.remote_files(self.files(run))

    def blocks(
        self, run: RunFolder, remarks: _Remarks, advance: Advance | None, in_memory: bool
    ) -> Iterator[Block]:
        """The run's rows. A damaged file ends them, and its error goes into ``remarks``.

        Rows that wait for their scores go to a temporary file, unless ``in_memory``.
        """
        try:
            if not self.query.passes_run(run):
                return
            common = self.selection.of(run_columns(run))
            if self.table in ("instances", "records"):
                roots, warn = self.selection.roots, remarks.warnings.append
                reading = RunPass(run, self.query, roots, warn, advance)
                remarks.tally = reading.tally
                batches = _in_batches(self._unscored_rows(reading, remarks))
                yield from self._scored_blocks(reading, common, batches, in_memory)
            else:
                remarks.tally = Tally()
                rows = self._plain_rows(run, remarks.tally, advance)
                yield from (Block(common, own, []) for own in _in_batches(rows))
        except MetricError:
            raise
        except CompatError as error:
            remarks.error = error

    @property
    def _reads_stats(self) -> bool:
        """Whether the run's per-instance stats are needed."""
        return "stats" in self.selection.named_roots or self.query.needs_stats

    def _plain_rows(self, run: RunFolder, tally: Tally, advance: Advance | None) -> Iterator[Row]:
        """The rows of the tables that have no per-instance scores."""
        rows: Iterable[Row]
        if self.table == "runs":
            rows = [spec_columns(run)]
        elif self.table == "stats":
            # Unlike `run.stats`, `load` lets go of the stats afterwards.
            rows = map(stat_columns, run.load("stats.json"))
        else:
            rows = call_rows(run, advance)
        # `passes_run` has tested the settings.
        names = self.query.tested.under(set(TABLES[self.table]) - {"spec"})
        return (self.selection.of(row) for row in rows if self.query.holds(row, names, tally))

    def _unscored_rows(self, reading: RunPass, remarks: _Remarks) -> Iterator[tuple[int, Row]]:
        """Each row with the number of its instance."""
        given, placeholders = set[int](), set[str]()
        one_per_instance = self.table == "instances"
        for number, state, meets in reading.states():
            if meets and number not in given:
                if one_per_instance:
                    given.add(number)
                row = self.selection.of(reading.row_of(number, state))
                for value in row.values():
                    if type(value) is str and "[" in value:
                        placeholders.update(_PLACEHOLDER.findall(value))
                yield number, row
        for is_encrypted in sorted(placeholders):
            remarks.notes.append(f"{reading.run.path}: {_ENCRYPTED if is_encrypted else _REDACTED}")

    def _scored_blocks(
        self,
        reading: RunPass,
        common: Row,
        batches: Iterator[list[tuple[int, Row]]],
        in_memory: bool,
    ) -> Iterator[Block]:
        query, selection = self.query, self.selection
        # An instance gets the mean of each metric that is a column of its requests.
        of_requests = query.scored.under(set(RECORD_ROOTS) - set(INSTANCE_ROOTS))
        averaged = of_requests if self.table == "instances" else []
        if not (self._reads_stats or query.has_functions or averaged):
            yield from (Block(common, [row for _, row in batch], []) for batch in batches)
            return
        # Buffer the rows: scores can be matched only after all records are read.
        waiting: Scratch | list[Any] = [] if in_memory else Scratch()
        count, damage = 0, None
        try:
            for batch in batches:
                waiting.append(batch)
                count += 1
        except CompatError as error:
            if isinstance(error, MetricError) or not reading.instances.keys:
                raise
            damage = error
            reading.instances.cut_off()
        if self._reads_stats:
            derived = [*metrics_named(selection.names or ()), *query.metrics.stats]
            reading.read_scores(selection.wants, derived, in_memory=in_memory)
        for batch in map(waiting.__getitem__, range(count)):
            own = [row for _, row in batch]
            stats = [reading.scores_of(number) for number, _ in batch]
            for number, row in batch if averaged else ():
                means = reading.column_scores_of(number)
                row.update({name: means.get(name) for name in averaged})
            if "stats" in query.tested.roots:
                kept = [place for place, scores in enumerate(stats) if reading.meets(scores)]
                own = [own[place] for place in kept]
                stats = [selection.of(stats[place]) for place in kept]
            if own:
                yield Block(common, own, stats)
        reading.finish()
        if damage:
            raise damage


def _in_batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Lists of the items. If ``items`` raises ``CompatError``, those before it come first."""
    remaining = iter(items)
    while True:
        batch: list[T] = []
        try:
            for item in islice(remaining, _ROWS_PER_BLOCK):
                batch.append(item)
        except CompatError:
            if batch:
                yield batch
            raise
        if not batch:
            return
        yield batch


def call_rows(run: RunFolder, advance: Advance | None = None) -> Iterator[Row]:
    """The rows of the table ``calls``, without the run's columns."""
    reading = RunPass(run, Query.of(()), set(IDENTITY_ROOTS), lambda warning: None, advance)
    for number, state, _ in reading.states():
        for call in state.model_calls or ():
            yield reading.row_of(number, state) | call_columns(call)
    for call in reading.calls:
        yield dict.fromkeys(IDENTITY_ROOTS) | call_columns(call)


class TableReader:
    """Reads one table from many runs. It takes the arguments of ``compat.rows``.

    ``runs`` only serves to suggest a name for an unknown column. ``warnings`` tell of values that
    are left out, and ``notes`` of placeholders and of labels that matched nothing.
    """

    def __init__(
        self,
        runs: Runs,
        table: str,
        columns: Iterable[str] | None,
        *,
        where: Conditions = None,
        metric: Metrics = None,
        labels: "LabelSource | None" = None,
        lift_data: bool = True,
        layouts: str | os.PathLike[str] | None = None,
        on_error: OnError = "warn",
        **filters: Patterns,
    ) -> None:
        if not isinstance(table, str) or table not in TABLES:
            raise CompatError(f"the table must be one of {', '.join(TABLES)}, not {table!r}")
        try:
            query = Query.of(
                () if metric is None else metric,
                where=where,
                labels=labels,
                lift_data=lift_data,
                layouts=layouts,
                runs=runs,
                # An instance meets a condition on its requests if one of them does.
                roots=TABLES["records" if table == "instances" else table],
            )
            self._rows = _RunRows(table, _selection(table, columns, query, runs), query)
        except UnknownColumnError as error:
            raise _in_another_table(error.name, table) or error from None
        self.needs_records = table not in ("runs", "stats")
        self.run_filter, self.on_error = RunFilter(**filters), error_handler(on_error)
        self.warnings: list[str] = []
        self.notes: list[str] = []
        # The runs that were read without an error.
        self.runs: list[RunFolder] = []
        self._tallies: list[Tally] = []

    def stream(self, runs: Iterable[RunFolder], warn: Callable[[str], None]) -> Iterator[Row]:
        """The rows, run by run. ``warn`` gets the warnings and notes as they arise."""
        has_rows = False
        for run in fetched_ahead(runs, self._rows.remote_files):
            remarks = _Remarks()
            for block in self._rows.blocks(run, remarks, None, in_memory=False):
                has_rows = True
                yield from block.rows()
            self._count(run, remarks)
            for message in (*remarks.warnings, *remarks.notes):
                warn(message)
        self._check_whole_table(has_rows, [])
        for message in (*self.warnings, *self.notes):
            warn(message)

    def gather(
        self,
        runs: list[RunFolder],
        workers: Workers,
        collect: Callable[[Iterable[Block]], T],
        *,
        in_memory: bool = False,
    ) -> list[T]:
        """What ``collect`` makes of the rows of each run that is not damaged, in the runs' order.

        ``in_memory`` says that it keeps them in memory, so that a temporary file would save none.
        """
        rows, tasks = self._rows, []
        for place, run in enumerate(runs):
            tasks.append(((place, run), sum(run.stored_size([name]) for name in rows.files(run))))
            workers.progress.found(len(run.files))
        has_large_run = any(size > _LARGEST_RUN_FOR_A_WORKER_BY_DEFAULT for _, size in tasks)
        is_default = not (workers.jobs or workers.scheduler)
        # A user's function may be a lambda or hold state, so it stays in this process.
        if rows.query.has_functions or (has_large_run and is_default):
            workers = Workers(1, progress=workers.progress)
        finished = workers.run(
            partial(_read, rows, _pack, False),
            tasks,
            _failed,
            files=lambda task: rows.remote_files(task[1]),
            here=partial(_read, rows, collect, in_memory),
        )
        by_place = {
            place: (remarks, collect(part.unpack()) if isinstance(part, _Packed) else part)
            for (place, _), (remarks, part) in finished
        }
        parts = []
        for place, run in enumerate(runs):
            remarks, part = by_place[place]
            self._count(run, remarks)
            if not remarks.error:
                self.warnings += remarks.warnings
                self.notes += remarks.notes
                parts.append(part)
        return parts

    def final_columns(self, found: Iterable[str], has_rows: bool) -> list[str]:
        """After ``gather``: the table's columns, given those that its rows have."""
        names, missing = self._rows.selection.final_columns(found)
        self._check_whole_table(has_rows, missing if has_rows else [])
        return names

    def _count(self, run: RunFolder, remarks: _Remarks) -> None:
        if remarks.tally:
            self._tallies.append(remarks.tally)
        if remarks.error:
            self.on_error(remarks.error)
        else:
            self.runs.append(run)

    def _check_whole_table(self, has_rows: bool, missing: list[str]) -> None:
        """``missing`` are the columns that were asked for and that no row has."""
        if not self.runs:
            return
        query = self._rows.query
        self.notes += query.check(self._tallies, self.runs)
        if not has_rows:
            lacking = _ROWS_ARE.get(self._rows.table, "request states")
            cause = f"no row has {query.where}" if query.where else f"the runs have no {lacking}"
            self.warnings.append(f"the table is empty, because {cause}")
        for name in dict.fromkeys([*missing, *query.unseen_columns(self._tallies, self.runs)]):
            advice = nearest_column(name, query.sampled_columns(self.runs))
            self.warnings.append(f"no row has the column {name}{advice}")


def _selection(
    table: str, columns: Iterable[str] | None, query: Query, runs: Runs
) -> ColumnSelection:
    if (query.metric_names or query.labels) and "stats" not in TABLES[table]:
        raise CompatError("metrics and labels are for the tables records and instances")
    of_metrics = [
        name if name in query.metrics.columns else stat_column(name) for name in query.metric_names
    ]
    try:
        return ColumnSelection(columns, (*RUN_ROOTS, *TABLES[table]), of_metrics)
    except UnknownColumnError as error:
        raise query.unknown_column(error.name, runs, error.known) from None


def _in_another_table(column: str, table: str) -> CompatError | None:
    """The error for a column that only other tables have."""
    others = [name for name, roots in TABLES.items() if root_of(column) in roots]
    if table in others or not others:
        return None
    return CompatError(
        f"the table {table} has no column {column}; choose the table {' or '.join(others)}"
    )


def _read(
    rows: _RunRows,
    collect: Callable[[Iterable[Block]], Any],
    in_memory: bool,
    task: tuple[int, RunFolder],
    advance: Advance | None,
) -> tuple[_Remarks, Any]:
    remarks = _Remarks()
    with collector_paused():
        return remarks, collect(rows.blocks(task[1], remarks, advance, in_memory))


def _failed(task: tuple[int, RunFolder], error: CompatError) -> tuple[_Remarks, Any]:
    error.file = task[1].path
    return _Remarks(error=error), None


@dataclass
class _Packed:
    """The rows of a run, compressed for the way from a worker to the main process."""

    blocks: list[bytes]

    def unpack(self) -> Iterator[Block]:
        return (Block(*marshal.loads(zlib.decompress(block))) for block in self.blocks)


def _pack(blocks: Iterable[Block]) -> _Packed:
    return _Packed([zlib.compress(marshal.dumps(tuple(block)), 1) for block in blocks])
