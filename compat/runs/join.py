"""Request states joined with the stats of their instance, trial and perturbation."""

import copy
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from compat.codec import collector_paused, read_part
from compat.files.documents import Part
from compat.model import PerInstanceStats, RequestState, Stat
from compat.model.errors import CompatError, CompatWarning
from compat.runs.matching import Matching, StatsEntry
from compat.runs.roster import JoinKey, Roster, join_key
from compat.runs.scores import STATS_FILE, Scores, stat_names
from compat.runs.shelf import Shelf
from compat.runs.states import STATE_FILES, empty_roster, states_of
from compat.runs.streams import items_with_json
from compat.runs.totals import Totals

if TYPE_CHECKING:
    from compat.runs.folder import RunFolder

T = TypeVar("T")


class JoinedRecord:
    """One request state and the stats of its instance, trial and perturbation."""

    def __init__(
        self,
        request_state: RequestState,
        find_stats: Callable[[JoinKey], list[Stat]],
        find_occurrence: Callable[[], int] = lambda: 0,
    ) -> None:
        self.request_state = request_state
        self._find_stats = find_stats
        self._find_occurrence = find_occurrence

    @cached_property
    def stats(self) -> list[Stat]:
        """This instance's stats in ``per_instance_stats.json``, in the order of the file."""
        return self._find_stats(join_key(self.request_state))

    @cached_property
    def id_occurrence(self) -> int:
        """0, unless earlier instances of this trial and perturbation have the same id."""
        return self._find_occurrence()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("request_state", "stats", "id_occurrence")}

    def __repr__(self) -> str:
        return f"<JoinedRecord of instance {self.request_state.instance.id!r}>"


def joined_records(run: "RunFolder", *, tokens: bool) -> Iterator[JoinedRecord]:
    """The stats file is looked for and read when the first record's stats are asked for."""
    roster = _Once(partial(_whole_roster, run))
    index = _Once(lambda: _StatsIndex(run, roster()))

    def owner(position: int) -> int:
        if position >= len(roster().owners):
            raise CompatError("the run's files changed while they were being read", file=run.path)
        return roster().owners[position]

    def record(position: int, state: RequestState) -> JoinedRecord:
        return JoinedRecord(
            state,
            lambda _: index().stats_of(owner(position)),
            lambda: roster().occurrences[owner(position)],
        )

    return (record(*each) for each in enumerate(states_of(run, tokens=tokens)))


def count_unmatched_stats(run: "RunFolder") -> int:
    """How many entries of ``per_instance_stats.json`` match no instance of the run."""
    listings = (*STATE_FILES, "display_predictions.json", "display_requests.json")
    if STATS_FILE not in run.files or not any(name in run.files for name in listings):
        return 0
    roster = empty_roster(run)
    for state in states_of(run, quick=True):
        roster.add(state)
    return Scores(run, roster, lambda column: False).unmatched_count


def _whole_roster(run: "RunFolder") -> Roster:
    """A second pass, because a later instance may share the id of the one at hand."""
    roster = empty_roster(run)
    try:
        with collector_paused():
            for state in states_of(run, quick=True):
                roster.add(state)
    except CompatError:
        # The records raise this when they get there.
        roster.cut_off()
    return roster


class _StatsIndex:
    def __init__(self, run: "RunFolder", roster: Roster) -> None:
        location, totals = run.location_of(STATS_FILE), Totals()
        self._shelf = Shelf()
        self._entries: list[StatsEntry] = []
        shared_names: dict[tuple[str, ...], tuple[str, ...]] = {}
        with collector_paused():
            for entry, raw in items_with_json(location, PerInstanceStats):
                names = stat_names(entry.stats, entry.perturbation)
                names = shared_names.setdefault(names, names)
                values = self._shelf.put(raw["stats"])
                self._entries.append(StatsEntry.of(entry, roster, names, values))
                totals.add(entry, names)
            self._matching = Matching(roster, self._entries)
        for warning in self._matching.warnings or totals.disagreements(run):
            warnings.warn(f"{location}: {warning}", CompatWarning, stacklevel=2)

    def stats_of(self, number: int) -> list[Stat]:
        withheld = self._matching.withheld.get(number, ())
        stats = []
        for entry in map(self._entries.__getitem__, self._matching.owned[number]):
            read = read_part(Part(self._shelf.get(entry.values), list[Stat]))
            named = zip(entry.names, read, strict=True)
            stats += [stat for name, stat in named if name not in withheld]
        return stats


class _Once(Generic[T]):
    """Like ``functools.cache``, but a broken file is not read again for each record."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._lock = threading.Lock()
        self._outcome: T | CompatError | None = None

    def __call__(self) -> T:
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = self._make()
                except CompatError as error:
                    self._outcome = copy.copy(error)
                    raise
        if isinstance(self._outcome, CompatError):
            raise copy.copy(self._outcome)
        return self._outcome
