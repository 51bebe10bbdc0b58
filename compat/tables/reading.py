"""One pass over a run: its request states, each with its instance, and then their scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from compat.model import ModelCall
from compat.records.metrics import Metric
from compat.records.scores import SCORE_FILES, Scores
from compat.records.states import empty_index, lifted_states, state_views
from compat.records.views import StateView
from compat.runs.folder import RunFolder
from compat.steps.layouts import Layout
from compat.storage.decoding import Advance
from compat.tables import columns
from compat.tables.selection import Row
from compat.tables.where import Columns, Where


class RunReading:
    """What the tables and the per-instance scores are both made from.

    ``layouts`` lift ``data``, unless they are None. ``warn`` hears of values that are left out.
    Read ``states`` to their end before you ask for ``scores`` or ``calls``.
    """

    def __init__(
        self,
        run: RunFolder,
        where: Where,
        layouts: Mapping[str, Layout] | None,
        warn: Callable[[str], None],
        advance: Advance | None = None,
    ) -> None:
        self._run, self._where, self._layouts = run, where, layouts
        self._warn, self._advance = warn, advance
        self._tested = Columns(where.wanted, columns.RECORD_ROOTS)
        self._on_scores = self._tested.under(["stats"])
        self._on_states = self._tested.under(set(columns.RECORD_ROOTS) - {"stats"})
        self.instances = empty_index(run)
        # The requests of `call_model` that belong to no instance.
        self.calls: list[ModelCall] = []

    @property
    def has_scores(self) -> bool:
        return any(name in self._run.files for name in SCORE_FILES)

    @property
    def tests_scores(self) -> bool:
        return bool(self._on_scores)

    def warn(self, text: str) -> None:
        self._warn(f"{self._run.path}: {text}")

    def states(self) -> Iterator[tuple[int, StateView, bool]]:
        """Each state, with its instance's number and whether it meets the conditions on states."""
        if self._layouts is None:
            states = state_views(self._run, self._advance, self.calls)
        else:
            states = lifted_states(self._run, self._layouts, self.warn, self._advance, self.calls)
        row_of = self.row_maker(self._tested.roots)
        for state in states:
            number = self.instances.add(state)
            meets = not self._on_states or self._where.holds(
                self._tested.of_row(row_of(number, state)), self._on_states
            )
            yield number, state, meets

    def row_maker(self, roots: set[str]) -> Callable[[int, StateView], Row]:
        """A function that gives at least those columns of a state which start with ``roots``."""
        adders = columns.adders(self._run, roots, self.warn)

        def row_of(number: int, state: StateView) -> Row:
            row: Row = {}
            for add in adders:
                add(row, state)
            row["id_occurrence"] = self.instances.occurrences[number]
            return row

        return row_of

    def scores(
        self,
        wants: Callable[[str], bool],
        metrics: Sequence[Metric],
        is_checked: Callable[[str], bool] = lambda name: False,
    ) -> Scores:
        """The scores by column: those that the caller ``wants``, and those that are tested."""

        def key_of(name: str) -> str | None:
            column = columns.stat_column(name)
            return column if wants(column) or self._tested.owners(column) else None

        derived = [*metrics, *columns.metrics_named(self._on_scores)]
        return Scores(self._run, self.instances, key_of, derived, is_checked, advance=self._advance)

    def meets(self, scores: Row) -> bool:
        """Whether an instance with these ``stats.*`` columns meets the conditions on them."""
        names = self._on_scores
        return not names or self._where.holds(self._tested.of_row(scores), names)

    def report(self, scores: Scores) -> None:
        """Pass on the warnings of the scores, once all of them have been asked for."""
        for warning in scores.warnings:
            self._warn(f"{scores.location}: {warning}")


def run_meets(run: RunFolder, where: Where, roots: Sequence[str]) -> bool:
    """Whether the run meets the conditions on its own columns and settings."""
    tested = Columns(where.wanted, roots)
    return where.holds(tested.of_run(run), tested.under([*columns.RUN_ROOTS, "spec"]))
