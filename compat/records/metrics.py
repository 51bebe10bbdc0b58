"""Which stats a metric's name selects, and what becomes of a damaged stat."""

import math
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from compat.model import MetricName, PerturbationDescription, Stat
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.notes import Notes
from compat.records.identity import InstanceIndex

# In a schema, this stands for every split, or for every perturbation and none.
ANY = "__all__"
# Beyond this, the squares that an interval needs are too large for a float.
_LARGEST_SCORE = 1e150
DAMAGED = "stats that are NaN, infinite or too large to average are left out, in"

# A name such as `pass@1` has an @ of its own.
_LABEL = re.compile(r"(.+)@([^@]+)\.(perturbed|original|worst)", re.DOTALL)
# HELM takes the worst over all the perturbations that have one of these flags.
_FAMILIES = ("robustness", "fairness")


def metric_label(name: MetricName) -> str:
    """The name that selects a stat, such as ``exact_match`` or ``exact_match@typos.worst``."""
    perturbation = name.perturbation
    if perturbation is None:
        return name.name
    return f"{name.name}@{perturbation.name}.{perturbation.computed_on}"


class Metric(NamedTuple):
    """A metric as a user names it. ``name`` is that of its stats, without the perturbation.

    Of a run's stats, a plain name selects the unperturbed ones. Of an instance's, it selects the
    instance's own, perturbed or not. A name with a perturbation selects the same in both.

    >>> Metric.named("pass@1@typos.worst")
    Metric(label='pass@1@typos.worst', name='pass@1', perturbation='typos', computed_on='worst')
    """

    label: str
    name: str
    perturbation: str | None = None
    computed_on: str | None = None

    @classmethod
    def named(cls, label: str) -> "Metric":
        found = _LABEL.fullmatch(label)
        return cls(label, *found.groups()) if found else cls(label, label)

    def of_instances(
        self, instances: InstanceIndex, own_score: Callable[[int], float | None]
    ) -> dict[int, float]:
        """The scores of a metric with a perturbation, by instance number, as HELM derives them.

        ``own_score`` gives an instance's score for ``name``. The result is filed under the
        perturbed copy, or for robustness and fairness under the first row of the question.
        """
        derived = {}
        for numbers in instances.rows_by_question():
            scores = {n: score for n in numbers if (score := own_score(n)) is not None}
            original = [scores[n] for n in scores if instances.perturbation(n) is None]
            copies = {n: scores[n] for n in scores if self._covers(instances.perturbation(n))}
            if self.perturbation in _FAMILIES:
                if self.computed_on == "worst" and (original or copies):
                    derived[numbers[0]] = min([*original, *copies.values()])
            elif self.computed_on == "perturbed":
                derived |= copies
            elif self.computed_on == "worst":
                derived |= {number: min([score, *original]) for number, score in copies.items()}
            elif original:
                derived |= dict.fromkeys(copies, original[0])
        return derived

    def _covers(self, perturbation: PerturbationDescription | None) -> bool:
        if perturbation is not None and self.perturbation in _FAMILIES:
            return bool(getattr(perturbation, self.perturbation))
        return perturbation is not None and perturbation.name == self.perturbation


def matches(matcher: MetricNameMatcher, name: MetricName) -> bool:
    """Whether a column of a schema shows the stat with this name."""
    if matcher.name != name.name or matcher.split not in (ANY, name.split):
        return False
    if matcher.sub_split not in (None, name.sub_split):
        return False
    if name.perturbation is None:
        return matcher.perturbation_name in (None, ANY)
    if matcher.perturbation_name == ANY:
        # The worst and the original scores would count the same instances again.
        return name.perturbation.computed_on == "perturbed"
    # A leaderboard shows the worse of each instance's original and perturbed scores.
    is_worst = name.perturbation.computed_on == "worst"
    return is_worst and name.perturbation.name == matcher.perturbation_name


def as_score(number: float | None) -> float | None:
    """The number if it can be averaged, or None if it is NaN, infinite or beyond 1e150."""
    return number if number is not None and abs(number) <= _LARGEST_SCORE else None


def same_mean(of_instances: float, of_run: float) -> bool:
    """Whether the mean of a metric's per-instance scores is the value of the whole run.

    Where it is not, the metric is computed over a corpus, or the scores are another run's.

    >>> same_mean(0.1 + 0.2, 0.3), same_mean(0.25, 1.0)
    (True, False)
    """
    return math.isclose(of_instances, of_run, rel_tol=1e-6, abs_tol=1e-9)


def sound_stats(
    stats: Iterable[Stat], notes: Notes, subject: str, *, keep_nan: bool = False
) -> list[Stat]:
    """The stats, of which a damaged one has lost its values, with a note on ``subject``.

    ``keep_nan`` is for HELM's own tables, which show a NaN or an infinity as it is.
    """
    sound = []
    for stat in stats:
        is_kept = as_score(stat.sum) is not None or (keep_nan and isinstance(stat.sum, float))
        if is_kept and 0 <= stat.count <= _LARGEST_SCORE:
            sound.append(stat)
        else:
            notes.add(DAMAGED, subject)
            sound.append(Stat(stat.name))
    return sound
