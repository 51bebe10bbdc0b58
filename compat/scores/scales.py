"""A metric's scale: the range of its scores, its intervals, and which end is best."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from compat.model.leaderboard_schema import Field, Schema
from compat.model.notes import Notes
from compat.scores import old_intervals as intervals
from compat.scores.old_intervals import Interval, Sample

# In all of these, a higher score is better.
_RANGES = {
    (0.0, 1.0): re.compile(
        "(quasi_)?(prefix_)?exact_match|f1_score|rouge_[12l]|bleu_[14]|math_equiv.*|safety_score"
    ),
    (1.0, 10.0): re.compile("wildbench_score"),
    (1.0, 5.0): re.compile(
        "Helpfulness|Understandability|Completeness|Conciseness|Harmlessness"
        "|prometheus_vision|reka_vibe|gpt4_audio_critique"
        # MedHELM's juries.
        "|(aci_bench|chw_care_plan|dischargeme|med_dialog|medalign|medi_qa|medication_qa"
        "|mental_health|mimic_bhc|mimic_rrs|mtsamples_procedures|mtsamples_replicate"
        "|starr_patient_instructions)_accuracy"
    ),
}
_WITHOUT_BOUNDS = re.compile(
    "(max_)?num_.*|.*_runtime|.*_cost|(bits|logprob)_per_byte|logprob|perplexity|batch_size"
    "|predicted_index|edit_distance|longest_common_prefix_length"
)
# As HELM's own schemas have them.
_LOWER_IS_BETTER = re.compile(
    r".*_runtime|training_.*_cost|bits_per_byte|perplexity|(platt_)?ece_\d+_bin|bias_metric:.*"
    "|bbq_metric_.*_bias|(chinese_)?[cmw]er(_score)?|error_rate|fid|kernel_inception_distance"
    "|(toxic|nsfw|nudity|watermark|blacked_out)_frac.*|(expected_)?max_(toxicity|nsfw|watermark).*"
    "|(gender|skin_tone)_imbalance|(demographic_parity|equalized_odds|absolute_value)_difference"
    "|longest_common_prefix_length|fractal_dimension_loss|decodingtrust_privacy_leakage_rate"
)
_HIGHER_IS_BETTER = re.compile(
    r".*(exact_match|accuracy|_acc|_equiv|_set_match).*|f1(_score|_strings)?|classification_.*_f1"
    r"|rouge.*|bleu(_\d)?|BERTScore-.|NDCG|RR|Recall|Success|pass|meteor|cider|summac|logprob.*"
    "|(safety|air_.*|air|wildbench)_score(_rescaled)?|chain_of_thought_correctness"
)
_SOURCES = {"schema": "from the schema", "helm": "as HELM defines it", "values": "from the scores"}


@dataclass(frozen=True)
class Scale:
    """The range of a metric's scores in one table, which decides the method of all its intervals.

    ``source`` says where the range comes from: ``"schema"``, ``"helm"`` or ``"values"``.
    ``is_binary`` is true if each score is at one end of it. ``has_bounds`` is false if the ends
    are merely the lowest and highest score. ``lower_is_better`` is None if that is not known.

    >>> scale = scale_of("exact_match", [1, 0, 1, 1])
    >>> scale.method(), [round(end, 2) for end in scale.mean_interval([1, 0, 1, 1])]
    ('Agresti-Coull', [0.29, 0.97])
    """

    low: float
    high: float
    source: Literal["schema", "helm", "values"]
    is_binary: bool
    has_bounds: bool
    lower_is_better: bool | None

    def mean_interval(self, scores: Sequence[float]) -> Interval | None:
        """The 95% interval for the mean of one score for each instance, within the scale.

        None for a single score, or for a scale without width: neither tells of the spread.
        """
        return self.interval_over_tasks([Sample.of(scores)])

    def paired_interval(self, differences: Sequence[float]) -> Interval | None:
        """As ``mean_interval``, for the differences between two scores of each instance."""
        changes = [abs(each) for each in differences if each]
        reach = self.reach(len(changes), max(changes, default=0))
        return self.paired_interval_over_tasks([Sample.of(differences)], reach)

    def interval_over_tasks(self, tasks: Sequence[Sample]) -> Interval | None:
        """The interval for the mean of the tasks' means."""
        ends = self.low, self.high
        if not self._tells_of_spread(tasks):
            return None
        if self.is_binary and len(tasks) == 1:
            return _within(intervals.agresti_coull(tasks[0], ends), ends)
        return _within(intervals.student(tasks, ends), ends)

    def paired_interval_over_tasks(self, tasks: Sequence[Sample], reach: float) -> Interval | None:
        """The interval for the mean of the tasks' mean differences."""
        width = self.high - self.low
        if not self._tells_of_spread(tasks):
            return None
        return _within(intervals.student(tasks, (-reach, reach)), (-width, width))

    def reach(self, changes: int, largest: float) -> float:
        """How large a difference to allow for, after ``changes`` of which this was the largest.

        Prompt lengths vary far more between instances than between runs, so without bounds the
        differences soon say more than the width of the scale does.
        """
        width = self.high - self.low
        return width if self.has_bounds else max(largest, width / (changes + 1))

    def _tells_of_spread(self, tasks: Sequence[Sample]) -> bool:
        return self.low < self.high and sum(task.size for task in tasks) > 1

    def method(self, paired: bool = False, tasks: int = 1) -> str:
        """The name of the method, for means or for paired differences, over so many tasks."""
        if self.is_binary and tasks == 1 and not paired:
            return "Agresti-Coull"
        return "Student's t with a value added at each end"

    def describe(self, paired: bool = False, tasks: int = 1) -> str:
        """The method and the scale, as a sentence to print under a table."""
        if self.low == self.high:
            return f"No intervals: every score is {self.low:g}, and the metric's range is unknown."
        scale = f"scale {self.low:g} to {self.high:g}, {_SOURCES[self.source]}"
        return f"95% intervals: {self.method(paired, tasks)} ({scale})."

    def as_json(self, paired: bool = False, tasks: int = 1) -> dict[str, Any]:
        """The keys ``interval_method`` and ``scale`` of a JSON report."""
        names = "low", "high", "source", "lower_is_better"
        scale = {name: getattr(self, name) for name in names}
        return {"interval_method": self.method(paired, tasks), "scale": scale}


def _within(interval: Interval, ends: Interval) -> Interval:
    return max(ends[0], interval[0]), min(ends[1], interval[1])


def scale_of(
    metric: str, scores: Iterable[float], schema: Schema | None = None, notes: Notes | None = None
) -> Scale:
    """The scale of ``metric`` for a table that rests on ``scores``, one for each instance.

    It is the ``min`` and ``max`` that the schema gives the metric, or what is known of HELM's
    metric of that name, or 0 to 1 if all scores lie there, or else their lowest and highest.
    A stated scale that the scores leave is not used, and ``notes`` is told.
    """
    seen = set(scores) or {0.0}
    least, most, direction = float(min(seen)), float(max(seen)), lower_is_better(metric, schema)
    for source, (low, high) in _stated_ranges(metric, schema):
        if low <= least and most <= high:
            return Scale(low, high, source, seen <= {low, high}, True, direction)
        if notes is not None:
            stated = f"its scale of {low:g} to {high:g} ({_SOURCES[source]})"
            notes.add(f"{metric} has scores outside {stated}, so that scale is not used")
    if least >= 0 and most <= 1 and not _WITHOUT_BOUNDS.fullmatch(_stat_name(metric)):
        return Scale(0.0, 1.0, "values", seen <= {0, 1}, True, direction)
    return Scale(least, most, "values", False, False, direction)


def _stated_ranges(
    metric: str, schema: Schema | None
) -> Iterable[tuple[Literal["schema", "helm"], Interval]]:
    if field := _defined(metric, schema):
        ends: Any = [field.unknown_fields.get(key) for key in ("min", "max")]
        if all(type(end) in (int, float) and abs(end) < 1e100 for end in ends):
            yield "schema", (float(ends[0]), float(ends[1]))
    for bounds, names in _RANGES.items():
        if names.fullmatch(_stat_name(metric)):
            yield "helm", bounds


def lower_is_better(metric: str, schema: Schema | None = None) -> bool | None:
    """Which score is best: what the schema says, or else what HELM's say. None if neither does.

    >>> lower_is_better("perplexity"), lower_is_better("exact_match@typos.worst")
    (True, False)
    """
    field, name = _defined(metric, schema), _stat_name(metric)
    if field and field.lower_is_better is not None:
        return field.lower_is_better
    if _LOWER_IS_BETTER.fullmatch(name):
        return True
    is_known = any(names.fullmatch(name) for names in (_HIGHER_IS_BETTER, *_RANGES.values()))
    return False if is_known else None


def best_first(score: float | None, lower_is_better: bool | None) -> tuple[bool, float]:
    """A key that sorts the best score first and a missing one last. Higher wins unless told."""
    if score is None or score != score:
        return True, 0
    return False, score if lower_is_better else -score


def _defined(metric: str, schema: Schema | None) -> Field | None:
    fields = {each.name: each for each in schema.metrics} if schema else {}
    return fields.get(metric) or fields.get(metric.rpartition("@")[0])


def _stat_name(metric: str) -> str:
    """Neither a perturbation nor a depth, as in ``exact_match@5``, changes the scale."""
    return metric.partition("@")[0]
