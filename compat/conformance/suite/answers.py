"""What a reader did with a case, however it was run."""

from typing import Literal, NamedTuple


class Answer(NamedTuple):
    """What a reader did with a document. ``content`` is its output, or else the reason."""

    kind: Literal["written", "refused", "crashed", "hung"]
    content: str | bytes


def hang(timeout: float) -> Answer:
    return Answer("hung", f"no answer within {timeout:g} s; --timeout allows more")


def ending(status: int) -> str:
    """How a process ended, from its return code."""
    return f"killed by signal {-status}" if status < 0 else f"exit status {status}"
