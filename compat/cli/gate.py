"""The options of ``helm-compat gate`` and ``helm-compat schema``."""

from pathlib import Path
from typing import Any

import click

from compat.cli.output import Command, format_option, print_json
from compat.gate.process import Source
from compat.schemas.snapshot import Snapshot

_SOURCE_OPTIONS = (
    click.option(
        "--source",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder with the package helm, or a checkout with src/helm. "
        "Default: the installed HELM.",
    ),
    click.option(
        "--root",
        metavar="MODULE[:CLASS]",
        multiple=True,
        help="A dataclass in place of HELM's, or a module with HELM's class names. Repeatable.",
    ),
    click.option("--codec", metavar="MODULE", help="A module with from_json and to_json."),
    click.option(
        "--python",
        metavar="PATH",
        help="Run the code with this interpreter and its cattrs and dacite. "
        "Default: the versions that the code declares, installed once into the cache.",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 86_400, min_open=True),
        metavar="SECONDS",
        default=Source.timeout,
        show_default=True,
        help="How long the code may take to import, or to read one document.",
    ),
    click.option(
        "--corpus",
        metavar="PATH",
        multiple=True,
        help="Run files of your own to send through the codec. Repeatable.",
    ),
)


def _source_options(command: Command) -> Command:
    for option in reversed(_SOURCE_OPTIONS):
        command = option(command)
    return command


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
@_source_options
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


@click.command()
@_source_options
@click.option("--release", metavar="VERSION", help="Describe this HELM version, such as 0.4.0.")
@click.option(
    "--json-schema",
    metavar="FILE_NAME",
    help="Print the JSON Schema of this run file, such as scenario_state.json. Without --release "
    "or an option that names code, it describes helm-compat's own current format.",
)
def schema(**options: Any) -> None:
    """Print a snapshot of the dataclasses behind the run files, or a file's JSON Schema."""
    from compat.gate import run

    result = run.schema(**options)
    if options["json_schema"] is None:
        click.echo(Snapshot(result, "").to_text(), nl=False)
    else:
        print_json(result)
