"""Limits on one record, which bound the memory that any file can take.

A record is one item of a file's long list, or all the rest of the file.
"""

from compat.model.errors import CompatError

MAX_CHARACTERS = 256 << 20
# Values and keys. One takes about 60 bytes of memory, for as few as two characters of text.
MAX_VALUES = 4_000_000
_PIECE = 1 << 17


class RecordSize:
    """Measures JSON text without parsing it. The text must start outside a string."""

    def __init__(self) -> None:
        self.characters = self.values = 0
        self._in_string = False
        self._open_escape = ""

    def add(self, text: str) -> None:
        self.characters += len(text)
        for start in range(0, len(text), _PIECE):
            piece = (self._open_escape + text[start : start + _PIECE]).replace("\\\\", "")
            self._open_escape = "\\" if piece.endswith("\\") else ""
            # With the escaped quotes gone, every quote starts or ends a string.
            stretches = piece.replace('\\"', "").split('"')
            outside = "".join(stretches[1 if self._in_string else 0 :: 2])
            self.values += sum(map(outside.count, ",:[{"))
            self._in_string ^= len(stretches) % 2 == 0

    @property
    def is_too_large(self) -> bool:
        return self.characters > MAX_CHARACTERS or self.values > MAX_VALUES

    def require_within_limits(self) -> None:
        if self.values > MAX_VALUES:
            raise CompatError(f"one record has more than the limit of {MAX_VALUES:,} values")
        if self.characters > MAX_CHARACTERS:
            raise CompatError(f"one record is larger than the limit of {MAX_CHARACTERS >> 20} MiB")
