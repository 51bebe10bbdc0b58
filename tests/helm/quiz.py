"""A scenario whose instances a test supplies, and subclasses of each part of an instance."""

import enum
from dataclasses import dataclass, replace
from functools import cached_property

from helm.benchmark.scenarios.scenario import (
    Input,
    Instance,
    Output,
    Reference,
    Scenario,
    ScenarioSpec,
)

from tests.helm import probes

INSTANCES = {}
SEEN = []


class Quiz(Scenario):
    name = "quiz"
    description = "Whatever the test put in"
    tags = ()

    def __init__(self, key):
        super().__init__()
        self.key = key

    def get_instances(self, output_path):
        probes.LOADS.append(self.key)
        return INSTANCES[self.key]


def quiz(name, instances, method="generation", args=None, **fields):
    INSTANCES[name] = instances
    scenario = ScenarioSpec(f"{__name__}.Quiz", {"key": name})
    return replace(probes.spec(name, method, args, **fields), scenario_spec=scenario)


def question(reply, **fields):
    """The model repeats ``reply``, and "yes" is correct."""
    references = [Reference(Output("zzz"), []), Reference(Output("yes"), ["correct"])]
    return Instance(Input(f"Say {reply}"), references, **{"split": "test"} | fields)


class Watching(probes.GenerationAdapter):
    def adapt(self, instances, parallelism):
        SEEN[:] = instances
        return super().adapt(instances, parallelism)


class Level(str, enum.Enum):
    HARD = "hard"


@dataclass(frozen=True)
class Source:
    page: int


@dataclass(frozen=True)
class RecordInput(Input):
    source: Source = Source(0)
    span: tuple[int, int] = (0, 0)
    hint: str | None = "a default that None must not turn into"

    @cached_property
    def shouted(self):
        return self.text.upper()


@dataclass(frozen=True)
class UnitOutput(Output):
    unit: str = ""


@dataclass(frozen=True)
class VotedReference(Reference):
    votes: int = 0


@dataclass(frozen=True, eq=False)
class GradedInstance(Instance):
    level: Level = Level.HARD


def typed_question():
    reference = VotedReference(UnitOutput("yes", unit="0"), ["correct"], votes=0)
    record = RecordInput("Say yes", source=Source(7), span=(1, 2), hint=None)
    return GradedInstance(record, [reference], "test", data={"a": 1})
