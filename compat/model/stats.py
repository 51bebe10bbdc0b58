"""Scores of a run and of its instances."""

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
    """The count, sum, mean and spread of the values of one metric."""

    name: MetricName
    count: int = 0
    sum: float = 0
    sum_squared: float = 0
    min: Optional[float] = None
    max: Optional[float] = None
    mean: Optional[float] = None
    variance: Optional[float] = None
    stddev: Optional[float] = None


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
