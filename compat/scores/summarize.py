"""``compat.summarize``: HELM's leaderboards, or metrics by task, by slice or by rank."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from compat.codec import AnyPath, collector_paused
from compat.errors import CompatError, OnError, error_handler
from compat.model.notes import Notes
from compat.runs.filters import Filters
from compat.runs.find import Runs
from compat.scores.leaderboards import leaderboard_runs, leaderboards
from compat.scores.plot import Order, Size, check_plot
from compat.scores.ranks import rank_rows
from compat.scores.reading import Names, as_names, choose_runs, read_requests, read_runs, runs_where
from compat.scores.rows import latest_runs
from compat.scores.slices import by_columns, by_task
from compat.scores.stored_tables import note_stored_differences
from compat.scores.summary import (
    Summary,
    View,
    rank_view,
    slice_view,
    summary_of_boards,
    summary_of_views,
    task_view,
)
from compat.scores.table import ScoreTable
from compat.storage.urls import is_url
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import Metrics
from compat.tables.query import Query
from compat.tables.render import Style
from compat.tables.where import Conditions
from compat.workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Unpack


def summarize(
    runs: Runs,
    schema: AnyPath | None = None,
    *,
    metric: Metrics = None,
    by: Names = None,
    where: Conditions = None,
    labels: "LabelSource | None" = None,
    cluster: str | None = None,
    wide: bool = False,
    ranks: bool = False,
    pairs: bool = False,
    stats_only: bool = False,
    check_requests: bool | None = None,
    lift_data: bool = True,
    layouts: AnyPath | None = None,
    table: str | None = None,
    digits: int | None = None,
    percent: bool = False,
    transpose: bool = False,
    intervals: bool = False,
    plot: AnyPath | None = None,
    plot_title: str | None = None,
    plot_size: Size = None,
    plot_order: Order | None = None,
    jobs: int | None = 1,
    on_error: OnError = "warn",
    **filters: "Unpack[Filters]",
) -> Summary:
    """The runs' scores as tables: those of ``helm-summarize``, or a metric for each model.

    ``runs`` is a path, a run, or several. ``schema`` is a leaderboard schema in YAML or JSON, and
    defaults to the suite's ``schema.json``. Without one, or with a ``metric``, the table has models
    by tasks. A metric is a stat's name, a numeric column, a function of a record or its
    ``"module:name"``, or a list of these.

    ``by`` slices by one or more columns, such as ``"data.category"``, and ``wide`` gives each slice
    a column. ``ranks`` ranks the models, and ``pairs`` adds their differences. ``where`` keeps only
    some instances, as in ``"split=valid"``. ``labels`` is a file or frame whose columns are joined
    onto the instances, and ``cluster`` a column that says which instances belong together.
    ``stats_only`` reads no instances. ``check_requests`` says whether to count the requests that
    got no proper answer, which leaderboards do by default only for small local runs.

    The filters are those of ``find_runs``; a schema's ``group`` includes its subgroups. ``data`` is
    lifted from the references of old runs unless ``lift_data`` is false. ``table`` picks one table
    by name, and the four options after it say how tables are printed. ``plot`` and the options
    after it are passed to ``Summary.plot``. ``jobs`` is the number of processes that read
    instances, or None for every core.

    A run that cannot be read goes to ``on_error``. Raises ``CompatError`` if there is no run, or
    if a metric, column or group is unknown.

    >>> summary = summarize("fixtures/extended", metric="exact_match", group="record_questions")
    >>> [row[1].value for row in summary.groups["exact_match"][0].rows]
    [1.0, 0.5]
    """
    report, notes = error_handler(on_error), Notes()
    columns, ranks = as_names(by, "by"), ranks or pairs
    style, workers = Style(digits, percent, transpose, intervals), Workers(jobs)
    of_instances = {"--ranks": ranks, "--cluster": cluster, "--intervals": intervals}
    of_instances["--labels"] = labels is not None
    _check_options(bool(columns), wide, ranks, stats_only, of_instances)
    if plot is not None:
        check_plot(plot, plot_size, plot_order)
    runs = list(runs) if isinstance(runs, Iterator) else runs
    query = Query.of(
        metric or None,
        [*columns, *as_names(cluster, "cluster")],
        where,
        labels=labels,
        lift_data=lift_data,
        layouts=layouts,
        contents="input" if ranks else False,
        runs=runs,
    )
    wants_leaderboards = not (query.metric_names or columns or any(of_instances.values()))
    choose = partial(
        choose_runs,
        runs,
        schema,
        filters,
        notes,
        every_copy=wants_leaderboards,
        needs_schema=not query.metric_names,
    )
    # Leaderboards need not ask a web server which other files each run has.
    skips_instances = stats_only or (wants_leaderboards and not check_requests)
    chosen = choose(report=report, stats_only=skips_instances)
    is_remote = any(is_url(run.path) for run in chosen.runs)
    if skips_instances and is_remote and not (stats_only or chosen.groups):
        chosen = choose(report=lambda _: None)  # Its errors have been reported.
    if wants_leaderboards and chosen.groups:
        kept = leaderboard_runs(chosen.runs, chosen.groups, query)
        boards = leaderboards(kept, chosen.groups, chosen.group_names, query.where, notes, report)
        with collector_paused():
            summary = summary_of_boards(boards, table)
        if not (query.where or any(given for name, given in filters.items() if name != "group")):
            note_stored_differences(runs, kept, summary.groups, notes, schema is not None)
        if check_requests or (check_requests is None and not stats_only):
            summary = replace(summary, requests=read_requests(kept, bool(check_requests), notes))
    else:
        kept = latest_runs(runs_where(chosen.runs, query), notes, query.columns.names)
        read = read_runs(kept, query, workers, report, stats_only=stats_only)
        with collector_paused():
            scores = ScoreTable(
                read, query, chosen.groups, notes, cluster=cluster, all_runs=chosen.runs
            )
            view_of = partial(_view, scores, columns, wide, ranks, pairs, intervals)
            views = list(scores.for_metrics(view_of, required=True).values())
            try:
                summary = summary_of_views(views, bool(query.metric_names), table)
            except CompatError as error:
                if query.metric_names or not chosen.groups:
                    raise
                raise CompatError(
                    "HELM's leaderboards have no intervals, ranks, slices or labels, so with these "
                    f"options each metric is a table, and {error}"
                ) from None
        if check_requests is not False:
            summary = replace(summary, requests=scores.requests())
    summary = replace(summary, notes=notes.as_list(), _style=style)
    if plot is not None:
        summary.plot(plot, title=plot_title, size=plot_size, order=plot_order)
    return summary


def _check_options(
    by: bool, wide: bool, ranks: bool, stats_only: bool, of_instances: dict[str, Any]
) -> None:
    if by and ranks:
        raise CompatError("--ranks cannot be sliced with --by; choose one slice with --where")
    if wide and not by:
        raise CompatError("--wide lays out slices, so it needs --by COLUMN")
    for option, is_given in of_instances.items():
        if is_given and stats_only:
            raise CompatError(f"{option} needs the instances, which --stats-only does not read")


def _view(
    table: ScoreTable,
    by: list[str],
    wide: bool,
    ranks: bool,
    pairs: bool,
    intervals: bool,
    metric: str,
) -> View:
    if ranks:
        ranking = rank_rows(table, metric)
        view, notes = rank_view(ranking, pairs), ranking.notes
    elif by:
        grid = by_columns(table, metric, by)
        view, notes = slice_view(grid, table.task_names, wide, intervals), grid.notes
    else:
        grid = by_task(table, metric)
        view, notes = task_view(grid, table, intervals), grid.notes
    for note in notes:
        table.notes.add(note)
    return view
