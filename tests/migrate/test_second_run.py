"""A second migration loses nothing and hides nothing."""

import gzip
import os
import shutil

import fsspec
import pytest

import compat
from tests.migrate.project import listed_in, runs_in
from tests.migrate.step_files import steps_file
from tests.support import copy_run, read, tree, write

GONE = "runs/v1/tides:model=a"


def not_in_source(report):
    return [
        file.file for file in report.files if any(n.kind == "not-in-source" for n in file.notes)
    ]


@pytest.mark.parametrize("filters", [{}, {"model": "[ab]"}, {"model": "a"}], ids=str)
def test_a_deleted_run_is_named_and_removed_only_when_asked(filters, output, tmp_path):
    out = tmp_path / "out"
    compat.migrate(output, out, **filters)
    shutil.rmtree(output / GONE)
    before = tree(out / GONE)

    named = compat.migrate(output, out, **filters)
    tried = compat.migrate(output, out, delete=True, dry_run=True, **filters)
    assert (named.ok, not_in_source(named), tree(out / GONE)) == (True, [str(out / GONE)], before)

    deleted = compat.migrate(output, out, delete=True, **filters)
    assert (deleted.ok, (out / GONE).exists()) == (True, False)
    assert deleted.counts["deleted"] == tried.counts["deleted"] == len(before)
    assert not_in_source(compat.migrate(output, out, **filters)) == []
    if filters:
        assert listed_in(out / "releases/r1") == listed_in(out / "runs/v1") == runs_in(out)


@pytest.mark.parametrize("filters", [{}, {"suite": "v1"}], ids=str)
def test_a_runs_subfolders_go_with_it(filters, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    for name in "ab":
        write(copy_run("0.5.16", source / "runs/v1" / name) / "images" / "0.png", "png")
    compat.migrate(source, out, **filters)
    shutil.rmtree(source / "runs/v1/a")

    assert not_in_source(compat.migrate(source, out, **filters)) == [str(out / "runs/v1/a")]
    assert compat.migrate(source, out, delete=True, **filters).ok
    assert os.listdir(out / "runs/v1") == ["b"]


def test_the_command_names_every_such_run(output, tmp_path, cli):
    compat.migrate(output, tmp_path / "out")
    for run in output.glob("runs/v1/*:*"):
        shutil.rmtree(run)

    result = cli("migrate", output, "--out", tmp_path / "out")

    assert (result.exit_code, result.stdout.count("--delete removes it")) == (0, 6)


def test_a_deleted_run_is_named_after_the_source_has_moved(output, tmp_path):
    compat.migrate(output, tmp_path / "out")
    shutil.rmtree(output / GONE)

    report = compat.migrate(output.rename(tmp_path / "moved"), tmp_path / "out", delete=True)

    assert not_in_source(report) == [str(tmp_path / "out" / GONE)]
    assert report.counts["deleted"] == 0


@pytest.mark.parametrize("remote", ["web"], indirect=True)
def test_a_listed_run_that_the_web_lacks_is_missing_and_not_deleted(remote, tmp_path):
    compat.migrate(f"{remote.root}/runs/v1", tmp_path / "out")
    before = tree(tmp_path / "out")
    remote.files = {name: data for name, data in remote.files.items() if f"{GONE}/" not in name}

    report = compat.migrate(f"{remote.root}/runs/v1", tmp_path / "out", delete=True)

    (error,) = [file.error for file in report.files if file.error]
    assert "tides:model=a" in error.message
    assert tree(tmp_path / "out") == before


def test_delete_spares_what_we_did_not_write(output, tmp_path):
    out = tmp_path / "out"
    compat.migrate(output, out)
    shutil.rmtree(output / GONE)
    write(out / GONE / "notes.txt", "mine")
    write(out / GONE / "stats.json", [])
    own_run = copy_run("0.5.16", out / "runs/v1/own")

    report = compat.migrate(output, out, delete=True)

    assert set(tree(out / GONE)) == {"notes.txt", "stats.json"}
    assert (own_run / "run_spec.json").exists()
    assert not_in_source(report) == [str(own_run), str(out / GONE)]


def test_delete_spares_other_sources_and_other_filters(output, tmp_path):
    out, other = tmp_path / "out", copy_run("0.1.0", tmp_path / "other" / "v1" / "qa")
    compat.migrate(other, out, model="*")
    compat.migrate(output, out, model="[ab]")
    shutil.rmtree(other)
    shutil.rmtree(output / GONE)
    before = tree(out / "runs")

    report = compat.migrate(output, out, model="b", delete=True)

    assert (not_in_source(report), tree(out / "runs")) == ([], before)


def test_without_the_journal_a_run_is_named_and_never_deleted(output, tmp_path, own_journals):
    compat.migrate(output, tmp_path / "out")
    shutil.rmtree(output / GONE)
    shutil.rmtree(own_journals)

    report = compat.migrate(output, tmp_path / "out", delete=True)

    assert not_in_source(report) == [str(tmp_path / "out" / GONE)]
    assert report.counts["deleted"] == 0


@pytest.mark.parametrize("out", ["out", "out.zip", "memory://second-run"])
def test_delete_works_for_files_and_in_every_kind_of_destination(out, output, tmp_path):
    out = f"{out}/{tmp_path.name}" if "://" in out else tmp_path / out
    compat.migrate(output, out)
    shutil.rmtree(output / GONE)
    (output / "runs/v2/winds:model=c/scenario.json").unlink()

    assert len(not_in_source(compat.migrate(output, out))) == 2
    assert compat.migrate(output, out, delete=True).ok

    compat.migrate(output, tmp_path / "expected")
    compat.migrate(out, tmp_path / "found")
    assert tree(tmp_path / "found") == tree(tmp_path / "expected")


def test_a_file_that_the_journal_missed_says_what_to_do(tmp_path, own_journals):
    run, out = copy_run("0.1.0", tmp_path / "run"), tmp_path / "out"
    compat.migrate(run, out)
    shutil.rmtree(own_journals)
    write(run / "stats.json", [])

    (error,) = [file.error for file in compat.migrate(run, out).files if file.error]

    assert str(out / "stats.json") in error.message
    assert "remove it" in error.message
    (out / "stats.json").unlink()
    assert compat.migrate(run, out).ok


def test_a_source_that_is_gzipped_later_still_replaces_its_copy(tmp_path):
    run, out = copy_run("0.1.0", tmp_path / "run"), tmp_path / "out"
    compat.migrate(run, out)
    (run / "stats.json").unlink()
    (run / "stats.json.gz").write_bytes(gzip.compress(b"[]"))

    assert compat.migrate(run, out).ok
    assert read(out / "stats.json") == []


def test_journals_of_another_format_are_deleted_unread(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(tmp_path / "cache"))
    old = write(tmp_path / "cache/journals" / f"{'0' * 32}.jsonl", {"source": "https://a:pw@b"})

    compat.migrate(copy_run("0.1.0", tmp_path / "run"), tmp_path / "out")

    assert not old.exists()


def gzipped(run):
    for file in list(run.glob("*.json")):
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    return run


@pytest.mark.parametrize("options", [{}, {"update_class_names": True}, {"to": "0.4.0"}], ids=str)
def test_a_newer_gzip_beside_a_migrated_file_is_an_error(options, tmp_path):
    run = gzipped(copy_run("0.1.0", tmp_path / "qa"))
    compat.migrate(run, in_place=True, **options)
    assert compat.migrate(run, in_place=True, **options).ok
    assert compat.open_run(run).spec.name

    (run / "stats.json.gz").write_bytes(gzip.compress(b"[]"))

    for place in {"in_place": True}, {"out": tmp_path / "out"}:
        (failed,) = [file for file in compat.migrate(run, **place, **options).files if file.error]
        assert os.path.basename(failed.file) == "stats.json"
        assert "stats.json.gz" in failed.error.message


def test_a_kill_before_the_old_spelling_is_moved_away_is_mended(tmp_path, own_journals):
    run = gzipped(copy_run("0.1.0", tmp_path / "qa"))
    steps = steps_file(tmp_path, 'rename = "AdapterSpec.instructions"\nto = "preamble"')
    compat.migrate(run, in_place=True, steps=steps)
    finished = tree(run)
    (run / "run_spec.json.gz.orig").rename(run / "run_spec.json.gz")
    shutil.rmtree(own_journals)

    assert compat.migrate(run, in_place=True, steps=steps).ok
    assert tree(run) == finished


@pytest.mark.parametrize("has_journal", [True, False])
@pytest.mark.parametrize("is_gzipped", [False, True])
@pytest.mark.parametrize("options", [{}, {"update_class_names": True}, {"to": "0.4.0"}], ids=str)
def test_restore_gives_the_original_tree(options, is_gzipped, has_journal, tmp_path, own_journals):
    run = copy_run("0.1.0", tmp_path / "qa")
    if is_gzipped:
        gzipped(run)
    (run / "plot.json").write_bytes(gzip.compress(b"[]"))
    for name in "notes.txt", "notes.txt.orig":
        write(run / name, name)
    original = tree(run)
    compat.migrate(run, in_place=True, **options)
    migrated = tree(run)
    if not has_journal:
        shutil.rmtree(own_journals)
    given = {} if has_journal else options

    tried = compat.migrate(run, restore=True, dry_run=True, **given)
    assert tree(run) == migrated
    report = compat.migrate(run, restore=True, **given)

    assert (tree(run), report.counts) == (original, tried.counts)
    assert set(report.counts) == {"restored"}
    assert compat.migrate(run, restore=True).files == ()


@pytest.mark.parametrize(("migrated", "restored"), [("", "v1/qa"), ("v1/qa", "")])
def test_restore_needs_no_options_from_another_folder(migrated, restored, tmp_path):
    runs = tmp_path / "runs"
    original = tree(copy_run("0.1.0", runs / "v1/qa"))
    compat.migrate(runs / migrated, in_place=True, update_class_names=True)

    assert compat.migrate(runs / restored, restore=True).ok
    assert tree(runs / "v1/qa") == original


def test_restore_keeps_both_spellings_if_both_are_the_users(tmp_path):
    run = copy_run("0.5.16", tmp_path / "qa")
    (run / "stats.json.gz").write_bytes(gzip.compress((run / "stats.json").read_bytes()))
    original = tree(run)
    compat.migrate(run, in_place=True)

    assert compat.migrate(run, restore=True).ok
    assert tree(run) == original


def test_restore_works_in_a_bucket(tmp_path):
    url, store = f"memory://{tmp_path.name}", fsspec.filesystem("memory")
    store.put(str(copy_run("0.1.0", tmp_path / "qa")), url, recursive=True)
    original = store.cat(store.find(url))
    assert compat.migrate(url, in_place=True).counts["migrated"] > 0

    assert compat.migrate(url, restore=True).ok
    assert store.cat(store.find(url)) == original


def test_restore_goes_back_through_several_migrations(tmp_path, cli):
    run = copy_run("0.1.0", tmp_path / "qa")
    original, steps = tree(run), steps_file(tmp_path, 'rename = "Request.prompt"\nto = "text"')
    for options in {}, {"update_class_names": True}, {"steps": steps}:
        assert compat.migrate(run, in_place=True, **options).ok

    assert cli("migrate", run, "--restore").exit_code == 0
    assert tree(run) == original


@pytest.mark.parametrize("has_journal", [True, False])
def test_restore_leaves_a_run_that_was_made_again(has_journal, tmp_path, own_journals):
    run = copy_run("0.1.0", tmp_path / "qa")
    compat.migrate(run, in_place=True)
    for file in copy_run("0.5.16", tmp_path / "again").iterdir():
        (run / file.name).write_bytes(file.read_bytes())
    compat.migrate(run, in_place=True)
    if not has_journal:
        shutil.rmtree(own_journals)

    report = compat.migrate(run, restore=True)

    assert tree(tmp_path / "again").items() <= tree(run).items()
    assert (report.ok, (run / "run_spec.json.orig").exists()) == (False, True)


def test_restore_stops_at_an_old_run_that_was_made_again(tmp_path):
    run = copy_run("0.1.0", tmp_path / "qa")
    compat.migrate(run / "run_spec.json", in_place=True)
    (run / "run_spec.json").unlink()
    again = write(run / "run_spec.json", read(run / "run_spec.json.orig") | {"name": "new"})
    content = again.read_bytes()
    compat.migrate(again, in_place=True)

    assert compat.migrate(again, restore=True).ok
    assert again.read_bytes() == content


@pytest.mark.parametrize(
    "arguments", [["--restore", "--out", "out"], ["--in-place", "--delete"]], ids=" ".join
)
def test_options_that_do_not_fit_are_refused(arguments, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert cli("migrate", copy_run("0.1.0", tmp_path / "qa"), *arguments).exit_code == 2
