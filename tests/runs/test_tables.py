"""Rows, frames, export and the example."""

import csv
import json
import subprocess
import sys

import pyarrow.parquet
import pytest

import compat
from tests.support import EDGE, LEGACY, ROOT, copy_run, long_state, read, run_of, write

FORMULAS = ["=1+1", "+1+A1", "-1-A1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1", "'=1"]


@pytest.fixture
def root(tmp_path):
    """Two runs. Only the last record of the last has data, and odd values."""
    copy_run("0.1.0", tmp_path / "runs" / "a")
    state = long_state("0.5.16", 300)
    last = state["request_states"][-1]
    last["instance"] |= {"id": 7, "data": {"late": {"n": [2**60]}}, "extra_data": {"flag": True}}
    last["result"] = last["result"] | {
        "completions": [{"text": "\ud83d\0", "logprob": float("-inf"), "tokens": []}]
    }
    write(tmp_path / "runs" / "b" / "scenario_state.json", state)
    write(tmp_path / "runs" / "b" / "run_spec.json", read(EDGE / "args-text" / "run_spec.json"))
    return tmp_path / "runs"


def test_data_extra_data_and_args_are_columns_by_path(root):
    first, *_, last = compat.rows(root)

    record = next(compat.open_run(root / "a").records())
    assert first["stats.exact_match"] == next(
        s.mean for s in record.stats if s.name.name == "exact_match"
    )
    assert first["completion"] == record.request_state.result.completions[0].text
    assert (last["data.late.n[0]"], last["extra_data.flag"], last["args.budget"]) == (
        2**60,
        True,
        60,
    )


@pytest.mark.filterwarnings("ignore:the table is empty")
def test_each_table_has_its_grain():
    run = compat.open_run(run_of("0.5.16", "ranked"))
    states = run.load("scenario_state.json").request_states

    sizes = {
        table: len(list(compat.rows(run, table)))
        for table in ("runs", "stats", "instances", "records")
    }

    instances = {state.instance.id for state in states}
    assert sizes == {
        "runs": 1,
        "stats": len(run.stats),
        "instances": len(instances),
        "records": len(states),
    }
    assert len(instances) < len(states)


def test_stats_of_different_perturbations_are_told_apart():
    rows = list(compat.rows(run_of("0.5.16", "perturbed"), "stats"))

    assert len({json.dumps(row) for row in rows}) == len(rows)
    assert any(
        row["perturbation"] == "translate" and row["perturbation.language_code"] for row in rows
    )


def test_stats_of_one_name_merge_by_their_counts(tmp_path):
    run = copy_run("0.5.16", tmp_path / "run")
    record = read(run / "per_instance_stats.json")[0]
    parts = [
        {"name": {"name": "f1"}, "count": n, "sum": total, "mean": total / n}
        for n, total in ((1, 1), (3, 0))
    ]
    write(run / "per_instance_stats.json", [record | {"stats": [part]} for part in parts])

    assert next(compat.rows(run))["stats.f1"] == 0.25


def test_a_frame_keeps_whole_numbers_whole(root):
    frame = compat.frame(root)

    assert frame["data.late.n[0]"].dropna().tolist() == [2**60]
    assert frame["instance_id"].tolist()[-2:] == ["id298", 7]


def test_csv_has_late_columns(cli, root, tmp_path):
    result = cli("export", root, "--out", tmp_path / "out.csv")

    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        first, *_, last = csv.DictReader(file)
    assert (first["data.late.n[0]"], last["data.late.n[0]"]) == ("", str(2**60))
    assert (last["completion"], last["logprob"], last["extra_data.flag"]) == (
        "\\ud83d\\x00",
        "-inf",
        "true",
    )
    assert "note: half a surrogate pair" in result.stdout


def test_json_lines_are_strict(cli, root, tmp_path):
    report = cli("export", root, "--out", tmp_path / "out.jsonl", report=True).report

    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    rows = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert (rows[-1]["logprob"], rows[-1]["completion"]) == ("-Infinity", "\ud83d\0")
    assert rows[:-1] == list(compat.rows(root))[:-1]
    assert (report["runs"], report["rows"]) == (2, len(rows))


def test_parquet_has_a_type_for_each_column(cli, root, tmp_path):
    result = cli("export", root, "--out", tmp_path / "out.parquet")

    last = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()[-1]
    assert (last["data.late.n[0]"], last["extra_data.flag"], last["logprob"]) == (
        2**60,
        True,
        float("-inf"),
    )
    assert last["instance_id"] == "7"
    assert "note: instance_id has values of several types" in result.stdout


def test_no_cell_becomes_a_formula(cli, tmp_path):
    run = copy_run("0.5.16", tmp_path / "run")
    state = long_state("0.5.16", len(FORMULAS))
    for record, text in zip(state["request_states"], FORMULAS, strict=True):
        record["result"] = record["result"] | {
            "completions": [{"text": text, "logprob": -1.5, "tokens": []}]
        }
    write(run / "scenario_state.json", state)

    cli("export", run, "--out", tmp_path / "out.csv")

    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        cells = [(row["completion"], row["logprob"]) for row in csv.DictReader(file)]
    assert cells == [("'" + text, "-1.5") for text in FORMULAS]


def test_a_run_that_breaks_midway_leaves_no_rows_and_exit_1(cli, root, tmp_path):
    state = root / "b" / "scenario_state.json"
    state.write_bytes(state.read_bytes()[:-900])
    copy_run("0.5.16", root / "c")

    result = cli("export", root, "--out", tmp_path / "out.jsonl")

    paths = {json.loads(line)["path"] for line in (tmp_path / "out.jsonl").read_text().splitlines()}
    assert (result.exit_code, paths) == (1, {str(root / "a"), str(root / "c")})
    assert f"error: {state}: $.request_states[299]: the file is cut off" in result.stdout
    with pytest.warns(compat.CompatWarning):
        assert set(compat.frame(root)["path"]) == paths


@pytest.mark.parametrize(("out", "filters"), [("out.xlsx", []), ("out.csv", ["--model", "absent"])])
def test_an_export_that_cannot_run_writes_nothing(cli, tmp_path, out, filters):
    assert cli("export", run_of("0.1.0"), "--out", tmp_path / out, *filters).exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_export_filters_and_tables(cli, tmp_path):
    arguments = "--table", "runs", "--scenario", "qa", "--scenario", "mc"

    report = cli(
        "export", LEGACY / "0.1.0", "--out", tmp_path / "a.csv", *arguments, report=True
    ).report

    assert report["rows"] == 2


def test_the_example_gives_a_table_and_a_plot(tmp_path):
    layouts = ROOT / "examples" / "layouts.toml"
    command = [sys.executable, ROOT / "examples" / "score_by_category.py"]

    output = subprocess.check_output(
        [*command, LEGACY, "exact_match", "answer", layouts], cwd=tmp_path, text=True
    )

    # The corpus's model answers "Yes" to every question.
    assert output.split() == [
        "current_model",
        "simple/model1",
        "data.answer",
        "No",
        "0.0",
        "Yes",
        "1.0",
    ]
    assert (tmp_path / "score_by_category.png").read_bytes().startswith(b"\x89PNG")
