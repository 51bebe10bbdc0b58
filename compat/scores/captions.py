"""The sentences under a table. They name the metric, the instances and the method."""

from collections.abc import Iterable, Sequence

from compat.model.notes import counted
from compat.records.metrics import Metric
from compat.scores.intervals import Estimate
from compat.scores.table import NOT_THEIR_MEAN, MeanScore, ScoreTable


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def listed(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def count_range(counts: Sequence[int]) -> str:
    """Such as "20 to 50 instances"."""
    fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
    return fewest + counted(max(counts), "instance")


def instances_text(table: ScoreTable, metric: str, scores: Sequence[MeanScore]) -> str:
    """Such as "20 to 50 instances of the test split, without perturbations"."""
    text = count_range([score.n for score in scores if score.n])
    rows = (row for score in scores for own in score.instances.values() for row in own)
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
    if any(score.n for score in scores):
        sentences.append(f"{what}, over {instances_text(table, metric, scores)}.")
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
    table: ScoreTable,
    metric: str,
    scores: Sequence[MeanScore],
    estimates: Sequence[Estimate] | None = None,
) -> str:
    """How the intervals of the scores were made, or else those of the ``estimates`` from them."""
    outcomes = [score for score in scores if score.n] if estimates is None else estimates
    sentences, scale = [], table.scale(metric)
    if used := methods_text(outcome.method for outcome in outcomes):
        detail = f", on a scale from {scale.low:g} to {scale.high:g}" if scale.has_bounds else ""
        if table.cluster:
            clusters = {
                table.cluster_of(run, row)
                for score in scores
                for run, rows in score.instances.items()
                for row in rows
            }
            detail = f", clustered by {table.cluster} ({counted(len(clusters), 'cluster')})"
        sentences.append(f"The 95% intervals use {used}{detail}.")
    if causes := " or ".join(sorted({outcome.reason for outcome in outcomes} - {""})):
        sentences.append(f"{'Some have' if used else 'There is'} no interval, because {causes}.")
    return " ".join(sentences)
