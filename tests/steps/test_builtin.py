"""Each built-in step on the smallest object that needs it, and on its nearest that does not."""

import pytest

from compat import CompatError, model
from compat.steps.builtin import STEPS
from compat.steps.downgrade import Downgrade
from compat.steps.engine import Migrator
from tests.support import exact, one_request

SUFFIXES = {"input_suffix": "", "reference_suffix": "", "output_suffix": ""}
OLD_MODEL = {"model": "AlephAlpha/luminous-base"}
SPEC = model.AdapterSpec


def migrated(name, cls, node):
    """The result of the steps with this name, and the paths of their notes."""
    steps = [step for step in STEPS if step.name == name]
    assert steps
    migrator = Migrator(steps)
    result = migrator(node, cls)
    return result, [each.path for each in migrator.findings(notes=True) if each.message]


@pytest.mark.parametrize(
    ("name", "cls", "old", "new"),
    [
        (
            "spec-key-names",
            model.RunSpec,
            {"scenario": {"args": {}}, "metrics": []},
            {"scenario_spec": {"args": {}}, "metric_specs": []},
        ),
        ("trial-index", model.PerInstanceStats, {"trial_index": 2}, {"train_trial_index": 2}),
        (
            "prompt-key-names",
            model.RequestState,
            {"num_in_context_examples": 5, "input_truncated": True},
            {"num_train_instances": 5, "prompt_truncated": True},
        ),
        ("text-objects", model.Input, "Late?", {"text": "Late?"}),
        ("text-objects", model.Output, "", {"text": ""}),
        ("adapter-class-name", SPEC, {"class_name": "a.B", "method": ""}, {"method": "a.B"}),
        ("adapter-class-name", SPEC, {"class_name": "a.B", "method": "a.B"}, {"method": "a.B"}),
        (
            "custom-adapter-spec",
            SPEC,
            {"custom_adapter_spec": {"class_name": "a.B", "args": {"n": 1}}},
            {"method": "a.B", "args": {"n": 1}},
        ),
        (
            "custom-adapter-spec",
            SPEC,
            {"custom_adapter_spec": {"class_name": "a.B"}},
            {"method": "a.B"},
        ),
        (
            "custom-adapter-spec",
            SPEC,
            {"custom_adapter_spec": {"class_name": "a.B", "mine": 1}},
            {"method": "a.B", "custom_adapter_spec": {"mine": 1}},
        ),
    ],
)
def test_a_step_moves_values_once(name, cls, old, new):
    result, notes = migrated(name, cls, old)

    assert (exact(result), notes) == (exact(new), [])
    assert migrated(name, cls, new)[0] is new


@pytest.mark.parametrize(
    ("name", "cls", "old", "added"),
    [
        ("empty-suffixes", SPEC, {"input_prefix": "Q"}, SUFFIXES),
        ("no-embedding", model.RequestResult, {}, {"embedding": []}),
        ("multi-label", SPEC, {"method": "generation"}, {"multi_label": False}),
        ("multi-label", SPEC, {"sample_train": True, "method": "chat"}, {"multi_label": False}),
        ("sample-train", SPEC, {}, {"sample_train": True}),
        ("model-deployment", SPEC, OLD_MODEL, {"model_deployment": OLD_MODEL["model"]}),
        ("model-deployment", model.Request, OLD_MODEL, {"model_deployment": OLD_MODEL["model"]}),
        ("global-suffix", SPEC, {}, {"global_suffix": ""}),
        ("num-trials", SPEC, {}, {"num_trials": 1}),
        (
            "chain-of-thought",
            SPEC,
            {"chain_of_thought_prefix": "Think"},
            {"chain_of_thought_suffix": "\n"},
        ),
    ],
)
def test_a_step_adds_what_the_old_release_did(name, cls, old, added):
    result, notes = migrated(name, cls, old)

    assert (exact(result), notes) == (exact(old | added), [])
    assert migrated(name, cls, result) == (result, [])


@pytest.mark.parametrize(
    ("name", "cls", "node", "noted"),
    [
        ("trial-index", model.PerInstanceStats, {"trial_index": 1, "train_trial_index": 2}, None),
        ("empty-suffixes", SPEC, {}, None),
        ("empty-suffixes", SPEC, {"input_prefix": "Q", "output_suffix": "\n"}, None),
        ("empty-suffixes", SPEC, {"input_prefix": "Q", "num_trials": 1}, None),
        ("multi-label", SPEC, {"sample_train": True, "method": "generation"}, "multi_label"),
        ("model-deployment", SPEC, {"model": ""}, None),
        ("model-deployment", SPEC, {"model": "my/own"}, "model_deployment"),
        ("model-deployment", SPEC, OLD_MODEL | {"model_deployment": ""}, "model_deployment"),
        ("unnamed-annotations", model.RequestState, {"annotations": []}, "annotations"),
        ("unnamed-annotations", model.RequestState, {"annotations": {"judge": 1}}, None),
        ("adapter-class-name", SPEC, {"class_name": None}, None),
        ("custom-adapter-spec", SPEC, {"custom_adapter_spec": {}}, None),
        ("unknown-method", SPEC, {"method": "generation"}, None),
        ("unknown-method", SPEC, {"method": "my.adapters.Hint"}, None),
        ("unknown-method", SPEC, {"method": ""}, None),
        ("unknown-method", SPEC, {"method": 7}, None),
        ("unknown-method", SPEC, {"method": "Hint"}, "method"),
        ("unknown-method", SPEC, {"method": "my.2nd"}, "method"),
    ],
)
def test_a_step_guesses_nothing(name, cls, node, noted):
    assert migrated(name, cls, node) == (node, [f"$.{noted}"] if noted else [])


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"custom_adapter_spec": "a.B"}, "$.custom_adapter_spec"),
        ({"custom_adapter_spec": {"args": {}}}, "$.custom_adapter_spec.class_name"),
        ({"class_name": "a.B", "method": "generation"}, "$.class_name"),
        (
            {"custom_adapter_spec": {"class_name": "a.B", "args": {"n": 1}}, "args": {"n": True}},
            "$.custom_adapter_spec.args",
        ),
    ],
)
def test_an_adapter_that_is_unclear_is_refused(spec, path):
    with pytest.raises(CompatError) as raised:
        Migrator(STEPS)(spec, SPEC)

    assert raised.value.path == path
    assert raised.value.reason


def test_a_note_is_reported_with_the_name_that_it_is_about():
    migrator = Migrator(STEPS)
    migrator({"model": "my/own", "method": "Hint"}, SPEC)

    notes = {each.kind: each.message for each in migrator.findings(notes=True)}
    assert "my/own" in notes["model-deployment"]
    assert "Hint" in notes["unknown-method"]


def written_for(version, cls, node):
    migrator = Migrator(Downgrade(version).steps_down())
    return migrator(node, cls), [each.kind for each in migrator.findings(notes=False)]


@pytest.mark.parametrize(
    ("node", "text"),
    [({"text": "Late?"}, "Late?"), ({"text": "Late?", "messages": None}, "Late?"), ({}, "")],
)
def test_the_first_release_gets_plain_text(node, text):
    assert written_for("0.1.0", model.Input, node) == (text, ["text-strings"])


def test_a_further_text_is_not_dropped_for_the_first_release():
    with pytest.raises(CompatError, match="mine") as raised:
        written_for("0.1.0", model.Output, {"text": "Yes", "hint": "mine"})

    assert raised.value.path == "$.hint"


def test_an_older_release_gets_only_the_keys_that_it_would_read_otherwise():
    assert written_for("0.2.4", model.Request, {}) == ({"model": ""}, ["required-keys"])
    assert written_for("0.2.4", model.Request, {"model": "m"}) == ({"model": "m"}, [])
    assert written_for("0.4.0", model.Token, {}) == ({"top_logprobs": {}}, ["required-keys"])
    assert written_for("0.5.16", model.Token, {}) == ({}, [])


def test_an_older_release_gains_no_key_that_it_lacks():
    migrator = Migrator(Downgrade("0.2.4").steps_up(STEPS))

    assert migrator({"class_name": "a.B", "model": "my/own"}, SPEC) == {
        "method": "a.B",
        "model": "my/own",
        "multi_label": False,
        "sample_train": True,
    }
    assert migrator.findings(notes=True) == []


def test_the_values_that_an_older_release_ignores_are_counted():
    state, record = one_request()
    record["instance"]["mine"] = 1
    state["request_states"] *= 3

    notes = Downgrade("0.5.16").notes_on("scenario_state.json", state, ())

    assert [(each.kind, each.path, each.count) for each in notes] == [
        ("older-reader", "$.request_states[].instance.mine", 3)
    ]


def test_a_release_knows_its_files_and_their_slim_forms():
    names = "scenario_state.json", "scenario_state_slim.json", "reeval_trajectory.json"

    assert list(map(Downgrade("0.2.4").knows, names)) == [True, True, False]


def test_what_an_older_release_would_crash_on_is_refused_in_a_streamed_part():
    _, record = one_request()
    del record["request"]

    with pytest.raises(CompatError, match=r"HELM 0\.5\.4") as raised:
        list(Downgrade("0.5.4").notes_on("scenario_state.json", [record], ("request_states",)))

    assert raised.value.path == "$.request_states[].request"
