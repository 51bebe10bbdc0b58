"""A run's own files are the truth, and `list` reads only indexes and listings."""

import json
import shutil

import pytest

import compat
from tests.runs.building import table
from tests.storage.outputs import many_runs, score, store

RUNS = 20
SEVENTH = "runs/v1/quiz:model=lab_m007"
EXPECTED = {f"lab/m{number:03}": number / 1000 for number in range(RUNS)}
either_path = pytest.mark.parametrize("path", ["runs/v1", "releases/r1"])


@pytest.fixture
def files():
    return many_runs(RUNS)


@pytest.fixture(autouse=True)
def full_pages(bucket):
    bucket.PAGE = 1000


def scores_of(path, **options):
    rows, warned = table(path, "stats", **options)
    assert len(rows) == len({row["model"] for row in rows})
    return {row["model"]: row["mean"] for row in rows}, warned


@either_path
def test_a_run_that_was_made_again_shows_its_own_score_everywhere(
    bucket, web, files, tmp_path, path
):
    files[f"{SEVENTH}/stats.json"] = json.dumps(score(0.875)).encode()
    files[f"{path}/runs.json"] = b"never read"

    for root in (store(files, tmp_path), "gs://public", web.url):
        assert scores_of(f"{root}/{path}")[0] == EXPECTED | {"lab/m007": 0.875}


def test_a_runs_json_that_is_given_is_read_as_it_is(local):
    (local / SEVENTH / "stats.json").write_text(json.dumps(score(0.875)))

    assert scores_of(local / "runs/v1/runs.json") == (EXPECTED, "")


@pytest.mark.parametrize("indexes", [[], ["run_specs.json", "runs_to_run_suites.json"]])
def test_runs_json_stands_in_only_for_a_run_without_a_folder(local, indexes):
    suite = local / "runs/v1"
    spec = shutil.copytree(local / SEVENTH, suite / "new") / "run_spec.json"
    spec.write_text(spec.read_text().replace("m007", "new"))
    shutil.rmtree(local / SEVENTH)
    (suite / "quiz:model=lab_m008").rename(suite / "renamed")
    (suite / "quiz:model=lab_m006").rename(suite / "quiz%3Amodel%3Dlab_m006")
    (suite / "renamed/stats.json").write_text(json.dumps(score(0.5)))
    for name in indexes:
        (suite / name).unlink()

    scores, warned = scores_of(suite)

    assert scores == EXPECTED | {"lab/new": 0.007, "lab/m008": 0.5}
    assert warned.endswith("folders are not there: quiz:model=lab_m007")
    assert compat.list_contents(suite).models == dict.fromkeys(scores, 1)
    assert scores_of(suite, model="lab/m008")[0] == {"lab/m008": 0.5}


@either_path
def test_a_remote_run_without_a_folder_comes_from_runs_json(bucket, web, files, path):
    del files[f"{SEVENTH}/run_spec.json"], files[f"{SEVENTH}/stats.json"]

    for root in ("gs://public", web.url):
        assert scores_of(f"{root}/{path}", model="lab/m00[67]")[0] == {
            "lab/m006": 0.006,
            "lab/m007": 0.007,
        }


def test_only_a_suite_that_cannot_be_listed_may_have_other_runs(web, bucket):
    def warning(path):
        return scores_of(path, model="lab/m007")[1] + "".join(compat.list_contents(path).notes)

    assert warning(f"{web.url}/runs/v1").count("Others may exist") == 2
    assert warning(f"{web.url}/releases/r1") == warning("gs://public/runs/v1") == ""


def test_a_run_under_two_paths_counts_once(local):
    assert scores_of([local / "runs/v1", local / "releases/r1", local / SEVENTH]) == (EXPECTED, "")


@pytest.mark.parametrize("path", ["", "runs/v1", "releases/r1"])
def test_list_reads_nothing_of_the_runs(bucket, local, cli, path):
    for file in local.glob("runs/v1/*/*"):
        file.write_text("damaged")

    for root in ("gs://public", local):
        result = cli("list", f"{root}/{path}", report=True)
        listed = result.report

        assert result.exit_code == 0
        assert listed["suites"] == [{"name": "v1", "path": f"{root}/runs/v1", "runs": RUNS}]
        releases = [
            (release["name"], release["runs"], release["suites"]) for release in listed["releases"]
        ]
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
        name: content for name, content in files.items() if ":" in name or name == f"runs/v1/{kept}"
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

    rows = compat.rows(runs, "stats", on_error=errors.append)

    assert [row["model"] for row in rows] == ["lab/m008"]
    assert [error.file for error in errors] == [str(local / SEVENTH / "run_spec.json")]


def test_a_suite_without_an_index_is_filtered_by_that_of_its_release(bucket, files):
    for name in [name for name in files if name.startswith("runs/v1/") and ":" not in name]:
        del files[name]

    assert scores_of("gs://public", model="lab/m007") == ({"lab/m007": 0.007}, "")
    assert {name.split("/")[2] for name in bucket.downloaded() if ":" in name} == {SEVENTH[8:]}


def test_a_leaderboard_has_each_suites_copy_of_a_run_and_a_table_the_last(files, web):
    earlier = SEVENTH.replace("v1", "v0")
    files[f"{earlier}/run_spec.json"] = files[f"{SEVENTH}/run_spec.json"]
    files[f"{earlier}/stats.json"] = json.dumps(score(0.993)).encode()
    files["releases/r1/summary.json"] = b'{"suites": ["v0", "v1"]}'

    for root in ("gs://public", web.url):
        summary = compat.summarize(f"{root}/releases/r1", model="lab/m007", on_error="raise")

        ((model, mean),) = [row[:2] for row in summary.groups["quiz"][-1].rows]
        assert (model.value, mean.value) == ("lab/m007", pytest.approx(0.5))
        assert scores_of(f"{root}/releases/r1", model="lab/m007")[0] == {"lab/m007": 0.007}
