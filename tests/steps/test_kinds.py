"""A fork's steps file, through migrate, load and check."""

import dataclasses
import json

import pytest
from hypothesis import given, settings

import compat
from tests import strategies
from tests.support import LEGACY, exact, leaves, long_state, one_request, read, run_of, tree, write

RENAME = 'rename = "RequestResult.request_time"\nto = "seconds"'
FUNCTIONS = """
def split_prompt(request):
    if "prompt" in request:
        request["lines"] = request.pop("prompt").split("\\n")
    return request

def count(request):
    return request | {"max_tokens": request["max_tokens"] + 1}

def forget(request):
    pass

def fail(request):
    raise KeyError("cost")
"""


@pytest.fixture
def steps(tmp_path):
    def save(*tables):
        file = tmp_path / "steps.toml"
        file.write_text("format = 1\n" + "".join(f"\n[[step]]\n{table}\n" for table in tables))
        (tmp_path / "fork_functions.py").write_text(FUNCTIONS)
        return file

    return save


@pytest.fixture
def carry(tmp_path, steps):
    """Migrates a state twice, and gives it back once the second pass has changed nothing."""

    def run(state, *tables):
        source, file = write(tmp_path / "in" / "scenario_state.json", state), steps(*tables)
        (first,) = compat.migrate(source, tmp_path / "out", steps=file).files
        if first.error:
            assert not (tmp_path / "out" / source.name).exists()
            return str(first.error)
        assert compat.migrate(tmp_path / "out", dry_run=True, steps=file).counts == {"unchanged": 1}
        return read(tmp_path / "out" / source.name)

    return run


@pytest.mark.parametrize(
    ("tables", "gone", "new"),
    [
        ([RENAME], "result.request_time", {"result.seconds": 0.5}),
        (
            ['move = "RequestState.num_train_instances"\nto = "request.shots.count"'],
            "num_train_instances",
            {"request.shots.count": 3},
        ),
        (['add = "RequestState.result.cost"\nvalue = 0.0'], None, {"result.cost": 0.0}),
        (['add = "RequestResult.request_time"\nvalue = 9'], None, {}),
        (['add = "RequestState.absent.cost"\nvalue = 9'], None, {}),
        (['wrap = "Request.prompt"\nkey = "text"'], "request.prompt", {"request.prompt.text": "p"}),
        (['wrap = "Request.prompt"\nlist = true'], "request.prompt", {"request.prompt[0]": "p"}),
        (['wrap = "Request.random"\nlist = true'], None, {}),
        (['map = "Instance.split"\nvalues = { test = "held" }'], None, {"instance.split": "held"}),
        (['map = "RequestState.num_train_instances"\nvalues = [[3.0, "x"]]'], None, {}),
        (
            ['map = "RequestState.charges[].usd"\nvalues = [[1, "one"]]'],
            None,
            {"charges[0].usd": "one"},
        ),
        (
            ['rename = "RequestState.charges[].usd"\nto = "dollars"'],
            "charges[0].usd",
            {"charges[0].dollars": 1},
        ),
        (['add = "RequestState.größe/cm"\nvalue = 1'], None, {'["größe/cm"]': 1}),
        (['remove = "RequestResult.cached"'], "result.cached", {}),
        (['remove = "RequestResult.cached"\nwhere = { success = false }'], None, {}),
        (
            ['function = "fork_functions:split_prompt"\non = "Request"'],
            "request.prompt",
            {"request.lines[0]": "p"},
        ),
        (
            [RENAME, 'rename = "RequestResult.seconds"\nto = "duration"'],
            "result.request_time",
            {"result.duration": 0.5},
        ),
    ],
    ids=lambda value: value[-1][:40] if isinstance(value, list) else "",
)
def test_a_step_changes_what_it_names_and_nothing_else(carry, tables, gone, new):
    state, record = one_request()
    record |= {"num_train_instances": 3, "charges": [{"usd": 1}, {}]}
    record["instance"]["split"], record["request"]["prompt"] = "test", "p"
    record["result"]["request_time"] = 0.5
    expected = {path: value for path, value in compat.flatten(record).items() if path != gone} | new

    assert exact(compat.flatten(carry(state, *tables)["request_states"][0])) == exact(expected)


@pytest.mark.parametrize(
    ("step", "way"),
    [
        ('rename = "RequestState.result"\nto = "outcome"', ["outcome"]),
        ('wrap = "RequestState.result"\nlist = true', ["result", 0]),
        ('wrap = "RequestState.result"\nkey = "first"', ["result", "first"]),
    ],
)
def test_a_step_finds_its_class_where_an_earlier_one_has_put_it(carry, step, way):
    node = carry(one_request()[0], step, RENAME)["request_states"][0]

    for key in way:
        node = node[key]
    assert "seconds" in node


@pytest.mark.parametrize("release", ["0.1.0", "0.5.16"])
def test_helms_own_steps_do_not_bring_back_what_a_fork_took_away(carry, release):
    tables = (
        'rename = "AdapterSpec.num_trials"\nto = "trials"',
        'remove = "AdapterSpec.multi_label"',
    )

    spec = carry(one_request(release)[0], *tables)["adapter_spec"]

    assert (spec["trials"], spec.keys() & {"num_trials", "multi_label"}) == (1, set())


def test_a_key_for_the_whole_state_is_added_wherever_the_list_stands(carry):
    state = dict(reversed(long_state("0.5.16", 200).items()))

    assert carry(state, 'add = "ScenarioState.v"\nvalue = 2') == state | {"v": 2}


@pytest.mark.parametrize(
    ("change", "step", "message"),
    [
        (
            {"seconds": 9},
            RENAME,
            "[0].result.request_time: cannot move 0.5 to seconds, which holds 9",
        ),
        ({"seconds": ""}, RENAME, 'which holds ""'),
        ({"cached": "yes"}, RENAME, "result.cached: expected true or false"),
        (
            {},
            'move = "RequestResult.cached"\nto = "error_flags.cached"',
            "no object at error_flags",
        ),
        (
            {},
            'function = "fork_functions:count"\non = "Request"',
            "a second migration would change",
        ),
        (
            {},
            'function = "fork_functions:forget"\non = "Request"',
            "must return the object, not null",
        ),
        ({}, 'function = "fork_functions:fail"\non = "Request"', "fail failed: KeyError: 'cost'"),
    ],
)
def test_a_file_that_a_step_cannot_carry_is_refused(carry, change, step, message):
    state, record = one_request()
    record["result"] |= {"request_time": 0.5} | change

    assert message in carry(state, step)


def test_a_null_gives_way_and_an_equal_value_is_no_clash(carry):
    state = long_state("0.5.16", 3)
    pairs = [(None, 1), (1, None), (1, 1)]
    for record, (old, new) in zip(state["request_states"], pairs, strict=True):
        record["result"] = record["result"] | {"request_time": old, "seconds": new}

    results = [record["result"] for record in carry(state, RENAME)["request_states"]]

    assert [(result["seconds"], "request_time" in result) for result in results] == [(1, False)] * 3


def test_class_names_move_by_whole_names(steps, tmp_path):
    file = steps('rename_class = "lab.old"\nto = "lab.old.v2"')
    names = ["lab.old.A", "lab.older.A", "lab.old.v2.A"]
    spec = read(run_of("0.5.16") / "run_spec.json")
    spec["metric_specs"] = [{"class_name": name, "args": {}} for name in names]
    spec["adapter_spec"]["method"] = names[0]

    compat.migrate(write(tmp_path / "in" / "run_spec.json", spec), tmp_path / "out", steps=file)

    moved = read(tmp_path / "out" / "run_spec.json")
    assert [metric["class_name"] for metric in moved["metric_specs"]] == [names[2], *names[1:]]
    assert moved["adapter_spec"]["method"] == names[2]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (['rename = "RequestReslt.a"\nto = "b"'], "$.step[0].rename: RequestReslt is not a class"),
        (['rename = "RequestResult.a"'], "$.step[0].to: this key is missing"),
        (['rename = "Token"\nto = "b"'], "expected a class and a key"),
        (['rename = "Token.a"\nto = "b c"'], "$.step[0].to: expected keys joined by dots"),
        (['remove = "Token.a"\nadd = "Token.b"'], "exactly one of"),
        (['remove = "Token.a"\nwhere = 1'], "where: expected `table`"),
        (['remove = "ScenarioState.request_states[].a"'], "start at RequestState"),
        (['move = "Instance.id"\nto = "references[].id"'], "into or out of a list"),
        (['move = "Instance.id"\nto = "id.text"'], "use a wrap step"),
        (['map = "Token.a"\nvalues = { a = "b", b = "c" }'], '"b" stands twice'),
        (['map = "Token.a"\nvalues = [1]'], "$.step[0].values[0]: expected"),
        (['wrap = "Request.stop_sequences"\nlist = true'], "would look wrapped"),
        (['wrap = "Request.prompt"\nlist = false'], "`list = true`"),
        (['add = "Token.a"\nvalue = 2024-01-01'], "JSON cannot hold a Python date"),
        (
            [RENAME, 'add = "RequestResult.request_time"\nvalue = 0'],
            "$.step[1]: files from before step 1",
        ),
        (['function = "a.b"\non = "Token"'], '"module:function"'),
        (['function = "no_such_module:f"\non = "Token"'], "cannot import the step"),
        (['scale = "Token.a"\nby = 0\nto = "b"'], "$.step[0].by: expected a factor"),
        (['scale = "Token.a"\nby = true\nto = "b"'], "$.step[0].by: expected"),
        (['split = "Token.a"\nseparator = ""'], "$.step[0].separator: expected"),
        (['split = "Token.a"\nseparator = ","\nto = ["a", "b"]'], "different keys"),
        (['join = ["Token.a", "Token.b"]\nseparator = ","'], "a new key as `to`"),
        (["[other]"], "unknown setting"),
        (['remove = "Token.a"\nloses = " "'], "$.step[0].loses: expected the reason"),
        (['remove = "Token.a"\nundo = "back"'], "$.step[0].undo: expected"),
    ],
)
def test_a_bad_steps_file_stops_everything(cli, steps, tmp_path, tables, message):
    result = cli("migrate", run_of("0.5.16"), "--out", tmp_path / "o", "--steps", steps(*tables))

    assert (result.exit_code, (tmp_path / "o").exists()) == (2, False)
    assert message in result.stderr


def test_pyproject_names_the_file_and_a_removal_is_reported_on_each(
    cli, steps, tmp_path, monkeypatch
):
    steps('remove = "Token.top_logprobs"')
    (tmp_path / "pyproject.toml").write_text('[tool.helm-compat]\nsteps = "steps.toml"')
    monkeypatch.chdir(tmp_path)

    result = cli("migrate", LEGACY / "0.2.4", "--out", "out", "--jobs", 2)

    having = [name for name, text in tree(LEGACY / "0.2.4").items() if b"top_logprobs" in text]
    assert (result.exit_code, result.stdout.count("\nremoved: ")) == (0, len(having))
    assert not any(b"top_logprobs" in text for text in tree(tmp_path / "out").values())


@given(strategies.stored(compat.ScenarioState))
@settings(max_examples=20)
def test_renaming_is_idempotent_and_keeps_every_value(carry, state):
    carried = carry(state, RENAME, 'move = "Token.logprob"\nto = "score.log"')

    assert sorted(value for _, value in leaves(carried)) == sorted(v for _, v in leaves(state))


@dataclasses.dataclass(frozen=True)
class PerturbationDescription:
    name: str
    robustness: bool
    fairness: bool
    computed_on: str
    seed: int | None = None


class Typos:
    name = "typos"

    @dataclasses.dataclass(frozen=True)
    class Description(PerturbationDescription):
        chance: float = 0


@dataclasses.dataclass(frozen=True)
class Question:
    input: compat.Input
    answers: list[compat.Reference]
    perturbation: PerturbationDescription


def test_load_reads_an_old_file_into_a_forks_own_classes(steps, tmp_path, backend):
    typos = {"name": "typos", "robustness": True, "fairness": False, "computed_on": "perturbed"}
    stored = {"input": "q", "references": [], "perturbation": typos | {"prob": 0.5}}
    path = write(tmp_path / "instances.json", [stored])
    file = steps(
        'rename = "Instance.references"\nto = "answers"',
        'rename = "PerturbationDescription.prob"\nto = "chance"\nwhere = { name = "typos" }',
    )

    (question,) = compat.load(path, backend, cls=list[Question], steps=file)

    assert (question.input.text, question.answers, question.perturbation.chance) == ("q", [], 0.5)
    with pytest.raises(compat.CompatError, match=r"instances\.json: \$\[0\]\.answers: this key"):
        compat.load(path, backend, cls=list[Question])


def test_load_takes_steps_or_a_class_alone(steps, tmp_path):
    path = run_of("0.1.0") / "scenario_state.json"
    (tmp_path / "copy.txt").write_bytes(path.read_bytes())

    result = compat.load(path, steps=steps(RENAME)).request_states[0].result

    assert (result.request_time, list(result.unknown_fields)) == (None, ["seconds"])
    assert compat.load(tmp_path / "copy.txt", cls=compat.ScenarioState) == compat.load(path)


@pytest.fixture
def fork_snapshot(cli, tmp_path):
    """0.5.16, with `cached` renamed and a new float field."""
    snapshot = json.loads(cli("schema", "--release", "0.5.16").stdout)
    fields = snapshot["classes"]["RequestResult"]["fields"]
    fields |= {"from_cache": fields.pop("cached"), "cost": {"type": "float", "default": 0.0}}
    return write(tmp_path / "fork.json", snapshot)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({}, ("crash", "from_cache")),
        ({"from_cache": True, "cost": 1}, None),
        ({"from_cache": True, "cost": "OOPS"}, ("crash", "cost")),
        ({"from_cache": True, "cost": "1.5"}, ("change", "cost")),
    ],
)
def test_check_against_a_forks_snapshot(cli, fork_snapshot, tmp_path, change, problem):
    state, record = one_request()
    del record["result"]["cached"]
    record["result"] |= change
    path = write(tmp_path / "scenario_state.json", state)

    result = cli("check", path, "--against", fork_snapshot, report=True)

    (file,) = result.report["files"]
    found = [(problem["kind"], problem["path"].rpartition(".")[2]) for problem in file["problems"]]
    assert (result.exit_code, found) == ((1, [problem]) if problem else (0, []))
    assert "no round trip was tried" in file["notes"][0]["message"]
    assert ("--steps" in cli("check", path, "--against", fork_snapshot).stdout) == bool(problem)
