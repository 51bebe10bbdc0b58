import pytest

from tests.gate.driver import FORK, edited, run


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
