"""The table of scores grouped into pairs: B minus A, instance by instance."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

from compat.model.notes import Notes, counted
from compat.scores.captions import instances_text, intervals_sentences, joined
from compat.scores.intervals import Interval, Sample
from compat.scores.pairing import Pair, Paired, differing_parts
from compat.scores.requests import count_by_model, requests_of
from compat.scores.slices import Key, grouped, keeps_tasks_whole, slice_keys
from compat.scores.table import (
    NO_INSTANCE,
    NOT_THEIR_MEAN,
    Question,
    RunPart,
    ScoreTable,
    copy_of,
    count_gaps,
)
from compat.tables.instances import InstanceRow

# The indices of a run of A and a run of B in the table, and how their instances are paired.
RunPair = tuple[int, int, Paired]

_WARNINGS = {
    "input": "some pairs have different inputs, so their scores are not for the same question",
    "references": "the answer key differs between A and B, so their scores are not for one test",
}


@dataclass(frozen=True)
class MeanDifference:
    """B minus A on ``pairs`` instances, of which some are ``higher`` in B, ``lower`` or the same.

    ``rows`` are the pairs of rows behind it, by the index of A's run. ``unpaired``, ``unscored``
    and ``failed`` count instances of side ``"a"`` and ``"b"``. ``warnings`` say why the difference
    may mislead. ``reason`` says why there is no interval. If no instance can be paired, the means
    are those of the whole runs, or None.
    """

    pairs: int = 0
    difference: float | None = None
    interval: Interval | None = None
    mean_a: float | None = None
    mean_b: float | None = None
    method: str = ""
    reason: str = ""
    higher: int = 0
    lower: int = 0
    same: int = 0
    by: dict[str, Any] = field(default_factory=dict)
    unpaired: dict[str, int] = field(default_factory=lambda: dict.fromkeys("ab", 0))
    unscored: dict[str, int] = field(default_factory=lambda: dict.fromkeys("ab", 0))
    failed: dict[str, int] = field(default_factory=lambda: dict.fromkeys("ab", 0))
    rows_by_run: dict[int, list[Pair]] = field(default_factory=dict, repr=False)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    caption: str = ""

    @property
    def rows(self) -> list[Pair]:
        return [pair for pairs in self.rows_by_run.values() for pair in pairs]


class _Link(NamedTuple):
    """A question of A, perturbed or not, and its partner in B, each with all its scored trials.

    ``run`` and ``partner`` are the indices of their runs. ``pairs`` are the trials that both sides
    have scored.
    """

    run: int
    partner: int
    a: list[InstanceRow]
    b: list[InstanceRow]
    pairs: list[Pair]


def difference_of(
    table: ScoreTable,
    metric: str,
    run_pairs: Sequence[RunPair],
    chosen: list[RunPart] | None = None,
    names: tuple[str, str] = ("A", "B"),
) -> MeanDifference:
    """The mean difference on each task, averaged over the tasks as in the ranks.

    ``chosen`` replaces the table's usual parts, and ``names`` are those of the sides in the
    warnings. Raises ``CompatError`` if no run has the metric.
    """
    notes, warnings = Notes(), Notes()
    parts = _parts_by_run(chosen or table.parts(metric, Notes()))
    sides = {
        "a": [part for a, _, _ in run_pairs for part in parts[a]],
        "b": [part for _, b, _ in run_pairs for part in parts[b]],
    }
    reasons = {part.reason for side in sides.values() for part in side} - {""}
    links = [link for pair in run_pairs for link in _links(metric, parts, pair)]
    if NOT_THEIR_MEAN in reasons or (reasons and not links):
        return _of_whole_runs(table, metric, parts, run_pairs, max(reasons))
    for part in (*sides["a"], *sides["b"]):
        if part.reason:
            notes.add(
                "runs that cannot be paired are left out",
                f"{table.runs[part.run].run.path} ({part.reason})",
            )
    if not links:
        return MeanDifference(reason=f"{NO_INSTANCE} in both runs", notes=notes.as_list())

    rows_by_run: dict[int, list[Pair]] = defaultdict(list)
    for link in links:
        rows_by_run[link.run] += link.pairs
    for run, pairs in rows_by_run.items():
        _warn_of_other_tests(pairs, table.task_names[table.tasks[run]], warnings)
    requests = (
        requests_of(row for part in side for row in part.instances) for side in sides.values()
    )
    count_by_model(zip(names, requests, strict=True), warnings)
    gaps = {name: count_gaps(metric, side) for name, side in sides.items()}
    found = _difference(table, metric, links, by_task=True)
    return replace(
        found,
        unpaired=_unpaired(table, metric, sides, links),
        unscored={name: unscored for name, (unscored, _) in gaps.items()},
        failed={name: failed for name, (_, failed) in gaps.items()},
        rows_by_run=rows_by_run,
        warnings=warnings.as_list(),
        notes=notes.as_list(),
        caption=_caption(table, metric, found, links),
    )


def slice_differences(
    table: ScoreTable, metric: str, run_pairs: Sequence[RunPair], by: Sequence[str], notes: Notes
) -> list[MeanDifference]:
    """The difference on each combination of values. Tasks count as in any other slice."""
    parts = _parts_by_run(table.parts(metric, Notes(), by))
    for name in by:
        table.require_column(name)
    keyed = (
        item
        for pair in run_pairs
        for link in _links(metric, parts, pair)
        for item in _slices_of(link, table.tasks[link.run], by, notes)
    )
    by_task = keeps_tasks_whole(by)
    return [
        replace(_difference(table, metric, links, by_task), by=dict(zip(by, key, strict=True)))
        for key, links in grouped(keyed)
    ]


def _parts_by_run(parts: Iterable[RunPart]) -> dict[int, list[RunPart]]:
    by_run = defaultdict(list)
    for part in parts:
        by_run[part.run].append(part)
    return by_run


def _links(metric: str, parts: dict[int, list[RunPart]], run_pair: RunPair) -> list[_Link]:
    run_a, run_b, paired = run_pair
    trials_a, trials_b = _scored_trials(metric, parts[run_a]), _scored_trials(metric, parts[run_b])
    links: dict[Hashable, _Link] = {}
    for a, b in paired.pairs:
        key_a, key_b = copy_of(a), copy_of(b)
        if key_a in trials_a and key_b in trials_b:
            if (link := links.get(key_a)) is None:
                link = links[key_a] = _Link(run_a, run_b, trials_a[key_a], trials_b[key_b], [])
            if metric in a.scores and metric in b.scores:
                link.pairs.append((a, b))
    return list(links.values())


def _scored_trials(metric: str, parts: list[RunPart]) -> dict[Hashable, list[InstanceRow]]:
    trials: dict[Hashable, list[InstanceRow]] = {}
    for part in parts:
        for row in part.instances:
            if metric in row.scores:
                trials.setdefault(copy_of(row), []).append(row)
    return trials


def _slices_of(link: _Link, task: str, by: Sequence[str], notes: Notes) -> list[tuple[Key, _Link]]:
    """The link under each of its slices. It is divided if its trials fall into different ones."""

    def keys_of(a: InstanceRow, b: InstanceRow) -> list[Key]:
        for name in by:
            if (
                name != "task"
                and name in a.values
                and b.values.get(name) not in (None, a.values[name])
            ):
                notes.add("where A and B differ in a column, slices use A's value", name)
        # An older run may lack the `data` that the newer one has.
        return slice_keys(b.values | a.values | {"task": (task,)}, by)

    pairs = link.pairs or [(link.a[0], link.b[0])]
    slices = grouped((key, pair) for pair in pairs for key in keys_of(*pair))
    return [
        (key, link)
        if len(own) == len(pairs)
        else (key, link._replace(a=[a for a, _ in own], b=[b for _, b in own], pairs=own))
        for key, own in slices
    ]


def _difference(
    table: ScoreTable, metric: str, links: list[_Link], by_task: bool
) -> MeanDifference:
    """A question counts once on its task, however many trials, copies or pairs of runs it has."""
    tasks: dict[str, dict[Question, list[_Link]]] = defaultdict(dict)
    for link in links:
        tasks[table.tasks[link.run]].setdefault(link.a[0].question, []).append(link)

    def mean(rows: list[InstanceRow]) -> float:
        if len(rows) == 1:  # The usual case, in which this is much faster.
            return rows[0].scores[metric]
        return fmean(row.scores[metric] for row in rows)

    questions = [list(map(_merged, task.values())) for task in tasks.values()]
    clusters = None
    if table.cluster:
        clusters = [[table.cluster_of(link.run, link.a[0]) for link in task] for task in questions]
    a = Sample.of(([mean(link.a) for link in task] for task in questions), clusters)
    b = Sample.of(([mean(link.b) for link in task] for task in questions), clusters)
    if not by_task:
        a, b = a.pooled(), b.pooled()
    changes = b.minus(a)
    estimate = table.scale(metric).difference(changes)
    higher = sum(int((task > 0).sum()) for task in changes.tasks)
    lower = sum(int((task < 0).sum()) for task in changes.tasks)
    return MeanDifference(
        pairs=changes.size,
        difference=changes.mean,
        interval=estimate.interval,
        mean_a=a.mean,
        mean_b=b.mean,
        method=estimate.method,
        reason=estimate.reason,
        higher=higher,
        lower=lower,
        same=changes.size - higher - lower,
    )


def _merged(links: list[_Link]) -> _Link:
    """The links of one question as one, with all their rows."""
    if len(links) == 1:
        return links[0]
    rows_a = [row for link in links for row in link.a]
    rows_b = [row for link in links for row in link.b]
    return links[0]._replace(a=rows_a, b=rows_b)


def _of_whole_runs(
    table: ScoreTable,
    metric: str,
    parts: dict[int, list[RunPart]],
    run_pairs: Sequence[RunPair],
    reason: str,
) -> MeanDifference:
    """The scores that the table by task shows, where there are no instances to pair."""
    scores = [
        (table.score(metric, parts[a]).value, table.score(metric, parts[b]).value)
        for a, b, _ in run_pairs
    ]
    complete = [(a, b) for a, b in scores if a is not None and b is not None]
    if not complete:
        return MeanDifference(mean_a=scores[0][0], mean_b=scores[0][1], reason=reason)
    mean_a, mean_b = fmean(a for a, _ in complete), fmean(b for _, b in complete)
    caption = f"The {metric} of whole runs, as in stats.json. There is no interval: {reason}."
    return MeanDifference(0, mean_b - mean_a, None, mean_a, mean_b, reason=reason, caption=caption)


def _warn_of_other_tests(pairs: list[Pair], task: str, warnings: Notes) -> None:
    for a, b in pairs:
        left, right = a.content, b.content
        if (
            left
            and right
            and (left.input, left.media, left.references)
            != (right.input, right.media, right.references)
        ):
            for part in _WARNINGS.keys() & differing_parts(a, b):
                warnings.add(_WARNINGS[part], f"{a.instance_id} on {task}")


def _unpaired(
    table: ScoreTable, metric: str, sides: dict[str, list[RunPart]], links: list[_Link]
) -> dict[str, int]:
    """For each side, the questions that have a score and no partner."""
    paired = {
        "a": {(table.tasks[link.run], link.a[0].question) for link in links},
        "b": {(table.tasks[link.partner], link.b[0].question) for link in links},
    }
    return {
        name: len(scored_questions(table, metric, sides[name]) - paired[name]) for name in sides
    }


def scored_questions(
    table: ScoreTable, metric: str, parts: list[RunPart]
) -> set[tuple[str, Question]]:
    return {
        (table.tasks[part.run], row.question)
        for part in parts
        for row in part.instances
        if metric in row.scores
    }


def _caption(table: ScoreTable, metric: str, found: MeanDifference, links: list[_Link]) -> str:
    instances: dict[int, list[InstanceRow]] = defaultdict(list)
    for link in links:
        instances[link.run].append(link.a[0])
    basis = instances_text(table, metric, [found.pairs], chain(*instances.values()))
    tasks = len({table.tasks[run] for run in instances})
    return joined(
        f"Mean {metric} of A and B, and their paired difference, over {basis}.",
        f"Each of the {counted(tasks, 'task')} counts alike in the total." if tasks > 1 else "",
        intervals_sentences(table, metric, [(found.method, found.reason)], instances),
    )
