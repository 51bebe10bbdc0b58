"""``helm-compat check``."""

from typing import Any

import click

from compat.check import check as checking
from compat.cli.check_report import print_junit, print_text
from compat.cli.output import format_option, print_json
from compat.cli.progress import shown_progress, worker_options
from compat.cli.run_options import filter_options, paths_argument


@click.command()
@paths_argument
@click.option(
    "--against",
    metavar="READER",
    help="A HELM release or a snapshot file. Fail on files that its reader cannot read.",
)
@click.option("--verbose", "-v", is_flag=True, help="List eras, warnings and notes one by one.")
@filter_options
@format_option("junit")
@worker_options
def check(verbose: bool, output_format: str, **options: Any) -> None:
    """Check that files, runs or trees can be read and written back without losing a value.

    Also says which HELM releases can have written them, and warns of what HELM's own reader would
    crash on or drop.
    """
    with shown_progress("Checking"):
        report = checking.check(**options)
    if output_format == "json":
        print_json(report.as_json())
    elif output_format == "junit":
        print_junit(report.files, report.against)
    else:
        print_text(report.files, report.against, verbose)
    raise click.exceptions.Exit(0 if report.ok else 1)
