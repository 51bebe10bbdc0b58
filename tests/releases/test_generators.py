"""What is committed is what the scripts make from the published releases."""

import json

from scripts import deployments
from scripts.legacy.__main__ import CORPUS, collect, write_runs


def contents(folder):
    # summary.json holds the day on which it was written.
    files = (file for file in folder.rglob("*.json") if file.name != "summary.json")
    return {file.relative_to(folder): file.read_bytes() for file in files}


def test_the_deployments_table():
    assert deployments.derive() == json.loads(deployments.TABLE.read_text(encoding="utf-8"))


def test_a_release_writes_its_fixtures_again(tmp_path):
    write_runs("0.2.3", tmp_path)
    collect(tmp_path, tmp_path / "0.2.3")

    assert contents(tmp_path / "0.2.3") == contents(CORPUS / "0.2.3")
