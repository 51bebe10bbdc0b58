"""The per-instance stats of a run, and whether they average to those of its ``stats.json``."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

from compat.codec import collector_paused, read_part
from compat.errors import CompatError
from compat.model import (
    DisplayPrediction,
    MetricName,
    PerturbationDescription,
    SlimPerInstanceStats,
    SlimStat,
    Stat,
)
from compat.records.decode import decode_per_instance_stats, decoded_items
from compat.records.identity import InstanceIndex, Splits, join_key
from compat.records.matching import Matching, StatsEntry
from compat.records.metrics import Metric, as_score, metric_label, same_mean
from compat.records.run_files import SCORE_FILES, STATS_FILE, RunFiles
from compat.storage.decoding import Advance
from compat.storage.json_stream import Part
from compat.storage.scratch import Scratch

_NO_COUNTS = (
    "some instances have several values for one stat, which are left out: this file lacks the "
    f"counts that merging them needs. {STATS_FILE} has them"
)
_TOO_LARGE = "some instances have stats of one name that are too large to average, and are left out"
# Two runs hardly ever agree on these, so they show a file that is another run's.
_STATS_THAT_DIFFER_BY_RUN = {"inference_runtime", "num_prompt_tokens"}


class Disagreement(NamedTuple):
    """The mean of a metric's per-instance scores, and its other value in ``stats.json``."""

    of_instances: float
    of_run: float


class MeanCheck:
    """Averages per-instance scores as HELM does, to compare them with ``stats.json``."""

    def __init__(self) -> None:
        # The sum and the count for each metric, by splits and trial, or under None if perturbed.
        self._totals: dict[str, dict[tuple[Splits, int | None] | None, list[float]]]
        self._totals = defaultdict(lambda: defaultdict(lambda: [0, 0]))

    def add(
        self, name: str, group: tuple[Splits, int | None] | None, total: float, count: float = 1
    ) -> None:
        """``group`` is the splits and the trial of an unperturbed instance, or else None."""
        totals = self._totals[name][group]
        totals[0] += total
        totals[1] += count

    def disagreements(self, run: RunFiles) -> dict[str, Disagreement]:
        """For each metric, the two averages on the first split where they differ."""
        found: dict[str, Disagreement] = {}
        # A stats.json that is absent or broken is no evidence, and is reported where it is needed.
        with suppress(CompatError, OverflowError):
            for stat in run.load("stats.json") if self._totals else ():
                name, of_run = stat.name, as_score(stat.mean)
                if name.name not in self._totals or name.perturbation or of_run is None:
                    continue
                mean = self._mean_of_trials(name)
                if mean is None or same_mean(mean, of_run):
                    continue
                # A metric of one's own may average over all splits and perturbations at once.
                overall = _pooled(self._totals[name.name].values())
                if overall is None or not same_mean(overall, of_run):
                    found.setdefault(name.name, Disagreement(mean, of_run))
        return found

    def _mean_of_trials(self, name: MetricName) -> float | None:
        """HELM averages over the instances of each trial, and then over the trials."""
        means = [
            total / count
            for group, (total, count) in self._totals[name.name].items()
            if group and count > 0 and group[0] == (name.split, name.sub_split)
        ]
        return as_score(sum(means) / len(means)) if means else None


def _pooled(totals: Iterable[list[float]]) -> float | None:
    total, count = map(sum, zip(*totals, strict=True))
    return as_score(total / count) if count > 0 else None


class Scores:
    """Reads a run's per-instance stats, and says which are those of each of ``instances``.

    ``key_of`` takes a metric's name, and gives the key that ``of`` files its mean under, or None
    to drop it. Of ``metrics``, those with a perturbation are derived as HELM derives them. With
    ``whole``, ``stats_of`` gives the stats themselves. The values wait in a temporary file, unless
    ``in_memory``.

    Raises ``CompatError`` for a damaged file. ``warnings`` says which scores no instance gets.
    """

    def __init__(
        self,
        run: RunFiles,
        instances: InstanceIndex,
        key_of: Callable[[str], str | None] = lambda name: None,
        metrics: Sequence[Metric] = (),
        *,
        whole: bool = False,
        in_memory: bool = False,
        advance: Advance | None = None,
    ) -> None:
        name = STATS_FILE if whole else run.first_of(SCORE_FILES) or STATS_FILE
        self.location = run.location_of(name)
        self._key_of = key_of
        self._sources = {metric.name for metric in metrics if metric.perturbation}
        # For each entry: its values, what matching needs to know of it, and its values' keys.
        self._values: Scratch | list[Any] = [] if in_memory else Scratch()
        self._entries: list[StatsEntry] = []
        self._keys: list[list[Any]] = []
        self._layouts: dict[tuple[str, ...], _EntryLayout] = {}
        self._check = MeanCheck()
        self._is_checked = name == STATS_FILE and "stats.json" in run.files
        with collector_paused():
            has_counts = name == STATS_FILE
            for entry, stored in _entries_of(run, name, whole, advance):
                self._add(entry, stored, instances, has_counts)
            self._matching = Matching(instances, self._entries)
        self.unmatched_count = len(self._matching.unmatched)
        self.warnings = self._matching.warnings or self._signs_of_another_run(run)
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
        for index in self._matching.owned[number]:
            read = read_part(Part(self._values[index], list[Stat]))
            named = zip(self._entries[index].names, read, strict=True)
            stats += [stat for name, stat in named if name not in withheld]
        return stats

    def _add(self, entry: Any, stored: Any, instances: InstanceIndex, has_counts: bool) -> None:
        stats = entry.stats
        names = _stat_names(stats, entry.perturbation)
        layout = self._layouts.get(names) or self._new_layout(names)
        kept = stats if len(layout.kept) == len(stats) else [stats[place] for place in layout.kept]
        if stored:
            values = stored["stats"]
        elif not kept:
            values = ((), (), ()) if has_counts else ((),)
        elif has_counts:
            values = (
                [stat.mean for stat in kept],
                [stat.count for stat in kept],
                [stat.sum for stat in kept],
            )
        else:
            values = ([stat.mean for stat in kept],)
        self._values.append(values)
        key = instances.key(entry.instance_id, entry.train_trial_index, entry.perturbation)
        splits = (stats[0].name.split, stats[0].name.sub_split) if stats else (None, None)
        self._entries.append(StatsEntry(key, layout.names, splits))
        self._keys.append(layout.keys)
        for place in layout.checked if self._is_checked else ():
            group = None if entry.perturbation else (splits, entry.train_trial_index)
            if as_score(stats[place].sum) is not None:
                self._check.add(names[place], group, stats[place].sum, stats[place].count)

    def _signs_of_another_run(self, run: RunFiles) -> list[str]:
        return [
            f"its {name} averages {found.of_instances:.6g}, and stats.json has "
            f"{found.of_run:.6g}. Check that both files are this run's"
            for name, found in self._check.disagreements(run).items()
        ][:1]

    def _key(self, name: str) -> Any:
        """A stat that is kept only to derive another gets a key that no caller can have chosen."""
        return self._key_of(name) or ((name,) if name in self._sources else None)

    def _new_layout(self, names: tuple[str, ...]) -> "_EntryLayout":
        keys = {place: key for place, name in enumerate(names) if (key := self._key(name))}
        checked = [place for place, name in enumerate(names) if name in _STATS_THAT_DIFFER_BY_RUN]
        self._layouts[names] = _EntryLayout(names, list(keys), list(keys.values()), checked)
        return self._layouts[names]

    def _own_scores(self, name: str) -> Callable[[int], float | None]:
        key = self._key(name)
        return lambda number: as_score(self._means(number).get(key))

    def _means(self, number: int) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        owned, count = self._matching.owned[number], 0
        for index in owned:
            if keys := self._keys[index]:
                found.update(zip(keys, self._values[index][0], strict=True))
                count += len(keys)
        if count > len(found):
            found = self._merged((self._keys[index], self._values[index]) for index in owned)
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


class _EntryLayout(NamedTuple):
    """What to do with the entries whose stats have these names. A run has few such lists."""

    names: tuple[str, ...]
    # The places of the stats to keep, and the key of each.
    kept: list[int]
    keys: list[Any]
    # The places of those that are compared with `stats.json`.
    checked: list[int]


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
    run: RunFiles, name: str, whole: bool, advance: Advance | None
) -> Iterator[tuple[Any, Any]]:
    """Each entry, and with ``whole`` its JSON. No struct that this gives leaves ``Scores``."""
    if whole:
        return run.items(name, advance)
    entries: Iterable[Any]
    if name == STATS_FILE:
        entries = decoded_items(run.open(name, advance), decode_per_instance_stats, read_part)
    elif name == "per_instance_stats_slim.json":
        entries = (entry for entry, _ in run.items(name, advance))
    else:
        entries = _displayed_entries(prediction for prediction, _ in run.items(name))
    return zip(entries, repeat(None))


def _displayed_entries(predictions: Iterable[DisplayPrediction]) -> Iterator[SlimPerInstanceStats]:
    """helm-summarize gives all predictions with one key the same stats."""
    seen = set()
    for shown in predictions:
        if (mark := hash((join_key(shown), repr(shown.stats)))) not in seen:
            seen.add(mark)
            stats = [SlimStat(MetricName(stat), mean) for stat, mean in shown.stats.items()]
            trial = shown.train_trial_index
            yield SlimPerInstanceStats(shown.instance_id, shown.perturbation, trial, stats)
