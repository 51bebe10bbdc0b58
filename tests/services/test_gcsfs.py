"""A bucket that needs an account is read through the real gcsfs, against a stand-in on loopback."""

from datetime import datetime

import fsspec
import gcsfs
import pytest
from gcsfs.credentials import GoogleCredentials
from google.oauth2.credentials import Credentials

import compat
from tests.storage.outputs import benchmark_output, store
from tests.storage.servers import Bucket, serving
from tests.support import tree

# Valid for so long that nothing tries to refresh it.
ACCOUNT = Credentials("secret", expiry=datetime(2999, 1, 1))


@pytest.fixture
def private_bucket(monkeypatch):
    """gcsfs is given its account, so that it never searches for one."""
    monkeypatch.setattr(
        GoogleCredentials,
        "connect",
        lambda self, method=None: setattr(self, "credentials", ACCOUNT),
    )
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

    assert [each.error for each in report.files if each.error] == []
    assert tree(tmp_path / "out") == tree(tmp_path / "expected")
