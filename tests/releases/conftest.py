from contextlib import ExitStack

import pytest

from scripts import compatibility


@pytest.fixture(scope="session")
def replayed():
    """All 25 releases, each in a process of its own."""
    with ExitStack() as processes:
        yield compatibility.replay(processes)
