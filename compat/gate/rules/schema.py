"""Compare two snapshots. Classes are matched by their place in the files, not by name."""

from collections import deque
from collections.abc import Iterator

from compat.gate.changes import BreakingChange, Witness, merge
from compat.gate.rules.fields import ClassComparison, compare_fields
from compat.gate.rules.subtyping import ClassPair, Sides
from compat.gate.witnesses.samples import Place, class_places, sample, sample_field, sample_object
from compat.schemas.snapshot import PERTURBATION, Snapshot

# Enough to reach a list inside a class inside a class.
_DEEP = 4


def compare(baseline: Snapshot, candidate: Snapshot) -> list[BreakingChange]:
    """The findings of both directions, without evidence."""
    findings = []
    for file, entry in baseline.files.items():
        if file not in candidate.files:
            document = sample(baseline, entry.type)
            witnesses = [Witness(file, document, (), document)]
            message = f"has lost its class, {entry.type}"
            findings.append(BreakingChange("file-removed", file, "backward", message, witnesses))
            continue
        findings += _walk(Sides(baseline, candidate), file, is_backward=True)
        findings += _walk(Sides(candidate, baseline), file, is_backward=False)
        findings += _without_json_form(baseline, candidate, file)
    return merge(findings)


def _walk(sides: Sides, file: str, is_backward: bool) -> Iterator[BreakingChange]:
    written, read = (side.files[file].type for side in (sides.writer, sides.reader))
    roots = sides.compare(written, read, Place(file))
    pending = deque((pair, {}) for pair in roots if isinstance(pair, ClassPair))  # type: ignore[var-annotated]
    seen = set()
    while pending:
        pair, selector = pending.popleft()
        if pair[1:] in seen:
            continue
        seen.add(pair[1:])
        comparison = ClassComparison(sides, is_backward, pair, selector)
        for result in compare_fields(comparison):
            if isinstance(result, ClassPair):
                pending.append((result, {}))
            else:
                yield result
        if is_backward:
            yield from _unhashable(comparison)
        if is_backward and pair.written == "AdapterSpec":
            yield from _removed_methods(comparison)
        if pair.written == PERTURBATION and not selector:
            for name, cls in sides.reader.perturbations.items():
                if is_backward and name not in sides.writer.perturbations:
                    added = pair._replace(read=cls)
                    yield from _unhashable(
                        ClassComparison(sides, is_backward, added, {"name": name})
                    )
            for name, cls in sides.writer.perturbations.items():
                if name in sides.reader.perturbations:
                    variant = ClassPair(pair.place, cls, sides.reader.perturbations[name])
                    pending.append((variant, {"name": name}))
                else:
                    yield from _unknown_perturbation(comparison, name)


def _unknown_perturbation(comparison: ClassComparison, name: str) -> Iterator[BreakingChange]:
    writer, place = comparison.sides.writer, comparison.pair.place
    cls = writer.perturbations[name]
    own = [field for key, field in writer.classes[cls].items() if key not in comparison.written]
    value = sample_object(writer, cls) | {"name": name}
    value |= {field.name: sample_field(writer, field) for field in own}
    witnesses = [Witness(place.file, place.document(value), place.keys, value)]
    explains = {field.path for field in own}
    if comparison.is_backward:
        message = "is no longer a perturbation, so its runs cannot be repeated"
        anchors = (comparison.pair.read,)
        yield BreakingChange(
            "perturbation-removed", name, "backward", message, witnesses, explains, anchors
        )
    elif own:
        message = "is a perturbation whose parameters the old reader does not know"
        yield BreakingChange(
            "perturbation-added", name, "forward", message, witnesses, set(), (cls,)
        )


def _removed_methods(comparison: ClassComparison) -> Iterator[BreakingChange]:
    sides = comparison.sides
    for method in sorted(sides.writer.adapter_methods - sides.reader.adapter_methods):
        witness = comparison.witness("method", method)
        witness = Witness(witness.file, witness.document, witness.keys[:-1], None, "AdapterFactory")
        message = "is no longer an adapter method, so its runs cannot be repeated"
        anchors = ("adapter_methods", f"{comparison.pair.read}.method")
        yield BreakingChange(
            "adapter-method-removed", method, "backward", message, [witness], set(), anchors
        )


def _unhashable(comparison: ClassComparison) -> Iterator[BreakingChange]:
    baseline, candidate, pair = comparison.sides.writer, comparison.sides.reader, comparison.pair
    if baseline.unhashable(pair.written) != []:
        return
    for key in candidate.unhashable(pair.read) or []:
        value = sample_object(candidate, pair.read, _DEEP) | comparison.selector
        path, message = pair.read, "is no longer hashable"
        if field := comparison.read.get(key):
            value = comparison.place(key).surroundings[-1] | {key: value[key]}
            path, message = field.path, f"makes {field.path.rpartition('.')[0]} unhashable"
        witness = Witness(
            pair.place.file, pair.place.document(value), pair.place.keys, None, "hash"
        )
        yield BreakingChange("spec-unhashable", path, "both", message, [witness], set(), (path,))


def _without_json_form(
    baseline: Snapshot, candidate: Snapshot, file: str
) -> Iterator[BreakingChange]:
    # A class that the candidate lacks may be any of its classes under another name.
    before = {
        (cls if cls in candidate.classes else None, field.name, field.type.without_json_form())
        for cls, fields in baseline.classes.items()
        for field in fields.values()
    }
    for cls, place, selector in class_places(candidate, file):
        for key, field in candidate.classes[cls].items():
            part = field.type.without_json_form()
            if part and not {(cls, key, part), (None, key, part)} & before:
                member = next(each for each in field.type.members if each.without_json_form())
                value = sample(candidate, member)
                inner = place.inside(sample_object(candidate, cls, around=key) | selector, key)
                witnesses = [Witness(file, inner.document(value), inner.keys, value)]
                message = f"holds {part}, which JSON cannot carry"
                paths = (field.path,)
                yield BreakingChange(
                    "type-not-json", field.path, "both", message, witnesses, {*paths}, paths
                )
