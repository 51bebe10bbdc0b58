"""Why a cell is blank, and where the cells of a table rest on different things."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from compat.model.leaderboard_schema import MetricNameMatcher
from compat.model.leaderboards import Cell
from compat.model.notes import Notes, counted, some_of
from compat.records.metrics import ANY
from compat.scores.run_scores import ScoredRun


class Blank(NamedTuple):
    """The reason for a blank cell: its kind, and what is particular to this cell."""

    kind: str
    detail: str = ""
    description: str = "No run has this stat"

    def cell(self, model: str, place: str, notes: Notes, runs: list[str] | None = None) -> Cell:
        """The cell in the row of ``model``. ``notes`` is told of it."""
        detail = f" [{self.detail}]" if self.detail else ""
        notes.add(f"cells are blank where {self.kind}", f"{model} in {place}{detail}")
        reason = {"reason": self.kind + detail}
        return Cell(None, description=self.description, run_spec_names=runs, unknown_fields=reason)


NO_RUN = Blank("the model has no run", description="No matching runs")
HIDDEN_RUN = NO_RUN._replace(kind="the run is hidden by the `visibility` of a group in the schema")
NO_METRIC = Blank("the run has no such metric")
NO_VALUES = Blank("the stat counted no values", description="The stat has no values")


def why_no_stat(run: ScoredRun, matcher: MetricNameMatcher) -> Blank:
    """The first part of ``matcher`` that no stat of the run has, with what the run has instead."""
    if run.stand_in(matcher.name) not in run.stat_names:
        return NO_METRIC._replace(detail=matcher.name + nearest(matcher.name, run.stat_names))
    names = [stat.name for stat in run.stats_by_name.get(run.stand_in(matcher.name), ())]
    splits = {name.split for name in names}
    if names and matcher.split not in {ANY, *splits}:
        return other_split(matcher.split, splits)
    sub_splits = {name.sub_split for name in names if matcher.split in (ANY, name.split)}
    if names and matcher.sub_split not in {None, *sub_splits}:
        return Blank("the run has no such sub-split", _instead(matcher.sub_split, sub_splits))
    wanted = matcher.perturbation_name
    detail = f"{matcher.name}@{wanted}.worst" if wanted else f"{matcher.name} without one"
    return Blank("the run has no stat for the column's perturbation", detail)


def other_split(wanted: str, found: Iterable[str | None]) -> Blank:
    return Blank("the run has no such split", _instead(wanted, found))


@lru_cache(maxsize=1024)
def nearest(name: str, known: frozenset[str]) -> str:
    """Such as ``" (nearest: quiz)"``, or nothing. Many cells ask about the same names."""
    return "".join(f" (nearest: {each})" for each in get_close_matches(name, sorted(known), n=1))


def _instead(wanted: str | None, found: Iterable[str | None]) -> str:
    return f"it has {some_of(sorted(each or 'none' for each in found))}, not {wanted}"


def scored_cell(value: float, run_names: list[str], sizes: Sequence[int]) -> Cell:
    """A cell with the key ``instances``, if the size of each of its runs is known."""
    count = {"instances": sum(sizes)} if all(sizes) else {}
    return Cell(value, run_spec_names=run_names, unknown_fields=count)


def instances_in(cell: Cell) -> int:
    count: int = cell.unknown_fields.get("instances", 0)
    return count


def note_unequal_counts(counts: Mapping[str, int], place: str, notes: Notes) -> None:
    """``counts`` has the number of instances behind each model's score in one column, or 0."""
    counts = {model: count for model, count in counts.items() if count}
    if len(set(counts.values())) > 1:
        fewest, most = (pick(counts, key=counts.__getitem__) for pick in (min, max))
        sizes = f"{fewest} has {counts[fewest]:,}, {most} has {counts[most]:,}"
        notes.add("scores rest on different numbers of instances", f"{place} ({sizes})")


def note_unequal_tasks(
    tasks: Mapping[str, Collection[Hashable]], place: str, notes: Notes, noun: str = "task"
) -> None:
    """``tasks`` has what each model's score in one column is averaged over."""
    every = set[Hashable]().union(*tasks.values())
    if lacking := [f"{m} has {len(own)}" for m, own in tasks.items() if len(own) < len(every)]:
        subject = f"{place} (of {counted(len(every), noun)}, {some_of(lacking, 3)})"
        notes.add(f"scores are means over different {noun}s, and so not comparable", subject)


def instances_caption(counts: Sequence[int]) -> str:
    """The line under a table whose cells have no room for their counts."""
    if not (counts and all(counts)):
        return ""
    fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
    return f"Each score rests on {fewest}{counted(max(counts), 'instance')}."
