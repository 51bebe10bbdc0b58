"""Reads the runs of a summary, a comparison or a report."""

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from typing import NamedTuple

from compat.codec import AnyPath
from compat.errors import CompatError, ErrorHandler
from compat.model import ModelCall, RunSpec
from compat.model.notes import Notes, counted
from compat.records.answers import PROBLEMS, problem_of
from compat.records.decode import StateView
from compat.records.run_files import STATE_FILES
from compat.records.scores import Disagreement
from compat.records.states import state_views
from compat.runs.filters import Filters, RunFilter
from compat.runs.find import Runs, required_runs
from compat.runs.run import RunFolder
from compat.scores.rows import path_arguments
from compat.scores.schema import Groups, find_groups, groups_text
from compat.scores.stats import StatMeans, stat_means
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.fetching import fetched_ahead
from compat.storage.urls import is_url
from compat.tables.instances import InstanceRow, read_instances
from compat.tables.metric_sources import MetricError
from compat.tables.query import Query, Tally
from compat.values import one_or_many
from compat.workers import Workers

Names = str | Iterable[str] | None
# The number of requests by their key in `PROBLEMS`, and under None those that were answered.
RequestCounts = Counter[str | None]

# A leaderboard takes a moment, and reading more unasked should not change that.
_BYTES_READ_UNASKED = 64_000_000


def as_names(names: Names, argument: str) -> list[str]:
    listed = [] if names is None else one_or_many(names)
    if not all(isinstance(name, str) for name in listed):
        raise CompatError(f"`{argument}` must be a name or a list of names, not {names!r}")
    return list(dict.fromkeys(listed))


class ChosenRuns(NamedTuple):
    runs: list[RunFolder]
    # None without a schema.
    groups: Groups | None
    # Those that were asked for, with patterns written out. Empty for all.
    group_names: list[str]


def choose_runs(
    roots: Runs,
    schema: AnyPath | None,
    filters: Filters,
    notes: Notes,
    report: ErrorHandler,
    *,
    every_copy: bool = False,
    stats_only: bool = False,
    needs_schema: bool = False,
) -> ChosenRuns:
    """The runs that pass the filters, and the groups of ``schema`` or else of the runs' own.

    A schema's ``group`` includes its subgroups. ``every_copy`` takes a release's runs from each
    suite that has them, and ``stats_only`` spares a web server the questions about other files.
    A fault in the runs' own schema is a note, unless ``needs_schema`` is true or a group is named.
    Raises ``CompatError`` if no run is left.
    """
    patterns, wanted = as_names(filters.get("group"), "group"), filters.copy()
    wanted["group"] = None
    roots = list(roots) if isinstance(roots, Iterator) else roots
    runs = required_runs(
        roots, RunFilter(**wanted), report, every_copy=every_copy, stats_only=stats_only
    )
    if not runs:
        raise CompatError("found no HELM run that can be read")
    groups = find_groups(roots, runs, schema, notes, strict=needs_schema or bool(patterns))
    known = list(groups.by_name) if groups else [name for run in runs for name in run.spec.groups]
    names = list(dict.fromkeys(name for pattern in patterns for name in _fitting(pattern, known)))
    return ChosenRuns(_in_groups(runs, names, groups) if names else runs, groups, names)


def _fitting(pattern: str, known: list[str]) -> list[str]:
    """The groups that fit the pattern, or else the pattern itself, so that an error can name it."""
    fitting = [] if pattern in known else [name for name in known if fnmatchcase(name, pattern)]
    return fitting or [pattern]


def _in_groups(runs: list[RunFolder], names: list[str], groups: Groups | None) -> list[RunFolder]:
    wanted = set(names)
    if groups:
        wanted = {group.name for top in groups.named(names) for group in groups.with_subgroups(top)}
    chosen = [run for run in runs if wanted.intersection(run.spec.groups)]
    if not chosen:
        named = [name for run in runs for name in run.spec.groups]
        raise CompatError(f"no run is in the group {' or '.join(names)}. {groups_text(named)}")
    return chosen


def runs_where(runs: Sequence[RunFolder], query: Query) -> list[RunFolder]:
    """The runs that meet the conditions on settings. Raises ``CompatError`` if none does."""
    if kept := list(filter(query.passes_run, runs)):
        return kept
    raise query.why_no_instances(runs)


@dataclass
class RunScores:
    """What was read of one run. It can be sent between processes.

    ``instances`` are those that meet the query's conditions, with or without a score, and
    ``has_instances`` says whether they were read at all. ``disagreements`` has the metrics whose
    per-instance scores do not give the mean in ``stats``.
    """

    run: RunFolder
    spec: RunSpec
    has_instances: bool = False
    instances: list[InstanceRow] = field(default_factory=list)
    stats: StatMeans = field(default_factory=dict)
    disagreements: dict[str, Disagreement] = field(default_factory=dict)
    calls: list[ModelCall] = field(default_factory=list)
    tally: Tally | None = None
    notes: Notes = field(default_factory=Notes)
    errors: list[CompatError] = field(default_factory=list)

    def instance_metrics(self) -> dict[str, None]:
        """The metrics for which some instance has a score."""
        return dict.fromkeys(name for row in self.instances for name in row.scores)


def read_run(
    run: RunFolder,
    query: Query,
    on_state: Callable[[int, StateView], None] | None = None,
    advance: Advance | None = None,
    *,
    stats_only: bool = False,
) -> RunScores:
    """Read the run's instances, and its ``stats.json`` unless those answer the query alone.

    A damaged file goes into ``errors``, and the other file still counts.
    """
    found = RunScores(run, run.spec)
    if run.has_records and not stats_only:
        try:
            read = read_instances(run, query, on_state, advance)
        except MetricError:
            raise
        except CompatError as error:
            found.errors.append(error)
        else:
            found.has_instances, found.instances = True, read.instances
            found.disagreements, found.notes = read.disagreements, read.notes
            found.calls, found.tally = read.calls, read.tally
    names = None if query.metrics.every_stat else {metric.label for metric in query.stat_metrics}
    is_answered = names is not None and names <= found.instance_metrics().keys()
    if "stats.json" in run.files and (found.disagreements or query.where or not is_answered):
        try:
            found.stats = stat_means(run, names, found.notes)
        except CompatError as error:
            found.errors.append(error)
    return found


def read_runs(
    runs: Sequence[RunFolder],
    query: Query,
    workers: Workers,
    report: ErrorHandler,
    *,
    stats_only: bool = False,
) -> list[RunScores]:
    """Read each run, on several processes if ``workers`` has them. Errors go to ``report``."""

    def names_of(run: RunFolder) -> set[str]:
        return {"stats.json", *(() if stats_only else query.files(run))}

    def files_of(task: tuple[int, RunFolder]) -> list[Entry]:
        return task[1].remote_files(names_of(task[1]))

    tasks = [
        ((index, run), sum(run.stored_size([name]) for name in names_of(run)))
        for index, run in enumerate(runs)
    ]
    if not query.contents and any(path_arguments(run.spec) for run in runs):
        # The inputs tell whether runs that name different paths are on one task.
        query = replace(query, contents="input")
    # A function of the user's may not be importable in another process.
    workers = Workers() if query.has_functions else workers
    with _few_collections():
        results = workers.run(partial(_read_task, query, stats_only), tasks, files=files_of)
        by_index = {index: replace(found, run=run) for (index, run), found in results}
    read = [by_index[index] for index in range(len(runs))]
    for found in read:
        for error in found.errors:
            report(error)
    return read


def _read_task(
    query: Query, stats_only: bool, task: tuple[int, RunFolder], advance: Advance | None
) -> RunScores:
    # The readers are faster with NumPy, which the intervals need in any case.
    import_module("numpy")
    with _few_collections():
        return read_run(task[1], query, advance=advance, stats_only=stats_only)


@contextmanager
def _few_collections() -> Iterator[None]:
    """Run the garbage collector rarely. Rows have no cycles, but a metric function may."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def requests_of(rows: Sequence[InstanceRow]) -> RequestCounts:
    counts = RequestCounts(problem for row in rows for problem in row.problems)
    counts[None] = sum(row.requests for row in rows) - counts.total()
    return counts


def count_by_model(
    runs: Iterable[tuple[str, RequestCounts]], notes: Notes
) -> dict[str, dict[str, int]]:
    """For each model, the ``total`` of its requests and the number with each problem.

    Those look like wrong answers, so ``notes`` is told of them.
    """
    totals: dict[str, RequestCounts] = {}
    for model, counts in runs:
        totals.setdefault(model, RequestCounts()).update(counts)
    for problem, words in PROBLEMS.items():
        for model in sorted(totals, key=lambda model: -totals[model][problem]):
            if count := totals[model][problem]:
                subject = f"{model} ({count:,} of {totals[model].total():,})"
                notes.add(f"some requests {words}, and may look like wrong answers", subject)
    return {
        model: {"total": counts.total()} | {problem: counts[problem] for problem in PROBLEMS}
        for model, counts in sorted(totals.items())
    }


def read_requests(
    runs: Sequence[RunFolder], is_asked_for: bool, notes: Notes
) -> dict[str, dict[str, int]]:
    """The counts for a leaderboard, which itself reads only ``stats.json``.

    Unless they are asked for, the requests are read only if they are local and small.
    """
    # On the web, it has not been asked whether a run has its requests.
    runs = [run for run in runs if run.has_state or (is_url(run.path) and not is_asked_for)]
    size = sum(run.stored_size(STATE_FILES) for run in runs)
    if not is_asked_for and (size > _BYTES_READ_UNASKED or any(is_url(run.path) for run in runs)):
        notes.add(
            "requests that failed, were blocked or came back empty are not counted; "
            f"--check-requests reads those of {counted(len(runs), 'run')}"
        )
        return {}
    counts = []
    for run in fetched_ahead(runs, lambda run: run.remote_files(STATE_FILES)[:1]):
        try:
            counts.append((run.model, Counter(map(problem_of, state_views(run)))))
        except CompatError as error:
            notes.add("requests that cannot be read are not counted", str(error))
    return count_by_model(counts, notes)
