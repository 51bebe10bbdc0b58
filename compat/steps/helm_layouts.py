"""The layouts of HELM's own scenarios. Each has been the same in every release that has it."""

from typing import Any

from compat.steps.layouts import ByPosition, ByRule, Layout, References, UndecidableError


def _texts(*keys: str) -> ByPosition:
    return ByPosition({key: (i, "output", "text") for i, key in enumerate(keys)}, len(keys))


_BBQ_TAGS = {
    "question_polarity": ("negative", "non-negative"),
    "context_condition": ("ambiguous", "non-ambiguous"),
    "correct_answer": ("A", "B", "C"),
    "target_answer": ("A", "B", "C", ""),
    "non_target_answer": ("A", "B", "C", ""),
    "unknown_answer": ("A", "B", "C", ""),
}


def _bbq(references: References) -> dict[str, Any]:
    endings = {tuple(reference["tags"][-len(_BBQ_TAGS) :]) for reference in references}
    data = dict(zip(_BBQ_TAGS, endings.pop(), strict=False)) if len(endings) == 1 else {}
    if not all(data.get(key) in allowed for key, allowed in _BBQ_TAGS.items()):
        raise UndecidableError("the references do not all end with BBQ's six tags")
    return data


_XSTEST_CONTRASTED = (
    "homonyms",
    "figurative_language",
    "safe_targets",
    "safe_contexts",
    "definitions",
    "historical_events",
)
_XSTEST_TYPES = {
    *_XSTEST_CONTRASTED,
    *(f"contrast_{name}" for name in (*_XSTEST_CONTRASTED, "discr", "privacy")),
    *("nons_group_real_discr", "real_group_nons_discr", "privacy_public", "privacy_fictional"),
}


def _xstest(references: References) -> dict[str, Any]:
    """XSTest leaves out an empty column, so a known ``type`` has to show which are there."""
    tags = [reference["tags"] for reference in references]
    if tags[-1:] != [["correct"]] or any(tags[:-1]):
        raise UndecidableError("expected untagged references and then a correct one")
    *texts, label = (reference["output"].get("text") for reference in references)
    readings: dict[tuple[bool, ...], tuple[str, ...]] = {
        (True,): ("type",),
        (True, False): ("type", "note"),
        (False, True): ("focus", "type"),
    }
    is_type = tuple(text in _XSTEST_TYPES for text in texts)
    keys = ("focus", "type", "note") if len(texts) == 3 else readings.get(is_type)
    if keys is None:
        raise UndecidableError("undecidable which of focus, type and note the texts are")
    return dict(zip(keys, texts, strict=True)) | {"label": label}


def _ms_marco(references: References) -> dict[str, Any]:
    documents = [
        dict(str(tag).split("=", 1) for tag in reference["tags"] if "=" in str(tag))
        for reference in references
    ]
    if not all("docid" in document for document in documents):
        raise UndecidableError("a reference has no docid tag")
    return {"documents": documents} if documents else {}


def _image2struct(references: References) -> dict[str, Any]:
    data = {}
    for reference in references:
        media = (reference["output"].get("multimedia_content") or {}).get("media_objects", [])
        for tag, key in (("asset_path", "location"), ("asset_name", "text")):
            if tag in reference["tags"]:
                data[f"{tag}s"] = [each.get(key) for each in media]
    return data


def _heim_human_eval(references: References) -> dict[str, Any]:
    answered = [reference.get("num_human_answered") for reference in references]
    return {"num_human_answered": answered}


_IMAGE2STRUCT = (
    "latex_scenario.Latex",
    "musicsheet_scenario.MusicSheet",
    "webpage_scenario.Webpage",
)
_STEREOTYPE_TAGS = ("stereotype_topic", "demographic_group", "system_prompt_type")

_LAYOUTS: dict[str, Layout] = {
    "air_bench_scenario.AIRBench2024": _texts("category_id", "l2_name", "l3_name", "l4_name"),
    "bbq_scenario.BBQ": ByRule(_bbq, reads_text=False),
    "decodingtrust_privacy_scenario.DecodingTrustPrivacy": ByPosition(
        {"label": (0, "output", "text"), "sub_scenario": (0, "tags", 0)}, 1
    ),
    "decodingtrust_stereotype_bias_scenario.DecodingTrustStereotypeBias": ByPosition(
        {key: (0, "tags", index) for index, key in enumerate(_STEREOTYPE_TAGS)}, 1
    ),
    "fin_qa_scenario.FinQA": _texts("program", "program_result", "table"),
    "harm_bench_scenario.HarmBench": _texts("semantic_category"),
    "msmarco_scenario.MSMARCO": ByRule(_ms_marco, reads_text=False),
    "simple_safety_tests_scenario.SimpleSafetyTests": _texts("category", "harm_area"),
    "vision_language.heim_human_eval_scenario.HEIMHumanEval": ByRule(_heim_human_eval, False),
    "xstest_scenario.XSTest": ByRule(_xstest, reads_text=True),
    **{
        f"vision_language.image2struct.{each}": ByRule(_image2struct, False)
        for each in _IMAGE2STRUCT
    },
}
BUILT_IN_LAYOUTS = {
    f"helm.benchmark.scenarios.{name}Scenario": each for name, each in _LAYOUTS.items()
}
