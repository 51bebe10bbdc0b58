"""From a bucket or the web, each wanted file is fetched once and published only if it is whole."""

import gzip
import json
import resource
import subprocess
from collections import Counter

import pytest

import compat
from tests.migrate.project import listed_in, runs_in
from tests.storage.servers import whole
from tests.support import COMMAND, long_state, run_of, tree, write

on_the_web = pytest.mark.parametrize("remote", ["web"], indirect=True)


def errors_of(report):
    return {file.file.rpartition("/")[2]: file.error.message for file in report.files if file.error}


@pytest.mark.parametrize("options", [{}, {"lift_data": True}, {"group": "tides"}], ids=str)
def test_each_file_is_fetched_once_and_by_a_second_migration_not_at_all(
    options, remote, output, tmp_path
):
    compat.migrate(output / "releases/r2", tmp_path / "expected", **options)

    assert compat.migrate(f"{remote.root}/releases/r2", tmp_path / "out", **options).ok

    assert tree(tmp_path / "out") == tree(tmp_path / "expected")
    assert set(Counter(remote.downloaded()).values()) == {1}
    remote.requests.clear()
    again = compat.migrate(f"{remote.root}/releases/r2", tmp_path / "out", **options)
    assert (remote.downloaded(), again.bytes_to_read) == ([], 0)


@pytest.mark.parametrize("remote", ["bucket"], indirect=True)
def test_a_run_costs_one_listing_and_leaves_nothing_in_the_cache(remote, tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(tmp_path / "cache"))

    report = compat.migrate(f"{remote.root}/releases/r2", tmp_path / "out")

    assert len(remote.requests) - len(remote.downloaded()) < report.runs + 15
    indexes = {content for name, content in remote.files.items() if name.startswith("releases")}
    assert set(tree(tmp_path / "cache" / "indexes").values()) <= indexes


@pytest.mark.parametrize("path", ["releases/r2", "runs/v2"])
def test_a_filter_fetches_nothing_of_other_runs(path, remote, tmp_path):
    out = tmp_path / "out"

    assert compat.migrate(f"{remote.root}/{path}", out, model="c", scenario="winds").ok

    assert runs_in(out) == listed_in(out / path) == ["v2/winds:model=c"]
    others = [name for name in remote.downloaded() if ":" in name and "winds:model=c" not in name]
    # Only this file has the name that another scenario gives itself.
    assert [name.rpartition("/")[2] for name in others] == ["scenario.json"] * 2
    assert not [name for name in remote.downloaded() if name.endswith(("/runs.json", "tides.json"))]


@pytest.mark.parametrize("remote", ["bucket"], indirect=True)
def test_the_releases_speak_for_suites_that_have_no_index(remote, tmp_path):
    for name in [name for name in remote.files if name.startswith("runs") and ":" not in name]:
        del remote.files[name]

    assert compat.migrate(remote.root, tmp_path, model="[ac]", group="winds").ok

    chosen = ["v1/winds:model=a", "v2/winds:model=c"]
    assert runs_in(tmp_path) == listed_in(tmp_path / "releases/r2") == chosen
    assert {name[5:].rpartition("/")[0] for name in remote.downloaded() if ":" in name} == {*chosen}


def test_with_drop_each_file_is_fetched_once(remote, tmp_path):
    assert compat.migrate(f"{remote.root}/releases/r1", tmp_path, drop="Token.top_logprobs").ok

    assert set(Counter(remote.downloaded()).values()) == {1}


def test_a_changed_index_is_fetched_again(remote, tmp_path):
    source, index = f"{remote.root}/releases/r1", "releases/r1/runs_to_run_suites.json"
    compat.migrate(source, tmp_path)
    remote.files[index] = json.dumps(
        json.loads(remote.files[index]) | {"tides:model=c": "v2"}
    ).encode()

    assert compat.migrate(source, tmp_path).ok

    assert "v2/tides:model=c" in runs_in(tmp_path)
    assert (tmp_path / index).read_bytes() == remote.files[index]


@pytest.mark.parametrize("options", [["--dry-run"], ["--out", "out"]], ids=str)
@pytest.mark.parametrize("model", [[], ["--model", "a"]], ids=str)
def test_the_size_is_told_before_any_run_is_read(model, options, remote, tmp_path):
    log, told = tmp_path / "log", []

    def read_the_log(request, answer):
        if request.command == "GET" and ":" in request.name:
            told.append(log.read_text().partition("\n")[0])

    remote.fault = read_the_log
    command = [*COMMAND, "migrate", f"{remote.root}/releases/r1", "--format", "json"]
    with log.open("w") as stderr:
        printed = subprocess.check_output([*command, *options, *model], stderr=stderr, cwd=tmp_path)

    size = json.loads(printed)["bytes_to_read"]
    assert set(told) == {f"{3 if model else 6} runs, {size / 1000:.1f} kB to read."}
    if not model:
        names = [name for name in remote.files if name.startswith(("releases/r1", "runs/v1/"))]
        wanted = [name for name in names if ":" in name or name.startswith("releases")]
        assert size == sum(len(remote.stored(name)) for name in wanted)


@on_the_web
@pytest.mark.parametrize("name", ["groups.json", "schema.json", "tides.json", "stats.json"])
@pytest.mark.parametrize("body", [b"Please sign in", b'[{"title": "Ti'])
def test_what_is_not_the_json_file_is_not_published(name, body, remote, tmp_path):
    remote.files |= {path: body for path in remote.files if path.endswith(f"/{name}")}
    source = f"{remote.root}/runs/v2" + ("/tides:model=c" if name == "stats.json" else "")

    assert name in errors_of(compat.migrate(source, tmp_path))

    assert not list(tmp_path.rglob(name))


@on_the_web
def test_a_sign_in_page_is_not_kept_as_the_index(remote, tmp_path):
    source = f"{remote.root}/releases/r1"
    page = whole(b"Please sign in")
    remote.fault = lambda request, answer: (
        request.command == "GET" and request.name.endswith("suites.json") and page
    )
    assert "runs_to_run_suites.json" in errors_of(compat.migrate(source, tmp_path))

    remote.fault = lambda request, answer: None

    assert compat.migrate(source, tmp_path).ok
    assert len(runs_in(tmp_path)) == 6


@on_the_web
@pytest.mark.parametrize(
    ("answer", "status"),
    [(whole(b"", status=403), "403"), (whole(b"<html>", {"Content-Type": "text/html"}), "HTML")],
)
def test_withheld_files_are_in_the_report(answer, status, remote, tmp_path):
    source = f"{remote.root}/runs/v1/tides:model=a"
    remote.fault = lambda request, _: request.name.endswith("/stats.json") and answer
    assert status in errors_of(compat.migrate(source, tmp_path / "one"))["stats.json"]

    remote.fault = lambda request, usual: usual.status == 404 and answer
    report = compat.migrate(source, tmp_path / "all")

    (note,) = [file.notes[0].message for file in report.files if file.status == "skipped"]
    assert report.ok
    assert status in note


@on_the_web
def test_no_secret_is_in_the_report_or_the_cache(remote, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(tmp_path / "cache"))
    source = remote.root.replace("//", "//ann:hunter2@") + "/releases/r1?signature=sesame"
    remote.files["runs/v1/tides:model=a/stats.json"] = b"["

    for options in [], ["--model", "a"], ["--model", "z"]:
        result = cli("migrate", source, "--out", tmp_path / "out", "--format", "json", *options)

        assert result.exit_code
        for text in result.output.encode(), *tree(tmp_path).values():
            assert b"hunter2" not in text
            assert b"sesame" not in text


@on_the_web
@pytest.mark.parametrize(
    "name", ["schema.json", "groups_metadata.json", "costs.json", "runs_to_run_suites.json"]
)
def test_an_error_message_does_not_replace_a_good_index(name, remote, tmp_path):
    source, index = f"{remote.root}/runs/v2", f"runs/v2/{name}"
    compat.migrate(source, tmp_path)
    good, remote.files[index] = remote.files[index], b'{"message": "API rate limit exceeded"}'

    assert name in errors_of(compat.migrate(source, tmp_path, delete=True))

    assert (tmp_path / name).read_bytes() == good
    assert len(list(tmp_path.glob("*/run_spec.json"))) == 6


@on_the_web
@pytest.mark.parametrize("lost", ["run_spec.json", "stats.json"])
def test_a_listed_run_that_lacks_its_spec_or_stats_fails(lost, remote, tmp_path, cli):
    for name in [name for name in remote.files if f"v2/tides:model=c/{lost}" in name]:
        del remote.files[name]

    result = cli("migrate", f"{remote.root}/runs/v2", "--out", tmp_path)

    assert result.exit_code == 1
    assert f"tides:model=c/{lost}" in result.stdout


@on_the_web
def test_from_the_web_a_gzipped_state_is_copied_and_missing_media_are_named(remote, tmp_path):
    state = (run_of("0.5.16", "media") / "scenario_state.json").read_bytes()
    del remote.files["runs/v2/tides:model=c/scenario_state.json"]
    remote.files["runs/v2/tides:model=c/scenario_state.json.gz"] = gzip.compress(state)

    reports = [compat.migrate(f"{remote.root}/runs/v2", tmp_path) for _ in range(2)]

    assert (tmp_path / "tides:model=c/scenario_state.json").read_bytes() == state
    for report in reports:
        lacking = {
            file.file for file in report.files for note in file.notes if note.kind == "media"
        }
        assert report.ok
        assert [file.rpartition("/")[2] for file in lacking] == ["scenario_state.json.gz"]


def test_a_run_that_a_server_has_lost_is_deleted(remote, tmp_path):
    source = remote.root.replace("http://", "http://ann:hunter2@") + "/releases/r1"
    compat.migrate(source, tmp_path)
    for name in [name for name in remote.files if "tides:model=a" in name]:
        del remote.files[name]
    index = json.loads(remote.files["releases/r1/runs_to_run_suites.json"])
    del index["tides:model=a"]
    remote.files["releases/r1/runs_to_run_suites.json"] = json.dumps(index).encode()

    assert compat.migrate(source, tmp_path, delete=True).ok

    assert runs_in(tmp_path) == sorted(f"v1/{name}" for name in index)


def test_a_full_temporary_folder_is_not_blamed_on_the_destination(tmp_path, monkeypatch):
    # The limit would cut off Python's own cache files too.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    source = write(tmp_path / "scenario_state.json", long_state("0.5.16", 100))

    result = subprocess.run(
        [*COMMAND, "migrate", source, "--out", "memory://out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 14, 1 << 14)),
        capture_output=True,
        text=True,
    )

    assert result.returncode == 1
    assert "cannot write to the temporary folder" in result.stdout
