"""Summaries are the same wherever the runs lie, and whichever of their files are there."""

import shutil

import pytest

import compat
from tests.scores.suites import answer, write_answers, write_json
from tests.storage.servers import WebServer, serving, whole
from tests.support import read, tree

SCHEMA = {
    "metrics": [{"name": "score", "lower_is_better": False}],
    "metric_groups": [{"name": "main", "metrics": [{"name": "score", "split": "test"}]}],
    "run_groups": [{"name": "quiz", "metric_groups": ["main"]}],
}


def write_index(folder, runs):
    """What helm-summarize leaves in a suite or a release."""
    specs = [read(run / "run_spec.json") for run in runs]
    listed = [
        {"run_path": str(run), "run_spec": spec, "stats": read(run / "stats.json")}
        for run, spec in zip(runs, specs, strict=True)
    ]
    suites = list(dict.fromkeys(run.parent.name for run in runs))
    write_json(folder / "runs.json", listed)
    write_json(folder / "run_specs.json", specs)
    write_json(folder / "runs_to_run_suites.json", {run.name: run.parent.name for run in runs})
    write_json(folder / "summary.json", {"suites": suites, "date": "2025-01-31"})
    write_json(folder / "schema.json", SCHEMA)


@pytest.fixture
def output(tmp_path):
    """The release has the model `a` in both of its suites, and not the model `late`."""
    root = tmp_path / "benchmark_output"
    runs = [
        write_answers(
            root / "runs" / suite, f"quiz:model={model}", [answer("x", score)], model=model
        )
        for suite, model, score in [
            ("v2", "a", 0),
            ("v2", "b", 0.25),
            ("v1", "a", 1),
            ("v1", "late", 1),
        ]
    ]
    write_index(root / "runs" / "v2", runs[:2])
    write_index(root / "releases" / "r", runs[:3])
    return root


def scores(path, **options):
    table = [*compat.summarize(path, on_error="raise", **options).groups.values()][-1][0]
    return {row[0].value: row[1].value for row in table.rows}


def test_a_release_averages_a_repeated_run_as_helm_does(output):
    release = output / "releases" / "r"

    assert scores(release) == {"a": 0.5, "b": 0.25}
    assert any("several suites" in note for note in compat.summarize(release).notes)
    assert scores(release, metric="score") == {"a": 1, "b": 0.25}
    shutil.rmtree(output / "runs")
    assert scores(release) == {"a": 0.5, "b": 0.25}


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives(cli, output, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "all", kind, output)
    run = output / "runs" / "v2" / "quiz:model=a"
    of_one_run = shutil.make_archive(tmp_path / "one", kind, run.parent, run.name)

    assert scores(f"{archive}/runs/v2") == {"a": 0, "b": 0.25}
    assert scores(f"{archive}/releases/r") == {"a": 0.5, "b": 0.25}
    assert compat.compare(of_one_run, f"{archive}/runs/v1/{run.name}", "score").difference == 1
    assert len(cli("show", of_one_run, report=True).report["instances"]) == 1
    assert len(cli("show", archive, report=True).report["runs"]) == 4


def test_a_web_server_that_answers_forbidden_for_what_it_lacks(output, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving(WebServer()) as web:
        web.files = tree(output)
        web.fault = lambda request, answer: whole(b"", status=403) if answer.status == 404 else None
        a, b = (f"{web.url}/runs/v2/quiz:model={model}" for model in "ab")

        assert scores(f"{web.url}/releases/r") == {"a": 0.5, "b": 0.25}
        assert scores(f"{web.url}/runs/v2") == {"a": 0, "b": 0.25}
        assert "--check-requests" in " ".join(compat.summarize(f"{web.url}/runs/v2").notes)
        assert scores(b) == {"b": 0.25}
        assert compat.compare(a, b, "score").difference == 0.25


def test_a_suite_of_which_only_the_index_files_are_there(output):
    suite = output / "runs" / "v2"
    for run in suite.glob("quiz:*"):
        shutil.rmtree(run)

    assert scores(suite) == scores(suite / "runs.json") == {"a": 0, "b": 0.25}
    assert scores(suite, metric="score") == {"a": 0, "b": 0.25}


def test_runs_without_a_spec(cli, output):
    a, b = sorted((output / "runs" / "v2").glob("quiz:*"))
    (a / "run_spec.json").unlink()

    result = compat.compare(a, b, "score")

    assert result.difference == 0.25
    assert {setting["path"] for setting in result.runs[0]["differences"]} == {
        "adapter_spec.model",
        "adapter_spec.model_deployment",
    }
    assert scores(a, metric="score") == {"a": 0}
    shown = cli("show", a, report=True).report
    assert (shown["name"], shown["model"], len(shown["instances"])) == (None, "a", 1)


def test_show_takes_instances_from_whichever_file_has_them(cli, output):
    run = output / "runs" / "v2" / "quiz:model=a"
    (run / "scenario_state.json").unlink()
    write_json(run / "instances.json", [answer("x", 0, topic="bees")[0]])

    assert cli("show", run, report=True).report["instances"][0]["data"] == {"topic": "bees"}
    for name in "instances.json", "per_instance_stats.json":
        (run / name).unlink()
    assert cli("show", run, report=True).report["instances"] == []
    assert "No instances" in cli("show", run).stdout
