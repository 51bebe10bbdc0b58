"""A file that would take all memory, or kill its worker, fails by itself."""

import gzip
import json
import os
import resource
import subprocess
import sys

import dask
import distributed
import pytest

import compat
from tests.migrate.step_files import function_step
from tests.support import COMMAND, copy_run, read, run_of, tree, write


def run_capped(megabytes, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

    command = [*COMMAND, *map(str, arguments), "--format", "json"]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)


@pytest.fixture(scope="module")
def suite_with_a_bomb(tmp_path_factory):
    root = tmp_path_factory.mktemp("in")
    copy_run("0.5.16", root / "good")
    with gzip.open(copy_run("0.5.16", root / "bad") / "scenario_state.json", "wb", 1) as bomb:
        bomb.writelines([b'{"request_states": [{"x": [', *[b"[]," * 500_000] * 100, b"[]]}]}"])
    return root


@pytest.mark.parametrize(
    ("megabytes", "command", "cause"),
    [
        (300, ["check", "-j1"], "more than the limit of 4,000,000 values"),
        (300, ["migrate", "--out", "out"], "more than the limit of 4,000,000 values"),
        (300, ["export", "--out", "table.jsonl"], "more than the limit of 4,000,000 values"),
        (100, ["check", "-j1"], "not enough memory"),
    ],
)
def test_a_small_gzip_of_a_huge_record(
    suite_with_a_bomb, megabytes, command, cause, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)

    result = run_capped(megabytes, *command, suite_with_a_bomb)

    assert (result.returncode, result.stdout.count(cause)) == (1, 1), result.stderr
    report = json.loads(result.stdout)
    assert report.get("runs") == 1 or report["summary"]["files"] == 16


def test_lifting_from_reference_texts_needs_no_more_memory_for_a_larger_file(tmp_path):
    spec = read(run_of("0.5.16") / "run_spec.json")
    spec["scenario_spec"]["class_name"] = (
        "helm.benchmark.scenarios.harm_bench_scenario.HarmBenchScenario"
    )
    write(tmp_path / "in" / "run_spec.json", spec)

    def instance(index, text):
        references = [{"output": {"text": text}, "tags": []}]
        return {"input": {"text": "q"}, "references": references, "id": f"id{index}"}

    perturbed = instance(7, "rewritten") | {"perturbation": {"name": "gender"}}
    originals = [instance(index, f"{index} " * 20_000) for index in range(1500)]
    size = write(tmp_path / "in" / "instances.json", [perturbed, *originals]).stat().st_size

    result = run_capped(
        80, "migrate", tmp_path / "in", "--out", tmp_path / "out", "--lift-data", "-j1"
    )

    assert (size > 120e6, result.returncode) == (True, 0), result.stdout + result.stderr
    with open(tmp_path / "out" / "instances.json") as output:
        assert '"semantic_category": "7 7 7' in output.read(1000)


@pytest.fixture
def suite(tmp_path):
    for name in ("a", "b", "deadly"):
        spec = read(copy_run("0.5.16", tmp_path / "in" / name) / "run_spec.json")
        write(tmp_path / "in" / name / "run_spec.json", spec | {"name": name})
    return tmp_path / "in"


def assert_the_deadly_file_fails_alone(suite, **workers):
    kill = "if node['name'] == 'deadly': import os; os.kill(os.getpid(), 9)"
    steps = function_step(suite.parent, "RunSpec", kill)

    report = compat.migrate(suite, suite.parent / "out", steps=steps, **workers)

    (failed,) = [file for file in report.files if file.error]
    assert (failed.file, "died" in failed.error.message) == (f"{suite}/deadly/run_spec.json", True)
    assert tree(suite.parent / "out").keys() == tree(suite).keys() - {"deadly/run_spec.json"}


def test_a_file_that_kills_its_process_fails_alone(suite):
    assert_the_deadly_file_fails_alone(suite, jobs=2)


class KillsItsWorker(compat.RunFolder):
    def __reduce__(self):
        return os._exit, (1,)


def test_a_table_that_would_lack_a_run_that_kills_its_process_is_an_error(suite):
    runs = list(compat.find_runs(suite))
    runs[-1].__class__ = KillsItsWorker

    with pytest.raises(compat.CompatError, match="died twice"):
        compat.summarize(runs, metric="exact_match", jobs=2)


def test_a_file_that_keeps_killing_its_dask_worker_fails_alone(suite):
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as local,
    ):
        assert_the_deadly_file_fails_alone(suite, scheduler=local.scheduler_address)


def test_a_script_without_a_main_guard_is_told_so(tmp_path):
    script = f"import compat; compat.migrate({str(run_of('0.1.0'))!r}, dry_run=True, jobs=2)"
    (tmp_path / "script.py").write_text(script)

    result = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True
    )

    # It may not be the last line, since multiprocessing can warn of a half-started worker's locks.
    assert "CompatError: the worker processes could not start" in result.stderr
