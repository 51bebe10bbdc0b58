"""The columns that sum up a row of a leaderboard: its mean win rate and its mean score."""

from collections import Counter
from collections.abc import Sequence
from statistics import mean

# The cells of one row, or one column. None where there is no score.
Scores = Sequence[float | None]


def mean_win_rates(rows: Sequence[Scores], lower_is_better: Sequence[bool | None]) -> Scores:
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


def mean_scores(rows: Sequence[Scores]) -> Scores:
    return [_mean([score for score in row if score is not None]) for row in rows]


def _mean(scores: Sequence[float]) -> float | None:
    # Not `sum`, whose rounding differs from HELM's additions from Python 3.12 on.
    total = 0.0
    for score in scores:
        total += score
    return total / len(scores) if scores else None
