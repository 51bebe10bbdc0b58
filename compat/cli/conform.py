"""``helm-compat conform``."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from compat.check.suite import manifest
from compat.check.suite.conform import CaseResult, ConformReport
from compat.check.suite.conform import conform as score_reader
from compat.check.suite.manifest import ConformanceCase, suite_version
from compat.cli.output import (
    Case,
    code_span,
    format_option,
    junit_xml,
    print_json,
    print_line,
    print_table,
)
from compat.model.notes import counted

# For people. The JSON and JUnit reports have every fault.
_MOST_FAULTS_SHOWN = 5
_NOW_PASSES = "it passes now; remove it from the file of known failures"


def _print_cases(cases: Sequence[ConformanceCase], output_format: str) -> None:
    if output_format == "json":
        print_json({"suite_version": suite_version(), "cases": [case.as_json() for case in cases]})
    else:
        rows = [(case.id, case.file_name, ",".join(case.tags), case.why) for case in cases]
        print_table(["Case", "File", "Tags", "Why it matters"], rows)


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


def _summary(report: ConformReport) -> str:
    passed, total = report.overall
    parts = [f"{passed} of {counted(total, 'case')} passed"]
    if failed := report.with_status("failed"):
        parts.append(f"{len(failed)} failed")
    if known := report.with_status("known-failure"):
        parts.append(counted(len(known), "known failure"))
    if fixed := report.with_status("unexpected-pass"):
        parts.append(f"{len(fixed)} passed though listed as failing")
    return f"{', '.join(parts)} (suite version {suite_version()})."


def _print_text(report: ConformReport) -> None:
    for result in filter(_problems, report.results):
        print_line(f"{result.case.id} ({result.case.file_name}): {result.case.why}")
        for problem in _first_problems(result):
            print_line(f"  {problem}")
        print_line()
    print_table(["Tag", "Passed"], report.by_tag.items())
    print_line()
    print_line(_summary(report))


def _print_junit(report: ConformReport) -> None:
    cases = []
    for result in report.results:
        case = result.case
        known = result.faults if result.status == "known-failure" else []
        output = [case.why, *(f"known failure: {fault}" for fault in known)]
        cases.append(Case(case.tags[0], case.id, _problems(result), output))
    click.echo(junit_xml("helm-compat conform", cases, report.by_tag))


def _print_markdown(report: ConformReport) -> None:
    click.echo(f"## helm-compat conform: {'passed' if report.ok else 'failed'}\n")
    click.echo(f"{code_span(report.reader)}: {_summary(report)}\n")
    click.echo("| Tag | Passed |\n|---|---|")
    for tag, tally in report.by_tag.items():
        click.echo(f"| {tag} | {tally} |")
    for result in filter(_problems, report.results):
        click.echo(f"\n### {result.case.id}\n\n{result.case.why}\n")
        for problem in _first_problems(result):
            click.echo(f"- {code_span(problem)}")


_PRINTERS: dict[str, Callable[[ConformReport], None]] = {
    "text": _print_text,
    "json": lambda report: print_json(report.as_json()),
    "junit": _print_junit,
    "markdown": _print_markdown,
}


@click.command()
@click.option(
    "--codec",
    metavar="MODULE",
    help="A Python reader: a module or .py file with round_trip(text, file_name), or with "
    "from_json(text, cls) and to_json(obj). MODULE:FUNCTION names a round trip function.",
)
@click.option(
    "--command",
    metavar="CMD",
    help="Any program. It gets the file's name as its last argument and the document on standard "
    "input. It prints the document as read and written back, or exits non-zero to refuse it.",
)
@click.option(
    "--root",
    metavar="MODULE",
    help='The module with the classes that from_json takes, or "helm" for the installed HELM\'s.',
)
@click.option(
    "--only",
    metavar="TAG",
    multiple=True,
    help="Run only the cases with this tag, file name or id. Repeatable.",
)
@click.option(
    "--skip",
    metavar="TAG",
    multiple=True,
    help="Leave out the cases with this tag, file name or id. Repeatable.",
)
@click.option(
    "--known-failures",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file with one case id on each line. These cases may fail, and must not pass.",
)
@click.option(
    "--update-known-failures",
    is_flag=True,
    help="Make that file list the cases that fail now.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="SECONDS",
    default=5,
    show_default=True,
    help="How long the reader may take over one case.",
)
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 256),
    help="How many copies of --command run at once.  [default: two for each core, at most 8]",
)
@click.option("--list", "listing", is_flag=True, help="List the cases, and run no reader.")
@click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy all cases and their manifest into this new folder, and run no reader.",
)
@format_option("junit", "markdown")
def conform(listing: bool, export: Path | None, output_format: str, **options: Any) -> None:
    """Score a reader of HELM's files on the conformance cases.

    The reader must write each valid document back with nothing lost, changed or invented, and
    refuse each invalid one. The tags are data, args, adapter, legacy, perturbations, unknown-keys,
    numbers, text and invalid.
    """
    readers = [options[name] is not None for name in ("codec", "command")]
    if [*readers, listing, export is not None].count(True) != 1:
        raise click.UsageError("Give one of --codec, --command, --list and --export.")
    if export:
        if options["only"] or options["skip"]:
            raise click.UsageError("--export copies every case, so it takes no --only or --skip.")
        shutil.copytree(manifest.FOLDER, export)
        print_line(f"Copied {counted(len(manifest.all_cases()), 'case')} to {export}.")
    elif listing:
        if output_format not in ("text", "json"):
            raise click.UsageError("--list prints text or JSON.")
        _print_cases(manifest.select(options["only"], options["skip"]), output_format)
    else:
        report = score_reader(**options)
        _PRINTERS[output_format](report)
        raise click.exceptions.Exit(0 if report.ok else 1)
