"""What helm-summarize writes beside the runs, and what `check` says of whole runs."""

import json
import shutil

import pytest

import compat
from tests.support import EDGE, copy_run, read, write

SUITE = EDGE / "leaderboard"


def test_each_file_loads_as_its_type(backend):
    (table,) = compat.load(SUITE / "groups" / "ferries.json", backend)

    assert table == compat.load(SUITE / "groups" / "json" / "ferries_ferries.json", backend)
    assert [row[1].value for row in table.rows] == [0.5, None]
    assert compat.load(SUITE / "schema.json", backend).run_groups[0].taxonomy.when == "2024"
    assert compat.load(SUITE / "groups_metadata.json", backend)["all"].taxonomy is None
    assert json.loads(compat.to_json(table)) == read(SUITE / "groups" / "ferries.json")[0]


def test_a_group_may_be_named_like_another_file(tmp_path, cli):
    shutil.copytree(SUITE, tmp_path / "v1")
    (tmp_path / "v1/groups/ferries.json").rename(tmp_path / "v1/groups/runs.json")

    report = cli("check", tmp_path, report=True).report

    assert report["summary"]["ok"] == report["summary"]["files"] == 6
    assert not any(file["warnings"] for file in report["files"])
    assert (
        cli("diff", tmp_path / "v1/groups/runs.json", SUITE / "groups/ferries.json").exit_code == 0
    )


def test_files_of_other_programs_are_not_taken_for_them(tmp_path):
    for name in ("app/schema.json", "app/groups/admins.json", "app/groups/json/a.json"):
        write(tmp_path / name, 1)
    write(tmp_path / "runs" / "groups" / "notes.json", 1)
    suites = shutil.copy(SUITE / "schema.json", tmp_path / "runs" / "groups")

    assert [file.file for file in compat.check(tmp_path).files] == [str(suites)]


def warnings_of(cli, path, kind):
    result = cli("check", path, report=True)
    assert result.exit_code == 0
    found = (warning for file in result.report["files"] for warning in file["warnings"])
    return [(warning["message"], warning["count"]) for warning in found if warning["kind"] == kind]


@pytest.mark.parametrize(
    ("folder", "change", "cause"),
    [
        ("qa", lambda run: (run / "stats.json").unlink(), "it has no stats.json"),
        ("qa", lambda run: (run / "run_spec.json").unlink(), "it has no run_spec.json"),
        (
            "qa",
            lambda run: (run / "stats.json").rename(run / "metrics.json"),
            "it has no stats.json",
        ),
        ("eval_cache", lambda run: None, "it takes no folder named eval_cache for a run"),
    ],
)
def test_check_warns_of_a_run_that_helm_summarize_would_skip(cli, tmp_path, folder, change, cause):
    change(copy_run("0.5.16", tmp_path / folder))

    assert warnings_of(cli, tmp_path, "skip") == [(f"helm-summarize skips this run: {cause}", 1)]
    assert f"{tmp_path / folder}: helm-summarize skips" in cli("check", tmp_path).stdout


def test_check_warns_of_stats_that_match_no_instance(cli, tmp_path):
    run = copy_run("0.5.16", tmp_path / "qa")
    assert warnings_of(cli, run, "unmatched") == warnings_of(cli, run, "skip") == []
    first, *_ = stats = read(run / "per_instance_stats.json")
    strays = [first | {"instance_id": "gone"}, first | {"train_trial_index": 9}]
    write(run / "per_instance_stats.json", stats + strays)

    ((message, count),) = warnings_of(cli, run, "unmatched")

    assert (count, message in cli("check", run).stdout) == (2, True)
    (run / "scenario_state.json").write_text("{")
    assert cli("check", run, report=True).report["summary"]["unreadable"] == 1


@pytest.mark.parametrize("name", ["schema.json", "groups_metadata.json", "groups.json"])
@pytest.mark.parametrize("body", [{"message": "Rate limit exceeded"}, {"error": {"code": 403}}])
def test_a_servers_error_message_is_no_index_file(tmp_path, name, body):
    (file,) = compat.check(write(tmp_path / name, body)).files

    assert file.verdict == "unreadable"
