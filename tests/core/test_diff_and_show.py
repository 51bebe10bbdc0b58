"""helm-compat diff and show."""

import pytest

import compat
from compat.conformance.differences import differences
from tests.support import EDGE, FIXTURES, LEGACY, copy_run, long_state, read, run_of, write


@pytest.mark.parametrize(
    ("before", "after", "kind", "path"),
    [
        ([1, 2], [1.0, 2], "retyped", "$[0]"),
        ([1], [True], "retyped", "$[0]"),
        ([0.0], [-0.0], "changed", "$[0]"),
        ([1e-13], [2e-13], "changed", "$[0]"),
        ([float("nan"), 1], [float("nan"), 2], "changed", "$[1]"),
        ({"__a": 1}, {}, "removed", "$.__a"),
        ({}, {"'\"": None}, "added", '$["\'\\""]'),
        ({"a": []}, {"a": {}}, "retyped", "$.a"),
    ],
)
def test_no_difference_escapes(before, after, kind, path):
    assert [(each.kind, each.path) for each in differences(before, after)] == [(kind, path)]


def test_a_tree_does_not_differ_from_its_migration(cli, tmp_path):
    compat.migrate(LEGACY / "0.1.0", tmp_path)

    result = cli("diff", LEGACY / "0.1.0", tmp_path)

    assert result.exit_code == 0
    assert result.stdout.endswith("files compared, 0 different.\n")


def test_eras_and_spellings_of_args_make_no_difference(cli):
    assert cli("diff", EDGE / "class-name", EDGE / "args-text").exit_code == 0
    old, new = (run_of(release, "mc") / "run_spec.json" for release in ("0.2.0", "0.5.16"))
    assert cli("diff", old, new).exit_code == 0


def test_differences_are_listed_by_path_and_counted(cli, tmp_path):
    state = long_state("0.5.16", 300)
    a = write(tmp_path / "scenario_state.json", state)
    state["request_states"][250]["instance"]["data"] = {"topic": "bees"}
    state["request_states"].pop()
    state["adapter_spec"]["temperature"] = float("nan")
    b = write(tmp_path / "edited copy.json", state)

    result = cli("diff", a, b, report=True)

    assert result.exit_code == 1
    assert [
        (each["kind"], each["path"], each["after"])
        for each in result.report["files"][0]["differences"]
    ] == [
        ("added", "$.request_states[250].instance.data", {"topic": "bees"}),
        ("removed", "$.request_states[299]", None),
        ("changed", "$.adapter_spec.temperature", "NaN"),
    ]
    assert "and 2 more" in cli("diff", a, b, "--limit", 1).stdout


def test_absent_and_unreadable_files_are_differences(cli, tmp_path):
    run = copy_run("0.5.16", tmp_path / "run")
    (run / "instances.json").unlink()
    (run / "stats.json").write_text("")

    result = cli("diff", run_of("0.5.16"), run)

    assert result.exit_code == 1
    assert "instances.json: only in A" in result.stdout
    assert f"{run / 'stats.json'}: the file is empty" in result.stdout
    assert cli("diff", run, run / "run_spec.json").exit_code == 2


def test_show_lists_the_adapter_its_args_and_both_kinds_of_data(cli, tmp_path):
    state = read(EDGE / "fork" / "scenario_state.json")
    state["request_states"] *= 2
    state["request_states"][0]["instance"]["extra_data"] = {"note": "\x1b[2J"}
    write(tmp_path / "scenario_state.json", state)
    write(tmp_path / "run_spec.json", read(EDGE / "args-text" / "run_spec.json"))

    lines = [" ".join(line.split()) for line in cli("show", tmp_path).stdout.splitlines()]

    for line in (
        'method "my_project.adapters.Truncating"',
        "budget 60",
        "data.nested.a[1].b 2.0",
        'data["a.b"] "dotted"',
        'extra_data.note "\\u001b[2J"',
        "1 instance, 1 with data or extra_data.",
    ):
        assert line in lines


def test_show_as_json(cli):
    report = cli("show", FIXTURES / "extended" / "record_questions-budget-60", report=True).report

    assert 60 in report["args"].values()
    assert all(instance["data"] for instance in report["instances"])


def test_show_of_a_broken_run_is_exit_1_and_of_no_run_exit_2(cli, tmp_path):
    assert cli("show", tmp_path).exit_code == 2
    (tmp_path / "run_spec.json").write_text("{")
    assert cli("show", tmp_path).exit_code == 1
