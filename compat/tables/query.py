"""What to read of a run's instances, and the one pass over a run that reads it.

Tables, scores, comparisons and the report all get their instances from ``RunPass``.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, product
from typing import Any, Literal, NamedTuple

from compat.codec import collector_paused
from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.model import ModelCall, PerturbationDescription
from compat.model.notes import Notes, did_you_mean, some_of
from compat.records.answers import problem_of
from compat.records.content import Content
from compat.records.decode import StateView
from compat.records.join import Join, JoinedRecord
from compat.records.metrics import DAMAGED, Metric, as_score
from compat.records.run_files import RECORD_FILES, SCORE_FILES
from compat.records.scores import Disagreement, MeanCheck, Scores
from compat.records.states import DataLifter, empty_index, state_views, states_of
from compat.runs.filters import RunFilter
from compat.runs.find import Runs, search_runs
from compat.runs.names import short_task_name
from compat.runs.run import RunFolder
from compat.steps.helm_layouts import BUILT_IN_LAYOUTS
from compat.steps.layouts import Layout, read_layouts
from compat.storage.decoding import Advance
from compat.tables.columns import (
    RECORD_ROOTS,
    Row,
    adders,
    metric_of,
    metrics_named,
    root_of,
    run_columns,
    spec_columns,
    stat_column,
)
from compat.tables.labels import Labels, LabelSource, LabelTally, read_labels
from compat.tables.metric_sources import MetricError as MetricError
from compat.tables.metric_sources import Metrics, MetricSources, function_score
from compat.tables.selection import (
    SETTING_ROOTS,
    Columns,
    UnknownColumnError,
    Values,
    distinct,
    general_name,
    nearest_column,
)
from compat.tables.where import Conditions, Where
from compat.values import exact_text

# How much is read to suggest a column's name or value.
_RUNS_SAMPLED = 10
_RECORDS_SAMPLED = 200


class InstanceRow(NamedTuple):
    """One trial of one question of a run, perturbed or not."""

    # Its place among the instances of the run.
    number: int
    instance_id: str | int | None
    # 0 for the first instance with this id, trial and perturbation, 1 for the second.
    id_occurrence: int
    trial: int
    split: str | None
    sub_split: str | None
    perturbation: str | None
    # Text that two perturbations share if their parameters are the same.
    perturbation_settings: str
    # The id, and which of the questions with that id. Its trials and perturbed copies share it.
    question: tuple[str, int]
    # By metric. One that is absent or damaged has no key.
    scores: dict[str, float]
    values: Values
    requests: int
    # A key of `PROBLEMS` for each request that got no proper answer.
    problems: tuple[str, ...]
    content: Content | None

    def slices(self, by: Sequence[str]) -> list[tuple[Any, ...]]:
        """The values of each slice that it counts under: several, if a column holds a list."""
        return list(product(*(self.values.get(name, (None,)) for name in by)))


@dataclass
class Tally:
    """What one run showed of the labels and conditions. ``Query.check`` adds these up."""

    labels: LabelTally = field(default_factory=LabelTally)
    # The tested columns that had a value.
    columns: set[str] = field(default_factory=set)


class RunInstances(NamedTuple):
    """The instances of a run that meet the conditions, with or without a score."""

    instances: list[InstanceRow]
    notes: Notes
    # The stats whose scores, over all instances, do not give the mean in `stats.json`.
    disagreements: dict[str, Disagreement]
    # The requests of `call_model` that belong to no instance.
    calls: list[ModelCall]
    tally: Tally


@dataclass(frozen=True)
class Query:
    """Which scores and columns to read of which instances.

    It can be sent to another process, unless it ``has_functions``.

    >>> from compat import open_run
    >>> query = Query.of(["exact_match"], ["temperature"], "perturbation=")
    >>> first = query.read(open_run("fixtures/legacy/0.5.16/runs/v1/perturbed")).instances[0]
    >>> list(first.scores), first.values
    (['exact_match'], {'temperature': (0.0,)})
    """

    metrics: MetricSources
    columns: Columns
    where: Where
    # The columns that `where` tests, and those that are metrics.
    tested: Columns
    scored: Columns
    labels: Labels | None
    # None where `data` is not to be lifted.
    layouts: Mapping[str, Layout] | None
    contents: bool | Literal["input"]

    @classmethod
    def of(
        cls,
        metrics: Metrics = None,
        columns: Iterable[str] = (),
        where: Conditions = None,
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
        known_layouts = _layouts_to_lift(lift_data, layouts)
        with suggesting_columns(runs, known_layouts, sheet):
            named = Columns(columns, RECORD_ROOTS)
            tested = Columns(conditions.names, roots)
        scored = Columns(sources.columns, RECORD_ROOTS)
        for group in (named, tested, scored):
            _require_labels(group, sheet)
        return cls(sources, named, conditions, tested, scored, sheet, known_layouts, contents)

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

    def collector_paused(self) -> AbstractContextManager[None]:
        """Reading leaves no cycles to collect, but a user's function may."""
        return nullcontext() if self.has_functions else collector_paused()

    def passes_run(self, run: RunFolder) -> bool:
        """Whether the run meets the conditions on its own columns and settings."""
        values = self.tested.of_run(run)
        if "task" in values:
            values["task"] += (short_task_name(run.spec),)
        return self.where.holds(values, self.tested.under(SETTING_ROOTS))

    def files(self, run: RunFolder) -> list[str]:
        """The names of the files that ``read`` opens, apart from the spec."""
        kinds = [RECORD_FILES, *([SCORE_FILES, ["stats.json"]] if self._needs_stats else [])]
        return list(dict.fromkeys(filter(None, map(run.first_of, kinds))))

    def read(
        self,
        run: RunFolder,
        on_state: Callable[[int, StateView], None] | None = None,
        advance: Advance | None = None,
    ) -> RunInstances:
        """Read the run once. Raises ``CompatError`` if one of its files is absent or damaged.

        ``on_state`` is shown every request state, with the number of its instance.
        """
        notes = Notes()
        reading = RunPass(run, self, self.columns.roots | self.scored.roots, notes.add, advance)
        if not self.passes_run(run):
            return RunInstances([], notes, {}, [], reading.tally)
        builder = _InstanceRows(self, reading, notes)
        for number, state, meets in reading.states():
            if on_state:
                on_state(number, state)
            builder.add(number, state, meets)
        if self._needs_stats:
            derived = [*self.metrics.stats, *metrics_named(self.columns.under(["stats"]))]
            reading.read_scores(builder.wants_stat, derived, in_memory=True)
        instances = list(builder.rows())
        reading.finish()
        disagreements = builder.check.disagreements(run)
        return RunInstances(instances, notes, disagreements, reading.calls, reading.tally)

    def check(self, tallies: Iterable[Tally], runs: Runs = ()) -> list[str]:
        """After the last run: the notes on the labels.

        Raises ``CompatError`` if the labels fit no run, or if a condition excluded nothing because
        no row has its column.
        """
        listed = list(tallies)
        for name in self.unseen_columns(listed):
            if all(condition.is_negative for condition in self.where.conditions[name]):
                raise self.unknown_column(name, runs)
        return self.labels.check([tally.labels for tally in listed]) if self.labels else []

    def unseen_columns(self, tallies: Sequence[Tally]) -> list[str]:
        """The nested columns that are tested and that no row had, which suggests a misspelling."""
        seen = {name for tally in tallies for name in tally.columns}
        nested = [name for name in self.where.names if name != root_of(name)]
        return [name for name in nested if tallies and name not in seen]

    def unknown_column(self, name: str, runs: Runs) -> CompatError:
        """The error for a column that no row has, with the nearest name among those of the runs."""
        return UnknownColumnError(name, _sampled_columns(runs, self.layouts, self.labels))

    def nearest_column(self, name: str, runs: Runs) -> str:
        """The end of a message about such a column."""
        return nearest_column(name, _sampled_columns(runs, self.layouts, self.labels))

    def why_no_instances(self, runs: Runs) -> CompatError:
        """The error for conditions that no instance meets, with the nearest column or value."""
        rows = list(_sampled_rows(runs, self.layouts, self.labels))
        for name, conditions in self.where.conditions.items():
            sampled = (self.tested.of_run(run) | self.tested.of_row(row) for run, row in rows)
            values = [str(value) for found in sampled for value in found.get(name, ())]
            if not values and name != root_of(name) and root_of(name) != "stats":
                return UnknownColumnError(
                    name, (general_name(key) for _, row in rows for key in row)
                )
            texts = [condition.text for condition in conditions if condition.operator == "="]
            if texts and values and not set(texts) & set(values):
                hint = did_you_mean(texts[0], values) or f". Its values include {some_of(values)}"
                return CompatError(f"no instance has {self.where}{hint}")
        return CompatError(f"no instance has {self.where}")

    @property
    def _needs_stats(self) -> bool:
        roots = self.columns.roots | self.tested.roots
        return self.metrics.every_stat or bool(self.metrics.stats) or "stats" in roots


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
        self.instances = empty_index(run)
        self.tally = Tally(columns=set(query.tested.of_run(run)))
        # The requests of `call_model` that belong to no instance.
        self.calls: list[ModelCall] = []
        self._on_scores = query.tested.under(["stats"])
        self._on_states = query.tested.under(set(RECORD_ROOTS) - {"stats"})
        # Lifting takes time, and matters only for `data`.
        self._lifts = query.layouts is not None and "data" in roots | query.tested.roots
        self._adders = adders(run, roots, self.warn)
        self._tested_adders = adders(run, query.tested.roots, self.warn)
        # By instance number.
        self._labels: list[Row] = []
        self._function_scores: dict[str, dict[int, list[float]]] = {
            name: defaultdict(list) for name in query.metrics.functions
        }
        self._scores: Scores | None = None

    def warn(self, text: str) -> None:
        self._warn(f"{self.run.path}: {text}")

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
                self._row(self._tested_adders, number, state), self._on_states
            )
            yield number, state, meets
            # The functions come last, so that what they do to a record changes no column.
            if functions and meets:
                record = JoinedRecord(stored, position, join)
                for name, function in functions.items():
                    score = function_score(name, function, record, run.path)
                    if score is not None:
                        self._function_scores[name][number].append(score)
        for warning in lift.warnings() if lift else ():
            self.warn(warning)

    def row_of(self, number: int, state: StateView) -> Row:
        return self._row(self._adders, number, state)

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

    def meets(self, stats: Row) -> bool:
        """Whether an instance with these ``stats.*`` columns meets the conditions on them."""
        return not self._on_scores or self._holds(stats, self._on_scores)

    def finish(self) -> None:
        """Pass on the warnings of the scores, once all of them have been asked for."""
        if self._scores:
            for warning in self._scores.warnings:
                self._warn(f"{self._scores.location}: {warning}")

    def _holds(self, row: Row, names: list[str]) -> bool:
        values = self._query.tested.of_row(row)
        self.tally.columns.update(values)
        return self._query.where.holds(values, names)

    def _row(
        self, fill: Sequence[Callable[[Row, StateView], None]], number: int, state: StateView
    ) -> Row:
        row: Row = {}
        for add in fill:
            add(row, state)
        row["id_occurrence"] = self.instances.occurrences[number]
        if number < len(self._labels):
            row |= self._labels[number]
        return row

    def _label_adder(self, labels: Labels) -> Callable[[int, StateView], None]:
        of_run = run_columns(self.run) | {"short_task": short_task_name(self.run.spec)}
        fill = adders(self.run, set(labels.needs), self.warn)

        def add_labels(number: int, state: StateView) -> None:
            keys = of_run | self._row(fill, number, state)
            self._labels.append(labels.match(keys, self.tally.labels))

        return add_labels


@dataclass(slots=True)
class _Requests:
    """What the requests of one instance have shown so far."""

    instance_id: str | int | None
    values: Values
    count: int = 0
    problems: tuple[str, ...] = ()
    content: Content | None = None
    meets: bool = False


class _InstanceRows:
    """Collects the requests of each instance during a pass, and then makes its row."""

    def __init__(self, query: Query, reading: RunPass, notes: Notes) -> None:
        self._query, self._reading, self._notes = query, reading, notes
        self._requests: list[_Requests] = []
        self._has_columns = not (query.columns.roots | query.scored.roots) <= {
            *SETTING_ROOTS,
            "stats",
        }
        # The values of the columns that are metrics, by name and by instance number.
        self._column_values: dict[str, dict[int, list[Any]]] = defaultdict(
            lambda: defaultdict(list)
        )
        names = [*(metric.label for metric in query.metrics.stats), *query.metrics.functions]
        self._metric_names = {stat_column(name): name for name in names}
        self.check = MeanCheck()

    def add(self, number: int, state: StateView, meets: bool) -> None:
        query, values = self._query, {}
        if self._has_columns:
            row = self._reading.row_of(number, state)
            values = query.columns.of_row(row)
            for column, value in row.items() if meets and query.scored.names else ():
                for name in query.scored.owners(column):
                    self._column_values[name][number].append(value)
        if number == len(self._requests):
            self._requests.append(_Requests(state.instance.id, values))
        requests = self._requests[number]
        if requests.values != values:
            requests.values = {
                name: distinct(*requests.values.get(name, (None,)), *values.get(name, (None,)))
                for name in requests.values | values
            }
        requests.count += 1
        requests.meets |= meets
        if problem := problem_of(state):
            requests.problems += (problem,)
        if query.contents:
            requests.content = self._content(state, requests.content)

    def wants_stat(self, column: str) -> bool:
        is_metric = self._query.metrics.every_stat or column in self._metric_names
        return is_metric or bool(self._query.columns.owners(column))

    def rows(self) -> Iterator[InstanceRow]:
        reading, columns = self._reading, self._query.columns
        index, of_run = reading.instances, columns.of_run(reading.run)
        questions, doubtful = index.questions()
        if doubtful:
            reading.warn(
                f"several questions share an id ({some_of(doubtful)}), and the files cannot tell "
                "whose a perturbed copy is. It is counted with the question that comes before it"
            )
        all_stats = [reading.scores_of(number) for number in range(len(self._requests))]
        of_columns = self._column_scores(all_stats)
        for number, (requests, stats) in enumerate(zip(self._requests, all_stats, strict=True)):
            (name, trial, _), splits = index.keys[number], index.splits[number]
            perturbation = index.perturbation(number)
            scores = self._usable_scores(stats, None if perturbation else (splits, trial))
            if not (requests.meets and reading.meets(stats)):
                continue
            for metric, by_instance in of_columns.items():
                if number in by_instance:
                    scores[metric] = by_instance[number]
            values = of_run | requests.values
            yield InstanceRow(
                number,
                requests.instance_id,
                index.occurrences[number],
                trial or 0,
                *splits,
                perturbation.name if perturbation else None,
                _settings_text(perturbation) if perturbation else "",
                (name, questions[number]),
                scores,
                values | columns.of_row(stats) if "stats" in columns.roots else values,
                requests.count,
                requests.problems,
                requests.content,
            )

    def _content(self, state: StateView, earlier: Content | None) -> Content:
        path = self._reading.run.path
        if self._query.contents == "input":
            return earlier or Content.of_input(state, path)
        content = Content.of(state, earlier, path)
        if self._reading.instances.hides_requests:
            return content._replace(prompt=None, completion=None)
        return content

    def _usable_scores(self, stats: Row, group: Any) -> dict[str, float]:
        """The metrics among an instance's stats. Stored ones also go to ``check``."""
        metrics, scores = self._query.metrics, {}
        for column, mean in stats.items():
            name = metric_of(column) if metrics.every_stat else self._metric_names.get(column)
            if name is None or mean is None:
                continue
            if as_score(mean) is None:
                self._notes.add(DAMAGED, self._reading.run.path)
                continue
            scores[name] = mean
            if name not in metrics.functions:
                self.check.add(name, group, mean)
        return scores

    def _column_scores(self, all_stats: list[Row]) -> dict[str, dict[int, float]]:
        """Each instance's mean of the columns that are metrics, unless the run has such a stat."""
        run, found = self._reading.run, dict[str, dict[int, float]]()
        for name, of_run in self._query.scored.of_run(run).items():
            self._column_values[name] = {number: list(of_run) for number in range(len(all_stats))}
        for name, by_instance in self._column_values.items():
            if any(stat_column(name) in stats for stats in all_stats):
                continue
            found[name] = {}
            for number, values in by_instance.items():
                present = [value for value in values if value not in (None, "", [], {})]
                if not all(
                    isinstance(value, (int, float)) and as_score(value) is not None
                    for value in present
                ):
                    self._notes.add(
                        f"values of {name} that are not finite numbers count as no score, in",
                        run.path,
                    )
                elif present:
                    found[name][number] = sum(present) / len(present)
        return found


@contextmanager
def suggesting_columns(
    runs: Runs, layouts: Mapping[str, Layout] | None, labels: Labels | None
) -> Iterator[None]:
    """Give an unknown column's error the nearest name among the columns of the runs."""
    try:
        yield
    except UnknownColumnError as error:
        known = [*error.known, *_sampled_columns(runs, layouts, labels)]
        raise UnknownColumnError(error.name, known) from None


def _sampled_columns(
    runs: Runs, layouts: Mapping[str, Layout] | None, labels: Labels | None
) -> list[str]:
    columns = dict.fromkeys(name for _, row in _sampled_rows(runs, layouts, labels) for name in row)
    return [general_name(column).removeprefix("spec.") for column in columns]


def _sampled_rows(
    runs: Runs, layouts: Mapping[str, Layout] | None, labels: Labels | None
) -> Iterator[tuple[RunFolder, Row]]:
    """The first records of the first runs, each with its run. They only suggest a name."""
    nothing = Columns((), ())
    query = Query(MetricSources(), nothing, Where({}), nothing, nothing, labels, layouts, False)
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


@cache
def _settings_text(perturbation: PerturbationDescription) -> str:
    """A word list is known by its file's name, since its folder differs between machines."""
    settings = unstructure(perturbation)
    for key, value in settings.items():
        if key.endswith("_file_path") and isinstance(value, str):
            settings[key] = re.split(r"[/\\]", value)[-1]
        elif isinstance(value, float) and value.is_integer():
            settings[key] = int(value)
    return exact_text(settings)
