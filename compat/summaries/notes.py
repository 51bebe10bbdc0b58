"""What a result leaves out or pools, said once however often it happens."""

from collections.abc import Iterable

_NAMES_SHOWN = 5


class Notes:
    """Sentences for the reader, each with the runs, metrics or tables that it is true of."""

    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, *subjects: str) -> None:
        self._subjects.setdefault(sentence, {}).update(dict.fromkeys(subjects))

    def as_list(self) -> list[str]:
        return [
            f"{sentence}: {some_of(subjects)}" if subjects else sentence
            for sentence, subjects in self._subjects.items()
        ]


def some_of(names: Iterable[str], shown: int = _NAMES_SHOWN) -> str:
    """The first few names, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    # The names of runs have commas of their own.
    text = ("; " if any("," in name for name in distinct) else ", ").join(distinct[:shown])
    return f"{text} and {len(distinct) - shown:,} more" if len(distinct) > shown else text
