"""The answer of ``compat.compare``, and the tables and the chart that show it."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from compat.model.notes import counted
from compat.naming.values import excerpts
from compat.scores.intervals import Interval, Scale
from compat.scores.pairing import CAUSES
from compat.scores.plot import Chart, Mark
from compat.scores.result import Result
from compat.scores.slices import slice_titles
from compat.scores.summary import NO_INTERVAL, bound_headings, side_by_side, with_short_tasks
from compat.scores.table import gaps_text
from compat.tables.render import Heading, ResultTable, Score, Style, pick_table

_ALL = "(all)"


@dataclass(frozen=True)
class PairedDifference:
    """The mean of B minus A over ``pairs`` instances, with the means of the two sides.

    ``interval`` is the paired 95% interval, or None where the scores allow none. ``by`` holds the
    values of the columns that make the slice, and is empty for all instances.
    """

    pairs: int
    difference: float
    interval: Interval | None
    mean_a: float
    mean_b: float
    by: dict[str, Any]


@dataclass(frozen=True, repr=False)
class Comparison(Result, PairedDifference):
    """The difference over all instances, and what lies behind it.

    For side ``"a"`` and side ``"b"``, ``unpaired`` counts the instances that have a score and no
    partner, ``unscored`` those without a score, and ``failed`` those with a failed request.
    ``runs`` lists each pair of runs with the settings that differ. ``changed`` lists the scores
    that differ, largest change first, each with its ``cause``, and ``causes`` counts them.
    ``differing`` counts the pairs that differ in their input, references, prompt, completion and
    score, and ``examples`` has one of each. ``reason`` says why there is no interval. If several
    metrics were asked for, this is the first, and ``others`` has the rest.

    In a notebook it shows as a table, and has ``to_frame()`` and ``plot()``.
    """

    metric: str
    unpaired: dict[str, int]
    unscored: dict[str, int]
    failed: dict[str, int]
    slices: list[PairedDifference]
    runs: list[dict[str, Any]]
    changed: list[dict[str, Any]]
    differing: dict[str, int]
    examples: dict[str, dict[str, Any]]
    causes: dict[str, int]
    interval_method: str | None
    reason: str
    caption: str
    notes: list[str]
    _scale: Scale
    _task_names: dict[str, str]
    others: list["Comparison"] = field(default_factory=list)
    _style: Style = field(default_factory=Style)
    # The name of the only table to show.
    _table: str | None = None

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat compare --format json`` prints."""
        names = (key.name for key in fields(self) if key.name != "by" and key.name[0] != "_")
        return {name: getattr(self, name) for name in names} | {
            "slices": list(map(asdict, self.slices)),
            "others": [other.as_json() for other in self.others],
            "scale": self._scale.as_json(),
        }

    def tables(self) -> list[ResultTable]:
        """The difference with its slices, and the causes if any score changed."""
        return self._tables(for_people=True)

    def flat_table(self) -> ResultTable:
        return self._tables(for_people=False)[0]

    def _tables(self, for_people: bool) -> list[ResultTable]:
        results = [self, *self.others]
        tables = [side_by_side({one.metric: one.difference_table(for_people) for one in results})]
        tables += (result.causes_table() for result in results if result.changed)
        picked = tables if self._table is None else pick_table(tables, self._table)
        return [table.styled(self._style) for table in picked]

    def charts(self) -> list[Chart]:
        """The difference in each slice and over all, with its interval."""
        labels = slice_titles([part.by for part in self.slices], self._task_names)
        marks = [
            Mark(label, "", part.difference, part.interval)
            for label, part in zip([*labels, _ALL], (*self.slices, self), strict=True)
        ]
        title = f"{self.metric}: B minus A, with 95% intervals"
        chart = Chart(title, marks, "changes", self._scale.lower_is_better)
        return [chart, *(chart for other in self.others for chart in other.charts())]

    def headline(self) -> list[str]:
        """The first lines of the text report: both means, their difference, and what was paired."""

        def text(value: float, sign: str = "") -> str:
            return self._style.number(value, sign, self._scale.is_share)

        def side(name: str, mean: float) -> str:
            remark = self._remark(name)
            return f"{name.upper()} {text(mean)}" + (f" ({remark})" if remark else "")

        ends = " to ".join(text(end, "+") for end in self.interval or ())
        paired = f"{counted(self.pairs, 'instance')} in {counted(len(self.runs), 'pair')} of runs"
        alone = f"{self.unpaired['a']:,} of A and {self.unpaired['b']:,} of B"
        return [
            f"{self.metric}: {side('a', self.mean_a)}, {side('b', self.mean_b)}",
            f"B - A: {text(self.difference, '+')} (95% interval: {ends or 'none'})",
            *([f"Paired {paired}; {alone} have no partner."] if self.pairs else []),
            self.caption,
        ]

    def _remark(self, side: str) -> str:
        """Such as ``"30 failed"``, for side ``"a"`` or ``"b"``."""
        return gaps_text(self.unscored[side], self.failed[side])

    def difference_table(self, for_people: bool = True) -> ResultTable:
        """A row for each slice, and last one for all instances."""
        by, is_share = list(self.slices[0].by) if self.slices else [], self._scale.is_share
        change = Heading("B - A", "change", is_share=is_share)
        headings = [*(Heading(name, "value") for name in by), Heading("Pairs", "count")]
        headings += (Heading(side, "number", is_share=is_share) for side in "AB")
        rows = [
            [
                *(part.by.get(name, _ALL) for name in by),
                part.pairs,
                Score(part.mean_a, remark=self._remark("a") if part is self else ""),
                Score(part.mean_b, remark=self._remark("b") if part is self else ""),
                Score(part.difference, part.interval),
                *(part.interval or NO_INTERVAL),
            ]
            for part in (*self.slices, self)
        ]
        headings += change, *bound_headings(change)
        title = f"{self.metric}: B minus A"
        table = ResultTable(title, headings, rows, self.caption, "difference", self._style)
        return with_short_tasks(table, self._task_names) if for_people else table

    def causes_table(self) -> ResultTable:
        """The changed scores by their first cause."""
        rose = Counter(change["cause"] for change in self.changed if change["b"] > change["a"])
        counts = (Heading(name, "count") for name in ("Scores", "Higher in B", "Lower in B"))
        rows = [
            (CAUSES[cause], count, rose[cause], count - rose[cause])
            for cause, count in self.causes.items()
            if count
        ]
        caption = f"The {self.metric} scores that changed, by the first thing that differs."
        headings = [Heading("First cause"), *counts]
        return ResultTable("Why scores changed", headings, rows, caption, "causes")

    def differing_table(self) -> ResultTable:
        """How many pairs differ in each part, with the differing words of an example."""
        rows = [
            (part, self.differing[part], example["instance_id"], *_differing_texts(example))
            for part, example in self.examples.items()
        ]
        headings = Heading("Differs in"), Heading("Pairs", "count"), Heading("Example", "value")
        return ResultTable("", [*headings, Heading("A"), Heading("B")], rows)

    def settings_table(self) -> ResultTable:
        """The settings that differ, the most common first."""
        counts = Counter(
            (setting["path"], *_differing_texts(setting))
            for pair in self.runs
            for setting in pair["differences"]
        )
        headings = [*map(Heading, ("Setting", "A", "B")), Heading("Pairs of runs", "count")]
        return ResultTable("", headings, [(*texts, count) for texts, count in counts.most_common()])

    def changed_table(self) -> ResultTable:
        """Each score that changed, in the columns that say something about some row."""

        def varies(key: str) -> bool:
            return len({change[key] for change in self.changed}) > 1

        details = ("id_occurrence", "train_trial_index", "perturbation")
        keys = [*filter(varies, ("task", "model")), "instance_id"]
        keys += (key for key in details if any(change[key] for change in self.changed))
        headings = [Heading(key, "value") for key in keys]
        headings += (Heading(side, "number", is_share=self._scale.is_share) for side in "AB")
        rows = [[change[key] for key in (*keys, "a", "b")] for change in self.changed]
        if varies("cause"):
            headings.append(Heading("Cause"))
            for row, change in zip(rows, self.changed, strict=True):
                row.append(CAUSES[change["cause"]])
        table = ResultTable("", headings, rows, style=replace(self._style, transpose=False))
        return with_short_tasks(table, self._task_names)


def _differing_texts(sides: dict[str, Any]) -> list[str]:
    """The values under ``a`` and ``b``, and of two long texts the parts that differ."""
    short = excerpts({sides[side] for side in "ab" if isinstance(sides.get(side), str)})

    def text(value: Any) -> str:
        return json.dumps(short[value] if isinstance(value, str) else value, ensure_ascii=False)

    return [text(sides[side]) if side in sides else "(absent)" for side in "ab"]
