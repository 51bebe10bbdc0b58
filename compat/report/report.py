"""``compat.report``: one page that leads from the leaderboard to a single answer."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from compat.codec import collector_paused
from compat.errors import CompatError, OnError, describe, error_handler, in_file
from compat.model.notes import Notes, some_of
from compat.records.metrics import Metric
from compat.report.columns import names_to_read, page_columns
from compat.report.document import page_document
from compat.report.images import Images
from compat.report.metrics import Options, page_metrics
from compat.report.omissions import Omissions, fields_to_drop
from compat.report.page import Page
from compat.report.privacy import Privacy
from compat.report.reading import ReadRun, read_instances, runs_with_stats
from compat.report.sampling import SEED, held_instances
from compat.runs.filters import Patterns
from compat.runs.names import current_model
from compat.runs.search import Runs
from compat.scores.chosen_runs import Names, as_names, choose_runs
from compat.scores.groups import Groups
from compat.scores.instance_scores import ScoreQuery
from compat.scores.request_counts import by_model, has_state, requests_of
from compat.storage.atomic import Draft, remove_abandoned_drafts, replacement
from compat.storage.locations import as_location, parent_of
from compat.tables.columns import stat_column
from compat.tables.where import Conditions, Where
from compat.version import __version__
from compat.workers import Workers

Path = str | os.PathLike[str]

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
    out: Path,
    *,
    schema: Path | None = None,
    metric: Names = None,
    by: Names = None,
    where: Conditions = None,
    drop: Names = None,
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
    such as ``"Instance.data.patient"``, and ``embed_images`` adds the local images that they name.

    ``metric`` names one or more metrics, and defaults to each group's main metric in ``schema``,
    or else to those that the instances have. Each key of ``data`` and ``args`` with few values is
    a slice, and ``by`` adds other columns. ``where``, the filters, ``lift_data`` and ``layouts``
    are those of ``summarize``. Past ``max_instances`` instances or ``max_text_mb`` megabytes of
    distinct text, the page lists a seeded sample, and its scores still come from all instances.

    ``jobs`` is the number of processes that read, or None for every core. A file that cannot be
    read goes to ``on_error``. Raises ``CompatError`` if there is no run, or if a metric, a column
    or a field to drop is unknown.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report("fixtures/extended", f"{folder}/report.html").runs
    5
    """
    out = as_location(out)
    _check_options(out, title, max_instances, max_text_mb)
    options = Options(as_names(metric, "metric"), as_names(by, "by"), where, lift_data, layouts)
    conditions, fields = Where.of(where), fields_to_drop(as_names(drop, "drop"))
    notes, errors, handle = Notes(), list[CompatError](), error_handler(on_error)

    def tell(error: CompatError) -> None:
        errors.append(error)
        handle(error)

    filters: dict[str, Any] = {"suite": suite, "model": model, "scenario": scenario}
    filters |= {"adapter": adapter, "group": group}
    is_leaderboard = not options.metrics and not conditions
    # An output that cannot be written is better found before the runs are read.
    with _draft(out) as draft, collector_paused():
        folders, groups, group_names = choose_runs(
            runs, schema, notes, tell, for_leaderboards=is_leaderboard, **filters
        )
        omissions = Omissions(fields)
        if fields and groups:
            groups = Groups(omissions.of_object(groups.schema), notes)
        found = runs_with_stats(folders, omissions if fields else None, tell)
        read_instances(found, _query(found, options), fields, Workers(jobs), tell)
        dropped = _gather(found, omissions, notes)
        metrics = page_metrics(found, groups, options, notes)
        columns = page_columns(found, options.by, notes)
        held = held_instances(found, max_instances, int(max_text_mb * 1e6))
        total, listed = sum(len(run.instances) for run in found), sum(map(len, held))
        privacy = Privacy(found, omissions.texts if fields else None)
        title = title or f"Evaluation report: {some_of((run.folder.suite for run in found), 3)}"

        with in_file(out), page_document(draft.stream, title) as pieces:
            page = Page(pieces, found, metrics, columns, groups, privacy.notes)
            index = page.add_runs(held, Images(pieces, notes) if embed_images else None)
            index |= page.add_leaderboards(group_names if is_leaderboard else None, not conditions)
            index |= page.add_slices(options.by) | page.add_comparisons(held)
            about = {
                "title": title,
                "version": __version__,
                "instances": {"total": total, "held": listed, "seed": SEED},
                "where": privacy.conditions(conditions),
                "dropped": list(dropped),
                "notes": privacy.notes(notes.as_list()),
                "schemaNotes": privacy.notes(page.schema_notes.as_list()),
                "errors": privacy.errors(errors),
            }
            pieces.add("index", index | about)
        size = draft.stream.tell()
    # These are for the page's author, and would only point its readers to what is left.
    privacy.note_leftovers(held, notes)
    if unused := [name for name in (field.name for field in fields) if not dropped.get(name)]:
        notes.add("there was nothing to drop for", *unused)
    if listed < total:
        notes.add(
            f"the page lists a sample of {listed:,} of the {total:,} instances, and its scores "
            "come from all; --max-instances and --max-text-mb raise the limits"
        )
    names = [each.name for each in metrics]
    slices = [columns[place].name for place in sorted({n for it in index["slices"] for n in it})]
    return PageReport(out, size, len(found), total, listed, names, slices, dropped, notes.as_list())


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


def _query(runs: list[ReadRun], options: Options) -> ScoreQuery:
    """Every stored score is read. One that HELM derives, as for a perturbation, must be named."""
    derived = [stat_column(name) for name in options.metrics if Metric.named(name).perturbation]
    names = [*names_to_read((run.folder for run in runs), options.by), *derived]
    return ScoreQuery.of(None, names, *options[2:], contents=True)


def _gather(runs: list[ReadRun], omissions: Omissions, notes: Notes) -> dict[str, int]:
    """Collect what reading each run found, and return the counts of dropped values."""
    dropped = omissions.counts
    for run in runs:
        notes.extend(run.contents.notes)
        dropped.update(run.contents.dropped)
        omissions.texts.extend(sorted(run.contents.dropped_texts))
    with_requests = (run for run in runs if has_state(run.folder))
    by_model(
        (
            (current_model(run.spec.adapter_spec), requests_of(run.instances))
            for run in with_requests
        ),
        notes,
    )
    return dict(+dropped)
