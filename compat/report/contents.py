"""Which pieces a page has: its tables, comparisons and runs, and the index that names them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter

from compat.errors import CompatError
from compat.model.notes import Notes
from compat.paths import flatten
from compat.records.run_files import RECORD_FILES, SCORE_FILES, STATE_FILES
from compat.report.data import PageData, label_json
from compat.report.html import Pieces
from compat.report.instances import (
    FAILURE,
    SEED,
    Images,
    InstanceWriter,
    Selections,
    page_columns,
    shown_value,
)
from compat.report.reading import ReadRun
from compat.report.sharing import Json, NoteFilter
from compat.runs.run import RunFolder
from compat.scores.leaderboards import leaderboards
from compat.scores.metrics import main_metrics
from compat.scores.pairing import CAUSES
from compat.scores.reading import RunScores
from compat.scores.schema import Groups
from compat.scores.slices import by_columns, by_task
from compat.scores.table import ScoreTable
from compat.storage.file_names import current_name
from compat.storage.urls import name_of
from compat.tables.columns import root_of, stored_spec
from compat.version import __version__

_RUNS_PER_PIECE = 20
# The files that a whole run has, each with any that holds the same.
_EXPECTED_FILES = ("run_spec.json",), ("stats.json",), STATE_FILES, SCORE_FILES[:2]


class PageContents:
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
        self.grids = table.for_metrics(partial(by_task, table), required=False)
        if table.query.where and not rows and not self.grids:
            raise CompatError(f"no run has instances to test for {table.query.where}")
        self._columns = page_columns(rows, by, table.cluster if has_drops else None, table.notes)
        self._selections = Selections(runs, listed)
        self._data = PageData(table, list(self.grids), self._selections, shareable)
        self._index: Json = {"leaderboards": [], "emptyTables": 0, "metrics": []}
        table.requests()  # This notes the requests that got no proper answer.

    def shown_columns(self) -> set[str]:
        """The columns whose values the page holds, as scores or as slices."""
        return {*self.grids, *(column.name for column in self._columns)}

    def add_boards(self, runs: Sequence[RunFolder], groups: Groups, names: Sequence[str]) -> None:
        """Add HELM's leaderboards of the named groups, or of all."""
        notes, where = Notes(), self._table.query.where
        # A damaged stats.json has been reported with the rest of its run.
        for board in leaderboards(runs, groups, names, where, notes, lambda error: None):
            title = groups.by_name[board.group].display_name or board.group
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
                values = [column.by[name] for column in sliced.columns]
                if len(values) > 1 or (self._is_always_a_slice(name) and values != [None]):
                    piece = f"slices/{number}/{len(offered)}"
                    self._pieces.add(piece, self._data.slice_table(sliced, name))
                    offered.append(name)
            direction = grid.scale.lower_is_better
            entry = {"name": metric, "lowerIsBetter": direction, "slices": offered}
            self._index["metrics"].append(entry)
        for name in self._by:
            if name not in self.slice_names():
                no_scores = f"cannot slice by {name}: no instance has a score and a value in it"
                raise failures.get(name) or CompatError(no_scores)

    def _is_always_a_slice(self, name: str) -> bool:
        """A key of ``data`` is a slice even if it has one value. Another column needs two."""
        return name in self._by or root_of(name) == "data"

    def _slice_candidates(self) -> list[str]:
        names = [
            column.name
            for column in self._columns
            if len(column.values) > 1 or self._is_always_a_slice(column.name)
            if column.name != FAILURE
        ]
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
        all_details = []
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
            all_details.append(details)
        self._pieces.add_list("runs", all_details, _RUNS_PER_PIECE)
        self._index["runsPerPiece"] = _RUNS_PER_PIECE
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
        own, questions = found.instance_metrics(), {row.question for row in found.instances}
        offered = [metric for metric in self.grids if metric in own]
        main = [] if table.query.metric_names else main_metrics(found.spec, own, table.groups)
        preferred = [name for name in offered if name in main] or main or offered
        return {
            "name": found.spec.name,
            "label": label_json(table.rows[number]),
            "task": table.task_names[table.tasks[number]],
            "suite": found.run.suite,
            "method": found.spec.adapter_spec.method,
            "instances": len(questions) if found.has_instances else None,
            "held": len(self._listed[number]),
            "metric": preferred[0] if preferred else None,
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

    def add_index(self, about: Json, unread: Sequence[CompatError]) -> None:
        """``about`` has further keys, and ``unread`` the errors of runs that the page lacks."""
        total, held = sum(len(run.ids) for run in self._runs), sum(map(len, self._listed))
        self._index |= about | {
            "version": __version__,
            "instances": {"total": total, "held": held, "seed": SEED},
            "columns": [column.as_json() for column in self._columns],
            "causes": list(CAUSES.values()),
            "errors": [self._error_text(error, 3) for error in unread],
            "notes": self._shareable(self._table.notes.as_list()),
            "selections": self._selections.write(self._pieces),
        }
        self._pieces.add("index", self._index)


def _lacking_files(found: RunScores) -> dict[str, str]:
    """Whether each file that the run lacks is ``missing`` or ``damaged``."""
    run = found.run
    lacking = {names[0]: "missing" for names in _EXPECTED_FILES if {*names}.isdisjoint(run.files)}
    for error in found.errors:
        name = current_name(name_of(error.file or ""))
        lacking[name if name in run.files else run.first_of(RECORD_FILES) or name] = "damaged"
    return lacking
