"""What users stored with helm-compat 0.1.0 still opens whole.

That release wrote the files of version-1/, or read them. In its journal, ROOT replaces a folder.
"""

import json
import shutil
from pathlib import Path

import compat
from compat.gate.settings import read_acceptances
from compat.schemas.snapshot import load_snapshot
from compat.storage.locations import require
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


def test_the_journal_still_says_which_files_may_be_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(tmp_path / "cache"))
    source, out = archive(tmp_path), tmp_path / "migrated"
    compat.migrate(source, out, layouts=LAYOUTS)
    (journal,) = (tmp_path / "cache" / "journals").iterdir()
    text = (STORED / "journal.jsonl").read_text().replace("ROOT", str(tmp_path))
    lines = [json.loads(line) for line in text.split("\n") if line]
    for line in lines:
        line["stamp"] = require(str(out / line["target"])).stamp
    journal.write_text("\n".join(map(json.dumps, lines)))

    assert compat.migrate(source, out).counts == {"migrated": 2}
    assert tree(out) != tree(STORED / "migrated")


def test_fingerprints_are_unchanged():
    stored = read(STORED / "fingerprints.json")

    assert {name: compat.open_run(FIXTURES / name).fingerprint for name in stored} == stored


def test_a_snapshot_and_gate_settings_open():
    (acceptance,) = read_acceptances(STORED / "settings.toml")

    assert load_snapshot(STORED / "schema.json").to_text() == (STORED / "schema.json").read_text()
    assert (acceptance.rule, acceptance.path) == ("field-removed", "Token.top_logprobs")
