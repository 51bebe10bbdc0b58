import gzip
import signal
import subprocess
import threading

import pytest
import s3fs

import compat
from tests.support import COMMAND, copy_run, long_state, run_of, tree, write

RUN = "runs/v1/qa:model=a,n=[1]*"


def stored(s3, root):
    prefix = root.removeprefix("s3://") + "/"
    return {path.removeprefix(prefix): s3.cat_file(path) for path in s3.find(root)}


def upload(s3, files, root):
    for name, content in files.items():
        s3.pipe_file(f"{root}/{name}", content)


def test_between_buckets_and_disk_the_result_is_the_local_one(s3_server, bucket, tmp_path):
    run = copy_run("0.1.0", tmp_path / "in" / RUN)
    (run / "stats.json").write_bytes(gzip.compress((run / "stats.json").read_bytes()))
    (run / "empty.log").touch()
    # Large enough for an upload in several parts.
    write(run / "scenario_state.json", long_state("0.1.0", 12_000))
    compat.migrate(tmp_path / "in", tmp_path / "expected")
    upload(s3_server, tree(tmp_path / "in"), f"{bucket}/in")

    subprocess.run(
        [*COMMAND, "migrate", f"{bucket}/in", "--out", f"{bucket}/out", "-j2"], check=True
    )
    assert compat.migrate(f"{bucket}/in/", tmp_path / "down").ok
    assert compat.migrate(tmp_path / "in", f"{bucket}/up").ok

    expected = tree(tmp_path / "expected")
    assert stored(s3_server, f"{bucket}/out") == expected
    assert stored(s3_server, f"{bucket}/up") == expected
    assert tree(tmp_path / "down") == expected
    assert set(compat.migrate(f"{bucket}/in", f"{bucket}/out").counts) == {"done"}


def test_in_place_keeps_the_originals(s3_server, bucket):
    original = tree(run_of("0.1.0"))
    upload(s3_server, original, bucket)

    assert compat.migrate(bucket, in_place=True).counts["migrated"] == 4

    after = stored(s3_server, bucket)
    assert {name: after.get(f"{name}.orig", after[name]) for name in original} == original
    assert after["run_spec.json"] != original["run_spec.json"]


def test_foreign_objects_stay_and_a_destination_in_the_source_is_refused(s3_server, bucket, cli):
    upload(s3_server, tree(run_of("0.1.0")), f"{bucket}/in")
    upload(s3_server, {"stats.json": b"mine"}, f"{bucket}/out")

    assert cli("migrate", f"{bucket}/in", "--out", f"{bucket}/out").exit_code == 1
    assert s3_server.cat_file(f"{bucket}/out/stats.json") == b"mine"
    assert cli("migrate", f"{bucket}/in", "--out", f"{bucket}/in/new").exit_code == 2


def test_every_reader_takes_a_url(s3_server, bucket, cli):
    upload(s3_server, tree(run_of("0.1.0")), f"{bucket}/{RUN}")

    (run,) = compat.find_runs(bucket)
    compat.dump(run.spec, f"{bucket}/copy/run_spec.json")

    assert run.stats == compat.open_run(run_of("0.1.0")).stats
    assert compat.load(f"{bucket}/copy/run_spec.json") == run.spec
    assert cli("check", bucket).exit_code == 0
    assert cli("diff", run.path, run_of("0.1.0")).exit_code == 0
    assert cli("export", run.path, "--out", f"{bucket}/table.parquet").exit_code == 0
    assert "no such file" in cli("check", f"{bucket}/absent").stderr


@pytest.fixture
def drop_credentials(monkeypatch):
    def drop():
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        s3fs.S3FileSystem.clear_instance_cache()

    yield drop
    s3fs.S3FileSystem.clear_instance_cache()


def test_a_public_bucket_needs_no_credentials(s3_server, bucket, drop_credentials):
    for name, content in tree(run_of("0.1.0")).items():
        s3_server.pipe_file(f"{bucket}/{RUN}/{name}", content, ACL="public-read")
    s3_server.pipe_file(f"{bucket}/stats.json", b"[]", ACL="private")
    drop_credentials()

    (run,) = compat.find_runs(f"{bucket}/runs")

    assert run.stats == compat.open_run(run_of("0.1.0")).stats
    with pytest.raises(compat.CompatError, match="no AWS credentials were found"):
        compat.load(f"{bucket}/stats.json")


def test_a_name_with_two_colons_is_one_object(s3_server, bucket, tmp_path):
    copy_run("0.5.16", tmp_path / "qa:model=ft:gpt-4o-mini:acme::AbC123")

    assert compat.migrate(tmp_path, f"{bucket}/out").ok

    assert stored(s3_server, f"{bucket}/out") == tree(tmp_path)
    assert len(list(compat.find_runs(bucket))) == 1


@pytest.mark.parametrize("during", ["create_multipart_upload", "upload_part"])
def test_ctrl_c_during_an_upload_stops_and_leaves_nothing(
    s3_server, bucket, cli, tmp_path, monkeypatch, during
):
    # By its name it is the first to be uploaded, and it takes two parts.
    (copy_run("0.5.16", tmp_path / "in") / "a.bin").write_bytes(bytes(17 << 20))
    call = s3fs.S3File._call_s3

    def interrupted(self, method, *arguments, **options):
        if method == during:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return call(self, method, *arguments, **options)

    monkeypatch.setattr(s3fs.S3File, "_call_s3", interrupted)

    result = cli("migrate", tmp_path / "in", "--out", bucket, "-j1")

    assert (result.exit_code, result.stderr) == (2, "helm-compat: interrupted\n")
    assert stored(s3_server, bucket) == {}
    assert s3_server.list_multipart_uploads(bucket.removeprefix("s3://")) == []
