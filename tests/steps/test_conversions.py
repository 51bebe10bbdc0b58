"""`scale`, `split` and `join`, there and back."""

import pytest

import compat
from tests.migrate.step_files import steps_file
from tests.support import exact, one_request, read, write

SCALE = 'scale = "Request.{}"\nby = {}\nto = "new"'
JOIN = 'join = "Request.stop_sequences"\nseparator = ", "'
JOIN_FIELDS = 'join = ["Request.random", "Request.prompt"]\nseparator = ":"\nto = "new"'
SPLIT_FIELDS = 'split = "Request.prompt"\nseparator = ":"\nto = ["head", "rest"]'


def migrated(folder, table, values):
    state, record = one_request()
    record["request"] |= values
    source, steps = write(folder / "in" / "scenario_state.json", state), steps_file(folder, table)
    return compat.migrate(source, folder / "out", steps=steps), steps, record["request"]


def request_in(folder):
    return read(folder / "scenario_state.json")["request_states"][0]["request"]


@pytest.mark.parametrize(
    ("table", "old", "new"),
    [
        (SCALE.format("temperature", 1000), {"temperature": 0.25}, {"new": 250.0}),
        (SCALE.format("temperature", 0.001), {"temperature": 9.0}, {"new": 0.009}),
        (SCALE.format("max_tokens", 1000.0), {"max_tokens": 3}, {"new": 3000}),
        (SCALE.format("max_tokens", 0.001), {"max_tokens": 1001}, {"new": 1.001}),
        ('split = "Request.prompt"\nseparator = "\\n"', {"prompt": "a\n"}, {"prompt": ["a", ""]}),
        ('split = "Request.prompt"\nseparator = " "\nto = "new"', {"prompt": ""}, {"new": [""]}),
        (SPLIT_FIELDS, {"prompt": "a:b:c"}, {"head": "a", "rest": "b:c"}),
        (SPLIT_FIELDS, {"prompt": "a"}, {"head": "a"}),
        (JOIN, {"stop_sequences": ["a,b", ""]}, {"stop_sequences": "a,b, "}),
        (JOIN, {"stop_sequences": []}, {"stop_sequences": ""}),
        (JOIN_FIELDS, {"random": "1", "prompt": "a:b"}, {"new": "1:a:b"}),
    ],
)
def test_there_and_back(table, old, new, tmp_path):
    report, steps, stored = migrated(tmp_path, table, old)
    again = compat.migrate(tmp_path / "out", dry_run=True, steps=steps)
    back = compat.migrate(tmp_path / "out", tmp_path / "back", steps=steps, to="0.5.16")

    kept = {key: value for key, value in stored.items() if key not in old}
    assert (report.ok, back.ok, again.counts) == (True, True, {"unchanged": 1})
    for folder, expected in (("out", kept | new), ("back", stored)):
        assert exact(sorted(request_in(tmp_path / folder).items())) == exact(
            sorted(expected.items())
        )


@pytest.mark.parametrize(
    ("table", "old", "can_be_declared"),
    [
        (JOIN, {"stop_sequences": ["a, b"]}, True),
        (JOIN, {"stop_sequences": [""]}, True),
        (JOIN_FIELDS, {"random": "1:2"}, True),
        (JOIN_FIELDS, {"prompt": "a"}, True),
        (SCALE.format("temperature", 1000), {"temperature": 1e308}, True),
        (SCALE.format("max_tokens", 0.001), {"max_tokens": 10**18 + 1}, True),
        (SCALE.format("prompt", 1000), {"prompt": "7"}, False),
        (SPLIT_FIELDS, {"prompt": "a", "rest": "b"}, False),
    ],
)
def test_a_value_that_would_not_come_back_fails_its_file(table, old, can_be_declared, tmp_path):
    (file,) = migrated(tmp_path, table, old)[0].files
    declared, _, _ = migrated(tmp_path, f'{table}\nloses = "Rare."', old)

    assert file.error.path == f"$.request_states[0].request.{next(iter(old))}"
    assert declared.ok == can_be_declared
    assert any(entry.declared for entry in declared.account) == can_be_declared


def test_a_scaled_value_needs_a_new_name_from_this_step_or_a_later_one(source, tmp_path):
    tables = 'scale = "Request.max_tokens"\nby = 2', 'rename = "Request.max_tokens"\nto = "halves"'

    with pytest.raises(compat.CompatError, match="new name"):
        compat.migrate(source, dry_run=True, steps=steps_file(tmp_path, tables[0]))
    compat.migrate(source, tmp_path / "out", steps=steps_file(tmp_path, *tables))

    assert request_in(tmp_path / "out")["halves"] == 2 * request_in(source.parent)["max_tokens"]
