"""Where a baseline stands in a fork's history: the steps that it has, and its version of HELM."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from compat import model
from compat.errors import CompatError
from compat.gate import corpus
from compat.gate.baselines import Baseline
from compat.gate.class_paths import class_paths
from compat.gate.findings import BreakingChange, Evidence
from compat.gate.round_trips import can_read
from compat.gate.witnesses import FULL_DEPTH, Site, Witness, all_sites, full_object
from compat.model.file_types import FILE_TYPES
from compat.model.notes import Notes
from compat.paths import ABSENT, Keys, json_path
from compat.schemas.objects import TypedValue
from compat.schemas.releases import releases
from compat.schemas.snapshot import Snapshot
from compat.steps import kinds
from compat.steps.fork import ForkSteps
from compat.steps.kinds import DeclaredStep
from compat.steps.losses import changed_places, quoted
from compat.steps.step_paths import shape_at
from compat.steps.user_code import FunctionError
from compat.storage.toml import read_toml
from compat.values import identical

# The name of a file, and its JSON.
Stored = tuple[str, Any]
_ABSENT_KEY_RULES = ("required-field-added", "field-made-required", "default-changed")


def sites_with_steps(
    snapshot: Snapshot, steps: Iterable[DeclaredStep], readable: Snapshot
) -> list[tuple[Site, list[DeclaredStep]]]:
    """One place for each class that a step is on, with those steps, in files of ``readable``."""
    files, steps = readable.files, list(steps)
    sites = [site for site in all_sites(snapshot) if site.place.file in files]
    sites.sort(key=lambda site: (not files[site.place.file].reader, len(site.place.keys)))
    chosen: dict[tuple[str, ...], tuple[Site, list[DeclaredStep]]] = {}
    for site in sites:
        start = site.start()
        names = [site.cls, start.cls] if start.depth == len(site.place.keys) else [site.cls]
        classes = [getattr(model, name, object) for name in names]
        if own := [step for step in steps if any(issubclass(cls, step.cls) for cls in classes)]:
            chosen.setdefault((site.cls, *site.selector.values()), (site, own))
    return list(chosen.values())


def merged_steps(
    steps: ForkSteps, baseline: Baseline, project: Path, changes: list[BreakingChange]
) -> int:
    """The number of the last step that the baseline has already, or 0.

    Its code writes what those steps lead to, so they leave its files alone. A git ref or a folder
    has them in its own copy of the steps file. Without one, the last of them is known by its
    result, unless it is an `add` that one of ``changes`` calls for.
    """
    if baseline.is_published:
        return 0
    written = list(_written_files(baseline.snapshot, steps))
    unchanged = _unchanged_after(steps, written)
    if (shared := _shared_steps(steps, baseline, project)) is not None:
        return max((number for number in unchanged if number <= shared), default=0)
    absent = (change for change in changes if change.rule in _ABSENT_KEY_RULES)
    keys_to_add = {subject.key for change in absent for subject in change.subjects}
    for step in reversed(steps.declared):
        is_called_for = isinstance(step, kinds.AddStep) and step.keys[-1] in keys_to_add
        if (
            step.number in unchanged
            and not is_called_for
            and _has_result(step, steps, baseline, written)
        ):
            return step.number
    return 0


def check_new_files(steps: ForkSteps, merged: int, candidate: Snapshot) -> Iterator[BreakingChange]:
    """A merged step must not take a file that the candidate writes for an old one."""
    old = first_steps(steps, merged)
    for file, document in _written_files(candidate, old):
        if (harm := _harm(old, file, document)) and _harm(steps, file, document):
            keys, detail = harm
            advice = "give the field a name that no step has used, or delete a `remove` of it"
            message = "is changed by an earlier step in files that the candidate writes"
            finding = _step_fails(candidate, Witness(file, document, keys), message, detail)
            finding.advice = advice
            yield finding


def first_steps(steps: ForkSteps, last: int) -> ForkSteps:
    """The steps up to the one with that number."""
    return replace(steps, declared=tuple(step for step in steps.declared if step.number <= last))


def _written_files(snapshot: Snapshot, steps: ForkSteps) -> Iterator[Stored]:
    """Files as the snapshot's code writes them, with every key and each value of an enum."""
    for site, _ in sites_with_steps(snapshot, steps.declared, snapshot):
        full = full_object(snapshot, site.cls, FULL_DEPTH) | site.selector
        fields = site.fields.items()
        variants = [{key: value} for key, field in fields for value in field.type.choices]
        if site.cls == "AdapterSpec":
            variants += [{"method": method} for method in sorted(snapshot.adapter_methods)]
        variants += [step.where for step in steps.declared if step.where and not site.selector]
        for variant in ({}, *variants):
            if variant.keys() <= full.keys():
                yield site.place.file, site.place.document(full | variant)


def _unchanged_after(steps: ForkSteps, written: list[Stored]) -> set[int]:
    """The numbers of the steps after which these files are as they were before the first."""
    unchanged, current = set(), written
    with suppress(CompatError):
        for step, migrate in zip(steps.declared, steps.migrators(), strict=True):
            current = [
                (file, steps.through([migrate], document, FILE_TYPES[file]))
                for file, document in current
            ]
            if identical(current, written):
                unchanged.add(step.number)
    return unchanged


def _shared_steps(steps: ForkSteps, baseline: Baseline, project: Path) -> int | None:
    """How many steps the baseline's own steps file begins with too. None if it has no such file."""
    path = steps.path.resolve()
    if not (baseline.process and path.is_relative_to(project)):
        return None
    try:
        theirs = read_toml(baseline.process.source.project / path.relative_to(project))["step"]
        pairs = zip(read_toml(path)["step"], theirs, strict=False)
    except (CompatError, KeyError, TypeError):
        return None
    return len(list(takewhile(lambda pair: identical(*pair), pairs)))


def _has_result(
    step: DeclaredStep, steps: ForkSteps, baseline: Baseline, written: list[Stored]
) -> bool:
    """For a step that leaves the baseline's files alone: whether they have its result already."""
    earlier, snapshot = first_steps(steps, step.number - 1), baseline.snapshot
    if isinstance(step, kinds.AddStep):
        # The files have the key if a `remove` finds it.
        back: DeclaredStep | None = kinds.RemoveStep("remove", step.cls, step.keys, step.where)
    elif isinstance(step, kinds.RemoveStep):
        was_written = any(step.keys in other.targets for other in earlier.declared)
        return was_written or shape_at(step.cls, step.keys) is not None
    elif isinstance(step, kinds.ClassNameStep):
        paths = class_paths(snapshot.spec_classes)
        is_new_name = any(f"{path}.".startswith(f"{step.new}.") for path in paths)
        return is_new_name and not any(step.edits_at({}, (), path) for path in paths)
    else:
        back = step.inverse()
    if back is None:
        return _brings_closer(snapshot, earlier, replace(steps, declared=(step,)))
    inverse = replace(steps, declared=(back,), forward=steps)
    for file, document in written:
        with suppress(CompatError):
            if inverse.apply(document, file) is not document:
                return True
    return False


def _brings_closer(snapshot: Snapshot, earlier: ForkSteps, step: ForkSteps) -> bool:
    """Whether the step makes one of the shipped runs fit the snapshot better."""
    for original in corpus.shipped():
        file = original.file
        with suppress(CompatError):
            before = earlier.apply(earlier.upgraded(original.document, file), file)
            is_changed = (
                file in snapshot.files and (after := step.apply(before, file)) is not before
            )
            if is_changed and _distance(snapshot, file, after) < _distance(snapshot, file, before):
                return True
    return False


def _distance(snapshot: Snapshot, file: str, document: Any) -> int:
    """How many values of the document the snapshot has no field for, or does not admit."""
    typed = TypedValue.of_file(snapshot, file, document)
    return len([*typed.unknown_keys(), *typed.misfits()])


def _harm(steps: ForkSteps, file: str, document: Any) -> tuple[Keys, str] | None:
    """The first stored value that the steps change or fail on, and what happens to it."""
    try:
        migrated = steps.apply(document, file)
    except FunctionError:
        return None  # It may refuse made-up values.
    except CompatError as error:
        return error.keys, f"the steps fail: {error}"
    for keys, old, new in changed_places(document, migrated):
        if old is not ABSENT:
            return keys, f"the steps turn {json_path(keys)} = {quoted(old)} into {quoted(new)}"
    return None


def _step_fails(candidate: Snapshot, witness: Witness, message: str, detail: str) -> BreakingChange:
    typed = TypedValue.of_file(candidate, witness.file, witness.document)
    path, evidence = typed.at(witness.keys).path or witness.file, Evidence("changed", detail)
    return BreakingChange("step-fails", path, "backward", message, [witness], evidence=evidence)


def needed_base(baseline: Snapshot) -> str | None:
    """The baseline's version of HELM, if HELM's later steps would change its runs."""
    none = ForkSteps(Path(), ())
    own = replace(none, base=corpus.release_like(baseline))
    for file, document in _runs_of(baseline):
        if not identical(own.upgraded(document, file), none.upgraded(document, file)):
            return own.base
    return None


def check_base(
    steps: ForkSteps, baseline: Snapshot, candidate: Snapshot, notes: Notes
) -> list[BreakingChange]:
    """A warning if the steps file needs a ``base``, and a finding if a value depends on it."""
    if steps.base or not (base := needed_base(baseline)):
        return []
    advice = f'add `base = "{base}"` at the top of {steps.path.name}'
    notes.add(
        f"the baseline has the shape of HELM {base}, but `migrate` runs the steps on that of the "
        f"newest version; {advice}"
    )
    judged = replace(steps, base=base)
    for file, document in _runs_of(baseline):
        for keys, how in _disagreements(judged, steps, candidate, file, document):
            message = "would be migrated in another way than the gate has judged"
            witness = Witness(file, document, keys)
            finding = _step_fails(candidate, witness, message, f"{how}; {advice}")
            finding.baselines = [baseline.label]
            return [finding]
    return []


def _runs_of(baseline: Snapshot) -> list[Stored]:
    """What the last release up to the baseline wrote. The newest shape needs no base."""
    earlier = corpus.shipped_until(baseline) if corpus.later_releases(baseline) else []
    last = max((run.release or "" for run in earlier), key=list(releases()).index, default=None)
    files = [(run.file, run.document) for run in earlier if run.release == last]
    return [(file, document) for file, document in files if can_read(baseline, file, document)]


def _disagreements(
    judged: ForkSteps, migrated: ForkSteps, candidate: Snapshot, file: str, document: Any
) -> Iterator[tuple[Keys, str]]:
    """Where the candidate would read other values after ``migrated`` than after ``judged``."""
    if file not in candidate.files:
        return
    results: list[TypedValue] = []
    for steps in (judged, migrated):
        try:
            result = steps.apply(steps.upgraded(document, file), file)
        except CompatError as error:
            if results:
                yield error.keys, f"`migrate` would fail: {error}"
            return
        results.append(TypedValue.of_file(candidate, file, result))
    if not results[0].misfits():
        for keys, meant, given in changed_places(*(typed.with_defaults() for typed in results)):
            values = f"{quoted(given)}, not {quoted(meant)}"
            yield keys, f"`migrate` would give {json_path(keys)} = {values}"
