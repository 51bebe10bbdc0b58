"""docs/carry-a-change.md, block by block, in a checkout of the real HELM 0.5.16."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig

from scripts.published import release
from tests.gate.driver import commit_all, edited
from tests.support import ROOT

STATE = "runs/v1/options/scenario_state.json"
# HELM's other dependencies are not installed here.
PLACEHOLDERS = """
from compat.schemas.probe import isolation
isolation.go_offline()
isolation.install_stand_ins()
"""


def without_counts(text):
    """The size of the gate's corpus is not what the page is about."""
    return re.sub(r"\d+ (documents|objects|of them)|it changed \d+", "N", text)


def first_result(folder):
    return json.loads((folder / STATE).read_text())["request_states"][0]["result"]


def test_the_page(tmp_path):
    edited(release("0.5.16"), tmp_path / "src")
    pins = '[project]\ndependencies = ["cattrs~=22.2", "dacite~=1.6"]\n'
    (tmp_path / "pyproject.toml").write_text(pins)
    commit_all(tmp_path)
    shutil.copytree(ROOT / "fixtures/legacy/0.5.16/runs", tmp_path / "benchmark_output/runs")
    stored = first_result(tmp_path / "benchmark_output")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])

    def run(*command, text="", **variables):
        environment = os.environ | {"PATH": path} | variables
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        return subprocess.run(command, input=text, **options)

    page = (ROOT / "docs/carry-a-change.md").read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        first, _, rest = block.partition("\n")
        if language == "toml":
            file = tmp_path / first.removeprefix("# ")
            file.write_text(pins + rest if file.name == "pyproject.toml" else rest)
            continue
        if language == "diff":
            done, expected = run("git", "apply", "--unidiff-zero", text=block), ""
        elif language == "python":
            done = run(sys.executable, "-c", PLACEHOLDERS + block, PYTHONPATH="src")
            expected = f"{stored['batch_request_time'] * 1000}\n"
        else:
            done, expected = run("sh", "-c", first.removeprefix("$ ")), rest
        assert without_counts(done.stdout) == without_counts(expected), done.stderr
        assert done.returncode == 0

    stored["batch_ms"] = stored.pop("batch_request_time") * 1000
    stored["requests_in_batch"] = stored.pop("batch_size")
    assert first_result(tmp_path / "migrated") == stored
