"""``helm-compat schema``."""

import click

from compat.cli.candidate_options import corpus_option, source_options
from compat.gate.candidate.process import Source, start


@click.command()
@source_options
@corpus_option
@click.option("--release", metavar="VERSION", help="Print the shipped snapshot of a HELM release.")
@click.option("--format", type=click.Choice(["json"]), expose_value=False, hidden=True)
def schema(source: Source, corpora: tuple[str, ...], release: str | None) -> None:
    """Print a snapshot of the dataclasses behind the run files, as JSON."""
    from compat.gate import baselines
    from compat.gate.candidate import recording
    from compat.gate.witnesses import corpus

    if release:
        if source.folder or source.roots or source.codec or corpora:
            raise click.UsageError("--release takes no --source, --root, --codec or --corpus.")
        snapshot = baselines.release(release)
    else:
        with start(source) as process:
            snapshot = recording.record(process, corpus.stored(corpora))
    click.echo(snapshot.to_text(), nl=False)
