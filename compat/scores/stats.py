"""What a run's ``stats.json`` gives: means for the table of scores, and stats for leaderboards."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from compat.codec import collector_paused, read_part
from compat.errors import CompatError
from compat.model import RunSpec, Stat
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.notes import Notes
from compat.naming.runs import file_version
from compat.records.metrics import ANY, matches, metric_label, sound_stats
from compat.runs.names import task_of
from compat.runs.run import RunFolder

# By metric and then by split. A mean is None where the stats do not give it.
StatMeans = dict[str, dict[str | None, float | None]]
# The number of instances of each split and sub-split. A stat's own `count` is that of the trials.
_Sizes = dict[tuple[str | None, str | None], int]

SIZE = "num_instances"
# Some adapters give only the exact match, and HELM shows that in place of the other.
STAND_INS = {"quasi_exact_match": "exact_match"}


def stat_means(run: RunFolder, names: Collection[str] | None, notes: Notes) -> StatMeans:
    """The means of the metrics with these ``names``, or of all. The others have only their keys.

    Raises ``CompatError`` if the run lacks ``stats.json``, or that is damaged.
    """
    by_label: dict[str, list[Stat]] = defaultdict(list)
    # Not `run.stats`, which the caller's run would keep in memory.
    for stat in run.load("stats.json"):
        by_label[metric_label(stat.name)].append(stat)
    sizes = _sizes(by_label.get(SIZE, ()))
    means: StatMeans = {label: {} for label in by_label}
    for label, stats in by_label.items():
        if names is None or label in names or label == SIZE:
            by_split: dict[str | None, list[Stat]] = defaultdict(list)
            for stat in sound_stats(stats, notes, run.path):
                if stat.count:
                    by_split[stat.name.split].append(stat)
            means[label] = {split: _split_mean(own, sizes) for split, own in by_split.items()}
    return means


def _sizes(stats: Iterable[Stat]) -> _Sizes:
    return {
        (stat.name.split, stat.name.sub_split): round(stat.sum / stat.count)
        for stat in stats
        if stat.name.perturbation is None and 0 < stat.count <= stat.sum < 1e15
    }


def _split_mean(stats: list[Stat], sizes: _Sizes) -> float | None:
    """The mean of one split, in which each sub-split counts by its number of instances."""
    parts: dict[tuple[str | None, str | None], list[Stat]] = defaultdict(list)
    for stat in stats:
        parts[stat.name.split, stat.name.sub_split].append(stat)
    means = {
        part: math.fsum(stat.sum for stat in own) / sum(stat.count for stat in own)
        for part, own in parts.items()
    }
    if len(distinct := set(means.values())) == 1:
        return distinct.pop()
    if not means.keys() <= sizes.keys():
        return None
    total = sum(sizes[part] for part in means)
    return math.fsum(mean * sizes[part] / total for part, mean in means.items())


@dataclass(frozen=True, eq=False)
class RunStats:
    """Those of a run's stats that leaderboards show. Each such object equals only itself.

    ``names`` are those of all its stats, also of the ones that were not kept.
    """

    folder: RunFolder
    run_spec: RunSpec
    stats: Sequence[Stat] = ()
    names: frozenset[str] = frozenset()

    @classmethod
    def read(cls, run: RunFolder, matchers: Iterable[MetricNameMatcher]) -> "RunStats":
        """Keep the stats that the matchers can ask for. Building all would take much longer."""
        names: set[str] = set()
        wanted = {(matcher.name, matcher.perturbation_name) for matcher in matchers}
        wanted.add((SIZE, None))
        wanted |= {(STAND_INS[name], kind) for name, kind in wanted if name in STAND_INS}
        wanted_names = {name for name, _ in wanted}

        def may_be_wanted(raw: Any) -> bool:
            try:
                name = raw["name"]
                if name["name"] in names and name["name"] not in wanted_names:
                    return False
                names.add(str(name["name"]))
                kind = (name.get("perturbation") or {}).get("name")
                return (name["name"], kind) in wanted or (name["name"], ANY) in wanted
            except (AttributeError, KeyError, TypeError):
                return True  # It is no stat, and reading it will say so.

        stats: list[Stat] = []
        try:
            with run.stored_stats() as parts, collector_paused():
                for part in parts:
                    if part.start is None:  # The file holds no list, which reading it will say.
                        read_part(part)
                    else:
                        kept = list(filter(may_be_wanted, part.value))
                        stats += read_part(part._replace(value=kept))
        except CompatError:
            run.load("stats.json")  # Its error names the stat's place in the whole file.
            raise
        return cls(run, run.spec, stats, frozenset(names))

    @cached_property
    def by_name(self) -> dict[str, list[Stat]]:
        by_name: dict[str, list[Stat]] = {}
        for stat in self.stats:
            by_name.setdefault(stat.name.name, []).append(stat)
        return by_name

    @cached_property
    def task(self) -> str:
        """The versions of one ``from_file`` sheet count as one task, as each has its own row."""
        version = file_version(self.run_spec)
        return version[0] if version else task_of(self.run_spec)

    @cached_property
    def _sizes(self) -> _Sizes:
        return _sizes(self.by_name.get(SIZE, ()))

    def size(self, stats: Sequence[Stat]) -> int:
        """The number of instances behind some of the run's stats, or 0 if it is not known."""
        places = {(stat.name.split, stat.name.sub_split) for stat in stats}
        return sum(
            size
            for (split, sub_split), size in self._sizes.items()
            if (split, sub_split) in places or (split, None) in places
        )

    def stand_in(self, name: str) -> str:
        """The name of the stats that a column of this name shows."""
        return name if name in self.names else STAND_INS.get(name, name)

    def matching(self, matcher: MetricNameMatcher) -> list[Stat]:
        found = [stat for stat in self.by_name.get(matcher.name, ()) if matches(matcher, stat.name)]
        if not found and matcher.name in STAND_INS:
            return self.matching(replace(matcher, name=STAND_INS[matcher.name]))
        return found
