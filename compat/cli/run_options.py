"""The arguments and options that the commands which read runs share."""

from collections.abc import Callable, Iterable

import click

from compat.cli import output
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


def worker_options(command: Command) -> Command:
    scheduler_option = click.option(
        "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler."
    )
    return _with_options(command, (jobs_option, scheduler_option))


def table_options(command: Command) -> Command:
    """The options that say how the result is shown."""
    options = (
        click.option("--table", metavar="NAME", help="Show only the table of this name or title."),
        click.option("--digits", type=int, metavar="N", help="Print scores with N decimals."),
        click.option("--percent", is_flag=True, help="Print scores from 0 to 1 in percent."),
        click.option("--transpose", is_flag=True, help="Swap the table's rows and columns."),
        click.option("--intervals", is_flag=True, help="Put each 95% interval in its cell."),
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
