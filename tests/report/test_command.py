"""`helm-compat report`: its output, its errors, and the file around the data."""

import base64
import hashlib
import re
import shutil

import pytest

import compat
from tests.report.pages import Page
from tests.scores.suites import answer, write_answers
from tests.support import ROOT

QA = ROOT / "fixtures/legacy/0.5.16/runs/v1/qa"
PARTS = [
    ["run_spec.json"],
    ["run_spec.json", "stats.json"],
    ["scenario_state.json"],
    ["run_spec.json", "per_instance_stats.json"],
    ["run_spec.json", "instances.json"],
    ["instances.json", "display_predictions.json", "display_requests.json"],
]


def test_it_says_what_the_page_holds(cli, quiz, tmp_path):
    out = tmp_path / "report.html"

    result = cli(
        "report",
        quiz.suite,
        "--out",
        out,
        "--model",
        "*/wren*",
        "--drop",
        "Instance.data.difficulty",
    )

    assert result.exit_code == 0
    assert "the page holds the runs' prompts, answers and data" in result.stderr
    assert result.stdout.startswith(
        "Left out 48 values for Instance.data.difficulty.\n"
        f"{out}: 2 runs and 48 rows of instances, "
    )


def test_json(cli, quiz, tmp_path):
    out = tmp_path / "report.html"

    found = cli("report", quiz.suite, "--out", out, "--schema", quiz.schema, report=True).report

    assert found.pop("notes")
    assert found == {
        "file": str(out),
        "size": out.stat().st_size,
        "runs": 10,
        "instances": 240,
        "listed": 240,
        "metrics": ["exact_match"],
        "slices": ["data.difficulty", "data.route.port", "args.hints", "task"],
        "dropped": {},
        "errors": [],
    }


def test_workers_and_archives_give_the_same_page(quiz, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "runs"), "zip", quiz.suite.parent, "v1")

    assert Page.of(archive, tmp_path, jobs=2).html == quiz.page.html


def test_the_policy_allows_only_the_pages_own_code(quiz):
    html = quiz.page.html
    policy = re.search(r'http-equiv="Content-Security-Policy" content="([^"]*)"', html)[1]
    code = [re.search(rf"<{tag}>(.*?)</", html, re.S) for tag in ("style", 'script type="module"')]
    style, script = (base64.b64encode(hashlib.sha256(it[1].encode()).digest()) for it in code)

    assert dict(rule.split(" ", 1) for rule in policy.split("; ")) == {
        "default-src": "'none'",
        "script-src": f"'sha256-{script.decode()}'",
        "style-src": f"'sha256-{style.decode()}'",
        "img-src": "data:",
        "base-uri": "'none'",
        "form-action": "'none'",
        "require-trusted-types-for": "'script'",
    }
    assert "Permission is hereby granted" in code[1][1]


def test_the_title_is_text(quiz, tmp_path):
    page = Page.of(QA, tmp_path, title="</title><b>$pieces \ud800")

    assert r"<title>&lt;/title&gt;&lt;b&gt;$pieces \ud800</title>" in page.html


@pytest.mark.parametrize("files", PARTS, ids="+".join)
def test_partial_downloads(tmp_path, files):
    run = tmp_path / "v1" / "qa"
    run.mkdir(parents=True)
    for name in files:
        shutil.copy(QA / name, run)

    page = Page.of(run, tmp_path)

    has_scores = any("stats" in name or "predictions" in name for name in files)
    assert bool(page.index["leaderboards"]) == has_scores
    assert bool(page.result.instances) == (not set(files) <= {"run_spec.json", "stats.json"})
    assert page.run(0)["files"] == sorted(files)
    whole = {"run_spec.json", "stats.json", "scenario_state.json", "per_instance_stats.json"}
    assert page.index["runs"][0]["lacks"] == dict.fromkeys(whole - {*files}, "missing")


def test_a_damaged_file_is_named_and_the_rest_is_reported(cli, quiz, tmp_path):
    suite = shutil.copytree(quiz.suite, tmp_path / "private" / "v1")
    state = min(suite.glob("*/scenario_state.json"))
    state.write_bytes(state.read_bytes()[:5000])

    result = cli("report", suite, "--out", tmp_path / "report.html")

    page = Page(tmp_path / "report.html")
    assert result.exit_code == 1
    assert f"error: {state}" in result.stderr
    assert page.run(0)["errors"][0].startswith("scenario_state.json")
    assert [run["lacks"] for run in page.index["runs"]] == [{state.name: "damaged"}] + [{}] * 9
    assert [run["instances"] for run in page.index["runs"]] == [None] + [24] * 9
    assert page.run(0)["scores"]
    assert "private" not in page.everything()


def test_a_run_that_cannot_be_read_at_all_is_named(quiz, tmp_path):
    suite = shutil.copytree(quiz.suite, tmp_path / "private" / "v1")
    spec = min(suite.glob("*/run_spec.json"))
    spec.write_text("{")
    errors = []

    page = Page.of(suite, tmp_path, on_error=errors.append)

    assert (len(errors), page.result.runs) == (1, 9)
    assert page.index["errors"][0].startswith(f"v1/{spec.parent.name}/run_spec.json")
    assert "private" not in page.everything()


def test_the_page_names_no_flag_and_no_local_folder(tmp_path):
    for number in range(2):
        answers = [answer(f"id{n}", n % 2, serial=n) for n in range(61)]
        write_answers(tmp_path / "private" / f"v{number}", "run", answers)

    page = Page.of(tmp_path / "private", tmp_path)

    assert any("--by" in note for note in page.result.notes)
    assert [note.rpartition(": ")[2] for note in page.index["notes"]] == ["v0/run", "data.serial"]
    assert not re.search(r"--[a-z]", str([page.index, page.tables()]))
    assert "private" not in page.everything()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "exact_mach"], "Choose from exact_match"),
        (["--by", "data.dificulty"], "did you mean data.difficulty"),
        (["--where", "data.difficulty=hrad"], "no instance has data.difficulty=hrad"),
        (["--where", "difficulty"], "COLUMN=VALUE"),
        (["--model", "nobody"], "no matching run found"),
        (["--out", "report.pdf"], "must end with .html"),
        (["--out", "no/such/folder/report.html"], "no/such/folder/report.html"),
    ],
)
def test_a_mistake_leaves_the_old_page(cli, quiz, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.html").write_text("old")

    result = cli("report", quiz.suite, "--out", "report.html", *options)

    assert result.exit_code == 2
    assert message in result.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"report.html": "old"}


@pytest.mark.parametrize(
    "options", [{"title": 7}, {"max_instances": -1}, {"max_text_mb": "a"}, {"metric": 7}]
)
def test_wrong_arguments(tmp_path, options):
    with pytest.raises(compat.CompatError, match=next(iter(options))):
        compat.report(QA, tmp_path / "report.html", **options)


def test_runs_from_runs_json_lack_only_their_instances(tmp_path):
    page = Page.of(QA.parent / "runs.json", tmp_path)

    assert {name for run in page.index["runs"] for name in run["lacks"]} == {
        "scenario_state.json",
        "per_instance_stats.json",
    }
    with pytest.raises(compat.CompatError, match=r"^no run has instances to test for data\.a=1"):
        Page.of(QA.parent / "runs.json", tmp_path, where="data.a=1")


def test_limits_of_slices(tmp_path):
    run = write_answers(tmp_path / "v1", "run", [answer(f"id{n}", 1) for n in range(1001)])

    with pytest.raises(compat.CompatError, match="over 1,000 values"):
        Page.of(run, tmp_path, by="instance_id")
    (run / "per_instance_stats.json").unlink()
    with pytest.raises(compat.CompatError, match="no per-instance scores"):
        Page.of(run, tmp_path, by="sub_split")
