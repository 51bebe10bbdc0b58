"""Run the commands as a user does, on sources that a test edits."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from tests.support import main

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORK = Path(__file__).with_name("fork")
RUNNER = "benchmark/runner.py"
CODEC = "common/codec.py"
PERTURBATIONS = "benchmark/augmentations/perturbations.py"
STATISTIC = "benchmark/metrics/statistic.py"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def report(*arguments):
    result = run("gate", "--format", "json", *arguments)
    assert result.exit_code in (0, 1), result.stderr
    parsed = json.loads(result.stdout)
    assert parsed["ok"] == (result.exit_code == 0)
    return parsed


def verdicts(parsed):
    return {
        (found["rule"], found["path"], found["evidence"]["effect"]) for found in parsed["findings"]
    }


def breaking(parsed):
    return {(found["rule"], found["path"]) for found in parsed["findings"] if found["breaking"]}


def read_toml(file):
    return tomllib.loads(Path(file).read_text("utf-8-sig"))


def edited(source, target, *edits):
    """A copy of the source's `helm`, with the edits."""
    shutil.copytree(
        source / "helm", target / "helm", ignore=shutil.ignore_patterns("static*", "*.pyc")
    )
    return edit(target, *edits)


def edit(target, *edits):
    """Replace each (file, old, new). A file that is not there counts as empty."""
    for name, old, new in edits:
        file = target / "helm" / name
        text = file.read_text(encoding="utf-8") if file.exists() else ""
        assert old in text
        file.write_text(text.replace(old, new), encoding="utf-8")
    return target


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.check_output(command, env=os.environ | isolated, text=True).strip()


def commit_all(folder):
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=A commit")
