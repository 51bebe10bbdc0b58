"""Compare two snapshots. Classes are matched by their place in the files, not by name."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from compat.gate.changes import BreakingChange, Subject, Witness, merge
from compat.gate.rules.fields import ClassComparison, compare_fields
from compat.gate.rules.subtyping import ClassPair, Sides
from compat.gate.witnesses.samples import Place, class_places, sample, sample_field, sample_object
from compat.gate.witnesses.sites import all_sites, counterpart
from compat.paths import Keys
from compat.schemas.snapshot import PERTURBATION, Snapshot

# Enough to reach a list inside a class inside a class.
_DEEP = 4
# Pairs to compare, each with its selector and with the subclass that it is a part of.
_Pending = deque[tuple[ClassPair, dict[str, str], tuple[str, Keys] | None]]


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
    return merge([*findings, *_without_json_form(baseline, candidate)])


def _walk(sides: Sides, file: str, is_backward: bool) -> Iterator[BreakingChange]:
    written, read = (side.files[file].type for side in (sides.writer, sides.reader))
    roots = sides.compare(written, read, Place(file))
    pending: _Pending = deque((pair, {}, None) for pair in roots if isinstance(pair, ClassPair))
    seen: set[tuple[str, str]] = set()
    followed = sides.writer.subclasses.keys() & sides.reader.subclasses.keys()
    while pending or (is_backward and _add_namesake(sides, file, seen, pending)):
        pair, selector, subclass = pending.popleft()
        if pair[1:] in seen:
            continue
        seen.add(pair[1:])
        comparison = ClassComparison(sides, is_backward, pair, selector)
        for result in chain(compare_fields(comparison), _unhashable(comparison)):
            if isinstance(result, ClassPair):
                pending.append((result, {}, subclass))
            # What a subclass inherits is reported for its base.
            elif not (subclass and result.path.rpartition(".")[0] in followed):
                yield _within(subclass, result)
        if pair.written == pair.read and pair.read in followed:
            for name in sides.writer.subclasses[pair.written]:
                read_as = counterpart(sides.writer, sides.reader, pair.written, name)
                subclass = (read_as, pair.place.keys)
                pending.append((ClassPair(pair.place, name, read_as), {}, subclass))
        if is_backward and pair.written == "AdapterSpec":
            yield from _removed_methods(comparison)
        if pair.written == PERTURBATION and not selector:
            for name, cls in sides.reader.perturbations.items():
                if name not in sides.writer.perturbations:
                    added = pair._replace(read=cls)
                    yield from _unhashable(
                        ClassComparison(sides, is_backward, added, {"name": name})
                    )
            for name, cls in sides.writer.perturbations.items():
                if name in sides.reader.perturbations:
                    variant = ClassPair(pair.place, cls, sides.reader.perturbations[name])
                    pending.append((variant, {"name": name}, subclass))
                else:
                    yield from _unknown_perturbation(comparison, name)


def _add_namesake(sides: Sides, file: str, seen: set[tuple[str, str]], pending: _Pending) -> bool:
    """A class under a renamed key has no partner at its place, so it is matched by its name."""
    compared = {written for written, _ in seen}
    read = {cls for cls, *_ in class_places(sides.reader, file)} - compared
    for cls, place, selector in class_places(sides.writer, file):
        if cls in read and not selector:
            pending.append((ClassPair(place, cls, cls), {}, None))
            return True
    return False


def _within(subclass: tuple[str, Keys] | None, finding: BreakingChange) -> BreakingChange:
    finding.witnesses = [each._replace(subclass=subclass) for each in finding.witnesses]
    return finding


def _unknown_perturbation(comparison: ClassComparison, name: str) -> Iterator[BreakingChange]:
    writer, reader, place = comparison.sides.writer, comparison.sides.reader, comparison.pair.place
    cls = writer.perturbations[name]
    own = [field for key, field in writer.classes[cls].items() if key not in comparison.written]
    value = sample_object(writer, cls) | {"name": name}
    value |= {field.name: sample_field(writer, field) for field in own}
    witnesses = [Witness(place.file, place.document(value), place.keys, value)]
    explains = {field.path for field in own}
    if comparison.is_backward:
        message = "is no longer a perturbation, so its runs cannot be repeated"
        anchors = (comparison.pair.read,)
        finding = BreakingChange(
            "perturbation-removed", name, "backward", message, witnesses, explains, anchors
        )
        finding.subjects = [Subject(cls, "name", (name,))]
        finding.candidates = sorted(reader.perturbations.keys() - writer.perturbations.keys())
        yield finding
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
        finding = BreakingChange(
            "adapter-method-removed", method, "backward", message, [witness], set(), anchors
        )
        finding.subjects = [Subject(comparison.pair.written, "method", (method,))]
        finding.candidates = sorted(sides.reader.adapter_methods - sides.writer.adapter_methods)
        yield finding


def _unhashable(comparison: ClassComparison) -> Iterator[BreakingChange]:
    baseline, candidate, pair = comparison.sides.writer, comparison.sides.reader, comparison.pair
    if not comparison.is_backward or baseline.unhashable(pair.written) != []:
        return
    for key in candidate.unhashable(pair.read) or []:
        value = sample_object(candidate, pair.read, _DEEP) | comparison.selector
        path, message = pair.read, "is no longer hashable"
        field = comparison.read.get(key)
        # A subclass that turns `eq` on hashes the fields of its base, which are not at fault.
        if field and pair.read not in candidate.subclasses.get(field.owner, ()):
            value = comparison.place(key).surroundings[-1] | {key: value[key]}
            path, message = field.path, f"makes {field.owner} unhashable"
        witness = Witness(
            pair.place.file, pair.place.document(value), pair.place.keys, None, "hash"
        )
        yield BreakingChange("spec-unhashable", path, "both", message, [witness], set(), (path,))


def _without_json_form(baseline: Snapshot, candidate: Snapshot) -> Iterator[BreakingChange]:
    # A class that the candidate lacks may be any of its classes under another name.
    before = {
        (cls if cls in candidate.classes else None, field.name, field.type.without_json_form())
        for cls, fields in baseline.classes.items()
        for field in fields.values()
    }
    new = {
        cls: [
            field
            for key, field in fields.items()
            if (part := field.type.without_json_form())
            and not {(cls, key, part), (None, key, part)} & before
        ]
        for cls, fields in candidate.classes.items()
    }
    for site in all_sites(candidate) if any(new.values()) else ():
        subclass = site.subclass
        is_followed = subclass is None or subclass.base in baseline.subclasses
        for field in new[site.cls] if is_followed and site.place.file in baseline.files else ():
            member = next(each for each in field.type.members if each.without_json_form())
            value, place = sample(candidate, member), site.field(candidate, field.name)
            witnesses = [Witness(place.file, place.document(value), place.keys, value)]
            message = f"holds {field.type.without_json_form()}, which JSON cannot carry"
            paths = (field.path,)
            finding = BreakingChange(
                "type-not-json", field.path, "both", message, witnesses, {*paths}, paths
            )
            yield _within(subclass and (subclass.name, place.keys[: subclass.depth]), finding)
