"""A reader's results, and its score for each tag."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from compat.conformance.suite.answers import Answer
from compat.conformance.suite.judging import Fault, judge
from compat.conformance.suite.manifest import TAGS, ConformanceCase

Status = Literal["passed", "failed", "known-failure", "unexpected-pass"]


class CaseResult(NamedTuple):
    """How a reader did on one case."""

    case: ConformanceCase
    faults: list[Fault]
    is_known_failure: bool

    @property
    def status(self) -> Status:
        if self.faults:
            return "known-failure" if self.is_known_failure else "failed"
        return "unexpected-pass" if self.is_known_failure else "passed"


class Tally(NamedTuple):
    """How many of some cases a reader passes."""

    passed: int
    total: int

    def __str__(self) -> str:
        return f"{self.passed}/{self.total}"


@dataclass(frozen=True)
class SuiteReport:
    """How a reader did on the cases that were run."""

    reader: str
    results: list[CaseResult]

    @property
    def is_ok(self) -> bool:
        return not (self.with_status("failed") or self.with_status("unexpected-pass"))

    @property
    def overall(self) -> Tally:
        return tally(self.results)

    @property
    def by_tag(self) -> dict[str, Tally]:
        """A case counts under each of its tags."""
        tallies = {tag: tally([r for r in self.results if tag in r.case.tags]) for tag in TAGS}
        return {tag: each for tag, each in tallies.items() if each.total}

    def with_status(self, status: Status) -> list[CaseResult]:
        return [result for result in self.results if result.status == status]


def tally(results: Sequence[CaseResult]) -> Tally:
    return Tally(sum(not result.faults for result in results), len(results))


def score(
    reader: str,
    cases: Sequence[ConformanceCase],
    answers: Iterable[Answer],
    known_failures: Collection[str] = (),
) -> SuiteReport:
    results = [
        CaseResult(case, judge(case, answer), case.id in known_failures)
        for case, answer in zip(cases, answers, strict=True)
    ]
    return SuiteReport(reader, results)
