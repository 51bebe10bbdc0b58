"""Whether the per-instance stats of a run average to the values in its ``stats.json``.

Where they do not, one of the files is another run's, or the metric is not a mean over instances.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from compat.errors import CompatError
from compat.records.metrics import as_score
from compat.records.run_files import RunFiles

# Two runs hardly ever agree on these, and stats.json has their plain average.
_TELLTALE_STATS = ("inference_runtime", "num_prompt_tokens")


class Disagreement(NamedTuple):
    of_instances: float
    of_run: float


class CrossCheck:
    """Adds up the per-instance stats of the metrics that ``is_checked`` accepts."""

    def __init__(self, run: RunFiles, is_checked: Callable[[str], bool]) -> None:
        self._run = run
        self._is_checked = is_checked
        self._places: dict[tuple[str, ...], list[int]] = {}
        # The sums and the counts, in turn: for each name, split, sub-split and trial of the
        # unperturbed instances, and for each name of the perturbed ones.
        self._numbers: dict[tuple[Any, ...], list[float]] = defaultdict(list)

    def add(self, entry: Any, names: tuple[str, ...]) -> None:
        if (places := self._places.get(names)) is None:
            places = self._places[names] = [
                place
                for place, name in enumerate(names)
                if name in _TELLTALE_STATS or self._is_checked(name)
            ]
        for place in places:
            stat = entry.stats[place]
            key = names[place], stat.name.split, stat.name.sub_split, entry.train_trial_index
            self._numbers[key if entry.perturbation is None else key[:1]] += stat.sum, stat.count

    def warnings(self) -> list[str]:
        """A warning if the two files seem to be of different runs."""
        return [
            f"its {name} averages {found.of_instances:.6g}, and stats.json has "
            f"{found.of_run:.6g}. Check that both files are this run's"
            for name, found in self._found.items()
            if name in _TELLTALE_STATS
        ][:1]

    def disagreements(self) -> dict[str, Disagreement]:
        """For each other metric, the two averages on the first split where they differ."""
        return {name: each for name, each in self._found.items() if name not in _TELLTALE_STATS}

    @cached_property
    def _found(self) -> dict[str, Disagreement]:
        found: dict[str, Disagreement] = {}
        names = {key[0] for key in self._numbers}
        # A stats.json that is absent or broken is no evidence, and is reported where it is needed.
        with suppress(CompatError):
            for stat in self._run.load("stats.json") if names else ():
                if stat.name.name not in names or stat.name.perturbation is not None:
                    continue
                name, of_run = stat.name, as_score(stat.mean)
                place = name.name, name.split, name.sub_split
                # HELM averages over the instances of each trial, and then over the trials.
                mean = _mean([each for key, each in self._numbers.items() if key[:3] == place])
                if mean is None or of_run is None or _are_close(mean, of_run):
                    continue
                # A metric of one's own may average over all splits and perturbations at once.
                of_name = (each for key, each in self._numbers.items() if key[0] == name.name)
                if not _are_close(_mean([list(chain.from_iterable(of_name))]), of_run):
                    found.setdefault(name.name, Disagreement(mean, of_run))
        return found


def _mean(groups: list[list[float]]) -> float | None:
    """The mean of the groups' means."""
    with suppress(OverflowError):
        means = [sum(each[::2]) / sum(each[1::2]) for each in groups if sum(each[1::2]) > 0]
        return as_score(sum(means) / len(means)) if means else None
    return None


def _are_close(mean: float | None, other: float) -> bool:
    return mean is not None and math.isclose(mean, other, rel_tol=1e-6, abs_tol=1e-9)
