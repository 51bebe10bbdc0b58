"""``helm-compat check``."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import click

from compat.check.check import FOLDER_FINDINGS, VERDICTS, FileReport, by_folder, era_of
from compat.check.check import check as check_files
from compat.cli.output import Case, format_option, junit_xml, print_json, print_line, print_table
from compat.cli.progress import shown_progress
from compat.cli.run_options import filter_options, paths_argument, worker_options
from compat.model.findings import Finding
from compat.model.notes import counted
from compat.schemas.predictions import is_sure_crash
from compat.schemas.releases import newest, releases
from compat.storage.file_names import is_leaderboard_file
from compat.storage.urls import name_of, parent_of

_MOST_ROWS = 30
_WHAT_WAS_CHECKED = "each was read and written back, and no value was lost or invented"
_HARMS = {
    "crash": "crash on",
    "media": "need the media of",
    "drop": "drop values from",
    "change": "change values of",
    "misread": "misread",
    "page": "fail to display",
}


def _print_junit(reports: list[FileReport], against: str | None) -> None:
    cases = []
    for report in reports:
        output = [f"{against or 'stock HELM'}, {found.kind}: {found}" for found in report.warnings]
        output += [f"note: {note}" for note in report.notes]
        failures = [str(problem) for problem in report.problems]
        cases.append(Case(parent_of(report.file), name_of(report.file), failures, output))
    click.echo(junit_xml("helm-compat check", cases))


def _print_text(reports: list[FileReport], against: str | None, verbose: bool) -> None:
    files, reader = counted(len(reports), "file"), _reader(against)
    if all(report.verdict == "ok" for report in reports):
        passed = f"{reader} can read them" if against else _WHAT_WAS_CHECKED
        print_line(f"OK. {files}: {passed}.")
    else:
        print_line(f"FAILED. {files}: {_verdicts(reports)}.")
    for report in reports:
        for problem in report.problems:
            times = f" ({problem.count:,} times)" if problem.count > 1 else ""
            print_line(f"{report.file}: {problem}{times}")
    _print_eras(reports)
    harmed = Counter(kind for report in reports for kind in set(map(_harm, report.warnings)))
    harms = [f"{text} {counted(harmed[k], 'file')}" for k, text in _HARMS.items() if harmed[k]]
    if harms:
        print_line(f"Warning: {reader} itself would {', '.join(harms)}.")
    _print_warnings_about_runs(reports)
    print_line(_next_step(reports, against))
    if verbose:
        print_line()
        _print_overview(reports)
        _print_grouped(f"Warnings about {reader}", reports, lambda report: report.warnings)
        _print_grouped("Notes", reports, lambda report: report.notes)
    elif any(report.warnings or report.notes for report in reports):
        print_line("Add --verbose to see each warning and note with its JSON path.")


def _harm(warning: Finding) -> str:
    return "media" if warning.kind == "crash" and not is_sure_crash(warning) else warning.kind


def _print_eras(reports: list[FileReport]) -> None:
    # A leaderboard's tables look the same in nearly every release.
    dated = [report for report in reports if report.era and not is_leaderboard_file(report.file)]
    eras = {era_of(folder) for folder in by_folder(dated).values()} - {""}
    if len(eras) == 1:
        print_line(f"Written by HELM {eras.pop()}.")
    elif eras:
        order = {version: number for number, version in enumerate(releases())}
        ends = sorted(
            (end for era in eras for end in era.split("-")), key=lambda v: order.get(v, -1)
        )
        print_line(f"Written by HELM versions from {ends[0]} to {ends[-1]}.")


def _print_warnings_about_runs(reports: list[FileReport]) -> None:
    places: dict[str, list[str]] = {}
    for report in reports:
        for finding in report.warnings:
            if finding.kind in FOLDER_FINDINGS:
                places.setdefault(finding.message, []).append(parent_of(report.file) or ".")
    for message, (first, *others) in places.items():
        more = f" (and {counted(len(others), 'other folder')})" if others else ""
        print_line(f"Warning: {first}{more}: {message}.")


def _reader(against: str | None) -> str:
    name = against or newest().label
    return f"HELM {name}" if name in releases() else f"the reader of {name}"


def _next_step(reports: list[FileReport], against: str | None) -> str:
    problems = {problem.kind for report in reports for problem in report.problems}
    migrate = "helm-compat migrate PATH --out NEW_FOLDER"
    if any(report.verdict == "unreadable" for report in reports):
        return "Next: repair the unreadable files, or copy them again from their source."
    if "rounded" in problems:
        return "Next: put those numbers in quotes, or keep the files as they are."
    if problems - _HARMS.keys():
        return "Next: keep the original files, and report this as a fault of helm-compat."
    if problems and against in releases():
        return f"Next: `{migrate} --to {against}` converts what that version can hold."
    if problems:
        return f"Next: correct these values, or convert the files with `{migrate} --steps FILE`."
    if not against and (outdated := sum(report.needs_migration for report in reports)):
        return (
            f"Next: `{migrate}` brings {counted(outdated, 'file')} up to date for {_reader(None)}."
        )
    if any(report.warnings for report in reports):
        return "Next: read these files with helm-compat, which keeps every value."
    return f"Nothing to do: {_reader(against)} reads everything as it is."


def _print_overview(reports: list[FileReport]) -> None:
    """A row for each file or, where that would be long, for each folder."""
    if len(reports) <= _MOST_ROWS:
        rows = [(report.file, str(report.era or ""), report.verdict) for report in reports]
        print_table(("File", "Era", "Verdict"), rows)
    else:
        rows = [
            (name, era_of(files), _verdicts(files)) for name, files in by_folder(reports).items()
        ]
        print_table(("Folder", "Era", "Verdict"), rows)


def _verdicts(reports: Iterable[FileReport]) -> str:
    counts = Counter(report.verdict for report in reports)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])


def _print_grouped(
    title: str, reports: list[FileReport], findings: Callable[[FileReport], Iterable[Finding]]
) -> None:
    places: dict[str, Counter[str]] = {}
    for report in reports:
        for finding in findings(report):
            place = f"{name_of(report.file)} {finding.path}".removesuffix(" $")
            places.setdefault(f"{finding.kind}: {finding.message}", Counter())[place] += 1
    if places:
        print_line()
        print_line(title)
    for heading, files in sorted(places.items()):
        print_line(f"  {heading}")
        for place, count in sorted(files.items()):
            print_line(f"    {place} ({counted(count, 'file')})")


@click.command()
@paths_argument
@click.option(
    "--against",
    metavar="READER",
    help="A HELM version or a snapshot file. Fail on files that its reader cannot read.",
)
@click.option("--verbose", "-v", is_flag=True, help="List eras, warnings and notes one by one.")
@filter_options
@format_option("junit")
@worker_options
def check(verbose: bool, output_format: str, **options: Any) -> None:
    """Check that files, runs or trees can be read and written back without losing a value.

    Also says which HELM versions can have written them, and warns of what HELM's own reader would
    crash on or drop.
    """
    with shown_progress("Checking"):
        report = check_files(**options)
    if output_format == "json":
        print_json(report.as_json())
    elif output_format == "junit":
        _print_junit(report.files, report.against)
    else:
        _print_text(report.files, report.against, verbose)
    raise click.exceptions.Exit(0 if report.ok else 1)
