"""``compat.report``: one page that leads from the leaderboard to a single answer."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from compat.codec import AnyPath, collector_paused
from compat.errors import CompatError, OnError, describe, error_handler, in_file
from compat.model.notes import Notes, some_of
from compat.report.contents import PageContents
from compat.report.html import page_document
from compat.report.instances import USUAL_COLUMNS, Images, listed_places
from compat.report.reading import read_for_page
from compat.report.sharing import (
    ColumnCopiesError,
    Dropped,
    NoteFilter,
    fields_to_drop,
    shared_runs,
    without_dropped,
)
from compat.runs.filters import Filters
from compat.runs.find import Runs
from compat.runs.run import RunFolder
from compat.scores.reading import Names, as_names, choose_runs, runs_where
from compat.scores.rows import latest_runs
from compat.scores.schema import Groups
from compat.scores.table import ScoreTable
from compat.steps.drop import CopiesFoundError, Dropper
from compat.steps.drop_copies import not_checked_message
from compat.storage.atomic import Draft, replacement
from compat.storage.local import remove_abandoned_drafts
from compat.storage.urls import as_location, parent_of
from compat.tables.columns import RECORD_ROOTS
from compat.tables.labels import LabelSource
from compat.tables.metric_sources import Metrics
from compat.tables.query import Query
from compat.tables.selection import Columns
from compat.tables.where import Conditions
from compat.workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Unpack

MAX_INSTANCES = 150_000
MAX_TEXT_MB = 300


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
    out: AnyPath,
    *,
    schema: AnyPath | None = None,
    metric: Metrics = None,
    by: Names = None,
    where: Conditions = None,
    labels: "LabelSource | None" = None,
    cluster: str | None = None,
    drop: Names = None,
    allow_copies: bool = False,
    title: str | None = None,
    embed_images: bool = False,
    max_instances: int = MAX_INSTANCES,
    max_text_mb: float = MAX_TEXT_MB,
    lift_data: bool = True,
    layouts: AnyPath | None = None,
    jobs: int | None = 1,
    on_error: OnError = "warn",
    **filters: "Unpack[Filters]",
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
    out, named, workers = as_location(out), as_names(by, "by"), Workers(jobs)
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
    # HELM's leaderboards have their own metrics and instances, so either option leaves them out.
    has_boards = not query.metric_names and not query.where
    notes, handle, unread = Notes(), error_handler(on_error), list[CompatError]()

    def note_unread(error: CompatError) -> None:
        unread.append(error)
        handle(error)

    # An output that cannot be written is better found before the runs are read.
    with _draft(out) as draft:
        found, groups, group_names = choose_runs(
            runs, schema, filters, notes, note_unread, every_copy=has_boards
        )
        shared = shared_runs(found, fields, dropped)
        if fields and groups:
            groups = Groups(without_dropped(groups.schema, Dropper(fields)), notes)
        wanted_runs = runs_where(found, query)
        latest = set(latest_runs(wanted_runs, notes, query.columns.names))
        replaced = set(wanted_runs) - latest
        chosen = [run for run in shared if run.stored in latest]
        query = _for_the_page(query, [run.shown for run in chosen])
        read = read_for_page(chosen, query, fields, cluster, workers)
        for run in read:
            dropped.add(run.dropped)
            for error in run.scores.errors:
                handle(error)
        if dropped.copies and not allow_copies:
            raise CopiesFoundError(dropped.copies)

        title = title or f"Evaluation report: {some_of((run.shown.suite for run in chosen), 3)}"
        shareable = NoteFilter(shared, str(query.where), dropped if fields else None)
        with collector_paused(), page_document(draft.stream, out, title) as pieces:
            scores = [run.scores for run in read]
            table = ScoreTable(scores, query, groups, notes, cluster=cluster, all_runs=found)
            listed = listed_places(read, table.tasks, max_instances, int(max_text_mb * 1e6))
            page = PageContents(
                pieces, table, read, listed, named, shareable, has_drops=bool(fields)
            )
            dropped.columns &= page.shown_columns()
            if dropped.columns and not allow_copies:
                raise ColumnCopiesError(dropped.columns)
            if has_boards and groups:
                page.add_boards([run.shown for run in shared], groups, group_names)
            page.add_metrics()
            page.add_comparisons()
            page.add_runs(Images(pieces, notes) if embed_images else None)
            # With `drop`, only the columns are named, since a value may be a dropped one.
            columns = " and ".join(f"a chosen {name}" for name in query.where.names)
            about = {
                "title": title,
                "where": columns if fields else str(query.where),
                "dropped": list(dropped.counts),
                "replaced": [run.shown.path for run in shared if run.stored in replaced],
            }
            page.add_index(about, unread)
        size = draft.stream.tell()
    total, held = sum(len(run.ids) for run in read), sum(map(len, listed))
    _note_for_the_author(notes, dropped, [field.name for field in fields], held, total)
    metrics, slices, counts = list(page.grids), page.slice_names(), dict(dropped.counts)
    return PageReport(out, size, len(read), total, held, metrics, slices, counts, notes.as_list())


def _for_the_page(query: Query, runs: Sequence[RunFolder]) -> Query:
    """The query with every stat, and with a column for each scored one and each key of args."""
    any_args = Columns(["args.*"], ())
    names = [*query.columns.names, *query.scored.names]
    names += (name for run in runs for name in any_args.of_run(run))
    metrics = replace(query.metrics, every_stat=True)
    return replace(query, metrics=metrics, columns=Columns(names, RECORD_ROOTS))


def _note_for_the_author(
    notes: Notes, dropped: Dropped, names: list[str], held: int, total: int
) -> None:
    """These notes are not in the page, where they would point its readers to what is left."""
    if copies := sorted(dropped.copies | dropped.columns):
        notes.add("dropped values are still in other fields", *copies)
    if dropped.not_checked:
        notes.add(not_checked_message(dropped.not_checked))
    if unused := [name for name in names if not dropped.counts[name]]:
        notes.add("there was nothing to drop for", *unused)
    if held < total:
        notes.add(
            f"the page lists a sample of {held:,} of the {total:,} instances, and its scores "
            "come from all; --max-instances and --max-text-mb raise the limits"
        )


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
