"""Two spellings of one file must hold the same, for every command that reads runs."""

import gzip
import json

import pytest

import compat
from tests.support import copy_run, read, write


def zipped(path):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))


@pytest.fixture
def run(tmp_path):
    return copy_run("0.1.0", tmp_path / "runs" / "v1" / "qa")


def outdate(path):
    """Leave a gzipped copy beside the file, and then change the file."""
    zipped(path)
    stats = read(path)
    write(path, [stats[0] | {"count": 99}, *stats[1:]])


@pytest.mark.parametrize(
    "command",
    [
        ["summarize", "--metric", "exact_match", "--stats-only"],
        ["show"],
        ["check"],
        ["export", "--table", "stats", "--out", "stats.csv"],
        ["report", "--metric", "exact_match", "--out", "page.html"],
        ["migrate", "--out", "out"],
        ["migrate", "--in-place"],
        ["diff", "runs/v1/qa"],
    ],
)
def test_two_that_differ_are_an_error_that_names_both(run, cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outdate(run / "stats.json")

    result = cli(*command, run)

    assert result.exit_code
    assert "stats.json.gz beside it" in " ".join(result.output.split())


@pytest.mark.parametrize("change", [lambda stats: stats[:-1], lambda stats: [*stats, stats[0]]])
def test_a_former_name_is_a_spelling_and_each_item_counts(run, change):
    write(run / "metrics.json", change(read(run / "stats.json")))

    with pytest.raises(compat.CompatError, match=r"stats\.json: metrics\.json beside it"):
        compat.open_run(run).load("stats.json")


def test_an_unreadable_spelling_is_the_one_that_is_blamed(run, tmp_path):
    (run / "stats.json.gz").touch()

    [error] = [file.error for file in compat.migrate(run, tmp_path / "out").files if file.error]

    assert "stats.json.gz beside it" in error.message
    assert "the file is empty" in error.message


def test_the_index_of_a_release_must_agree_too(local):
    release = local / "releases" / "r1"
    zipped(release / "runs_to_run_suites.json")
    write(release / "runs_to_run_suites.json", {"qa:model=a": "v1"})

    with pytest.raises(compat.CompatError, match=r"runs_to_run_suites\.json\.gz beside it"):
        list(compat.find_runs(release, on_error="raise"))


def test_so_must_that_of_a_suite(local):
    suite = local / "runs" / "v1"
    (suite / "run_specs.json").unlink()
    zipped(suite / "runs_to_run_suites.json")
    write(suite / "runs_to_run_suites.json", {"qa:model=a": "v1"})

    with pytest.raises(compat.CompatError, match=r"runs_to_run_suites\.json\.gz beside it"):
        compat.list_contents(suite, on_error="raise")


@pytest.mark.parametrize("options", [{}, {"update_class_names": True}])
def test_a_migration_beside_its_original_is_the_same(run, options, tmp_path):
    compat.migrate(run, tmp_path / "new", **options)
    for file in list(run.iterdir()):
        zipped(file)
        file.write_bytes((tmp_path / "new" / file.name).read_bytes())

    both, new = compat.open_run(run), compat.open_run(tmp_path / "new")

    assert [both.load(name) for name in both.files] == [new.load(name) for name in new.files]


def test_lifted_data_is_no_difference_and_other_data_is(run):
    path = run / "scenario_state.json"
    state = read(path)
    zipped(path)
    state["request_states"][0]["instance"]["data"] = {"level": 1}
    write(path, state)
    assert compat.open_run(run).load(path.name).request_states[0].instance.data == {"level": 1}

    zipped(path)
    path.write_text(json.dumps(state).replace('"level": 1', '"level": 22'))
    with pytest.raises(compat.CompatError, match="the two differ"):
        compat.open_run(run).load(path.name)
