"""What a model's answer amounts to: the choice that it stands for, or why there is none."""

import re
from collections.abc import Callable
from functools import lru_cache
from math import prod
from typing import Any

from compat.errors import describe
from compat.records.decode import StateView

# The pattern comes from a file, and a search with it could take years.
SECONDS_PER_SEARCH = 1.0
_LONGEST_PATTERN = 1000
# `regex` writes out each counted repeat when it compiles a pattern, and that has no time limit.
_COUNT = re.compile(r"\{(\d+)")
_MOST_REPEATS = 100_000

# Why a request got no proper answer, in the words that complete "3 requests ...".
PROBLEMS = {
    "failed": "failed",
    "blocked": "were blocked",
    "token_limit": "hit the token limit",
    "empty": "came back empty",
}

# HELM's clients pass on their providers' own words, in the error or the finish reason.
_BLOCKED = re.compile(
    r"blocked|(?<!connection )refus|safety|prohibited|recitation|guidelines|moderation|flagged"
    r"|content[ _](filter|policy|management)",
    re.IGNORECASE,
)
_TOKEN_LIMIT = {"length", "max_tokens", "max_output_tokens", "maximum_tokens", "model_length"}


def problem_of(state: StateView) -> str | None:
    """A key of ``PROBLEMS``, or None if the request was answered or the files do not say."""
    result, request = state.result, state.request
    if result is None:
        return None
    first = result.completions[0] if result.completions else None
    reason = str(first.finish_reason.get("reason")) if first and first.finish_reason else ""
    if (result.error or reason) and _is_blocked(f"{result.error or ''} {reason}"):
        return "blocked"
    if result.success is False:
        return "failed"
    if request and (request.echo_prompt or request.embedding or request.max_tokens < 1):
        return None  # Such a request asks for no text.
    # A request for one token, such as a choice's letter, always ends at its limit.
    if reason.lower() in _TOKEN_LIMIT and not (request and request.max_tokens == 1):
        return "token_limit"
    has_text = first is not None and isinstance(first.text, str) and first.text.strip()
    return None if has_text or (first and first.multimodal_content) else "empty"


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


@lru_cache(maxsize=256)
def _is_blocked(error_and_reason: str) -> bool:
    return _BLOCKED.search(error_and_reason) is not None
