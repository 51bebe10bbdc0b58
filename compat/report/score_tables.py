"""The tables of a page that rest on the instances' scores: ranks and slices.

Each function gives a ``ScoreTable`` of ``page/format.d.ts``, with the numbers of ``summarize``.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from compat.errors import CompatError
from compat.model.leaderboard_schema import Schema
from compat.model.notes import some_of
from compat.report.columns import Column
from compat.report.labels import Labels
from compat.report.metrics import PageMetric
from compat.scores.model_rows import ModelRow, labelled, rows_by_model
from compat.scores.scales import Scale, best_first
from compat.scores.slices import ranking_of, slices_of
from compat.values import finite_json

Json = dict[str, Any]


def score_column(title: str, scale: Scale, cells: Sequence[Json], query: Json) -> Json:
    """The head of a column. Its best cells are marked, if the metric says which those are."""
    values = [cell["value"] for cell in cells if _is_number(cell["value"])]
    if scale.lower_is_better is not None and len(set(values)) > 1:
        best = min(values, key=lambda value: best_first(value, scale.lower_is_better))
        for cell in cells:
            cell["isBest"] = cell["value"] == best
    for cell in cells:
        cell["value"] = finite_json(cell["value"])
    axis = [scale.low, scale.high] if scale.has_bounds else _span(cells)
    return {"title": title, "lowerIsBetter": scale.lower_is_better, "axis": axis, "query": query}


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and math.isfinite(value)


def _span(cells: Iterable[Json]) -> list[float]:
    ends = [e for it in cells for e in it.get("interval") or [it["value"]] if _is_number(e)]
    return [min(ends, default=0), max(ends, default=0)]


def score_table(
    labels: Labels, rows: Sequence[ModelRow], columns: Sequence[tuple[Json, list[Json]]]
) -> Json:
    """Put together the columns, each of which is its head and its cell in each row."""
    lines = [[cells[place] for _, cells in columns] for place in range(len(rows))]
    return {
        "columns": [head for head, _ in columns],
        "rows": [
            {"label": labels.of_row(row, [run for it in line for run in it["runs"]]), "cells": line}
            for row, line in zip(rows, lines, strict=True)
        ],
    }


def _runs_by_row(
    metric: PageMetric, runs: Iterable[int], pool_tasks: bool
) -> dict[ModelRow, list[int]]:
    numbers, found = list(runs), dict[ModelRow, list[int]]()
    rows = rows_by_model([metric.scored[number].spec for number in numbers], pool_tasks)
    for row, number in sorted(zip(rows, numbers, strict=True)):
        found.setdefault(row, []).append(number)
    return found


def rank_table(metric: PageMetric, schema: Schema | None, labels: Labels) -> Json:
    """The models' ranks over all tasks, and on each task."""
    notes, rows = metric.notes(), _runs_by_row(metric, metric.scored, pool_tasks=False)
    by_task: dict[str, list[int]] = {}
    for run in metric.runs:
        if run.number in metric.scored:
            by_task.setdefault(run.task, []).append(run.number)
    subsets = sorted(by_task.items())
    if len(subsets) > 1:
        subsets.insert(0, ("All tasks", list(metric.scored)))
    columns, captions = [], dict[str, list[str]]()
    for title, numbers in subsets:
        try:
            ranking = ranking_of([metric.scored[n] for n in numbers], metric.name, schema, notes)
        except CompatError:
            notes.add("no instance has a score from every model, so there is no column", title)
            continue
        ranks = {rank.model: rank for rank in ranking.ranks}
        rank_of = {
            number: ranks[labelled(*row)]
            for row, some in _runs_by_row(metric, numbers, pool_tasks=False).items()
            for number in some
        }
        shared = {n for task in ranking.instances for n in by_task.get(task, numbers)}
        cells: list[Json] = []
        for some in rows.values():
            if behind := [number for number in some if number in rank_of and number in shared]:
                rank, count = rank_of[behind[0]], sum(ranking.instances.values())
                found = {"value": rank.score, "interval": rank.interval, "count": count}
                cells.append(
                    found | {"runs": behind} | ({"rank": rank.rank} if len(ranks) > 1 else {})
                )
            else:
                cells.append({"value": None, "runs": [], "reason": "No run"})
        query = {"metric": metric.name, "score": "any"}
        columns.append((score_column(title, ranking.scale, cells, query), cells))
        captions.setdefault(ranking.scale.describe(tasks=len(ranking.instances)), []).append(title)
    caption = " ".join(
        f"{text[:-1]} for {some_of(titles, 3)}." if len(captions) > 1 else text
        for text, titles in captions.items()
    )
    words = {"group": "Ranks", "title": metric.name, "caption": caption, "notes": notes.as_list()}
    return words | score_table(labels, list(rows), columns)


def slice_table(metric: PageMetric, column: Column, schema: Schema | None, labels: Labels) -> Json:
    """The models' scores on each value of the column."""
    by, notes = [column.name], metric.notes([column.name])
    slices, scale = slices_of(list(metric.scored.values()), metric.name, by, schema, notes)
    rows: dict[ModelRow, list[int]] = {}
    for (model, label), numbers in _runs_by_row(metric, metric.scored, pool_tasks=True).items():
        row = ModelRow(model, tuple(part for part in label if part[0] != column.name))
        rows.setdefault(row, []).extend(numbers)
    found = {(each.model, column.number(each.by[column.name])): each for each in slices}
    columns = []
    for value in sorted({value for _, value in found}):
        cells: list[Json] = [
            {"value": it.mean, "interval": it.interval, "count": it.count, "runs": numbers}
            if (it := found.get((labelled(*row), value)))
            else {"value": None, "runs": [], "reason": "No instance"}
            for row, numbers in rows.items()
        ]
        query = {"metric": metric.name, "score": "any", f"is.{column.name}": column.labels[value]}
        columns.append((score_column(column.labels[value], scale, cells, query), cells))
    if not scale.has_bounds:
        axis = _span(cell for _, cells in columns for cell in cells)
        for head, _ in columns:
            head["axis"] = axis
    title = f"{metric.name} by {column.name}"
    words = {"group": "", "title": title, "caption": scale.describe(), "notes": notes.as_list()}
    return words | score_table(labels, list(rows), columns)
