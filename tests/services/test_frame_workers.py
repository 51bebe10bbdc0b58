"""``frame`` in real worker processes."""

import os

import pandas
import pytest

import compat
from tests.runs.building import uneven_suite


@pytest.fixture
def suite(tmp_path):
    return uneven_suite(tmp_path / "v1")


def test_workers_change_nothing_in_a_frame(suite):
    errors = []

    with pytest.warns(compat.CompatWarning, match="match no instance") as caught:
        frames = [compat.frame(suite, jobs=jobs, on_error=errors.append) for jobs in (1, 2)]

    pandas.testing.assert_frame_equal(*frames)
    assert (len(caught), len(errors), str(errors[0])) == (2, 2, str(errors[1]))


class KillsItsWorker(compat.RunFolder):
    def __reduce__(self):
        return os._exit, (1,)


def test_a_run_that_keeps_killing_its_worker_is_one_failed_run(suite):
    good, fatal, errors = compat.open_run(suite / "run1"), compat.open_run(suite / "run4"), []
    fatal.__class__ = KillsItsWorker

    frame = compat.frame([good, fatal], jobs=2, on_error=errors.append)

    assert set(frame["path"]) == {good.path}
    assert [(error.file, "died" in error.reason) for error in errors] == [(fatal.path, True)]
