"""The options that ``summarize`` and ``compare`` share."""

import click

from compat.cli.output import Command


def slice_options(command: Command) -> Command:
    command = click.option(
        "--layouts",
        metavar="FILE",
        help="A TOML file that says where your own scenarios keep their data among references.",
    )(command)
    command = click.option(
        "--lift-data/--no-lift-data",
        default=True,
        show_default=True,
        help="For --by data.*, read the data of old runs from their references and tags.",
    )(command)
    return click.option(
        "--by",
        metavar="COLUMN",
        multiple=True,
        help="Slice by a column of the instances table, such as data.category. May be repeated.",
    )(command)
