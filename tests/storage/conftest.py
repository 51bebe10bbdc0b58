import sys

import pytest
from fsspec.registry import _registry as fsspec_registry

from compat.storage import http
from tests.storage.outputs import benchmark_output, store
from tests.storage.servers import Bucket, WebServer, serving


@pytest.fixture(autouse=True)
def no_waiting_and_no_proxy(monkeypatch):
    monkeypatch.setattr(http, "RETRY", http.RETRY.new(total=3, backoff_factor=0))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(autouse=True)
def no_search_for_credentials(monkeypatch):
    """After a 401 or 403, an installed gcsfs or s3fs would ask a cloud's metadata address."""
    for package in ("gcsfs", "s3fs"):
        monkeypatch.setitem(sys.modules, package, None)
    for protocol in ("gs", "gcs", "s3"):
        monkeypatch.delitem(fsspec_registry, protocol, raising=False)


@pytest.fixture
def files():
    return benchmark_output()


@pytest.fixture
def local(files, tmp_path):
    return store(files, tmp_path / "benchmark_output")


@pytest.fixture
def web(files):
    with serving(WebServer()) as server:
        server.files = files
        yield server


@pytest.fixture
def bucket(files, monkeypatch):
    """`gs://public`, with every object gzipped at rest as in HELM's bucket."""
    with serving(Bucket()) as server:
        server.files, server.gzipped = files, True
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server
