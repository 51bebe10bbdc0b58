"""Laws 1 to 3 on one part of a file: nothing lost, nothing invented, both converters agree."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from compat.check.differences import differences
from compat.convert import cattrs_hooks, dacite_hooks, fast
from compat.convert.rules import Convert
from compat.errors import CompatError, describe
from compat.model.findings import Finding
from compat.model.shapes import Items, Nested, Shape, class_for, field_rules, members, shape_of
from compat.paths import Keys, grouped_path, json_path
from compat.storage.json_stream import Part
from compat.values import exact_text


class Converter(NamedTuple):
    """For a type, each gives the function that reads or writes it."""

    reader: Callable[[Any], Convert]
    writer: Callable[[Any], Convert]


Backends = Mapping[str, Converter]
BACKENDS: Backends = {
    "cattrs": Converter(cattrs_hooks.reader, cattrs_hooks.writer),
    # dacite does not write.
    "dacite": Converter(dacite_hooks.reader, fast.writer),
}

_FAULTS = {"removed": "lost", "added": "invented", "retyped": "retyped", "changed": "changed"}


def round_trip(part: Part, backends: Backends) -> Iterator[Finding]:
    """Findings for a migrated part: faults, and one of kind "default" for each default added.

    Input that every back end refuses raises the first one's error.
    """
    read: dict[str, Any] = {}
    refusals: dict[str, CompatError] = {}
    for name, converter in backends.items():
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
        written = backends[name].writer(part.hint)(objects)
        texts.add(text := exact_text(written))
        if text == source:
            continue
        defaults: list[Finding] = []
        expected = _with_equivalents(part.value, written, shape_of(part.hint), part.keys, defaults)
        yield from defaults if position == 0 else ()
        for difference in differences(expected, written):
            faults += 1
            keys = part.in_file(difference.keys)
            message = (
                f"{_FAULTS[difference.kind]} by {name} at {json_path(keys)}: {difference.summary}"
            )
            yield Finding(_FAULTS[difference.kind], grouped_path(keys), message)

    if not faults and len(texts) > 1:
        message = f"{' and '.join(read)} read it differently"
        yield Finding("disagreement", grouped_path(part.keys), message)


def _with_equivalents(
    source: Any, written: Any, shape: Shape, keys: Keys, defaults: list[Finding]
) -> Any:
    """``source`` with the two changes that the laws allow, wherever ``written`` has made them."""
    if type(source) is not type(written) or not isinstance(shape, (Items, Nested)):
        return source
    if exact_text(source) == exact_text(written):
        return source
    expected = source.copy()
    if isinstance(shape, Items):
        counterparts = dict(members(written))
        for key, item in members(source):
            if key in counterparts:
                place = (*keys, key)
                expected[key] = _with_equivalents(
                    item, counterparts[key], shape.item, place, defaults
                )
        return expected
    for name, rule in field_rules(class_for(shape.cls, source)).items():
        place = (*keys, name)
        if name in source and name in written:
            expected[name] = _with_equivalents(
                source[name], written[name], rule.shape, place, defaults
            )
        elif name in source:
            if rule.optional and source[name] is None:
                del expected[name]
        elif name in written and not (rule.required or rule.optional):
            expected[name] = fast.unstructure(rule.default())
            message = f"this key is missing, so it reads as its default, {describe(expected[name])}"
            defaults.append(Finding("default", grouped_path(place), message))
    return expected
