import gzip
import importlib
import json
import socket
import sys
from collections import Counter
from itertools import count, cycle

import fsspec
import pytest
from fsspec.spec import AbstractBufferedFile

import compat
from tests.storage.outputs import AWKWARD, names_of
from tests.storage.servers import Answer, crc32c, whole
from tests.support import tree

TABLES = "runs/v1/groups.json"
PAYS = "bills its readers.*FSSPEC_GS_REQUESTER_PAYS"


def errors_of(report):
    return {file.file: file.error.message for file in report.files if file.error}


def test_a_whole_bucket_needs_no_account_and_no_gcsfs(bucket, files, monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    files["runs/v1/"] = b""

    assert len(list(compat.find_runs("gs://public"))) == 4
    assert compat.load(f"simplecache::gcs://public/{TABLES}")[0].title == "Tides"


def test_the_endpoint_may_come_from_the_configuration_of_fsspec(bucket, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"127.0.0.1:{unused.getsockname()[1]}")
        monkeypatch.setitem(fsspec.config.conf, "gs", {"endpoint_url": bucket.url, "token": "anon"})

        assert compat.load(f"gs://public/{TABLES}")


@pytest.mark.parametrize(
    ("filters", "found", "runs_touched"),
    [
        ({"model": "tuned"}, [("v2", AWKWARD)], 1),
        ({"suite": "v1", "model": "b"}, [("v1", "qa:model=b")], 1),
        ({"scenario": "ferries", "model": "a"}, [("v1", "qa:model=a")], 1),
    ],
)
def test_a_filter_leaves_other_runs_alone(bucket, filters, found, runs_touched):
    assert names_of(compat.find_runs("gs://public", **filters)) == found

    of_runs = {name.rpartition("/")[0] for name in bucket.downloaded() if ":" in name}
    assert len(of_runs) == runs_touched


def test_one_run_speaks_for_its_scenario_and_a_miss_says_so(bucket):
    with pytest.warns(compat.CompatWarning, match='of 2, none has scenario "absent"'):
        assert not list(compat.find_runs("gs://public/runs/v2", scenario="absent"))

    assert len([name for name in bucket.downloaded() if ":" in name]) == 1


def test_without_a_usable_index_each_spec_decides(bucket, files):
    files["runs/v1/run_specs.json"] = b"[{"
    files["scenarios/data/run_spec.json"] = files["runs/v1/qa:model=a/run_spec.json"]

    assert names_of(compat.find_runs("gs://public", model="a")) == [("v1", "qa:model=a")]


@pytest.mark.parametrize("gzipped", [True, False])
def test_passing_faults_are_outlasted(bucket, local, tmp_path, gzipped):
    bucket.gzipped, seen = gzipped, Counter()

    def fault(request, answer):
        seen[request.path] += 1
        return {
            1: whole(b"", {"Retry-After": 0}, 503),
            2: answer._replace(cut_at=len(answer.body) // 2),
            3: whole(b"", status=429),
        }.get(seen[request.path] % 4)

    bucket.fault = fault

    assert compat.migrate("gs://public/runs/v1/qa:model=a", tmp_path / "out").ok
    compat.migrate(local / "runs/v1/qa:model=a", tmp_path / "expected")
    assert tree(tmp_path / "out") == tree(tmp_path / "expected")


def flipped(answer):
    return answer._replace(body=answer.body[:50] + b"#" + answer.body[51:])


@pytest.mark.parametrize(
    ("gzipped", "damage", "message"),
    [
        (True, lambda answer: answer._replace(cut_at=0), "gave up after 4 tries: only 0 of"),
        (True, lambda answer: whole(b"", status=500), "gave up after 4 tries: the server answered"),
        (True, flipped, "checksum"),
        (False, flipped, "checksum"),
        (False, lambda answer: whole(flipped(answer).body), "checksum"),
        (False, lambda answer: Answer(200, {}, b"["), "only 1 of"),
        (False, lambda answer: Answer(200, {}, answer.body + b" "), "changed while"),
    ],
)
def test_no_damaged_copy_is_published(bucket, tmp_path, gzipped, damage, message):
    bucket.gzipped = gzipped
    bucket.files = {name: bucket.files[name] for name in (TABLES, "runs/v1/run_specs.json")}
    bucket.fault = lambda request, answer: request.name == TABLES and damage(answer)

    report = compat.migrate("gs://public/runs/v1", tmp_path / "out")

    assert message in errors_of(report)[f"gs://public/{TABLES}"]
    assert list(tree(tmp_path / "out")) == ["run_specs.json"]


def test_a_server_that_always_transcodes_is_read_whole(bucket, files, tmp_path):
    cuts = iter([None, 100])
    bucket.fault = lambda request, answer: (
        request.name and Answer(200, {}, files[request.name], next(cuts, None))
    )

    assert compat.migrate(f"gs://public/{TABLES}", tmp_path).counts == {"copied": 1}
    assert (tmp_path / "groups.json").read_bytes() == files[TABLES]


def test_a_second_migration_downloads_nothing_and_progress_shows(bucket, cli, tmp_path, shrink):
    shrink(seconds_between_progress_lines=0)

    first = cli("migrate", "gs://public/runs/v1", "--out", tmp_path)
    bucket.requests.clear()

    assert "Listing: " in first.stderr
    assert "Migrating: " in first.stderr
    assert set(compat.migrate("gs://public/runs/v1", tmp_path).counts) == {"done"}
    assert bucket.downloaded() == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (whole(b"", status=404), "no such file or folder"),
        (whole(b"<html>"), "does not answer as Cloud Storage does"),
        (whole(b'{"nextPageToken": "1"}'), "repeats pages"),
        (whole(b"", status=401), "not public.*pip install gcsfs"),
        (whole(b'{"error": {"message": "A requester pays bucket"}}', status=400), PAYS),
        (whole(b"", status=418), "the server answered 418"),
    ],
)
def test_a_bucket_that_cannot_be_listed_says_why(bucket, answer, message):
    bucket.fault = lambda *_: answer

    with pytest.raises(compat.CompatError, match=message):
        compat.find_runs("gs://public/runs/")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"error": {"code": 503, "message": "Backend Error"}}, 'with an error: "Backend Error"'),
        ({"kind": "storage#objects", "error": "quota"}, 'with an error: "quota"'),
        ({"message": "API rate limit exceeded"}, "does not answer as Cloud Storage does"),
        ({}, "does not answer as Cloud Storage does"),
        ({"errors": ["quota"], "items": []}, "does not answer as Cloud Storage does"),
        ({"kind": "storage#objects", "items": {}}, "does not answer as Cloud Storage does"),
    ],
)
def test_an_error_in_place_of_a_page_is_not_the_end_of_the_listing(bucket, body, message):
    bucket.fault = lambda request, answer: "pageToken" in request.query and bucket.json(body)

    with pytest.raises(compat.CompatError, match=message):
        list(compat.find_runs("gs://public/runs/v1", on_error="raise"))


@pytest.mark.parametrize("tokens", [cycle("abc"), count()], ids=["cycle", "ever new"])
def test_a_listing_without_an_end_is_given_up(bucket, tokens, shrink):
    shrink(empty_pages=20)

    def endless(request, answer):
        return bucket.json({"prefixes": ["runs/v1/"], "nextPageToken": f"0{next(tokens)}"})

    bucket.listing, bucket.fault = lambda query: {}, endless

    with pytest.raises(compat.CompatError, match="repeats pages of the listing without end"):
        list(compat.find_runs("gs://public/runs/", on_error="raise"))
    assert len(bucket.requests) < 30


class Transcoding(fsspec.AbstractFileSystem):
    """Lists compressed sizes and answers any range with the whole text, through fsspec's caches."""

    protocol, cachable = "gs", False

    def ls(self, path, detail=True, **options):
        path = self._strip_protocol(path)
        return [
            {"name": name, "type": "file", "size": len(gzip.compress(content)), "etag": "1"}
            | self.marks
            for name, content in self.files.items()
            if path in (name, "suite")
        ]

    def _open(self, path, mode="rb", **options):
        stream = AbstractBufferedFile(self, path, mode, **options)
        stream.cache.fetcher = lambda start, end: self.send(self.files[path], start, end)
        return stream


@pytest.fixture
def registered(files, monkeypatch):
    class Store(Transcoding):
        pass

    Store.files = {
        f"suite/{name}": files[f"runs/v1/{name}"]
        for name in ("groups.json", "costs.json", "run_specs.json")
    }
    monkeypatch.setitem(importlib.import_module("fsspec.registry")._registry, "gs", Store)
    return Store


@pytest.mark.parametrize(
    ("marks", "send"),
    [
        ({"contentEncoding": "gzip"}, lambda content, start, end: content),
        ({"contentEncoding": "gzip"}, lambda content, start, end: content[start:end]),
    ],
)
def test_no_listed_size_cuts_a_file_of_a_registered_file_system(registered, marks, send, tmp_path):
    registered.marks, registered.send = marks, staticmethod(send)

    assert compat.migrate("gs://suite", tmp_path).ok

    assert (tmp_path / "groups.json").read_bytes() == registered.files["suite/groups.json"]
    assert (tmp_path / "costs.json").read_bytes() == b"{}"
    assert len(json.loads((tmp_path / "run_specs.json").read_bytes())) == 2


def test_a_file_system_is_asked_again_after_a_lost_connection(registered):
    faults = [ConnectionResetError(), TimeoutError()]

    def send(content, start, end):
        if faults:
            raise faults.pop()
        return content

    registered.marks, registered.send = {"contentEncoding": "gzip"}, staticmethod(send)

    assert compat.load("gs://suite/costs.json") == {}
    assert faults == []


def test_a_file_that_was_unpacked_without_a_word_is_an_error(registered):
    registered.marks, registered.send = {}, staticmethod(lambda content, start, end: content)

    with pytest.raises(compat.CompatError, match=r"the store lists \d+ bytes and sent"):
        compat.load("gs://suite/groups.json")


def test_a_file_system_that_lists_a_checksum_is_held_to_it(registered):
    size = len(gzip.compress(registered.files["suite/groups.json"]))
    registered.marks = {"crc32c": crc32c(b"[]".ljust(size))}

    registered.send = staticmethod(lambda content, start, end: b"[]".ljust(size))
    assert compat.load("gs://suite/groups.json") == []

    registered.send = staticmethod(lambda content, start, end: b"[]".rjust(size))
    with pytest.raises(compat.CompatError, match="CRC32C checksum"):
        compat.load("gs://suite/groups.json")


def test_a_file_system_that_sends_too_little_is_an_error(registered, tmp_path):
    registered.marks, registered.send = {}, staticmethod(lambda content, start, end: content[:99])

    assert (
        "and sent 99" in errors_of(compat.migrate("gs://suite", tmp_path))["gs://suite/groups.json"]
    )
    assert not (tmp_path / "groups.json").exists()


def test_a_listing_and_a_look_up_agree_that_a_file_is_unchanged(files, tmp_path):
    root = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe_file(
        f"{root}/run_spec.json", files["runs/v1/qa:model=a/run_spec.json"]
    )

    assert compat.migrate(root, in_place=True).counts == {"migrated": 1}


def test_a_file_of_several_blocks_is_read_in_ranges(files, shrink, tmp_path):
    shrink(fsspec_block=100)
    fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/groups.json", files[TABLES])

    assert len(compat.load(f"memory://{tmp_path.name}/groups.json")[0].rows) == 20
