"""A file that would take all memory, or kill its worker, fails by itself."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys

import dask
import distributed
import pytest

from compat import CompatError
from compat.workers import Workers
from tests.support import COMMAND, ROOT, copy_run, read, run_of, write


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


def double_or_die(number, advance):
    if number == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return 2 * number


def results_with_a_killer(workers):
    tasks = [(number, 1) for number in range(2, 5)]
    return dict(workers.run(double_or_die, tasks, lambda number, error: error.reason))


def test_a_task_that_kills_its_process_fails_alone():
    results = results_with_a_killer(Workers(jobs=2))

    assert "died" in results.pop(3)
    assert results == {number: 2 * number for number in range(2, 5) if number != 3}
    with pytest.raises(CompatError, match="died twice"):
        list(Workers(jobs=2).run(double_or_die, [(3, 1), (4, 1)]))


def test_a_task_that_keeps_killing_its_dask_worker_fails_alone(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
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
        results = results_with_a_killer(Workers(scheduler=local.scheduler_address))

    assert "died" in results.pop(3)
    assert results == {number: 2 * number for number in range(2, 5) if number != 3}


def test_a_script_without_a_main_guard_is_told_so(tmp_path):
    script = f"import compat; compat.migrate({str(run_of('0.1.0'))!r}, dry_run=True, jobs=2)"
    (tmp_path / "script.py").write_text(script)

    result = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True
    )

    # It may not be the last line, since multiprocessing can warn of a half-started worker's locks.
    assert "CompatError: the worker processes could not start" in result.stderr


def own_process(task, advance):
    return os.getpid()


def test_no_more_jobs_start_than_cores_are_allowed():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        results = dict(Workers(jobs=None).run(own_process, [(1, 1 << 30), (2, 1 << 30)]))
    finally:
        os.sched_setaffinity(0, allowed)

    assert set(results.values()) == {os.getpid()}
