"""A server that only fails is given up as a whole, however many files there are.

The limits are shortened here from their tens of seconds.
"""

import errno
import threading
import time
from io import BytesIO

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import compat
from tests.storage.outputs import many_runs
from tests.storage.servers import whole

RUNS = 100
STATS = "runs/v1/quiz:model=lab_m000/stats.json"


@pytest.fixture
def files():
    return many_runs(RUNS)


@pytest.fixture
def impatient(shrink):
    shrink(seconds_to_stall=1.0, seconds_of_patience=1.0, seconds_for_fsspec=1.0)


def failures(report):
    return [file.error.message for file in report.files if file.error]


def dripping(answer):
    return answer._replace(drips_from="body")


def unavailable(answer):
    return whole(b"", {"Retry-After": 1}, 503)


@pytest.mark.parametrize(("fault", "cause"), [(dripping, "too slow"), (unavailable, "503")])
def test_most_files_are_not_asked_for_and_each_has_the_cause(
    bucket, impatient, tmp_path, fault, cause
):
    bucket.PAGE, bucket.gzipped = 1000, False
    bucket.fault = lambda request, answer: ":" in request.name and fault(answer)

    messages = failures(compat.migrate("gs://public/runs/v1", tmp_path))

    assert len(messages) == 2 * RUNS
    assert all(cause in message for message in messages)
    assert len({name for name in bucket.downloaded() if ":" in name}) < RUNS

    bucket.fault = lambda request, answer: None
    assert compat.migrate(f"gs://public/{STATS.rpartition('/')[0]}", tmp_path / "later").ok


@pytest.mark.parametrize("start", ["headers", "body"])
def test_an_answer_that_drips_is_given_up(web, impatient, start):
    web.fault = lambda request, answer: answer._replace(drips_from=start)

    with pytest.raises(compat.CompatError, match=r"gave up after .* the server is too slow"):
        compat.load(f"{web.url}/{STATS}?sig=hush")


def test_a_stalled_download_is_tried_again(web, shrink):
    shrink(seconds_to_stall=0.5)
    faults = [dripping]
    web.fault = lambda request, answer: faults and faults.pop()(answer)

    assert compat.load(f"{web.url}/{STATS}")[0].count == 1


def test_files_that_fail_do_not_stop_those_that_work(bucket, shrink):
    shrink(seconds_of_patience=2.0)
    bucket.fault = lambda request, answer: request.name == STATS and whole(b"", status=500)
    until = time.monotonic() + 2.5

    while time.monotonic() < until:
        with pytest.raises(compat.CompatError, match="gave up after 4 tries"):
            compat.load(f"gs://public/{STATS}")
        assert compat.load(f"gs://public/{STATS.replace('m000', 'm001')}")
        time.sleep(0.2)


def read_rows(runs):
    with pytest.warns(compat.CompatWarning, match="503"):
        assert not list(compat.rows(compat.find_runs(runs, on_error="warn"), on_error="warn"))


def check_some(runs):
    assert not compat.check(runs, model="lab/*").ok


@pytest.mark.parametrize("command", [read_rows, check_some])
def test_each_further_path_of_a_command_costs_one_try(bucket, impatient, command):
    bucket.fault = lambda request, answer: ":" in request.name and unavailable(answer)

    command([f"gs://public/runs/v1/quiz:model=lab_m00{number}" for number in range(6)])

    later = [name for name in bucket.downloaded() if "m000" not in name]
    assert len(later) == len(set(later))


@pytest.mark.parametrize("cause", ["too slow", "Slow Down"])
def test_a_store_of_fsspec_is_given_up_too(files, impatient, monkeypatch, tmp_path, cause):
    ended, asked = threading.Event(), set()

    class Failing(BytesIO):
        def __init__(self, path):
            self.path = path

        def read(self, size):
            asked.add(self.path)
            ended.wait(60 if cause == "too slow" else 0.1)
            raise OSError(errno.EBUSY, "Slow Down")

    root = f"memory://{tmp_path.name}"
    store = fsspec.filesystem("memory")
    store.pipe({f"{root}/{name}": content for name, content in files.items() if ":" in name})
    monkeypatch.setattr(MemoryFileSystem, "_open", lambda self, path, *_, **__: Failing(path))
    try:
        messages = failures(compat.migrate(f"{root}/runs/v1", tmp_path))
    finally:
        ended.set()
        store.rm(root, recursive=True)

    assert len(messages) == 2 * RUNS
    assert all(cause in message for message in messages)
    assert len(asked) < 2 * RUNS
