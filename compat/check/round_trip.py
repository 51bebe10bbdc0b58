"""Reads one part of a file with both converters, writes it back, and says what has changed."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from compat.check.differences import differences
from compat.convert import cattrs_hooks, dacite_hooks, fast
from compat.convert.rules import Convert
from compat.errors import CompatError, describe
from compat.model.findings import Finding
from compat.model.shapes import FieldRule, field_rules, objects_within, shape_of
from compat.paths import Keys, grouped_path, json_path, value_at
from compat.storage.json_stream import Part
from compat.values import exact_text, identical


class Converter(NamedTuple):
    """For a type, each gives the function that reads or writes it."""

    reader: Callable[[Any], Convert]
    writer: Callable[[Any], Convert]


BACKENDS = {
    "cattrs": Converter(cattrs_hooks.reader, cattrs_hooks.writer),
    # dacite does not write.
    "dacite": Converter(dacite_hooks.reader, fast.writer),
}

FAULT_KINDS = {"removed": "lost", "added": "invented", "retyped": "retyped", "changed": "changed"}


def round_trip(part: Part) -> Iterator[Finding]:
    """Findings for a migrated part: faults, and one of kind "default" for each default added.

    Input that every back end refuses raises the first one's error.
    """
    read: dict[str, Any] = {}
    refusals: dict[str, CompatError] = {}
    for name, converter in BACKENDS.items():
        try:
            with part.locating():
                read[name] = converter.reader(part.hint)(part.value)
        except CompatError as error:
            refusals[name] = error
    if not read:
        raise next(iter(refusals.values()))
    for name, refusal in refusals.items():
        yield Finding("disagreement", refusal.path, f"only {name} refuses it: {refusal.reason}")

    source = exact_text(part.value)
    faults, texts = 0, set()
    for position, (name, objects) in enumerate(read.items()):
        written = BACKENDS[name].writer(part.hint)(objects)
        texts.add(text := exact_text(written))
        if text == source:
            continue
        defaults = _undo_allowed_changes(part, written)
        yield from defaults if position == 0 else ()
        for difference in differences(part.value, written):
            faults += 1
            kind, keys = FAULT_KINDS[difference.kind], part.in_file(difference.keys)
            message = f"{kind} by {name} at {json_path(keys)}: {difference.summary}"
            yield Finding(kind, grouped_path(keys), message)

    if not faults and len(texts) > 1:
        message = f"{' and '.join(read)} read it differently"
        yield Finding("disagreement", grouped_path(part.keys), message)


def one_sided_fields(source: Any, written: Any, hint: Any) -> Iterator[tuple[Keys, FieldRule]]:
    """The fields of the model that an object has in only one of two documents."""
    for keys, cls, before in objects_within(source, shape_of(hint)):
        if isinstance(after := value_at(written, keys), dict) and before.keys() != after.keys():
            for name, rule in field_rules(cls).items():
                if (name in before) != (name in after):
                    yield (*keys, name), rule


def is_default(value: Any, rule: FieldRule) -> bool:
    """Whether the value is what an absent key reads as."""
    # HELM declares the default of some float fields as a whole number.
    default, as_floats = fast.unstructure(rule.default()), float in rule.plain_types
    return not rule.required and identical(value, default, as_floats=as_floats)


def _undo_allowed_changes(part: Part, written: Any) -> list[Finding]:
    """Put nulls back into ``written``, and take added defaults out with a note on each."""
    defaults = []
    for keys, rule in one_sided_fields(part.value, written, part.hint):
        holder = value_at(written, keys[:-1])
        if rule.optional:
            if value_at(part.value, keys) is None:
                holder[rule.name] = None
        elif rule.name in holder and is_default(holder[rule.name], rule):
            default = describe(holder.pop(rule.name))
            message = f"this key is missing, so it reads as its default, {default}"
            defaults.append(Finding("default", grouped_path((*part.keys, *keys)), message))
    return defaults
