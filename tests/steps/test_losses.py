"""migrate accounts for every value that a fork's steps touch, and checks what they write."""

import json
import tempfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests import strategies
from tests.migrate.step_files import function_step, steps_file
from tests.support import copy_run, one_request, read, run_of, tree, write

RENAME = 'rename = "RequestResult.request_time"\nto = "seconds"'
ROUND = ('if "request_time" in node:', '    node["seconds"] = round(node.pop("request_time"), 2)')
TIME = "$.request_states[].result.request_time"


def account_of(source, steps):
    report = compat.migrate(source, dry_run=True, steps=steps)
    assert report.ok == (not report.losses)
    return [
        (entry.kind, entry.path.rpartition(".")[2], entry.count, bool(entry.loss))
        for entry in report.account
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


def test_in_place_a_declared_loss_goes_through(cli, source, tmp_path):
    steps = function_step(tmp_path, "RequestResult", *ROUND, more='loses = "noise"')

    result = cli("migrate", source, "--in-place", "--steps", steps)

    assert (result.exit_code, "the reason: noise" in result.stdout) == (0, True)
    assert not result.stdout.startswith("loss")


def test_the_account_stays_small_where_every_key_is_another(tmp_path):
    steps = function_step(tmp_path, "Instance", 'node["data"] = {"keep": 1}')
    instance = {"input": {"text": ""}, "references": []}
    instances = [instance | {"data": {"keep": 1, f"k{n}": 7}} for n in range(500)]

    report = compat.migrate(
        write(tmp_path / "instances.json", instances), dry_run=True, steps=steps
    )

    assert sum(entry.count for entry in report.losses) == 500
    assert len(report.account) < 250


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
def test_a_function_excuses_no_wrong_type_in_a_record_that_it_has_yet_to_change(
    source, tmp_path, cls
):
    state = read(source)
    state["request_states"][1]["result"]["success"] = "yes"
    steps = function_step(tmp_path, cls, 'node.get("result", node).setdefault("cost", 0)')

    (file,) = compat.migrate(write(source, state), dry_run=True, steps=steps).files

    assert file.error.path == "$.request_states[1].result.success"


def test_a_retyped_file_is_checked_as_its_undo_gives_it_back(source, tmp_path):
    module = (
        "there = lambda node: node | {'success': str(node['success'])}\n"
        "back = lambda node: node | {'success': node['success'] in ('True', True)}"
    )
    table = 'function = "MODULE:there"\non = "RequestResult"\nundo = "MODULE:back"'
    steps = steps_file(tmp_path, table, module=module)
    compat.migrate(source, tmp_path / "out", steps=steps)
    state = read(tmp_path / "out" / source.name)

    whole = compat.migrate(write(source, state), dry_run=True, steps=steps)
    state["request_states"][1]["result"]["cached"] = "yes"
    (damaged,) = compat.migrate(write(source, state), dry_run=True, steps=steps).files

    assert whole.counts == {"unchanged": 1}
    assert damaged.error.path == "$.request_states[1].result.cached"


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
            "request_time: kept in the file, but the fork ignores it",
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

    said = " ".join(str(note) for note in (file.error, *file.notes) if note)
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
    strategies.stored(list[compat.RequestState]),
    st.lists(st.sampled_from(TABLES), min_size=2, max_size=2),
)
@settings(max_examples=25)
def test_a_batch_at_once_gives_what_one_by_one_gives(tmp_path, records, tables):
    state = one_request()[0] | {"request_states": records * 2}
    source = write(tmp_path / "in" / "scenario_state.json", state)

    def outcome(table, more=""):
        table = f'{table}\nloses = "Perhaps."\n{more}'
        out, steps = (
            tempfile.mkdtemp(dir=tmp_path),
            steps_file(tmp_path, table, module="same = dict"),
        )
        (file,) = compat.migrate(source, out, steps=steps, jobs=1).files
        counts = Counter()
        for entry in file.account:
            # With an `undo`, a file's other values do not decide what a `map` loses.
            counts[entry.kind, entry.path, "map" in table or entry.loss] += entry.count
        return file.error, tree(out), counts, set(file.changes)

    # A step with an `undo` takes its objects one by one.
    for table in tables:
        assert outcome(table) == outcome(table, 'undo = "MODULE:same"')


def test_the_report_names_the_values_that_a_condition_left_behind(cli, source, tmp_path):
    steps = steps_file(tmp_path, f"{RENAME}\nwhere = {{ cached = true }}")

    result = cli("migrate", source, "--dry-run", "--steps", steps)

    assert f"note: {TIME}: step 1 left 2 values unchanged" in result.stdout
    assert f"{TIME} -> seconds" in result.stdout


def test_an_undo_that_restores_the_object_shows_that_nothing_is_lost(source, tmp_path):
    module = 'def back(node):\n    return node | {"split": node["sub_split"]}'
    steps = steps_file(tmp_path, 'remove = "Instance.split"\nundo = "MODULE:back"', module=module)

    assert account_of(source, steps) == [("dropped", "split", 3, False)]
