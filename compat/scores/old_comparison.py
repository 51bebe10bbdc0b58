"""The answer of ``compat.compare``, and the tables and the chart that show it."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from statistics import fmean
from typing import Any, NamedTuple

from compat.labels.excerpts import excerpts
from compat.labels.values import value_labels
from compat.scores.instance_pairs import CAUSES
from compat.scores.instance_scores import InstanceScore, cluster_means
from compat.scores.old_intervals import Interval
from compat.scores.plot import Chart, Mark
from compat.scores.result import Result
from compat.scores.scales import Scale
from compat.tables.render import Heading, ResultTable

_ALL = "(all)"


@dataclass(frozen=True)
class PairedDifference:
    """The mean of B minus A over ``pairs`` instances, with the means of the two sides.

    ``interval`` is the paired 95% interval, or None if the scores say nothing of their spread.
    ``by`` holds the values of the columns that make the slice, and is empty for all instances.
    """

    pairs: int
    difference: float
    interval: Interval | None
    mean_a: float
    mean_b: float
    by: dict[str, Any]


class ScorePair(NamedTuple):
    """An instance of A and its partner in B, which both have the score."""

    task: str
    a: InstanceScore
    b: InstanceScore


def paired_difference(
    pairs: Iterable[ScorePair], metric: str, scale: Scale, by: dict[str, Any] | None = None
) -> PairedDifference:
    """For one or more pairs. The trials and perturbed copies of a question count as one."""
    listed = list(pairs)
    clusters = [pair.a.cluster(pair.task) for pair in listed]
    a = cluster_means(zip(clusters, [pair.a.scores[metric] for pair in listed], strict=True))
    b = cluster_means(zip(clusters, [pair.b.scores[metric] for pair in listed], strict=True))
    changes = [after - before for before, after in zip(a, b, strict=True)]
    interval = scale.paired_interval(changes)
    return PairedDifference(len(changes), fmean(changes), interval, fmean(a), fmean(b), by or {})


@dataclass(frozen=True, repr=False)
class Comparison(Result, PairedDifference):
    """The difference over all instances, and what lies behind it.

    ``unpaired`` counts the instances of side ``"a"`` and side ``"b"`` that have a score and no
    partner. ``runs`` lists each pair of runs with the settings that differ. ``changed`` lists the
    scores that differ, largest change first, each with its ``cause``, and ``causes`` counts them.
    ``differing`` counts the pairs that differ in their input, references, prompt, completion and
    score, and ``examples`` has one of each. In a notebook it shows as a table, and has
    ``to_frame()`` and ``plot()``.
    """

    metric: str
    unpaired: dict[str, int]
    slices: list[PairedDifference]
    runs: list[dict[str, Any]]
    changed: list[dict[str, Any]]
    notes: list[str]
    differing: dict[str, int] = field(default_factory=dict)
    examples: dict[str, dict[str, Any]] = field(default_factory=dict)
    causes: dict[str, int] = field(default_factory=dict)
    _scale: Scale | None = None

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat compare --format json`` prints."""
        names = (each.name for each in fields(self) if each.name not in ("by", "_scale"))
        report = {name: getattr(self, name) for name in names}
        report["slices"] = list(map(asdict, self.slices))
        return report | (self._scale.as_json(paired=True) if self._scale else {})

    @property
    def method(self) -> str:
        """How the intervals were made, as a sentence."""
        return self._scale.describe(paired=True) if self._scale else ""

    def tables(self) -> list[ResultTable]:
        """The difference with its slices, and the causes if any score changed."""
        by = list(self.slices[0].by) if self.slices else []
        numbers = [Heading("Pairs", "count"), Heading("A", "number"), Heading("B", "number")]
        numbers += (Heading(name, "change") for name in ("B - A", "95% low", "95% high"))
        rows = [
            (
                *(each.by.get(name, _ALL) for name in by),
                *(each.pairs, each.mean_a, each.mean_b, each.difference),
                *(each.interval or (None, None)),
            )
            for each in (*self.slices, self)
        ]
        headings = [*(Heading(name, "value") for name in by), *numbers]
        difference = ResultTable(f"{self.metric}: B minus A", headings, rows, self.method)
        return [difference, self.causes_table()] if self.changed else [difference]

    def charts(self) -> list[Chart]:
        """The difference in each slice and over all, with its interval."""
        by = self.slices[0].by if self.slices else ()
        texts = (value_labels(each.by[name] for each in self.slices) for name in by)
        labels = [*map(", ".join, zip(*texts, strict=True)), _ALL]
        marks = [
            Mark(label, "", each.difference, each.interval)
            for label, each in zip(labels, (*self.slices, self), strict=True)
        ]
        title = f"{self.metric}: B minus A, with 95% intervals"
        direction = self._scale.lower_is_better if self._scale else None
        return [Chart(title, marks, "changes", direction)]

    def causes_table(self) -> ResultTable:
        """The changed scores by their first cause."""
        rose = Counter(each["cause"] for each in self.changed if each["b"] > each["a"])
        counts = (Heading(name, "count") for name in ("Scores", "Higher in B", "Lower in B"))
        rows = [
            (CAUSES[cause], count, rose[cause], count - rose[cause])
            for cause, count in self.causes.items()
            if count
        ]
        return ResultTable("Why scores changed", [Heading("First cause"), *counts], rows)

    def differing_table(self) -> ResultTable:
        """How many pairs differ in each respect, with the differing words of an example."""
        rows = [
            (respect, self.differing[respect], example["instance_id"], *_differing_texts(example))
            for respect, example in self.examples.items()
        ]
        headings = Heading("Differs in"), Heading("Pairs", "count"), Heading("Example", "value")
        return ResultTable("", [*headings, Heading("A"), Heading("B")], rows)

    def settings_table(self) -> ResultTable:
        """The settings that differ, the most common first."""
        counts = Counter(
            (each["path"], *_differing_texts(each))
            for pair in self.runs
            for each in pair["differences"]
        )
        headings = [*map(Heading, ("Setting", "A", "B")), Heading("Pairs of runs", "count")]
        return ResultTable("", headings, [(*each, count) for each, count in counts.most_common()])

    def changed_table(self) -> ResultTable:
        """Each score that changed, in the columns that say something about some row."""
        keys = [key for key in ("task", "model") if len({each[key] for each in self.changed}) > 1]
        details = ("id_occurrence", "train_trial_index", "perturbation")
        keys += ["instance_id", *(k for k in details if any(each[k] for each in self.changed))]
        headings = [*(Heading(k, "value") for k in keys), *(Heading(s, "number") for s in "AB")]
        rows = [[each[key] for key in (*keys, "a", "b")] for each in self.changed]
        if len({each["cause"] for each in self.changed}) > 1:
            headings.append(Heading("Cause"))
            for row, each in zip(rows, self.changed, strict=True):
                row.append(CAUSES[each["cause"]])
        return ResultTable("", headings, rows)


def _differing_texts(sides: dict[str, Any]) -> list[str]:
    """The values under ``a`` and ``b``, and of two long texts the parts that differ."""
    short = excerpts({sides[side] for side in "ab" if isinstance(sides.get(side), str)})

    def text(value: Any) -> str:
        return json.dumps(short[value] if isinstance(value, str) else value, ensure_ascii=False)

    return [text(sides[side]) if side in sides else "(absent)" for side in "ab"]
