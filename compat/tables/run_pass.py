"""The one pass over a run, from which tables, scores and the report all get their instances."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from compat.errors import CompatError
from compat.model import ModelCall
from compat.records.decode import StateView
from compat.records.join import Join, JoinedRecord
from compat.records.metrics import Metric
from compat.records.run_files import RECORD_FILES, SCORE_FILES
from compat.records.scores import Scores
from compat.records.states import DataLifter, empty_index, state_views, states_of
from compat.runs.filters import RunFilter
from compat.runs.find import Runs, search_runs
from compat.runs.names import short_task_name
from compat.runs.run import RunFolder
from compat.steps.lift import Layout
from compat.storage.decoding import Advance
from compat.tables.columns import (
    RECORD_ROOTS,
    Adder,
    Row,
    adders,
    metrics_named,
    run_columns,
    spec_columns,
    stat_column,
)
from compat.tables.labels import Labels, LabelTally
from compat.tables.metric_sources import MetricSources, column_score, function_score
from compat.tables.selection import (
    SETTING_ROOTS,
    Columns,
    UnknownColumnError,
    general_name,
)
from compat.tables.where import Where

# How much is read to suggest a column's name or value.
_RUNS_SAMPLED = 10
_RECORDS_SAMPLED = 200
_RECORDS_BETWEEN_COLLECTIONS = 256


@dataclass(frozen=True)
class RecordQuery:
    """Which records to keep, and what to add to them: functions' scores, labels and lifted data."""

    metrics: MetricSources
    where: Where
    # The columns that `where` tests, and those that are metrics.
    tested: Columns
    scored: Columns
    labels: Labels | None
    # None where `data` is not to be lifted.
    layouts: Mapping[str, Layout] | None

    @property
    def has_functions(self) -> bool:
        return bool(self.metrics.functions)

    def passes_run(self, run: RunFolder) -> bool:
        """Whether the run meets the conditions on its own columns and settings."""
        values = self.tested.of_run(run)
        if "task" in values:
            values["task"] += (short_task_name(run.spec),)
        return self.where.holds(values, self.tested.under(SETTING_ROOTS))


@dataclass
class Tally:
    """What one run showed of the labels and conditions. ``Query.check`` adds these up."""

    labels: LabelTally = field(default_factory=LabelTally)
    # The tested and scored columns that the run has.
    columns: set[str] = field(default_factory=set)


class RunPass:
    """One pass over a run: its request states, each with its instance, and then their scores.

    ``row_of`` gives at least the columns that start with ``roots``. ``warn`` hears of values that
    are left out. Read ``states`` to their end before you ask for scores or ``calls``.
    """

    def __init__(
        self,
        run: RunFolder,
        query: RecordQuery,
        roots: set[str],
        warn: Callable[[str], None],
        advance: Advance | None = None,
    ) -> None:
        self.run, self._query, self._warn, self._advance = run, query, warn, advance
        # Unlike a method, this lets the adders warn without making a cycle of references.
        self.warn: Callable[[str], None] = lambda text: warn(f"{run.path}: {text}")
        self.instances = empty_index(run)
        self._scores_of_run = query.scored.of_run(run)
        self.tally = Tally(columns={*query.tested.of_run(run), *self._scores_of_run})
        # The requests of `call_model` that belong to no instance.
        self.calls: list[ModelCall] = []
        self._on_scores = query.tested.under(["stats"])
        self._on_states = query.tested.under(set(RECORD_ROOTS) - {"stats"})
        # Lifting takes time, and matters only for `data`.
        all_roots = roots | query.tested.roots | query.scored.roots
        self._lifts = query.layouts is not None and "data" in all_roots
        self._adders = adders(run, roots, self.warn)
        self._tested_adders = adders(run, query.tested.roots, self.warn)
        self._scored_adders = adders(run, query.scored.roots, self.warn)
        # By instance number.
        self._labels: list[Row] = []
        self._function_scores: dict[str, dict[int, list[float]]] = {
            name: defaultdict(list) for name in query.metrics.functions
        }
        self._column_scores: dict[str, dict[int, list[float]]] = {
            name: defaultdict(list) for name in query.scored.names
        }
        self._scores: Scores | None = None

    def states(self) -> Iterator[tuple[int, StateView, bool]]:
        """Each state, with its instance's number and whether it meets the conditions on states."""
        query, run, join = self._query, self.run, Join(self.run)
        functions = query.metrics.functions
        lift = DataLifter.of(run, query.layouts or {}) if self._lifts else None
        add_labels = self._label_adder(query.labels) if query.labels else None
        states: Iterator[Any] = (
            states_of(run, tokens=True, advance=self._advance, calls=self.calls)
            if functions
            else state_views(run, self._advance, self.calls)
        )
        for position, stored in enumerate(states):
            state: StateView = lift(stored) if lift else stored
            number = self.instances.add(state)
            if add_labels and number == len(self._labels):
                add_labels(number, state)
            meets = not self._on_states or self._holds(
                self.row_of(number, state, self._tested_adders), self._on_states
            )
            if self._column_scores:
                self._add_column_scores(number, state, meets)
            yield number, state, meets
            # The functions come last, so that what they do to a record changes no column.
            if functions and meets:
                record = JoinedRecord(stored, position, join)
                for name, function in functions.items():
                    score = function_score(name, function, record, run.path)
                    if score is not None:
                        self._function_scores[name][number].append(score)
                # Callers pause the collector, since reading leaves no cycles. A function may.
                if position % _RECORDS_BETWEEN_COLLECTIONS == 0:
                    gc.collect(0)
        for warning in lift.warnings() if lift else ():
            self.warn(warning)

    def row_of(self, number: int, state: StateView, fill: Sequence[Adder] | None = None) -> Row:
        """The columns of a state. ``fill`` gives others than those that start with ``roots``."""
        row: Row = {}
        for add in self._adders if fill is None else fill:
            add(row, state)
        row["id_occurrence"] = self.instances.occurrences[number]
        if number < len(self._labels):
            row |= self._labels[number]
        return row

    def read_scores(
        self, wants: Callable[[str], bool], metrics: Sequence[Metric], *, in_memory: bool
    ) -> None:
        """Read the ``stats.*`` columns that the caller ``wants``, and those that are tested."""
        of_functions = set(map(stat_column, self._function_scores))

        def key_of(name: str) -> str | None:
            column = stat_column(name)
            is_wanted = wants(column) or self._query.tested.owners(column)
            return column if is_wanted and column not in of_functions else None

        if self.run.first_of(SCORE_FILES):
            derived = [*metrics, *metrics_named(self._on_scores)]
            self._scores = Scores(
                self.run,
                self.instances,
                key_of,
                derived,
                in_memory=in_memory,
                advance=self._advance,
            )

    def scores_of(self, number: int) -> Row:
        """An instance's ``stats.*`` columns. That of a function is its mean over the records."""
        stats = self._scores.of(number) if self._scores else {}
        for name, by_instance in self._function_scores.items():
            if scores := by_instance.get(number):
                stats[stat_column(name)] = sum(scores) / len(scores)
        return stats

    def column_scores_of(self, number: int) -> Row:
        """An instance's mean over its records, for each column that is a metric."""
        means = {name: column_score(values[0]) for name, values in self._scores_of_run.items()}
        for name, by_instance in self._column_scores.items():
            if scores := by_instance.get(number):
                means[name] = sum(scores) / len(scores)
        return means

    def meets(self, stats: Row) -> bool:
        """Whether an instance with these ``stats.*`` columns meets the conditions on them."""
        return not self._on_scores or self._holds(stats, self._on_scores)

    def finish(self) -> None:
        """Pass on the warnings of the scores and let go of them, once all have been asked for."""
        if self._scores:
            for warning in self._scores.warnings:
                self._warn(f"{self._scores.location}: {warning}")
        self._scores = None

    def _add_column_scores(self, number: int, state: StateView, meets: bool) -> None:
        for column, value in self.row_of(number, state, self._scored_adders).items():
            for name in self._query.scored.owners(column):
                self.tally.columns.add(name)
                if meets and (score := column_score(value)) is not None:
                    self._column_scores.setdefault(name, defaultdict(list))[number].append(score)

    def _holds(self, row: Row, names: list[str]) -> bool:
        values = self._query.tested.of_row(row)
        self.tally.columns.update(values)
        return self._query.where.holds(values, names)

    def _label_adder(self, labels: Labels) -> Callable[[int, StateView], None]:
        of_run = run_columns(self.run) | {"short_task": short_task_name(self.run.spec)}
        fill = adders(self.run, set(labels.needs), self.warn)

        def add_labels(number: int, state: StateView) -> None:
            keys = of_run | self.row_of(number, state, fill)
            self._labels.append(labels.match(keys, self.tally.labels))

        return add_labels


def files_read(run: RunFolder, *, with_stats: bool) -> list[str]:
    """The names of the files that a pass opens, apart from the spec."""
    kinds = [RECORD_FILES, *([SCORE_FILES, ["stats.json"]] if with_stats else [])]
    return list(dict.fromkeys(filter(None, map(run.first_of, kinds))))


@contextmanager
def suggesting_columns(
    runs: Runs, layouts: Mapping[str, Layout] | None, labels: Labels | None
) -> Iterator[None]:
    """Give an unknown column's error the nearest name among the columns of the runs."""
    try:
        yield
    except UnknownColumnError as error:
        known = [*error.known, *sampled_columns(runs, layouts, labels)]
        raise UnknownColumnError(error.name, known) from None


def sampled_columns(
    runs: Runs, layouts: Mapping[str, Layout] | None, labels: Labels | None
) -> list[str]:
    columns = dict.fromkeys(name for _, row in sampled_rows(runs, layouts, labels) for name in row)
    return [general_name(column).removeprefix("spec.") for column in columns]


def sampled_rows(
    runs: Runs, layouts: Mapping[str, Layout] | None, labels: Labels | None
) -> Iterator[tuple[RunFolder, Row]]:
    """The first records of the first runs, each with its run. They only suggest a name."""
    no_columns = Columns((), ())
    query = RecordQuery(MetricSources(), Where({}), no_columns, no_columns, labels, layouts)
    with suppress(CompatError):
        for run in islice(search_runs(runs, RunFilter(), _ignore, _ignore), _RUNS_SAMPLED):
            with suppress(CompatError):
                reading = RunPass(run, query, set(RECORD_ROOTS), _ignore)
                for number, state, _ in islice(reading.states(), _RECORDS_SAMPLED):
                    yield run, reading.row_of(number, state)
            with suppress(CompatError):
                yield run, {stat_column(stat.name.name): None for stat in run.load("stats.json")}
            yield (
                run,
                run_columns(run)
                | spec_columns(run)
                | dict.fromkeys(labels.columns if labels else ()),
            )


def _ignore(message: object) -> None:
    """For the faults of a sample, which are reported where the runs are really read."""
