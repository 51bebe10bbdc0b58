"""What does not fit in memory goes to the temporary folder, and the result is the same."""

import sqlite3
import tempfile

import pytest

import compat
from tests.support import copy_run, exact, long_state, write

ODD_VALUES = [None, 1, 1.0, True, float("nan"), "\ud83d", "x" * 300, {"a": [2**70]}]


@pytest.fixture
def run(tmp_path):
    """Each prompt names its patient, who is in the state for some and in instances.json for all."""
    run = copy_run("0.5.16", tmp_path / "run")
    state = long_state("0.5.16", len(ODD_VALUES))
    instances = []
    for number, (record, value) in enumerate(zip(state["request_states"], ODD_VALUES, strict=True)):
        instances.append(record["instance"] | {"data": {"patient": f"Quill{number}"}})
        record["instance"] |= {"data": {"ward": f"Ward{number}"}, "extra_data": {"odd": value}}
        record["request"] = record["request"] | {"prompt": f"Quill{number} lies in Ward{number}"}
        record["instance"]["input"] = {"text": f"Ward{number}"}
    write(run / "instances.json", instances)
    write(run / "scenario_state.json", state)
    return run


@pytest.mark.parametrize("room", [0, 400, 1500, 4000])
def test_the_result_does_not_depend_on_the_memory(run, room, shrink, tmp_path):
    def results():
        report = compat.migrate(run, tmp_path / "out", drop="Instance.data")
        rows = compat.rows(run, columns=["extra_data.odd"], on_error="raise")
        return report, exact(list(rows))

    in_memory = results()
    shrink(scratch_memory=room)

    assert results() == in_memory
    assert [note.count for file in in_memory[0].files for note in file.notes] == [8, 8]


def test_the_disk_is_used_only_past_the_limit_and_a_full_one_is_named(run, shrink, monkeypatch):
    def full(*arguments, **options):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(sqlite3, "connect", full)
    (run / "scenario_state.json").unlink()
    assert list(compat.open_run(run).records())
    shrink(scratch_memory=100)

    with pytest.raises(compat.CompatError, match=r"disk is full\); make room .* TMPDIR") as caught:
        list(compat.open_run(run).records())
    assert caught.value.file == tempfile.gettempdir()
