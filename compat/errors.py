"""The one error and the one warning of this package, and how messages quote a value."""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from compat.paths import Key, Keys, json_path

_LONGEST_QUOTE = 60
# Python refuses to print an integer of more than 4,300 digits.
_LONGEST_PRINTED_BITS = 14_000


class CompatError(ValueError):
    """A value or file that cannot be read or written as it is.

    ``reason`` is the cause, ``file`` the file if there is one, and ``path`` the JSON path.

    >>> str(CompatError("expected a number", file="stats.json", keys=(0, "mean")))
    'stats.json: $[0].mean: expected a number'
    """

    def __init__(self, reason: str, *, file: str | None = None, keys: Keys = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        self.file = file
        self.keys = keys

    @property
    def path(self) -> str:
        return json_path(self.keys)

    def within(self, *keys: Key) -> "CompatError":
        """Put the keys of the enclosing values in front of the path, as the error rises."""
        self.keys = (*keys, *self.keys)
        return self

    def __str__(self) -> str:
        place = self.path if self.keys else None
        return ": ".join(filter(None, [self.file, place, self.reason]))


class CompatWarning(UserWarning):
    """Something was left out, such as a run that cannot be read, and the work went on."""


ErrorHandler = Callable[[CompatError], None]
# What a caller may ask for: warn and go on, raise, or have a function called with the error.
OnError = Literal["warn", "raise"] | ErrorHandler


def error_handler(on_error: OnError) -> ErrorHandler:
    def handle(error: CompatError) -> None:
        if on_error == "raise":
            raise error
        warnings.warn(str(error), CompatWarning, stacklevel=3)

    if not callable(on_error) and on_error not in ("warn", "raise"):
        raise CompatError(f'on_error must be "warn", "raise" or a function, not {on_error!r}')
    return on_error if callable(on_error) else handle


@contextmanager
def in_file(file: str | os.PathLike[str]) -> Iterator[None]:
    """Name ``file`` in whatever goes wrong with its content or its storage."""
    try:
        yield
    except CompatError as error:
        error.file = error.file or os.fspath(file)
        raise
    except FileNotFoundError as error:
        raise CompatError("no such file or folder", file=os.fspath(file)) from error
    except OSError as error:
        raise CompatError(error.strerror or str(error), file=os.fspath(file)) from error
    except UnicodeEncodeError as error:
        raise CompatError(why_not_encodable(error), file=os.fspath(file)) from error


def why_not_encodable(error: UnicodeEncodeError) -> str:
    """The message for a name or text that the locale, or UTF-8 itself, has no bytes for."""
    text = ascii(error.object[error.start : error.end])
    if error.encoding == "utf-8":
        return f"{text} is half of a surrogate pair, which UTF-8 cannot hold"
    return f"this locale's encoding, {error.encoding}, cannot hold {text}; set PYTHONUTF8=1"


def describe(value: object) -> str:
    """A short, safe rendering of a value for a message."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, int) and value.bit_length() > _LONGEST_PRINTED_BITS:
        return "a number with thousands of digits"
    if value is None or isinstance(value, (str, int, float)):
        text = json.dumps(value)
        return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
    return f"a Python {type(value).__name__}"


def mismatch(expected: str, value: object) -> CompatError:
    return CompatError(f"expected {expected}, found {describe(value)}")
