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
from compat.records.display import PartialRequestState
from compat.records.identity import InstanceIndex, JoinKey, join_key
from compat.records.run_files import STATE_FILES, RunFiles
from compat.records.scores import STATS_FILE, Scores
from compat.records.states import empty_index, state_views, states_of

T = TypeVar("T")


class JoinedRecord:
    """One request state and the stats of its instance, trial and perturbation.

    ``request_state`` is a ``PartialRequestState`` if the run has no ``scenario_state.json``.
    Asking for ``stats`` raises ``CompatError`` if ``per_instance_stats.json`` is absent or damaged.
    """

    def __init__(
        self,
        request_state: RequestState | PartialRequestState,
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


def joined_records(run: RunFiles, *, tokens: bool) -> Iterator[JoinedRecord]:
    """The stats file is looked for and read when the first record's stats are asked for."""
    instances = _Once(partial(_whole_index, run))
    index = _Once(lambda: _whole_stats(run, instances()))

    def owner(position: int) -> int:
        if position >= len(instances().owners):
            raise CompatError("the run's files changed while they were being read", file=run.path)
        return instances().owners[position]

    def record(position: int, state: RequestState | PartialRequestState) -> JoinedRecord:
        return JoinedRecord(
            state,
            lambda _: index().stats_of(owner(position)),
            lambda: instances().occurrences[owner(position)],
        )

    return (record(*each) for each in enumerate(states_of(run, tokens=tokens)))


def count_unmatched_stats(run: RunFiles) -> int:
    """How many entries of ``per_instance_stats.json`` match no instance of the run."""
    listings = (*STATE_FILES, "display_predictions.json", "display_requests.json")
    if STATS_FILE not in run.files or not any(name in run.files for name in listings):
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
