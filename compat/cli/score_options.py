"""The options and the printing that ``summarize`` and ``compare`` share."""

from collections.abc import Callable, Iterable

import click

from compat.cli import output
from compat.cli.output import Command
from compat.cli.run_options import labels_option, lift_options, where_option

METRIC_HELP = (
    "A stat such as exact_match, a numeric column such as annotations.judge.score, or "
    "module:function to score each record. May be repeated."
)


def _with_options(command: Command, options: Iterable[Callable[[Command], Command]]) -> Command:
    for option in reversed(list(options)):
        command = option(command)
    return command


def slice_options(command: Command) -> Command:
    """The options that choose, divide and join instances."""
    by_option = click.option(
        "--by",
        metavar="COLUMN",
        multiple=True,
        help="Slice by a column or setting, such as data.category or temperature. May be repeated.",
    )
    cluster_option = click.option(
        "--cluster",
        metavar="COLUMN",
        help="Treat instances with one value in this column, such as data.passage, as related.",
    )
    options = by_option, where_option, labels_option, cluster_option, lift_options
    return _with_options(command, options)


jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(1), help="Processes to use.  [default: every usable core]"
)


def table_options(command: Command) -> Command:
    """The options that say how the result is shown."""
    options = (
        click.option("--table", metavar="NAME", help="Show only the table of this name or title."),
        output.style_options,
        click.option("--plot", metavar="FILE", help="Also draw it to a .png, .svg or .pdf file."),
        click.option("--plot-title", metavar="TEXT", help="The plot's title."),
        click.option("--plot-size", metavar="WxH", help="The plot's size in inches, such as 8x5."),
        click.option(
            "--plot-order",
            type=click.Choice(["best", "name", "table"]),
            help="The order of the plot's rows.  [default: table]",
        ),
        output.format_option("csv", "markdown", "latex"),
    )
    return _with_options(command, options)
