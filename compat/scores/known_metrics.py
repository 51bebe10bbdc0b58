"""Which score of a metric is best, and what range its scores have.

The runs' leaderboard schema decides. What it leaves open comes from ``known_metrics.json``, which
``scripts/known_metrics.py`` derives from HELM. Nothing is guessed from how a name looks.
"""

import json
import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from compat.model.leaderboard_schema import Schema
from compat.records.metrics import Metric

# HELM writes these for every run, but only a language-modelling run is scored by them.
_LANGUAGE_MODELLING = {"bits_per_byte", "logprob_per_byte", "perplexity"}


class MetricFacts(NamedTuple):
    """What is known of a metric, with None for what is not.

    An open end of ``range`` is infinite. Bookkeeping is what HELM adds to every run, such as sizes,
    costs and timings.
    """

    lower_is_better: bool | None
    range: tuple[float, float] | None
    range_source: Literal["schema", "helm"] | None
    is_bookkeeping: bool

    def is_share(self, scores: Iterable[float | None]) -> bool:
        """Whether ``--percent`` applies: the range, or else every score, is within -1 to 1."""
        values = self.range or scores
        return not any(value is not None and abs(value) > 1 for value in values)


def metric_facts(name: str, schema: Schema | None = None) -> MetricFacts:
    """The facts of a metric, as a user or a stat names it.

    >>> metric_facts("exact_match@typos.worst")
    MetricFacts(lower_is_better=False, range=(0.0, 1.0), range_source='helm', is_bookkeeping=False)
    """
    # A perturbation, a slice as in f1[data.topic=law] and a depth as in f1@5 change no fact.
    stat = Metric.named(name).name
    unsliced = stat.partition("[")[0]
    names = name, stat, unsliced, unsliced.partition("@")[0]
    known = next((_helm_metrics()[key] for key in names if key in _helm_metrics()), {})
    facts = MetricFacts(known.get("lower_is_better"), None, None, "is_bookkeeping" in known)
    if "range" in known:
        low, high = known["range"]
        ends = -math.inf if low is None else float(low), math.inf if high is None else float(high)
        facts = facts._replace(range=ends, range_source="helm")

    fields = {field.name: field for field in schema.metrics} if schema else {}
    field = next((fields[key] for key in names if key in fields), None)
    if field is None:
        return facts
    if field.lower_is_better is not None:
        facts = facts._replace(lower_is_better=field.lower_is_better)
    stated: Any = [field.unknown_fields.get(key) for key in ("min", "max")]
    if all(type(end) in (int, float) and abs(end) < 1e100 for end in stated):
        facts = facts._replace(range=(float(stated[0]), float(stated[1])), range_source="schema")
    return facts


@cache
def _helm_metrics() -> dict[str, dict[str, Any]]:
    table: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return table


def lower_is_better(name: str, schema: Schema | None = None) -> bool | None:
    """Whether the lowest score is the best, or None if that is not known.

    >>> lower_is_better("distance"), lower_is_better("f1_score"), lower_is_better("my_distance")
    (True, False, None)
    """
    return metric_facts(name, schema).lower_is_better


def best_first(score: float | None, lower_is_better: bool | None) -> tuple[bool, float]:
    """A key that sorts the best score first and a missing one last. Higher wins unless told."""
    if score is None or math.isnan(score):
        return True, 0
    return False, score if lower_is_better else -score


def score_names(names: Iterable[str], method: str) -> list[str]:
    """Those of a run's stats that are no mere bookkeeping, given its adapter's method."""
    scores = [name for name in names if not metric_facts(name).is_bookkeeping]
    if method == "language_modeling":
        return scores
    return [name for name in scores if name not in _LANGUAGE_MODELLING] or scores
