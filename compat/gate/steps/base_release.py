"""Whether ``migrate`` would hand the steps the shape that the gate has judged them on."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from compat.errors import CompatError
from compat.gate.changes import BreakingChange, Evidence, Witness, quoted
from compat.gate.witnesses import corpus
from compat.gate.witnesses.losses import can_read
from compat.gate.witnesses.variants import with_defaults
from compat.model.notes import Notes
from compat.paths import Keys, json_path
from compat.schemas.snapshot import Snapshot
from compat.schemas.validation import follow, misfits
from compat.steps.fork_steps import ForkSteps
from compat.steps.fork_steps.matching import changed_places
from compat.values import identical


def needed_base(baseline: Snapshot) -> str | None:
    """The baseline's release, if HELM's later steps would change the runs that it writes."""
    none = ForkSteps(Path(), ())
    own = replace(none, base=corpus.release_like(baseline))
    for file, document, *_ in _runs_of(baseline):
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
        f"newest release; {advice}"
    )
    judged = replace(steps, base=base)
    for file, document, *_ in _runs_of(baseline):
        for keys, how in _disagreements(judged, steps, candidate, file, document):
            fields = follow(candidate, candidate.files[file].type, document, keys).fields
            path = fields[-1].path if fields else file
            message = "would be migrated in another way than the gate has judged"
            finding = BreakingChange(
                "step-fails", path, "backward", message, [Witness(file, document, keys, None)]
            )
            finding.evidence = Evidence("changed", f"{how}; {advice}")
            finding.anchors, finding.baselines = (path,), [baseline.label]
            return [finding]
    return []


def _runs_of(baseline: Snapshot) -> list[corpus.CorpusDocument]:
    """What the last release up to the baseline wrote. The newest shape needs no base."""
    later = corpus.later_releases(baseline)
    earlier = [each for each in corpus.shipped() if each.release not in later] if later else []
    last = max((each.release or "" for each in earlier), key=_numbers, default=None)
    return [each for each in earlier if each.release == last and can_read(baseline, *each[:2])]


def _numbers(version: str) -> list[int]:
    return list(map(int, version.split(".")))


def _disagreements(
    judged: ForkSteps, migrated: ForkSteps, candidate: Snapshot, file: str, document: Any
) -> Iterator[tuple[Keys, str]]:
    if file not in candidate.files:
        return
    root, results = candidate.files[file].type, []
    for steps in (judged, migrated):
        try:
            results.append(steps.apply(steps.upgraded(document, file), file))
        except CompatError as error:
            yield from [(error.keys, f"`migrate` would fail: {error}")] if results else ()
            return
    if not any(misfits(candidate, root, results[0])):
        read = (with_defaults(candidate, root, each) for each in results)
        for keys, meant, given in changed_places(*read):
            yield (
                keys,
                f"`migrate` would give {json_path(keys)} = {quoted(given)}, not {quoted(meant)}",
            )
