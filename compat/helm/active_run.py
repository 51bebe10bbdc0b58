"""The run that this thread is carrying out, for patched code that HELM does not hand it to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compat.errors import CompatError


class Evaluation(NamedTuple):
    """What one metric made of a scenario state, and a way to have it score another."""

    scenario_state: Any
    result: Any
    evaluate: Callable[[Any], Any]


@dataclass
class ActiveRun:
    """A run between the start and the end of ``Runner.run_one``."""

    spec: Any
    # Its `ModelCalls`, and the folder of the instance cache if it uses that.
    calls: Any
    instance_cache: str | None = None
    # Gets the run and its request states, once the adapter has made them.
    before_requests: Callable[["ActiveRun", list[Any]], None] = lambda run, states: None
    has_adapter: bool = False
    rests_on_placeholders: bool = False
    evaluations: list[Evaluation] = field(default_factory=list)

    def record(self, evaluation: Evaluation) -> None:
        # The REEval runner scores many scenario states, and only the latest is of use.
        state = evaluation.scenario_state
        self.evaluations = [*(e for e in self.evaluations if e.scenario_state is state), evaluation]


ACTIVE_RUN: ContextVar[ActiveRun | None] = ContextVar("active_run", default=None)


@contextmanager
def running(run: ActiveRun) -> Iterator[None]:
    token = ACTIVE_RUN.set(run)
    try:
        yield
    finally:
        ACTIVE_RUN.reset(token)


def current_run() -> ActiveRun:
    if (run := ACTIVE_RUN.get()) is None:
        raise CompatError("this metric works only in HELM's runner, after `helm-compat enable`")
    return run
