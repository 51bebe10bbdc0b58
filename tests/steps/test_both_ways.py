"""A fork's base release, the way back to stock HELM, and what a steps file may hold."""

import contextlib
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.migrate.step_files import steps_file
from tests.support import exact, one_request, read, run_of, tree, write

RENAME = 'rename = "RequestResult.request_time"\nto = "seconds"'
LINES = """
def split(request):
    if "prompt" in request:
        request["lines"] = request.pop("prompt").split("\\n")
    return request

def join(request):
    if "lines" in request:
        request["prompt"] = "\\n".join(request.pop("lines"))
    return request

def uncached(result):
    return {"cached": False} | result
"""
REVERSIBLE = [
    RENAME,
    'move = "RequestState.num_train_instances"\nto = "shots.used.count"',
    'add = "RequestResult.cost"\nvalue = 0.0',
    'wrap = "Token.text"\nlist = true',
    'wrap = "RequestState.result"\nkey = "first"',
    'map = "Instance.split"\nvalues = { valid = "dev" }\nwhere = { split = "valid" }',
    'rename_class = "helm.benchmark.metrics"\nto = "helm.benchmark.metrics.v2"',
    'function = "MODULE:split"\non = "Request"\nundo = "MODULE:join"',
]


def contents(folder):
    return {name: exact(json.loads(text)) for name, text in tree(folder).items()}


@pytest.mark.parametrize("to", ["0.5.16", "0.4.0"])
def test_there_and_back_gives_what_stock_helm_reads(tmp_path, to):
    run, steps = run_of("0.5.16"), steps_file(tmp_path, *REVERSIBLE, module=LINES)
    compat.migrate(run, tmp_path / "expected", to=to)

    there = compat.migrate(run, tmp_path / "fork", steps=steps)
    back = compat.migrate(tmp_path / "fork", tmp_path / "back", steps=steps, to=to)

    assert {entry.step for entry in there.account} == {*range(1, len(REVERSIBLE) + 1)}
    assert (there.ok, back.ok, there.losses, back.losses) == (True, True, [], [])
    assert contents(tmp_path / "back") == contents(tmp_path / "expected")
    assert compat.migrate(tmp_path / "back", dry_run=True, steps=steps, to=to).counts.keys() == {
        "unchanged"
    }


@pytest.mark.parametrize(
    "table",
    [
        'remove = "RequestResult.cached"',
        'map = "Instance.split"\nvalues = { test = "x", valid = "x" }',
        'function = "MODULE:split"\non = "Request"',
    ],
)
def test_a_step_without_an_inverse_is_named_and_nothing_is_written(cli, tmp_path, table):
    steps = steps_file(tmp_path, RENAME, table, module=LINES)

    result = cli(
        "migrate", run_of("0.5.16"), "--out", tmp_path / "o", "--to", "0.5.16", "--steps", steps
    )

    assert (result.exit_code, (tmp_path / "o").exists()) == (2, False)
    assert f"step 2 ({table.split()[0]} " in result.stderr


def test_any_step_can_name_its_undo(tmp_path):
    steps = steps_file(
        tmp_path, 'remove = "RequestResult.cached"\nundo = "MODULE:uncached"', module=LINES
    )

    compat.migrate(run_of("0.5.16"), tmp_path / "fork", steps=steps)
    compat.migrate(tmp_path / "fork", tmp_path / "back", steps=steps, to="0.5.16")

    assert (
        compat.load(tmp_path / "back" / "scenario_state.json").request_states[0].result.cached
        is False
    )


def test_what_only_the_fork_holds_is_kept_or_fails_the_file(tmp_path):
    state, record = one_request()
    record["result"]["cost"], record["request"]["model"] = 2.5, ["a"]
    steps = steps_file(tmp_path, REVERSIBLE[2], 'wrap = "Request.model"\nlist = true')
    source = write(tmp_path / "fork" / "scenario_state.json", state)

    (kept,) = compat.migrate(source, tmp_path / "back", steps=steps, to="0.5.16").files
    record["request"]["model"].append("b")
    (failed,) = compat.migrate(write(source, state), dry_run=True, steps=steps, to="0.5.16").files

    assert read(tmp_path / "back" / source.name)["request_states"][0]["result"]["cost"] == 2.5
    assert [note.path for note in kept.notes] == ["$.request_states[].result.cost"]
    assert "request.model: step 2 (wrap Request.model) cannot be taken back" in str(failed.error)


@pytest.mark.parametrize(("head", "trials"), [("", 1), ('base = "0.4.0"', "three")])
def test_the_steps_see_the_shape_of_their_base(tmp_path, head, trials):
    steps = steps_file(tmp_path, 'add = "AdapterSpec.num_trials"\nvalue = "three"', head=head)

    compat.migrate(run_of("0.2.4"), tmp_path / "out", steps=steps)

    spec = read(tmp_path / "out" / "run_spec.json")["adapter_spec"]
    assert (spec["num_trials"], spec["global_suffix"]) == (trials, "")
    assert ("chain_of_thought_prefix" in spec) == (not head)
    assert compat.migrate(tmp_path / "out", dry_run=True, steps=steps).counts.keys() == {
        "unchanged"
    }


def test_a_fork_of_the_first_release_has_plain_texts(tmp_path):
    steps = steps_file(
        tmp_path, 'rename = "Instance.input"\nto = "question"', head='base = "0.1.0"'
    )
    compat.migrate(run_of("0.1.0"), tmp_path / "expected")

    assert compat.migrate(run_of("0.1.0"), tmp_path / "fork", steps=steps).ok
    compat.migrate(tmp_path / "fork", tmp_path / "back", steps=steps, to="0.5.16")

    instance = read(tmp_path / "fork" / "scenario_state.json")["request_states"][0]["instance"]
    assert (type(instance["question"]), type(instance["references"][0]["output"])) == (str, str)
    assert contents(tmp_path / "back") == contents(tmp_path / "expected")


@pytest.mark.parametrize(
    "tables",
    [
        [
            'map = "Instance.split"\nvalues = { x = "y" }',
            'map = "Instance.split"\nvalues = { test = "x" }',
        ],
        [
            'map = "RequestState.request.model_deployment"\nvalues = { "simple/model1" = "x" }',
            'map = "Request.model_deployment"\nvalues = { x = "y" }',
        ][::-1],
    ],
)
def test_steps_that_would_act_on_each_others_result_fail_the_file(tmp_path, tables):
    state, record = one_request()
    record["instance"]["split"], record["request"]["model_deployment"] = "test", "simple/model1"
    source = write(tmp_path / "scenario_state.json", state)

    (file,) = compat.migrate(source, dry_run=True, steps=steps_file(tmp_path, *tables)).files

    assert "a second migration" in file.error.message


def test_a_step_that_makes_work_for_one_of_helms_fails_the_file(tmp_path):
    state, record = one_request()
    del record["request"]["model"], record["request"]["model_deployment"]
    source = write(tmp_path / "scenario_state.json", state)
    steps = steps_file(tmp_path, 'add = "Request.model"\nvalue = "together/opt-66b"')

    (file,) = compat.migrate(source, dry_run=True, steps=steps).files

    assert "a second migration" in file.error.message
    assert file.error.path == "$.request_states[0].request.model_deployment"


@pytest.mark.parametrize("option", ["steps", "layouts"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "this key is missing; begin the file with `format = 1`"),
        ('format = "1"', 'expected the number 1, without quotes, found "1"'),
        ("format = 0", "expected the number 1, found 0"),
        ("format = 2", "2 needs a later helm-compat"),
        (f"format = 0x{'f' * 5000}", "over a thousand digits"),
        (f"{'a.' * 5000}a = 1", "nested (more than|too deeply)"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_format_is_named_for_what_it_is(tmp_path, option, text, message):
    (tmp_path / "file.toml").write_text(text)

    with pytest.raises(compat.CompatError, match=message):
        compat.migrate(run_of("0.5.16"), dry_run=True, **{option: tmp_path / "file.toml"})


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


pieces = [
    "Instance",
    "Token",
    "RequestState",
    "ScenarioState",
    ".",
    ".",
    "[]",
    '["a"]',
    '["\\x"]',
    "[",
    "input",
    "text",
    "references",
    "a",
    " ",
    ":",
    "9" * 5000,
    "\0",
]
words = st.lists(st.sampled_from(pieces), max_size=6).map("".join)
real_keys = st.lists(
    st.sampled_from([".input", ".text", ".references[]", ".tags", ".a", ".id"]),
    min_size=1,
    max_size=3,
).map("".join)
values = st.recursive(
    words | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
paths = real_keys.map("Instance{}".format) | words
options = {
    "rename": "to",
    "move": "to",
    "add": "value",
    "wrap": "key",
    "map": "values",
    "rename_class": "to",
    "function": "on",
    "remove": "loses",
    "scale": "by",
    "split": "separator",
    "join": "separator",
}
tables = st.builds(
    lambda kind, path, value, more: {kind: path, options[kind]: value} | more,
    st.sampled_from(list(options)),
    paths,
    real_keys.map(lambda keys: keys[1:]) | values,
    st.dictionaries(st.sampled_from(["where", "loses", "undo", "list", "to"]), values, max_size=1)
    | st.just({}),
)


@given(
    st.lists(tables, max_size=2),
    st.just({}) | st.dictionaries(st.sampled_from(["base", "snapshot", "x"]), values, max_size=1),
)
@settings(max_examples=100)
def test_any_steps_file_gives_a_result_or_an_error_of_ours(tmp_path, steps, head):
    lines = (
        f"{key} = {toml(value)}\n" for key, value in ({"format": 1, "step": steps} | head).items()
    )
    (file := tmp_path / "steps.toml").write_text("".join(lines), encoding="utf-8")
    source = write(tmp_path / "in" / "instances.json", [one_request()[1]["instance"]])
    out = Path(tempfile.mkdtemp(dir=tmp_path))

    with contextlib.suppress(compat.CompatError):
        there = compat.migrate(source, out, steps=file, jobs=1)
        back = compat.migrate(out, dry_run=True, steps=file, to="0.5.16", jobs=1)
        assert "internal error" not in str([there.as_json(), back.as_json()])


places = st.builds(
    "references[{}].{}".format,
    st.integers() | words,
    st.sampled_from(["output.text", "tags[-1]", "tags[9]"]),
)


@given(
    st.fixed_dictionaries(
        {"data": st.dictionaries(words, places) | values}, optional={"references": values}
    )
    | values
)
@settings(max_examples=60)
def test_any_layout_file_gives_a_result_or_an_error_of_ours(tmp_path, table):
    (file := tmp_path / "layouts.toml").write_text(
        f"format = 1\nQuiz = {toml(table)}", encoding="utf-8"
    )

    with contextlib.suppress(compat.CompatError):
        assert compat.migrate(run_of("0.5.16") / "run_spec.json", dry_run=True, layouts=file).ok


@pytest.mark.parametrize("new_split", ["valid", "dev"])
def test_an_undo_takes_back_only_the_objects_that_a_where_chose(source, tmp_path, new_split):
    module = f"""
def there(node):
    if "sub_split" in node:
        node |= {{"part": node.pop("sub_split"), "split": "{new_split}"}}
    return node

def back(node):
    if "part" in node:
        node |= {{"sub_split": node.pop("part"), "split": node["split"].replace("dev", "valid")}}
    return node
"""
    table = 'function = "MODULE:there"\non = "Instance"\nundo = "MODULE:back"'
    steps = steps_file(tmp_path, f'{table}\nwhere = {{ split = "valid" }}', module=module)

    state = read(source)
    state["request_states"][1]["instance"]["part"] = "its own"

    there = compat.migrate(write(source, state), tmp_path / "fork", steps=steps)
    compat.migrate(tmp_path / "fork", tmp_path / "back", steps=steps, to="0.5.16")

    assert {entry.count for entry in there.account} == {1}
    assert contents(tmp_path / "back") == contents(source.parent)
