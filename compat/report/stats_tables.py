"""The tables of a page that rest on ``stats.json``: HELM's leaderboards, and a metric by task."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from compat.errors import CompatError
from compat.model.leaderboard_schema import MetricNameMatcher, Schema
from compat.model.leaderboards import Cell
from compat.model.notes import Notes
from compat.records.metrics import ANY, Metric, as_score
from compat.report.columns import Column
from compat.report.labels import Labels
from compat.report.reading import ReadRun
from compat.report.score_tables import Json, score_column, score_table
from compat.scores.gaps import instances_in
from compat.scores.ranks import ModelScore, Rank, Ranking, rank_models
from compat.scores.run_scores import Board
from compat.scores.scales import scale_of

_CAPTION = (
    "Scores are from stats.json, and have an interval where the instances' scores agree with it."
)


class StatsTables:
    """Turns boards into tables of the page. The columns of ``metrics`` get intervals and ranks."""

    def __init__(
        self,
        runs: Sequence[ReadRun],
        columns: Sequence[Column],
        metrics: Sequence[str],
        schema: Schema | None,
        labels: Labels,
    ) -> None:
        self._runs = {run.stats: run for run in runs}
        self._columns = {column.name: column for column in columns}
        self._metrics, self._schema, self._labels = metrics, schema, labels
        # A schema shows one column in several tables.
        self._rankings: dict[Hashable, Ranking | None] = {}

    def table(self, board: Board, group: str, notes: list[str]) -> Json:
        """A ``ScoreTable`` of ``page/format.d.ts``."""
        header, first = board.table.header, len(board.table.header) - len(board.columns)
        columns, captions = [], dict[str, None]()
        for place in range(1, len(header)):
            # The means stand for all the runs of their row.
            part = slice(place - first, place - first + 1) if place >= first else slice(None)
            behind = [
                list(dict.fromkeys(self._runs[run] for cell in row[part] for run in cell))
                for row in board.runs
            ]
            cells = [
                _cell(row[place], it) for row, it in zip(board.table.rows, behind, strict=True)
            ]
            name, query = str(header[place].value), Json()
            if place >= first:
                matcher = board.columns[place - first]
                name, query = self._filters(matcher, [run for row in behind for run in row])
                if matcher.perturbation_name is None and name in self._metrics:
                    captions |= dict.fromkeys(self._add_intervals(name, matcher, cells, behind))
            scores = [cell["value"] for cell in cells if as_score(cell["value"]) is not None]
            # A mean score has the direction of the columns that it averages.
            is_mean = place < first and header[place].lower_is_better is None
            direction = header[-1 if is_mean else place].lower_is_better
            scale = replace(scale_of(name, scores, self._schema), lower_is_better=direction)
            head = score_column(str(header[place].value), scale, cells, query)
            columns.append(
                (head | {"group": (header[place].metadata or {}).get("run_group")}, cells)
            )
        caption = " ".join([_CAPTION, *captions])
        words = {"group": group, "title": board.table.title, "caption": caption, "notes": notes}
        return words | score_table(self._labels, board.rows, columns)

    def _filters(self, matcher: MetricNameMatcher, runs: list[ReadRun]) -> tuple[str, Json]:
        """The column's metric, and the filters that list the instances behind it."""
        name = next((run.stats.stand_in(matcher.name) for run in runs if run.stats), matcher.name)
        metric = Metric.named(name)
        perturbation = matcher.perturbation_name or metric.perturbation
        wanted: dict[str, Any] = {"split": matcher.split, "sub_split": matcher.sub_split}
        wanted = {key: value for key, value in wanted.items() if value not in (ANY, None, "")}
        # Robustness and fairness are the worst over several perturbations.
        if perturbation is None or perturbation in self._columns["perturbation"].values:
            wanted["perturbation"] = perturbation
        query = {f"is.{key}": self._columns[key].label(value) for key, value in wanted.items()}
        if any(metric.name in run.contents.metrics for run in runs):
            query |= {"metric": metric.name, "score": "any"}
        return name, query

    def _add_intervals(
        self,
        metric: str,
        matcher: MetricNameMatcher,
        cells: list[Json],
        behind: list[list[ReadRun]],
    ) -> list[str]:
        """Returns the descriptions of the intervals that were added."""
        rows = {
            place: runs for place, runs in enumerate(behind) if cells[place]["value"] is not None
        }

        def agrees(rank: Rank) -> bool:
            return math.isclose(rank.score, cells[int(rank.model)]["value"], abs_tol=1e-12)

        whole = self._ranking(metric, matcher, rows)
        has_ranks = whole and len(whole.ranks) == len(rows) > 1 and all(map(agrees, whole.ranks))
        singly = (self._ranking(metric, matcher, {place: rows[place]}) for place in rows)
        captions = []
        for ranking in filter(None, [whole] if has_ranks else singly):
            for rank in filter(agrees, ranking.ranks):
                found = {"interval": rank.interval, "count": sum(ranking.instances.values())}
                cells[int(rank.model)] |= found | ({"rank": rank.rank} if has_ranks else {})
                captions.append(ranking.scale.describe(tasks=len(ranking.instances)))
        return captions

    def _ranking(
        self, metric: str, matcher: MetricNameMatcher, rows: dict[int, list[ReadRun]]
    ) -> Ranking | None:
        """Each row's place stands for its model."""
        key = metric, matcher.split, matcher.sub_split, *((n, *runs) for n, runs in rows.items())
        if key not in self._rankings:
            scores = (
                ModelScore(str(place), run.task, each.question, None, each.scores[metric])
                for place, runs in rows.items()
                for run in runs
                for each in run.instances
                if metric in each.scores
                and each.perturbation is None
                and matcher.split in (ANY, each.split or "")
                and matcher.sub_split in (None, *each.values.get("sub_split", ()))
            )
            self._rankings[key] = None
            with suppress(CompatError):
                self._rankings[key] = rank_models(scores, metric, self._schema, Notes())
        return self._rankings[key]


def _cell(cell: Cell, runs: list[ReadRun]) -> Json:
    found = {"value": cell.value, "runs": [run.number for run in runs]}
    if cell.value is None:
        return found | {"reason": cell.description or "No score"}
    return found | ({"count": count} if (count := instances_in(cell)) else {})
