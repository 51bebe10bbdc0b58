"""`diff --steps` shows only what a fork's steps do not explain."""

import pytest

import compat
from tests.support import copy_run, read, write

STEPS = """
format = 1
step = [
    { rename = "RequestResult.request_time", to = "seconds" },
    { rename = "Instance.input", to = "question" },
    { rename = "PerInstanceStats.instance_id", to = "id" },
    { map = "Instance.split", values = { test = "held_out" } },
]
"""


@pytest.fixture
def trees(tmp_path):
    archive, migrated, steps = (tmp_path / name for name in ("archive", "migrated", "steps.toml"))
    copy_run("0.2.4", archive / "qa")
    steps.write_text(STEPS)
    assert compat.migrate(archive, migrated, steps=steps).ok
    return archive, migrated, steps


def test_an_archive_does_not_differ_from_its_migrated_copy(cli, trees):
    archive, migrated, steps = trees

    assert cli("diff", archive, migrated).exit_code == 1
    assert cli("diff", archive, migrated, "--steps", steps).exit_code == 0
    assert compat.diff(migrated, archive, steps=steps).ok


def test_a_value_that_no_step_explains_is_shown_at_its_new_path(cli, trees):
    archive, migrated, steps = trees
    state = read(migrated / "qa" / "scenario_state.json")
    state["request_states"][1]["result"]["seconds"] = 99.5
    write(migrated / "qa" / "scenario_state.json", state)

    (file,) = cli("diff", archive, migrated, "--steps", steps, report=True).report["files"]

    assert [(found["path"], found["after"]) for found in file["differences"]] == [
        ("$.request_states[1].result.seconds", 99.5)
    ]
