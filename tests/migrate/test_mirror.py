"""Linked suites, and files that a migration must not pass over in silence."""

import os

import compat
from tests.support import copy_run, run_of, tree, write


def notes_of(report):
    return {
        (os.path.basename(file.file), note.kind) for file in report.files for note in file.notes
    }


def test_check_and_migrate_cover_the_same_files_of_a_linked_suite(tmp_path, cli):
    root, out = tmp_path / "benchmark_output", tmp_path / "out"
    copy_run("0.1.0", tmp_path / "big disk" / "a" / "qa")
    write(tmp_path / "data" / "questions.json", [])
    (root / "runs").mkdir(parents=True)
    (root / "runs" / "a").symlink_to(tmp_path / "big disk" / "a")
    (root / "runs" / "latest").symlink_to("a")
    (root / "data").symlink_to(tmp_path / "data")
    compat.migrate(run_of("0.1.0"), tmp_path / "expected")

    checked = cli("check", root, report=True).report["files"]
    report = compat.migrate(root, out)

    migrated = [file.file for file in report.files if file.status != "copied"]
    assert migrated == [file["file"] for file in checked]
    assert tree(out / "runs" / "a" / "qa") == tree(tmp_path / "expected")
    assert tree(tmp_path / "big disk" / "a" / "qa") == tree(run_of("0.1.0"))
    assert os.readlink(out / "runs" / "latest") == "a"
    assert os.readlink(out / "data") == str(tmp_path / "data")
    assert cli("migrate", root, "--out", tmp_path / "big disk" / "a" / "new").exit_code == 2


def test_the_older_copy_of_a_source_that_broke_is_pointed_out(tmp_path):
    run = copy_run("0.5.16", tmp_path / "in")
    compat.migrate(run, tmp_path / "out")
    (run / "stats.json").write_text("[")
    (run / "scenario.json").unlink()
    (run / "scenario.json").symlink_to("gone")
    (run / "reeval_trajectory.json").write_text("{")

    report = compat.migrate(run, tmp_path / "out")

    assert report.counts["failed"] == 3
    assert notes_of(report) == {("stats.json", "stale"), ("scenario.json", "stale")}
