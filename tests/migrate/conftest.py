import pytest

from tests.migrate.project import project
from tests.storage.outputs import store
from tests.storage.servers import Bucket, WebServer, serving


@pytest.fixture
def output(tmp_path):
    return store(project(), tmp_path / "benchmark_output")


@pytest.fixture(params=["bucket", "web"])
def remote(request, monkeypatch):
    """A server with the project. Its `root` is the URL of the benchmark_output."""
    monkeypatch.setenv("no_proxy", "*")
    is_bucket = request.param == "bucket"
    with serving(Bucket() if is_bucket else WebServer()) as server:
        server.files, server.gzipped, server.PAGE = project(), is_bucket, 1000
        server.root = "gs://public" if is_bucket else server.url
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server
