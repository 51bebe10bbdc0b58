"""The scores in a run's ``stats.json``, picked and pooled as ``helm-summarize`` does it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from compat.codec import collector_paused, read_part
from compat.errors import CompatError, ErrorHandler
from compat.model import RunSpec, Stat
from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.leaderboards import Table
from compat.model.notes import Notes
from compat.records.metrics import ANY, matches
from compat.runs.folder import RunFolder
from compat.runs.names import current_model, task_of
from compat.runs.suite_file import stored_stats
from compat.scores.model_rows import ModelRow
from compat.scores.specs import spec_of

_SIZE = "num_instances"
# The number of a request's completions that ended at the token limit.
CUT_OFF = "finish_reason_length"
# Some adapters give only the exact match, and HELM shows that in place of the other.
_STAND_INS = {"quasi_exact_match": "exact_match"}


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """A run's spec and stats. Each such object equals only itself."""

    run_spec: RunSpec
    stats_by_name: dict[str, list[Stat]]
    # Also of the stats that were not kept.
    stat_names: frozenset[str]
    # The number of instances of each split and sub-split, as far as it is known.
    sizes: dict[tuple[str | None, str | None], int]
    folder: RunFolder | None = None

    @classmethod
    def of(
        cls,
        spec: RunSpec,
        stats: Iterable[Stat],
        folder: RunFolder | None = None,
        other_names: Iterable[str] = (),
    ) -> "ScoredRun":
        by_name: dict[str, list[Stat]] = {}
        for stat in stats:
            by_name.setdefault(stat.name.name, []).append(stat)
        sizes = {
            (stat.name.split, stat.name.sub_split): round(stat.sum / stat.count)
            for stat in by_name.get(_SIZE, ())
            if stat.name.perturbation is None and 0 < stat.count <= stat.sum < 1e15
        }
        return cls(spec, by_name, frozenset(other_names).union(by_name), sizes, folder)

    @cached_property
    def task(self) -> str:
        return task_of(self.run_spec)

    @property
    def model(self) -> str:
        return current_model(self.run_spec.adapter_spec)

    def size(self, stats: Sequence[Stat]) -> int:
        """The number of instances behind some of the run's stats, or 0 if it is not known.

        A stat's own ``count`` is only the number of trials.
        """
        places = {(stat.name.split, stat.name.sub_split) for stat in stats}
        return sum(
            size
            for (split, sub_split), size in self.sizes.items()
            if (split, sub_split) in places or (split, None) in places
        )

    def stand_in(self, name: str) -> str:
        return name if name in self.stat_names else _STAND_INS.get(name, name)

    def matching(self, matcher: MetricNameMatcher) -> list[Stat]:
        named = self.stats_by_name.get(matcher.name, ())
        found = [stat for stat in named if matches(matcher, stat.name)]
        if not found and matcher.name in _STAND_INS:
            return self.matching(replace(matcher, name=_STAND_INS[matcher.name]))
        return found


class Board(NamedTuple):
    """A table, and what lies behind its last cells, which follow the model and any means."""

    table: Table
    rows: list[ModelRow]
    columns: list[MetricNameMatcher]
    # For each row, the runs behind the cell of each of those columns.
    runs: list[list[list[ScoredRun]]]


def scored_runs(
    runs: Iterable[RunFolder],
    notes: Notes,
    report: ErrorHandler,
    matchers_for: Callable[[RunSpec], Iterable[MetricNameMatcher]] | None = None,
) -> Iterator[ScoredRun]:
    """With ``matchers_for``, a run keeps only the stats that those matchers can ask for."""
    for run in runs:
        if "stats.json" not in run.files:
            notes.add("runs without a stats.json are left out", run.path)
            continue
        try:
            spec = spec_of(run)
            if matchers_for is None:
                # Not `run.stats`, which the caller's RunFolder would keep in memory.
                yield ScoredRun.of(spec, run.load("stats.json"), run)
            else:
                stats, names = _some_stats(run, matchers_for(spec))
                yield ScoredRun.of(spec, stats, run, names)
        except CompatError as error:
            report(error)


def _some_stats(
    run: RunFolder, matchers: Iterable[MetricNameMatcher]
) -> tuple[list[Stat], set[str]]:
    """The stats that tables show, and the names of all. Building all would take much longer."""
    names: set[str] = set()
    wanted = {(each.name, each.perturbation_name) for each in matchers}
    wanted |= {(_SIZE, None), (CUT_OFF, None)}
    wanted |= {(_STAND_INS[name], kind) for name, kind in wanted if name in _STAND_INS}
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
    with stored_stats(run) as parts, collector_paused():
        for part in parts:
            if part.start is None:
                read_part(part)
                continue
            kept = {n: raw for n, raw in enumerate(part.value, part.start) if may_be_wanted(raw)}
            try:
                stats += read_part(part._replace(value=list(kept.values())))
            except CompatError:
                # One at a time, so that the error names the stat's place in the file.
                for index, raw in kept.items():
                    read_part(part._replace(value=[raw], start=index))
                raise
    return stats, names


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
