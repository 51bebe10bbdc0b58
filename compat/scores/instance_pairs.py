"""Which instance of one run is compared with which of the other, and why their scores differ."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Literal, NamedTuple

from compat.records.content import Content
from compat.scores.instance_scores import InstanceScore

PairBy = Literal["id", "input"]
Pair = tuple[InstanceScore, InstanceScore]

# In the order in which each leads to the next.
RESPECTS = ("input", "references", "prompt", "completion")
CAUSES = {
    "input": "another question",
    "references": "another answer key",
    "prompt": "another prompt",
    "completion": "another answer to the same prompt",
    "score": "the same answer scored differently",
    "unknown": "a cause that the files do not show",
}

_NO_CONTENT = Content(None, None, None, None, None, None)


class Paired(NamedTuple):
    pairs: list[Pair]
    # These have one id, trial and perturbation, and are not paired because their texts differ.
    other_text: list[Pair]


def pair_instances(
    a: Iterable[InstanceScore],
    b: Iterable[InstanceScore],
    pair_by: PairBy = "id",
    ignore_inputs: bool = False,
) -> Paired:
    """Pair the instances of two runs, which were read with ``contents``, in the order of ``a``.

    The trial and the perturbation, with its parameters, must always agree. By ``"id"``, so must
    the id, and also the input's text wherever both runs have it, unless ``ignore_inputs``: HELM
    numbers instances by position, so one id can be two questions in two runs. By ``"input"``, the
    whole input must agree, and the id does not count.
    """
    pairs: list[Pair] = []
    rest_of_a, rest_of_b = list(a), list(b)
    for key_of in _BY_INPUT if pair_by == "input" else _BY_ID:
        if rest_of_a and rest_of_b:
            found, rest_of_a, rest_of_b = _paired_by(key_of, rest_of_a, rest_of_b)
            pairs += found
    other_text: list[Pair] = []
    if pair_by == "id":
        for pair in _paired_by(_by_position, rest_of_a, rest_of_b)[0]:
            is_refused = not ignore_inputs and all(_content(each).text for each in pair)
            (other_text if is_refused else pairs).append(pair)
    pairs.sort(key=lambda pair: pair[0].number)
    return Paired(pairs, other_text)


def differing(a: InstanceScore, b: InstanceScore) -> list[str]:
    """The ``RESPECTS`` in which the two are known to differ."""
    left, right = _content(a), _content(b)
    return [] if left == right else [each for each in RESPECTS if _differs(left, right, each)]


def cause(a: InstanceScore, b: InstanceScore) -> str:
    """Why the scores of a pair differ: the first of the ``CAUSES`` that applies.

    It is ``"unknown"`` if the files lack a part that would have come first.
    """
    left, right = _content(a), _content(b)
    for respect in RESPECTS:
        if _differs(left, right, respect):
            return respect
        # Another input would show in the prompt.
        if respect != "input" and not (getattr(left, respect) and getattr(right, respect)):
            return "unknown"
    return "score"


def _differs(left: Content, right: Content, part: str) -> bool:
    one, other = getattr(left, part), getattr(right, part)
    if one and other and one != other:
        return True
    return part == "completion" and _differs(left, right, "other_completions")


def _content(row: InstanceScore) -> Content:
    return row.content or _NO_CONTENT


def _keyed(*parts: str, with_id: bool) -> Callable[[InstanceScore], Hashable | None]:
    def key_of(row: InstanceScore) -> Hashable | None:
        digests = [getattr(row.content, part, None) for part in parts]
        place = row.question[0] if with_id else None, row.trial, row.perturbation_settings
        return None if None in digests else (*place, *digests)

    return key_of


def _by_position(row: InstanceScore) -> Hashable:
    return row.question, row.trial, row.perturbation_settings


# The closest likeness comes first, since a run can have one id or one input several times.
_BY_ID = (
    _keyed("input", "references", with_id=True),
    _keyed("input", with_id=True),
    _keyed("text", with_id=True),
)
_BY_INPUT = (
    _BY_ID[0],
    _keyed("input", "references", with_id=False),
    _BY_ID[1],
    _keyed("input", with_id=False),
)


def _paired_by(
    key_of: Callable[[InstanceScore], Hashable | None],
    a: list[InstanceScore],
    b: list[InstanceScore],
) -> tuple[list[Pair], list[InstanceScore], list[InstanceScore]]:
    """The pairs, and what is left of each side. A row whose key is None pairs with nothing."""
    waiting: dict[Hashable, deque[InstanceScore]] = {}
    for row in b:
        waiting.setdefault(key_of(row), deque()).append(row)
    pairs, rest_of_a = [], []
    for row in a:
        if (key := key_of(row)) is not None and (partners := waiting.get(key)):
            pairs.append((row, partners.popleft()))
        else:
            rest_of_a.append(row)
    rest_of_b = (row for rows in waiting.values() for row in rows)
    return pairs, rest_of_a, sorted(rest_of_b, key=lambda row: row.number)
