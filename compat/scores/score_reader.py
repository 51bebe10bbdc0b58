"""One metric of many runs, with the reason why a metric, column or condition gave nothing."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from compat.errors import CompatError, ErrorHandler
from compat.model.notes import Notes
from compat.records.metrics import Metric, metric_label
from compat.runs.folder import RunFolder
from compat.scores.by_task import unknown_name
from compat.scores.instance_scores import InstanceScore, RunScores, ScoreQuery
from compat.scores.specs import spec_of
from compat.tables import columns
from compat.tables.request import TableRequest
from compat.tables.where import Conditions

# Any row may lack these, so a slice by one of them is no sign of a misspelling.
_MAY_BE_EMPTY = {*columns.IDENTITY_ROOTS, "error", "finish_reason"}


class ScoreReader:
    """Reads one metric from run after run, and notes what it leaves out or pools.

    A run that cannot be read goes to ``report``. ``name_of`` names a run in a note. Call ``finish``
    after the last run.
    """

    def __init__(
        self,
        metric: str,
        by: Sequence[str],
        lift_data: bool,
        layouts: str | os.PathLike[str] | None,
        notes: Notes,
        report: ErrorHandler,
        where: Conditions = None,
        contents: bool = False,
        name_of: Callable[[RunFolder], str] = lambda run: spec_of(run).name,
    ) -> None:
        self.metric, self.by, self.notes, self._report = metric, by, notes, report
        self.query = ScoreQuery.of([metric], by, where, lift_data, layouts, contents)
        self._name_of = name_of
        self._runs: list[RunFolder] = []
        self._not_means: list[str] = []
        self._has_rows = False
        self._columns_seen: set[str] = set()
        self._splits: set[str | None] = set()
        self._perturbations: set[str | None] = set()

    def read(self, run: RunFolder) -> list[InstanceScore] | None:
        """The run's instances that have the score, or None if the run cannot be read."""
        try:
            return self.take(run, self.query.read(run))
        except CompatError as error:
            self._report(error)
            return None

    def take(self, run: RunFolder, found: RunScores) -> list[InstanceScore]:
        """As ``read``, for what ``query`` has read elsewhere."""
        self._runs.append(run)
        self.notes.extend(found.notes)
        self._not_means += found.not_means.values()
        self._has_rows |= bool(found.instances)
        scored = [each for each in found.instances if self.metric in each.scores]
        for each in scored:
            self._columns_seen.update(each.values)
            self._splits.add(each.split)
            self._perturbations.add(each.perturbation)
        # A metric of one perturbation is not meant to cover the other rows.
        is_expected = scored and Metric.named(self.metric).perturbation
        if (unscored := len(found.instances) - len(scored)) and not is_expected:
            subject = f"{unscored:,} of {len(found.instances):,} in {self._name_of(run)}"
            self.notes.add(f"rows without a score for {self.metric} are left out", subject)
        return scored

    def finish(self) -> None:
        """Raise ``CompatError`` for a metric, column or condition that gave nothing to average."""
        instead = f"`helm-compat summarize --metric {self.metric}` gives its value for each run"
        if not self._runs:
            problem = "no run has instances and per-instance stats that can be read"
            raise CompatError(f"{problem}. Without those, {instead}")
        if self._not_means:
            raise CompatError(f"{self._not_means[0]}. So it cannot be sliced or paired. {instead}")
        if self.query.where and not self._has_rows:
            raise self._unmet_conditions()
        if not self._splits:
            if any(self.metric in _run_metrics(run) for run in self._runs):
                raise CompatError(
                    f"{self.metric} exists only for a whole run: stats.json has it, and no "
                    f"instance has a score for it. So it cannot be sliced or paired. {instead}"
                )
            problem = f"no instance has a score for the metric {self.metric!r}"
            known = (columns.metric_of(n) for n in self._all_columns() if n.startswith("stats"))
            raise unknown_name(problem, self.metric, known)
        for column in self.by:
            if column not in self._columns_seen and column not in _MAY_BE_EMPTY:
                raise self._unknown_column(column)
        self._note_what_is_pooled()

    def _note_what_is_pooled(self) -> None:
        if len(self._splits) > 1 and "split" not in self.by:
            self.notes.add(
                "scores from several splits are pooled; `--where split=test` keeps one, and in a "
                "table of slices `--by split` separates them"
            )
        is_derived = Metric.named(self.metric).perturbation is not None
        if len(self._perturbations) > 1 and "perturbation" not in self.by and not is_derived:
            self.notes.add(
                "scores with and without perturbations are pooled; `--where perturbation=` keeps "
                "the unperturbed, and in a table of slices `--by perturbation` separates them"
            )

    def _unmet_conditions(self) -> CompatError:
        where = self.query.where
        query = replace(ScoreQuery.of([], where.wanted), layouts=self.query.layouts)
        rows = [each for run in self._sample() for each in _rows_of(query, run)]
        for name in where.wanted:
            if not any(where.holds(each.values, [name]) for each in rows):
                values = [str(it) for each in rows for it in each.values.get(name, ())]
                if not values:
                    return self._unknown_column(name)
                return unknown_name(f"no instance has {where}", where.wanted[name][0], values)
        return CompatError(f"no instance has {where}")

    def _unknown_column(self, column: str) -> CompatError:
        others = sorted(self._all_columns(), key=lambda name: "data" not in name)
        return unknown_name(f"no row has a value in the column {column!r}", column, others)

    def _sample(self) -> list[RunFolder]:
        """The runs to read once more, for the names that an error offers."""
        return self._runs[:5]

    def _all_columns(self) -> list[str]:
        request = replace(TableRequest.of("instances"), layouts=self.query.layouts)
        found: dict[str, None] = {}
        for run in self._sample():
            with suppress(CompatError):
                for row in request.rows(run, lambda note: None):
                    found |= {name: None for name, value in row.items() if value is not None}
            found |= dict.fromkeys(n.removeprefix("spec.") for n in columns.spec_columns(run))
        return list(found)


def _rows_of(query: ScoreQuery, run: RunFolder) -> list[InstanceScore]:
    with suppress(CompatError):
        return query.read(run).instances
    return []


def _run_metrics(run: RunFolder) -> set[str]:
    with suppress(CompatError):
        return {metric_label(stat.name) for stat in run.load("stats.json")}
    return set()
