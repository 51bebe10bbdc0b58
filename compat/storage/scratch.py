"""The one place for values that may not fit in memory."""

import errno
import marshal
import tempfile
import threading
import weakref
from typing import TYPE_CHECKING, Any, TypeGuard

from compat.errors import CompatError

if TYPE_CHECKING:
    import sqlite3

BYTES_HELD_IN_MEMORY = 16 << 20
# What a dict spends on an entry besides the value's own bytes.
_BYTES_PER_ENTRY = 150

ScratchKey = int | bytes


class Scratch:
    """A mapping that keeps its first 16 MiB in memory, and the rest in a temporary database.

    Values are what ``marshal`` takes: JSON values, tuples and bytes. Each read gives a new copy.
    Any method may raise ``CompatError`` when the temporary folder is full.

    >>> scratch = Scratch()
    >>> scratch[scratch.append({"id": 7})]
    {'id': 7}
    """

    def __init__(self) -> None:
        self._held: dict[ScratchKey, bytes] = {}
        self._size = 0
        self._appended = 0
        self._database: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def append(self, value: Any) -> int:
        """Keep the value under the next number, counting from 0, and return that number."""
        number, self._appended = self._appended, self._appended + 1
        self[number] = value
        return number

    def __setitem__(self, key: ScratchKey, value: Any) -> None:
        packed = marshal.dumps(value)
        self._size += len(packed) + _BYTES_PER_ENTRY
        if self._size <= BYTES_HELD_IN_MEMORY:
            self._held[key] = packed
        else:
            self._held.pop(key, None)
            self._execute("REPLACE INTO scratch VALUES (?, ?)", key, packed)

    def __getitem__(self, key: ScratchKey) -> Any:
        packed = self._packed(key)
        if packed is None:
            raise KeyError(key)
        return marshal.loads(packed)

    def get(self, key: ScratchKey, default: Any = None) -> Any:
        packed = self._packed(key)
        return default if packed is None else marshal.loads(packed)

    def __contains__(self, key: ScratchKey) -> bool:
        return self._packed(key) is not None

    def _packed(self, key: ScratchKey) -> bytes | None:
        if key in self._held or self._database is None:
            return self._held.get(key)
        row = self._execute("SELECT value FROM scratch WHERE key = ?", key)
        return row[0] if row else None

    def _execute(self, statement: str, *values: Any) -> tuple[bytes] | None:
        import sqlite3

        try:
            with self._lock:
                if self._database is None:
                    # SQLite keeps a database with no name in a file that it deletes itself.
                    self._database = sqlite3.connect("", check_same_thread=False)
                    weakref.finalize(self, self._database.close)
                    self._database.executescript(
                        "PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; "
                        "CREATE TABLE scratch (key PRIMARY KEY, value)"
                    )
                row: tuple[bytes] | None = self._database.execute(statement, values).fetchone()
                return row
        except sqlite3.OperationalError as error:
            raise temporary_folder_error(error) from None


def is_disk_full(error: BaseException | None) -> TypeGuard[OSError]:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def temporary_folder_error(cause: BaseException) -> CompatError:
    """The error for a failed write to the temporary folder, which may be on a disk of its own."""
    reason = getattr(cause, "strerror", None) or cause
    return CompatError(
        f"cannot write to the temporary folder ({reason}); make room there, or set TMPDIR to a "
        "folder on a larger disk",
        file=tempfile.gettempdir(),
    )
