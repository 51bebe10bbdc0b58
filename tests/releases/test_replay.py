"""The gate on each of HELM's 24 release steps, against what real runs showed at that step."""

import pytest

import compat
from scripts import compatibility
from scripts.published import RELEASES, pinned_python, release
from tests.releases.paths import grouped

SPEC, STATE = "run_spec.json", "scenario_state.json"
INSTANCE = "$.request_states[].instance"
REQUEST = "$.request_states[].request"
COMPLETION = "$.request_states[].result.completions[]"
TOP_LOGPROBS = f"{COMPLETION}.tokens[].top_logprobs"

# Seen by reading each release's runs with its neighbour: the later release of the step, the
# direction, the effect, the file and the path.
OBSERVED = [
    *(
        ("0.2.0", direction, "crash", STATE, f"{INSTANCE}.{path}")
        for direction in ("backward", "forward")
        for path in ("input", "references[].output")
    ),
    *(
        (version, "forward", "dropped", file, f"$.adapter_spec.{key}")
        for file in (SPEC, STATE)
        for version, key in [
            ("0.2.2", "sample_train"),
            ("0.2.4", "multi_label"),
            ("0.4.0", "global_suffix"),
            ("0.4.0", "model_deployment"),
            ("0.5.0", "num_trials"),
            ("0.5.5", "chain_of_thought_prefix"),
            ("0.5.5", "chain_of_thought_suffix"),
        ]
    ),
    ("0.3.0", "forward", "dropped", STATE, f"{INSTANCE}.input.multimedia_content"),
    ("0.3.0", "forward", "dropped", STATE, f"{REQUEST}.multimodal_prompt"),
    ("0.4.0", "forward", "dropped", STATE, f"{REQUEST}.model_deployment"),
    ("0.5.0", "backward", "dropped", STATE, TOP_LOGPROBS),
    ("0.5.0", "forward", "crash", STATE, TOP_LOGPROBS),
    ("0.5.0", "forward", "dropped", SPEC, "$.annotators"),
    ("0.5.5", "forward", "dropped", STATE, f"{INSTANCE}.extra_data"),
    ("0.5.5", "forward", "dropped", STATE, f"{INSTANCE}.input.messages"),
    ("0.5.6", "forward", "dropped", STATE, f"{COMPLETION}.thinking"),
]
SAME_SCHEMA_AS_BEFORE = ["0.2.1", *(f"0.5.{n}" for n in (1, 2, 3, 4, 7, *range(10, 17)))]


@pytest.mark.parametrize(("version", "direction", "effect", "file", "path"), OBSERVED)
def test_each_observed_crash_and_loss_is_found(replayed, version, direction, effect, file, path):
    found = {
        (finding.direction, finding.evidence.effect, witness.file, grouped(witness.keys))
        for finding in replayed.steps[version]
        for witness in finding.witnesses
    }

    assert (direction, effect, file, path) in found


@pytest.mark.parametrize(
    ("file", "versions"), [("stats.json", RELEASES[:4]), ("per_instance_stats.json", RELEASES[:1])]
)
def test_parameters_lost_by_old_readers_are_known_losses(file, versions):
    key = "TyposPerturbation.Description.prob"

    entries = {version: compat.schema(release=version)["files"][file] for version in RELEASES}
    losing = [version for version, entry in entries.items() if key in entry.get("losses", ())]

    assert tuple(losing) == versions


def test_just_the_steps_with_identical_schemas_give_no_finding(replayed):
    assert [new for new, found in replayed.steps.items() if not found] == SAME_SCHEMA_AS_BEFORE


def test_every_witness_that_has_a_reader_fails(replayed):
    unproven = {
        finding.witnesses[0].file
        for findings in replayed.steps.values()
        for finding in findings
        if finding.evidence.effect in ("unchanged", "not-run")
    }

    assert unproven == {"scenario.json"}


@pytest.mark.parametrize("version", RELEASES)
def test_the_shipped_snapshots_are_current(version):
    """`python -m scripts.gate_data` refreshes them."""
    recorded = compat.schema(source=release(version), python=pinned_python(), timeout=120)

    assert recorded == compat.schema(release=version)


def test_the_compatibility_page_is_current(replayed):
    """`python -m scripts.compatibility` refreshes it."""
    assert compatibility.page(replayed) == compatibility.PAGE.read_text(encoding="utf-8")
