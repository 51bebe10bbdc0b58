"""``helm-compat summarize``."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from compat.cli import output
from compat.cli.progress import shown_progress
from compat.cli.run_options import (
    METRIC_HELP,
    filter_options,
    jobs_option,
    paths_argument,
    slice_options,
    table_options,
)
from compat.scores.plot import Order, check_plot
from compat.scores.result import Result

Answer = TypeVar("Answer", bound=Result)


@click.command()
@paths_argument
@click.option(
    "--schema",
    metavar="FILE",
    help="A leaderboard schema, in YAML or JSON.  [default: the suite's schema.json]",
)
@click.option("--metric", metavar="NAME", multiple=True, help=METRIC_HELP)
@slice_options
@click.option("--wide", is_flag=True, help="With --by, give each slice a column.")
@click.option("--ranks", is_flag=True, help="Rank the models, with ties where the data allows.")
@click.option("--pairs", is_flag=True, help="As --ranks, and list the difference of each pair.")
@click.option(
    "--check-requests/--no-check-requests",
    default=None,
    help="Count the requests without a proper answer.  "
    "[default: yes, but for leaderboards only if the runs are local and small]",
)
@click.option(
    "--stats-only",
    is_flag=True,
    help="Read only each run's stats.json. It is quick, and gives no counts or intervals.",
)
@filter_options
@jobs_option
@table_options
def summarize(paths: tuple[str, ...], **options: Any) -> None:
    """Print HELM's leaderboards for the runs under each PATH, or metrics by task, slice or rank.

    \b
    Examples:
      helm-compat summarize benchmark_output/runs/v1 --schema schema_lite.yaml
      helm-compat summarize benchmark_output/runs/v1 --metric exact_match
      helm-compat summarize benchmark_output/runs/v1 --metric exact_match --by data.category
      helm-compat summarize benchmark_output/runs/v1 --metric exact_match --ranks
    """
    from compat.scores.summarize import summarize

    print_result(partial(summarize, paths), **options)


def print_result(
    compute: Callable[..., Answer],
    print_text: Callable[[Answer], None] | None = None,
    *,
    plot: str | None,
    plot_title: str | None,
    plot_size: str | None,
    plot_order: Order | None,
    output_format: str,
    **options: Any,
) -> None:
    """Print what ``compute`` gives for the ``options``, and exit.

    ``print_text`` replaces the tables in the text format. The plot is drawn last, so that the
    result is printed even if it cannot be drawn.
    """
    if plot:
        check_plot(plot, plot_size, plot_order)
    with output.collected_remarks() as remarks, shown_progress("Reading"):
        result = compute(on_error=remarks.errors.append, **options)
    remarks.notes += result.notes
    if output_format == "json":
        output.print_json(result.as_json() | remarks.as_json())
    else:
        if output_format == "text" and print_text:
            print_text(result)
        else:
            tables = [result.flat_table()] if output_format == "csv" else result.tables()
            remarks.notes += output.print_tables(tables, output_format)
        remarks.print()
    if plot:
        result.plot(plot, title=plot_title, size=plot_size, order=plot_order)
    raise click.exceptions.Exit(int(bool(remarks.errors)))
