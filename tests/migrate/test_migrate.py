"""What a migration writes."""

import gzip
import json
import os
import shutil

import pytest

import compat
from tests.support import EDGE, copy_run, long_state, read, run_of, tree, write


def statuses(report):
    return {os.path.basename(file.file): file.status for file in report.files}


def migrated_whole(state, folder):
    """What becomes of a short state in one line, which is read in one piece."""
    folder.mkdir()
    (folder / "scenario_state.json").write_text(json.dumps(state))
    assert compat.migrate(folder, in_place=True).ok
    return read(folder / "scenario_state.json")


def test_the_mirror_has_every_file_and_those_without_a_step_byte_for_byte(tmp_path):
    source = tmp_path / "in"
    copy_run("0.1.0", source / "old")
    new = copy_run("0.5.16", source / "new", "media")
    (new / "stats.json").write_bytes((new / "stats.json").read_bytes().replace(b"\n", b"\r\n"))
    (source / "notes.txt").write_bytes(b"\xff not JSON")
    (source / "empty").mkdir(mode=0o700)
    (source / "notes.txt").chmod(0o600)
    before = tree(source)

    compat.migrate(source, tmp_path / "out")

    after = tree(tmp_path / "out")
    assert tree(source) == before
    assert after.keys() == before.keys()
    changed = {"run_spec", "scenario", "scenario_state", "scenario_state_slim"}
    assert {name for name in after if after[name] != before[name]} == {
        f"old/{n}.json" for n in changed
    }
    assert (tmp_path / "out" / "empty").stat().st_mode == 0o40700
    assert (tmp_path / "out" / "notes.txt").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("release", ["0.1.0", "0.3.0", "0.5.0"])
@pytest.mark.parametrize(
    "layout", [{"indent": 2}, {"indent": 3}, {}, {"indent": 2, "sort_keys": True}]
)
def test_a_streamed_file_has_helms_layout(release, layout, tmp_path):
    state = long_state(release, 250) | {"z": [{"after": "the list"}]}
    state["request_states"][100]["fork"] = {"result": {"a": 1}, "num_train_instances": 0}
    del state["request_states"][200]["result"]
    source = tmp_path / "scenario_state.json"
    source.write_text(json.dumps(state, **layout))

    compat.migrate(source, tmp_path / "out")

    short = read(source)
    short["request_states"] = [short["request_states"][at] for at in (0, 100, 200)]
    expected = migrated_whole(short, tmp_path / "short")
    usual, forked, unanswered = expected["request_states"]
    expected["request_states"] = [
        {100: forked, 200: unanswered}.get(at)
        or usual | {"instance": usual["instance"] | {"id": f"id{at}"}}
        for at in range(250)
    ]
    assert (tmp_path / "out" / "scenario_state.json").read_text() == json.dumps(expected, indent=2)


def test_misleading_indentation_does_not_mix_up_results(tmp_path):
    state = long_state("0.3.0", 3)
    state["request_states"][1] = {"fork": {"result": {"a": 1}}, **state["request_states"][1]}
    text = json.dumps(state, indent=2).replace('\n        "result": {', '\n      "result": {')
    source = tmp_path / "scenario_state.json"
    source.write_text(text)

    compat.migrate(source, tmp_path / "out.json")

    assert read(tmp_path / "out.json") == migrated_whole(state, tmp_path / "short")


@pytest.mark.parametrize("release", ["0.1.0", "0.5.16"])
@pytest.mark.parametrize("in_place", [False, True])
def test_packed_files_come_out_as_the_plain_ones_do(release, in_place, tmp_path):
    plain = copy_run(release, tmp_path / "plain")
    write(plain / "groups.json", ["for the web page"])
    packed = shutil.copytree(plain, tmp_path / "packed")
    for path in packed.iterdir():
        utf16 = path.name == "run_spec.json"
        path.write_bytes(
            path.read_text().encode("utf-16") if utf16 else gzip.compress(path.read_bytes())
        )
    (packed / "stats.json").rename(packed / "stats.json.gz")

    compat.migrate(plain, tmp_path / "expected")
    report = compat.migrate(packed, None if in_place else tmp_path / "out", in_place=in_place)

    found = tree(packed if in_place else tmp_path / "out")
    assert set(report.counts) == {"migrated"}
    assert {name: found[name] for name in found if name.endswith(".json")} == tree(
        tmp_path / "expected"
    )


def test_files_get_their_current_names(tmp_path):
    compat.migrate(EDGE / "before-0.1.0", tmp_path)

    assert set(tree(tmp_path)) == {
        "run_spec.json",
        "scenario_state.json",
        "stats.json",
        "per_instance_stats.json",
    }


def test_what_cannot_be_known_is_left_out_and_noted_on_every_run(tmp_path):
    spec = read(run_of("0.2.2") / "run_spec.json")
    spec["adapter_spec"]["model"] = "lab/private-7b"
    path = write(tmp_path / "run_spec.json", spec)

    reports = [compat.migrate(path, in_place=True) for _ in range(2)]

    assert read(path)["adapter_spec"].keys().isdisjoint({"multi_label", "model_deployment"})
    for report in reports:
        assert [note.kind for note in report.files[0].notes] == ["multi-label", "model-deployment"]


def test_a_dry_run_counts_what_the_real_one_does_and_writes_nothing(cli, tmp_path):
    source = write(tmp_path / "in" / "scenario_state.json", long_state("0.1.0", 300)).parent

    text = cli("migrate", source, "--in-place", "--dry-run").stdout
    dry = cli("migrate", source, "--out", tmp_path / "out", "--dry-run", report=True).report

    assert list(tree(tmp_path)) == ["in/scenario_state.json"]
    assert not (tmp_path / "out").exists()
    assert "text-objects 1 300 $.request_states[].instance.input moved to text" in " ".join(
        text.split()
    )
    real = cli("migrate", source, "--out", tmp_path / "out", report=True).report
    for report in (dry, real):
        report["files"][0]["changes"].sort(key=str)
    assert real == dry | {"dry_run": False}


def test_in_place_keeps_every_version_that_it_replaces(tmp_path):
    run = copy_run("0.1.0", tmp_path / "run", "qa")
    original = tree(run)

    compat.migrate(run, in_place=True)
    between = (run / "run_spec.json").read_bytes()
    compat.migrate(run, in_place=True, update_class_names=True)

    assert (run / "run_spec.json.orig.1").read_bytes() == between
    (run / "run_spec.json.orig.1").unlink()
    for backup in run.glob("*.orig"):
        backup.replace(backup.with_suffix(""))
    assert tree(run) == original
    assert compat.migrate(run, in_place=True).counts["migrated"] == 4


def test_a_broken_file_is_left_alone_and_the_rest_go_on(cli, tmp_path):
    run = copy_run("0.1.0", tmp_path / "run")
    state = long_state("0.1.0", 300)
    state["request_states"][299]["prompt_truncated"] = "no"
    broken = write(run / "scenario_state.json", state).read_bytes()

    result = cli("migrate", run, "--in-place")

    assert result.exit_code == 1
    assert (
        f"error: {run / 'scenario_state.json'}: $.request_states[299].prompt_truncated"
        in result.stdout
    )
    assert (run / "scenario_state.json").read_bytes() == broken
    extra = tree(run).keys() - tree(run_of("0.1.0")).keys()
    assert extra == {"run_spec.json.orig", "scenario.json.orig", "scenario_state_slim.json.orig"}


def test_foreign_content_is_never_overwritten_but_our_own_is(tmp_path):
    run, out = copy_run("0.1.0", tmp_path / "run"), tmp_path / "out"
    write(out / "stats.json", "someone else's")
    compat.migrate(run, out)
    write(out / "scenario.json", "edited since")
    write(run / "per_instance_stats.json", [])

    report = compat.migrate(run, out, update_class_names=True)

    assert {name for name, status in statuses(report).items() if status == "failed"} == {
        "stats.json",
        "scenario.json",
    }
    assert [read(out / name) for name in ("stats.json", "scenario.json")] == [
        "someone else's",
        "edited since",
    ]
    assert read(out / "per_instance_stats.json") == []
    assert "BasicGenerationMetric" in (out / "run_spec.json").read_text()


def test_another_sources_output_is_foreign(tmp_path):
    compat.migrate(run_of("0.1.0"), tmp_path)
    first = tree(tmp_path)

    assert not compat.migrate(run_of("0.1.0", "mc"), tmp_path).ok
    assert tree(tmp_path) == first


def test_finished_work_is_not_redone_and_a_lost_journal_does_no_harm(tmp_path, own_journals):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}

    compat.migrate(run_of("0.1.0"), tmp_path)
    before = stamps()

    assert set(compat.migrate(run_of("0.1.0"), tmp_path).counts) == {"done"}
    shutil.rmtree(own_journals)
    assert compat.migrate(run_of("0.1.0"), tmp_path).ok
    assert stamps() == before
    (tmp_path / "stats.json").unlink()
    assert statuses(compat.migrate(run_of("0.1.0"), tmp_path))["stats.json"] == "unchanged"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "either a destination"),
        (["run", "--out", "out", "--in-place"], "either a destination"),
        (["run", "--out", "run/out"], "inside one another"),
        (["run", "--out", "link/out"], "inside one another"),
        (["run", "--out", "."], "inside one another"),
        (["run/stats.json", "--out", "run"], "the destination is the source"),
        (["absent", "--in-place"], "no such file"),
    ],
)
def test_what_cannot_run_is_refused_before_any_write(
    cli, tmp_path, monkeypatch, arguments, message
):
    copy_run("0.1.0", tmp_path / "run")
    (tmp_path / "link").symlink_to("run")
    monkeypatch.chdir(tmp_path)

    result = cli("migrate", *arguments)

    assert result.exit_code == 2
    assert message in result.stderr
    assert sorted(os.listdir()) == ["link", "run"]
    assert tree("run") == tree(run_of("0.1.0"))
