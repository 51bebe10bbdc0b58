"""The pytest plugin, in a project of a summarizer's author."""

import re
import shutil
import subprocess
import sys

import pytest

import compat
import helm_compat_pytest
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


def test_the_example_passes(cli, project):
    runs = sum(
        len(list((FIXTURES / folder).rglob("run_spec.json"))) for folder in ("legacy", "extended")
    )
    cases = len(cli("conform", "--list", "--only=stats.json", report=True).report["cases"])

    assert f"{cases + runs - 3} passed, 3 xfailed" in run_pytest(project)


def test_failures_are_readable(project):
    (project / "test_reader.py").write_text(PROJECT)
    (project / "test_typo.py").write_text(PROJECT.replace("data/nested", "dta"))
    (project / "known.txt").write_text("args/object\ninvalid/no-name")

    output = run_pytest(
        project, "-rp", "--continue-on-collection-errors", "-k", "not unmarked or data"
    )

    assert 'changed $.request_states[0].instance.data.record.patient: "P-17" -> "p-17"' in output
    assert re.search(r"test_listed\[args/object\] _+\n\[XPASS\(strict\)\] listed in known", output)
    assert "helm_conform takes a function" in output
    assert "helm_cases: no case has the tag, file name or id 'dta'" in output
    assert re.search(r"3 failed, \d+ passed, \d+ deselected, 1 xfailed, 1 error", output)
    assert sorted(re.findall(r"test_output\[(.*)\]", output)) == [*RELEASES, "extended"]


def test_a_project_keeps_its_own_module_named_compat(tmp_path):
    write_project_with_its_own_compat(tmp_path / "project")

    assert "1 passed" in run_pytest(tmp_path / "project")


def test_each_era_has_runs_that_open(helm_output):
    runs = list(compat.find_runs(helm_output, on_error="raise"))
    folders = {path.parent.name for path in helm_output.glob("runs/v1/*/run_spec.json")}

    assert runs
    assert {run.spec.name for run in runs} == folders


def test_a_run_is_whole_and_has_its_media(helm_run, tmp_path, request):
    era, name = request.node.callspec.id.split("/")
    files = tree(helm_run)

    assert files == tree(FIXTURES / era / name if era == "extended" else run_of(era, name))
    for location in re.findall(rb'"location": "(media/[^"]+)"', b"".join(files.values())):
        assert (tmp_path / location.decode()).exists()


@pytest.fixture
def on_windows(monkeypatch):
    monkeypatch.setattr(helm_compat_pytest, "sys", type("sys", (), {"platform": "win32"}))


def test_on_windows_a_folder_has_no_colon(on_windows, helm_run):
    assert helm_run.name == compat.load(helm_run / "run_spec.json").name.replace(":", "_")
