"""The arguments that the commands which read runs share: paths, filters, conditions, labels."""

import click

from compat.cli.output import Command
from compat.runs.filters import FILTER_NAMES

paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True)

where_option = click.option(
    "--where",
    metavar="CONDITION",
    multiple=True,
    help="Only rows that meet this, such as split=test, data.level>=3 or 'completion!~Sorry*'. "
    "The operators are = != < <= > >=, and ~ !~ with a glob pattern. May be repeated.",
)

labels_option = click.option(
    "--labels",
    metavar="FILE",
    help="A CSV, JSON Lines or Parquet file of your own labels, matched on instance_id. Its other "
    "columns become labels.NAME.",
)


def filter_options(command: Command) -> Command:
    """Add ``--suite``, ``--model`` and the rest. One that is not given is passed on as None."""
    for name in reversed(FILTER_NAMES):
        command = click.option(
            f"--{name}",
            metavar="NAME",
            multiple=True,
            callback=lambda context, option, patterns: patterns or None,
            help=f"Only runs of this {name}. It may be a glob pattern, and may be repeated.",
        )(command)
    return command


def lift_options(command: Command) -> Command:
    """Add ``--lift-data/--no-lift-data`` and ``--layouts``."""
    command = click.option(
        "--layouts",
        metavar="FILE",
        help="A TOML file that says where your own scenarios keep their data among references.",
    )(command)
    return click.option(
        "--lift-data/--no-lift-data",
        default=True,
        show_default=True,
        help="Read the data.* columns of old runs from their references and tags.",
    )(command)
