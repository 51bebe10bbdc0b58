"""Student's t distribution, which would otherwise need SciPy."""

import math
from functools import cache

# The share of the distribution that a 95% interval leaves out, and the level of each test.
ALPHA = 0.05


def two_sided_p(t: float, degrees: float) -> float:
    """The chance of a value at least as far from 0 as ``t``.

    >>> round(two_sided_p(2.228, 10), 3)
    0.05
    """
    total = degrees + t * t
    x, rest = degrees / total, t * t / total
    # The continued fraction converges quickly only on one side of the distribution's middle.
    if x < (degrees + 2) / (degrees + 5):
        return _incomplete_beta(x, rest, degrees / 2, 0.5)
    return 1 - _incomplete_beta(rest, x, 0.5, degrees / 2)


@cache
def critical_value(degrees: float) -> float:
    """The t whose ``two_sided_p`` is ``ALPHA``, for one degree of freedom or more."""
    low, high = 1.9, 13.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        if two_sided_p(middle, degrees) > ALPHA:
            low = middle
        else:
            high = middle
    return high


def _incomplete_beta(x: float, rest: float, a: float, b: float) -> float:
    """The regularized incomplete beta function. ``rest`` is 1 - x, without its rounding error."""
    if x == 0:
        return 0.0
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    factor = math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / a
    # Evaluate 1 + d1 / (1 + d2 / (1 + ...)) from its far end. Later terms no longer change it.
    fraction = 1.0
    for m in range(100, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd / (1 + even / fraction)
    return factor / fraction
