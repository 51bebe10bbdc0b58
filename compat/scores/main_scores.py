"""The few scores that say how well a run did, out of the hundreds of stats that HELM writes."""

import re
from collections.abc import Iterable
from typing import Any

from compat.model import Stat
from compat.model.notes import Notes
from compat.records.metrics import sound_stats
from compat.scores.groups import Groups
from compat.scores.run_scores import ScoredRun, pooled_mean

# What HELM's basic metrics add to every run: sizes, costs, timings and calibration.
_BOOKKEEPING = re.compile(
    r"(num|finish_reason|training|inference|platt|selective|ece)_.*"
    r"|batch_size|logprob|max_prob|predicted_index|prompt_truncated"
)
# These are written for every run too, but only a language-modelling run is scored by them.
_LANGUAGE_MODELLING = {"bits_per_byte", "logprob_per_byte", "perplexity"}


def main_scores(run: ScoredRun, groups: Groups | None, notes: Notes) -> list[dict[str, Any]]:
    """The main metrics that the schema names for the run's groups, or else all but bookkeeping."""
    matchers = groups.main_metrics(run.run_spec.groups) if groups else []
    stats = [stat for matcher in matchers for stat in run.matching(matcher)]
    pooled: dict[tuple[str, str | None], list[Stat]] = {}
    for stat in sound_stats(
        dict.fromkeys(stats) or _unperturbed_scores(run), notes, run.run_spec.name
    ):
        pooled.setdefault((stat.name.name, stat.name.split), []).append(stat)
    return [
        {"name": name, "split": split, "mean": mean}
        for (name, split), found in pooled.items()
        if (mean := pooled_mean([found])) is not None
    ]


def score_names(names: Iterable[str], method: str) -> list[str]:
    """Those of a run's stats that are no mere bookkeeping, given its adapter's method."""
    scores = [name for name in names if not _BOOKKEEPING.fullmatch(name)]
    if method == "language_modeling":
        return scores
    return [name for name in scores if name not in _LANGUAGE_MODELLING] or scores


def _unperturbed_scores(run: ScoredRun) -> list[Stat]:
    names = score_names(run.stats_by_name, run.run_spec.adapter_spec.method)
    stats = (stat for name in names for stat in run.stats_by_name[name])
    return [stat for stat in stats if stat.name.perturbation is None]
