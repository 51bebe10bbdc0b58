"""Filters and several paths give a benchmark_output with exactly the chosen runs."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.migrate.project import INDEXES, TASKS, listed_in, runs_in
from tests.support import copy_run, read, tree, write

CHOSEN = [
    f"{suite}/{task}:model={model}"
    for suite, models in (("v1", "ab"), ("v2", "c"))
    for task in ("tides", "winds")
    for model in models
]


def skipped(report):
    return {file.file: file.notes[0].message for file in report.files if file.status == "skipped"}


def test_three_models_on_two_tasks_from_two_releases(output, tmp_path, cli):
    out, releases = tmp_path / "out", [output / "releases" / name for name in ("r1", "r2")]
    filters = ["--model", "[ab]", "--model", "c", "--scenario", "tides", "--scenario", "winds"]

    result = cli("migrate", *releases, *filters, "--out", out)

    assert result.exit_code == 0
    assert runs_in(out) == listed_in(out / "releases/r2") == CHOSEN
    assert listed_in(out / "releases/r1") == CHOSEN[:4]
    assert set(tree(out / "releases/r2")) == {
        *INDEXES,
        *("summary.json", "schema.json", "groups_metadata.json"),
    }
    assert "helm-summarize --release r2 --suites v1 v2" in result.stdout
    assert cli("check", out).exit_code == 0
    for run in read(out / "releases/r2/runs.json"):
        folder = out / run["run_path"].removeprefix("benchmark_output/")
        assert run["stats"] == read(folder / "stats.json")


@pytest.mark.parametrize("path", ["", "runs", "runs/v2", "runs/v2/tides:model=c", "releases/r2"])
def test_from_any_level_the_destination_is_a_benchmark_output(path, output, tmp_path):
    out = tmp_path / "out"

    report = compat.migrate(output / path, out, model="c", group="tides")

    assert (report.ok, report.runs) == (True, 1)
    assert runs_in(out) == ["v2/tides:model=c"]
    for index in out.glob("*/*/runs.json"):
        assert listed_in(index.parent) == runs_in(out)
    assert not [*out.glob("*/*/groups"), *out.glob("*/*/groups.json"), *out.glob("*/[vr]1")]


@settings(max_examples=6)
@given(st.sets(st.sampled_from("abcd"), min_size=1), st.sets(st.sampled_from(TASKS), min_size=1))
def test_the_runs_and_every_index_are_those_that_find_runs_gives(
    output, tmp_path_factory, models, tasks
):
    out, filters = tmp_path_factory.mktemp("out"), {"model": models, "scenario": tasks}

    compat.migrate(output, out, **filters)

    found = sorted(f"{run.suite}/{run.spec.name}" for run in compat.find_runs(output, **filters))
    assert runs_in(out) == listed_in(out / "releases/r2") == found
    assert [run for suite in sorted(out.glob("runs/*")) for run in listed_in(suite)] == found


def test_a_field_is_dropped_from_the_chosen_runs_in_an_archive(output, tmp_path):
    state = read(file := output / "runs/v2/tides:model=c/scenario_state.json")
    state["request_states"][0]["instance"]["data"] = {"patient": "Quillfeather"}
    write(file, state)

    report = compat.migrate(output, tmp_path / "runs.tar", model="c", drop=["Instance.data"])

    assert (report.ok, report.dropped) == (True, {"Instance.data": 1})
    assert b"Quillfeather" not in (tmp_path / "runs.tar").read_bytes()
    assert len(list(compat.find_runs(tmp_path / "runs.tar/releases/r2"))) == 3


def test_a_release_names_only_the_suites_that_are_there(output, tmp_path):
    compat.migrate(output / "releases/r2", tmp_path / "out", model="c")

    summary = read(tmp_path / "out/releases/r2/summary.json")
    assert summary == {"release": "r2", "suites": ["v2"], "date": "2024-01-01"}


def test_tables_stay_where_all_their_runs_are_taken(output, tmp_path):
    compat.migrate(output, tmp_path / "all")

    report = compat.migrate(output, tmp_path / "out", suite="v1")

    for whole in "runs/v1", "releases/r1":
        assert tree(tmp_path / "out" / whole) == tree(tmp_path / "all" / whole)
    assert set(skipped(report)) == {
        str(output / "releases/r2" / name) for name in ("groups", "groups.json", "costs.json")
    }


def test_whatever_else_is_left_out_is_named(output, tmp_path):
    others = ["scenarios/tides/data.json", "runs/v1/eval_cache/a", "runs/v1/log.txt", "notes/a"]
    for name in [*others, "runs/v1/tides:model=a/extra/plot.json"]:
        write(output / name, [])
    (output / "runs/latest").symlink_to("v2")

    report = compat.migrate(output, tmp_path / "out", model="a")

    assert {name for name, note in skipped(report).items() if "only runs" in note} == {
        str(output / name)
        for name in ("scenarios", "runs/v1/eval_cache", "runs/v1/log.txt", "notes", "runs/latest")
    }
    assert (tmp_path / "out/runs/v1/tides:model=a/extra/plot.json").exists()


def test_a_later_filter_adds_to_the_index_and_a_repeat_changes_nothing(output, tmp_path):
    out = tmp_path / "out"
    for model in "ac":
        assert compat.migrate(output / "releases/r2", out, model=model).ok
    before = tree(out)

    again = compat.migrate(output / "releases/r2", out, model="c")

    assert len(runs_in(out)) == 6
    assert listed_in(out / "releases/r2") == runs_in(out)
    assert (set(again.counts), tree(out)) == ({"done", "skipped"}, before)


def test_an_index_that_something_else_wrote_is_never_replaced(output, tmp_path):
    out, suite = tmp_path / "out", output / "runs/v1"
    compat.migrate(suite, out, model="a")
    for name in (*INDEXES, "groups.json"):
        index = out / "runs/v1" / name
        index.write_text(index.read_text() + "\n" if index.exists() else "[]")
    theirs = {name: (out / "runs/v1" / name).read_bytes() for name in INDEXES}

    assert compat.migrate(suite, out, model="a").ok
    more = compat.migrate(suite, out, model="b", scenario="tides")

    assert more.counts["failed"] == 3
    assert "do not cover" in skipped(more)[str(out / "runs/v1/groups.json")]
    assert theirs.items() <= tree(out / "runs/v1").items()


def test_a_run_with_a_broken_file_is_listed_as_far_as_it_is_there(output, tmp_path):
    (output / "runs/v1/tides:model=a/stats.json").write_text("[")
    (output / "runs/v1/winds:model=a/run_spec.json").write_text("{")

    report = compat.migrate(output / "runs/v1", tmp_path / "out", model="a")

    suite = tmp_path / "out/runs/v1"
    assert report.counts["failed"] == 2
    assert list(read(suite / "runs_to_run_suites.json")) == ["rains:model=a", "tides:model=a"]
    assert [run["run_spec"]["name"] for run in read(suite / "runs.json")] == ["rains:model=a"]


def test_two_different_runs_on_one_path_are_refused_before_any_write(tmp_path, cli):
    runs = [copy_run(version, tmp_path / version / "v1" / "qa") for version in ("0.1.0", "0.5.16")]

    result = cli("migrate", *runs, "--out", tmp_path / "out")

    assert result.exit_code == 2
    assert f"written to runs/v1/qa: {runs[0]} and {runs[1]}" in result.stderr
    assert not (tmp_path / "out").exists()


def test_equal_copies_of_a_run_are_one_and_suites_of_one_name_are_joined(output, tmp_path):
    other = shutil.copytree(output / "runs/v2", tmp_path / "other" / "v1")
    shutil.copytree(output / "runs/v1/tides:model=a", other / "tides:model=a")

    report = compat.migrate([output / "runs/v1", other], tmp_path / "out")

    assert (report.ok, report.runs) == (True, 12)
    assert listed_in(tmp_path / "out/runs/v1") == runs_in(tmp_path / "out")


def test_in_place_only_the_chosen_runs_change_and_each_once(output):
    before, paths = tree(output), [output / "runs/v2", output / "runs/v1", output / "releases/r1"]

    report = compat.migrate(paths, in_place=True, model="a", scenario="tides")

    changed = {name for name, content in tree(output).items() if before.get(name) != content}
    assert {name.rpartition("/")[0] for name in changed} == {"runs/v1/tides:model=a"}
    assert (report.runs, len(report.files)) == (1, len({file.file for file in report.files}))


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        (["runs"], {"model": "z"}, 'of 12, none has model "z"'),
        (["runs"], {"model": "z", "out": None, "in_place": True}, "no matching run"),
        (["runs/v1/runs.json"], {"model": "a"}, "give this file's folder"),
        (["runs/v1/groups"], {"model": "a"}, "no run's folder"),
        ([], {}, "the list of paths is empty"),
    ],
)
def test_a_choice_of_nothing_is_an_error(paths, options, message, output, tmp_path):
    with pytest.raises(compat.CompatError, match=message):
        compat.migrate([output / path for path in paths], **{"out": tmp_path / "out"} | options)

    assert not (tmp_path / "out").exists()
