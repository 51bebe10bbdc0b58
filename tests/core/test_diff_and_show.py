"""helm-compat diff and show."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from tests.scores.suites import perturbed, stat, write_run
from tests.support import EDGE, FIXTURES, LEGACY, copy_run, long_state, main, read, run_of, write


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
def test_no_difference_escapes(cli, tmp_path, before, after, kind, path):
    spec = read(run_of("0.5.16") / "run_spec.json")
    a = write(tmp_path / "a" / "run_spec.json", spec | {"own": before})
    b = write(tmp_path / "b" / "run_spec.json", spec | {"own": after})

    (file,) = cli("diff", a, b, report=True).report["files"]

    found = [(difference["kind"], difference["path"]) for difference in file["differences"]]
    assert found == [(kind, path.replace("$", "$.own"))]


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
        (found["kind"], found["path"], found["after"])
        for found in result.report["files"][0]["differences"]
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


@pytest.mark.parametrize("path", [run_of("0.5.16"), FIXTURES / "extended"], ids=["run", "suite"])
def test_the_function_show_gives_what_the_command_prints(cli, path):
    assert compat.show(path).as_json() | {"errors": []} == cli("show", path, report=True).report


def test_show_of_a_broken_run_is_exit_1_and_of_no_run_exit_2(cli, tmp_path):
    assert cli("show", tmp_path).exit_code == 2
    (tmp_path / "run_spec.json").write_text("{")
    assert cli("show", tmp_path).exit_code == 1


def listed(cli, a, b):
    files = cli("diff", a, b, report=True).report["files"]
    return [
        (found["kind"], found["path"], found["about"]) for f in files for found in f["differences"]
    ]


@pytest.mark.parametrize("name", ["stats.json", "per_instance_stats.json", "../runs.json"])
def test_the_order_of_stats_makes_no_difference(cli, tmp_path, name):
    original = run_of("0.5.16", "perturbed") / name
    items = read(original)
    for item in items:
        item.get("stats", []).reverse()

    reordered = write(tmp_path / original.name, items[1:] + items[:1])

    assert len(items) > 2
    assert listed(cli, original, reordered) == []


def test_a_difference_in_stats_names_its_metric(cli, tmp_path):
    typos = perturbed("typos", prob=0.1)
    before = [stat("f1", 1), stat("gone", 1, split=None), stat("f1", 1, perturbation=typos)]
    after = [stat("f1", 1, perturbation=typos | {"prob": 0.2}), stat("new", 1), stat("f1", 1)]
    after[2]["mean"] = 0.5
    a, b = write(tmp_path / "stats.json", before), write(tmp_path / "b.json", after)

    assert listed(cli, a, b) == [
        ("changed", "$[0].mean", "f1 (split test)"),
        ("changed", "$[2].name.perturbation.prob", "f1 (split test, perturbation typos.worst)"),
        ("removed", "$[1]", "gone"),
        ("added", "$[1]", "new (split test)"),
    ]
    assert "$[0].mean: 1.0 -> 0.5, in f1 (split test)" in cli("diff", a, b).stdout


def test_per_instance_stats_are_matched_by_instance_and_then_by_name(cli, tmp_path):
    def entry(instance_id, *stats):
        return {"instance_id": instance_id, "train_trial_index": 0, "stats": list(stats)}

    f1, size = stat("f1", 1), stat("size", 3)
    before = [entry("x", f1), entry("x", size), entry("y", f1), entry("z", f1)]
    after = [entry("y", size, f1), entry("x", size), entry("x", f1 | {"count": 2})]
    a, b = write(tmp_path / "per_instance_stats.json", before), write(tmp_path / "b.json", after)

    assert listed(cli, a, b) == [
        ("changed", "$[0].stats[0].count", "instance x (trial 0), f1 (split test)"),
        ("added", "$[2].stats[0]", "instance y (trial 0), size (split test)"),
        ("removed", "$[3]", "instance z (trial 0)"),
    ]


@given(st.lists(st.sampled_from("abc")), st.lists(st.sampled_from("abc")))
def test_matching_uses_every_item_once_and_pairs_all_that_it_can(tmp_path, a, b):
    files = [
        write(
            tmp_path / str(count) / "stats.json",
            [stat(name, 1) | {"count": count} for name in names],
        )
        for count, names in enumerate((a, b))
    ]

    found = [one for file in compat.diff(*files).files for one in file.differences]

    names = {
        kind: Counter(one.about[0] for one in found if one.kind == kind)
        for kind in ("changed", "removed", "added")
    }
    in_a, in_b = Counter(a), Counter(b)
    assert names == {"changed": in_a & in_b, "removed": in_a - in_b, "added": in_b - in_a}
    assert sorted(one.keys[0] for one in found if one.kind != "added") == list(range(len(a)))


def test_show_gives_the_scores_without_bookkeeping_or_those_of_the_schema(cli, tmp_path):
    stats = [stat(name, 0.5) for name in ("num_bytes", "perplexity", "f1", "rouge")]
    stats += [stat("f1", 0, perturbation=perturbed("typos")), stat("uncounted")]
    run = write_run(tmp_path, "run", stats)

    def scores():
        return cli("show", run, report=True).report["scores"]

    assert [score["name"] for score in scores()] == ["f1", "rouge"]
    assert "Main scores f1 (test) 0.500" in " ".join(cli("show", run).stdout.split())
    group = {"name": "quiz", "environment": {"main_name": "rouge", "main_split": "test"}}
    schema = write(tmp_path / "schema.json", {"metrics": [{"name": "f1"}], "run_groups": [group]})
    assert scores() == [{"name": "rouge", "split": "test", "mean": 0.5}]
    moved = schema.rename(tmp_path / "moved.json")
    schema.write_text("{")
    assert len(scores()) == 2
    assert "no schema is used" in cli("show", run).stderr
    assert len(cli("show", run, "--schema", moved, report=True).report["scores"]) == 1


def test_show_lists_a_suite_and_goes_on_after_a_broken_run(cli, tmp_path):
    write_run(tmp_path, "whole", [stat(name, 1) for name in "abcde"])
    (write_run(tmp_path, "broken", []) / "stats.json").write_text("[")

    result = cli("show", tmp_path)

    assert result.exit_code == 1
    assert "whole a (test) 1.000, b (test) 1.000, c (test) 1.000, and 2 more" in " ".join(
        result.stdout.split()
    )
    assert "stats.json" in result.stderr
    report = cli("show", tmp_path, report=True).report
    assert [(run["name"], len(run["scores"])) for run in report["runs"]] == [
        ("broken", 0),
        ("whole", 5),
    ]


def test_show_prints_no_half_of_a_report(cli, tmp_path):
    run = copy_run("0.5.16", tmp_path / "run")
    state = write(run / "scenario_state.json", long_state("0.5.16", 300))
    state.write_text(state.read_text()[:-100])

    result = cli("show", run, "--format", "json")

    assert (result.exit_code, result.stdout) == (1, "")
    assert "cut off" in result.stderr


def test_a_table_too_wide_for_the_terminal_is_folded(capsys, monkeypatch, tmp_path):
    write_run(tmp_path, "[bold]", [])
    write_run(tmp_path, "x" * 50, [])
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "30")

    main(["show", str(tmp_path)], standalone_mode=False)

    printed = re.sub(r"\x1b\[\d*m", "", capsys.readouterr().out)
    assert max(map(len, printed.splitlines())) <= 30
    assert printed.count("x") == 50
    assert "[bold]" in printed
