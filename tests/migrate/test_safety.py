"""Live drafts, symbolic links, and sources that change."""

import builtins
import io
import os

import pytest

import compat
from tests.storage.outputs import DRAFT_SUFFIX
from tests.support import copy_run, long_state, tree, write


def test_the_draft_of_a_live_writer_is_not_swept_away(tmp_path, monkeypatch):
    run = copy_run("0.1.0", tmp_path / "run")
    (run / f".dead{DRAFT_SUFFIX}").touch()
    fsync = os.fsync

    def migrate_meanwhile(descriptor):
        monkeypatch.setattr(os, "fsync", fsync)
        assert len(list(run.glob(f".*{DRAFT_SUFFIX}"))) == 2
        compat.migrate(run, in_place=True)

    monkeypatch.setattr(os, "fsync", migrate_meanwhile)

    compat.dump([], run / "other.json")

    assert (run / "other.json").read_text() == "[]"
    assert not (run / f".dead{DRAFT_SUFFIX}").exists()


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
    real_open = open

    class Changing(io.FileIO):
        def readinto(self, buffer):
            is_first, count = self.tell() == 0, super().readinto(buffer)
            if is_first:
                source.write_bytes(whole.upper() if change == "rewritten" else whole[: 1 << 20])
            if not count and change == "cut off and put back":
                source.write_bytes(whole)
                os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
            return count

    def open_changing(path, *arguments, **options):
        is_being_copied = path == str(source) and any(tmp_path.glob(f"out/.*{DRAFT_SUFFIX}"))
        if is_being_copied:
            return io.BufferedReader(Changing(path))
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(builtins, "open", open_changing)

    report = compat.migrate(tmp_path / "in", tmp_path / "out")

    (failed,) = [file for file in report.files if file.error]
    assert "it changed while it was being migrated" in failed.error.message
    assert list(tree(tmp_path / "out")) == ["stats.json"]
