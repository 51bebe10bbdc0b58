"""Steps on many values. exhaustive/test_generated_steps.py has more of them."""

import hashlib
import json
import tarfile

import pytest

import compat
from compat.gate.baselines import Baseline
from compat.gate.process import Source, start
from compat.gate.run import judge
from compat.paths import ABSENT
from compat.schemas.releases import newest
from compat.schemas.snapshot import Snapshot
from compat.schemas.types import parse_type
from compat.schemas.validation import misfits
from compat.steps.fork_file import read_steps
from compat.storage.toml import read_toml
from tests.gate.driver import report, run
from tests.gate.stock_classes import ROOT, write_classes
from tests.support import one_request

TIME, BATCH = "RequestResult.request_time", "RequestResult.batch_request_time"
RENAME = f'rename = "{TIME}"\nto = "seconds"'
CONVERT = """
import hashlib
LIMIT = 123456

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
    text = "".join(f"[[step]]\n{each}\n" for each in tables).replace("MODULE", module)
    (file := folder / "steps.toml").write_text(f"format = 1\n{head}\n{text}")
    return file


FUNCTION = 'function = "MODULE:forward"\non = "RequestResult"'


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
    baselines = [Baseline(Snapshot(json.loads(baseline.read_text()), "stock"))]

    def with_steps(*tables, runs=(), **functions):
        steps = read_steps(write_steps(folder, *tables, **functions))
        return judge(process, baselines, steps=steps, runs=runs).as_json()

    with start(Source(renamed, (ROOT,))) as process:
        yield with_steps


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


def test_rounding_fails_with_the_values_before_and_after(baseline, renamed, tmp_path):
    steps = write_steps(tmp_path, FUNCTION, convert="round(value, 2)")

    result = run(
        "gate", "--against", baseline, "--source", renamed, "--root", ROOT, "--steps", steps
    )

    assert result.exit_code == 1
    assert "request_time = 0.6803123456789012 becomes" in result.stdout
    assert "$.request_states[0].result.seconds = 0.68, and so does" in result.stdout
    assert 'add `loses = "the reason"`' in result.stderr


@pytest.mark.parametrize(
    ("convert", "detail"),
    [
        (
            "0.0 if len(result['embedding']) > 77 and result.get('batch_size') == LIMIT else value",
            "loses",
        ),
        ("value if result['completions'][0] else value", "IndexError"),
        ("(result.pop('error', 0), value)[1]", "$.request_states[0].result.error"),
        ("str(value)", "seconds"),
    ],
)
def test_a_function_that_is_wrong_for_some_objects_only(gate, convert, detail):
    parsed = gate(FUNCTION, convert=convert)

    assert not parsed["ok"]
    assert any(
        detail in each["evidence"]["detail"] for each in parsed["findings"] if each["breaking"]
    )


def test_what_a_lost_list_holds_is_no_finding_of_its_own(gate):
    parsed = gate(FUNCTION, convert="(result['completions'].clear(), value)[1]")

    broken = [each["path"] for each in parsed["findings"] if each["breaking"]]
    assert broken == ["RequestResult.completions"]


@pytest.mark.parametrize("step", [FUNCTION, f"{RENAME}\nwhere = {{ cached = false }}"])
def test_a_declared_loss_is_a_warning(gate, step):
    parsed = gate(f'{step}\nloses = "Nobody needs it."', convert="round(value, 2)")

    assert parsed["ok"]
    assert parsed["steps"][0]["declared_losses"] == [TIME]
    assert parsed["warnings"][0].endswith(f"loses values of {TIME}, as declared: Nobody needs it.")


def test_a_declared_loss_excuses_no_misspelt_key(gate):
    assert not gate(f'rename = "{TIME}"\nto = "secnods"\nloses = "Some."')["ok"]


@pytest.mark.parametrize(
    ("back", "detail"),
    [("value * 1000", "is read as"), ("value * 100", "there and back"), ("value.x", "the undo of")],
)
def test_an_undo_must_give_the_original(gate, back, detail):
    parsed = gate(f'{FUNCTION}\nundo = "MODULE:back"', convert="value / 1000", back=back)

    assert parsed["ok"] == (detail == "is read as")
    assert any(detail in each["evidence"]["detail"] for each in parsed["findings"])


def test_a_function_may_refuse_a_value_that_no_run_is_known_to_hold(gate):
    parsed = gate(FUNCTION, convert="value if value >= 0 else 1 / 0")

    assert parsed["ok"]
    assert "an unusual value cannot be migrated" in parsed["warnings"][0]


def test_the_verdict_says_what_was_tried_and_what_was_not(gate):
    parsed = gate(RENAME, 'rename = "Token.piece"\nto = "text"', 'remove = "Cell.style"')

    first = parsed["steps"][0]
    assert parsed["ok"]
    assert first["objects"] > first["changed"] > first["real"] > 10
    assert [each["tried"] for each in parsed["steps"]] == [True, False, False]
    assert "(rename Token.piece): not tried, since it changed none of" in parsed["warnings"][0]
    assert parsed["warnings"][1].endswith("not tried, since no object reached it")


def test_a_step_that_is_never_reached_covers_nothing(gate):
    parsed = gate(f'{RENAME}\nwhere = {{ worker = "a" }}')

    assert [each["covered"] for each in parsed["findings"]] == [False]
    assert not parsed["steps"][0]["tried"]


def test_a_sample_of_the_forks_runs_shows_what_only_its_values_trigger(gate, tmp_path):
    state, record = one_request()
    results = [record["result"] | {"request_time": 1.5 + n} for n in range(600)]
    results[450] |= {"error": "Quota exceeded."}
    state["request_states"] = [record | {"result": each} for each in results]
    (folder := tmp_path / "runs/v1/quiz").mkdir(parents=True)
    (folder / "scenario_state.json").write_text(json.dumps(state))
    (tmp_path / "runs/v1/torn").mkdir()
    (tmp_path / "runs/v1/torn/scenario_state.json").write_text("{")
    with tarfile.open(archive := tmp_path / "runs.tar.gz", "w:gz") as packed:
        packed.add(tmp_path / "runs", "runs")
    digest = hashlib.sha256(b"Quota exceeded.").hexdigest()
    # The gate cannot learn the text from the function's code.
    test = f"hashlib.sha256(str(result.get('error')).encode()).hexdigest() == {digest!r}"
    convert = f"0.0 if {test} else value"

    without, parsed = (gate(FUNCTION, convert=convert, runs=each) for each in ([], [str(archive)]))

    assert without["ok"]
    assert result_in(parsed["findings"][0])["error"] == "Quota exceeded."
    assert parsed["steps"][0]["real"] > without["steps"][0]["real"] + 200
    assert "files that cannot be read" in parsed["warnings"][0]


def test_runs_need_steps_and_run_files(baseline, renamed, tmp_path):
    options = {"source": renamed, "root": ROOT, "runs": tmp_path}
    with pytest.raises(compat.CompatError, match="give --steps"):
        compat.run_gate(baseline, **options)
    with pytest.raises(compat.CompatError, match="holds no run files"):
        compat.run_gate(baseline, steps=write_steps(tmp_path, RENAME), **options)


def test_two_renames_of_one_type_are_the_users_choice(baseline, tmp_path):
    new = {
        TIME: ("request_seconds", "float | None", None),
        BATCH: ("batch_seconds", "float | None", None),
    }
    options = {"source": write_classes(tmp_path, new), "root": ROOT}

    compat.run_gate(baseline, write_steps=(draft := tmp_path / "draft.toml"), **options)
    swapped = (
        f'rename = "{TIME}"\nto = "batch_seconds"',
        f'rename = "{BATCH}"\nto = "request_seconds"',
    )
    (note,) = compat.run_gate(baseline, steps=write_steps(tmp_path, *swapped), **options).notes

    assert "step" not in read_toml(draft)
    assert "would be a guess" in draft.read_text().replace("\n# ", " ")
    assert "they look swapped: batch_request_time is read as request_seconds" in note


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


    spellings = ["dict[str, list[int]]", "tuple[int, str]", "set[str]", "Literal['a', 'b']", "Any"]
    fields = {f"f{n}": {"type": each} for n, each in enumerate(spellings)}
    fields["rows"] = {"type": "list[Row] | Row | None"}
    classes = newest().data["classes"] | {"Row": {"fields": fields}}
    snapshot = Snapshot(newest().data | {"classes": classes}, "")
    steps = read_steps(write_steps(tmp_path, FUNCTION, convert="value[2:LIMIT] in {'f0', 'f1'}"))
    constants = constants_of(steps.declared)
    generator = Generator(snapshot, [*constants, "f2", "rows"], {})

    assert {"request_time", 123456, "f0"} <= set(constants)
    for cls in ("Row", "RequestResult", "Request", "Instance"):
        keys = snapshot.classes[cls]
        objects = [*generator.one_at_a_time(cls, {}, keys), *generator.mixed(cls, {}, 10)]
        assert [one for each in objects for one in misfits(snapshot, parse_type(cls), each)] == []
        for key, field in keys.items():
            values = [each.get(key, ABSENT) for each in objects]
            assert len(set(map(repr, values))) > 1
            assert (ABSENT in values, None in values) >= (
                not field.is_required,
                field.type.is_nullable,
            )
