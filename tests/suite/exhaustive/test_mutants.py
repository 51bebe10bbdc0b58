"""The suite's strength: thousands of readers, each wrong in one small way, and each is caught."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import pytest

from compat import (
    ExecutiveSummary,
    Instance,
    ModelCall,
    PerturbationDescription,
    REEvalTrajectory,
    Scenario,
)
from compat.model.file_types import FILE_TYPES
from compat.model.shapes import Free, Items, Leaf, classes_within, field_rules, shape_of
from compat.paths import ABSENT
from compat.values import identical
from scripts.cases.drafts import typed_objects
from scripts.cases.fills import is_constrained
from tests.suite import mutations
from tests.suite.mutations import BY_TYPE, at_any_depth
from tests.suite.readers import CASES, VALID, faults_of
from tests.support import LEGACY, RELEASES, read

MAIN_FILES = [
    "display_predictions.json",
    "display_requests.json",
    "instances.json",
    "per_instance_stats.json",
    "run_spec.json",
    "scenario_state.json",
    "stats.json",
]
FIRST_KEYS = [
    "sample_train",
    "multi_label",
    "model_deployment",
    "num_trials",
    "chain_of_thought_prefix",
]


class Specimen(NamedTuple):
    case: object
    stored: object
    migrated: object
    # A second copy, which a mutant spoils and then restores.
    written: object


@cache
def specimens():
    return [
        Specimen(
            case, read(case.path), case.migrated_path and read(case.migrated_path), read(case.path)
        )
        for case in VALID
    ]


@cache
def objects_by_class():
    found = defaultdict(list)
    for specimen in specimens():
        for typed in typed_objects(specimen.written, specimen.case.file_name):
            found[typed.cls].append((specimen, typed.value))
    return found


def is_caught(cls, key, mutate, where=lambda specimen: True):
    """Whether some case fails a reader that is exact but for this key of this class."""
    for specimen, value in objects_by_class()[cls]:
        old = value.get(key, ABSENT)
        new = mutate(old) if where(specimen) else old
        if new is old or (ABSENT not in (old, new) and identical(old, new)):
            continue
        assign(value, key, new)
        faults = faults_of(specimen.written, specimen.case.file_name, *specimen[1:3])
        assign(value, key, old)
        if faults:
            return True
    return False


def assign(value, key, new):
    value[key] = new
    if new is ABSENT:
        del value[key]


def of_present(mutate):
    return lambda value: value if value is ABSENT or value is None else mutate(value)


def drop(value):
    return ABSENT


def innermost(shape):
    return innermost(shape.item) if isinstance(shape, Items) else shape


def kinds_in(rule):
    """The JSON types that a field holds, at any depth."""
    inner = innermost(rule.shape)
    kinds = list(BY_TYPE) if isinstance(inner, Free) else list(getattr(inner, "declared", ()))
    return [*kinds, rule.shape.container] if isinstance(rule.shape, Items) else kinds


def mutants_of(cls, rule):
    """Every way to spoil this field, by name."""
    yield "drops it", drop
    if rule.has_default and not rule.optional and isinstance(rule.shape, (Leaf, Items)):
        default = rule.default()
        yield "always gives the default", of_present(lambda _: default)
        yield "omits the default", of_present(lambda value: ABSENT if value == default else value)
    if rule.optional or rule.has_default:
        yield "makes one up", lambda value: "made up" if value is ABSENT else value
    for kind in kinds_in(rule):
        if kind is str and is_constrained(cls, rule.name):
            yield "uppers", of_present(at_any_depth(str, str.upper))
            continue
        for name, mutation in BY_TYPE[kind].items():
            yield name, of_present(at_any_depth(kind, mutation))
    if float in kinds_in(rule):
        yield "writes 2 as 2.0", of_present(at_any_depth(int, float))


def is_tried(cls, field, mutant):
    """Leaves out values that are invalid in data, or senseless as a perturbation's parameter."""
    not_finite = "NaN" in mutant or "infinity" in mutant
    if (cls, field) == (Instance, "data"):
        return not (not_finite or mutant in mutations.BOOLEAN)
    if issubclass(cls, PerturbationDescription):
        return not not_finite
    # These files have one record each, so every further value would take a case of its own.
    if cls in (ExecutiveSummary, REEvalTrajectory, Scenario):
        return mutant not in ("takes empty for null", "reads numbers", "makes one up", "uppers")
    return True


# Only our extension writes it, and docs/conformance.md says that no case has it.
NOT_IN_THE_CASES = "model_calls"
FILE_NAMES = sorted({case.file_name for case in CASES})
CLASSES = sorted(
    {cls for name in FILE_NAMES for cls in classes_within(shape_of(FILE_TYPES[name]))}
    - {ModelCall},
    key=lambda cls: cls.__name__,
)


def own_rules(cls):
    """A perturbation class is tried on its parameters; its base has the rest."""
    is_subclass = issubclass(cls, PerturbationDescription) and cls is not PerturbationDescription
    inherited = field_rules(PerturbationDescription) if is_subclass else {}
    left_out = {*inherited, NOT_IN_THE_CASES}
    return [rule for name, rule in field_rules(cls).items() if name not in left_out]


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_a_fault_in_one_field_of_one_class(cls):
    survivors = [
        f"{rule.name}: {name}"
        for rule in own_rules(cls)
        for name, mutate in mutants_of(cls, rule)
        if is_tried(cls, rule.name, name) and not is_caught(cls, rule.name, mutate)
    ]

    assert survivors == []
    assert is_caught(cls, "fork_note", drop), "it may drop unknown keys"
    assert is_caught(cls, "invented", lambda _: None), "it may add a key"


def survivors_among(fields, where):
    """Readers that, in only some documents, drop one field or spoil one kind of value."""
    survivors = [
        f"drops {cls.__name__}.{name}"
        for cls, name in fields
        if not is_caught(cls, name, drop, where)
    ]
    for kind, by_name in BY_TYPE.items():
        places = [
            (cls, name)
            for cls, name in sorted(fields, key=str)
            if kind in kinds_in(field_rules(cls)[name])
        ]
        for name, mutation in by_name.items():
            mutate = of_present(at_any_depth(kind, mutation))
            if places and not any(is_caught(*place, mutate, where) for place in places):
                survivors.append(f"{kind.__name__}: {name}")
    return sorted(survivors)


def fields_of_fixtures(paths):
    """What real runs have, which the cases of the same file or era must have too."""
    return {
        (found.cls, name)
        for path in paths
        for found in typed_objects(read(path), path.name)
        for name in found.value.keys() & field_rules(found.cls).keys()
        if found.value[name] is not None
    }


@pytest.mark.parametrize("file_name", MAIN_FILES)
def test_a_fault_in_one_file(file_name):
    fields = fields_of_fixtures(LEGACY.glob(f"0.5.16/**/{file_name}"))

    assert survivors_among(fields, lambda specimen: specimen.case.file_name == file_name) == []


def era_of(state):
    """The keys by which a reader can tell one era's state from another's."""
    if not isinstance(state, dict) or not state.get("request_states"):
        return None
    has_strings = isinstance(state["request_states"][0]["instance"]["input"], str)
    return has_strings, [key for key in FIRST_KEYS if key in state["adapter_spec"]]


@pytest.mark.parametrize("release", RELEASES)
def test_a_fault_in_one_era(release):
    paths = list(LEGACY.glob(f"{release}/runs/v1/*/scenario_state.json"))
    era = era_of(read(paths[0]))
    of_era = {specimen.case.id for specimen in specimens() if era_of(specimen.stored) == era}
    # Perturbations are the same in every release.
    fields = {
        (cls, name)
        for cls, name in fields_of_fixtures(paths)
        if not issubclass(cls, PerturbationDescription) and name != "perturbation"
    }

    assert survivors_among(fields, lambda specimen: specimen.case.id in of_era) == []
