"""``helm-compat gate``."""

from pathlib import Path
from typing import Any

import click

from compat.cli.candidate_options import corpus_option, source_options
from compat.cli.output import format_option


@click.command()
@click.option(
    "--against",
    metavar="BASELINE",
    multiple=True,
    help="A HELM version, a snapshot file, a source folder or a git ref. Repeatable.",
)
@click.option("--since", metavar="VERSION", help="Compare with this and every later HELM version.")
@click.option(
    "--mode",
    type=click.Choice(["backward", "forward", "full"]),
    default="backward",
    show_default=True,
    help="backward: new code reads old files. forward: old code reads new files. full: both.",
)
@source_options
@corpus_option
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The TOML file with accepted findings. Default: pyproject.toml, here or in the source.",
)
@click.option(
    "--steps",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Pass each finding whose values arrive once these migration steps have run. "
    "Default: the file that pyproject.toml names.",
)
@click.option(
    "--write-steps",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Add steps for the findings to this file. What is not certain is commented out.",
)
@click.option(
    "--runs",
    metavar="PATH",
    multiple=True,
    help="Stored runs to try the steps on, and to check a new enum against: a folder, an archive "
    "or a URL. Repeatable.",
)
@click.option(
    "--hook",
    is_flag=True,
    envvar="PRE_COMMIT",
    help="Gate what is being committed or pushed, and pass at once if the schema cannot have "
    "changed. Default: on when pre-commit runs the gate.",
)
@format_option("junit", "markdown", "github")
def gate(output_format: str, hook: bool, **options: Any) -> None:
    """Fail on a change that breaks stored runs, and show a file that it breaks."""
    from compat.cli.gate_report import PRINTERS, print_advice
    from compat.gate.hook import run_hook
    from compat.gate.run import run_gate

    verdict = run_hook(**options) if hook else run_gate(**options)
    if verdict is None:
        click.echo("Nothing that the run files depend on has changed.", err=True)
        return
    PRINTERS[output_format](verdict)
    print_advice(verdict, options["write_steps"])
    raise click.exceptions.Exit(verdict.exit_status)
