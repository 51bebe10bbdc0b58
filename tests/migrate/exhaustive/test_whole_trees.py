"""Every fixture at once, and several processes."""

import shutil

import pytest

import compat
from tests.support import CORPORA, FIXTURES, LEGACY, tree


@pytest.mark.parametrize("corpus", CORPORA, ids=lambda path: path.name)
def test_a_tree_of_mixed_eras_migrates_and_a_second_pass_changes_no_byte(corpus, tmp_path):
    options = {"lift_data": True, "update_class_names": True}
    first = compat.migrate(corpus, tmp_path / "out", **options)
    migrated = tree(tmp_path / "out")

    second = compat.migrate(tmp_path / "out", in_place=True, **options)

    assert first.ok
    assert first.counts["migrated"] > 50
    assert set(second.counts) == {"unchanged"}
    assert tree(tmp_path / "out") == migrated
    assert len(migrated) == len(tree(corpus))


@pytest.mark.parametrize("drop", [None, "GeneratedOutput.tokens"])
def test_several_processes_write_the_same(drop, tmp_path):
    alone = compat.migrate(LEGACY / "0.1.0", tmp_path / "alone", drop=drop)
    together = compat.migrate(LEGACY / "0.1.0", tmp_path / "together", drop=drop, jobs=2)

    assert together == alone
    assert tree(tmp_path / "together") == tree(tmp_path / "alone")


@pytest.mark.parametrize("name", ["Instance.data", "AdapterSpec.args", "GeneratedOutput.text"])
def test_dropping_the_fields_that_are_named_leads_to_a_copy(name, tmp_path, cli):
    source, out, names = tmp_path / "in", tmp_path / "out", [name]
    for number, run in enumerate(compat.find_runs(FIXTURES / "extended")):
        shutil.copytree(run.path, source / str(number))

    while (report := compat.migrate(source, out, drop=names)).copies:
        assert set(report.copies).isdisjoint(names)
        names += report.copies

    assert report.ok
    assert cli("check", out).exit_code == 0
