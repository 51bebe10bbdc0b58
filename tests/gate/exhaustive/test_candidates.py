"""Code that cannot be judged is exit 2, never a pass or a finding."""

import os
import shutil
import socket
import venv

import pytest

from tests.gate.driver import CODEC, FORK, RUNNER, report, run


def on_import(code):
    return RUNNER, "import torch\n", f"import torch\n{code}\n"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (on_import("def broken(:"), "SyntaxError"),
        (on_import("raise RuntimeError('no GPU')"), "runner.py, line 5"),
        (on_import("import helm.missing"), "No module named 'helm.missing'"),
        (on_import("raise SystemExit(0)"), "SystemExit"),
        (on_import("import os; os._exit(0)"), "its process ended"),
        (on_import("input()"), "EOFError"),
        ((RUNNER, "model: str", "model: 'Undefined'"), "NameError"),
        ((CODEC, "import json", "import an_absent_json as json"), "needs an_absent_json.loads"),
        ((CODEC, "return converter.structure(", "return __import__('os')._exit(3) or ("), "ended"),
    ],
)
def test_a_broken_candidate(fork, fork_snapshot, edit, cause):
    result = run("gate", "--against", fork_snapshot, "--source", fork(edit))

    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_candidate_that_hangs(fork, fork_snapshot):
    source = fork(on_import("import time; time.sleep(600)"))

    result = run("gate", "--against", fork_snapshot, "--source", source, "--timeout", "0.5")

    assert result.exit_code == 2
    assert "hangs" in result.stderr


def test_what_a_candidate_prints_stays_out_of_the_report(fork, fork_snapshot):
    source = fork(on_import("import os; print('{}'); os.write(1, b'::error::x\\n')"))

    assert report("--against", fork_snapshot, "--source", source.parent)["ok"]
    assert not list(source.rglob("__pycache__/*"))


def test_a_candidate_has_no_network(fork):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = fork(on_import(f"import socket; socket.socket().connect({server.getsockname()})"))

        result = run("schema", "--source", source)

    assert result.exit_code == 2
    assert "without a network" in result.stderr


def test_no_helm_and_no_source(tmp_path):
    venv.create(tmp_path)
    python = shutil.which("python", path=tmp_path / ("Scripts" if os.name == "nt" else "bin"))

    result = run("schema", "--python", python)

    assert result.exit_code == 2
    assert "give --source DIR" in result.stderr


def test_only_helm_gets_stand_ins(tmp_path):
    (tmp_path / "mine.py").write_text("import an_absent_library")

    result = run("schema", "--source", tmp_path, "--root", "mine:Spec")

    assert result.exit_code == 2
    assert "No module named 'an_absent_library'" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--source", FORK / "helm"], "holds neither the package helm nor src/helm"),
        (["--source", FORK, "--root", "compat.model:Stat"], "outside the source folder"),
        (["--root", "json:JSONDecoder"], "json has no dataclass JSONDecoder"),
        (["--root", "json"], "none of the dataclasses"),
        (["--source", FORK, "--python", FORK / "python"], "cannot be run"),
    ],
)
def test_a_source_that_is_not_there(arguments, cause):
    result = run("schema", *arguments)

    assert result.exit_code == 2
    assert cause in result.stderr
