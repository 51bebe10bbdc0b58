"""What a run's ``stats.json`` says of each metric, and which metrics to show unasked."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

from compat.errors import CompatError
from compat.model import RunSpec, Stat
from compat.model.notes import Notes, some_of
from compat.records.metrics import Metric, metric_label, sound_stats
from compat.runs.run import RunFolder
from compat.scores.groups import Groups
from compat.scores.known_metrics import metric_facts, score_names

# By metric and then by split. A mean is None where the stats do not give it.
StatMeans = dict[str, dict[str | None, float | None]]

SIZE = "num_instances"
_MOST_DEFAULT_METRICS = 12


def stat_means(run: RunFolder, names: Collection[str] | None, notes: Notes) -> StatMeans:
    """The means of the metrics with these ``names``, or of all. The others have only their keys.

    Raises ``CompatError`` if the run lacks ``stats.json``, or that is damaged.
    """
    by_label: dict[str, list[Stat]] = defaultdict(list)
    # Not `run.stats`, which the caller's run would keep in memory.
    for stat in run.load("stats.json"):
        by_label[metric_label(stat.name)].append(stat)
    sizes = {
        (stat.name.split, stat.name.sub_split): stat.sum / stat.count
        for stat in sound_stats(by_label.get(SIZE, ()), Notes(), run.path)
        if stat.count and stat.sum > 0
    }
    means: StatMeans = {label: {} for label in by_label}
    for label, stats in by_label.items():
        if names is None or label in names or label == SIZE:
            by_split: dict[str | None, list[Stat]] = defaultdict(list)
            for stat in sound_stats(stats, notes, run.path):
                if stat.count:
                    by_split[stat.name.split].append(stat)
            means[label] = {split: _mean(own, sizes) for split, own in by_split.items()}
    return means


def _mean(stats: list[Stat], sizes: dict[tuple[str | None, str | None], float]) -> float | None:
    """The mean of one split, in which each sub-split counts by its number of instances.

    A stat's own ``count`` is only the number of trials.
    """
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


def main_metrics(spec: RunSpec, available: Collection[str], groups: Groups | None) -> list[str]:
    """Those of a run's metrics that the schema ranks its groups by, or else all but bookkeeping."""
    named = [matcher.name for matcher in groups.main_metrics(spec.groups)] if groups else []
    if "quasi_exact_match" in named and "quasi_exact_match" not in available:
        named.append("exact_match")  # HELM shows this in its place.
    if found := [name for name in dict.fromkeys(named) if name in available]:
        return found
    # A name with a bracket is one slice of a metric, as in exact_match[data.topic=law].
    whole = [name for name in available if not Metric.named(name).perturbation and "[" not in name]
    return score_names(whole, spec.adapter_spec.method)


def most_common(metrics_of_runs: Iterable[Sequence[str]], notes: Notes) -> list[str]:
    """The few metrics that the most runs have. Of equals, plain accuracy comes first."""
    counts = Counter(name for names in metrics_of_runs for name in names)
    order = sorted(counts, key=lambda name: (-counts[name], name != "exact_match"))
    for name in order[_MOST_DEFAULT_METRICS:]:
        notes.add("some metrics get no table unless they are asked for", name)
    return order[:_MOST_DEFAULT_METRICS]


def unknown_metric(name: str, known: Iterable[str], columns: Iterable[str] = ()) -> CompatError:
    """An error that offers the nearest names, then the real metrics, then the bookkeeping.

    Of the ``columns``, it offers those that end with the name, as ``data.level`` for ``level``.
    """

    def is_minor(metric: str) -> tuple[bool, bool]:
        return metric_facts(metric).is_bookkeeping, Metric.named(metric).perturbation is not None

    names = sorted(dict.fromkeys(known), key=is_minor)
    nearest = [column for column in columns if column.endswith(f".{name}")]
    nearest += get_close_matches(name, names, 3, cutoff=0.75)
    offered = some_of([*nearest, *names], 12)
    advice = f". Choose from {offered}" if names else ""
    return CompatError(f"no run has a score for the metric {name!r}{advice}")
