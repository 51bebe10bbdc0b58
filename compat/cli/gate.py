"""The commands `schema` and `gate`."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Any

import click

from compat.cli.output import format_option
from compat.gate.process import Source, start

_corpus_option = click.option(
    "--corpus",
    "corpora",
    metavar="PATH",
    multiple=True,
    help="Run files of your own to send through the codec. Repeatable.",
)


def _source_options(command: Callable[..., None]) -> Callable[..., None]:
    @click.option(
        "--source",
        "folder",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder with the package helm, or a checkout with src/helm. "
        "Default: the installed HELM.",
    )
    @click.option(
        "--root",
        "roots",
        metavar="MODULE[:CLASS]",
        multiple=True,
        help="A dataclass in place of HELM's, or a module with HELM's class names. Repeatable.",
    )
    @click.option("--codec", metavar="MODULE", help="A module with from_json and to_json.")
    @click.option(
        "--python",
        metavar="PATH",
        default=sys.executable,
        help="The interpreter, and so the cattrs and dacite, to run the code with.",
    )
    @click.option(
        "--timeout",
        type=click.FloatRange(0, 86_400, min_open=True),
        metavar="SECONDS",
        default=Source.timeout,
        show_default=True,
        help="How long the code may take to import, or to read one document.",
    )
    @wraps(command)
    def with_source(**options: Any) -> None:
        names = ("folder", "roots", "codec", "python", "timeout")
        command(Source(**{name: options.pop(name) for name in names}), **options)

    return with_source


@click.command()
@_source_options
@_corpus_option
@click.option("--release", metavar="VERSION", help="Print the shipped snapshot of a HELM release.")
@click.option("--format", type=click.Choice(["json"]), expose_value=False, hidden=True)
def schema(source: Source, corpora: tuple[str, ...], release: str | None) -> None:
    """Print a snapshot of the dataclasses behind the run files, as JSON."""
    from compat.gate import baselines, corpus, recording

    if release:
        if source.folder or source.roots or source.codec or corpora:
            raise click.UsageError("--release takes no --source, --root, --codec or --corpus.")
        snapshot = baselines.release(release)
    else:
        with start(source) as process:
            snapshot = recording.record(process, corpus.stored(corpora))
    click.echo(snapshot.to_text(), nl=False)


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
@_source_options
@_corpus_option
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
