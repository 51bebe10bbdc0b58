"""The JSON Schemas in ajv, the usual validator for JavaScript, with its strict mode on."""

import json
import subprocess
from contextlib import suppress
from functools import partial

import pytest

import compat
from scripts.published import RELEASES
from tests.suite.validating import file_names, fork_schema
from tests.support import LEGACY, read

AJV = "ajv@8.20.0"
PROGRAM = """
const Ajv = require("ajv/dist/2020");
const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
// One validator for all, since each would compile the draft's own schema anew.
const ajv = new Ajv({strict: true});
console.log(JSON.stringify(cases.map(([schema, documents]) => {
  try { const validate = ajv.compile(schema); return documents.map((json) => validate(json)); }
  catch (error) { return error.message; }
})));
"""


@pytest.fixture(scope="module")
def ajv(tmp_path_factory):
    """For each schema and its documents: whether each is valid, or why the schema is refused."""
    folder = tmp_path_factory.mktemp("ajv")
    options = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder]
    subprocess.run(["npm", "install", *options, AJV], check=True)
    run = partial(subprocess.check_output, ["node", "-e", PROGRAM], cwd=folder, text=True)
    return lambda cases: json.loads(run(input=json.dumps(cases)))


def test_every_schema_of_every_release_compiles(ajv):
    schemas = {}
    for release in (None, *RELEASES):
        for name in file_names():
            with suppress(compat.CompatError):
                schema = compat.schema(release=release, json_schema=name)
                schemas[json.dumps(schema | {"description": ""})] = schema

    assert len(schemas) > 60
    assert [error for error in ajv([[schema, []] for schema in schemas.values()]) if error] == []


def test_the_types_of_a_fork_compile(ajv, tmp_path):
    hints = ["str | int | bool | None", "tuple[int, str | float]", "dict[str, list[int] | str]"]
    hints += ["typing.Literal['a', 1] | None", "set", "Fork.Row | list[Fork.Row] | None", "bytes"]

    assert ajv([[fork_schema(tmp_path, *hints), []]]) == [[]]


def test_each_member_of_a_union_is_admitted_and_nothing_else(ajv):
    spec = read(next((LEGACY / "0.5.16").rglob("run_spec.json")))
    values = [{"k": 1}, '{"k": 1}', None, "k", 1]
    specs = [spec | {"adapter_spec": spec["adapter_spec"] | {"args": args}} for args in values]
    instance = {"input": {"text": "a"}, "references": []}
    instances = [[instance | {"id": value}] for value in ("id1", 1, None, 1.5)]

    assert ajv(
        [
            [compat.schema(json_schema="run_spec.json"), specs],
            [compat.schema(release="0.5.16", json_schema="instances.json"), instances],
        ]
    ) == [[True, True, True, False, False], [True, True, True, False]]
