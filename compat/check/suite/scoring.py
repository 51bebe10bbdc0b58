"""A reader's results, and its score for each tag."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from compat.check.suite.codec_worker import ask_codec
from compat.check.suite.commands import ask_command
from compat.check.suite.judging import Answer, Fault, judge
from compat.check.suite.known_failures import read_known_failures, update_known_failures
from compat.check.suite.manifest import TAGS, ConformanceCase
from compat.errors import CompatError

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


def conform(
    cases: Sequence[ConformanceCase],
    *,
    codec: str | None = None,
    root: str | None = None,
    command: str | None = None,
    timeout: float = 5,
    jobs: int | None = None,
    known_failures: Path | None = None,
    update: bool = False,
) -> SuiteReport:
    """Run a Python ``codec`` or a ``command`` on the cases, and score what it gives back.

    With ``update``, the file of ``known_failures`` is made to list the cases that fail now. Raises
    ``CompatError`` if the reader cannot be started.
    """
    if not timeout > 0:
        raise CompatError(f"the timeout must be a number of seconds above 0, not {timeout}")
    known = read_known_failures(known_failures) if known_failures and not update else frozenset()
    if command is None:
        answers = ask_codec(codec or "", root, cases, timeout)
    else:
        answers = ask_command(command, cases, timeout, jobs or min(8, 2 * (os.cpu_count() or 1)))
    report = score(codec or command or "", cases, answers, known)
    if not (known_failures and update):
        return report
    update_known_failures(known_failures, {r.case.id: bool(r.faults) for r in report.results})
    results = [result._replace(is_known_failure=bool(result.faults)) for result in report.results]
    return SuiteReport(report.reader, results)
