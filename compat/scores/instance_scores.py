"""The scores of each instance of a run, which slices, ranks and comparisons are made from."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple

from compat.convert.fast import unstructure
from compat.model import ModelCall, PerturbationDescription
from compat.model.notes import Notes, some_of
from compat.records.content import Content
from compat.records.metrics import DAMAGED, Metric, as_score
from compat.records.outcomes import problem_of
from compat.records.scores import Scores
from compat.records.views import StateView
from compat.runs.folder import RunFolder
from compat.scores.specs import spec_of
from compat.steps.layouts import Layout
from compat.storage.decoding import Advance
from compat.tables import columns
from compat.tables.reading import RunReading, run_meets
from compat.tables.request import layouts_to_lift
from compat.tables.where import Columns, Conditions, Values, Where, distinct
from compat.values import exact_text

# Metrics that are often computed over all instances at once, although each instance has a score.
_OF_A_CORPUS = re.compile("bleu|chrf|corpus|m[ai]cro|pearson|spearman|matthews|auc", re.IGNORECASE)


class InstanceScore(NamedTuple):
    """One trial of one question of a run, perturbed or not."""

    # Its place among the instances of the run.
    number: int
    instance_id: str | int | None
    # 0 for the first instance with this id, trial and perturbation, 1 for the second.
    id_occurrence: int
    trial: int
    split: str | None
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

    def cluster(self, task: str) -> Hashable:
        """The same for every trial and perturbation of the question, in every run on the task."""
        return task, *self.question

    def slices(self, by: Sequence[str]) -> list[tuple[Any, ...]]:
        """The values of each slice that it counts under: several, if a column holds a list."""
        return list(product(*(self.values.get(name, (None,)) for name in by)))


def cluster_means(scores: Iterable[tuple[Hashable, float]]) -> list[float]:
    """One value for each question. Its trials and perturbations are not independent samples."""
    listed = list(scores)
    if len(single := dict(listed)) == len(listed):
        return list(map(float, single.values()))
    clusters: dict[Hashable, list[float]] = {}
    for cluster, score in listed:
        clusters.setdefault(cluster, []).append(score)
    return list(map(fmean, clusters.values()))


class RunScores(NamedTuple):
    """The instances of a run that meet the conditions, with or without a score."""

    instances: list[InstanceScore]
    notes: Notes
    # For each metric whose per-instance scores must not be averaged, the reason.
    not_means: dict[str, str]
    # The requests of `call_model` that belong to no instance.
    calls: list[ModelCall]


@dataclass
class _Requests:
    """What the requests of one instance have shown so far."""

    instance_id: str | int | None
    values: Values
    count: int = 0
    problems: tuple[str, ...] = ()
    content: Content | None = None
    is_chosen: bool = False


@dataclass(frozen=True)
class ScoreQuery:
    """Which scores and columns to read of each instance. It can be sent to another process.

    >>> from compat import open_run
    >>> query = ScoreQuery.of(["exact_match"], ["temperature"], "perturbation=")
    >>> first = query.read(open_run("fixtures/legacy/0.5.16/runs/v1/perturbed")).instances[0]
    >>> list(first.scores), first.values
    (['exact_match'], {'temperature': (0.0,)})
    """

    # None for every metric that the instances have.
    metrics: tuple[Metric, ...] | None
    by: Columns
    where: Where
    layouts: Mapping[str, Layout] | None
    contents: bool

    @classmethod
    def of(
        cls,
        metrics: Iterable[str] | None = None,
        by: Iterable[str] = (),
        where: Conditions = None,
        lift_data: bool = True,
        layouts: str | os.PathLike[str] | None = None,
        contents: bool = False,
    ) -> "ScoreQuery":
        """With ``contents``, each instance gets the digests that pairing it needs.

        Raises ``CompatError`` for a column or a condition that no run can have.
        """
        chosen, conditions = Columns(by, columns.RECORD_ROOTS), Where.of(where)
        # Lifting takes time, and matters only for `data`.
        needs_data = "data" in chosen.roots | Columns(conditions.wanted, columns.RECORD_ROOTS).roots
        known = layouts_to_lift(lift_data, layouts) if needs_data else None
        named = None if metrics is None else tuple(map(Metric.named, metrics))
        return cls(named, chosen, conditions, known, contents)

    def read(
        self,
        run: RunFolder,
        on_state: Callable[[int, StateView], None] | None = None,
        advance: Advance | None = None,
    ) -> RunScores:
        """Read the run once. Raises ``CompatError`` if one of its files is absent or damaged.

        ``on_state`` is shown every request state, with the number of its instance.
        """
        found = RunScores([], Notes(), {}, [])
        if not run_meets(run, self.where, columns.RECORD_ROOTS):
            return found
        reading = RunReading(run, self.where, self.layouts, found.notes.add, advance)
        requests = self._requests(reading, on_state)
        found.calls.extend(reading.calls)
        scores = self._scores(run, reading, found) if reading.has_scores else None
        index, of_run = reading.instances, self.by.of_run(run)
        questions, doubtful = index.questions()
        if doubtful:
            reading.warn(
                f"several questions share an id ({some_of(doubtful)}), and the files cannot tell "
                "whose a perturbed copy is. It is counted with the question that comes before it"
            )
        for number, each in enumerate(requests):
            stats = scores.of(number) if scores else {}
            if each.is_chosen and reading.meets(stats):
                (name, trial, _), perturbation = index.keys[number], index.perturbation(number)
                instance = InstanceScore(
                    number,
                    each.instance_id,
                    index.occurrences[number],
                    trial or 0,
                    index.splits[number][0],
                    perturbation.name if perturbation else None,
                    _settings_text(perturbation) if perturbation else "",
                    (name, questions[number]),
                    self._usable(stats, run, found.notes),
                    of_run | each.values | self.by.of_row(stats),
                    each.count,
                    each.problems,
                    each.content,
                )
                found.instances.append(instance)
        if scores:
            reading.report(scores)
        return found

    def _requests(
        self, reading: RunReading, on_state: Callable[[int, StateView], None] | None
    ) -> list[_Requests]:
        row_of, found = reading.row_maker(self.by.roots), list[_Requests]()
        for number, state, meets in reading.states():
            if on_state:
                on_state(number, state)
            values = self.by.of_row(row_of(number, state))
            if number == len(found):
                found.append(_Requests(state.instance.id, values))
            each = found[number]
            if each.values != values:
                each.values = {
                    name: distinct(*each.values.get(name, (None,)), *values.get(name, (None,)))
                    for name in each.values | values
                }
            each.count += 1
            each.is_chosen |= meets
            if problem := problem_of(state):
                each.problems += (problem,)
            if self.contents:
                each.content = Content.of(state, each.content)
                if reading.instances.hides_requests:
                    each.content = each.content._replace(prompt=None, completion=None)
        return found

    def _scores(self, run: RunFolder, reading: RunReading, found: RunScores) -> Scores:
        wanted = {columns.stat_column(metric.label) for metric in self.metrics or ()}
        named = {metric.name for metric in self.metrics or ()}
        uses_unitxt = any("Unitxt" in each.class_name for each in spec_of(run).metric_specs)

        def may_be_of_a_corpus(name: str) -> bool:
            return uses_unitxt or bool(_OF_A_CORPUS.search(name))

        scores = reading.scores(
            lambda column: self.metrics is None or column in wanted or bool(self.by.owners(column)),
            [*(self.metrics or ()), *columns.metrics_named(self.by.under(["stats"]))],
            may_be_of_a_corpus if self.metrics is None else named.__contains__,
        )
        for name, (of_instances, of_run) in scores.cross_check.disagreements().items():
            figures = f"they average {of_instances:.4g}, and stats.json has {of_run:.4g}"
            if may_be_of_a_corpus(name):
                found.not_means[name] = (
                    f"{name} is computed over the whole run, and is not a mean of its instances' "
                    f"scores: in {run.path} {figures}"
                )
            else:
                sentence = (
                    f"these are means of the instances' scores, and the whole run's {name} is not "
                    "such a mean (or stats.json is another run's)"
                )
                found.notes.add(sentence, f"in {run.path} {figures}")
        return scores

    def _usable(self, stats: Mapping[str, Any], run: RunFolder, notes: Notes) -> dict[str, float]:
        if self.metrics is None:
            named = {columns.metric_of(column): mean for column, mean in stats.items()}
        else:
            named = {m.label: stats.get(columns.stat_column(m.label)) for m in self.metrics}
        usable = {name: mean for name, mean in named.items() if as_score(mean) is not None}
        if any(mean is not None for name, mean in named.items() if name not in usable):
            notes.add(DAMAGED, run.path)
        return usable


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
