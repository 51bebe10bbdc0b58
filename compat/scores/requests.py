"""The requests of each model that got no proper answer, and so look like wrong answers."""

from collections import Counter
from collections.abc import Iterable, Sequence

from compat.errors import CompatError
from compat.model.notes import Notes, counted
from compat.records.answers import PROBLEMS, problem_of
from compat.records.run_files import STATE_FILES
from compat.records.states import state_views
from compat.runs.run import RunFolder
from compat.storage.fetching import fetched_ahead
from compat.storage.urls import is_url
from compat.tables.instances import InstanceRow

# A leaderboard takes a moment, and reading more unasked should not change that.
_BYTES_READ_UNASKED = 64_000_000

# The number of requests by their key in `PROBLEMS`, and under None those that were answered.
RequestCounts = Counter[str | None]


def has_failed(row: InstanceRow) -> bool:
    return "failed" in row.problems


def requests_of(instances: Iterable[InstanceRow]) -> RequestCounts:
    rows = list(instances)
    counts = RequestCounts(problem for row in rows for problem in row.problems)
    counts[None] = sum(row.requests for row in rows) - counts.total()
    return counts


def count_by_model(
    runs: Iterable[tuple[str, RequestCounts]], notes: Notes
) -> dict[str, dict[str, int]]:
    """For each model, the ``total`` and the number with each problem. ``notes`` is told too."""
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
