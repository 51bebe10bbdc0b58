"""The instances of a run with their scores, which all summaries and comparisons are made from."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Literal, NamedTuple

from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.model import ModelCall, PerturbationDescription
from compat.model.notes import Notes, did_you_mean, some_of
from compat.records.answers import problem_of
from compat.records.content import Content
from compat.records.decode import StateView
from compat.records.metrics import DAMAGED, Metric, as_score
from compat.records.scores import Disagreement, MeanCheck
from compat.runs.find import Runs
from compat.runs.run import RunFolder
from compat.steps.lift import BUILT_IN_LAYOUTS, Layout, read_layouts
from compat.storage.decoding import Advance
from compat.tables.columns import (
    RECORD_ROOTS,
    Row,
    metric_of,
    metrics_named,
    root_of,
    stat_column,
)
from compat.tables.labels import Labels, LabelSource, read_labels
from compat.tables.metric_sources import Metrics, MetricSources
from compat.tables.run_pass import (
    RecordQuery,
    RunPass,
    Tally,
    files_read,
    sampled_columns,
    sampled_rows,
    suggesting_columns,
)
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
class Query(RecordQuery):
    """Which scores and columns to read of which instances.

    It can be sent to another process, unless it ``has_functions``.

    >>> from compat import open_run
    >>> query = Query.of(["exact_match"], ["temperature"], "perturbation=")
    >>> first = query.read(open_run("fixtures/legacy/0.5.16/runs/v1/perturbed")).instances[0]
    >>> list(first.scores), first.values
    (['exact_match'], {'temperature': (0.0,)})
    """

    # The columns to give.
    columns: Columns
    contents: bool | Literal["input"]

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
        known_layouts = _layouts_to_lift(lift_data, layouts)
        with suggesting_columns(runs, known_layouts, sheet):
            named = Columns(columns, RECORD_ROOTS)
            tested = Columns(conditions.names, roots)
        scored = Columns(sources.columns, RECORD_ROOTS)
        for group in (named, tested, scored):
            _require_labels(group, sheet)
        if sheet:
            sheet.require_numbers(sources.columns)
        return cls(sources, conditions, tested, scored, sheet, known_layouts, named, contents)

    @property
    def metric_names(self) -> list[str]:
        return self.metrics.names

    @property
    def stat_metrics(self) -> list[Metric]:
        """The metrics that ``stats.json`` could have."""
        return self.metrics.stats

    def files(self, run: RunFolder) -> list[str]:
        """The names of the files that ``read`` opens, apart from the spec."""
        return files_read(run, with_stats=self._needs_stats)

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
        reading = RunPass(run, self, self.columns.roots, notes.add, advance)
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

        Raises ``CompatError`` if the labels fit no run, or if no row has a column that is a metric
        or that a condition was to exclude rows by.
        """
        listed = list(tallies)
        for name in self.unseen_columns(listed, runs):
            conditions = self.where.conditions.get(name, ())
            if all(condition.is_negative for condition in conditions):
                raise self.unknown_column(name, runs)
        return self.labels.check([tally.labels for tally in listed]) if self.labels else []

    def unseen_columns(self, tallies: Sequence[Tally], runs: Runs) -> list[str]:
        """The tested or scored nested columns that no row had, which suggests a misspelling."""
        seen = {name for tally in tallies for name in tally.columns}
        nested = [name for name in (*self.where.names, *self.scored.names) if name != root_of(name)]
        if not tallies or seen.issuperset(nested):
            return []
        # Another condition may have excluded every row before this one was tested.
        for _, row in sampled_rows(runs, self.layouts, self.labels):
            for column in row:
                seen.update(self.tested.owners(column), self.scored.owners(column))
        return [name for name in nested if name not in seen]

    def unknown_column(self, name: str, runs: Runs) -> CompatError:
        """The error for a column that no row has, with the nearest name among those of the runs."""
        return UnknownColumnError(name, sampled_columns(runs, self.layouts, self.labels))

    def nearest_column(self, name: str, runs: Runs) -> str:
        """The end of a message about such a column."""
        return nearest_column(name, sampled_columns(runs, self.layouts, self.labels))

    def why_no_instances(self, runs: Runs) -> CompatError:
        """The error for conditions that no instance meets, with the nearest column or value."""
        rows = list(sampled_rows(runs, self.layouts, self.labels))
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
        self._has_columns = not query.columns.roots <= {*SETTING_ROOTS, "stats"}
        names = [*(metric.label for metric in query.metrics.stats), *query.metrics.functions]
        self._metric_names = {stat_column(name): name for name in names}
        self._hides_requests = reading.instances.hides_requests
        self._has_stats_file = "stats.json" in reading.run.files
        self.check = MeanCheck()

    def add(self, number: int, state: StateView, meets: bool) -> None:
        query = self._query
        values = (
            query.columns.of_row(self._reading.row_of(number, state)) if self._has_columns else {}
        )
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
        # A run's own stat comes before a column of the same name.
        scored_columns = [
            name
            for name in self._query.scored.names
            if not any(stat_column(name) in stats for stats in all_stats)
        ]
        for number, (requests, stats) in enumerate(zip(self._requests, all_stats, strict=True)):
            (name, trial, _), splits = index.keys[number], index.splits[number]
            perturbation = index.perturbation(number)
            scores = self._usable_scores(stats, None if perturbation else (splits, trial))
            if not (requests.meets and reading.meets(stats)):
                continue
            if scored_columns:
                scores |= self._column_scores(number, scored_columns)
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
        if self._hides_requests:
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
            if self._has_stats_file and name not in metrics.functions:
                self.check.add(name, group, mean)
        return scores

    def _column_scores(self, number: int, names: list[str]) -> dict[str, float]:
        means, scores = self._reading.column_scores_of(number), {}
        for name in names:
            if as_score(mean := means.get(name)) is not None:
                scores[name] = means[name]
            elif mean is not None:
                note = f"values of {name} that are not finite numbers count as no score, in"
                self._notes.add(note, self._reading.run.path)
        return scores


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
