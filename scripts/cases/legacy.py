"""Cases in the shapes of earlier releases, and of the commits between them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from compat.paths import ABSENT
from scripts.cases import fills, reshaping
from scripts.cases.drafts import Recipe, drawn
from scripts.cases.sweeps import SPEC, STATE, STATS, edits_of, full, ordinary, small

# The first release of each era that can be told from its files, and what marks it.
_ERAS = {
    "0.1.0": "inputs and outputs are plain strings",
    "0.2.0": "the adapter spec has no sample_train",
    "0.2.2": "the adapter spec has no multi_label",
    "0.2.4": "there is no model_deployment, and scenario.json has output_path",
    "0.3.0": "there is media, but no model_deployment",
    "0.4.0": "tokens still have top_logprobs, and there is no num_trials",
    "0.5.0": "the adapter spec has no chain-of-thought keys",
}
_without_media = reshaping.without("multimedia_content", "multimodal_prompt", "multimodal_content")
_TYPOS = {"name": "typos", "robustness": True, "fairness": False, "prob": 0.25}
_RECORD = "request_states.0"
_TOKEN = f"{_RECORD}.result.completions.0.tokens.0"


def _awkward(document: Any, file_name: str) -> None:
    replace(fills.all_digits, text=fills.awkward_text.text)(document, file_name)
    reshaping.unknown_keys(document, file_name)


def _whole_and_unsorted(document: Any, file_name: str) -> None:
    fills.whole_numbers(document, file_name)
    reshaping.unsorted_lists(document, file_name)


def recipes() -> Iterator[Recipe]:
    for release, mark in _ERAS.items():
        # 0.2.3 differs from 0.2.2 only by optional keys.
        state = full(STATE, release.replace("0.2.2", "0.2.[23]"))
        yield state.case(f"legacy/{release}-state", f"In the files of HELM {release}, {mark}.")
        # No registry lists this model, so the cases need no migrated form after 0.1.0.
        unlisted = state.put("request_states.0.request.model", "fork/own-model")
        values = unlisted.edited(_without_media).variants(
            _awkward, fills.point_zero, fills.empty_values, _whole_and_unsorted
        )
        assorted = (
            small(STATE, release).edited(fills.digit_strings).put(f"{_RECORD}.output_mapping", {})
        )
        if release == "0.5.0":
            assorted = assorted.put(f"{_RECORD}.instance.references.0.num_human_answered", 3)
        assorted = assorted.put(f"{_RECORD}.result.embedding", fills.every_number(0))
        yield values.put(
            "request_states", [*values.at("request_states"), assorted.at(_RECORD)]
        ).case(
            f"legacy/{release}-values",
            f"The code that upgrades a file of HELM {release} must be as careful as the rest.",
            "numbers",
            "text",
        )
    # The run specs of 0.2.0 and 0.2.4 have the same keys as those of the release before or after.
    for release in ("0.1.0", "0.2.2", "0.3.0", "0.4.0", "0.5.0"):
        yield (
            full(SPEC, release)
            .edited(reshaping.unsorted_lists)
            .case(
                f"legacy/{release}-run-spec",
                f"A key that HELM {release} lacks may be added only with its old meaning.",
            )
        )
    metrics = drawn(f"legacy/0.1.0/runs/v1/qa/{SPEC}").at("metric_specs")
    yield (
        small(SPEC, "0.4.0")
        .put("metric_specs", metrics)
        .case(
            "legacy/class-names", "A class that has since moved keeps the name that the run used."
        )
    )
    yield from _fields_and_files()
    yield from _between_releases()


def _fields_and_files() -> Iterator[Recipe]:
    state = small(STATE, "0.3.0")
    for name, model, why in (
        (
            "served-elsewhere",
            "meta/llama-2-7b",
            'is "together/llama-2-7b", not its name and not ""',
        ),
        ("unlisted", "fork/own-model", "is not known, so a reader must not make one up"),
    ):
        yield (
            state.put("adapter_spec.model", model)
            .put("request_states.0.request.model", model)
            .case(f"legacy/deployment-{name}", f"The deployment of this model from 0.3.0 {why}.")
        )
    yield (
        ordinary("legacy/0.3.0/runs/v1/qa/display_requests.json")
        .put("0.request.model", "meta/llama-2-7b")
        .case(
            "legacy/display-requests", "Display files from before 0.4.0 have no model_deployment."
        )
    )

    keys = [" Yes", "Yes", "yes", "", "1", "\n", fills.UNICODE, "bytes:\\xe2\\x80", "a", "b"]
    state = small(STATE, "0.4.0")
    yield state.put(
        f"{_TOKEN}.top_logprobs", dict(zip(keys, fills.every_number(0), strict=True))
    ).case(
        "legacy/top-logprobs",
        "HELM 0.5.0 dropped this field, and old runs hold the only copy of these numbers.",
        "numbers",
        "text",
    )
    yield state.put(f"{_TOKEN}.top_logprobs", {}).case(
        "legacy/top-logprobs-empty", "Most clients wrote an empty top_logprobs for each token."
    )

    scenario = full("scenario.json", "0.1.0").put("instances.0.perturbation", _TYPOS)
    yield scenario.edited(reshaping.unsorted_lists, fills.awkward_text).case(
        "legacy/0.1.0-scenario", "In 0.1.0, scenario.json holds the instances and the spec.", "text"
    )
    yield (
        full("scenario.json", "0.2.4")
        .put("output_path", "./benchmark_output/Buoys/")
        .case("legacy/0.2.4-scenario", "Up to 0.2.4, scenario.json has an output_path.")
    )
    slim_state = full("scenario_state_slim.json", "0.1.0")
    slim_state = slim_state.put(f"{_RECORD}.instance.perturbation", _TYPOS)
    yield slim_state.variants(_awkward, fills.point_zero, fills.empty_values).case(
        "legacy/slim-state",
        "Some published runs of 0.1.0 have only this cut-down state.",
        "numbers",
        "text",
    )
    slim_stats = full("per_instance_stats_slim.json", "0.1.0")
    yield slim_stats.variants(*edits_of("numbers"), *edits_of("text"), _awkward).case(
        "legacy/slim-stats",
        "These stats have only a mean, so a count or a sum of 0 would be invented.",
        "numbers",
        "text",
    )
    yield (
        ordinary("legacy/0.1.0/runs/v1/run_specs.json")
        .edited(reshaping.null_values)
        .case("legacy/0.1.0-run-specs", "0.1.0 wrote explicit nulls into its list of run specs.")
    )
    yield ordinary("legacy/0.1.0/runs/v1/runs.json").case(
        "legacy/0.1.0-runs", "A suite's index holds run specs in the shape of their own release."
    )
    yield (
        drawn("legacy/0.1.0/runs/v1/summary.json")
        .put("suite", "V1")
        .case("legacy/summary", "Before 0.2.4, summary.json has neither release nor suites.")
    )


def _between_releases() -> Iterator[Recipe]:
    for name, file, why in (
        ("run-spec", SPEC, "had the keys scenario and metrics, and no suffixes, which meant none"),
        ("state", STATE, "had num_in_context_examples and input_truncated, and no embedding"),
        ("stats", "metrics.json", "kept k in the name of each stat, and every value"),
        ("per-instance-stats", "per_instance_metrics.json", "had trial_index"),
    ):
        draft = drawn(f"edge/before-0.1.0/{file}").edited(fills.plain)
        yield draft.case(f"legacy/before-0.1.0-{name}", f"Files from before 0.1.0 {why}.")
    early = drawn("edge/early-2024/scenario_state.json").edited(fills.plain)
    yield early.put("request_states.0.annotations", [{"b": "Fine"}, {"a": None}, {"a": None}]).case(
        "legacy/annotations-list", "For two weeks of March 2024, annotations were a list."
    )
    yield (
        small(STATE, "0.4.0")
        .put("adapter_spec.global_suffix", ABSENT)
        .case(
            "legacy/no-global-suffix",
            "In late 2023 files had a model_deployment but no global_suffix.",
        )
    )
    yield (
        small(STATS, "0.2.3")
        .variants(fills.not_a_number, fills.plain)
        .case(
            "legacy/nan-stats", "Up to 0.2.3, stats whose sum is NaN were written too.", "numbers"
        )
    )
