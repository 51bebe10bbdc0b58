"""``compat.report``: one page that leads from the leaderboard to a single answer."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter

from compat.codec import collector_paused
from compat.errors import CompatError, ErrorHandler, OnError, describe, error_handler, in_file
from compat.model.notes import Notes, some_of
from compat.paths import flatten
from compat.records.run_files import RECORD_FILES, SCORE_FILES, STATE_FILES
from compat.report.data import PageData, label_json
from compat.report.html import Pieces, page_document
from compat.report.instances import (
    FAILURE,
    SEED,
    USUAL_COLUMNS,
    Column,
    Images,
    InstanceWriter,
    Selections,
    listed_places,
    page_columns,
    shown_value,
)
from compat.report.reading import (
    Dropped,
    Json,
    NoteFilter,
    ReadRun,
    fields_to_drop,
    read_runs,
    shared_runs,
    without_dropped,
)
from compat.runs.filters import Patterns
from compat.runs.find import Runs
from compat.runs.run import RunFolder
from compat.scores.groups import Groups
from compat.scores.leaderboards import leaderboards_of, scored_runs
from compat.scores.metrics import main_metrics
from compat.scores.pairing import CAUSES
from compat.scores.reading import Names, RunScores, as_names, choose_runs
from compat.scores.rows import latest_runs
from compat.scores.slices import Grid, by_columns, by_task
from compat.scores.table import ScoreTable
from compat.steps.drop import Dropper
from compat.steps.drop_copies import CopiesFoundError, not_checked_message
from compat.storage.atomic import Draft, remove_abandoned_drafts, replacement
from compat.storage.file_names import current_name
from compat.storage.locations import as_location, name_of, parent_of
from compat.tables.columns import RECORD_ROOTS, root_of, stored_spec
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import Metrics
from compat.tables.query import Query
from compat.tables.selection import SETTING_ROOTS, Columns
from compat.tables.where import Conditions, Where
from compat.version import __version__

Path = str | os.PathLike[str]

MAX_INSTANCES = 150_000
MAX_TEXT_MB = 300

# The files that a whole run has, each with any that holds the same.
_EXPECTED_FILES = ("run_spec.json",), ("stats.json",), STATE_FILES, SCORE_FILES[:2]


@dataclass(frozen=True)
class PageReport:
    """What ``report`` wrote to ``file``, which has ``size`` bytes.

    The page lists ``listed`` of the ``instances`` of its ``runs``, and its scores come from all of
    them. ``metrics`` and ``slices`` name its tables. ``dropped`` counts the values that each name
    of ``drop`` left out, and ``notes`` says what else is missing.
    """

    file: str
    size: int
    runs: int
    instances: int
    listed: int
    metrics: list[str]
    slices: list[str]
    dropped: dict[str, int]
    notes: list[str]


def report(
    runs: Runs,
    out: Path,
    *,
    schema: Path | None = None,
    metric: Metrics = None,
    by: Names = None,
    where: Conditions = None,
    labels: "LabelSource | None" = None,
    cluster: str | None = None,
    drop: Names = None,
    allow_copies: bool = False,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    group: Patterns = None,
    title: str | None = None,
    embed_images: bool = False,
    max_instances: int = MAX_INSTANCES,
    max_text_mb: float = MAX_TEXT_MB,
    lift_data: bool = True,
    layouts: Path | None = None,
    jobs: int | None = 1,
    on_error: OnError = "warn",
) -> PageReport:
    """Write the runs as one HTML file, which opens from disk and makes no request.

    The page holds the runs' prompts, answers and ``data``. ``drop`` names fields to leave out,
    such as ``"Instance.data.patient"``. If another field still holds a dropped value, nothing is
    written unless ``allow_copies`` is true. ``embed_images`` adds the local images that runs name.

    ``metric``, ``where``, ``labels``, ``cluster``, the filters, ``lift_data`` and ``layouts`` are
    those of ``summarize``. Each key of ``data``, ``labels`` and ``args`` with few values is a
    slice, and ``by`` adds other columns. Past ``max_instances`` instances or ``max_text_mb``
    megabytes of distinct text, the page lists a seeded sample, and its scores still come from all.

    ``jobs`` is the number of processes that read, or None for every core. A file that cannot be
    read goes to ``on_error``. Raises ``CompatError`` if there is no run, if a metric, a column or
    a field to drop is unknown, or if a copy of a dropped value is found.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report("fixtures/extended", f"{folder}/report.html").runs
    5
    """
    out, named = as_location(out), as_names(by, "by")
    _check_options(out, title, max_instances, max_text_mb)
    fields, dropped = fields_to_drop(as_names(drop, "drop")), Dropped()
    runs = list(runs) if isinstance(runs, Iterator) else runs
    wanted = [*named, *as_names(cluster, "cluster"), "data.*", "task", *USUAL_COLUMNS]
    query = Query.of(
        metric or None,
        wanted if labels is None else [*wanted, "labels.*"],
        where,
        labels=labels,
        lift_data=lift_data,
        layouts=layouts,
        contents=True,
        runs=runs,
    )
    has_boards = not query.metric_names and not query.where
    filters = {"suite": suite, "model": model, "scenario": scenario, "adapter": adapter}
    notes, handle, unread = Notes(), error_handler(on_error), list[CompatError]()

    def note_unread(error: CompatError) -> None:
        unread.append(error)
        handle(error)

    # An output that cannot be written is better found before the runs are read.
    with _draft(out) as draft:
        found, groups, group_names = choose_runs(
            runs,
            schema,
            notes,
            note_unread,
            every_copy=has_boards,
            stats_only=False,
            needs_schema=False,
            group=group,
            **filters,
        )
        shared = shared_runs(found, fields, dropped)
        if fields and groups:
            groups = Groups(without_dropped(groups.schema, Dropper(fields)), notes)
        # Slices by suite or path are there to show each copy of a run.
        latest = found if {"suite", "path"} & {*named} else latest_runs(found, notes)
        kept = set(filter(query.passes_run, latest))
        if not kept:
            raise CompatError(f"no run has {query.where}")
        chosen = [run for run in shared if run.stored in kept]
        query = _for_the_page(query, [run.shown for run in chosen] + latest)
        read = read_runs(chosen, query, fields, cluster, jobs)
        for run in read:
            dropped.add(run.dropped)
            for error in run.scores.errors:
                handle(error)
        if dropped.copies and not allow_copies:
            raise CopiesFoundError(dropped.copies)

        title = title or f"Evaluation report: {some_of((run.shown.suite for run in chosen), 3)}"
        shareable = NoteFilter(shared, str(query.where), dropped if fields else None)
        with collector_paused(), in_file(out), page_document(draft.stream, title) as pieces:
            scores = [run.scores for run in read]
            table = ScoreTable(
                scores, _of_instances(query), groups, notes, cluster=cluster, keep_reruns=True
            )
            listed = listed_places(read, table.tasks, max_instances, int(max_text_mb * 1e6))
            page = _Page(pieces, table, read, listed, named, shareable, has_drops=bool(fields))
            if has_boards and groups:
                page.add_boards([run.shown for run in shared], groups, group_names)
            page.add_metrics()
            page.add_comparisons()
            page.add_runs(Images(pieces, notes) if embed_images else None)
            # With `drop`, only the columns are named, since a value may be a dropped one.
            columns = " and ".join(f"a chosen {name}" for name in query.where.names)
            conditions = columns if fields else str(query.where)
            page.add_index(title, conditions, list(dropped.counts), unread)
        size = draft.stream.tell()
    total, held = sum(len(run.ids) for run in read), sum(map(len, listed))
    _note_for_the_author(notes, dropped, [field.name for field in fields], held, total)
    metrics, slices, counts = list(page.grids), page.slice_names(), dict(dropped.counts)
    return PageReport(out, size, len(read), total, held, metrics, slices, counts, notes.as_list())


def _for_the_page(query: Query, runs: Sequence[RunFolder]) -> Query:
    """The query with every stat beside the named metrics, and with each key of the runs' args."""
    any_args = Columns(["args.*"], ())
    names = [*query.columns.names, *(name for run in runs for name in any_args.of_run(run))]
    metrics = replace(query.metrics, every_stat=True)
    return replace(query, metrics=metrics, columns=Columns(names, RECORD_ROOTS))


def _of_instances(query: Query) -> Query:
    """The query without its conditions on settings, which a shown run may no longer have."""
    settings = query.tested.under(SETTING_ROOTS)
    kept = {name: own for name, own in query.where.conditions.items() if name not in settings}
    return replace(query, where=Where(kept), tested=Columns(kept, RECORD_ROOTS))


def _note_for_the_author(
    notes: Notes, dropped: Dropped, names: list[str], held: int, total: int
) -> None:
    """These notes are not in the page, where they would point its readers to what is left."""
    if dropped.copies:
        notes.add("dropped values are still in other fields", *sorted(dropped.copies))
    if dropped.not_checked:
        notes.add(not_checked_message(dropped.not_checked))
    if unused := [name for name in names if not dropped.counts[name]]:
        notes.add("there was nothing to drop for", *unused)
    if held < total:
        notes.add(
            f"the page lists a sample of {held:,} of the {total:,} instances, and its scores "
            "come from all; --max-instances and --max-text-mb raise the limits"
        )


class _Page:
    """Adds the pieces of a page, and last the index that names them.

    ``listed`` has, for each run, the places of the instances that the page lists. Raises
    ``CompatError`` if a metric or a column that the user named gives no score.
    """

    def __init__(
        self,
        pieces: Pieces,
        table: ScoreTable,
        runs: Sequence[ReadRun],
        listed: Sequence[Sequence[int]],
        by: Sequence[str],
        shareable: NoteFilter,
        *,
        has_drops: bool,
    ) -> None:
        self._pieces, self._table, self._runs, self._listed = pieces, table, runs, listed
        self._by, self._shareable, self._has_drops = by, shareable, has_drops
        rows = [row for run in table.runs for row in run.instances]
        if table.query.where and not rows and any(run.has_instances for run in table.runs):
            raise table.why_no_scores(None)
        self.grids = self._task_grids()
        self._columns = page_columns(rows, by, table.cluster if has_drops else None, table.notes)
        self._selections = Selections(runs, listed)
        self._data = PageData(table, list(self.grids), self._selections, shareable)
        self._index: Json = {"leaderboards": [], "emptyTables": 0, "metrics": []}
        table.requests()  # This notes the requests that got no proper answer.

    def _task_grids(self) -> dict[str, Grid]:
        grids = {}
        for metric in self._table.metrics():
            try:
                grids[metric] = by_task(self._table, metric)
            except CompatError as error:
                if self._table.query.metric_names:
                    raise
                self._table.notes.add(f"{metric} has no table: {error}")
        return grids

    def add_boards(self, runs: Sequence[RunFolder], groups: Groups, names: Sequence[str]) -> None:
        """Add HELM's leaderboards of the named groups, or of all."""
        notes = Notes()
        # A damaged stats.json has been reported with the rest of its run.
        ignore: ErrorHandler = list[CompatError]().append
        scored = list(scored_runs(runs, notes, ignore, groups.matchers_for))
        for name, boards in (
            leaderboards_of(scored, groups, names, notes) if scored else {}
        ).items():
            title = groups.by_name[name].display_name or name
            for board in boards:
                self._add_leaderboard(self._data.board_table(board, title))
        self._index["boardNotes"] = self._shareable(notes.as_list())

    def add_metrics(self) -> None:
        """Add each metric's ranks, its table by task and its slices."""
        for table in filter(None, map(self._data.rank_table, self.grids.values())):
            self._add_leaderboard(table)
        failures: dict[str, CompatError] = {}
        for number, (metric, grid) in enumerate(self.grids.items()):
            self._add_leaderboard(self._data.task_table(grid))
            offered: list[str] = []
            for name in self._slice_candidates():
                try:
                    sliced = by_columns(self._table, metric, [name])
                except CompatError as error:
                    failures.setdefault(name, error)
                    continue
                # A key of `data` is a slice even if it has one value. Another column needs two.
                is_wanted = name in self._by or root_of(name) == "data"
                if len(sliced.columns) > 1 or (
                    is_wanted and sliced.columns[0].by[name] is not None
                ):
                    piece = f"slices/{number}/{len(offered)}"
                    self._pieces.add(piece, self._data.slice_table(sliced, name))
                    offered.append(name)
            direction = grid.scale.lower_is_better
            self._index["metrics"] += [
                {"name": metric, "lowerIsBetter": direction, "slices": offered}
            ]
        for name in self._by:
            if name not in self.slice_names():
                no_scores = f"cannot slice by {name}: no instance has a score and a value in it"
                raise failures.get(name) or CompatError(no_scores)

    def _slice_candidates(self) -> list[str]:
        def may_be_one(column: Column) -> bool:
            is_wanted = column.name in self._by or root_of(column.name) == "data"
            return column.name != FAILURE and (is_wanted or len(column.values) > 1)

        names = [column.name for column in self._columns if may_be_one(column)]
        has_tasks = len(set(self._table.tasks)) > 1 and any(run.ids for run in self._runs)
        return list(dict.fromkeys([*names, *(["task"] if has_tasks else [])]))

    def slice_names(self) -> list[str]:
        offered = {name for metric in self._index["metrics"] for name in metric["slices"]}
        return [name for name in self._slice_candidates() if name in offered]

    def _add_leaderboard(self, table: Json) -> None:
        listed = self._index["leaderboards"]
        if table["columns"]:
            self._pieces.add(f"leaderboard/{len(listed)}", table)
            listed.append({"group": table["group"], "title": table["title"]})
        else:
            self._index["emptyTables"] += 1

    def add_comparisons(self) -> None:
        pairs, is_every_pair = self._data.pairs_to_compare()
        # A run's comparisons are much alike, and compress better together.
        for a, own in groupby(pairs, key=itemgetter(0)):
            self._pieces.add(f"comparisons/{a}", {b: self._data.comparison(a, b) for _, b in own})
        self._index |= {"comparisons": pairs, "hasEveryComparison": is_every_pair}

    def add_runs(self, images: Images | None) -> None:
        """Add each run's instances and details."""
        writer, scores = InstanceWriter(self._pieces, self._columns, images), self._scores_by_run()
        for number, run in enumerate(self._runs):
            writer.write(number, run, self._table.tasks[number], self._listed[number])
            folder = run.scores.run
            spec = stored_spec(folder)
            if folder.adapter_spec and folder.adapter_spec.args:
                # A file may spell them as JSON text.
                spec["adapter_spec"]["args"] = folder.adapter_spec.args
            details = {
                "files": sorted(folder.files),
                "errors": [self._error_text(error, 1) for error in run.scores.errors],
                "scores": scores[number],
                "spec": [(path, shown_value(value)) for path, value in flatten(spec).items()],
                "calls": writer.stored(run.calls),
                "callTotals": run.call_totals,
            }
            self._pieces.add(f"run/{number}", details)
        self._index |= writer.finish() | {"runs": list(map(self._overview, range(len(self._runs))))}

    def _scores_by_run(self) -> dict[int, list[Json]]:
        """Each run's cells in the tables by task."""
        scores = defaultdict(list)
        for metric, grid in self.grids.items():
            for column in grid.columns:
                for score in column.cells if column.by else ():
                    if score.value is not None:
                        found = {"metric": metric, "split": column.by["split"]}
                        scores[score.runs[0]].append(found | {"cell": self._data.cell(score)})
        return scores

    def _overview(self, number: int) -> Json:
        table, found = self._table, self._table.runs[number]
        own = found.instance_metrics()
        offered = [metric for metric in self.grids if metric in own]
        main = [] if table.query.metric_names else main_metrics(found.spec, own, table.groups)
        return {
            "name": found.spec.name,
            "label": label_json(table.rows[number]),
            "task": table.task_names[table.tasks[number]],
            "suite": found.run.suite,
            "method": found.spec.adapter_spec.method,
            "instances": len({row.question for row in found.instances}),
            "held": len(self._listed[number]),
            "metric": next(
                iter([name for name in offered if name in main] or main or offered), None
            ),
            "hasScores": bool(own),
            "lacks": _lacking_files(found),
        }

    def _error_text(self, error: CompatError, depth: int) -> str:
        """The error with the last ``depth`` names of its path.

        It may quote any value of its file or of the run's name, so ``drop`` leaves only the file.
        """
        names = str(error.file).replace("\\", "/").split("/")
        if self._has_drops or not error.file:
            return f"{names[-1] if error.file else 'A file'} cannot be read"
        return str(error).replace(str(error.file), "/".join(names[-depth:]))

    def add_index(
        self, title: str, where: str, dropped: list[str], unread: Sequence[CompatError]
    ) -> None:
        """``unread`` are the errors of runs that are not in the page at all."""
        total, held = sum(len(run.ids) for run in self._runs), sum(map(len, self._listed))
        self._index |= {
            "title": title,
            "version": __version__,
            "instances": {"total": total, "held": held, "seed": SEED},
            "columns": [column.as_json() for column in self._columns],
            "causes": list(CAUSES.values()),
            "where": where,
            "dropped": dropped,
            "errors": [self._error_text(error, 3) for error in unread],
            "notes": self._shareable(self._table.notes.as_list()),
            "selections": self._selections.write(self._pieces),
        }
        self._pieces.add("index", self._index)


def _lacking_files(found: RunScores) -> dict[str, str]:
    """Whether each file that the run lacks is ``missing`` or ``damaged``."""
    run = found.run
    lacking = {names[0]: "missing" for names in _EXPECTED_FILES if not run.first_of(names)}
    for error in found.errors:
        name = current_name(name_of(error.file or ""))
        lacking[name if name in run.files else run.first_of(RECORD_FILES) or name] = "damaged"
    return lacking


@contextmanager
def _draft(out: str) -> Iterator[Draft]:
    """A draft that replaces ``out`` if the block ends without an error."""
    with ExitStack() as stack:
        with in_file(out):
            draft = stack.enter_context(replacement(out))
        # A report that was killed could not remove its own draft.
        with suppress(OSError):
            remove_abandoned_drafts(parent_of(draft.location))
        yield draft
        with in_file(out):
            draft.publish()


def _check_options(out: str, title: object, max_instances: object, max_text_mb: object) -> None:
    if not out.lower().endswith((".html", ".htm")):
        raise CompatError("the name of a report must end with .html", file=out)
    if not isinstance(title, str | None):
        raise CompatError(f"`title` must be text, not {describe(title)}")
    for name, limit in (("max_instances", max_instances), ("max_text_mb", max_text_mb)):
        if not isinstance(limit, int | float) or not 0 <= limit < 1e15:
            raise CompatError(f"`{name}` must be a number from 0 on, not {describe(limit)}")
