"""`--out runs.zip` writes an archive, whole or not at all."""

import os
import shutil
import zipfile

import fsspec
import pytest

import compat
from tests.support import copy_run, tree, write


def unpacked(archive):
    shutil.unpack_archive(archive, folder := archive.parent.parent / f"from {archive.name}")
    return tree(folder)


pytestmark = pytest.mark.filterwarnings("ignore:Python 3.14 will:DeprecationWarning")


@pytest.fixture
def run(tmp_path):
    return copy_run("0.1.0", tmp_path / "in" / "v1" / "qa:topic=été")


@pytest.mark.parametrize("suffix", ["zip", "tar.gz", "tgz", "tar", "tar.bz2", "tar.xz"])
def test_the_archive_holds_what_the_folder_would(suffix, run, tmp_path, cli):
    archive = tmp_path / "new" / f"runs.{suffix}"
    compat.migrate(run.parent, tmp_path / "folder")

    assert cli("migrate", run.parent, "--out", archive).exit_code == 0

    assert unpacked(archive) == tree(tmp_path / "folder")
    assert os.listdir(archive.parent) == [archive.name]
    assert [found.spec for found in compat.find_runs(archive)] == [compat.open_run(run).spec]


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
def test_an_archive_gains_runs_as_a_folder_does(suffix, output, tmp_path):
    archive = tmp_path / "new" / f"runs.{suffix}"
    compat.migrate(output, archive, model="a")
    first = archive.stat()

    assert set(compat.migrate(output, archive, model="a").counts) == {"done", "skipped"}
    assert archive.stat().st_ino == first.st_ino
    assert compat.migrate(output, archive, model="c").ok

    for model in "ac":
        compat.migrate(output, tmp_path / "folder", model=model)
    assert unpacked(archive) == tree(tmp_path / "folder")


def test_an_archive_with_runs_that_kept_a_field_takes_no_drop_of_it(output, tmp_path):
    archive = tmp_path / "runs.zip"
    compat.migrate(output, archive, model="a")
    before = archive.read_bytes()

    assert not compat.migrate(output, archive, model="c", drop="GeneratedOutput.tokens").ok
    assert archive.read_bytes() == before


def test_a_folder_of_that_name_stays_a_folder(run, tmp_path):
    (tmp_path / "runs.zip").mkdir()

    for out in f"{tmp_path}/runs.zip", f"{tmp_path}/other.zip/":
        assert compat.migrate(run, out).ok
        assert os.path.isfile(os.path.join(out, "stats.json"))


def test_a_foreign_file_the_source_and_a_dry_run_are_left_alone(run, tmp_path):
    (tmp_path / "theirs.zip").write_text("mine")
    compat.migrate(run, tmp_path / "ours.zip")
    before = tree(tmp_path)

    with pytest.raises(compat.CompatError, match="already there"):
        compat.migrate(run, tmp_path / "theirs.zip")
    for source, out in (run, run / "a.zip"), (tmp_path / "ours.zip", tmp_path / "ours.zip"):
        with pytest.raises(compat.CompatError, match="inside one another"):
            compat.migrate(source, out)
    assert compat.migrate(run, tmp_path / "new" / "runs.zip", dry_run=True).ok

    assert tree(tmp_path) == before
    assert not (tmp_path / "new").exists()


def test_a_failed_file_does_not_cost_the_earlier_archive(run, tmp_path):
    archive = tmp_path / "new" / "runs.zip"
    compat.migrate(run, archive)
    whole = archive.read_bytes()
    (run / "stats.json").write_text("[")

    assert compat.migrate(run, archive).counts["failed"] == 1
    assert archive.read_bytes() == whole
    archive.unlink()
    for _ in range(2):
        assert not compat.migrate(run, archive).ok
    assert unpacked(archive).keys() == tree(run).keys() - {"stats.json"}


def test_an_interrupted_packing_leaves_nothing(run, tmp_path, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(zipfile.ZipFile, "write", interrupted)

    with pytest.raises(KeyboardInterrupt):
        compat.migrate(run, tmp_path / "new" / "runs.zip")
    assert os.listdir(tmp_path / "new") == []


def test_links_are_read_through_or_named(run, tmp_path):
    (run.parent.parent / "latest").symlink_to("v1")
    (run / "notes.txt").symlink_to(write(tmp_path / "notes.txt", "high tide"))

    report = compat.migrate(tmp_path / "in", tmp_path / "new" / "runs.tar.gz")

    assert report.counts["skipped"] == 1
    assert unpacked(tmp_path / "new" / "runs.tar.gz")[f"v1/{run.name}/notes.txt"] == b'"high tide"'


def test_a_name_that_a_zip_cannot_hold_is_an_error(run, tmp_path):
    (run / os.fsdecode(b"\xff.txt")).touch()

    report = compat.migrate(run, tmp_path / "runs.zip")

    assert "write a .tar.gz" in next(file.error.message for file in report.files if file.error)
    assert not (tmp_path / "runs.zip").exists()


def test_an_archive_may_go_to_a_bucket(run, tmp_path):
    url = f"memory://{tmp_path.name}/runs.zip"

    assert compat.migrate(run, url).ok

    assert fsspec.filesystem("memory").cat_file(url).startswith(b"PK")
    assert compat.open_run(url).spec == compat.open_run(run).spec
