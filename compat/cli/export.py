"""``helm-compat export``."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict

import click

from compat.cli.output import Command, counted, format_option, print_json, print_line
from compat.cli.progress import SECONDS_BETWEEN_LINES
from compat.files.locations import as_location
from compat.model.errors import CompatError
from compat.runs import export as exporting
from compat.runs.folder import RunFolder
from compat.runs.search import find_runs
from compat.runs.tables import TABLES


def _filter_option(name: str) -> Callable[[Command], Command]:
    text = f"Only runs of this {name}; a glob pattern, and may be repeated."
    return click.option(f"--{name}", metavar="NAME", multiple=True, help=text)


@click.command()
@click.argument("path")
@click.option("--out", metavar="FILE", required=True, help="A .csv, .jsonl or .parquet file.")
@click.option("--table", type=click.Choice(list(TABLES)), default="records", show_default=True)
@_filter_option("suite")
@_filter_option("model")
@_filter_option("scenario")
@_filter_option("adapter")
@format_option()
def export(path: str, out: str, table: str, output_format: str, **filters: tuple[str, ...]) -> None:
    """Write the records, instances, stats or runs under PATH as one table.

    data, extra_data and args become columns named by JSON path.
    """
    errors: list[CompatError] = []
    chosen = {name: patterns for name, patterns in filters.items() if patterns}
    runs = find_runs(path, on_error=errors.append, **chosen)
    exported = exporting.export(_with_progress(runs), table, as_location(out), errors.append)
    if not exported.runs and not errors:
        raise CompatError("no matching run found", file=path)
    if output_format == "json":
        failed = [{"file": each.file, "path": each.path, "message": each.reason} for each in errors]
        print_json({"file": out, **asdict(exported), "errors": failed})
    else:
        for note in exported.notes:
            print_line(f"note: {note}")
        for error in errors:
            print_line(f"error: {error}")
        size = f"{counted(exported.rows, 'row')} and {counted(len(exported.columns), 'column')}"
        written = f"{size} from {counted(exported.runs, 'run')}" if exported.runs else "not written"
        print_line(f"{out}: {written}.")
    raise click.exceptions.Exit(int(bool(errors)))


def _with_progress(runs: Iterable[RunFolder]) -> Iterator[RunFolder]:
    last_line = time.monotonic()
    for count, run in enumerate(runs):
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            click.echo(f"Exporting: {counted(count, 'run')} read", err=True)
        yield run
