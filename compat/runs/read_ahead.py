"""Fetches a file of the next runs when a caller reads that file of one run after another.

So every loop over remote runs, a user's own included, waits for few of its requests, and need not
say beforehand which files it will read.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from compat.storage.fetching import BYTES_AHEAD, CONNECTIONS, LARGEST_AHEAD, Copy, Offer, is_offered
from compat.storage.locations import Entry

# A caller that skips more runs than this is picking some, and not going through them.
_LONGEST_STEP = 4
RUNS_AHEAD = 2 * CONNECTIONS
# A run has several files, which are each read ahead by themselves.
_BYTES_PER_NAME = BYTES_AHEAD // 2


@dataclass
class _Reader:
    """How far the caller has come with the files of one name."""

    index: int = -_LONGEST_STEP - 1
    runs_ahead: int = 0
    copies: dict[int, Copy] = field(default_factory=dict)
    offer: Offer | None = None


class Place:
    """A run's place in the order in which a search gave its runs."""

    def __init__(self, entries: dict[str, Entry], before: "Place | None") -> None:
        self._entries = entries
        self._next: Place | None = None
        self._index: int = before._index + 1 if before else 0
        self._readers: dict[str, _Reader] = before._readers if before else {}
        if before:
            before._next = self

    def about_to_read(self, name: str) -> None:
        entry, reader = self._entries[name], self._readers.setdefault(name, _Reader())
        if is_offered(entry.location):
            return
        step, reader.index = self._index - reader.index, self._index
        if step:
            is_in_order = 0 < step <= _LONGEST_STEP
            reader.runs_ahead = min(2 * reader.runs_ahead or 8, RUNS_AHEAD) if is_in_order else 0
        copies, reader.copies = reader.copies, {}
        own = copies.get(self._index)
        if own is None and reader.runs_ahead and entry.size <= LARGEST_AHEAD:
            own = Copy(entry)
        reader.offer = Offer(entry, own.transfer if own else None, once=True)
        for index, later in self._files_after(name, reader.runs_ahead):
            reader.copies[index] = copies.get(index) or Copy(later)

    def _files_after(self, name: str, runs: int) -> Iterator[tuple[int, Entry]]:
        place, size = self._next, 0
        while place and place._index <= self._index + runs:
            entry = place._entries.get(name)
            if entry and entry.size <= LARGEST_AHEAD:
                size += entry.size
                if size > _BYTES_PER_NAME:
                    return
                yield place._index, entry
            place = place._next
