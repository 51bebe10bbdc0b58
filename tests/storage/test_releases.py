"""Releases, partial downloads, and searches that find nothing."""

import json
import shutil
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from tests.storage.outputs import AWKWARD, many_runs, names_of, store
from tests.support import LEGACY, copy_run, read, run_of, tree, write

RELEASED = [("v1", "qa:model=a"), ("v2", "qa:model=b"), ("v2", AWKWARD)]


def list_runs_in_file(local, folder, runs):
    entries = [
        {
            "run_path": f"benchmark_output/runs/{suite}/{name}",
            "run_spec": read(local / "runs" / suite / name / "run_spec.json"),
            "stats": read(local / "runs" / suite / name / "stats.json"),
        }
        for suite, name in runs
    ]
    return write(local / folder / "runs.json", entries)


@pytest.mark.parametrize(
    "lacking", [(), ("summary",), ("runs_to_run_suites",), ("runs_to_run_suites", "run_specs")]
)
def test_a_release_gives_its_runs_from_the_latest_suite_that_has_each(local, lacking, monkeypatch):
    for name in lacking:
        (local / "releases" / "r1" / f"{name}.json").unlink()
    monkeypatch.chdir(local / "releases" / "r1")

    assert names_of(compat.find_runs(".")) == RELEASED


def test_a_release_that_helm_wrote():
    assert len(list(compat.find_runs(LEGACY / "0.2.4" / "releases" / "r1"))) == 4


def test_renamed_runs_are_found_and_later_ones_are_not_the_releases(local):
    (local / "runs/v1/qa:model=a").rename(local / "runs/v1/qa_model=a")
    (local / "runs/v1/empty").mkdir()
    copy_run("0.5.16", local / "runs/v2/mc:later", "mc")

    assert names_of(compat.find_runs(local / "releases" / "r1")) == RELEASED


def test_a_migrated_release_is_a_benchmark_output_with_its_runs_only(local, tmp_path, monkeypatch):
    compat.migrate(local, tmp_path / "all")
    monkeypatch.chdir(tmp_path)

    report = compat.migrate("benchmark_output/releases/r1", "out")

    folders = ("releases/", *(f"runs/{suite}/{name}/" for suite, name in RELEASED))
    everything = tree(tmp_path / "all")
    assert tree("out") == {
        name: everything[name] for name in everything if name.startswith(folders)
    }
    assert {file.file.removeprefix("benchmark_output/") for file in report.files} == {*tree("out")}


def test_in_place_a_release_changes_its_own_runs_and_nothing_behind_a_link(local, tmp_path):
    (local / "runs/v2").rename(tmp_path / "elsewhere")
    (local / "runs/v2").symlink_to(tmp_path / "elsewhere")

    report = compat.migrate(local / "releases/r1", in_place=True)

    assert (report.ok, report.counts["skipped"]) == (True, 2)
    assert {path.parent.name for path in (local / "runs").rglob("*.orig")} == {"qa:model=a"}


def test_a_partial_release_warns_and_its_runs_file_fills_the_gaps(local, cli):
    release = local / "releases" / "r1"
    runs_file = list_runs_in_file(local, "elsewhere", RELEASED[:2])
    shutil.rmtree(local / "runs" / "v2")

    with pytest.warns(compat.CompatWarning, match="not there: qa:model=b and 1 more"):
        assert names_of(compat.find_runs(release)) == RELEASED[:1]
    assert cli("check", release).exit_code == 0

    runs_file.rename(release / "runs.json")
    with pytest.warns(compat.CompatWarning, match="not there: qa:model=ft"):
        assert names_of(compat.find_runs(release)) == RELEASED[:2]


def test_a_runs_file_stands_in_only_where_there_are_no_run_folders(local):
    runs_file = list_runs_in_file(local, "runs/v2", RELEASED[1:])
    list_runs_in_file(local, "runs/v1", RELEASED[:1])
    list_runs_in_file(local, "releases/r1", RELEASED)
    everything = names_of(compat.find_runs(local))
    for _, name in RELEASED[1:]:
        shutil.rmtree(local / "runs" / "v2" / name)

    assert names_of(compat.find_runs(local)) == everything
    assert names_of(compat.find_runs(runs_file, model="b")) == RELEASED[1:2]
    shutil.rmtree(local / "runs")
    assert names_of(compat.find_runs(local)) == RELEASED


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("summary.json", {"suites": ["../../outside"]}),
        ("summary.json", {"suites": "v1"}),
        ("runs_to_run_suites.json", {"qa": "../../outside"}),
        ("runs_to_run_suites.json", {"..": "v1"}),
        ("runs_to_run_suites.json", {"../../../outside/qa": "v1"}),
        ("runs_to_run_suites.json", ["qa"]),
    ],
)
def test_an_index_names_nothing_outside_its_benchmark_output(local, tmp_path, name, content):
    copy_run("0.5.16", tmp_path / "outside" / "qa")
    write(local / "releases" / "r1" / name, content)

    with pytest.warns(compat.CompatWarning, match="releases/r1"):
        assert list(compat.find_runs(local / "releases" / "r1")) == []


@pytest.mark.parametrize(
    ("path", "filters", "reason"),
    [
        ("runs/v1/groups/latex", {}, "no HELM run files found"),
        ("releases", {}, "no run found, only costs.json"),
        (
            "runs",
            {"model": ["x", "y"], "suite": "v1"},
            'of 4, none has suite "v1" and model "x" or',
        ),
        ("runs.json", {}, "no run found in it"),
    ],
)
def test_an_empty_result_says_why(local, path, filters, reason):
    write(local / "runs.json", [])

    with pytest.warns(compat.CompatWarning, match=reason):
        assert list(compat.find_runs(local / path, on_error="raise", **filters)) == []


def test_several_paths_give_each_run_once(local):
    paths = (path for path in [local / "runs" / "v2", str(local / "releases" / "r1")])

    assert names_of(compat.find_runs(paths)) == [*RELEASED[1:], RELEASED[0]]
    with pytest.warns(compat.CompatWarning, match="the list of paths is empty"):
        assert list(compat.find_runs([])) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda: compat.find_runs(None),
        lambda: compat.find_runs(b"runs"),
        lambda: compat.find_runs([LEGACY, 3]),
        lambda: compat.find_runs(""),
        lambda: compat.find_runs(LEGACY, model=3),
        lambda: compat.find_runs(run_of("0.1.0") / "stats.json"),
        lambda: compat.find_runs("unknown://runs"),
        lambda: compat.open_run([LEGACY]),
        lambda: compat.open_run(LEGACY / "0.2.4" / "releases" / "r1"),
        lambda: compat.load(None),
        lambda: compat.migrate(LEGACY, dry_run=True, jobs="many"),
    ],
)
def test_a_wrong_argument_is_a_compat_error(call):
    with pytest.raises(compat.CompatError):
        call()


def test_runs_without_a_spec_or_a_state_are_found_and_foreign_files_are_not(tmp_path):
    kept = {"runs/v1/a": "stats.json", "b:c": "instances.json", "d": "scenario_state.json"}
    for folder, name in (kept | {"training": "stats.json"}).items():
        write(tmp_path / folder / name, json.loads((run_of("0.5.16") / name).read_bytes()))

    assert sorted(run.path for run in compat.find_runs(tmp_path)) == sorted(
        str(tmp_path / folder) for folder in kept
    )
    assert [run.path for run in compat.find_runs(tmp_path, model="simple/*")] == [
        str(tmp_path / "d")
    ]


_JSON = st.recursive(
    st.none()
    | st.integers()
    | st.sampled_from(["", "..", "v1", "a/b", "qa:model=a", "\0", "x" * 300]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["suite", "suites", "name", "qa:model=a", ".."]), inner)
    ),
    max_leaves=4,
)


@given(st.sampled_from(["summary", "runs_to_run_suites", "run_specs", "runs"]), _JSON)
def test_any_index_gives_a_result_or_an_error(local, files, name, content):
    release = local / "releases" / "r1"
    (release / f"{name}.json").write_text(json.dumps(content))
    errors = []

    for search in (compat.find_runs, compat.list_contents):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", compat.CompatWarning)
                found = search(release, on_error=errors.append)
                paths = (
                    [e["path"] for e in found.suites]
                    if search is compat.list_contents
                    else [run.path for run in found]
                )
        except compat.CompatError:
            continue
        assert all(path.startswith(str(local)) and ".." not in path for path in paths)
    (release / f"{name}.json").write_bytes(files.get(f"releases/r1/{name}.json", b"[]"))


@pytest.mark.parametrize("name", ["share", "share.zip", "share.tar.gz"])
def test_a_filtered_copy_of_a_release_is_summarized_by_its_schema(name, tmp_path, cli, monkeypatch):
    files = many_runs(3)
    del files["runs/v1/schema.json"]
    release = store(files, tmp_path / "all") / "releases" / "r1"
    monkeypatch.chdir(tmp_path)
    assert compat.migrate(release, name, model="lab/m00[12]").ok

    result = cli("summarize", name)

    assert result.exit_code == 0
    assert result.stdout == cli("summarize", release, "--model", "lab/m00[12]").stdout
    # A release that lies outside the given path does not lend its schema.
    assert cli("summarize", f"{name}/runs/v1").stdout != result.stdout


def test_releases_with_different_schemas_are_named(tmp_path, cli):
    files = many_runs(1)
    other = files.pop("runs/v1/schema.json").replace(b"main", b"other")
    for release, suite in (("r2", b"v1"), ("r3", b"v3")):
        files[f"releases/{release}/schema.json"] = other
        files[f"releases/{release}/summary.json"] = b'{"suites": ["%s"]}' % suite

    result = cli("summarize", store(files, tmp_path))

    assert result.exit_code == 2
    assert "Name one release" in result.stderr
    assert [f"releases/r{n}/schema.json" in result.stderr for n in (1, 2, 3)] == [True, True, False]
