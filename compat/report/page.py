"""Puts the runs that were read into the pieces of a page."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from compat.errors import CompatError
from compat.model.notes import Notes
from compat.paths import flatten
from compat.report.columns import FAILURE, Column
from compat.report.comparisons import Comparisons, pairs_to_compare
from compat.report.document import Pieces
from compat.report.images import Images
from compat.report.labels import Labels
from compat.report.metrics import PageMetric
from compat.report.reading import ReadRun
from compat.report.records import shown_value
from compat.report.rows import RECORDS_PER_PIECE, InstanceWriter
from compat.report.score_tables import rank_table, slice_table
from compat.report.stats_tables import StatsTables
from compat.report.texts import Texts
from compat.scores.by_task import table_by_task
from compat.scores.groups import Groups
from compat.scores.leaderboards import leaderboards_of
from compat.scores.main_scores import main_scores
from compat.scores.scales import lower_is_better
from compat.tables.columns import stored_spec
from compat.tables.selection import root_of
from compat.values import finite_json

Json = dict[str, Any]


class Page:
    """Each method adds some pieces, and returns the keys of the piece ``index`` that name them.

    ``shareable`` makes notes fit to leave this machine. ``schema_notes`` hears what ``summarize``
    says of the schema's tables.
    """

    def __init__(
        self,
        pieces: Pieces,
        runs: Sequence[ReadRun],
        metrics: Sequence[PageMetric],
        columns: Sequence[Column],
        groups: Groups | None,
        shareable: Callable[[list[str]], list[str]],
    ) -> None:
        self._pieces, self._runs, self._metrics, self._columns = pieces, runs, metrics, columns
        self._groups, self._schema = groups, groups.schema if groups else None
        self._shareable, self._labels = shareable, Labels(runs)
        self._scored = [metric for metric in metrics if metric.scored]
        self.schema_notes, self._schema_tables = Notes(), 0

    def add_runs(self, held: Sequence[Sequence[int]], images: Images | None) -> Json:
        """Add each run, with those of its instances that are at the places in ``held``."""
        texts = Texts(self._pieces)
        writer = InstanceWriter(self._pieces, texts, self._columns, images)
        for run, places in zip(self._runs, held, strict=True):
            writer.write(run, places)
            spec = stored_spec(run.folder)
            if run.spec.adapter_spec.args:
                # A file may spell them as JSON text.
                spec["adapter_spec"]["args"] = run.spec.adapter_spec.args
            details = {
                "files": sorted(run.folder.files),
                "spec": [(path, shown_value(value)) for path, value in flatten(spec).items()],
                "calls": writer.stored(run.contents.calls),
                "callTotals": run.contents.call_totals,
            }
            self._pieces.add(f"run/{run.number}", details)
        return {
            "runs": [self._overview(run, len(held[run.number])) for run in self._runs],
            "columns": [{"name": each.name, "values": each.labels} for each in self._columns],
            "metrics": [
                {"name": each.name, "lowerIsBetter": lower_is_better(each.name, self._schema)}
                for each in self._scored
            ],
            "pools": texts.finish(),
            "recordsPerPiece": RECORDS_PER_PIECE,
        }

    def _overview(self, run: ReadRun, held: int) -> Json:
        scores = main_scores(run.stats, self._groups, Notes()) if run.stats else []
        return {
            "name": run.spec.name,
            "label": self._labels.of_run(run),
            "task": run.task,
            "suite": run.folder.suite,
            "method": run.spec.adapter_spec.method,
            "total": len(run.instances),
            "held": held,
            "metric": next((it.name for it in self._scored if run.number in it.scored), None),
            "scores": finite_json(scores),
        }

    def add_leaderboards(self, group_names: Sequence[str] | None, use_stats: bool) -> Json:
        """Add the schema's tables for these groups, unless they are None, and each metric's."""
        tables = []
        for number, table in enumerate(self._leaderboards(group_names, use_stats)):
            self._add_table(f"leaderboard/{number}", table)
            tables.append({"group": table["group"], "title": table["title"]})
        return {"leaderboards": tables, "schemaTables": self._schema_tables}

    def _leaderboards(self, group_names: Sequence[str] | None, use_stats: bool) -> Iterator[Json]:
        stats = [run.stats for run in self._runs if run.stats and use_stats]
        names = [metric.name for metric in self._scored]
        convert = StatsTables(self._runs, self._columns, names, self._schema, self._labels).table
        missing = Notes()
        for run in self._runs:
            if run.stats is None:
                missing.add("runs without a stats.json are left out", run.folder.path)
        if self._groups and group_names is not None and stats:
            boards = leaderboards_of(stats, self._groups, group_names, self.schema_notes)
            self.schema_notes.extend(missing)
            for name, found in boards.items():
                title = self._groups.by_name[name].display_name or name
                yield from (convert(board, title, []) for board in found)
                self._schema_tables += len(found)
        for metric in self._scored:
            if (table := rank_table(metric, self._schema, self._labels))["columns"]:
                yield table
        for metric in self._metrics:
            notes, some = Notes(), [run.stats for run in metric.runs if run.stats and use_stats]
            with suppress(CompatError):  # No stats.json has the metric.
                direction = lower_is_better(metric.name, self._schema)
                board = table_by_task(some, metric.name, direction, notes)
                notes.extend(missing)
                yield convert(board, "By task", notes.as_list())

    def add_slices(self, by: Sequence[str]) -> Json:
        offered = []
        for number, metric in enumerate(self._scored):
            places = [n for n, it in enumerate(self._columns) if _is_a_slice(it, metric, by)]
            for place in places:
                table = slice_table(metric, self._columns[place], self._schema, self._labels)
                self._add_table(f"slices/{number}/{place}", table)
            offered.append(places)
        return {"slices": offered}

    def _add_table(self, name: str, table: Json) -> None:
        self._pieces.add(name, table | {"notes": self._shareable(table["notes"])})

    def add_comparisons(self, held: Sequence[Sequence[int]]) -> Json:
        comparisons = Comparisons(self._runs, held, self._scored, self._schema)
        pairs, is_all = pairs_to_compare(self._runs, self._scored, self._schema)
        for a, b in pairs:
            found = comparisons.piece(self._runs[a], self._runs[b])
            self._pieces.add(f"comparison/{a}/{b}", found)
        return {"comparisons": pairs, "hasEveryComparison": is_all}


def _is_a_slice(column: Column, metric: PageMetric, by: Sequence[str]) -> bool:
    """A key of ``data`` is one even if it has one value. Another column needs two."""
    if column.name == FAILURE:
        return False
    is_asked_for = column.name in by or root_of(column.name) == "data"
    seen = set()
    for each in (it for run in metric.scored.values() for it in run.instances):
        if is_asked_for and column.name in each.values:
            return True
        seen.add(repr(each.values.get(column.name)))
        if len(seen) > 1 or (len(column.values) < 2 and not is_asked_for):
            break
    return len(seen) > 1
