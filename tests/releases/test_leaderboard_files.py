"""Every JSON file that a published helm-summarize writes is known, and keeps every value."""

import json

import pytest

import compat
from compat.runs.walk import find_files
from compat.storage.file_names import is_leaderboard_file
from scripts.legacy.__main__ import write_runs
from tests.support import leaves, read


# The first shape of the tables, the first schema.json, and the last shape of both.
@pytest.mark.parametrize("version", ["0.1.0", "0.4.0", "0.5.8"])
def test_a_summarized_suite(version, tmp_path):
    write_runs(version, tmp_path)
    suite = tmp_path / "benchmark_output" / "runs" / "v1"

    found = [entry.location for entry in find_files(suite)]

    assert sorted(found) == sorted(map(str, suite.rglob("*.json")))
    for file in filter(is_leaderboard_file, found):
        written = json.loads(compat.to_json(compat.load(file)))
        assert {*leaves(written)} == {leaf for leaf in leaves(read(file)) if leaf[1] != "null"}
