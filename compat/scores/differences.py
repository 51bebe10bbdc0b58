"""The table of scores grouped into pairs: B minus A, instance by instance."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from compat.model.notes import Notes, counted
from compat.scores.captions import instances_text, intervals_sentences, joined
from compat.scores.intervals import Estimate, Sample
from compat.scores.pairing import Pair, Paired, differing_parts
from compat.scores.reading import count_by_model, requests_of
from compat.scores.slices import Key, group_by_values, keeps_tasks_whole, slice_keys
from compat.scores.table import (
    NO_INSTANCE,
    NOT_THEIR_MEAN,
    Instances,
    MeanScore,
    Question,
    RunPart,
    ScoreTable,
    count_gaps,
    instance_key,
)
from compat.tables.instances import InstanceRow
from compat.values import identical

# The indices of a run of A and a run of B in the table, and how their instances are paired.
RunPair = tuple[int, int, Paired]

_WARNINGS = {
    "input": "some pairs have different inputs, so their scores are not for the same question",
    "references": "the answer key differs between A and B, so their scores are not for one test",
}


@dataclass(frozen=True)
class MeanDifference:
    """The scores of ``a`` and ``b`` on their paired instances, and the ``estimate`` of B minus A.

    Of those instances, some are ``higher`` in B and some ``lower``. ``pairs`` are their trials, by
    the index of A's run. ``unpaired`` counts the others of side ``"a"`` and ``"b"``. ``warnings``
    say why the difference may mislead. If no instance can be paired, the scores are those of the
    whole runs, or have no value.
    """

    estimate: Estimate
    a: MeanScore = field(default_factory=MeanScore)
    b: MeanScore = field(default_factory=MeanScore)
    difference: float | None = None
    higher: int = 0
    lower: int = 0
    pairs: dict[int, list[Pair]] = field(default_factory=dict)
    unpaired: dict[str, int] = field(default_factory=lambda: {"a": 0, "b": 0})
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    caption: str = ""

    @property
    def size(self) -> int:
        """The number of paired instances."""
        return self.a.n or 0


class _PairedInstance(NamedTuple):
    """An instance of A and its partner in B, each with all its scored trials.

    ``run_a`` and ``run_b`` are the indices of their runs. ``pairs`` are the trials that both sides
    have scored.
    """

    run_a: int
    run_b: int
    a: list[InstanceRow]
    b: list[InstanceRow]
    pairs: list[Pair]


def difference_of(
    table: ScoreTable,
    metric: str,
    run_pairs: Sequence[RunPair],
    chosen: list[RunPart],
    names: tuple[str, str] = ("A", "B"),
) -> MeanDifference:
    """The mean difference on the ``chosen`` parts of each task, averaged over the tasks.

    ``names`` are those of the sides in the warnings.
    """
    notes, warnings, parts = Notes(), Notes(), parts_by_run(chosen)
    of_a = [part for a, _, _ in run_pairs for part in parts[a]]
    of_b = [part for _, b, _ in run_pairs for part in parts[b]]
    reasons = {part.reason for part in of_a + of_b} - {""}
    paired = [found for pair in run_pairs for found in _paired_instances(metric, parts, pair)]
    if NOT_THEIR_MEAN in reasons or (reasons and not paired):
        return _of_whole_runs(table, metric, parts, run_pairs, max(reasons))
    for part in of_a + of_b:
        if part.reason:
            subject = f"{table.runs[part.run].run.path} ({part.reason})"
            notes.add("runs that cannot be paired are left out", subject)
    if not paired:
        return MeanDifference(Estimate(reason=f"{NO_INSTANCE} in both runs"), notes=notes.as_list())

    pairs: dict[int, list[Pair]] = defaultdict(list)
    rows_a: dict[int, list[InstanceRow]] = defaultdict(list)
    rows_b: dict[int, list[InstanceRow]] = defaultdict(list)
    for instance in paired:
        pairs[instance.run_a] += instance.pairs
        rows_a[instance.run_a] += instance.a
        rows_b[instance.run_b] += instance.b
    for run, own in pairs.items():
        _warn_of_other_questions(own, table.task_names[table.tasks[run]], warnings)
    requests = (
        requests_of([row for part in side for row in part.instances]) for side in (of_a, of_b)
    )
    count_by_model(zip(names, requests, strict=True), warnings)

    found = _mean_difference(table, metric, paired, by_task=True)
    a, unpaired_a = _side(table, metric, found.a, of_a, rows_a)
    b, unpaired_b = _side(table, metric, found.b, of_b, rows_b)
    tasks = len({table.tasks[run] for run in pairs})
    caption = joined(
        f"Mean {metric} of A and B, and their paired difference, "
        f"over {instances_text(table, metric, [a])}.",
        f"Each of the {counted(tasks, 'task')} counts alike in the total." if tasks > 1 else "",
        intervals_sentences(table, metric, [a], [found.estimate]),
    )
    return replace(
        found,
        a=a,
        b=b,
        pairs=pairs,
        unpaired={"a": unpaired_a, "b": unpaired_b},
        warnings=warnings.as_list(),
        notes=notes.as_list(),
        caption=caption,
    )


def _side(
    table: ScoreTable, metric: str, score: MeanScore, parts: list[RunPart], paired: Instances
) -> tuple[MeanScore, int]:
    """One side's score with its counts, and how many of its scored questions have no partner."""
    unscored, failed = count_gaps(metric, parts)
    with_partner = {(table.tasks[run], row.question) for run in paired for row in paired[run]}
    unpaired = scored_questions(table, metric, parts) - with_partner
    return replace(score, unscored=unscored, failed=failed, instances=paired), len(unpaired)


def slice_differences(
    table: ScoreTable, metric: str, run_pairs: Sequence[RunPair], by: Sequence[str]
) -> list[tuple[Key, MeanDifference]]:
    """The difference on each combination of values. Tasks count as in any other slice."""
    parts = parts_by_run(table.parts(metric, by))
    for name in by:
        table.require_column(name)
    keyed = (
        item
        for pair in run_pairs
        for instance in _paired_instances(metric, parts, pair)
        for item in _slices_of(instance, table.tasks[instance.run_a], by, table.notes)
    )
    return [
        (key, _mean_difference(table, metric, paired, keeps_tasks_whole(by)))
        for key, paired in group_by_values(keyed)
    ]


def parts_by_run(parts: Iterable[RunPart]) -> dict[int, list[RunPart]]:
    """The parts by the index of their run. Any other run has an empty list."""
    by_run = defaultdict(list)
    for part in parts:
        by_run[part.run].append(part)
    return by_run


def _paired_instances(
    metric: str, parts: dict[int, list[RunPart]], run_pair: RunPair
) -> list[_PairedInstance]:
    run_a, run_b, paired = run_pair
    trials_a, trials_b = _scored_trials(metric, parts[run_a]), _scored_trials(metric, parts[run_b])
    found: dict[Hashable, _PairedInstance] = {}
    for a, b in paired.pairs:
        key_a, key_b = instance_key(a), instance_key(b)
        if key_a in trials_a and key_b in trials_b:
            if key_a not in found:
                found[key_a] = _PairedInstance(run_a, run_b, trials_a[key_a], trials_b[key_b], [])
            if metric in a.scores and metric in b.scores:
                found[key_a].pairs.append((a, b))
    return list(found.values())


def _scored_trials(metric: str, parts: list[RunPart]) -> dict[Hashable, list[InstanceRow]]:
    trials: dict[Hashable, list[InstanceRow]] = {}
    for part in parts:
        for row in part.instances:
            if metric in row.scores:
                trials.setdefault(instance_key(row), []).append(row)
    return trials


def _slices_of(
    instance: _PairedInstance, task: str, by: Sequence[str], notes: Notes
) -> list[tuple[Key, _PairedInstance]]:
    """The instance under each of its slices, divided if its trials fall into different ones."""

    def keys_of(a: InstanceRow, b: InstanceRow) -> list[Key]:
        for name in by:
            in_both = name != "task" and name in a.values and name in b.values
            if in_both and not identical(a.values[name], b.values[name]):
                notes.add("where A and B differ in a column, slices use A's value", name)
        # An older run may lack the `data` that the newer one has.
        return slice_keys(b.values | a.values | {"task": (task,)}, by)

    pairs = instance.pairs or [(instance.a[0], instance.b[0])]
    slices = group_by_values((key, pair) for pair in pairs for key in keys_of(*pair))
    return [
        (key, instance)
        if len(own) == len(pairs)
        else (key, instance._replace(a=[a for a, _ in own], b=[b for _, b in own], pairs=own))
        for key, own in slices
    ]


def _mean_difference(
    table: ScoreTable, metric: str, paired: list[_PairedInstance], by_task: bool
) -> MeanDifference:
    """A question counts once on its task, however many trials, copies or pairs of runs it has."""
    tasks: dict[str, dict[Question, _PairedInstance]] = defaultdict(dict)
    for instance in paired:
        task, question = tasks[table.tasks[instance.run_a]], instance.a[0].question
        if first := task.get(question):
            task[question] = first._replace(a=first.a + instance.a, b=first.b + instance.b)
        else:
            task[question] = instance

    def mean(rows: list[InstanceRow]) -> float:
        if len(rows) == 1:  # The usual case, in which this is much faster.
            return rows[0].scores[metric]
        return fmean(row.scores[metric] for row in rows)

    questions, clusters = [task.values() for task in tasks.values()], None
    if table.cluster:
        clusters = [[table.cluster_of(own.run_a, own.a[0]) for own in task] for task in questions]
    a = Sample.of(([mean(own.a) for own in task] for task in questions), clusters)
    b = Sample.of(([mean(own.b) for own in task] for task in questions), clusters)
    if not by_task:
        a, b = a.pooled(), b.pooled()
    changes = b.minus(a)
    return MeanDifference(
        table.scale(metric).difference(changes),
        MeanScore(a.mean, n=a.size),
        MeanScore(b.mean, n=b.size),
        changes.mean,
        higher=sum(int((task > 0).sum()) for task in changes.tasks),
        lower=sum(int((task < 0).sum()) for task in changes.tasks),
    )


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
        return MeanDifference(Estimate(reason=reason))
    mean_a, mean_b = fmean(a for a, _ in complete), fmean(b for _, b in complete)
    caption = f"The {metric} of whole runs, as in stats.json. There is no interval: {reason}."
    sides = MeanScore(mean_a), MeanScore(mean_b)
    return MeanDifference(Estimate(reason=reason), *sides, mean_b - mean_a, caption=caption)


def _warn_of_other_questions(pairs: list[Pair], task: str, warnings: Notes) -> None:
    question_of = attrgetter("input", "media", "references")
    for a, b in pairs:
        if a.content and b.content and question_of(a.content) != question_of(b.content):
            for part in differing_parts(a, b):
                if part in _WARNINGS:
                    warnings.add(_WARNINGS[part], f"{a.instance_id} on {task}")


def scored_questions(
    table: ScoreTable, metric: str, parts: list[RunPart]
) -> set[tuple[str, Question]]:
    return {
        (table.tasks[part.run], row.question)
        for part in parts
        for row in part.instances
        if metric in row.scores
    }
