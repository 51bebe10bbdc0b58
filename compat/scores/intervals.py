"""95% intervals and paired tests, and which method a metric's scores get."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import NormalDist, fmean
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from compat.model.leaderboard_schema import Schema
from compat.model.notes import Notes
from compat.scores.metrics import metric_facts

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
Interval = tuple[float, float]

_AGRESTI_COULL = "Agresti-Coull"
_STUDENT = "Student's t"
_PADDED_STUDENT = "Student's t with a value added at each end"
_BOOTSTRAP = "bootstrap-t"
_CLUSTER_ROBUST = "cluster-robust Student's t"

# The share of the distribution that a 95% interval leaves out, and the level of each test.
ALPHA = 0.05
# A smaller sample of an unbounded metric too often misses the rare large values.
_FEWEST_WITHOUT_BOUNDS = 100
# Above this size, the bootstrap is slow and gives nearly Student's interval.
_MOST_RESAMPLED = 5000
_RESAMPLES = 2000
# Numbers that agree in this many digits differ only by the order in which they were added up.
_DIGITS = 12


class Sample(NamedTuple):
    """One value for each instance, by task. Its mean is the mean of the tasks' means.

    ``clusters`` gives each instance the number of its cluster, if instances belong together.
    ``of_distinct_scores`` marks the differences between two samples of mostly distinct scores.
    Many of those differences are 0 where the answers are the same, and yet the scale is not coarse.
    """

    tasks: list[Array]
    clusters: list[Array] | None = None
    of_distinct_scores: bool = False

    @classmethod
    def of(
        cls,
        tasks: Iterable[Sequence[float]],
        clusters: Iterable[Sequence[Hashable]] | None = None,
    ) -> "Sample":
        """``clusters`` has any labels, and is laid out as ``tasks`` is."""
        import numpy

        values = [numpy.array(task, dtype=float) for task in tasks]
        if clusters is None:
            return cls(values)
        numbers: dict[Hashable, int] = {}
        numbered = [[numbers.setdefault(name, len(numbers)) for name in task] for task in clusters]
        return cls(values, list(map(numpy.array, numbered)))

    @property
    def size(self) -> int:
        return sum(map(len, self.tasks))

    @property
    def mean(self) -> float:
        return fmean(float(task.mean()) for task in self.tasks)

    def pooled(self) -> "Sample":
        """The same instances as one task, in which each counts alike."""
        import numpy

        clusters = self.clusters and [numpy.concatenate(self.clusters)]
        return Sample([numpy.concatenate(self.tasks)], clusters)

    def minus(self, other: "Sample") -> "Sample":
        """The differences between two samples of the same instances, without rounding noise."""
        differences = []
        for own, others in zip(self.tasks, other.tasks, strict=True):
            difference = own - others
            difference[abs(difference) < abs(own) / 10**_DIGITS] = 0
            differences.append(difference)
        are_distinct = _is_mostly_distinct(self) and _is_mostly_distinct(other)
        return Sample(differences, self.clusters, are_distinct)

    def subset(self, kept: Sequence[Array]) -> "Sample":
        """The instances for which ``kept``, which has a mask for each task, is true."""

        def chosen(arrays: list[Array]) -> list[Array]:
            return [array[mask] for array, mask in zip(arrays, kept, strict=True) if mask.any()]

        return self._replace(
            tasks=chosen(self.tasks), clusters=self.clusters and chosen(self.clusters)
        )


class Estimate(NamedTuple):
    """The interval of a sample's mean, and the two-sided p-value for a true mean of 0.

    Without an interval, ``method`` is empty and ``reason`` says why there is none.
    """

    interval: Interval | None = None
    p_value: float | None = None
    method: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Scale:
    """The range of a metric's scores, and which end is best.

    ``source`` says where ``low`` and ``high`` come from: ``"schema"``, ``"helm"`` or ``"values"``.
    Without ``has_bounds`` they are merely the lowest and highest score seen. ``open_range`` is set
    for a metric that is known to lack a bound, such as 0 to infinity for a time. ``is_binary``
    says that every score is at one end. ``lower_is_better`` is None if that is not known.

    >>> estimate = scale_of("exact_match", [0, 1]).mean(Sample.of([[1, 0, 1, 1]]))
    >>> estimate.method, [round(end, 2) for end in estimate.interval]
    ('Agresti-Coull', [0.29, 0.97])
    """

    low: float
    high: float
    source: str
    lower_is_better: bool | None
    has_bounds: bool = False
    is_binary: bool = False
    open_range: Interval | None = None

    def mean(self, scores: Sample) -> Estimate:
        """The interval for the mean of some scores. It stays within the metric's range."""
        ends = self.low, self.high
        found = self._estimate(scores, ends, is_paired=False)
        is_open = not self.has_bounds and found.method != _PADDED_STUDENT
        return _within(found, (self.open_range or (-math.inf, math.inf)) if is_open else ends)

    def difference(self, differences: Sample) -> Estimate:
        """The interval and the test for the mean of the differences between paired scores."""
        width = reach = self.high - self.low
        if not self.has_bounds:
            # Prompt lengths vary far more between instances than between runs. So allow for less
            # than the whole width, the more differences have been seen.
            changes = sum(int((task != 0).sum()) for task in differences.tasks)
            reach = max(_largest(differences), width / (changes + 1))
        found = self._estimate(differences, (-reach, reach), is_paired=True)
        return _within(found, (-width, width)) if self.has_bounds else found

    def _estimate(self, sample: Sample, ends: Interval, is_paired: bool) -> Estimate:
        """Choose the method. ``ends`` are the most extreme values to allow for."""
        if sample.size < 2:
            return Estimate(reason="there is only one instance")
        # Work in units of the largest value, so that no square overflows.
        unit = _largest(sample) or 1.0
        scaled = sample._replace(tasks=[task / unit for task in sample.tasks])
        has_many_values = not self.is_binary and (
            sample.of_distinct_scores or _is_mostly_distinct(sample)
        )
        # Where the range is unknown, a few recurring values are taken for a rating scale.
        is_unbounded = not self.has_bounds and (self.open_range is not None or has_many_values)
        if is_unbounded and sample.size < _FEWEST_WITHOUT_BOUNDS:
            needed = f"{_FEWEST_WITHOUT_BOUNDS} instances"
            return Estimate(reason=f"a metric with no known bound needs at least {needed}")

        found = None
        if sample.clusters is not None:
            by_cluster = _cluster_means(sample)
            if by_cluster.size < 2:
                return Estimate(reason="there is only one cluster")
            found, sample = _cluster_robust(scaled), by_cluster
        elif is_unbounded and sample.size <= _MOST_RESAMPLED:
            found = _bootstrap(scaled, is_paired)
        elif is_unbounded or has_many_values:
            found = _student(scaled)
        if found and found.interval:
            return found._replace(interval=(found.interval[0] * unit, found.interval[1] * unit))
        # The methods above give nothing for a sample that shows too little spread.
        return self._for_few_values(sample, ends, is_paired)

    def _for_few_values(self, sample: Sample, ends: Interval, is_paired: bool) -> Estimate:
        """Add values at both ends. They stand for the rare scores that a small sample misses."""
        if ends[0] == ends[1]:
            return Estimate(reason="all scores are equal, and the metric's range is unknown")
        if is_paired:
            return Estimate(_padded_student(sample, ends), _sign_flip_test(sample), _PADDED_STUDENT)
        task, *others = sample.tasks
        if self.is_binary and not others and ((task == ends[0]) | (task == ends[1])).all():
            return Estimate(_agresti_coull(task, ends), method=_AGRESTI_COULL)
        return Estimate(_padded_student(sample, ends), method=_PADDED_STUDENT)

    @property
    def is_share(self) -> bool:
        """Whether the scores can be shown as percentages."""
        return self.has_bounds and self.low >= -1 and self.high <= 1

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("low", "high", "source", "lower_is_better")}


def scale_of(
    metric: str, scores: Iterable[float], schema: Schema | None = None, notes: Notes | None = None
) -> Scale:
    """The range that the schema or HELM gives the metric, or else 0 to 1 if that holds ``scores``.

    A stated range that the scores leave is not used, and ``notes`` is told.
    """
    facts, seen = metric_facts(metric, schema), set(scores) or {0.0}
    least, most, direction = float(min(seen)), float(max(seen)), facts.lower_is_better
    if facts.range:
        low, high = facts.range
        if math.isinf(high - low) and low <= least and most <= high:
            return Scale(least, most, "values", direction, open_range=facts.range)
        if low <= least and most <= high:
            source = str(facts.range_source)
            return Scale(low, high, source, direction, True, is_binary=seen <= {low, high})
        if notes is not None:
            stated = f"its range of {low:g} to {high:g}"
            notes.add(f"{metric} has scores outside {stated}, so that range is not used")
    if least >= 0 and most <= 1:
        return Scale(0.0, 1.0, "values", direction, True, is_binary=seen <= {0, 1})
    return Scale(least, most, "values", direction)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for the number of tests.

    >>> holm([0.01, 0.04, 0.5])
    [0.03, 0.08, 0.5]
    """
    adjusted, floor = list(p_values), 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = min(1.0, max(floor, (len(p_values) - done) * p_values[index]))
    return adjusted


def _within(estimate: Estimate, ends: Interval) -> Estimate:
    if estimate.interval is None:
        return estimate
    low, high = estimate.interval
    return estimate._replace(interval=(max(ends[0], low), min(ends[1], high)))


def _largest(sample: Sample) -> float:
    return max((float(abs(task).max()) for task in sample.tasks), default=0.0)


def _is_mostly_distinct(sample: Sample) -> bool:
    import numpy

    values = numpy.concatenate(sample.tasks) / (_largest(sample) or 1.0)
    return 2 * len(numpy.unique(values.round(_DIGITS))) > sample.size


def _t_estimate(mean: float, error: float, degrees: float, method: str) -> Estimate | None:
    if error < 10**-_DIGITS:
        return None
    margin = critical_value(degrees) * error
    return Estimate((mean - margin, mean + margin), two_sided_p(mean / error, degrees), method)


def _variances_of_means(sample: Sample) -> list[float]:
    """What each task adds to the variance of the sample's mean. Empty if one has a single value."""
    if min(map(len, sample.tasks)) < 2:
        return []
    return [float(task.var(ddof=1)) / len(task) / len(sample.tasks) ** 2 for task in sample.tasks]


def _student(sample: Sample) -> Estimate | None:
    """Over several tasks, the degrees of freedom are Welch and Satterthwaite's."""
    variances = _variances_of_means(sample)
    if not (total := sum(variances)):
        return None
    parts = zip(variances, sample.tasks, strict=True)
    degrees = 1 / sum((variance / total) ** 2 / (len(task) - 1) for variance, task in parts)
    return _t_estimate(sample.mean, math.sqrt(total), round(degrees), _STUDENT)


def _cluster_robust(sample: Sample) -> Estimate | None:
    """The sandwich estimator with the factor G / (G - 1), and G - 1 degrees for G clusters.

    Each task's mean is estimated from its own clusters, so each task has its own factor and costs
    a degree of freedom.
    """
    import numpy

    assert sample.clusters is not None
    numbers = numpy.concatenate(sample.clusters)
    mean, total = sample.mean, len(numpy.unique(numbers))
    residuals, degrees = [], 0
    for task, clusters in zip(sample.tasks, sample.clusters, strict=True):
        own = len(numpy.unique(clusters))
        # A task that is a single cluster would show no spread around its own mean.
        centre, count = (task.mean(), own) if own > 1 else (mean, total)
        weight = math.sqrt(count / (count - 1)) / len(task) / len(sample.tasks)
        residuals.append((task - centre) * weight)
        degrees += max(own - 1, 1)
    sums = numpy.bincount(numbers, numpy.concatenate(residuals))
    error = math.sqrt(float((sums**2).sum()))
    return _t_estimate(mean, error, min(degrees, total - 1), _CLUSTER_ROBUST)


def _cluster_means(sample: Sample) -> Sample:
    import numpy

    assert sample.clusters is not None
    numbers = numpy.concatenate(sample.clusters)
    sums, sizes = numpy.bincount(numbers, numpy.concatenate(sample.tasks)), numpy.bincount(numbers)
    return Sample([sums[sizes > 0] / sizes[sizes > 0]])


def _bootstrap(sample: Sample, is_paired: bool) -> Estimate | None:
    """The equal-tailed bootstrap-t. Each task is resampled on its own."""
    import numpy

    student = _student(sample)
    if student is None or student.interval is None:
        return None
    mean, error = sample.mean, math.sqrt(sum(_variances_of_means(sample)))
    shifts, variances = numpy.zeros(_RESAMPLES), numpy.zeros(_RESAMPLES)
    for task, weights in zip(sample.tasks, _resamples(tuple(map(len, sample.tasks))), strict=True):
        centred = ((task - task.mean()) / error).astype("float32")
        # Unlike the operator @, einsum starts no threads, which are slow on a busy machine.
        shift, square = (numpy.einsum("ij,j", weights, values) for values in (centred, centred**2))
        shifts += shift
        variances += (square - shift**2) / (len(task) - 1)
    # A resample of equal values has no spread, and so an infinite t.
    has_spread = variances > 1e-6
    t_values = numpy.copysign(math.inf, shifts)
    t_values[has_spread] = shifts[has_spread] / numpy.sqrt(variances[has_spread])
    low, high = numpy.quantile(t_values, [ALPHA / 2, 1 - ALPHA / 2], method="nearest").tolist()
    if math.isinf(high - low):
        return None
    low, high = mean - high * error, mean - low * error
    if not is_paired:
        return Estimate((low, high), method=_BOOTSTRAP)
    # Differences have rare large values on both sides, and resamples cannot show a p-value below
    # 1 in their number. So neither the interval nor the p-value is smaller than Student's.
    observed = mean / error
    tail = min(float((t_values >= observed).mean()), float((t_values <= observed).mean()))
    interval = min(low, student.interval[0]), max(high, student.interval[1])
    return Estimate(interval, min(1.0, max(2 * tail, student.p_value or 0)), _BOOTSTRAP)


@lru_cache(maxsize=1)
def _resamples(sizes: tuple[int, ...]) -> list[Array]:
    """For each task, the weight of each instance in each resample. They are always the same."""
    import numpy

    # Unlike numpy's newer generators, this one gives the same numbers in every release.
    random, tasks = numpy.random.RandomState(0), []
    for size in sizes:
        weights = numpy.empty((_RESAMPLES, size), "float32")
        for resample in weights:
            resample[:] = numpy.bincount(random.randint(size, size=size), minlength=size) / size
        tasks.append(weights)
    return tasks


class _Padded(NamedTuple):
    """Some values, together with ``weight`` more at each end of their range."""

    size: float
    mean: float
    # The square root of the sum of squared distances from the mean. The sum itself can overflow.
    spread: float

    @classmethod
    def of(cls, values: Array, ends: Interval, weight: float) -> "_Padded":
        size, width = len(values) + 2 * weight, ends[1] - ends[0]
        shares = (values - ends[0]) / width
        mean = (float(shares.sum()) + weight) / size
        squares = float(((shares - mean) ** 2).sum()) + weight * (mean**2 + (1 - mean) ** 2)
        return cls(size, ends[0] + mean * width, math.sqrt(squares) * width)


def _agresti_coull(values: Array, ends: Interval) -> Interval:
    """For scores that are all at one end or the other (Agresti and Coull, 1998)."""
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    padded = _Padded.of(values, ends, z**2 / 2)
    margin = z * padded.spread / padded.size
    return padded.mean - margin, padded.mean + margin


def _padded_student(sample: Sample, ends: Interval) -> Interval:
    """Student's interval for the mean of the tasks' means, with one value added at each end.

    The tasks share the added values, and the smallest, whose mean is least sure, gets the most.
    The degrees of freedom are Welch and Satterthwaite's for tasks with equal variances.

    For the differences of 0/1 scores this is Bonett and Price's interval with t in place of the
    normal quantile. Theirs covers only 90% of the time on ten instances that nearly all change.
    """
    total = sum(1 / len(task) for task in sample.tasks)
    shares = [1 / len(task) / total for task in sample.tasks]
    tasks = [
        _Padded.of(task, ends, share) for task, share in zip(sample.tasks, shares, strict=True)
    ]
    degrees = 1 / sum(share**2 / (task.size - 1) for task, share in zip(tasks, shares, strict=True))
    error = math.hypot(*(task.spread / math.sqrt(task.size * (task.size - 1)) for task in tasks))
    margin = critical_value(max(1, round(degrees))) * error / len(tasks)
    mean = fmean(task.mean for task in tasks)
    return mean - margin, mean + margin


def _sign_flip_test(differences: Sample) -> float:
    """Between equal models, each instance's difference is as likely to have the other sign.

    This is the normal approximation to flipping those signs, with a continuity correction. For 0/1
    scores on one task, it is McNemar's test.
    """
    import numpy

    if not (unit := _largest(differences)):
        return 1.0
    weighted = numpy.concatenate([task / unit / len(task) for task in differences.tasks])
    variance = float((weighted**2).sum())
    lead = abs(weighted.sum()) - variance / abs(weighted).sum()
    return math.erfc(max(lead, 0) / math.sqrt(2 * variance))


def two_sided_p(t: float, degrees: float) -> float:
    """The chance of a value at least as far from 0 as ``t``, in Student's distribution.

    It is computed here because SciPy is too large a dependency for this alone.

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
