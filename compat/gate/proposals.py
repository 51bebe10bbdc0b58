"""What to do about each finding: a step that covers it, or the choices that are left open."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from compat.errors import CompatError
from compat.gate import corpus
from compat.gate.class_paths import MissingClass
from compat.gate.field_names import units_in
from compat.gate.findings import BreakingChange
from compat.gate.rules import Sides, has_same_type, is_declared_alike
from compat.gate.steps_file import BLANK, Proposal, StepTable
from compat.gate.witnesses import Site, all_sites
from compat.model.notes import counted, some_of
from compat.paths import Keys, leaves
from compat.schemas.objects import TypedValue
from compat.schemas.releases import newest
from compat.schemas.snapshot import COMPUTED, DeclaredField, Snapshot, Type
from compat.steps.fork import ForkSteps
from compat.steps.losses import quoted

_MAX_MISFITS = 1000
_CHOOSE = "Uncomment what is right, if anything."
_FILL_IN = "Fill in the blank, and uncomment the step."
_GUESS = (
    "These fields have one type, so any choice would be a guess, and the gate cannot tell a wrong "
    f"one from the right one. {_CHOOSE}"
)
_WRITE_FUNCTION = (
    "Write a function from the old object to the new one, and one back, and name them here."
)
_NEW_UNIT = (
    "The new name has another unit. Fill in the factor from the old unit to the new one, which is "
    "1 if the values stay, and uncomment the step."
)


class _NewField(NamedTuple):
    """A new field that may have taken the place of a lost one."""

    keys: Keys
    field: DeclaredField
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
        baseline = next(old for old in baselines if old.label == finding.baselines[0])
        own = [
            _Proposer(about, site, subject.key, candidate, subject.read_as, moved_into).proposal(
                finding
            )
            for subject, site in finding.sites(baseline, candidate)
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
        question = _CHOOSE if lost.candidates else _FILL_IN
        about = f"The class {lost.path} {'has moved' if lost.is_moved else 'is gone'}."
        proposals.append(Proposal(about, steps, None if lost.is_moved else question))
    distinct: dict[str, Proposal] = {}
    for proposal in proposals:
        distinct.setdefault(repr(proposal.options or proposal), proposal)
    return sorted(distinct.values(), key=lambda proposal: proposal.order)


@dataclass
class _Proposer:
    """Proposes the step for one field at one place."""

    about: str
    # The baseline's site.
    site: Site
    key: str
    candidate: Snapshot
    # The candidate's class at the site.
    read_as: str
    # The new fields that a certain step fills. All proposers of one run share it.
    moved_into: set[str]

    def proposal(self, finding: BreakingChange) -> Proposal:
        if self._is_inside_dict():
            proposal = Proposal(self.about, [self._function()], _WRITE_FUNCTION)
        elif finding.rule in ("field-removed", "field-renamed"):
            proposal = self._for_lost_field(finding)
        elif finding.rule in ("type-changed", "type-narrowed"):
            proposal = self._for_new_type(finding)
        elif finding.rule in ("adapter-method-removed", "perturbation-removed"):
            path = self.site.start().path((*self.site.place.keys, self.key))
            steps = [
                {"map": path, "values": {finding.path: new}}
                for new in finding.candidates or [BLANK]
            ]
            return Proposal(self.about, steps, _CHOOSE if finding.candidates else _FILL_IN)
        else:
            proposal = self._for_absent_key()
        where = {"where": self.site.selector} if self.site.selector else {}
        if proposal.is_certain and (other := self._subclass_with_same_key(finding)):
            proposal = proposal._replace(question=f"This also acts on {other}. {_CHOOSE}")
        adds = any("add" in step for step in proposal.options)
        # A value is added before it is wrapped, and an object's keys change before it is renamed.
        order = (-len(self.site.place.keys), not adds)
        return proposal._replace(options=[step | where for step in proposal.options], order=order)

    @property
    def _path(self) -> str:
        start, field = self.site.start(), self.site.fields.get(self.key)
        # One step on ObjectSpec serves every kind of spec.
        base = newest().data["classes"][start.cls].get("extends")
        if field and field.owner == base and start.depth == len(self.site.place.keys):
            return field.path
        return start.path((*self.site.place.keys, self.key))

    @property
    def _old(self) -> DeclaredField:
        return self.site.fields[self.key]

    def _fits(self, old: Type, new: Type) -> bool:
        """None is an absent key, which no step moves."""
        sides = Sides(self.site.snapshot, self.candidate)
        return all(sides.fits(member, new) for member in old.non_null_members)

    def _subclass_with_same_key(self, finding: BreakingChange) -> str | None:
        """A step cannot tell the objects of one subclass from those of another."""
        subclass = self.site.place.subclass
        for name in self.site.snapshot.subclasses[subclass.base] if subclass else ():
            field = self.site.snapshot.classes[name].get(self.key)
            if field and field.path not in finding.explains:
                return field.path
        return None

    def _function(self) -> StepTable:
        return {"function": BLANK, "on": self.site.start().cls, "undo": BLANK}

    def _for_lost_field(self, finding: BreakingChange) -> Proposal:
        old, here, baseline = self._old, self.site.place.keys, self.site.snapshot
        nearby = list(self._new_fields())
        beside = [new for new in nearby if new.keys[:-1] == here]
        fitting = [new for new in nearby if self._fits(old.type, new.field.type)]
        likely = [
            new
            for new in fitting
            if new.field.name == old.name
            or (new in beside and new.field.name in finding.candidates)
        ]
        is_guess = len(likely) > 1 or any(map(self._is_contested, likely))
        if likely and not is_guess and is_declared_alike(likely[0].field, old):
            if _changes_unit(old, likely[0].field):
                return Proposal(self.about, [self._carry(likely[0])], _NEW_UNIT)
            self.moved_into.add(likely[0].field.path)
            return Proposal(self.about, [self._carry(likely[0])])
        steps = [self._carry(new) for new in sorted(fitting, key=lambda new: new not in likely)]
        # It may also have changed its type, or gone to a place that no plain step reaches.
        anywhere = self.candidate.field_paths() - baseline.field_paths()
        possible = {path for path in anywhere if path.endswith(f".{old.name}")}
        if not likely:
            possible |= {new.field.path for new in beside}
        if possible.difference(new.field.path for new in fitting):
            steps.append(self._function())
        question = _GUESS if is_guess else _CHOOSE
        return Proposal(self.about, [*steps, {"remove": self._path}], question if steps else None)

    def _new_fields(self) -> Iterator[_NewField]:
        """The new fields of the site's class, and those that a `move` can reach from it."""
        site, here = self.site, self.site.place.keys
        for key, field in self.candidate.classes[self.read_as].items():
            if key not in site.fields:
                yield _NewField((*here, key), field, len(here))
        old, new = (
            _classes_by_place(side, site.place.file) for side in (site.snapshot, self.candidate)
        )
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
            before = site.snapshot.classes.get(old.get(there, cls), {})
            for key, field in self.candidate.classes[cls].items():
                if key not in before:
                    yield _NewField((*there, key), field, shared)

    def _is_inside_dict(self) -> bool:
        """Whether the way from the start leads through a dict, whose keys no path can name."""
        place = self.site.place
        top = TypedValue.of_file(self.site.snapshot, place.file, place.document({}))
        depths = range(self.site.start().depth, len(place.keys))
        members = (top.at(place.keys[:depth]).member for depth in depths)
        return any(member and member.kind == "dict" for member in members)

    def _is_contested(self, new: _NewField) -> bool:
        """Whether the new field could as well stand for another one that the class has lost."""
        kept = self.candidate.classes[self.read_as]
        fields = self.site.fields.values()
        return new.field.name != self.key and any(
            other.name not in (*kept, self.key)
            and has_same_type(other, self._old)
            and other.owner == self._old.owner
            for other in fields
        )

    def _carry(self, new: _NewField) -> StepTable:
        here = self.site.place.keys
        if new.keys[: len(here)] == here and _changes_unit(self._old, new.field):
            target = ".".join(map(str, new.keys[len(here) :]))
            return {"scale": self._path, "by": BLANK, "to": target}
        if new.keys[:-1] == here:
            return {"rename": self._path, "to": new.field.name}
        start = self.site.start(new.shared)
        return {"move": start.path((*here, self.key)), "to": start.relative(new.keys)}

    def _for_absent_key(self) -> Proposal:
        old = self.site.fields.get(self.key)
        value = old.when_absent if old else None
        # TOML has no null.
        if value == COMPUTED or any(leaf is None for _, leaf in leaves(value)):
            question = f"What does a stored file without this key mean? {_FILL_IN}"
            return Proposal(self.about, [{"add": self._path, "value": BLANK}], question)
        steps = [{"add": self._path, "value": value}]
        if self.site.place.subclass:
            caution = (
                f"This adds the key to every {self.site.place.subclass.base}, of any subclass."
            )
            return Proposal(self.about, steps, f"{caution} {_CHOOSE}")
        new = self.candidate.classes[self.read_as].get(self.key)
        if new and new.type.is_nullable and new.when_absent is None:
            caution = "This also fills in the key where the new code has left out a None."
            return Proposal(self.about, steps, f"{caution} {_CHOOSE}")
        return Proposal(self.about, steps)

    def _for_new_type(self, finding: BreakingChange) -> Proposal:
        new_field = self.candidate.classes[self.read_as].get(self.key)
        options = (
            list(self._conversions(self._path, self._old.type, new_field.type)) if new_field else []
        )
        if not options and new_field and _is_text_to_choices(self._old.type, new_field.type):
            step = {"map": self._path, "values": [[BLANK, BLANK]]}
            return Proposal(self.about, [step], f"What to do: {finding.advice}.")
        if not options:
            return Proposal(self.about, [self._function()], _WRITE_FUNCTION)
        has_blank = repr(BLANK) in repr(options)
        if has_blank or len(options) > 1:
            return Proposal(self.about, options, _FILL_IN if has_blank else _CHOOSE)
        return Proposal(self.about, options)

    def _conversions(self, path: str, old: Type, new: Type) -> Iterator[StepTable]:
        """The plain steps that turn a value of the old type into one of the new."""
        before = old.non_null_members
        is_list = [member.kind for member in before] == ["list"]
        for after in new.members:
            if after.kind == "list" and self._fits(old, after.parts[0]) and not is_list:
                yield {"wrap": path, "list": True}
            elif after.kind == "str" and is_list and before[0].parts[0].kind == "str":
                yield {"join": path, "separator": BLANK}
            elif after.kind == "list" and is_list:
                yield from self._conversions(f"{path}[]", before[0].parts[0], after.parts[0])
            elif after.kind == "dict" and self._fits(old, after.parts[1]):
                yield {"wrap": path, "key": BLANK}
            elif after.kind == "class":
                for key, field in self.candidate.classes[after.class_name].items():
                    if self._fits(old, field.type):
                        yield {"wrap": path, "key": key}
            elif after.kind == "Literal" and (values := _values_without_match(before, after)):
                yield {"map": path, "values": [[value, BLANK] for value in values]}


def _changes_unit(old: DeclaredField, new: DeclaredField) -> bool:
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
    return [value for value in values if not after.admits_scalar(value)]


def _classes_by_place(snapshot: Snapshot, file: str) -> dict[Keys, str]:
    sites = (site for site in all_sites(snapshot) if site.place.file == file)
    return {
        site.place.keys: site.cls for site in sites if not (site.selector or site.place.subclass)
    }


def _is_text_to_choices(old: Type, new: Type) -> bool:
    """Whether a string has become an enum or a literal, also within a list or a dict."""
    old_kinds, new_kinds = ({part.kind for part in type_.within()} for type_ in (old, new))
    return "str" in old_kinds and new_kinds - old_kinds == {"Literal"}


def advise_on_enums(
    findings: list[BreakingChange],
    baselines: Sequence[Snapshot],
    candidate: Snapshot,
    roots: Sequence[str],
    steps: ForkSteps | None,
) -> None:
    """For each string that has become an enum, say whether all values under ``roots`` fit."""
    enums = {
        finding.path: finding
        for finding in findings
        if finding.rule == "type-narrowed" and finding.is_breaking
        if any(_has_become_enum(finding, baseline, candidate) for baseline in baselines)
    }
    counts: Counter[str] = Counter()
    misfits: dict[str, Counter[str]] = {path: Counter() for path in enums}
    unread: list[CompatError] = []
    classes = [subject.read_as for finding in enums.values() for subject in finding.subjects]
    for root in roots if enums else ():
        parts = corpus.all_parts(root, corpus.files_with(candidate, classes), unread.append)
        parts = corpus.migrated_parts(parts, steps, unread.append) if steps else parts
        for found in corpus.objects_in(parts, candidate):
            for key, field in candidate.classes[found.class_name].items():
                for value in found.values(key) if field.path in enums else ():
                    if value is not None:
                        counts[field.path] += 1
                        _count_misfits(
                            TypedValue(candidate, field.type, value), misfits[field.path]
                        )
    for path, finding in enums.items():
        values, accept = counted(counts[path], "value"), finding.how_to_accept
        if not roots:
            advice = f"give --runs PATH to see whether your stored values fit; if so, {accept}"
        elif misfits[path]:
            advice = f"of {values} in your runs, {misfits[path].total():,} do not fit: "
            advice += f"{some_of(misfits[path])}; add them to the enum, or write a `map` step"
        elif unread:
            files = counted(len(unread), "file")
            advice = f"{values} in your runs fit, but {files} cannot be read: {unread[0]}"
        elif counts[path]:
            advice = f"all {values} in your runs fit; if you have no others, {accept}"
        else:
            advice = f"your runs hold no value of it; if you have no others, {accept}"
        finding.advice = advice


def _has_become_enum(finding: BreakingChange, baseline: Snapshot, candidate: Snapshot) -> bool:
    for subject in finding.subjects:
        old = baseline.classes.get(subject.cls, {}).get(subject.key)
        new = candidate.classes[subject.read_as][subject.key]
        if old and _is_text_to_choices(old.type, new.type):
            return True
    return False


def _count_misfits(typed: TypedValue, counts: Counter[str]) -> None:
    for misfit in typed.misfits():
        text = quoted(misfit.value)
        counts[text if text in counts or len(counts) < _MAX_MISFITS else "others"] += 1
