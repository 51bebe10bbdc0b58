"""What users stored with helm-compat 0.1.0 still opens whole.

That release wrote the files of version-1/, or read them.
"""

import shutil
from pathlib import Path

import compat
from compat.gate.findings import read_acceptances
from compat.schemas.snapshot import load_snapshot
from tests.support import FIXTURES, read, run_of, tree

STORED = Path(__file__).with_name("version-1")
LAYOUTS = STORED / "layouts.toml"


def archive(tmp_path):
    (tmp_path / "archive" / "qa").mkdir(parents=True)
    for file in (STORED / "migrated" / "qa").iterdir():
        shutil.copy(run_of("0.1.0") / file.name, tmp_path / "archive" / "qa")
    return tmp_path / "archive"


def test_migrated_runs_need_no_step_and_come_out_the_same_today(tmp_path):
    again = compat.migrate(STORED / "migrated", dry_run=True, layouts=LAYOUTS)
    compat.migrate(archive(tmp_path), tmp_path / "today", layouts=LAYOUTS)

    assert again.counts == {"unchanged": 2}
    assert tree(tmp_path / "today") == tree(STORED / "migrated")


def test_fingerprints_are_unchanged():
    stored = read(STORED / "fingerprints.json")

    assert {name: compat.open_run(FIXTURES / name).fingerprint for name in stored} == stored


def test_a_snapshot_and_gate_settings_open():
    (acceptance,) = read_acceptances(STORED / "settings.toml")

    assert load_snapshot(STORED / "schema.json").to_text() == (STORED / "schema.json").read_text()
    assert (acceptance.rule, acceptance.path) == ("field-removed", "Token.top_logprobs")
