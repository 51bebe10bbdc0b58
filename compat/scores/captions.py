"""The sentences under a table. They name the metric, the instances and the method."""

from collections.abc import Iterable, Sequence

from compat.model.notes import counted
from compat.records.metrics import Metric
from compat.scores.table import Score, ScoreTable
from compat.tables.query import InstanceRow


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


def scores_sentences(table: ScoreTable, metric: str, scores: Sequence[Score], mean_of: str) -> str:
    """What the scores are. ``mean_of`` says how, as in "the mean exact_match over"."""
    sentences = []
    reasons = "; ".join(sorted({s.reason for s in scores if s.value is not None and s.n is None}))
    if counts := [score.n for score in scores if score.n]:
        rows = (row for score in scores for own in score.instances.values() for row in own)
        subject = "A score with a count" if reasons else "Each score"
        sentences.append(f"{subject} is {mean_of} {instances_text(table, metric, counts, rows)}.")
    if reasons:
        subject = "The others are" if counts else f"Each score is the {metric} of a whole run,"
        sentences.append(f"{subject} from stats.json, with no interval: {reasons}.")
    if table.scale(metric).lower_is_better:
        sentences.append("Lower is better.")
    return " ".join(sentences)


def methods_text(methods: Iterable[str]) -> str:
    """The names of the methods that were used, as one text."""
    return " or ".join(sorted(set(methods) - {""}))


def intervals_sentences(
    table: ScoreTable, metric: str, methods: Iterable[str], reasons: Iterable[str]
) -> str:
    """How the intervals were made, and the ``reasons`` why some are missing."""
    sentences, scale = [], table.scale(metric)
    if used := methods_text(methods):
        ends = f", on a scale from {scale.low:g} to {scale.high:g}" if scale.has_bounds else ""
        clusters = f", with instances clustered by {table.cluster}" if table.cluster else ""
        sentences.append(f"The 95% intervals use {used}{clusters or ends}.")
    if causes := "; ".join(sorted(set(reasons) - {""})):
        sentences.append(f"{'Some have' if used else 'There is'} no interval: {causes}.")
    return " ".join(sentences)


def score_intervals_sentences(table: ScoreTable, metric: str, scores: Sequence[Score]) -> str:
    """As ``intervals_sentences``, for the scores that rest on instances."""
    reasons = (score.reason for score in scores if score.n)
    return intervals_sentences(table, metric, (score.method for score in scores), reasons)


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
