"""Notes: what a result leaves out or pools, said once however often it happens.

The user is told things in three ways. A ``CompatError`` says what could not be done, a ``Finding``
is a fact about a JSON path in one file, and a note is a sentence about a result.
"""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches

from compat.errors import CompatWarning

_NAMES_SHOWN = 5


class Notes:
    """Sentences for the reader, each with the runs, metrics or tables that it is true of.

    >>> notes = Notes()
    >>> notes.add("runs without stats are left out", "quiz-a")
    >>> notes.add("runs without stats are left out", "quiz-b")
    >>> notes.as_list()
    ['runs without stats are left out: quiz-a, quiz-b']
    """

    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, *subjects: str) -> None:
        self._subjects.setdefault(sentence, {}).update(dict.fromkeys(subjects))

    def extend(self, other: "Notes") -> None:
        for sentence, subjects in other._subjects.items():
            self.add(sentence, *subjects)

    def as_list(self) -> list[str]:
        return [
            f"{sentence}: {some_of(subjects)}" if subjects else sentence
            for sentence, subjects in self._subjects.items()
        ]


def warn(note: object) -> None:
    """Give a note as a ``CompatWarning``, for results such as streams that cannot carry one."""
    warnings.warn(str(note), CompatWarning, stacklevel=3)


def some_of(names: Iterable[str], shown: int = _NAMES_SHOWN) -> str:
    """The first few names, and how many more there are.

    >>> some_of("abcdea", 2), some_of(["quiz:a=1,b=2", "poll"])
    ('a, b and 3 more', 'quiz:a=1,b=2; poll')
    """
    distinct = list(dict.fromkeys(names))
    # The names of runs have commas of their own.
    text = ("; " if any("," in name for name in distinct) else ", ").join(distinct[:shown])
    return f"{text} and {len(distinct) - shown:,} more" if len(distinct) > shown else text


def counted(count: int, noun: str) -> str:
    """A number with its noun.

    >>> [counted(count, "run") for count in (0, 1, 1200)]
    ['0 runs', '1 run', '1,200 runs']
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name, if a known one is close.

    >>> did_you_mean("quizz", ["quit", "quiz"]), did_you_mean("ferry", ["quiz"])
    ('; did you mean quiz?', '')
    """
    close = get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""
