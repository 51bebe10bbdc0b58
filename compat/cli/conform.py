"""``helm-compat conform``."""

import shutil
from pathlib import Path
from typing import Any

import click

from compat.cli.output import format_option, print_line
from compat.model.notes import counted


@click.command()
@click.option(
    "--codec",
    metavar="MODULE",
    help="A Python reader: a module or .py file with round_trip(text, file_name), or with "
    "from_json(text, cls) and to_json(obj). MODULE:FUNCTION names a round trip function.",
)
@click.option(
    "--command",
    metavar="CMD",
    help="Any program. It gets the file's name as its last argument and the document on standard "
    "input. It prints the document as read and written back, or exits non-zero to refuse it.",
)
@click.option(
    "--root",
    metavar="MODULE",
    help='The module with the classes that from_json takes, or "helm" for the installed HELM\'s.',
)
@click.option(
    "--only",
    metavar="TAG",
    multiple=True,
    help="Run only the cases with this tag, file name or id. Repeatable.",
)
@click.option(
    "--skip",
    metavar="TAG",
    multiple=True,
    help="Leave out the cases with this tag, file name or id. Repeatable.",
)
@click.option(
    "--known-failures",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file with one case id on each line. These cases may fail, and must not pass.",
)
@click.option(
    "--update-known-failures",
    "update",
    is_flag=True,
    help="Make that file list the cases that fail now.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="SECONDS",
    default=5,
    show_default=True,
    help="How long the reader may take over one case.",
)
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 256),
    help="How many copies of --command run at once.  [default: two for each core, at most 8]",
)
@click.option("--list", "listing", is_flag=True, help="List the cases, and run no reader.")
@click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy all cases and their manifest into this new folder, and run no reader.",
)
@format_option("junit", "markdown")
def conform(
    codec: str | None,
    command: str | None,
    root: str | None,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    known_failures: Path | None,
    update: bool,
    listing: bool,
    export: Path | None,
    output_format: str,
    **limits: Any,
) -> None:
    """Score a reader of HELM's files on the conformance cases.

    The reader must write each valid document back with nothing lost, changed or invented, and
    refuse each invalid one. The tags are data, args, adapter, legacy, perturbations, unknown-keys,
    numbers, text and invalid.
    """
    from compat.check.suite import manifest, scoring
    from compat.cli import conform_report

    if [codec is not None, command is not None, listing, export is not None].count(True) != 1:
        raise click.UsageError("Give one of --codec, --command, --list and --export.")
    if root and codec is None:
        raise click.UsageError("--root goes with --codec.")
    if update and not known_failures:
        raise click.UsageError("--update-known-failures needs --known-failures FILE.")
    if export:
        if only or skip:
            raise click.UsageError("--export copies every case, so it takes no --only or --skip.")
        shutil.copytree(manifest.FOLDER, export)
        return print_line(f"Copied {counted(len(manifest.all_cases()), 'case')} to {export}.")
    cases = manifest.select(only, skip)
    if listing:
        if output_format not in ("text", "json"):
            raise click.UsageError("--list prints text or JSON.")
        return conform_report.print_cases(cases, output_format)

    report = scoring.conform(
        cases,
        codec=codec,
        root=root,
        command=command,
        known_failures=known_failures,
        update=update,
        **limits,
    )
    conform_report.PRINTERS[output_format](report)
    raise click.exceptions.Exit(0 if report.is_ok else 1)
