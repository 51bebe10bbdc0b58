"""Request states joined with the stats of their instance, trial and perturbation."""

import marshal
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from tempfile import SpooledTemporaryFile
from typing import Any

from compat.codec import collector_paused, read_part
from compat.files.decoding import open_text
from compat.files.documents import Document, Part
from compat.migrations.driver import Migrator
from compat.migrations.edits import Replace, Step
from compat.model import (
    GeneratedOutput,
    PerInstanceStats,
    PerturbationDescription,
    RequestState,
    ScenarioState,
    Stat,
)
from compat.model.errors import in_file

JoinKey = tuple[str, int, PerturbationDescription | None]

_STATS_HELD_IN_MEMORY = 16 << 20


def _emptying(cls: type, key: str) -> Migrator:
    def edits(node: dict[str, Any]) -> list[Replace]:
        return [Replace((key,), [])] if isinstance(node.get(key), list) else []

    return Migrator([Step(f"without-{key}", cls, edits)], counting=False)


_without_tokens = _emptying(GeneratedOutput, "tokens")
_without_stats = _emptying(PerInstanceStats, "stats")


def join_key(state: RequestState) -> JoinKey:
    # As text, because HELM's reader turns the id 7 into "7" in the files that it rewrites.
    return str(state.instance.id), state.train_trial_index, state.instance.perturbation


class JoinedRecord:
    """One request state and the stats of its instance, trial and perturbation."""

    def __init__(self, request_state: RequestState, find_stats: Callable[[JoinKey], list[Stat]]):
        self.request_state = request_state
        self._find_stats = find_stats

    @cached_property
    def stats(self) -> list[Stat]:
        """From every matching record of ``per_instance_stats.json``, in the order of the file."""
        return self._find_stats(join_key(self.request_state))

    def __getstate__(self) -> dict[str, Any]:
        return {"request_state": self.request_state, "stats": self.stats}

    def __repr__(self) -> str:
        return f"<JoinedRecord of instance {self.request_state.instance.id!r}>"


class _StatsIndex:
    """The records of a stats file by key. They wait on disk, as the file can be gigabytes."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._spool = SpooledTemporaryFile(_STATS_HELD_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._spool.close)
        # For each record: its index in the file, and its offset and size in the spool.
        self._places: dict[JoinKey, list[tuple[int, int, int]]] = {}
        with open_text(location) as text, collector_paused():
            for part in Document(text.scanner, list[PerInstanceStats]).parts():
                heads = read_part(part._replace(value=_without_stats(part.value, part.hint)))
                for index, (head, raw) in enumerate(
                    zip(heads, part.value, strict=True), part.start or 0
                ):
                    key = str(head.instance_id), head.train_trial_index, head.perturbation
                    place = index, self._spool.tell(), self._spool.write(marshal.dumps(raw))
                    self._places.setdefault(key, []).append(place)

    def find(self, key: JoinKey) -> list[Stat]:
        stats = []
        with in_file(self._location):
            for index, offset, size in self._places.get(key, ()):
                with self._lock:
                    self._spool.seek(offset)
                    raw = marshal.loads(self._spool.read(size))
                stats += read_part(Part([raw], list[PerInstanceStats], start=index))[0].stats
        return stats


def request_states(location: str, *, tokens: bool) -> Iterator[RequestState]:
    with open_text(location) as text:
        for part in Document(text.scanner, ScenarioState).parts():
            if not tokens:
                part = part._replace(value=_without_tokens(part.value, part.hint))
            read = read_part(part)
            if part.start is not None:
                yield from read


def joined(states: Iterator[RequestState], stats_file: Callable[[], str]) -> Iterator[JoinedRecord]:
    """The stats file is looked for and read when the first record's stats are."""
    index = cache(lambda: _StatsIndex(stats_file()))
    return (JoinedRecord(state, lambda key: index().find(key)) for state in states)
