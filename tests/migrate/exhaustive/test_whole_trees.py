"""Every fixture at once, and several processes."""

import pytest

import compat
from tests.support import CORPORA, LEGACY, tree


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
