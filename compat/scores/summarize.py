"""``compat.summarize``: leaderboards, or one metric by task, by slice or by rank."""

import os
from dataclasses import replace

from compat.codec import collector_paused
from compat.errors import CompatError, ErrorHandler, OnError, describe, error_handler
from compat.model.notes import Notes, some_of
from compat.records.metrics import Metric
from compat.runs.filters import Patterns
from compat.runs.search import Runs
from compat.scores.by_task import table_by_task
from compat.scores.chosen_runs import ChosenRuns, Names, as_names, choose_runs
from compat.scores.groups import Groups, groups_text
from compat.scores.leaderboards import leaderboards_of
from compat.scores.plot import Order, Size, check_plot
from compat.scores.request_counts import look_inside
from compat.scores.run_scores import ScoredRun, scored_runs
from compat.scores.scales import lower_is_better
from compat.scores.score_reader import ScoreReader
from compat.scores.slices import ranking_of, scored_instances, slices_of
from compat.scores.specs import groups_of, spec_of
from compat.scores.stored_tables import note_stored_differences
from compat.scores.summary import Summary, rank_summary, slice_summary, task_summary
from compat.tables.where import Conditions, Where

Path = str | os.PathLike[str]


def summarize(
    runs: Runs,
    schema: Path | None = None,
    *,
    metric: str | None = None,
    by: Names = None,
    where: Conditions = None,
    wide: bool = False,
    ranks: bool = False,
    pairs: bool = False,
    check_requests: bool | None = None,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    group: Patterns = None,
    own_files: bool = False,
    lift_data: bool = True,
    layouts: Path | None = None,
    plot: Path | None = None,
    plot_title: str | None = None,
    plot_size: Size = None,
    plot_order: Order | None = None,
    on_error: OnError = "warn",
) -> Summary:
    """The leaderboard tables that ``helm-summarize`` gives for the runs, without HELM.

    ``runs`` is a path, a run, or several. ``schema`` is a HELM schema in YAML or JSON, and
    defaults to the suite's ``schema.json``. ``metric`` asks instead for a table of models by tasks.
    ``by`` slices that metric by one or more columns, such as ``"data.category"``, and ``wide``
    gives each slice a column. ``ranks`` ranks the models, and ``pairs`` adds their differences.
    ``where`` keeps only some instances for these, as in ``"split=test"`` or ``{"split": "test"}``.
    For the other tables, ``check_requests`` says whether to read the runs' requests as well, to
    count those that failed. By default they are read if they are local and small.

    Leaderboards and tables by task come from the ``runs.json`` of a suite or release where there
    is one, unless ``own_files`` is true.

    The filters are those of ``find_runs``; a schema's ``group`` includes its subgroups. ``data`` is
    lifted from the references of old runs unless ``lift_data`` is false. ``plot`` and the options
    after it are passed to ``Summary.plot``.

    A run that cannot be read goes to ``on_error``. Raises ``CompatError`` if there is no run, or
    if a metric, column or group is unknown.

    >>> summary = summarize("fixtures/extended", metric="exact_match", group="record_questions")
    >>> [row[1].value for row in summary.groups["exact_match"][0].rows]
    [1.0, 0.5]
    """
    report, notes = error_handler(on_error), Notes()
    columns, ranks = as_names(by, "by"), ranks or pairs
    metric = None if metric is None else check_metric(metric)
    _check_options(bool(columns), wide, ranks, bool(Where.of(where)))
    if plot is not None:
        check_plot(plot, plot_size, plot_order)
    filters = {"suite": suite, "model": model, "scenario": scenario, "adapter": adapter}
    chosen = choose_runs(
        runs,
        schema,
        notes,
        report,
        for_leaderboards=metric is None and not columns and not ranks,
        needs_schema=metric is None,
        own_files=bool(own_files or columns or ranks or check_requests),
        group=group,
        **filters,
    )
    known = chosen.groups.schema if chosen.groups else None

    if columns or ranks:
        metric = _main_metric(chosen) if metric is None else metric
        reader = ScoreReader(metric, columns, lift_data, layouts, notes, report, where)
        instances, requests = scored_instances(chosen.runs, reader, report, ranks)
        with collector_paused():
            if ranks:
                summary = rank_summary(metric, ranking_of(instances, metric, known, notes), pairs)
            else:
                slices, scale = slices_of(instances, metric, columns, known, notes)
                summary = slice_summary(metric, slices, scale, wide)
    elif metric is not None:
        scored = list(scored_runs(chosen.runs, notes, report))
        name = Metric.named(metric).name
        requests = look_inside([r for r in scored if name in r.stat_names], check_requests, notes)
        board = table_by_task(scored, metric, lower_is_better(metric, known), notes)
        summary = task_summary(metric, board.table)
    else:
        groups, scored = _leaderboard_runs(chosen, notes, report)
        requests = look_inside([run for run in scored if run.stat_names], check_requests, notes)
        with collector_paused():
            boards = leaderboards_of(scored, groups, chosen.group_names, notes)
            summary = Summary({name: [b.table for b in each] for name, each in boards.items()}, [])
            if not any(filters.values()):
                note_stored_differences(
                    runs, chosen.runs, summary.groups, notes, schema is not None
                )
    summary = replace(summary, notes=notes.as_list(), requests=requests)
    if plot is not None:
        summary.plot(plot, title=plot_title, size=plot_size, order=plot_order)
    return summary


def _check_options(by: bool, wide: bool, ranks: bool, where: bool) -> None:
    if where and not (by or ranks):
        raise CompatError(
            "--where chooses instances, so it needs --ranks or --by, as in --by task --wide"
        )
    if by and ranks:
        raise CompatError("--ranks cannot be sliced with --by; choose one slice with --where")
    if wide and not by:
        raise CompatError("--wide lays out slices, so it needs --by COLUMN")


def check_metric(metric: object) -> str:
    if not isinstance(metric, str):
        raise CompatError(f"`metric` must be the name of a metric, not {describe(metric)}")
    return metric


def _main_metric(chosen: ChosenRuns) -> str:
    runs, groups, _ = chosen
    names = {each.name for run in runs if groups for each in groups.main_metrics(groups_of(run))}
    if len(names) != 1:
        choice = f". The schema's main metrics are {some_of(sorted(names), 20)}" if names else ""
        raise CompatError(f"say which metric to use, with --metric NAME{choice}")
    return names.pop()


def _leaderboard_runs(
    chosen: ChosenRuns, notes: Notes, report: ErrorHandler
) -> tuple[Groups, list[ScoredRun]]:
    """The stats of a run that is in none of the schema's groups are not read."""
    runs, groups, _ = chosen
    if groups is None:
        raise CompatError(
            "the runs have no schema.json beside them. Name a HELM schema with --schema FILE, "
            "or ask for a table of models by tasks with --metric NAME"
        )
    members = [run for run in runs if groups.by_name.keys() & groups_of(run)]
    if not members:
        named = groups_text(name for run in runs for name in groups_of(run))
        raise CompatError(
            f"no run is in a group of the schema. {named}. Use another --schema, "
            "or ask for a table of models by tasks with --metric NAME"
        )
    strays = (run for run in runs if groups.by_name.keys().isdisjoint(groups_of(run)))
    others = [ScoredRun.of(spec_of(run), [], run) for run in strays]
    return groups, [*scored_runs(members, notes, report, groups.matchers_for), *others]
