"""One function for each run of the plan."""

from importlib import import_module
from typing import Any

from scripts.legacy.perturbations import every_perturbation, real, typos
from scripts.legacy.release import adapter_spec, benchmark, build, metric, scenario, since


def run_spec(name: str, source: str, method: str, settings: dict[str, Any], **fields: Any) -> Any:
    defaults = {"max_train_instances": 1, "num_outputs": 1, "max_tokens": 5, "temperature": 0.0}
    fields.setdefault("metric_specs", [metric.MetricSpec("scripts.legacy.parts.ExactMatch", {})])
    return build(
        benchmark("runner").RunSpec,
        name=name,
        scenario_spec=scenario.ScenarioSpec(f"scripts.legacy.scenarios.{source}", {}),
        adapter_spec=build(adapter_spec.AdapterSpec, method=method, **defaults | settings),
        **fields,
    )


def augmenter(specs: list[Any], **settings: Any) -> Any:
    return benchmark("augmentations.data_augmenter").DataAugmenterSpec(
        perturbation_specs=specs, should_augment_eval_instances=True, **settings
    )


def qa() -> Any:
    specs = benchmark("metrics.common_metric_specs" if since("0.5.0") else "run_specs")
    metrics = specs.get_basic_metric_specs(["exact_match", "quasi_exact_match"])
    settings = {"input_prefix": "Question: ", "output_prefix": "Answer: ", "stop_sequences": ["\n"]}
    return run_spec("qa", "Ferries", "generation", settings, metric_specs=metrics, groups=["boolq"])


def mc() -> Any:
    settings = {"instructions": "Pick one.\n", "temperature": 0}
    fields = {"data_augmenter_spec": augmenter([typos()], should_include_original_eval=True)}
    return run_spec("mc", "Buoys", "multiple_choice_joint", settings, groups=["mmlu"], **fields)


def ranked() -> Any:
    settings = {"max_train_instances": 0, "max_tokens": 0, "input_prefix": "", "output_prefix": " "}
    return run_spec("ranked", "Buoys", "multiple_choice_separate_calibrated", settings)


def options() -> Any:
    settings = {
        "global_prefix": "[log]",
        "global_suffix": "[end]",
        "substitutions": [adapter_spec.Substitution("light", "lamp")],
        "random": "take-2",
        "sample_train": False,
        "multi_label": True,
        "eval_splits": ["test"],
        "chain_of_thought_prefix": "Think: ",
        "reference_prefix_characters": ["A", "B"],
        "output_mapping_pattern": "(Yes|No)",
    }
    fields = {}
    if since("0.5.0"):
        spec = benchmark("annotation.annotator").AnnotatorSpec
        fields["annotators"] = [spec("scripts.legacy.parts.Judge", {})]
    # The second seed is the only one that a description records.
    lowercase = real("lowercase_perturbation.LowerCasePerturbation")
    seeded = augmenter([lowercase], seeds_per_instance=2, should_skip_unchanged_eval=True)
    return run_spec(
        "options", "Keepers", "generation", settings, data_augmenter_spec=seeded, **fields
    )


def perturbed() -> Any:
    every = augmenter(every_perturbation(), should_include_original_eval=True)
    settings = {"max_train_instances": 0}
    return run_spec("perturbed", "Tides", "generation", settings, data_augmenter_spec=every)


def media() -> Any:
    return run_spec("media", "Pictures", "generation_multimodal", {"max_train_instances": 0})


def image() -> Any:
    module = "helm.common.image_generation_parameters"
    parameters = import_module(module).ImageGenerationParameters(8, 8, 7.5, 20)
    settings = {"max_train_instances": 0, "image_generation_parameters": parameters}
    return run_spec("image", "Sketches", "generation", settings)


def chat() -> Any:
    return run_spec("chat", "Radio", "chat", {"max_train_instances": 0})


def adaptive() -> Any:
    parameters = import_module("helm.common.reeval_parameters").REEvalParameters(model_ability=0.5)
    settings = {"max_train_instances": 0, "reeval_parameters": parameters}
    return run_spec("adaptive", "Adaptive", "generation", settings)
