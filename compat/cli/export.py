"""``helm-compat export``."""

import re
from collections.abc import Callable
from dataclasses import asdict

import click

from compat.cli.output import Command, counted, format_option, print_json, print_line
from compat.cli.progress import shown_progress, worker_options
from compat.files.locations import as_location
from compat.model.errors import CompatError
from compat.runs import export as exporting
from compat.runs.search import find_runs
from compat.runs.table_request import TABLES, TableRequest
from compat.workers import Workers

# A comma inside a quoted key, as in data["a,b"], does not end the name.
_COLUMN_NAME = re.compile(r'(?:"(?:\\.|[^"\\])*"|[^,])+')


def _filter_option(name: str) -> Callable[[Command], Command]:
    text = f"Only runs of this {name}. It may be a glob pattern, and may be repeated."
    return click.option(f"--{name}", metavar="NAME", multiple=True, help=text)


@click.command()
@click.argument("path")
@click.option("--out", metavar="FILE", required=True, help="A .csv, .jsonl or .parquet file.")
@click.option("--table", type=click.Choice(list(TABLES)), default="records", show_default=True)
@click.option(
    "--columns",
    metavar="NAMES",
    multiple=True,
    help="Only these columns, separated by commas, such as instance_id,data.*,stats.exact_match.",
)
@click.option("--lift-data", is_flag=True, help="Fill data from references, as migrate does.")
@click.option("--layouts", metavar="FILE", help="Your scenarios' layouts. Implies --lift-data.")
@_filter_option("suite")
@_filter_option("model")
@_filter_option("scenario")
@_filter_option("adapter")
@worker_options
@format_option()
def export(
    path: str,
    out: str,
    table: str,
    columns: tuple[str, ...],
    lift_data: bool,
    layouts: str | None,
    jobs: int | None,
    scheduler: str | None,
    output_format: str,
    **filters: tuple[str, ...],
) -> None:
    """Write the records, instances, stats or runs under PATH as one table.

    Each value in data, extra_data and args becomes a column, named by its JSON path.
    """
    names = [name.strip() for each in columns for name in _COLUMN_NAME.findall(each)]
    request = TableRequest.of(table, names if columns else None, lift_data, layouts)
    errors: list[CompatError] = []
    chosen = {name: patterns for name, patterns in filters.items() if patterns}
    why_empty: list[CompatError] = []
    runs = find_runs(path, on_error=errors.append, _on_empty=why_empty.append, **chosen)
    with shown_progress("Exporting") as progress:
        workers = Workers(jobs, scheduler, progress)
        exported = exporting.export(runs, request, as_location(out), workers, errors.append)
    if not exported.runs and not errors:
        raise why_empty[0] if why_empty else CompatError("no matching run found", file=path)
    if output_format == "json":
        failed = [{"file": each.file, "path": each.path, "message": each.reason} for each in errors]
        print_json({"file": out, **asdict(exported), "errors": failed})
    else:
        _print_text(exported, errors, out)
    raise click.exceptions.Exit(int(bool(errors)))


def _print_text(exported: exporting.Exported, errors: list[CompatError], out: str) -> None:
    failures = list(map(str, errors))
    remarks = {"note": exported.notes, "warning": exported.warnings, "error": failures}
    for kind, messages in remarks.items():
        for message in messages:
            print_line(f"{kind}: {message}")
    size = f"{counted(exported.rows, 'row')} and {counted(len(exported.columns), 'column')}"
    written = f"{size} from {counted(exported.runs, 'run')}" if exported.runs else "not written"
    print_line(f"{out}: {written}.")
