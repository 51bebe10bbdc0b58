import pytest

import compat
from tests.gate import changed_fork, stats_fork
from tests.gate.driver import FORK, edited, run
from tests.support import write


@pytest.fixture(autouse=True)
def no_package_index(monkeypatch):
    """These tests need no network, so an install that they did not prepare must fail."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)


@pytest.fixture(scope="session")
def fork_snapshot(tmp_path_factory):
    result = run("schema", "--source", FORK)
    assert result.exit_code == 0, result.stderr
    file = tmp_path_factory.mktemp("baseline") / "schema.json"
    file.write_text(result.stdout)
    return file


@pytest.fixture
def fork(tmp_path, monkeypatch):
    """Edits a copy of the small HELM, in a working directory of its own."""
    monkeypatch.chdir(tmp_path)
    return lambda *edits: edited(FORK, tmp_path / "src", *edits)


@pytest.fixture(scope="session")
def before_changes(tmp_path_factory):
    """A snapshot of the fork that `changed_fork` starts from."""
    folder = tmp_path_factory.mktemp("before")
    (file := folder / "schema.json").write_text(
        run("schema", "--source", changed_fork.before(folder)).stdout
    )
    return file


@pytest.fixture(scope="session")
def stats_snapshot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stats")
    (folder / "fork.py").write_text(stats_fork.FORK)
    return write(folder / "schema.json", compat.schema(source=folder, root="fork"))


@pytest.fixture
def project(tmp_path, stats_snapshot, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return stats_fork.Project(tmp_path, stats_snapshot)
