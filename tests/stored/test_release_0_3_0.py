"""What users stored with helm-compat 0.3.0, and programs that follow its docs, still work.

That release wrote the files of release-0.3.0/, or read them. tests/helm opens the extension's.
"""

import shutil
from pathlib import Path

import compat
from tests.stored.interface import interface
from tests.support import run_of, tree

STORED = Path(__file__).with_name("release-0.3.0")
# The changelog has an upgrade step for each of these.
REMOVED = {
    "compat.summarize(own_files=)",
    "helm-compat summarize --own-files",
}


def test_every_documented_name_argument_flag_column_and_key_is_still_there():
    documented = set((STORED / "interface.txt").read_text(encoding="utf-8").splitlines())

    assert documented - REMOVED - interface() == set()


def test_steps_with_a_base_an_undo_and_a_declared_loss_give_the_same_runs(tmp_path):
    (tmp_path / "archive" / "qa").mkdir(parents=True)
    for file in (STORED / "migrated" / "qa").iterdir():
        shutil.copy(run_of("0.2.4") / file.name, tmp_path / "archive" / "qa")

    report = compat.migrate(tmp_path / "archive", tmp_path / "today", steps=STORED / "steps.toml")
    again = compat.migrate(STORED / "migrated", dry_run=True, steps=STORED / "steps.toml")

    assert report.ok
    assert tree(tmp_path / "today") == tree(STORED / "migrated")
    assert again.counts == {"unchanged": 2}
