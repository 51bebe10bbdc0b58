"""The choice that a model's answer stands for, such as "Boston" for "A"."""

import re
from collections.abc import Callable
from math import prod
from typing import Any

from compat.errors import describe
from compat.records.views import StateView

# The pattern comes from a file, and a search with it could take years.
SECONDS_PER_SEARCH = 1.0
_LONGEST_PATTERN = 1000
# `regex` writes out each counted repeat when it compiles a pattern, and that has no time limit.
_COUNT = re.compile(r"\{(\d+)")
_MOST_REPEATS = 100_000


class AnswerMapper:
    """Maps the first completion as HELM's web page does, with ``output_mapping_pattern``.

    If the pattern is invalid, or a search runs out of time, ``warn`` is told once, and the run's
    remaining answers map to None.
    """

    def __init__(self, pattern: str | None, warn: Callable[[str], None]) -> None:
        self._pattern, self._warn = pattern, warn
        self._compiled: Any = None
        self._has_failed = False

    def __call__(self, state: StateView) -> Any:
        completions = state.result.completions if state.result else ()
        text = completions[0].text if completions else None
        if state.output_mapping is None or not isinstance(text, str):
            return state.unknown_fields.get("mapped_output")
        answer = self._searched(self._pattern, text.strip()) if self._pattern else text.strip()
        return None if answer is None else state.output_mapping.get(answer)

    def _searched(self, pattern: str, answer: str) -> str | None:
        import regex

        if self._has_failed:
            return None
        try:
            self._compiled = self._compiled or regex.compile(_checked(pattern))
            found = self._compiled.search(answer, timeout=SECONDS_PER_SEARCH)
        except (regex.error, OverflowError, RecursionError, TimeoutError, ValueError):
            self._has_failed = True
            self._warn(
                f"mapped_output is left empty for some answers: the pattern {describe(pattern)} "
                "is invalid or could take too long on them"
            )
            return None
        choice: str | None = found[1 if found.groups() else 0] if found else ""
        return choice


def _checked(pattern: str) -> str:
    counts = (max(int(count), 1) for count in _COUNT.findall(pattern))
    if len(pattern) > _LONGEST_PATTERN or prod(counts) > _MOST_REPEATS:
        raise OverflowError
    return pattern
