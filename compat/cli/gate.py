"""``helm-compat gate``."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from compat.cli.candidate_options import corpus_option, source_options
from compat.cli.output import format_option
from compat.gate.candidate.process import Source, start


@click.command()
@click.option(
    "--against",
    metavar="BASELINE",
    multiple=True,
    help="A HELM release, a snapshot file or a source folder. Repeatable.",
)
@click.option("--since", metavar="RELEASE", help="Compare with this and every later HELM release.")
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
@format_option("junit", "markdown", "github")
def gate(
    source: Source,
    against: tuple[str, ...],
    since: str | None,
    mode: Any,
    corpora: tuple[str, ...],
    config: Path | None,
    output_format: str,
) -> None:
    """Fail on a change that breaks stored runs, and show a file that it breaks."""
    from compat.cli.gate_report import PRINTERS
    from compat.gate import baselines, settings
    from compat.gate.verdict import judge

    if not against and not since:
        raise click.UsageError("Name a baseline with --against or --since.")
    accepted = (
        settings.read_acceptances(config) if config else settings.find_acceptances(source.folder)
    )
    with ExitStack() as processes:
        chosen = [baselines.resolve(name, source, corpora, processes) for name in against]
        chosen += baselines.since(since) if since else []
        verdict = judge(processes.enter_context(start(source)), chosen, mode, corpora, accepted)
    PRINTERS[output_format](verdict)
    raise click.exceptions.Exit(1 if verdict.breaking else 0)
