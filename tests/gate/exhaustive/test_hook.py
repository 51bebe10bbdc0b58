"""The hook of `.pre-commit-hooks.yaml`, with the variables that pre-commit sets at each stage."""

import re

import pytest

from tests.gate.driver import RUNNER, commit_all, edit, git, run
from tests.support import ROOT

BREAK = (RUNNER, "int = 100", "int = 200")
CLIENT, LIMITS = "client.py", "limits.py"


@pytest.fixture
def clone(fork, tmp_path):
    fork(
        (CLIENT, "", "class Client: ...\n"),
        (LIMITS, "", "MOST = 1\nTABLE = 'limits.yaml'\n"),
        ("limits.yaml", "", "a: 1"),
        (RUNNER, "import torch\n", "import torch\nfrom helm.limits import MOST\n"),
    )
    (tmp_path / "README.md").write_text("A fork.")
    commit_all(tmp_path)
    return tmp_path


def hook(against="HEAD"):
    """The exit status, or None if the hook saw no need to run the gate."""
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text()
    entry = re.search(r"entry: helm-compat (.*)", hooks)[1]
    result = run(*entry.split(), "--against", against)
    assert result.exit_code != 2, result.stderr
    return result.exit_code if result.stdout else None


def test_a_breaking_commit_fails(clone):
    edit(clone / "src", BREAK)
    git(clone, "add", "--all")

    assert hook() == 1


@pytest.mark.parametrize(
    ("against", "work_tree", "is_first_push"),
    [("HEAD", "main", False), ("main", "main", True), ("HEAD", "main~2", False)],
)
def test_a_breaking_push_fails(clone, monkeypatch, against, work_tree, is_first_push):
    pushed = git(clone, "rev-parse", "HEAD")
    for change in (BREAK, (CLIENT, "...", "pass")):
        edit(clone / "src", change)
        commit_all(clone)
    variables = {"REMOTE_NAME": "origin", "LOCAL_BRANCH": "refs/heads/main"}
    if not is_first_push:
        variables |= {"FROM_REF": pushed, "TO_REF": git(clone, "rev-parse", "HEAD")}
    for name, value in variables.items():
        monkeypatch.setenv(f"PRE_COMMIT_{name}", value)
    git(clone, "checkout", "--quiet", work_tree)

    assert hook(against) == 1


def test_with_nothing_to_commit_the_last_commit_is_gated(clone):
    edit(clone / "src", BREAK)
    commit_all(clone)

    assert hook() == 1


@pytest.mark.parametrize("against", ["HEAD", "0.5.16"])
def test_the_gate_does_not_run_if_the_schema_cannot_have_changed(clone, against):
    (clone / "README.md").write_text("Our fork.")
    edit(clone / "src", (CLIENT, "...", "pass"), ("new.py", "", "class Quiz: ..."))
    git(clone, "add", "--all")

    assert hook(against) is None


@pytest.mark.parametrize(
    "change",
    [
        (LIMITS, "1", "2"),
        ("limits.yaml", "1", "2"),
        (CLIENT, "Client", "Caller"),
        ("../../setup.cfg", "", "[options]"),
    ],
    ids=lambda change: change[0],
)
def test_the_gate_runs_for_all_that_the_schema_may_depend_on(clone, change, fork_snapshot):
    edit(clone / "src", change)
    git(clone, "add", "--all")

    assert hook(fork_snapshot) == 0
