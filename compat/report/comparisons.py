"""Two runs side by side, with the numbers of ``compare``."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, combinations, pairwise
from statistics import fmean
from typing import Any

from compat.model.leaderboard_schema import Schema
from compat.model.notes import Notes
from compat.report.metrics import PageMetric
from compat.report.reading import ReadRun
from compat.report.records import shown_value
from compat.scores.comparison import ScorePair, paired_difference
from compat.scores.instance_pairs import CAUSES, cause, pair_instances
from compat.scores.instance_scores import InstanceScore
from compat.scores.run_pairs import spec_differences
from compat.scores.scales import best_first, lower_is_better, scale_of

Json = dict[str, Any]

# The number of pairs grows with the square of this.
MOST_RUNS_ALL_PAIRED = 16

_CAUSE_NUMBERS = {name: number for number, name in enumerate(CAUSES)}


def pairs_to_compare(
    runs: Sequence[ReadRun], metrics: Sequence[PageMetric], schema: Schema | None
) -> tuple[list[tuple[int, int]], bool]:
    """The numbers of the runs to pair, the lower first, and whether that is every pair on a task.

    Of many runs on one task, each is paired with the best and with its neighbours by score.
    """
    tasks: dict[str, list[int]] = {}
    for run in runs:
        # As in `compare`, two single runs are a pair whatever their tasks.
        tasks.setdefault(run.task if len(runs) > 2 else "", []).append(run.number)
    pairs: set[tuple[int, int]] = set()
    for peers in tasks.values():
        if len(peers) <= MOST_RUNS_ALL_PAIRED:
            pairs.update(combinations(peers, 2))
        else:
            best, *others = _by_score(peers, metrics, schema)
            chosen = chain(((best, other) for other in others), pairwise(others))
            pairs.update((min(pair), max(pair)) for pair in chosen)
    return sorted(pairs), max(map(len, tasks.values())) <= MOST_RUNS_ALL_PAIRED


def _by_score(runs: list[int], metrics: Sequence[PageMetric], schema: Schema | None) -> list[int]:
    metric = next((each for each in metrics if not each.scored.keys().isdisjoint(runs)), None)
    if metric is None:
        return runs
    means = {
        run: fmean(each.scores[metric.name] for each in metric.scored[run].instances)
        for run in metric.scored.keys() & runs
    }
    direction = lower_is_better(metric.name, schema)
    return sorted(runs, key=lambda run: best_first(means.get(run), direction))


class Comparisons:
    """``held`` has, for each run, the places of those instances that the page holds."""

    def __init__(
        self,
        runs: Sequence[ReadRun],
        held: Sequence[Sequence[int]],
        metrics: Sequence[PageMetric],
        schema: Schema | None,
    ) -> None:
        self._metrics, self._schema = metrics, schema
        self._rows = [{place: row for row, place in enumerate(places)} for places in held]
        # Most runs on a task have the same questions in the same order, and so the same pairs.
        lists: dict[tuple[Hashable, ...], int] = {}
        self._lists = [
            lists.setdefault(tuple(map(_asked, it.instances)), len(lists)) for it in runs
        ]
        self._texts = [{each.content and each.content.text for each in it.instances} for it in runs]
        self._paired: dict[tuple[int, int], tuple[list[tuple[int, int]], str]] = {}

    def piece(self, a: ReadRun, b: ReadRun) -> Json:
        """The piece ``comparison/A/B``."""
        key = self._lists[a.number], self._lists[b.number]
        if key not in self._paired:
            self._paired[key] = self._pair(a, b)
        places, left_out = self._paired[key]
        pairs = [ScorePair(a.task, a.instances[i], b.instances[j]) for i, j in places]
        metrics = [it for it in self._metrics if a.number in it.scored and b.number in it.scored]
        differing = {
            number
            for name in (metric.name for metric in metrics)
            for number, (_, one, other) in enumerate(pairs)
            if one.scores.get(name) != other.scores.get(name)
        }
        rows_a, rows_b = self._rows[a.number], self._rows[b.number]
        changed = [
            n for n in sorted(differing) if places[n][0] in rows_a and places[n][1] in rows_b
        ]
        found = {it.name: _difference(pairs, a, b, it, self._schema) for it in metrics}
        adapter_only = not all("run_spec.json" in run.folder.files for run in (a, b))
        other_task = f"the two runs are on different tasks: {a.task} and {b.task}"
        return {
            "differences": [
                [each["path"], *(shown_value(each[k]) if k in each else None for k in "ab")]
                for each in spec_differences(a.spec, b.spec, adapter_only)
            ],
            "stepsA": list(_steps([rows_a[places[number][0]] for number in changed])),
            "stepsB": list(_steps([rows_b[places[number][1]] for number in changed])),
            "causes": [_CAUSE_NUMBERS[cause(pairs[n].a, pairs[n].b)] for n in changed],
            "causeNames": list(CAUSES.values()),
            "metrics": {name: difference for name, difference in found.items() if difference},
            "notes": list(filter(None, [left_out, a.task != b.task and other_task])),
        }

    def _pair(self, a: ReadRun, b: ReadRun) -> tuple[list[tuple[int, int]], str]:
        """The places in A and B of each pair, and a note on what is left out."""
        texts_a, texts_b = self._texts[a.number], self._texts[b.number]
        if texts_a and texts_b and None not in texts_a | texts_b and texts_a.isdisjoint(texts_b):
            return [], "the two runs have no input in common"
        pairs, other_text = pair_instances(a.instances, b.instances)
        in_a, in_b = ({it.number: n for n, it in enumerate(run.instances)} for run in (a, b))
        note = f"rows with the same id and different inputs are not paired: {len(other_text):,}"
        return [(in_a[i.number], in_b[j.number]) for i, j in pairs], note if other_text else ""


def _asked(instance: InstanceScore) -> Hashable:
    """All that pairing may look at: an instance without what was sent, answered or scored."""
    content = instance.content
    digests = content and (content.text, content.input, content.references)
    return instance.question, instance.trial, instance.perturbation_settings, digests


def _steps(rows: list[int]) -> Iterator[int]:
    """Small numbers compress better than the rows themselves."""
    return (row - before for before, row in pairwise([0, *rows]))


def _difference(
    every: list[ScorePair], a: ReadRun, b: ReadRun, metric: PageMetric, schema: Schema | None
) -> Json | None:
    name, notes = metric.name, Notes()
    pairs = [pair for pair in every if name in pair.a.scores and name in pair.b.scores]
    if not pairs:
        return None
    scores = [pair.a.scores[name] for pair in pairs] + [pair.b.scores[name] for pair in pairs]
    scale = scale_of(name, scores, schema, notes)
    found = paired_difference(pairs, name, scale)
    unpaired = [
        _unpaired(metric.scored[a.number].instances, [pair.a for pair in pairs]),
        _unpaired(metric.scored[b.number].instances, [pair.b for pair in pairs]),
    ]
    if found.pairs < len(pairs):
        notes.add("the trials and perturbed copies of an instance count as one, by their mean")
    return {
        "pairs": found.pairs,
        "difference": found.difference,
        "interval": found.interval,
        "means": [found.mean_a, found.mean_b],
        "unpaired": unpaired,
        "caption": scale.describe(paired=True),
        "notes": notes.as_list(),
    }


def _unpaired(scored: list[InstanceScore], paired: list[InstanceScore]) -> int:
    if len(scored) == len(paired):
        return 0
    return len({each.question for each in scored} - {each.question for each in paired})
