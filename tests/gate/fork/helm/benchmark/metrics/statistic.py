from dataclasses import dataclass

from helm.benchmark.augmentations.perturbations import PerturbationDescription


@dataclass(frozen=True)
class MetricName:
    name: str
    perturbation: PerturbationDescription | None = None


@dataclass
class Stat:
    name: MetricName
    sum: float = 0
