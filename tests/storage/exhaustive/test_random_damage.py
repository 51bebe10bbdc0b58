"""Whatever breaks on the way or in an archive, a copy is the file or it is an error."""

import random
import shutil
import warnings
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from tests.storage.outputs import store
from tests.storage.servers import PAGE, Answer, whole
from tests.support import tree

RUN = "runs/v1/qa:model=a"


def without(answer, *names):
    return {name: value for name, value in answer.headers.items() if name not in names}


def any_fault(chance, answer, has_checksum):
    at = chance.randrange(len(answer.body) + 1)
    start, rest = answer.body[:at], answer.body[at + 1 :]
    unmeasured = without(answer, "Content-Length")
    faults = [
        answer._replace(cut_at=at),
        whole(start, unmeasured, answer.status),
        Answer(answer.status, unmeasured, answer.body, at),
        Answer(200, {"Transfer-Encoding": "chunked"}, b"%x\r\n%s" % (at + 1, start)),
        whole(b"", status=chance.choice([204, 206, 304, 400, 403, 404, 429, 500, 503])),
        whole(b"", {"Location": "/sign-in"}, 302),
        PAGE,
    ]
    # Without a checksum, nobody can tell that a byte has changed.
    if has_checksum:
        faults.append(answer._replace(body=start + b"\x07" + rest))
    return chance.choice(faults)


@pytest.mark.parametrize("gzipped", [True, False])
@pytest.mark.parametrize("kind", ["web", "bucket", "composite"])
def test_under_random_faults_a_copy_is_the_file_or_an_error(
    kind, gzipped, web, bucket, files, local, tmp_path
):
    server, root = (web, web.url) if kind == "web" else (bucket, "gs://public")
    server.gzipped, server.composite = gzipped, kind == "composite"
    # These are copied without being parsed, so only the transfer can notice a fault.
    files |= {f"{RUN}/log{n}.txt": random.Random(n).randbytes(700) for n in range(6)}
    tables = [name for name in files if name.startswith("runs/v1/") and ":" not in name]
    path = "runs/v1" if kind == "web" else RUN
    if kind == "web":
        web.files = {name: files[name] for name in tables}
    clean = compat.migrate(f"{root}/{path}", tmp_path / "expected")
    # The web server has only the suite's own files, so the runs that they name are missing.
    missing = [f"{root}/{path}"] if kind == "web" else []
    assert [file.file for file in clean.files if file.error] == missing
    expected, outcomes = tree(tmp_path / "expected"), Counter()

    # The index files decide what there is to copy, so they are spared.
    spared = ("run_specs", "suites", "metadata", "tides.json")
    at_risk = {name for name in server.files if not any(part in name for part in spared)}

    for seed in range(8):
        tries = Counter()

        def fault(request, answer, seed=seed, tries=tries):
            if request.name == "sign-in":
                return PAGE
            if request.command == "GET" and request.name in at_risk:
                tries[request.name] += 1
                chance = random.Random(f"{seed} {request.name} {tries[request.name]}")
                return chance.random() < 0.6 and any_fault(chance, answer, gzipped or kind != "web")
            return None

        server.fault = fault
        report = compat.migrate(f"{root}/{path}", tmp_path / str(seed))

        failed = {file.file.removeprefix(f"{root}/{path}/") for file in report.files if file.error}
        failed -= set(missing)
        copies = tree(tmp_path / str(seed))
        assert copies == {name: content for name, content in expected.items() if name not in failed}
        outcomes.update(failed=len(failed), copied=len(copies))
    assert min(outcomes["failed"], outcomes["copied"]) > 5


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@given(at=st.floats(0, 1), damage=st.binary(min_size=1, max_size=8))
def test_a_damaged_archive_gives_its_files_or_an_error(kind, at, damage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    store({"in/qa:é/stats.json": b"[]", "in/qa:b/stats.json": b"[]"}, folder)
    archive = folder / shutil.make_archive(folder / "old", kind, folder / "in")
    content = archive.read_bytes()
    start = int(at * min(len(content), 4000))
    archive.write_bytes(content[:start] + damage + content[start + len(damage) :])

    with suppress(compat.CompatError), warnings.catch_warnings():
        warnings.simplefilter("ignore", compat.CompatWarning)
        assert all(run.stats == [] for run in compat.find_runs(archive))
