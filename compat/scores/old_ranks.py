"""Ranks with ties: which models the instances that they share can tell apart."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from compat.errors import CompatError
from compat.model.leaderboard_schema import Schema
from compat.model.notes import Notes, some_of
from compat.scores.old_intervals import CONFIDENCE, Interval, Sample
from compat.scores.scales import Scale, best_first, scale_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Means that are added up in another order differ by about this share of their size.
_ROUNDING = 1e-12


class ModelScore(NamedTuple):
    """One score. Those that agree in the other fields, such as trials, are averaged."""

    model: str
    task: str
    instance: Hashable
    perturbation: Hashable
    score: float


@dataclass(frozen=True)
class Rank:
    """A model's mean over tasks, its 95% interval, and its best and worst possible ``rank``."""

    model: str
    score: float
    interval: Interval | None
    rank: tuple[int, int]


@dataclass(frozen=True)
class ModelPair:
    """The score of ``model`` minus that of ``other``, which is listed below it.

    ``interval`` is the paired 95% interval of this difference alone. ``p_value`` allows for the
    number of pairs, and ``ahead`` says whether it is at most 0.05.
    """

    model: str
    other: str
    difference: float
    interval: Interval | None
    p_value: float
    ahead: bool


@dataclass(frozen=True)
class Ranking:
    """The ranks, best first, every pair, and the number of instances of each task they rest on."""

    ranks: list[Rank]
    pairs: list[ModelPair]
    scale: Scale
    instances: dict[str, int]


# For one task: each model's scores, by instance and perturbation.
_TaskScores = dict[str, dict[tuple[Hashable, Hashable], list[float]]]


def rank_models(
    scores: Iterable[ModelScore], metric: str, schema: Schema | None, notes: Notes
) -> Ranking:
    """Rank models by their mean over the tasks and instances that all of them have.

    A model is ahead of another if a paired test over instances says so after Holm's correction
    for the number of pairs. Among equal models, that happens to any pair at most 1 time in 20.
    ``notes`` is told what was left out. Raises ``CompatError`` if no instance is left.

    >>> wins = [ModelScore(m, "quiz", n, None, m == "a") for m in "ab" for n in range(9)]
    >>> [each.rank for each in rank_models(wins, "exact_match", None, Notes()).ranks]
    [(1, 1), (2, 2)]
    """
    import numpy

    models, by_task = _shared_scores(scores, notes)
    tasks = [numpy.array(rows, dtype=float) for rows in by_task.values()]
    scale = scale_of(
        metric, (x for rows in by_task.values() for r in rows for x in r), schema, notes
    )
    if scale.lower_is_better is None:
        notes.add(f"a higher {metric} is taken as better; a schema's `lower_is_better` decides")
    samples = [[Sample.of(rows[row]) for rows in by_task.values()] for row in range(len(models))]
    means = [fmean(task.mean for task in each) for each in samples]
    order = sorted(
        range(len(models)), key=lambda row: best_first(means[row], scale.lower_is_better)
    )

    places = list(combinations(order, 2))
    tests = [_paired_test(tasks, row, other, scale) for row, other in places]
    p_values = _holm([p_value for p_value, _ in tests])
    pairs = [
        ModelPair(models[a], models[b], means[a] - means[b], interval, p, p <= 1 - CONFIDENCE)
        for (a, b), (_, interval), p in zip(places, tests, p_values, strict=True)
    ]
    best, worst = dict.fromkeys(models, 1), dict.fromkeys(models, len(models))
    for pair in pairs:
        best[pair.other] += pair.ahead
        worst[pair.model] -= pair.ahead
    ranks = [
        Rank(name, means[row], scale.interval_over_tasks(samples[row]), (best[name], worst[name]))
        for row in order
        for name in [models[row]]
    ]
    return Ranking(ranks, pairs, scale, {task: len(rows[0]) for task, rows in by_task.items()})


def _shared_scores(
    scores: Iterable[ModelScore], notes: Notes
) -> tuple[list[str], dict[str, list[list[float]]]]:
    """The models, and for each task a row for each model with one score for each instance."""
    found: dict[str, _TaskScores] = {}
    for model, task, instance, perturbation, score in scores:
        of_model = found.setdefault(task, {}).setdefault(model, {})
        of_model.setdefault((instance, perturbation), []).append(score)
    models = sorted({model for of_task in found.values() for model in of_task})
    shared, reasons = {}, Notes()
    for task, of_task in sorted(found.items()):
        if absent := [model for model in models if model not in of_task]:
            sentence = "ranks leave out the tasks that some model lacks"
            reasons.add(sentence, f"{task} (not run by {some_of(absent, 3)})")
        elif clusters := _shared_instances(task, of_task, reasons):
            shared[task] = [
                [_mean([_mean(of_task[model][key]) for key in keys]) for keys in clusters]
                for model in models
            ]
    if not shared:
        said = (note for note in notes.as_list() if note.startswith("ranks leave out"))
        why = "".join(f". Note that {reason}" for reason in (*said, *reasons.as_list()))
        raise CompatError(
            f"no instance has a score from every model, so choose some with --model{why}"
        )
    notes.extend(reasons)
    return models, shared


def _shared_instances(
    task: str, scores: _TaskScores, notes: Notes
) -> list[list[tuple[Hashable, Hashable]]]:
    """For each instance, the keys of its perturbations that every model has."""
    fewest = min(scores, key=lambda model: (len(scores[model]), model))
    shared = set(scores[fewest]).intersection(*scores.values())
    clusters: dict[Hashable, list[tuple[Hashable, Hashable]]] = {}
    for key in filter(shared.__contains__, scores[fewest]):
        clusters.setdefault(key[0], []).append(key)
    unshared = set[tuple[Hashable, Hashable]]().union(*scores.values()) - shared
    if lost := len({instance for instance, _ in unshared} - clusters.keys()):
        count = f"{lost:,} of {lost + len(clusters):,}"
        subject = f"{count} on {task} ({fewest} has the fewest)"
        notes.add("ranks leave out the instances that some model lacks", subject)
    if any(instance in clusters for instance, _ in unshared):
        notes.add("ranks leave out the perturbations that some model lacks, on", task)
    return list(clusters.values())


def _mean(scores: list[float]) -> float:
    return scores[0] if len(scores) == 1 else fmean(scores)


def _paired_test(
    tasks: Sequence["NDArray[Any]"], row: int, other: int, scale: Scale
) -> tuple[float, Interval | None]:
    """The two-sided p-value and the interval for the difference between two rows.

    Between equal models, each instance's difference is as likely to have the other sign. This is
    the normal approximation to flipping those signs, with a continuity correction. For 0/1 scores
    on one task, it is McNemar's test.
    """
    import numpy

    # In units of the largest score, so that no square overflows.
    unit = max(abs(scale.low), abs(scale.high)) or 1.0
    differences = [task[row] / unit - task[other] / unit for task in tasks]
    for each in differences:
        each[abs(each) < _ROUNDING] = 0
    samples = [
        Sample(len(each), mean * unit, math.sqrt(((each - mean) ** 2).sum()) * unit)
        for each in differences
        for mean in [float(each.mean())]
    ]
    weighted = numpy.concatenate([each / len(each) for each in differences])
    largest = max(float(abs(each).max()) for each in differences) * unit
    reach = scale.reach(int(numpy.count_nonzero(weighted)), largest)
    interval = scale.paired_interval_over_tasks(samples, reach)
    variance = float((weighted**2).sum())
    if not variance:
        return 1.0, interval
    lead = abs(weighted.sum()) - variance / abs(weighted).sum()
    return math.erfc(max(lead, 0) / math.sqrt(2 * variance)), interval


def _holm(p_values: Sequence[float]) -> list[float]:
    adjusted, floor = list(p_values), 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = min(1.0, max(floor, (len(p_values) - done) * p_values[index]))
    return adjusted
