"""Optional steps that bring class names up to HELM 0.5.16, so that a spec can be replayed."""

import re
from collections.abc import Iterator
from typing import Any

from compat import model
from compat.steps.engine import Add, Edit, Note, Replace, Step

_ROOT = "helm.benchmark."
_BASIC = f"{_ROOT}metrics.basic_metrics."
_COMMON_SENSE = f"{_ROOT}scenarios.commonsense_scenario."

# Applied in order to what follows `_ROOT`.
_MOVES = (
    (r"^(\w+_metrics\.\w+)$", r"metrics.\1"),
    (r"\bimage2structure", "image2struct"),
    (r"^scenarios\.bhasa_scenario\.", "scenarios.seahelm_scenario."),
    (r"^metrics\.bhasa_metrics\.Bhasa", "metrics.seahelm_metrics.SEAHELM"),
    (r"\.ultra_suite_asr_classification\.", ".ultra_suite_asr_classification_scenario."),
    (r"\.BLUEX_Scenario$", ".BLUEXScenario"),
    (r"\.shc_cdi_scenario\.SHCPRIVACY", ".shc_privacy_scenario.SHCPRIVACY"),
    (r"\.shc_cdi_scenario\.SHCPROXY", ".shc_proxy_scenario.SHCPROXY"),
)

# Removed, or replaced by a class that takes other arguments or measures something else.
_WITHOUT_EQUIVALENT = re.compile(
    r"\.(numeracy_|call_center_|helpdesk_call_summarization_(scenario|metrics)|infinite_bench_sum_)"
    r"|\.LINDSEAPragmaticsPragmaticReasoning"
    r"|\.arabic_content_generation_(relative|similarity)_annotator\."
    r"|\.(aci_bench|chw_care_plan|dischargeme|med_dialog|medalign|medi_qa|medication_qa"
    r"|mental_health|mimic_bhc|mimic_rrs|mtsamples_procedures|mtsamples_replicate"
    r"|starr_patient_instructions)_metrics\."
)

_COMMON_SENSE_CLASSES = {
    "commonsenseqa": "CommonSenseQAScenario",
    "hellaswag": "HellaSwagScenario",
    "openbookqa": "OpenBookQA",
    "piqa": "PiqaScenario",
    "siqa": "SiqaScenario",
}


def moved_name(class_name: str) -> str:
    """Where a class of HELM's is today. Any other name comes back as it is."""
    if not class_name.startswith((_ROOT, "benchmark.")):
        return class_name
    name = class_name.partition("benchmark.")[2]
    for old, new in _MOVES:
        name = re.sub(old, new, name)
    return _ROOT + name


def _moved(spec: dict[str, Any]) -> Iterator[Edit]:
    if not isinstance(spec.get("class_name"), str):
        return
    name = moved_name(spec["class_name"])
    if name.startswith(_ROOT) and _WITHOUT_EQUIVALENT.search(name):
        yield Note(("class_name",), f"HELM 0.5.16 has no equivalent of {spec['class_name']}")
    elif name != spec["class_name"]:
        yield Replace(("class_name",), name)


def _common_sense(spec: dict[str, Any]) -> Iterator[Edit]:
    if spec.get("class_name") != f"{_COMMON_SENSE}CommonSenseScenario":
        return
    args = dict(spec["args"]) if isinstance(spec.get("args"), dict) else {}
    if name := _COMMON_SENSE_CLASSES.get(str(args.pop("dataset", None))):
        yield Replace(("class_name",), _COMMON_SENSE + name)
        yield Replace(("args",), args)
    else:
        yield Note(("class_name",), "args.dataset names none of CommonSenseScenario's successors")


def _basic_metric(run_spec: dict[str, Any]) -> Iterator[Edit]:
    # Last first, so that an insertion leaves the remaining indexes valid.
    for index, metric in reversed(list(enumerate(run_spec["metric_specs"]))):
        if moved_name(metric["class_name"]) != f"{_BASIC}BasicMetric":
            continue
        keys = ("metric_specs", index, "class_name")
        if run_spec["adapter_spec"].get("method") == "language_modeling":
            yield Replace(keys, f"{_ROOT}metrics.language_modeling_metrics.LanguageModelingMetric")
            continue
        yield Replace(keys, f"{_BASIC}BasicGenerationMetric")
        for offset, name in enumerate(("BasicReferenceMetric", "InstancesPerSplitMetric"), 1):
            yield Add(("metric_specs", index + offset), {"class_name": _BASIC + name, "args": {}})


CLASS_NAME_STEPS = (
    Step("split-basic-metric", model.RunSpec, _basic_metric),
    Step("moved-class", model.ObjectSpec, _moved),
    Step("split-common-sense", model.ScenarioSpec, _common_sense),
)
