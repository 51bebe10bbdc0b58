import gc
import gzip
import io
import os
import shutil
import stat
import tarfile
import tempfile
import zipfile
from unittest.mock import Mock

import pytest

import compat
from tests.storage.outputs import AWKWARD, names_of
from tests.support import copy_run, run_of, tree

V2 = [("v2", "qa:model=b"), ("v2", AWKWARD)]
SPEC = (run_of("0.5.16") / "run_spec.json").read_bytes()


def tar_of(path, content):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, value in content.items():
            info = tarfile.TarInfo(name)
            if isinstance(value, bytes):
                info.size = len(value)
            else:
                info.type, info.linkname = value
            archive.addfile(info, io.BytesIO(value) if info.isfile() else None)
    return path


@pytest.mark.parametrize(
    ("kind", "spelling"),
    [
        ("tar", "{path}/runs/v2"),
        ("bztar", "file://{path}/runs/v2/"),
        ("xztar", "tar://runs/v2::{path}"),
        ("zip", "zip://runs/v2::file://{path}"),
        ("zip", "zip:///runs/v2::{url}"),
        ("gztar", "{url}/runs/v2?sig=1"),
        ("zip", "zip://runs/v2::{unnamed}"),
        ("gztar", "tar://runs/v2::simplecache::{unnamed_url}"),
    ],
)
def test_every_spelling_of_a_folder_in_an_archive(kind, spelling, local, web, tmp_path):
    path = shutil.make_archive(tmp_path / "old", kind, local, "runs/v2")
    unnamed = shutil.copy(path, tmp_path / "a::b")
    name = os.path.basename(path)
    web.files = dict.fromkeys((name, "download"), (tmp_path / name).read_bytes())
    places = {"url": f"{web.url}/{name}", "unnamed_url": f"{web.url}/download?id=1"}

    runs = list(compat.find_runs(spelling.format(path=path, unnamed=unnamed, **places)))

    assert names_of(runs) == V2
    assert compat.open_run(runs[1].path).stats == runs[0].stats


def test_a_chained_url_may_name_a_run_with_two_colons(local, tmp_path, monkeypatch):
    shutil.make_archive(tmp_path / "old", "zip", local)
    monkeypatch.chdir(tmp_path)

    assert compat.load(f"zip://runs/v2/{AWKWARD}/run_spec.json::old.zip").name == AWKWARD
    assert len(list(compat.find_runs(["zip::old.zip", "old.zip/releases/r1"]))) == 4
    with pytest.raises(compat.CompatError, match="names no archive"):
        compat.find_runs("zip://runs")


def test_an_archive_of_one_run_is_that_run(tmp_path):
    copy_run("0.5.16", tmp_path / "in" / "qa")
    archive = shutil.make_archive(tmp_path / "one", "zip", tmp_path / "in")

    assert compat.open_run(archive).path == f"{archive}/qa"


def test_an_archive_inside_a_tree_is_only_a_file(tmp_path):
    archive = shutil.make_archive(tmp_path / "in" / "data", "zip", run_of("0.1.0"))
    copy_run("0.5.16", tmp_path / "in" / "folder.zip")

    report = compat.migrate(tmp_path / "in", tmp_path / "out")

    assert tree(tmp_path / "out") == tree(tmp_path / "in")
    assert [file.file for file in report.files if file.status == "copied"] == [archive]


def test_a_compressed_tar_is_unpacked_once_for_all_processes(local, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "old", "gztar", local, "runs/v1")
    monkeypatch.setattr(gzip, "GzipFile", unpack := Mock(wraps=gzip.GzipFile))
    compat.migrate(archive, tmp_path / "alone")
    # Workers that unpacked it for themselves would now fail.
    status = os.stat(archive)
    with open(archive, "r+b") as stream:
        stream.write(bytes(100))
    os.utime(archive, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert compat.migrate(archive, tmp_path / "together", jobs=2).ok

    assert tree(tmp_path / "together") == tree(tmp_path / "alone")
    assert unpack.call_count == 1


def test_the_unpacked_copy_is_deleted_and_a_new_archive_is_read_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    for count in range(20):
        content = b"[" + b",".join([b'{"name": {"name": "a"}}'] * count) + b"]"
        archive = tar_of(tmp_path / "old.tar.gz", {"stats.json": content})
        assert len(compat.load(archive / "stats.json")) == count

    gc.collect()
    # The archive itself, and the copies of the last few versions.
    assert 2 <= len(os.listdir(tmp_path)) < 10


def test_no_member_escapes_the_destination(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "secret").write_text("secret")
    archive = tar_of(
        tmp_path / "old.tar",
        {
            "./v1/qa/run_spec.json": SPEC,
            "../outside/a": b"a",
            "v1/../../outside/b": b"b",
            f"{outside}/c": b"c",
            "door": (tarfile.SYMTYPE, str(outside)),
            "door/d": b"d",
            "up": (tarfile.SYMTYPE, "../outside"),
            "circle": (tarfile.SYMTYPE, "circle"),
            "hard": (tarfile.LNKTYPE, str(outside / "secret")),
            "pipe": (tarfile.FIFOTYPE, ""),
            "latest": (tarfile.SYMTYPE, "v1/qa/.."),
            "v1/copy/run_spec.json": (tarfile.LNKTYPE, "./v1/qa/run_spec.json"),
        },
    )

    report = compat.migrate(archive, tmp_path / "out")

    assert tree(outside) == {"secret": b"secret"}
    assert report.counts == {"unchanged": 2, "copied": 3, "skipped": 7}
    assert tree(tmp_path / "out") == {
        "v1/qa/run_spec.json": SPEC,
        "v1/copy/run_spec.json": SPEC,
        f"{outside}/c".lstrip("/"): b"c",
        "door/d": b"d",
    }
    assert [path.name for path in (tmp_path / "out").iterdir() if path.is_symlink()] == ["latest"]
    assert os.readlink(tmp_path / "out" / "latest") == "v1"


def test_a_zip_from_windows_or_macos_with_a_link_and_an_escape(tmp_path):
    link = zipfile.ZipInfo("latest")
    link.external_attr = stat.S_IFLNK << 16
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.writestr("v1\\qa\\run_spec.json", SPEC)
        archive.writestr("__MACOSX/v1/qa/._run_spec.json", b"\0")
        archive.writestr("..\\escaped", b"")
        archive.writestr(link, "v1")

    assert [run.suite for run in compat.find_runs(tmp_path / "old.zip")] == ["v1"]
    assert [run.suite for run in compat.find_runs(tmp_path / "old.zip" / "latest")] == ["v1"]
    assert compat.migrate(tmp_path / "old.zip", tmp_path / "out").counts["skipped"] == 1
    assert sorted(os.listdir(tmp_path)) == ["old.zip", "out"]


def test_damage_in_a_zip_stays_in_its_member(tmp_path, cli):
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.writestr("a/run_spec.json", SPEC)
        archive.writestr("b/run_spec.json", SPEC)
        archive.writestr("c/run_spec.json", SPEC)
        archive.getinfo("c/run_spec.json").flag_bits |= 1
    content = (tmp_path / "old.zip").read_bytes()
    (tmp_path / "old.zip").write_bytes(content.replace(b"model1", b"model2", 1))

    files = cli("check", tmp_path / "old.zip", report=True).report["files"]

    assert [file["verdict"] for file in files] == ["unreadable", "ok", "unreadable"]
    assert "damaged" in files[0]["problems"][0]["message"]
    assert "password" in files[2]["problems"][0]["message"]


@pytest.mark.parametrize(
    ("name", "size"),
    [("old.tar", 1024), ("old.tar", 1100), ("old.tar", 2000), ("old.tar.gz", -4), ("old.zip", 0)],
)
def test_an_archive_that_is_cut_off_is_refused_whole(name, size, tmp_path, cli):
    archive = tar_of(tmp_path / name, {"a/stats.json": b"[]", "b/run_spec.json": SPEC})
    archive.write_bytes(archive.read_bytes()[:size])

    result = cli("check", archive)

    assert result.exit_code == 2
    assert f"{archive}: the archive is damaged, cut off" in result.stderr


@pytest.mark.parametrize("name", ["old.tar", "old.tar.gz", "old.zip"])
def test_two_archives_joined_into_one_file_are_refused(name, tmp_path, cli):
    def packed(run):
        if name != "old.zip":
            return tar_of(tmp_path / name, {f"{run}/run_spec.json": SPEC}).read_bytes()
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(f"{run}/run_spec.json", SPEC)
        return (tmp_path / name).read_bytes()

    (tmp_path / name).write_bytes(packed("a") + packed("b"))

    result = cli("check", tmp_path / name)

    assert (result.exit_code, "files were joined" in result.stderr) == (2, True)


@pytest.mark.parametrize("zeroed", [(0, 512), (1024, 1536), (1024, 2048), (2048, 2560)])
def test_a_tar_with_a_zeroed_header_is_refused(zeroed, tmp_path):
    archive = tar_of(tmp_path / "old.tar", {f"{run}:/stats.json": b"[]" for run in "abc"})
    content = bytearray(archive.read_bytes())
    content[slice(*zeroed)] = bytes(zeroed[1] - zeroed[0])
    archive.write_bytes(content)

    with pytest.raises(compat.CompatError, match="a header is damaged"):
        list(compat.find_runs(archive))


@pytest.mark.parametrize("zeros_from", [512 + 10240, 5000, 2 * (512 + 10240)])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_tar_whose_second_half_is_zeros_is_refused(zeros_from, pack, tmp_path):
    members = {f"{run}:/stats.json": b"[]".ljust(10240) for run in "abcd"}
    archive = tar_of(tmp_path / "old.tar", members)
    content = archive.read_bytes()
    archive.write_bytes(pack(content[:zeros_from].ljust(len(content), b"\0")))

    with pytest.raises(compat.CompatError, match=r"damaged: its last [\d,]+ bytes are zeros"):
        compat.find_runs(archive)


@pytest.mark.parametrize("record", [512, 10240, 1 << 16])
@pytest.mark.parametrize("size", [2, 8704, 9216, 9728])
def test_the_padding_of_a_tar_is_no_damage(record, size, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tarfile, "RECORDSIZE", record)
        archive = tar_of(tmp_path / "old.tar", {"a:/stats.json": b"[]".ljust(size)})

    assert compat.load(archive / "a:" / "stats.json") == []


def test_a_zip_whose_table_misnames_a_member_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.writestr("qa/run_spec.json", SPEC)
    start, _, end = (tmp_path / "old.zip").read_bytes().rpartition(b"run_spec")
    (tmp_path / "old.zip").write_bytes(start + b"run_spek" + end)

    with pytest.raises(compat.CompatError, match="table does not match its members"):
        compat.find_runs(tmp_path / "old.zip")


@pytest.mark.parametrize("offset", [b"\xff\xff\xff\x7f", b"\5\0\0\0"])
def test_a_zip_whose_table_misplaces_and_misnames_a_member_is_refused(offset, tmp_path):
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.writestr("qa:a/stats.json", "[]")
        archive.writestr("qa:b/stats.json", "[]")
    start, _, end = (tmp_path / "old.zip").read_bytes().rpartition(b"qa:b")
    (tmp_path / "old.zip").write_bytes(start[:-4] + offset + b"xxxb" + end)

    with pytest.raises(compat.CompatError, match="table does not match its members"):
        compat.find_runs(tmp_path / "old.zip")


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
@pytest.mark.parametrize("zeroed", [(512, 1024), (512, 513), (517, 519), (560, 564), (600, 1024)])
def test_a_tar_with_a_damaged_long_name_is_refused(form, zeroed, tmp_path):
    path, name = tmp_path / "old.tar", "qa:" + "é" * 60
    with tarfile.open(path, "w", format=form) as archive:
        archive.addfile(tarfile.TarInfo(f"{name}/stats.json"))
    assert [os.path.basename(run.path) for run in compat.find_runs(path)] == [name]
    content = bytearray(path.read_bytes())
    content[slice(*zeroed)] = bytes(zeroed[1] - zeroed[0])
    (tmp_path / "damaged.tar").write_bytes(content)

    with pytest.raises(compat.CompatError, match="the archive is damaged"):
        compat.find_runs(tmp_path / "damaged.tar")


def test_a_zip_name_in_utf8_needs_no_flag_and_an_old_one_keeps_its_code_page(tmp_path):
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.writestr("qa:topic=cafXX/run_spec.json", SPEC)
        archive.writestr("qa:topic=thY/run_spec.json", SPEC)
    content = (tmp_path / "old.zip").read_bytes().replace(b"cafXX", "café".encode())
    (tmp_path / "old.zip").write_bytes(content.replace(b"thY", "thé".encode("cp437")))

    assert compat.migrate(tmp_path / "old.zip", tmp_path / "out").ok

    assert sorted(os.listdir(tmp_path / "out")) == ["qa:topic=café", "qa:topic=thé"]


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_a_backslash_in_a_name_is_kept(kind, tmp_path):
    copy_run("0.5.16", tmp_path / "in" / "qa:stop=\\n")
    (tmp_path / "in" / "a\\b.txt").write_text("notes")

    compat.migrate(shutil.make_archive(tmp_path / "old", kind, tmp_path / "in"), tmp_path / "out")

    assert tree(tmp_path / "out") == tree(tmp_path / "in")


def test_a_remote_archive_takes_few_requests_and_a_new_one_is_read_anew(local, web, tmp_path):
    for suite in ("v1", "v2"):
        archive = shutil.make_archive(tmp_path / "old", "zip", local, f"runs/{suite}")
        web.files, web.requests = {"old.zip": (tmp_path / archive).read_bytes()}, []

        runs = list(compat.find_runs(f"{web.url}/old.zip"))

        assert [(run.suite, bool(run.stats)) for run in runs] == [(suite, True)] * 2
        assert len(web.requests) == 2


def test_nothing_is_written_into_an_archive(tmp_path, cli):
    archive = tar_of(tmp_path / "old.tar", {"qa/run_spec.json": SPEC})

    assert "to an archive" in cli("migrate", archive, "--in-place").stderr
    assert "to an archive" in cli("migrate", run_of("0.1.0"), "--out", archive / "qa").stderr
    assert "no such file" in cli("check", archive / "absent").stderr
    with pytest.raises(compat.CompatError, match="to an archive"):
        compat.dump([], archive / "stats.json")
    with pytest.raises(compat.CompatError, match="no such file"):
        compat.load(archive / "stats.json")
