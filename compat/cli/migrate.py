"""``helm-compat migrate``."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import click

from compat.cli.migrate_account import OWN_NOTES, print_account, print_warnings
from compat.cli.output import format_option, print_json_with_list, print_line, print_table
from compat.cli.progress import shown_progress, worker_options
from compat.cli.run_options import filter_options, paths_argument
from compat.migrate import migrate as migrating
from compat.migrate.report import FileOutcome, MigrationReport
from compat.model.findings import Finding
from compat.model.notes import counted


@click.command()
@paths_argument
@click.option("--out", metavar="DST", help="A folder, a bucket, or an archive such as runs.zip.")
@click.option("--in-place", is_flag=True, help="Replace files, keeping each old one as NAME.orig.")
@click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing.")
@click.option("--lift-data", is_flag=True, help="Copy metadata from references into data.")
@click.option("--layouts", metavar="FILE", help="Your scenarios' layouts. Implies --lift-data.")
@click.option("--update-class-names", is_flag=True, help="Rewrite the names of moved classes.")
@click.option(
    "--steps",
    metavar="FILE",
    help="Your fork's steps. Default: the file that pyproject.toml in this folder names.",
)
@click.option("--no-steps", is_flag=True, help="Do not use the steps that pyproject.toml names.")
@click.option(
    "--against", metavar="SNAPSHOT", help="Check the steps' result by your fork's schema."
)
@click.option(
    "--to",
    metavar="RELEASE",
    help="Write files that this HELM release reads. With --steps, go back through them first.",
)
@click.option(
    "--drop",
    metavar="Class.key",
    multiple=True,
    help="Leave this field out, such as Instance.data. Repeatable; needs --out.",
)
@filter_options
@worker_options
@format_option()
def migrate(paths: tuple[str, ...], output_format: str, no_steps: bool, **options: Any) -> None:
    """Bring a file, a run or a tree to the shape that HELM 0.5.16, or your fork, reads.

    PATH and DST are paths or URLs, such as gs://bucket/runs. DST mirrors a single PATH. With a
    filter or several PATHs, it becomes a benchmark_output that holds only the chosen runs. It is
    safe to stop at any moment; the same command then finishes the job.
    """
    if no_steps and options["steps"]:
        raise click.UsageError("give either --steps or --no-steps")
    options |= {"steps": False} if no_steps else {}
    with shown_progress("Migrating"):
        report = migrating.migrate(paths, **options)
    if output_format == "json":
        print_json_with_list(report.head_json(), "files", map(FileOutcome.as_json, report.files))
    else:
        _print_text(report)
    raise click.exceptions.Exit(int(not report.ok))


def _print_text(report: MigrationReport) -> None:
    print_warnings(report)
    _print_changes(report.files)
    print_account(report)
    notes: dict[tuple[str, str], list[tuple[str, Finding]]] = {}
    for file in report.files:
        for note in file.notes:
            if note.kind not in OWN_NOTES:
                notes.setdefault((note.path, note.message), []).append((file.file, note))
    for (first_file, note), *others in notes.values():
        more = f" (and {counted(len(others), 'other file')})" if others else ""
        print_line(f"note: {first_file}{more}: {note}")
    for file in report.files:
        for change in file.changes:
            if change.kind == "remove":
                print_line(
                    f"removed: {file.file}: {change.path} ({counted(change.count, 'value')})"
                )
        if file.error:
            print_line(f"error: {file.file}: {file.error}")
    words = {"done": "done earlier"}
    totals = ", ".join(
        f"{n:,} {words.get(each, each)}" for each, n in sorted(report.counts.items())
    )
    if report.dry_run:
        print_line(migrating.size_line(report))
    ending = " Dry run: nothing was written." if report.dry_run else ""
    print_line(f"{counted(len(report.files), 'file')}: {totals}.{ending}")


def _print_changes(files: Iterable[FileOutcome]) -> None:
    file_counts: Counter[tuple[str, str, str]] = Counter()
    value_counts: Counter[tuple[str, str, str]] = Counter()
    for file in files:
        for change in file.changes:
            key = change.kind, change.path, change.message
            file_counts[key] += 1
            value_counts[key] += change.count
    if file_counts:
        print_table(
            ("Step", "Files", "Values", "Where", "Change"),
            [
                (key[0], f"{file_counts[key]:,}", f"{value_counts[key]:,}", *key[1:])
                for key in sorted(file_counts)
            ],
        )
        print_line()
