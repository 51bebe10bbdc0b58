"""A query, and the one pass over a run that answers it for tables, scores and the report."""

import gc
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal

from compat.errors import CompatError
from compat.model import ModelCall
from compat.model.notes import did_you_mean, some_of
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
from compat.steps.lift import BUILT_IN_LAYOUTS, Layout, read_layouts
from compat.storage.decoding import Advance
from compat.tables.columns import (
    RECORD_ROOTS,
    Adder,
    Row,
    adders,
    metrics_named,
    root_of,
    run_columns,
    spec_columns,
    stat_column,
)
from compat.tables.labels import Labels, LabelSource, LabelTally, read_labels
from compat.tables.metric_sources import Metrics, MetricSources, column_score, function_score
from compat.tables.selection import SETTING_ROOTS, Columns, UnknownColumnError, general_name
from compat.tables.where import Conditions, Where

# How much is read to suggest a column's name or value, or to find a column in excluded runs.
_RUNS_SAMPLED = 10
_RECORDS_SAMPLED = 200
_RECORDS_BETWEEN_COLLECTIONS = 256
_NO_COLUMNS = Columns((), ())


@dataclass
class Tally:
    """What one run showed of the labels and conditions. ``Query.check`` adds these up."""

    labels: LabelTally = field(default_factory=LabelTally)
    # The tested and scored columns that the run has.
    columns: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Query:
    """Which scores and columns to read of which instances.

    It can be sent to another process, unless it ``has_functions``.
    """

    metrics: MetricSources
    where: Where
    labels: Labels | None
    # None where `data` is not to be lifted.
    layouts: Mapping[str, Layout] | None
    # The columns to give, those that `where` tests, and those that are metrics.
    columns: Columns = _NO_COLUMNS
    tested: Columns = _NO_COLUMNS
    scored: Columns = _NO_COLUMNS
    contents: bool | Literal["input"] = False

    @classmethod
    def of(
        cls,
        metrics: Metrics = None,
        columns: Iterable[str] = (),
        where: Conditions | Where = None,
        *,
        labels: "LabelSource | None" = None,
        lift_data: bool = True,
        layouts: str | os.PathLike[str] | None = None,
        contents: bool | Literal["input"] = False,
        runs: Runs = (),
        roots: Sequence[str] = RECORD_ROOTS,
    ) -> "Query":
        """Raises ``CompatError`` for an option that is wrong whatever the runs hold.

        With ``contents``, each instance gets the digests that pairing it needs, or only those of
        its input. ``runs`` are read only to suggest a name for an unknown column. ``roots`` are
        the first words of the columns that ``where`` may test.
        """
        sources, conditions = MetricSources.of(metrics), Where.of(where)
        sheet = None if labels is None else read_labels(labels)
        query = cls(sources, conditions, sheet, _layouts_to_lift(lift_data, layouts))
        try:
            named, tested = Columns(columns, RECORD_ROOTS), Columns(conditions.names, roots)
        except UnknownColumnError as error:
            raise query.unknown_column(error.name, runs, error.known) from None
        scored = Columns(sources.columns, RECORD_ROOTS)
        for group in (named, tested, scored):
            _require_labels(group, sheet)
        if sheet:
            sheet.require_numbers(sources.columns)
        return replace(query, columns=named, tested=tested, scored=scored, contents=contents)

    @property
    def metric_names(self) -> list[str]:
        return self.metrics.names

    @property
    def stat_metrics(self) -> list[Metric]:
        """The metrics that ``stats.json`` could have."""
        return self.metrics.stats

    @property
    def has_functions(self) -> bool:
        return bool(self.metrics.functions)

    @property
    def needs_stats(self) -> bool:
        roots = self.columns.roots | self.tested.roots
        return self.metrics.every_stat or bool(self.metrics.stats) or "stats" in roots

    def files(self, run: RunFolder, *, with_stats: bool = False) -> list[str]:
        """The names of the files that a pass over the run opens, apart from the spec."""
        stats_files = [SCORE_FILES, ["stats.json"]] if with_stats or self.needs_stats else []
        return list(dict.fromkeys(filter(None, map(run.first_of, [RECORD_FILES, *stats_files]))))

    def passes_run(self, run: RunFolder) -> bool:
        """Whether the run meets the conditions on its own columns and settings."""
        values = self.tested.of_run(run)
        if "task" in values:
            values["task"] += (short_task_name(run.spec),)
        return self.where.holds(values, self.tested.under(SETTING_ROOTS))

    def holds(self, row: Row, names: list[str], tally: Tally) -> bool:
        """Whether a row meets the conditions on these columns. ``tally`` notes those it has."""
        if not tally.columns.issuperset(names):
            tally.columns.update(*map(self.tested.owners, row))
        return not names or self.where.holds(self.tested.of_row(row), names)

    def check(self, tallies: Sequence[Tally], runs: Sequence[RunFolder]) -> list[str]:
        """After the last run: the notes on the labels.

        Raises ``CompatError`` if the labels fit no run, or if no row has a column that is a metric
        or that a condition was to exclude rows by.
        """
        for name in self.unseen_columns(tallies, runs):
            conditions = self.where.conditions.get(name, ())
            if all(condition.is_negative for condition in conditions):
                raise self.unknown_column(name, runs)
        return self.labels.check([tally.labels for tally in tallies]) if self.labels else []

    def unseen_columns(self, tallies: Sequence[Tally], runs: Sequence[RunFolder]) -> list[str]:
        """The tested or scored nested columns that no row had, which suggests a misspelling."""
        seen = {name for tally in tallies for name in tally.columns}
        seen.update(*map(self.tested.of_run, runs))
        # If no run met the conditions on settings, no other column was looked for.
        names = (
            [*self.tested.names, *self.scored.names]
            if tallies
            else self.tested.under(SETTING_ROOTS)
        )
        nested = [name for name in names if name != root_of(name)]
        if not seen.issuperset(nested):
            # The runs that a condition excludes were not read, and may be those with the column.
            for _, row in self._sampled_rows([run for run in runs if not self.passes_run(run)]):
                seen.update(*map(self.tested.owners, row))
        return [name for name in nested if name not in seen]

    def unknown_column(self, name: str, runs: Runs, known: Iterable[str] = ()) -> CompatError:
        """The error for a column that no row has, with the nearest of the runs' and ``known``."""
        return UnknownColumnError(name, [*known, *self.sampled_columns(runs)])

    def why_no_instances(self, runs: Runs) -> CompatError:
        """The error for conditions that no instance meets, with the nearest column or value."""
        rows = list(self._sampled_rows(runs))
        for name, conditions in self.where.conditions.items():
            sampled = (self.tested.of_run(run) | self.tested.of_row(row) for run, row in rows)
            values = [str(value) for found in sampled for value in found.get(name, ())]
            if not values and name != root_of(name) and root_of(name) != "stats":
                return self.unknown_column(name, runs)
            texts = [condition.text for condition in conditions if condition.operator == "="]
            if texts and values and not set(texts) & set(values):
                hint = did_you_mean(texts[0], values) or f". Its values include {some_of(values)}"
                return CompatError(f"no instance has {self.where}{hint}")
        return CompatError(f"no instance has {self.where}")

    def sampled_columns(self, runs: Runs) -> list[str]:
        """The columns of the first records of the first runs. They only suggest a name."""
        columns = dict.fromkeys(name for _, row in self._sampled_rows(runs) for name in row)
        columns |= dict.fromkeys(self.labels.columns if self.labels else ())
        return [general_name(column).removeprefix("spec.") for column in columns]

    def _sampled_rows(self, runs: Runs) -> Iterator[tuple[RunFolder, Row]]:
        """Faults are passed over, since they are reported where the runs are really read."""

        def ignore(fault: object) -> None:
            pass

        unfiltered = Query(MetricSources(), Where({}), self.labels, self.layouts)
        with suppress(CompatError):
            for run in islice(search_runs(runs, RunFilter(), ignore, ignore), _RUNS_SAMPLED):
                with suppress(CompatError):
                    reading = RunPass(run, unfiltered, set(RECORD_ROOTS), ignore)
                    for number, state, _ in islice(reading.states(), _RECORDS_SAMPLED):
                        yield run, reading.row_of(number, state)
                with suppress(CompatError):
                    stats = run.load("stats.json")
                    yield run, {stat_column(stat.name.name): None for stat in stats}
                yield run, run_columns(run) | spec_columns(run)


def _require_labels(columns: Columns, labels: Labels | None) -> None:
    for name in columns.under(["labels"]):
        if labels is None:
            raise CompatError(f"the column {name} needs a sheet of labels; give it with --labels")
        if name != "labels.*" and not any(name in columns.owners(own) for own in labels.columns):
            raise UnknownColumnError(name, labels.columns)


def _layouts_to_lift(lift_data: bool, layouts: object) -> Mapping[str, Layout] | None:
    """The layouts that the options ``lift_data`` and ``layouts`` ask for, or None for none."""
    if not isinstance(layouts, (str, os.PathLike, type(None))):
        raise CompatError(f"layouts must be the path of a TOML file, not {layouts!r}")
    known = BUILT_IN_LAYOUTS | (read_layouts(os.fspath(layouts)) if layouts else {})
    return known if lift_data or layouts else None


class RunPass:
    """One pass over a run: its request states, each with its instance, and then their scores.

    ``row_of`` gives at least the columns that start with ``roots``. ``warn`` hears of values that
    are left out. Read ``states`` to their end before you ask for scores or ``calls``.
    """

    def __init__(
        self,
        run: RunFolder,
        query: Query,
        roots: set[str],
        warn: Callable[[str], None],
        advance: Advance | None = None,
    ) -> None:
        self.run, self._query, self._warn, self._advance = run, query, warn, advance
        # The adders keep this. A bound method would make a cycle, and callers pause the collector.
        self.warn: Callable[[str], None] = lambda text: warn(f"{run.path}: {text}")
        self.instances = empty_index(run)
        self._scored_settings = query.scored.of_run(run)
        self.tally = Tally(columns=set(self._scored_settings))
        # The requests of `call_model` that belong to no instance.
        self.calls: list[ModelCall] = []
        self._tested_stats = query.tested.under(["stats"])
        self._tested_of_states = query.tested.under(set(RECORD_ROOTS) - {"stats"})
        query_roots = query.tested.roots | query.scored.roots
        # Lifting takes time, and matters only for `data`.
        self._lifts = query.layouts is not None and "data" in roots | query_roots
        self._adders = adders(run, roots, self.warn)
        self._query_adders = adders(run, query_roots, self.warn)
        # By instance number: its labels, and its records' scores from functions and from columns.
        self._labels: list[Row] = []
        self._function_scores: dict[str, dict[int, list[float]]] = defaultdict(dict)
        self._column_scores: dict[str, dict[int, list[float]]] = defaultdict(dict)
        self._scores: Scores | None = None

    def states(self) -> Iterator[tuple[int, StateView, bool]]:
        """Each state, with its instance's number and whether it meets the conditions on states."""
        query, run, join = self._query, self.run, Join(self.run)
        functions = query.metrics.functions
        lift = DataLifter.of(run, query.layouts or {}) if self._lifts else None
        add_labels = self._label_adder(query.labels) if query.labels else None
        looks_at_columns = bool(self._tested_of_states or query.scored.names)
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
            meets = self._test_and_score(number, state) if looks_at_columns else True
            yield number, state, meets
            # The functions come last, so that what they do to a record changes no column.
            if functions and meets:
                record = JoinedRecord(stored, position, join)
                for name, function in functions.items():
                    if (score := function_score(name, function, record, run.path)) is not None:
                        self._function_scores[name].setdefault(number, []).append(score)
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
        of_functions = set(map(stat_column, self._query.metrics.functions))

        def key_of(name: str) -> str | None:
            column = stat_column(name)
            is_wanted = wants(column) or self._query.tested.owners(column)
            return column if is_wanted and column not in of_functions else None

        if self.run.first_of(SCORE_FILES):
            derived = [*metrics, *metrics_named(self._tested_stats)]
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
        for name in self._query.metrics.functions:
            if scores := self._function_scores[name].get(number):
                stats[stat_column(name)] = sum(scores) / len(scores)
        return stats

    def column_scores_of(self, number: int) -> Row:
        """An instance's mean over its records, for each column that is a metric."""
        means = {name: column_score(values[0]) for name, values in self._scored_settings.items()}
        for name, by_instance in self._column_scores.items():
            if scores := by_instance.get(number):
                means[name] = sum(scores) / len(scores)
        return means

    def meets(self, stats: Row) -> bool:
        """Whether an instance with these ``stats.*`` columns meets the conditions on them."""
        return self._query.holds(stats, self._tested_stats, self.tally)

    def finish(self) -> None:
        """Pass on the warnings of the scores and let go of them, once all have been asked for."""
        # Look for the tested stats in the excluded instances too, before calling one unknown.
        if not self.tally.columns.issuperset(self._tested_stats):
            for number in range(len(self.instances.keys)):
                self.meets(self.scores_of(number))
        if self._scores:
            for warning in self._scores.warnings:
                self._warn(f"{self._scores.location}: {warning}")
        self._scores = None

    def _test_and_score(self, number: int, state: StateView) -> bool:
        """Whether the state meets the conditions. If so, its columns that are metrics count."""
        query, row = self._query, self.row_of(number, state, self._query_adders)
        meets = query.holds(row, self._tested_of_states, self.tally)
        for column, value in row.items() if query.scored.names else ():
            for name in query.scored.owners(column):
                self.tally.columns.add(name)
                if meets and (score := column_score(value)) is not None:
                    self._column_scores[name].setdefault(number, []).append(score)
        return meets

    def _label_adder(self, labels: Labels) -> Callable[[int, StateView], None]:
        of_run = run_columns(self.run) | {"short_task": short_task_name(self.run.spec)}
        fill = adders(self.run, set(labels.needs), self.warn)

        def add_labels(number: int, state: StateView) -> None:
            keys = of_run | self.row_of(number, state, fill)
            self._labels.append(labels.match(keys, self.tally.labels))

        return add_labels
