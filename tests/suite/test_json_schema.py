"""The JSON Schemas: what they refuse, and how the command gives them."""

import json
import math

import pytest
from jsonschema import Draft202012Validator

from compat.check.suite.manifest import all_cases, select
from compat.model.shapes import Free, field_rules
from compat.paths import value_at
from compat.schemas.json_schema import json_schema
from compat.schemas.model_snapshot import model_snapshot
from compat.schemas.releases import releases
from compat.schemas.snapshot import Snapshot
from scripts.cases.drafts import typed_objects
from tests.gate.driver import FORK, RUNNER, edited
from tests.suite.validating import errors, validator
from tests.support import EDGE, one_request, read

STATE = "scenario_state.json"
SUITE_FILES = sorted({case.file_name for case in all_cases()})


@pytest.mark.parametrize("release", [None, "0.1.0", "0.4.0"])
def test_a_wrong_type_is_refused_in_every_field(release):
    case_id = f"legacy/{release}-state" if release else "text/scenario-state-every-field"
    state = read(select([case_id])[0].path)
    wrong = {str: 1.5, int: "1", float: "0.5", bool: 1, list: {"a": 1}, dict: 1.5}
    expected = set()
    for keys, cls, value in list(typed_objects(state, STATE)):
        for name in value.keys() & field_rules(cls).keys():
            shape = field_rules(cls)[name].shape
            if isinstance(shape, Free) or not isinstance(value[name], (dict, list)):
                value[name] = wrong[type(value[name])]
                expected.add((*keys, name))

    found = set(refused_places(validator(STATE, release).iter_errors(state)))

    assert len(expected) > 40
    assert {keys: value_at(state, keys) for keys in expected - found} == {}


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
    for snapshot in releases().values():
        for name in snapshot.files:
            schema = json_schema(name, snapshot)
            references = {
                part.partition('"')[0] for part in json.dumps(schema).split("#/$defs/")[1:]
            }
            assert references == schema["$defs"].keys()


def test_every_class_and_key_of_our_format_is_described():
    for name in SUITE_FILES:
        for cls, definition in json_schema(name, model_snapshot())["$defs"].items():
            parts = [
                definition,
                *(each["then"] for each in definition.get("allOf", []) if "then" in each),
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


@pytest.mark.parametrize(
    ("spelling", "right", "wrong"),
    [
        ("Literal['a', 'b'] | None", "a", "c"),
        ("tuple[int, str]", [1, "a"], [1, "a", 2]),
        ("tuple[int, str]", [1, "a"], [1]),
        ("set[int]", [1], ["1"]),
        ("dict[int, float]", {"1": 2}, {"1": "2"}),
        ("list[Python['datetime.date'] | None]", ["2024-01-02"], "2024-01-02"),
        ("list[Fork.Row]", [{"own": []}], [{"own": [{"own": 1}]}]),
    ],
)
def test_the_types_of_a_fork(spelling, right, wrong):
    classes = {"Fork.Row": {"fields": {"own": {"type": spelling, "default": math.inf}}}}
    files = {"rows.json": {"type": "Fork.Row", "reader": None}}
    data = {"libraries": {}, "perturbations": {}, "adapter_methods": []}
    schema = json_schema("rows.json", Snapshot(data | {"classes": classes, "files": files}, "fork"))

    json.dumps(schema, allow_nan=False)
    assert Draft202012Validator(schema).is_valid({"own": right})
    assert not Draft202012Validator(schema).is_valid({"own": wrong})
