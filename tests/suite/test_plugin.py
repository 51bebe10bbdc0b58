"""The pytest plugin, in a project of a summarizer's author."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import compat
from compat.check.suite import sample_runs
from compat.check.suite.manifest import select
from tests.suite.projects import write_project_with_its_own_compat
from tests.support import FIXTURES, RELEASES, ROOT, run_of, tree

PROJECT = """
import pytest

@pytest.mark.helm_cases(only="data/nested")
def test_lossy(helm_conform):
    helm_conform(lambda text, file_name: text.replace("P-17", "p-17"))

@pytest.mark.helm_cases(["args/object", "invalid/no-name"], known_failures="known.txt")
def test_listed(helm_conform):
    helm_conform("json")

@pytest.mark.helm_cases(only="data/nested")
def test_no_reader(helm_conform):
    helm_conform(pytest)

def test_unmarked(helm_case):
    assert helm_case.text

def test_output(helm_output):
    assert (helm_output / "runs" / "v1" / "runs.json").exists()
"""


def run_pytest(folder, *arguments):
    """From outside the checkout, so that under tox it is the wheel that serves."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *arguments]
    command += ["--basetemp", str(folder.parent / "temporary")]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples" / "reader", tmp_path / "project")


def test_the_example_passes(project):
    runs = sum(
        len(list((FIXTURES / each).rglob("run_spec.json"))) for each in ("legacy", "extended")
    )
    cases = len(select(["stats.json"]))

    assert f"{cases + runs - 3} passed, 3 xfailed" in run_pytest(project)


def test_failures_are_readable(project):
    (project / "test_reader.py").write_text(PROJECT)
    (project / "test_typo.py").write_text(PROJECT.replace("data/nested", "dta"))
    (project / "known.txt").write_text("args/object\ninvalid/no-name")

    output = run_pytest(project, "--continue-on-collection-errors", "-k", "not unmarked or data")

    assert 'changed $.request_states[0].instance.data.record.patient: "P-17" -> "p-17"' in output
    assert re.search(r"test_listed\[args/object\] _+\n\[XPASS\(strict\)\] listed in known", output)
    assert "helm_conform takes a function" in output
    assert "helm_cases: no case has the tag, file name or id 'dta'" in output
    assert re.search(r"3 failed, \d+ passed, \d+ deselected, 1 xfailed, 1 error", output)


def test_a_project_keeps_its_own_module_named_compat(tmp_path):
    write_project_with_its_own_compat(tmp_path / "project")

    assert "1 passed" in run_pytest(tmp_path / "project")


def test_each_era_has_runs_that_open(helm_output):
    runs = list(compat.find_runs(helm_output, on_error="raise"))
    folders = {path.parent.name for path in helm_output.glob("runs/v1/*/run_spec.json")}

    assert runs
    assert {run.spec.name for run in runs} == folders


def test_the_eras():
    assert sorted(sample_runs.eras()) == [*RELEASES, "extended"]


def test_a_run_is_whole_and_has_its_media(tmp_path):
    run = sample_runs.copy_run("0.3.0", "media", tmp_path)

    instance = json.loads((run / "instances.json").read_bytes())[0]
    assert tree(run) == tree(run_of("0.3.0", "media"))
    assert (
        tmp_path / instance["input"]["multimedia_content"]["media_objects"][0]["location"]
    ).exists()


def test_on_windows_a_folder_has_no_colon(tmp_path, monkeypatch):
    monkeypatch.setattr(sample_runs, "sys", type("sys", (), {"platform": "win32"}))

    assert sample_runs.copy_run("0.4.0", "qa", tmp_path).name == "qa_model=simple_model1"
