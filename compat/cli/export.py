"""``helm-compat export``."""

import re
from typing import Any

import click

from compat.cli.output import collected_remarks, format_option, print_json, print_line
from compat.cli.progress import shown_progress
from compat.cli.run_options import (
    filter_options,
    labels_option,
    lift_options,
    paths_argument,
    where_option,
    worker_options,
)
from compat.errors import CompatError
from compat.model.notes import counted
from compat.tables import export as exporting
from compat.tables.rows import TABLES


@click.command()
@paths_argument
@click.option("--out", metavar="FILE", required=True, help="A .csv, .jsonl or .parquet file.")
@click.option("--table", type=click.Choice(list(TABLES)), default="records", show_default=True)
@click.option(
    "--columns",
    metavar="NAMES",
    multiple=True,
    help="Only these columns, separated by commas, such as instance_id,data.*,stats.exact_match.",
)
@where_option
@click.option(
    "--metric",
    metavar="NAME",
    multiple=True,
    help="Add this metric's column. MODULE:FUNCTION scores each record with your function, as "
    "stats.FUNCTION. May be repeated.",
)
@labels_option
@lift_options
@filter_options
@worker_options
@format_option()
def export(
    paths: tuple[str, ...], columns: tuple[str, ...], output_format: str, **options: Any
) -> None:
    """Write the records, instances, stats, runs or model calls under PATH as one table.

    Each value in data, extra_data and args becomes a column, named by its JSON path.
    """
    names = [name for text in columns for name in _split_names(text)] if columns else None
    with collected_remarks() as remarks, shown_progress("Exporting"):
        report = exporting.export(paths, columns=names, on_error=remarks.errors.append, **options)
    report.warnings.extend(remarks.notes)
    if output_format == "json":
        print_json(report.as_json() | {"errors": remarks.as_json()["errors"]})
    else:
        _print_text(report, remarks.errors)
    raise click.exceptions.Exit(int(bool(remarks.errors)))


def _split_names(text: str) -> list[str]:
    """The names in a list such as ``run, data["a,b"]``, where a quoted comma ends none."""
    return [name.strip() for name in re.findall(r'(?:"(?:\\.|[^"\\])*"|[^,])+', text)]


def _print_text(report: exporting.ExportReport, errors: list[CompatError]) -> None:
    remarks = {"note": report.notes, "warning": report.warnings, "error": list(map(str, errors))}
    for kind, messages in remarks.items():
        for message in messages:
            print_line(f"{kind}: {message}")
    size = f"{counted(report.rows, 'row')} and {counted(len(report.columns), 'column')}"
    written = f"{size} from {counted(report.runs, 'run')}" if report.runs else "not written"
    print_line(f"{report.file}: {written}.")
