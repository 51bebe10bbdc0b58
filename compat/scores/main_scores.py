"""The few scores by which ``show`` sums up a run."""

from contextlib import suppress
from typing import Any

from compat.errors import CompatError
from compat.model.notes import Notes
from compat.records.metrics import ANY
from compat.runs.run import RunFolder
from compat.scores.groups import Groups
from compat.scores.reading import read_run
from compat.scores.table import ScoreTable
from compat.tables.query import Query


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
    matchers = groups.main_metrics(run.spec.groups) if groups else []
    main_splits = {matcher.split for matcher in matchers}
    scores = []
    for name in table.main_metrics(0):
        with suppress(CompatError):  # Only perturbed instances have this metric.
            parts = table.parts(name, Notes(), every_split=True)
            on_main = [part for part in parts if ANY in main_splits or part.split in main_splits]
            for part in on_main or parts:
                if (mean := table.score(name, [part]).value) is not None:
                    scores.append({"name": name, "split": part.split, "mean": mean})
    return scores
