"""A bucket that needs an account is read through the real gcsfs, against a stand-in on loopback."""

import fsspec
import gcsfs
import pytest

import compat
from tests.storage.outputs import benchmark_output, store
from tests.storage.servers import Bucket, serving
from tests.support import tree


@pytest.fixture
def private_bucket(monkeypatch):
    with serving(Bucket()) as server:
        server.files, server.token = benchmark_output(), "secret"
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        monkeypatch.setenv("no_proxy", "*")
        yield server
    gcsfs.GCSFileSystem.clear_instance_cache()


@pytest.mark.parametrize(("gzipped", "configured"), [(True, False), (False, True)])
def test_the_result_is_the_local_one(private_bucket, gzipped, configured, tmp_path, monkeypatch):
    private_bucket.gzipped = gzipped
    if configured:
        monkeypatch.setitem(fsspec.config.conf, "gs", {"token": "cache"})
    compat.migrate(store(private_bucket.files, tmp_path / "in") / "runs/v2", tmp_path / "expected")

    report = compat.migrate("gs://public/runs/v2", tmp_path / "out")

    assert [file.error for file in report.files if file.error] == []
    assert tree(tmp_path / "out") == tree(tmp_path / "expected")


def test_a_bucket_whose_readers_pay_is_read_once_a_project_is_named(private_bucket, monkeypatch):
    refusal = {"code": 400, "message": "Bucket is a requester pays bucket but no user project."}
    private_bucket.fault = lambda request, answer: (
        request.query.get("userProject") != "mine" and private_bucket.json({"error": refusal}, 400)
    )
    with pytest.raises(compat.CompatError, match="set FSSPEC_GS_REQUESTER_PAYS to"):
        compat.load("gs://public/runs/v1/costs.json")

    monkeypatch.setitem(fsspec.config.conf, "gs", {})
    fsspec.config.set_conf_env(fsspec.config.conf, {"FSSPEC_GS_REQUESTER_PAYS": "mine"})

    assert len(list(compat.find_runs("gs://public/runs/v1", on_error="raise"))) == 2


def test_a_changed_byte_is_noticed(private_bucket):
    private_bucket.fault = lambda request, answer: (
        request.name and answer._replace(body=answer.body.replace(b"1", b"2"))
    )

    with pytest.raises(compat.CompatError, match="CRC32C checksum"):
        compat.load("gs://public/runs/v1/summary.json")
