import pytest

from compat.storage import retries
from tests.storage.outputs import benchmark_output, store
from tests.storage.servers import Bucket, WebServer, serving


@pytest.fixture(autouse=True)
def no_waiting_and_no_proxy(monkeypatch):
    monkeypatch.setattr(retries.RETRY, "total", 3)
    monkeypatch.setattr(retries.RETRY, "backoff_factor", 0)
    monkeypatch.setenv("no_proxy", "*")
    yield
    retries.try_servers_again()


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
