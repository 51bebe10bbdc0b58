"""When each key came and went. Era detection and the steps both read this."""

from compat import model

RELEASES = (
    "0.1.0",
    *(f"0.2.{patch}" for patch in range(5)),
    "0.3.0",
    "0.4.0",
    *(f"0.5.{patch}" for patch in range(17)),
)

# The first release that writes each key. One that is not optional is in every later file.
FIRST_WRITTEN: dict[type, dict[str, str]] = {
    model.AdapterSpec: {
        "sample_train": "0.2.2",
        "multi_label": "0.2.4",
        "model_deployment": "0.4.0",
        "global_suffix": "0.4.0",
        "num_trials": "0.5.0",
        "eval_splits": "0.5.0",
        "image_generation_parameters": "0.5.0",
        "chain_of_thought_prefix": "0.5.5",
        "chain_of_thought_suffix": "0.5.5",
        "reeval_parameters": "0.5.5",
        "reference_prefix_characters": "0.5.8",
        "output_mapping_pattern": "0.5.9",
    },
    model.DisplayPrediction: {
        "instance_id": "0.2.0",
        "annotations": "0.5.0",
        "base64_images": "0.5.0",
        "thinking_text": "0.5.6",
    },
    model.DisplayRequest: {"instance_id": "0.2.0"},
    model.ExecutiveSummary: {"release": "0.2.4", "suites": "0.2.4"},
    model.GeneratedOutput: {"multimodal_content": "0.5.0", "thinking": "0.5.6"},
    model.Input: {"text": "0.2.0", "multimedia_content": "0.3.0", "messages": "0.5.5"},
    model.Instance: {"extra_data": "0.5.5"},
    model.Output: {"multimedia_content": "0.3.0"},
    model.REEvalTrajectory: {"model_ability": "0.5.5"},
    model.Request: {
        "messages": "0.2.3",
        "multimodal_prompt": "0.3.0",
        "model_deployment": "0.4.0",
        "image_generation_parameters": "0.5.0",
        "response_format": "0.5.5",
    },
    model.RequestResult: {"error_flags": "0.2.3"},
    model.RequestState: {"annotations": "0.5.0"},
    model.RunSpec: {"annotators": "0.5.0"},
    model.ScenarioState: {"annotator_specs": "0.5.0"},
}

# The last release that writes each key. Every file up to it has the key.
LAST_WRITTEN: dict[type, dict[str, str]] = {
    model.Scenario: {"instances": "0.1.0", "scenario_spec": "0.1.0", "output_path": "0.2.4"},
    model.Token: {"top_logprobs": "0.4.0"},
}
