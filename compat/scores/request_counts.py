"""The requests of each model that got no proper answer, and so look like wrong answers."""

from collections import Counter
from collections.abc import Iterable, Sequence

from compat.errors import CompatError
from compat.model.notes import Notes, counted
from compat.records.metrics import sound_stats
from compat.records.outcomes import PROBLEMS, count_problems
from compat.records.run_files import STATE_FILES, stored_size
from compat.runs.folder import RunFolder
from compat.runs.suite_file import ListedRun
from compat.scores.instance_scores import InstanceScore, ScoreQuery
from compat.scores.run_scores import CUT_OFF, ScoredRun, pooled_mean
from compat.storage.locations import is_url

# A table made from stats.json takes a moment, and reading more unasked should not change that.
BYTES_READ_UNASKED = 64_000_000

# The number of requests by their key in `PROBLEMS`, and under None those that were answered.
RequestCounts = Counter[str | None]


def requests_of(instances: Iterable[InstanceScore]) -> RequestCounts:
    counts = RequestCounts()
    for each in instances:
        counts[None] += each.requests - len(each.problems)
        if each.problems:
            counts.update(each.problems)
    return counts


def by_model(runs: Iterable[tuple[str, RequestCounts]], notes: Notes) -> dict[str, dict[str, int]]:
    """For each model, the ``total`` and the number with each problem. ``notes`` is told too."""
    totals: dict[str, RequestCounts] = {}
    for model, counts in runs:
        totals.setdefault(model, RequestCounts()).update(counts)
    for problem, words in PROBLEMS.items():
        for model, counts in sorted(totals.items(), key=lambda each: -each[1][problem]):
            if counts[problem]:
                subject = f"{model} ({counts[problem]:,} of {counts.total():,})"
                notes.add(f"some requests {words}, and may look like wrong answers", subject)
    return {
        model: {"total": counts.total()} | {problem: counts[problem] for problem in PROBLEMS}
        for model, counts in sorted(totals.items())
    }


def look_inside(
    runs: Sequence[ScoredRun], check_requests: bool | None, notes: Notes
) -> dict[str, dict[str, int]]:
    """For a table made from ``stats.json``: count the requests, and fill in unknown ``sizes``.

    Unless ``check_requests`` says, the runs' requests are read if they are local and small. A run
    of unknown size that shares its model and task with another is read in any case.
    """
    folders = {run: run.folder for run in runs if run.folder and run.folder.has_records}
    if check_requests is None:
        known = (run.folder for run in runs if run.folder)
        check_requests = _is_cheap(list(filter(_may_have_state, known)), notes)
    copies = Counter((run.model, run.task) for run in folders)
    counts: dict[ScoredRun, RequestCounts] = {}
    for run, folder in folders.items():
        try:
            if not run.sizes and (check_requests or copies[run.model, run.task] > 1):
                instances = ScoreQuery.of([]).read(folder).instances
                questions = {(each.split, each.question) for each in instances}
                run.sizes.update(Counter((split, None) for split, _ in questions))
                if has_state(folder):
                    counts[run] = requests_of(instances)
            elif check_requests and has_state(folder):
                counts[run] = count_problems(folder)
        except CompatError as error:
            notes.add("instances and requests that cannot be read are not counted", str(error))
    for run in runs:
        if run not in counts:
            _note_cut_off(run, notes)
    return by_model(((run.model, each) for run, each in counts.items()), notes)


def has_state(run: RunFolder) -> bool:
    return any(name in run.files for name in STATE_FILES)


def _may_have_state(run: RunFolder) -> bool:
    """The folder of a run in a remote ``runs.json`` has not been looked at."""
    return has_state(run) or (isinstance(run, ListedRun) and is_url(run.path))


def _is_cheap(runs: Sequence[RunFolder], notes: Notes) -> bool:
    size = sum(stored_size(run, STATE_FILES) for run in runs)
    if size <= BYTES_READ_UNASKED and not any(is_url(run.path) for run in runs):
        return True
    amount = f" ({size / 1e6:,.0f} MB)" if size > 1e6 else ""
    notes.add(
        "requests that failed, were blocked or came back empty are not counted; "
        f"--check-requests reads those of {counted(len(runs), 'run')}{amount}"
    )
    return False


def _note_cut_off(run: ScoredRun, notes: Notes) -> None:
    """Of the problems, this one is in ``stats.json`` too. One token always ends at the limit."""
    stats = [each for each in run.stats_by_name.get(CUT_OFF, ()) if not each.name.perturbation]
    sound = sound_stats(stats, Notes(), "")
    if run.run_spec.adapter_spec.max_tokens > 1 and (mean := pooled_mean([sound])):
        sentence = f"by {CUT_OFF}, some requests {PROBLEMS['token_limit']}"
        notes.add(sentence, f"{run.model} on {run.task} ({mean:.3g})")
