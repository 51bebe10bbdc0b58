"""``helm-compat check``."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import click

from compat.cli.output import (
    Case,
    counted,
    format_option,
    junit_xml,
    print_json,
    print_line,
    print_table,
)
from compat.cli.progress import shown_progress, worker_options
from compat.conformance import check as checking
from compat.conformance.check import FileReport
from compat.files.locations import name_of, parent_of
from compat.model.findings import Finding
from compat.workers import Workers

_MOST_FILE_ROWS = 12
_MOST_FOLDER_ROWS = 30
_WORDS = {"page": "fail to display"}
_VERDICTS = ("ok", "failed", "unreadable")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@format_option("junit")
@worker_options
def check(
    paths: Sequence[str], output_format: str, jobs: int | None, scheduler: str | None
) -> None:
    """Round-trip files, runs or trees through cattrs and dacite.

    Names each file's era, fails if a value is lost or invented, and warns of what stock HELM
    would crash on or drop.
    """
    with shown_progress("Checking") as progress:
        reports = checking.check(paths, Workers(jobs, scheduler, progress))
    verdicts = Counter(report.verdict for report in reports)
    if output_format == "json":
        summary = {"files": len(reports)} | {verdict: verdicts[verdict] for verdict in _VERDICTS}
        print_json({"summary": summary, "files": [report.as_json() for report in reports]})
    elif output_format == "junit":
        click.echo(junit_xml("helm-compat check", [_case(report) for report in reports]))
    else:
        _print_text(reports)
    raise click.exceptions.Exit(int(verdicts["ok"] < len(reports)))


def _case(report: FileReport) -> Case:
    output = [f"stock HELM, {each.kind}: {each}" for each in report.warnings]
    output += [f"note: {each}" for each in report.notes]
    failures = [str(each) for each in report.problems]
    return Case(parent_of(report.file), name_of(report.file), failures, output)


def _print_text(reports: list[FileReport]) -> None:
    _print_overview(reports)
    _print_grouped("Stock HELM 0.5.16 would", reports, lambda report: report.warnings)
    _print_grouped("Notes", reports, lambda report: report.notes)
    print_line()
    for report in reports:
        for problem in report.problems:
            times = f" ({problem.count:,} times)" if problem.count > 1 else ""
            print_line(f"{report.file}: {problem}{times}")
    fine = all(report.verdict == "ok" for report in reports)
    outcome = "nothing lost or invented by cattrs or dacite" if fine else _verdicts(reports)
    print_line(f"{counted(len(reports), 'file')}: {outcome}.")


def _print_overview(reports: list[FileReport]) -> None:
    """A row for each file, folder or era: the finest that makes a short table."""
    if len(reports) <= _MOST_FILE_ROWS:
        rows = [(report.file, report.era or "", report.verdict) for report in reports]
        print_table(("File", "Era", "Verdict"), rows)
        return
    folders: dict[str, list[FileReport]] = {}
    for report in reports:
        folders.setdefault(parent_of(report.file) or ".", []).append(report)
    if len(folders) <= _MOST_FOLDER_ROWS:
        print_table(
            ("Folder", "Era", "Verdict"),
            [(folder, _era(files), _verdicts(files)) for folder, files in folders.items()],
        )
        return
    eras: dict[str, list[list[FileReport]]] = {}
    for files in folders.values():
        eras.setdefault(_era(files), []).append(files)
    print_table(
        ("Era", "Folders", "Verdict"),
        [
            (era, len(eras[era]), _verdicts(report for files in eras[era] for report in files))
            for era in sorted(eras)
        ],
    )


def _era(files: list[FileReport]) -> str:
    # Display files have the shape of whichever release summarized the run.
    own = [each for each in files if not name_of(each.file).startswith(("display_", "instances"))]
    eras = [each.era for each in own or files if each.era]
    return str(reduce(operator.and_, eras)) if eras else ""


def _verdicts(reports: Iterable[FileReport]) -> str:
    counts = Counter(report.verdict for report in reports)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in _VERDICTS if counts[verdict])


def _print_grouped(
    title: str, reports: list[FileReport], findings: Callable[[FileReport], Iterable[Finding]]
) -> None:
    places: dict[str, Counter[str]] = {}
    for report in reports:
        for each in findings(report):
            heading = f"{_WORDS.get(each.kind, each.kind)}: {each.message}"
            place = f"{name_of(report.file)} {each.path}".removesuffix(" $")
            places.setdefault(heading, Counter())[place] += 1
    if places:
        print_line()
        print_line(title)
    for heading, files in sorted(places.items()):
        print_line(f"  {heading}")
        for place, count in sorted(files.items()):
            print_line(f"    {place} ({counted(count, 'file')})")
