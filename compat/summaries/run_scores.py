"""The scores in a run's ``stats.json``, picked and pooled as ``helm-summarize`` does it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from compat.model import MetricName, RunSpec, Stat
from compat.model.errors import CompatError, ErrorHandler
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.runs.folder import RunFolder
from compat.summaries.notes import Notes
from compat.summaries.specs import spec_of

ANY_SPLIT = "__all__"


@dataclass(frozen=True, eq=False)
class ScoredRun:
    run_spec: RunSpec
    stats_by_name: dict[str, list[Stat]]

    @classmethod
    def of(cls, spec: RunSpec, stats: Iterable[Stat]) -> "ScoredRun":
        by_name: dict[str, list[Stat]] = {}
        for stat in stats:
            by_name.setdefault(stat.name.name, []).append(stat)
        return cls(spec, by_name)

    def matching(self, matcher: MetricNameMatcher) -> list[Stat]:
        named = self.stats_by_name.get(matcher.name, ())
        found = [stat for stat in named if _matches(matcher, stat.name)]
        if not found and matcher.name == "quasi_exact_match":
            # Some adapters give only the exact match, and HELM shows that in its place.
            return self.matching(replace(matcher, name="exact_match"))
        return found


def scored_runs(
    runs: Iterable[RunFolder], notes: Notes, report: ErrorHandler
) -> Iterator[ScoredRun]:
    for run in runs:
        if "stats.json" not in run.files:
            notes.add("runs without a stats.json are left out", run.path)
            continue
        try:
            # Not `run.stats`, which the caller's RunFolder would keep in memory.
            yield ScoredRun.of(spec_of(run), run.load("stats.json"))
        except CompatError as error:
            report(error)


def _matches(matcher: MetricNameMatcher, name: MetricName) -> bool:
    if matcher.split not in (ANY_SPLIT, name.split):
        return False
    if matcher.sub_split not in (None, name.sub_split):
        return False
    if name.perturbation is None:
        return matcher.perturbation_name is None
    # A leaderboard shows the worse of each instance's original and perturbed scores.
    is_worst = name.perturbation.computed_on == "worst"
    return is_worst and name.perturbation.name == matcher.perturbation_name


def pooled_mean(stats_by_run: Sequence[Sequence[Stat]]) -> float | None:
    """The sum of the sums over the sum of the counts. None if nothing was counted.

    The additions are in HELM's order, and not by ``sum``, which rounds otherwise from Python 3.12.
    The last bit matters, because it decides whether two models tie for a win rate.
    """
    total, count = 0.0, 0
    for stats in stats_by_run:
        of_run = 0.0
        for stat in stats:
            of_run += stat.sum
            count += stat.count
        total += of_run
    return total / count if count else None
