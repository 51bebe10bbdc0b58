"""What users stored with helm-compat 0.2.0 still opens whole.

That release wrote the files of release-0.2.0/, or read them. tests/helm opens the extension's two.
"""

import shutil
from pathlib import Path

import compat
from tests.support import run_of, tree

STORED = Path(__file__).with_name("release-0.2.0")


def lines(name):
    return set((STORED / name).read_text(encoding="utf-8").splitlines())


def test_a_steps_file_with_each_kind_of_step_gives_the_same_runs(tmp_path):
    (tmp_path / "archive" / "qa").mkdir(parents=True)
    for file in (STORED / "migrated" / "qa").iterdir():
        shutil.copy(run_of("0.4.0") / file.name, tmp_path / "archive" / "qa")

    report = compat.migrate(tmp_path / "archive", tmp_path / "today", steps=STORED / "steps.toml")
    again = compat.migrate(STORED / "migrated", dry_run=True, steps=STORED / "steps.toml")

    # Its function has no `undo`, so the values that it changes are unchecked.
    assert {(loss.name, loss.path) for loss in report.losses} == {
        ("function stored_steps:split_prompt", "$.request_states[].request.prompt")
    }
    assert tree(tmp_path / "today") == tree(STORED / "migrated")
    assert again.counts == {"unchanged": 2}


def test_each_case_keeps_its_id_and_file_name(cli):
    cases = cli("conform", "--list", report=True).report["cases"]

    assert lines("case-ids.txt") <= {f"{case['id']} {case['file_name']}" for case in cases}


def test_a_list_of_known_failures_still_holds(cli):
    known = STORED / "known-failures.txt"

    cases = cli("conform", "--codec", "json", "--known-failures", known, report=True).report[
        "cases"
    ]

    ids = {line.split()[0] for line in lines("case-ids.txt")}
    assert {case["status"] for case in cases if case["id"] in ids} == {"passed", "known-failure"}
