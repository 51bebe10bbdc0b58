"""Trace every part of a field's value."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from compat.errors import describe
from compat.gate.changes import Evidence, Subject
from compat.gate.steps.tracing import Arrival, DoesNotArrive, Tracer
from compat.gate.witnesses.samples import Place, sample_object
from compat.gate.witnesses.sites import Site
from compat.gate.witnesses.variants import numbered, other_values, trial_values, with_value
from compat.paths import ABSENT, json_path, leaves
from compat.schemas.snapshot import Field
from compat.schemas.validation import follow
from compat.values import exact_text

_EMPTY = {"bool": False, "float": 0.0, "int": 0, "str": ""}


def trace_field(tracer: Tracer, site: Site, subject: Subject) -> Iterator[Arrival]:
    baseline, key = tracer.baseline, subject.key
    place = site.field(baseline, key)
    values = [*trial_values(baseline, baseline.classes[site.cls][key]), *subject.values]
    for value in {exact_text(each): each for each in values}.values():
        yield from _trace_value(tracer, place.document(value), place, value)
    # The rest is for a codec that moves the value. Steps are tried on far more.
    if tracer.steps_acted:
        return
    if baseline.classes[site.cls][key].type.is_nullable:
        _check_empty_is_not_absent(tracer, place, baseline.classes[site.cls][key])

    # Once more among all its neighbours: it must not land in a field that already has a value.
    full = sample_object(baseline, site.cls, depth=2, around=key) | site.selector
    crowded = numbered(baseline, place.file, site.place.document(full))
    try:
        for value in values[:1]:
            list(_trace_value(tracer, with_value(crowded, place.keys, value), place, value))
    except DoesNotArrive as failure:
        # A constructor may refuse so many made-up values, whatever the steps do.
        if failure.by_step or failure.evidence.effect != "crash":
            raise


def trace_name(tracer: Tracer, site: Site, subject: Subject, known: Collection[str]) -> Arrival:
    """An adapter method or a perturbation must get a name that the candidate knows."""
    place = site.field(tracer.baseline, subject.key)
    arrival = tracer.trace(place.document(subject.values[0]), place.keys, "a")
    if not any(isinstance(each, str) and each in known for each in arrival.leaves.values()):
        name = describe(next(iter(arrival.leaves.values()), None))
        detail = f"{json_path(place.keys)} becomes {name}, which the candidate does not know"
        raise DoesNotArrive(Evidence("changed", detail), arrival.witness)
    return arrival


def _trace_value(tracer: Tracer, document: Any, place: Place, value: Any) -> Iterator[Arrival]:
    file = tracer.baseline.files[place.file]
    for keys, leaf in leaves(value, place.keys):
        stored = follow(tracer.baseline, file.type, document, keys)
        # The baseline's own reader loses this part.
        if tracer.process and any(each.path in file.losses for each in stored.fields):
            continue
        others = other_values(stored.type, leaf) if stored.type else []
        if not others:
            tracer.read(document, keys)
        for other in others:
            is_empty = other in (0, "") and other is not others[0]
            with _unless_refused() if is_empty else nullcontext():
                yield tracer.trace(document, keys, other)


def _check_empty_is_not_absent(tracer: Tracer, place: Place, field: Field) -> None:
    for member in field.type.members if field.when_absent is None else ():
        if member.kind in _EMPTY:
            with _unless_refused():
                tracer.trace(place.document(_EMPTY[member.kind]), place.keys, ABSENT)


@contextmanager
def _unless_refused() -> Iterator[None]:
    """Code may rightly refuse a zero or an empty text that no run has."""
    try:
        yield
    except DoesNotArrive as failure:
        if failure.evidence.effect != "crash":
            raise
