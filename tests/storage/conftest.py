import pytest

from compat import workers
from compat.cli import progress
from compat.storage import fetching, filesystems, gcs, http, retries, scratch
from tests.storage.outputs import benchmark_output, store
from tests.storage.servers import Bucket, WebServer, serving


@pytest.fixture(autouse=True)
def shrink(monkeypatch):
    """Sets limits of time and size that a test could not reach. A request gets 4 tries at once."""
    limits = {
        "seconds_of_patience": (retries, "SECONDS_OF_PATIENCE"),
        "seconds_to_stall": (http, "SECONDS_TO_STALL"),
        "seconds_for_fsspec": (filesystems, "SECONDS_FOR_A_REQUEST"),
        "seconds_between_progress_lines": (progress, "SECONDS_BETWEEN_LINES"),
        "empty_pages": (gcs, "_MOST_PAGES_WITHOUT_NEW_NAMES"),
        "items_ahead": (fetching, "ITEMS_AHEAD"),
        "largest_file_ahead": (fetching, "_LARGEST_AHEAD"),
        "largest_file_in_memory": (fetching, "_LARGEST_IN_MEMORY"),
        "fsspec_block": (filesystems, "_BLOCK"),
        "scratch_memory": (scratch, "BYTES_HELD_IN_MEMORY"),
        "bytes_worth_a_process": (workers, "_BYTES_WORTH_A_PROCESS"),
    }

    def set_limits(**values):
        for name, value in values.items():
            monkeypatch.setattr(*limits[name], value)

    monkeypatch.setattr(retries.RETRY, "total", 3)
    monkeypatch.setattr(retries.RETRY, "backoff_factor", 0)
    yield set_limits
    retries.try_servers_again()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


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
