"""Steps on the classes of HELM 0.5.16, with their real objects."""

import hashlib
import json
import tarfile

import pytest

import compat
from tests.gate.driver import read_toml, report, run
from tests.gate.stock_classes import ROOT, write_classes
from tests.migrate.step_files import function_step
from tests.support import exact, one_request, read

TIME, BATCH = "RequestResult.request_time", "RequestResult.batch_request_time"
RENAME = f'rename = "{TIME}"\nto = "seconds"'
CONVERT = """
def forward(result):
    if result.get("request_time") is not None:
        value = result.pop("request_time")
        result["seconds"] = {}
    return result

def back(result):
    if "seconds" in result:
        value = result.pop("seconds")
        result["request_time"] = {}
    return result
"""


def write_steps(folder, *tables, convert="value", back="value", head=""):
    source = CONVERT.format(convert, back)
    # Python imports a name once.
    module = f"proof_{hashlib.sha256(source.encode()).hexdigest()[:12]}"
    (folder / f"{module}.py").write_text(source)
    text = "".join(f"[[step]]\n{table}\n" for table in tables).replace("MODULE", module)
    (file := folder / "steps.toml").write_text(f"format = 1\n{head}\n{text}")
    return file


FUNCTION = 'function = "MODULE:forward"\non = "RequestResult"\nundo = "MODULE:back"'


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = write_classes(tmp_path_factory.mktemp("stock"))
    (file := folder / "schema.json").write_text(json.dumps(compat.schema(source=folder, root=ROOT)))
    return file


@pytest.fixture(scope="module")
def renamed(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("new"), {TIME: ("seconds", "float | None", None)})


@pytest.fixture(scope="module")
def gate(baseline, renamed, tmp_path_factory):
    """The JSON report on steps for a HELM whose `request_time` is now `seconds`."""
    folder = tmp_path_factory.mktemp("steps")

    def with_steps(*tables, runs=(), **functions):
        steps = write_steps(folder, *tables, **functions)
        return compat.run_gate(
            baseline, source=renamed, root=ROOT, steps=steps, runs=runs
        ).as_json()

    return with_steps


def result_in(finding):
    return finding["witness"]["json"]["request_states"][0]["result"]


def test_a_where_that_leaves_values_behind_fails_on_the_least_such_object(gate):
    (finding,) = gate(f"{RENAME}\nwhere = {{ cached = true }}")["findings"]

    assert (finding["covered"], finding["breaking"]) == (False, True)
    assert finding["loss"]["path"] == "$.request_states[0].result.request_time"
    assert result_in(finding) == {
        "success": True,
        "embedding": [],
        "completions": [],
        "cached": False,
        "request_time": finding["loss"]["before"],
    }


@pytest.mark.parametrize(
    ("convert", "back", "path"),
    [
        ("0.0 if len(result['embedding']) > 30 else value", "value", TIME),
        ("value if result['completions'][0] else value", "value", "RequestState.result"),
        ("(result.pop('error', 0), value)[1]", "value", "RequestResult.error"),
        ("str(value)", "float(value)", TIME),
    ],
)
def test_a_function_that_is_wrong_for_some_objects_only(gate, convert, back, path):
    parsed = gate(FUNCTION, convert=convert, back=back)

    assert path in [finding["path"] for finding in parsed["findings"] if finding["breaking"]]


@pytest.mark.parametrize("step", [FUNCTION, f"{RENAME}\nwhere = {{ cached = false }}"])
def test_a_declared_loss_is_a_warning(gate, step):
    parsed = gate(f'{step}\nloses = "Nobody needs it."', convert="round(value, 2)")

    assert parsed["ok"]
    assert parsed["steps"][0]["declared_losses"] == [TIME]
    assert "Nobody needs it." in parsed["warnings"][0]


def test_a_declared_loss_excuses_no_misspelt_key(gate):
    assert not gate(f'rename = "{TIME}"\nto = "secnods"\nloses = "Some."')["ok"]


def test_a_function_may_refuse_a_value_that_no_run_is_known_to_hold(gate):
    parsed = gate(FUNCTION, convert="value if value >= 0 else 1 / 0")

    assert parsed["ok"]
    assert "an unusual value cannot be migrated" in parsed["warnings"][0]


def test_the_verdict_says_what_was_tried_and_what_was_not(gate):
    parsed = gate(RENAME, 'rename = "Token.piece"\nto = "word"', 'remove = "Cell.colour"')

    first = parsed["steps"][0]
    assert parsed["ok"]
    assert first["objects"] > first["changed"] > first["real"] > 10
    assert [step["tried"] for step in parsed["steps"]] == [True, False, False]
    assert [warning[:6] for warning in parsed["warnings"]] == ["step 2", "step 3"]


def test_a_step_that_is_never_reached_covers_nothing(gate):
    parsed = gate(f'{RENAME}\nwhere = {{ worker = "a" }}')

    assert [finding["covered"] for finding in parsed["findings"]] == [False]
    assert not parsed["steps"][0]["tried"]


def test_a_sample_of_the_forks_runs_shows_what_only_its_values_trigger(gate, tmp_path):
    state, record = one_request()
    results = [record["result"] | {"request_time": 1.5 + n} for n in range(600)]
    results[450] |= {"error": "Quota exceeded."}
    state["request_states"] = [record | {"result": result} for result in results]
    (folder := tmp_path / "runs/v1/quiz").mkdir(parents=True)
    (folder / "scenario_state.json").write_text(json.dumps(state))
    (tmp_path / "runs/v1/torn").mkdir()
    (tmp_path / "runs/v1/torn/scenario_state.json").write_text("{")
    with tarfile.open(archive := tmp_path / "runs.tar.gz", "w:gz") as packed:
        packed.add(tmp_path / "runs", "runs")
    convert = "0.0 if result.get('error') == 'Quota exceeded.' else value"

    without, parsed = (gate(FUNCTION, convert=convert, runs=runs) for runs in ([], [str(archive)]))

    assert without["ok"]
    assert result_in(parsed["findings"][0])["error"] == "Quota exceeded."
    assert parsed["steps"][0]["real"] > without["steps"][0]["real"] + 200
    assert "files that cannot be read" in parsed["warnings"][0]


def test_a_fork_of_an_old_release_is_judged_on_that_releases_shape(tmp_path):
    old = write_classes(tmp_path / "old", version="0.3.0")
    # HELM has since added a field of this name, which `migrate` fills in by HELM's meaning.
    change = {"Request.random": ("model_deployment", "str | None", None)}
    new = write_classes(tmp_path / "new", change, version="0.3.0")
    arguments = "--against", old, "--source", new, "--root", ROOT
    step = 'rename = "Request.random"\nto = "model_deployment"'

    without = report(*arguments, "--steps", write_steps(tmp_path, step))
    run("gate", *arguments, "--write-steps", draft := tmp_path / "draft.toml")
    parsed = report(*arguments, "--steps", draft)

    assert not without["ok"]
    base = read_toml(draft)["base"]
    assert f'add `base = "{base}"`' in without["findings"][-1]["evidence"]["detail"]
    assert (parsed["ok"], parsed["warnings"]) == (True, [])


@pytest.mark.parametrize("cls", ["RequestResult", "Request", "Instance"])
def test_a_function_is_given_each_field_varied_absent_and_null(baseline, renamed, tmp_path, cls):
    seen = tmp_path / "seen.jsonl"
    record = (
        f"with open({str(seen)!r}, 'a') as log: print(__import__('json').dumps(node), file=log)"
    )

    compat.run_gate(baseline, source=renamed, root=ROOT, steps=function_step(tmp_path, cls, record))

    objects = list(map(json.loads, seen.read_text().splitlines()))
    for key, field in read(baseline)["classes"][cls]["fields"].items():
        values = {exact(node.get(key, "absent")) for node in objects}
        is_nullable = field["type"].endswith(" | None")
        assert len(values) > 1
        assert ('"absent"' in values) == (is_nullable or "default" in field)
        assert "null" in values or not is_nullable
