"""The rules, and what the gate reports when one is broken."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from compat.model.paths import Keys

Direction = Literal["backward", "forward", "both"]
Effect = Literal["crash", "dropped", "changed", "unchanged", "not-run", "moved", "covered"]

# Users store these ids in their settings, so none is ever renamed or reused.
RULES = (
    "field-removed",
    "field-renamed",
    "field-added",
    "required-field-added",
    "field-made-required",
    "field-made-optional",
    "type-changed",
    "type-narrowed",
    "type-widened",
    "default-changed",
    "perturbation-removed",
    "perturbation-added",
    "adapter-method-removed",
    "file-removed",
    "type-not-json",
    "spec-unhashable",
    "codec-crashes",
    "codec-drops-value",
    "codec-changes-value",
    "step-fails",
)


class Witness(NamedTuple):
    """A file that shows a finding, and the value that its writer meant at ``keys``."""

    file: str
    document: Any
    keys: Keys
    meant: Any
    # What HELM does with the object at `keys` after reading it, where reading alone succeeds.
    action: str | None = None
    # The reader's subclass that holds the value, and the keys of its object.
    subclass: tuple[str, Keys] | None = None


class Subject(NamedTuple):
    """The writer's field that a finding is about, or the reader's if the writer lacks it."""

    # The writer's class.
    cls: str
    key: str
    # Values of the field that show the finding.
    values: tuple[Any, ...] = ()
    # The reader's class at the same place.
    read_as: str = ""


class Evidence(NamedTuple):
    effect: Effect
    detail: str


@dataclass
class BreakingChange:
    rule: str
    # `Class.field`, or the name of a perturbation, adapter method or file.
    path: str
    direction: Direction
    message: str
    # The witness that the evidence describes comes first.
    witnesses: list[Witness]
    # The baseline's fields whose losses in the corpus this finding explains.
    explains: set[str] = field(default_factory=set)
    # The candidate's fields and classes whose source line to report, the best first.
    anchors: tuple[str, ...] = ()
    baselines: list[str] = field(default_factory=list)
    evidence: Evidence = Evidence("not-run", "")  # noqa: RUF009
    location: tuple[str, int] | None = None
    # The reason given for accepting it.
    accepted: str | None = None
    subjects: list[Subject] = field(default_factory=list)
    # The new names that a lost field, adapter method or perturbation may have now.
    candidates: list[str] = field(default_factory=list)

    @property
    def is_resolved(self) -> bool:
        """Whether the stored values arrive after all, through the steps or the codec."""
        return self.evidence.effect in ("covered", "moved")

    @property
    def is_breaking(self) -> bool:
        return self.accepted is None and not self.is_resolved

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.rule, self.path, self.direction


def merge(findings: list[BreakingChange]) -> list[BreakingChange]:
    """One finding for each rule, path and direction, however many files and baselines show it."""
    merged: dict[tuple[str, str, str], BreakingChange] = {}
    for finding in findings:
        first = merged.setdefault(finding.identity, finding)
        if first is not finding:
            if first.is_resolved and not finding.is_resolved:
                first.evidence = finding.evidence
                first.witnesses.insert(0, finding.witnesses[0])
            first.witnesses += finding.witnesses
            first.subjects += [each for each in finding.subjects if each not in first.subjects]
            first.explains |= finding.explains
            first.baselines = list(dict.fromkeys(first.baselines + finding.baselines))
    return list(merged.values())
