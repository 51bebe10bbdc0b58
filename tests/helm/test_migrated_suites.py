"""Stock HELM 0.5.16 on what a migration and `dump` write."""

import json
import shutil

import compat
from tests.helm.environments import STOCK, read
from tests.support import CORPORA, EDGE, LEGACY, run_of, write

READ_EVERYTHING = """
import pathlib, sys
from typing import List
from helm.benchmark.adaptation.scenario_state import ScenarioState
from helm.benchmark.metrics.metric import PerInstanceStats, Stat
from helm.benchmark.run_spec import RunSpec
from helm.common.codec import from_json
types = {
    "run_spec.json": RunSpec,
    "scenario_state.json": ScenarioState,
    "stats.json": List[Stat],
    "per_instance_stats.json": List[PerInstanceStats],
}
files = [path for path in pathlib.Path(sys.argv[1]).rglob("*.json") if path.name in types]
print(len([from_json(path.read_text(), types[path.name]) for path in files]))
"""


def summarize(folder, check=True):
    return STOCK.run("helm-summarize", "--suite", "old", cwd=folder, check=check)


def without_summaries(folder, names):
    return [name for name in names if name.startswith(("display_", "instances"))]


def gather(suite):
    """One suite with a run of each kind from every era, and the media that they name."""
    runs = [run.path for corpus in (LEGACY, *CORPORA[1:]) for run in compat.find_runs(corpus)]
    for index, path in enumerate([*runs, EDGE / "before-0.1.0"]):
        shutil.copytree(
            path, suite / f"run{index}", ignore=without_summaries, copy_function=shutil.copyfile
        )
        (suite / f"run{index}").chmod(0o755)
    return sorted(suite.iterdir())


def test_stock_helm_cannot_summarize_the_first_release(tmp_path):
    shutil.copytree(run_of("0.1.0"), tmp_path / "benchmark_output" / "runs" / "old" / "qa")

    result = summarize(tmp_path, check=False)

    assert result.returncode != 0
    assert "'str' object does not support item assignment" in result.stderr + result.stdout


def test_stock_helm_summarizes_a_migrated_suite_of_every_era(tmp_path):
    runs = gather(tmp_path / "archive" / "runs" / "old")
    unlisted = read(runs[0] / "run_spec.json")
    unlisted["adapter_spec"]["model"] = "lab/private-7b"
    write(runs[0] / "run_spec.json", unlisted)
    shutil.copytree(LEGACY / "0.5.16" / "media", tmp_path / "media")

    assert compat.migrate(tmp_path / "archive", tmp_path / "benchmark_output", lift_data=True).ok
    summarize(tmp_path)

    suite = tmp_path / "benchmark_output" / "runs" / "old"
    assert len(read(suite / "runs.json")) == len(runs)
    for run in runs:
        asked = {
            record.request_state.instance.input.text for record in compat.open_run(run).records()
        }
        assert {raw["input"]["text"] for raw in read(suite / run.name / "instances.json")} == asked
    assert "simple" in json.dumps(read(suite / "groups" / "boolq.json")).lower()


def test_stock_helm_reads_what_dump_writes(tmp_path):
    written = 0
    for index, run in enumerate(compat.find_runs(LEGACY.parent, on_error=lambda error: None)):
        if run.path == str(EDGE / "early-2024"):
            continue  # Its annotations are a list, which no release reads.
        for name in {
            "run_spec.json",
            "scenario_state.json",
            "stats.json",
            "per_instance_stats.json",
        } & {*run.files}:
            (tmp_path / str(index)).mkdir(exist_ok=True)
            compat.dump(run.load(name), tmp_path / str(index) / name)
            written += 1

    result = STOCK.run_python("-c", READ_EVERYTHING, tmp_path, cwd=LEGACY / "0.5.16")

    assert int(result.stdout.split()[-1]) == written > 200
