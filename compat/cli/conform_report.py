"""The report of ``helm-compat conform``, in each format."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from compat.check.suite.manifest import ConformanceCase, suite_version
from compat.check.suite.scoring import CaseResult, SuiteReport
from compat.cli.output import (
    Case,
    code_span,
    junit_xml,
    print_json,
    print_line,
    print_table,
)
from compat.model.notes import counted

# For people. The JSON and JUnit reports have every fault.
_MOST_FAULTS_SHOWN = 5
_NOW_PASSES = "it passes now; remove it from the file of known failures"


def print_cases(cases: Sequence[ConformanceCase], output_format: str) -> None:
    if output_format == "json":
        print_json({"suite_version": suite_version(), "cases": list(map(_described, cases))})
    else:
        rows = [(case.id, case.file_name, ",".join(case.tags), case.why) for case in cases]
        print_table(["Case", "File", "Tags", "Why it matters"], rows)


def _described(case: ConformanceCase) -> dict[str, Any]:
    return {
        "id": case.id,
        "file_name": case.file_name,
        "tags": case.tags,
        "why": case.why,
        "document": str(case.path),
    }


def _problems(result: CaseResult) -> list[str]:
    """What makes this case fail the run."""
    if result.status == "unexpected-pass":
        return [_NOW_PASSES]
    return list(map(str, result.faults)) if result.status == "failed" else []


def _first_problems(result: CaseResult) -> list[str]:
    problems = _problems(result)
    if len(problems) <= _MOST_FAULTS_SHOWN + 1:
        return problems
    return [*problems[:_MOST_FAULTS_SHOWN], f"and {len(problems) - _MOST_FAULTS_SHOWN} more"]


def _summary(report: SuiteReport) -> str:
    passed, total = report.overall
    parts = [f"{passed} of {counted(total, 'case')} passed"]
    if failed := report.with_status("failed"):
        parts.append(f"{len(failed)} failed")
    if known := report.with_status("known-failure"):
        parts.append(counted(len(known), "known failure"))
    if fixed := report.with_status("unexpected-pass"):
        parts.append(f"{len(fixed)} passed though listed as failing")
    return f"{', '.join(parts)} (suite version {suite_version()})."


def _text(report: SuiteReport) -> None:
    for result in filter(_problems, report.results):
        print_line(f"{result.case.id} ({result.case.file_name}): {result.case.why}")
        for problem in _first_problems(result):
            print_line(f"  {problem}")
        print_line()
    print_table(["Tag", "Passed"], report.by_tag.items())
    print_line()
    print_line(_summary(report))


def _json(report: SuiteReport) -> None:
    cases = [
        _described(result.case)
        | {"status": result.status, "faults": [fault._asdict() for fault in result.faults]}
        for result in report.results
    ]
    print_json(
        {
            "reader": report.reader,
            "suite_version": suite_version(),
            "ok": report.is_ok,
            **report.overall._asdict(),
            "tags": {tag: tally._asdict() for tag, tally in report.by_tag.items()},
            "cases": cases,
        }
    )


def _junit(report: SuiteReport) -> None:
    cases = []
    for result in report.results:
        case = result.case
        known = result.faults if result.status == "known-failure" else []
        output = [case.why, *(f"known failure: {fault}" for fault in known)]
        cases.append(Case(case.tags[0], case.id, _problems(result), output))
    click.echo(junit_xml("helm-compat conform", cases, report.by_tag))


def _markdown(report: SuiteReport) -> None:
    click.echo(f"## helm-compat conform: {'passed' if report.is_ok else 'failed'}\n")
    click.echo(f"{code_span(report.reader)}: {_summary(report)}\n")
    click.echo("| Tag | Passed |\n|---|---|")
    for tag, tally in report.by_tag.items():
        click.echo(f"| {tag} | {tally} |")
    for result in filter(_problems, report.results):
        click.echo(f"\n### {result.case.id}\n\n{result.case.why}\n")
        for problem in _first_problems(result):
            click.echo(f"- {code_span(problem)}")


PRINTERS: dict[str, Callable[[SuiteReport], None]] = {
    "text": _text,
    "json": _json,
    "junit": _junit,
    "markdown": _markdown,
}
