"""Kills, full disks, rivals and symbolic links."""

import os
import resource
import shutil
import signal
import subprocess
import time

import pytest

import compat
from compat.migrate import content as contents
from compat.storage.atomic import TEMPORARY_SUFFIX, Draft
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
    return list(folder.glob(f"*/.*{TEMPORARY_SUFFIX}"))


def assert_each_file_is_whole(folder, archive):
    _, old, new = archive
    for name, content in tree(folder).items():
        if name.endswith(".json"):
            assert content in (old[name], new[name])
        elif not name.endswith(TEMPORARY_SUFFIX):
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


def test_the_draft_of_a_live_writer_is_not_swept_away(tmp_path):
    run = copy_run("0.1.0", tmp_path / "run")
    (run / f".dead{TEMPORARY_SUFFIX}").touch()

    with Draft(str(run / "other.json"), like=str(run / "stats.json")) as draft:
        compat.migrate(run, in_place=True)

        assert os.path.exists(draft.path)
        assert not (run / f".dead{TEMPORARY_SUFFIX}").exists()


def test_in_place_no_link_leads_a_write_out_of_the_tree(tmp_path):
    outside, root = copy_run("0.1.0", tmp_path / "outside"), tmp_path / "tree"
    run = copy_run("0.1.0", root / "run")
    (root / "linked").symlink_to(outside)
    (run / "run_spec.json").unlink()
    (run / "run_spec.json").symlink_to(outside / "run_spec.json")
    (run / "scenario.json.orig").symlink_to(outside / "new.json")
    before = tree(outside)

    report = compat.migrate(root, in_place=True)

    assert tree(outside) == before
    skipped = [file.file for file in report.files if file.status == "skipped"]
    assert skipped == [str(root / "linked"), str(run / "run_spec.json")]


def test_no_link_in_the_destination_leads_a_write_out_of_it(tmp_path):
    outside, out = tmp_path / "outside", tmp_path / "out"
    for name in "ab":
        copy_run("0.1.0", tmp_path / "in" / name / "run")
    (out / "b" / "run").mkdir(parents=True)
    outside.mkdir()
    (out / "a").symlink_to(outside)
    (out / "b" / "run" / "stats.json").symlink_to(outside / "stats.json")

    report = compat.migrate(tmp_path / "in", out)

    assert os.listdir(outside) == []
    assert report.counts["failed"] == 8


def test_the_mirror_keeps_links_and_reads_through_linked_run_files(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    run = copy_run("0.1.0", source / "v1" / "qa")
    (source / "latest").symlink_to(source / "v1")
    (run / "run_spec.json").rename(tmp_path / "blob")
    (run / "run_spec.json").symlink_to(tmp_path / "blob")
    os.mkfifo(source / "pipe")

    reports = [compat.migrate(source, out) for _ in range(2)]

    assert all(report.ok for report in reports)
    assert os.readlink(out / "latest") == "v1"
    assert "num_trials" in (out / "v1" / "qa" / "run_spec.json").read_text()
    assert "num_trials" not in (tmp_path / "blob").read_text()


@pytest.mark.parametrize("name", ["scenario_state.json", "notes.txt"])
@pytest.mark.parametrize("change", ["cut off", "rewritten", "cut off and put back"])
def test_no_copy_is_published_of_a_source_that_changes(name, change, tmp_path, monkeypatch):
    source = write(tmp_path / "in" / name, long_state("0.5.16", 1500))
    write(tmp_path / "in" / "stats.json", [])
    whole, status = source.read_bytes(), source.stat()
    copy = contents.stored_chunks

    def copy_while_it_changes(location, advance=None):
        chunks = copy(location, advance)
        yield next(chunks)
        if location == str(source):
            source.write_bytes(whole.upper() if change == "rewritten" else whole[: 1 << 20])
        yield from chunks
        if location == str(source) and change == "cut off and put back":
            source.write_bytes(whole)
            os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))

    monkeypatch.setattr(contents, "stored_chunks", copy_while_it_changes)

    report = compat.migrate(tmp_path / "in", tmp_path / "out")

    (failed,) = [each for each in report.files if each.error]
    assert "it changed while it was being migrated" in failed.error.message
    assert list(tree(tmp_path / "out")) == ["stats.json"]
