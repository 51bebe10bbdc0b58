"""A reader's results, and its score for each tag."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from compat.check.suite import manifest
from compat.check.suite.codecs import ask_codec
from compat.check.suite.commands import ask_command
from compat.check.suite.judging import Answer, Fault, judge
from compat.check.suite.manifest import (
    TAGS,
    ConformanceCase,
    suite_version,
)
from compat.errors import CompatError
from compat.values import one_or_many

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


class PassCount(NamedTuple):
    """How many of some cases a reader passes."""

    passed: int
    total: int

    def __str__(self) -> str:
        return f"{self.passed}/{self.total}"


@dataclass(frozen=True)
class ConformReport:
    """How a ``reader`` did on the cases that were run: one of ``results`` for each."""

    reader: str
    results: list[CaseResult]

    @property
    def ok(self) -> bool:
        """Whether just the known failures failed."""
        return not (self.with_status("failed") or self.with_status("unexpected-pass"))

    @property
    def overall(self) -> PassCount:
        return tally(self.results)

    @property
    def by_tag(self) -> dict[str, PassCount]:
        """A case counts under each of its tags."""
        tallies = {
            tag: tally([result for result in self.results if tag in result.case.tags])
            for tag in TAGS
        }
        return {tag: counts for tag, counts in tallies.items() if counts.total}

    def with_status(self, status: Status) -> list[CaseResult]:
        return [result for result in self.results if result.status == status]

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat conform --format json`` prints."""
        cases = [
            result.case.as_json()
            | {"status": result.status, "faults": [fault._asdict() for fault in result.faults]}
            for result in self.results
        ]
        return {
            "reader": self.reader,
            "suite_version": suite_version(),
            "ok": self.ok,
            **self.overall._asdict(),
            "tags": {tag: counts._asdict() for tag, counts in self.by_tag.items()},
            "cases": cases,
        }


def tally(results: Sequence[CaseResult]) -> PassCount:
    return PassCount(sum(not result.faults for result in results), len(results))


def score(
    reader: str,
    cases: Sequence[ConformanceCase],
    answers: Iterable[Answer],
    known_failures: Collection[str] = (),
) -> ConformReport:
    results = [
        CaseResult(case, judge(case, answer), case.id in known_failures)
        for case, answer in zip(cases, answers, strict=True)
    ]
    return ConformReport(reader, results)


def conform(
    *,
    codec: str | None = None,
    command: str | None = None,
    root: str | None = None,
    only: str | Iterable[str] = (),
    skip: str | Iterable[str] = (),
    known_failures: str | os.PathLike[str] | None = None,
    update_known_failures: bool = False,
    timeout: float = 5,
    jobs: int | None = None,
) -> ConformReport:
    """Score a reader on the conformance cases: a Python ``codec``, or a ``command``.

    Each argument is the command's option of that name. The reader runs in another process, so
    call this under ``if __name__ == "__main__":``. Raises ``CompatError`` if it cannot be started.

    Example::

        report = compat.conform(command="node reader.js", skip="numbers")
        print([result.case.id for result in report.results if result.faults])
    """
    if (codec is None) == (command is None):
        raise CompatError("give one reader: a codec or a command")
    if root and codec is None:
        raise CompatError("--root goes with --codec")
    if update_known_failures and not known_failures:
        raise CompatError("--update-known-failures needs --known-failures FILE")
    if not timeout > 0:
        raise CompatError(f"the timeout must be a number of seconds above 0, not {timeout}")
    cases = manifest.select(one_or_many(only), one_or_many(skip))
    known: Collection[str] = ()
    if known_failures and not update_known_failures:
        known = manifest.read_known_failures(known_failures)
    if command is None:
        answers = ask_codec(codec or "", root, cases, timeout)
    else:
        answers = ask_command(command, cases, timeout, jobs or min(8, 2 * (os.cpu_count() or 1)))
    report = score(codec or command or "", cases, answers, known)
    if not (known_failures and update_known_failures):
        return report
    fails = {result.case.id: bool(result.faults) for result in report.results}
    manifest.write_known_failures(Path(known_failures), fails)
    results = [result._replace(is_known_failure=bool(result.faults)) for result in report.results]
    return ConformReport(report.reader, results)
