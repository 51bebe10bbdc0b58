# MOVED: all of this goes with scores.instance_scores.ScoreQuery. Use compat.tables.query.
from dataclasses import replace
from types import SimpleNamespace

from compat.records.run_files import SCORE_FILES
from compat.tables.columns import RECORD_ROOTS, adders
from compat.tables.query import Query, RunPass
from compat.tables.selection import Columns


def _query(where, layouts):
    tested = Columns(where.names, RECORD_ROOTS)
    return replace(Query.of(()), where=where, tested=tested, layouts=layouts)


class RunReading(RunPass):
    def __init__(self, run, where, layouts, warn, advance=None):
        super().__init__(run, _query(where, layouts), {"data"}, warn, advance)
        self.has_scores = bool(run.first_of(SCORE_FILES))

    def row_maker(self, roots):
        self._adders = adders(self.run, roots, self.warn)
        return self.row_of

    def scores(self, wants, metrics, is_checked):
        self.read_scores(wants, metrics, in_memory=True)
        return SimpleNamespace(of=self.scores_of, cross_check=SimpleNamespace(disagreements=dict))

    def report(self, scores):
        self.finish()


def run_meets(run, where, roots):
    return _query(where, None).passes_run(run)
