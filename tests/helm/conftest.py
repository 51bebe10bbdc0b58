"""Tests that need a real HELM. The environment stays stock, but this process may not.

``bench`` calls ``install()`` here, so a test of stock HELM runs it through ``environments.STOCK``.
"""

import os
import tempfile

import pytest

from tests.helm.environments import enabled_environment, go_offline, run_examples


def pytest_configure(config):
    config.addinivalue_line("markers", "newest_only: left out of the helm-oldest environment")
    scratch = tempfile.TemporaryDirectory()
    config.add_cleanup(scratch.cleanup)
    go_offline(scratch.name)
    # Measuring coverage would slow each start of HELM, so only this process is measured.
    os.environ.pop("COVERAGE_PROCESS_CONFIG", None)


@pytest.fixture(scope="session")
def enabled(tmp_path_factory):
    return enabled_environment(tmp_path_factory.mktemp("enabled"))


@pytest.fixture(scope="session")
def examples(enabled, tmp_path_factory):
    """The suite that helm-run and helm-summarize make of the examples. Do not change it."""
    return run_examples(enabled, tmp_path_factory.mktemp("examples"))


@pytest.fixture(scope="session")
def extended():
    """Extends this process's HELM, which spares each test the seconds that HELM takes to start."""
    import compat.helm
    from tests.helm import probes

    compat.helm.install()
    probes.register()


@pytest.fixture
def bench(extended, tmp_path, monkeypatch):
    from tests.helm.bench import Bench

    monkeypatch.chdir(tmp_path)
    return Bench(tmp_path)


@pytest.fixture
def warnings(extended, monkeypatch):
    """What the extension logs as warnings."""
    logged = []
    monkeypatch.setattr("helm.common.hierarchical_logger.hwarn", logged.append)
    return logged


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    from tests.helm.browser import chromium

    with chromium(tmp_path_factory.mktemp("chromium")) as driver:
        yield driver
