"""Kills, full disks, and two migrations at once."""

import os
import resource
import shutil
import signal
import subprocess
import time

import pytest

import compat
from tests.storage.outputs import DRAFT_SUFFIX
from tests.support import COMMAND, copy_run, long_state, tree, write


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Enough files to be interrupted among them, with the bytes of each before and after."""
    root = tmp_path_factory.mktemp("archive")
    for index in range(8):
        write(
            root / "in" / f"run{index}" / "scenario_state.json", long_state("0.1.0", 1500 + index)
        )
    compat.migrate(root / "in", root / "out")
    return root / "in", tree(root / "in"), tree(root / "out")


@pytest.fixture(params=["--in-place", "--out"])
def job(request, archive, tmp_path):
    """The command, and the folder that it writes to."""
    source = shutil.copytree(archive[0], tmp_path / "in")
    if request.param == "--in-place":
        return [*COMMAND, "migrate", source, "--in-place"], source
    return [*COMMAND, "migrate", source, "--out", tmp_path / "out"], tmp_path / "out"


def drafts(folder):
    return list(folder.glob(f"*/.*{DRAFT_SUFFIX}"))


def assert_each_file_is_whole(folder, archive):
    _, old, new = archive
    for name, content in tree(folder).items():
        if name.endswith(".json"):
            assert content in (old[name], new[name])
        elif not name.endswith(DRAFT_SUFFIX):
            assert content == old[name.removesuffix(".orig")]


def assert_finished(folder, archive, in_place):
    _, old, new = archive
    backups = {f"{name}.orig": content for name, content in old.items()} if in_place else {}
    assert tree(folder) == new | backups


@pytest.mark.parametrize(
    ("signal_number", "jobs"),
    [(signal.SIGKILL, "1"), (signal.SIGKILL, "2"), (signal.SIGINT, "1"), (signal.SIGINT, "2")],
)
def test_after_a_kill_every_file_is_whole_and_a_second_run_finishes(
    job, archive, signal_number, jobs
):
    command, target = job
    sizes = {target / name: len(content) for name, content in archive[2].items()}

    def finished():
        return {
            path: path.stat().st_ino
            for path, size in sizes.items()
            if path.exists() and path.stat().st_size == size
        }

    with subprocess.Popen([*command, "--jobs", jobs], stderr=subprocess.PIPE, text=True) as process:
        while not (finished() and drafts(target)):
            assert process.poll() is None, "it ended before it could be interrupted"
            time.sleep(0.002)
        process.send_signal(signal_number)
        # This ends only when the workers, which share the pipe, have gone too.
        errors = process.stderr.read()
    assert_each_file_is_whole(target, archive)
    if signal_number == signal.SIGINT:
        assert (process.returncode, errors, drafts(target)) == (2, "helm-compat: interrupted\n", [])
    kept = finished()
    assert len(kept) < len(sizes)

    subprocess.run([*command, "--jobs", "1"], check=True)

    assert_finished(target, archive, "--in-place" in command)
    assert kept.items() <= finished().items()


def test_a_failed_write_loses_nothing(job, archive):
    command, target = job

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    failed = subprocess.run(
        [*command, "-j1"], preexec_fn=limit_file_size, capture_output=True, text=True
    )

    assert (failed.returncode, failed.stdout.count("cannot write"), drafts(target)) == (1, 8, [])
    assert_each_file_is_whole(target, archive)
    subprocess.run([*command, "-j1"], check=True)
    assert_finished(target, archive, "--in-place" in command)


def test_two_migrations_at_once_do_no_harm(job, archive):
    command, target = job

    rivals = [subprocess.Popen([*command, "-j1"]) for _ in range(2)]

    assert [rival.wait() for rival in rivals] == [0, 0]
    assert_finished(target, archive, "--in-place" in command)


def test_what_a_kill_leaves_beside_an_archive_is_removed(tmp_path):
    run = copy_run("0.1.0", tmp_path / "qa")
    write(run / "scenario_state.json", long_state("0.1.0", 3000))
    folder = tmp_path / "new"
    with subprocess.Popen([*COMMAND, "migrate", run, "--out", folder / "runs.zip"]) as process:
        while not list(folder.glob(".*/*.json")):
            assert process.poll() is None, "it ended before it could be killed"
            time.sleep(0.002)
        process.kill()
    assert not (folder / "runs.zip").exists()

    assert compat.migrate(run, folder / "runs.zip").ok
    assert os.listdir(folder) == ["runs.zip"]


def test_two_migrations_at_once_both_add_their_runs_to_an_archive(output, tmp_path):
    command = [*COMMAND, "migrate", output, "--out", tmp_path / "runs.zip", "--model"]

    processes = [subprocess.Popen([*command, model]) for model in "ac"]

    assert [process.wait() for process in processes] == [0, 0]
    assert len(list(compat.find_runs(tmp_path / "runs.zip"))) == 6
