"""A stored file that lacks a key must keep its meaning too."""

from collections.abc import Iterator
from typing import Any

from compat.errors import describe
from compat.gate.changes import Evidence
from compat.gate.steps.tracing import Arrival, DoesNotArrive, Tracer
from compat.gate.witnesses.evidence import is_same_value
from compat.gate.witnesses.sites import Site
from compat.gate.witnesses.variants import own_leaves
from compat.paths import ABSENT, Keys, json_path, value_at
from compat.schemas.snapshot import COMPUTED


def trace_supplied(tracer: Tracer, site: Site, key: str, paths: set[str]) -> Iterator[Arrival]:
    """The steps must supply a value for one of the fields ``paths``, which the reader keeps."""
    place = site.field(tracer.baseline, key)
    document = place.document(ABSENT)
    migrated, witness = tracer.migrate(document, place.keys), tracer.witness(document, place.keys)
    supplied = {
        keys: leaf
        for keys, leaf in own_leaves(migrated, document).items()
        if paths & {each.path for each in tracer.destination(migrated, keys).fields}
    }
    if not supplied:
        own = tracer.destination(document, place.keys).own
        # The candidate may have another class at this place, which needs no value.
        if tracer.destination(document, site.place.keys).type and not (own and own.path in paths):
            return
        detail = f"no step gives {json_path(place.keys)} a value"
        raise DoesNotArrive(Evidence("dropped", detail), witness)
    tracer.steps_acted = True
    attributes = tracer.read(document, place.keys).attributes
    for keys, leaf in supplied.items():
        if not (leaf == {} or is_same_value(leaf, held := value_at(attributes, keys))):
            detail = f"a step sets {json_path(keys)} to {describe(leaf)}, which is read as "
            raise DoesNotArrive(Evidence("changed", detail + _describe(held)), witness)
    _check_old_default(tracer, site, key)
    yield Arrival(witness, supplied, paths, by_step=True)


def check_absent(tracer: Tracer, site: Site, key: str, arrivals: list[Arrival]) -> None:
    """Where a field's values have gone, its absence must not turn into a value."""
    old = tracer.baseline.classes[site.cls][key]
    if old.is_required:
        return
    place = site.field(tracer.baseline, key)
    document = place.document(ABSENT)
    try:
        reading = tracer.read(document, place.keys)
    except DoesNotArrive as failure:
        # A constructor may insist on an optional field, as MediaObject does on its location.
        if failure.by_step:
            raise
        return
    _check_old_default(tracer, site, key)
    for keys in (keys for arrival in arrivals for keys in arrival.leaves):
        held, is_supplied = (
            value_at(each, keys) for each in (reading.attributes, reading.migrated)
        )
        field = tracer.destination(reading.attributes, keys).own
        # A required field has a finding of its own.
        is_new_default = field and not field.is_required and held not in (ABSENT, None)
        if old.when_absent is None and is_new_default and is_supplied is ABSENT:
            raise _changed(tracer, document, place.keys, keys, None, held)


def _check_old_default(tracer: Tracer, site: Site, key: str) -> None:
    old = tracer.baseline.classes[site.cls].get(key)
    if old is None or old.when_absent in (None, COMPUTED):
        return
    place = site.field(tracer.baseline, key)
    document = place.document(ABSENT)
    now, meant = (
        tracer.read(each, place.keys).attributes for each in (document, place.document(old.default))
    )
    for keys in own_leaves(now, meant) | own_leaves(meant, now):
        field = tracer.destination(now, keys).own
        values = value_at(meant, keys), value_at(now, keys)
        # A float field may have the default 1.
        is_same = is_same_value(*values) or is_same_value(*reversed(values))
        if not is_same and not (field and field.default == COMPUTED):
            raise _changed(tracer, document, place.keys, keys, *values)


def _changed(
    tracer: Tracer, document: Any, absent: Keys, keys: Keys, meant: Any, held: Any
) -> DoesNotArrive:
    detail = (
        f"a file without {json_path(absent)} meant {_describe(meant)}, "
        f"and is now read as {json_path(keys)} = {_describe(held)}"
    )
    return DoesNotArrive(Evidence("changed", detail), tracer.witness(document, absent))


def _describe(value: Any) -> str:
    return "nothing" if value is ABSENT else describe(value)
