"""Requests overlap, up to a bound, and each file is fetched once."""

import concurrent.futures
import os
import threading
import time
from collections import Counter
from itertools import islice
from unittest.mock import Mock

import pytest

import compat
from tests.storage.outputs import many_runs, store

RUNS = 24
MOST_CONNECTIONS = 33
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
    assert most_at_once["any"] <= len(bucket.connections) <= MOST_CONNECTIONS


def test_runs_keep_their_order_and_their_own_values(bucket):
    bucket.fault = lambda request, answer: time.sleep(0.05 * ("5/" in request.name))

    means = [run.stats[0].mean for run in compat.find_runs(SUITE)]

    assert means == [number / 1000 for number in range(RUNS)]


def test_a_loop_that_stops_reading_a_file_stops_fetching_it(bucket, shrink):
    shrink(items_ahead=4)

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


def test_only_a_bounded_number_of_runs_is_taken_ahead(bucket, shrink):
    shrink(items_ahead=4)
    listed = set()
    bucket.fault = lambda request, answer: listed.add(request.query.get("prefix", ""))

    runs = compat.find_runs(SUITE)
    assert next(runs).model == "lab/m000"
    time.sleep(0.1)

    assert 1 <= sum(":" in name for name in bucket.downloaded()) <= 4
    assert sum(":" in prefix for prefix in listed) <= 4 + 4


def test_listings_that_ask_for_files_in_parallel_do_not_wait_for_ever(web):
    web.files = many_runs(MOST_CONNECTIONS + 7)

    assert len(list(compat.find_runs(f"{web.url}/releases/r1"))) == MOST_CONNECTIONS + 7


def test_a_large_file_is_kept_only_by_migrate(bucket, shrink, monkeypatch, tmp_path):
    shrink(largest_file_ahead=10, largest_file_in_memory=10)
    run = f"{SUITE}/quiz:model=lab_m000"

    # It reads each file twice: to see whether a step applies, and to copy it.
    assert compat.migrate(run, tmp_path / "out").counts == {"unchanged": 2}
    assert len(bucket.downloaded()) == 2

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert compat.check(run).ok


def test_a_temporary_folder_that_fails_is_named(bucket, shrink, monkeypatch, tmp_path):
    shrink(largest_file_in_memory=10)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))

    with pytest.raises(compat.CompatError, match="cannot write to the temporary folder"):
        list(compat.find_runs(SUITE, on_error="raise"))


@pytest.mark.parametrize(
    ("is_remote", "cores", "processes"), [(False, 2, 2), (False, 1, 0), (True, 2, 0)]
)
def test_processes_start_only_for_the_allowed_cores_and_not_for_small_downloads(
    is_remote, cores, processes, bucket, files, shrink, monkeypatch, tmp_path
):
    shrink(bytes_worth_a_process=100)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(cores), raising=False)
    pool = Mock(wraps=concurrent.futures.ProcessPoolExecutor)
    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", pool)
    # One file is large, as is a release's runs.json among its runs.
    bucket.gzipped = False
    bucket.files = {name: content for name, content in files.items() if "m000" in name}
    bucket.files["runs/v1/log.txt"] = bytes(100_000)
    source = SUITE if is_remote else store(bucket.files, tmp_path / "in")

    assert compat.migrate(source, tmp_path / "out", jobs=None).ok

    assert sum(call.args[0] for call in pool.call_args_list) == processes
