"""What diff takes for the same run, the same record and the same number."""

import shutil
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from tests.support import LEGACY, copy_run, exact, read, run_of, write

JSON = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, 0.0, -0.0, float("nan"), "", "a", "1"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "__b", "0", "'\""]), inner, max_size=3)
    ),
    max_leaves=8,
)


def differences(folder, before, after, tolerance=None):
    """Those of two values, which stand under an unknown key of a summary."""
    a, b = (
        write(folder / side / "summary.json", {"date": "", "own": value})
        for side, value in (("a", before), ("b", after))
    )
    files = compat.diff(a, b, tolerance=tolerance).files
    assert [file.error for file in files if file.error] == []
    return [found for file in files for found in file.differences]


@given(JSON, JSON)
def test_values_differ_exactly_where_it_says(tmp_path, before, after):
    found = differences(tmp_path, before, after)

    assert bool(found) == (exact(before) != exact(after))
    for one in found:
        keys = one.keys[1:]
        assert one.kind == "added" or exact(reduce(getitem, keys, before)) == exact(one.before)
        assert one.kind == "removed" or exact(reduce(getitem, keys, after)) == exact(one.after)


def test_differences_come_in_the_order_of_the_file(tmp_path):
    before, after = {"z": 1, "m": [1, 2], "a": 1}, {"new": 0, "a": "1", "m": [3], "z": 2}

    paths = [found.path for found in differences(tmp_path, before, after)]

    assert paths == ["$.own.z", "$.own.m[0]", "$.own.m[1]", "$.own.a", "$.own.new"]


@pytest.mark.parametrize(
    ("before", "after", "differs"),
    [
        (0.3, 0.4, False),
        (0.3, 0.41, True),
        (0, 1e-12, False),
        (1_700_000_000_000, 1_700_000_000_001, True),
        (10**350, 1.0, True),
        (1, True, True),
        (float("inf"), 1e308, True),
        (float("nan"), 0.0, True),
        ("0.3", "0.31", True),
    ],
)
def test_the_tolerance_is_absolute_and_for_numbers_alone(tmp_path, before, after, differs):
    assert bool(differences(tmp_path, [before], [after], 0.1)) == differs


def test_the_command_takes_a_tolerance_and_says_so(cli, tmp_path):
    stats = read(run_of("0.5.16") / "stats.json")
    a = write(tmp_path / "stats.json", stats)
    stats[0]["sum"] += 1e-9
    b = write(tmp_path / "b.json", stats)

    assert cli("diff", a, b).exit_code == 1
    assert "with a tolerance of 1e-06, 0 different" in cli("diff", a, b, "--tolerance", 1e-6).stdout
    for wrong in ("-1", "nan", "inf"):
        assert "finite number" in cli("diff", a, b, "--tolerance", wrong).stderr


def test_of_long_texts_the_part_that_differs_is_shown(tmp_path):
    start = "ერთი და იგივე სიტყვები " * 200

    (found,) = differences(tmp_path, f"{start}yes {start}", f"{start}no {start}")

    assert "სიტყვები yes" in found.summary
    assert "სიტყვები no" in found.summary
    assert len(found.summary) < 200


@pytest.mark.parametrize(
    "name", ["scenario_state.json", "instances.json", "display_predictions.json"]
)
def test_records_are_matched_by_instance(tmp_path, name):
    original = run_of("0.5.16", "perturbed") / name
    content = read(original)
    records = content["request_states"] if isinstance(content, dict) else content
    records.reverse()
    assert compat.diff(original, write(tmp_path / name, content)).ok

    records.pop()
    (file,) = compat.diff(original, write(tmp_path / name, content)).files

    (found,) = file.as_json()["differences"]
    assert (found["kind"], found["path"][-3:]) == ("removed", "[0]")
    assert found["about"].startswith("instance id")


def test_questions_that_share_an_id_are_matched_by_their_input(tmp_path):
    one, two = ({"id": "x", "input": {"text": text}, "references": []} for text in "ab")

    a, b = write(tmp_path / "instances.json", [one, two]), write(tmp_path / "b.json", [two, one])

    assert compat.diff(a, b).ok


def test_runs_are_matched_by_name_across_suites_and_renamed_folders(cli, tmp_path):
    b = shutil.copytree(LEGACY / "0.5.16", tmp_path / "b")
    (suite,) = b.rglob("v1")
    suite = suite.rename(suite.with_name("v2"))
    run = (suite / run_of("0.5.16").name).rename(suite / "renamed")
    assert compat.diff(LEGACY / "0.5.16", b).ok

    write(run / "stats.json", read(run / "stats.json")[1:])

    (file,) = compat.diff(LEGACY / "0.5.16", b).files
    assert (file.count, file.name_in_b[-21:]) == (1, "v2/renamed/stats.json")
    assert f"1 difference from {file.name_in_b}" in cli("diff", LEGACY / "0.5.16", b).stdout


def test_a_run_in_two_suites_is_matched_within_its_suite(tmp_path):
    for place in ("a/v1/run", "a/v2/run", "b/v2/moved"):
        copy_run("0.5.16", tmp_path / place)

    files = compat.diff(tmp_path / "a", tmp_path / "b").files

    assert {(file.name[:3], file.status) for file in files} == {("v1/", "only in A")}


def test_two_runs_of_different_names_are_compared_when_both_are_given():
    files = compat.diff(run_of("0.5.16"), run_of("0.5.16", "mc")).files

    assert {file.status for file in files} == {"different"}


@pytest.mark.parametrize("command", [["check"], ["diff", LEGACY / "0.5.16"]])
def test_filters_choose_runs(cli, command):
    files = len(compat.open_run(run_of("0.5.16", "mc")).files)

    result = cli(*command, LEGACY / "0.5.16", "--scenario", "mc", report=True)

    assert result.report["summary"]["files"] == files
    assert "none has model" in cli(*command, LEGACY / "0.5.16", "--model", "other").stderr


def test_a_filter_is_refused_for_single_files():
    file = run_of("0.5.16") / "stats.json"
    with pytest.raises(compat.CompatError, match="a filter chooses runs"):
        compat.diff(file, file, model="x")
    with pytest.raises(compat.CompatError, match="a filter chooses runs"):
        compat.check(file, model="x")


def test_a_filter_does_not_hide_a_run_whose_spec_is_broken(tmp_path):
    (copy_run("0.5.16", tmp_path / "run") / "run_spec.json").write_text("{")

    assert not compat.check(tmp_path, model="x").ok


def test_the_function_gives_the_report_of_the_command(cli):
    run = run_of("0.1.0")

    report = compat.check(run, against="0.5.16")

    assert not report.ok
    assert report.as_json() == cli("check", run, "--against", "0.5.16", report=True).report
