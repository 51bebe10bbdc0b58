"""A real S3 server and a real Dask cluster, both on loopback."""

import os
import subprocess
import sys
import uuid
from datetime import datetime

import distributed
import fsspec
import pytest
from gcsfs.credentials import GoogleCredentials
from google.oauth2.credentials import Credentials
from moto.server import ThreadedMotoServer


@pytest.fixture(scope="session", autouse=True)
def no_search_for_credentials(tmp_path_factory):
    """s3fs and gcsfs would read the user's own, and then ask a cloud's metadata address.

    No setting turns off gcsfs's search, so it gets an account that is made up.
    """
    # Valid for so long that nothing tries to refresh it.
    account = Credentials("secret", expiry=datetime(2999, 1, 1))
    nothing = tmp_path_factory.mktemp("credentials") / "absent"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
            patch.setenv(name, str(nothing))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setattr(
            GoogleCredentials,
            "connect",
            lambda self, method=None: setattr(self, "credentials", account),
        )
        yield


@pytest.fixture(scope="session")
def s3_server(no_search_for_credentials):
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        yield fsspec.filesystem("s3", use_listings_cache=False)
    server.stop()


@pytest.fixture
def bucket(s3_server):
    name = f"s3://{uuid.uuid4().hex}"
    s3_server.mkdir(name)
    return name


@pytest.fixture
def cluster(tmp_path_factory):
    """The scheduler's address, and two worker processes that nothing restarts."""
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        command += ["--no-nanny", "--nthreads", "1"]
        workers = [
            subprocess.Popen(command, cwd=tmp_path_factory.mktemp("worker")) for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
