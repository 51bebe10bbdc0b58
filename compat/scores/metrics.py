"""What is known of a metric by its name: its direction, its range, and whether it is a main one.

The runs' leaderboard schema decides. What it leaves open comes from ``known_metrics.json``, which
``scripts/known_metrics.py`` derives from HELM. Nothing is guessed from how a name looks.
"""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.model import RunSpec
from compat.model.leaderboard_schema import Schema
from compat.model.notes import Notes, some_of
from compat.records.metrics import Metric
from compat.scores.schema import Groups

# HELM writes these for every run, but only a language-modelling run is scored by them.
_LANGUAGE_MODELLING = {"bits_per_byte", "logprob_per_byte", "perplexity"}
_MOST_DEFAULT_METRICS = 12


class MetricFacts(NamedTuple):
    """What is known of a metric, with None for what is not.

    An open end of ``range`` is infinite. Bookkeeping is what HELM adds to every run, such as sizes,
    costs and timings.
    """

    lower_is_better: bool | None
    range: tuple[float, float] | None
    range_source: Literal["schema", "helm"] | None
    is_bookkeeping: bool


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
    file = Path(__file__).with_name("known_metrics.json")
    table: dict[str, dict[str, Any]] = json.loads(file.read_bytes())
    return table


def best_first(score: float | None, lower_is_better: bool | None) -> tuple[bool, float]:
    """A key that sorts the best score first and a missing one last. Higher wins unless told."""
    if score is None or math.isnan(score):
        return True, 0
    return False, score if lower_is_better else -score


def main_metrics(spec: RunSpec, available: Collection[str], groups: Groups | None) -> list[str]:
    """Those of a run's metrics that the schema ranks its groups by, or else all but bookkeeping."""
    named = [matcher.name for matcher in groups.main_matchers(spec.groups)] if groups else []
    if "quasi_exact_match" in named and "quasi_exact_match" not in available:
        named.append("exact_match")  # HELM shows this in its place.
    if found := [name for name in dict.fromkeys(named) if name in available]:
        return found
    # A name with a bracket is one slice of a metric, as in exact_match[data.topic=law].
    whole = [name for name in available if not Metric.named(name).perturbation and "[" not in name]
    scores = [name for name in whole if not metric_facts(name).is_bookkeeping]
    if spec.adapter_spec.method == "language_modeling":
        return scores
    return [name for name in scores if name not in _LANGUAGE_MODELLING] or scores


def most_common(metrics_of_runs: Iterable[Sequence[str]], notes: Notes) -> list[str]:
    """The few metrics that the most runs have. Of equals, plain accuracy comes first."""
    counts = Counter(name for names in metrics_of_runs for name in names)
    order = sorted(counts, key=lambda name: (-counts[name], name != "exact_match"))
    for name in order[_MOST_DEFAULT_METRICS:]:
        notes.add("some metrics get no table unless they are asked for", name)
    return order[:_MOST_DEFAULT_METRICS]


def unknown_metric(name: str, known: Iterable[str], columns: Iterable[str] = ()) -> CompatError:
    """An error that offers the nearest names, then the real metrics, then the bookkeeping.

    Of the ``columns``, it offers those that end with the name, as ``data.level`` for ``level``.
    """

    def is_minor(metric: str) -> tuple[bool, bool]:
        return metric_facts(metric).is_bookkeeping, Metric.named(metric).perturbation is not None

    names = sorted(dict.fromkeys(known), key=is_minor)
    nearest = [column for column in columns if column.endswith(f".{name}")]
    nearest += get_close_matches(name, names, 3, cutoff=0.75)
    offered = some_of([*nearest, *names], 12)
    advice = f". Choose from {offered}" if names else ""
    return CompatError(f"no run has a score for the metric {name!r}{advice}")
