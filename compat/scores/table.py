"""The one table of scores. Every table by task, slice or rank, and every comparison, groups it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

from compat.errors import CompatError
from compat.model.notes import Notes, some_of
from compat.records.metrics import ANY, Metric
from compat.runs.names import short_task_names, task_of
from compat.runs.run import RunFolder
from compat.scores.intervals import Interval, Sample, Scale, scale_of
from compat.scores.metrics import main_metrics, most_common, unknown_metric
from compat.scores.reading import RunScores, count_by_model, read_run, requests_of
from compat.scores.rows import (
    file_names,
    rows_of,
    shared_specs,
    without_arguments,
)
from compat.scores.schema import Groups
from compat.scores.stats import SIZE
from compat.tables.columns import IDENTITY_ROOTS, RECORD_ROOTS, root_of
from compat.tables.instances import InstanceRow
from compat.tables.query import Query
from compat.tables.selection import UnknownColumnError
from compat.values import exact_text

T = TypeVar("T")

# Why a score has no value, or no interval.
NO_INSTANCE = "no instance has a score"
NO_INSTANCE_SCORES = "no per-instance scores"
NOT_THEIR_MEAN = "the per-instance scores do not give the mean in stats.json"
NOT_IN_FILES = "the run's files do not hold its instances"
_UNKNOWN_SIZES = "stats.json does not give the number of instances in each part of the score"
_SEVERAL_SPLITS = "the means of several splits in stats.json cannot be pooled"

# Any instance may lack a value here, so an empty column is no sign of a misspelling.
_MAY_BE_EMPTY = {*IDENTITY_ROOTS, "error", "finish_reason"}
_OF_THE_INSTANCE = {"input", "references", "data", "extra_data"}

# An instance id, and which of the questions with that id. Its trials and perturbed copies share it.
Question = tuple[str, int]
# Some rows of the table, by the index of their run.
Instances = Mapping[int, Sequence[InstanceRow]]


class RunPart(NamedTuple):
    """What one run holds of one metric on one split.

    That is its ``instances``, scored or not. If ``reason`` says why those cannot be used, it is
    only ``stats_mean``, where ``stats.json`` has one that applies.
    """

    run: int
    split: str | None
    instances: Sequence[InstanceRow] = ()
    stats_mean: float | None = None
    reason: str = ""

    def has_score(self, metric: str) -> bool:
        return self.stats_mean is not None or any(metric in row.scores for row in self.instances)


@dataclass(frozen=True)
class MeanScore:
    """One cell of a table, and the ``runs`` and ``instances`` behind it.

    ``n`` counts the instances that have a score, and is None for a value from ``stats.json``.
    ``unscored`` counts the others, and ``failed`` those with a failed request. ``reason`` says why
    there is no ``value`` or no ``interval``. ``rank`` is the best and the worst possible.
    """

    value: float | None = None
    interval: Interval | None = None
    method: str = ""
    n: int | None = None
    unscored: int = 0
    failed: int = 0
    reason: str = ""
    runs: Sequence[int] = ()
    instances: Instances = field(default_factory=dict, repr=False)
    rank: tuple[int, int] | None = None
    is_best: bool = False

    @property
    def remark(self) -> str:
        return gaps_text(self.unscored, self.failed)


class ScoreTable:
    """The scores of some runs, and the rules for which of them make a score.

    A run is named by its index in ``runs``, which also indexes ``rows`` and ``tasks``. ``cluster``
    names a column of the query whose values say which instances belong together. ``all_runs``
    also has the runs that the conditions exclude, whose settings they may name.
    """

    def __init__(
        self,
        runs: Sequence[RunScores],
        query: Query,
        groups: Groups | None,
        notes: Notes,
        *,
        cluster: str | None = None,
        all_runs: Sequence[RunFolder] = (),
    ) -> None:
        self.runs, self.query, self.groups, self.notes = runs, query, groups, notes
        self.cluster = cluster
        folders = [found.run for found in runs]
        self._specs = shared_specs(
            [found.spec for found in runs], [run.model for run in folders], self._have_same_data
        )
        self.tasks, self.task_names = list(map(task_of, self._specs)), short_task_names(self._specs)
        self.rows = rows_of(self._specs, folders)
        self._instance_metrics = [found.instance_metrics() for found in runs]
        self._scales: dict[str, Scale] = {}
        self._parts: dict[Hashable, tuple[list[RunPart], Notes]] = {}
        for found in runs:
            notes.extend(found.notes)
        tallies = [found.tally for found in runs if found.tally]
        for note in query.check(tallies, all_runs or folders) if tallies else ():
            notes.add(note)
        if cluster:
            self.require_column(cluster)

    @cached_property
    def has_perturbations(self) -> bool:
        return any(row.perturbation for row in self._all_instances())

    def for_metrics(self, make: Callable[[str], T], *, required: bool) -> dict[str, T]:
        """What ``make`` gives for each metric that the query names, or else for the main ones.

        A main metric for which it fails is left out with a note. With ``required``, a
        ``CompatError`` is raised if none is left.
        """
        if self.query.metric_names:
            return {metric: make(metric) for metric in self.query.metric_names}
        made, errors = {}, []
        for metric in most_common(map(self.main_metrics, range(len(self.runs))), self.notes):
            try:
                made[metric] = make(metric)
            except CompatError as error:
                errors.append(error)
                self.notes.add(f"{metric} has no table: {error}")
        if required and not made:
            raise errors[0] if errors else self.why_no_scores(None)
        return made

    def main_metrics(self, index: int) -> list[str]:
        """The metrics of one run that are shown unasked."""
        found = self.runs[index]
        in_stats = (name for name, means in found.stats.items() if means)
        available = dict.fromkeys([*self._instance_metrics[index], *in_stats])
        return main_metrics(found.spec, available, self.groups)

    def requests(self) -> dict[str, dict[str, int]]:
        """For each model, how many of its requests got no proper answer, by kind."""
        counts = (
            (found.run.model, requests_of(found.instances))
            for found in self.runs
            if found.instances and found.run.has_state
        )
        return count_by_model(counts, self.notes)

    def scale(self, metric: str) -> Scale:
        """The metric's scale. It rests on all scores, so every view gives the same intervals."""
        if metric not in self._scales:
            scores = {row.scores.get(metric) for row in self._all_instances()} - {None}
            means = (mean for found in self.runs for mean in found.stats.get(metric, {}).values())
            known = (score for score in scores or means if score is not None)
            schema = self.groups.schema if self.groups else None
            self._scales[metric] = scale_of(metric, known, schema, self.notes)
        return self._scales[metric]

    def parts(
        self,
        metric: str,
        by: Sequence[str] = (),
        notes: Notes | None = None,
        *,
        every_split: bool = False,
    ) -> list[RunPart]:
        """What counts towards a score: each task's main split, without perturbations.

        The query's conditions, the columns in ``by`` and the metric's name can choose otherwise.
        ``notes`` is told of runs that give nothing. Raises ``CompatError`` if no run gives
        anything, or if a task has no main split.
        """
        named = [*self.query.where.names, *by]
        keeps_perturbed = Metric.named(metric).perturbation is not None or any(
            root_of(name) == "perturbation" for name in named
        )
        every_split = every_split or "split" in named
        key = metric, keeps_perturbed, every_split
        if key not in self._parts:
            own_notes, parts = Notes(), []
            for index in range(len(self.runs)):
                parts += self._parts_of_run(index, metric, keeps_perturbed, own_notes)
            if not parts:
                raise self.why_no_scores(metric)
            self._parts[key] = (
                parts if every_split else self._on_main_split(metric, parts),
                own_notes,
            )
        parts, own_notes = self._parts[key]
        if notes is not None:
            notes.extend(own_notes)
        return parts

    def score(self, metric: str, parts: Sequence[RunPart], *, by_task: bool = True) -> MeanScore:
        """The mean of the tasks' means, or without ``by_task`` the mean over all their instances.

        The parts are those of one row, so each run is on another task. Only instances can be
        pooled, so a mean from ``stats.json`` always counts as one task.
        """
        runs = list(dict.fromkeys(part.run for part in parts))
        self._require_one_version(runs)
        if reason := next((part.reason for part in parts if part.reason), ""):
            if len(parts) > len(runs):
                return MeanScore(reason=_SEVERAL_SPLITS, runs=runs)
            means = [
                part.stats_mean if part.reason else self.score(metric, [part]).value
                for part in parts
            ]
            known = [mean for mean in means if mean is not None]
            return MeanScore(fmean(known) if known == means else None, reason=reason, runs=runs)
        instances: dict[int, list[InstanceRow]] = defaultdict(list)
        for part in parts:
            instances[part.run] += part.instances
        scored = {
            run: with_score
            for run, rows in instances.items()
            if (with_score := [row for row in rows if metric in row.scores])
        }
        unscored, failed = count_gaps(metric, parts)
        if not scored:
            return MeanScore(n=0, unscored=unscored, failed=failed, reason=NO_INSTANCE, runs=runs)
        sample = self.sample(metric, scored.items(), by_task=by_task)
        interval, _, method, reason = self.scale(metric).mean(sample)
        return MeanScore(
            sample.mean, interval, method, sample.size, unscored, failed, reason, runs, scored
        )

    def sample(
        self, metric: str, scored: Iterable[tuple[int, Sequence[InstanceRow]]], *, by_task: bool
    ) -> Sample:
        """One value for each question, in the order of the rows, from a run on each task."""
        means, clusters = [], []
        for run, rows in scored:
            means.append(_question_means(rows, metric))
            if self.cluster:
                last_rows = {row.question: row for row in rows}.values()
                clusters.append([self.cluster_of(run, row) for row in last_rows])
        sample = Sample.of(means, clusters or None)
        return sample if by_task else sample.pooled()

    def cluster_of(self, run: int, row: InstanceRow) -> Hashable:
        """The instance's value in the cluster's column, which an older run takes from the others.

        An instance that has a value in no run is a cluster of its own.
        """
        question = self.tasks[run], row.question
        value = row.values.get(self.cluster or "") or self._known_clusters.get(question)
        return exact_text(value or question)

    @cached_property
    def _known_clusters(self) -> dict[tuple[str, Question], tuple[Any, ...]]:
        return {
            (task, row.question): value
            for task, found in zip(self.tasks, self.runs, strict=True)
            for row in found.instances
            if (value := row.values.get(self.cluster or ""))
        }

    def lacks_columns(self, index: int, names: Sequence[str]) -> bool:
        """Whether a column is of the instances themselves, and the run has lost those."""
        run = self.runs[index].run
        is_needed = any(root_of(name) in _OF_THE_INSTANCE for name in names)
        return is_needed and not run.has_state and "instances.json" not in run.files

    def require_column(self, name: str) -> None:
        """Raise ``CompatError`` for a column in which no instance has a value."""
        has_rows = any(found.instances for found in self.runs)
        has_values = any(name in row.values for row in self._all_instances())
        if has_rows and not has_values and name not in _MAY_BE_EMPTY:
            raise self.query.unknown_column(name, [found.run for found in self.runs])

    def _require_one_version(self, runs: Iterable[int]) -> None:
        """Raise ``CompatError`` if one score would mix two versions of a file of questions."""
        versions: dict[str, str] = {}
        for run in runs:
            spec, task = self._specs[run], self.tasks[run]
            if "sha256" in spec.scenario_spec.args:
                other = versions.setdefault(task_of(without_arguments(spec, ["sha256"])), task)
                if other != task:
                    raise CompatError(
                        f"{self.task_names[other]} and {self.task_names[task]} are two versions of "
                        "one file; choose one with --where scenario_spec.args.sha256=DIGEST"
                    )

    def why_no_scores(self, metric: str | None) -> CompatError:
        """The error for a metric that gives nothing to average, or for runs that have none."""
        folders = [found.run for found in self.runs]
        has_instances = any(found.instances for found in self.runs)
        in_stats = [name for found in self.runs for name in found.stats]
        errors = [error for found in self.runs for error in found.errors]
        if errors and not has_instances and not in_stats:
            return errors[0]
        if self.query.where and not has_instances and (metric in (None, *in_stats) or not in_stats):
            return self.query.why_no_instances(folders)
        if any(metric in names for names in self._instance_metrics):
            return CompatError(
                f"only perturbed instances have a score for {metric}; "
                "choose them with --where perturbation=NAME or --by perturbation"
            )
        if metric is None:
            return CompatError("the runs have no scores; name a column or function with --metric")
        if not self._is_stat(metric):
            return self._why_no_numbers(metric)
        known = in_stats or read_run(folders[0], Query.of()).instance_metrics()
        columns = self.query.sampled_columns(folders)
        return unknown_metric(metric, (name for name in known if name != metric), columns)

    def _why_no_numbers(self, metric: str) -> CompatError:
        """The error for a column or a function that gave no score."""
        folders = [found.run for found in self.runs]
        if not any(found.has_instances for found in self.runs):
            return CompatError(f"{metric} needs the instances, and only stats.json was read")
        if metric in self.query.metrics.functions:
            return CompatError(f"{metric} gave no number for any instance")
        columns = self.query.sampled_columns(folders)
        if not any(map(self.query.scored.owners, columns)):
            return UnknownColumnError(metric, columns)
        return CompatError(
            f"{metric} gave no number for any instance; "
            "if the column holds text, slice by it with --by"
        )

    def _all_instances(self) -> Iterable[InstanceRow]:
        return chain.from_iterable(found.instances for found in self.runs)

    def _have_same_data(self, indices: list[int]) -> bool:
        """Whether runs that name different paths have the same file names, or share an input."""
        runs = [self.runs[index] for index in indices]
        if len({file_names(found.spec) for found in runs}) == 1:
            return True
        inputs = [{row.content.text for row in found.instances if row.content} for found in runs]
        return bool(set.intersection(*inputs) - {None})

    def _is_stat(self, metric: str) -> bool:
        """Whether ``stats.json`` could have it, which is not so for a column or a function."""
        is_named = any(stat.label == metric for stat in self.query.stat_metrics)
        return is_named or metric not in self.query.metric_names

    def _parts_of_run(
        self, index: int, metric: str, keeps_perturbed: bool, notes: Notes
    ) -> list[RunPart]:
        found, reason = self.runs[index], NO_INSTANCE_SCORES
        is_stat = self._is_stat(metric)
        if is_stat and (means := found.disagreements.get(Metric.named(metric).name)):
            reason = NOT_THEIR_MEAN
            figures = f"they average {means.of_instances:.4g}, and it has {means.of_run:.4g}"
            notes.add(
                f"{reason}, so they are out of date or {metric} is computed over a whole run",
                f"{found.run.path} ({figures})",
            )
        elif found.instances and self.lacks_columns(
            index, [*self.query.where.names, self.cluster or ""]
        ):
            splits = dict.fromkeys(row.split for row in found.instances)
            return [RunPart(index, split, reason=NOT_IN_FILES) for split in splits]
        elif metric in self._instance_metrics[index]:
            return self._parts_from_instances(index, keeps_perturbed)
        if is_stat and found.stats.get(metric):
            return self._parts_from_stats(index, metric, reason)
        # Where another run on the task has the metric, this one's instances count as unscored.
        on_task = (other for other, task in enumerate(self.tasks) if task == self.tasks[index])
        if found.instances and any(metric in self._instance_metrics[other] for other in on_task):
            return self._parts_from_instances(index, keeps_perturbed)
        if found.instances or not self.query.where:
            notes.add(f"runs without a score for {metric} are left out", found.run.path)
        return []

    def _parts_from_instances(self, index: int, keeps_perturbed: bool) -> list[RunPart]:
        by_split: dict[str | None, list[InstanceRow]] = defaultdict(list)
        for row in self.runs[index].instances:
            if keeps_perturbed or row.perturbation is None:
                by_split[row.split].append(row)
        return [RunPart(index, split, rows) for split, rows in by_split.items()]

    def _parts_from_stats(self, index: int, metric: str, reason: str) -> list[RunPart]:
        """The run's means in ``stats.json``. They apply only where whole splits are asked for."""
        found, where = self.runs[index], self.query.where
        of_instances = set(self.query.tested.under(RECORD_ROOTS)) - {"split"}
        conditions = {str(test) for name in of_instances for test in where.conditions[name]}
        # The means are those of the unperturbed instances, so that one condition changes nothing.
        applies = conditions <= {"perturbation="}
        if not applies and found.has_instances and not found.instances:
            return []
        return [
            RunPart(
                index,
                split,
                (),
                mean if applies else None,
                _UNKNOWN_SIZES if mean is None else reason,
            )
            for split, mean in found.stats[metric].items()
            if "split" not in where.names or where.holds({"split": (split,)}, ["split"])
        ]

    def _on_main_split(self, metric: str, parts: list[RunPart]) -> list[RunPart]:
        """The parts on each task's main split: the schema's, else test, else the only one."""
        splits: dict[str, dict[str | None, None]] = defaultdict(dict)
        preferred: dict[str, list[str]] = defaultdict(list)
        for part in parts:
            task, found = self.tasks[part.run], self.runs[part.run]
            if part.reason or part.has_score(metric):
                splits[task][part.split] = None
            if self.query.where:
                # A condition that no test instance meets must not make another split the main one.
                of_run = found.stats.get(metric) or found.stats.get(SIZE, {})
                splits[task] |= dict.fromkeys(filter(None, of_run))
            if self.groups:
                preferred[task] += (
                    own.split for own in self.groups.main_matchers(found.spec.groups)
                )
        main: dict[str, str | None] = {}
        for task, names in splits.items():
            choices = [name for name in (*preferred[task], "test") if name in names]
            if not choices and len(names) > 1:
                raise CompatError(
                    f"{self.task_names[task]} has the splits {some_of(map(str, names))}, and none "
                    "is the main one; choose one with --where split=NAME"
                )
            main[task] = next(iter(choices or names), None)
        chosen = [part for part in parts if part.split == main.get(self.tasks[part.run])]
        if not chosen:
            raise CompatError(
                f"no unperturbed instance of the main split is left with a score for {metric}; "
                "choose others with --where split=NAME or --where perturbation=NAME"
            )
        return chosen


def instance_key(row: InstanceRow) -> tuple[Question, str]:
    """What the trials of one instance share: its question and its perturbation."""
    return row.question, row.perturbation_settings


def _question_means(rows: Sequence[InstanceRow], metric: str) -> list[float]:
    """One value for each question. Its trials and perturbed copies are not independent."""
    if len({row.question for row in rows}) == len(rows):
        return [row.scores[metric] for row in rows]
    scores: dict[Question, list[float]] = defaultdict(list)
    for row in rows:
        scores[row.question].append(row.scores[metric])
    return list(map(fmean, scores.values()))


def gaps_text(unscored: int, failed: int) -> str:
    """Such as ``"15 unscored, 30 failed"``, or nothing."""
    counts = {"unscored": unscored, "failed": failed}
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)


def count_gaps(metric: str, parts: Iterable[RunPart]) -> tuple[int, int]:
    """How many instances have no score in any trial, and how many have a failed request."""
    unscored = failed = 0
    for part in parts:
        if lacking := {row.question for row in part.instances if metric not in row.scores}:
            scored = {row.question for row in part.instances if metric in row.scores}
            unscored += len(lacking - scored)
        failed += len(failed_questions(part))
    return unscored, failed


def failed_questions(part: RunPart) -> set[Question]:
    return {row.question for row in part.instances if "failed" in row.problems}


def main_scores(run: RunFolder, groups: Groups | None, notes: Notes) -> list[dict[str, Any]]:
    """The ``name``, ``split`` and ``mean`` of the run's main metrics.

    The instances are read only if there is no ``stats.json``. Raises ``CompatError`` if a file is
    damaged.
    """
    query = Query.of()
    found = read_run(run, query, stats_only="stats.json" in run.files or not run.has_scores)
    if found.errors:
        raise found.errors[0]
    table = ScoreTable([found], query, groups, notes)
    matchers = groups.main_matchers(run.spec.groups) if groups else []
    main_splits = {matcher.split for matcher in matchers}
    scores = []
    for name in table.main_metrics(0):
        with suppress(CompatError):  # Only perturbed instances have this metric.
            parts = table.parts(name, every_split=True)
            on_main = [part for part in parts if ANY in main_splits or part.split in main_splits]
            for part in on_main or parts:
                if (mean := table.score(name, [part]).value) is not None:
                    scores.append({"name": name, "split": part.split, "mean": mean})
    return scores
