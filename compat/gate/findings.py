"""What the gate reports: findings by rule, what each step was tried on, and what is accepted."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from compat.errors import CompatError, describe, in_file
from compat.gate.witnesses import Site, Witness, all_sites
from compat.model.notes import counted, some_of
from compat.paths import ABSENT, Keys, json_path
from compat.schemas.snapshot import PERTURBATION, Snapshot
from compat.settings import SETTINGS_KEYS, read_settings, validated
from compat.steps.kinds import BY_REMOVE, DeclaredStep
from compat.steps.losses import quoted
from compat.values import exact_text, finite_json

Direction = Literal["backward", "forward", "both"]
EvidenceKind = Literal["crash", "dropped", "changed", "unchanged", "not-run", "moved", "covered"]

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

# Accepts a change that the gate could not try. It is no finding, since it may break nothing.
NOT_TRIED = "not-tried"
_SETTINGS_VERSION = 1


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
    """What happened to a witness."""

    effect: EvidenceKind
    detail: str


class LostValue(NamedTuple):
    """A stored value that cannot be recovered from what a step makes of it."""

    step: int
    keys: Keys
    before: Any
    # Where the step has put what it made of the value, and what that is.
    target: Keys = ()
    after: Any = ABSENT
    # Another value that a `map` gives the same result.
    merged_with: Any = ABSENT

    def __str__(self) -> str:
        stored = f"{json_path(self.keys)} = {quoted(self.before)}"
        if self.after is ABSENT:
            return f"{stored} is gone"
        place = "" if self.target == self.keys else f"{json_path(self.target)} = "
        other = "" if self.merged_with is ABSENT else f", and so does {quoted(self.merged_with)}"
        return f"{stored} becomes {place}{quoted(self.after)}{other}"

    def as_json(self) -> dict[str, Any]:
        values = {"before": self.before, "after": self.after, "twin": self.merged_with}
        return {
            "step": self.step,
            "path": json_path(self.keys),
            "to": None if self.after is ABSENT else json_path(self.target),
            **{key: None if held is ABSENT else finite_json(held) for key, held in values.items()},
        }


@dataclass
class BreakingChange:
    """One finding. It fails the gate unless it is resolved or accepted."""

    rule: str
    # `Class.field`, or the name of a perturbation, adapter method or file.
    path: str
    direction: Direction
    message: str
    # The witness that the evidence describes comes first.
    witnesses: list[Witness]
    # The baseline's fields whose losses in the corpus this finding explains.
    explains: set[str] = field(default_factory=set)
    # The candidate's fields and classes whose source line to report, the best first. By default,
    # the path and its class.
    anchors: tuple[str, ...] = ()
    baselines: list[str] = field(default_factory=list)
    evidence: Evidence = Evidence("not-run", "")  # noqa: RUF009
    location: tuple[str, int] | None = None
    # The reason given for accepting it.
    accepted: str | None = None
    subjects: list[Subject] = field(default_factory=list)
    # The new names that a lost field, adapter method or perturbation may have now.
    candidates: list[str] = field(default_factory=list)
    lost: LostValue | None = None
    # Where the first witness's value arrives, and what it is there.
    arrivals: list[tuple[Keys, Any]] = field(default_factory=list)
    # What the maintainer can do about it.
    advice: str = ""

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

    @property
    def headline(self) -> str:
        return f"{self.path} {self.message}"

    @property
    def how_to_accept(self) -> str:
        return (
            "accept the finding under [[tool.helm-compat.gate.accept]] in pyproject.toml, with "
            f'rule = "{self.rule}", path = "{self.path}" and a reason'
        )

    def sites(self, baseline: Snapshot, candidate: Snapshot) -> Iterator[tuple[Subject, Site]]:
        """All places of its field, since a step may reach one of them and miss another."""
        for subject in self.subjects:
            # What a perturbation inherits is tried on the base class.
            is_inherited = f"{PERTURBATION}.{subject.key}" in self.explains
            for site in all_sites(baseline):
                if self.rule == "perturbation-removed":
                    is_match = site.selector == {"name": self.path}
                else:
                    is_match = site.cls == subject.cls and not (site.selector and is_inherited)
                if is_match and site.place.file in candidate.files:
                    yield subject, site

    def file(self, root: str = ".") -> str | None:
        """The source file of the change, from ``root`` if it lies below that."""
        if self.location is None:
            return None
        path, base = Path(self.location[0]), Path(root).resolve()
        return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()

    def as_json(self) -> dict[str, Any]:
        witness = self.witnesses[0]
        return {
            "rule": self.rule,
            "path": self.path,
            "direction": self.direction,
            "message": self.headline,
            "baselines": self.baselines,
            "file": self.file(),
            "line": self.location and self.location[1],
            "witness": {
                "file": witness.file,
                "at": json_path(witness.keys),
                "json": witness.document,
            },
            "evidence": self.evidence._asdict(),
            "accepted": self.accepted,
            "covered": self.evidence.effect == "covered",
            "breaking": self.is_breaking,
            "candidates": self.candidates,
            "advice": self.advice or None,
            "loss": self.lost and self.lost.as_json(),
        }


@dataclass
class StepTrials:
    """What one step was tried on. Each set holds the hashes of distinct objects."""

    step: DeclaredStep
    # Whether every baseline has this step already, so that it was not judged again.
    is_merged: bool = True
    objects: set[int] = field(default_factory=set)
    real: set[int] = field(default_factory=set)
    changed: set[int] = field(default_factory=set)
    # The fields at which it was seen to lose values, as it declares.
    losses: dict[str, None] = field(default_factory=dict)

    def add(self, value: Any, *, is_real: bool, is_changed: bool) -> None:
        key = hash(exact_text(value))
        self.objects.add(key)
        if is_real:
            self.real.add(key)
        if is_changed:
            self.changed.add(key)

    @property
    def is_untried(self) -> bool:
        return not (self.changed or self.is_merged)

    @property
    def declared_loss(self) -> str:
        reason = "" if self.step.loses == BY_REMOVE else f": {self.step.loses}"
        return f"{self.step.label} loses values of {some_of(self.losses)}, as declared{reason}"

    def __str__(self) -> str:
        seen = counted(len(self.objects), "object")
        if not self.changed:
            why = f"it changed none of {seen}" if self.objects else "no object reached it"
            return f"{self.step.label}: not tried, since {why}"
        real, changed = len(self.real), len(self.changed)
        return f"{self.step.label}: tried on {seen}, {real:,} of them real; it changed {changed:,}"

    def as_json(self) -> dict[str, Any]:
        return {
            "step": self.step.number,
            "name": self.step.title,
            "in_baseline": self.is_merged,
            "tried": bool(self.changed),
            "objects": len(self.objects),
            "real": len(self.real),
            "changed": len(self.changed),
            "loses": self.step.loses,
            "declared_losses": list(self.losses),
        }


def merge(findings: list[BreakingChange]) -> list[BreakingChange]:
    """One finding for each rule, path and direction, however many files and baselines show it."""
    merged: dict[tuple[str, str, str], BreakingChange] = {}
    for finding in findings:
        first = merged.setdefault(finding.identity, finding)
        if first is not finding:
            if first.is_resolved and not finding.is_resolved:
                first.evidence, first.lost = finding.evidence, finding.lost
                first.advice = finding.advice
                first.witnesses.insert(0, finding.witnesses[0])
            first.witnesses += finding.witnesses
            first.subjects += [new for new in finding.subjects if new not in first.subjects]
            first.explains |= finding.explains
            first.baselines = list(dict.fromkeys(first.baselines + finding.baselines))
    return list(merged.values())


class Acceptance(Struct, frozen=True, forbid_unknown_fields=True):
    """A finding that the project has decided to live with."""

    rule: str
    path: str
    reason: str


class _Settings(Struct, forbid_unknown_fields=True):
    version: int = _SETTINGS_VERSION
    accept: list[Acceptance] = []


def read_acceptances(file: Path) -> list[Acceptance]:
    """Those under ``[tool.helm-compat.gate]``. Raises ``CompatError`` with the place of a fault."""
    keys = (*SETTINGS_KEYS, "gate")
    with in_file(file):
        table = read_settings(file, "gate")
        if table.get("version", _SETTINGS_VERSION) != _SETTINGS_VERSION:
            raise CompatError("these settings need a later helm-compat", keys=(*keys, "version"))
        if isinstance(table.get("accept"), dict):
            reason = "expected a list; write the table's name in [[double brackets]]"
            raise CompatError(reason, keys=(*keys, "accept"))
        acceptances = validated(table, _Settings, keys).accept
        for index, acceptance in enumerate(acceptances):
            place = (*keys, "accept", index)
            if not acceptance.reason.strip():
                raise CompatError("expected text that is not empty", keys=(*place, "reason"))
            if acceptance.rule not in (*RULES, NOT_TRIED):
                reason = f"{describe(acceptance.rule)} is not one of {', '.join(RULES)}"
                raise CompatError(reason, keys=(*place, "rule"))
    return acceptances
