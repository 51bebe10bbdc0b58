"""The JSON Schemas in ajv, the usual validator for JavaScript, with its strict mode on."""

import json
import subprocess
from contextlib import suppress
from functools import partial

import pytest

from compat import CompatError
from compat.model.file_types import FILE_TYPES
from compat.schemas.json_schema import json_schema
from compat.schemas.model_snapshot import model_snapshot
from compat.schemas.releases import releases
from compat.schemas.snapshot import Snapshot
from tests.support import LEGACY, read

AJV = "ajv@8.20.0"
PROGRAM = """
const Ajv = require("ajv/dist/2020");
const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
// One validator for all, since each would compile the draft's own schema anew.
const ajv = new Ajv({strict: true});
console.log(JSON.stringify(cases.map(([schema, documents]) => {
  try { const validate = ajv.compile(schema); return documents.map((each) => validate(each)); }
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
    for snapshot in (model_snapshot(), *releases().values()):
        for name in FILE_TYPES:
            with suppress(CompatError):
                schema = json_schema(name, snapshot)
                schemas[json.dumps(schema | {"description": ""})] = schema

    assert len(schemas) > 60
    assert [each for each in ajv([[each, []] for each in schemas.values()]) if each] == []


def test_the_types_of_a_fork_compile(ajv):
    spellings = ["str | int | bool | None", "tuple[int, str | float]", "dict[str, list[int] | str]"]
    spellings += ["Literal['a', 1] | None", "set[Any]", "Row | list[Row] | None", "Python['bytes']"]
    fields = {f"field{number}": {"type": each} for number, each in enumerate(spellings)}
    files = {"rows.json": {"type": "Row", "reader": None}}
    data = model_snapshot().data | {"files": files, "classes": {"Row": {"fields": fields}}}

    assert ajv([[json_schema("rows.json", Snapshot(data, "a fork")), []]]) == [[]]


def test_each_member_of_a_union_is_admitted_and_nothing_else(ajv):
    spec = read(next((LEGACY / "0.5.16").rglob("run_spec.json")))
    values = [{"k": 1}, '{"k": 1}', None, "k", 1]
    specs = [spec | {"adapter_spec": spec["adapter_spec"] | {"args": each}} for each in values]
    instance = {"input": {"text": "a"}, "references": []}
    instances = [[instance | {"id": each}] for each in ("id1", 1, None, 1.5)]

    assert ajv(
        [
            [json_schema("run_spec.json", model_snapshot()), specs],
            [json_schema("instances.json", releases()["0.5.16"]), instances],
        ]
    ) == [[True, True, True, False, False], [True, True, True, False]]
