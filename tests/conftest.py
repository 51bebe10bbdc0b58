import json
import signal
import sys

import pytest
from click.testing import CliRunner
from fsspec.registry import _registry as fsspec_registry
from hypothesis import HealthCheck, settings

from tests.support import main

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")

# A shell makes its background jobs deaf to Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["fast", "cattrs", "dacite"])
def backend(request):
    return request.param


@pytest.fixture(autouse=True)
def own_journals(tmp_path_factory, monkeypatch):
    """Keeps migration journals out of the user's cache, and apart from other tests' journals."""
    cache = tmp_path_factory.getbasetemp() / "journals"
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(cache))
    return cache


@pytest.fixture(autouse=True)
def no_search_for_credentials(request, monkeypatch):
    """After a 401 or 403, an installed gcsfs or s3fs would ask a cloud's metadata address.

    The tests of services use these packages, and turn that search off themselves.
    """
    if request.path.parent.name == "services":
        return
    for package in ("gcsfs", "s3fs"):
        monkeypatch.setitem(sys.modules, package, None)
    for protocol in ("gs", "gcs", "s3"):
        monkeypatch.delitem(fsspec_registry, protocol, raising=False)


@pytest.fixture
def cli():
    """Runs the command in this process. With `report=True`, `.report` is its parsed JSON."""

    def run(*arguments, report=False):
        words = [*map(str, arguments), *(["--format", "json"] if report else [])]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert "internal error" not in result.stderr
        if report:
            result.report = json.loads(result.stdout, parse_constant=pytest.fail)
        return result

    return run
