"""``helm-compat report``."""

from dataclasses import asdict
from typing import Any

import click
from rich import filesize

from compat.cli import output
from compat.cli.progress import shown_progress
from compat.cli.run_options import (
    METRIC_HELP,
    filter_options,
    jobs_option,
    paths_argument,
    slice_options,
)
from compat.model.notes import counted
from compat.report.report import MAX_INSTANCES, MAX_TEXT_MB, PageReport
from compat.report.report import report as write_report
from compat.report.sharing import ColumnCopiesError
from compat.steps.drop import CopiesFoundError

_WHAT_IT_HOLDS = (
    "the page holds the runs' prompts, answers and data, so share it as you would the runs; "
    "--drop Class.key leaves a field out"
)


@click.command()
@paths_argument
@click.option("--out", metavar="FILE.html", required=True, help="The page to write.")
@click.option(
    "--schema",
    metavar="FILE",
    help="A leaderboard schema, in YAML or JSON.  [default: the suite's schema.json]",
)
@click.option(
    "--metric",
    metavar="NAME",
    multiple=True,
    help=f"{METRIC_HELP}  [default: those that summarize shows]",
)
@slice_options
@click.option(
    "--drop",
    metavar="Class.key",
    multiple=True,
    help="Leave a field out of the page, such as Instance.data.patient. Repeatable.",
)
@click.option(
    "--allow-copies",
    is_flag=True,
    help="Write the page even if other fields still hold a dropped value.",
)
@filter_options
@click.option("--title", metavar="TEXT", help="The page's title.")
@click.option("--embed-images", is_flag=True, help="Add the local images that the runs name.")
@click.option(
    "--max-instances",
    metavar="N",
    type=click.IntRange(0),
    default=MAX_INSTANCES,
    show_default=True,
    help="Past this many instances in all, list a sample. Scores always come from all.",
)
@click.option(
    "--max-text-mb",
    metavar="N",
    type=click.FloatRange(0),
    default=MAX_TEXT_MB,
    show_default=True,
    help="The same, for megabytes of distinct text before compression.",
)
@jobs_option
@output.format_option()
def report(paths: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Write the runs under PATH as one offline page, from the leaderboard to each instance.

    The page holds the runs' prompts, answers and data. It opens from disk, and makes no request.

    \b
    Examples:
      helm-compat report benchmark_output/runs/v1 --out report.html
      helm-compat report runs.zip --metric f1_score --drop Instance.data.patient --out report.html
    """
    with output.collected_remarks() as remarks, shown_progress("Reading"):
        try:
            page = write_report(list(paths), on_error=remarks.errors.append, **options)
        except (CopiesFoundError, ColumnCopiesError) as error:
            # A copy is a finding, which has the exit status 1.
            page = None
            remarks.errors.append(error)
    if page:
        remarks.notes += [*page.notes, _WHAT_IT_HOLDS]
    if output_format == "json":
        output.print_json((asdict(page) if page else {"file": None}) | remarks.as_json())
    else:
        remarks.print()
        if page:
            _print_contents(page)
    raise click.exceptions.Exit(int(bool(remarks.errors)))


def _print_contents(page: PageReport) -> None:
    for name, count in page.dropped.items():
        output.print_line(f"Left out {counted(count, 'value')} for {name}.")
    contents = f"{counted(page.runs, 'run')} and {counted(page.instances, 'row')} of instances"
    output.print_line(f"{page.file}: {contents}, {filesize.decimal(page.size)}.")
