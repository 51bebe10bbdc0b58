"""A file is written by its structure, whatever the order of its keys and whatever the steps do."""

import itertools
import json
from unittest.mock import Mock

import pytest

import compat
from compat.migrate import content as mirror_content
from compat.migrate import journal, pipeline
from compat.steps.builtin import STEPS
from compat.steps.engine import Add, Migrator, Move, Step
from tests.support import long_state, run_of, tree, write

KEYS = ("adapter_spec", "request_states", "fork")


def with_step(monkeypatch, edits):
    steps = (*STEPS, Step("new", compat.ScenarioState, edits))
    for module in pipeline, journal:
        monkeypatch.setattr(module, "STEPS", steps)
    return steps


def add_version(state):
    return [] if "version" in state else [Add(("version",), len(state))]


@pytest.mark.parametrize("order", list(itertools.permutations(KEYS)), ids=" ".join)
@pytest.mark.parametrize("records", [0, 150])
def test_a_step_on_the_whole_state_loses_nothing(order, records, tmp_path, monkeypatch):
    steps = with_step(monkeypatch, add_version)
    state = long_state("0.2.4", records) | {"fork": {"request_states": []}}
    state = {key: state[key] for key in order}
    source = write(tmp_path / "scenario_state.json", state)

    report = compat.migrate(source, tmp_path / "out")

    expected = json.dumps(Migrator(steps)(state, compat.ScenarioState), indent=2)
    assert (tmp_path / "out" / source.name).read_text() == expected
    assert [change.count for change in report.files[0].changes if change.kind == "new"] == [1]


def test_a_step_that_moves_the_long_list_fails_the_file(tmp_path, monkeypatch):
    with_step(monkeypatch, lambda state: [Move(("request_states",), ("states",))])
    source = write(tmp_path / "scenario_state.json", long_state("0.2.4", 2))

    assert not compat.migrate(source, tmp_path / "out").ok
    assert list((tmp_path / "out").iterdir()) == []


def test_the_journal_is_good_only_for_the_steps_that_it_was_written_for(tmp_path, monkeypatch):
    source = write(tmp_path / "scenario_state.json", long_state("0.5.16", 1))
    compat.migrate(source, tmp_path / "out")
    assert compat.migrate(source, tmp_path / "out").counts == {"done": 1}

    with_step(monkeypatch, add_version)

    assert compat.migrate(source, tmp_path / "out").counts == {"migrated": 1}


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: b"7",
        lambda line: b"\xff\0",
        lambda line: b"[" * 100_000,
        lambda line: b'{"target": "scenario_state.json"}',
        lambda line: line.replace(b'"work"', b'"notes": [{"kind": 1}], "work"'),
        lambda line: line.replace(b'"scenario_state.json"', b"[]", 1),
    ],
)
def test_a_damaged_line_of_the_journal_is_passed_over(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(tmp_path / "cache"))
    source = write(tmp_path / "scenario_state.json", long_state("0.5.16", 1))
    compat.migrate(source, tmp_path / "out")
    (file,) = (tmp_path / "cache" / "journals").iterdir()
    line = file.read_bytes().strip()

    file.write_bytes(damage(line))
    assert compat.migrate(source, tmp_path / "out").counts == {"unchanged": 1}
    file.write_bytes(line + b"\n" + damage(line))
    assert compat.migrate(source, tmp_path / "out").counts == {"done": 1}


@pytest.mark.parametrize("release", ["0.1.0", "0.2.4", "0.4.0"])
def test_a_short_file_is_read_once_and_comes_out_as_if_streamed(release, tmp_path, monkeypatch):
    opened = Mock(wraps=mirror_content.open_document)
    monkeypatch.setattr(mirror_content, "open_document", opened)

    kept = compat.migrate(run_of(release), tmp_path / "kept")
    sources = [call.args[0] for call in opened.call_args_list]
    monkeypatch.setattr(mirror_content, "_LONGEST_KEPT", 0)
    streamed = compat.migrate(run_of(release), tmp_path / "streamed")

    assert len(sources) == len(set(sources)) < opened.call_count - len(sources)
    assert kept.files == streamed.files
    assert tree(tmp_path / "kept") == tree(tmp_path / "streamed")


@pytest.mark.parametrize("records", [1, 300])
@pytest.mark.parametrize("place", ["spec", "last record"])
@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("release", ["0.2.4", "0.5.16"])
def test_no_number_is_rounded(release, dry_run, place, records, tmp_path):
    state = long_state(release, records)
    holder = state["adapter_spec"] if place == "spec" else state["request_states"][-1]
    holder["amount"] = "NUMBER"
    source = tmp_path / "scenario_state.json"
    source.write_text(json.dumps(state, indent=2).replace('"NUMBER"', "12345678901234567.89"))

    (file,) = compat.migrate(source, tmp_path / "out", dry_run=dry_run).files

    assert file.status == ("unchanged" if release == "0.5.16" else "failed")
    assert file.error is None or file.error.path.endswith(".amount")
