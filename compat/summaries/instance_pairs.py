"""Which score of one run is compared with which score of the other."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from compat.summaries.instance_scores import InstanceScore


class Paired(NamedTuple):
    pairs: list[tuple[InstanceScore, InstanceScore]]
    # How many rows have the same id in both runs, and yet another input.
    with_other_input: int


def pair_instances(a: Iterable[InstanceScore], b: Iterable[InstanceScore]) -> Paired:
    """Rows pair if their id, trial and perturbation agree, and their input where both have it.

    HELM numbers instances by position, so one id can be two questions in two runs.
    """
    pairs, rest_of_a, rest_of_b = _paired_by(_key_with_input, a, b)
    by_id = _paired_by(_key_without_input, rest_of_a, rest_of_b)[0]
    unverified = [pair for pair in by_id if not all(row.input_digest for row in pair)]
    return Paired(pairs + unverified, len(by_id) - len(unverified))


def _key_with_input(row: InstanceScore) -> Hashable:
    if row.input_digest is None:
        return object()  # Equal to no other key.
    return str(row.instance_id), row.trial, row.perturbation, row.input_digest


def _key_without_input(row: InstanceScore) -> Hashable:
    perturbation = row.perturbation, row.perturbation_settings
    return str(row.instance_id), row.id_occurrence, row.trial, perturbation


def _paired_by(
    key_of: Callable[[InstanceScore], Hashable],
    a: Iterable[InstanceScore],
    b: Iterable[InstanceScore],
) -> tuple[list[tuple[InstanceScore, InstanceScore]], list[InstanceScore], list[InstanceScore]]:
    """The pairs, and what is left of each side."""
    waiting: dict[Hashable, deque[InstanceScore]] = {}
    for row in b:
        waiting.setdefault(key_of(row), deque()).append(row)
    pairs, rest_of_a = [], []
    for row in a:
        if partners := waiting.get(key_of(row)):
            pairs.append((row, partners.popleft()))
        else:
            rest_of_a.append(row)
    return pairs, rest_of_a, [row for rows in waiting.values() for row in rows]
