"""The arithmetic of 95% intervals. ``scales.py`` chooses among them for a metric.

Each method adds made-up values at both ends of the scale. They stand for the rare scores that a
small sample tends to miss, without which an interval is too narrow, or has no width at all.
"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean
from typing import NamedTuple

Interval = tuple[float, float]

CONFIDENCE = 0.95
_NORMAL_QUANTILE = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
# From here on, the expansion around the normal quantile is right to ten digits.
_MANY_DEGREES = 200


class Sample(NamedTuple):
    """What an interval needs to know of some independent values."""

    size: float
    mean: float
    # The square root of the sum of squared distances from the mean. The sum itself can overflow.
    spread: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        mean = fmean(values)
        return cls(len(values), mean, math.dist(values, [mean] * len(values)))

    def with_ends(self, ends: Interval, weight: float) -> "Sample":
        """The sample with ``weight`` more values at each end."""
        size = self.size + 2 * weight
        mean = self.mean + sum(end - self.mean for end in ends) * weight / size
        added = (math.sqrt(weight) * (end - mean) for end in ends)
        return Sample(
            size, mean, math.hypot(self.spread, math.sqrt(self.size) * (self.mean - mean), *added)
        )


def agresti_coull(sample: Sample, ends: Interval) -> Interval:
    """For scores that are all at one end or the other (Agresti and Coull, 1998)."""
    sample = sample.with_ends(ends, _NORMAL_QUANTILE**2 / 2)
    margin = _NORMAL_QUANTILE * sample.spread / sample.size
    return sample.mean - margin, sample.mean + margin


def student(tasks: Sequence[Sample], ends: Interval) -> Interval:
    """Student's interval for the mean of the tasks' means, with one value added at each end.

    The tasks share the added values, and the smallest, whose mean is least sure, gets the most.
    The degrees of freedom are Welch and Satterthwaite's for tasks with equal variances.

    For the differences of 0/1 scores this is Bonett and Price's interval with t in place of the
    normal quantile. Theirs covers only 90% of the time on ten instances that nearly all change.
    """
    total = sum(1 / task.size for task in tasks)
    shares = [1 / task.size / total for task in tasks]
    padded = [task.with_ends(ends, share) for task, share in zip(tasks, shares, strict=True)]
    degrees = 1 / sum(
        share**2 / (task.size - 1) for task, share in zip(padded, shares, strict=True)
    )
    error = math.hypot(*(task.spread / math.sqrt(task.size * (task.size - 1)) for task in padded))
    margin = student_quantile(max(1, round(degrees))) * error / len(tasks)
    mean = fmean(task.mean for task in padded)
    return mean - margin, mean + margin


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
