"""Scores of a run and of its instances."""

import math
from dataclasses import replace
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

    HELM's ``add`` and ``merge`` change the stat. This class is frozen, so they return a new one:
    write ``stat = stat.add(value)``.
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
        """A new stat with one more value. None adds nothing, and True and False are 1 and 0."""
        if x is None:
            return self
        value = int(x) if isinstance(x, bool) else x
        return self.merge(Stat(self.name, 1, value, value * value, value, value))

    def merge(self, other: "Stat") -> "Stat":
        """A new stat with the values of both, under this one's name."""
        lows = [each.min for each in (self, other) if each.min is not None]
        highs = [each.max for each in (self, other) if each.max is not None]
        merged = replace(
            self,
            count=self.count + other.count,
            sum=self.sum + other.sum,
            sum_squared=self.sum_squared + other.sum_squared,
            min=min(lows, default=None),
            max=max(highs, default=None),
        )
        if not merged.count:
            return merged
        mean = merged.sum / merged.count
        # Rounding can take the population variance just below zero.
        variance = max(merged.sum_squared / merged.count - mean**2, 0)
        return replace(merged, mean=mean, variance=variance, stddev=math.sqrt(variance))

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
