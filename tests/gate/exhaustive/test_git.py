"""A git ref as the baseline."""

import shlex
import shutil
import tempfile

import pytest

from tests.gate.driver import FORK, RUNNER, commit_all, edit, git, report, run, verdicts
from tests.support import ROOT, tree

CHANGE = (RUNNER, "int = 100", "int = 200")
LOCAL_SUBMODULE = ("-c", "protocol.file.allow=always", "submodule")


@pytest.fixture
def clone(fork, tmp_path):
    """Two commits, of which the second changes a default."""
    source = fork()
    (tmp_path / ".gitattributes").write_text("src/helm/common export-ignore\n")
    commit_all(tmp_path)
    git(tmp_path, "tag", "--annotate", "--message=The first", "v1")
    edit(source, CHANGE)
    commit_all(tmp_path)
    return tmp_path


def test_the_checkout_is_the_candidate_and_stays_as_it_is(clone, monkeypatch):
    edit(clone / "src", (RUNNER, '    model: str = ""\n', ""))
    before = tree(clone)
    monkeypatch.chdir(clone / "src/helm/common")
    # As in a hook.
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")

    parsed = report("--against", "main")

    assert parsed["baselines"] == ["main"]
    assert verdicts(parsed) == {("field-removed", "AdapterSpec.model", "dropped")}
    assert tree(clone) == before


def test_each_kind_of_ref_gives_the_whole_commit(clone, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("scratch")))
    refs = ["HEAD~1", "v1", git(clone, "rev-parse", "--short", "HEAD~1")]

    parsed = report(*(f"--against={ref}" for ref in refs), "--source", clone / "src")

    (finding,) = parsed["findings"]
    assert (finding["path"], finding["baselines"]) == ("AdapterSpec.max_tokens", refs)
    # Only the codec, which is marked export-ignore, keeps the other parameters.
    losses = {"stats.json": {"Style.Description.suffix": "dropped"}}
    assert parsed["known_losses"] == dict.fromkeys(refs, losses)
    assert list(scratch.iterdir()) == []


def test_the_example_workflow_gates_a_merge_against_its_base(clone):
    git(clone, "checkout", "--quiet", "v1")
    git(clone, "merge", "--quiet", "--no-ff", "--no-edit", "main")
    command = (ROOT / "examples/gate-workflow.yml").read_text().rpartition("run: helm-compat")[2]

    result = run(*shlex.split(command))

    assert result.exit_code == 1
    assert result.stdout.startswith(
        "::error file=src/helm/benchmark/runner.py,line=15,title=default-"
    )


@pytest.fixture
def with_submodule(fork, tmp_path, tmp_path_factory):
    """HELM's `benchmark` is a submodule, and its `metrics` a submodule of that."""
    inner = fork() / "helm/benchmark"
    origins = tmp_path_factory.mktemp("origins")
    shutil.move(inner / "metrics", origins / "metrics")
    shutil.move(inner, origins / "benchmark")
    commit_all(origins / "metrics")
    for outer, name, path in [
        (origins / "benchmark", "metrics", "metrics"),
        (tmp_path, "benchmark", "src/helm/benchmark"),
    ]:
        commit_all(outer)
        git(outer, *LOCAL_SUBMODULE, "add", "--quiet", origins / name, path)
        commit_all(outer)
    git(tmp_path, *LOCAL_SUBMODULE, "update", "--quiet", "--init", "--recursive")
    return tmp_path


def test_the_baseline_has_each_submodule_at_the_commit_that_it_pins(with_submodule):
    edit(with_submodule / "src", CHANGE)
    commit_all(with_submodule / "src/helm/benchmark")
    before = tree(with_submodule)

    parsed = report("--against", "main")

    assert verdicts(parsed) == {("default-changed", "AdapterSpec.max_tokens", "changed")}
    assert tree(with_submodule) == before


def test_a_submodule_that_is_gone_is_taken_from_the_clone_or_else_named(with_submodule):
    git(with_submodule, "rm", "--quiet", "src/helm/benchmark")
    shutil.copytree(FORK / "helm/benchmark", with_submodule / "src/helm/benchmark")

    assert report("--against", "main", "--mode=full")["findings"] == []

    shutil.rmtree(with_submodule / ".git/modules")
    result = run("gate", "--against", "main")
    assert result.exit_code == 2
    assert "of the submodule src/helm/benchmark, which this clone lacks" in result.stderr


@pytest.mark.parametrize("ref", ["mian", "--output=x", "HEAD~9", "HEAD:src"])
def test_a_ref_that_is_not_there(clone, ref):
    result = run("gate", f"--against={ref}")

    assert result.exit_code == 2
    assert f"{ref} is not a HELM version" in result.stderr


def test_no_repository_or_no_git(fork, monkeypatch):
    arguments = "gate", "--against", "main", "--source", fork()
    assert "not a git repository" in run(*arguments).stderr

    monkeypatch.setenv("PATH", "")
    assert "git is not installed" in run(*arguments).stderr
