"""Which release writes which runs."""

RUNS = {
    "qa": "Generation, scored by HELM's BasicMetric or its successors, in the run group boolq.",
    "mc": "Joint multiple choice with the typos perturbation, in the run group mmlu.",
    "ranked": "Calibrated multiple choice: one request for each reference and mode.",
    "options": "Every optional setting and result field of the release, several correct "
    "references, and from 0.2.3 a request that fails. From 0.5.0 it has an annotator. From 0.5.5 "
    "the script adds response_format to each request, since no adapter sets it.",
    "perturbed": "Every perturbation of the release. Those that need outside data leave the text "
    "as it is and attach the release's own Description object.",
    "media": "Text and an image in the input and in a reference; from 0.5.0 an "
    "HEIMHumanEvalReference.",
    "image": "Image generation, with its parameters and an image as the completion.",
    "chat": "Chat messages and extra_data; from 0.5.6 thinking.",
    "adaptive": "HELM's REEvalRunner on invented difficulties, with a fixed step in place of its "
    "PyTorch estimate of the model's ability.",
}

# One release for each distinct set of dataclasses, readers and files.
PLAN = {
    "0.1.0": ["qa", "mc", "ranked", "options", "perturbed"],
    "0.2.0": ["qa", "mc"],
    "0.2.2": ["qa", "mc", "options"],
    "0.2.3": ["qa", "mc", "options"],
    "0.2.4": ["qa", "mc", "ranked", "options"],
    "0.3.0": ["qa", "mc", "media"],
    "0.4.0": ["qa", "mc", "options", "media"],
    "0.5.0": ["qa", "mc", "options", "media", "image"],
    "0.5.5": ["qa", "mc", "chat"],
    "0.5.6": ["qa", "mc", "chat"],
    "0.5.8": ["qa", "mc", "options"],
    "0.5.16": list(RUNS),
}
# These also summarize the suite as a leaderboard release.
WITH_LEADERBOARD = ("0.2.4", "0.5.16")
SUITE = "v1"
