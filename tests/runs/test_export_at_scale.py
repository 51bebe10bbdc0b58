"""Workers, very wide tables, and an export that is killed."""

import json
import subprocess
import sys

import pyarrow.parquet
import pytest

import compat
from tests.runs.building import asked, make_run, scored, uneven_suite


@pytest.fixture
def suite(tmp_path):
    return uneven_suite(tmp_path / "v1")


def test_workers_change_nothing_in_a_file_or_its_report(cli, suite, tmp_path):
    def exported(jobs):
        result = cli("export", suite, "--out", tmp_path / "out.csv", "--jobs", jobs, report=True)
        return result.exit_code, result.report, (tmp_path / "out.csv").read_bytes()

    status, report, content = exported(1)

    assert exported(2) == (status, report, content)
    assert (status, report["runs"], len(report["errors"]), len(report["warnings"])) == (1, 3, 1, 1)


@pytest.mark.parametrize("jobs", [0, -1, "2", True])
def test_a_wrong_number_of_jobs(suite, jobs):
    with pytest.raises(compat.CompatError, match="jobs must be"):
        compat.frame(suite, jobs=jobs)


def test_parquet_refuses_too_many_columns_and_points_to_what_works(cli, tmp_path):
    limit = 4000
    keys = [{f"key{row}_{n}": n for n in range(limit // 10)} for row in range(11)]
    run = make_run(tmp_path / "run", [asked(n, instance={"data": d}) for n, d in enumerate(keys)])

    refused = cli("export", run, "--out", tmp_path / "out.parquet")

    assert (refused.exit_code, [path.name for path in tmp_path.iterdir()]) == (2, ["run"])
    for words in (f"{limit:,} columns", "--columns", "JSON Lines"):
        assert words in refused.stderr
    assert cli("export", run, "--out", tmp_path / "a.parquet", "--columns", "input").exit_code == 0
    assert cli("export", run, "--out", tmp_path / "out.jsonl").exit_code == 0


def test_too_many_columns_for_parquet_are_refused_before_the_next_run_is_read(tmp_path):
    for name in "abc":
        data = {f"{name}{number}": number for number in range(2500)}
        make_run(tmp_path / name, [asked(name, instance={"data": data})], [scored(name, f1=1)])
    read = []

    def score(record):
        read.append(record.request_state.instance.id)

    with pytest.raises(compat.CompatError, match="limit for Parquet"):
        compat.export(tmp_path, tmp_path / "out.parquet", metric=score)

    assert len(read) == 2


@pytest.mark.usefixtures("small_row_groups")
def test_parquet_keeps_a_column_that_only_some_row_groups_have(cli, suite, tmp_path):
    for name in ("out.parquet", "out.jsonl"):
        cli("export", suite, "--out", tmp_path / name)

    file = pyarrow.parquet.ParquetFile(tmp_path / "out.parquet")
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert file.num_row_groups > 3
    assert file.read().to_pylist() == [dict.fromkeys(file.schema.names) | row for row in rows]


def test_an_export_removes_the_draft_of_a_killed_one_and_not_of_a_live_one(tmp_path):
    run, out = make_run(tmp_path / "run", [asked("a")]), tmp_path / "out"
    out.mkdir()
    code = "import compat, os, sys; compat.export(*sys.argv[1:], metric=lambda record: os._exit(9))"
    assert subprocess.run([sys.executable, "-c", code, run, out / "killed.csv"]).returncode == 9
    (abandoned,) = out.iterdir()

    def export_meanwhile(record):
        (live,) = out.iterdir()
        compat.export(run, out / "inner.csv")
        return live != abandoned and live.exists()

    compat.export(run, out / "outer.jsonl", metric=export_meanwhile)

    assert json.loads((out / "outer.jsonl").read_text())["stats.export_meanwhile"] == 1
    assert sorted(path.name for path in out.iterdir()) == ["inner.csv", "outer.jsonl"]
