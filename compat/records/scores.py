"""The index of a run's per-instance stats, which records, tables and comparisons all ask."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

from compat.codec import collector_paused, read_items, read_part
from compat.model import (
    DisplayPrediction,
    MetricName,
    PerInstanceStats,
    PerturbationDescription,
    SlimPerInstanceStats,
    SlimStat,
    Stat,
)
from compat.records.cross_check import CrossCheck
from compat.records.identity import InstanceIndex, join_key
from compat.records.metrics import Metric, as_score, metric_label
from compat.records.run_files import RunFiles
from compat.records.score_owners import Matching, StatsEntry
from compat.records.struct_decoding import decode_per_instance_stats, decoded_items
from compat.storage.decoding import Advance
from compat.storage.documents import Part
from compat.storage.scratch import Scratch

STATS_FILE = "per_instance_stats.json"
# The other two hold only the mean of each stat, and the last only the stats that HELM's page shows.
SCORE_FILES = (STATS_FILE, "per_instance_stats_slim.json", "display_predictions.json")

_NO_COUNTS = (
    "some instances have several values for one stat, which are left out: this file lacks the "
    f"counts that merging them needs. {STATS_FILE} has them"
)
_TOO_LARGE = "some instances have stats of one name that are too large to average, and are left out"


class Scores:
    """Reads a run's per-instance stats, and says which are those of each of ``instances``.

    ``key_of`` takes a metric's name, and gives the key that ``of`` files its mean under, or None
    to drop it. Of ``metrics``, those with a perturbation are derived as HELM derives them. Those
    that ``is_checked`` accepts are held against ``stats.json``, in ``cross_check``. With ``whole``,
    ``stats_of`` gives the stats themselves.

    Raises ``CompatError`` for a damaged file. ``warnings`` says which scores no instance gets.
    """

    def __init__(
        self,
        run: RunFiles,
        instances: InstanceIndex,
        key_of: Callable[[str], str | None] = lambda name: None,
        metrics: Sequence[Metric] = (),
        is_checked: Callable[[str], bool] = lambda name: False,
        *,
        whole: bool = False,
        advance: Advance | None = None,
    ) -> None:
        name = next((name for name in SCORE_FILES if name in run.files and not whole), STATS_FILE)
        self.location = run.location_of(name)
        self._key_of = key_of
        self._sources = {metric.name for metric in metrics if metric.perturbation}
        self._scratch = Scratch()
        self._entries: list[StatsEntry] = []
        # For each list of names that an entry has: that list, and the places and keys to keep.
        self._layouts: dict[tuple[str, ...], tuple[tuple[str, ...], list[int], list[Any]]] = {}
        self.cross_check = CrossCheck(run, is_checked)
        with collector_paused():
            for entry, stored in _entries_of(name, self.location, whole, advance):
                names = self._add(entry, stored, instances, has_counts=name == STATS_FILE)
                if name == STATS_FILE:
                    self.cross_check.add(entry, names)
            self._matching = Matching(instances, self._entries)
        self.unmatched_count = len(self._matching.unmatched)
        self.warnings = self._matching.warnings or self.cross_check.warnings()
        self._derived = {
            key: metric.of_instances(instances, self._own_scores(metric.name))
            for metric in metrics
            if metric.perturbation and (key := key_of(metric.label))
        }

    def of(self, number: int) -> dict[str, Any]:
        """The mean of each stat of the instance with that number in the index."""
        found = self._means(number)
        if not self._sources:
            return found
        for name in self._sources:
            found.pop((name,), None)
        for key, scores in self._derived.items():
            if number in scores:
                found.setdefault(key, scores[number])
        return found

    def stats_of(self, number: int) -> list[Stat]:
        """The instance's stats, in the order of the file. This needs ``whole``."""
        withheld = self._matching.withheld.get(number, ())
        stats = []
        for entry in map(self._entries.__getitem__, self._matching.owned[number]):
            read = read_part(Part(self._scratch[entry.values], list[Stat]))
            named = zip(entry.names, read, strict=True)
            stats += [stat for name, stat in named if name not in withheld]
        return stats

    def _add(
        self, entry: Any, stored: Any, instances: InstanceIndex, *, has_counts: bool
    ) -> tuple[str, ...]:
        stats = entry.stats
        names = _stat_names(stats, entry.perturbation)
        names, places, _ = self._layouts.get(names) or self._new_layout(names)
        kept = stats if len(places) == len(stats) else [stats[place] for place in places]
        weights = ([each.count for each in kept], [each.sum for each in kept]) if has_counts else ()
        values = stored["stats"] if stored else ([each.mean for each in kept], *weights)
        self._entries.append(StatsEntry.of(entry, instances, names, self._scratch.append(values)))
        return names

    def _key(self, name: str) -> Any:
        """A stat that is kept only to derive another gets a key that no caller can have chosen."""
        return self._key_of(name) or ((name,) if name in self._sources else None)

    def _new_layout(self, names: tuple[str, ...]) -> tuple[tuple[str, ...], list[int], list[Any]]:
        keys = {place: key for place, name in enumerate(names) if (key := self._key(name))}
        self._layouts[names] = names, list(keys), list(keys.values())
        return self._layouts[names]

    def _own_scores(self, name: str) -> Callable[[int], float | None]:
        key = self._key(name)
        return lambda number: as_score(self._means(number).get(key))

    def _means(self, number: int) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        parts, count = [], 0
        for index in self._matching.owned[number]:
            entry = self._entries[index]
            keys, values = self._layouts[entry.names][2], self._scratch[entry.values]
            found.update(zip(keys, values[0], strict=True))
            parts.append((keys, values))
            count += len(keys)
        if count > len(found):
            found = self._merged(parts)
        for name in self._matching.withheld.get(number, ()):
            found.pop(self._key(name), None)
        return found

    def _merged(self, parts: Iterable[tuple[list[Any], Any]]) -> dict[Any, Any]:
        """Stats of one name merge as they do in HELM: by their sums and counts."""
        by_key: dict[Any, list[Any]] = defaultdict(list)
        for keys, values in parts:
            for key, *numbers in zip(keys, *values, strict=True):
                by_key[key].append(numbers)
        merged = {}
        for key, stats in by_key.items():
            means, *weights = zip(*stats, strict=True)
            if len(means) == 1 or (not sum(weights[0]) if weights else len(set(means)) == 1):
                merged[key] = means[0]
            elif not weights:
                self._warn(_NO_COUNTS)
            else:
                try:
                    merged[key] = sum(weights[1]) / sum(weights[0])
                except OverflowError:
                    self._warn(_TOO_LARGE)
        return merged

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def _stat_names(stats: Sequence[Any], own: PerturbationDescription | None) -> tuple[str, ...]:
    """A stat of another perturbation than its instance's says so in its name."""
    return tuple(
        [
            name.name
            if (other := (name := stat.name).perturbation) is None or other is own or other == own
            else metric_label(name)
            for stat in stats
        ]
    )


def _entries_of(
    name: str, location: str, whole: bool, advance: Advance | None
) -> Iterator[tuple[Any, Any]]:
    """Each entry, and with ``whole`` its JSON. No struct that this gives leaves ``Scores``."""
    hint = list[PerInstanceStats]
    if whole:
        return read_items(location, hint, advance)
    entries: Iterable[Any]
    if name == STATS_FILE:
        entries = decoded_items(location, hint, decode_per_instance_stats, read_part, advance)
    elif name == "per_instance_stats_slim.json":
        entries = (each for each, _ in read_items(location, list[SlimPerInstanceStats], advance))
    else:
        entries = _displayed_entries(location)
    return zip(entries, repeat(None))


def _displayed_entries(location: str) -> Iterator[SlimPerInstanceStats]:
    """helm-summarize gives all predictions with one key the same stats."""
    seen = set()
    for each, _ in read_items(location, list[DisplayPrediction]):
        if (mark := hash((join_key(each), repr(each.stats)))) not in seen:
            seen.add(mark)
            stats = [SlimStat(MetricName(stat), mean) for stat, mean in each.stats.items()]
            trial = each.train_trial_index
            yield SlimPerInstanceStats(each.instance_id, each.perturbation, trial, stats)
