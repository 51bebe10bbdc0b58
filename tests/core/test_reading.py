"""What HELM's users ran into, and the right result of each."""

import importlib.metadata
import json
import math
import subprocess
import sys

import pytest

import compat
from tests.support import EDGE, one_request, read, run_of


@pytest.fixture
def parse(backend):
    return lambda value, cls: compat.from_json(json.dumps(value), cls, backend)


def written(obj):
    return json.loads(compat.to_json(obj))


def test_numeric_ids_odd_numbers_and_blanks_are_kept(backend):
    state = compat.load(EDGE / "odd-values" / "scenario_state.json", backend).request_states[0]
    (stats,) = compat.load(EDGE / "odd-values" / "per_instance_stats.json", backend)
    completion = state.result.completions[0]

    assert (state.instance.id, stats.instance_id) == (7, 7)
    assert repr(state.request.top_p) == "1"
    assert (completion.logprob, stats.stats[0].sum) == (-math.inf, math.inf)
    assert math.isnan(stats.stats[0].stddev)
    assert (completion.tokens[0].text, completion.tokens[-1].text) == ("\ud83d", None)
    assert json.dumps(written(state)["output_mapping"]) == '{"A": null, "B": NaN}'


def test_a_completion_without_text_has_none(parse):
    """helm-run leaves the key out when a provider answers with no content."""
    assert parse({"logprob": 0, "tokens": []}, compat.GeneratedOutput).text is None
    assert written(parse({"text": None}, compat.Output)) == {"text": None}


def test_absent_media_loads(parse):
    media = parse({"content_type": "image/png", "location": "gone.png"}, compat.MediaObject)

    assert media.location == "gone.png"


def test_perturbations_differ_by_all_their_fields_and_gain_none(parse):
    stored = [
        {"name": "translate", "language_code": "fr"},
        {"name": "translate", "language_code": "de"},
        {"name": "translate"},
        {"name": "style", "modifications": ["ink"]},
        {"name": "style", "modifications": ["oil"]},
    ]
    found = [parse(raw, compat.PerturbationDescription) for raw in stored * 2]

    assert (
        len(set(found))
        == len({compat.MetricName("f1", perturbation=description) for description in found})
        == 5
    )
    assert found[0].language_code == "fr"
    assert "language_code" not in written(found[2])


def test_a_forks_keys_are_readable_and_written_back(backend):
    path = EDGE / "fork" / "scenario_state.json"

    state = compat.load(path, backend)

    record = state.request_states[0]
    assert state.unknown_fields == {"fork": {"version": 2}}
    assert record.instance.input.unknown_fields["passage"] == "A mill stands by the weir."
    assert record.result.completions[0].unknown_fields == {"unknown_fields": [None, {}]}
    assert written(state) == read(path)


def test_strings_of_the_first_release_become_objects(backend):
    run = run_of("0.1.0")
    text = read(run / "scenario_state.json")["request_states"][0]["instance"]["input"]

    for name in ("scenario_state.json", "scenario_state_slim.json"):
        record = compat.load(run / name, backend).request_states[0]
        assert record.instance.input == compat.Input(text)
        assert record.result.completions[0].tokens[0].top_logprobs
    assert text in [
        instance.input.text for instance in compat.load(run / "scenario.json", backend).instances
    ]


def test_slim_stats_gain_no_count_or_sum(backend):
    path = run_of("0.1.0") / "per_instance_stats_slim.json"

    assert written(compat.load(path, backend)) == read(path)


def test_the_shape_before_the_first_release(backend):
    run = EDGE / "before-0.1.0"

    spec = compat.load(run / "run_spec.json", backend)
    record = compat.load(run / "scenario_state.json", backend).request_states[0]
    (stats,) = compat.load(run / "per_instance_metrics.json", backend)

    assert spec.metric_specs[0].class_name.startswith("benchmark.")
    assert spec.adapter_spec.input_suffix == spec.adapter_spec.output_suffix == ""
    assert (record.prompt_truncated, record.result.embedding) == (False, [])
    assert record.instance.perturbation.prob == 0.1
    assert (stats.train_trial_index, stats.stats[0].unknown_fields) == (0, {"values": [1]})


@pytest.mark.parametrize(
    ("stored", "deployment"),
    [
        ({"model": "huggingface/gpt2"}, "huggingface/gpt2"),
        ({"model": "meta/llama-2-7b"}, "together/llama-2-7b"),
        ({"model": "lab/private-7b"}, ""),
        ({"model": "huggingface/gpt2", "model_deployment": ""}, ""),
    ],
)
@pytest.mark.parametrize("cls", [compat.AdapterSpec, compat.Request])
def test_the_deployment_comes_from_the_registry_and_is_never_guessed(
    parse, cls, stored, deployment
):
    found = parse(stored, cls)

    assert (found.model, found.model_deployment) == (stored["model"], deployment)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("adapter_spec.multi_label", "false", 'expected true or false, found "false"'),
        ("adapter_spec.max_tokens", 1.9, "expected a whole number, found 1.9"),
        ("adapter_spec.max_tokens", True, "expected a whole number, found true"),
        ("adapter_spec.temperature", "0", 'expected a number, found "0"'),
        ("adapter_spec.method", None, "expected a string, found null"),
        ("adapter_spec.args", "[1]", "expected an object or its JSON text, found a list"),
        ("request_states.0.instance.references.0.tags", "abc", 'expected a list, found "abc"'),
        ("request_states.0.instance.references.0.output.text", 3, "expected a string, found 3"),
        ("request_states.0.instance.references.0", None, "expected an object, found null"),
        ("request_states.0.instance.id", 1.5, "expected a string or a whole number, found 1.5"),
        ("request_states.0.instance.data", [], "expected an object, found a list"),
        ("request_states", {}, "expected a list, found an object"),
    ],
)
def test_a_wrong_type_is_refused_with_its_path(parse, path, value, message):
    node = state = one_request()[0]
    *way, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in way:
        node = node[key]
    node[last] = value

    with pytest.raises(compat.CompatError) as caught:
        parse(state, compat.ScenarioState)

    assert (caught.value.path, caught.value.reason) == (f"$.{path}".replace(".0", "[0]"), message)


def test_an_unknown_file_name_or_back_end_is_named(tmp_path):
    (tmp_path / "results.json").write_text("{}")

    with pytest.raises(compat.CompatError, match=r"results\.json: the name does not say"):
        compat.load(tmp_path / "results.json")
    with pytest.raises(compat.CompatError, match="not 'pydantic'"):
        compat.from_json("{}", compat.Input, "pydantic")


def test_reading_loads_nothing_heavy():
    program = "import compat, sys; compat.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", program, run_of("0.5.16") / "run_spec.json"]

    loaded = set(subprocess.check_output(command, text=True).split())

    assert "compat.convert.fast" in loaded
    heavy = {
        "cattrs",
        "click",
        "dacite",
        "deepdiff",
        "fsspec",
        "helm",
        "nltk",
        "numpy",
        "pandas",
        "rich",
        "torch",
    }
    assert not loaded & heavy


def test_every_public_name_exists():
    assert all(getattr(compat, name).__name__ == name for name in compat.__all__)
    assert compat.__version__ == importlib.metadata.version("helm-compat")
    with pytest.raises(AttributeError):
        _ = compat.no_such_name


@pytest.mark.parametrize("name", compat.__all__)
def test_every_public_name_has_a_docstring(name):
    # A dataclass without one gets its signature instead.
    assert not (getattr(compat, name).__doc__ or name + "(").startswith(name + "(")
