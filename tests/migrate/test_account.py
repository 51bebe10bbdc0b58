"""migrate accounts for every value that a fork's steps touch, and checks what they write."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from compat.model.shapes import shape_of
from compat.steps.fork_steps import read_steps
from compat.steps.fork_steps.account import Account
from compat.steps.fork_steps.effects import effects_of
from tests import strategies
from tests.migrate.step_files import function_step, steps_file
from tests.support import copy_run, long_state, read, run_of, tree, write

RENAME = 'rename = "RequestResult.request_time"\nto = "seconds"'
ROUND = ('if "request_time" in node:', '    node["seconds"] = round(node.pop("request_time"), 2)')
TIME = "$.request_states[].result.request_time"


@pytest.fixture
def source(tmp_path):
    """Three records, with times, splits and stop sequences of their own."""
    state = json.loads(json.dumps(long_state("0.5.16", 3)))
    values = zip((0.6803, 0.6785, 0.5), ("valid", "test", "test"), strict=True)
    for record, (time, split) in zip(state["request_states"], values, strict=True):
        record["result"] |= {"request_time": time, "cached": time == 0.5}
        record["instance"] |= {"split": split, "sub_split": split}
        record["request"]["stop_sequences"] = ["a", "b", "c"]
    return write(tmp_path / "in" / "scenario_state.json", state)


def account_of(source, steps):
    report = compat.migrate(source, dry_run=True, steps=steps)
    assert report.ok, report.files
    return [
        (each.kind, each.path.rpartition(".")[2], each.count, bool(each.loss))
        for each in report.account
    ]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (RENAME, [("moved", "request_time", 3, False)]),
        (
            f"{RENAME}\nwhere = {{ cached = true }}",
            [("skipped", "request_time", 2, False), ("moved", "request_time", 1, False)],
        ),
        ('add = "RequestResult.cost"\nvalue = 0', [("added", "cost", 3, False)]),
        ('remove = "Instance.split"', [("dropped", "split", 3, True)]),
        ('wrap = "Request.prompt"\nkey = "text"', [("moved", "prompt", 3, False)]),
        ('map = "Instance.split"\nvalues = { test = "held" }', [("changed", "split", 2, False)]),
        (
            'map = "Instance.split"\nvalues = { test = "x", valid = "x" }',
            [("changed", "split", 3, True)],
        ),
        ('map = "Instance.split"\nvalues = { valid = "train" }', [("changed", "split", 1, True)]),
        # Only the other records show that the new value is taken.
        (
            'map = "Instance.sub_split"\nvalues = { valid = "test" }',
            [("changed", "sub_split", 1, True)],
        ),
        (
            'map = "Request.stop_sequences[]"\nvalues = { a = "b" }',
            [("changed", "stop_sequences[]", 3, True)],
        ),
    ],
)
def test_the_account_of_a_declarative_step(source, tmp_path, table, expected):
    assert account_of(source, steps_file(tmp_path, table)) == expected


@pytest.mark.parametrize(
    ("cls", "lines", "expected"),
    [
        (
            "RequestResult",
            ROUND,
            [("changed", "request_time", 2, True), ("moved", "request_time", 1, False)],
        ),
        ("Request", ['del node["stop_sequences"][1:]'], [("dropped", "stop_sequences[]", 6, True)]),
        (
            "Request",
            ['node["stop_sequences"].sort(reverse=True)'],
            [("changed", "stop_sequences", 3, True)],
        ),
        ("Instance", ['node.setdefault("lang", "en")'], [("added", "lang", 3, False)]),
        (
            "Instance",
            ['if node["sub_split"] == "valid": node["sub_split"] = "test"'],
            [("changed", "sub_split", 1, True)],
        ),
        (
            "Instance",
            ['if node["sub_split"] == "valid": node["sub_split"] = "dev"'],
            [("changed", "sub_split", 1, False)],
        ),
        (
            "Instance",
            [
                'table = {"valid": "x", "test": "x"}',
                'if "sub_split" in node: node["part"] = table[node.pop("sub_split")]',
            ],
            [("changed", "sub_split", 1, False), ("changed", "sub_split", 2, True)],
        ),
        (
            "RequestState",
            ['if node.pop("prompt_truncated", None) is not None: node["checked"] = False'],
            [("dropped", "prompt_truncated", 3, True), ("added", "checked", 3, False)],
        ),
        (
            "RequestResult",
            [
                'if not node["success"] and "request_time" in node:',
                '    node["seconds"] = node.pop("request_time")',
            ],
            [("skipped", "request_time", 3, False)],
        ),
    ],
)
def test_the_account_of_a_function(source, tmp_path, cls, lines, expected):
    assert account_of(source, function_step(tmp_path, cls, *lines)) == expected


@pytest.mark.parametrize(
    ("line", "node", "loss"),
    [
        ('node["n"] = node.pop("a") + node.pop("b")', {"a": 10, "b": 3}, "merged with b"),
        ('node["n"] = node.pop("a") + node.pop("b")', {"a": "x y", "b": "z w"}, "merged with b"),
        ('node["n"] = list(node.pop("extra_data").values())', {"extra_data": {"k": 1}}, "keys"),
        ('node["n"] = sorted(2 * x for x in node.pop("a"))', {"a": [4, 3, 2]}, "order"),
        ('node["n"] = {"a": node.pop("a"), "b": node.pop("b")}', {"a": 1, "b": 1}, ""),
        ('if a := node.pop("a"): node["n"] = a', {"a": []}, ""),
        ('del node["a"]', {"a": []}, "nothing"),
        ('node["n"] = str(node.pop("a"))', {"a": [{"x": float("inf"), "y": None}]}, ""),
        ('node["n"] = str(node.pop("a")["x"])', {"a": {"x": 1, "y": 2}}, "the same result"),
        ('node["n"] = node.pop("a") + node.pop("b")', {"a": 3, "b": 3}, "merged with b"),
        ('del node["a"]', {"a": None}, ""),
    ],
)
def test_what_counts_as_a_loss(tmp_path, line, node, loss):
    (step,) = read_steps(function_step(tmp_path, "Instance", line)).declared

    found = " ".join(each.loss for each in effects_of(step, node)).strip()

    assert (loss in found, bool(found)) == (True, bool(loss))


def test_with_out_the_copy_is_written_and_the_report_leads_with_the_loss(cli, source, tmp_path):
    arguments = (
        "migrate",
        source,
        "--out",
        tmp_path / "out",
        "--steps",
        function_step(tmp_path, "RequestResult", *ROUND),
    )

    dry, first, again = cli(*arguments, "--dry-run", report=True), cli(*arguments), cli(*arguments)

    (loss,) = dry.report["losses"]
    assert (loss["path"], loss["count"], loss["to"]) == (
        TIME,
        2,
        TIME.replace("request_time", "seconds"),
    )
    assert dry.report["account"] == dry.report["files"][0]["account"]
    assert (first.exit_code, first.stdout.startswith(f"loss: {TIME}: step 1")) == (0, True)
    assert "0.6803 became 0.68" in first.stdout
    assert again.stdout.startswith(f"loss, in 1 file done earlier: {TIME}")
    assert read(tmp_path / "out" / source.name)["request_states"][0]["result"]["seconds"] == 0.68


@pytest.mark.parametrize("dry_run", [False, True])
def test_in_place_an_undeclared_loss_leaves_the_file_alone(source, tmp_path, dry_run):
    before, steps = tree(source.parent), function_step(tmp_path, "RequestResult", *ROUND)

    report = compat.migrate(source, in_place=True, dry_run=dry_run, steps=steps)

    error = report.files[0].error
    assert (error.path, tree(source.parent), len(report.losses)) == (TIME, before, 1)
    assert 'add `loses = "the reason"` to step 1' in error.message


def test_in_place_a_declared_loss_goes_through(cli, source, tmp_path):
    steps = function_step(tmp_path, "RequestResult", *ROUND, more='loses = "noise"')

    result = cli("migrate", source, "--in-place", "--steps", steps)

    assert (result.exit_code, "the reason: noise" in result.stdout) == (0, True)
    assert not result.stdout.startswith("loss")


def test_the_account_stays_small_where_every_key_is_another(tmp_path):
    steps = read_steps(function_step(tmp_path, "Instance", 'node["data"] = {"keep": 1}'))
    account = Account()

    steps.apply([{"data": {"keep": 1, f"k{n}": 7}} for n in range(500)], "instances.json", account)

    assert sum(each.count for each in account.entries() if each.loss) == 500
    assert len(account.entries()) < 250


@pytest.mark.parametrize(
    ("table", "path"),
    [
        ('rename = "RequestResult.request_time"\nto = "error"', "result.error"),
        ('add = "Instance.data"\nvalue = { checked = true }', "instance.data.checked"),
        ('add = "RequestResult.batch_size"\nvalue = "one"', "result.batch_size"),
    ],
)
def test_a_step_may_not_write_what_the_next_migration_would_refuse(source, tmp_path, table, path):
    (file,) = compat.migrate(source, tmp_path / "out", steps=steps_file(tmp_path, table)).files

    assert file.error.path == f"$.request_states[0].{path}"
    assert file.error.message.startswith("after the steps")


@pytest.mark.parametrize("cls", ["RequestResult", "RequestState"])
def test_a_function_turns_off_no_check_of_a_field_that_it_does_not_name(source, tmp_path, cls):
    state = read(source)
    state["request_states"][1]["result"]["success"] = "yes"
    steps = function_step(tmp_path, cls, 'node.get("result", node).setdefault("cost", 0)')

    (file,) = compat.migrate(write(source, state), dry_run=True, steps=steps).files

    assert file.error.path == "$.request_states[1].result.success"


@pytest.mark.parametrize(
    ("lines", "is_refused"),
    [
        (['node["success"] = "yes"'], True),
        (['node["success"] = str(node["success"])'], False),
        (["node = {key.upper(): value for key, value in node.items()}"], False),
        (['if node["request_time"] == 0.6803: node["request_time"] = [0.6803]'], False),
    ],
)
def test_a_function_may_give_a_value_another_type_and_the_result_migrates_again(
    source, tmp_path, lines, is_refused
):
    steps = function_step(tmp_path, "RequestResult", *lines)

    report = compat.migrate(source, tmp_path / "out", steps=steps)

    assert report.ok is not is_refused
    if report.ok:
        assert compat.migrate(tmp_path / "out", dry_run=True, steps=steps).counts == {
            "unchanged": 1
        }


@pytest.fixture
def snapshot(cli, tmp_path):
    """Of a fork whose results need `seconds`, and have no `request_time`."""
    snapshot = json.loads(cli("schema", "--release", "0.5.16").stdout)
    fields = snapshot["classes"]["RequestResult"]["fields"]
    fields["seconds"] = fields.pop("request_time")
    fields["cost"] = {"type": "float"}
    return write(tmp_path / "fork.json", snapshot)


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ([RENAME, 'add = "RequestResult.cost"\nvalue = 0.0'], ""),
        ([RENAME], "the fork cannot read this: this key is missing"),
        (
            [RENAME, 'add = "RequestResult.cost"\nvalue = "1.5"'],
            'this holds "1.5", where the fork has float',
        ),
        (
            ['add = "RequestResult.cost"\nvalue = 0.0'],
            "request_time: kept in the file, but the fork's reader",
        ),
        (
            [RENAME, 'add = "RequestResult.cost"\nvalue = 0.0', 'remove = "RequestResult.cached"'],
            "the fork needs it",
        ),
    ],
)
@pytest.mark.parametrize("is_in_file", [False, True])
def test_the_forks_snapshot_judges_the_result(
    source, snapshot, tmp_path, tables, expected, is_in_file
):
    steps = steps_file(tmp_path, *tables, head='snapshot = "fork.json"' * is_in_file)

    (file,) = compat.migrate(
        source, dry_run=True, steps=steps, against=None if is_in_file else snapshot
    ).files

    said = " ".join(str(each) for each in (file.error, *file.notes) if each)
    assert (expected in said, bool(said)) == (True, bool(expected))


def test_the_projects_steps_can_be_turned_off(cli, tmp_path, monkeypatch):
    steps_file(tmp_path, 'function = "MODULE:step"\non = "Token"', module="raise SystemExit(7)")
    (tmp_path / "pyproject.toml").write_text('[tool.helm-compat]\nsteps = "steps.toml"')
    monkeypatch.chdir(tmp_path)
    run = run_of("0.5.16")

    assert compat.migrate(run, dry_run=True, steps=False).ok
    assert [
        cli("migrate", run, "--dry-run", *more).exit_code
        for more in (
            [],
            ["--no-steps"],
            ["--no-steps", "--steps", "steps.toml"],
            ["--no-steps", "--against", "x"],
        )
    ] == [2, 0, 2, 2]


def test_workers_send_their_accounts_back(tmp_path):
    run, steps = copy_run("0.5.16", tmp_path / "run"), steps_file(tmp_path, RENAME)

    alone, together = (compat.migrate(run, dry_run=True, steps=steps, jobs=n) for n in (1, 2))

    assert alone.account == together.account != []


TABLES = [
    RENAME,
    f"{RENAME}\nwhere = {{ cached = true }}",
    'rename = "Token.logprob"\nto = "score"',
    'rename = "RequestResult.batch_request_time"\nto = "request_time"',
    'rename = "RequestState.result"\nto = "outcome"',
    'move = "RequestState.result.cached"\nto = "cache.hit"',
    'wrap = "Instance.input"\nkey = "first"',
    'wrap = "Input.text"\nlist = true',
    'add = "Reference.weight"\nvalue = 1',
    'add = "RequestResult.error"\nvalue = ""',
    'map = "RequestState.train_trial_index"\nvalues = [[0, 1]]',
    'remove = "Request.random"',
]


@given(
    strategies.stored(shape_of(list[compat.RequestState])),
    st.lists(st.sampled_from(TABLES), min_size=4, max_size=4),
)
@settings(max_examples=25)
def test_a_batch_at_once_gives_what_one_by_one_gives(tmp_path, records, tables):
    def outcome(table, in_bulk):
        steps = read_steps(steps_file(tmp_path, table))
        account = Account()
        (migrate,) = steps.migrators(account, in_bulk=in_bulk)
        try:
            result = json.dumps(migrate(records * 2, list[compat.RequestState]))
        except compat.CompatError as error:
            return str(error)
        counts = {(e.kind, e.path, e.loss, e.count) for e in account.entries()}
        return result, counts, set(migrate.findings(notes=False)), account.reached

    assert [outcome(each, True) for each in tables] == [outcome(each, False) for each in tables]


def test_equal_values_are_each_followed_to_their_own_place(tmp_path):
    line = 'node["sd"], node["var"] = node.pop("stddev"), node.pop("variance")'
    (step,) = read_steps(function_step(tmp_path, "Stat", line)).declared

    effects = effects_of(step, {"variance": 0.0, "stddev": 0.0})

    assert {each.keys: each.target for each in effects} == {
        ("variance",): ("var",),
        ("stddev",): ("sd",),
    }


def test_the_report_names_the_values_that_a_condition_left_behind(cli, source, tmp_path):
    steps = steps_file(tmp_path, f"{RENAME}\nwhere = {{ cached = true }}")

    result = cli("migrate", source, "--dry-run", "--steps", steps)

    assert f"note: {TIME}: step 1 left 2 values unchanged" in result.stdout
    assert f"{TIME} -> seconds" in result.stdout


def test_an_undo_that_restores_the_object_shows_that_nothing_is_lost(source, tmp_path):
    module = 'def back(node):\n    return node | {"split": node["sub_split"]}'
    steps = steps_file(tmp_path, 'remove = "Instance.split"\nundo = "MODULE:back"', module=module)

    assert account_of(source, steps) == [("dropped", "split", 3, False)]
