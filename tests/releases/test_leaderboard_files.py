"""Every JSON file that a published helm-summarize writes is known, and keeps every value."""

import json
from pathlib import Path

import pytest

import compat
from scripts.legacy.__main__ import write_runs
from tests.support import leaves, read

# These repeat the files of the runs, which loading migrates.
RUN_INDEXES = ("run_specs.json", "runs.json")


# The first shape of the tables, the first schema.json, and the last shape of both.
@pytest.mark.parametrize("version", ["0.1.0", "0.4.0", "0.5.8"])
def test_a_summarized_suite(version, tmp_path):
    write_runs(version, tmp_path)
    suite = tmp_path / "benchmark_output" / "runs" / "v1"

    found = [report.file for report in compat.check(suite).files]

    assert sorted(found) == sorted(map(str, suite.rglob("*.json")))
    for file in found:
        if Path(file).with_name("run_spec.json").exists() or Path(file).name in RUN_INDEXES:
            continue
        written = json.loads(compat.to_json(compat.load(file)))
        assert {*leaves(written)} == {leaf for leaf in leaves(read(file)) if leaf[1] != "null"}
