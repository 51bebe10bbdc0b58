"""Ranks with ties: which models the instances that they share can tell apart."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from operator import attrgetter
from typing import NamedTuple

from compat.errors import CompatError
from compat.model.notes import Notes, counted, some_of
from compat.naming.values import RowName
from compat.scores.captions import intervals_sentences, joined, listed, scores_sentences
from compat.scores.intervals import ALPHA, Array, Estimate, Interval, Sample, Scale, holm
from compat.scores.metrics import best_first
from compat.scores.table import (
    NO_INSTANCE_SCORES,
    MeanScore,
    Question,
    RunPart,
    ScoreTable,
    count_gaps,
    failed_questions,
    instance_key,
)
from compat.tables.instances import InstanceRow


@dataclass(frozen=True)
class Rank:
    """A model's mean over tasks, its 95% interval, and its best and worst possible ``rank``.

    The other fields are as in a ``Slice``.
    """

    model: str
    score: float
    interval: Interval | None
    rank: tuple[int, int]
    count: int | None = None
    unscored: int = 0
    failed: int = 0
    reason: str = ""
    metric: str = ""


@dataclass(frozen=True)
class ModelPair:
    """The score of ``model`` minus that of ``other``, which is listed below it.

    ``interval`` is the paired 95% interval of this difference alone. ``p_value`` is corrected for
    the number of pairs, and ``ahead`` says whether it is at most 0.05. Where the scores allow no
    test, both the interval and the p-value are None.
    """

    model: str
    other: str
    difference: float
    interval: Interval | None
    p_value: float | None
    ahead: bool
    metric: str = ""


@dataclass(frozen=True)
class Ranking:
    """The rows with their scores, best first, and every pair of them.

    ``instances`` has the number used of each task that all rows share, out of ``all_tasks``.
    ``unranked`` names the rows of the table by task that have no rank.
    """

    metric: str
    rows: list[RowName]
    scores: list[MeanScore]
    pairs: list[ModelPair]
    instances: dict[str, int]
    all_tasks: int
    scale: Scale
    caption: str
    pairs_caption: str
    notes: list[str]
    unranked: list[str]

    @property
    def verdict(self) -> str:
        """Who leads, and who has no rank."""
        absent = f"Not ranked: {some_of(self.unranked, 3)}." if self.unranked else ""
        return joined(self._leaders_sentence(), absent)

    def _leaders_sentence(self) -> str:
        ranked = zip(self.rows, self.scores, strict=True)
        leaders = [str(row) for row, score in ranked if score.is_best]
        if len(self.rows) == 1:
            return f"Only {leaders[0]} is ranked."
        if len(leaders) == 1:
            is_assumed = self.scale.lower_is_better is None
            return f"{leaders[0]} leads{', if a higher score is better' if is_assumed else ''}."
        names = listed(leaders) if len(leaders) <= 5 else some_of(leaders, 4)
        if any(pair.p_value is None for pair in self.pairs if pair.model == leaders[0]):
            return f"No clear leader: the scores allow no test between {names}."
        return f"No clear leader: {names} are too close to call."


class _RankedRow(NamedTuple):
    """A row's score on the shared instances. ``sample`` is None if it comes from ``stats.json``."""

    row: RowName
    value: float
    score: MeanScore
    sample: Sample | None
    # For each task, whether none of an instance's requests failed. None if none failed at all.
    answered: list[Array] | None = None


def rank_rows(table: ScoreTable, metric: str, task: str | None = None) -> Ranking:
    """Rank the table's rows on all tasks, or on one. See ``rank_parts``."""
    notes = Notes()
    parts: dict[RowName, list[RunPart]] = defaultdict(list)
    for part in table.parts(metric, notes=notes):
        if task in (None, table.tasks[part.run]):
            parts[table.rows[part.run]].append(part)
    return rank_parts(table, metric, parts, notes)


def rank_parts(
    table: ScoreTable, metric: str, parts: Mapping[RowName, list[RunPart]], notes: Notes
) -> Ranking:
    """Rank the rows by their mean over the tasks and instances that all of them have.

    One row is ahead of another if a paired test over instances says so after Holm's correction for
    the number of pairs. Raises ``CompatError`` if no instance has a score from every row.
    """
    scale, by_task = table.scale(metric), _parts_by_task(table, metric, parts, notes)
    rows = _rows_to_rank(by_task.values())
    own: dict[RowName, list[RunPart]] = defaultdict(list)
    shared: dict[RowName, list[RunPart]] = defaultdict(list)
    counts, reasons = {}, Notes()
    for name, of_every_row in by_task.items():
        of_task = {row: of_every_row[row] for row in rows if row in of_every_row}
        if absent := [str(row) for row in rows if row not in of_task]:
            subject = f"{table.task_names[name]} (not scored for {some_of(absent, 3)})"
            reasons.add("ranks leave out the tasks that some model lacks", subject)
        elif kept := _shared_parts(metric, of_task, table.task_names[name], reasons):
            counts[name] = max(
                len({row.question for row in part.instances}) for part in kept.values()
            )
            for row in rows:
                own[row] += of_task[row]
                shared[row].append(kept[row])
    if not counts:
        raise _nothing_shared(metric, rows, reasons)
    notes.extend(reasons)
    if scale.lower_is_better is None:
        notes.add(f"a higher {metric} is taken as better; a schema's `lower_is_better` decides")

    entries = [_ranked_row(table, metric, row, own[row], shared[row]) for row in rows]
    entries.sort(key=lambda entry: best_first(entry.value, scale.lower_is_better))
    pairs, estimates = _tested_pairs(entries, metric, scale)
    scores = _with_ranks(entries, pairs)
    caption, pairs_caption = _captions(table, metric, scores, estimates, len(counts))
    return Ranking(
        metric=metric,
        rows=[entry.row for entry in entries],
        scores=scores,
        pairs=pairs,
        instances=counts,
        all_tasks=len(by_task),
        scale=scale,
        caption=caption,
        pairs_caption=pairs_caption,
        notes=notes.as_list(),
        unranked=list(map(str, sorted(parts.keys() - rows))),
    )


def _parts_by_task(
    table: ScoreTable, metric: str, parts: Mapping[RowName, list[RunPart]], notes: Notes
) -> dict[str, dict[RowName, list[RunPart]]]:
    """A run without per-instance scores cannot be paired, and counts as if it were absent."""
    by_task: dict[str, dict[RowName, list[RunPart]]] = defaultdict(dict)
    for row, own in parts.items():
        for part in own:
            of_task = by_task[table.tasks[part.run]]
            if part.has_score(metric) and part.reason != NO_INSTANCE_SCORES:
                of_task.setdefault(row, []).append(part)
            else:
                sentence = "ranks leave out the runs that have no per-instance scores to pair"
                notes.add(sentence, table.runs[part.run].run.path)
    return dict(sorted(by_task.items()))


def _rows_to_rank(rows_by_task: Collection[Collection[RowName]]) -> list[RowName]:
    """The rows of the task that has every model, with the most settings. Without one, all rows.

    A model that was run with two settings on one task and a third on another has three rows, which
    no task can hold together.
    """
    every_row = {row for rows in rows_by_task for row in rows}
    models = {row.model for row in every_row}
    complete = [sorted(rows) for rows in rows_by_task if {row.model for row in rows} == models]
    return max(complete or [sorted(every_row)], key=len)


def _shared_parts(
    metric: str, parts: dict[RowName, list[RunPart]], task: str, notes: Notes
) -> dict[RowName, RunPart]:
    """Each row's part of one task, cut down to the instances that all have, in one order."""
    from_stats = {row: own[0] for row, own in parts.items() if own[0].reason}
    if any(len(parts[row]) > 1 for row in from_stats):
        notes.add("ranks leave out the tasks whose splits cannot be pooled", task)
        return {}
    scored = {
        row: [instance for part in own for instance in part.instances if metric in instance.scores]
        for row, own in parts.items()
        if row not in from_stats
    }
    if not scored:
        return from_stats
    keys = [set(map(instance_key, instances)) for instances in scored.values()]
    ambiguous = _ambiguous_ids(chain.from_iterable(scored.values()))
    shared = {key for key in set.intersection(*keys) if key[0] not in ambiguous}
    questions = {question for question, _ in shared}
    every_question = {question for question, _ in set.union(*keys)}
    if ambiguous:
        sentence = "ranks leave out the ids that stand for different inputs in different runs"
        notes.add(sentence, f"{len(ambiguous):,} on {task}")
    if lost := len(every_question - questions - ambiguous):
        fewest = min(scored, key=lambda row: len(scored[row]))
        subject = f"{lost:,} of {len(every_question):,} on {task} ({fewest} has the fewest)"
        notes.add("ranks leave out the instances that some model lacks", subject)
    if not shared:
        return {}
    kept = {}
    for row, instances in scored.items():
        chosen = [instance for instance in instances if instance_key(instance) in shared]
        kept[row] = parts[row][0]._replace(instances=sorted(chosen, key=attrgetter("question")))
    return kept | from_stats


def _ambiguous_ids(instances: Iterable[InstanceRow]) -> set[Question]:
    """HELM numbers instances by position, so one id can be two questions in two runs."""
    texts: dict[Hashable, bytes] = {}
    media: dict[Hashable, bytes] = {}
    ambiguous = set()
    for row in instances:
        if row.content:
            key = instance_key(row)
            for seen, digest in (texts, row.content.text), (media, row.content.media):
                if digest and seen.setdefault(key, digest) != digest:
                    ambiguous.add(row.question)
    return ambiguous


def _nothing_shared(metric: str, rows: list[RowName], reasons: Notes) -> CompatError:
    if not rows:
        return CompatError(
            f"there are no per-instance scores for {metric}, so the models cannot be ranked; "
            f"without --ranks, --metric {metric} gives its value for each run"
        )
    why = "".join(f". Note that {reason}" for reason in reasons.as_list())
    return CompatError(
        "no instance has a score from every model; "
        f"choose some with --model, --scenario or --where{why}"
    )


def _ranked_row(
    table: ScoreTable, metric: str, row: RowName, own: list[RunPart], shared: list[RunPart]
) -> _RankedRow:
    import numpy

    score = table.score(metric, shared)
    assert score.value is not None
    if score.n is None:
        return _RankedRow(row, score.value, score, None)
    # What the row itself lacks is counted on all its instances, as in the table by task.
    unscored, failed = count_gaps(metric, own)
    sample = table.sample(metric, score.instances.items(), by_task=True)
    answered = []
    for part in shared if score.failed else ():
        failures = failed_questions(part)
        questions = dict.fromkeys(instance.question for instance in part.instances)
        answered.append(numpy.array([question not in failures for question in questions]))
    counted_score = replace(score, unscored=unscored, failed=failed)
    return _RankedRow(row, score.value, counted_score, sample, answered or None)


def _tested_pairs(
    entries: Sequence[_RankedRow], metric: str, scale: Scale
) -> tuple[list[ModelPair], list[Estimate]]:
    candidates = list(combinations(entries, 2))
    estimates = [_paired_test(upper, lower, scale) for upper, lower in candidates]
    corrected = holm([1.0 if test.p_value is None else test.p_value for test in estimates])
    pairs = [
        ModelPair(
            model=str(upper.row),
            other=str(lower.row),
            difference=upper.value - lower.value,
            interval=test.interval,
            p_value=None if test.p_value is None else p_value,
            ahead=p_value <= ALPHA,
            metric=metric,
        )
        for (upper, lower), test, p_value in zip(candidates, estimates, corrected, strict=True)
    ]
    return pairs, estimates


def _paired_test(upper: _RankedRow, lower: _RankedRow, scale: Scale) -> Estimate:
    """A failed request says nothing of a model, so a lead must also hold without those."""
    if upper.sample is None or lower.sample is None:
        return Estimate(reason=(lower if upper.sample else upper).score.reason)
    differences = upper.sample.minus(lower.sample)
    estimate = scale.difference(differences)
    masks = [entry.answered for entry in (upper, lower) if entry.answered]
    if not masks or estimate.p_value is None:
        return estimate
    answered = differences.subset([a & b for a, b in zip(masks[0], masks[-1], strict=True)])
    agrees = answered.size and answered.mean * differences.mean > 0
    p_value = scale.difference(answered).p_value if agrees else None
    return estimate._replace(p_value=1.0 if p_value is None else max(p_value, estimate.p_value))


def _with_ranks(entries: Sequence[_RankedRow], pairs: list[ModelPair]) -> list[MeanScore]:
    """Each row that is ahead of a row worsens its best rank, and each behind improves its worst."""
    best, worst = [1] * len(entries), [len(entries)] * len(entries)
    for (upper, lower), pair in zip(combinations(range(len(entries)), 2), pairs, strict=True):
        if pair.ahead:
            best[lower] += 1
            worst[upper] -= 1
    return [
        replace(entry.score, rank=(first, last), is_best=first == 1)
        for entry, first, last in zip(entries, best, worst, strict=True)
    ]


def _captions(
    table: ScoreTable, metric: str, scores: list[MeanScore], estimates: list[Estimate], tasks: int
) -> tuple[str, str]:
    """The captions of the ranks and of the pairs."""
    what = f"Mean {metric}" + (
        f" of {counted(tasks, 'task')} that count alike" if tasks > 1 else ""
    )
    tests = "paired tests at the 5% level, with Holm's correction for the number of pairs"
    if any(score.failed for score in scores):
        tests += ", with and without the instances whose request failed"
    is_tested = any(test.p_value is not None for test in estimates)
    caption = joined(
        scores_sentences(table, metric, scores, what),
        intervals_sentences(table, metric, scores),
        f"The ranks come from {tests}." if is_tested else "",
    )
    pairs_caption = joined(
        f"Paired differences in mean {metric}, on the instances that all models share.",
        intervals_sentences(table, metric, scores, estimates),
        f"The p-values come from {tests}; the intervals are not corrected." if is_tested else "",
    )
    return caption, pairs_caption
