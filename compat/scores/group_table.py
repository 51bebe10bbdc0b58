"""One table of a leaderboard, with the numbers that HELM 0.5.16 puts in it."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import mean
from typing import NamedTuple

from compat.model import AdapterSpec, ScenarioSpec, Stat
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.leaderboards import Cell, HeaderCell, Table
from compat.model.notes import Notes
from compat.naming.runs import divide_rows, uses_extension
from compat.naming.values import Label
from compat.records.metrics import sound_stats
from compat.scores.gaps import (
    HIDDEN_RUN,
    NO_RUN,
    NO_VALUES,
    Blank,
    instances_in,
    note_unequal_counts,
    note_unequal_tasks,
    scored_cell,
    why_no_stat,
)
from compat.scores.groups import Column, short_name
from compat.scores.model_rows import labelled, model_rows
from compat.scores.run_scores import Board, ScoredRun, pooled_mean

Rows = Mapping[AdapterSpec, list[ScoredRun]]
# For each row, the groups in which it has a run that the schema hides.
Hidden = dict[AdapterSpec, set[str]]
# The cells of one row, or one column. None where there is no score.
Scores = Sequence[float | None]
# A cell, and the runs that gave it a score.
_Filled = tuple[Cell, list[ScoredRun]]

# HELM hides metrics that need log probabilities for models whose hosts gave unreliable ones.
_UNRELIABLE_LOGPROBS = {
    "anthropic/stanford-online-all-v4-s3",
    *(
        f"{owner}/llama-{size}"
        for owner in ("meta", "together")
        for size in ("7b", "13b", "30b", "65b", "2-7b", "2-13b", "2-70b")
    ),
}
_NEED_LOGPROBS = {
    *(f"{name}@{depth}" for name in ("NDCG", "RR") for depth in (10, 20)),
    *(f"{scaling}ece_{bins}_bin" for scaling in ("", "platt_") for bins in (1, 10)),
    *("platt_coef", "platt_intercept", "selective_acc@10", "selective_cov_acc_area"),
}
_UNRELIABLE = Blank(
    "HELM hides the metric, as the model's log probabilities are unreliable",
    description="Hidden: unreliable log probabilities",
)


class TablePlan(NamedTuple):
    """What goes into a table."""

    name: str
    title: str
    rows: Rows
    hidden: Hidden
    # The names of the run groups that the table spans, whether or not each has a column.
    groups: set[str]
    columns: list[Column]
    aggregations: Sequence[str] = ()


def group_table(plan: TablePlan, model_order: Mapping[str, int], notes: Notes) -> Board:
    rows = sorted(
        _divided(plan),
        key=lambda row: (model_order.get(row[0].model_deployment, -1), row[0].model_deployment),
    )
    labels = model_rows([key for key, _, _ in rows], [label for _, label, _ in rows])
    names = [labelled(*each) for each in labels]
    header = [_header_cell(column, len(plan.groups) > 1) for column in plan.columns]
    filled = [
        _row(plan, n, key, runs, notes) for n, (key, _, runs) in zip(names, rows, strict=True)
    ]
    cells = [[cell for cell, _ in row] for row in filled]
    aggregates = list(_aggregates(plan, [[cell.value for cell in row] for row in cells], notes))
    _note_unequal_rows(plan, dict(zip(names, filled, strict=True)), bool(aggregates), notes)
    table = Table(
        name=plan.name,
        title=plan.title,
        header=[HeaderCell("Model"), *(title for title, _ in aggregates), *header],
        rows=[
            [Cell(name), *(Cell(scores[index]) for _, scores in aggregates), *cells[index]]
            for index, name in enumerate(names)
        ],
    )
    matchers = [column.matcher for column in plan.columns]
    return Board(table, labels, matchers, [[runs for _, runs in row] for row in filled])


def _divided(plan: TablePlan) -> list[tuple[AdapterSpec, Label, list[ScoredRun]]]:
    """A table with only built-in methods and no args keeps the rows of stock HELM."""
    if any(uses_extension(run.run_spec) for runs in plan.rows.values() for run in runs):
        return divide_rows(plan.rows, plan.groups)
    return [(key, (), runs) for key, runs in plan.rows.items()]


def _header_cell(column: Column, name_the_group: bool) -> HeaderCell:
    metadata = {"metric": short_name(column.metric), "run_group": short_name(column.group)}
    text = metadata["metric"]
    if column.perturbation:
        metadata["perturbation"] = short_name(column.perturbation)
        text += f" ({metadata['perturbation']})"
    return HeaderCell(
        f"{metadata['run_group']} - {text}" if name_the_group else text,
        lower_is_better=column.metric.lower_is_better,
        metadata=metadata,
    )


def _row(
    plan: TablePlan, name: str, key: AdapterSpec, runs: list[ScoredRun], notes: Notes
) -> list[_Filled]:
    in_group: dict[str, list[ScoredRun]] = {}
    for run in runs:
        for group in dict.fromkeys(run.run_spec.groups):
            in_group.setdefault(group, []).append(run)
    hidden = plan.hidden.get(key, ()) if plan.hidden else ()
    without_runs = {
        group: (
            (HIDDEN_RUN if group in hidden else NO_RUN).cell(name, group, notes),
            list[ScoredRun](),
        )
        for group in dict.fromkeys(column.group.name for column in plan.columns)
        if group not in in_group
    }
    return [
        without_runs.get(each.group.name)
        or _cell(plan, each, name, key, in_group[each.group.name], notes)
        for each in plan.columns
    ]


def _cell(
    plan: TablePlan, column: Column, row: str, key: AdapterSpec, runs: list[ScoredRun], notes: Notes
) -> _Filled:
    matcher, group = column.matcher, column.group.name
    if "babi" in group and "task:" not in plan.name:
        # The run over all of bAbI's tasks already includes those of the single tasks.
        runs = [run for run in runs if "task=all" in run.run_spec.name]
    found = [(run, stats) for run in runs if (stats := _sound(run, matcher, notes))]
    if not found:
        blank = why_no_stat(runs[0], matcher) if runs else NO_RUN._replace(detail="on task=all")
        return blank.cell(row, group, notes), []
    names = list(dict.fromkeys(run.run_spec.name for run, _ in found))
    if matcher.name in _NEED_LOGPROBS and {key.model, key.model_deployment} & _UNRELIABLE_LOGPROBS:
        return _UNRELIABLE.cell(row, group, notes, names), []
    _note_what_is_pooled(found, column, notes)
    value = pooled_mean([stats for _, stats in found])
    if value is None:
        return NO_VALUES._replace(detail=matcher.name).cell(row, group, notes, names), []
    sizes = [run.size(stats) for run, stats in found]
    sized_tasks = {(run.task, size) for (run, _), size in zip(found, sizes, strict=True) if size}
    if len(sized_tasks) > len(dict(sized_tasks)):
        sentence = "as in HELM, runs on one task count alike, whatever their numbers of instances"
        notes.add(sentence, f"{row} in {group}")
    return scored_cell(value, names, sizes), [run for run, _ in found]


def _note_unequal_rows(
    plan: TablePlan, rows: Mapping[str, list[_Filled]], has_means: bool, notes: Notes
) -> None:
    for place, column in enumerate(plan.columns):
        filled = {name: row[place] for name, row in rows.items() if row[place][1]}
        tasks = {name: {run.task for run in runs} for name, (_, runs) in filled.items()}
        note_unequal_tasks(tasks, column.group.name, notes)
        counts = {name: instances_in(cell) for name, (cell, _) in filled.items()}
        note_unequal_counts(counts, column.group.name, notes)
    if has_means:
        places = {n: [i for i, (_, runs) in enumerate(row) if runs] for n, row in rows.items()}
        note_unequal_tasks(
            {n: own for n, own in places.items() if own}, plan.title, notes, "column"
        )


def _sound(run: ScoredRun, matcher: MetricNameMatcher, notes: Notes) -> list[Stat]:
    return sound_stats(run.matching(matcher), notes, run.run_spec.name, keep_nan=True)


def _note_what_is_pooled(
    found: list[tuple[ScoredRun, list[Stat]]], column: Column, notes: Notes
) -> None:
    methods: dict[ScenarioSpec, str] = {}
    for run, stats in found:
        spec = run.run_spec
        if stats[0].name.name != column.matcher.name:
            notes.add(
                "as in HELM, exact_match stands in for a missing quasi_exact_match", spec.name
            )
        if len(stats) > 1 and len({(s.name.split, s.name.perturbation) for s in stats}) > 1:
            sentence = "a column matches several splits or perturbations of one run and pools them"
            notes.add(sentence, f"{column.matcher.name} in {column.group.name}")
        method = spec.adapter_spec.method
        if len(found) > 1 and methods.setdefault(spec.scenario_spec, method) != method:
            sentence = (
                "as in HELM, runs of one scenario with different built-in methods are averaged. "
                "To separate them, add `method` to `adapter_keys_shown` for"
            )
            notes.add(sentence, column.group.name)


def _aggregates(
    plan: TablePlan, rows: list[Scores], notes: Notes
) -> Iterator[tuple[HeaderCell, Scores]]:
    directions = [column.metric.lower_is_better for column in plan.columns]
    for name in plan.aggregations:
        if name == "win_rate":
            if any(score is not None and math.isnan(score) for row in rows for score in row):
                sentence = "NaN cannot be ranked, so do not rely on the win rates of the tables"
                notes.add(sentence, plan.name)
            header = HeaderCell("Mean win rate", lower_is_better=False)
            yield header, _mean_win_rates(rows, directions)
        elif name != "mean":
            notes.add("aggregation strategies other than win_rate and mean are left out", name)
        elif len(set(directions)) > 1:
            notes.add(
                "columns differ in `lower_is_better`, so there is no mean score in", plan.name
            )
        elif directions:
            yield HeaderCell("Mean score"), _mean_scores(rows)


def _mean_win_rates(rows: Sequence[Scores], lower_is_better: Sequence[bool | None]) -> Scores:
    """The share of the other rows that a row beats, averaged over columns. A tie is half a win.

    A column counts if it has a direction and at least two scores.
    """
    rates: list[list[float]] = [[] for _ in rows]
    for direction, column in zip(lower_is_better, zip(*rows, strict=True), strict=True):
        counts = Counter(score for score in column if score is not None)
        rivals = counts.total() - 1
        if direction is None or rivals < 1:
            continue
        beaten, rate_of = 0, {}
        for each in sorted(counts, reverse=direction):
            rate_of[each] = (beaten + (counts[each] - 1) / 2) / rivals
            beaten += counts[each]
        for row_rates, score in zip(rates, column, strict=True):
            if score is not None:
                row_rates.append(rate_of[score])
    return [mean(each) if each else None for each in rates]


def _mean_scores(rows: Sequence[Scores]) -> Scores:
    return [_mean([score for score in row if score is not None]) for row in rows]


def _mean(scores: Sequence[float]) -> float | None:
    # Not `sum`, whose rounding differs from HELM's additions from Python 3.12 on.
    total = 0.0
    for score in scores:
        total += score
    return total / len(scores) if scores else None
