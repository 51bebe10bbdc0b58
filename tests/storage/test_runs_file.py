"""`summarize` reads a runs.json, and `list` only indexes and listings."""

import json
import os
import shutil

import fsspec
import pytest

import compat
from tests.storage.outputs import many_runs, score

RUNS = 100
SEVENTH = "runs/v1/quiz:model=lab_m007"
EXPECTED = {f"lab/m{number:03}": number / 1000 for number in range(RUNS)}
either_path = pytest.mark.parametrize("path", ["runs/v1", "releases/r1"])


@pytest.fixture
def files():
    """In the order in which HELM writes them, so that on disk runs.json is the newer."""
    return many_runs(RUNS)


@pytest.fixture(autouse=True)
def full_pages(bucket):
    bucket.PAGE = 1000


def summary_of(path, **options):
    summary = compat.summarize(path, on_error="raise", **options)
    table = [*summary.groups.values()][-1][0]
    return {row[0].value: row[1].value for row in table.rows}, "\n".join(summary.notes)


@either_path
@pytest.mark.parametrize("options", [{}, {"metric": "score"}])
def test_a_bucket_is_summarized_in_ten_requests(bucket, path, options):
    scores, notes = summary_of(f"gs://public/{path}", **options)

    assert scores == EXPECTED
    assert f"read 100 runs from gs://public/{path}/runs.json; --own-files" in notes
    assert len(bucket.requests) <= 10


@either_path
def test_on_the_web_nothing_of_the_runs_is_asked_for(web, path):
    assert summary_of(f"{web.url}/{path}")[0] == EXPECTED

    assert len(web.requests) <= 15
    assert not [name for _, name in web.requests if ":" in name]


@either_path
def test_the_flag_reads_the_runs_own_files(cli, files, web, path):
    files[f"{SEVENTH}/stats.json"] = json.dumps(score(0.875)).encode()

    for root in ("gs://public", web.url):
        result = cli("summarize", f"{root}/{path}", "--own-files", "--model", "lab/m00?")

        assert "0.875" in result.stdout
        assert "runs.json" not in result.stderr


@either_path
@pytest.mark.parametrize("later", [1, RUNS])
def test_a_run_that_changed_later_is_read_by_itself(bucket, files, path, later):
    files[f"{SEVENTH}/stats.json"] = json.dumps(score(0.875)).encode()
    bucket.days = {name: 2 for name in files if later > 1 and ":" in name}
    bucket.days[f"{SEVENTH}/stats.json"] = 3

    scores, notes = summary_of(f"gs://public/{path}")

    assert scores == EXPECTED | {"lab/m007": 0.875}
    assert "newer than runs.json are read from their own files" in notes


def test_runs_that_were_only_uploaded_later_cost_few_requests_and_a_note(bucket, files):
    bucket.days = {name: 2 for name in files if ":" in name}

    scores, notes = summary_of("gs://public/releases/r1")

    assert scores == EXPECTED
    assert "the others were not compared" in notes
    assert len(bucket.requests) <= 10


def test_on_disk_the_folders_decide_which_runs_there_are(local):
    shutil.copytree(local / SEVENTH, local / "runs/v1/new")
    spec = local / "runs/v1/new/run_spec.json"
    spec.write_text(spec.read_text().replace("m007", "new"))
    shutil.rmtree(local / SEVENTH)
    (local / "runs/v1/quiz:model=lab_m008").rename(local / "runs/v1/renamed")
    (local / "runs/v1/quiz:model=lab_m009/stats.json").unlink()
    changed = local / "runs/v1/quiz:model=lab_m010/stats.json"
    changed.write_text(json.dumps(score(0.5)))
    os.utime(changed, (2e9, 2e9))

    scores, notes = summary_of(local / "runs/v1")

    expected = EXPECTED | {"lab/new": 0.007, "lab/m010": 0.5}
    assert scores == {name: expected[name] for name in expected.keys() - {"lab/m007", "lab/m009"}}
    assert scores == summary_of(local / "runs/v1", own_files=True)[0]
    assert "only runs.json still has are left out: quiz:model=lab_m007\n" in notes + "\n"


@either_path
def test_a_run_that_runs_json_lacks_is_read_by_itself(files, path):
    files[f"{path}/runs.json"] = json.dumps(json.loads(files[f"{path}/runs.json"])[2:]).encode()

    scores, notes = summary_of(f"gs://public/{path}")

    assert scores == EXPECTED
    assert "read 98 runs" in notes
    assert "not in runs.json are read from their own files" in notes


@either_path
def test_a_damaged_runs_json_is_passed_over_with_a_note(local, path):
    (local / path / "runs.json").write_text('[{"run_path": ')

    scores, notes = summary_of(local / path)

    assert scores == EXPECTED
    assert "runs.json: $[0]: the file is cut off" in notes


def test_a_run_under_two_paths_counts_once(local):
    scores, notes = summary_of([local / "runs/v1", local / "releases/r1", local / SEVENTH])

    assert scores == EXPECTED
    assert "several suites" not in notes


@pytest.mark.parametrize("path", ["", "runs/v1", "releases/r1"])
def test_list_reads_nothing_of_the_runs(bucket, local, cli, path):
    for file in local.glob("runs/v1/*/*"):
        file.write_text("damaged")

    for root in ("gs://public", local):
        result = cli("list", f"{root}/{path}", report=True)
        listed = result.report

        assert result.exit_code == 0
        assert listed["suites"] == [{"name": "v1", "path": f"{root}/runs/v1", "runs": RUNS}]
        releases = [(each["name"], each["runs"], each["suites"]) for each in listed["releases"]]
        assert releases == ([] if path == "runs/v1" else [("r1", RUNS, ["v1"])])
        assert listed["models"] == dict.fromkeys(EXPECTED, 1)
        assert listed["scenarios"] == listed["groups"] == {"quiz": RUNS}
    assert len(bucket.requests) < 15
    assert not [name for name in bucket.downloaded() if ":" in name]


def test_list_takes_filters_and_prints_tables(web, cli):
    release = f"{web.url}/releases/r1"

    lines = [line.split() for line in cli("list", release, "--model", "*07").stdout.splitlines()]

    assert ["r1", "1", "v1", release] in lines
    assert [line for line in lines if line and "/m" in line[0]] == [["lab/m007", "1"]]
    with pytest.raises(compat.CompatError, match='none has suite "v9"'):
        compat.list_contents(release, suite="v9")


@pytest.mark.parametrize("kept", ["runs.json", "runs_to_run_suites.json", None])
def test_list_makes_do_with_any_index_or_the_names_of_folders(bucket, files, kept):
    bucket.files = {
        name: each for name, each in files.items() if ":" in name or name == f"runs/v1/{kept}"
    }

    found = compat.list_contents("gs://public")

    assert found.models == dict.fromkeys(EXPECTED, 1)
    assert bool(found.notes) == (kept != "runs.json")


def test_list_names_what_it_cannot_read(local, cli, tmp_path):
    (local / "runs/v1/run_specs.json").write_text("[1]")
    (tmp_path / "empty").mkdir()

    result = cli("list", local / "runs", report=True)

    assert (result.exit_code, len(result.report["models"])) == (1, RUNS)
    assert result.report["errors"][0]["file"].endswith("run_specs.json")
    assert "no HELM run files" in cli("list", tmp_path / "empty").stderr
    assert "this is a file" in cli("list", local / "runs/v1/runs.json").stderr
    assert compat.list_contents(local / SEVENTH).models == {"lab/m007": 1}


def test_a_given_run_with_a_broken_spec_costs_only_itself(local):
    (local / SEVENTH / "run_spec.json").write_text("{")
    runs = [compat.open_run(local / SEVENTH), compat.open_run(local / SEVENTH.replace("7", "8"))]
    errors = []

    summary = compat.summarize(runs, metric="score", on_error=errors.append)

    assert [row[0].value for row in summary.groups["score"][0].rows] == ["lab/m008"]
    assert [error.file for error in errors] == [str(local / SEVENTH / "run_spec.json")]


@either_path
def test_any_store_of_fsspec_shows_a_run_that_changed_later(files, tmp_path, path):
    memory, root = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    memory.pipe({f"{root}/{name}": content for name, content in files.items()})
    memory.pipe(f"{root}/{SEVENTH}/stats.json", json.dumps(score(0.875)).encode())

    scores, notes = summary_of(f"{root}/{path}")

    assert scores == EXPECTED | {"lab/m007": 0.875}
    assert "read 99 runs" in notes


def test_own_files_give_each_suites_copy_of_a_run_in_a_release(files, web):
    earlier = SEVENTH.replace("v1", "v0")
    files[f"{earlier}/run_spec.json"] = files[f"{SEVENTH}/run_spec.json"]
    files[f"{earlier}/stats.json"] = json.dumps(score(0.993)).encode()
    files["releases/r1/summary.json"] = b'{"suites": ["v0", "v1"]}'

    for root in ("gs://public", web.url):
        scores, _ = summary_of(f"{root}/releases/r1", own_files=True, model="lab/m007")

        assert scores == {"lab/m007": pytest.approx(0.5)}
