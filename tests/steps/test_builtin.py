"""Each built-in step on the smallest object that needs it, and on its nearest that does not."""

import itertools

import pytest

import compat
from tests.support import FIXTURES, exact, one_request, read, write

SUFFIXES = {"input_suffix": "", "reference_suffix": "", "output_suffix": ""}
OLD_MODEL = {"model": "AlephAlpha/luminous-base"}
SPEC = "AdapterSpec"
SCENARIO = {"class_name": "a.B", "args": {}}
NEW_PROMPT_KEYS = {"num_train_instances": 5, "prompt_truncated": True}
# For each class, the keys that it needs besides those of a test.
NEEDED = {
    "RunSpec": {"name": "quiz", "adapter_spec": {}},
    "PerInstanceStats": {"instance_id": "id1", "stats": []},
    "RequestResult": {"success": True, "completions": [], "cached": False},
    "RequestState": one_request()[1],
    "Token": {"text": "a", "logprob": 0},
}
# The way to each class from a request state.
PLACES = {
    "RequestState": (),
    "Request": ("request",),
    "RequestResult": ("result",),
    "Input": ("instance", "input"),
    "Output": ("instance", "references", 0, "output"),
    "Token": ("result", "completions", 0, "tokens", 0),
}


def at(document, keys):
    for key in keys:
        document = document[key]
    return document


@pytest.fixture
def migrate(tmp_path):
    """Migrates a file that holds the object. Gives the outcome, the new object and its path."""
    numbers = itertools.count()

    def run(cls, node, **options):
        name, document, keys = "scenario_state.json", one_request()[0], ("adapter_spec",)
        if cls == "RunSpec":
            name, document, keys = "run_spec.json", node, ()
        elif cls == "PerInstanceStats":
            name, document, keys = "per_instance_stats.json", [node], (0,)
        else:
            keys = ("request_states", 0, *PLACES[cls]) if cls in PLACES else keys
            at(document, keys[:-1])[keys[-1]] = node
        folder = tmp_path / str(next(numbers))
        (file,) = compat.migrate(
            write(folder / "in" / name, document), folder / "out", **options
        ).files
        path = "$" + "".join("[]" if key == 0 else f".{key}" for key in keys)
        return file, None if file.error else at(read(folder / "out" / name), keys), path

    return run


@pytest.fixture
def migrated(migrate):
    """The object as the steps of one name leave it, and the keys of their notes."""

    def run(name, cls, node):
        needed = NEEDED.get(cls, {})
        if name == "prompt-key-names":
            needed = {key: needed[key] for key in needed if key not in NEW_PROMPT_KEYS}
        file, result, path = migrate(cls, needed | node if needed else node)
        assert file.error is None
        others = {change.path for change in file.changes if change.kind != name}
        result = {
            key: value
            for key, value in result.items()
            if key not in needed and f"{path}.{key}" not in others
        }
        notes = [note for note in file.notes if note.kind == name and note.message]
        return result, [note.path.removeprefix(f"{path}.") for note in notes]

    return run


@pytest.mark.parametrize(
    ("name", "cls", "old", "new"),
    [
        (
            "spec-key-names",
            "RunSpec",
            {"scenario": SCENARIO, "metrics": []},
            {"scenario_spec": SCENARIO, "metric_specs": []},
        ),
        ("trial-index", "PerInstanceStats", {"trial_index": 2}, {"train_trial_index": 2}),
        (
            "prompt-key-names",
            "RequestState",
            {"num_in_context_examples": 5, "input_truncated": True},
            NEW_PROMPT_KEYS,
        ),
        ("text-objects", "Input", "Late?", {"text": "Late?"}),
        ("text-objects", "Output", "", {"text": ""}),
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
def test_a_step_moves_values_once(migrated, name, cls, old, new):
    result, notes = migrated(name, cls, old)

    assert (exact(result), notes) == (exact(new), [])
    assert migrated(name, cls, new) == (new, [])


@pytest.mark.parametrize(
    ("name", "cls", "old", "added"),
    [
        ("empty-suffixes", SPEC, {"input_prefix": "Q"}, SUFFIXES),
        ("no-embedding", "RequestResult", {}, {"embedding": []}),
        ("multi-label", SPEC, {"method": "generation"}, {"multi_label": False}),
        ("multi-label", SPEC, {"sample_train": True, "method": "chat"}, {"multi_label": False}),
        ("sample-train", SPEC, {}, {"sample_train": True}),
        ("model-deployment", SPEC, OLD_MODEL, {"model_deployment": OLD_MODEL["model"]}),
        ("model-deployment", "Request", OLD_MODEL, {"model_deployment": OLD_MODEL["model"]}),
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
def test_a_step_adds_what_the_old_release_did(migrated, name, cls, old, added):
    result, notes = migrated(name, cls, old)

    assert (exact(result), notes) == (exact(old | added), [])
    assert migrated(name, cls, result) == (result, [])


@pytest.mark.parametrize(
    ("name", "cls", "node", "noted"),
    [
        ("trial-index", "PerInstanceStats", {"trial_index": 1, "train_trial_index": 2}, None),
        ("empty-suffixes", SPEC, {}, None),
        ("empty-suffixes", SPEC, {"input_prefix": "Q", "output_suffix": "\n"}, None),
        ("empty-suffixes", SPEC, {"input_prefix": "Q", "num_trials": 1}, None),
        ("multi-label", SPEC, {"sample_train": True, "method": "generation"}, "multi_label"),
        ("model-deployment", SPEC, {"model": ""}, None),
        ("model-deployment", SPEC, {"model": "my/own"}, "model_deployment"),
        ("model-deployment", SPEC, OLD_MODEL | {"model_deployment": ""}, "model_deployment"),
        ("unnamed-annotations", "RequestState", {"annotations": []}, "annotations"),
        ("unnamed-annotations", "RequestState", {"annotations": {"judge": 1}}, None),
        ("adapter-class-name", SPEC, {"class_name": None}, None),
        ("custom-adapter-spec", SPEC, {"custom_adapter_spec": {}}, None),
        ("unknown-method", SPEC, {"method": "generation"}, None),
        ("unknown-method", SPEC, {"method": "my.adapters.Hint"}, None),
        ("unknown-method", SPEC, {"method": ""}, None),
        ("unknown-method", SPEC, {"method": "Hint"}, "method"),
        ("unknown-method", SPEC, {"method": "my.2nd"}, "method"),
    ],
)
def test_a_step_guesses_nothing(migrated, name, cls, node, noted):
    assert migrated(name, cls, node) == (node, [noted] if noted else [])


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"method": 7}, "$.method"),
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
    with pytest.raises(compat.CompatError) as raised:
        compat.from_json(exact(spec), compat.AdapterSpec)

    assert raised.value.path == path
    assert raised.value.reason


def test_a_note_is_reported_with_the_name_that_it_is_about(migrate):
    file, _, _ = migrate(SPEC, {"model": "my/own", "method": "Hint"})

    notes = {note.kind: note.message for note in file.notes}
    assert "my/own" in notes["model-deployment"]
    assert "Hint" in notes["unknown-method"]


@pytest.mark.parametrize(
    ("node", "text"),
    [({"text": "Late?"}, "Late?"), ({"text": "Late?", "messages": None}, "Late?"), ({}, "")],
)
def test_the_first_release_gets_plain_text(migrate, node, text):
    file, result, path = migrate("Input", node, to="0.1.0")

    assert result == text
    assert [change.kind for change in file.changes if change.path == path] == ["text-strings"]


def test_a_further_text_is_not_dropped_for_the_first_release(migrate):
    file, _, _ = migrate("Output", {"text": "Yes", "hint": "mine"}, to="0.1.0")

    assert file.error.path == "$.request_states[0].instance.references[0].output.hint"
    assert "mine" in file.error.message


@pytest.mark.parametrize(
    ("version", "cls", "node", "added"),
    [
        ("0.2.4", "Request", {}, {"model": ""}),
        ("0.2.4", "Request", {"model": "m"}, {}),
        ("0.4.0", "Token", NEEDED["Token"], {"top_logprobs": {}}),
        ("0.5.16", "Token", NEEDED["Token"], {}),
    ],
)
def test_an_older_release_gets_only_the_keys_that_it_would_read_otherwise(
    migrate, version, cls, node, added
):
    file, result, path = migrate(cls, node, to=version)

    kinds = [change.kind for change in file.changes if change.path.startswith(f"{path}.")]
    assert (result, kinds) == (node | added, ["required-keys"] * len(added))


def test_an_older_release_gains_no_key_that_it_lacks(migrate):
    file, result, path = migrate(SPEC, {"class_name": "a.B", "model": "my/own"}, to="0.2.4")

    assert result == {
        "method": "a.B",
        "model": "my/own",
        "multi_label": False,
        "sample_train": True,
    }
    assert [note for note in file.notes if note.path.startswith(path)] == []


def test_the_values_that_an_older_release_ignores_are_counted(tmp_path):
    state, record = one_request()
    record["instance"]["mine"] = 1
    state["request_states"] *= 3

    source = write(tmp_path / "scenario_state.json", state)
    (file,) = compat.migrate(source, dry_run=True, to="0.5.16").files

    assert [(note.kind, note.path, note.count) for note in file.notes] == [
        ("older-reader", "$.request_states[].instance.mine", 3)
    ]


def test_a_slim_file_is_written_as_its_full_form_and_a_later_file_as_it_is(tmp_path):
    write(tmp_path / "in" / "scenario_state_slim.json", one_request()[0])
    (trajectory,) = FIXTURES.rglob("reeval_trajectory.json")
    write(tmp_path / "in" / trajectory.name, read(trajectory))

    files = compat.migrate(tmp_path / "in", dry_run=True, to="0.2.4").files

    assert [{change.kind for change in file.changes} for file in files] == [
        set(),
        {"required-keys"},
    ]
