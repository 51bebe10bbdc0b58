"""The rows of a table: of one run, and of many, read by one process or several."""

import marshal
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from compat.codec import collector_paused
from compat.errors import CompatError, ErrorHandler
from compat.runs.find import Runs
from compat.runs.run import RunFolder
from compat.storage.decoding import Advance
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
from compat.tables.query import Query
from compat.tables.run_pass import RunPass, Tally, files_read, suggesting_columns
from compat.tables.selection import ColumnSelection, UnknownColumnError
from compat.tables.where import Conditions
from compat.workers import Workers

T = TypeVar("T")
Table = Literal["runs", "stats", "instances", "records", "calls"]

# The first words of each table's columns, apart from those of the run.
TABLES = {
    "runs": ("spec",),
    "stats": STAT_ROOTS,
    "instances": INSTANCE_ROOTS,
    "records": RECORD_ROOTS,
    "calls": (*IDENTITY_ROOTS, *CALL_ROOTS),
}

_ROWS_PER_BLOCK = 64
# A worker holds the rows of a run until it hands them over, which this process need not do.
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
class TableRemarks:
    """What reading one run, or all, gave beside the rows. Each message names its run or file."""

    # Of values that are left out.
    warnings: list[str] = field(default_factory=list)
    # Of text that is a placeholder, and of labels that matched nothing.
    notes: list[str] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    error: CompatError | None = None


@dataclass(frozen=True)
class TableQuery:
    """Which table, columns and rows a caller wants."""

    table: str
    selection: ColumnSelection
    query: Query
    # The columns of the metrics that were asked for.
    metric_columns: list[str]

    @classmethod
    def of(
        cls,
        table: str,
        names: Iterable[str] | None = None,
        where: Conditions = None,
        *,
        metric: Metrics = None,
        labels: "LabelSource | None" = None,
        lift_data: bool = True,
        layouts: str | os.PathLike[str] | None = None,
        runs: Runs = (),
    ) -> "TableQuery":
        """Raises ``CompatError`` for a wrong option. ``runs`` only serve to suggest a column."""
        if not isinstance(table, str) or table not in TABLES:
            raise CompatError(f"the table must be one of {', '.join(TABLES)}, not {table!r}")
        # An instance meets a condition on its requests if one of them does.
        tested_roots = TABLES["records" if table == "instances" else table]
        with _naming_the_table(table):
            query = Query.of(
                () if metric is None else metric,
                where=where,
                labels=labels,
                lift_data=lift_data,
                layouts=layouts,
                runs=runs,
                roots=tested_roots,
            )
            if (query.metric_names or query.labels) and "stats" not in TABLES[table]:
                raise CompatError("metrics and labels are for the tables records and instances")
            metric_columns = [
                name if name in query.metrics.columns else stat_column(name)
                for name in query.metric_names
            ]
            with suggesting_columns(runs, query.layouts, query.labels):
                selection = ColumnSelection(names, (*RUN_ROOTS, *TABLES[table]), metric_columns)
        return cls(table, selection, query, metric_columns)

    @property
    def needs_records(self) -> bool:
        return self.table not in ("runs", "stats")

    def files(self, run: RunFolder) -> list[str]:
        """The files that the run's rows come from, apart from its spec."""
        if not self.needs_records:
            return [] if self.table == "runs" else ["stats.json"]
        return files_read(run, with_stats=self._reads_stats)

    def blocks(
        self,
        run: RunFolder,
        remarks: TableRemarks,
        advance: Advance | None = None,
        *,
        in_memory: bool = False,
    ) -> Iterator[Block]:
        """The run's rows. If a file is damaged, the rows before the damage come first.

        Rows that wait for their scores go to a temporary file, unless ``in_memory``.
        """
        remarks.tallies.append(tally := Tally(columns=set(self.query.tested.of_run(run))))
        if not self.query.passes_run(run):
            return
        common = self.selection.of(run_columns(run))
        if self.table == "runs":
            yield Block(common, [self.selection.of(spec_columns(run))], [])
        elif self.table in ("stats", "calls"):
            # Unlike `run.stats`, `load` lets go of the stats afterwards.
            is_stats = self.table == "stats"
            rows = (
                map(stat_columns, run.load("stats.json")) if is_stats else _call_rows(run, advance)
            )
            yield from (Block(common, own, []) for own in _in_batches(self._chosen(rows, tally)))
        else:
            reading = RunPass(
                run, self.query, self.selection.roots, remarks.warnings.append, advance
            )
            remarks.tallies.append(reading.tally)
            batches = _in_batches(self._unscored_rows(reading, remarks))
            if self._reads_stats or self.query.has_functions or self._averaged_columns:
                yield from self._scored_blocks(reading, common, batches, in_memory)
            else:
                yield from (Block(common, [row for _, row in batch], []) for batch in batches)

    def rows(self, run: RunFolder, warn: Callable[[str], None]) -> Iterator[Row]:
        """The rows of one run by itself. ``warn`` hears all the remarks."""
        remarks = TableRemarks()
        for block in self.blocks(run, remarks):
            yield from block.rows()
        for message in (*remarks.warnings, *remarks.notes):
            warn(message)

    def finish(
        self,
        remarks: TableRemarks,
        runs: list[RunFolder],
        has_rows: bool,
        missing: Iterable[str] = (),
    ) -> None:
        """Add the remarks on the whole table. ``missing`` are named columns that no row has."""
        query = self.query
        remarks.notes += query.check(remarks.tallies, runs) if runs else []
        if runs and not has_rows:
            lacking = {"stats": "stats", "calls": "requests of call_model"}.get(
                self.table, "request states"
            )
            cause = f"no row has {query.where}" if query.where else f"the runs have no {lacking}"
            remarks.warnings.append(f"the table is empty, because {cause}")
        unseen = query.unseen_columns(remarks.tallies, runs)
        for name in dict.fromkeys([*(missing if has_rows else ()), *unseen]):
            remarks.warnings.append(
                f"no row has the column {name}{query.nearest_column(name, runs)}"
            )

    @property
    def _reads_stats(self) -> bool:
        """Whether the run's per-instance stats are needed."""
        is_asked = "stats" in self.selection.named_roots or bool(self.query.stat_metrics)
        return self.table != "calls" and (is_asked or "stats" in self.query.tested.roots)

    @property
    def _averaged_columns(self) -> list[str]:
        """The metrics that are columns of a request, of which an instance gets the mean."""
        names = self.query.scored.under(set(RECORD_ROOTS) - set(INSTANCE_ROOTS))
        return names if self.table == "instances" else []

    def _chosen(self, rows: Iterable[Row], tally: Tally) -> Iterator[Row]:
        tested, where = self.query.tested, self.query.where
        names = tested.under(TABLES[self.table])
        for row in rows:
            values = tested.of_row(row) if names else {}
            tally.columns.update(values)
            if where.holds(values, names):
                yield self.selection.of(row)

    def _unscored_rows(self, reading: RunPass, remarks: TableRemarks) -> Iterator[tuple[int, Row]]:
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
        """Buffer the rows: scores can be matched only after all records are read."""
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
            derived = metrics_named([*(self.selection.names or ()), *self.metric_columns])
            reading.read_scores(self.selection.wants, derived, in_memory=in_memory)
        tests_scores, averaged = "stats" in self.query.tested.roots, self._averaged_columns
        for batch in map(waiting.__getitem__, range(count)):
            own = [row for _, row in batch]
            stats = [reading.scores_of(number) for number, _ in batch]
            for number, row in batch if averaged else ():
                means = reading.column_scores_of(number)
                row.update({name: means.get(name) for name in averaged})
            if tests_scores:
                kept = [place for place, scores in enumerate(stats) if reading.meets(scores)]
                own = [own[place] for place in kept]
                stats = [self.selection.of(stats[place]) for place in kept]
            if own:
                yield Block(common, own, stats)
        reading.finish()
        if damage:
            raise damage


@contextmanager
def _naming_the_table(table: str) -> Iterator[None]:
    """Where a column is unknown because it is another table's, say which table has it."""
    try:
        yield
    except UnknownColumnError as error:
        root = root_of(error.name)
        others = [name for name, roots in TABLES.items() if root in roots]
        if table in others or not others:
            raise
        raise CompatError(
            f"the table {table} has no column {error.name}; choose the table {' or '.join(others)}"
        ) from None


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


def _call_rows(run: RunFolder, advance: Advance | None) -> Iterator[Row]:
    reading = RunPass(run, Query.of(()), set(IDENTITY_ROOTS), lambda warning: None, advance)
    for number, state, _ in reading.states():
        for call in state.model_calls or ():
            yield reading.row_of(number, state) | call_columns(call)
    for call in reading.calls:
        yield dict.fromkeys(IDENTITY_ROOTS) | call_columns(call)


class Sink(Protocol):
    # Whether it keeps the rows in memory, so that a temporary file would save none.
    in_memory: bool

    def add(self, index: int, blocks: Iterable[Block]) -> None:
        """Take the rows of the run with that index, or none of them if ``blocks`` raises."""


class _RunTask(NamedTuple):
    # Its place among the runs.
    place: int
    run: RunFolder
    wanted: TableQuery


def gather(
    runs: list[RunFolder], wanted: TableQuery, workers: Workers, sink: Sink, on_error: ErrorHandler
) -> TableRemarks:
    """Give every readable run to ``sink``. Remarks and errors come in the order of the runs."""
    tasks = []
    for place, run in enumerate(runs):
        size = sum(run.stored_size([name]) for name in wanted.files(run))
        tasks.append((_RunTask(place, run, wanted), size))
        workers.progress.found(len(run.files))
    has_large_run = any(size > _LARGEST_RUN_FOR_A_WORKER_BY_DEFAULT for _, size in tasks)
    # A user's function may be a lambda or hold state, so it stays in this process.
    if wanted.query.has_functions or (has_large_run and not (workers.jobs or workers.scheduler)):
        workers = Workers(1, progress=workers.progress)
    finished = workers.run(
        _read_and_pack,
        tasks,
        _failed,
        files=lambda task: task.run.remote_files(wanted.files(task.run)),
        here=lambda task, advance: (_read(task, sink, advance), None),
    )
    by_place = {}
    for task, (remarks, packed) in finished:
        if packed is not None and not remarks.error:
            sink.add(
                task.place, (Block(*marshal.loads(zlib.decompress(block))) for block in packed)
            )
        by_place[task.place] = remarks
    whole = TableRemarks()
    for _, remarks in sorted(by_place.items()):
        if remarks.error:
            on_error(remarks.error)
        else:
            whole.warnings += remarks.warnings
            whole.notes += remarks.notes
            whole.tallies += remarks.tallies
    return whole


def _read(task: _RunTask, sink: Sink, advance: Advance | None) -> TableRemarks:
    remarks = TableRemarks()

    def blocks() -> Iterator[Block]:
        try:
            yield from task.wanted.blocks(task.run, remarks, advance, in_memory=sink.in_memory)
        except CompatError as error:
            remarks.error = error
            raise

    try:
        with collector_paused():
            sink.add(task.place, blocks())
    except CompatError as error:
        # An error of the sink or of a user's function ends the whole work.
        if error is not remarks.error or isinstance(error, MetricError):
            raise
    return remarks


class _Packer:
    in_memory = False

    def __init__(self) -> None:
        self.packed: list[bytes] = []

    def add(self, index: int, blocks: Iterable[Block]) -> None:
        self.packed = [zlib.compress(marshal.dumps(tuple(block)), 1) for block in blocks]


def _read_and_pack(
    task: _RunTask, advance: Advance | None
) -> tuple[TableRemarks, list[bytes] | None]:
    packer = _Packer()
    return _read(task, packer, advance), packer.packed


def _failed(task: _RunTask, error: CompatError) -> tuple[TableRemarks, list[bytes] | None]:
    error.file = task.run.path
    return TableRemarks(error=error), None
