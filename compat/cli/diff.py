"""``helm-compat diff``."""

from typing import Any

import click

from compat.check.diff import FileDiff
from compat.check.diff import diff as diff_files
from compat.cli.output import format_option, print_json, print_line
from compat.cli.progress import shown_progress
from compat.cli.run_options import filter_options
from compat.model.notes import counted


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    help="How many differences to list for each file. The rest are only counted.",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="X",
    help="Two numbers that are at most this far apart do not differ.",
)
@click.option(
    "--steps",
    metavar="FILE",
    help="A fork's steps file. Only what these steps do not explain is a difference.",
)
@filter_options
@format_option()
def diff(a: str, b: str, output_format: str, **options: Any) -> None:
    """List the differences between two files, runs or trees.

    Both sides are first read into today's file format, so it does not matter which HELM version
    wrote them. Runs are matched by name, records by instance and stats by name, in any order.
    """
    with shown_progress("Comparing"):
        report = diff_files(a, b, **options)
    if output_format == "json":
        print_json(report.as_json())
    else:
        for file in report.files:
            _print_file(file)
        beyond = "" if report.tolerance is None else f" with a tolerance of {report.tolerance:g}"
        files = counted(report.compared, "file")
        print_line(f"{files} compared{beyond}, {len(report.files):,} different.")
    raise click.exceptions.Exit(0 if report.ok else 1)


def _print_file(file: FileDiff) -> None:
    state = counted(file.count, "difference") if file.status == "different" else file.status
    partner = f" from {file.name_in_b}" if file.name_in_b else ""
    print_line(file.error or f"{file.name}: {state}{partner}")
    for found in file.differences:
        about = f", in {found.about}" if found.about else ""
        print_line(f"  {found.kind:<8}{found.path}: {found.summary}{about}")
    if unlisted := file.count - len(file.differences):
        print_line(f"  and {unlisted:,} more; raise --limit to list them")
