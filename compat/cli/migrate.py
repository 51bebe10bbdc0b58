"""``helm-compat migrate``."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import click

from compat.cli.output import format_option, print_json_with_list, print_line, print_table
from compat.cli.progress import shown_progress
from compat.cli.run_options import filter_options, paths_argument, worker_options
from compat.migrate.migrate import migrate as migrate_files
from compat.migrate.migrate import size_line
from compat.migrate.report import (
    COPY,
    NOT_IN_SOURCE,
    OLDER_COPY,
    UNPARSED,
    FileOutcome,
    MigrationReport,
)
from compat.model.findings import Finding
from compat.model.notes import counted, some_of
from compat.steps.drop_copies import not_checked_message
from compat.steps.losses import AccountEntry

_FILES_NAMED = 50


@click.command()
@paths_argument
@click.option("--out", metavar="DST", help="A folder, a bucket, or an archive such as runs.zip.")
@click.option("--in-place", is_flag=True, help="Replace files, keeping each old one as NAME.orig.")
@click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing.")
@click.option("--restore", is_flag=True, help="Undo --in-place, for files that have not changed.")
@click.option("--delete", is_flag=True, help="Remove runs from DST that the source no longer has.")
@click.option("--lift-data", is_flag=True, help="Copy metadata from references into data.")
@click.option("--layouts", metavar="FILE", help="Your scenarios' layouts. Implies --lift-data.")
@click.option("--update-class-names", is_flag=True, help="Rewrite the names of moved classes.")
@click.option(
    "--steps",
    metavar="FILE",
    help="Your fork's steps. Default: those in ./pyproject.toml, if they run no functions.",
)
@click.option("--no-steps", is_flag=True, help="Do not use the steps that pyproject.toml names.")
@click.option(
    "--against", metavar="SNAPSHOT", help="Check the steps' result by your fork's snapshot."
)
@click.option(
    "--to",
    metavar="VERSION",
    help="Write files that this HELM version reads, going back through your fork's steps first.",
)
@click.option(
    "--drop",
    metavar="Class.key",
    multiple=True,
    help="Leave this field out, such as Instance.data. Repeatable; needs --out.",
)
@click.option(
    "--allow-copies", is_flag=True, help="Write even if other fields still hold a dropped value."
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
        report = migrate_files(paths, **options)
    if output_format == "json":
        print_json_with_list(report.head_json(), "files", map(FileOutcome.as_json, report.files))
    else:
        _print_text(report)
    raise click.exceptions.Exit(int(not report.ok))


def _print_text(report: MigrationReport) -> None:
    # What must be seen before the result is used or shared comes first.
    if warnings := [*_losses(report), *_drop_warnings(report)]:
        for line in (*warnings, ""):
            print_line(line)
    if report.refusal:
        print_line(f"error: {report.refusal}")
        return
    _print_changes(report.files)
    _print_account(report)
    for line in (*_dropped(report), *_notes(report), *_removals_and_errors(report)):
        print_line(line)
    if report.dry_run:
        print_line(size_line(report))
    words = {"done": "done earlier"}
    totals = ", ".join(
        f"{count:,} {words.get(status, status)}" for status, count in sorted(report.counts.items())
    )
    ending = " Dry run: nothing was written." if report.dry_run else ""
    print_line(f"{counted(len(report.files), 'file')}{totals and ': '}{totals}.{ending}")


def _losses(report: MigrationReport) -> Iterator[str]:
    for entry in report.losses:
        yield f"{'loss not ruled out' if entry.is_unchecked else 'loss'}: {entry.path}: {entry}"
    for advice in dict.fromkeys(entry.advice for entry in report.losses):
        yield f"Keep the originals, and {advice}."


def _drop_warnings(report: MigrationReport) -> Iterator[str]:
    for name, count in report.dropped.items():
        if not (count or report.refusal):
            yield f"warning: no file has {name}; check its spelling, and put [] after a list"
    for note, files in _files_by_note(report).items():
        if report.drop and note.kind in (COPY, OLDER_COPY):
            yield f"warning: {some_of(files, 1)}: {note}"


def _dropped(report: MigrationReport) -> Iterator[str]:
    included = "" if report.copies else ", copies included"
    for name, count in report.dropped.items():
        yield f"dropped: {name}: {counted(count, 'value')}{included}"
    if report.not_checked:
        yield not_checked_message(report.not_checked)
    for note, files in _files_by_note(report).items():
        if note.kind == UNPARSED:
            yield f"left out, as --drop cannot look inside: {some_of(files, _FILES_NAMED)}"


def _notes(report: MigrationReport) -> Iterator[str]:
    printed_earlier = (COPY, OLDER_COPY, UNPARSED) if report.drop else ()
    for note, files in _files_by_note(report).items():
        if note.kind == NOT_IN_SOURCE:
            yield from (f"note: {file}: {note}" for file in files)
        elif note.kind not in printed_earlier:
            more = f" (and {counted(len(files) - 1, 'other file')})" if files[1:] else ""
            yield f"note: {files[0]}{more}: {note}"


def _files_by_note(report: MigrationReport) -> dict[Finding, list[str]]:
    files: dict[Finding, list[str]] = {}
    for file in report.files:
        for note in file.notes:
            files.setdefault(Finding(note.kind, note.path, note.message), []).append(file.file)
    return files


def _removals_and_errors(report: MigrationReport) -> Iterator[str]:
    for file in report.files:
        for change in file.changes:
            if change.kind == "remove":
                yield f"removed: {file.file}: {change.path} ({counted(change.count, 'value')})"
        if file.status == "deleted":
            yield f"deleted: {file.file}"
        if file.error:
            yield f"error: {file.file}: {file.error}"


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


def _print_account(report: MigrationReport) -> None:
    if report.account:
        header = ("Your step", "Did", "Values", "Where", "Example")
        print_table(header, [_row(entry) for entry in report.account])
        print_line()
    for entry in report.account:
        if entry.kind == "skipped":
            left = f"step {entry.step} left {counted(entry.count, 'value')} unchanged"
            print_line(
                f"note: {entry.path}: {left}; check its `where`, or the `if` in its function"
            )
        elif entry.loss and entry.declared and not entry.name.startswith("remove "):
            print_line(f"declared loss: {entry.path}: {entry}; the reason: {entry.declared}")


def _row(entry: AccountEntry) -> tuple[str, ...]:
    did = f"{entry.kind}, with loss" if entry.loss and entry.kind != "dropped" else entry.kind
    where = f"{entry.path} -> {_shortened(entry.to, entry.path)}" if entry.to else entry.path
    return f"{entry.step} {entry.name}", did, f"{entry.count:,}", where, entry.example


def _shortened(target: str, path: str) -> str:
    """Without the keys that it shares with ``path``."""
    parents = (f"{path.rsplit('.', up)[0]}." for up in range(1, path.count(".") + 1))
    return target.removeprefix(next(filter(target.startswith, parents), ""))
