"""What the gate found, what it tried, and what it could not try."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec.structs import asdict

from compat.gate.baselines import Baseline
from compat.gate.class_paths import MissingClass
from compat.gate.findings import Acceptance, BreakingChange, StepTrials
from compat.gate.process import Process
from compat.gate.steps_file import Proposal
from compat.model.notes import counted, some_of
from compat.schemas.snapshot import Snapshot

Mode = Literal["backward", "forward", "full"]
# More warnings of one kind than this become one.
_MAX_SINGLE_WARNINGS = 3


class Untried(NamedTuple):
    """A class that the gate has no evidence about."""

    path: str
    reason: str
    # Whether it differs from the baseline's, so that the gate has no verdict.
    changed: bool
    # The reason given for accepting that.
    accepted: str | None = None

    @property
    def prevents_verdict(self) -> bool:
        return self.changed and self.accepted is None

    @property
    def message(self) -> str:
        changed = ", although the class has changed" if self.changed else ""
        accepted = f" (accepted: {self.accepted})" if self.accepted else ""
        return (
            f"the fields of {self.path} were not checked{changed}, because {self.reason}{accepted}"
        )


def untried_classes(
    baseline: Baseline, process: Process, refused: Mapping[str, str]
) -> Iterator[Untried]:
    """The classes that cannot be imported, and those of ``refused``, which has each one's error."""
    old = baseline.snapshot
    digests = baseline.process.digests if baseline.process else old.untried

    def has_other_code(name: str) -> bool:
        # A class that cannot be imported has only the first part of a digest.
        return name in digests and not digests[name].startswith(process.digests.get(name, "?"))

    for name, error in refused.items():
        fields = old.classes[name].values()
        foreign = [
            own for own in fields if any(part.kind == "Python" for part in own.type.within())
        ]
        cause = f" for {foreign[0].path}" if foreign else ""
        reason = (
            f"the gate cannot build a witness{cause} that its reader takes ({error}); "
            "name your reader with --codec, and real files with --corpus"
        )
        is_changed = old.classes[name] != process.snapshot.classes.get(name) or has_other_code(name)
        yield Untried(name, reason, is_changed)
    for name, error in process.unloadable.items():
        declared = old.data["classes"].get(name)
        has_other_fields = declared and set(declared["fields"]) != set(process.annotated[name])
        reason = f"it cannot be imported: {error}"
        yield Untried(name, reason, bool(has_other_fields) or has_other_code(name))


@dataclass(frozen=True)
class GateReport:
    """The verdict of ``run_gate``.

    ``ok`` says whether the change passes, and ``exit_status`` is that of the command. ``notes``
    has the warnings, and ``as_json()`` all that ``--format json`` prints.
    """

    mode: Mode
    candidate: Snapshot
    baselines: list[Snapshot]
    findings: list[BreakingChange]
    stale: list[Acceptance]
    # Documents that went through the candidate's codec, and those of --corpus that did not.
    tried: int
    skipped: int
    new_fields_dropped: list[str]
    # Classes that stored specs can name, which are gone and which no step renames.
    missing_classes: list[MissingClass]
    untried: list[Untried]
    steps: list[StepTrials]
    step_notes: list[str]
    # What was added to the steps file.
    written: list[Proposal] = field(default_factory=list)

    @property
    def breaking(self) -> list[BreakingChange]:
        return [finding for finding in self.findings if finding.is_breaking]

    @property
    def exit_status(self) -> int:
        """1 for a breaking change, and else 2 if a change could not be tried."""
        if self.breaking:
            return 1
        return 2 if any(untried.prevents_verdict for untried in self.untried) else 0

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self._notes(), *self._notes_on_classes()]))

    @property
    def summary(self) -> str:
        against = ", ".join(baseline.label for baseline in self.baselines)
        passed = Counter(
            finding.evidence.effect if finding.is_resolved else "accepted"
            for finding in self.findings
            if not finding.is_breaking
        )
        counts = [counted(len(self.breaking), "breaking change")]
        counts += [f"{count} {how}" for how, count in sorted(passed.items())]
        text = f"{', '.join(counts)} against {against} ({self.mode}); "
        text += f"{counted(self.tried, 'document')} round-tripped."
        if self.exit_status == 2:
            names = some_of(untried.path for untried in self.untried if untried.prevents_verdict)
            return f"No verdict: the change to {names} was not tried. Apart from that, {text}"
        return text

    def as_json(self) -> dict[str, Any]:
        known = {
            baseline.label: {
                name: file.losses for name, file in baseline.files.items() if file.losses
            }
            for baseline in self.baselines
        }
        return {
            "ok": self.ok,
            "mode": self.mode,
            "baselines": list(known),
            "findings": [finding.as_json() for finding in self.findings],
            "stale_acceptances": [asdict(acceptance) for acceptance in self.stale],
            "warnings": self.notes,
            "missing_classes": [missing._asdict() for missing in self.missing_classes],
            "not_tried": [untried._asdict() for untried in self.untried],
            "steps": [step.as_json() for step in self.steps],
            "libraries": self.candidate.libraries,
            "documents": self.tried,
            "known_losses": known,
        }

    def _notes(self) -> Iterator[str]:
        names = (f"{acceptance.rule} at {acceptance.path}" for acceptance in self.stale)
        stale = {name: f"the acceptance of {name} matches no finding; delete it" for name in names}
        yield from _grouped("acceptances match no finding; delete them", stale)
        dropped = {
            path: f"the codec drops the new field {path}" for path in self.new_fields_dropped
        }
        yield from _grouped("new fields are dropped by the codec", dropped)
        if self.skipped:
            yield (
                f"skipped {self.skipped} of the corpus documents: "
                "the baseline cannot read them, or they are newer than it"
            )
        if any(finding.rule.startswith("codec-") for finding in self.breaking):
            for name, new in self.candidate.libraries.items():
                recorded = {baseline.libraries.get(name, new) for baseline in self.baselines}
                for old in sorted(recorded - {new}):
                    yield f"this ran with {name} {new}; the baseline was recorded with {old}"
        yield from (trials.declared_loss for trials in self.steps if trials.losses)
        yield from self.step_notes
        unused = {trials.step.label: str(trials) for trials in self.steps if trials.is_untried}
        yield from _grouped("steps were not tried, since they changed no object", unused)

    def _notes_on_classes(self) -> Iterator[str]:
        where = "--format json lists them"
        for is_changed, what in ((True, "have changed, and were"), (False, "were")):
            own = {
                untried.path: untried.message
                for untried in self.untried
                if untried.changed == is_changed
            }
            yield from _grouped(f"classes {what} not tried ({where}, with the reasons)", own)
        by_outcome: dict[str, dict[str, str]] = {}
        for missing in self.missing_classes:
            by_outcome.setdefault(missing.outcome, {})[missing.path] = missing.message
        for outcome, messages in by_outcome.items():
            yield from _grouped(f"classes {outcome} ({where})", messages)


def _grouped(what: str, messages: dict[str, str]) -> list[str]:
    """Each subject's own message or, if there are many, one that counts them."""
    if len(messages) <= _MAX_SINGLE_WARNINGS:
        return list(messages.values())
    return [f"{len(messages):,} {what}: {some_of(messages, _MAX_SINGLE_WARNINGS)}"]
