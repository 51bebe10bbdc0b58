"""Request states joined with the stats of their instance, trial and perturbation."""

import copy
import threading
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from compat.codec import collector_paused
from compat.errors import CompatError
from compat.model import RequestState, Stat
from compat.model.notes import warn
from compat.records.identity import InstanceIndex
from compat.records.run_files import STATE_FILES, STATS_FILE, RunFiles
from compat.records.scores import Scores
from compat.records.states import PartialRequestState, empty_index, state_views, states_of

T = TypeVar("T")


class JoinedRecord:
    """One request state and the stats of its instance, trial and perturbation.

    ``request_state`` is a ``PartialRequestState`` if the run has no ``scenario_state.json``.
    Asking for ``stats`` raises ``CompatError`` if ``per_instance_stats.json`` is absent or damaged.
    """

    def __init__(
        self, request_state: RequestState | PartialRequestState, position: int, join: "Join"
    ) -> None:
        self.request_state, self._position, self._join = request_state, position, join

    @cached_property
    def stats(self) -> list[Stat]:
        """This instance's stats in ``per_instance_stats.json``, in the order of the file."""
        return self._join.stats_at(self._position)

    @cached_property
    def id_occurrence(self) -> int:
        """0, unless earlier instances of this trial and perturbation have the same id."""
        return self._join.occurrence_at(self._position)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("request_state", "stats", "id_occurrence")}

    def __repr__(self) -> str:
        return f"<JoinedRecord of instance {self.request_state.instance.id!r}>"


class Join:
    """What a run's records share. The files are read when the first record asks for its stats."""

    def __init__(self, run: RunFiles) -> None:
        self._path = run.path
        self._instances = instances = _Once(partial(_whole_index, run))
        self._scores = _Once(lambda: _whole_stats(run, instances()))

    def stats_at(self, position: int) -> list[Stat]:
        return self._scores().stats_of(self._instance_at(position))

    def occurrence_at(self, position: int) -> int:
        return self._instances().occurrences[self._instance_at(position)]

    def _instance_at(self, position: int) -> int:
        owners = self._instances().owners
        if position >= len(owners):
            raise CompatError("the run's files changed while they were being read", file=self._path)
        return owners[position]


def joined_records(run: RunFiles, *, tokens: bool) -> Iterator[JoinedRecord]:
    states, join = states_of(run, tokens=tokens), Join(run)
    return (JoinedRecord(state, position, join) for position, state in enumerate(states))


def count_unmatched_stats(run: RunFiles) -> int:
    """How many entries of ``per_instance_stats.json`` match no instance of the run."""
    listings = (*STATE_FILES, "display_predictions.json", "display_requests.json")
    if STATS_FILE not in run.files or not run.first_of(listings):
        return 0
    instances = empty_index(run)
    for state in state_views(run):
        instances.add(state)
    return Scores(run, instances).unmatched_count


def _whole_index(run: RunFiles) -> InstanceIndex:
    """A second pass, because a later instance may share the id of the one at hand."""
    instances = empty_index(run)
    try:
        with collector_paused():
            for state in state_views(run):
                instances.add(state)
    except CompatError:
        # The records raise this when they get there.
        instances.cut_off()
    return instances


def _whole_stats(run: RunFiles, instances: InstanceIndex) -> Scores:
    scores = Scores(run, instances, whole=True)
    for warning in scores.warnings:
        warn(f"{scores.location}: {warning}")
    return scores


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
