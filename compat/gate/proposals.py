"""The steps that would cover the findings. What is not certain is left to the maintainer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from compat.gate.class_paths import MissingClass
from compat.gate.findings import BreakingChange
from compat.gate.rules import Sides, is_declared_alike, is_text_to_choices, may_be_same
from compat.gate.steps_file import BLANK, Proposal, StepTable, has_toml_form
from compat.gate.units import units_in
from compat.gate.witnesses import Site, all_sites, sites_of, start_of
from compat.paths import Keys
from compat.schemas.releases import newest
from compat.schemas.snapshot import COMPUTED, Field, Snapshot
from compat.schemas.types import Type, admits_scalar
from compat.schemas.validation import follow

CHOOSE = "Uncomment what is right, if anything."
FILL_IN = "Fill in the blank, and uncomment the step."
_GUESS = (
    "These fields have one type, so any choice would be a guess, and the gate cannot tell a wrong "
    f"one from the right one. {CHOOSE}"
)
_WRITE_FUNCTION = (
    "Write a function from the old object to the new one, and one back, and name them here."
)
_NEW_UNIT = (
    "The new name has another unit. Fill in the factor from the old unit to the new one, which is "
    "1 if the values stay, and uncomment the step."
)


class Successor(NamedTuple):
    """A new field that may have taken the place of a lost one."""

    keys: Keys
    field: Field
    # How many keys it shares with the lost field's object.
    shared: int


def propose(
    findings: list[BreakingChange],
    baselines: list[Snapshot],
    candidate: Snapshot,
    missing: list[MissingClass],
) -> list[Proposal]:
    """A proposal for each backward finding and each missing class, in the order to run them."""
    proposals: list[Proposal] = []
    moved_into: set[str] = set()
    # First the lost fields: a new required field needs no value if one of them moves into it.
    for finding in sorted(findings, key=lambda finding: finding.rule == "required-field-added"):
        if finding.direction == "forward" or finding.path in moved_into:
            continue
        about = f"{finding.rule}: {finding.path} {finding.message}."
        baseline = next(
            snapshot for snapshot in baselines if snapshot.label == finding.baselines[0]
        )
        own = [
            Proposer(
                about, baseline, candidate, site, subject.key, subject.read_as, moved_into
            ).proposal(finding)
            for subject, site in sites_of(finding, baseline)
        ]
        # A step acts wherever its class is, so it is certain only if it is at each place.
        if doubtful := next((option for option in own if not option.is_certain), None):
            options = {repr(step): step for option in own for step in option.options}.values()
            own = [doubtful._replace(options=sorted(options, key=lambda step: "remove" in step))]
        proposals += own or [
            Proposal(about, [], "No step can cover this. Change the code, or accept the finding.")
        ]
    for lost in missing:
        steps = [{"rename_class": lost.path, "to": new} for new in lost.candidates or [BLANK]]
        question = CHOOSE if lost.candidates else FILL_IN
        about = f"The class {lost.path} {'has moved' if lost.is_moved else 'is gone'}."
        proposals.append(Proposal(about, steps, None if lost.is_moved else question))
    distinct = {repr(proposal.options or proposal): proposal for proposal in reversed(proposals)}
    # A value is added before it is wrapped, and an object's keys change before it is renamed.
    ordered = [
        proposal
        for proposal in proposals
        if distinct[repr(proposal.options or proposal)] is proposal
    ]
    return sorted(ordered, key=lambda proposal: proposal.order)


@dataclass
class Proposer:
    """Proposes the step for one field at one place."""

    about: str
    baseline: Snapshot
    candidate: Snapshot
    site: Site
    key: str
    # The candidate's class at the site.
    read_as: str
    # The new fields that a certain step fills. All proposers of one run share it.
    moved_into: set[str]

    def proposal(self, finding: BreakingChange) -> Proposal:
        if is_under_free_key(self.site, self.baseline):
            proposal = Proposal(self.about, [self._function()], _WRITE_FUNCTION)
        elif finding.rule in ("field-removed", "field-renamed"):
            proposal = self._for_lost_field(finding)
        elif finding.rule in ("type-changed", "type-narrowed"):
            proposal = self._for_new_type(finding)
        elif finding.rule in ("adapter-method-removed", "perturbation-removed"):
            path = start_of(self.site).path((*self.site.place.keys, self.key))
            steps = [
                {"map": path, "values": {finding.path: new}}
                for new in finding.candidates or [BLANK]
            ]
            return Proposal(self.about, steps, CHOOSE if finding.candidates else FILL_IN)
        else:
            proposal = self._for_absent_key()
        where = {"where": self.site.selector} if self.site.selector else {}
        if proposal.is_certain and (other := self._subclass_with_same_key(finding)):
            proposal = proposal._replace(question=f"This also acts on {other}. {CHOOSE}")
        adds = any("add" in step for step in proposal.options)
        order = (-len(self.site.place.keys), not adds)
        return proposal._replace(options=[step | where for step in proposal.options], order=order)

    @property
    def _path(self) -> str:
        start, field = start_of(self.site), self.baseline.classes[self.site.cls].get(self.key)
        # One step on ObjectSpec serves every kind of spec.
        if (
            field
            and field.owner == newest().data["classes"][start.cls].get("extends")
            and start.depth == len(self.site.place.keys)
        ):
            return f"{field.owner}.{self.key}"
        return start.path((*self.site.place.keys, self.key))

    @property
    def _old(self) -> Field:
        return self.baseline.classes[self.site.cls][self.key]

    def _fits(self, old: Type, new: Type) -> bool:
        """None is an absent key, which no step moves."""
        sides = Sides(self.baseline, self.candidate)
        return all(sides.fits(member, new) for member in old.members if member.kind != "None")

    def _subclass_with_same_key(self, finding: BreakingChange) -> str | None:
        """A step cannot tell the objects of one subclass from those of another."""
        subclass = self.site.subclass
        for name in self.baseline.subclasses[subclass.base] if subclass else ():
            field = self.baseline.classes[name].get(self.key)
            if field and field.path not in finding.explains:
                return field.path
        return None

    def _function(self) -> StepTable:
        return {"function": BLANK, "on": start_of(self.site).cls, "undo": BLANK}

    def _for_lost_field(self, finding: BreakingChange) -> Proposal:
        old, here = self._old, self.site.place.keys
        new = list(successors(self.site, self.read_as, self.baseline, self.candidate))
        beside = [successor for successor in new if successor.keys[:-1] == here]
        fitting = [successor for successor in new if self._fits(old.type, successor.field.type)]
        likely = [
            successor
            for successor in fitting
            if successor.field.name == old.name
            or (successor in beside and successor.field.name in finding.candidates)
        ]
        if (
            len(likely) == 1
            and is_declared_alike(likely[0].field, old)
            and not self._is_contested(likely[0])
        ):
            if _changes_unit(old, likely[0].field):
                return Proposal(self.about, [self._carry(likely[0])], _NEW_UNIT)
            self.moved_into.add(likely[0].field.path)
            return Proposal(self.about, [self._carry(likely[0])])
        others = [successor for successor in fitting if successor not in likely]
        steps = [self._carry(successor) for successor in likely + others]
        # It may also have changed its type, or gone to a place that no plain step reaches.
        anywhere = self.candidate.field_paths() - self.baseline.field_paths()
        namesakes = {path for path in anywhere if path.endswith(f".{old.name}")}
        suspects = (
            namesakes if likely else namesakes | {successor.field.path for successor in beside}
        )
        if suspects.difference(successor.field.path for successor in fitting):
            steps.append(self._function())
        is_guess = len(likely) > 1 or any(map(self._is_contested, likely))
        question = _GUESS if is_guess else CHOOSE
        return Proposal(self.about, [*steps, {"remove": self._path}], question if steps else None)

    def _is_contested(self, new: Successor) -> bool:
        """Whether the new field could as well stand for another one that the class has lost."""
        kept = self.candidate.classes[self.read_as]
        fields = self.baseline.classes[self.site.cls].values()
        return new.field.name != self.key and any(
            other.name not in (*kept, self.key)
            and may_be_same(other, self._old)
            and other.owner == self._old.owner
            for other in fields
        )

    def _carry(self, new: Successor) -> StepTable:
        here = self.site.place.keys
        if new.keys[: len(here)] == here and _changes_unit(self._old, new.field):
            return {
                "scale": self._path,
                "by": BLANK,
                "to": ".".join(map(str, new.keys[len(here) :])),
            }
        if new.keys[:-1] == here:
            return {"rename": self._path, "to": new.field.name}
        start = start_of(self.site, new.shared)
        return {"move": start.path((*here, self.key)), "to": start.to(new.keys)}

    def _for_absent_key(self) -> Proposal:
        old = self.baseline.classes[self.site.cls].get(self.key)
        value = old.when_absent if old else None
        if value == COMPUTED or not has_toml_form(value):
            question = f"What does a stored file without this key mean? {FILL_IN}"
            return Proposal(self.about, [{"add": self._path, "value": BLANK}], question)
        steps = [{"add": self._path, "value": value}]
        if self.site.subclass:
            caution = f"This adds the key to every {self.site.subclass.base}, of any subclass."
            return Proposal(self.about, steps, f"{caution} {CHOOSE}")
        new = self.candidate.classes[self.read_as].get(self.key)
        if new and new.type.is_nullable and new.when_absent is None:
            caution = "This also fills in the key where the new code has left out a None."
            return Proposal(self.about, steps, f"{caution} {CHOOSE}")
        return Proposal(self.about, steps)

    def _for_new_type(self, finding: BreakingChange) -> Proposal:
        new_field = self.candidate.classes[self.read_as].get(self.key)
        options = list(self._wraps(self._path, self._old.type, new_field.type)) if new_field else []
        if not options and new_field and is_text_to_choices(self._old.type, new_field.type):
            step = {"map": self._path, "values": [[BLANK, BLANK]]}
            return Proposal(self.about, [step], f"What to do: {finding.advice}.")
        if not options:
            return Proposal(self.about, [self._function()], _WRITE_FUNCTION)
        has_blank = repr(BLANK) in repr(options)
        if has_blank or len(options) > 1:
            return Proposal(self.about, options, FILL_IN if has_blank else CHOOSE)
        return Proposal(self.about, options)

    def _wraps(self, path: str, old: Type, new: Type) -> Iterator[StepTable]:
        before = [member for member in old.members if member.kind != "None"]
        for after in new.members:
            is_list = [member.kind for member in before] == ["list"]
            if after.kind == "list" and self._fits(old, after.parts[0]) and not is_list:
                yield {"wrap": path, "list": True}
            elif after.kind == "str" and is_list and before[0].parts[0].kind == "str":
                yield {"join": path, "separator": BLANK}
            elif after.kind == "list" and is_list:
                yield from self._wraps(f"{path}[]", before[0].parts[0], after.parts[0])
            elif after.kind == "dict" and self._fits(old, after.parts[1]):
                yield {"wrap": path, "key": BLANK}
            elif after.kind == "class":
                fields = self.candidate.classes[after.class_name]
                yield from (
                    {"wrap": path, "key": key}
                    for key in fields
                    if self._fits(old, fields[key].type)
                )
            elif after.kind == "Literal" and (values := _values_without_match(before, after)):
                yield {"map": path, "values": [[value, BLANK] for value in values]}


def _changes_unit(old: Field, new: Field) -> bool:
    """Whether a number's new name has a unit that its old name lacks."""
    is_number = any(member.kind in ("int", "float") for member in old.type.members)
    return is_number and bool(units_in(new.name) - units_in(old.name))


def _values_without_match(before: list[Type], after: Type) -> list[Any]:
    values = [
        value
        for member in before
        for value in ((True, False) if member.kind == "bool" else member.values)
        if member.kind != "class"
    ]
    return [value for value in values if not admits_scalar(after, value)]


def is_under_free_key(site: Site, snapshot: Snapshot) -> bool:
    """Whether the way from the start leads through a dict, whose keys no path can name."""
    place = site.place
    root, document = snapshot.files[place.file].type, place.document({})
    for depth in range(start_of(site).depth, len(place.keys)):
        declared = follow(snapshot, root, document, place.keys[:depth]).type
        if declared and any(member.kind == "dict" for member in declared.members):
            return True
    return False


def successors(
    site: Site, read_as: str, baseline: Snapshot, candidate: Snapshot
) -> Iterator[Successor]:
    """The new fields of the site's class, and those that a `move` can reach from it."""
    here, file = site.place.keys, site.place.file
    for key, field in candidate.classes[read_as].items():
        if key not in baseline.classes[site.cls]:
            yield Successor((*here, key), field, len(here))
    old, new = (_plain_sites(snapshot, file) for snapshot in (baseline, candidate))
    if here not in new:
        # A key on the way was renamed, so we cannot tell what is near.
        return
    for there, cls in new.items():
        pairs = zip(here, there, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        crosses_list = any(isinstance(key, int) for key in here[shared:] + there[shared:])
        # `where` can pick a perturbation only if the step starts there.
        if there == here or crosses_list or (site.selector and shared < len(here)):
            continue
        before = baseline.classes.get(old.get(there, cls), {})
        for key, field in candidate.classes[cls].items():
            if key not in before:
                yield Successor((*there, key), field, shared)


def _plain_sites(snapshot: Snapshot, file: str) -> dict[Keys, str]:
    sites = (site for site in all_sites(snapshot) if site.place.file == file)
    return {site.place.keys: site.cls for site in sites if not (site.selector or site.subclass)}
