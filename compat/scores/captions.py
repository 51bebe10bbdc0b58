"""The sentences under a table. They name the metric, the instances and the method."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from compat.model.notes import counted
from compat.records.metrics import Metric
from compat.scores.table import NOT_THEIR_MEAN, Instances, MeanScore, ScoreTable
from compat.tables.instances import InstanceRow


def instances_text(
    table: ScoreTable, metric: str, counts: Sequence[int], rows: Iterable[InstanceRow]
) -> str:
    """Such as "20 to 50 instances of the test split, without perturbations"."""
    fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
    text = fewest + counted(max(counts), "instance")
    kinds = {(row.split, row.perturbation) for row in rows}
    split, *other_splits = {split for split, _ in kinds}
    if split and not other_splits:
        text += f" of the {split} split"
    is_plain = not any(kind for _, kind in kinds) and not Metric.named(metric).perturbation
    if is_plain and table.has_perturbations:
        text += ", without perturbations"
    if set(table.query.where.names) - {"split"}:
        text += f", where {table.query.where}"
    return text


def scores_sentences(table: ScoreTable, metric: str, scores: Sequence[MeanScore], what: str) -> str:
    """What the scores are. ``what`` begins the sentence, as in "Mean exact_match by split"."""
    sentences = []
    reasons = {score.reason for score in scores if score.value is not None and score.n is None}
    if counts := [score.n for score in scores if score.n]:
        rows = (row for score in scores for own in score.instances.values() for row in own)
        sentences.append(f"{what}, over {instances_text(table, metric, counts, rows)}.")
        sentences += ["Scores taken from stats.json have no count."] if reasons else []
    else:
        where = f", where {table.query.where}" if table.query.where else ""
        sentences.append(f"{what}, as HELM reports it in stats.json{where}.")
    if NOT_THEIR_MEAN in reasons:
        sentences.append(f"Those have no interval, because {NOT_THEIR_MEAN}.")
    if table.scale(metric).lower_is_better:
        sentences.append("Lower is better.")
    return " ".join(sentences)


def methods_text(methods: Iterable[str]) -> str:
    """The names of the methods that were used, as one text."""
    return " or ".join(sorted(set(methods) - {""}))


def intervals_sentences(
    table: ScoreTable, metric: str, outcomes: Iterable[tuple[str, str]], instances: Instances
) -> str:
    """How the intervals were made. ``outcomes`` has each one's method, and why there is none."""
    sentences, scale, listed = [], table.scale(metric), list(outcomes)
    if used := methods_text(method for method, _ in listed):
        detail = f", on a scale from {scale.low:g} to {scale.high:g}" if scale.has_bounds else ""
        if table.cluster:
            clusters = {table.cluster_of(run, row) for run in instances for row in instances[run]}
            detail = f", clustered by {table.cluster} ({counted(len(clusters), 'cluster')})"
        sentences.append(f"The 95% intervals use {used}{detail}.")
    if causes := " or ".join(sorted({reason for _, reason in listed if reason})):
        sentences.append(f"{'Some have' if used else 'There is'} no interval, because {causes}.")
    return " ".join(sentences)


def instances_behind(scores: Iterable[MeanScore]) -> Instances:
    instances = defaultdict[int, list[InstanceRow]](list)
    for score in scores:
        for run, rows in score.instances.items():
            instances[run] += rows
    return instances


def score_intervals_sentences(table: ScoreTable, metric: str, scores: Sequence[MeanScore]) -> str:
    """As ``intervals_sentences``, for the scores that rest on instances."""
    outcomes = ((score.method, score.reason) for score in scores if score.n)
    return intervals_sentences(table, metric, outcomes, instances_behind(scores))


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
