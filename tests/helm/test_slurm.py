"""HELM's Slurm runner hands each run to a new process, as JSON."""

import os

import pytest

from compat import CompatError
from tests.helm.environments import read
from tests.helm.probes import spec

RUNNER = "helm.benchmark.slurm_runner.SlurmRunner"
# A cluster of one: each job has run by the time it is submitted.
CLUSTER = {
    "sbatch": "sh >&2 && echo Submitted batch job 1",
    "scontrol": "echo JobState=COMPLETED",
}


@pytest.mark.newest_only
def test_a_worker_gets_method_args_and_data(enabled, tmp_path):
    for name, script in CLUSTER.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    entry = "record_questions:budget=10,model=simple/model1"
    flags = ("--suite", "s", "-m", 1, "--runner-class-name", RUNNER)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    enabled.run("helm-run", "--run-entries", entry, *flags, cwd=tmp_path, PATH=path)

    (hand_off,) = tmp_path.glob("slurm/*/run_specs/*.json")
    (written,) = tmp_path.glob("benchmark_output/runs/s/*/scenario_state.json")
    for adapter_spec in (read(hand_off)["adapter_spec"], read(written)["adapter_spec"]):
        assert (adapter_spec["args"], adapter_spec["behaves_like"]) == (
            {"budget": 10},
            "generation",
        )
    (state,) = read(written)["request_states"]
    assert state["request"]["prompt"].startswith("pulse: 64\nQuestion:")
    assert state["instance"]["data"]["record"]["patient"] == "P-17"


def test_workers_that_would_drop_args_are_refused(bench):
    with pytest.raises(CompatError, match="run `helm-compat enable`"):
        bench.run(spec("run", args={"a": 1}), runner_class_name=RUNNER)
