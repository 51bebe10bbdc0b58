"""The small HELM with request states, before and after one change of every kind."""

from tests.gate.driver import CODEC, FORK, PERTURBATIONS, RUNNER, edited

STATE = "benchmark/state.py"
BEFORE = """
from dataclasses import dataclass, field
from typing import Literal
from helm.benchmark.runner import AdapterSpec
@dataclass
class Text:
    text: str
@dataclass
class Charge:
    usd: float
@dataclass
class Request:
    prompt: str
    random: str | None = None
    stop_sequences: list[str] | None = None
    echo_prompt: bool = False
    top_p: float = 1.0
@dataclass
class Token:
    text: str
    logprob: float
@dataclass
class GeneratedOutput:
    tokens: list[Token]
@dataclass
class RequestResult:
    completions: list[GeneratedOutput]
    charges: list[Charge]
    request_time: float | None = None
    batch_request_time: float | None = None
@dataclass
class RequestState:
    request: Request
    num_train_instances: int
    result: RequestResult | None = None
@dataclass
class ScenarioState:
    request_states: list[RequestState]
"""
SPECS = """
@dataclass
class ScenarioSpec:
    class_name: str
class Scenario: ...
@dataclass(frozen=True)
class RunSpec:
    scenario_spec: ScenarioSpec
"""
EDITS = [
    (STATE, "", BEFORE),
    (RUNNER, "@dataclass(frozen=True)\nclass RunSpec:\n", SPECS),
]
CHANGES = [
    (STATE, "prompt: str\n", "prompt: Text\n    num_train_instances: int\n"),
    (STATE, "    num_train_instances: int\n    result", "    worker: str\n    result"),
    (STATE, "random: str", "random: list[str]"),
    (STATE, "stop_sequences: list[str]", "stop_sequences: list[Text]"),
    (STATE, "echo_prompt: bool = False", "echo_prompt: Literal['yes', 'no'] = 'no'"),
    (STATE, "top_p: float = 1.0", "top_p: float = 0.9"),
    (STATE, "    logprob: float\n", ""),
    (STATE, "usd: float", "dollars: float"),
    (STATE, "batch_request_time", "cost: float | None = None\n    batch_seconds"),
    (RUNNER, '"chat"', '"dialog"'),
    (PERTURBATIONS, '"typos"', '"slips"'),
    (CODEC, '"typos"', '"slips"'),
]


def before(folder, *edits):
    return edited(
        FORK, folder, *EDITS, ("benchmark/old.py", "", "class Quiz(Scenario): ..."), *edits
    )


def after(folder):
    return edited(
        FORK, folder, *EDITS, ("benchmark/new.py", "", "class Quiz(Scenario): ..."), *CHANGES
    )
