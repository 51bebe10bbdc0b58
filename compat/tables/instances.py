"""The instances of a run with their scores, which all summaries and comparisons are made from."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from compat.convert.fast import unstructure
from compat.model import ModelCall, PerturbationDescription
from compat.model.notes import Notes, some_of
from compat.records.answers import problem_of
from compat.records.content import Content
from compat.records.decode import StateView
from compat.records.metrics import DAMAGED, as_score
from compat.records.scores import Disagreement, MeanCheck
from compat.runs.run import RunFolder
from compat.storage.decoding import Advance
from compat.tables.columns import Row, metric_of, metrics_named, stat_column
from compat.tables.query import Query, RunPass, Tally
from compat.tables.selection import SETTING_ROOTS, Values, distinct
from compat.values import exact_text, identical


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


def read_instances(
    run: RunFolder,
    query: Query,
    on_state: Callable[[int, StateView], None] | None = None,
    advance: Advance | None = None,
) -> RunInstances:
    """Read a run that passes the query. Raises ``CompatError`` for an absent or damaged file.

    ``on_state`` is shown every request state, with the number of its instance.

    >>> from compat import open_run
    >>> run = open_run("fixtures/legacy/0.5.16/runs/v1/perturbed")
    >>> first = read_instances(run, Query.of(["exact_match"], ["temperature"])).instances[0]
    >>> list(first.scores), first.values
    (['exact_match'], {'temperature': (0.0,)})
    """
    notes = Notes()
    reading = RunPass(run, query, query.columns.roots, notes.add, advance)
    builder = _InstanceRows(query, reading, notes)
    for number, state, meets in reading.states():
        if on_state:
            on_state(number, state)
        builder.add(number, state, meets)
    if query.needs_stats:
        derived = [*query.metrics.stats, *metrics_named(query.columns.under(["stats"]))]
        reading.read_scores(builder.wants_stat, derived, in_memory=True)
    instances = list(builder.rows())
    reading.finish()
    disagreements = builder.check.disagreements(run)
    return RunInstances(instances, notes, disagreements, reading.calls, reading.tally)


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
        if not identical(requests.values, values):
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
