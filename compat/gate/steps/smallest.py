"""Of many trials, the one that shows each fault best, cut down to the least that still does."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, get_args

from compat.gate.steps.trial import Fault, Kind, Trial
from compat.gate.witnesses.samples import sample_field
from compat.gate.witnesses.shrinking import shrink
from compat.gate.witnesses.variants import with_value
from compat.paths import ABSENT, Keys, leaves, value_at
from compat.steps.fork_steps.matching import changed_places
from compat.values import exact_text, identical

_MOST_TWINS = 3


class Found(NamedTuple):
    fault: Fault
    trial: Trial
    # Looks for faults of the same sort in another trial.
    search: Callable[[Trial], list[Fault]]
    # A function may refuse a value that no run is known to hold, such as a null or a huge number.
    is_by_unusual_value: bool = False

    def in_document(self, document: Any, *, is_real: bool) -> "Found | None":
        trial = Trial(self.trial.judge, document, is_real)
        for fault in self.search(trial) if trial.is_evidence else ():
            if fault.signature == self.fault.signature:
                return self._replace(fault=fault, trial=trial)
        return None

    def shrunk(self) -> "Found":
        """With as few keys and items as possible, and plain values where any will do."""
        again = partial(self.in_document, is_real=self.trial.is_real)
        least = shrink(self.trial.stored, lambda smaller: again(smaller) is not None)
        found = again(least) or self
        for keys, value in _plain_values(found.trial):
            # The value in question stays, since a real one tells more than a made-up one.
            if keys[: len(found.fault.keys)] != found.fault.keys or found.fault.kind == "refused":
                found = again(with_value(found.trial.stored, keys, value)) or found
        return found


def simplest(trials: list[Trial], new_names: list[Any]) -> list[Found]:
    """One of each sort of fault, the most telling and then the outermost first.

    ``new_names`` are texts in the steps' own code that no stored file is known to hold.
    """
    alone = (Found(fault, trial, Trial.faults) for trial in trials for fault in trial.faults())
    by_sort: dict[Any, list[Found]] = {}
    for each in chain(alone, _collisions(trials, new_names)):
        by_sort.setdefault(each.fault.signature, []).append(each)
    found = [_best(alike) for alike in by_sort.values()]
    return sorted(
        found, key=lambda each: (get_args(Kind).index(each.fault.kind), len(each.fault.keys))
    )


def _best(alike: list[Found]) -> Found:
    alike.sort(key=_plainness)
    fault = alike[0].fault
    if fault.kind != "refused" or any(each.kind != "function" for each in fault.steps):
        return alike[0]
    for each in alike:
        document = each.trial.stored
        for keys, value in () if each.trial.is_real else _plain_values(each.trial):
            document = with_value(document, keys, value)
        if plain := each.in_document(document, is_real=each.trial.is_real):
            return plain
    return alike[0]._replace(is_by_unusual_value=True)


def _plainness(found: Found) -> tuple[bool, bool, bool, int]:
    """A value that is lost as it stands shows more than one that only has a twin."""
    lost = found.fault.lost
    is_intact = lost is not None and (lost.before == lost.after or not lost.before)
    size = sum(1 + len(str(leaf)) // 100 for _, leaf in leaves(found.trial.stored))
    is_of_pair = lost is not None and not lost.target
    return is_of_pair, is_intact, not found.trial.is_real, size


def _plain_values(trial: Trial) -> Iterator[tuple[Keys, Any]]:
    """For each text and number the sample of its field, and for each null no key."""
    baseline = trial.judge.baseline
    for keys, leaf in leaves(trial.stored):
        place = trial.judge.follow(baseline, trial.stored, keys)
        if leaf is None and place.own:
            yield keys, ABSENT
        elif place.type and place.fields and type(leaf) in (str, int, float):
            field = place.fields[-1]._replace(type=place.type)
            is_choice = any(each.kind in ("Enum", "Literal") for each in place.type.members)
            # A name picks the class of a perturbation.
            if not is_choice and field.path != "PerturbationDescription.name":
                yield keys, sample_field(baseline, field)


def _collisions(trials: list[Trial], new_names: list[Any]) -> Iterator[Found]:
    """Files that differ and come out the same, such as one with a false and one with no key."""
    by_result: dict[tuple[int, str], list[Trial]] = {}
    for trial in (each for each in trials if not each.error):
        result = exact_text(_without_nulls(trial.migrated))
        twins = by_result.setdefault((id(trial.judge), result), [])
        for twin in twins[:_MOST_TWINS]:
            for fault in trial.collisions_with(twin, new_names):
                changes = list(changed_places(trial.stored, twin.stored))
                yield Found(fault, trial, partial(_with_twin, changes, new_names))
        twins.append(trial)


def _with_twin(
    changes: list[tuple[Keys, Any, Any]], new_names: list[Any], trial: Trial
) -> list[Fault]:
    twin = trial.stored
    # The shrinking may have taken away what holds a value that differs.
    with suppress(AttributeError, IndexError, KeyError, TypeError):
        for keys, own, other in changes:
            held = value_at(trial.stored, keys)
            if not (held is own or identical(held, own) or (held is None and own is ABSENT)):
                return []
            twin = with_value(twin, keys, other)
        return trial.collisions_with(Trial(trial.judge, twin, trial.is_real), new_names)
    return []


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
