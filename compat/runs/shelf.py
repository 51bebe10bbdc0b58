"""A place to put values down while a file that may be gigabytes long is read."""

import marshal
import threading
import weakref
from tempfile import TemporaryFile
from typing import IO, Any

BYTES_HELD_IN_MEMORY = 16 << 20

# The packed value itself, or its offset and size in the temporary file.
Ticket = bytes | tuple[int, int]


class Shelf:
    """Holds plain values: the first few megabytes in memory, and the rest in a temporary file."""

    def __init__(self) -> None:
        self._size = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, value: Any) -> Ticket:
        return self.put_packed(marshal.dumps(value))

    def put_packed(self, packed: bytes) -> Ticket:
        """Take a value that has been through ``marshal.dumps``."""
        self._size += len(packed)
        if self._size <= BYTES_HELD_IN_MEMORY:
            return packed
        with self._lock:
            if self._file is None:
                self._file = TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            return self._file.seek(0, 2), self._file.write(packed)

    def get(self, ticket: Ticket) -> Any:
        if isinstance(ticket, bytes):
            return marshal.loads(ticket)
        assert self._file
        with self._lock:
            self._file.seek(ticket[0])
            return marshal.loads(self._file.read(ticket[1]))
