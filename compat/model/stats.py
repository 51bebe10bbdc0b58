"""Scores of a run and of its instances."""

import math
from typing import Optional

from compat.model.instances import InstanceId
from compat.model.perturbations import PerturbationDescription
from compat.model.record import Record, Text, record


@record
class MetricName(Record):
    """What a stat measures, and on which split and perturbation."""

    name: str
    split: Optional[str] = None
    sub_split: Optional[Text] = None
    perturbation: Optional[PerturbationDescription] = None


@record
class Stat(Record):
    """The count, sum, mean and spread of the values of one metric.

    As in HELM, ``add`` and ``merge`` change the stat, and with it its hash.
    """

    name: MetricName
    count: int = 0
    sum: float = 0
    sum_squared: float = 0
    min: Optional[float] = None
    max: Optional[float] = None
    mean: Optional[float] = None
    variance: Optional[float] = None
    stddev: Optional[float] = None

    def add(self, x: Optional[float]) -> "Stat":
        """Add a value to this stat and return it. None adds nothing, and a bool is 1 or 0."""
        if x is None:
            return self
        value = int(x) if isinstance(x, bool) else x
        return self.merge(Stat(self.name, 1, value, value * value, value, value))

    def merge(self, other: "Stat") -> "Stat":
        """Add the values of ``other`` to this stat and return it. It keeps its own name."""
        count, total = self.count + other.count, self.sum + other.sum
        squares = self.sum_squared + other.sum_squared
        lows = [stat.min for stat in (self, other) if stat.min is not None]
        highs = [stat.max for stat in (self, other) if stat.max is not None]
        changes = {
            "count": count,
            "sum": total,
            "sum_squared": squares,
            "min": min(lows, default=None),
            "max": max(highs, default=None),
        }
        if count:
            mean = total / count
            # Rounding can take the population variance just below zero.
            variance = max(squares / count - mean**2, 0)
            changes |= {"mean": mean, "variance": variance, "stddev": math.sqrt(variance)}
        for field, value in changes.items():
            object.__setattr__(self, field, value)
        return self

    def take_mean(self) -> "Stat":
        """A stat whose one value is this one's mean. An empty stat is returned as it is."""
        return Stat(self.name).add(self.mean) if self.count else self


@record
class PerInstanceStats(Record):
    """The stats of one instance, trial and perturbation."""

    instance_id: InstanceId
    perturbation: Optional[PerturbationDescription]
    train_trial_index: int
    stats: list[Stat]


@record
class SlimStat(Record):
    """A stat cut down to its mean. As a ``Stat`` it would claim a count and a sum of zero."""

    name: MetricName
    mean: Optional[float] = None


@record
class SlimPerInstanceStats(Record):
    """An entry of 0.1.0's ``per_instance_stats_slim.json``."""

    instance_id: InstanceId
    perturbation: Optional[PerturbationDescription]
    train_trial_index: int
    stats: list[SlimStat]
