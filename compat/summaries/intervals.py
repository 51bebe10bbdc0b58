"""Means of independent values, with their 95% confidence intervals."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean

Interval = tuple[float, float]

CONFIDENCE = 0.95
_NORMAL_QUANTILE = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
# From here on, the expansion around the normal quantile is right to ten digits.
_MANY_DEGREES = 200


def score_interval(scores: Sequence[float]) -> Interval | None:
    """Wilson's interval where every score is 0 or 1, and Student's otherwise.

    Student's would claim certainty after three hits out of three, and can reach below 0.
    """
    if len(scores) > 1 and set(scores) <= {0, 1}:
        return wilson_interval(scores.count(1), len(scores))
    return student_interval(scores)


def student_interval(values: Sequence[float]) -> Interval | None:
    """None for a single value, which says nothing about the spread."""
    if len(values) < 2:
        return None
    count, mean = len(values), fmean(values)
    standard_error = math.dist(values, [mean] * count) / math.sqrt(count * (count - 1))
    margin = student_quantile(count - 1) * standard_error
    return mean - margin, mean + margin


def wilson_interval(hits: int, count: int) -> Interval:
    square = _NORMAL_QUANTILE**2
    centre = (hits + square / 2) / (count + square)
    spread = math.sqrt(hits * (count - hits) / count + square / 4)
    margin = _NORMAL_QUANTILE * spread / (count + square)
    # At the two ends, rounding would leave the mean just outside its own interval.
    return 0.0 if hits == 0 else centre - margin, 1.0 if hits == count else centre + margin


@cache
def student_quantile(degrees: int) -> float:
    """The t for which Student's distribution has ``CONFIDENCE`` between -t and t."""
    if degrees >= _MANY_DEGREES:
        return _expanded_quantile(degrees)
    low, high = 0.0, math.pi / 2
    for _ in range(55):
        angle = (low + high) / 2
        low, high = (angle, high) if _mass_within(angle, degrees) < CONFIDENCE else (low, angle)
    return math.sqrt(degrees) * math.tan(low)


def _mass_within(angle: float, degrees: int) -> float:
    """P(|T| < sqrt(degrees) * tan(angle)), a finite series for whole degrees of freedom."""
    is_odd = degrees % 2 == 1
    term = math.cos(angle) if is_odd else 1.0
    series = 0.0
    for power in range(degrees % 2, degrees - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return 2 / math.pi * (angle + series) if is_odd else series


def _expanded_quantile(degrees: int) -> float:
    """The Cornish-Fisher expansion, in powers of 1 / degrees."""
    z = _NORMAL_QUANTILE
    coefficients = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return math.fsum(each / degrees**power for power, each in enumerate(coefficients))
