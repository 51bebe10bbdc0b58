"""``helm-compat list``."""

from typing import Any

import click

from compat.cli import output
from compat.cli.progress import shown_progress
from compat.cli.run_options import filter_options, paths_argument
from compat.runs import contents


@click.command("list")
@paths_argument
@filter_options
@output.format_option()
def list_contents(output_format: str, **options: Any) -> None:
    """List the suites, releases, models and scenarios under each PATH.

    The names are those that --suite, --model, --scenario, --group and --adapter take. Of a bucket
    or web server, only listings and index files are read.
    """
    with output.collected_remarks() as remarks, shown_progress("Listing"):
        found = contents.list_contents(on_error=remarks.errors.append, **options)
    remarks.notes += found.notes
    if output_format == "json":
        output.print_json(found.as_json() | remarks.as_json())
    else:
        _print_text(found)
        remarks.print()
    raise click.exceptions.Exit(int(bool(remarks.errors)))


def _print_text(found: contents.Contents) -> None:
    tables: dict[tuple[str, ...], list[Any]] = {
        ("Release", "Runs", "Suites", "Path"): [
            (release["name"], release["runs"], ", ".join(release["suites"]), release["path"])
            for release in found.releases
        ],
        ("Suite", "Runs", "Path"): [
            (suite["name"], suite["runs"], suite["path"]) for suite in found.suites
        ],
        ("Model", "Runs"): list(found.models.items()),
        ("Scenario", "Runs"): list(found.scenarios.items()),
        ("Group", "Runs"): list(found.groups.items()),
        ("Adapter", "Runs"): list(found.adapters.items()),
    }
    filled = [(headers, rows) for headers, rows in tables.items() if rows]
    for index, (headers, rows) in enumerate(filled):
        if index:
            click.echo()
        output.print_table(headers, rows)
    if not filled:
        click.echo("No runs.")
