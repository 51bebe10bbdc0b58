import socket
import subprocess
import time

import psutil

import compat
from tests.storage.outputs import DRAFT_SUFFIX
from tests.support import COMMAND, EDGE, long_state, run_of, tree, write


def is_writing(worker):
    return any(file.path.endswith(DRAFT_SUFFIX) for file in psutil.Process(worker.pid).open_files())


def test_a_worker_killed_midway_changes_nothing_in_the_output(cluster, tmp_path):
    address, (doomed, _) = cluster
    for index in range(8):
        write(
            tmp_path / "in" / f"run{index}" / "scenario_state.json",
            long_state("0.1.0", 4000 + index),
        )
    command = [*COMMAND, "migrate", "in", "--format", "json", "--out"]
    local = subprocess.check_output([*command, "local"], cwd=tmp_path)

    with subprocess.Popen(
        [*command, "out", "--scheduler", address], cwd=tmp_path, stdout=subprocess.PIPE
    ) as process:
        while not is_writing(doomed):
            assert process.poll() is None, "it ended before a worker could be killed"
            time.sleep(0.002)
        doomed.kill()
        report = process.stdout.read()

    assert (process.returncode, report) == (0, local)
    assert tree(tmp_path / "out") == tree(tmp_path / "local")


def test_check_and_every_option_give_the_local_report(cluster, cli):
    address, _ = cluster
    options = {"dry_run": True, "lift_data": True, "update_class_names": True}

    assert (
        cli("check", EDGE, "--scheduler", address, report=True).report
        == cli("check", EDGE, report=True).report
    )
    assert compat.migrate(EDGE, scheduler=address, **options) == compat.migrate(EDGE, **options)


def test_the_search_for_copies_gives_the_local_report(cluster, tmp_path):
    address, _ = cluster
    run, options = run_of("0.5.16"), {"drop": "Instance.references", "allow_copies": True}

    report = compat.migrate(run, tmp_path / "out", scheduler=address, **options)

    assert report == compat.migrate(run, tmp_path / "local", **options)
    assert tree(tmp_path / "out") == tree(tmp_path / "local")


def test_a_scheduler_that_does_not_answer_is_exit_2(cli):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))

        result = cli("check", EDGE, "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}")

    assert result.exit_code == 2
    assert "cannot reach the Dask scheduler" in result.stderr
