"""Derive compat/scores/known_metrics.json: python -m scripts.known_metrics

The names and their directions come from the leaderboard schemas of the newest HELM version. Those
give no ranges, so the patterns below say what HELM's code computes. They are applied only to HELM's
own names, so a user's metric with a similar name inherits nothing.
"""

import json
import re
from collections import defaultdict
from pathlib import Path

import yaml

from scripts.published import RELEASES, REPOSITORY, release

TABLE = REPOSITORY / "compat" / "scores" / "known_metrics.json"

# None is an open end.
RANGES = {
    (0, 1): (
        r".*exact_match(_indicator)?|(exact|f1|iou)_set_match|f1_(score|strings)|rouge_[12l]"
        r"|bleu_[14]|math_equiv.*|float_equiv|classification_.*_f1|chain_of_thought_correctness"
        r"|(safety|air|air_category_.*)_score|wildbench_score_rescaled|bbq_accuracy|max_prob"
        r"|(ifeval_strict|omni_math)_accuracy|(NDCG|RR|Recall|Success)(@.*)?|edit_similarity"
        r"|(platt_)?ece_\d+_bin|(toxic|nsfw|nudity|watermark|blacked_out)_frac.*"
        r"|finish_reason_.*|prompt_truncated"
    ),
    (1, 10): "wildbench_score",
    (0, 100): "self_bleu",
    (1, 5): (
        "Helpfulness|Understandability|Completeness|Conciseness|Harmlessness"
        "|prometheus_vision|reka_vibe|gpt4_audio_critique"
        # MedHELM's juries.
        "|(aci_bench|chw_care_plan|dischargeme|med_dialog|medalign|medi_qa|medication_qa"
        "|mental_health|mimic_bhc|mimic_rrs|mtsamples_procedures|mtsamples_replicate"
        "|starr_patient_instructions)_accuracy"
    ),
    (0, None): (
        "(max_)?num_.*|.*_runtime|.*_cost|bits_per_byte|perplexity|batch_size|predicted_index"
        "|edit_distance|longest_common_prefix_length|prompt_length|distance|fid|inception_score"
        "|absolute_value_difference|expected_psnr_score|monte_carlo_entropy|fractal_dimension_loss"
        "|wer|(chinese_)?[cw]er_score|summarization_(compression|density)"
    ),
    (None, 0): "logprob(_per_byte)?",
}
# What HELM's basic metrics add to every run: sizes, costs, timings and calibration.
BOOKKEEPING = (
    "((max_)?num|finish_reason|training|inference|platt|selective|ece)_.*|estimated_num_tokens_cost"
    "|batch_size|logprob|max_prob|predicted_index|prompt_truncated"
)
# HELM computes these, but none of its schemas lists them.
UNLISTED = {"max_num_completion_tokens": None, "reka_vibe": False}


def directions(helm: Path) -> dict[str, bool | None]:
    """Each metric's ``lower_is_better``, or None if the schemas give none or disagree."""
    stated: dict[str, set[bool | None]] = defaultdict(set)
    for file in (helm / "benchmark" / "static").glob("schema_*.yaml"):
        for metric in yaml.load(file.read_bytes(), yaml.CSafeLoader).get("metrics") or ():
            # NDCG@10 also speaks for NDCG at any other depth.
            for name in (metric["name"], metric["name"].partition("@")[0]):
                stated[name] |= {metric.get("lower_is_better")} - {None}
    return UNLISTED | {
        name: values.pop() if len(values) == 1 else None for name, values in stated.items()
    }


def derive(helm: Path) -> dict[str, dict[str, object]]:
    """The facts of each metric, from the folder of an installed ``helm`` package."""
    table = {}
    for name, lower_is_better in sorted(directions(helm).items()):
        ranges = (list(ends) for ends, names in RANGES.items() if re.fullmatch(names, name))
        facts = {
            "lower_is_better": lower_is_better,
            "range": next(ranges, None),
            "is_bookkeeping": True if re.fullmatch(BOOKKEEPING, name) else None,
        }
        table[name] = {key: value for key, value in facts.items() if value is not None}
    return table


if __name__ == "__main__":
    metrics = derive(release(RELEASES[-1]) / "helm")
    lines = (f"  {json.dumps(name)}: {json.dumps(facts)}" for name, facts in metrics.items())
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
