"""The gate on a live fork of HELM, and on old HELM beside today's libraries."""

import pytest

import compat
from benchmarks.gate import fork_with_steps
from scripts.published import install, pinned_python, release
from tests.gate.driver import edited, report, run
from tests.support import LEGACY


@pytest.fixture(scope="module")
def medhelm():
    folder = install("medhelm-0.8.0", "--no-deps", "medhelm==0.8.0")
    return "--against", "0.5.16", "--source", folder, "--python", pinned_python(), "--timeout=120"


def test_the_report_on_medhelm_fits_a_screen(medhelm):
    result = run("gate", *medhelm)

    lines = result.stdout.splitlines()
    (warning,) = (line for line in lines if line.startswith("warning:"))
    assert result.exit_code == 1
    assert warning.startswith("warning: 395 classes were removed")
    assert len(lines) <= 30


def test_json_lists_all_that_medhelm_has_removed(medhelm):
    parsed = report(*medhelm)

    assert len(parsed["missing_classes"]) == 395
    assert {finding["rule"] for finding in parsed["findings"]} == {
        "field-removed",
        "perturbation-removed",
    }
    assert parsed["not_tried"] == []


def test_ten_right_steps_pass_on_the_real_reader(tmp_path):
    source = "--source", tmp_path, "--python", pinned_python(), "--timeout=120"

    parsed = report("--against", "0.5.16", "--steps", fork_with_steps(tmp_path), *source)

    assert [finding["covered"] for finding in parsed["findings"]] == [True] * 10
    assert parsed["warnings"] == []


def test_the_gate_and_migrate_agree_on_a_fork_of_0_4_0(tmp_path):
    change = ("common/request.py", "    top_logprobs: Dict", "    alternatives: Dict")
    source = "--source", edited(release("0.4.0"), tmp_path, change), "--python", pinned_python()
    arguments = "--against", "0.4.0", *source, "--timeout=120"

    run("gate", *arguments, "--write-steps", steps := tmp_path / "steps.toml")
    parsed = report(*arguments, "--steps", steps)
    compat.migrate(LEGACY / "0.4.0/runs/v1/qa", tmp_path / "out", steps=steps)
    migrated = (tmp_path / "out/scenario_state.json").read_text()

    assert 'base = "0.4.0"' in steps.read_text()
    assert (parsed["ok"], parsed["warnings"]) == (True, [])
    assert '"alternatives"' in migrated
    assert '"num_trials"' not in migrated


@pytest.mark.parametrize("version", ["0.1.0", "0.2.2", "0.4.0"])
def test_old_helm_is_gated_where_a_current_openai_is_installed(version, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(install("openai", "openai>=2")))
    source = "--source", release(version), "--python", pinned_python(), "--timeout=120"

    assert report("--against", version, *source)["findings"] == []
