"""The JSON Schemas: what they refuse, and how the command gives them."""

import json
import math

import pytest
from jsonschema import Draft202012Validator

import compat
from scripts.published import RELEASES
from tests.gate.driver import FORK, RUNNER, edited
from tests.suite.validating import CASES, conformance_cases, errors, fork_schema, validator
from tests.support import EDGE, one_request, read

STATE = "scenario_state.json"
SUITE_FILES = sorted({case["file_name"] for case in conformance_cases().values()})
# Fields that may hold any keys.
FREE_FORM = {"annotations", "args", "data", "extra_data", "finish_reason", "json_schema"}


@pytest.mark.parametrize("release", [None, "0.1.0", "0.4.0"])
def test_a_wrong_type_is_refused_in_every_field(release):
    case_id = f"legacy/{release}-state" if release else "text/scenario-state-every-field"
    state = read(CASES / conformance_cases()[case_id]["document"])
    expected = set(spoil(state))

    found = set(refused_places(validator(STATE, release).iter_errors(state)))

    assert len(expected) > 40
    assert expected - found == set()


def spoil(value, keys=()):
    """Give each plain or free-form field a value of a wrong type, and yield its place."""
    wrong = {str: 1.5, int: "1", float: "0.5", bool: 1, list: {"a": 1}, dict: 1.5}
    for key, held in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(held, (dict, list)) and key not in FREE_FORM:
            yield from spoil(held, (*keys, key))
        elif isinstance(value, dict):
            value[key] = wrong[type(held)]
            yield (*keys, key)


def refused_places(found):
    for error in found:
        yield tuple(error.absolute_path)
        yield from refused_places(error.context)


def test_a_release_refuses_the_shapes_of_another():
    old, new = one_request("0.1.0")[0], one_request("0.5.16")[0]

    assert "$.request_states[0].instance.input" in errors(old, STATE, "0.2.0")
    assert "$.request_states[0].instance.input" in errors(new, STATE, "0.1.0")
    assert errors(new, STATE, "0.4.0"), "its tokens lack top_logprobs"


def test_what_helm_writes_against_its_own_types():
    state = read(EDGE / "odd-values" / STATE)
    old, record = one_request("0.1.0")
    record["instance"]["references"][0]["output"] = math.nan

    assert errors(state, STATE, "0.5.16") == errors(old, STATE, "0.1.0") == []
    assert "$.request_states[0].instance.id" in errors(state, STATE, "0.4.0")


@pytest.mark.parametrize("release", [None, "0.1.0", "0.5.16"])
def test_the_command_prints_a_valid_schema_as_strict_json(cli, release):
    options = ["--release", release] if release else []

    schema = json.loads(
        cli("schema", *options, "--json-schema", STATE).stdout, parse_constant=pytest.fail
    )

    assert schema["$schema"] == "https://json-schema.org/draft/2020-12/schema"
    Draft202012Validator.check_schema(schema)


def test_every_release_has_a_schema_of_each_file_that_it_declares():
    for release in RELEASES:
        for name in compat.schema(release=release)["files"]:
            schema = compat.schema(release=release, json_schema=name)
            references = {
                part.partition('"')[0] for part in json.dumps(schema).split("#/$defs/")[1:]
            }
            assert references == schema["$defs"].keys()


def test_every_class_and_key_of_our_format_is_described():
    for name in SUITE_FILES:
        for cls, definition in compat.schema(json_schema=name)["$defs"].items():
            parts = [
                definition,
                *(rule["then"] for rule in definition.get("allOf", []) if "then" in rule),
            ]
            fields = {k: v for part in parts for k, v in part.get("properties", {}).items()}
            assert [
                k for k, v in ({cls: definition} | fields).items() if "description" not in v
            ] == []


@pytest.mark.parametrize(
    ("release", "name"),
    [("0.1.0", "display_requests.json"), ("0.4.0", "reeval_trajectory.json"), ("0.4.0", "x.json")],
)
def test_a_file_that_the_release_does_not_write(cli, release, name):
    result = cli("schema", "--release", release, "--json-schema", name)

    assert result.exit_code == 2
    assert f"HELM {release} has no file named '{name}'. It has " in result.stderr


def test_a_fork(cli, tmp_path):
    fork = edited(FORK, tmp_path, (RUNNER, "class RunSpec:\n", "class RunSpec:\n    budget: int\n"))

    schema = json.loads(
        cli("schema", "--source", fork, "--json-schema", "run_spec.json").stdout,
        parse_constant=pytest.fail,
    )

    assert schema["$defs"]["RunSpec"]["properties"]["budget"] == {"type": "integer"}
    assert "budget" in schema["$defs"]["RunSpec"]["required"]


def test_the_types_of_a_fork(tmp_path):
    cases = [
        ("typing.Literal['a', 'b'] | None", "a", "c"),
        ("tuple[int, str]", [1, "a"], [1, "a", 2]),
        ("tuple[int, str]", [1, "a"], [1]),
        ("set[int]", [1], ["1"]),
        ("dict[int, float]", {"1": 2}, {"1": "2"}),
        ("list[datetime.date | None]", ["2024-01-02"], "2024-01-02"),
        ("list[Fork.Row]", [{"f6": []}], [{"f6": [{"f6": 1}]}]),
    ]

    schema = fork_schema(tmp_path, *(annotation for annotation, _, _ in cases))

    json.dumps(schema, allow_nan=False)
    for number, (annotation, right, wrong) in enumerate(cases):
        assert Draft202012Validator(schema).is_valid({f"f{number}": right}), annotation
        assert not Draft202012Validator(schema).is_valid({f"f{number}": wrong}), annotation
