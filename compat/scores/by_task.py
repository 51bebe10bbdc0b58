"""One metric as a table of models by tasks, which needs no schema."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from statistics import fmean

from compat.errors import CompatError
from compat.model import Stat
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.leaderboards import Cell, HeaderCell, Table
from compat.model.notes import Notes, some_of
from compat.records.metrics import metric_label, sound_stats
from compat.scores import gaps
from compat.scores.model_rows import ModelRow, labelled, rows_by_model
from compat.scores.run_scores import Board, ScoredRun, pooled_mean

# A task and a split.
_Column = tuple[str, str]
# Some runs, each with its stats of the metric.
_Found = list[tuple[ScoredRun, list[Stat]]]


def unknown_name(problem: str, name: str, known: Iterable[str]) -> CompatError:
    """An error that offers the ``known`` names, those most like ``name`` first."""
    names = list(known)
    offered = some_of([*get_close_matches(name, names, 5), *names], 20)
    return CompatError(f"{problem}. Choose from {offered}" if names else problem)


def table_by_task(
    runs: Sequence[ScoredRun], metric: str, lower_is_better: bool | None, notes: Notes
) -> Board:
    """A row for each model, and a column for each task and split.

    Runs that share a cell are weighed by their instances. Raises ``CompatError`` if no run has
    the metric.
    """
    found = _stats_of(runs, metric, notes)
    shared: dict[ModelRow, dict[_Column, _Found]] = {}
    specs = [run.run_spec for run, _ in found]
    for row, (run, stats) in zip(rows_by_model(specs, pool_tasks=False), found, strict=True):
        for split in dict.fromkeys(stat.name.split for stat in stats):
            of_split = [stat for stat in stats if stat.name.split == split]
            shared.setdefault(row, {}).setdefault((run.task, split or ""), []).append(
                (run, of_split)
            )
    rows = sorted(shared)
    columns = sorted({column for row in shared.values() for column in row})
    header = _header(columns, metric, lower_is_better)
    without = {(run.model, run.task) for run in set(runs) - {run for run, _ in found}}
    cells: dict[str, list[Cell]] = {labelled(*row): [] for row in rows}
    for column, title in zip(columns, (str(each.value) for each in header), strict=True):
        for row, (name, own) in zip(rows, cells.items(), strict=True):
            if column in shared[row]:
                own.append(_cell(shared[row][column], name, title, notes))
            else:
                lacks_metric = (row.model, column[0]) in without
                own.append(_why_blank(column, shared[row], lacks_metric).cell(name, title, notes))
        counts = {name: gaps.instances_in(own[-1]) for name, own in cells.items()}
        gaps.note_unequal_counts(counts, title, notes)
    scored = [cell for own in cells.values() for cell in own if cell.value is not None]
    table = Table(
        name=metric,
        title=metric,
        header=[HeaderCell("Model"), *header],
        rows=[[Cell(name), *own] for name, own in cells.items()],
        description=gaps.instances_caption(list(map(gaps.instances_in, scored))) or None,
    )
    behind = [[[run for run, _ in shared[row].get(c, ())] for c in columns] for row in rows]
    return Board(table, rows, [MetricNameMatcher(metric, split) for _, split in columns], behind)


def _stats_of(runs: Iterable[ScoredRun], metric: str, notes: Notes) -> _Found:
    found = []
    labels: dict[str, None] = {}
    for run in runs:
        by_label: dict[str, list[Stat]] = {}
        for stat in (stat for stats in run.stats_by_name.values() for stat in stats):
            by_label.setdefault(metric_label(stat.name), []).append(stat)
        labels |= dict.fromkeys(by_label)
        if metric in by_label:
            found.append((run, sound_stats(by_label[metric], notes, run.run_spec.name)))
        else:
            subject = run.run_spec.name + gaps.nearest(metric, frozenset(by_label))
            notes.add(f"runs without {metric} are left out", subject)
    if not found:
        raise unknown_name(f"no run has the metric {metric!r} in its stats.json", metric, labels)
    return found


def _header(columns: list[_Column], metric: str, lower_is_better: bool | None) -> list[HeaderCell]:
    name_the_splits = len({split for _, split in columns}) > 1
    return [
        HeaderCell(
            f"{task} ({split})" if split and name_the_splits else task,
            lower_is_better=lower_is_better,
            metadata={"metric": metric, "task": task, "split": split},
        )
        for task, split in columns
    ]


def _why_blank(column: _Column, filled: Iterable[_Column], lacks_metric: bool) -> gaps.Blank:
    if splits := [split for task, split in filled if task == column[0]]:
        return gaps.other_split(column[1], splits)
    return gaps.NO_METRIC if lacks_metric else gaps.NO_RUN


def _cell(found: _Found, row: str, column: str, notes: Notes) -> Cell:
    names = [run.run_spec.name for run, _ in found]
    if len({stat.name.perturbation for _, stats in found for stat in stats}) > 1:
        notes.add("perturbations with one name and different settings are averaged", *names)
    scored = [
        (mean, run.size(stats))
        for run, stats in found
        if (mean := pooled_mean([stats])) is not None
    ]
    if not scored:
        return gaps.NO_VALUES.cell(row, column, notes, names)
    means, sizes = zip(*scored, strict=True)
    if len(scored) == 1:
        return gaps.scored_cell(means[0], names, sizes)
    notes.add("several runs of one model on one task are averaged", *names)
    if not all(sizes):
        notes.add("averaged runs count alike where their sizes are unknown", f"{row} in {column}")
        return gaps.scored_cell(fmean(means), names, sizes)
    counts = " + ".join(f"{size:,}" for size in sizes)
    notes.add("averaged runs are weighed by their instances", f"{row} in {column} ({counts})")
    weighted = math.fsum(mean * size for mean, size in scored) / sum(sizes)
    return gaps.scored_cell(weighted, names, sizes)
