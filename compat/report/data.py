"""The page's leaderboards, slices and comparisons, as the JSON of ``page/format.d.ts``.

Every number here comes from the table of scores, or from HELM's leaderboards.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, combinations, pairwise
from typing import NamedTuple

from compat.errors import CompatError
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.notes import Notes, counted
from compat.model.summaries import Cell
from compat.naming.values import RowName
from compat.records.metrics import ANY, as_score, same_mean
from compat.report.instances import Selections, deltas, shown_value
from compat.report.sharing import Json
from compat.scores.differences import difference_of, parts_by_run
from compat.scores.intervals import Scale, scale_of
from compat.scores.leaderboard_cells import Board, BoardColumn
from compat.scores.leaderboard_views import column_title
from compat.scores.metrics import best_first
from compat.scores.pairing import CAUSES, Pair, Paired, cause, pair_instances, spec_differences
from compat.scores.ranks import Ranking, rank_parts, rank_rows
from compat.scores.slices import ScoreGrid, with_best
from compat.scores.table import MeanScore, RunPart, ScoreTable
from compat.values import finite_json

# The number of pairs grows with the square of this.
_MOST_RUNS_ALL_PAIRED = 16
_CAUSE_NUMBERS = {name: number for number, name in enumerate(CAUSES)}
_BOARD_CAPTION = (
    "These are HELM's own scores, from stats.json. A score has a link and an interval only where "
    "its instances give the same mean."
)


class _TableColumn(NamedTuple):
    """``head`` has the keys of a ``ScoreColumn`` that do not follow from the others."""

    head: Json
    scale: Scale
    cells: Sequence[MeanScore]


def label_json(row: RowName) -> Json:
    return {"model": row.model, "settings": row.label}


class PageData:
    """Turns views of ``table`` into JSON. ``shareable`` makes their notes fit for the page."""

    def __init__(
        self,
        table: ScoreTable,
        metrics: Sequence[str],
        selections: Selections,
        shareable: Callable[[Iterable[str]], list[str]],
    ) -> None:
        self._table = table
        self._parts = {metric: self._counted_parts(metric) for metric in metrics}
        self._selections, self._shareable = selections, shareable
        self._numbers = {found.run: number for number, found in enumerate(table.runs)}
        # A schema shows one column in several tables.
        self._board_columns: dict[Hashable, tuple[list[MeanScore], Ranking | None]] = {}

    def cell(self, score: MeanScore) -> Json:
        """A ``ScoreCell``."""
        optional = {
            "interval": score.interval,
            "count": score.n,
            "unscored": score.unscored,
            "failed": score.failed,
            "rank": score.rank,
            "isBest": score.is_best,
            "reason": score.reason,
            "behind": self._selections.behind(score.instances),
        }
        given = {key: value for key, value in optional.items() if value}
        return {"value": finite_json(score.value)} | given

    def _score_table(
        self,
        names: Json,
        rows: Sequence[RowName],
        columns: Sequence[_TableColumn],
        notes: Iterable[str],
    ) -> Json:
        """A ``ScoreTable``, without the columns that have no number."""
        kept = [column for column in columns if _finite_values(column.cells)]
        lines = [[column.cells[place] for column in kept] for place in range(len(rows))]
        return names | {
            "columns": [
                {"lowerIsBetter": scale.lower_is_better, "axis": _axis(scale, cells)} | head
                for head, scale, cells in kept
            ],
            "emptyColumns": len(columns) - len(kept),
            "rows": [
                {
                    "label": label_json(row),
                    "runs": sorted({run for cell in line for run in cell.runs}),
                    "cells": list(map(self.cell, line)),
                }
                for row, line in zip(rows, lines, strict=True)
            ],
            "notes": self._shareable(notes),
        }

    def task_table(self, grid: ScoreGrid) -> Json:
        """The table of ``summarize --metric``, with its mean first."""
        columns = [
            _TableColumn({"title": column.title, "metric": grid.metric}, grid.scale, column.cells)
            for column in sorted(grid.columns, key=lambda column: bool(column.by))
        ]
        names = {"group": "By task", "title": grid.metric}
        return self._score_table(names, grid.rows, columns, [grid.caption, *grid.notes])

    def slice_table(self, grid: ScoreGrid, by: str) -> Json:
        """The table of ``summarize --by``. All its columns have one axis."""
        axis = _axis(grid.scale, grid.cells)
        columns = []
        for column in grid.columns:
            value = self._table.task_names[column.by[by]] if by == "task" else column.by[by]
            head = {"title": column.title, "metric": grid.metric, "value": shown_value(value)}
            columns.append(_TableColumn(head | {"axis": axis}, grid.scale, column.cells))
        names = {"group": "", "title": f"{grid.metric} by {by}", "by": by}
        return self._score_table(names, grid.rows, columns, [grid.caption, *grid.notes])

    def rank_table(self, grid: ScoreGrid) -> Json | None:
        """The ranks over all tasks and on each task, or None if no instance has a score.

        A row that cannot be ranked on a task shows its cell of ``grid``, the table by task.
        """
        table, metric, notes = self._table, grid.metric, list[str]()
        parts = chain.from_iterable(self._parts[metric].values())
        main = {(table.tasks[part.run], part.split) for part in parts}
        of_tasks = [column for column in grid.columns if tuple(column.by.values()) in main]
        wanted = [(column.by["task"], column.cells) for column in of_tasks]
        if len(wanted) > 1:
            wanted.insert(0, (None, [MeanScore(reason="not ranked")] * len(grid.rows)))
        columns: list[_TableColumn] = []
        for task, unranked in wanted:
            cells = [replace(cell, is_best=False) for cell in unranked]
            head = {"title": table.task_names[task] if task else "All tasks", "metric": metric}
            try:
                ranking = rank_rows(table, metric, task)
            except CompatError as error:
                notes.append(f"{head['title']} has no ranks: {error}")
            else:
                if (shared := len(ranking.instances)) < ranking.all_tasks:
                    head["title"] = f"{shared} of {counted(ranking.all_tasks, 'task')}"
                head["verdict"] = ranking.verdict
                ranked = dict(zip(ranking.rows, _ranked_scores(ranking), strict=True))
                cells = [ranked.get(row, cell) for row, cell in zip(grid.rows, cells, strict=True)]
                # The first column's caption stands for all, which differ only in their counts.
                notes += [*([] if columns else [ranking.caption]), *ranking.notes]
            columns.append(_TableColumn(head, grid.scale, cells))
        if not any("verdict" in column.head for column in columns):
            return None
        return self._score_table({"group": "Ranks", "title": metric}, grid.rows, columns, notes)

    def board_table(self, board: Board, group: str) -> Json:
        """One of HELM's leaderboards."""
        schema = self._table.groups.schema if self._table.groups else None
        columns, captions = [], [_BOARD_CAPTION]
        for column in board.columns:
            head, metric, ranking = {"title": column_title(board, column)}, "", None
            cells = list(map(_stored_score, column.cells))
            if source := column.source:
                names = (run.stand_in(source.matcher.name) for runs in column.runs for run in runs)
                metric = next(names, source.matcher.name)
                cells, ranking = self._board_cells(
                    board, column, replace(source.matcher, name=metric)
                )
                if board.spans_groups:
                    head = {"title": source.group_title, "detail": source.metric_title}
            if ranking:
                head["verdict"] = ranking.verdict
                captions.append(ranking.caption)
            elif column.lower_is_better is not None:
                cells = with_best(cells, column.lower_is_better)
            scale = scale_of(metric, _finite_values(cells), schema)
            scale = replace(scale, lower_is_better=column.lower_is_better)
            columns.append(_TableColumn(head | {"metric": metric}, scale, cells))
        about = {"group": group, "title": board.title, "isHelms": True}
        return self._score_table(about, board.rows, columns, captions)

    def _board_cells(
        self, board: Board, column: BoardColumn, matcher: MetricNameMatcher
    ) -> tuple[list[MeanScore], Ranking | None]:
        """HELM's scores, each with its instances and their interval if these give the same mean."""
        key = (
            matcher,
            *board.rows,
            *map(tuple, column.runs),
            *(cell.description for cell in column.cells),
        )
        if key not in self._board_columns:
            cells, parts = [], {}
            for row, cell, behind in zip(board.rows, column.cells, column.runs, strict=True):
                folders = dict.fromkeys(run.folder for run in behind)
                runs = [self._numbers[folder] for folder in folders if folder in self._numbers]
                score = replace(_stored_score(cell), runs=runs)
                if runs and len(runs) == len(folders) and matcher.perturbation_name is None:
                    parts[row] = [self._part(run, matcher) for run in runs]
                    found = self._score_of_instances(matcher.name, parts[row])
                    score = (
                        replace(found, value=score.value) if _same_value(found, score) else score
                    )
                cells.append(score)
            self._board_columns[key] = self._with_ranks(matcher.name, board.rows, cells, parts)
        return self._board_columns[key]

    def _part(self, run: int, matcher: MetricNameMatcher) -> RunPart:
        """The instances of a run that a column of HELM's stands for."""
        rows = [
            row
            for row in self._table.runs[run].instances
            if row.perturbation is None
            and matcher.split in (ANY, row.split)
            and matcher.sub_split in (None, row.sub_split)
        ]
        return RunPart(run, matcher.split, rows)

    def _score_of_instances(self, metric: str, parts: list[RunPart]) -> MeanScore:
        if metric in self._parts:
            return self._table.score(metric, parts)
        # The other columns, such as token counts, get a link but are not worth a bootstrap.
        scored = {
            part.run: [row for row in part.instances if metric in row.scores] for part in parts
        }
        if not all(scored.values()):
            return MeanScore()
        sample = self._table.sample(metric, scored.items(), by_task=True)
        return MeanScore(sample.mean, n=sample.size, runs=list(scored), instances=scored)

    def _with_ranks(
        self,
        metric: str,
        rows: list[RowName],
        cells: list[MeanScore],
        parts: dict[RowName, list[RunPart]],
    ) -> tuple[list[MeanScore], Ranking | None]:
        """The cells with their ranks, if the instances that all rows share give the same scores."""
        filled = [cell for cell in cells if cell.value is not None]
        if metric not in self._parts or len(filled) < 2:
            return cells, None
        # To be paired, a cell needs the instances of all its runs, and one run on each task.
        if any(
            len({self._table.tasks[run] for run in cell.instances}) < len(cell.runs)
            for cell in filled
        ):
            return cells, None
        try:
            ranking = rank_parts(self._table, metric, parts, Notes())
        except CompatError:
            return cells, None
        by_row = dict(zip(ranking.rows, ranking.scores, strict=True))
        pairs = [
            (cell, by_row.get(row, MeanScore())) for row, cell in zip(rows, cells, strict=True)
        ]
        if not all(cell.value is None or _same_value(cell, score) for cell, score in pairs):
            return cells, None
        ranked = [
            replace(cell, interval=score.interval, rank=score.rank, is_best=score.is_best)
            for cell, score in pairs
        ]
        return ranked, ranking

    def pairs_to_compare(self) -> tuple[list[tuple[int, int]], bool]:
        """The runs to pair, the lower number first, and whether that is every pair on each task.

        Of many runs on one task, each is paired with the best and with its neighbours by score.
        """
        tasks: dict[str, list[int]] = defaultdict(list)
        for run, task in enumerate(self._table.tasks):
            # As in `compare`, two single runs are a pair whatever their tasks.
            tasks[task if len(self._table.runs) > 2 else ""].append(run)
        pairs: set[tuple[int, int]] = set()
        for runs in tasks.values():
            if len(runs) <= _MOST_RUNS_ALL_PAIRED:
                pairs.update(combinations(runs, 2))
            else:
                best, *others = self._best_first(runs)
                chosen = chain(((best, other) for other in others), pairwise(others))
                pairs.update((min(pair), max(pair)) for pair in chosen)
        return sorted(pairs), max(map(len, tasks.values())) <= _MOST_RUNS_ALL_PAIRED

    def _best_first(self, runs: list[int]) -> list[int]:
        table = self._table
        for metric, parts in self._parts.items():
            if means := {run: table.score(metric, parts[run]).value for run in runs if parts[run]}:
                direction = table.scale(metric).lower_is_better
                return sorted(runs, key=lambda run: best_first(means.get(run), direction))
        return runs

    def _counted_parts(self, metric: str) -> dict[int, list[RunPart]]:
        """What counts for each run. Where a task has no main split, nothing does."""
        try:
            return parts_by_run(self._table.parts(metric))
        except CompatError as error:
            self._table.notes.add(f"{metric} has no ranks and no comparisons, because {error}")
            return parts_by_run([])

    def comparison(self, a: int, b: int) -> Json:
        """A ``Comparison``, with the numbers of ``compare``."""
        table, (rows_a, rows_b) = self._table, (self._selections.rows[run] for run in (a, b))
        paired = pair_instances(table.runs[a].instances, table.runs[b].instances)
        metrics, changed = {}, dict[int, Pair]()
        for metric, parts in self._parts.items():
            if parts[a] or parts[b]:
                metrics[metric], pairs = self._compared_scores(metric, a, b, paired)
                for one, other in pairs:
                    is_listed = one.number in rows_a and other.number in rows_b
                    if is_listed and one.scores[metric] != other.scores[metric]:
                        changed[one.number] = one, other
        pairs, notes = [changed[number] for number in sorted(changed)], []
        if paired.other_input:
            count = len(paired.other_input)
            notes.append(f"rows with the same id and different inputs are not paired: {count:,}")
        if table.tasks[a] != table.tasks[b]:
            notes.append("the two runs are on different tasks")
        return {
            "differences": [
                [
                    found["path"],
                    *(shown_value(found[side]) if side in found else None for side in "ab"),
                ]
                for found in spec_differences(table.runs[a], table.runs[b])
            ],
            "stepsA": deltas(rows_a[one.number] for one, _ in pairs),
            "stepsB": deltas(rows_b[other.number] for _, other in pairs),
            "causes": [_CAUSE_NUMBERS[cause(*pair)] for pair in pairs],
            "metrics": metrics,
            "notes": notes,
        }

    def _compared_scores(
        self, metric: str, a: int, b: int, paired: Paired
    ) -> tuple[Json, list[Pair]]:
        """A ``ComparedScores``, and the pairs of rows behind it."""
        table, parts = self._table, self._parts[metric]
        # The page may show either run as A, so the warnings name the two.
        names = str(table.rows[a]), str(table.rows[b])
        found = difference_of(table, metric, [(a, b, paired)], parts[a] + parts[b], names)
        compared: Json = {
            "reason": found.estimate.reason,
            "warnings": self._shareable(found.warnings),
            "notes": self._shareable([found.caption, *found.notes]),
        }
        if not found.size:
            scores = (
                table.score(metric, parts[run]) if parts[run] else MeanScore(reason="no score")
                for run in (a, b)
            )
            return compared | {"sides": list(map(self.cell, scores)), "paired": None}, []
        sides = [
            self.cell(found.a) | {"unpaired": found.unpaired["a"]},
            self.cell(found.b) | {"unpaired": found.unpaired["b"]},
        ]
        numbers = {
            "difference": found.difference,
            "interval": found.estimate.interval,
            "count": found.size,
            "up": found.higher,
            "down": found.lower,
            "same": found.size - found.higher - found.lower,
        }
        return compared | {"sides": sides, "paired": numbers}, found.pairs[a]


def _finite_values(cells: Iterable[MeanScore]) -> list[float]:
    return [number for cell in cells if (number := as_score(cell.value)) is not None]


def _axis(scale: Scale, cells: Sequence[MeanScore]) -> tuple[float, float]:
    """The two ends of the bars."""
    if scale.has_bounds:
        return scale.low, scale.high
    ends = [*_finite_values(cells), *(end for cell in cells for end in cell.interval or ())]
    return min(ends, default=0), max(ends, default=0)


def _ranked_scores(ranking: Ranking) -> list[MeanScore]:
    """A row that is ranked alone is neither first nor best."""
    if len(ranking.scores) > 1:
        return ranking.scores
    return [replace(score, rank=None, is_best=False) for score in ranking.scores]


def _same_value(one: MeanScore, other: MeanScore) -> bool:
    return one.value is not None and other.value is not None and same_mean(one.value, other.value)


def _stored_score(cell: Cell) -> MeanScore:
    if not isinstance(cell.value, int | float):
        return MeanScore(reason=cell.description or "no score")
    return MeanScore(cell.value, n=cell.unknown_fields.get("instances"))
