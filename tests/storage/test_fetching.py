"""Requests overlap, up to a bound, and each file is fetched once."""

import os
import threading
import time
from collections import Counter
from itertools import count, islice

import pytest

import compat
from compat import workers
from compat.storage import fetching
from compat.storage.locations import list_folder, open_bytes
from tests.storage.outputs import many_runs

RUNS = 24
SUITE = "gs://public/runs/v1"


@pytest.fixture
def files():
    return many_runs(RUNS)


@pytest.fixture
def most_at_once(bucket):
    """For each name of a run's file, how many requests were ever under way together."""
    bucket.PAGE = 1000
    now, most, lock = Counter(), Counter(), threading.Lock()

    def linger(request, answer):
        names = ["any", request.name.rpartition("/")[2]]
        with lock:
            now.update(names)
            most.update({name: 1 for name in names if now[name] > most[name]})
        time.sleep(0.02)
        with lock:
            now.subtract(names)

    bucket.fault = linger
    return most


@pytest.mark.parametrize(
    "work",
    [
        lambda cli, out: [run.stats for run in compat.find_runs(SUITE)],
        lambda cli, out: list(compat.rows(SUITE, "stats")),
        lambda cli, out: compat.frame(SUITE, "stats"),
        lambda cli, out: compat.summarize(SUITE),
        lambda cli, out: compat.check(SUITE),
        lambda cli, out: compat.check(SUITE, jobs=2),
        lambda cli, out: compat.check(SUITE, model="lab/*"),
        lambda cli, out: cli("export", SUITE, "--table", "stats", "--out", out / "stats.csv"),
        lambda cli, out: cli("show", SUITE),
    ],
)
def test_reading_many_runs_overlaps_requests_and_repeats_none(
    work, bucket, most_at_once, cli, tmp_path
):
    work(cli, tmp_path)

    of_runs = Counter(name for name in bucket.downloaded() if ":" in name)
    assert (len(of_runs), set(of_runs.values())) == (2 * RUNS, {1})
    assert min(most_at_once["run_spec.json"], most_at_once["stats.json"]) >= 3
    assert most_at_once["any"] <= len(bucket.connections) <= fetching.CONNECTIONS + 1


def test_runs_keep_their_order_and_their_own_values(bucket):
    bucket.fault = lambda request, answer: time.sleep(0.05 * ("5/" in request.name))

    means = [run.stats[0].mean for run in compat.find_runs(SUITE)]

    assert means == [number / 1000 for number in range(RUNS)]


def test_a_loop_that_stops_reading_a_file_stops_fetching_it(bucket, monkeypatch):
    monkeypatch.setattr(fetching, "ITEMS_AHEAD", 4)

    means = [run.stats[0].mean for at, run in enumerate(compat.find_runs(SUITE)) if at < 3]

    assert means == [0, 0.001, 0.002]
    assert 3 <= sum(name.endswith("stats.json") for name in bucket.downloaded()) < 10


def test_picking_a_few_runs_fetches_no_others(bucket):
    runs = list(compat.find_runs(SUITE))

    assert [runs[at].stats[0].mean for at in (20, 3, 12)] == [0.02, 0.003, 0.012]
    assert sum(name.endswith("stats.json") for name in bucket.downloaded()) == 3


def test_a_file_that_was_read_ahead_is_not_given_to_a_later_reader(bucket, files):
    runs = list(compat.find_runs(SUITE))
    assert all(run.stats for run in runs[:5])
    name = "runs/v1/quiz:model=lab_m005/stats.json"

    files[name] = b"[]"

    assert compat.load(f"gs://public/{name}") == []


def test_an_error_keeps_its_place_among_the_runs(bucket, files):
    files["runs/v1/quiz:model=lab_m002/run_spec.json"] = b"{"
    runs = compat.find_runs(SUITE, on_error="raise")

    assert len(list(islice(runs, 2))) == 2
    with pytest.raises(compat.CompatError, match="m002/run_spec"):
        next(runs)


def test_only_a_bounded_number_of_items_is_taken_ahead(bucket):
    numbers = count()
    assert list(islice(fetching.in_order(str, numbers), 3)) == ["0", "1", "2"]
    assert next(numbers) <= fetching.ITEMS_AHEAD + 3

    numbers, entries = count(), list_folder(f"{SUITE}/quiz:model=lab_m000")
    assert next(fetching.fetched_ahead(numbers, lambda _: entries)) == 0
    assert next(numbers) <= fetching.ITEMS_AHEAD


def test_work_that_itself_fetches_ahead_does_not_wait_for_ever():
    sums = fetching.in_order(lambda size: sum(fetching.in_order(abs, range(size))), range(50))

    assert list(sums) == [sum(range(size)) for size in range(50)]


@pytest.mark.parametrize(("rereads", "downloads"), [(True, 1), (False, 2)])
def test_a_large_file_is_kept_only_for_work_that_rereads(bucket, monkeypatch, rereads, downloads):
    monkeypatch.setattr(fetching, "_LARGEST_AHEAD", 10)
    monkeypatch.setattr(fetching, "_LARGEST_IN_MEMORY", 10)
    entry = list_folder(f"{SUITE}/quiz:model=lab_m000")[0]

    for _ in fetching.fetched_ahead([entry], lambda each: [each], rereads=rereads):
        for _ in range(2):
            with open_bytes(entry.location) as stream:
                assert stream.read() == bucket.files[entry.location.removeprefix("gs://public/")]

    assert len(bucket.downloaded()) == downloads


def test_a_temporary_folder_that_fails_is_named(bucket, monkeypatch, tmp_path):
    monkeypatch.setattr(fetching, "_LARGEST_IN_MEMORY", 10)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))

    with pytest.raises(compat.CompatError, match="cannot write to the temporary folder"):
        list(compat.find_runs(SUITE, on_error="raise"))


def own_process(task, advance):
    return os.getpid()


@pytest.mark.parametrize("is_remote", [True, False])
def test_small_downloads_start_no_process(is_remote, bucket, monkeypatch):
    monkeypatch.setattr(workers, "_BYTES_WORTH_A_PROCESS", 100)
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    bucket.files = {"small/a": b"a", "small/b": b"b"}
    # The large one is as a release's runs.json among its runs.
    tasks = list(zip(list_folder("gs://public/small"), (100, 1 << 30), strict=True))

    done = workers.Workers(None).run(own_process, tasks, files=lambda e: [e] if is_remote else [])

    assert [process == os.getpid() for _, process in done] == [is_remote] * 2
