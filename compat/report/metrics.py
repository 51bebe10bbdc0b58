"""The metrics that a page is about, each with the instances that have a score for it."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from compat.errors import CompatError, error_handler
from compat.model.notes import Notes
from compat.records.metrics import Metric
from compat.report.reading import ReadRun
from compat.scores.groups import Groups
from compat.scores.instance_scores import RunScores
from compat.scores.main_scores import score_names
from compat.scores.score_reader import ScoreReader
from compat.scores.slices import ScoredInstances
from compat.tables.where import Conditions, Where

MOST_METRICS = 12


class Options(NamedTuple):
    """The arguments of ``report`` that say which scores count."""

    metrics: list[str]
    by: list[str]
    where: Conditions
    lift_data: bool
    layouts: str | os.PathLike[str] | None


class PageMetric:
    """A metric and its ``runs``. ``scored`` has those with a score for some instance, by number."""

    def __init__(self, name: str, runs: list[ReadRun], options: Options) -> None:
        self.name, self.runs, self._options = name, runs, options
        self.scored: dict[int, ScoredInstances] = {}
        self._notes: dict[tuple[str, ...], Notes] = {}

    def notes(self, by: Sequence[str] = ()) -> Notes:
        """What ``summarize`` says of the scores that it leaves out or pools, in a new object."""
        key = tuple(name for name in by if name in ("split", "perturbation"))
        if key not in self._notes:
            self.take_scores(key)
        notes = Notes()
        notes.extend(self._notes[key])
        return notes

    def take_scores(self, by: Sequence[str] = ()) -> None:
        """Fill ``scored``. Raises ``CompatError`` where ``summarize --by`` would."""
        _, _, where, lift_data, layouts = self._options
        notes, scored = Notes(), {}
        reader = ScoreReader(
            self.name, by, lift_data, layouts, notes, error_handler("raise"), where
        )
        for run in self.runs:
            if run.folder.has_records and not run.contents.error:
                not_means = {k: why for k, why in run.contents.not_means.items() if k == self.name}
                found = reader.take(run.folder, RunScores(run.instances, Notes(), not_means, []))
                scored[run.number] = ScoredInstances(run.spec, run.folder.path, found)
        reader.finish()
        self.scored = {number: each for number, each in scored.items() if each.instances}
        self._notes[tuple(by)] = notes


def page_metrics(
    runs: Sequence[ReadRun], groups: Groups | None, options: Options, notes: Notes
) -> list[PageMetric]:
    """The metrics asked for, or else each run's main ones, or else all but its bookkeeping.

    Raises ``CompatError`` for a metric that no run has.
    """
    having: dict[str, list[ReadRun]] = {name: list(runs) for name in options.metrics}
    if not options.metrics:
        for run in runs:
            for name in _usual_metrics(run, groups):
                having.setdefault(name, []).append(run)
        # Plain accuracy is what most readers look for first.
        order = sorted(having, key=lambda name: (-len(having[name]), name != "exact_match"))
        having = {name: having[name] for name in order[:MOST_METRICS]}
        for name in order[MOST_METRICS:]:
            notes.add(f"only {MOST_METRICS} metrics get tables, unless `--metric` names more", name)
    if Where.of(options.where) and not any(run.instances for run in runs):
        PageMetric("", list(runs), options).take_scores()  # This says which condition fails.
    metrics = [PageMetric(name, some, options) for name, some in having.items()]
    for metric in metrics:
        if options.metrics or any(metric.name in run.contents.metrics for run in metric.runs):
            try:
                metric.take_scores()
            except CompatError as error:
                is_known = any(metric.name in run.metrics_in_stats for run in runs)
                if options.metrics and (options.where or not is_known):
                    raise
                notes.add(error.reason)
    _check_columns(metrics, options)
    return metrics


def _check_columns(metrics: list[PageMetric], options: Options) -> None:
    """Refuse a column of ``by`` that no scored instance has."""
    scored = [metric for metric in metrics if metric.scored]
    for name in options.by:
        rows = (row for it in scored for run in it.scored.values() for row in run.instances)
        if not any(name in row.values for row in rows):
            if not scored:
                raise CompatError(f"cannot slice by {name}: no instance has a score")
            scored[0].take_scores([name])


def _usual_metrics(run: ReadRun, groups: Groups | None) -> list[str]:
    own, of_run = run.contents.metrics, run.metrics_in_stats
    main = [each.name for each in groups.main_metrics(run.spec.groups)] if groups else []
    main = [run.stats.stand_in(name) if run.stats else name for name in main]
    if found := [name for name in dict.fromkeys(main) if name in own or name in of_run]:
        return found
    plain = [name for name in own or of_run if Metric.named(name).perturbation is None]
    # As in exact_match[data.topic=law], which the slices show better.
    return [n for n in score_names(plain, run.spec.adapter_spec.method) if "[" not in n]
