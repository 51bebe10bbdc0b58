"""What migrate writes, and how it exits, for each kind of a fork's function."""

import os

import pytest

import compat
from tests.support import copy_run, read, tree

CODE = """
def add(request):
    return {**request, "length": len(request["prompt"])}

def move(request):
    if "prompt" in request:
        request["text"] = request.pop("prompt")
    return request

def back(request):
    if "text" in request:
        request["prompt"] = request.pop("text")
    return request

def wrong(request):
    if "text" in request:
        request["prompt"] = request.pop("text")[:5]
    return request

def timed(request):
    from {name}_units import FACTOR
    return {**request, "factor": FACTOR}
"""


@pytest.fixture
def run(tmp_path):
    return copy_run("0.2.4", tmp_path / "qa")


@pytest.fixture
def steps(tmp_path):
    """Writes a steps file with one of the functions above."""
    name = f"fork_{os.urandom(4).hex()}"
    (tmp_path / f"{name}.py").write_text(CODE.replace("{name}", name))

    def steps(function, undo=None, loses=None):
        lines = ["format = 1", "[[step]]", f'function = "{name}:{function}"', 'on = "Request"']
        lines += [f'undo = "{name}:{undo}"'] if undo else []
        lines += [f'loses = "{loses}"'] if loses else []
        (tmp_path / "steps.toml").write_text("\n".join(lines))
        return tmp_path / "steps.toml"

    steps.units = tmp_path / f"{name}_units.py"
    return steps


def first_request(run):
    return read(run / "scenario_state.json")["request_states"][0]["request"]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    ("step", "key"),
    [(["add"], "length"), (["move", "back"], "text"), (["move", None, "ok"], "text")],
)
def test_a_lossless_or_declared_step_is_written(step, key, in_place, run, steps, tmp_path):
    out = None if in_place else tmp_path / "out"

    report = compat.migrate(run, out, in_place=in_place, steps=steps(*step))

    assert (report.ok, report.losses) == (True, [])
    assert key in first_request(out or run)


def test_a_wrong_undo_fails_its_file_with_the_path_and_both_values(run, steps, tmp_path):
    prompt = first_request(run)["prompt"]

    report = compat.migrate(run, tmp_path / "out", steps=steps("move", "wrong"))

    (error,) = [file.error for file in report.files if file.file.endswith("/scenario_state.json")]
    assert error.path == "$.request_states[0].request.prompt"
    assert (prompt[:12] in error.message, f'"{prompt[:5]}"' in error.message) == (True, True)
    assert {"run_spec.json", "scenario_state.json"} & tree(tmp_path / "out").keys() == {
        "run_spec.json"
    }


def test_unchecked_values_are_copied_and_exit_1_also_after_a_resume(run, steps, tmp_path, cli):
    command = ["migrate", run, "--out", tmp_path / "out", "--steps", steps("move")]

    first, resumed = cli(*command, report=True), cli(*command, report=True)

    assert "text" in first_request(tmp_path / "out")
    assert (first.exit_code, resumed.exit_code) == (1, 1)
    assert resumed.report["summary"].keys() == {"files", "done"}
    assert resumed.report["losses"] == first.report["losses"] != []
    assert "unchecked" in cli(*command).stdout


def test_in_place_unchecked_values_stop_every_write(run, steps, cli):
    before = tree(run)

    result = cli("migrate", run, "--in-place", "--steps", steps("move"))

    assert (result.exit_code, tree(run)) == (1, before)
    assert "undo" in result.stdout


def test_a_change_to_an_imported_module_redoes_the_files(run, steps, tmp_path):
    for factor in 10, 1000:
        steps.units.write_text(f"FACTOR = {factor}")

        assert compat.migrate(run, tmp_path / "out", steps=steps("timed")).ok
        assert first_request(tmp_path / "out")["factor"] == factor


@pytest.mark.parametrize("arguments", [["--dry-run"], ["--out", "o", "--to", "0.5.16"]], ids=str)
def test_functions_run_only_from_a_named_file(arguments, run, steps, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps("move", "back")
    (module,) = tmp_path.glob("fork_*.py")
    module.write_text(module.read_text() + "open('marker', 'w').close()")
    (tmp_path / "pyproject.toml").write_text('[tool.helm-compat]\nsteps = "steps.toml"')

    refused = cli("migrate", run, *arguments)

    assert (refused.exit_code, "--steps steps.toml" in refused.stderr) == (2, True)
    assert cli("migrate", run, *arguments, "--no-steps").exit_code == 0
    assert not (tmp_path / "marker").exists()


def test_the_projects_steps_are_used_both_ways(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text('[tool.helm-compat]\nsteps = "steps.toml"')
    (tmp_path / "steps.toml").write_text(
        'format = 1\n[[step]]\nrename = "Request.prompt"\nto = "text"'
    )

    compat.migrate(run, "fork")
    compat.migrate("fork", "stock", to="0.5.16")

    assert "prompt" not in first_request(tmp_path / "fork")
    assert first_request(tmp_path / "stock")["prompt"] == first_request(run)["prompt"]
