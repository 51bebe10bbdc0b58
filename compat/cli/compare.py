"""``helm-compat compare``."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from compat.cli import output
from compat.cli.output import print_line
from compat.cli.run_options import (
    METRIC_HELP,
    filter_options,
    jobs_option,
    slice_options,
    table_options,
)
from compat.cli.summarize import print_result
from compat.model.notes import counted
from compat.tables.render import ResultTable

if TYPE_CHECKING:
    from compat.scores.compare import Comparison


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--metric", metavar="NAME", required=True, multiple=True, help=METRIC_HELP)
@slice_options
@click.option(
    "--pair-by",
    type=click.Choice(["id", "input"]),
    default="id",
    show_default=True,
    help="What ties an instance of A to one of B. Use input where the ids were shuffled.",
)
@click.option(
    "--ignore-inputs", is_flag=True, help="Pair instances by id even where their inputs differ."
)
@click.option(
    "--ignore-arg",
    "ignore_args",
    metavar="NAME",
    multiple=True,
    help="Pair runs although this argument of their scenario differs. May be repeated.",
)
@click.option("--a-model", metavar="NAME", help="Use only this model's runs under A.")
@click.option("--b-model", metavar="NAME", help="Use only this model's runs under B.")
@filter_options
@click.option(
    "--schema",
    metavar="FILE",
    help="A leaderboard schema, for the metric's scale and for --group.  [default: the suite's]",
)
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    help="How many changed scores and settings to list as text. JSON has them all.",
)
@jobs_option
@table_options
def compare(limit: int, **options: Any) -> None:
    """Give B minus A in a metric, with a paired 95% interval and the causes of the changes.

    A and B are two runs, or two folders of runs, which are paired by task.
    """
    from compat.scores.compare import compare

    def print_text(result: "Comparison") -> None:
        _print_comparison(result, limit)
        for other in result.others:
            print_line()
            _print_comparison(other, limit)

    print_result(compare, print_text if options["table"] is None else None, **options)


def _print_comparison(result: "Comparison", limit: int) -> None:
    for line in result.headline():
        print_line(line)
    if result.slices:
        table = result.difference_table()
        _print_table(replace(table, title="", caption="", rows=table.rows[:-1]))
    settings = result.settings_table()
    _print_table(settings, limit)
    if not settings.rows:
        print_line()
        if any(result.differing[part] for part in ("input", "references", "prompt")):
            print_line("The run specs are the same, and yet the instances or prompts are not.")
        else:
            print_line("The run specs do not differ.")
    if not result.pairs:
        return
    _print_table(result.differing_table())
    rose = sum(change["b"] > change["a"] for change in result.changed)
    print_line()
    print_line(
        f"{counted(len(result.changed), 'score')} changed: "
        f"{rose:,} higher in B, {len(result.changed) - rose:,} lower."
    )
    _print_table(replace(result.causes_table(), title="", caption=""))
    _print_table(result.changed_table(), limit)


def _print_table(table: ResultTable, limit: int | None = None) -> None:
    if table.rows[:limit]:
        print_line()
        output.print_tables([replace(table, rows=table.rows[:limit])], "text")
    if limit is not None and len(table.rows) > limit:
        print_line(f"and {len(table.rows) - limit:,} more; raise --limit to list them")
