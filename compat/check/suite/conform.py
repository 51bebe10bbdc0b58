"""``compat.conform``: judges what a reader did with each case, and gives its score."""

import json
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from compat.check.differences import Difference, differences
from compat.check.round_trip import FAULT_KINDS, is_default, one_sided_fields
from compat.check.suite import manifest
from compat.check.suite.manifest import TAGS, ConformanceCase, suite_version
from compat.check.suite.readers import Answer, ask_codec, ask_command
from compat.errors import CompatError, describe
from compat.model.file_types import FILE_TYPES
from compat.model.shapes import FieldRule
from compat.paths import ABSENT, value_at
from compat.values import identical, unique_keys

Status = Literal["passed", "failed", "known-failure", "unexpected-pass"]


class Fault(NamedTuple):
    """One reason why a case fails. It has a JSON path if it concerns one value."""

    kind: str
    message: str
    path: str | None = None

    def __str__(self) -> str:
        return f"{' '.join(filter(None, [self.kind, self.path]))}: {self.message}"


def judge(case: ConformanceCase, answer: Answer) -> list[Fault]:
    """The case passes if there is no fault."""
    if answer.kind == "refused" and not case.is_valid:
        return []
    if answer.kind != "written":
        return [Fault(answer.kind, str(answer.content))]
    if not case.is_valid:
        return [Fault("accepted", "the document is invalid, and the reader did not refuse it")]
    if not answer.content.strip():
        return [Fault("unreadable", "the reader wrote nothing")]
    stored = json.loads(case.text)
    migrated = json.loads(case.migrated_path.read_bytes()) if case.migrated_path else None
    try:
        written = json.loads(answer.content, object_pairs_hook=unique_keys)
        return faults_of(written, case.file_name, stored, migrated)
    except (ValueError, RecursionError, OverflowError) as error:
        return [Fault("unreadable", f"the reader's output is not one JSON document: {error}")]


def faults_of(written: Any, file_name: str, stored: Any, migrated: Any = None) -> list[Fault]:
    """How ``written`` differs from the closer of the document's right forms."""
    forms = [stored] if migrated is None else [stored, migrated]
    return min((_compare(form, written, file_name, forms) for form in forms), key=len)


def _compare(expected: Any, written: Any, file_name: str, forms: list[Any]) -> list[Fault]:
    found = differences(expected, written)
    rules = dict(one_sided_fields(expected, written, FILE_TYPES[file_name])) if found else {}
    faults = []
    for difference in found:
        rule = rules.get(difference.keys)
        if not (rule and _is_allowed(difference, rule, forms[0], forms[-1])):
            kind = FAULT_KINDS[difference.kind]
            faults.append(Fault(kind, _summary(difference, forms[-1]), difference.path))
    return faults


def _is_allowed(difference: Difference, rule: FieldRule, stored: Any, migrated: Any) -> bool:
    """A declared field may come or go where its absence says the same as its value."""
    if difference.kind == "removed":
        if rule.optional:
            return difference.before is None
        # A reader may migrate in part, and leave out a key that only migration adds.
        parent = value_at(stored, difference.keys[:-1])
        return rule.has_default and isinstance(parent, dict) and rule.name not in parent
    if (meant := value_at(migrated, difference.keys)) is not ABSENT:
        # Today's default is wrong where the old release meant something else.
        return not (rule.required or rule.optional) and identical(meant, difference.after)
    return is_default(difference.after, rule)


def _summary(difference: Difference, migrated: Any) -> str:
    if difference.kind == "added" and (meant := value_at(migrated, difference.keys)) is not ABSENT:
        return f"{describe(difference.after)}, where the old file means {describe(meant)}"
    return difference.summary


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
        return _pass_count(self.results)

    @property
    def by_tag(self) -> dict[str, PassCount]:
        """A case counts under each of its tags."""
        by_tag = {
            tag: _pass_count([result for result in self.results if tag in result.case.tags])
            for tag in TAGS
        }
        return {tag: counts for tag, counts in by_tag.items() if counts.total}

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


def _pass_count(results: Sequence[CaseResult]) -> PassCount:
    return PassCount(sum(not result.faults for result in results), len(results))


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
    cases = manifest.select(only, skip)
    known: Collection[str] = ()
    if known_failures and not update_known_failures:
        known = manifest.read_known_failures(known_failures)
    if command is None:
        answers = ask_codec(codec or "", root, cases, timeout)
    else:
        answers = ask_command(command, cases, timeout, jobs or min(8, 2 * (os.cpu_count() or 1)))
    faults = {case: judge(case, answer) for case, answer in zip(cases, answers, strict=True)}
    if known_failures and update_known_failures:
        known = {case.id for case in cases if faults[case]}
        manifest.write_known_failures(Path(known_failures), cases, known)
    results = [CaseResult(case, faults[case], case.id in known) for case in cases]
    return ConformReport(codec or command or "", results)
