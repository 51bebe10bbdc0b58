"""``helm-compat schema``."""

from typing import Any

import click

from compat.cli.candidate_options import corpus_option, source_options
from compat.cli.output import print_json


@click.command()
@source_options
@corpus_option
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
    from compat.schemas.snapshot import Snapshot

    result = run.schema(**options)
    if options["json_schema"] is None:
        click.echo(Snapshot(result, "").to_text(), nl=False)
    else:
        print_json(result)
